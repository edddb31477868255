"""Reads that never repeat, as an assistant makes them: it may not see codes, and messages keep arriving."""

import json
import os
import random
import subprocess
import tempfile
from contextlib import closing
from urllib.parse import quote

from bench.rig import IMESSAGE, Http, copy_of, environment, server, table, timed_after, warm_everything
from imessage_hub.apple.body import read_body
from imessage_hub.simulator.store import Store

ROUNDS = 60


def asks_for(store, seed):
    """By name, a request for each round. Each is about a message that is picked at random."""
    rng, highest, picks = random.Random(seed), store.value("SELECT max(ROWID) FROM message"), []
    query = """SELECT m.guid, c.guid, attributedBody FROM message m JOIN chat_message_join ON message_id = m.ROWID
    JOIN chat c ON c.ROWID = chat_id WHERE m.ROWID = ? AND NOT associated_message_type AND attributedBody NOT NULL"""
    while len(picks) <= ROUNDS:
        for guid, chat, body in store.db.execute(query, (rng.randint(1, highest),)):
            if words := [word for word in read_body(body).text.split() if word.isalpha()]:
                picks.append((guid, f"/v1/conversations/{quote(chat, '')}", rng.choice(words), rng.choice(words)))
    requests = {
        "List 30 chats": lambda *_: ("/v1/conversations", {"limit": 30}),
        "Last 50": lambda _, chat, *__: (f"{chat}/messages", {}),
        "A page at a date": lambda _, chat, *__: (f"{chat}/messages", {"to": f"{rng.randint(1, 3000)}d"}),
        "Context": lambda guid, *_: (f"/v1/messages/{guid}/context", {}),
        "Search": lambda _, __, word, ___: ("/v1/messages", {"q": word, "limit": 30}),
        "Search, two words": lambda _, __, *words: (
            "/v1/messages",
            {"q": " ".join(words), "search_mode": "words", "limit": 30},
        ),
        "Search within a chat": lambda _, chat, word, __: (f"{chat}/messages", {"q": word, "limit": 30}),
        "Search, by relevance": lambda _, __, word, ___: (
            "/v1/messages",
            {"q": word, "order": "relevance", "limit": 30},
        ),
        "Search with its total": lambda _, __, word, ___: ("/v1/messages", {"q": word, "count": "true", "limit": 30}),
        "Find, two words": lambda _, __, *words: ("/v1/find", {"q": " ".join(words)}),
        "Catch-up": lambda *_: ("/v1/catch-up", {"max_chars": 20_000}),
    }
    return {name: [request(*pick) for pick in picks] for name, request in requests.items()}


def run():
    for name in os.environ.get("VARIED_ARCHIVES", "large hard").split():
        with tempfile.TemporaryDirectory() as folder:
            home = copy_of(name, folder)
            with closing(Store(home)) as store, server(home) as process:
                warm_everything(process.port)
                print(f"### varied, {name}\n")
                measure(home, process.port, store)


def measure(home, port, store):
    created = subprocess.check_output([IMESSAGE, "token", "create", "assistant", "--json"], env=environment(home))
    callers = {
        "The owner, at rest": (Http(port), lambda: None),
        "An assistant, at rest": (Http(port, json.loads(created)["token"]), lambda: None),
        "An assistant, after a message": (Http(port, json.loads(created)["token"]), lambda: store.add(1, "news")),
    }
    rows = {}
    for seed, (client, change) in enumerate(callers.values()):
        for name, requests in asks_for(store, seed).items():

            def ask(turn, client=client, requests=requests):
                client.get(requests[turn][0], **requests[turn][1])

            rows.setdefault(name, [name]).append(timed_after(change, ask, ROUNDS, pause=0.03))
    table(["", *callers], rows.values())
