"""Messages can store one send as two rows, its text and then its link preview. They read as one."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.model import Message, Position
from imessage_hub.history.archive import View

_URL = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
_LONGEST_RUN, _MOST_REMEMBERED = 8, 2000
SPLIT_WITHIN = clock.MINUTE


def first_url(text: str | None) -> str | None:
    found = _URL.search(text) if text and "://" in text else None
    return found[0] if found else None


def previews_of(view: View, root: Message) -> list[Message]:
    """The preview rows that follow this text directly and bring no link of their own."""
    if not first_url(root.text):
        return []
    return list(takewhile(lambda row: _belongs(row, root), _same_sender(view, root, newest_first=False)))


def root_of(view: View, preview: Message) -> Message | None:
    """The text that this row was split from, if it was."""
    if not preview.is_preview:
        return None
    run, root = [preview], None
    for row in _same_sender(view, preview, newest_first=True):
        if first_url(row.text) and all(_belongs(later, row) for later in run):
            root = row
        if not row.is_preview:
            break
        run.append(row)
    return root


def is_split(view: View, preview: Position, chat: int) -> bool:
    """As `root_of`, for a row that was not read. Most previews follow no link, and then need not be."""
    if queries.beside_link(view.reader, chat, preview, earlier=True) is None:
        return False
    return any(root_of(view, row) for row in view.load_as_stored([preview[1]], [chat]))


def _belongs(row: Message, root: Message) -> bool:
    if not row.is_preview:
        return False
    urls = [first_url(row.text), *((row.link.original_url, row.link.url) if row.link else ())]
    own = {_plain(url) for url in urls if url}
    # A link sent alone is a preview row too; the same link sent again is another message.
    is_same_send = not root.is_preview and row.date - root.date < SPLIT_WITHIN
    return not own or (is_same_send and not own.isdisjoint(map(_plain, _URL.findall(root.text or ""))))


def _plain(url: str) -> str:
    return url.lower().partition("://")[2].rstrip("/.,;:!?)]'’”…")


def note_neighbours(view: View, places: list[Position], rows: list[Message], *, newest_first: bool) -> None:
    """Takes rows that follow each other in one chat, so that none of them is read again as another's neighbour."""
    if len(rows) != len(places):  # some could not be read, so the others may not be neighbours
        return
    for at, (one, other) in enumerate(pairwise(rows)):
        if one.is_preview or other.is_preview:
            view.neighbours[places[at], one.chat.id, newest_first] = places[at + 1], other
            view.neighbours[places[at + 1], one.chat.id, not newest_first] = places[at], one


def _same_sender(view: View, start: Message, *, newest_first: bool) -> Iterator[Message]:
    # A row's place in its chat need not have the row's own date, so stepping by that date could meet it again.
    place = start.position
    for _ in range(_LONGEST_RUN):
        place, row = _neighbour(view, place, start.chat.id, newest_first=newest_first)
        if row is None or row.sender_key != start.sender_key:
            return
        yield row


def _neighbour(view: View, place: Position, chat: int, *, newest_first: bool) -> tuple[Position, Message | None]:
    key = place, chat, newest_first
    if key not in view.neighbours:
        if len(view.neighbours) > _MOST_REMEMBERED:
            view.neighbours.clear()
        found = queries.beside_link(view.reader, chat, place, earlier=newest_first)
        rows = view.load([found[1]], [chat]) if found else ()
        view.neighbours[key] = found or place, next(iter(rows), None)
    return view.neighbours[key]
