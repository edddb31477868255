"""A pretend Mac in a temporary folder, and the real ways in to the program that runs on it."""

import asyncio
import json
import os
import queue
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest
import typedstream
import uvicorn
from msgspec import structs

from imessage_hub.core import clock
from imessage_hub.core.settings import load_settings
from imessage_hub.hub import Hub
from imessage_hub.rest.openapi import document
from imessage_hub.server.app import App
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.people import CALLS_SCHEMA, CONTACTS_SCHEMA, Card, add_cards
from imessage_hub.simulator.store import Store, database_in

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
IMESSAGE = str(Path(sys.executable).with_name("imessage"))
TOKEN = "the-owners-token-in-tests-0123456789abcdef"
ANN, BOB, CAT = "+12025550111", "+12025550112", "cat@example.com"
STRANGER = "+12025550190"
APPLE_RELEASES = [
    "12.6-fresh",
    "13.6-fresh",
    "14.6.1-fresh",
    "15-era-upgraded",
    "15.6.1-fresh",
    "26.6.2-fresh",
    "27.0.1-fresh",
]
SIMULATOR = "simulator"


def schemas(*apples):
    """What a test runs on: the simulator's schema, and these of Apple's where ../shared has them."""
    return [SIMULATOR, *apples] if SHARED.is_dir() else [SIMULATOR]


CHAT_SCHEMAS = schemas(*APPLE_RELEASES)


def shared(relative):
    if not SHARED.is_dir():
        pytest.skip("needs Apple's schemas and samples in ../shared, which are not part of this repository")
    return SHARED / relative


def apple_schema(name):
    return shared(f"apple/schema/{name}.sql").read_text()


def chat_schema(release=CHAT_SCHEMAS[-1]):
    """By default the newest that there is. None stands for the simulator's."""
    return None if release == SIMULATOR else apple_schema(f"chat-macos-{release}")


def contacts_schema():
    return apple_schema("addressbook-macos-26.6.2-subset") if SHARED.is_dir() else CONTACTS_SCHEMA


def calls_schema(name):
    return CALLS_SCHEMA if name == SIMULATOR else apple_schema(name)


def generate_archive(home, messages, seed):
    """Writes a large archive, and returns each message's id and text, newest first, without our own decoder."""
    size = ["--messages", str(messages), "--seed", str(seed)]
    if SHARED.is_dir():
        subprocess.run([sys.executable, SHARED / "bench/make_archive.py", home, *size], check=True)
        with closing(sqlite3.connect(home / "truth.db")) as db:
            return db.execute("SELECT id, text FROM truth ORDER BY id DESC").fetchall()
    subprocess.run([IMESSAGE, "demo", "generate", home, *size, "--links", "0", "--edits", "0"], check=True)
    query = "SELECT ROWID, attributedBody FROM message WHERE associated_message_type = 0 ORDER BY ROWID DESC"
    with closing(sqlite3.connect(database_in(home))) as db:
        return [(row, typedstream.unarchive_from_data(body).contents[0].value.value) for row, body in db.execute(query)]


def ago(**span):
    units = {"days": clock.DAY, "hours": clock.HOUR, "minutes": clock.MINUTE, "seconds": clock.SECOND}
    return clock.now() - round(sum(units[unit] * count for unit, count in span.items()))


def eventually(look, seconds=10):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def path_id(guid):
    return quote(guid, "")


class ToolError(Exception):
    pass


def check_documented(response):
    """Whatever status any test draws from a route, the OpenAPI document must list it there."""
    method, path = response.request.method.lower(), response.request.url.raw_path.decode().partition("?")[0]
    paths = document()["paths"]
    pattern = path if path in paths else re.sub(r"^(/v1/[^/]+)/[^/]+", r"\1/{id}", path)
    if method in paths.get(pattern, ()):
        assert str(response.status_code) in paths[pattern][method]["responses"], (method, pattern, response.status_code)


class Api(httpx2.Client):
    """REST, and MCP as plain JSON-RPC, over a real socket."""

    def __init__(self, url, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.event_hooks = {"response": [check_documented]}
        self.url = url

    def ok(self, path, **params):
        response = self.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def pages(self, path, **params):
        items, page = [], self.ok(path, **params)
        while page["has_more"]:
            items += page["items"]
            page = self.ok(path, **params, cursor=page["next_cursor"])
        assert "next_cursor" not in page
        return items + page["items"]

    def send_text(self, key=None, **body):
        return self.post("/v1/messages", json=body, headers={"Idempotency-Key": key} if key else {})

    def upload(self, name="notes.txt", data=b"some notes", kind="text/plain"):
        return self.post("/v1/media", content=data, headers={"X-Filename": name, "Content-Type": kind})

    def settled(self, receipt, status=("sent", "delivered")):
        poll = f"/v1/requests/{receipt['request_id']}"
        return eventually(lambda: (found := self.ok(poll))["status"] in status and found)

    def rpc(self, method, **params):
        response = self.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        assert response.status_code == 200, response.text
        return json.loads(next(line[5:] for line in response.text.split("\n") if line.startswith("data:")))

    def result(self, tool, /, **arguments):
        return self.rpc("tools/call", name=f"imessage_{tool}", arguments=arguments)["result"]

    def blocks(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        texts = [block["text"] for block in result["content"] if block["type"] == "text"]
        if result.get("isError"):
            raise ToolError(texts[0])
        return texts

    def text(self, tool, /, **arguments):
        return self.blocks(tool, **arguments)[0]

    def tool(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def texts(self, tool, /, **arguments):
        return [item["text"] for item in self.tool(tool, **arguments)]


class Events:
    """A subscriber to /v1/events."""

    def __init__(self, url, token=TOKEN, last=None):
        host, port = url.removeprefix("http://").split(":")
        self._socket = socket.create_connection((host, int(port)))
        resume = f"Last-Event-ID: {last}\r\n" if last else ""
        self._socket.sendall(
            f"GET /v1/events HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n{resume}\r\n".encode()
        )
        self._frames = queue.Queue()
        self.last_id = last
        self.closed = threading.Event()
        threading.Thread(target=self._read, daemon=True).start()
        self.ready = self.next()

    def _read(self):
        frame = {}
        try:
            for line in self._socket.makefile(encoding="utf-8"):
                name, _, value = line.rstrip("\n").partition(": ")
                frame[name] = value
                if line == "\n":
                    if "event" in frame:
                        self._frames.put({"event": frame["event"], "id": frame.get("id"), **json.loads(frame["data"])})
                    frame = {}
        except OSError:
            pass
        self.closed.set()

    def next(self, seconds=10):
        event = self._frames.get(timeout=seconds)
        self.last_id = event["id"] or self.last_id
        return event

    def until(self, row):
        """Every event before the one that announces this row. A marker proves that nothing else is coming."""
        events = []
        while (event := self.next()).get("message_id") != row.guid or event["event"] != "message.created":
            events.append(event)
        return events

    def rest(self):
        self.closed.wait(10)
        return [self.next() for _ in range(self._frames.qsize())]

    def close(self):
        self._socket.close()


class World:
    """With `demo`, the program runs with the simulator; without, it only reads, as on a copied archive."""

    def __init__(self, folder, *, schema=None, demo=True, story=False):
        self.home = folder / "home"
        self.home.mkdir()
        self.state = self.home / ".imessage-mcp"
        self.database = database_in(self.home)
        self.demo = demo
        self.program = [IMESSAGE]
        self.cleanup = ExitStack()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TZ": os.environ.get("TZ", "UTC"),
            "LANG": "en_US.UTF-8",
        }
        self.env |= {
            "IMESSAGE_DEMO_DIR": str(self.home),
            "RELAY_TOKEN": TOKEN,
            "PORT": "0",
            "IMESSAGE_APPROVAL_DIALOG": "false",
            "IMESSAGE_APPROVAL_WAIT": "0",
            "IMESSAGE_SENDS_PER_MINUTE": "1000",
        }
        self.behave(delivery_delay=0.05)
        if story:
            return
        self.env["RELAY_ALLOWED_RECIPIENTS"] = ",".join((ANN, BOB, CAT))
        self.store = Store.create(self.home, schema)
        self.cleanup.callback(lambda: self.store.close())
        add_cards(
            self.home, [Card("Ann", "Archer", ("(202) 555-0111",)), Card("Bob", "Baker", (BOB,), nickname="Bobby")]
        )
        self.ann, self.bob = self.store.chat(ANN), self.store.chat(BOB)
        self.group = self.store.chat(ANN, BOB, CAT, name="Book Club")

    def guid(self, chat):
        return self.store.value("SELECT guid FROM chat WHERE ROWID = ?", chat)

    def chat_path(self, chat, rest="/messages"):
        return f"/v1/conversations/{path_id(self.guid(chat))}{rest}"

    def has_column(self, name):
        return bool(self.store.value("SELECT 1 FROM pragma_table_info('message') WHERE name = ?", name))

    def behave(self, **changes):
        structs.replace(Behaviour.load(self.home), **changes).save(self.home)

    def reached_mac(self, prefix=""):
        log = self.home / "simulator.log"
        return [line for line in (log.read_text().splitlines() if log.exists() else ()) if line.startswith(prefix)]

    def outgoing(self):
        return self.store.value("SELECT count(*) FROM message WHERE is_from_me AND associated_message_type = 0")

    def serve(self, **env):
        """The whole application on a real port, in this process, which starts 50 times faster than a new one."""
        hub = self.hub = Hub(load_settings(demo=self.demo, environ=self.env | env), long_lived=True)
        self.app = App(hub)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        hub.ask_owner_at(url)
        server = uvicorn.Server(
            uvicorn.Config(
                self.app.asgi, interface="asgi3", lifespan="off", log_config=None, timeout_graceful_shutdown=1
            )
        )

        async def run(app=self.app):
            async with app.mcp.running():
                await server.serve([listener])

        thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        thread.start()
        hub.outbox.scheduler.start()
        hub.webhooks.start()
        hub.keep_file_texts()

        def stop():
            server.should_exit = server.force_exit = True
            hub.close()

        self.stop = stop
        self.cleanup.callback(stop)
        return self.cleanup.enter_context(Api(url))

    def command(self, *arguments):
        return [*self.program, *["--demo"] * self.demo, *map(str, arguments)]

    def cli(self, *arguments, status=0, stdin="", cwd=None, **env):
        done = subprocess.run(
            self.command(*arguments),
            env=self.env | env,
            cwd=cwd or self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, cwd=None, **env):
        log = self.cleanup.enter_context((self.home.parent / "stderr.log").open("a"))
        process = subprocess.Popen(
            self.command(*arguments),
            env=self.env | env,
            cwd=cwd or self.home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def stderr(self):
        return (self.home.parent / "stderr.log").read_text()

    def start(self, *arguments, **options):
        """`imessage serve` as its own process."""
        process = self.spawn("serve", *arguments, **options)
        greeting = "".join(process.stdout.readline() for _ in range(5))
        assert greeting, self.stderr()
        api = self.cleanup.enter_context(Api(re.search(r"https?://\S+", greeting)[0]))
        api.process, api.greeting = process, greeting
        return api

    def subscribe(self, api, **options):
        events = Events(api.url, **options)
        self.cleanup.callback(events.close)
        return events

    def client(self, api, *options, name="helper"):
        """A caller with a token of its own."""
        token = self.json("token", "create", name, *options)["token"]
        client = self.cleanup.enter_context(Api(api.url, token))
        client.token = token
        return client

    def state_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())


@contextmanager
def made(folder, **options):
    world = World(folder, **options)
    with world.cleanup:
        yield world


def error_of(response):
    return response.status_code, response.json()["code"]
