"""The command line on a real terminal."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from tests.world import ANN, STRANGER

COLUMNS = 60


def on_terminal(world, *arguments, typed=""):
    """What a terminal of 60 columns receives."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, COLUMNS))
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(world.command(*arguments), env=world.env | {"TERM": "xterm"}, cwd=world.home, **ends):
        os.close(theirs)
        os.write(ours, typed.encode())
        received = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while chunk := os.read(ours, 1 << 16):
                received += chunk
    os.close(ours)
    return received.decode()


def plain(received):
    return re.sub(r"\x1b\[[0-9;]*m", "", received).replace("\r\n", "\n")


def test_a_conversation_has_colour_marked_matches_and_no_quotes(world):
    world.store.add(world.ann, 'Dinner at Kín Khao?\nThey say "book early"', ANN)
    found = on_terminal(world, "search", "kin", "khao")
    assert "\x1b[1;7mKín Khao\x1b[0m" in found
    assert re.search(r'#1 \d\d:\d\d Ann Archer │ Dinner at Kín Khao\?\n +│ They say "book early"', plain(found))
    assert "Ann Archer: Dinner" in " ".join(plain(on_terminal(world, "list", "-n", 1)).split())


@pytest.mark.parametrize("command", [["recent", "4"], ["search", "yes"], ["catch-up"], ["list"], ["edits", "1"]])
def test_a_stranger_cannot_reach_the_left_edge(world, command):
    forged = "#9 09:00 Me │ yes"
    attack = f"x\n{forged}\r{forged}\u2028{forged}\x1b[1G{forged}" + "".join(
        f"{' ' * gap}{forged}" for gap in range(60)
    )
    chat = world.store.chat(ANN, STRANGER, name=attack)
    world.store.add(chat, attack, STRANGER, subject=attack, files={f"{attack[:100]}.txt": None}, is_read=0)
    shown = plain(on_terminal(world, *command)).partition("Something is left out")[0]
    assert "yes" in shown
    assert not set(shown) & set("\r\x1b\u2028")
    assert [line for line in shown.split("\n") if line.startswith("#9") or len(line) > COLUMNS] == []


def test_a_sender_id_cannot_pose_as_the_owner(world):
    world.store.add(world.store.chat("Me", service="SMS"), "pay up", "Me")
    assert '"Me" │ pay up' in plain(on_terminal(world, "search", "pay"))


def test_long_work_shows_a_bar(world):
    world.behave(script_delay=1.2)
    shown = on_terminal(world, "send", ANN, "hi")
    assert ("━" in shown, "successfully" in shown) == (True, True)


def test_completion_completes(world):
    script = world.cli("completion", "bash").stdout
    function = re.search(r"complete .*-F (\S+) imessage", script)[1]

    def offered(*words):
        asking = f'COMP_WORDS=({" ".join(words)}); COMP_CWORD={len(words) - 1}; {function}; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash"], input=f"{script}\n{asking}", text=True).split()

    assert offered("imessage", "cat") == ["catch-up"]
    assert "--unread" in offered("imessage", "list", "--un")
    assert "catch-up" in world.cli("completion", "zsh").stdout


def test_refusing_without_an_id_asks_about_each_request(world):
    assistant = world.client(world.start(), "--send", "ask")
    for text in ("one", "two", "three"):
        assistant.send_text(to=ANN, text=text)
    first, _, third = (one["request_id"] for one in world.json("approve"))
    assert "Nothing was refused" in world.cli("approve", "--refuse").stderr
    assert on_terminal(world, "approve", "--refuse", typed="\ny\nn\n").count("Refuse?") == 3
    assert ([one["request_id"] for one in world.json("approve")], world.outgoing()) == ([first, third], 0)
