"""Results that come in pages. A page says as data that it was cut, and how to go on."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, Literal, Self, TypeVar

from msgspec import Struct

from imessage_hub.core.errors import InvalidCursor
from imessage_hub.core.model import Call, Message, Position
from imessage_hub.operations.operation import Run

T = TypeVar("T")
_FOREIGN = "This cursor is not from this listing. Start again without it."


class Page(Struct, Generic[T], dict=True, omit_defaults=True):
    items: list[T]
    next_cursor: str | None = None
    problem: str | None = None
    """Why a source that it draws on, Contacts or the calls, could not be read in full."""
    read_as: str | None = None
    """What a partial or misspelt name, or a relation, was taken for."""

    @property
    def has_more(self) -> bool:
        return self.next_cursor is not None

    def fetch_with(self, fetch: Callable[[str], Any]) -> None:
        """The Python client sets the function that fetches the page after a cursor."""
        vars(self)["fetch"] = fetch

    def next_page(self) -> Self | None:
        page: Self | None = vars(self)["fetch"](self.next_cursor) if self.next_cursor else None
        return page

    def __iter__(self) -> Iterator[T]:
        """Through this page and all that follow."""
        page: Page[T] | None = self
        while page is not None:
            yield from page.items
            page = page.next_page()

    def __bool__(self) -> bool:
        return bool(self.items)


class Messages(Page[Message], dict=True, omit_defaults=True):
    """A tapback is an item of its own only when its target is not here."""

    order: Literal["date", "arrival", "given"] = "given"
    more: Literal["earlier", "later", "arrived", "ranked"] | None = None
    """Which messages the next page holds."""
    go_on: dict[str, int | str] = {}
    """Arguments that give the next page, by message id where that is possible."""
    is_latest_only: bool = False
    """Only the latest were asked for, so the page does not count as cut when there are earlier ones."""
    reaches_end: bool = False
    next_since_msg_id: int | None = None
    highest_msg_id: int | None = None
    """Set when since_msg_id was above every message, as it is after a restore."""
    ranked_only: int | None = None
    """Set when only this many of the newest matches were ranked."""
    total: int | None = None
    """How many messages match a search on all its pages, when that was asked for."""
    nearest: Sequence[str] | None = None
    """Set when an exact search found nothing: the archive's spellings that are closest."""
    has_unread_files: bool = False
    """Attachments are still being read, so a match inside one may be missing."""
    around: Sequence[Sequence[Message]] = ()
    """What `find` found, best first, each with the lines around it. Stretches that touch are merged."""
    calls: Sequence[Call] = ()
    waited_from: int | None = None
    other_chat_ids: Sequence[int] = ()
    """A direct chat's id names one row, and these hold the rest of that person's conversation."""

    @property
    def has_more(self) -> bool:
        return self.more is not None

    def __iter__(self) -> Iterator[Message]:
        """A loop does not run on into an earlier page, which would break the date order. `next_page` gives it."""
        return iter(self.items) if self.order == "date" and self.more == "earlier" else super().__iter__()


def cursor_at(run: Run, position: Position) -> str:
    """It names the database too, because positions mean nothing in another."""
    return f"{_database(run)}-{position[0]}-{position[1]}"


def position_of(run: Run, cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    found = re.fullmatch(rf"{_database(run)}-([0-9]{{1,19}})-([0-9]{{1,18}})", cursor)
    if not found or int(found[1]) >= 2**63:
        raise InvalidCursor(_FOREIGN, "cursor")
    return int(found[1]), int(found[2])


def offset_of(run: Run, cursor: str | None) -> int:
    date, offset = position_of(run, cursor) or (0, 0)
    if date:
        raise InvalidCursor(_FOREIGN, "cursor")
    return offset


def page_of(run: Run, items: Sequence[T], limit: int | None, cursor: str | None) -> Page[T]:
    """For a list that is cheap to make whole."""
    start = offset_of(run, cursor)
    end = start + (limit or len(items))
    return Page(list(items[start:end]), cursor_at(run, (0, end)) if len(items) > end else None)


def _database(run: Run) -> str:
    return f"c{zlib.crc32(run.view.reader.identity.encode()) % 36**4:x}"
