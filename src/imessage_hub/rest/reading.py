"""The replaced server's routes that read, and those that follow their pattern."""

import re
from datetime import UTC, datetime
from typing import Literal

from msgspec import structs

from imessage_hub import __version__
from imessage_hub.core.errors import BadArgument
from imessage_hub.operations import activity, finding, health, lookup, reading
from imessage_hub.operations.parameter import REQUIRED, About, Parameter
from imessage_hub.rest import render, shapes
from imessage_hub.rest.endpoint import Exchange, endpoint, is_search
from imessage_hub.rest.responses import encode

_MESSAGE_OVERHEAD = 400
"""No message's JSON is shorter."""
_WITH_FILES = Parameter("with_files", "include_attachments", bool, False, About("Fill in attachments"))
_ORDER = {
    "kind": Literal["recent", "oldest", "relevance"],
    "about": About("oldest pages forward through a timeline; relevance gives one page of a search"),
}
_MODE = {
    "name": "search_mode",
    "kind": Literal["contains", "words", "exact", "ranked"],
    "about": About("words: all, in any order. ranked: one page, best first, for a question or half-remembered words"),
}
_LISTING = {"changes": {"order": _ORDER, "mode": _MODE}, "hide": ["before_msg_id"], "add": [_WITH_FILES]}


@endpoint("GET /status", health.readiness, shapes.Status)
def status(exchange: Exchange) -> shapes.Status:
    """Whether the database can be read, and what can be sent. Answers 200 either way."""
    found = exchange.invoke(health.readiness)
    database = shapes.Database(found.database is not None, found.database, found.database_error)
    return shapes.Status(__version__, database.ready, database, render.sender(found.abilities))


@endpoint("GET /sender", health.readiness, shapes.Sender)
def sender(exchange: Exchange) -> shapes.Sender:
    """The sending account, its permissions and capabilities. Never prompts."""
    return render.sender(exchange.invoke(health.readiness).abilities)


@endpoint(
    "GET /conversations",
    lookup.chats,
    shapes.Page[shapes.Conversation],
    changes={"limit": {"default": 20, "most": 200}},
    errors=[422],
)
def list_conversations(exchange: Exchange) -> shapes.Page[shapes.Conversation]:
    """Conversations, the latest message first."""
    return exchange.page(
        exchange.invoke(lookup.chats, with_last=False, tapbacks_count=False, whole_people=False), render.conversation
    )


@endpoint("GET /conversations/{id}/messages", reading.search, shapes.Page[shapes.Message], **_LISTING)
def list_messages(exchange: Exchange) -> shapes.Page[shapes.Message]:
    """One conversation's messages, newest first, or those that match."""
    return _messages(exchange)


@endpoint(
    "GET /conversations/{id}/message-counts",
    lookup.counts,
    shapes.Counts,
    changes={
        key: {"default": REQUIRED, "about": About(f"RFC 3339, with a zone. {words}", example="2026-01-02T03:04:05Z")}
        for key, words in (("start", "Included"), ("end", "Not included"))
    },
)
def count_messages(exchange: Exchange) -> shapes.Counts:
    first, last = _zoned(exchange.arguments["start"], "from"), _zoned(exchange.arguments["end"], "to")
    counts = exchange.invoke(lookup.counts, start=first, end=last)
    start, end = (moment.isoformat("T", "milliseconds")[:-6] + "Z" for moment in (first, last))
    return shapes.Counts(counts.chat.guid, start, end, counts.sent, counts.received)


def _zoned(text: str, name: str) -> datetime:
    try:
        # An unescaped plus arrives as a space.
        spelled = re.sub(r" (?=\d\d:\d\d$)", "+", text.upper())
        if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", spelled):
            return datetime.fromisoformat(spelled).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise BadArgument(f"{name} must be an RFC 3339 time with a zone, such as 2026-01-02T03:04:05Z.", name)


@endpoint("GET /conversations/{id}", lookup.chat, shapes.Conversation)
def get_conversation(exchange: Exchange) -> shapes.Conversation:
    """One conversation."""
    return render.conversation(exchange.invoke(lookup.chat))


@endpoint("GET /messages", reading.search, shapes.Page[shapes.Message], **_LISTING)
def search_messages(exchange: Exchange) -> shapes.Page[shapes.Message]:
    """Search all conversations. With only chat, from and to, one person's timeline across their addresses."""
    given = exchange.arguments
    if not is_search(given) and all(given[key] is None for key in ("chat", "start", "end", "since_msg_id")):
        raise BadArgument("Give q, or narrow by chat, sender, has, from, to or since_msg_id.", "q")
    return _messages(exchange)


def _messages(exchange: Exchange) -> shapes.Page[shapes.Message]:
    given = exchange.arguments
    if given["count"] and (given["mode"] == "ranked" or not is_search(given)):
        raise BadArgument("count is for an exact search by q, sender or has. For a timeline, use /v1/stats.", "count")
    if given["mode"] == "ranked":
        if not given["query"] or given["cursor"] or given["since_msg_id"] is not None or given["order"] == "oldest":
            raise BadArgument("search_mode=ranked needs q, and gives one page, best first.", "search_mode")
        return render.messages(exchange, exchange.invoke(finding.find))
    if given["order"] == ("oldest" if is_search(given) else "relevance"):
        raise BadArgument("order=relevance is for a search, and order=oldest for a timeline.", "order")
    found = exchange.invoke(reading.search if is_search(given) else reading.messages)
    if given["order"] != "relevance":
        return render.messages(exchange, found)
    page = render.messages(exchange, structs.replace(found, next_cursor=None))
    notes = ["More messages match. Raise limit, or narrow the search."] * found.has_more
    notes += [f"Only the newest {found.ranked_only:,} matches were ranked."] if found.ranked_only else []
    page.note = " ".join(filter(None, (page.note, *notes))) or None
    return page


@endpoint("GET /messages/scheduled", reading.scheduled, shapes.Page[shapes.Message], add=[_WITH_FILES], errors=[501])
def list_scheduled(exchange: Exchange) -> shapes.Page[shapes.Message]:
    return render.messages(exchange, exchange.invoke(reading.scheduled))


@endpoint("GET /messages/{id}", reading.message, shapes.Message)
def get_message(exchange: Exchange) -> shapes.Message:
    """One message, with its attachments and its earlier versions."""
    return render.message(exchange.invoke(reading.message))


@endpoint(
    "GET /messages/{id}/context",
    reading.context,
    shapes.Context,
    changes={"before": {"most": 50}, "after": {"most": 50}, "limit": {"most": 200}},
)
def get_context(exchange: Exchange) -> shapes.Context:
    """The messages around one, and its thread. Each list is oldest first."""
    found = exchange.invoke(reading.context)
    before, after, thread = ([*map(render.message, rows)] for rows in (found.before, found.after, found.thread))
    return shapes.Context(render.message(found.message), before, after, thread, found.thread_cut)


@endpoint(
    "GET /catch-up",
    activity.catch_up,
    shapes.CatchUp,
    changes={
        "days": {"most": 365},
        "max_chars": {"default": 50_000, "most": 1_000_000, "about": About("Of the items, as JSON", least=2000)},
    },
)
def catch_up(exchange: Exchange) -> shapes.CatchUp:
    found = exchange.invoke(activity.catch_up, overhead=_MESSAGE_OVERHEAD)
    found = found.within(exchange.arguments["max_chars"], lambda item: len(encode(render.catch_up_item(item))))
    return render.catch_up(found)
