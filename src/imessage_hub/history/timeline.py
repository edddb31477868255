"""Reading messages in order: by date for people, by arrival for pollers."""

from collections.abc import Collection

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core.errors import UnknownMessage, Unsupported
from imessage_hub.core.model import Excerpt, Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.details import complete, without_split_previews
from imessage_hub.history.links import note_neighbours, root_of


def page(
    view: View,
    chats: Collection[int] | None,
    limit: int,
    *,
    after: Position = queries.BEGINNING,
    before: Position = queries.END,
    newest_first: bool = True,
) -> Excerpt:
    """Up to `limit` messages strictly between two positions. `chats` None is all that the caller has."""
    chats = view.scope if chats is None else chats
    messages: list[Message] = []
    places: list[Position] = []
    while len(messages) <= limit:
        wanted = limit + 1 - len(messages)
        found = queries.positions(view.reader, chats, wanted, after=after, before=before, newest_first=newest_first)
        places += found
        rows = view.load([place[1] for place in found], chats)
        if chats is not None and len(chats) == 1:
            note_neighbours(view, found, rows, newest_first=newest_first)
        messages += without_split_previews(view, rows)
        if len(found) < wanted:
            break
        after, before = (after, found[-1]) if newest_first else (found[-1], before)
    shown = messages[:limit]
    complete(view, shown)
    edge = next(place for place in reversed(places) if place[1] == shown[-1].id) if shown else None
    return Excerpt(shown, len(messages) > limit, edge)


def tapbacks(
    view: View, chats: Collection[int], limit: int, after: Position, before: Position, *, newest_first: bool
) -> list[Message]:
    found = queries.positions(
        view.reader, chats, limit, after=after, before=before, newest_first=newest_first, tapbacks=True
    )
    rows = view.load((place[1] for place in found), chats)
    complete(view, rows)
    return rows


class Arrivals(Struct):
    rows: list[Message]
    """Messages and tapbacks."""
    cursor: int
    has_more: bool


def arrivals(
    view: View, chats: Collection[int] | None, since: int, limit: int, dates: tuple[int, int] = queries.ANY_DATE
) -> Arrivals:
    """The next `limit` raw rows after a poller's cursor. Each row comes once, late chat link or not."""
    chats = view.scope if chats is None else chats
    settled = view.settled_up_to()
    while True:
        ids = queries.arrived_after(view.reader, chats, since, settled, limit + 1, dates)
        rows = without_split_previews(view, view.load(ids[:limit], chats))
        since = max(ids[:limit], default=since)
        # A poller that takes its cursor from the rows could never get past an empty answer.
        if rows or len(ids) <= limit:
            complete(view, rows)
            return Arrivals(rows, since, len(ids) > limit)


def newest_cursor(view: View, chats: Collection[int] | None) -> int | None:
    """Where a poller that has seen these chats up to now goes on from."""
    highest = queries.highest_in(view.reader, view.scope if chats is None else chats)
    return settled_cursor(view, highest) if highest else None


def settled_cursor(view: View, row: int) -> int:
    """A cursor at this row, or before it while an earlier row may yet get its chat link."""
    cursor = min(row, view.settled_up_to())
    # A limited caller is given the same place by one of its own rows, because any other id is another chat's.
    return cursor if view.scope is None else queries.highest_in(view.reader, view.scope, cursor)


def is_ahead(view: View, cursor: int) -> bool:
    """Above every row that the caller has, as after a restore. Other chats' rows do not count, or probing with
    cursors would show when they get a message."""
    return cursor > queries.highest_in(view.reader, view.scope)


def find(view: View, reference: int | str) -> Message:
    """By row id or GUID, with its details. A tapback is not a message."""
    message = view.load_guid(reference) if isinstance(reference, str) else next(iter(view.load([reference])), None)
    if message is None or message.reaction:
        raise UnknownMessage("No message has this id. It may have been deleted.")
    complete(view, [message], fold=False)
    return message


def position_of(view: View, message_id: int) -> Position:
    rows = view.load([message_id])
    if not rows:
        raise UnknownMessage(f"No message has the id {message_id}. It may have been deleted; page by date instead.")
    return rows[0].position


class Context(Struct):
    message: Message
    before: list[Message]
    after: list[Message]
    thread: list[Message]
    """The whole thread, its first message included; empty outside one. All three are oldest first."""
    thread_cut: int
    """How many of its oldest replies were left out."""


def context(view: View, reference: int | str, before: int, after: int, most: int, skip: int) -> Context:
    """Across all the rows of its conversation. Of the thread's replies, `most` before the newest `skip`."""
    message = find(view, reference)
    message = root_of(view, message) or message
    chats = [chat.id for chat in view.conversation(message.chat)]
    root = message.thread_root or message.guid
    replies = [message_id for _, message_id in queries.thread_replies(view.reader, root)]
    first = queries.ids_by_guid(view.reader, [root], view.scope).values() if replies else ()
    replies = replies[: max(0, len(replies) - skip)]
    thread = without_split_previews(view, view.load([*first, *replies[-most:]]))
    [message] = view.load([message.id], (message.chat.id,))
    complete(view, [message])
    complete(view, thread)
    return Context(
        message,
        page(view, chats, before, before=message.position).messages[::-1],
        page(view, chats, after, after=message.position, newest_first=False).messages,
        thread,
        max(0, len(replies) - most),
    )


def around(view: View, hits: list[Message]) -> list[list[Message]]:
    """Each with the line before and the two after, since an answer is often the next message."""
    stretches: list[dict[int, Message]] = []
    as_found = {hit.id: hit for hit in hits}
    for hit in hits:
        chats = [chat.id for chat in view.conversation(hit.chat)]
        earlier = page(view, chats, 1, before=hit.position).messages
        later = page(view, chats, 2, after=hit.position, newest_first=False).messages
        lines = {row.id: as_found.get(row.id, row) for row in (*earlier, *later, hit)}
        touching = [stretch for stretch in stretches if stretch.keys() & lines.keys()]
        for stretch in touching[1:]:
            stretches.remove(stretch)
            lines |= stretch
        touching[0].update(lines) if touching else stretches.append(lines)
    return [sorted(stretch.values(), key=lambda row: row.position) for stretch in stretches]


def scheduled(view: View, limit: int, after: Position = queries.BEGINNING) -> Excerpt:
    """Soonest first."""
    if not view.reader.schema.has_scheduling:
        raise Unsupported("This Messages database has no Send Later; it came with macOS 15.")
    waiting = view.load(place[1] for place in queries.scheduled(view.reader) if place > after)
    waiting = [message for message in waiting if not message.unsent_at]
    shown = waiting[:limit]
    complete(view, shown)
    return Excerpt(shown, len(waiting) > limit, shown[-1].position if shown else None)
