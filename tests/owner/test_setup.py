"""`imessage setup` and `imessage uninstall`."""

import json
import stat
import sys
import tomllib
from pathlib import Path

import pytest

from tests.world import BOB

PANE = "open x-apple.systempreferences:com.apple.preference.security?Privacy_"
CODEX, VSCODE = ".codex/config.toml", "Library/Application Support/Code/User/mcp.json"
CLAUDE = "Library/Application Support/Claude/claude_desktop_config.json"
TOML = """# mine
model = "o9"  # the best
notes = '''
[mcp_servers.imessage-demo]
'''

[mcp_servers.other]
args = [
  "a", # first
]
"""
JSONC = """// mine
{
\t"servers": { /* all of them */
\t\t"other": {"url": "http://127.0.0.1/a//b",}, // the best
\t},
\t"inputs": [],
}
"""


def put(world, name, text):
    path = world.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def connect(world, *clients, flags=(), **options):
    return world.cli("setup", "--yes", "--no-service", *(f"--client={one}" for one in clients), *flags, **options)


def read_until(process, words):
    seen = ""
    while words not in seen:
        letter = process.stdout.read(1)
        assert letter, seen
        seen += letter
    return seen


def answer(process, words, reply):
    seen = read_until(process, words)
    process.stdin.write(reply + "\n")
    process.stdin.flush()
    return seen


def test_setup_by_flags_leaves_other_settings_alone(world):
    cursor, gemini = world.home / ".cursor/mcp.json", world.home / ".gemini/settings.json"
    for path, text in (
        (cursor, '\ufeff{"theme": "dünkel", "mcpServers": {"other": {"command": "x"}}}'),
        (gemini, "{ not settings"),
    ):
        path.parent.mkdir()
        path.write_text(text)
    cursor.chmod(0o640)
    flags = ["setup", "--yes", "--allow", "(202) 555-0190", "--client", "cursor", "--client", "claude-desktop"]
    assert "do not confine" in world.cli(*flags).stdout
    settings = json.loads(cursor.read_bytes())
    assert (settings["theme"], settings["mcpServers"]["other"], stat.S_IMODE(cursor.stat().st_mode)) == (
        "dünkel",
        {"command": "x"},
        0o640,
    )
    assert settings["mcpServers"]["imessage-demo"]["args"][-2:] == ["--send", "ask"]
    assert "+12025550190" in world.cli("allow").stdout

    settings["mcpServers"]["imessage-demo"]["args"][-2:] = ["--send=allow", "--chat", "Ann"]
    cursor.write_text(json.dumps(settings))
    assert "left untouched" in world.cli(*flags, "--client", "gemini", "--send", "never", status=1).stderr
    assert json.loads(cursor.read_text())["mcpServers"]["imessage-demo"]["args"][-4:] == [
        "--send",
        "never",
        "--chat",
        "Ann",
    ]
    assert gemini.read_text() == "{ not settings"


def test_setup_asks_again_after_a_mistyped_name_and_never_for_an_account(world):
    world.store.chat("dee@example.com", account_id="ZZ-SECOND", account_login="E:second@example.com")
    cursor = put(world, ".cursor/mcp.json", "")
    done = world.cli("setup", stdin="n\nBobyb Bakr\nBobby, dee@example.com\ny\nallow\n")
    assert "Bobyb Bakr" in done.stderr
    stored = world.cli("allow", RELAY_ALLOWED_RECIPIENTS="").stdout
    assert (BOB in stored, "dee@example.com" in stored) == (True, True)
    assert json.loads(cursor.read_text())["mcpServers"]["imessage-demo"]["args"][-1] == "allow"
    assert not (world.state / ".env").exists()
    assert world.json("doctor")["ok"]
    assert "--yes" in world.cli("setup", status=1).stderr
    world.cli("setup", "--yes", "--allow", "Bobyb Bakr", status=1)


def test_messages_is_started_before_automation_is_asked_for(world):
    world.behave(running=[], automation_asked=False)
    assert "ok    Sending texts" in connect(world, flags=["--open-settings"]).stdout
    assert world.reached_mac() == ["open -g -b com.apple.MobileSMS", "prompt automation"]


def test_a_closed_messages_is_not_taken_for_a_missing_grant(world):
    world.behave(running=[])
    assert "FAIL" not in connect(world).stdout


def test_setup_reveals_the_binary_and_waits_until_the_grant_works(world):
    world.behave(accessibility=False)
    process = world.spawn("setup", "--no-service", "--open-settings", "--allow", BOB)
    assert "Drag" in answer(process, "or type skip", "")
    assert "does not work yet" in read_until(process, "or type skip")
    world.behave(accessibility=True)
    output = process.communicate("\n", timeout=60)[0]
    assert ("ok    Replies" in output, process.returncode) == (True, 0)
    assert world.reached_mac("open") == [f"{PANE}Accessibility", f"open -R {Path(sys.executable).resolve()}"]


def test_disk_access_is_judged_by_the_restarted_service_reading(world):
    world.start()
    world.store.close()
    away = world.database.rename(world.home / "away.db")
    process = world.spawn("setup", "--service", "--open-settings", "--allow", BOB)
    assert "FAIL  Reading messages" in read_until(process, "or type skip")
    away.rename(world.database)
    assert "ok    Reading messages" in process.communicate("\n", timeout=60)[0]
    assert world.reached_mac("open") == [f"{PANE}AllFiles", f"open -R {Path(sys.executable).resolve()}"]
    assert len(world.reached_mac("launchctl bootstrap")) == 2


def test_a_grant_can_be_skipped(world):
    world.behave(automation=False)
    world.cli("setup", stdin="n\ny\nskip\n\n")
    assert world.reached_mac("open") == [f"{PANE}Automation"]


def test_claude_desktop_must_be_quit_first(world):
    world.behave(running=["Messages", "Claude"])
    assert "Quit Claude Desktop" in connect(world, "claude-desktop", status=1).stderr
    assert not (world.home / CLAUDE).exists()
    process = world.spawn("setup", "--no-service", "--allow", BOB, "--client", "claude-desktop", "--send", "ask")
    read_until(process, "or type skip")
    world.behave(running=[])
    assert "Added to claude-desktop" in process.communicate("\n", timeout=60)[0]
    world.behave(running=["Claude"])
    assert "Quit Claude Desktop" in world.cli("uninstall", "--yes", status=1).stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_codex_and_vs_code_keep_every_other_byte(world, newline):
    before = {put(world, name, text.replace("\n", newline)): None for name, text in ((CODEX, TOML), (VSCODE, JSONC))}
    before = {path: path.read_bytes() for path in before}
    assert connect(world, "codex", "vscode", "gemini").stdout.count("trust") >= 2
    connect(world, "codex", "vscode", flags=["--send", "never"])
    entry = tomllib.loads((world.home / CODEX).read_text())["mcp_servers"]["imessage-demo"]
    assert (entry["args"][-2:], entry["env"]) == (["--send", "never"], {"IMESSAGE_DEMO_DIR": str(world.home)})
    code = (world.home / VSCODE).read_text()
    added = json.JSONDecoder().raw_decode(code.partition('"imessage-demo": ')[2])[0]
    assert added == {"type": "stdio", **entry}
    world.cli("uninstall", "--yes")
    assert {path: path.read_bytes() for path in before} == before
    assert not list(world.home.rglob("*.before-imessage-hub"))
    assert not (world.home / ".gemini").exists()


def test_what_the_owner_added_to_codex_later_stays(world):
    path = put(
        world,
        "elsewhere/config.toml",
        '[mcp_servers."imessage-demo"]\ncommand = "old#"  # why\nargs = ["mcp", "--chat", "Ann"]\nenabled = false\n'
        '[mcp_servers."imessage-demo".env]\nMINE = "1"\n# about tui\n[tui]\nx = 1\n',
    )
    connect(world, "codex", CODEX_HOME=str(path.parent))
    entry = tomllib.loads(path.read_text())["mcp_servers"]["imessage-demo"]
    assert (entry["enabled"], entry["env"]["MINE"], "Ann" in entry["args"]) == (False, "1", True)
    assert "# why" in path.read_text()
    world.cli("uninstall", "--yes", CODEX_HOME=str(path.parent))
    assert path.read_text() == "# about tui\n[tui]\nx = 1\n"


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("codex", CODEX, "model = "),
        ("codex", CODEX, 'mcp_servers.imessage-demo.command = "x"\n'),
        ("vscode", VSCODE, '{"servers": [1]}'),
        ("codex", CODEX, "mcp_servers = 1\n"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_untouched(world, client, name, text):
    path = put(world, name, text)
    assert "left untouched" in connect(world, client, status=1).stderr
    assert path.read_text() == text


def test_uninstall_keeps_state_unless_told(world):
    real = put(world, ".cursor/mcp.json", '{"mcpServers": {"imessage-hub": {"command": "x"}}}')
    world.cli("setup", "--yes", "--allow", "dee@example.com", "--client", "cursor")
    world.cli("uninstall", stdin="n\n", status=1)
    assert world.json("service", "status", status=1)["loaded"]
    world.cli("uninstall", "--yes")
    assert not any(world.json("service", "status", status=1).values())
    assert real.read_text() == '{"mcpServers": {"imessage-hub": {"command": "x"}}}'
    assert "dee@example.com" in world.cli("allow").stdout
    world.behave(patience=0.05)
    api = world.start()
    assert "still runs" in world.cli("uninstall", "--yes", "--delete-state", status=1).stderr
    api.process.terminate()
    api.process.wait()
    world.cli("uninstall", "--yes", "--delete-state")
    assert (world.state.exists(), world.database.exists()) == (False, True)


def test_a_state_folder_that_the_owner_chose_is_never_deleted(copied):
    mine = put(copied, "Documents/thesis.txt", "years of work")
    done = copied.cli("uninstall", "--yes", "--delete-state", status=1, IMESSAGE_MCP_DIR=str(mine.parent))
    assert ("yourself" in done.stderr, mine.exists()) == (True, True)
