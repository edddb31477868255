"""What a search asks for, and the one definition of what matches it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, get_args

import stringzilla
from msgspec import Struct

from imessage_hub.apple import queries, searchable
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Message, Position
from imessage_hub.core.text import fold
from imessage_hub.history.codes import PLACEHOLDER
from imessage_hub.history.search.domains import mentions_link

Mode = Literal["contains", "words", "exact"]
Has = Literal["attachment", "image", "link", "audio", "pdf", "document", "video"]
Order = Literal["recent", "relevance"]
KINDS: dict[str, int] = {has: getattr(searchable, has.upper()) for has in get_args(Has)}

MAX_QUERY = 20_000
_MAX_WORDS = 32
_ASCII_FOLDED = bytes(ord(fold(chr(code)) or " ") if code < 128 else code for code in range(256))
_ONLY_A_FILE = "\ufffc".encode()
_APART = b"\xff"
"""No UTF-8 has this byte."""
EDGE = b"\0"
"""Stands before and after each field, so that a match cannot span two and `exact` can find whole ones."""


def folded(utf8: bytes) -> bytes:
    if utf8.isascii():
        text = utf8.translate(_ASCII_FOLDED).strip()
        return text if text.find(b"  ") < 0 else b" ".join(text.split())
    return b"" if utf8 == _ONLY_A_FILE else fold(utf8.decode(errors="replace")).encode()


def all_folded(texts: Sequence[bytes]) -> list[bytes]:
    """The same as `folded` for each, and several times faster, because the ASCII ones are done in one piece."""
    whole = _APART.join([b"", *[text if text.isascii() else folded(text) for text in texts], b""])
    whole = whole.translate(_ASCII_FOLDED)
    for untidy, tidy in ((b"  ", b" "), (b" " + _APART, _APART), (_APART + b" ", _APART)):
        while stringzilla.find(whole, untidy) >= 0:
            whole = whole.replace(untidy, tidy)
    return whole.split(_APART)[1:-1]


def joined(text: bytes, words: Iterable[str]) -> bytes:
    """A message's entry: its folded text, then each of its other words that the text lacks."""
    return EDGE.join(dict.fromkeys((text, *[folded(word.encode()) for word in words])))


def as_seen(message: Message) -> tuple[bytes, int]:
    """Its entry and its kinds, as the caller sees them."""
    words, kinds = searchable.words_and_kinds(message)
    text = folded((message.text or "").encode())
    entry = joined(text, words)
    kinds |= searchable.LINK if mentions_link(text, entry) else 0
    if inside := [file.found_text for file in message.attachments if file.found_text]:
        entry = joined(entry, inside)
    if message.has_hidden_code:  # a letter of the placeholder must not confirm a letter of the code
        entry = entry.replace(PLACEHOLDER.encode(), _APART)
    return EDGE + entry + EDGE, kinds


def needles_for(text: str, mode: Mode) -> tuple[bytes, ...]:
    if len(text) > MAX_QUERY:
        raise BadArgument(f"A query is at most {MAX_QUERY:,} characters.", "q")
    if not text.strip():
        return ()
    wanted = fold(text.replace("\0", "\ufffd")).encode(errors="replace")
    if not wanted:
        raise BadArgument("The query holds only accents or invisible characters, which search ignores.", "q")
    if mode != "words":
        return (EDGE + wanted + EDGE if mode == "exact" else wanted,)
    words = sorted(set(wanted.split()), key=lambda word: (-len(word), word))  # long words are rare: try them first
    if len(words) > _MAX_WORDS:
        raise BadArgument(f"Mode words takes at most {_MAX_WORDS} words. Use contains for a long passage.", "q")
    return tuple(words)


class Query(Struct, frozen=True):
    needles: tuple[bytes, ...] = ()
    chats: Collection[int] | None = None
    senders: Collection[int] | None = None
    """As `searchable` numbers them."""
    kinds: int = 0
    after: Position = queries.BEGINNING
    before: Position = queries.END
    ids: range | None = None

    @property
    def may_match_a_code(self) -> bool:
        """Besides words, `has=link` can: a bare domain that holds a code is no link once that is hidden."""
        return bool(self.needles or self.kinds & searchable.LINK)

    def filters(self) -> list[tuple[str, Collection[int]]]:
        """Each of a segment's columns that it narrows, with the numbers that pass."""
        columns = (("chats", self.chats), ("senders", self.senders))
        return [(column, numbers) for column, numbers in columns if numbers is not None]

    def matches(self, message: Message) -> bool:
        """On the message as the caller sees it now: the index may be stale, and knows the hidden codes."""
        if not self.after < (message.date, message.id) < self.before:
            return False
        if len(self.needles) == 1 and not self.kinds and _in_text(self.needles[0], message.text or ""):
            return True
        entry, kinds = as_seen(message)
        return all(needle in entry for needle in self.needles) and kinds & self.kinds == self.kinds


def _in_text(needle: bytes, text: str) -> bool:
    """Most hits are in the text itself, which is several times quicker to check than the whole entry."""
    word = needle.decode()
    return PLACEHOLDER not in text and ((needle.isascii() and word in text.lower()) or word in fold(text))
