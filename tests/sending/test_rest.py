"""The REST contract's sending cases."""

import io
import stat

import pytest
from PIL import Image

from imessage_hub.core import clock
from imessage_hub.simulator import media
from imessage_hub.simulator.people import Card, add_cards
from imessage_hub.simulator.store import ACCOUNT
from tests.world import ANN, BOB, CAT, CHAT_SCHEMAS, STRANGER, ago, chat_schema, error_of, eventually, made

NOWHERE = [{"media_id": "upload_nothing"}]


def states(receipt):
    return receipt["status"], receipt["correlation_status"]


@pytest.mark.parametrize("release", CHAT_SCHEMAS)
def test_a_send_is_confirmed_by_its_row(tmp_path, release):
    with made(tmp_path, schema=chat_schema(release)) as world:
        chat = world.store.chat("+15005550006", guid="any;-;+15005550006")
        world.store.add(chat, "earlier")
        api = world.serve(RELAY_ALLOWED_RECIPIENTS="+1-500-555-0006")
        response = api.send_text(to="+1 500 555 0006", text=" Hello ")
        receipt = response.json()
        assert (response.status_code, receipt["correlation_status"], receipt["conversation_id"]) == (
            202,
            "complete",
            "any;-;+15005550006",
        )
        assert receipt["poll_url"] == f"/v1/requests/{response.headers['x-request-id']}"
        assert api.ok(f"/v1/messages/{receipt['messages'][0]['message_id']}")["text"] == "Hello"
        assert world.reached_mac() == ["osascript chat any;-;+15005550006"]
        api.settled(receipt, ["delivered"])
        world.store.db.execute("UPDATE message SET is_read = 1")
        assert api.ok(receipt["poll_url"])["status"] == "read"


@pytest.mark.parametrize(
    ("body", "expected", "fields"),
    [
        ({"text": "x"}, (422, "invalid_destination"), ["destination"]),
        ({"to": ANN, "conversation_id": "c", "text": "x"}, (400, "ambiguous_destination"), []),
        ({"to": ANN, "text": "x", "b": 1, "a": 2}, (422, "invalid_request"), ["a", "b"]),
        ({"to": ANN, "text": 5}, (400, "malformed_json"), []),
        ({"to": ANN, "text": " \n"}, (422, "invalid_request"), ["text"]),
        ({"to": ANN, "text": "a\0b"}, (422, "invalid_request"), ["text"]),
        ({"to": ANN, "text": "x" * 20_001}, (422, "invalid_request"), ["text"]),
        ({"participants": [ANN], "text": "x"}, (422, "invalid_destination"), ["participants"]),
        ({"participants": [CAT, CAT.upper()], "text": "x"}, (422, "invalid_destination"), ["participants[1]"]),
        ({"participants": [ANN, "Ann Archer"], "text": "x"}, (422, "invalid_destination"), ["participants"]),
        ({"participants": [ANN, BOB], "text": "x", "media": NOWHERE}, (501, "unsupported_capability"), []),
        ({"to": "1234567890123456789", "text": "x"}, (422, "invalid_destination"), ["destination"]),
        ({"to": "555-0111", "text": "x"}, (422, "invalid_destination"), ["destination"]),
        ({"to": "Ann", "text": "x"}, (400, "invalid_destination"), ["destination"]),
        ({"to": "Book", "text": "x"}, (400, "invalid_destination"), ["destination"]),
        ({"to": STRANGER, "text": "x"}, (403, "disallowed_recipient"), []),
        ({"conversation_id": "nothing", "text": "x"}, (404, "unknown_conversation"), []),
        ({"to": ANN, "media": NOWHERE}, (404, "unknown_media"), []),
        ({"to": ANN, "text": "x", "reply_to": {"message_id": "m"}}, (501, "unsupported_capability"), []),
        (
            {"conversation_id": f"iMessage;-;{ANN}", "text": "x", "reply_to": {"message_id": "m"}},
            (404, "unknown_message"),
            [],
        ),
    ],
)
def test_refusals_come_before_messages_is_touched(world, api, body, expected, fields):
    response = api.send_text(**body)
    assert error_of(response) == expected
    assert [detail["field"] for detail in response.json().get("field_details", [])] == fields
    assert world.reached_mac() == []


def test_bodies_and_keys_that_cannot_be_read(world, api):
    assert error_of(api.post("/v1/messages", content=b'{"to": "')) == (400, "malformed_json")
    assert error_of(api.post("/v1/messages", content=b"[" * 100_000)) == (400, "malformed_json")
    assert error_of(api.post("/v1/messages", content=iter([b" " * 600_000] * 2))) == (413, "invalid_request")
    assert error_of(api.send_text("k" * 129, to=ANN, text="x")) == (422, "invalid_request")
    assert error_of(api.get("/v1/requests/nothing")) == (404, "unknown_request")
    assert world.reached_mac() == []


def test_an_empty_allowlist_sends_nothing_until_the_owner_adds_to_it(world):
    world.env["RELAY_ALLOWED_RECIPIENTS"] = ""
    api = world.serve()
    assert "imessage allow" in api.send_text(to=ANN, text="x").json()["message"]
    assert world.json("allow", "Ann Archer") == [{"address": ANN, "name": "Ann Archer", "source": "allow"}]
    assert api.send_text(to=ANN, text="x").status_code == 202
    assert api.send_text(conversation_id=world.guid(world.group), text="x").status_code == 403
    world.cli("allow", "--remove", "(202) 555-0111")
    assert api.send_text(to=ANN, text="x").status_code == 403
    world.cli("allow", "*")
    assert api.send_text(to=STRANGER, text="x").status_code == 202


def test_participants_reuse_exactly_one_group(world, api):
    receipt = api.send_text("k", participants=[CAT, ANN, BOB], text="hi").json()
    assert receipt["conversation_id"] == world.guid(world.group)
    assert api.send_text("k", participants=["+1 (202) 555-0112", CAT.upper(), ANN], text=" hi").json() == receipt
    assert len(world.reached_mac()) == 1
    world.store.chat(ANN, BOB, CAT)
    assert error_of(api.send_text(participants=[CAT, ANN, BOB], text="hi")) == (409, "ambiguous_conversation")
    for _ in range(2):
        world.store.chat(ANN, STRANGER)
    assert api.send_text(participants=[ANN, STRANGER], text="hi").status_code == 403


def test_a_group_with_a_member_who_cannot_be_identified_is_refused(world, api):
    world.store.insert("chat_handle_join", chat_id=world.group, handle_id=999)
    assert error_of(api.send_text(conversation_id=world.guid(world.group), text="x")) == (503, "database_unavailable")


def test_a_key_outlives_its_upload_and_a_restart(world, api):
    upload = [{"media_id": api.upload().json()["media"]["media_id"]}]
    receipt = api.send_text("k", to=ANN, text="hi", media=upload).json()
    [stored] = (world.state / "uploads").iterdir()
    stored.unlink()
    api = world.serve()
    assert api.send_text("k", to=ANN, text="hi", media=upload).json() == receipt
    assert error_of(api.send_text("k", to=ANN, text="other", media=upload)) == (409, "duplicate_request")
    assert len(world.reached_mac()) == 1


@pytest.mark.parametrize("delay", ["row_delay", "link_delay"])
def test_a_late_row_completes_on_a_poll(world, delay):
    world.behave(patience=0.05, **{delay: 0.7})
    api = world.serve()
    receipt = api.send_text(to=ANN, text="hi").json()
    assert (*states(receipt), receipt["messages"]) == ("accepted", "pending", [])
    assert api.settled(receipt)["correlation_status"] == "complete"


def pending(world, **body):
    """A send that Messages accepted and has written nothing for, so that the test can write the rows."""
    world.behave(patience=0.05, fault="no_row")
    api = world.serve()
    if names := body.pop("files", None):
        body["media"] = [{"media_id": api.upload(name).json()["media"]["media_id"]} for name in names]
    url = api.send_text(**body).json()["poll_url"]
    return api, lambda: api.ok(url)


def test_text_and_file_are_confirmed_one_by_one(world):
    _, poll = pending(world, to=ANN, text="hi", files=["a.txt"])
    text = world.store.add(world.ann, "hi")
    partial = poll()
    assert (*states(partial), partial["media"][0]["media_id"], partial["media"][0]["message_id"]) == (
        "accepted",
        "partial",
        None,
        None,
    )
    file = world.store.add(world.ann, None, files={"renamed.txt": b"resized"}, is_delivered=0)
    complete = poll()
    assert states(complete) == ("sent", "complete")
    assert complete["messages"] == [
        {"message_id": text.guid, "status": "delivered"},
        {"message_id": file.guid, "status": "sent"},
    ]
    assert complete["media"][0]["media_id"] == f"at_0_{file.guid}"


def test_only_a_row_in_the_intended_chat_and_window_confirms(world):
    world.store.add(world.ann, "hi")
    _, poll = pending(world, to=ANN, text="hi")
    world.store.add(world.group, "hi")
    world.store.add(world.bob, "hi")
    world.store.add(world.ann, "hi", ANN)
    world.store.add(world.ann, None, link=False)
    world.store.add(world.ann, "hi", date=ago(minutes=-11))
    assert states(poll()) == ("accepted", "pending")
    for _ in range(2):
        world.store.add(world.ann, "hi")
    assert states(poll()) == ("result_unknown", "ambiguous")


def test_the_window_closes(world, monkeypatch):
    _, poll = pending(world, to=ANN, text="hi", files=["a.txt"])
    later = clock.awake() + 12 * clock.MINUTE
    monkeypatch.setattr(clock, "awake", lambda: later)
    assert states(poll()) == ("result_unknown", "ambiguous")
    assert list((world.home / "Library/Messages/Attachments/imessage-hub").iterdir()) == []


def test_a_waiting_request_never_takes_a_later_twins_row(world):
    api, poll = pending(world, to=ANN, text="hi")
    twin = api.send_text(to=ANN, text="hi").json()
    first = world.store.add(world.ann, "hi")
    assert states(poll()) == ("accepted", "pending")
    assert api.ok(twin["poll_url"])["messages"][0]["message_id"] == first.guid
    second = world.store.add(world.ann, "hi")
    assert poll()["messages"][0]["message_id"] == second.guid


def test_a_passing_database_error_does_not_end_a_request(world):
    _, poll = pending(world, to=ANN, text="hi")
    world.store.add(world.ann, "hi")
    world.database.rename(world.database.with_name("away"))
    assert states(poll()) == ("accepted", "pending")
    world.database.with_name("away").rename(world.database)
    assert states(poll()) == ("delivered", "complete")


@pytest.mark.parametrize("fault", ["hang_after", "crash_after"])
def test_doubt_is_never_retried_and_resolves_later(world, fault):
    world.behave(patience=0.05, fault=fault)
    api = world.serve()
    response = api.send_text("k", to=ANN, text="hi")
    assert error_of(response) == (502, "send_result_unknown")
    replay = api.send_text("k", to=ANN, text="hi")
    assert (replay.status_code, *states(replay.json())) == (202, "result_unknown", "pending")
    api.settled(response.json())
    assert len(world.reached_mac()) == world.outgoing() == 1


def test_missing_permission_is_explained_and_uses_up_the_key(world, api):
    world.behave(automation=False)
    response = api.send_text("k", to=ANN, text="hi", media=[{"media_id": api.upload().json()["media"]["media_id"]}])
    assert error_of(response) == (503, "sender_unavailable")
    assert "Privacy & Security > Automation" in response.json()["message"]
    assert states(api.ok(f"/v1/requests/{response.json()['request_id']}")) == ("failed", "complete")
    assert list((world.home / "Library/Messages/Attachments/imessage-hub").iterdir()) == []


def test_without_messages_a_write_is_a_clear_error(copied):
    api = copied.serve()
    response = api.send_text(to=ANN, text="hi")
    assert (*error_of(response), "no Messages app" in response.json()["message"]) == (503, "sender_unavailable", True)
    assert set(api.ok("/v1/sender")["capabilities"].values()) == {"unavailable"}


@pytest.mark.parametrize("fault", ["", "forgotten_chat"])
def test_the_chat_or_the_live_account_sends_whatever_ids_are_stored(world, api, fault):
    assert api.ok("/v1/sender")["account_identity"] == ACCOUNT
    world.behave(live_account="LIVE", fault=fault)
    world.store.add(world.store.chat(CAT, account_id="SECOND"), "in use", CAT)
    for to in (CAT, ANN):
        assert api.send_text(to=to, text="hi").json()["correlation_status"] == "complete"
    assert world.reached_mac()[0].split()[1] == ("address" if fault else "chat")
    assert api.ok("/v1/sender")["capabilities"]["text"] == "permission_unknown"


def test_an_account_that_is_chosen_or_signed_out_is_never_replaced(world):
    world.store.add(world.ann, "in use", ANN)
    chosen = world.serve(RELAY_SENDER_ACCOUNT_ID="NOT-LIVE").send_text(to=ANN, text="hi")
    world.behave(live_account="")
    signed_out = world.serve().send_text(to=BOB, text="hi")
    assert (chosen.status_code, signed_out.status_code, "sign in" in signed_out.text, world.outgoing()) == (
        503,
        503,
        True,
        0,
    )


def test_a_forgotten_sms_chat_stays_on_sms(world, api):
    world.behave(fault="forgotten_chat")
    world.store.add(world.store.chat(ANN, service="SMS"), "in use", ANN)
    assert api.send_text(to=ANN, text="hi").json()["service"] == "SMS"


@pytest.mark.parametrize("sender", ["applescript", "imsg"])
def test_a_group_that_messages_has_not_loaded_is_opened(world, sender):
    world.behave(fault="unloaded_group", patience=0.3)
    world.store.db.execute("UPDATE chat SET group_id = 'G-1' WHERE ROWID = ?", (world.group,))
    api = world.serve(IMESSAGE_SENDER=sender)
    api.settled(api.send_text(conversation_id=world.guid(world.group), text="hi").json())
    assert (len(world.reached_mac("open")), world.outgoing()) == (1, 1)


def test_a_person_is_written_to_where_they_were_last(world, api):
    store = world.store
    store.chat(ANN, service="SMS", last_addressed_handle=BOB)
    store.add(world.ann, "in use", ANN)
    store.add(store.chat(BOB, service="RCS"), "android", BOB)
    add_cards(world.home, [Card("Cat", "Cole", (STRANGER, CAT)), Card("Dan", "Dole", ("+12025550131", "+12025550132"))])
    store.add(store.chat(CAT), "by email", CAT)
    sent = [api.send_text(to=name, text="hi").json() for name in ("ann archer", "Bobby", "Cat Cole")]
    assert [(receipt["conversation_id"], receipt["service"]) for receipt in sent] == [
        (f"iMessage;-;{ANN}", "iMessage"),
        (f"RCS;-;{BOB}", "RCS"),
        (f"iMessage;-;{CAT}", "iMessage"),
    ]
    assert "several addresses" in api.send_text(to="Dan Dole", text="hi").json()["message"]
    add_cards(world.home, [Card("Ann", "Archer", (STRANGER,))], "Work")
    assert "could be" in api.send_text(to="Ann Archer", text="hi").json()["message"]


def test_a_chat_that_messages_forgot(world):
    world.behave(fault="forgotten_chat", patience=0.3)
    api = world.serve()
    assert api.send_text(conversation_id=world.guid(world.ann), text="hi").json()["correlation_status"] == "complete"
    assert api.send_text(conversation_id=world.guid(world.group), text="hi").status_code == 503
    assert world.outgoing() == 1


def test_sms_is_tried_only_after_a_proven_failure_to_a_new_number(world):
    numbers = [f"+1202555014{digit}" for digit in range(3)]
    world.behave(not_on_imessage=[ANN, *numbers], patience=0.3)
    world.store.add(world.ann, "has history", ANN)
    api = world.serve(RELAY_ALLOWED_RECIPIENTS="*")
    receipt = api.send_text(to=numbers[0], text="hi").json()
    assert (receipt["status"], receipt["service"], len(receipt["messages"]), receipt["conversation_id"]) == (
        "sent",
        "SMS",
        1,
        f"SMS;-;{numbers[0]}",
    )
    assert api.send_text(to=numbers[0], text="again").json()["service"] == "SMS"
    assert api.send_text(to=ANN, text="hi").json()["status"] == "failed"
    world.behave(sms_forwarding=False)
    assert "Text Message Forwarding" in api.send_text(to=numbers[1], text="hi").json()["detail"]
    world.behave(sms_forwarding=True, outcome_delay=1.5)
    api.settled(api.send_text(to=numbers[2], text="hi").json(), ["failed"])
    assert world.reached_mac("osascript sms") == [f"osascript sms {numbers[0]}"]


@pytest.mark.parametrize(
    ("fault", "status", "kept"), [("", "sent", 0), ("file_fails", "failed", 0), ("keeps_staged_file", "sent", 1)]
)
def test_a_file_is_staged_reported_truly_and_cleared_away(world, api, fault, status, kept):
    world.behave(fault=fault, delivery_delay=5)
    upload = api.upload("lake é.png".encode(), media.photo("PNG", (9, 9)), "image/png").json()["media"]
    receipt = api.send_text(to=ANN, text="look", media=[{"media_id": upload["media_id"]}]).json()
    assert [message["status"] for message in receipt["messages"]] == ["sent", status]
    assert receipt["status"] == status
    assert len(list((world.home / "Library/Messages/Attachments/imessage-hub").rglob("*.png"))) == kept
    if status == "sent":
        assert api.ok(f"/v1/media/{receipt['media'][0]['media_id']}")["filename"] == "lake é.png"


def test_uploads(world, monkeypatch):
    api = world.serve(RELAY_MAX_MEDIA_BYTES="5000")
    wide = io.BytesIO()
    Image.new("1", (16_385, 1)).save(wide, "PNG")
    unsafe = [
        ("../a.jpg", b"x", "text/plain"),
        ("a.zip", b"x", "application/zip"),
        ("a.txt", b"", "text/plain"),
        ("a.txt", b"x", "text/plain; charset=utf-8"),
    ]
    for name, data, kind in [
        *unsafe,
        ("a.jpg", b"\xff\xd8\xff fake", "image/jpeg"),
        ("a.png", wide.getvalue(), "image/png"),
    ]:
        assert error_of(api.upload(name, data, kind)) == (422, "unsafe_media")
    assert (
        error_of(api.upload(data=b"x" * 5001))
        == error_of(api.upload(data=iter([b"x" * 5001])))
        == (413, "media_too_large")
    )
    created = api.upload(data=b"x" * 5000)
    assert (created.status_code, api.get(created.json()["download_url"]).content) == (201, b"x" * 5000)
    [stored] = (world.state / "uploads").iterdir()
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    assert api.upload("a.heic", media.heic_photo(), "image/heic").status_code == 201

    later = clock.now() + 8 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    monkeypatch.setattr("time.time", lambda: stored.parent.stat().st_mtime + 8 * 86400)
    assert api.get(created.json()["download_url"]).status_code == 404
    world.hub.outbox.tidy()
    eventually(lambda: not stored.exists())


def test_the_rate_cap_counts_writes_and_not_replays(world):
    api = world.serve(IMESSAGE_SENDS_PER_MINUTE="2")
    assert [api.send_text(key, to=ANN, text=key).status_code for key in ("a", "a", "b", "b", "c")] == [
        202,
        202,
        202,
        202,
        429,
    ]
    assert 0 < int(api.send_text(to=ANN, text="d").headers["retry-after"]) <= 60
    assert "a minute" in api.result("send_message", to=ANN, message="e", dry_run=True)["content"][0]["text"]
    assert len(world.reached_mac()) == 2
