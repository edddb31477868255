"""What the measurements share: archives, a running server, a lean client and a stopwatch."""

import http.client
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CACHE = Path(os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir(), "imessage-hub-bench"))
IMESSAGE = str(Path(sys.executable).with_name("imessage"))
TOKEN = "a-token-for-the-benchmark-0123456789"
HARD = "--chats 10000 --contacts 5000 --links 0.05 --edits 0.01 --backfilled 50000 --seed 3"
ARCHIVES = {
    "small": "--messages 10000",
    "large": "--messages 1000000",
    "other": "--messages 1000000 --seed 2",
    "hard": f"--messages 1000000 {HARD}",
    "huge": "--messages 5000000",
    "wide": "--messages 300000 --chats 20000 --contacts 20000",
}
APPLE_SCHEMAS = {"other": "chat-macos-27.0.1-fresh.sql", "hard": "chat-macos-26.6.2-fresh.sql"}


def generator(name, home):
    ours, options = [IMESSAGE, "demo", "generate"], [home, *ARCHIVES[name].split()]
    if not SHARED.is_dir():
        return [*ours, *options]
    if name in APPLE_SCHEMAS:
        options += ["--schema", SHARED / "apple/schema" / APPLE_SCHEMAS[name]]
    return [*(ours if name in ("hard", "wide") else [sys.executable, SHARED / "bench/make_archive.py"]), *options]


def archive(name):
    """A home folder, made once and kept. Those on the simulator's schema give other times, so they lie apart."""
    home = CACHE / name
    if not SHARED.is_dir():
        home = CACHE / "simulator" / name
        print("Without ../shared, the schema is the simulator's and search answers go unchecked.", file=sys.stderr)
    if not (home / "complete").exists():
        print(f"Writing the {name} archive to {home}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        subprocess.run(generator(name, home), check=True, stdout=subprocess.DEVNULL)
        (home / "complete").touch()
    with (home / "Library/Messages/chat.db").open("rb") as file:  # every contender starts from a warm disk cache
        while file.read(1 << 24):
            pass
    return home


def environment(home, **more):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "IMESSAGE_DEMO_DIR": str(home), "RELAY_TOKEN": TOKEN}
    return env | {"PORT": "0", "RELAY_PHONE_REGION": "US", "IMESSAGE_SENDS_PER_MINUTE": "100000", **more}


class Http:
    def __init__(self, port, token=TOKEN):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def request(self, method, path, body=None, **query):
        self.connection.request(method, f"{path}?{urlencode(query)}", body and json.dumps(body), self.headers)
        response = self.connection.getresponse()
        data = response.read()
        assert response.status < 300, (path, response.status, data[:300])
        return json.loads(data) if "json" in response.headers["content-type"] else data

    def get(self, path, **query):
        return self.request("GET", path, **query)


@contextmanager
def server(home, *arguments, **env):
    """Yields the process, with its `port` and the seconds from its start until search was `warm`."""
    started = time.perf_counter()
    command = [IMESSAGE, "serve", *arguments]
    with subprocess.Popen(
        command, env=environment(home, **env), cwd=home, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.port = int(re.search(r":(\d+)$", process.stdout.readline())[1])
            process.listening = time.perf_counter() - started
            client = Http(process.port)
            while not client.get("/health")["searchWarm"]:
                time.sleep(0.05)
            process.warm = time.perf_counter() - started
            yield process
        finally:
            process.terminate()


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(204)
        self.end_headers()


@contextmanager
def every_feature():
    """Yields the settings that turn everything on, with a webhook receiver on loopback."""
    with HTTPServer(("127.0.0.1", 0), _Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        rules = [{"webhook_url": f"http://127.0.0.1:{receiver.server_port}/", "chats": ["*"]}]
        models = {name: value for name, value in os.environ.items() if name == "IMESSAGE_MODELS_DIR"}
        switches = dict.fromkeys(("WATCH_ENABLED", "ENABLE_AUDIT_LOG", "IMESSAGE_INDEX_FILES"), "true")
        yield switches | models | {"WATCH_RULES": json.dumps(rules), "RELAY_ALLOWED_RECIPIENTS": "*"}
        receiver.shutdown()


def warm_everything(port):
    client = Http(port)
    client.get("/v1/find", q="dinner")
    client.get("/v1/stats")


def copy_of(name, folder):
    """An archive that may be written to, without the state of earlier runs."""
    return Path(
        shutil.copytree(archive(name), f"{folder}/home", ignore=shutil.ignore_patterns(".imessage*", "truth.db"))
    )


def timed_after(change, ask, rounds, pause=0.1):
    """A table's cell: the time of `ask`, which is given the round's number, right after each change."""
    seconds = []
    for turn in range(rounds + 1):
        change()
        time.sleep(pause)  # the server's own work on the commit is not the caller's wait
        started = time.perf_counter()
        ask(turn)
        seconds.append(time.perf_counter() - started)
    return "{:.1f} ({:.1f})".format(*summary(seconds[1:]))


def usage(pid):
    """Linux only: resident and peak MB, threads, descriptors and CPU seconds."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return {
        "mb": round(int(status["VmRSS"].split()[0]) * 1024 / 1e6),
        "peak_mb": round(int(status["VmHWM"].split()[0]) * 1024 / 1e6),
        "threads": int(status["Threads"]),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "cpu": sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
    }


def summary(seconds):
    """Median and 95th percentile, in milliseconds."""
    ordered = sorted(seconds)
    return statistics.median(ordered) * 1000, ordered[min(len(ordered) - 1, int(len(ordered) * 0.95))] * 1000


def timed(work, rounds=60, budget=4):
    """The summary of several calls after a first one, and the last answer."""
    answer, seconds = work(), []
    while len(seconds) < rounds and (sum(seconds) < budget or len(seconds) < 3):
        started = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - started)
    return summary(seconds), answer


def table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
