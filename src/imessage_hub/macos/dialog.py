"""Asking the owner in a dialog on the Mac."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from imessage_hub.macos.applescript import FROM_STDIN
from imessage_hub.macos.system import Mac, run

SCRIPT = Path(__file__).with_name("dialog.applescript")
Answer = Literal["send", "refuse", "console"]
_BUTTONS: dict[bytes, Answer] = {b"Send": "send", b"Refuse": "refuse", b"Open in console": "console"}
_TOO_SOON = 2
"""The script counts whole seconds, so only a count of 2 proves that a full second passed before the click."""
_TRIES, _TIMEOUT = 3, 130


def ask(mac: Mac, words: str, is_wanted: Callable[[], bool]) -> Answer | None:
    """None without an answer. A click in the first moment was meant for another window, so the dialog comes again."""
    for _ in range(_TRIES):
        if mac.osascript is None or not is_wanted():
            break
        script = SCRIPT.read_bytes()
        finished = run(mac.osascript, *FROM_STDIN, words, stdin=script, timeout=_TIMEOUT, is_wanted=is_wanted)
        # A timeout exits with 0 too.
        pressed = re.fullmatch(rb"(Send|Refuse|Open in console)\|false\|(\d+)\s*", finished.output)
        if finished.code != 0 or pressed is None:
            break
        if int(pressed[2]) >= _TOO_SOON:
            return _BUTTONS[pressed[1]]
    return None
