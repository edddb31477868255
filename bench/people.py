"""Catch-up and naming with 20,000 chats and 20,000 cards, at rest and right after a commit."""

import random
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.rig import Http, archive, server, summary, table, warm_everything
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
        home = Path(shutil.copytree(archive("wide"), f"{folder}/home", ignore=shutil.ignore_patterns(".imessage*")))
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

    def cell(ask, change):
        seconds = []
        for turn in range(21):
            change()
            time.sleep(0.1)  # the server's own work on the commit is not the caller's wait
            started = time.perf_counter()
            ask(turn)
            seconds.append(time.perf_counter() - started)
        return "{:.1f} ({:.1f})".format(*summary(seconds[1:]))

    table(["", *changes], [[name, *(cell(ask, change) for change in changes.values())] for name, ask in asks.items()])
