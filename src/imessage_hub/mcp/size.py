"""Keeping a result within what a client will take. Claude Code refuses one of over 25,000 tokens."""

from collections.abc import Iterator, Sequence

import stringzilla
from msgspec import Struct

from imessage_hub.core.model import Message
from imessage_hub.history.clipping import clip, clipped
from imessage_hub.operations.written import Written

MOST_TOKENS = 24_000

# No client names its tokenizer, so tokens are estimated from the kinds of bytes. The costs are set so that JSON,
# prose, random letters, base64, CJK and emoji all come out near or above four common tokenizers' counts.
_HUNDREDTHS = {
    b" acdehilmnorstu": 47,
    b"bfgjkpqvwxyz": 57,
    b"0123456789": 70,
    b'":,_': 15,  # in JSON they merge with their neighbours
}
_OTHER_BYTE = 90
_COSTS = bytes(next((cost for kind, cost in _HUNDREDTHS.items() if byte in kind), _OTHER_BYTE) for byte in range(256))


def excess(texts: Sequence[str]) -> float:
    """How many times too long these are; at most 1 if they fit."""
    data = "".join(texts).encode()
    if len(data) <= MOST_TOKENS:  # no token is shorter than a byte
        return 1
    return int(stringzilla.bytesum(data.translate(_COSTS))) / 100 / MOST_TOKENS


def shorten(result: object, longest: int, around: Sequence[str]) -> list[int]:
    """Clips every long text in a result. Returns the ids of the messages that were cut."""
    if isinstance(result, Written):
        result.text = clipped(result.text, longest)
    return [message.id for message in _messages_in(result) if clip(message, longest, around)]


def _messages_in(value: object) -> Iterator[Message]:
    if isinstance(value, Message):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _messages_in(item)
    elif isinstance(value, Struct):
        for field in value.__struct_fields__:
            yield from _messages_in(getattr(value, field))


def whole_text(message: Message) -> str:
    """All that clipping may have cut."""
    earlier = (revision.text for revision in message.revisions[-2::-1])
    cards = (*(message.app.lines() if message.app else ()), message.link.title if message.link else None)
    said = (message.text, message.subject, message.transcript, message.translation, *cards, *earlier)
    return "\n\n".join(filter(None, said))
