"""Installing, setting up and checking, as a newcomer does."""

import json
import os
import plistlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from imessage_hub.simulator.store import OWNER_ADDRESS
from tests.world import ANN, ROOT, TOKEN, Api


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(story, tmp_path, source):
    uv = os.environ.get("UV") or shutil.which("uv") or pytest.skip("needs uv")
    env = os.environ | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}

    def run(*command, cwd=tmp_path):
        subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True)

    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        target = next(tmp_path.glob("*.whl"))
    else:
        run("git", "clone", "--quiet", ROOT, "clone")
        target = f"git+{(tmp_path / 'clone').as_uri()}"
    run(uv, "tool", "install", "--python", sys.executable, target)
    story.command = lambda *arguments: [tmp_path / "bin/imessage", "--demo", *map(str, arguments)]
    assert "successfully" in story.cli("send", "Mum", "-m", "installed").stdout
    assert story.json("recent", "Mum")[-1]["text"] == "installed"
    api = story.start()
    assert "imessage_catch_up" in api.text("get_readme")
    assert [api.get(path).status_code for path in ("/", "/static/style.css")] == [200, 200]


def test_start_up_prints_a_request_that_works_and_keeps_its_token(story):
    del story.env["RELAY_TOKEN"]
    greetings = [story.start().greeting for _ in range(2)]
    tokens = {re.search(r"Bearer (\w+)", greeting)[1] for greeting in greetings}
    assert tokens == {(story.state / "token").read_text().strip()}
    assert Api(re.search(r"http\S+", greetings[0])[0], tokens.pop()).ok("/v1/conversations")["items"]


def test_the_real_token_is_never_printed(copied):
    del copied.env["RELAY_TOKEN"]
    greeting = copied.start().greeting
    assert (copied.state / "token").read_text().strip() not in greeting
    assert str(copied.state / "token") in greeting


@pytest.mark.parametrize("name", ["s", "too-long-for-a-socket-" * 4])
def test_a_start_removes_the_socket_of_a_killed_server_but_not_of_a_live_one(copied, name):
    state = Path(copied.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), name)

    def start():
        process = copied.start(IMESSAGE_MCP_DIR=str(state)).process
        copied.cleanup.callback(process.wait, 10)
        copied.cleanup.callback(process.terminate)
        return process, Path(json.loads((state / "server.json").read_text())["socket"]).parent

    killed, leftover = start()
    killed.kill()
    killed.wait()
    assert leftover.exists()
    _, live = start()
    assert not leftover.exists()
    start()
    assert "/login?ticket=" in copied.cli("console", "--no-open", IMESSAGE_MCP_DIR=str(state)).stdout
    assert live.exists()


def test_ctrl_c_ends_mcp_while_its_input_is_open(world):
    process = world.spawn("mcp")
    print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
    assert process.stdout.readline().startswith("{")
    process.send_signal(signal.SIGINT)
    assert (process.wait(10), world.stderr()) == (-signal.SIGINT, "")


def test_settings_as_people_save_them(copied):
    del copied.env["RELAY_TOKEN"]
    (copied.home / ".env").write_bytes(
        b'\xef\xbb\xbfAUTH_TOKEN = "a$b c"\r\nexport bearer_token=second # note\r\nLEGACY_BEARER_TOKENS=old, older\r\n'
    )
    api = copied.start("--env-file", ".env")
    assert [Api(api.url, token).get("/v1/status").status_code for token in ("a$b c", "second", "older", TOKEN)] == [
        200,
        200,
        200,
        401,
    ]
    assert "Cannot listen" in copied.cli("serve", "--port", api.url.rpartition(":")[2], status=1).stderr
    for name, value in {
        "PORT": "eighty",
        "RELAY_MAX_MEDIA_BYTES": "0",
        "RELAY_PHONE_REGION": "XX",
        "RELAY_TOKEN": " ",
        "WATCH_ENABLED": "maybe",
    }.items():
        assert name in copied.cli("serve", status=1, **{name: value}).stderr


def test_the_demo_keeps_away_from_real_data(copied, tmp_path):
    copied.store.db.execute("DELETE FROM _SqliteDatabaseProperties")
    assert "did not create" in copied.cli("--demo", "list", status=1).stderr
    real = {
        "IMESSAGE_DB_PATH": str(copied.database),
        "IMESSAGE_MCP_DIR": str(tmp_path / "real"),
        "RELAY_STATE_DB_PATH": str(tmp_path / "real.db"),
    }
    copied.cli(
        "send",
        "Mum",
        "-m",
        "hi",
        "--demo",
        IMESSAGE_DEMO_DIR=str(tmp_path / "demo"),
        RELAY_ALLOWED_RECIPIENTS="*",
        **real,
    )
    assert (list(tmp_path.glob("real*")), copied.outgoing()) == ([], 0)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("list", "Book Club"),
        ("read Alex --days 60 --include-calls", "facetime audio call"),
        ("recent family", "[message unsent]"),
        ("search cafe zurich", "Café Zürich"),
        ("search cafe --limt 5", None),
        ("search --unread", None),
        ("recent Alex Rivera -n 1", "Should I invite"),
        ("list --unread", "Priya Nair"),
        ("search ZURICH", "Café Zürich"),
        ("search -x", "No messages"),
        ("search-group alex priya", "Book Club"),
        ("contacts plumb", "Brightwater"),
        ("members family", "Maria Lopez"),
        ("edits 30", "edit_1"),
        ("attachment 18", "Total: $275"),
        ("calls --contact Mum --type phone", "missed"),
        ("context 24", "Thread of #24"),
        ("catch-up", "1 failed send"),
    ],
)
def test_reading_commands(story, command, shown):
    if shown is None:
        story.cli(*command.split(), status=2)
        return
    assert shown in story.cli(*command.split()).stdout
    assert isinstance(story.json(*command.split()), list | dict)


def test_saving_an_attachment(story, tmp_path):
    story.cli("attachment", 20, "-o", tmp_path / "lake.jpg")
    story.cli("attachment", 18, "-o", tmp_path / "quote.pdf")
    assert [(tmp_path / name).read_bytes()[:3] for name in ("lake.jpg", "quote.pdf")] == [b"\xff\xd8\xff", b"%PD"]
    assert "File exists" in story.cli("attachment", 20, "-o", tmp_path / "quote.pdf", status=1).stderr


def test_doctor_gives_cures_and_nothing_private(world):
    assert world.json("doctor")["ok"]
    world.behave(automation=False, accessibility=False)
    report = world.cli("doctor", status=1).stdout
    assert "FAIL  Sending texts and files" in report
    assert "Privacy & Security > Accessibility" in report
    assert not re.search(f"555|Archer|example.com|{TOKEN}|{world.home}", report)


def test_doctor_live(world):
    assert "only to you" in world.cli("doctor", "--live", ANN, "--yes", status=1).stderr
    world.cli("doctor", "--live", OWNER_ADDRESS, stdin="n\n", status=1)
    assert world.reached_mac() == []
    checks = world.json("doctor", "--live", OWNER_ADDRESS, "--yes")["checks"]
    assert [check["name"] for check in checks if check["ok"]] == [
        "text",
        "edit",
        "tapback",
        "remove tapback",
        "reply",
        "unsend",
        "file",
        "typing",
    ]
    assert OWNER_ADDRESS not in json.dumps(checks) + world.cli("allow").stdout


def test_the_service(world):
    for _ in range(2):
        world.cli("service", "install")
    job = plistlib.loads((world.home / "Library/LaunchAgents/local.imessage-hub.plist").read_bytes())
    assert (job["RunAtLoad"], job["KeepAlive"]) == (True, True)
    assert world.json("service", "status", status=1) == {
        "installed": True,
        "loaded": True,
        "running": False,
        "url": None,
        "pid": None,
    }
    world.command = lambda *_: job["ProgramArguments"]  # as launchd would
    api = world.start(**job["EnvironmentVariables"])
    del world.command
    assert world.json("service", "status")["url"] == api.url
    (world.state / "logs/service.log").write_text("one\ntwo\x1b\n")
    assert world.cli("service", "logs", "--lines", 1).stdout == "two\\u{1b}\n"
    world.cli("service", "uninstall")
    assert not world.json("service", "status")["installed"]


def test_a_list_does_not_call_a_file_on_disk_offloaded(world):
    world.store.add(world.ann, None, ANN, files={"map.jpg": b"x"})
    assert 'photo "map.jpg"]' in world.cli("list").stdout
    world.store.add(world.ann, None, ANN, files={"gone.jpg": None})
    assert '"gone.jpg", offloaded]' in world.cli("recent", ANN).stdout


def test_a_script_gets_only_the_secret(world):
    for command in (("token", "create", "bot"), ("webhook", "add", "http://127.0.0.1:9/", "--chat", "*")):
        done = world.cli(*command)
        assert len(done.stdout.split()) == 1
        assert done.stderr


@pytest.mark.parametrize(("message", "name"), [(18, "quote.jpg"), (18, "quote.M4A"), (20, "lake.m4a")])
def test_a_file_is_not_saved_under_an_ending_that_it_cannot_be_made(story, tmp_path, message, name):
    assert "cannot be made" in story.cli("attachment", message, "-o", tmp_path / name, status=2).stderr
    assert not (tmp_path / name).exists()
    story.cli("attachment", message, "-o", tmp_path / name, "--original")
    assert (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        (("Priya", "Nair", "hi"), 2, "in quotes"),
        (("--reply-to", "5", "yes"), 1, "or -m"),
        (("Priya Nair", "hi", "--at", "tomorrow"), 1, "--at is not"),
    ],
)
def test_a_mistyped_send_is_answered_in_the_commands_own_words(story, words, status, advice):
    assert advice in story.cli("send", *words, status=status).stderr


def test_a_grant_names_each_member_of_a_split_group_once(story):
    story.json("webhook", "add", "http://127.0.0.1:9/", "--chat", "Book Club")
    [rule] = story.json("webhook", "list")["rules"]
    assert rule["chats"] == ["group Book Club (Alex Rivera, Priya Nair, Jordan Lee)"]
