"""For callers that hold a message id as their cursor: waiting for the next messages, and listing changes."""

import time
from collections.abc import Mapping

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Message
from imessage_hub.feed import news
from imessage_hub.feed.feed import Feed
from imessage_hub.history import naming, timeline
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.timeline import Arrivals

_MAX_CHANGES = 5000


def wait_for_messages(
    archive: Archive, feed: Feed, grant: Grant, chat: str | None, since: int | None, seconds: float, limit: int
) -> tuple[Arrivals, int]:
    """The next rows from other people, and the id that they follow.

    The feed only wakes us, so nothing depends on when it began to run."""
    deadline = time.monotonic() + seconds
    while True:
        seen = feed.head
        with archive.reading(grant) as view:
            chats = [found.id for found in naming.find_chats(view, chat)] if chat else None
            if since is None or since > queries.highest_id(view.reader):
                since = timeline.newest_cursor(view, chats) or 0
            found = timeline.arrivals(view, chats, since, limit)
            found.rows = [
                row for row in _without_backfill(view, since, found.rows) if not row.from_me and news.rule_event(row)
            ]
        if found.rows or feed.stopping or (time.monotonic() >= deadline and not found.has_more):
            return found, since
        since = found.cursor
        if not found.has_more:
            feed.start()
            feed.wait(seen, min(1, deadline - time.monotonic()))  # a row can be held back without an event


def _without_backfill(view: View, since: int, rows: list[Message]) -> list[Message]:
    newest = queries.newest_date_up_to(view.reader, since, clock.now()) if rows else 0
    return [row for row in rows if not news.is_backfill(row.date, newest)]


class Changes(Struct):
    highest: int
    arrived: list[tuple[str, Message]]
    receipts: list[tuple[str, Message]]
    outgoing: list[Message]


def changes_since(view: View, since: int, lookback: int, known: Mapping[int, tuple[bool, bool]]) -> Changes:
    """Stateless: the caller passes back the highest id and which messages were (delivered, read)."""
    highest, rows = view.settled_up_to(), []
    if 0 < since <= queries.highest_id(view.reader):
        found = timeline.arrivals(view, None, since, _MAX_CHANGES)
        highest, rows = (
            found.cursor if found.has_more else max(highest, since),
            _without_backfill(view, since, found.rows),
        )
    outgoing = view.load(queries.last_outgoing(view.reader, lookback))
    receipts = [
        (name, message)
        for message in outgoing
        if message.id in known
        for name, was, now in zip(
            ("delivered", "read_receipt"), known[message.id], (message.is_delivered, message.is_read), strict=True
        )
        if now and not was
    ]
    return Changes(highest, [(name, row) for row in rows if (name := news.rule_event(row))], receipts, outgoing)
