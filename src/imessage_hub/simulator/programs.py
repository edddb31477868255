"""Stand-ins for the Mac's programs: `programs HOME NAME ARGUMENT...` behaves as NAME does."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from imessage_hub.simulator.behaviour import Behaviour, note
from imessage_hub.simulator.messages_app import deliver, in_background
from imessage_hub.simulator.store import ACCOUNT, SMS_ACCOUNT, Store, is_simulated

_HANG_SECONDS = 120


class _ScriptError(Exception):
    """An AppleScript error number, raised before any send began."""


def _destination(
    home: Path, behaviour: Behaviour, route: str, target: str, account: str, stand_in: str
) -> Callable[[Store], int]:
    if not behaviour.automation:
        raise _ScriptError(-1743)
    if route == "sms" and not behaviour.sms_forwarding:
        raise _ScriptError(-1719)
    with closing(Store(home)) as store:
        chat: int | None = store.value("SELECT ROWID FROM chat WHERE guid = ?", target)
        known_account = account == ACCOUNT or store.value("SELECT 1 FROM chat WHERE account_id = ?", account)
    if route == "chat" and chat and behaviour.fault != "forgotten_chat":
        return lambda _: chat
    address = stand_in if route == "chat" else target
    if not address or (route != "sms" and not known_account):
        raise _ScriptError(-1728)
    if route == "sms" or account == SMS_ACCOUNT:
        return lambda store: store.chat(address, service="SMS")
    return lambda store: store.chat(address, account_id=account)


def _send(home: Path, behaviour: Behaviour, chat_of: Callable[[Store], int], text: str, files: list[str]) -> None:
    time.sleep(_HANG_SECONDS if behaviour.fault == "hang_before" else behaviour.script_delay)
    in_background(home, lambda store: deliver(store, behaviour, chat_of, text, files))
    if behaviour.fault == "hang_after":
        time.sleep(_HANG_SECONDS)
    if behaviour.fault == "crash_after":
        sys.exit("execution error: Messages got an error (-10000)")


def osascript(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    script = sys.stdin.read()
    if arguments[:3] != ["-l", "AppleScript", "-"]:
        sys.exit("osascript: illegal option")
    if "display notification" in script:
        note(home, "notification")
        return
    if script != (Path(__file__).parent.parent / "macos/send.applescript").read_text():
        sys.exit("syntax error: the simulator knows only the constant script (-2741)")
    route, target, account, stand_in, text, *files = arguments[3:]
    try:
        chat_of = _destination(home, behaviour, route, target, account, stand_in)
    except _ScriptError as error:
        print(f"error 0 {error}")
        return
    note(home, f"osascript {route} {target}")
    _send(home, behaviour, chat_of, text, files)
    print("ok 1 0")


def imsg(home: Path, behaviour: Behaviour, arguments: list[str]) -> None:
    if {"-h", "--help", "-V", "--version"} & set(arguments):
        return  # even as a message's text
    options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    if arguments[0] == "status":
        print(json.dumps({"version": "0.14.2", "advanced_features": behaviour.imsg == "bridged"}))
    elif arguments[0] == "edit":
        note(home, "imsg edit" if behaviour.imsg == "bridged" else "imsg relaunched Messages")
        with closing(Store(home)) as store:
            if (
                (row := store.find(options["--message"]))
                and behaviour.imsg == "bridged"
                and behaviour.fault != "no_row"
            ):
                store.edit(row, options["--new-text"])
        print(json.dumps({"chatGuid": options["--chat"], "messageGuid": options["--message"], "queued": True}))
    else:
        route = "chat" if "--chat-guid" in options else "sms" if options["--service"] == "sms" else "address"
        target = options.get("--chat-guid") or options["--to"]
        try:
            chat_of = _destination(home, behaviour, route, target, ACCOUNT, "")
        except _ScriptError as error:
            print(f"send failed (not_started): AppleScript error {error}")
            sys.exit(1)
        note(home, f"imsg {route} {target}")
        _send(home, behaviour, chat_of, options.get("--text", ""), [options["--file"]] if "--file" in options else [])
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


def opener(home: Path, _: Behaviour, arguments: list[str]) -> None:
    note(home, f"open {arguments[0].partition('?ticket')[0]}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not is_simulated(folder):
        sys.exit("the simulator writes only to a chat.db that it created")
    program = {"osascript": osascript, "imsg": imsg, "launchctl": launchctl, "window": window, "open": opener}[
        sys.argv[2]
    ]
    program(folder, Behaviour.load(folder), sys.argv[3:])
