"""The feed, the outbox and export, on a copy of the large archive while it is being written to."""

import json
import os
import random
import selectors
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from bench.rig import (
    IMESSAGE,
    TOKEN,
    Http,
    copy_of,
    environment,
    every_feature,
    server,
    summary,
    table,
    timed,
    usage,
    warm_everything,
)
from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.core.settings import load_settings
from imessage_hub.hub import Hub
from imessage_hub.macos import applescript
from imessage_hub.outbox.draft import Draft
from imessage_hub.simulator.store import Store

SENDER = "+12025550100"
IDLE_SECONDS = 120
READS = [
    ("/v1/conversations", {}),
    ("/v1/messages", {"chat": "1"}),
    ("/v1/messages", {"q": "dinner", "limit": 30}),
    ("/v1/messages", {"q": "qwertzuiop"}),
]


def subscribe(port):
    link = socket.create_connection(("127.0.0.1", port))
    link.sendall(f"GET /v1/events HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    seen = b""
    while b"stream.ready" not in seen:
        seen += link.recv(65536)
    return link


def latency(store, links, rounds):
    """From each commit until every subscriber has its event. A lost event never ends this."""
    seconds = []
    for _ in range(rounds):
        time.sleep(0.04)
        guid = store.add(1, "news", SENDER).guid.encode()
        started = time.perf_counter()
        with selectors.DefaultSelector() as waiting:
            for link in links:
                waiting.register(link, selectors.EVENT_READ)
            while waiting.get_map():
                ready = waiting.select(10)
                assert ready, "an event was lost"
                for key, _ in ready:
                    if guid in key.fileobj.recv(65536):
                        waiting.unregister(key.fileobj)
        seconds.append(time.perf_counter() - started)
    return "{:.1f} ms, p95 {:.1f} ms".format(*summary(seconds))


def read_until(port, stop, seed=0):
    client, seconds, rng = Http(port), [], random.Random(seed)
    deadline = time.monotonic() + 120
    while not stop() and time.monotonic() < deadline:
        path, query = rng.choice(READS)
        started = time.perf_counter()
        client.get(path, **query)
        seconds.append(time.perf_counter() - started)
    return seconds


def described(seconds):
    return "{:,} reads, none failed: {:.1f} ms, p95 {:.1f} ms, slowest {:.0f} ms".format(
        len(seconds), *summary(seconds), max(seconds) * 1000
    )


def backfill(home):
    with closing(Store(home)) as store:
        for batch in range(50):
            with store.together():
                for number in range(1000):
                    store.add(
                        1,
                        "from iCloud",
                        SENDER,
                        date=clock.now() - (batch * 1000 + number + 1) * clock.HOUR - clock.DAY,
                    )


def outbox_overhead():
    """A send's whole time, less the driver's and the pretend Messages' own."""
    with tempfile.TemporaryDirectory() as folder:
        hub = Hub(load_settings(demo=True, environ=environment(folder)))
        store, spent = Store(Path(folder)), []

        def driver(mac, order, lock):
            started = time.perf_counter()
            store.add(1, order.text)
            spent.append(time.perf_counter() - started)
            return applescript.DONE

        real, applescript.send = applescript.send, driver
        (median, p95), done = timed(
            lambda: hub.outbox.pipeline.submit(OWNER, Draft("Alex Rivera", text="hello")), rounds=100
        )
        applescript.send = real
        assert done.request.status == "delivered"
        store.close()
        hub.close()
    return f"{median - summary(spent)[0]:.1f} ms, p95 {p95 - summary(spent)[0]:.1f} ms"


def export(home, folder, shape="jsonl"):
    """The memory is that of all its processes together."""
    os.sync()  # what was written before must not be flushed on its time
    started, command = time.perf_counter(), [IMESSAGE, "export", folder, "--format", shape, "--json"]
    with psutil.Popen(command, env=environment(home), stdout=subprocess.PIPE) as process:
        peaks = {}
        while process.poll() is None:
            with suppress(OSError, KeyError, psutil.Error):
                peaks |= {one.pid: usage(one.pid)["peak_mb"] for one in (process, *process.children())}
                process.wait(0.25)
        count, seconds = json.loads(process.stdout.read())["messages"], time.perf_counter() - started
    return seconds, count, sum(peaks.values())


def first_exports(home, folder, shape):
    """The median of five runs with the slowest and the fastest, in thousands of messages a second."""
    runs = []
    for _ in range(5):
        shutil.rmtree(folder, ignore_errors=True)
        runs.append(export(home, folder, shape))
    slowest, _, median, _, fastest = sorted(count / seconds / 1000 for seconds, count, _ in runs)
    return f"{median:.0f} ({slowest:.0f} to {fastest:.0f})", f"{max(megabytes for *_, megabytes in runs)} MB"


def measure_exports():
    with tempfile.TemporaryDirectory() as folder:
        home, rng, shapes = copy_of("large", folder), random.Random(1), ("jsonl", "html")
        first = [first_exports(home, f"{folder}/{shape}", shape) for shape in shapes]
        with closing(Store(home)) as store:
            lately = store.db.execute("SELECT chat_id FROM chat_message_join ORDER BY message_id DESC LIMIT 5000")
            for (chat,) in rng.sample(lately.fetchall(), 100):
                store.add(chat, "one of a hundred new messages")
        again = [export(home, f"{folder}/{shape}", shape)[0] for shape in shapes]
    rows = [[shape, *whole, f"{seconds:.1f} s"] for shape, whole, seconds in zip(shapes, first, again, strict=True)]
    table(["", "Thousand messages a second", "Memory", "With 100 new messages"], rows)


def idle():
    """On the hard archive, with every feature on, a subscriber and a scheduled message."""
    with (
        tempfile.TemporaryDirectory() as folder,
        every_feature() as env,
        server(copy_of("hard", folder), "--demo", **env) as process,
        subscribe(process.port),
    ):
        warm_everything(process.port)
        Http(process.port).request("POST", "/v1/messages", {"to": SENDER, "text": "Later", "schedule_at": "+1h"})
        time.sleep(10)
        before = usage(process.pid)["cpu"]
        time.sleep(IDLE_SECONDS)
        return f"{(usage(process.pid)['cpu'] - before) / IDLE_SECONDS:.2%} of a core"


def run():
    rows = [("The outbox's own share of a send", outbox_overhead()), ("Idle, with every feature on", idle())]
    with tempfile.TemporaryDirectory() as folder:
        home = copy_of("large", folder)
        with closing(Store(home)) as store, server(home) as process, ThreadPoolExecutor(33) as pool:
            warm_everything(process.port)
            port, links = process.port, [subscribe(process.port)]
            rows.append(("Commit to event", latency(store, links, 200)))
            links += [subscribe(port) for _ in range(199)]
            rows.append(("Commit to the last of 200 subscribers, none lost", latency(store, links, 100)))
            for link in links[5:]:
                link.close()

            for clients in (1, 32):
                stop = threading.Event()
                readers = [pool.submit(read_until, port, stop.is_set, seed) for seed in range(clients)]
                for _ in range(100):
                    store.add(1, "news", SENDER)
                    time.sleep(0.1)
                stop.set()
                rows.append(
                    (
                        f"{clients} reading while 10 messages a second arrive",
                        described([s for reader in readers for s in reader.result()]),
                    )
                )
            with ProcessPoolExecutor(1) as writer:
                rows.append(
                    (
                        "Reading during a 50,000-row backfill",
                        described(read_until(port, writer.submit(backfill, home).done)),
                    )
                )
            rows.append(
                (
                    "Reading during an export",
                    described(read_until(port, pool.submit(export, home, f"{folder}/second").done)),
                )
            )
            rows.append(
                (
                    "The server's memory after all this, and its peak",
                    "{mb} MB, {peak_mb} MB".format(**usage(process.pid)),
                )
            )

            started = time.perf_counter()
            process.terminate()
            process.wait()
            rows.append(("SIGTERM to exit, with streams open", f"{time.perf_counter() - started:.2f} s"))
    print("### live\n")
    table(["Measure", "Result"], rows)
