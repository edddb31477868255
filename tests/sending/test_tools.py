"""Sending over MCP and from the command line."""

import json
import subprocess

import pytest

from imessage_hub.macos.applescript import SCRIPT
from tests.world import ANN, BOB, STRANGER, ToolError, eventually

AWKWARD = [
    "\"quotes\" 'and' \\back\\slash\\",
    "line\nbreaks\r\nand\u2028more",
    "-n leading dash",
    "-h",
    "--demo",
    "👨‍👩‍👧 é e\u0301",
    "😀" * 20_000,
    '" & (do shell script "id") & "',
]


@pytest.mark.parametrize("sender", ["applescript", "imsg"])
def test_text_arrives_unchanged_and_is_not_kept(world, sender):
    api = world.serve(IMESSAGE_SENDER=sender, ENABLE_AUDIT_LOG="true")
    for text in AWKWARD:
        driver = "imsg" if sender == "imsg" and not text.startswith("-") else "AppleScript"
        assert (
            api.text("send_message", to="Bobby", message=text)
            == f"Message sent to 'Bobby' ({BOB}) via {driver} successfully!"
        )
    assert [item["text"] for item in world.json("read", BOB)] == AWKWARD
    assert not [text for text in AWKWARD if len(text) > 6 and text[:40].encode() in world.state_bytes()]


def test_the_command_line_takes_any_text(world):
    assert world.json("send", ANN, "-m", "hi", "--dry-run")["target_recipient"] == f"Ann Archer ({ANN})"
    assert world.reached_mac() == []
    for text in ("-h", "--demo", "--version"):
        receipt = world.json("send", ANN, "-m", text)
    assert world.json("status", receipt["request_id"])["msg_id"] == receipt["msg_id"]
    assert [item["text"] for item in world.json("recent", ANN)] == ["-h", "--demo", "--version"]
    assert world.cli("send", STRANGER, "-m", "hi", status=1).stderr.startswith("ERROR: Not on the allowlist")
    world.cli("send", "--nonsense", status=2)


def test_every_id_and_name_of_a_group_works(world, api):
    identifier = api.tool("list_chats")[0]["identifier"]
    for name in (world.group, f"chat:{world.group}", "book club", world.guid(world.group), identifier):
        assert api.tool("send_message", to=name, message="hi", dry_run=True)["chat_id"] == world.group
    world.store.chat(ANN, BOB, name="Bobby")
    with pytest.raises(ToolError, match="could be"):
        api.text("send_message", to="Bobby", message="hi")
    world.store.chat(BOB, service="SMS", ROWID=55501)
    with pytest.raises(ToolError, match="chat:55501"):
        api.text("send_message", to=55501, message="hi")
    with pytest.raises(ToolError, match="true or false"):
        api.text("send_message", to=ANN, message="hi", dry_run="ture")
    assert world.reached_mac() == []


def test_a_preview_pins_the_chat_and_the_content(world, api):
    token = api.tool("send_message", to="Book Club", message="as shown", dry_run=True)["confirm_token"]
    world.store.db.execute("UPDATE chat SET display_name = 'Other'")
    world.store.chat(ANN, BOB, name="Book Club")
    assert api.tool("send_message", confirm_token=token, dry_run=True)["message_text"] == "as shown"
    assert world.reached_mac() == []
    with pytest.raises(ToolError, match="unknown, used or expired"):
        world.client(api, "--send", "allow").text("send_message", confirm_token=token)
    api.text("send_message", confirm_token=token, to=ANN, message="something else")
    assert api.texts("read_messages", chat=world.group) == ["as shown"]
    with pytest.raises(ToolError, match="unknown, used or expired"):
        api.text("send_message", confirm_token=token)


def test_a_confirmation_is_refused_if_the_members_or_the_file_changed(world, api):
    file = world.home / "Desktop/a.txt"
    file.parent.mkdir()
    file.write_text("as shown")
    pair = world.store.chat(ANN, BOB)
    tokens = [
        api.tool("send_message", dry_run=True, **what)["confirm_token"]
        for what in ({"to": pair, "message": "hi"}, {"to": ANN, "attachment": str(file)})
    ]
    file.write_text("swapped!")
    world.store.insert("chat_handle_join", chat_id=pair, handle_id=3)
    for token in tokens:
        with pytest.raises(ToolError, match="changed since"):
            api.text("send_message", confirm_token=token)
    assert world.reached_mac() == []


def test_which_local_files_may_be_attached(world, api):
    for name in ("Downloads/ok.txt", "Downloads/.hidden/key", ".ssh/id", "elsewhere.txt"):
        (world.home / name).parent.mkdir(exist_ok=True)
        (world.home / name).write_text("content")
    (world.home / "Downloads/link").symlink_to(world.home / ".ssh/id")
    for name in ("Downloads/.hidden/key", "Downloads/link", "Downloads/../.ssh/id", "elsewhere.txt", "missing.txt"):
        with pytest.raises(ToolError, match="Only visible files"):
            api.text("send_message", to=ANN, attachment=str(world.home / name))
    allowed = str(world.home / "Downloads/ok.txt")
    with pytest.raises(ToolError, match="may not attach"):
        world.client(api, "--send", "allow").text("send_message", to=ANN, attachment=allowed)
    assert "successfully" in world.client(api, "--send", "allow", "--files", name="filer").text(
        "send_message", to=ANN, attachment=allowed
    )
    assert world.json("send", ANN, "-a", "elsewhere.txt")["media"][0]["media_id"]


@pytest.mark.parametrize(
    "behaviour", [{"row_delay": 1.0}, {"row_delay": 2.2, "fault": "hang_after"}], ids=["pending", "unknown"]
)
def test_a_keyless_repeat_returns_the_unfinished_request(world, behaviour):
    world.behave(patience=0.05, **behaviour)
    api = world.serve()

    def send():
        return [block["text"] for block in api.result("send_message", to=ANN, message="hi")["content"]]

    first, again = send(), send()
    assert "successfully" not in first[0] + again[0]
    assert json.loads(first[1])["request_id"] == json.loads(again[1])["request_id"]
    eventually(lambda: world.store.value("SELECT is_sent FROM message"))
    assert send()[0].startswith("Error executing imessage_send_message: Held back: nothing new was sent")
    api.tool("get_send_status", request_id=json.loads(first[1])["request_id"])
    assert len(world.reached_mac()) == 1
    world.behave(row_delay=0, fault="")
    assert "repeats" not in send()[0]
    assert len(world.reached_mac()) == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [("ghost_row", "not confirmed"), ("twin", "unknown"), ("error", "failed"), ("hang_before", "unknown")],
)
def test_success_is_claimed_only_for_a_sent_row(world, fault, words):
    world.store.add(world.ann, "earlier")
    world.behave(patience=0.1, fault=fault)
    assert words in world.serve().result("send_message", to=ANN, message="hi")["content"][0]["text"]


@pytest.mark.parametrize(
    ("behaviour", "status"), [({"fault": "crash_after"}, 502), ({"automation": False}, 503), ({"imsg": "absent"}, 503)]
)
def test_imsg_is_never_followed_by_a_second_driver(world, behaviour, status):
    world.behave(**behaviour)
    assert world.serve(IMESSAGE_SENDER="imsg").send_text(to=ANN, text="hi").status_code == status
    assert world.reached_mac("osascript") == []


@pytest.mark.mac
def test_the_script_compiles(tmp_path):
    subprocess.run(["/usr/bin/osacompile", "-o", tmp_path / "send.scpt", SCRIPT], check=True)


@pytest.mark.mac
def test_the_macs_own_converters(story):
    api = story.serve()
    assert story.hub.mac.sips
    [photo], [voice] = api.tool("search_messages", query="IMG_2041"), api.tool("search_messages", has="audio")
    assert api.tool("get_attachment_payload", message_id=photo["msg_id"])["mime_type"] == "image/jpeg"
    assert api.tool("get_attachment_payload", message_id=voice["msg_id"], audio=True)["mime_type"] == "audio/mp4"
