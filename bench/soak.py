"""Ten minutes of mixed work with every feature on. Fails if anything grows, or if Apple's files were written to."""

import argparse
import hashlib
import itertools
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from bench.console import logged_in
from bench.live import subscribe
from bench.rig import IMESSAGE, Http, environment, every_feature, server, table, usage
from imessage_hub.simulator.cast import ALEX, PRIYA
from imessage_hub.simulator.store import Store


def tool(client, name, **arguments):
    call = {"name": f"imessage_{name}", "arguments": arguments}
    answer = client.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    assert b'"isError":true' not in answer, answer


def read(port, deadline):
    client, page = Http(port), logged_in(port)
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        client.get("/v1/conversations")
        client.get("/v1/messages", q=f"note {number % 500}")
        tool(client, "get_recent_messages", chat="Alex", limit=50, format="compact")
        if number % 20 == 0:
            tool(client, "catch_up")
            subscribe(port).close()
        if number % 5 == 0:
            tool(client, "find", query=f"Which note was {number % 500}?")
            client.get("/v1/messages", q="note", order="relevance")
        if number % 50 == 0:
            tool(client, "stats")
            for name in ("chats", "stats", "activity", "scheduled"):
                page(name, {})
    return number


def write(port, home, deadline):
    client = Http(port)
    with closing(Store(home)) as store:
        for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            row = store.add(1, f"note {number}", ALEX)
            client.request("POST", "/v1/messages", {"to": ALEX, "text": f"answer {number}"})
            if number % 10 == 0:
                tool(client, "react", message_id=row.id, reaction="like")
                tool(client, "get_attachment_payload", message_id=20)
                tool(client, "send_message", to_each=[ALEX, PRIYA], message=f"to both {number}")
                tool(client, "send_message", recipient=PRIYA, message=f"soon {number}", schedule_at="+5s")
                store.add(1, None, ALEX, files={f"list-{number}.txt": f"list number {number}".encode()})
            if number % 100 == 0:
                command = [IMESSAGE, "--demo", "export", f"{home}/export", "--format", "html"]
                subprocess.run(command, env=environment(home), check=True, capture_output=True)
                client.connection.close()  # it has idled, so the server may have closed it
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
    parser.add_argument("--empty", action="store_true", help="start from the demo as it comes")
    options = parser.parse_args()
    seconds = options.minutes * 60
    with (
        tempfile.TemporaryDirectory() as folder,
        every_feature() as env,
        server(folder, "--demo", **env) as process,
        ThreadPoolExecutor(5) as pool,
    ):
        home = Path(folder)
        if not options.empty:
            fill(home)
        deadline = time.monotonic() + seconds
        before, samples, writable = digest(home), [], []
        readers = [pool.submit(read, process.port, deadline) for _ in range(4)]
        writer = pool.submit(write, process.port, home, deadline)
        for _ in range(10):
            for failed in wait([*readers, writer], seconds / 10, FIRST_EXCEPTION).done:
                failed.result()
            samples.append(usage(process.pid))
            writable += writable_descriptors(process.pid)
        rounds = sum(reader.result() for reader in readers)
        print(f"{rounds:,} rounds of reads and {writer.result():,} of writes, none failed\n")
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
