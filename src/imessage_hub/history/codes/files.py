"""One-time codes in the text of an attachment, which may be far longer than a message."""

import re
from collections.abc import Collection

from imessage_hub.core.model import Message
from imessage_hub.history.codes import PLACEHOLDER, texts_of
from imessage_hub.history.codes.finding import secrets_in

_WINDOW, _OVERLAP = 1000, 250
"""The rules weigh a text as a whole, so a long one is judged in stretches of a message's length."""
_MOST_CODES = 500
_BLANK = "\ufffe"


def codes_in(text: str) -> set[str]:
    starts = range(0, max(1, len(text) - _OVERLAP), _WINDOW)
    return {code for at in starts for code in secrets_in(text[at : at + _WINDOW + _OVERLAP].strip(), machine=False)}


def codes_beside(stored: Message, text: str) -> set[str]:
    """The codes of the file's message, and those in the file that the message or its sender gives away."""
    said = "\n".join(texts_of(stored))[:_WINDOW]
    machine = not stored.from_me and stored.handle is not None and stored.handle.is_machine
    if not said and not machine:
        return set(stored.codes)
    together = f"{said}\n{text[:_WINDOW]}".strip()
    return {*stored.codes, *secrets_in(said, machine=machine), *secrets_in(together, machine=machine)}


def without_codes(text: str, codes: Collection[str], start: int = 0, end: int | None = None) -> str:
    """A stretch of the text. A code that crosses its edge is hidden too."""
    if len(codes) > _MOST_CODES:
        return PLACEHOLDER
    if not codes:
        return text[start:end]
    longest_first = sorted(codes, key=len, reverse=True)
    pattern = "|".join(rf"(?<!\d){code}(?!\d)" if code.isdecimal() else re.escape(code) for code in longest_first)
    blanked = re.sub(pattern, lambda code: _BLANK * len(code[0]), text)
    return re.sub(f"{_BLANK}+", PLACEHOLDER, blanked[start:end])
