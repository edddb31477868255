"""Tools that return messages."""

from imessage_hub.apple import queries
from imessage_hub.apple.calls import CallsUnavailable
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Chat, Position, Revision
from imessage_hub.history import calls, naming, timeline
from imessage_hub.history.archive import View
from imessage_hub.history.search import find
from imessage_hub.history.search.query import KINDS
from imessage_hub.tools import params, shapes, transcript
from imessage_hub.tools.items import Listing, render
from imessage_hub.tools.tool import Call, Param, Reply, tool

MOST_PER_READ = 200
_DEFAULT_DAYS = 14
_MOST_CALLS = 100
_WINDOW = (params.FORMAT, *params.PERIOD, params.BEFORE, params.LATER, params.SINCE, params.CALLS, *params.SHAPE)


@tool(
    "imessage_read_messages",
    """Read a conversation over a period: from/to, else the last `days`. A person's iMessage, SMS and email chats
    read as one. Oldest first; at most 200, then page.""",
    params.CHAT,
    Param("days", "integer", "Default 14", "lookback_days lookbackDays", least=1, most=365),
    params.limit(MOST_PER_READ, MOST_PER_READ),
    *_WINDOW,
)
def read_messages(call: Call) -> Reply:
    start, end = clock.parse_period(call.args["from"], call.args["to"])
    is_placed = end is not None or call.args["before_msg_id"] or call.args["later_than_msg_id"]
    days = call.args["days"] or (None if is_placed else _DEFAULT_DAYS)
    if start is None and days:
        start = max(0, (end or clock.now()) - days * clock.DAY)
    same_period = "" if call.args["days"] or call.args["from"] or not days else f"days={days} and "
    return _read(call, start, end, whole_period=True, same_period=same_period)


@tool(
    "imessage_get_recent_messages",
    "The latest messages of one conversation, however old. Oldest first. Poll it with since_msg_id.",
    params.CHAT,
    params.limit(5, 50),
    *_WINDOW,
)
def get_recent_messages(call: Call) -> Reply:
    return _read(call, *clock.parse_period(call.args["from"], call.args["to"]), whole_period=False)


def _read(call: Call, start: int | None, end: int | None, *, whole_period: bool, same_period: str = "") -> Reply:
    args = call.args
    since, limit = args["since_msg_id"], args["limit"]
    if since is not None and (args["before_msg_id"] or args["later_than_msg_id"]):
        raise BadArgument("since_msg_id polls for arrivals, and cannot be combined with paging by date.")
    with call.hub.archive.reading(call.grant) as view:
        chats = naming.find_chats(view, args["chat"])
        ids = [chat.id for chat in chats]
        call.audit["target"] = f"chat:{ids[0]}"
        after, before = queries.between(start, end)
        if args["later_than_msg_id"]:
            after = max(after, timeline.position_of(view, args["later_than_msg_id"]))
        if args["before_msg_id"]:
            before = min(before, timeline.position_of(view, args["before_msg_id"]))
        if since is None:
            listing, after, before = _by_date(call, view, ids, after, before, same_period, whole_period=whole_period)
        else:
            listing = _polled(view, timeline.arrivals(view, ids, since, limit, (after[0], before[0])), since)
            after = max(after, *(row.position for row in view.load([since])), queries.BEGINNING)
        if args["include_calls"]:
            _add_calls(view, listing, chats, after, before)
    return render(call, listing)


def _by_date(
    call: Call, view: View, ids: list[int], after: Position, before: Position, same_period: str, *, whole_period: bool
) -> tuple[Listing, Position, Position]:
    """The listing, and the stretch of time that it covers. `same_period` is what a next page must also say."""
    forward = call.args["later_than_msg_id"] is not None
    page = timeline.page(view, ids, call.args["limit"], after=after, before=before, newest_first=not forward)
    rows = page.messages if forward else page.messages[::-1]
    is_latest = before == queries.END and not (forward and page.has_more)
    cursor = timeline.newest_cursor(view, ids) if is_latest else max((row.id for row in rows), default=None)
    listing = Listing(rows, cursor, reaches_end=is_latest)
    if page.has_more and page.edge:
        after, before = (after, page.edge) if forward else (page.edge, before)
        if whole_period or call.is_compact or forward or call.args["before_msg_id"]:
            which, name = ("later", "later_than_msg_id") if forward else ("earlier", "before_msg_id")
            listing.has_more = True
            listing.notes.append(
                f"There are {which} messages. Repeat the call with {same_period}{name}={page.edge[1]}."
            )
    if whole_period:
        tapbacks = timeline.tapbacks(view, ids, 5 * MOST_PER_READ, after, before)
        listing.rows = sorted(rows + tapbacks, key=lambda row: row.position)
        if not rows and call.is_compact:
            listing.notes.append("Nothing in this period. imessage_get_recent_messages shows the latest, however old.")
    elif rows and after == queries.BEGINNING:
        after = rows[0].position
    return listing, after, before


def _polled(view: View, found: timeline.Arrivals, since: int, order: str = "arrival") -> Listing:
    listing = Listing(found.rows, found.cursor, found.has_more, order=order, reaches_end=not found.has_more)
    if found.has_more:
        listing.notes.append(f"More have arrived. Repeat the call with since_msg_id={found.cursor}.")
    if not found.rows and since > queries.highest_id(view.reader):
        newest = timeline.newest_cursor(view, None) or 0
        listing.meta = {"cursor_ahead": True, "highest_msg_id": newest}
        listing.notes.append(
            f"No message has so high an id. If Messages was restored, go on from since_msg_id={newest}."
        )
    return listing


def _add_calls(view: View, listing: Listing, chats: list[Chat], after: Position, before: Position) -> None:
    try:
        addresses = calls.members_of(view, chats)
        listing.calls = calls.list_calls(view, _MOST_CALLS, addresses=addresses, after=after[0], before=before[0])
    except CallsUnavailable as error:
        listing.meta["call_history"] = {"available": False, "error": error.message}
        listing.notes.append(f"Calls are left out. {error.message}")


@tool(
    "imessage_search_messages",
    """Search all history: texts, voice transcripts, link titles and file names, ignoring case and accents.
    Newest first. The filters work without a query too.""",
    Param("query", "string", "", "q search"),
    params.FORMAT,
    params.ANY_CHAT,
    Param("sender", "string", "Name, address or me"),
    *params.PERIOD,
    Param("has", "string", choices=tuple(KINDS)),
    Param("mode", "string", "words: all, in any order", default="contains", choices=("contains", "words", "exact")),
    Param("order", "string", default="recent", choices=("recent", "relevance")),
    params.limit(30, 100),
    params.BEFORE,
    params.SINCE,
    *params.SHAPE,
    lane="search",
)
def search_messages(call: Call) -> Reply:
    args, index = call.args, call.hub.search
    since, limit = args["since_msg_id"], args["limit"]
    start, end = clock.parse_period(args["from"], args["to"])
    if (args["order"] == "relevance") + (since is not None) + (args["before_msg_id"] is not None) > 1:
        raise BadArgument("Use only one of order=relevance, since_msg_id and before_msg_id.")
    with call.hub.archive.reading(call.grant) as view:
        chats = [chat.id for chat in naming.find_chats(view, args["chat"])] if args["chat"] else None
        narrowing = {"mode": args["mode"], "sender": args["sender"], "has": args["has"]}
        query = find.build_query(view, args["query"] or "", chats=chats, start=start, end=end, **narrowing)
        if since is not None:
            return render(call, _polled(view, find.arrived_after(view, index, query, since, limit), since, "given"))
        if args["order"] == "relevance":
            ranking = find.most_relevant(view, index, query, limit)
            listing = Listing(ranking.messages, None, ranking.has_more, [ranking.note or ""], order="given")
        else:
            before = timeline.position_of(view, args["before_msg_id"]) if args["before_msg_id"] else queries.END
            page = find.newest(view, index, query, limit, before)
            listing = Listing(page.messages, None, page.has_more, order="given")
            if page.has_more and page.edge:
                listing.notes.append(f"Older messages match too. Repeat the call with before_msg_id={page.edge[1]}.")
        if listing.rows:
            listing.cursor = min(max(row.id for row in listing.rows), view.archive.settled_up_to(view.reader))
    return render(call, listing)


@tool(
    "imessage_get_message_context",
    "The messages around one message, such as a search hit, and the whole thread that it belongs to.",
    params.MESSAGE,
    Param("before", "integer", default=5, most=50),
    Param("after", "integer", default=5, most=50),
    params.COMPACT_FORMAT,
)
def get_message_context(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        found = timeline.context(view, call.args["message_id"], call.args["before"], call.args["after"])
    call.audit["target"] = f"message:{found.message.id}"
    note = f"The thread's {found.thread_cut} oldest replies are left out." if found.thread_cut else None
    if call.is_compact:
        thread = (
            f"Thread of #{found.message.id}:\n{transcript.transcript(found.thread, headings=False)}"
            if found.thread
            else ""
        )
        return Reply(transcript.document([*found.before, found.message, *found.after], footer=thread), note)
    lists = {"before": found.before, "after": found.after, "thread": found.thread}
    rendered = {name: [shapes.message_json(row) for row in rows] for name, rows in lists.items()}
    return Reply.json({"message": shapes.message_json(found.message), **rendered}, note)


_NOT_IN_HISTORY = {"kind", "text", "balloon_bundle_id", "reactions", "is_delivered", "is_read"}
_NOT_IN_HISTORY |= {"delivered_at", "delivered_at_iso", "read_at", "read_at_iso"}


@tool("imessage_get_edit_history", "Every version of one message, the original first.", params.MESSAGE, params.FORMAT)
def get_edit_history(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        message = timeline.find(view, call.args["message_id"])
    call.audit["target"] = f"message:{message.id}"
    if call.is_compact:
        return Reply(transcript.document([message]))
    item = shapes.message_json(message)
    revisions = shapes.revisions_json(message.revisions or [Revision(message.date, item["text"])])
    kept = {key: value for key, value in item.items() if key not in _NOT_IN_HISTORY}
    return Reply.json(kept | {"current_text": item["text"], "edit_history": revisions})
