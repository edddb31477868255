"""Replying by id, reacting in everyday words, forwarding, and one text to several people."""

import pytest

from tests.world import ANN, BOB, CAT, STRANGER, ToolError, error_of

THREE = [ANN, "Bob Baker", CAT]


def statuses(response):
    return [(one["receipt"]["status"] != "failed", one["is_repeat"]) for one in response.json()["receipts"]]


def test_a_message_id_addresses_a_reply_and_a_word_a_reaction(world, api):
    asked = world.store.add(world.group, "Who has the book?", BOB)
    assert "Message sent" in api.text("send_message", reply_to=asked.id, message="I do")
    assert api.tool("get_recent_messages", chat="Book Club")[-1]["reply_to"]["msg_id"] == asked.id
    with pytest.raises(ToolError, match="No message"):
        world.client(api, "--send", "allow", "--chat", ANN).text("send_message", reply_to=asked.id, message="me")
    for typed, meant in {"👍🏽": "like", "Thumbs up": "like", "❤️": "love", "ha ha": "laugh", "-1": "dislike"}.items():
        assert api.tool("react", message_id=asked.id, reaction=typed, dry_run=True)["reaction"] == meant
    with pytest.raises(ToolError, match="one of"):
        api.tool("react", message_id=asked.id, reaction="🎉")


def test_forwarding_stays_within_the_grant(world, api):
    def add(chat, data):
        return world.store.add(chat, None, ANN, files={"note.txt": data}).id

    client = world.client(api, "--send", "allow", "--chat", ANN, "--chat", BOB)
    assert "Message sent" in client.text("send_message", recipient=BOB, forward=add(world.ann, b"the plan"))
    copy = api.tool("get_recent_messages", chat=BOB)[-1]["msg_id"]
    assert api.tool("get_attachment_payload", message_id=copy)["text"] == "the plan"
    for message, cause in {
        add(world.group, b"private"): "No message",
        add(world.ann, b"Your verification code is 482913"): "one-time code",
        add(world.ann, None): "offloaded",
        world.store.add(world.ann, "words", ANN).id: "no attachment",
    }.items():
        with pytest.raises(ToolError, match=cause):
            client.text("send_message", recipient=BOB, forward=message)
    assert world.outgoing() == 1


def test_a_preview_of_forwarding_shows_only_a_path_that_reading_shows(world, api):
    message = world.store.add(world.ann, None, ANN, files={"note.txt": b"the plan"}).id
    client = world.client(api, "--send", "allow", "--chat", ANN, "--chat", BOB)
    preview = client.tool("send_message", recipient=BOB, forward=message, dry_run=True)
    assert preview["attachment"] == client.tool("get_attachment_payload", message_id=message)["path"]


def test_each_gets_it_alone_after_one_preview(world, api):
    preview = api.tool("send_message", to_each=THREE, message="Dinner at 8", dry_run=True)
    assert "no group" in preview["note"]
    assert [one["target_recipient"][:3] for one in preview["each"]] == ["Ann", "Bob", "cat"]
    assert api.text("send_message", confirm_token=preview["confirm_token"]).count("request_id") == 3
    assert [api.texts("read_messages", chat=one) for one in (*THREE, "Book Club")] == [["Dinner at 8"]] * 3 + [[]]
    assert "Held back" in api.text("send_message", to_each=THREE[::-1], message="Dinner at 8")
    for people, cause in (
        ([ANN, "Book Club"], "is a group"),
        ([ANN, "Ann Archer"], "twice"),
        ([ANN, STRANGER, "+12025550191"], "0190.*0191"),
    ):
        with pytest.raises(ToolError, match=cause):
            api.text("send_message", to_each=people, message="other")
    assert error_of(api.send_text(to=ANN, to_each=THREE, text="x"))[1] == "ambiguous_destination"
    assert world.outgoing() == 3


@pytest.mark.parametrize("key", ["party", None])
def test_a_retry_sends_only_what_is_missing(world, key):
    first = world.serve(IMESSAGE_SENDS_PER_MINUTE="2").send_text(key, to_each=THREE, text="hi")
    assert (first.json()["status"], statuses(first)) == ("failed", [(True, False), (True, False), (False, False)])
    api = world.serve()
    assert statuses(api.send_text(key, to_each=THREE, text="hi")) == [(True, True), (True, True), (True, False)]
    assert statuses(api.send_text(key, to_each=THREE, text="hi")) == [(True, True)] * 3
    if key:
        assert api.send_text(key, to_each=THREE, text="other").status_code == 409
    assert world.outgoing() == 3


def test_one_approval_covers_all_and_the_dry_run_says_so(world, api):
    client, approvals = world.client(api, "--send", "ask"), world.hub.outbox.approvals
    preview = client.tool("send_message", to_each=[ANN, STRANGER], message="hi", dry_run=True)
    assert (preview["needs_approval"], preview["not_on_allowlist"]) == (True, [STRANGER])
    assert not api.tool("send_message", recipient=ANN, message="hi", dry_run=True)["needs_approval"]
    client.text("send_message", confirm_token=preview["confirm_token"])
    [proposal] = approvals.waiting()
    assert (proposal.is_separate, [one.key for one in proposal.recipients], world.outgoing()) == (
        True,
        [ANN, STRANGER],
        0,
    )
    approvals.approve(proposal.id, "once")
    assert world.outgoing() == 2


def test_a_confirmed_preview_can_be_retried_with_its_key(world, api):
    token = api.send_text(to_each=THREE, text="hi", dry_run=True).json()["confirm_token"]
    assert [statuses(api.send_text("k", confirm_token=token)) for _ in range(2)] == [
        [(True, False)] * 3,
        [(True, True)] * 3,
    ]
    assert (api.send_text(confirm_token=token).status_code, world.outgoing()) == (400, 3)


def test_cancelling_for_one_person_takes_them_off_the_proposal(world, api):
    client = world.client(api, "--send", "ask")
    first = client.send_text(to_each=[ANN, BOB], text="hi", schedule_at="+1h").json()["receipts"][0]["receipt"]
    client.delete(f"/v1/schedules/{first['schedule_id']}")
    [proposal] = world.hub.outbox.approvals.waiting()
    assert (proposal.conversation, proposal.chat_id) == ("Bob Baker", world.bob)
