"""Catch-up, statistics and counts on a million messages, at rest and right after a commit."""

import tempfile
from contextlib import closing

from bench.rig import Http, copy_of, server, table, timed_after, warm_everything
from imessage_hub.simulator.store import Row, Store


def run():
    with tempfile.TemporaryDirectory() as folder:
        home = copy_of("large", folder)
        with closing(Store(home)) as store, server(home) as process:
            warm_everything(process.port)
            measure(Http(process.port), store)


def measure(client, store):
    chat = store.value("SELECT chat_id FROM chat_message_join GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    old = store.db.execute("SELECT message_id FROM chat_message_join WHERE chat_id = ? LIMIT 100", (chat,)).fetchall()
    always = {"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z"}
    asks = {
        "Catch-up": lambda _: client.get("/v1/catch-up"),
        "Statistics, everything": lambda _: client.get("/v1/stats"),
        "Statistics, busiest chat": lambda _: client.get("/v1/stats", chat=chat),
        "Counts, busiest chat": lambda _: client.get(f"/v1/conversations/{chat}/message-counts", **always),
    }
    changes = {
        "At rest": lambda: None,
        "After a message": lambda: store.add(chat, "news"),
        "After deleting an old one": lambda: store.delete(Row(old.pop()[0], "", chat)),
    }

    rows = [[name, *(timed_after(change, ask, 20) for change in changes.values())] for name, ask in asks.items()]
    table(["", *changes], rows)
