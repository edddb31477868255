"""For callers that hold a message id as their cursor: waiting for the next messages, and listing changes."""

import time
from collections.abc import Mapping

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Message
from imessage_hub.core.state import State
from imessage_hub.feed import news
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.horizon import news_after
from imessage_hub.history import naming, timeline
from imessage_hub.history.archive import LINK_PATIENCE, Archive, View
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
            if since is None or timeline.is_ahead(view, since):
                since = timeline.newest_cursor(view, chats) or 0
            found = _news(view, feed.journal.state, chats, since, limit)
            found.rows = [row for row in found.rows if not row.from_me and news.rule_event(row)]
        if found.rows or feed.stopping or (time.monotonic() >= deadline and not found.has_more):
            return found, since
        since = found.cursor
        if not found.has_more:
            feed.start()
            feed.wait(seen, min(1, deadline - time.monotonic()))  # a row can be held back without an event


def _news(view: View, state: State, chats: list[int] | None, since: int, limit: int) -> Arrivals:
    """A cursor cannot go back, so it stops before a new row whose body may still be written."""
    found = timeline.arrivals(view, chats, since, limit)
    for index, row in enumerate(found.rows):
        if news.is_empty(row) and abs(clock.now() - row.date) < LINK_PATIENCE * clock.SECOND:
            found = Arrivals(found.rows[:index], row.id - 1, False)
            break
    found.rows = news_after(view, state, since, found.rows)
    return found


class Changes(Struct):
    highest: int
    arrived: list[tuple[str, Message]]
    receipts: list[tuple[str, Message]]
    outgoing: list[Message]


def changes_since(
    view: View, state: State, since: int, lookback: int, known: Mapping[int, tuple[bool, bool]]
) -> Changes:
    """The caller passes back the highest id and which messages were (delivered, read)."""
    # 0 marks a first call, so a limited caller whose chats are still empty is given 1.
    highest, rows = timeline.newest_cursor(view, None) or min(1, view.settled_up_to()), []
    if since == 1 or (since > 0 and not timeline.is_ahead(view, since)):
        found = _news(view, state, None, since, _MAX_CHANGES)
        is_whole = not queries.arrived_after(view.reader, view.scope, found.cursor, highest, 1)
        highest, rows = max(highest, since) if is_whole else found.cursor, found.rows
    else:
        news_after(view, state, highest, [])  # A first answer sets the horizon, if nothing has yet.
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
