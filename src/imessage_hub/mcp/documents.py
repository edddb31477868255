"""Results as the replaced server's JSON, which `--json` prints too. Any other result is its own JSON."""

import base64
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import product
from typing import TYPE_CHECKING, Literal

import msgspec

from imessage_hub.core import clock, errors
from imessage_hub.core.filetypes import SPOKEN
from imessage_hub.core.model import Call, Conversation, Message, Person, Revision
from imessage_hub.formats import shapes, transcript
from imessage_hub.formats.shapes import Json
from imessage_hub.operations.lookup import Member, members_of
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.parameter import About, Parameter
from imessage_hub.operations.renderers import Arguments, Renderers

if TYPE_CHECKING:
    from imessage_hub.history.catchup import CatchUp, Item
    from imessage_hub.history.timeline import Context
    from imessage_hub.operations.attachments import Opened
    from imessage_hub.operations.writing import Marked
    from imessage_hub.operations.written import Written

document = Renderers[object](lambda result, _: result)

SHAPING = (
    Parameter("reactions", "reactions", Literal["attach", "separate"], about=About("Where tapbacks go in JSON")),
    Parameter("include_filtered", "include_filtered", bool, False, About("The same as reactions separate")),
    Parameter("with_meta", "with_meta", bool, False, About("Wrap the JSON, with its cursor")),
)
"""The options of the three tools that list messages."""
SHAPED = ("read", "recent", "search")
MESSAGE_OVERHEAD = 650
"""No message's JSON is shorter."""
_CATCH_UP_FRAME = 200
"""The characters that a catch-up takes besides its items."""

_OF_EACH = ("target_recipient", "chat_id", "service")
_NOT_IN_HISTORY = {"kind", "text", "balloon_bundle_id", "reactions", "is_delivered", "is_read"}
_NOT_IN_HISTORY |= {"delivered_at", "delivered_at_iso", "read_at", "read_at_iso"}


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _given(fields: Json) -> Json:
    """Without the fields that are empty."""
    return {key: value for key, value in fields.items() if value}


@document.of("find")
def _found(page: Messages, _: Arguments) -> object:
    return _messages(page, {"with_meta": False})


@document.of(*SHAPED, "wait")
def _messages(page: Messages, arguments: Arguments) -> object:
    rows, cursor = page.items, page.next_since_msg_id
    attached = {tapback.id: tapback for row in rows for tapback in row.reactions}
    if page.order == "arrival":  # one that came after the cursor belongs to the next poll
        attached = {key: tapback for key, tapback in attached.items() if key <= (cursor or 0)}
    if arguments.get("include_filtered") or arguments.get("reactions") == "separate":
        rows, attached = _with_tapbacks(rows, attached.values(), page.order), {}
    # The replaced server tells of each message how many tapback rows were left out since the one before it.
    omitted, items, passed = sorted(attached), [], 0
    for item in transcript.with_calls(rows, page.calls):
        if isinstance(item, Call):
            items.append(shapes.call_item(item))
            continue
        entry = shapes.message_json(item, item.reactions and [row for row in item.reactions if row.id in attached])
        before = max(passed, bisect_left(omitted, item.id)) if page.order != "given" else 0
        entry["skipped_before"], entry["next_since_msg_id"] = {"reaction": before - passed}, cursor
        passed = before
        items.append(entry)
    if not arguments.get("with_meta", True):
        return items
    wrapped: Json = {"messages": items, "filtered": {"reaction": len(omitted)}, "next_since_msg_id": cursor}
    wrapped["has_more"] = page.more is not None and not page.is_latest_only
    if page.total is not None:
        wrapped["total"] = page.total
    if page.highest_msg_id is not None:
        wrapped |= {"cursor_ahead": True, "highest_msg_id": page.highest_msg_id}
    if page.problem:
        wrapped["call_history"] = {"available": False, "error": page.problem}
    return wrapped | ({} if page.waited_from is None else {"timed_out": not page.items})


def _with_tapbacks(rows: list[Message], tapbacks: Iterable[Message], order: str) -> list[Message]:
    if order == "given":
        return [item for row in rows for item in (*reversed(row.reactions), row)]
    return sorted([*rows, *tapbacks], key=lambda row: row.id if order == "arrival" else row.position)


@document.of("context")
def _context(found: "Context", _: Arguments) -> Json:
    lists = {"before": found.before, "after": found.after, "thread": found.thread}
    rendered = {name: [shapes.message_json(row) for row in rows] for name, rows in lists.items()}
    return {"message": shapes.message_json(found.message), **rendered}


@document.of("message")
def _history(message: Message, _: Arguments) -> Json:
    item = shapes.message_json(message)
    revisions = shapes.revisions_json(message.revisions or [Revision(message.date, item["text"])])
    kept = {key: value for key, value in item.items() if key not in _NOT_IN_HISTORY}
    return kept | {"current_text": item["text"], "edit_history": revisions}


@document.of("chats")
def _chats(page: Page[Conversation], _: Arguments) -> list[Json]:
    return [
        {
            **shapes.chat_json(entry.chat),
            "chat_id": entry.chat.id,
            "last_msg_date": entry.last_date or None,
            "last_msg_iso": clock.local_iso(entry.last_date),
            "unread_count": entry.unread,
            **_rows_of(entry),
        }
        for entry in page.items
    ]


@document.of("search_group")
def _groups(page: Page[Conversation], _: Arguments) -> list[Json]:
    return [shapes.chat_json(entry.chat) | _rows_of(entry) for entry in page.items]


def _rows_of(entry: Conversation) -> Json:
    return {"chat_ids": entry.chat_ids} if len(entry.chat_ids) > 1 else {}


@document.of("members")
def _members(page: Page[Member], _: Arguments) -> list[Json]:
    return [
        {
            "chat_id": member.chat_id,
            "display_name": member.chat_name,
            "handle": member.handle.address,
            "service": member.handle.service,
            "name": member.handle.label,
        }
        for member in page.items
    ]


@document.of("contacts")
def _contacts(page: Page[Person], _: Arguments) -> list[Json]:
    def details(person: Person) -> Json:
        known = {field: getattr(person, field) for field in ("birthday", "dates", "postal_addresses", "relations")}
        return _given(known | {"last_talked_iso": clock.local_iso(person.last_talked)})

    return [
        {"name": person.name or "Unknown", "organization": person.organization, "phone": phone, "email": email} | more
        for person, more in zip(page.items, map(details, page.items), strict=True)
        for phone, email in product(person.phones or [""], person.emails or [""])
    ]


@document.of("calls")
def _calls(page: Page[Call], _: Arguments) -> list[Json]:
    return [shapes.call_json(call) for call in page.items]


def fitted(found: "CatchUp", max_chars: int, size_of: "Callable[[Item], int] | None" = None) -> "CatchUp":
    """Cut to `max_chars`, measured as JSON unless the caller has another form."""
    measure = size_of or (lambda item: len(to_json(_catch_up_item(item))) + 2)
    return found.within(max_chars - _CATCH_UP_FRAME, measure)


@document.of("catch_up")
def _catch_up(found: "CatchUp", _: Arguments) -> Json:
    left_out = {"conversations": len(found.left_out), "unread": sum(item.unread for item in found.left_out)}
    more = {"birthdays": found.more_birthdays, "missed_sends": found.more_missed_sends}
    return {
        "missed_sends": [msgspec.to_builtins(one) | {"due": clock.local_iso(one.due)} for one in found.missed_sends],
        "items": [*map(_catch_up_item, found.items)],
        "birthdays": msgspec.to_builtins(found.birthdays),
        "left_out": left_out | _given(more),
        "calls_error": found.calls_problem,
    }


def _catch_up_item(item: "Item") -> Json:
    earlier_calls = item.missed_calls[: -transcript.CALLS_SHOWN]
    return {
        "name": item.title,
        "chat_id": item.chat and item.chat.id,
        "reasons": item.reasons,
        "unread_count": len(item.unread),
        "missed_calls": [shapes.call_json(entry) for entry in item.missed_calls[-transcript.CALLS_SHOWN :]],
        **({"more_missed_calls": len(earlier_calls)} if earlier_calls else {}),
        "messages": [shapes.message_json(message) for message in item.messages],
        "more_messages": item.more_messages,
    }


@document.of("attachment")
def _attachment(opened: "Opened", arguments: Arguments) -> Json:
    file, content, text = opened.file, opened.content, opened.text
    return {
        "path": file.path,
        "converted_path": None,
        "mime_type": content.mime_type if content else file.mime_type or "application/octet-stream",
        "size_bytes": len(content.data) if content else file.size,
        "base64": base64.b64encode(content.data).decode() if content else None,
        **shapes.audio_json(file),
        "language": text and text.language,
        "name": file.name,
        "msg_id": file.message_id,
        **(_words(opened, arguments) if text else {}),
        **({} if text or file.file_type not in SPOKEN else {"transcription_status": "unavailable"}),
    }


def _words(opened: "Opened", arguments: Arguments) -> Json:
    found = opened.text
    assert found
    about: Json = {"left_out": found.left_out, "pdf_pages": found.pdf_pages}
    if opened.file.file_type in SPOKEN:
        about |= {"transcription": found.text, "transcription_source": found.source, "transcription_status": "done"}
        about["segments"] = arguments.get("with_segments") and found.segments
    words = {"text": found.text, "text_source": found.source, "page": found.page, "has_more": found.has_more}
    return words | _given(about)


@document.of("send", "status")
def _sent(written: "Written", _: Arguments) -> Json:
    if written.each and written.status != "preview":
        receipts = [{"to": one.addressee, "is_repeat": one.is_repeat, **_sent(one, {})} for one in written.each]
        return {"status": written.status, "receipts": receipts}
    if written.receipt:
        receipt: Json = msgspec.to_builtins(written.receipt) | {"msg_id": written.message_id}
        if written.status == "held_back":
            receipt |= {"status": "held_back", "earlier_status": written.receipt.status}
        return receipt
    chat, people = written.chat, written.recipients
    label = ", ".join(person.label for person in people)
    newcomers = [
        {"chat_id": None, "display_name": label, "handle": to.key, "service": written.service, "name": to.label}
        for to in people
    ]
    return {
        "status": "preview",
        "dry_run": True,
        "target_recipient": written.addressee,
        "message_text": written.text or None,
        "attachment": next(iter(written.files), None),
        **({"attachments": written.files} if len(written.files) > 1 else {}),
        "participants": _members(Page(members_of([chat])), {}) if chat else newcomers,
        "chat_id": chat and chat.id,
        "service": written.service,
        "reply_to": written.target_id and {"msg_id": written.target_id},
        **_given({"warning": written.warning}),
        **_conditions(written),
        **({"send_at": clock.local_iso(written.due)} if written.due else {}),
        **({"each": [{key: _sent(one, {})[key] for key in _OF_EACH} for one in written.each]} if written.each else {}),
        "confirm_token": written.confirm_token,
        "instructions": "Nothing was sent. To send exactly this, call again with the confirm_token within 10 minutes.",
    }


def _conditions(preview: "Written") -> Json:
    said = {"not_on_allowlist": [person.key for person in preview.unlisted], "note": " ".join(preview.conditions)}
    return {"needs_approval": preview.needs_approval} | _given(said)


@document.of("schedules")
def _schedules(page: Page[object], _: Arguments) -> object:
    return page.items


@document.of("unsend")
def _changed(written: "Written", _: Arguments) -> Json:
    result: Json = {"success": written.status in ("applied", "unchanged"), "status": written.status}
    result |= {"chat_id": written.chat and written.chat.id, **_given({"dry_run": written.status == "preview"})}
    result |= _conditions(written) if written.needs_approval else {}
    if written.target_id:
        result |= {"msg_id": written.target_id, "message_guid": written.target_guid}
    if written.receipt:
        result |= {"request_id": written.receipt.request_id, "approval_url": written.receipt.approval_url}
        result |= {"detail": written.receipt.detail} if written.receipt.detail else {}
    return result


@document.of("edit")
def _edited(written: "Written", arguments: Arguments) -> Json:
    return _changed(written, arguments) | {"new_text": written.text, "output": written.status}


@document.of("react")
def _reacted(written: "Written", arguments: Arguments) -> Json:
    return _changed(written, arguments) | {"reaction": written.text or None}


@document.of("mark_read")
def _marked(marked: "Marked", arguments: Arguments) -> Json:
    if not arguments["all"]:
        return _changed(next(one for one in marked.chats if one.status == marked.status), arguments)
    return {
        "success": marked.status in ("applied", "unchanged") and not marked.left_unread,
        "status": marked.status,
        **_given({"dry_run": marked.status == "preview"}),
        "chats": [_changed(one, arguments) for one in marked.chats],
        "left_unread": [{"chat_id": left.chat.id, "reason": left.reason} for left in marked.left_unread],
    }


def in_place_of(error: errors.HubError, operation: str) -> tuple[Json, bool] | None:
    """What the replaced server answers instead of a plain error, and whether that counts as one."""
    if operation == "calls" and isinstance(error, errors.CallsUnavailable):
        return {"available": False, "error": error.message, "calls": []}, False
    if isinstance(error, errors.NoEditRoute):
        advice = "Nothing was changed. Edit it by hand in Messages, or send the correction as a new message."
        about = {"success": False, "bridge_available": False, **error.details}
        return about | {"error": error.message, "fallback_recommendation": advice}, False
    if operation == "edit" and isinstance(error, errors.BadContent | errors.UnknownMessage | errors.Unsupported):
        return {"error": error.message, "success": False}, True
    return None
