"""The REST contract's reading cases, on each of Apple's schemas where the schema matters."""

import os
import uuid

import pytest

from imessage_hub.apple.balloons import URL_BALLOON
from imessage_hub.core import clock
from imessage_hub.simulator import blobs
from imessage_hub.simulator.store import Store
from tests.world import ANN, BOB, CAT, STRANGER, Api, ago, chat_schema, error_of, made

URL = "https://example.com/a"


def test_every_route_needs_a_token_and_errors_carry_the_request_id(api):
    for token in (None, "wrong"):
        response = Api(api.url, token).get("/v1/status")
        assert error_of(response) == (401, "invalid_authentication")
        assert (
            response.json()["request_id"]
            == response.headers["x-request-id"]
            == str(uuid.UUID(response.json()["request_id"]))
        )
    assert error_of(api.get("/v1/chats")) == error_of(api.put("/v1/status")) == (404, "not_found")
    response = api.get("/v1/status")
    assert response.headers["content-type"] == "application/json; charset=utf-8"
    assert list(response.json()) == sorted(response.json())


def test_an_unopenable_database(copied):
    api = copied.serve(IMESSAGE_DB_PATH="/nonexistent/chat.db")
    assert error_of(api.get("/v1/conversations")) == error_of(api.get("/v1/events")) == (503, "database_unavailable")
    status = api.ok("/v1/status")
    assert (status["healthy"], status["database"]["ready"]) == (False, False)
    assert "does not exist" in status["database"]["error"]


def test_conversations(apple):
    store, api = apple.store, apple.serve()
    odd = store.chat("a@example.com", guid="any;-;a@example.com")
    store.add(odd, "first", "a@example.com", date=ago(hours=3))
    store.add(apple.group, "second", CAT, date=ago(hours=2), is_read=0)
    store.add(apple.ann, "third", date=725505911336000000)
    store.add(apple.bob, None, BOB, item_type=2, is_read=0, date=ago(hours=1))

    assert api.ok("/v1/conversations/any%3B-%3Ba%40example.com")["id"] == "any;-;a@example.com"
    assert api.ok(apple.chat_path(apple.ann, "")) == {
        "id": f"iMessage;-;{ANN}",
        "provider_guid": f"iMessage;-;{ANN}",
        "identifier": ANN,
        "service": "iMessage",
        "is_group": False,
        "participants": [{"type": "phone", "value": ANN, "display_value": "Ann Archer"}],
        "unread_count": 0,
        "last_message_at": "2023-12-29T01:25:11.336Z",
    }

    def listed(**params):
        return [item["id"] for item in api.pages("/v1/conversations", limit=1, **params)]

    assert listed() == [apple.guid(chat) for chat in (apple.bob, apple.group, odd, apple.ann)]
    assert listed(unread_only="TRUE") == listed(participant="CAT@Example.com") == [apple.guid(apple.group)]
    assert listed(participant="+1 202 555 0111") == [apple.guid(apple.group), apple.guid(apple.ann)]
    assert listed(participant=STRANGER) == []
    assert error_of(api.get("/v1/conversations?participant=Ann")) == (422, "invalid_destination")

    cursor = api.ok("/v1/conversations", limit=1, participant=ANN)["next_cursor"]
    assert api.ok("/v1/conversations", limit=5, participant=ANN, cursor=cursor)["items"]
    for changed in ({"participant": ANN, "unread_only": 1}, {}):
        assert error_of(api.get("/v1/conversations", params={"cursor": cursor, **changed})) == (400, "invalid_cursor")


@pytest.mark.parametrize("query", ["limit=0", "limit=201", "limit=1.5", "limit=&limit=5", "unread_only=maybe"])
def test_a_bad_query_value_is_named(api, query):
    response = api.get(f"/v1/conversations?{query}")
    assert error_of(response) == (400, "invalid_request")
    assert response.json()["field_details"][0]["field"] == query.partition("=")[0]


def test_reactions_appear_only_under_their_target(apple):
    store, api = apple.store, apple.serve()
    target = store.add(apple.group, "hello", ANN)
    liked = store.tapback(target, 2001, BOB)
    store.tapback(target, 2004, associated_message_guid=f"bp:{target.guid}")
    store.tapback(target, 3001, BOB, associated_message_guid=target.guid)
    store.tapback(target, 2006, CAT, associated_message_emoji="🎣", text="Reacted 🎣 to “hello”")

    assert error_of(api.get(f"/v1/messages/{liked.guid}")) == (404, "unknown_message")
    [message] = api.ok(apple.chat_path(apple.group))["items"]
    seen = [
        (r["kind"], r["action"], r["is_from_me"], r.get("target_part_index"), r.get("emoji"))
        for r in message["reactions"]
    ]
    assert seen == [
        ("like", "added", False, 0, None),
        ("emphasis", "added", True, None, None),
        ("like", "removed", False, None, None),
        ("custom", "added", False, 0, "🎣"),
    ]


def test_text_parts_and_threads(apple):
    store, api = apple.store, apple.serve()
    photo = store.add(apple.ann, None, ANN, files={"a.jpg": b"x"})
    captioned = store.add(apple.ann, "Caption", ANN, files={"b.jpg": b"xy"}, reply_to_guid=photo.guid)
    reply = store.add(apple.ann, "yes", reply_to=photo)

    third, second, first = api.ok(apple.chat_path(apple.ann))["items"]
    assert first["text"] is None
    assert second["parts"] == [
        {"index": 0, "type": "attachment", "attachment": None},
        {"index": 1, "type": "text", "text": "Caption"},
    ]
    assert (second["attachments"], second["thread"]) == ([], None)
    assert third["thread"] == {"thread_originator_message_id": photo.guid, "provider_reply_to_message_id": photo.guid}
    assert (third["id"], third["sender"]["value"], third["delivery_state"]) == (
        reply.guid,
        "me@example.com",
        "delivered",
    )
    full = api.ok(f"/v1/messages/{captioned.guid}")
    media = {
        "media_id": f"at_0_{captioned.guid}",
        "source": "messages",
        "is_sticker": False,
        "filename": "b.jpg",
        "mime_type": "image/jpeg",
        "byte_size": 2,
    }
    assert full["attachments"] == [full["parts"][0]["attachment"]] == [media]
    assert [item["id"] for item in api.ok(apple.chat_path(apple.ann), q=" CAPT ")["items"]] == [captioned.guid]
    assert api.ok(apple.chat_path(apple.ann), q="capt", search_mode="exact")["items"] == []
    assert api.ok("/v1/messages", q="cäption", search_mode="exact")["items"][0]["id"] == captioned.guid
    assert error_of(api.get("/v1/messages?q=+")) == (400, "invalid_request")


def test_parts_without_evidence(world, api):
    def parts(content, **columns):
        return api.ok(f"/v1/messages/{world.store.add(world.ann, content, **columns).guid}")["parts"]

    assert parts(None, text="hi", part_count=1) == [{"index": 0, "type": "text", "text": "hi"}]
    assert parts(None, part_count=0) == []
    assert parts(None, part_count=1) == [{"index": 0, "type": "unknown"}]
    assert parts(None, text="hi", part_count=2) is None
    assert parts([("b", {blobs.PART: 1})], part_count=2) == [
        {"index": 0, "type": "unknown"},
        {"index": 1, "type": "text", "text": "b"},
    ]


def test_a_database_with_only_the_barest_columns(copied):
    home = copied.home / "bare"
    schema = """
    CREATE TABLE _SqliteDatabaseProperties (key, value);
    CREATE TABLE message (ROWID INTEGER PRIMARY KEY, guid, text, date, is_from_me);
    CREATE TABLE chat (ROWID INTEGER PRIMARY KEY, guid); CREATE TABLE handle (ROWID INTEGER PRIMARY KEY, id);
    CREATE TABLE chat_message_join (chat_id, message_id); CREATE TABLE chat_handle_join (chat_id, handle_id);
    INSERT INTO message VALUES (1, 'M', 'old words', 500000000, 0);
    INSERT INTO chat VALUES (1, 'C'); INSERT INTO chat_message_join VALUES (1, 1)
    """
    Store.create(home, schema).close()
    api = copied.serve(HOME=str(home))
    [message] = api.ok("/v1/conversations/C/messages")["items"]
    assert api.ok("/v1/messages", q="WORDS")["items"] == [message]
    assert (message["delivery_state"], message["read_state"], message["sender"], message["parts"]) == (
        "unknown",
        "unknown",
        None,
        None,
    )
    assert (
        message["created_at"]
        == api.ok("/v1/conversations")["items"][0]["last_message_at"]
        == "2016-11-05T00:53:20.000Z"
    )


@pytest.mark.parametrize("limit", [1, 200])
def test_a_split_link_is_one_message(apple, limit):
    store, api = apple.store, apple.serve()
    text = store.add(apple.ann, f"look {URL}", ANN)
    store.tapback(text, 2000)
    store.preview(apple.ann, URL, "First title", ANN)
    newest = store.add(apple.ann, None, ANN, balloon_bundle_id=URL_BALLOON)

    for query in ({}, {"q": "example.com"}, {"q": "first title"}):
        [message] = api.pages(apple.chat_path(apple.ann), limit=limit, **query)
        assert (message["id"], message["url_preview"]["message_id"], message["link"]["title"]) == (
            text.guid,
            newest.guid,
            "First title",
        )
    assert api.ok(f"/v1/messages/{newest.guid}")["id"] == newest.guid
    counts = api.ok(
        apple.chat_path(apple.ann, "/message-counts"),
        **{"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00+02:00"},
    )
    assert (counts["sent"], counts["received"], counts["to"]) == (0, 1, "2199-12-31T22:00:00.000Z")


def test_links_that_are_not_one_send_stay_apart(world, api):
    store = world.store
    store.add(world.ann, f"look {URL}", ANN)
    store.preview(world.ann, URL, "from the other side")
    store.preview(world.ann, URL, "again", ANN)
    store.preview(world.ann, URL, "and again, on purpose", ANN)
    store.add(world.ann, f"see {URL}", ANN)
    store.preview(world.ann, "https://example.com/other", "another link", ANN)
    assert len(api.pages(world.chat_path(world.ann), limit=2)) == 6


def test_previews_without_a_url_each_come_once(world, api):
    with world.store.together():
        guids = [world.store.add(world.ann, "needle", ANN, balloon_bundle_id=URL_BALLOON).guid for _ in range(300)]
    assert [item["id"] for item in api.pages(world.chat_path(world.ann), q="needle", limit=32)] == guids[::-1]


def test_order_is_by_date_in_either_unit_and_undated_last(apple):
    store, api = apple.store, apple.serve()
    dates = {
        "new": ago(days=1),
        "undated": 0,
        "seconds": ago(days=2) // clock.SECOND,
        "backfilled": ago(days=3),
        "null": None,
    }
    for text, date in dates.items():
        store.add(apple.ann, f"{text} row", ANN, date=date)
    expected = ["new row", "seconds row", "backfilled row", "null row", "undated row"]
    for query in ({}, {"q": "row"}):
        assert [item["text"] for item in api.pages(apple.chat_path(apple.ann), limit=2, **query)] == expected
    assert [item["text"] for item in api.pages("/v1/messages", chat="Ann Archer", order="oldest", limit=2)] == expected[
        ::-1
    ]


def test_deleted_messages_stay_hidden(apple):
    store, api = apple.store, apple.serve()
    row = store.add(apple.ann, "regret", ANN, files={"a.txt": b"x"}, is_read=0)
    assert api.ok("/v1/messages", q="regret")["items"]
    store.delete(row)
    assert api.ok(apple.chat_path(apple.ann))["items"] == api.ok("/v1/messages", q="regret")["items"] == []
    assert api.get(f"/v1/messages/{row.guid}").status_code == api.get(f"/v1/media/at_0_{row.guid}").status_code == 404
    assert api.ok(apple.chat_path(apple.ann, ""))["unread_count"] == 0


def test_filtered_rows_are_never_messages(tmp_path):
    with made(tmp_path, schema=chat_schema(), demo=False) as world:
        row = world.store.add(world.ann, "spam", ANN)
        world.store.update(row, filter_action=2)
        if not world.has_column("filter_action"):  # Only macOS 27 has it, and copies it to the row's link.
            world.store.db.execute("ALTER TABLE chat_message_join ADD filter_action DEFAULT 2")
        api = world.serve()
        assert api.ok(world.chat_path(world.ann))["items"] == api.ok("/v1/messages", q="spam")["items"] == []


def test_edits_unsends_and_schedules_where_the_release_has_them(apple):
    store, api = apple.store, apple.serve()
    edited, unsent = (
        store.add(apple.ann, "teh plan", text="teh plan"),
        store.add(apple.ann, "oops", files={"a.jpg": b"x"}),
    )
    later = [
        store.add(apple.bob, "later", date=ago(days=-days), schedule_type=2, schedule_state=1, is_sent=0)
        for days in (2, 1)
    ]
    if apple.has_column("schedule_type"):
        assert [item["id"] for item in api.pages("/v1/messages/scheduled", limit=1)] == [later[1].guid, later[0].guid]
        assert "last_message_at" not in api.ok(apple.chat_path(apple.bob, ""))
    else:
        assert error_of(api.get("/v1/messages/scheduled")) == (501, "unsupported_capability")
    if apple.has_column("date_edited"):
        store.edit(edited, "the plan")
        store.unsend(unsent)
        gone, changed = api.ok(apple.chat_path(apple.ann), include_attachments=1)["items"]
        assert (changed["text"], [version["text"] for version in changed["edit_history"]]) == (
            "the plan",
            ["teh plan", "the plan"],
        )
        assert (gone["text"], gone["parts"], gone["attachments"], "unsent_at" in gone, "edited_at" in gone) == (
            None,
            [],
            [],
            True,
            False,
        )
        assert api.ok("/v1/messages", q="oops")["items"] == api.ok("/v1/messages", q="teh")["items"] == []


@pytest.mark.parametrize(
    "period", [("2026-01-01", "2026-02-01T00:00:00Z"), ("2026-02-01T00:00:00Z", "2026-02-01T00:00:00Z")]
)
def test_counts_need_a_zoned_period(world, api, period):
    response = api.get(
        world.chat_path(world.ann, "/message-counts"), params=dict(zip(("from", "to"), period, strict=True))
    )
    assert error_of(response) == (400, "invalid_request")


def test_a_download_has_a_safe_name_and_its_real_size(world, api):
    row = world.store.add(world.ann, "file", ANN)
    world.store.attach(row, 'ré"su;mé\r\n東.html', b"<script>", guid="G", total_bytes=1, mime_type="text/html")
    assert api.ok("/v1/media/G")["byte_size"] == 8
    response = api.get("/v1/media/G?download=true")
    assert (response.content, response.headers["content-type"]) == (b"<script>", "text/html")
    assert response.headers["content-disposition"] == 'attachment; filename="re_su_me___.html"'
    assert "sandbox" in response.headers["content-security-policy"]


@pytest.mark.parametrize("trick", ["outside", "dots", "symlink", "hard link", "linked folder", "pipe"])
def test_only_plain_files_in_the_attachment_folder_are_served(world, api, trick):
    secret = world.home / "secret.txt"
    secret.write_text("secret")
    row = world.store.add(world.ann, "file", ANN)
    path = world.store.attach(row, "secret.txt", b"x", guid="G")
    path.unlink()
    if trick == "linked folder":
        path.parent.rmdir()
        path.parent.symlink_to(world.home)
    elif trick in ("outside", "dots"):
        path = secret if trick == "outside" else world.home / "Library/Messages/Attachments/../../../secret.txt"
        world.store.db.execute("UPDATE attachment SET filename = ?", (str(path),))
    else:
        {"symlink": path.symlink_to, "hard link": path.hardlink_to, "pipe": lambda _: os.mkfifo(path)}[trick](secret)
    for route in ("", "?download=true", "/text"):
        assert error_of(api.get(f"/v1/media/G{route}")) == (404, "unknown_media")
    for arguments in ({"path": str(path)}, {"message_id": row.id}, {"path": str(secret)}):
        assert api.result("get_attachment_payload", **arguments)["isError"]
