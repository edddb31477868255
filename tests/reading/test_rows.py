"""Events, app cards, link previews and filtered rows read as Messages shows them."""

import pytest

from imessage_hub.simulator import blobs
from imessage_hub.simulator.store import APP_BALLOON
from tests.world import ANN, BOB, CAT, ago

NEW = "+12025550113"


def lines(api, chat):
    return [(item["sender"], item["text"]) for item in api.tool("read_messages", chat=chat)]


def test_who_shared_a_location_with_whom(apple):
    store, ann = apple.store, apple.store.handle(ANN)
    store.add(apple.ann, None, ANN, item_type=4, other_handle=ann, share_direction=0)
    store.add(apple.ann, None, ANN, item_type=4, other_handle=ann, share_direction=1)
    store.add(apple.ann, None, ANN, item_type=4, share_status=1)
    store.add(apple.ann, None, item_type=4, share_status=1)
    assert lines(apple.serve(), ANN) == [
        ("Me", '[started sharing location with "Ann Archer"]'),
        ("Ann Archer", "[started sharing location with you]"),
        ("Ann Archer", "[stopped sharing location with you]"),
        ("Me", '[stopped sharing location with "Ann Archer"]'),
    ]


def test_who_did_what_in_a_group(world, api):
    store, bob = world.store, world.store.handle(BOB)
    store.add(world.group, None, ANN, item_type=1, group_action_type=1, other_handle=bob)
    store.add(world.group, None, item_type=1, other_handle=bob, handle_id=bob)
    store.add(world.group, None, BOB, item_type=3, group_action_type=4)
    store.add(world.group, None, BOB, item_type=1, other_handle=bob)
    assert lines(api, "Book Club") == [
        ("Ann Archer", '[removed "Bob Baker"]'),
        ("Me", '[added "Bob Baker"]'),
        ("Bob Baker", "[changed the background]"),
        ("Bob Baker", "[changed their number]"),
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("senders", [(BOB, BOB), (BOB, NEW), (None, None)])
def test_a_changed_number_is_one_line(world, api, order, senders):
    store, date = world.store, ago(hours=1)
    for action, address, sender in [(1, BOB, senders[0]), (0, NEW, senders[1])][::order]:
        other = store.handle(address)
        store.add(world.group, None, sender, item_type=1, group_action_type=action, other_handle=other, date=date)
    assert lines(api, "Book Club") == [("Bob Baker", f'[changed their number to "{NEW}"]')]
    [polled] = api.tool("read_messages", chat="Book Club", since_msg_id=0)
    assert (polled["event"]["type"], polled["event"]["handle"]) == ("number_changed", NEW)
    assert [item["event"]["kind"] for item in api.pages(world.chat_path(world.group), limit=1)] == ["number_changed"]


def test_the_feed_announces_a_changed_number_once(world, api):
    store, events, date = world.store, world.subscribe(api), ago(seconds=0)
    with store.together():
        for action, address in ((1, BOB), (0, NEW)):
            other = store.handle(address)
            row = store.add(
                world.group, None, BOB, item_type=1, group_action_type=action, other_handle=other, date=date
            )
    before = events.until(store.add(world.group, "hello", CAT))
    assert [event["message_id"] for event in before if event["event"] == "message.created"] == [row.guid]


def test_an_app_card_has_no_stray_mark(world, api):
    card = {"balloon_bundle_id": APP_BALLOON + "com.example.game", "payload_data": blobs.app_payload("Game", "Go")}
    world.store.add(world.ann, "\ufffd", ANN, text="\ufffd", **card)
    row = world.store.add(world.ann, [("\ufffd", {blobs.PART: 0}), ("your turn", {blobs.PART: 1})], ANN, **card)
    for shown in (
        api.tool("read_messages", chat=ANN),
        api.text("read_messages", chat=ANN, format="compact"),
        api.ok(world.chat_path(world.ann)),
    ):
        assert "your turn" in str(shown)
        assert "\ufffd" not in str(shown)
    assert [item["msg_id"] for item in api.tool("search_messages", q="your turn", mode="exact")] == [row.id]
    assert api.tool("search_messages", q="\ufffd") == []


METADATA = {"URL": "https://example.com/salt", "title": "The Salt Road"}


@pytest.mark.parametrize(
    "payload",
    [
        blobs.keyed_archive({"$class": "LPLinkMetadata", **METADATA}),
        blobs.binary_plist(METADATA),
        blobs.binary_plist({"richLinkMetadata": METADATA}),
    ],
    ids=["archived", "plain", "plain and wrapped"],
)
def test_a_preview_in_any_wrapping(world, api, payload):
    world.store.preview(world.ann, "https://example.com/s", "", ANN, payload_data=payload)
    found = api.text("search_messages", q="salt road", format="compact")
    assert 'link "The Salt Road" "https://example.com/salt"' in found
    assert "damaged" not in found


@pytest.mark.parametrize(("table", "key"), [("message", "ROWID"), ("chat_message_join", "message_id")])
def test_only_junk_is_hidden(world, table, key):
    world.store.db.execute(f"ALTER TABLE {table} ADD filter_action INTEGER DEFAULT 0")
    for verdict in range(5):
        row = world.store.add(world.ann, f"verdict {verdict}", ANN, is_read=0)
        world.store.db.execute(f"UPDATE {table} SET filter_action = ? WHERE {key} = ?", (verdict, row.id))
    api, shown = world.serve(), [f"verdict {verdict}" for verdict in (0, 1, 3, 4)]
    assert api.texts("read_messages", chat=ANN) == sorted(api.texts("search_messages", q="verdict")) == shown
    assert "verdict 2" not in api.text("catch_up")
