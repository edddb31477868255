"""The stand-ins for the Mac's programs, run as the drivers run them."""

import subprocess
import sys

import pytest

from tests.world import ANN, BOB, eventually


def stand_in(world, *arguments, script=""):
    command = [sys.executable, "-m", "imessage_hub.simulator.programs", world.home, *arguments]
    return subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)


def osascript(world, line, *arguments):
    script = f'on run argv\ntell application "Messages"\n{line}\nend tell\nend run'
    return stand_in(world, "osascript", "-l", "AppleScript", "-", *arguments, script=script)


def test_the_script_decides_who_gets_what(world, api):
    line = 'send (item 2 of argv) & "!" to (chat id (item 3 of argv))'
    assert osascript(world, line, world.guid(world.ann), "hi", world.guid(world.bob)).returncode == 0
    assert eventually(lambda: api.texts("read_messages", chat=BOB)) == ["hi!"]
    assert api.texts("read_messages", chat=ANN) == []


@pytest.mark.parametrize(("line", "words"), [("activate", "does not know"), ('send "hi" to "a text"', "-1700")])
def test_a_script_that_makes_no_sense_fails(world, line, words):
    done = osascript(world, line)
    assert (done.returncode, words in done.stderr, world.reached_mac()) == (1, True, [])


def test_launchctl_and_open_need_no_database(world):
    world.store.close()
    world.database.write_bytes(b"unreadable" * 100)
    assert stand_in(world, "launchctl", "bootstrap").returncode == 0
    assert stand_in(world, "open", "https://example.com/").returncode == 0
    assert world.reached_mac() == ["launchctl bootstrap", "open https://example.com/"]


@pytest.mark.parametrize("program", ["osascript", "imsg", "window"])
def test_what_writes_rows_refuses_a_database_that_the_simulator_did_not_create(world, program):
    world.store.db.execute("DELETE FROM _SqliteDatabaseProperties")
    done = stand_in(world, program)
    assert (done.returncode, "only to a chat.db that it created" in done.stderr) == (1, True)
