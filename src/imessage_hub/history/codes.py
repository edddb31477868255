"""Hiding one-time codes, so that a program that reads messages cannot take over accounts."""

import re
from collections.abc import Callable

from imessage_hub.core.addresses import is_machine
from imessage_hub.core.model import Message

PLACEHOLDER = "[code hidden]"

# 123456, 123-456, 12 34 56, G-123456 or X7K2PQ; not a price, a date, a time or a phone number.
_CODE = r"""(?x)
    (?<![\dA-Za-z$€£¥]) (?<![0-9][-.,:/])
    (?: \d{3,4}[-\s]\d{3,4} | \d{2}(?:[-\s]\d{2}){2,3} | \d(?:\s\d){3,7} | \d{4,10}
      | (?=[A-Z-]{0,9}[0-9]) (?: [A-Z0-9]{3,5}-[A-Z0-9]{3,5} | [A-Z0-9]{5,10} )
      | (?=[A-Za-z]{0,7}[0-9][A-Za-z]{0,6}[0-9]) [A-Za-z0-9]{6,8}
      | (?=[A-Z]{0,5}[B-DF-HJ-NP-TV-XZ]{4}) [A-Z]{6,8} )
    (?![\dA-Za-z]) (?![-.,:/][0-9])
  | (?<![\d$€£¥.,/-]) \d{6} (?=/)
"""
_MAX_MARKED = 20


def hide_codes(message: Message) -> None:
    """Those that Messages marked, and whatever looks like one from a short-code sender."""
    from_machine = not message.from_me and message.handle is not None and is_machine(message.handle.key)
    if not from_machine and not message.codes:
        return
    marked = sorted(set(message.codes), key=len, reverse=True)[:_MAX_MARKED]
    message.codes = ()
    marked_pattern = "|".join(map(re.escape, marked))

    def hide(text: str) -> str:
        text = re.sub(marked_pattern, PLACEHOLDER, text) if marked else text
        return re.sub(_CODE, PLACEHOLDER, text) if from_machine else text

    _rewrite(message, hide, "text", "subject", "transcript", "translation")
    for piece in (*(message.parts or ()), *message.revisions, *message.mentions, *message.styles):
        _rewrite(piece, hide, "text")
    for file in message.attachments:
        _rewrite(file, hide, "transcript")
    for card in filter(None, (message.link, message.app)):
        _rewrite(card, hide, *card.__struct_fields__)


def _rewrite(holder: object, hide: Callable[[str], str], *fields: str) -> None:
    for field in fields:
        if text := getattr(holder, field):
            setattr(holder, field, hide(text))
