"""What is news is the same for the stream, webhooks, waiting callers and `changes`."""

import shutil

import pytest

from imessage_hub.core import clock
from imessage_hub.feed import updates
from imessage_hub.simulator.store import Store
from tests.feed.test_events import created, since
from tests.feed.test_webhooks import watch
from tests.world import ANN, BOB, ago, eventually


def changed(world, cursor):
    return world.json("changes", "--since-id", cursor)["new_messages"]


def waited(api, cursor):
    found = api.tool("wait_for_messages", since_msg_id=cursor, timeout=0, format="json")
    return [item["msg_id"] for item in found["messages"]]


def stop(api):
    api.process.terminate()
    api.process.wait(10)


def test_a_nights_messages_follow_a_fresh_one(world, receiver):
    world.store.add(world.ann, "before sleep", ANN, date=ago(hours=9))
    watch(world, receiver)
    api = world.serve()
    events = world.subscribe(api)
    fresh = world.store.add(world.ann, "fresh", ANN)
    assert ("late" in events.next(), "late" in receiver.next()) == (False, False)
    with world.store.together():
        night = [world.store.add(world.ann, "night", ANN, date=ago(hours=hours)) for hours in (1.1, 8, 2, 5, 3)]
    assert [(event["message_id"], event["late"]) for event in since(world, events)] == [(r.guid, True) for r in night]
    assert {"count": 5, "late": True}.items() <= receiver.next().items()
    assert sorted(waited(api, fresh.id))[:5] == [row.id for row in night]
    assert [(one["msg_id"], one["late"]) for one in changed(world, fresh.id)[:5]] == [(r.id, True) for r in night]


def test_changes_needs_no_running_feed(world):
    world.store.add(world.ann, "before sleep", ANN, date=ago(days=3))
    world.json("changes")
    fresh = world.store.add(world.ann, "fresh", ANN)
    night = world.store.add(world.ann, "night", ANN, date=ago(hours=8))
    world.store.add(world.ann, "over a day before the first run", ANN, date=ago(days=2))
    assert [one["msg_id"] for one in changed(world, fresh.id)] == [night.id]


def test_a_copy_is_history_and_a_different_message_of_the_same_moment_is_not(world, api):
    events, store, date = world.subscribe(api), world.store, ago()
    late = store.add(world.ann, "hello", ANN, date=date, link=False)
    news = [
        store.add(world.ann, "hello", ANN, date=date),
        store.add(world.ann, "other words", ANN, date=date),
        store.add(world.group, "hello", ANN, date=date),
        store.add(world.group, "hello", BOB, date=date),
    ]
    assert created(since(world, events)) == [row.guid for row in news]
    store.link(late)
    copy = store.add(store.chat(ANN, service="SMS"), "hello", ANN, date=date)
    assert created(since(world, events)) == []
    assert copy.id not in waited(api, news[-1].id) + [one["msg_id"] for one in changed(world, news[-1].id)]


def test_a_burst_whose_links_come_late(world, api):
    store = world.store
    with store.together():
        start = [store.add(world.bob, None, BOB, text="filler", date=ago(days=2)) for _ in range(1100)][-1]
    events = world.subscribe(api)
    api.texts("search_messages", query="filler")
    eventually(lambda: world.hub.search.is_warm)
    world.hub.search.stop()  # Its sweeps would find the rows too, but only later.
    with store.together():
        rows = [store.add(world.ann, None, ANN, text=f"burst{number}x", link=False) for number in range(6000)]
    assert since(world, events) == []
    assert api.texts("search_messages", query="burst0x") == []
    with store.together():
        for row in rows:
            store.link(row)
    assert api.texts("search_messages", query="burst0x") == ["burst0x"]
    assert created(since(world, events)) == [row.guid for row in rows]
    assert changed(world, start.id)[0]["msg_id"] == rows[0].id


def test_a_command_that_starts_during_a_burst_stays_behind_it(world):
    start = world.store.add(world.ann, "first", ANN)
    with world.store.together():
        for _ in range(400):
            world.store.add(world.ann, None, ANN, text="burst", link=False)
    assert world.json("changes", "--since-id", start.id)["max_msg_id"] == start.id


def test_a_cursor_waits_for_a_body(world, api):
    start = world.store.add(world.ann, "first", ANN)
    empty = world.store.add(world.ann, None, ANN)
    world.store.add(world.ann, "next", ANN)
    assert (
        api.tool("wait_for_messages", since_msg_id=start.id, timeout=0, format="json")["next_since_msg_id"] < empty.id
    )


@pytest.mark.parametrize("at_the_first_run", [False, True])
def test_a_clock_that_was_a_day_ahead(world, api, monkeypatch, at_the_first_run):
    events = None if at_the_first_run else world.subscribe(api)
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda now=clock.now: now() + clock.DAY)
        ahead = world.store.add(world.ann, "ahead", ANN)
        if events:
            events.until(ahead)
        events = events or world.subscribe(api)
    later = world.store.add(world.ann, "later", ANN)
    assert events.next()["message_id"] == later.guid
    assert waited(api, ahead.id) == [later.id]


def test_a_row_is_never_given_up(world, api, monkeypatch):
    events = world.subscribe(api)
    row = world.store.add(world.ann, "slow", ANN, link=False)
    since(world, events)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 2 * clock.DAY)
    since(world, events)
    world.store.link(row)
    assert events.next()["message_id"] == row.guid


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_replaced_database_loses_no_message(world, receiver, tmp_path, renumbered):
    watch(world, receiver, {"chats": [BOB], "events": ["reaction"]})
    api = world.start()
    events = world.subscribe(api)
    since(world, events)
    stop(api)
    world.store.close()
    shutil.copy(world.database, tmp_path / "copy.db")
    (tmp_path / "copy.db").replace(world.database)
    store = world.store = Store(world.home)
    if renumbered:
        store.db.executescript("UPDATE message SET ROWID = 50; UPDATE chat_message_join SET message_id = 50")
    rows = [store.add(world.ann, f"new {number}", ANN) for number in range(21)]
    api = world.serve()
    [reset] = world.subscribe(api, last=events.last_id).rest()
    resumed = world.subscribe(api, last=reset["resume_after_event_id"])
    assert created(since(world, resumed)) == [row.guid for row in rows]
    store.tapback(store.add(world.bob, "mine"), 2000, BOB)
    assert receiver.next()["event"] == ("reset" if renumbered else "reaction")


def test_a_burst_does_not_end_the_watch_on_a_recent_message(world, api, monkeypatch):
    monkeypatch.setattr(updates, "WATCHED", 2)
    events = world.subscribe(api)
    mine = world.store.add(world.ann, "sent")
    for _ in range(3):
        since(world, events)
    world.store.update(mine, is_read=1)
    assert events.next()["message_id"] == mine.guid
