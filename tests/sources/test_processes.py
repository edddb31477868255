"""What is decrypted ends with its process, and servers keep to their own messages."""

import os
import pty
import signal
import subprocess

import pytest

import imessage_hub
from tests.sources.backups import PASSWORD
from tests.world import ANN, eventually


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("command", ["watch", "mcp"])
def test_a_signal_leaves_nothing(built, user, command, number):
    process = user.spawn(command, "--archive", built.folder / "encrypted")
    if command == "mcp":
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
        assert process.stdout.readline().startswith("{")
    eventually(lambda: any(len(list(folder.glob("*.db"))) > 1 for folder in user.opened()))
    process.send_signal(number)
    process.wait(10)
    assert not user.opened()


def test_a_kills_leftovers_go_at_the_next_start_and_a_live_process_keeps_its_own(built, user):
    process = user.spawn("watch", "--archive", built.folder / "encrypted")
    live = eventually(user.opened)
    imessage_hub.connect(archive=built.folder / "plain").close()
    assert user.opened() == live
    process.kill()
    process.wait()
    assert user.opened() == live
    imessage_hub.connect(archive=built.folder / "plain").close()
    assert not user.opened()


def test_servers_keep_apart_and_a_child_needs_no_password(built, user, tmp_path):
    archive = built.folder / "encrypted"
    user.store.add(user.ann, "my own picnic", ANN)
    user.start()
    password = tmp_path / "password"
    password.write_text(PASSWORD)
    served = user.start("--archive", archive, "--password-file", password)
    password.unlink()
    del user.env["IMESSAGE_ARCHIVE_PASSWORD_FILE"]
    for path, text in ((archive, "picnic on Sunday"), (None, "my own picnic")):
        with imessage_hub.connect(archive=path) as hub:
            assert [message.text for message in hub.search("picnic")] == [text]
    live = user.opened()
    user.cli("export", tmp_path / "out", "--attachments", "--archive", archive)
    assert list((tmp_path / "out").rglob("*notes.txt"))
    assert user.opened() == live != []
    served.process.terminate()
    served.process.wait(10)
    assert not user.opened()


def test_a_terminal_is_asked_for_the_password(built, user):
    del user.env["IMESSAGE_ARCHIVE_PASSWORD_FILE"]
    ours, theirs = pty.openpty()
    command = user.command("search", "picnic", "--json", "--archive", built.folder / "encrypted")
    pipes = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=user.env, start_new_session=True, **pipes) as process:
        assert process.stderr.read(8) == b"Password"
        os.write(ours, f"{PASSWORD}\n".encode())
        assert b"picnic on Sunday" in process.communicate(timeout=20)[0]
    os.close(ours)
    os.close(theirs)
