"""What the export asks of a file format. A message is one line, by which a later run knows it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from imessage_hub.core.model import Chat, Message

Line = tuple[str, bytes]
"""A message's UTC timestamp (`clock.utc_iso`, or empty), by which lines sort, and its line with the newline."""


class Copy(Struct):
    """Where an attachment can be had. In an export, paths are relative to its folder, and not yet quoted."""

    original: str
    playable: str | None = None
    """A JPEG or M4A, if a browser cannot show the original."""
    film: str | None = None
    """A Live Photo's film."""


class Stretch(Struct):
    """A page, or a whole conversation."""

    messages: int
    first: str
    last: str
    """Timestamps, as in a `Line`."""


class Listed(Struct):
    title: str
    folder: str
    is_group: bool
    pages: list[Stretch]
    """Page n, from 1, is `<folder>/<n>.html`."""


class Style(Protocol):
    suffix: str

    def line(self, message: Message, copies: Mapping[str, Copy]) -> Line:
        """`copies` are by attachment GUID, and lack the files that were not copied."""

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        """The timestamp and GUID in a line of any release; None for a heading. ValueError if no export wrote it."""

    def as_deleted(self, line: bytes) -> bytes:
        """Marked as gone from Messages. A second marking changes nothing."""

    def merged(self, saved: bytes, current: bytes) -> bytes:
        """For two lines of one message that differ: the current one, with any link preview or copy that it has lost."""

    def names_in(self, line: bytes) -> Mapping[str, str]:
        """By address, the contacts' names that a line or a heading of any release holds."""

    def heading(self, chat: Chat) -> bytes:
        """What a conversation's one file starts with."""

    def body(self, lines: Iterable[Line]) -> Iterable[bytes]:
        """The lines, with headings before them. It may begin at the start of any local day."""


@runtime_checkable
class PagedStyle(Style, Protocol):
    """A conversation is a folder of numbered pages, one level below the export's."""

    def page(self, chat: Chat, number: int, lines: Sequence[Line], *, is_last: bool) -> bytes:
        """A whole page. `recognise` gives None for all of its lines but the messages."""

    def periods(self, listed: Listed) -> bytes:
        """The `index.html` of a conversation's folder."""

    def front(self, conversations: Sequence[Listed]) -> Mapping[str, bytes]:
        """By name, the files of the export's own folder: `index.html` and the style sheet."""
