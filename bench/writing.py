"""Writes and attachments through each interface, with a new state and with years of requests behind it."""

import itertools
import json
import os
import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing
from unittest.mock import patch

from msgspec import structs

import imessage_hub
from bench.operations import Operation
from bench.rig import IMESSAGE, Http, copy_of, environment, server, summary, table
from bench.soak import tool
from imessage_hub.core import clock, request
from imessage_hub.simulator import media
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.store import Store

ROUNDS = 15
PAST, OPEN = 100_000, 300
PEOPLE = [f"+1202555010{number}" for number in range(5)]
LINES = ["Harbour Hardware", "Total $42.50"]


class Interfaces:
    """Each method makes one call in its own spelling."""

    def __init__(self, home, port, hub):
        self.env, self.http, self.hub = environment(home), Http(port), hub

    def python(self, name, arguments, _):
        getattr(self.hub, name)(**arguments)

    def mcp(self, name, arguments, _):
        spelled, renamed = Operation("", (name, arguments)).tool
        tool(self.http, spelled.removeprefix("imessage_"), **renamed)

    def rest(self, _, __, route):
        self.http.request(*route)

    def cli(self, words):
        return subprocess.check_output([IMESSAGE, "--demo", *map(str, words), "--json"], env=self.env)


def writes(hub, store, asker):
    """By name, what prepares one round and gives its method, arguments, route and command."""
    texts = (f"note {uuid.uuid4().hex[:8]} {number}" for number in itertools.count())

    def send(*flags, **more):
        body = {"text": next(texts)} | ({} if "to_each" in more else {"to": PEOPLE[0]}) | more
        return "send", body, ("POST", "/v1/messages", body), ["send", *flags, "-m", body["text"]]

    def cancel():
        made = hub.send(PEOPLE[0], next(texts), schedule_at="+1h").receipt.request_id
        route = ("DELETE", f"/v1/schedules/{made}")
        return "cancel_schedule", {"schedule_id": made}, route, ["schedule", "cancel", made]

    def status():
        return "status", {"request_id": sent}, ("GET", f"/v1/requests/{sent}"), ["status", sent]

    def approve():
        made = asker.request("POST", "/v1/messages", {"to": PEOPLE[0], "text": next(texts)})["request_id"]
        return "approve", {"request_id": made}, None, ["approve", made]

    def read(name, content):
        row = store.add(1, None, PEOPLE[0], files={name: content})
        route = ("GET", f"/v1/media/at_0_{row.guid}/text")
        return "attachment", {"message_id": row.id}, route, ["attachment", row.id]

    sent = hub.send(PEOPLE[0], next(texts)).receipt.request_id
    return {
        "Preview": lambda: send(PEOPLE[0], "--dry-run", dry_run=True),
        "Send": lambda: send(PEOPLE[0]),
        "To five people": lambda: send(*(f"--to-each={one}" for one in PEOPLE), to_each=PEOPLE),
        "Schedule": lambda: send(PEOPLE[0], "--at=+1h", schedule_at="+1h"),
        "Cancel": cancel,
        "Status": status,
        "Approve and send": approve,
        "A PDF's text": lambda: read("receipt.pdf", media.pdf(LINES)),
        "A picture's text": lambda: read("receipt.jpeg", media.receipt(LINES)),
    }


def cell(prepare, call):
    seconds = []
    for _ in range(ROUNDS + 1):
        *spellings, words = prepare()
        started = time.perf_counter()
        call(words) if call.__name__ == "cli" else call(*spellings)
        seconds.append(time.perf_counter() - started)
    return f"{summary(seconds[1:])[0]:.1f}"


def measure(home):
    Behaviour(delivery_delay=0).save(home)
    with (
        server(home, "--demo", RELAY_ALLOWED_RECIPIENTS="*", IMESSAGE_APPROVAL_DIALOG="false") as process,
        patch.dict(os.environ, environment(home), clear=True),
        imessage_hub.connect(demo=True) as hub,
        closing(Store(home)) as store,
    ):
        through = Interfaces(home, process.port, hub)
        token = json.loads(through.cli(["token", "create", uuid.uuid4().hex, "--send", "ask"]))["token"]
        for name, prepare in writes(hub, store, Http(process.port, token)).items():
            calls = [through.python, through.mcp, through.rest, through.cli]
            if name == "Approve and send":  # only the owner's own interfaces have it
                calls[1:3] = None, None
            for scheduled in hub.schedules(limit=200).items:
                hub.cancel_schedule(scheduled.schedule_id)
            through.http.connection.close()  # it has idled, so the server may have closed it
            yield [name, *(cell(prepare, call) if call else "" for call in calls)]


def add_history(home):
    """Copies of a finished send, and of one whose row has not come."""
    [path] = home.rglob("state.db")
    with closing(sqlite3.connect(path)) as db, db:
        [done] = request.select(db, "instr(record, 'delivered') LIMIT 1")
        for number in range(PAST + OPEN):
            name, piece = str(uuid.uuid4()), request.Piece(uuid.uuid4().hex)
            if number < PAST:
                one = structs.replace(done, id=name, created=done.created - clock.DAY - number * clock.MINUTE)
            else:
                one = structs.replace(done, id=name, pieces=[piece], dispatched=clock.now(), awake=clock.awake())
            request.insert(db, one, name, name)


def run():
    with tempfile.TemporaryDirectory() as folder:
        home = copy_of("hard", folder)
        rows = [*measure(home)]
        add_history(home)
        crowded = [*measure(home)]
    print("### writing\n")
    cells = [
        [name, *(first and f"{first}; {second}" for first, second in zip(new, old, strict=True))]
        for (name, *new), (_, *old) in zip(rows, crowded, strict=True)
    ]
    table([f"New; {PAST:,} past and {OPEN} open", "Python", "MCP HTTP", "REST", "CLI"], cells)
