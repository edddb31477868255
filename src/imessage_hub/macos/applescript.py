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
FROM_STDIN = ("-l", "AppleScript", "-")
"""osascript's options for a script on standard input. After the lone "-", even a leading dash is data."""
_TIMED_OUT, _NO_SUCH_OBJECT, _NOT_AUTHORIZED = -1712, -1728, -1743
_CAUSES = {
    _NO_SUCH_OBJECT: "Messages does not know this conversation or account. Open it in Messages, and check the sign-in.",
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
    arguments = (*FROM_STDIN, order.route, order.target, order.account, order.stand_in, order.text, *order.files)
    try:
        script = SCRIPT.read_bytes()
        finished = run(mac.osascript, *arguments, stdin=script, timeout=_TIMEOUT * mac.patience, inherit=[lock])
    except OSError as error:
        return Outcome("not_started", f"osascript could not start ({error.strerror}).")
    # The script prints its verdict, whether the send had begun, and the error's number.
    result = re.fullmatch(rb"(ok|error) ([01]) (-?\d+)\s*", finished.output)
    if finished.code != 0 or result is None:
        how = "did not finish in time" if finished.code is None else "ended without a result"
        return Outcome("unknown", f"The script {how}.")
    if result[1] == b"ok":
        return DONE
    has_begun, number = result[2] == b"1", int(result[3])
    if has_begun:
        detail = f"Messages reported error {number} after the send began."
        return Outcome("unknown", detail, "" if number == _TIMED_OUT else "error")
    if number == _NOT_AUTHORIZED:
        return Outcome("not_started", cure("automation"), "permission")
    detail = f"{_CAUSES.get(number, 'Messages refused the order.')} (AppleScript error {number})"
    return Outcome("not_started", detail, "missing" if number == _NO_SUCH_OBJECT else "")


def notify(mac: Mac, title: str, text: str) -> None:
    """A macOS notification. The caller goes on whether or not it shows."""
    script = b"on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run\n"
    if mac.osascript:
        run(mac.osascript, *FROM_STDIN, title, text, stdin=script, timeout=5)
