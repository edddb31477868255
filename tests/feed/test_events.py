"""The event stream announces each change once."""

import json
import random
import shutil
import signal
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from imessage_hub.core import clock
from imessage_hub.simulator.store import OWNER_ADDRESS, Store
from tests.world import ANN, BOB, ago, eventually


@pytest.fixture
def stream(world, api):
    world.store.add(world.ann, "from before", ANN)
    return world.subscribe(api)


def since(world, events):
    """All that the stream says up to now."""
    return events.until(world.store.add(world.bob, "marker", BOB))


def created(events):
    return [event["message_id"] for event in events if event["event"] == "message.created"]


def test_every_kind_of_event(apple):
    store = apple.store
    mine = store.add(apple.ann, "sent earlier", is_delivered=0)
    events = apple.subscribe(apple.serve())
    assert (events.ready["event"], events.ready["id"], events.ready["replay_supported"]) == ("stream.ready", None, True)

    def next_is(name, **fields):
        event = events.next()
        assert {"event": name, **fields}.items() <= event.items()
        assert event["observed_at"].endswith("Z")

    photo = store.add(apple.ann, None, ANN, files={"a.jpg": None})
    next_is("message.created", message_id=photo.guid, conversation_id=apple.guid(apple.ann), is_from_me=False)
    path = apple.home / store.value("SELECT filename FROM attachment")[2:]
    path.parent.mkdir(parents=True)
    path.write_bytes(b"arrives without a commit")
    next_is("media.available", message_id=photo.guid, media_id=f"at_0_{photo.guid}")
    for code, name in ((2000, "reaction.added"), (3000, "reaction.removed")):
        next_is(name, message_id=mine.guid, reaction_id=store.tapback(mine, code, ANN).guid)
    for columns, field in (
        ({"is_delivered": 1}, "delivery_state"),
        ({"is_read": 1}, "read_state"),
        ({"error": 22}, "delivery_state"),
    ):
        store.update(mine, **columns)
        next_is("message.updated", message_id=mine.guid, changed_fields=[field])
    if apple.has_column("date_edited"):
        store.edit(mine, "changed")
        next_is("message.updated", changed_fields=["edited_at", "text", "parts"])
        store.unsend(mine)
        next_is("message.updated", changed_fields=["unsent_at", "text", "parts", "attachments"])
    assert since(apple, events) == []


def test_a_late_link_is_announced_once_in_its_own_chat(world, stream):
    late = world.store.preview(world.group, "https://example.com", "Title", ANN, link=False)
    world.store.add(world.ann, "never linked", link=False)
    assert since(world, stream) == []
    world.store.link(late)
    assert [(event["message_id"], event["conversation_id"]) for event in since(world, stream)] == [
        (late.guid, world.guid(world.group))
    ]
    assert since(world, stream) == []


def test_a_row_that_is_filled_in_later_is_announced_then(world, stream):
    row = world.store.add(world.ann, None, ANN)
    assert since(world, stream) == []
    world.store.update(row, text="here now")
    assert created(since(world, stream)) == [row.guid]


@pytest.mark.parametrize("text_is_late", [False, True])
def test_a_split_link_is_one_event(world, stream, text_is_late):
    text = world.store.add(world.ann, "see https://example.com/a", ANN, link=not text_is_late)
    world.store.preview(world.ann, "https://example.com/a", "Title", ANN)
    events = since(world, stream)
    if text_is_late:
        world.store.link(text)
    assert created(events + since(world, stream)) == [text.guid]


def test_backfill_is_history_and_not_news(world, api, stream):
    for _ in range(5):
        with world.store.together():
            for _ in range(100):
                world.store.add(world.ann, "from before", ANN, date=ago(hours=22))
    assert stream.next()["event"] == "history.changed"
    assert since(world, stream) == []
    assert len(api.pages(world.chat_path(world.ann), limit=200)) == 501


def test_a_mac_that_slept_still_gets_its_news(world, api):
    world.store.add(world.ann, "before sleep", ANN, date=ago(hours=9))
    world.store.add(world.ann, "scheduled", date=ago(days=-3), schedule_type=2)
    events = world.subscribe(api)
    night = world.store.add(world.ann, "in the night", ANN, date=ago(hours=7))
    assert events.next()["message_id"] == night.guid


def test_our_own_note_to_self_is_never_incoming_and_the_owners_comes_once(world):
    api = world.serve(RELAY_ALLOWED_RECIPIENTS=OWNER_ADDRESS)
    events = world.subscribe(api)
    for _ in range(2):
        api.send_text(to=OWNER_ADDRESS, text="ping")
    eventually(lambda: world.store.value("SELECT count(*) FROM chat_message_join") == 4)
    assert [event["is_from_me"] for event in since(world, events) if event["event"] == "message.created"] == [
        True,
        True,
    ]
    assert [item["is_from_me"] for item in api.tool("read_messages", chat=OWNER_ADDRESS)] == [True] * 4

    chat = world.store.chat(OWNER_ADDRESS)
    world.store.add(chat, "typed by the owner")
    assert created(since(world, events)) == []
    typed = world.store.add(chat, "typed by the owner", OWNER_ADDRESS)
    assert created(since(world, events)) == [typed.guid]
    alone = world.store.add(chat, "stored only once")
    assert events.next()["message_id"] == alone.guid


def test_a_recreated_log(world):
    events = world.subscribe(world.start())
    for _ in range(2):
        assert world.store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        world.store.close()
        world.store = Store(world.home)
        assert since(world, events) == []


@pytest.mark.parametrize("how", ["replaced", "renumbered in place"])
def test_a_rebuilt_database_is_one_reset(world, api, how):
    with world.store.together():
        for _ in range(600):
            world.store.add(world.ann, "old", ANN, date=ago(minutes=5))
    events = world.subscribe(api)
    rebuilt = Store.create(world.home / "rebuilt") if how == "replaced" else world.store
    with rebuilt.together():
        for table in ("message", "chat_message_join", "sqlite_sequence WHERE name = 'message'"):
            rebuilt.db.execute(f"DELETE FROM {table}")
        for _ in range(500):
            rebuilt.add(rebuilt.chat(ANN), "old", ANN, date=ago(minutes=6))
        fresh = rebuilt.add(rebuilt.chat(BOB), "new since the restore", BOB)
    if how == "replaced":
        rebuilt.close()
        world.store.close()
        shutil.rmtree(world.database.parent)
        (world.home / "rebuilt/Library/Messages").rename(world.database.parent)
        world.store = Store(world.home)
    [reset] = events.rest()
    assert (reset["event"], reset["reason"], reset["refetch_required"]) == ("stream.reset", "database_changed", True)
    assert created(since(world, world.subscribe(api, last=reset["resume_after_event_id"]))) == [fresh.guid]


def test_deleting_the_newest_message_is_no_reset(world, stream):
    row = world.store.add(world.ann, "soon gone", ANN)
    stream.until(row)
    world.store.db.execute("DELETE FROM message WHERE ROWID = ?", (row.id,))
    assert since(world, stream) == []


def test_replay_across_a_restart(world, monkeypatch):
    mine = world.store.add(world.ann, "sent", is_delivered=0)
    api = world.start()
    events = world.subscribe(api)
    since(world, events)
    api.process.send_signal(signal.SIGTERM)
    assert api.process.wait(10) == 0
    offline = world.store.add(world.ann, "while it was down", ANN)
    world.store.update(mine, is_delivered=1)

    api = world.serve()
    replayed = since(world, world.subscribe(api, last=events.last_id))
    assert [(event["event"], event["message_id"]) for event in replayed] == [
        ("message.updated", mine.guid),
        ("message.created", offline.guid),
    ]
    later = clock.now() + 8 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    world.hub.feed.journal.prune()
    for last in (events.last_id, "nonsense", events.last_id + "999", "another-journal:1"):
        assert [event["reason"] for event in world.subscribe(api, last=last).rest()] == ["replay_unavailable"]


def test_a_receipt_on_an_older_message_is_seen(world, api):
    old = world.store.add(world.ann, "last week", date=ago(days=7))
    with world.store.together():
        for _ in range(1000):
            world.store.add(world.group, None, ANN, text="chatter")
    events = world.subscribe(api)
    since(world, events)
    world.store.update(old, is_read=1)
    assert events.next()["message_id"] == old.guid


def test_a_follower_takes_over(world):
    leader = world.start()
    watcher = world.spawn("watch", "--json", "--chat", "Ann")
    eventually(lambda: "Watching" in world.stderr())
    world.store.add(world.bob, "another chat", BOB)
    world.store.add(world.ann, "through the journal", ANN)
    assert json.loads(watcher.stdout.readline())["message"]["text"] == "through the journal"
    leader.process.kill()
    world.cli("demo", "receive", "Ann Archer", "- by itself")
    assert json.loads(watcher.stdout.readline())["message"]["text"] == "- by itself"


def test_waiting_for_a_reply(world, api):
    sent = json.loads(api.blocks("send_message", to=ANN, message="coming?")[1])
    world.store.add(world.ann, "too quick", ANN)
    first = api.tool("wait_for_messages", chat="Ann", since_msg_id=sent["msg_id"], format="json")
    assert [item["text"] for item in first["messages"]] == ["too quick"]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.text, "wait_for_messages", chat="Ann", cursor=first["next_since_msg_id"])
        for chat, text, sender, date in (
            (world.bob, "other", BOB, ago()),
            (world.ann, "mine", None, ago()),
            (world.ann, "old", ANN, ago(days=2)),
            (world.ann, "yes", ANN, ago()),
        ):
            world.store.add(chat, text, sender, date=date)
        assert [line.partition(": ")[2] for line in waiting.result().splitlines() if line.startswith("#")] == ['"yes"']
    assert api.tool("wait_for_messages", timeout=0, format="json")["timed_out"]


def test_changes(world):
    mine = world.store.add(world.ann, "sent", is_delivered=0)
    first = world.json("changes")
    assert (first["max_msg_id"], first["new_messages"], first["receipt_state"]) == (
        mine.id,
        [],
        {str(mine.id): {"delivered": False, "read": False}},
    )
    world.store.update(mine, is_delivered=1)
    world.store.add(world.ann, "in", ANN)
    world.store.tapback(mine, 2000, ANN)
    last = world.store.add(world.ann, None, item_type=2)
    found = world.json("check-changes", "--since-id", mine.id, "--receipt-state", json.dumps(first["receipt_state"]))
    assert [entry["event"] for entry in found["new_messages"] + found["receipt_events"]] == [
        "message_in",
        "reaction",
        "delivered",
    ]
    assert found["max_msg_id"] == last.id


def test_exactly_once_through_late_links_checkpoints_and_kills(world):
    rng, store = random.Random(5), world.store
    api = world.start()
    events = world.subscribe(api)
    since(world, events)
    expected, unlinked, mine, seen = Counter(), [], [], []

    def write(count):
        for _ in range(count):
            step = rng.random()
            if step < 0.15 and unlinked:
                store.link(row := unlinked.pop(rng.randrange(len(unlinked))))
                expected["message.created", row.guid] += 1
            elif step < 0.3:
                unlinked.append(store.add(world.group, "late", ANN, link=False))
            elif step < 0.31:
                store.db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            elif step < 0.4 and mine:
                expected["reaction.added", store.tapback(rng.choice(mine), 2000, ANN).guid] += 1
            else:
                mine.append(store.add(world.ann, "plain"))
                expected["message.created", mine[-1].guid] += 1

    for _ in range(5):
        write(200)
        killer = threading.Timer(rng.uniform(0, 0.05), api.process.kill)
        killer.start()
        write(400)
        api.process.wait()
        seen += events.rest()
        api = world.start()
        events = world.subscribe(api, last=events.last_id)
    seen += since(world, events)
    assert sum(expected.values()) > 2000
    assert Counter((event["event"], event.get("reaction_id", event["message_id"])) for event in seen) == expected
    with closing(sqlite3.connect(world.state / "state.db")) as db:
        assert db.execute("SELECT count(*), count(DISTINCT record) FROM events").fetchone() == (len(seen) + 2,) * 2


def test_a_client_that_has_seen_no_event_can_resume(world, api):
    with api.stream("GET", "/v1/events") as response:
        position = next(line[4:] for line in response.iter_lines() if line.startswith("id: "))
    missed = world.store.add(world.ann, "meanwhile", ANN)
    assert world.subscribe(api, last=position).next()["message_id"] == missed.guid


def test_a_stream_says_when_watching_fails(world, stream):
    world.database.rename(world.database.with_suffix(".moved"))
    assert [event["reason"] for event in stream.rest()] == ["observer_failed"]
