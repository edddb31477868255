"""Stand-ins for the Mac's programs: `programs HOME NAME ARGUMENT...` behaves as NAME does."""

import json
import os
import re
import sys
import time
from contextlib import closing
from pathlib import Path

from msgspec import structs

from imessage_hub.simulator.behaviour import Behaviour, note
from imessage_hub.simulator.interpreter import Interpreter
from imessage_hub.simulator.messages_app import deliver, in_background
from imessage_hub.simulator.scripting import Order, ScriptedMessages, ScriptError
from imessage_hub.simulator.store import Store, is_simulated

_HANG_SECONDS = 120


def _send(home: Path, behaviour: Behaviour, program: str, order: Order) -> None:
    note(home, f"{program} {order.to.route} {order.to.target}")
    time.sleep(_HANG_SECONDS if behaviour.fault == "hang_before" else behaviour.script_delay)
    in_background(home, lambda store: deliver(store, behaviour, order.to.chat_in, order.text, order.files))
    if behaviour.fault == "hang_after":
        time.sleep(_HANG_SECONDS)
    if behaviour.fault == "crash_after":
        sys.exit("execution error: Messages got an error (-10000)")


def _dialog(home: Path, behaviour: Behaviour, script: str, words: str) -> None:
    """Prints the button, whether it gave up, and the seconds that passed."""
    act, *later = behaviour.dialogs or [""]
    structs.replace(behaviour, dialogs=later).save(home)
    note(home, f"dialog {json.dumps(words)} {os.getpid()}")
    time.sleep(_HANG_SECONDS if act == "wait" else 0)
    button, default = act.removeprefix("hastily "), re.search(r'default button "(.*?)"', script)
    button = default[1] if button == "Return" and default else button
    is_there = re.search(rf'buttons {{[^}}]*"{button}"', script)
    print(f"{button}|false|{1 if act.startswith('hastily') else 5}" if is_there else "|true|120")


def osascript(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    script = sys.stdin.read()
    if arguments[:3] != ["-l", "AppleScript", "-"]:
        sys.exit("osascript: illegal option")
    if "display dialog" in script:
        _dialog(home, behaviour, script, arguments[3])
        return
    if "display notification" in script:
        note(home, "notification")
        return
    messages = ScriptedMessages(home, behaviour)
    try:
        result = Interpreter(messages).run(script, arguments[3:])
    except (ScriptError, SyntaxError) as error:
        sys.exit(f"execution error: {error}")
    finally:
        for order in messages.orders:
            _send(home, behaviour, "osascript", order)
    print(result)


def imsg(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    if {"-h", "--help", "-V", "--version"} & set(arguments):
        return  # The real imsg takes these for options even when they are a message's text.
    options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    if arguments[0] == "status":
        print(json.dumps({"version": "0.14.2", "advanced_features": behaviour.imsg == "bridged"}))
    elif arguments[0] == "edit":
        note(home, "imsg edit" if behaviour.imsg == "bridged" else "imsg relaunched Messages")
        with closing(Store(home)) as store:
            row = store.find(options["--message"])
            if row and behaviour.imsg == "bridged" and behaviour.fault != "no_row":
                store.edit(row, options["--new-text"])
        print(json.dumps({"chatGuid": options["--chat"], "messageGuid": options["--message"], "queued": True}))
    else:
        messages = ScriptedMessages(home, behaviour)
        try:
            if "--chat-guid" in options:
                to = messages.chat(options["--chat-guid"])
            else:
                account = messages.sms_account() if options["--service"] == "sms" else messages.imessage_account()
                to = messages.participant(options["--to"], account)
        except ScriptError as error:
            print(f"send failed (not_started): AppleScript error {error}")
            sys.exit(1)
        files = [options["--file"]] if "--file" in options else []
        _send(home, behaviour, "imsg", Order(to, options.get("--text", ""), files))
        print(json.dumps({"status": "sent"}))


def launchctl(home: Path, _: Behaviour, arguments: list[str]) -> None:
    """Remembers what is loaded, and runs nothing."""
    loaded = home / "launchd-loaded"
    note(home, f"launchctl {arguments[0]}")
    if loaded.exists() == (arguments[0] == "bootstrap"):
        sys.exit("Bootstrap failed: 5" if loaded.exists() else "Could not find service")
    if arguments[0] == "bootstrap":
        loaded.touch()
    elif arguments[0] == "bootout":
        loaded.unlink()


def window(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    from imessage_hub.macos.window.driver import main
    from imessage_hub.simulator.desktop import SimulatedDesktop

    desktop = SimulatedDesktop(home, behaviour)
    main(desktop, arguments)
    sys.stdout.flush()
    desktop.finish(lambda work: in_background(home, work))


def opener(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    note(home, f"open {' '.join(arguments).partition('?ticket')[0]}")
    if arguments[-2:] == ["-b", "com.apple.MobileSMS"] and "Messages" not in behaviour.running:
        structs.replace(behaviour, running=[*behaviour.running, "Messages"]).save(home)


def pgrep(_: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    sys.exit(0 if arguments[-1] in behaviour.running else 1)


_WRITE_ROWS = {"osascript": osascript, "imsg": imsg, "window": window}
# A terminal without Full Disk Access can run these, so their stand-ins never open chat.db.
_NEED_NO_DATABASE = {"launchctl": launchctl, "open": opener, "pgrep": pgrep}

if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    if name in _WRITE_ROWS and not is_simulated(folder):
        sys.exit("the simulator writes only to a chat.db that it created")
    (_WRITE_ROWS | _NEED_NO_DATABASE)[name](folder, Behaviour.load(folder), sys.argv[3:])
