"""Sending later: once, on time or not at all, and only if it is still allowed."""

import json
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent
from imessage_hub.core.files import file_lock
from imessage_hub.core.future import parse_future
from imessage_hub.outbox import scheduler, turn
from tests.sending.test_once import DYING_SERVER
from tests.world import ANN, BOB, CAT, STRANGER, ToolError, ago, error_of, eventually


@pytest.fixture
def pass_time(monkeypatch):
    def passing(minutes):
        earlier = clock.now
        monkeypatch.setattr(clock, "now", lambda: earlier() + int(minutes) * clock.MINUTE)

    return passing


def schedule(api, **more):
    blocks = api.blocks("send_message", **{"recipient": ANN, "message": "the walrus", "schedule_at": "+15m"} | more)
    return json.loads(blocks[1])["schedule_id"]


def listed(api, status="all"):
    return api.tool("list_scheduled_messages", status=status, format="json")


def ended(api):
    return eventually(lambda: (one := listed(api)[0])["status"] not in ("pending", "sending") and one)


@pytest.mark.parametrize(
    ("typed", "meant"),
    {
        "+15m": "2027-03-13T20:15:00-08:00",
        "in 1 hour and 30 minutes": "2027-03-13T21:30:00-08:00",
        "+24h": "2027-03-14T21:00:00-07:00",
        "+1d": "2027-03-14T20:00:00-07:00",
        "Tomorrow  9AM": "2027-03-14T09:00:00-07:00",
        "9:30 p.m.": "2027-03-13T21:30:00-08:00",
        "noon": "2027-03-14T12:00:00-07:00",
        "8am tomorrow": "2027-03-14T08:00:00-07:00",
        "tonight at 9:15": "2027-03-13T21:15:00-08:00",
        "on Sat 17:30": "2027-03-20T17:30:00-07:00",
        "January 3rd, 9am": "2028-01-03T09:00:00-08:00",
        "2027-03-14 6pm": "2027-03-14T18:00:00-07:00",
        "2027-03-14T12:00Z": "2027-03-14T05:00:00-07:00",
        "tomorrow 2:30am": "skipped",
        "2027-11-07T01:30": "repeated",
        "tomorrow 7:30": "morning or evening",
        "8:30": "morning or evening",
        "tonight 12:30": "not a time of this evening",
        "next friday 9am": "this week's",
        "tomorrow": "not a day with a time",
        "30": "not a day with a time",
        "today 9am": "has passed",
        "+400d": "over a year",
    }.items(),
)
def test_times_on_the_eve_of_a_clock_change(monkeypatch, typed, meant):
    monkeypatch.setattr(clock, "now", lambda: clock.from_datetime(datetime(2027, 3, 13, 20)))
    if meant[0].isdigit():
        assert clock.local_iso(parse_future(typed, "at")) == meant
    else:
        with pytest.raises(BadContent, match=meant):
            parse_future(typed, "at")


@given(st.lists(st.sampled_from([*"+-:./ 0129Tz", "am", "in ", "h", "d", "friday ", "noon", "9999999", "2027-"])))
def test_any_time_is_in_the_future_or_refused(pieces):
    before = clock.now()
    with suppress(BadContent):
        assert parse_future("".join(pieces), "at") > before


def test_it_leaves_once_after_a_restart_and_is_erased(world, pass_time):
    api, file = world.serve(), world.home / "Desktop/plan.txt"
    file.parent.mkdir()
    file.write_text("a secret ostrich")
    said = api.text("send_message", recipient=ANN, message="the walrus", attachment=str(file), send_at="tomorrow 9am")
    assert " 09:00 P" in said
    [entry] = listed(api, "pending")
    assert (entry["to"], entry["text"], entry["files"]) == ("Ann Archer", "the walrus", ["plan.txt"])
    assert not any(word in world.state_bytes() for word in (b"walrus", b"ostrich"))
    with pytest.raises(ToolError, match="Held back"):
        api.text("send_message", recipient=ANN, message="the walrus", delay="tomorrow 9am", attachment=str(file))
    file.unlink()
    world.stop()
    pass_time((datetime.fromisoformat(entry["send_at"]).timestamp() - time.time()) // 60 + 20)
    api, _ = world.serve(), world.serve()
    eventually(lambda: world.outgoing() == 2 and not list((world.state / "scheduled").iterdir()))
    time.sleep(1.2)
    assert (world.outgoing(), listed(api)[0]["text"]) == (2, None)
    sent = next((world.home / "Library/Messages/Attachments").rglob("plan.txt"))
    assert sent.read_text() == "a secret ostrich"


@pytest.mark.parametrize(
    ("step", "messages"),
    [
        ("outbox.dispatch:Dispatcher._checkpoint before", 1),
        ("outbox.dispatch:Dispatcher._checkpoint after", 0),
        ("macos.applescript.send after", 1),
    ],
)
def test_killed_when_it_is_due(world, monkeypatch, step, messages):
    with monkeypatch.context() as patch:
        patch.setattr(world, "command", lambda *arguments: [sys.executable, "-c", DYING_SERVER, "--demo", *arguments])
        dying = world.start(DIE=f"imessage_hub.{step}")
    schedule(dying, schedule_at="+1s")
    dying.process.wait(20)
    assert ended(world.serve())["status"] == ("sent" if messages else "result_unknown")
    assert (world.outgoing(), len(world.reached_mac())) == (messages, messages)
    eventually(lambda: not list((world.state / "scheduled").iterdir()))


def test_over_half_an_hour_late_it_is_missed_and_catch_up_says_so(world, api, pass_time):
    schedule_id, outsider = schedule(api), world.client(api, "--chat", BOB)
    pass_time(46)
    eventually(lambda: not list((world.state / "scheduled").iterdir()))
    assert (ended(api)["detail"][:6], world.outgoing()) == ("Missed", 0)
    assert api.tool("catch_up", format="json")["missed_sends"][0]["schedule_id"] == schedule_id
    assert "Ann" in api.text("catch_up")
    assert "Ann" not in outsider.text("catch_up")


@pytest.mark.parametrize("change", ["revoked", "disallowed", "joined"])
def test_it_is_checked_again_when_it_is_due(world, api, pass_time, change):
    world.cli("allow", STRANGER)
    client = world.client(api, "--send", "allow")
    schedule(client, recipient="Book Club" if change == "joined" else STRANGER)
    if change == "joined":
        world.store.insert("chat_handle_join", chat_id=world.group, handle_id=world.store.handle(STRANGER))
    else:
        world.cli(*(("token", "revoke", "helper") if change == "revoked" else ("allow", "--remove", STRANGER)))
    pass_time(16)
    assert (ended(api)["status"], world.outgoing()) == ("failed", 0)


def test_a_reply_cancels_it(world, api, pass_time, monkeypatch):
    monkeypatch.setattr(scheduler, "_SYNC_AFTER_SLEEP", clock.SECOND)
    world.store.add(world.ann, "long ago", ANN, date=ago(days=1))
    schedule(api, unless_reply=True)
    schedule(api, unless_reply=True, recipient=BOB, schedule_at="+16m")
    world.store.add(world.store.chat(ANN, service="SMS"), "I am here", ANN)
    world.store.add(world.group, "not to me", BOB)
    pass_time(17)
    eventually(world.outgoing)
    assert [(one["to"], one["detail"]) for one in eventually(lambda: listed(api, "cancelled"))] == [
        ("Ann Archer", "They wrote first, so it was not sent.")
    ]
    assert api.texts("read_messages", chat=BOB) == ["the walrus"]


def test_listing_and_cancelling_on_each_surface(world, pass_time):
    assert "needs the running server" in world.cli("send", ANN, "hi", "--at", "+1h", status=1).stderr
    api = world.start()
    later = world.store.add(world.bob, "Apple's", date=ago(days=-2), schedule_type=2, schedule_state=1)
    mine = world.json("send", ANN, "hi", "--at", "+1h")["schedule_id"]
    theirs = api.send_text(to=BOB, text="yo", schedule_at="+2h").json()
    assert [one["schedule_id"] for one in api.ok("/v1/schedules")["items"]] == [
        mine,
        theirs["schedule_id"],
        f"messages:{later.id}",
    ]
    client = world.client(api, "--send", "allow", "--chat", ANN)
    assert listed(client) == []
    with pytest.raises(ToolError, match="No request"):
        client.text("cancel_scheduled_message", schedule_id=mine)
    with pytest.raises(ToolError, match="only in Messages"):
        api.text("cancel_scheduled_message", schedule_id=f"messages:{later.id}")
    assert f"{mine} cancelled" in world.cli("schedule", "cancel", mine).stdout
    assert api.delete(f"/v1/schedules/{theirs['schedule_id']}").json()["status"] == "cancelled"
    assert world.cli("schedule", "list").stdout.count("\n") == 1
    assert not list((world.state / "scheduled").iterdir())
    gone = api.send_text(to=BOB, text="now", schedule_at="+1s").json()
    api.settled(gone)
    assert error_of(api.delete(f"/v1/schedules/{gone['schedule_id']}")) == (409, "conflict")


def test_under_ask_it_is_approved_when_it_is_made(world, pass_time):
    api = world.serve()
    client, approvals = world.client(api, "--send", "ask"), world.hub.outbox.approvals
    dropped, kept = schedule(client, message="never"), schedule(client, recipient=STRANGER)
    client.text("cancel_scheduled_message", schedule_id=dropped)
    assert [(one.id, one.due > clock.now()) for one in approvals.waiting()] == [(kept, True)]
    assert approvals.approve(kept, "once").status == "scheduled"
    pass_time(16)
    eventually(world.outgoing)
    assert world.outgoing() == 1


def test_two_servers_that_both_wait_for_its_turn_send_it_once(world, api, pass_time):
    schedule(api)
    first, _ = world.hub, world.serve()
    with file_lock(first.outbox.ledger.turns.path):
        pass_time(16)
        eventually(lambda: all(hub.outbox.ledger.turns._queue for hub in (first, world.hub)))
    eventually(lambda: not any(hub.outbox.ledger.turns._queue for hub in (first, world.hub)))
    assert len(world.reached_mac("osascript")) == 1


def test_it_waits_on_if_chat_db_is_unreadable_when_its_turn_comes(world, api, pass_time):
    schedule(api)
    turns = world.hub.outbox.ledger.turns
    with file_lock(turns.path):
        pass_time(16)
        eventually(lambda: turns._queue)
        away = world.database.rename(world.database.with_name("away"))
    eventually(lambda: not turns._queue)
    away.rename(world.database)
    eventually(lambda: world.outgoing() and not list((world.state / "scheduled").iterdir()))
    assert len(world.reached_mac("osascript")) == 1


def test_it_waits_on_if_an_earlier_write_keeps_the_turn(world, api, pass_time, monkeypatch):
    monkeypatch.setattr(turn, "_LONGEST_WAIT", 0.3)
    schedule(api)
    turns = world.hub.outbox.ledger.turns
    with file_lock(turns.path):
        pass_time(16)
        eventually(lambda: turns._queue)
        eventually(lambda: not turns._queue)
    eventually(world.outgoing)
    assert len(world.reached_mac("osascript")) == 1


def test_to_each_repeats_only_for_the_same_time(world, api, pass_time):
    def is_repeat(when):
        return api.send_text(to_each=[ANN, BOB], text="pills", schedule_at=when).json()["receipts"][0]["is_repeat"]

    fixed = clock.local_iso(clock.now() + 5 * clock.HOUR)
    assert [*map(is_repeat, ("+2h", "+2h", "+26h", fixed, None))] == [False, True, False, False, False]
    pass_time(61)
    assert is_repeat(fixed)


def test_a_reply_in_a_group_that_was_new_cancels_it(world, api):
    schedule(api, recipient=None, participants=[ANN, CAT], unless_reply=True)
    world.store.add(world.store.chat(ANN, CAT), "we are here", ANN)
    assert ended(api)["status"] == "cancelled"


def test_after_a_restart_a_reply_has_time_to_sync(world, pass_time):
    schedule(world.serve(), unless_reply=True)
    world.stop()
    pass_time(20)
    api = world.serve()
    time.sleep(1.5)
    world.store.add(world.ann, "written while it was off", ANN, date=ago(minutes=10))
    assert (ended(api)["status"], world.outgoing()) == ("cancelled", 0)


def test_a_scheduler_that_was_stopped_begins_no_send(world, pass_time, monkeypatch):
    api, looking, stopped = world.serve(), threading.Event(), threading.Event()
    scheduler = world.hub.outbox.scheduler
    letter = scheduler.letter
    monkeypatch.setattr(scheduler, "letter", lambda held: looking.set() or (stopped.wait(10) and letter(held)))
    schedule(api, unless_reply=True)
    assert looking.wait(10)
    world.stop()
    pass_time(20)
    stopped.set()
    api = world.serve()
    time.sleep(1.5)
    world.store.add(world.ann, "written while it was off", ANN, date=ago(minutes=10))
    assert (ended(api)["status"], world.outgoing()) == ("cancelled", 0)
