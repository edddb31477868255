"""Awkward histories in which a message could be missed without a word."""

import pytest

from imessage_hub.simulator.people import CallRecord, add_calls
from tests.world import ANN, BOB, CAT, STRANGER, ToolError, ago


@pytest.mark.parametrize(("link", "days"), [("https://example.com/item/12", 0), ("https://example.com/item/123", 4)])
def test_another_link_or_a_later_one_is_its_own_message(world, api, link, days):
    store, first = world.store, "https://example.com/item/123"
    store.add(world.ann, f"menu ({first}).", ANN, date=ago(days=days, seconds=9))
    store.preview(world.ann, first, "First", ANN, date=ago(days=days, seconds=8))
    store.preview(world.ann, link, "Second", ANN)
    assert [item["link_preview"]["title"] for item in api.tool("read_messages", chat=ANN)] == ["First", "Second"]


def test_paging_from_an_old_message_has_no_default_period(world, api):
    rows = [world.store.add(world.ann, f"{days}", ANN, date=ago(days=days)) for days in (100, 99, 50, 1)]
    assert api.texts("read_messages", chat=ANN, later_than_msg_id=rows[1].id) == ["50", "1"]
    assert api.texts("read_messages", chat=ANN, before_msg_id=rows[2].id) == ["100", "99"]


def test_a_poll_is_empty_only_when_nothing_is_left(world, api):
    with world.store.together():
        for _ in range(250):
            world.store.add(world.ann, "old", ANN, date=ago(days=60))
    text = world.store.add(world.ann, "see https://example.com/a", ANN)
    world.store.preview(world.ann, "https://example.com/a", "A", ANN)
    world.store.add(world.ann, "next", ANN)
    assert api.texts("read_messages", chat=ANN, since_msg_id=1, days=14) == ["see https://example.com/a", "next"]
    assert api.texts("read_messages", chat=ANN, since_msg_id=1, limit=2) == ["old", "old"]  # no period is assumed
    assert api.texts("read_messages", chat=ANN, since_msg_id=text.id, limit=1) == ["next"]


def test_a_cursor_waits_behind_a_backfill_and_after_sleep(world, api):
    store = world.store
    start = store.add(world.ann, "first", ANN)
    poll = {"chat": ANN, "since_msg_id": start.id, "with_meta": True}
    api.tool("get_recent_messages", **poll)
    late = store.add(world.ann, "late", ANN, link=False)
    with store.together():
        for _ in range(400):
            store.add(world.bob, "backfill", BOB, date=ago(days=400))
    last = store.add(world.ann, "next", ANN)
    assert api.tool("get_recent_messages", **poll)["next_since_msg_id"] == start.id
    store.link(late)
    store.add(world.ann, "sent during sleep", ANN, link=False, date=ago(minutes=5))
    store.add(world.ann, "after it", ANN)
    assert world.json("recent", ANN, "--since-id", last.id, "--with-meta")["next_since_msg_id"] == last.id


def test_a_tapback_on_an_old_message_is_on_one_page(world, api):
    old = world.store.add(world.ann, "old", date=ago(days=30))
    for hours in (3, 2, 1):
        world.store.add(world.ann, "new", ANN, date=ago(hours=hours))
    tapback = world.store.tapback(old, 2000, ANN)
    assert api.tool("read_messages", chat=ANN, limit=2)[-1]["msg_id"] == tapback.id


def test_recent_calls_start_at_the_oldest_message_shown(world, api):
    world.store.add(world.ann, "hello", ANN, date=ago(hours=3))
    add_calls(world.home, [CallRecord(ANN, ago(hours=hours), 5) for hours in (1, 300)])
    assert [item["kind"] for item in api.tool("get_recent_messages", chat=ANN, include_calls=True)][1:] == ["call"]


def test_catch_up_survives_long_edits_unsends_and_split_links(world, api):
    store = world.store
    long = store.add(world.group, "word " * 800, CAT, is_read=0)
    for ending in "ab":
        store.edit(long, "word " * 800 + ending)
    store.add(world.bob, "Can you get the kids?", BOB, date=ago(hours=2))
    store.unsend(store.add(world.bob, "oops", BOB, date=ago(hours=1)))
    store.add(world.ann, "book https://example.com/x ?", ANN, date=ago(seconds=9))
    store.preview(world.ann, "https://example.com/x", "X", ANN, date=ago(seconds=8))
    text = api.text("catch_up")
    assert all(words in text for words in ("word word", "get the kids", "book https"))
    assert "Left out" not in text


def test_catch_up_drops_spam_and_failures_that_were_made_good(world, api):
    store = world.store
    store.add(world.ann, "running late", error=22, is_delivered=0, date=ago(hours=2))
    store.add(store.chat(ANN, service="SMS"), "running late", date=ago(hours=1))
    for hours, error in ((2, 22), (1, 0)):
        store.add(world.bob, None, files={"a.jpg": b"x"}, error=error, date=ago(hours=hours))
    store.add(store.chat(STRANGER), "WIN A PRIZE", STRANGER, is_read=0, is_spam=1)
    store.add(world.group, "still failed", error=22, is_delivered=0)
    assert [item["reasons"] for item in api.tool("catch_up", format="json")["items"]] == [["failed_send"]]


def test_a_group_does_not_outrank_a_first_name(world, api):
    world.store.chat(BOB, CAT, name="Ann")
    for tool, arguments in (("get_recent_messages", {"chat": "Ann"}), ("send_message", {"to": "Ann", "message": "x"})):
        with pytest.raises(ToolError, match="could be"):
            api.text(tool, **arguments)


def test_a_groups_empty_twin_is_no_rival(world, api):
    world.store.add(world.group, "club", BOB)
    identifier = world.guid(world.group).split(";")[2]
    twin = {"service": "SMS", "guid": f"SMS;+;{identifier}", "chat_identifier": identifier}
    world.store.chat(ANN, BOB, CAT, name="Book Club", **twin)
    assert api.texts("get_recent_messages", chat="Book Club") == ["club"]


@pytest.mark.parametrize(
    "period",
    [{"from": "past week"}, {"to": "tomorrow"}, {"from": "yesterday at 9 AM"}, {"from": "Sept 14 2020 9:30pm"}],
)
def test_spoken_periods(world, api, period):
    world.store.add(world.ann, "now", ANN)
    assert api.texts("read_messages", chat=ANN, **period) == ["now"]


def test_a_period_that_was_cut_says_so(world, api):
    world.store.add(world.ann, "long ago", ANN, date=ago(days=500))
    found, note = api.blocks("read_messages", chat=ANN, days=1000)
    assert (found, "pass from" in note) == ("[]", True)
