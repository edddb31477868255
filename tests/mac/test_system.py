"""What we assume of macOS, tried on a real one. None of it needs an Apple account."""

import os
import plistlib
import subprocess
import sys
import uuid
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from imessage_hub.apple import store
from tests.world import ANN, eventually

pytestmark = pytest.mark.mac


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def test_messages_dictionary_has_the_words_of_our_script():
    terms = {
        (node.tag, node.get("name"))
        for node in ElementTree.fromstring(output("sdef", "/System/Applications/Messages.app")).iter()
    }
    assert terms >= {("class", "account"), ("class", "chat"), ("class", "participant"), ("command", "send")}
    assert terms >= {("property", "service type"), ("enumerator", "iMessage"), ("enumerator", "SMS")}


def test_apples_sqlite_opens_a_cleanly_closed_database(copied):
    """The system's Python links it. That one is too old for the package, so it runs the one module by itself."""
    copied.store.add(copied.ann, "hi", ANN)
    copied.store.close()
    script = "import pathlib, runpy, sys; db = runpy.run_path(sys.argv[1])['connect'](pathlib.Path(sys.argv[2]));"
    script += "print(*db.execute('SELECT count(*) FROM message').fetchone())"
    assert output("/usr/bin/python3", "-c", script, store.__file__, copied.database) == "1\n"


def test_kqueue_sees_a_write_to_the_log(world):
    import select

    from imessage_hub.feed.file_events import _Source

    source = _Source()
    source.arm(world.database)
    assert not select.select([source], [], [], 0)[0]
    world.store.add(world.ann, "hi", ANN)
    assert select.select([source], [], [], 5)[0]
    source.drain()
    source.close()


def test_launchd_starts_an_agent_in_the_login_session(tmp_path):
    label, domain, sign = f"imessage-hub.test.{uuid.uuid4().hex}", f"gui/{os.getuid()}", tmp_path / "ran"
    program = [sys.executable, "-c", f"import imessage_hub.cli.main; open({str(sign)!r}, 'w')"]
    (tmp_path / "agent.plist").write_bytes(
        plistlib.dumps({"Label": label, "ProgramArguments": program, "RunAtLoad": True})
    )
    output("/bin/launchctl", "bootstrap", domain, tmp_path / "agent.plist")
    try:
        eventually(sign.exists, 60)
        assert label in output("/bin/launchctl", "print", f"{domain}/{label}")
    finally:
        output("/bin/launchctl", "bootout", f"{domain}/{label}")


def test_each_pyobjc_call_runs(tmp_path):
    """The only keys that it presses go to a child of its own."""
    from imessage_hub.macos.window import pyobjc
    from imessage_hub.macos.window.desktop import Unanswered, V

    desktop = pyobjc.MacDesktop()
    assert {desktop.is_trusted(), desktop.is_locked()} <= {True, False}
    assert desktop.automation_status() in (0, -600, -1743, -1744)
    assert desktop.idle_seconds() >= 0

    saved, changes = desktop.clipboard(), desktop.clipboard_changes()
    desktop.copy_file(str(tmp_path))
    assert ("public.file-url" in desktop.clipboard()[0], desktop.clipboard_changes() > changes) == (True, True)
    desktop.restore_clipboard(saved)
    assert [set(item) for item in desktop.clipboard()] == [set(item) for item in saved]

    desktop.open_url("imessage:open?address=nobody@example.com")
    desktop.sleep(5)
    desktop.unhide()
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as child:
        element = desktop.application() or pyobjc.ApplicationServices.AXUIElementCreateApplication(child.pid)
        for call in (
            lambda: desktop.get(element, "AXRole"),
            lambda: desktop.actions(element),
            lambda: desktop.set(element, "AXNoSuchAttribute", 1),
            lambda: desktop.perform(element, "AXNoSuchAction"),
        ):
            with suppress(Unanswered):
                call()
        desktop._pid = child.pid
        desktop.press(V, command=True)


def test_the_dialogs_script_compiles(tmp_path):
    from imessage_hub.macos.dialog import SCRIPT

    output("osacompile", "-o", tmp_path / "dialog.scpt", SCRIPT)
    assert (tmp_path / "dialog.scpt").stat().st_size
