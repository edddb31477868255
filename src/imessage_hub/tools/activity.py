"""Tools about what is new: catching up, waiting, and the recent-activity resource."""

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Message
from imessage_hub.core.text import counted, quoted
from imessage_hub.feed import waiting
from imessage_hub.history import catchup, timeline
from imessage_hub.tools import params, shapes, transcript
from imessage_hub.tools.items import Listing, render, with_calls
from imessage_hub.tools.tool import Call, Param, Reply, to_json, tool

_RECENT = 20
_NAMES_LEFT_OUT = 5
_FRAME = 500
"""Characters kept back for the legend and for saying what was left out."""


@tool(
    "imessage_catch_up",
    """What did I miss? Unread messages, missed calls, failed sends and people who await a reply, grouped by person,
    most pressing first.""",
    Param("days", "integer", "How far back; unread of any age", default=7, least=1, most=365),
    Param("max_chars", "integer", "Size budget", "budget", 8000, least=1000, most=50_000),
    params.COMPACT_FORMAT,
    lane="search",
)
def catch_up(call: Call) -> Reply:
    def size_of(item: catchup.Item) -> int:
        return len(_item_text(item) if call.is_compact else to_json(_item_json(item))) + 2

    with call.hub.archive.reading(call.grant) as view:
        found = catchup.catch_up(view, call.args["days"], call.args["max_chars"] - _FRAME, size_of)
    rest = found.left_out
    unread = sum(len(item.unread) for item in rest)
    if not call.is_compact:
        left_out = {"conversations": len(rest), "unread": unread}
        return Reply.json(
            {"items": [*map(_item_json, found.items)], "left_out": left_out, "calls_error": found.calls_problem}
        )
    sections = [transcript.LEGEND, *map(_item_text, found.items)] if found.items or rest else ["Nothing is waiting."]
    if rest:
        names = ", ".join(
            quoted(item.title[:24]) for item in rest[:_NAMES_LEFT_OUT] if len(quoted(item.title[:24])) <= 40
        )
        more = f"{counted(len(rest), 'less pressing conversation')} with {counted(unread, 'unread message')}"
        sections.append(f"Left out: {more}, such as {names}. Raise max_chars to see them.")
    return Reply("\n\n".join(sections), found.calls_problem and f"Calls are left out. {found.calls_problem}")


def _item_text(item: catchup.Item) -> str:
    reasons = {
        "failed_send": counted(len(item.failed), "failed send"),
        "missed_call": counted(len(item.missed_calls), "missed call"),
        "owes_reply": "awaits your reply",
        "unread": f"{len(item.unread)} unread",
    }
    where = f" (chat {item.chat.id}{', group' * item.chat.is_group})" if item.chat else ""
    hidden = f"; {item.more_messages} earlier not shown" if item.more_messages else ""
    entries = with_calls(item.messages, item.missed_calls[-3:])
    heading = f"{quoted(item.title[:100])}{where}: {', '.join(reasons[reason] for reason in item.reasons)}{hidden}"
    return f"{heading}\n{transcript.transcript(entries, headings=False)}"


def _item_json(item: catchup.Item) -> shapes.Json:
    return {
        "name": item.title,
        "chat_id": item.chat and item.chat.id,
        "reasons": item.reasons,
        "unread_count": len(item.unread),
        "missed_calls": [shapes.call_json(entry) for entry in item.missed_calls[-3:]],
        "messages": [shapes.message_json(message) for message in item.messages],
        "more_messages": item.more_messages,
    }


@tool(
    "imessage_wait_for_messages",
    """Wait until someone writes or reacts, instead of polling. After a send, pass its msg_id as since_msg_id, so that
    a quick reply is not missed.""",
    params.ANY_CHAT,
    msgspec.structs.replace(params.SINCE, help="Default: now", aliases=f"cursor {params.SINCE.aliases}"),
    Param("timeout", "integer", "Seconds", "timeout_seconds", 45, most=300),
    params.COMPACT_FORMAT,
    lane="wait",
)
def wait_for_messages(call: Call) -> Reply:
    args, hub = call.args, call.hub
    found = waiting.wait_for_messages(
        hub.archive, hub.feed, call.grant, args["chat"], args["since_msg_id"], args["timeout"]
    )
    notes = [] if found.rows else [f"Nothing arrived. To wait on, pass since_msg_id={found.cursor}."]
    return render(
        call,
        Listing(found.rows, found.cursor, found.has_more, notes, meta={"timed_out": not found.rows}, order="arrival"),
    )


@tool("resource://messages/recent", "The newest messages of all conversations.")
def recent_activity(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        messages = timeline.page(view, None, _RECENT, before=(clock.now() + clock.MINUTE, 0)).messages
        cursor = timeline.newest_cursor(view, None)
    status = {"status": "active", "timestamp_iso": clock.local_iso(clock.now()), "next_since_msg_id": cursor}
    return Reply.json({**status, "messages": [shapes.message_json(message) for message in messages]})


@tool("next_change", "Waits for the caller's next events.", Param("after", "integer"), lane="wait")
def next_change(call: Call) -> Reply:
    events, seq = call.hub.feed.next_for(call.grant, call.args["after"], 20)
    call.audit.clear()  # waiting is not an action
    return Reply.json({"changed": bool(events), "after": seq})


@tool(
    "changes",
    "What changed since an earlier answer.",
    Param("since_id", "integer", default=0),
    Param("lookback", "integer", default=50),
    Param("receipt_state", "string", default="{}"),
)
def changes(call: Call) -> Reply:
    try:
        given = msgspec.json.decode(call.args["receipt_state"], type=dict[int, dict[str, bool]])
    except msgspec.DecodeError:
        raise BadArgument("--receipt-state must be the receipt_state of an earlier answer.") from None
    known = {key: (state.get("delivered", False), state.get("read", False)) for key, state in given.items()}
    with call.hub.archive.reading(call.grant) as view:
        found = waiting.changes_since(view, call.args["since_id"], call.args["lookback"], known)

    def entry(event: str, message: Message, date: int) -> shapes.Json:
        chat = message.chat
        names = (str(chat.id), chat.identifier, chat.display_name, *(member.address for member in chat.members))
        about = {"event": event, "chat_id": chat.id, "chat_identifiers": list(dict.fromkeys(filter(None, names)))}
        return {**about, "msg_id": message.id, "occurred_at_iso": clock.local_iso(date or message.date)}

    return Reply.json(
        {
            "max_msg_id": found.highest,
            "new_messages": [
                entry(event, row, 0) | {"guid": row.guid, "is_from_me": row.from_me} for event, row in found.arrived
            ],
            "receipt_events": [
                entry(event, row, row.delivered_at if event == "delivered" else row.read_at)
                for event, row in found.receipts
            ],
            "receipt_state": {
                row.id: {"delivered": row.is_delivered, "read": bool(row.is_read)} for row in found.outgoing
            },
        }
    )
