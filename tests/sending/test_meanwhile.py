"""Things that change between asking and sending, or between sending and the answer."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from imessage_hub.core import clock
from imessage_hub.core.files import file_lock
from imessage_hub.operations import caller
from imessage_hub.outbox import dispatch
from imessage_hub.simulator.people import Card, add_cards
from tests.world import ANN, BOB, CAT, STRANGER, Api, ago, error_of, eventually

LINK = "https://example.com/a"


@pytest.mark.parametrize("change", ["member", "allowlist", "revoke", "target"])
def test_a_send_is_checked_again_when_its_turn_comes(world, api, change):
    store, ledger = world.store, world.hub.outbox.ledger
    client, target = world.client(api, "--send", "allow"), store.add(world.ann, "question", ANN)
    world.hub.allowlist.add(STRANGER)
    body, act = {
        "member": (
            {"conversation_id": world.guid(world.group)},
            lambda: store.insert("chat_handle_join", chat_id=world.group, handle_id=store.handle(STRANGER)),
        ),
        "allowlist": ({"to": STRANGER}, lambda: world.hub.allowlist.remove(STRANGER)),
        "revoke": ({"to": ANN}, lambda: world.hub.clients.revoke("helper")),
        "target": (
            {"conversation_id": world.guid(world.ann), "reply_to": {"message_id": target.guid}},
            lambda: store.delete(target),
        ),
    }[change]
    with ThreadPoolExecutor(1) as pool:
        with file_lock(ledger.turns.path):
            answer = pool.submit(client.send_text, text="private", **body)
            eventually(lambda: ledger.recent(1))
            act()
        assert 400 <= answer.result().status_code < 500
    eventually(lambda: ledger.recent(1)[0].status == "failed")
    assert world.outgoing() == 0


def test_a_slow_answer_may_never_have_been_heard(world, api, monkeypatch):
    monkeypatch.setattr(caller, "_PATIENCE", 0.5)
    world.behave(script_delay=0.6)
    answers = [api.result("send_message", recipient=ANN, message="hi") for _ in range(3)]
    assert ([answer["isError"] for answer in answers], world.outgoing()) == ([False, True, True], 1)


def test_the_owners_look_does_not_tell_the_client(world, api):
    client = world.client(api, "--send", "allow")
    world.behave(fault="crash_after", row_delay=0.5)
    receipt = json.loads(client.result("send_message", recipient=ANN, message="hi")["content"][1]["text"])
    api.settled(receipt)
    world.behave(fault="", row_delay=0)
    client.result("send_message", recipient=ANN, message="hi")
    assert world.outgoing() == 1


def test_a_message_held_by_an_offline_mac_is_not_sent_again(world, monkeypatch):
    world.behave(fault="no_row", patience=0.3)
    api, awake = world.serve(), clock.awake
    receipt = json.loads(api.blocks("send_message", recipient=ANN, message="hi")[1])
    world.store.add(world.ann, "hi", is_sent=0, is_delivered=0)
    api.settled(receipt, ["sending"])
    monkeypatch.setattr(clock, "awake", lambda: awake() + clock.HOUR)
    assert receipt["request_id"] in api.result("send_message", recipient=ANN, message="hi")["content"][1]["text"]


def test_a_late_file_confirms_its_own_request_only(world):
    world.behave(fault="no_row", patience=0.3)
    api = world.serve()
    ids = [api.upload(name).json()["media"]["media_id"] for name in ("a.txt", "b.txt")]
    first, second = (api.send_text(to=ANN, media=[{"media_id": media}]).json() for media in ids)
    world.store.add(world.ann, None, files={"a.txt": b"some notes"})
    assert [api.ok(receipt["poll_url"])["status"] for receipt in (second, first)] == ["accepted", "delivered"]


@pytest.mark.parametrize(("text", "first_row"), [(LINK, LINK), (f"look {LINK}", "look")])
def test_a_send_that_messages_split_is_confirmed(world, text, first_row):
    world.behave(fault="no_row", patience=0.3)
    api = world.serve()
    receipt = api.send_text(to=ANN, text=text).json()
    world.store.add(world.ann, first_row)
    world.store.preview(world.ann, LINK, "Title")
    assert api.ok(receipt["poll_url"])["status"] == "delivered"


def test_a_failure_is_not_final_before_the_sms_attempt(world, monkeypatch):
    world.behave(not_on_imessage=[STRANGER])
    api, retry, seen = world.serve(RELAY_ALLOWED_RECIPIENTS="*"), dispatch.Dispatcher._retry_as_sms, []

    def replaying(*arguments):
        with Api(api.url) as other:
            seen.append(other.send_text("key", to=STRANGER, text="hi").json()["status"])
        retry(*arguments)

    monkeypatch.setattr(dispatch.Dispatcher, "_retry_as_sms", replaying)
    assert (api.send_text("key", to=STRANGER, text="hi").json()["status"], seen) == ("sent", ["sending"])


def test_one_failed_imessage_does_not_outweigh_sms(world):
    world.store.add(world.store.chat(STRANGER, service="SMS"), "hi", STRANGER, date=ago(days=1))
    world.store.add(world.store.chat(STRANGER), "lost", error=22, is_sent=0, is_delivered=0)
    api = world.serve(RELAY_ALLOWED_RECIPIENTS="*")
    assert api.tool("send_message", recipient=STRANGER, message="hi", dry_run=True)["service"] == "SMS"


def test_no_name_reaches_a_group_while_contacts_is_unreadable(world):
    world.store.chat(BOB, CAT, name="Ann Archer")
    for path in world.home.rglob("*.abcddb"):
        path.write_bytes(b"junk" * 500)
    assert error_of(world.serve().send_text(to="Ann Archer", text="private")) == (400, "invalid_destination")


def test_a_file_that_waited_for_approval_leaves_no_copy(world, api):
    client = world.client(api, "--send", "ask")
    receipt = client.send_text(to=ANN, media=[{"media_id": client.upload().json()["media"]["media_id"]}]).json()
    client.ok(receipt["poll_url"])
    world.hub.outbox.approvals.approve(receipt["request_id"])
    client.settled(receipt)
    assert not list((world.home / "Library/Messages/Attachments/imessage-hub").rglob("*.txt"))


def test_a_bridge_that_went_away_is_not_used(world):
    world.behave(imsg="bridged")
    row, api = world.store.add(world.ann, "mine"), world.serve()
    receipt = world.client(api, "--send", "ask").patch(f"/v1/messages/{row.guid}", json={"text": "new"}).json()
    world.behave(imsg="installed")
    assert world.hub.outbox.approvals.approve(receipt["request_id"]).phase == "applied"
    assert not world.reached_mac("imsg relaunched")


def test_a_message_that_is_still_selected_can_be_edited_again(world, api):
    world.store.add(world.ann, "same", ANN)
    world.store.add(world.ann, "other", ANN)
    row = world.store.add(world.ann, "mine")
    for text in ("same", "final"):
        assert api.patch(f"/v1/messages/{row.guid}", json={"text": text}).status_code == 200


def test_a_persons_other_chat_is_no_rival(world):
    add_cards(world.home, [Card("Dee", "Dunn", (STRANGER, "dee@example.com"))])
    world.store.add(world.store.chat("dee@example.com"), "old", "dee@example.com")
    chat = world.store.chat(STRANGER)
    world.store.add(chat, "new", STRANGER, is_read=0)
    response = world.serve(RELAY_ALLOWED_RECIPIENTS="*").put(world.chat_path(chat, "/read"))
    assert response.status_code == 200, response.text


def test_the_owners_open_edit_survives(world, api):
    mine, row = world.store.add(world.bob, "mine"), world.store.add(world.ann, "theirs", ANN)
    window = world.home / "window.json"
    window.write_text(json.dumps({"chat": world.bob, "editing": mine.guid, "edit_text": "half typed"}))
    assert "being edited" in api.put(f"/v1/messages/{row.guid}/reaction", json={"reaction": "love"}).text
    assert "half typed" in window.read_text()
