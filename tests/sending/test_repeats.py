"""What is a retry and what is a second message, when callers leave and clocks jump."""

import json
import sqlite3
import time
from contextlib import closing, suppress

import anyio
import httpx2
import pytest
from mcp import Client

from imessage_hub.core import clock
from tests.reading.test_transports import transport
from tests.world import ANN, eventually

HI = {"recipient": ANN, "message": "hi"}
CALL = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "imessage_send_message", "arguments": HI}}
CANCEL = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
READY = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def hello(name):
    about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": name, "version": "1"}}
    return {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": about}


def wait_until_delivered(world):
    eventually(lambda: world.store.value("SELECT is_delivered FROM message"))
    time.sleep(0.2)  # for the first call to end, unheard


class Assistant:
    """`imessage mcp`, spoken to line by line."""

    def __init__(self, world, name="one"):
        self.process = world.spawn("mcp")
        self.ask(hello(name))
        self.tell(READY)

    def tell(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def ask(self, message):
        self.tell(message)
        return json.loads(self.process.stdout.readline())["result"]

    def send(self, request=8, **more):
        return self.ask(CALL | {"id": request, "params": CALL["params"] | {"arguments": HI | more}})


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
async def test_a_caller_that_cancels_was_not_told(world, kind, mode):
    world.behave(script_delay=0.6)
    async with Client(transport(world, kind), mode=mode) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "imessage_send_message", HI)
            await anyio.to_thread.run_sync(eventually, world.reached_mac)
            calls.cancel_scope.cancel()
        await anyio.to_thread.run_sync(wait_until_delivered, world)
        again = await client.call_tool("imessage_send_message", HI)
    assert (again.is_error, json.loads(again.content[1].text)["status"], world.outgoing()) == (True, "held_back", 1)
    assert ("Held back" in again.content[0].text, "dry_run" in again.content[0].text) == (True, True)
    assert "successfully" not in again.content[0].text


@pytest.mark.parametrize("in_session", [False, True])
def test_a_caller_that_hangs_up_was_not_told(world, api, in_session):
    if in_session:
        api.headers["mcp-session-id"] = api.post("/mcp", json=hello("one")).headers["mcp-session-id"]
        api.post("/mcp", json=READY)
    world.behave(script_delay=1)
    with suppress(httpx2.ReadTimeout):
        api.post("/mcp", json=CALL, timeout=0.5)
    wait_until_delivered(world)
    assert (api.result("send_message", **HI)["isError"], world.outgoing()) == (True, 1)


@pytest.mark.parametrize("through_server", [False, True])
def test_a_cancellation_that_crosses_the_answer(world, through_server):
    if through_server:
        world.start()
    assistant = Assistant(world)
    assert [assistant.send(request)["isError"] for request in (6, 7)] == [False, False]
    assistant.tell(CANCEL)
    assert (assistant.send()["isError"], world.outgoing()) == (True, 2)


def test_a_command_that_was_killed_was_not_told(world):
    world.behave(script_delay=0.6)
    world.start()
    first = world.spawn("send", ANN, "-m", "hi")
    eventually(world.reached_mac)
    first.kill()
    wait_until_delivered(world)
    held = world.cli("send", ANN, "-m", "hi", status=1)
    assert (held.stdout, held.stderr.startswith("ERROR: Held back"), world.outgoing()) == ("", True, 1)
    assert "successfully" in world.cli("send", ANN, "-m", "hi", "--idempotency-key", "second").stdout
    assert world.cli("send", ANN, "-m", "hi", "--idempotency-key", "second").stdout.startswith("Held back")
    assert world.outgoing() == 2


def test_a_confirmed_preview_is_always_meant(world, api):
    client = world.client(api, "--send", "ask")
    for copies in (1, 2):
        preview = client.tool("send_message", **HI, dry_run=True)
        assert ("same message" in preview.get("warning", "")) == (copies == 2)
        receipt = json.loads(client.blocks("send_message", confirm_token=preview["confirm_token"])[1])
        world.hub.outbox.approvals.approve(receipt["request_id"])
        assert world.outgoing() == copies


@pytest.mark.parametrize("hours", [1, 30, -1, -30])
def test_a_request_is_confirmed_across_sleep_or_a_change_of_the_clock(world, monkeypatch, hours):
    world.behave(fault="no_row", patience=0.2)
    api, now = world.serve(), clock.now
    receipt = json.loads(api.blocks("send_message", **HI)[1])
    monkeypatch.setattr(clock, "now", lambda: now() + hours * clock.HOUR)
    assert (api.ok(receipt["poll_url"])["status"], api.result("send_message", **HI)["isError"]) == ("accepted", True)
    world.store.add(world.ann, "hi")
    assert "That request is delivered" in api.result("send_message", **HI)["content"][0]["text"]
    assert len(world.reached_mac()) == 1


@pytest.mark.parametrize("fault", ["refused", "ghost_row", "no_row"])
def test_the_owners_own_try_does_not_confirm_a_request_that_failed(world, fault):
    world.behave(fault=fault, patience=0.3)
    api = world.serve()
    request = api.send_text(conversation_id=world.guid(world.group), text="hi").json()["request_id"]
    with world.store.together():
        if fault == "no_row":
            world.store.add(world.group, "hi", error=22, is_sent=0)
        world.store.add(world.group, "hi", date=clock.now() + 20 * clock.SECOND)
    expected = {"refused": "result_unknown", "ghost_row": "accepted", "no_row": "failed"}
    assert api.ok(f"/v1/requests/{request}")["status"] == expected[fault]


def test_assistants_on_stdio_keep_their_own_keys(world):
    for name, copies in (("one", 1), ("two", 2), ("one", 2)):
        Assistant(world, name).send(idempotency_key="1")
        assert world.outgoing() == copies


def test_a_key_that_all_assistants_shared_still_holds(world):
    Assistant(world).send(idempotency_key="1")
    with closing(sqlite3.connect(world.state / "state.db")) as db, db:
        db.execute("UPDATE requests SET principal = 'stdio', record = json_set(record, '$.principal', 'stdio')")
    assistant = Assistant(world)
    assert "Held back" in assistant.send(idempotency_key="1")["content"][0]["text"]
    assert (assistant.send(9, idempotency_key="1", message="other")["isError"], world.outgoing()) == (False, 2)
