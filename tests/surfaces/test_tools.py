"""The default format of a client, marking as read, and what a tool says beside its result."""

import json
import re

import pytest

from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.world import ANN, BOB, STRANGER, ToolError, ago


def test_the_default_format_is_the_clients(world, api):
    world.store.add(world.ann, "see you\nat 7", ANN, is_read=0)
    assistant = world.client(api, "--format", "compact")
    assert api.texts("get_recent_messages", chat=ANN) == assistant.texts("get_recent_messages", chat=ANN, format="json")
    assert '"Ann Archer": "see you\\nat 7"' in assistant.text("get_recent_messages", chat=ANN)
    assert re.search(
        rf'^chat 1 "Ann Archer" "\{ANN}", 1 unread, .* "see you\\nat 7"', assistant.text("list_chats"), re.M
    )
    assert f'"Bob Baker": "{BOB}"' in assistant.text("search_contacts", query="bob")
    defaults = [
        next(tool for tool in caller.rpc("tools/list")["result"]["tools"] if tool["name"] == "imessage_read_messages")
        for caller in (api, assistant)
    ]
    assert [tool["inputSchema"]["properties"]["format"]["default"] for tool in defaults] == ["json", "compact"]


def test_setup_makes_only_a_new_assistant_compact(world):
    settings = world.home / ".cursor/mcp.json"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"mcpServers": {"imessage-demo": {"args": ["mcp", "--send", "ask"]}}}))
    world.cli("setup", "--yes", "--client", "cursor", "--client", "gemini")
    assert "compact" not in settings.read_text()
    assert '"compact"' in (world.home / ".gemini/settings.json").read_text()


def unread(world):
    return world.store.value("SELECT count(*) FROM message WHERE NOT is_read AND NOT is_from_me")


@pytest.fixture
def stranger(world):
    chat = world.store.chat(STRANGER)
    for place, sender in ((world.ann, ANN), (world.bob, BOB), (chat, STRANGER)):
        world.store.add(place, f"from {sender}", sender, is_read=0)
    return chat


def test_a_client_marks_as_read_only_within_the_allowlist(world, api, stranger):
    assert (api.tool("mark_read", chat="Ann")["status"], unread(world)) == ("applied", 2)
    with pytest.raises(ToolError, match="Not on the allowlist"):
        api.tool("mark_read", chat=STRANGER)
    for arguments in ({}, {"chat": "Ann", "all": True}):
        with pytest.raises(ToolError, match="one chat, or ask for all"):
            api.tool("mark_read", **arguments)
    done = api.tool("mark_read", all=True)
    assert (done["success"], [left["chat_id"] for left in done["left_unread"]], unread(world)) == (False, [stranger], 1)


def test_marking_as_read_can_wait_for_approval(world, api, stranger):
    waiting = world.client(api, "--send", "ask").tool("mark_read", chat=STRANGER)
    assert (waiting["status"], unread(world)) == ("queued", 3)
    world.hub.outbox.approvals.approve(waiting["request_id"], "once")
    assert unread(world) == 2


def test_the_owner_marks_any_chat_and_all(world, stranger):
    assert "Would mark" in world.cli("mark-read", "--all", "--dry-run").stdout
    world.cli("mark-read", STRANGER)
    assert unread(world) == 2
    world.cli("mark-read", "--all", IMESSAGE_SENDS_PER_MINUTE="1")
    assert (unread(world), "Nothing is unread" in world.cli("mark-read", "--all").stdout) == (0, True)


def test_a_refusal_comes_before_any_of_a_persons_chats_is_marked(world, api, stranger):
    add_cards(world.home, [Card("Ann", "Archer", (ANN, STRANGER))])
    with pytest.raises(ToolError, match="Nothing was done"):
        api.tool("mark_read", chat="Ann Archer")
    assert unread(world) == 3


def test_a_catch_up_in_json_counts_the_missed_calls_that_it_leaves_out(world, api):
    add_calls(world.home, [CallRecord(ANN, ago(hours=hours)) for hours in range(1, 6)])
    (item,) = api.tool("catch_up", format="json")["items"]
    assert (len(item["missed_calls"]), item["more_missed_calls"]) == (3, 2)


def test_a_catch_up_is_not_told_to_pass_an_argument_that_it_lacks(api):
    text = api.text("catch_up", days=400)
    assert ("365 days at most" in text, "pass from" in text) == (True, False)


def test_the_guide_answers_without_the_prefix_too(api):
    assert not api.rpc("tools/call", name="get_readme")["result"].get("isError")


def test_a_wait_says_that_its_cursor_was_above_every_message(world, api):
    row = world.store.add(world.ann, "hello", ANN)
    for since, is_ahead in ((row.id, False), (row.id + 50, True)):
        found = api.tool("wait_for_messages", since_msg_id=since, timeout=0, format="json")
        assert (found.get("cursor_ahead", False), found["next_since_msg_id"]) == (is_ahead, row.id)
