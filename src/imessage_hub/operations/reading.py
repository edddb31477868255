"""Operations that return messages."""

from typing import Annotated, Literal

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.dates import parse_period
from imessage_hub.core.errors import BadArgument, CallsUnavailable
from imessage_hub.core.model import Excerpt, Message, Position
from imessage_hub.history import calls, naming, timeline
from imessage_hub.history.search import find
from imessage_hub.history.search.query import Has, Mode, Order
from imessage_hub.operations.common import (
    AnyChat,
    AnyLimit,
    Before,
    ChatName,
    Cursor,
    End,
    Limit,
    MessageId,
    Sender,
    Since,
    Start,
)
from imessage_hub.operations.finding import chat_ids, nearest_spellings
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.pages import Messages, cursor_at, offset_of, position_of
from imessage_hub.operations.parameter import About

_DEFAULT_DAYS = 14
_EVERYTHING = 2**31
_TAPBACKS_PER_MESSAGE = 5

Later = Annotated[int | None, About("Page forward from this msg_id, by date", least=1)]
WithCalls = Annotated[bool, About("Also the calls between them")]


@operation(tool="get_recent_messages")
def recent(
    run: Run,
    chat: ChatName,
    *,
    limit: Limit = 5,
    start: Start = None,
    end: End = None,
    before_msg_id: Before = None,
    later_than_msg_id: Later = None,
    since_msg_id: Since = None,
    include_calls: WithCalls = False,
    cursor: Cursor = None,
) -> Messages:
    """The latest messages of one conversation, however old. Oldest first. Poll it with since_msg_id."""
    place = _Place(*parse_period(start, end), before_msg_id, later_than_msg_id, since_msg_id, cursor)
    page = _conversation(run, chat, limit, place, with_calls=include_calls, whole_period=False)
    page.is_latest_only = page.more == "earlier" and before_msg_id is None
    return page


@operation(tool="read_messages")
def read(
    run: Run,
    chat: ChatName,
    *,
    days: Annotated[int | None, About("Default 14, unless a date or an id says where", least=1)] = None,
    limit: AnyLimit = None,
    start: Start = None,
    end: End = None,
    before_msg_id: Before = None,
    later_than_msg_id: Later = None,
    since_msg_id: Since = None,
    include_calls: WithCalls = False,
    oldest_first: Annotated[bool, About("From its start, paging forward")] = False,
    cursor: Cursor = None,
) -> Messages:
    """Read a conversation over a period: from/to, else the last `days`. A person's iMessage, SMS and email chats
    read as one. Oldest first."""
    place = _Place(*parse_period(start, end), before_msg_id, later_than_msg_id, since_msg_id, cursor, oldest_first)
    is_placed = any(given is not None for given in (start, end, before_msg_id, later_than_msg_id, since_msg_id))
    span = days or (None if is_placed or oldest_first else _DEFAULT_DAYS)
    if place.start is None and span:
        place.start = max(0, (place.end or clock.now()) - span * clock.DAY)
    page = _conversation(run, chat, limit or _EVERYTHING, place, with_calls=include_calls, whole_period=True)
    if page.go_on and span and not days:  # without days, a call that gives an id has no default period
        page.go_on = {"days": span, **page.go_on}
    return page


class _Place(Struct):
    """Which part of a conversation was asked for."""

    start: int | None
    end: int | None
    before_id: int | None
    later_id: int | None
    since_id: int | None
    cursor: str | None
    oldest_first: bool = False

    def __post_init__(self) -> None:
        if self.before_id or self.later_id or self.oldest_first:
            if self.since_id:
                raise BadArgument("since_msg_id polls for arrivals, and cannot be combined with paging by date.")
            self.since_id = None  # beside paging, a since_msg_id of 0 means absent


def _conversation(run: Run, typed: str, limit: int, place: _Place, *, with_calls: bool, whole_period: bool) -> Messages:
    view = run.view
    chats = naming.find_chats(view, typed, guess=True)
    ids = [chat.id for chat in chats]
    run.audit["target"] = f"chat:{ids[0]}"
    after, before = queries.between(place.start, place.end)
    if place.since_id is not None:
        since = offset_of(run, place.cursor) or place.since_id
        page = polled(run, timeline.arrivals(view, ids, since, limit, (after[0], before[0])), since)
        after = max(after, *(row.position for row in view.load([since])), queries.BEGINNING)
    else:
        edge = position_of(run, place.cursor)
        forward = place.later_id is not None or place.oldest_first
        if place.later_id and not edge:
            after = max(after, timeline.position_of(view, place.later_id))
        if place.before_id:
            before = min(before, timeline.position_of(view, place.before_id))
        if edge:
            after, before = (max(after, edge), before) if forward else (after, min(before, edge))
        page, after, before = _by_date(run, ids, limit, after, before, forward=forward, whole_period=whole_period)
    page.other_chat_ids = [
        chat.id
        for chat in view.conversation(chats[0])
        if chat.id not in ids and queries.highest_in(view.reader, [chat.id])
    ]
    if with_calls:
        try:
            addresses = calls.members_of(view, chats)
            page.calls = calls.list_calls(view, None, addresses=addresses, after=after[0], before=before[0])
        except CallsUnavailable as error:
            page.problem = error.message
    return page


def _by_date(
    run: Run, ids: list[int], limit: int, after: Position, before: Position, *, forward: bool, whole_period: bool
) -> tuple[Messages, Position, Position]:
    """The page, and the stretch of time that it covers."""
    view, is_open_ended = run.view, before == queries.END
    found = timeline.page(view, ids, limit, after=after, before=before, newest_first=not forward)
    rows, edge = found.messages, found.edge if found.has_more else None
    if edge:
        after, before = (after, edge) if forward else (edge, before)
    if whole_period:  # a tapback on an older message is part of the period too
        most = _TAPBACKS_PER_MESSAGE * limit
        tapbacks = timeline.tapbacks(view, ids, most + 1, after, before, newest_first=not forward)
        if len(tapbacks) > most:
            edge = tapbacks[most - 1].position
            after, before = (after, edge) if forward else (edge, before)
            rows, tapbacks = [row for row in rows if after < row.position < before], tapbacks[:most]
        rows = _without_attached(rows + tapbacks)
    rows.sort(key=lambda row: row.position)
    if rows and not whole_period and after == queries.BEGINNING:
        after = rows[0].position
    page = Messages(rows, order="date", reaches_end=is_open_ended and not (forward and edge))
    highest_shown = max((row.id for row in rows), default=None)
    page.next_since_msg_id = timeline.newest_cursor(view, ids) if page.reaches_end else highest_shown
    if edge:
        page.next_cursor, page.more = cursor_at(run, edge), "later" if forward else "earlier"
        page.go_on = {"later_than_msg_id" if forward else "before_msg_id": edge[1]}
    return page, after, before


def _without_attached(rows: list[Message]) -> list[Message]:
    """Drops the tapbacks that one of these rows already carries."""
    attached = {tapback.id for row in rows for tapback in row.reactions}
    return [row for row in rows if row.id not in attached]


def polled(run: Run, found: timeline.Arrivals, since: int) -> Messages:
    page = Messages(_without_attached(found.rows), order="arrival", reaches_end=not found.has_more)
    page.next_since_msg_id = found.cursor
    if found.has_more:
        page.next_cursor, page.more = cursor_at(run, (0, found.cursor)), "arrived"
        page.go_on = {"since_msg_id": found.cursor}
    if not found.rows and timeline.is_ahead(run.view, since):
        page.highest_msg_id = timeline.newest_cursor(run.view, None) or 0
    return page


def _paged(run: Run, found: Excerpt, more: Literal["earlier", "later"]) -> Messages:
    if not found.has_more or not found.edge:
        return Messages(found.messages)
    go_on: dict[str, int | str] = {"before_msg_id": found.edge[1]} if more == "earlier" else {}
    return Messages(found.messages, cursor_at(run, found.edge), more=more, go_on=go_on)


@operation(tool=False, command=False)
def messages(
    run: Run,
    chat: AnyChat = None,
    *,
    start: Start = None,
    end: End = None,
    order: Literal["recent", "oldest"] = "recent",
    since_msg_id: Since = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Messages:
    """A timeline: of one conversation, one person or everyone."""
    view, ids = run.view, chat_ids(run, chat)
    after, before = queries.between(*parse_period(start, end))
    if since_msg_id is not None:
        since = offset_of(run, cursor) or since_msg_id
        return polled(run, timeline.arrivals(view, ids, since, limit, (after[0], before[0])), since)
    edge, forward = position_of(run, cursor), order == "oldest"
    after, before = (edge or after, before) if forward else (after, edge or before)
    found = timeline.page(view, ids, limit, after=after, before=before, newest_first=not forward)
    page = _paged(run, found, "later" if forward else "earlier")
    if ids is None and edge is None:
        page.next_since_msg_id = timeline.newest_cursor(view, None)
    return page


@operation(lane="search", tool="search_messages")
def search(
    run: Run,
    query: Annotated[str, About(example="dinner")] = "",
    *,
    chat: AnyChat = None,
    sender: Sender = None,
    start: Start = None,
    end: End = None,
    has: Has | None = None,
    mode: Annotated[Mode, About("words: all, in any order")] = "contains",
    order: Order = "recent",
    limit: Limit = 30,
    before_msg_id: Before = None,
    since_msg_id: Since = None,
    count: Annotated[bool, About("Add the total of matches")] = False,
    cursor: Cursor = None,
) -> Messages:
    """Exact search of all history: texts, voice transcripts, link titles and file names. Newest first. The filters
    work without a query too. If unsure of the words, use find."""
    # A since_msg_id of 0 polls from the beginning, but beside another way of paging it means absent.
    since = since_msg_id or (None if order == "relevance" or before_msg_id else since_msg_id)
    if (order == "relevance") + (since is not None) + (before_msg_id is not None) > 1:
        raise BadArgument("Use only one of order=relevance, since_msg_id and before_msg_id.")
    view, index, (first, last) = run.view, run.hub.search, parse_period(start, end)
    wanted = find.build_query(
        view, query, mode=mode, chats=chat_ids(run, chat), sender=sender, has=has, start=first, end=last
    )
    total = None
    if count:
        from imessage_hub.history.search import counting  # numpy takes 60 ms to import

        total = counting.total(view, index, wanted)
    if since is not None:
        since = offset_of(run, cursor) or since
        page = polled(run, find.arrived_after(view, index, wanted, since, limit), since)
        page.order, page.total = "given", total
        return page
    if order == "relevance":
        from imessage_hub.history.search import relevance

        skip = offset_of(run, cursor)
        ranking = relevance.most_relevant(view, index, wanted, limit, skip)
        page = Messages(ranking.messages, ranked_only=relevance.RANKED if ranking.is_partial else None)
        if ranking.has_more:
            page.next_cursor, page.more = cursor_at(run, (0, skip + limit)), "ranked"
    else:
        before = position_of(run, cursor) or (before_msg_id and timeline.position_of(view, before_msg_id))
        page = _paged(run, find.newest(view, index, wanted, limit, before or queries.END), "earlier")
    page.total = total
    page.has_unread_files = bool(wanted.needles) and run.hub.has_unread_files
    if page.items:
        page.next_since_msg_id = timeline.settled_cursor(view, max(row.id for row in page.items))
    elif wanted.needles and not (cursor or before_msg_id):
        page.nearest = nearest_spellings(run, query)
    return page


@operation(tool=False, command=False)
def scheduled(run: Run, *, limit: Limit = 50, cursor: Cursor = None) -> Messages:
    """The owner's Send Later messages, soonest first."""
    return _paged(run, timeline.scheduled(run.view, limit, position_of(run, cursor) or queries.BEGINNING), "later")


@operation(tool="get_message_context")
def context(
    run: Run,
    message_id: MessageId,
    *,
    before: Annotated[int, About("Earlier messages")] = 5,
    after: Annotated[int, About("Later messages")] = 5,
    limit: Annotated[int, About("Of the thread's newest replies", least=1)] = 200,
    skip: Annotated[int, About("Pass over this many newest replies")] = 0,
) -> timeline.Context:
    """The messages around one message, such as a search hit, and the whole thread that it belongs to."""
    found = timeline.context(run.view, message_id, before, after, limit, skip)
    run.audit["target"] = f"message:{found.message.id}"
    return found


@operation(tool="get_edit_history", command="edits")
def message(run: Run, message_id: MessageId) -> Message:
    """One message with every version of it, the original first."""
    found = timeline.find(run.view, message_id)
    run.audit["target"] = f"message:{found.id}"
    return found
