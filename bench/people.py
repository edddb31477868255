"""Catch-up and naming with 20,000 chats and 20,000 cards, at rest and right after a commit."""

import random
import tempfile
import time
from contextlib import closing

from bench.rig import Http, copy_of, server, table, timed_after, warm_everything
from imessage_hub.core import clock
from imessage_hub.simulator.store import Store


def pile_up(store):
    """3,000 chats with something unread, of which 500 were active this week."""
    rng = random.Random(1)
    with store.together():
        for number, chat in enumerate(rng.sample(range(1, 20_001), 3000)):
            age = rng.randrange(6 * clock.DAY) if number < 500 else rng.randrange(8, 900) * clock.DAY
            store.add(chat, "Are you there?", store.members(chat)[0], date=clock.now() - age, is_read=0)


def run():
    with tempfile.TemporaryDirectory() as folder:
        home = copy_of("wide", folder)
        with closing(Store(home)) as store:
            pile_up(store)
            with server(home) as process:
                warm_everything(process.port)
                measure(Http(process.port), store)


def measure(client, store):
    names = [one["name"] for one in client.get("/v1/contacts", limit=200)["items"]]
    names = [name for name in names if client.get("/v1/contacts", q=name)["items"][0].get("last_talked_at")]
    asks = {
        "Catch-up": lambda _: client.get("/v1/catch-up"),
        "List 30 chats": lambda _: client.get("/v1/conversations", limit=30),
        "One message, by name": lambda turn: client.get("/v1/messages", chat=names[turn], limit=1),
        "One message, by a misspelt name": lambda turn: client.get("/v1/messages", chat=names[turn] + "q", limit=1),
    }
    changes = {
        "At rest": lambda: None,
        "After a message": lambda: store.add(1, "news", store.members(1)[0], is_read=0),
        "After a new chat": lambda: store.add(store.chat(f"{time.time_ns()}@example.com"), "hello"),
    }

    rows = [[name, *(timed_after(change, ask, 40) for change in changes.values())] for name, ask in asks.items()]
    table(["", *changes], rows)
