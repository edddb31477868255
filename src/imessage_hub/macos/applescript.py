"""Sending with one constant AppleScript. Whatever the caller wrote reaches it only as arguments."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from imessage_hub.macos.outcome import DONE, NO_MESSAGES, Outcome
from imessage_hub.macos.permissions import cure
from imessage_hub.macos.system import Mac, run

SCRIPT = Path(__file__).with_name("send.applescript")
_TIMEOUT = 30
_TIMED_OUT, _NO_SUCH_OBJECT = -1712, -1728
_NO_DESTINATION = "Messages does not know this conversation or account. Open it in Messages, and check the sign-in."
_CAUSES = {
    _NO_SUCH_OBJECT: _NO_DESTINATION,
    -1719: "Messages has no account for this service. Open it and sign in.",
    _TIMED_OUT: "Messages did not answer. Look for a permission prompt on the Mac.",
    -600: "Messages is not running. Log in on the Mac and open it.",
    -609: "Messages quit. Open it again.",
}


class Order(Struct):
    route: Literal["chat", "address", "sms"]
    target: str
    """A chat's stored GUID, never a rewritten one; or an address."""
    account: str
    """An account's id, `sms`, or empty for Messages' live iMessage account."""
    stand_in: str
    """A direct chat's participant, for when Messages has forgotten the chat."""
    text: str
    files: Sequence[str]


def send(mac: Mac, order: Order, lock: int) -> Outcome:
    if mac.osascript is None:
        return NO_MESSAGES
    # After the lone "-", even a leading dash is data.
    arguments = ("-l", "AppleScript", "-", order.route, order.target, order.account, order.stand_in, order.text)
    try:
        finished = run(
            mac.osascript,
            *arguments,
            *order.files,
            stdin=SCRIPT.read_bytes(),
            timeout=_TIMEOUT * mac.patience,
            inherit=[lock],
        )
    except OSError as error:
        return Outcome("not_started", f"osascript could not start ({error.strerror}).")
    result = re.fullmatch(rb"(ok|error) ([01]) (-?\d+)\s*", finished.output)
    if finished.code != 0 or result is None:
        how = "did not finish in time" if finished.code is None else "ended without a result"
        return Outcome("unknown", f"The script {how}.")
    if result[1] == b"ok":
        return DONE
    number = int(result[3])
    if result[2] == b"1":
        return Outcome(
            "unknown",
            f"Messages reported error {number} after the send began.",
            "error" if number != _TIMED_OUT else "",
        )
    if number == -1743:
        return Outcome("not_started", cure("automation"), "permission")
    return Outcome(
        "not_started",
        f"{_CAUSES.get(number, 'Messages refused the order.')} (AppleScript error {number})",
        "missing" if number == _NO_SUCH_OBJECT else "",
    )


def notify(mac: Mac, title: str, text: str) -> None:
    """A macOS notification. The caller goes on whether or not it shows."""
    script = b"on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run\n"
    if mac.osascript:
        run(mac.osascript, "-l", "AppleScript", "-", title, text, stdin=script, timeout=5)
