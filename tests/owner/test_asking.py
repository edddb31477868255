"""The dialog on the Mac, and a tool call that waits for it."""

import json

import anyio
import mcp_types as types
import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.world import ANN, BOB, IMESSAGE, STRANGER, ToolError, eventually

ASKING = {"IMESSAGE_APPROVAL_DIALOG": "true", "IMESSAGE_APPROVAL_WAIT": "20"}


def asker(world, *dialogs):
    world.behave(dialogs=list(dialogs))
    return world.client(world.serve(**ASKING), "--send", "ask")


def shown(world):
    return [json.loads(line[7:].rpartition(" ")[0]) for line in world.reached_mac("dialog")]


def test_the_usual_answer_is_sent_or_refused(world):
    client, row = asker(world, "Send", "Refuse", "Send", "Refuse", "Send"), world.store.add(world.ann, "hello", ANN)
    assert "Message sent" in client.text("send_message", to=STRANGER, message="hi\nTo +12025550111\u202e")
    assert shown(world) == [
        '"helper" asks to send a message.\n\nTo +12025550190, NOT on the allowlist\nBy iMessage.\n\n'
        "From you:\n│ hi\n│ To +12025550111\\u{202e}"
    ]
    with pytest.raises(ToolError, match=r"Refused\. The owner refused"):
        client.text("send_message", to=ANN, message="no")
    assert client.tool("react", message_id=row.id, reaction="like")["status"] == "applied"
    with pytest.raises(ToolError, match='"status":"refused"'):
        client.tool("react", message_id=row.id, reaction="love")
    assert client.text("send_message", to_each=[ANN, BOB], message="both").count("request_id") == 2
    assert (world.outgoing(), len(shown(world)), STRANGER in world.cli("allow").stdout) == (3, 5, False)


@pytest.mark.parametrize("acts", [["Return"], [], ["hastily Send"], ["hastily Send"] * 3])
def test_return_a_timeout_and_a_hasty_click_send_nothing(world, acts):
    client = asker(world, *acts)
    receipt = client.send_text(to=ANN, text="hi").json()
    eventually(lambda: world.reached_mac("notification"))
    assert (receipt["status"], client.ok(receipt["poll_url"])["status"], world.outgoing()) == ("queued", "queued", 0)


@pytest.mark.parametrize("kind", ["asked", "long", "file", "many"])
def test_what_a_dialog_cannot_show_opens_the_console(world, kind):
    client = asker(world, "Open in console" if kind == "asked" else "Send")
    more = {
        "long": {"text": "line\n" * 30},
        "file": {"media": [{"media_id": client.upload().json()["media"]["media_id"]}]},
        "many": {"to": None, "to_each": [f"+120255501{n}" for n in range(20, 26)]},
    }
    client.send_text(**{"to": ANN, "text": "hi"} | more.get(kind, {}))
    assert eventually(lambda: world.reached_mac("open"))[0].endswith("/login")
    assert (len(shown(world)), world.outgoing()) == (kind == "asked", 0)


def test_a_correction_goes_out_closes_the_dialog_and_is_reported(world):
    client, approvals = asker(world, "wait"), world.hub.outbox.approvals
    receipt = client.send_text(to=ANN, text="See you at 7").json()
    dialog = int(eventually(lambda: world.reached_mac("dialog"))[0].split()[-1])
    approvals.approve(receipt["request_id"], text="See you at 8\r\nor so")
    assert client.settled(receipt)["corrected_text"] == "See you at 8\nor so"
    assert client.texts("read_messages", chat=ANN) == ["See you at 8\nor so"]
    eventually(lambda: not psutil.pid_exists(dialog))
    assert b"See you" not in world.state_bytes()


def test_a_revoked_clients_scheduled_message_goes_at_once(world, api):
    world.client(api, "--send", "allow").send_text(to=ANN, text="hi", schedule_at="+9h")
    world.cli("token", "revoke", "helper")
    eventually(lambda: not api.ok("/v1/schedules")["items"])


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_is_offered_the_page_and_cannot_answer_for_the_owner(world, mode):
    api, offered, beats = world.start(), [], []
    env = world.env | {"IMESSAGE_APPROVAL_WAIT": "3"}

    async def accept(_, params):
        offered.append(params.url)
        if len(offered) == 2:
            await anyio.to_thread.run_sync(lambda: world.cli("approve", params.url[-36:], "--text", "better"))
        return types.ElicitResult(action="accept")

    async def progress(*beat):
        beats.append(beat)

    server = StdioServerParameters(command=IMESSAGE, args=["mcp", "--demo", "--send", "ask"], env=env)
    async with Client(server, mode=mode, elicitation_callback=accept) as client:
        first = await client.call_tool(
            "imessage_send_message", {"to": ANN, "message": "one"}, progress_callback=progress
        )
        assert ("Not sent yet" in first.content[0].text, world.outgoing(), bool(beats)) == (True, 0, True)
        second = await client.call_tool("imessage_send_message", {"to": ANN, "message": "two"})
    assert second.content[0].text.endswith('successfully! The owner changed the text to "better".')
    assert [url.startswith(f"{api.url}/approvals/") for url in offered] == [True, True]
    assert (world.outgoing(), len(world.json("approve"))) == (1, 1)
