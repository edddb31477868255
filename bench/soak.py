"""A mixed run on the demo, ten minutes by default. Fails if anything grows, or if Apple's files were written to."""

import argparse
import hashlib
import itertools
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench.live import subscribe
from bench.rig import Http, server, table, usage
from imessage_hub.simulator.cast import ALEX
from imessage_hub.simulator.store import Store


def tool(client, name, **arguments):
    call = {"name": f"imessage_{name}", "arguments": arguments}
    answer = client.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    assert b'"isError":true' not in answer, answer


def read(port, deadline):
    client = Http(port)
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        client.get("/v1/conversations")
        client.get("/v1/messages", q=f"note {number % 500}")
        tool(client, "get_recent_messages", chat="Alex", limit=50, format="compact")
        if number % 20 == 0:
            tool(client, "catch_up")
            subscribe(port).close()
    return number * 3


def write(port, home, deadline):
    client = Http(port)
    with closing(Store(home)) as store:
        for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            row = store.add(1, f"note {number}", ALEX)
            client.request("POST", "/v1/messages", {"to": ALEX, "text": f"answer {number}"})
            if number % 10 == 0:
                tool(client, "react", message_id=row.id, reaction="like")
                tool(client, "get_attachment_payload", message_id=20)
            time.sleep(0.1)
    return number


def fill(home):
    """Enough recent rows that every bounded cache can reach its bound, and so only a leak goes on growing."""
    with closing(Store(home)) as store, store.together():
        for number in range(12_000):
            store.add(1, f"note {number}", ALEX)


def writable_descriptors(pid):
    """Apple's databases among the files that the process holds open for writing."""
    links = [
        link
        for link in Path(f"/proc/{pid}/fd").iterdir()
        if str(link.resolve()).endswith((".db", "abcddb", "storedata"))
    ]
    return [link.resolve().name for link in links if "Library" in str(link.resolve()) and link.lstat().st_mode & 0o200]


def digest(home):
    files = sorted((home / "Library/Application Support").rglob("*.*"))
    return [hashlib.sha256(file.read_bytes()).digest() for file in files if not file.name.endswith(("-shm", "-wal"))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = parser.parse_args().minutes * 60
    with tempfile.TemporaryDirectory() as folder, server(folder, "--demo") as process, ThreadPoolExecutor(5) as pool:
        fill(home := Path(folder))
        deadline = time.monotonic() + seconds
        before, samples, writable = digest(home), [], []
        readers = [pool.submit(read, process.port, deadline) for _ in range(4)]
        writer = pool.submit(write, process.port, home, deadline)
        for _ in range(10):
            time.sleep(seconds / 10)
            samples.append(usage(process.pid))
            writable += writable_descriptors(process.pid)
        print(f"{sum(reader.result() for reader in readers):,} reads and {writer.result():,} sends, none failed\n")
        table(
            ["Tenth", "MB", "Threads", "Descriptors"],
            [(n, s["mb"], s["threads"], s["descriptors"]) for n, s in enumerate(samples, 1)],
        )
        with closing(sqlite3.connect(home / "Library/Messages/chat.db")) as db:
            intact = (
                db.execute("PRAGMA integrity_check").fetchone() == ("ok",) and digest(home) == before and not writable
            )
    early, late = samples[2], samples[-1]
    flat = (
        late["mb"] < early["mb"] * 1.1
        and late["threads"] < early["threads"] + 8
        and late["descriptors"] < early["descriptors"] + 16
    )
    print(f"Flat: {flat}. Apple's databases untouched: {intact}.")
    sys.exit(not (flat and intact))
