"""On a Mac only the service has permissions. Every command must work from a terminal that has none."""

import json
import sys

import pytest

from imessage_hub.simulator.store import OWNER_ADDRESS
from tests.world import Api, eventually

# Stands for macOS: this process may not open Apple's stores, or start a program that drives Messages.
DENIED = """
import sqlite3, sys

def deny(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        if any(folder in str(arguments[0]) for folder in ("Library/Messages", "AddressBook", "CallHistory")):
            raise sqlite3.OperationalError("authorization denied") if event[0] == "s" else PermissionError(1, "denied")
    if event == "subprocess.Popen" and {"osascript", "window", "imsg"} & set(arguments[1]):
        raise PermissionError(1, "denied")

sys.addaudithook(deny)
"""


@pytest.fixture
def terminal(story, tmp_path):
    """The demo with its server running, and commands that are denied everything."""
    (tmp_path / "sitecustomize.py").write_text(DENIED)
    story.api = story.start()
    story.env["PYTHONPATH"] = str(tmp_path)
    return story


def test_the_terminal_really_has_no_permissions(terminal):
    terminal.api.process.terminate()
    terminal.api.process.wait()
    terminal.cli("list", status=1)


def test_the_quick_start(terminal):
    assert "FAIL" not in terminal.cli("setup", "--yes", "--allow", "Jordan Lee", "--client", "cursor").stdout
    assert "by the running server" in terminal.cli("doctor").stdout
    assert "Should I invite Priya" in terminal.cli("catch-up").stdout


def test_every_reading_command(terminal, tmp_path):
    for command, shown in {
        "list": "Book Club",
        "recent Alex Rivera": "Osteria",
        "read Family": "apple pie",
        "search osteria verde": "Booked",
        "context 24": "Thread",
        "edits 30": "edit_1",
        "attachment 18": "Total: $275",
        f"attachment 20 -o {tmp_path}/lake.jpg": "Saved",
        "calls": "missed",
        "contacts plumb": "Brightwater",
        "members family": "Maria",
        "search-group alex priya": "Book Club",
        "changes --since-id 40": "message_in",
        "allow": "Priya Nair",
        "allow Priya\u00a0Nair": "+12025550102",
        "token create family --chat Family": "imh_",
        "token list": "family",
        "token revoke family": "Revoked",
        "approve": "Nothing is waiting",
        "console --no-open": "ticket=",
        "service status": "running",
    }.items():
        assert shown in terminal.cli(*command.split(" ")).stdout, command


def test_every_writing_command(terminal, tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(name)
    assert len(terminal.json("send", "Mum", "-a", "a.txt", "-a", "b.txt", cwd=tmp_path)["media"]) == 2
    sent = terminal.json("send", "Priya Nair", "On my way")
    assert terminal.json("status", sent["request_id"])["status"] in ("sent", "delivered")
    for command in (["react", "love"], ["edit", "Nearly there"], ["unsend"]):
        assert terminal.json(command[0], sent["msg_id"], *command[1:])["status"] == "applied"
    assert terminal.json("mark-read", "Alex", "Rivera")["status"] == "applied"


def test_export_watch_and_the_live_trial(terminal, tmp_path):
    done = terminal.json("export", "saved", "--attachments", cwd=tmp_path)
    assert (done["conversations"], done["files"] > 2) == (len(list(tmp_path.glob("saved/*.jsonl"))), True)
    assert "Cannot write the export" in terminal.cli("export", "/dev/null/x", status=1).stderr

    watching = terminal.spawn("watch", "--json", "--chat", "Priya")
    eventually(lambda: "Watching" in terminal.stderr())
    terminal.cli("demo", "receive", "Alex", "elsewhere")
    terminal.cli("demo", "receive", "Priya", "are you there?")
    assert json.loads(watching.stdout.readline())["message"]["text"] == "are you there?"

    checks = terminal.json("doctor", "--live", OWNER_ADDRESS, "--yes")["checks"]
    assert {"text", "edit", "unsend", "file", "typing"} <= {check["name"] for check in checks if check["ok"]}


def test_python_and_mcp_go_through_the_server_too(terminal):
    terminal.command = lambda *_: [
        sys.executable,
        "-c",
        "import imessage_hub; print(imessage_hub.connect(demo=True).recent('Priya').items[-1].transcript)",
    ]
    assert "train" in terminal.cli().stdout
    del terminal.command
    server = terminal.spawn("mcp", "--chat", "Family")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    for number, (method, params) in enumerate([("initialize", hello), ("tools/call", {"name": "imessage_list_chats"})]):
        print(
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        answer = json.loads(server.stdout.readline())
    assert [chat["name"] for chat in json.loads(answer["result"]["content"][0]["text"])] == ["Family"]


def test_a_server_of_another_version_is_named(world):
    api = world.start()
    announced = world.state / "server.json"
    announced.write_text(json.dumps(json.loads(announced.read_text()) | {"version": "0.0.1"}))
    assert "another version" in world.cli("list", status=1).stderr
    assert Api(api.url).ok("/v1/status")["healthy"]
