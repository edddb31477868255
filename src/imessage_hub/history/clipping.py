"""Shortening a message so that it fits a budget. Each cut leaves a mark that counts what is missing."""

from collections.abc import Sequence

from imessage_hub.core.model import Message
from imessage_hub.core.text import matches_in


def clip(message: Message, longest: int, around: Sequence[str] = ()) -> bool:
    """Keeps `longest` characters of each text, near the first of the words `around`. Returns whether it cut."""
    was_cut = False

    def shorten(holder: object, *fields: str) -> None:
        nonlocal was_cut
        for field in fields:
            if len(text := getattr(holder, field) or "") > longest:
                was_cut = True
                setattr(holder, field, clipped(text, longest, around))

    if len(message.text or "") > longest:  # its parts and styles would repeat all of it
        message.parts, message.styles, message.mentions = None, (), message.mentions[:20]
    shorten(message, "text", "subject", "translation", "transcript")
    for revision in message.revisions:
        shorten(revision, "text")
    for file in message.attachments:
        shorten(file, "transcript", "description")
    for card in filter(None, (message.shown_link, message.app)):
        shorten(card, *card.__struct_fields__)
    for option in message.poll.options if message.poll else ():
        shorten(option, "text")
    return was_cut


def clipped(text: str, longest: int, around: Sequence[str] = ()) -> str:
    first_match = min((start for start, _ in matches_in(text, around)), default=0) if around else 0
    start = max(0, first_match - longest // 2)
    rest = len(text) - start - longest
    opening, closing = f"(+{start} characters) …" * bool(start), f"… (+{rest} characters)" * (rest > 0)
    return opening + text[start : start + longest] + closing
