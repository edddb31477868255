"""The names, aliases and clamped limits of the replaced server's tools. Aliases work, and are not advertised."""

from collections.abc import Mapping
from typing import Any

from imessage_hub.operations.parameter import REQUIRED, About, Parameter

Changes = dict[str, dict[str, Any]]


def _also(aliases: str, **more: Any) -> dict[str, Any]:
    return {"aliases": tuple(aliases.split()), **more}


def _limit(default: int, most: int) -> Changes:
    return {"limit": _also("count max", default=default, most=most, clamps=True, about=About(least=1))}


def _clamped(most: int, **more: Any) -> dict[str, Any]:
    return {"most": most, "clamps": True, **more}


MOST_DAYS, MOST_NEIGHBOURS = 365, 50
_SINCE = "since_message_id sinceMsgId sinceMessageId after_msg_id after_id afterMsgId afterId since_id since"

EVERYWHERE: Changes = {
    "chat": _also(
        "chat_id chatId thread_id threadId conversation_id conversationId", about=About("Name, address or id")
    ),
    "cursor": {"about": About()},
    "since_msg_id": _also(_SINCE, about=About("Arrived after")),
    "limit": {"about": About(least=1)},
    "message_id": _also("messageId msg_id msgId", about=About(least=1)),
    "query": _also("q search"),
    "before_msg_id": _also("beforeMsgId", about=About(least=1)),
    "later_than_msg_id": {"about": About(least=1)},
    "end": {"about": About("Inclusive")},
    "start": {"about": About("Date, month or 3d")},
    "sender": {"about": About("Or me")},
    "include_calls": _also("includeCalls", about=About()),
    "reactions": _also("reaction_mode reactions_mode reactionsMode", about=About()),
    "include_filtered": _also("includeFiltered", about=About()),
    "with_meta": _also("withMeta summary", about=About()),
    "oldest_first": _also("oldestFirst", about=About()),
    "dry_run": _also("dryRun", about=About()),
}

BY_OPERATION: dict[str, Changes] = {
    "catch_up": {"days": _clamped(MOST_DAYS), "max_chars": _clamped(50_000, default=8000, aliases=("budget",))},
    "chats": _limit(30, 100),
    "recent": _limit(5, 50),
    "read": {"days": _clamped(MOST_DAYS, aliases=("lookback_days", "lookbackDays")), **_limit(200, 200)},
    "search": {"limit": _limit(30, 100)["limit"] | _also("max"), "count": {"about": About("Add total")}},
    "stats": {"start": {"about": About()}, "end": {"about": About()}},
    "find": _limit(10, 50),
    "context": {**dict.fromkeys(("before", "after"), _clamped(MOST_NEIGHBOURS, about=About())), "limit": _clamped(200)},
    "attachment": {"path": _also("file file_path filePath filepath"), "audio": _also("include_audio")},
    "wait": {
        "since_msg_id": _also(f"cursor {_SINCE}"),
        "timeout": _clamped(300, aliases=("timeout_seconds",), about=About("Seconds")),
    },
    "contacts": {"birthday_within_days": _also("birthdays_within_days birthday_within birthdays_within birthdays")},
    "search_group": {"participants": _also("participant")},
    "calls": {"handle": _also("contact recipient phone email"), "call_type": _also("callType type"), **_limit(30, 100)},
    "send": {
        "to": _also("to", name="recipient"),
        "text": _also("text", name="message"),
        "reply_to": _also("replyTo"),
        "schedule_at": _also("scheduled_at send_at delay scheduleAt"),
        "to_each": _also("toEach"),
        "confirm_token": _also("confirmToken"),
        "idempotency_key": _also("idempotencyKey"),
    },
    "cancel_schedule": {"schedule_id": _also("scheduleId id request_id")},
    "status": {"request_id": _also("requestId id")},
    "edit": {"text": _also("newText text", name="new_text", default=REQUIRED)},
    "react": {"reaction": _also("type tapback")},
}


def with_count_as_limit(given: Mapping[str, object]) -> Mapping[str, object]:
    """In the replaced server's search, `count` is the limit. So only true or false is the switch."""
    if given.get("count") is None or str(given["count"]).lower() in ("true", "false"):
        return given
    return {name: value for name, value in given.items() if name != "count"} | {"max": given["count"]}


UNLISTED = ("include_filtered", "with_segments", "text_from", "skip")
"""These work but are not in the schemas: a model has no use for them, or learns of them from a note."""

HIDDEN = {"send": ("attachments", "uploads"), "read": ("cursor",), "recent": ("cursor",)}
"""A model pages these by message id, and attaches one file."""

ATTACHMENT = Parameter("attachment", "attachment", str, about=About("Local path"))
"""It takes the id of an upload too."""
