"""A write refuses what it does not know, a read names it, and filler means absent."""

import json

import pytest

from imessage_hub.core.grant import Grant
from imessage_hub.simulator.people import Card, add_cards
from tests.world import ANN, BOB, CAT, STRANGER, Api, ToolError, error_of


@pytest.mark.parametrize(
    ("unknown", "named"),
    [
        ("dryrun", "did you mean dry_run"),
        ("preview", "did you mean dry_run"),
        ("service", "It takes recipient, message"),
    ],
)
def test_a_tool_that_writes_refuses_an_unknown_argument(world, api, unknown, named):
    row = world.store.add(world.ann, "mine")
    with pytest.raises(ToolError, match=named):
        api.text("send_message", to=ANN, message="hi", **{unknown: True})
    for tool, arguments in {
        "edit_message": {"message_id": row.id, "text": "new"},
        "unsend_message": {"message_id": row.id},
        "react": {"message_id": row.id, "reaction": "love"},
        "mark_read": {"all": True},
    }.items():
        with pytest.raises(ToolError, match="Nothing was done"):
            api.text(tool, **arguments, **{unknown: True})
    assert world.reached_mac() == []


def test_a_route_that_writes_refuses_an_unknown_argument(world, api):
    row = world.store.add(world.ann, "mine")
    world.store.add(world.ann, "unread", ANN, is_read=0)
    routes = [
        ("POST", "/v1/messages", {"to": ANN, "text": "hi"}),
        ("PATCH", f"/v1/messages/{row.guid}", {"text": "new"}),
        ("POST", f"/v1/messages/{row.guid}/unsend", {}),
        ("PUT", f"/v1/messages/{row.guid}/reaction", {"reaction": "love"}),
        ("PUT", world.chat_path(world.ann, "/read"), {}),
        ("PUT", "/v1/conversations/read", {}),
        ("PUT", world.chat_path(world.ann, "/typing"), {}),
    ]
    for method, path, body in routes:
        for sent in ({"json": body | {"dryrun": True}}, {"json": body, "params": {"dryRun": 1}}):
            response = api.request(method, path, **sent)
            assert (error_of(response), "did you mean dry_run" in response.text) == ((422, "invalid_request"), True)
        assert api.request(method, f"{path}?dry_run", json=body).status_code == 400
        for sent in ({"json": body | {"dry_run": True}}, {"json": body | {"dry_run": False}, "params": {"dry_run": 1}}):
            response = api.request(method, path, **sent)
            assert (response.status_code, '"status":"preview"' in response.text) == (200, True), path
    assert api.send_text(to=ANN, text="hi", media=[{"media_id": "x", "caption": "y"}]).status_code == 400
    headers = {"X-Filename": "a.txt", "Content-Type": "text/plain"}
    assert api.post("/v1/media?dry_run=true", content=b"abc", headers=headers).json()["byte_size"] == 3
    assert (world.reached_mac(), list(world.state.glob("uploads/*"))) == ([], [])


def test_the_command_line_refuses_what_is_unclear(world):
    assert "allow list` alone" in world.cli("allow", "list", STRANGER, status=1).stderr
    assert STRANGER not in world.cli("allow").stdout
    world.cli("allow", STRANGER, "Nobody Atall", status=1)
    assert STRANGER not in world.cli("allow").stdout
    for arguments in (["Bobby", "--dryrun"], ["Bobby", "Baker", "On my way"], ["Bobby", "Baker", "-m", "On my way"]):
        world.cli("send", *arguments, status=2)
    assert world.reached_mac() == []


def test_a_read_names_what_it_ignored(world, api):
    world.store.add(world.ann, "hi", ANN)
    found, note = api.blocks("get_recent_messages", chat=ANN, limt=1)
    assert (len(json.loads(found)), '"limt" (did you mean limit?)' in note) == (1, True)
    assert '"limt"' in api.text("get_recent_messages", chat=ANN, limt=1, format="compact")
    assert '"unread" (did you mean unread_only?)' in api.ok("/v1/conversations", unread=1)["note"]


def test_filler_from_a_strict_schema_is_absent(world, api):
    rows = [world.store.add(world.ann, str(number), ANN) for number in range(7)]
    filler = {"before_msg_id": 0, "later_than_msg_id": 0, "limit": 0, "from": "", "to": None, "cursor": " "}
    assert api.texts("get_recent_messages", chat=ANN, **filler) == ["2", "3", "4", "5", "6"]
    assert api.texts("get_recent_messages", chat=ANN, since_msg_id=0, before_msg_id=rows[1].id) == ["0"]
    assert api.tool("search_group_chats", participants='["Ann", "Bobby"]')[0]["name"] == "Book Club"
    filler = {"reply_to": 0, "participants": [], "attachment": "", "confirm_token": "", "idempotency_key": None}
    assert "successfully" in api.text("send_message", recipient=ANN, message="hi", **filler)
    assert api.send_text(to=ANN, text="again", participants=[], conversation_id="", media=[]).status_code == 202
    assert world.store.value("SELECT count(*) FROM message WHERE thread_originator_guid NOT NULL") == 0


def test_a_name_without_its_quotes_is_not_a_recipient_and_a_text(world):
    add_cards(world.home, [Card("Ann", None, (CAT,))])
    assert "is a name" in world.cli("send", "Ann", "Archer", status=1).stderr
    assert world.reached_mac() == []


def test_arguments_that_disagree_send_nothing(world, api):
    for twice in ({"dry_run": False, "dryRun": True}, {"to": BOB}):
        with pytest.raises(ToolError, match="disagree"):
            api.text("send_message", recipient=ANN, message="hi", **twice)
    token = api.send_text(to=ANN, text="hi", dry_run=True).json()["confirm_token"]
    assert error_of(api.send_text(to=BOB, text="for Bob", confirm_token=token)) == (422, "invalid_request")
    assert world.reached_mac() == []


def test_a_token_that_only_writes_learns_nothing_of_other_chats(world, api):
    row = world.store.add(world.store.chat(BOB, STRANGER, name="Lawyers"), "hi", STRANGER)
    writer = Api(api.url, world.hub.clients.create_token(Grant("writer", send="allow", read=False)))
    for method, path in (
        ("PUT", f"/v1/conversations/{row.chat}/read"),
        ("DELETE", f"/v1/conversations/{row.chat}/typing"),
        ("DELETE", f"/v1/messages/{row.id}/reaction"),
    ):
        response = writer.request(method, path, params={"dry_run": True})
        assert (response.status_code, STRANGER in response.text) == (403, False)
    assert "Lawyers" not in writer.result("mark_read", chat="Law")["content"][0]["text"]
