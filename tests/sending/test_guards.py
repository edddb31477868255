"""Guards whose loss no ordinary send would show."""

import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from imessage_hub.core.files import file_lock
from imessage_hub.simulator.people import CallRecord, add_calls
from tests.world import ANN, BOB, CAT, STRANGER, ToolError, ago, error_of, eventually


def test_an_error_after_the_send_began_is_unknown(world, api):
    world.behave(fault="error_after")
    response = api.send_text("key", to=ANN, text="hi")
    assert error_of(response) == (502, "send_result_unknown")
    assert "nothing was sent" not in response.text.lower()
    assert api.settled(api.send_text("key", to=ANN, text="hi").json())["correlation_status"] == "complete"
    assert (len(world.reached_mac()), world.outgoing()) == (1, 1)


def test_an_error_before_the_send_began_is_a_failure(world, api):
    world.behave(automation=False)
    response = api.send_text(to=ANN, text="hi")
    assert (response.status_code, "nothing was sent" in response.text.lower()) == (503, True)
    assert world.outgoing() == 0


@pytest.mark.parametrize(("to", "fault"), [(ANN, ""), (ANN, "forgotten_chat"), (CAT, "")], ids=["chat", "lost", "new"])
def test_a_text_that_is_an_address_is_not_taken_for_the_recipient(world, api, to, fault):
    world.behave(fault=fault)
    upload = api.upload().json()["media"]["media_id"]
    receipt = api.send_text(to=to, text=BOB, media=[{"media_id": upload}]).json()
    assert receipt.get("correlation_status") == "complete", receipt
    text, file = api.tool("read_messages", chat=to)
    assert (text["text"], file["attachments"][0]["transfer_name"], world.outgoing()) == (BOB, "notes.txt", 2)


class Pair:
    """A group of Ann and Bob, and the writes that a client can ask for in it."""

    def __init__(self, world):
        self.world = world
        self.chat = world.store.chat(ANN, BOB)
        self.mine = world.store.add(self.chat, "mine")

    def write(self, client, action):
        if action == "send":
            return client.send_text(conversation_id=self.world.guid(self.chat), text="private")
        if action == "tapback":
            return client.put(f"/v1/messages/{self.mine.guid}/reaction", json={"reaction": "love"})
        return client.patch(f"/v1/messages/{self.mine.guid}", json={"text": "edited"})

    def undergo(self, change):
        """The newcomer is on the allowlist, so only a comparison of the members can notice them."""
        store = self.world.store
        if change == "revoked":
            self.world.json("token", "revoke", "helper")
        else:
            store.insert("chat_handle_join", chat_id=self.chat, handle_id=store.handle(CAT))

    def is_untouched(self):
        rows = self.world.store.db.execute("SELECT guid, ifnull(date_edited, 0) FROM message").fetchall()
        return rows == [(self.mine.guid, 0)] and set(self.world.reached_mac()) <= {"notification"}


MEANWHILE = pytest.mark.parametrize("change", ["revoked", "changed"])
WRITES = pytest.mark.parametrize("action", ["send", "tapback", "edit"])


@WRITES
@MEANWHILE
def test_a_write_that_waits_for_its_turn_is_checked_again(world, api, action, change):
    pair, client, state = Pair(world), world.client(api, "--send", "allow"), world.hub.state
    with ThreadPoolExecutor(1) as pool, file_lock(state.lock_path("outbox")):
        answer = pool.submit(pair.write, client, action)
        [(request,)] = eventually(lambda: state.query("SELECT id FROM requests"))
        pair.undergo(change)
    # The server may hang up on a revoked client with 401 while its write still waits, so the owner asks how it ended.
    receipt = api.settled({"request_id": request}, ("failed", "sent", "delivered"))
    assert pair.is_untouched()
    assert (receipt["status"], change in receipt["detail"]) == ("failed", True)
    assert answer.result().status_code in ((401, 403) if change == "revoked" else (409,))


@WRITES
@MEANWHILE
def test_a_write_that_waits_for_approval_is_checked_again(world, action, change):
    pair, api = Pair(world), world.start()
    request = pair.write(world.client(api, "--send", "ask"), action).json()["request_id"]
    pair.undergo(change)
    world.cli("approve", request, "--json", status=1)
    assert pair.is_untouched()
    receipt = api.ok(f"/v1/requests/{request}")
    assert (receipt["status"], change in receipt["detail"]) == ("failed", True)


def test_a_confirm_token_does_not_reach_a_newcomer(world, api):
    pair = Pair(world)
    token = api.tool("send_message", to=pair.chat, message="private", dry_run=True)["confirm_token"]
    pair.undergo("changed")
    with pytest.raises(ToolError, match="changed"):
        api.text("send_message", confirm_token=token)
    assert pair.is_untouched()


def on_connecting(monkeypatch, look):
    """Shows `look` each database that this process opens from now on, with the name of its file."""
    connect = sqlite3.connect

    def connecting(*arguments, **options):
        db = connect(*arguments, **options)
        look(db, db.execute("PRAGMA database_list").fetchone()[2].rpartition("/")[2])
        return db

    monkeypatch.setattr(sqlite3, "connect", connecting)


def test_no_connection_to_apples_databases_could_write(world, monkeypatch):
    add_calls(world.home, [CallRecord(ANN, ago(hours=1))])
    apples, outcomes = ("chat.db", "AddressBook-v22.abcddb", "CallHistory.storedata"), set()

    def try_writing(db, name):
        if name in apples:
            try:
                db.executescript("BEGIN; CREATE TABLE intruder (x); ROLLBACK")
                outcomes.add((name, "writable"))
            except sqlite3.Error as error:
                db.rollback()
                outcomes.add((name, error.sqlite_errorname))

    on_connecting(monkeypatch, try_writing)
    api = world.serve()
    assert api.send_text(to="Ann Archer", text="hello").status_code == 202
    assert api.texts("search_messages", query="hello") == ["hello"]
    assert len(api.tool("get_call_history")) == 1
    assert outcomes == {(name, "SQLITE_READONLY") for name in apples}


@pytest.mark.parametrize(
    ("sender", "to", "dispatches"), [("applescript", ANN, 1), ("imsg", ANN, 1), ("applescript", STRANGER, 2)]
)
def test_a_send_is_on_disk_before_its_driver_starts(world, monkeypatch, sender, to, dispatches):
    """The stranger is not on iMessage, and the second attempt, by SMS, must survive a power cut as well."""
    commits, at_dispatch, popen = [], [], subprocess.Popen

    def trace(db, name):
        level, wrote = None, False

        def saw(statement):
            nonlocal level, wrote
            if setting := re.match(r"PRAGMA synchronous\s*=\s*(\w+)", statement):
                level = setting[1]
            elif re.match(r"\s*(INSERT INTO|UPDATE) requests\b", statement):
                wrote = wrote or "dispatching" in statement
            elif statement in ("COMMIT", "ROLLBACK"):
                commits.extend([level] if wrote and statement == "COMMIT" else [])
                wrote = False

        if name == "state.db":
            db.set_trace_callback(saw)

    def starting(command, **options):
        if "hello" in command:
            at_dispatch.append("FULL" in commits)
            commits.clear()
        return popen(command, **options)

    on_connecting(monkeypatch, trace)
    monkeypatch.setattr(subprocess, "Popen", starting)
    world.behave(not_on_imessage=[STRANGER])
    api = world.serve(IMESSAGE_SENDER=sender, RELAY_ALLOWED_RECIPIENTS="*")
    assert api.send_text(to=to, text="hello").json()["status"] in ("sent", "delivered")
    assert at_dispatch == [True] * dispatches
