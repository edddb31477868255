"""The MCP tools' shapes, cursors and naming."""

import json
import sqlite3

import pytest

from imessage_hub.core import clock
from imessage_hub.simulator import blobs, media
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.world import ANN, BOB, CAT, STRANGER, ToolError, ago, calls_schema, contacts_schema, eventually, schemas


def test_a_message_has_the_contracts_shape(apple):
    store, api = apple.store, apple.serve()
    date = 812089500 * clock.SECOND
    row = store.add(
        apple.ann, "hi", date=date, date_delivered=date + clock.SECOND, is_delivered=0, date_read=date + clock.MINUTE
    )
    assert api.tool("get_recent_messages", chat_id=apple.ann) == [
        {
            **{"kind": "message", "msg_id": row.id, "guid": row.guid, "chat": ANN, "chat_id": apple.ann, "text": "hi"},
            **{"timestamp": "2026-09-25 09:25 PM", "timestamp_iso": "2026-09-25T21:25:00-07:00"},
            **{"sender": "Me", "handle": "", "participant": ANN, "is_from_me": True, "service": "iMessage"},
            **{
                "is_delivered": True,
                "delivered_at": "2026-09-25 09:25 PM",
                "delivered_at_iso": "2026-09-25T21:25:01-07:00",
            },
            **{"is_read": True, "read_at": "2026-09-25 09:26 PM", "read_at_iso": "2026-09-25T21:26:00-07:00"},
            **{"is_audio_message": False, "transcription": None, "attachments": [], "link_preview": None},
            **{"is_edited": False, "has_edits": False, "edit_count": 0, "last_edited": None, "last_edited_iso": None},
            **{"edit_history": [], "balloon_bundle_id": None, "reactions": []},
            **{"skipped_before": {"reaction": 0}, "next_since_msg_id": row.id},
        }
    ]


def test_an_outgoing_row_without_a_handle_is_found_through_its_chat(apple):
    apple.store.add(apple.ann, "from my phone", handle_id=0)
    [message] = apple.serve().tool("read_messages", chat="Ann")
    assert (message["sender"], message["participant"], message["chat_id"]) == ("Me", "", apple.ann)


@pytest.mark.parametrize("size", [127, 128, 150, 292, 40_000])
def test_long_bodies_are_exact(world, api, size):
    text = "x" * (size - 3) + "東"
    world.store.add(world.ann, text, ANN)
    assert api.texts("get_recent_messages", chat=ANN) == api.texts("search_messages", q="x東") == [text]


def test_a_damaged_row_is_flagged_and_the_rest_is_served(apple):
    store, api = apple.store, apple.serve()
    store.add(apple.ann, None, ANN, attributedBody=blobs.attributed_body(""))
    store.add(apple.ann, None, ANN, attributedBody=b"\x04\x0bstreamtyped\x81\xe8\x03\x84\xff")
    store.preview(apple.ann, "https://example.com", "", ANN, payload_data=b"bplist00 and nothing")
    store.db.execute(
        "UPDATE message SET text = CAST(x'6f6bff' AS TEXT) WHERE ROWID = ?", (store.add(apple.ann, None, ANN).id,)
    )
    items = api.tool("read_messages", chat=ANN)
    assert [item.get("is_damaged", False) for item in items] == [False, True, True, False]
    assert (items[0]["text"], items[3]["text"]) == ("<empty message>", "ok\ufffd")


def test_events_voice_notes_and_unsends_have_words(world, api):
    store = world.store
    store.add(world.group, None, ANN, item_type=2, group_title="Readers")
    store.add(world.group, None, ANN, item_type=1, group_action_type=1, other_handle=store.handle(BOB))
    store.add(world.group, None, ANN, item_type=9, group_action_type=2)
    store.add(world.group, None, ANN, files={"Audio Message.caf": media.voice_note(2)}, transcript="call me")
    store.unsend(store.add(world.group, "oops", ANN))
    assert api.texts("read_messages", chat="book club") == [
        '[named the conversation "Readers"]',
        '[removed "Bob Baker"]',
        "[event unknown_9_2]",
        '[voice note, 2s: "call me"]',
        "[message unsent]",
    ]


def test_edit_history(world, api):
    row = world.store.add(world.ann, "one")
    assert [r["label"] for r in api.tool("get_edit_history", msg_id=str(row.id))["edit_history"]] == ["original"]
    for text in ("two", "three"):
        world.store.edit(row, text)
    history = api.tool("get_edit_history", messageId=row.id)
    assert [(r["revision"], r["label"], r["text"]) for r in history["edit_history"]] == [
        (0, "original", "one"),
        (1, "edit_1", "two"),
        (2, "edit_2", "three"),
    ]
    assert (history["current_text"], history["edit_count"], "text" in history, "is_read" in history) == (
        "three",
        2,
        False,
        False,
    )
    with pytest.raises(ToolError, match="Error executing imessage_get_edit_history: No message"):
        api.tool("get_edit_history", message_id=999)


def test_polling_passes_each_row_once(apple):
    store, api = apple.store, apple.serve()
    old = store.add(apple.ann, "old", ANN)
    cursor = api.tool("get_recent_messages", chat=ANN, with_meta=True)["next_since_msg_id"]
    stray = store.tapback(old, 2000, ANN)
    first = store.add(apple.ann, "first", ANN)
    store.add(apple.bob, "elsewhere", BOB)
    nested = store.tapback(first, 2003)
    second = store.add(apple.ann, "second", ANN)
    late = store.tapback(first, 3003)

    page = api.tool("get_recent_messages", chat=ANN, after_id=cursor, limit=4, summary="yes")
    assert [(item["kind"], item["msg_id"], item["skipped_before"]["reaction"]) for item in page["messages"]] == [
        ("reaction", stray.id, 0),
        ("message", first.id, 0),
        ("message", second.id, 1),
    ]
    assert (page["messages"][0]["text"], page["messages"][0]["reaction"]["target_msg_id"]) == (None, old.id)
    assert [(r["msg_id"], r["type"], r["sender"]) for r in page["messages"][1]["reactions"]] == [
        (nested.id, "laugh", "Me")
    ]
    assert (page["filtered"], page["next_since_msg_id"], page["has_more"]) == ({"reaction": 1}, second.id, True)
    [last] = api.tool("get_recent_messages", chat=ANN, since_msg_id=second.id)
    assert (last["reaction"]["action"], last["next_since_msg_id"]) == ("removed", late.id)
    assert api.tool("get_recent_messages", chat=ANN, since_msg_id=late.id, with_meta=1)["next_since_msg_id"] == late.id
    separate = api.tool("read_messages", chat=ANN, include_filtered=True)
    assert [item["msg_id"] for item in separate] == [old.id, stray.id, first.id, nested.id, second.id, late.id]
    assert api.tool("get_recent_messages", chat=ANN, since_msg_id=9999, with_meta=True)["cursor_ahead"]


def test_a_poller_does_not_lose_a_row_whose_link_is_late(world, api):
    store = world.store
    store.add(world.bob, "an orphan of long ago", BOB, link=False, date=ago(days=9))
    start = store.add(world.ann, "start", ANN)
    assert api.tool("get_recent_messages", chat=ANN)[0]["next_since_msg_id"] == start.id
    late = store.add(world.ann, "late", ANN, link=False, date=ago(hours=5))
    store.add(world.ann, "prompt", ANN)
    for arguments in ({"since_msg_id": start.id}, {}):
        assert api.tool("get_recent_messages", chat=ANN, with_meta=True, **arguments)["next_since_msg_id"] == start.id
    store.link(late)
    assert api.texts("get_recent_messages", chat=ANN, since_msg_id=start.id) == ["late", "prompt"]


def test_an_old_row_without_a_link_does_not_hold_a_poller(world, api):
    world.store.add(world.ann, "ghost", link=False, date=ago(days=2))
    world.store.add(world.ann, "next", ANN)
    assert api.texts("get_recent_messages", chat=ANN, since_msg_id=0) == ["next"]


def test_a_recent_row_that_never_gets_a_link_holds_a_poller_only_for_a_while(world, api, monkeypatch):
    monkeypatch.setattr("imessage_hub.history.archive.LINK_PATIENCE", 1)
    world.store.add(world.ann, "ghost", link=False, date=ago(seconds=11))
    world.store.add(world.ann, "next", ANN)
    assert eventually(lambda: api.texts("get_recent_messages", chat=ANN, since_msg_id=0)) == ["next"]


def test_a_long_read_is_cut_and_says_how_to_page_both_ways(world, api):
    with world.store.together():
        world.store.add(world.ann, "too old", ANN, date=ago(days=15))
        rows = [world.store.add(world.ann, f"m{number}", ANN) for number in range(250)]
    text, note = api.blocks("read_messages", chat=ANN)
    assert [item["msg_id"] for item in json.loads(text)] == [row.id for row in rows[200:]]
    assert f"days=14 and before_msg_id={rows[200].id}" in note
    assert f"days=14 and before_msg_id={rows[50].id}" in api.text("read_messages", chat=ANN, format="compact")
    assert api.texts("read_messages", chat=ANN, days=14, before_msg_id=rows[50].id) == [
        f"m{number}" for number in range(50)
    ]
    assert api.texts("get_recent_messages", chat=ANN, later_than_msg_id=rows[9].id, limit=2) == ["m10", "m11"]
    assert len(api.tool("get_recent_messages", chat=ANN, limit=999)) == 50
    assert len(world.json("read", ANN, "--days", 20)) == 251


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "chat is required"),
        ({"chat": 1, "limit": 1.5}, "whole number"),
        ({"chat": 1, "since_msg_id": -1}, "at least 0"),
        ({"chat": [1]}, "string"),
        ({"chat": 1, "from": "soonish"}, "not a date"),
        ({"chat": 1, "to": "01/02/2026"}, "day first or month first"),
    ],
)
def test_bad_arguments_name_their_cause(api, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        api.tool("get_recent_messages", **arguments)


def test_one_person_is_one_timeline_in_date_order(apple):
    store = apple.store
    phone, email = "+12025550120", "dee@example.com"
    add_cards(apple.home, [Card("Dee", "Díaz", ("202.555.0120",))], "Work", contacts_schema())
    add_cards(apple.home, [Card("Dee", "Díaz", ("\u202a+1 (202) 555\u20110120\u202c", "Dee@Example.com"))], "Home")
    store.add(store.chat(phone), "third", phone, date=ago(days=1))
    store.add(store.chat(email), "first", email, date=ago(days=3))
    store.add(store.chat(phone, service="RCS"), "second", phone, date=ago(days=2))
    store.add(store.chat(phone, BOB), "in a group", phone)
    api = apple.serve()
    for name in ("Dee", " dee  DIAZ ", "2025550120", "(202) 555-0120", "tel:+1-202-555-0120", "DEE@example.com"):
        assert api.texts("read_messages", chat=name) == ["first", "second", "third"]
    assert api.texts("read_messages", chat="Dee", **{"from": "60h", "to": "36 hours ago"}) == ["second"]
    assert api.texts("read_messages", chat=f"iMessage;-;{email}") == ["first"]


def test_numbers_are_read_in_the_macs_region(copied):
    add_cards(copied.home, [Card("Zoé", None, ("06 39 98 00 01",))])
    copied.store.add(copied.store.chat("+33639980001"), "salut", "+33639980001")
    assert copied.serve(RELAY_PHONE_REGION="fr").tool("read_messages", chat="0639980001")[0]["sender"] == "Zoé"
    (copied.home / "Library/Preferences").mkdir()
    (copied.home / "Library/Preferences/.GlobalPreferences.plist").write_bytes(
        blobs.binary_plist({"AppleLocale": "en_US@rg=frzzzz"})
    )
    assert copied.serve().texts("read_messages", chat="zoe") == ["salut"]


def test_a_short_code_matches_only_itself(world, api):
    world.store.add(world.store.chat("50111", service="SMS"), "your parcel", "50111")
    assert api.tool("read_messages", chat="50111")[0]["sender"] == "50111"
    assert api.tool("read_messages", chat=ANN) == []


def test_an_unclear_name_lists_what_was_near(world, api):
    with pytest.raises(ToolError, match=r'Near it: "Book Club" \(chat:3'):
        api.tool("read_messages", chat="Book Fair")
    with pytest.raises(ToolError, match="Ann Archer"):
        api.tool("read_messages", chat="Anne Arcane")
    with pytest.raises(ToolError, match="No conversation matches"):
        api.tool("read_messages", chat="%")
    twin = world.store.chat(ANN, CAT, name="book club")
    with pytest.raises(ToolError, match=f"chat:{world.group}.*chat:{twin}"):
        api.tool("get_chat_members", chat="Book Club")


def test_a_landline_does_not_join_two_people(world, api):
    add_cards(
        world.home, [Card("Eve", None, (STRANGER, "eve@example.com")), Card("Fay", None, (STRANGER, "fay@example.com"))]
    )
    for address in (STRANGER, "eve@example.com", "fay@example.com"):
        world.store.add(world.store.chat(address), address, address)
    assert api.texts("read_messages", chat=STRANGER) == [STRANGER]
    assert api.texts("read_messages", chat="eve@example.com") == ["eve@example.com"]


def test_chats_members_and_contacts(apple):
    store, api = apple.store, apple.serve()
    store.chat(ANN, service="SMS")
    date = ago(hours=1)
    store.add(apple.ann, "hi", ANN, date=date)
    store.add(apple.group, "hi", CAT, is_read=0)
    chats = api.tool("list_chats")
    assert [(chat["rowid"], chat["chat_id"], chat["name"], chat["unread_count"]) for chat in chats] == [
        (3, 3, "Book Club", 1),
        (1, 1, "Ann Archer", 0),
        (2, 2, "Bob Baker", 0),
    ]
    assert [chat["last_msg_date"] for chat in chats[1:]] == [date, None]
    assert [(m["name"], m["handle"], m["display_name"]) for m in api.tool("get_chat_members", chat=3)][::2] == [
        ("Ann Archer", ANN, "Book Club"),
        (CAT, CAT, "Book Club"),
    ]
    assert [chat["rowid"] for chat in api.tool("search_group_chats", participants=["arch", "(202) 555-0112"])] == [3]
    assert [chat["rowid"] for chat in api.tool("search_group_chats", participant="bobby")] == [3, 2]
    for both in ("Ann,Bobby", "Ann and Bobby", "arch, (202) 555-0112,", f"{ANN}, {BOB}"):
        assert [chat["rowid"] for chat in api.tool("search_group_chats", participant=both)] == [3], both
    assert api.tool("search_group_chats", participant="Ann, Nobody") == []
    for query in ("ARCH", "555-0111", "+1 202 555 0111"):
        [found] = api.tool("search_contacts", q=query)
        assert found.pop("last_talked_iso") == clock.local_iso(date)
        assert found == {"name": "Ann Archer", "organization": "", "phone": "(202) 555-0111", "email": ""}
    add_cards(apple.home, [Card(None, None, (CAT,), organization="Cat Care")])
    assert api.tool("get_recent_messages", chat=3)[0]["sender"] == "Cat Care"
    assert len(api.tool("search_contacts")) == 3


def test_listing_reaches_past_the_busiest_chats(world, api):
    store = world.store
    with store.together():
        quiet = [store.chat(f"p{number}@example.com") for number in range(40)]
        for age, chat in enumerate(quiet):
            store.add(chat, "hi", date=ago(days=2 + age))
        for _ in range(3100):
            store.add(world.ann, None, text="busy")
    assert [chat["rowid"] for chat in api.tool("list_chats", limit=1)] == [world.ann]
    assert [chat["rowid"] for chat in api.tool("list_chats")] == [world.ann, *quiet[:29]]


@pytest.mark.parametrize("schema", schemas("callhistory-macos-11", "callhistory-macos-27-subset"))
def test_calls(world, api, schema):
    unavailable = api.tool("get_call_history")
    assert (unavailable["available"], unavailable["calls"], "does not exist" in unavailable["error"]) == (
        False,
        [],
        True,
    )
    world.store.add(world.ann, "ring me", ANN, date=ago(hours=5))
    page = api.tool("read_messages", chat=ANN, include_calls=True, with_meta=True)
    assert (len(page["messages"]), page["call_history"]["available"]) == (1, False)

    records = [
        CallRecord("2025550111", ago(hours=4)),
        CallRecord(ANN, ago(hours=3), 61.257, True, 8),
        CallRecord(BOB, ago(hours=2), 5, kind=16),
        CallRecord(b"\xff\x01", ago(hours=1), kind=7),
    ]
    add_calls(world.home, records, calls_schema(schema))
    join = "Z_3" if "11" in schema else "Z_4"
    with sqlite3.connect(world.home / "Library/Application Support/CallHistoryDB/CallHistory.storedata") as db:
        db.execute("INSERT INTO ZHANDLE (Z_PK, ZNORMALIZEDVALUE) VALUES (1, ?)", (CAT,))
        db.execute(
            f"INSERT INTO Z_2REMOTEPARTICIPANTHANDLES (Z_2REMOTEPARTICIPANTCALLS, {join}REMOTEPARTICIPANTHANDLES)"
            " VALUES (3, 1)"
        )
    db.close()

    def kinds(**arguments):
        return [call["call_type"] for call in api.tool("get_call_history", **arguments)]

    assert kinds() == [7, "facetime_audio", "facetime_video", "phone"]
    assert (
        kinds(contact="Ann Archer")
        == kinds(chat=world.ann)
        == kinds(phone="202-555-0111")
        == ["facetime_video", "phone"]
    )
    assert kinds(type="facetime") == ["facetime_audio", "facetime_video"]
    assert kinds(handle=CAT) == ["facetime_audio"]
    assert kinds(since=ago(minutes=210) / 1e9, until=ago(minutes=150) / 1e9 + 978307200) == ["facetime_video"]
    assert kinds(handle="555011") == []
    with pytest.raises(ToolError, match="No conversation"):
        kinds(chat="nobody")
    items = api.tool("get_recent_messages", chat=ANN, include_calls=True)
    assert [(item["kind"], item["sender"], item.get("missed"), item.get("duration_seconds")) for item in items] == [
        ("message", "Ann Archer", None, None),
        ("call", "Ann Archer", True, 0),
        ("call", "Me", False, 61.26),
    ]
