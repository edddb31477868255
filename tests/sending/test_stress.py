"""A seeded mix of sends, hang-ups, approvals, revocations, kills, clock jumps and late rows, against a real server."""

import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx2
import pytest

from imessage_hub.core import clock
from tests.world import ANN, TOKEN, Api

# The real program, on a wall clock that the test can set. To a program, sleep is that clock jumping ahead.
WITH_A_CLOCK = """
import os, pathlib
from imessage_hub.core import clock
real, shift = clock.now, pathlib.Path(os.environ["HOME"], "shift")
clock.now = lambda: real() + int(os.readlink(shift))
from imessage_hub.cli.main import main
main()
"""
SENT = ("sent", "delivered", "read")


@dataclass
class Intent:
    """One message that somebody means to send. Each has a recipient of its own, by which its copies are counted."""

    to: str
    key: str | None
    token: str
    request: str | None = None
    is_settled: bool = False
    has_row: bool = False


class Mac:
    def __init__(self, world, rng):
        self.world, self.rng, self.intents, self.rows, self.shift = world, rng, [], [], 0
        world.env["RELAY_ALLOWED_RECIPIENTS"] = "*"
        world.behave(fault="no_row", script_delay=0.1, patience=0.1)
        self.set_clock(0)
        self.start()
        self.subscriber = world.subscribe(self.api)
        self.arrive()
        self.first_id = self.subscriber.next()["id"]
        self.rows.clear()
        self.new_asker()

    def start(self):
        self.world.program = [sys.executable, "-c", WITH_A_CLOCK]
        self.api = self.world.start()

    def set_clock(self, hours):
        self.shift += hours * clock.HOUR
        (self.world.home / "next").symlink_to(str(self.shift))
        (self.world.home / "next").replace(self.world.home / "shift")

    def new_asker(self):
        self.asker = f"asker{len(self.intents)}-{self.rng.random():.6f}"
        self.asker_token = self.world.json("token", "create", self.asker, "--send", "ask")["token"]

    def copies(self):
        return Counter(line.split()[2].rpartition(";")[2] for line in self.world.reached_mac("osascript"))

    def ask(self, intent, timeout=30):
        arguments = {"recipient": intent.to, "message": "hi", "idempotency_key": intent.key}
        with Api(self.api.url, intent.token) as client, suppress(httpx2.TransportError, StopIteration):
            client.timeout = timeout
            call = {"name": "imessage_send_message", "arguments": arguments}
            response = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
            answer = json.loads(next(line[5:] for line in response.text.split("\n") if line.startswith("data:")))
            words, *receipt = (block["text"] for block in answer["result"]["content"])
            assert intent.has_row or "successfully" not in words
            if receipt:
                self.hear(intent, json.loads(receipt[0]))

    def hear(self, intent, receipt):
        intent.request, status = receipt["request_id"], receipt["status"]
        assert intent.has_row or status not in SENT
        assert status not in ("failed", "refused") or not self.copies()[intent.to]
        intent.is_settled = status in (*SENT, "failed", "refused")

    def fresh(self):
        key, token = (
            self.rng.choice([None, f"key{len(self.intents)}"]),
            self.rng.choice([TOKEN, TOKEN, self.asker_token]),
        )
        self.intents.append(Intent(f"p{len(self.intents)}@example.com", key, token))
        return self.intents[-1]

    def send(self):
        self.ask(self.fresh())

    def hang_up(self):
        self.ask(self.fresh(), timeout=self.rng.uniform(0.02, 0.2))

    def retry(self):
        for intent in [one for one in self.intents if one.key or not one.is_settled][-3:]:
            self.ask(intent)

    def kill(self):
        with ThreadPoolExecutor(2) as pool:
            calls = [pool.submit(self.ask, self.fresh()) for _ in range(2)]
            time.sleep(self.rng.uniform(0, 0.3))
            self.api.process.kill()
            for call in calls:
                call.result()
        self.api.process.wait()
        self.start()

    def decide(self):
        for waiting in self.world.json("approve"):
            self.world.spawn("approve", waiting["id"], *["--refuse"] * (self.rng.random() < 0.3)).wait()

    def revoke(self):
        self.world.cli("token", "revoke", self.asker)
        self.new_asker()

    def sleep(self):
        self.set_clock(self.rng.choice([1, 9]))

    def set_the_clock_back(self):
        self.send()  # a row from between two jumps can be placed only if the outbox looked meanwhile
        self.set_clock(-min(1, self.shift // clock.HOUR))

    def arrive(self):
        self.rows.append(
            self.world.store.add(self.world.ann, f"news {time.time_ns()}", ANN, date=clock.now() + self.shift)
        )

    def write_late_rows(self):
        for intent in self.intents:
            if self.copies()[intent.to] and not intent.has_row:
                store, intent.has_row = self.world.store, True
                self.rows.append(store.add(store.chat(intent.to), "hi", date=clock.now() + self.shift))


@pytest.mark.parametrize("seed", range(3))
def test_the_promises_hold(world, seed):
    rng = random.Random(seed)
    mac = Mac(world, rng)
    steps = [mac.send, mac.hang_up, mac.retry, mac.write_late_rows, mac.arrive] * 4
    steps += [mac.kill, mac.decide, mac.sleep] * 2 + [mac.revoke, mac.set_the_clock_back]
    for step in rng.sample(steps, len(steps)):
        step()
        assert set(mac.copies().values()) <= {1}, step.__name__

    for intent in mac.intents:  # whoever never heard asks once more
        if intent.request is None:
            mac.ask(intent)
    mac.decide()
    mac.send()  # takes its turn after all the others
    mac.write_late_rows()
    assert set(mac.copies().values()) == {1}
    for intent in mac.intents:
        if intent.request is None:  # only a revoked client gets no answer
            assert intent.token not in (TOKEN, mac.asker_token)
            continue
        status = mac.api.ok(f"/v1/requests/{intent.request}")["status"]
        assert status in (SENT if intent.has_row else ("failed", "refused", "result_unknown", "queued")), intent

    mac.arrive()
    announced = world.subscribe(mac.api, last=mac.first_id).until(mac.rows[-1])
    created = [event["message_id"] for event in announced if event["event"] == "message.created"]
    assert sorted(created) == sorted(row.guid for row in mac.rows[:-1])
