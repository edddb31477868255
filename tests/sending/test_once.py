"""One message, whatever is killed, raced or damaged."""

import resource
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from tests.world import ANN, error_of, eventually

# The real server, made to kill itself just before or after one function of the send.
DYING_SERVER = """
import os, pkgutil, signal, sys
place, when = os.environ["DIE"].split()
holder, name = pkgutil.resolve_name(place.rpartition(".")[0]), place.rpartition(".")[2]
original = getattr(holder, name)
def dying(*args, **kwargs):
    if when == "after":
        original(*args, **kwargs)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(holder, name, dying)
from imessage_hub.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("step", "messages", "final"),
    [
        ("outbox.ledger:Ledger.reserve before", 1, "complete"),
        ("outbox.ledger:Ledger.reserve after", 0, "complete"),
        ("outbox.dispatch:Dispatcher._checkpoint before", 0, "complete"),
        ("outbox.dispatch:Dispatcher._checkpoint after", 0, "pending"),
        ("macos.applescript.send after", 1, "complete"),
        ("outbox.dispatch.wait_for_rows before", 1, "complete"),
        ("outbox.outbox:Outbox.receipt before", 1, "complete"),
    ],
)
def test_killed_at_each_step(world, monkeypatch, step, messages, final):
    with monkeypatch.context() as patch:
        patch.setattr(world, "command", lambda *arguments: [sys.executable, "-c", DYING_SERVER, "--demo", *arguments])
        dying = world.start(DIE=f"imessage_hub.{step}")
    with pytest.raises(httpx2.TransportError):
        dying.send_text("k", to=ANN, text="hi")
    dying.process.wait()

    api = world.start()
    receipt = api.send_text("k", to=ANN, text="hi").json()
    receipt = api.settled(
        receipt, ("sent", "delivered") if messages else ("failed" if final == "complete" else "result_unknown",)
    )
    assert (receipt["correlation_status"], len(receipt["messages"]), world.outgoing(), len(world.reached_mac())) == (
        final,
        *[messages] * 3,
    )


def test_a_script_that_outlives_the_server_keeps_the_lock(world):
    world.behave(script_delay=2.5)
    dying = world.start()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(dying.send_text, "k", to=ANN, text="first")
        eventually(world.reached_mac)
        dying.process.kill()
    dying.process.wait()
    world.behave(script_delay=0)
    api = world.serve()
    receipt = api.send_text("k", to=ANN, text="first").json()
    assert receipt["status"] == "sending"
    api.send_text(to=ANN, text="second")
    assert api.texts("read_messages", chat=ANN) == ["first", "second"]
    api.settled(receipt)


def test_races_between_two_servers(world):
    servers = [world.start(), world.start()]
    with ThreadPoolExecutor(50) as pool:
        same_key = list(pool.map(lambda n: servers[n % 2].send_text("k", to=ANN, text="one").json(), range(50)))
        assert (len({receipt["request_id"] for receipt in same_key}), world.outgoing()) == (1, 1)
        twins = list(pool.map(lambda n: servers[n % 2].send_text(f"k{n}", to=ANN, text="same").json(), range(20)))
    rows = {servers[0].settled(receipt)["messages"][0]["message_id"] for receipt in twins}
    assert (len(rows), world.outgoing()) == (20, 21)


def test_reads_go_on_while_sends_wait(world, api):
    world.behave(script_delay=1)
    with ThreadPoolExecutor(4) as pool:
        sends = [pool.submit(api.send_text, to=ANN, text=f"hi {number}") for number in range(3)]
        eventually(world.reached_mac)
        assert api.ok("/v1/conversations")["items"]
        assert not any(send.done() for send in sends)
        world.behave(script_delay=0)


def test_other_commands_use_the_running_servers_outbox(copied, tmp_path):
    (tmp_path / ".env").write_text(
        f"RELAY_STATE_DB_PATH={tmp_path}/moved.db\nRELAY_ALLOWED_RECIPIENTS=cat@example.com\n"
    )
    del copied.env["RELAY_ALLOWED_RECIPIENTS"]
    assert copied.json("allow", cwd=tmp_path) == []
    copied.start("--env-file", ".env", cwd=tmp_path)
    assert [entry["address"] for entry in copied.json("allow", ANN)] == [ANN, "cat@example.com"]
    with closing(sqlite3.connect(tmp_path / "moved.db")) as db:
        assert db.execute("SELECT * FROM allowlist").fetchall() == [(ANN,)]


@pytest.mark.parametrize("content", [b"", b"garbage" * 999], ids=["emptied", "overwritten"])
def test_a_damaged_state_file_stops_writes_but_not_reads(world, content):
    world.cli("send", ANN, "-m", "hi", "--idempotency-key", "k")
    with closing(sqlite3.connect(world.state / "state.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    good = (world.state / "state.db").read_bytes()
    (world.state / "state.db").write_bytes(content)
    api = world.serve()
    assert error_of(api.send_text("k", to=ANN, text="hi")) == (503, "request_tracking_unavailable")
    assert api.texts("read_messages", chat=ANN) == ["hi"]
    (world.state / "state.db").write_bytes(good)
    assert api.send_text("k", to=ANN, text="hi").status_code == 202
    assert len(world.reached_mac()) == 1


def test_another_programs_database_is_left_untouched(copied, tmp_path):
    with closing(sqlite3.connect(tmp_path / "relay.db")) as db:
        db.execute("CREATE TABLE theirs (x)")
    before = (tmp_path / "relay.db").read_bytes()
    assert "another program" in copied.cli("serve", status=1, RELAY_STATE_DB_PATH=str(tmp_path / "relay.db")).stderr
    assert (tmp_path / "relay.db").read_bytes() == before


if hasattr(resource, "prlimit"):

    def test_a_full_disk_stops_writes_until_there_is_room(world):
        api = world.start()
        limits = resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        assert (
            error_of(api.send_text("k", to=ANN, text="hi"))
            == error_of(api.upload())
            == (503, "request_tracking_unavailable")
        )
        assert api.ok("/v1/conversations")["items"]
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, limits)
        assert api.send_text("k", to=ANN, text="hi").json()["correlation_status"] == "complete"
        assert len(world.reached_mac()) == 1
