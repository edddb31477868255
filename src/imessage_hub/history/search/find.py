"""Searching: candidates from the index, each read again from chat.db through the caller's grant."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import structs

from imessage_hub.apple import queries, searchable
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Excerpt, Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.details import complete
from imessage_hub.history.files.found import keep_matches, load_with_text
from imessage_hub.history.links import previews_of, root_of
from imessage_hub.history.naming import find_addresses
from imessage_hub.history.search.query import EDGE, KINDS, Has, Mode, Query, needles_for
from imessage_hub.history.timeline import Arrivals

if TYPE_CHECKING:
    from imessage_hub.history.search.index import SearchIndex


def build_query(
    view: View,
    text: str,
    *,
    mode: Mode = "contains",
    chats: Iterable[int] | None = None,
    sender: str | None = None,
    has: Has | None = None,
    start: int | None = None,
    end: int | None = None,
    may_be_empty: bool = False,
) -> Query:
    senders = None
    if sender is not None and sender.lower() in ("me", "myself"):
        senders = [searchable.ME]
    elif sender is not None:
        keys = find_addresses(view, sender, guess=True)
        senders = [handle + 1 for key in keys for handle in view.directory.tables.find("handle", key)]
    needles = needles_for(text, mode)
    if not needles and not may_be_empty and all(value is None for value in (chats, sender, has, start, end)):
        raise BadArgument("Give words to search for, or narrow by chat, sender, from, to or has.", "q")
    after, before = queries.between(start, end)
    within = view.scope if chats is None else frozenset(filter(view.sees, chats))
    return Query(needles, within, senders, KINDS[has] if has else 0, after, before)


def newest(view: View, index: "SearchIndex", query: Query, limit: int, before: Position = queries.END) -> Excerpt:
    places = index.candidates(view, structs.replace(query, before=min(before, query.before)))
    found = list(islice(confirmed(view, query, places, limit + 1), limit + 1))
    messages = [message for _, message in found[:limit]]
    complete(view, messages)
    return Excerpt(messages, len(found) > limit, found[len(messages) - 1][0] if messages else None)


def arrived_after(view: View, index: "SearchIndex", query: Query, since: int, limit: int) -> Arrivals:
    """The first matches above a poller's cursor, so that moving the cursor skips none."""
    highest = view.settled_up_to()
    found: list[tuple[Position, Message]] = []
    low, width = since + 1, 1024
    while low <= highest and len(found) <= limit:
        window = structs.replace(query, ids=range(low, min(low + width, highest + 1)))
        places = sorted(index.candidates(view, window), key=lambda place: place[1])
        found += islice(confirmed(view, window, iter(places), limit + 1), limit + 1)
        low, width = low + width, width * 4
    messages = sorted((message for _, message in found[:limit]), key=lambda row: row.position, reverse=True)
    complete(view, messages)
    return Arrivals(messages, max((place[1] for place, _ in found[:limit]), default=since), len(found) > limit)


def confirmed(view: View, query: Query, places: Iterator[Position], batch: int) -> Iterator[tuple[Position, Message]]:
    return as_shown(view, query, still_matching(view, query, places, batch))


def still_matching(view: View, query: Query, places: Iterator[Position], batch: int) -> Iterator[Message]:
    """The rows at these places that match as the caller reads them now."""
    while some := list(islice(places, batch)):
        messages = {message.id: message for message in load_with_text(view, [place[1] for place in some], query.chats)}
        for date, row in some:
            if (message := messages.get(row)) and message.date == date and query.matches(message):
                yield message


def as_shown(view: View, query: Query, rows: Iterable[Message]) -> Iterator[tuple[Position, Message]]:
    """A link split over several rows is found once, at the newest of them that matches."""
    words = [needle.strip(EDGE).decode() for needle in query.needles]
    for message in rows:
        if not (message.is_preview or message.attachments or "://" in (message.text or "")):
            yield message.position, message
            continue
        place, root = message.position, root_of(view, message) or message
        previews = previews_of(view, root)
        if not (previews and any(row.position > place and query.matches(row) for row in previews)):
            if root.attachments:
                keep_matches([root], words)
            yield place, root
