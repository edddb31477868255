"""The figures of docs/sending.md and of approval in docs/security.md, at each limit and just past it."""

import itertools
from types import SimpleNamespace

import pytest

from imessage_hub.core import clock
from imessage_hub.macos import applescript
from imessage_hub.macos.outcome import Outcome
from imessage_hub.mcp import approval
from imessage_hub.operations import caller
from imessage_hub.outbox import dispatch
from tests.owner.test_asking import asker, shown
from tests.world import ANN, BOB, ToolError, eventually

MINUTE, HOUR, DAY = 60, 3600, 86_400


@pytest.mark.parametrize(
    ("tool", "more", "minutes"), [("edit_message", {"text": "new"}, 15), ("unsend_message", {}, 2)]
)
def test_apples_time_for_an_edit_and_an_unsend(world, api, set_time, tool, more, minutes):
    row = world.store.add(world.ann, "old")
    set_time(minutes * 60)
    assert api.tool(tool, message_id=row.id, dry_run=True, **more)["status"] == "preview"
    set_time(minutes * 60 + 1)
    with pytest.raises(ToolError, match=f"for {minutes} minutes"):
        api.tool(tool, message_id=row.id, **more)


def test_the_fifth_edit_is_the_last(world):
    world.behave(imsg="bridged")
    api, row = world.serve(), world.store.add(world.ann, "v0")
    for number in range(1, 5):
        world.store.edit(row, f"v{number}")
    assert api.tool("edit_message", message_id=row.id, text="v5")["success"]
    with pytest.raises(ToolError, match="5 edits"):
        api.tool("edit_message", message_id=row.id, text="v6")


def test_a_scheduled_message_leaves_up_to_30_minutes_late(world, api, monkeypatch):
    for text, when in (("31 minutes late", "+10m"), ("29 minutes late", "+12m")):
        api.send_text(to=ANN, text=text, schedule_at=when)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 41 * clock.MINUTE)
    eventually(lambda: not api.ok("/v1/schedules")["items"] and world.outgoing())
    assert api.texts("read_messages", chat=ANN) == ["29 minutes late"]


def test_after_a_restart_unless_reply_waits_a_minute_for_replies_to_sync(world, api, set_time):
    set_time(-10 * MINUTE)
    api.send_text(to=ANN, text="hi", schedule_at="+5m", unless_reply=True)
    world.stop()
    set_time(-MINUTE)
    world.serve()
    set_time(-1)
    world.hub.outbox.scheduler.look()
    assert world.reached_mac() == []
    set_time(0)
    world.hub.outbox.scheduler.look()
    eventually(world.outgoing)


def test_an_mcp_call_waits_40_s_for_approval(world, monkeypatch):
    """Each look at the clock finds it a second later."""
    seconds = itertools.count()
    monkeypatch.setattr(approval, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    monkeypatch.setattr(approval, "_LOOK_SECONDS", 0)
    del world.env["IMESSAGE_APPROVAL_WAIT"]
    client = world.client(world.serve(), "--send", "ask")
    assert "Not sent yet" in client.text("send_message", recipient=ANN, message="hi")
    assert (next(seconds) - 1, world.outgoing()) == (40, 0)


def test_a_dialog_shows_up_to_5_recipients(world):
    client = asker(world, "Refuse")
    client.send_text(text="hi", to_each=[f"person{number}@example.com" for number in range(5)])
    eventually(lambda: world.reached_mac("dialog") or world.reached_mac("open"))
    assert [words.count("To person") for words in shown(world)] == [5]


def test_a_group_that_never_loads_is_tried_three_more_times(world, monkeypatch):
    tries = []

    def missing(*_):
        tries.append(1)
        return Outcome("not_started", "Messages does not know this chat.", "missing")

    monkeypatch.setattr(applescript, "send", missing)
    world.behave(patience=0.001)
    assert "Nothing was sent" in world.serve().send_text(conversation_id=world.guid(world.group), text="hi").text
    assert len(tries) == 1 + 3


def test_to_each_is_not_repeated_within_an_hour(world, api, set_time, monkeypatch):
    api.text("send_message", to_each=[ANN, BOB], message="hi")
    eventually(lambda: world.store.value("SELECT sum(is_sent) FROM message") == 2)
    monkeypatch.setattr(dispatch, "_SEND_SECONDS", 0)  # The simulator keeps the real time, so its rows confirm nothing.
    for seconds, copies in ((HOUR - 1, 2), (HOUR, 4)):
        set_time(seconds)
        api.result("send_message", to_each=[ANN, BOB], message="hi")
        assert len(world.reached_mac("osascript")) == copies


@pytest.mark.parametrize(("is_stuck", "seconds"), [(False, 10 * MINUTE), (True, DAY)])
def test_an_unheard_send_holds_a_repeat_back_for_10_minutes_or_a_day(world, api, monkeypatch, is_stuck, seconds):
    """An answer that took over 4 s was not heard. Here every answer is too late."""
    assert caller._PATIENCE == 4
    monkeypatch.setattr(caller, "_PATIENCE", -1)
    world.behave(delivery_delay=0)
    api.text("send_message", recipient=ANN, message="hi")
    eventually(lambda: world.store.value("SELECT is_delivered FROM message"))
    if is_stuck:
        world.store.db.execute("UPDATE message SET is_sent = 0, is_delivered = 0, date_delivered = 0")
    awake = clock.awake
    for passed, copies in ((seconds - MINUTE, 1), (seconds, 2)):
        monkeypatch.setattr(clock, "awake", lambda passed=passed: awake() + passed * clock.SECOND)
        api.result("send_message", recipient=ANN, message="hi")
        assert world.outgoing() == copies
