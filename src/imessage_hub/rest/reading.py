"""The routes that read conversations and messages."""

import re
from datetime import UTC, datetime
from typing import get_args

import msgspec

from imessage_hub import __version__
from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import bare
from imessage_hub.core.errors import BadArgument, DatabaseUnavailable, InvalidDestination
from imessage_hub.core.model import Page
from imessage_hub.history import catchup, conversations, naming, timeline
from imessage_hub.history.archive import View
from imessage_hub.history.search import find
from imessage_hub.history.search.query import KINDS, Mode
from imessage_hub.rest import render, shapes
from imessage_hub.rest.routing import Call, Cursor, Query, endpoint

_CURSOR = Query("cursor", "The previous page's next_cursor.")
_PAGING = (
    Query("limit", "Messages in a page.", "integer", 50),
    _CURSOR,
    Query("include_attachments", "Fill in attachments.", "boolean"),
)
_FILTERS = (
    Query("q", "Words to find, ignoring case and accents.", default=""),
    Query("search_mode", "words wants them all, in any order.", default="contains", choices=get_args(Mode)),
    Query("sender", "A name, an address or me."),
    Query("has", "Only messages that carry this.", choices=tuple(KINDS)),
    Query("from", "A date, such as 2026-03-14, March 2026, yesterday or 3d."),
    Query("to", "A date. A day or month is included whole."),
    Query(
        "order",
        "oldest pages forward through a timeline; relevance gives one page of a search.",
        default="recent",
        choices=("recent", "oldest", "relevance"),
    ),
)


@endpoint("GET /status", shapes.Status, lane="files")
def status(call: Call) -> shapes.Status:
    """Whether the database can be read, and what can be sent. Answers 200 either way."""
    try:
        with call.hub.archive.checking(call.grant) as view:
            database = shapes.Database(True, view.reader.identity)
    except DatabaseUnavailable as error:
        database = shapes.Database(False, error=error.message)
    return shapes.Status(__version__, database.ready, database, render.sender(call.hub.outbox.abilities()))


@endpoint("GET /sender", shapes.Sender, lane="files")
def sender(call: Call) -> shapes.Sender:
    """The sending account, its permissions and capabilities. Never prompts."""
    return render.sender(call.hub.outbox.abilities())


@endpoint(
    "GET /conversations",
    shapes.Page[shapes.Conversation],
    Query("limit", "Conversations in a page.", "integer", 20),
    _CURSOR,
    Query("unread_only", "Only those with unread messages.", "boolean"),
    Query("participant", "A phone number or email; groups match too."),
)
def list_conversations(call: Call) -> shapes.Page[shapes.Conversation]:
    """Conversations, the latest message first."""
    limit, unread_only, participant = (call.query["limit"], call.query["unread_only"], call.query["participant"])
    if participant is not None and bare(participant)[0] == "other":
        raise InvalidDestination("participant must be a phone number or an email address.", "participant")
    with call.hub.archive.reading(call.grant) as view:
        cursor = call.cursor(view.reader.identity, unread_only, participant and bare(participant))
        narrowing = {"unread_only": unread_only, "participant": participant, "tapbacks_count": False}
        found = conversations.list_conversations(view, limit + 1, before=cursor.position or queries.END, **narrowing)
    edge = (found[limit - 1].last_date, found[limit - 1].chat.id) if len(found) > limit else None
    return cursor.page([render.conversation(entry) for entry in found[:limit]], edge)


@endpoint("GET /conversations/{id}/messages", shapes.Page[shapes.Message], *_PAGING, *_FILTERS)
def list_messages(call: Call) -> shapes.Page[shapes.Message]:
    """One conversation's messages, newest first, or those that match."""
    with call.hub.archive.reading(call.grant) as view:
        chat = conversations.by_guid(view, call.id)
        call.audit["target"] = f"chat:{chat.id}"
        return _messages(call, view, [chat.id])


@endpoint(
    "GET /conversations/{id}/message-counts",
    shapes.Counts,
    Query("from", "RFC 3339, with a zone. Included.", required=True),
    Query("to", "RFC 3339, with a zone. Not included.", required=True),
    lane="search",
)
def count_messages(call: Call) -> shapes.Counts:
    """How many messages were sent and received in a period."""
    first, last = (_zoned(call.query[name], name) for name in ("from", "to"))
    if first >= last:
        raise BadArgument("from must be earlier than to.", "from")
    with call.hub.archive.reading(call.grant) as view:
        chat = conversations.by_guid(view, call.id)
        counts = conversations.count_messages(view, chat, clock.from_datetime(first), clock.from_datetime(last))
    start, end = (moment.isoformat("T", "milliseconds")[:-6] + "Z" for moment in (first, last))
    return shapes.Counts(chat.guid, start, end, *counts)


def _zoned(text: str, name: str) -> datetime:
    try:
        # An unescaped plus arrives as a space.
        spelled = re.sub(r" (?=\d\d:\d\d$)", "+", text.upper())
        if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", spelled):
            return datetime.fromisoformat(spelled).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise BadArgument(f"{name} must be an RFC 3339 time with a zone, such as 2026-01-02T03:04:05Z.", name)


@endpoint("GET /conversations/{id}", shapes.Conversation)
def get_conversation(call: Call) -> shapes.Conversation:
    """One conversation."""
    with call.hub.archive.reading(call.grant) as view:
        return render.conversation(conversations.summarize(view, conversations.by_guid(view, call.id)))


@endpoint(
    "GET /messages",
    shapes.Page[shapes.Message],
    *_PAGING,
    Query("chat", "A person, a group's name or a conversation id."),
    *_FILTERS,
)
def search_messages(call: Call) -> shapes.Page[shapes.Message]:
    """Search all conversations. With only chat, from and to, one person's timeline across their addresses."""
    if not any((call.query[name] or "").strip() for name in ("q", "chat", "sender", "has", "from", "to")):
        raise BadArgument("Give q, or narrow by chat, sender, has, from or to.", "q")
    with call.hub.archive.reading(call.grant) as view:
        typed = call.query["chat"]
        return _messages(call, view, [chat.id for chat in naming.find_chats(view, typed)] if typed else None)


def _messages(call: Call, view: View, chats: list[int] | None) -> shapes.Page[shapes.Message]:
    given = {**call.query, "q": call.query["q"].strip()}
    limit, order = given.pop("limit"), given["order"]
    cursor = call.cursor(view.reader.identity, given | {"cursor": None})
    start, end = clock.parse_period(given["from"], given["to"])
    is_search = given["q"] or given["sender"] or given["has"]
    if order == ("oldest" if is_search else "relevance"):
        raise BadArgument("order=relevance is for a search, and order=oldest for a timeline.", "order")
    if not is_search:
        after, before = queries.between(start, end)
        after, before = (cursor.position or after, before) if order == "oldest" else (after, cursor.position or before)
        return _page(
            call, cursor, timeline.page(view, chats, limit, after=after, before=before, newest_first=order != "oldest")
        )
    narrowing = {"mode": given["search_mode"], "sender": given["sender"] or None, "has": given["has"]}
    query = find.build_query(view, given["q"], chats=chats, start=start, end=end, **narrowing)
    if order == "recent":
        return _page(call, cursor, find.newest(view, call.hub.search, query, limit, cursor.position or queries.END))
    ranking = find.most_relevant(view, call.hub.search, query, limit)
    page = _page(call, cursor, Page(ranking.messages))
    page.note = ranking.note
    return page


def _page(call: Call, cursor: Cursor, page: Page) -> shapes.Page[shapes.Message]:
    with_files = call.query["include_attachments"]
    return cursor.page(
        [render.message(row, with_files=with_files) for row in page.messages], page.edge if page.has_more else None
    )


@endpoint("GET /messages/scheduled", shapes.Page[shapes.Message], *_PAGING)
def list_scheduled(call: Call) -> shapes.Page[shapes.Message]:
    """The owner's Send Later messages, soonest first."""
    with call.hub.archive.reading(call.grant) as view:
        cursor = call.cursor(view.reader.identity, call.query["include_attachments"])
        return _page(call, cursor, timeline.scheduled(view, call.query["limit"], cursor.position or queries.BEGINNING))


@endpoint("GET /messages/{id}", shapes.Message)
def get_message(call: Call) -> shapes.Message:
    """One message, with its attachments."""
    with call.hub.archive.reading(call.grant) as view:
        message = timeline.find(view, call.id)
    call.audit["target"] = f"message:{message.id}"
    return render.message(message)


@endpoint(
    "GET /messages/{id}/context",
    shapes.Context,
    Query("before", "Earlier messages.", "integer", 5, (0, 50)),
    Query("after", "Later messages.", "integer", 5, (0, 50)),
)
def get_context(call: Call) -> shapes.Context:
    """The messages around one, and its thread. Each list is oldest first."""
    with call.hub.archive.reading(call.grant) as view:
        found = timeline.context(view, call.id, call.query["before"], call.query["after"])
    before, after, thread = (
        [render.message(row) for row in rows] for rows in (found.before, found.after, found.thread)
    )
    return shapes.Context(render.message(found.message), before, after, thread, found.thread_cut)


@endpoint(
    "GET /catch-up",
    shapes.CatchUp,
    Query("days", "How far back to look. Unread messages count at any age.", "integer", 7, (1, 365)),
    Query("max_chars", "The size of the items, as JSON.", "integer", 50_000, (2000, 1_000_000)),
    lane="search",
)
def catch_up(call: Call) -> shapes.CatchUp:
    """Unread messages, missed calls, failed sends and owed replies, by person, most pressing first."""
    with call.hub.archive.reading(call.grant) as view:
        found = catchup.catch_up(
            view, call.query["days"], call.query["max_chars"], lambda item: len(msgspec.json.encode(_item(item)))
        )
    left_out = shapes.LeftOut(len(found.left_out), sum(len(item.unread) for item in found.left_out))
    return shapes.CatchUp([_item(item) for item in found.items], left_out, found.calls_problem)


def _item(item: catchup.Item) -> shapes.CatchUpItem:
    calls = [shapes.MissedCall(entry.id, str(entry.kind), clock.utc_iso(entry.date)) for entry in item.missed_calls]
    messages = [render.message(message) for message in item.messages]
    return shapes.CatchUpItem(
        item.title,
        item.chat.guid if item.chat else None,
        item.reasons,
        len(item.unread),
        calls,
        messages,
        item.more_messages,
    )
