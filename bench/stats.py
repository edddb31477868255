"""Statistics and counts on a million messages, at rest and right after a commit."""

import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.rig import Http, archive, server, summary, table, usage
from imessage_hub.simulator.store import Row, Store


def run():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(archive("large"), f"{folder}/home", ignore=shutil.ignore_patterns(".imessage*")))
        with closing(Store(home)) as store, server(home) as process:
            client = Http(process.port)
            client.get("/v1/find", q="dinner")  # its tables are built first, and would compete for the core
            before, started = usage(process.pid)["mb"], time.perf_counter()
            client.get("/v1/stats")
            more = usage(process.pid)["mb"] - before
            print(f"Ready {time.perf_counter() - started:.1f} s after find, with {more} MB more\n")
            measure(client, store)


def measure(client, store):
    chat = store.value("SELECT chat_id FROM chat_message_join GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    old = store.db.execute("SELECT message_id FROM chat_message_join WHERE chat_id = ? LIMIT 100", (chat,)).fetchall()
    always = {"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z"}
    asks = {
        "Statistics, everything": lambda: client.get("/v1/stats"),
        "Statistics, busiest chat": lambda: client.get("/v1/stats", chat=chat),
        "Counts, busiest chat": lambda: client.get(f"/v1/conversations/{chat}/message-counts", **always),
    }
    changes = {
        "At rest": lambda: None,
        "After a message": lambda: store.add(chat, "news"),
        "After deleting an old one": lambda: store.delete(Row(old.pop()[0], "", chat)),
    }

    def cell(ask, change):
        seconds = []
        for _ in range(11):
            change()
            time.sleep(0.05)  # the server's own work on the commit is not the caller's wait
            started = time.perf_counter()
            ask()
            seconds.append(time.perf_counter() - started)
        return "{:.1f} ({:.1f})".format(*summary(seconds[1:]))

    table(["", *changes], [[name, *(cell(ask, change) for change in changes.values())] for name, ask in asks.items()])
    started = time.perf_counter()
    client.get("/v1/messages", q="dinner", count="true")
    print(f"A search for a common word, with its total: {time.perf_counter() - started:.2f} s")
