"""The JSON of MCP and the CLI. The replaced server's keys are always there; ours only when they say something."""

from collections.abc import Sequence
from typing import Any

from imessage_hub.core.clock import Days, local_iso, local_stamps
from imessage_hub.core.model import Attachment, Call, Chat, Message, Revision
from imessage_hub.formats import wording
from imessage_hub.history.links import first_url

Json = dict[str, Any]


def chat_json(chat: Chat) -> Json:
    return {
        "rowid": chat.id,
        "display_name": chat.display_name,
        "name": chat.title,
        "identifier": chat.identifier,
        "participants": [{"name": member.label, "handle": member.address} for member in chat.members],
        "guid": chat.guid,
        "is_group": chat.is_group,
        "service": chat.service,
        **({"is_machine": True} if not chat.is_group and chat.members and chat.members[0].is_machine else {}),
    }


def call_json(call: Call) -> Json:
    timestamp, iso = local_stamps(call.date)
    first = call.handles[0] if call.handles else None
    return {
        "id": call.id,
        "handle": first.address if first else "",
        "contact_name": first.name if first else None,
        "direction": "outgoing" if call.outgoing else "incoming",
        "answered": call.answered,
        "missed": call.missed,
        "duration_seconds": call.duration,
        "call_type": call.kind,
        "timestamp": timestamp or "",
        "timestamp_iso": iso,
        **({"participants": [handle.address for handle in call.handles]} if len(call.handles) > 1 else {}),
    }


def call_item(call: Call) -> Json:
    sender = "Me" if call.outgoing else call.handles[0].label if call.handles else "Unknown"
    return {"kind": "call", **call_json(call), "sender": sender, "text": None}


def audio_json(file: Attachment) -> Json:
    return {
        "is_audio": file.is_audio,
        "duration_seconds": file.duration,
        "duration_formatted": None if file.duration is None else wording.duration_words(file.duration),
        "transcription": file.transcript,
    }


def _attachment(file: Attachment) -> Json:
    return {
        "filename": file.path,
        "mime_type": file.mime_type or "",
        "transfer_name": file.name,
        "size": wording.size_words(file.size),
        **audio_json(file),
        "uti": file.uti,
        "guid": file.guid,
        **({"is_sticker": True, "sticker_description": file.description} if file.is_sticker else {}),
        **({file.absence: True} if file.absence else {}),
        **({"found_text": file.found_text} if file.found_text else {}),
    }


def _reaction(row: Message) -> Json:
    reaction = row.reaction
    assert reaction
    timestamp, iso = local_stamps(row.date)
    participant = row.handle.address if row.handle else ""
    return {
        "msg_id": row.id,
        "guid": row.guid,
        "type": reaction.kind,
        "action": "added" if reaction.added else "removed",
        "emoji": reaction.emoji,
        "sender": row.sender,
        "handle": "" if row.from_me else participant,
        "participant": participant,
        "is_from_me": row.from_me,
        "target_msg_id": row.target_id,
        "target_guid": row.target_guid,
        "associated_message_guid": row.raw_target,
        "associated_message_type": reaction.raw_type,
        "timestamp": timestamp or "",
        "timestamp_iso": iso,
        **({"target_part_index": reaction.part} if reaction.part else {}),
        **({"sticker": _attachment(row.attachments[0])} if row.attachments else {}),
    }


def revisions_json(revisions: Sequence[Revision]) -> list[Json]:
    return [
        {
            "revision": number,
            "label": f"edit_{number}" if number else "original",
            "timestamp": local_stamps(revision.date)[0] or "",
            "timestamp_iso": local_iso(revision.date),
            "text": revision.text,
        }
        for number, revision in enumerate(revisions)
    ]


def _link(message: Message) -> Json | None:
    link = message.shown_link
    if link is None:
        return None
    url = link.url or first_url(message.text)
    return {
        "url": url,
        "title": link.title,
        "subtitle": link.subtitle,
        "artist": link.artist,
        "site_name": link.site_name,
    }


def text_of(message: Message) -> str:
    described = wording.descriptions(message, wording.plain_quote)
    if message.text and not wording.is_voice(message):
        return message.text
    return " ".join(filter(None, (message.text, *described))) or "<empty message>"


_PLAIN_MESSAGE: Json = {
    "kind": "message",
    **dict.fromkeys(("msg_id", "guid", "timestamp", "timestamp_iso", "chat", "chat_id", "sender")),
    "handle": "",
    "participant": "",
    **dict.fromkeys(("is_from_me", "text", "is_delivered", "delivered_at", "delivered_at_iso")),
    **dict.fromkeys(("is_read", "read_at", "read_at_iso")),
    "is_audio_message": False,
    "transcription": None,
    "is_edited": False,
    "has_edits": False,
    "edit_count": 0,
    "last_edited": None,
    "last_edited_iso": None,
    "edit_history": (),
    "attachments": (),
    "link_preview": None,
    "balloon_bundle_id": None,
    "reactions": (),
    "service": None,
}
"""Every message has these keys. Copying them and filling in what differs takes half the time of a new dictionary."""


def message_json(message: Message, reactions: Sequence[Message] | None = None, days: Days | None = None) -> Json:
    item, chat = _PLAIN_MESSAGE.copy(), message.chat
    timestamp, item["timestamp_iso"] = local_stamps(message.date, days)
    item["msg_id"], item["guid"], item["timestamp"] = message.id, message.guid, timestamp or ""
    item["chat"], item["chat_id"], item["service"] = chat.display_name or chat.identifier, chat.id, message.service
    item["sender"], item["is_from_me"], item["text"] = message.sender, message.from_me, message.text
    item["is_delivered"], item["is_read"] = message.is_delivered, bool(message.is_read)
    if handle := message.handle:
        item["handle"], item["participant"] = "" if message.from_me else handle.address, handle.address
    if message.delivered_at:
        item["delivered_at"], item["delivered_at_iso"] = local_stamps(message.delivered_at, days)
    if message.read_at:
        item["read_at"], item["read_at_iso"] = local_stamps(message.read_at, days)
    if not message.text or message.is_audio or message.attachments or message.transcript:
        item["text"], item["transcription"] = text_of(message), message.transcript
        item["is_audio_message"] = wording.is_voice(message)
    if message.edited_at > 0:
        item["last_edited"], item["last_edited_iso"] = local_stamps(message.edited_at, days)
        item["is_edited"], item["has_edits"], item["edit_count"] = True, True, message.edit_count
    if message.revisions:
        item["edit_history"] = revisions_json(message.revisions)
    if message.attachments or message.previews:
        item["attachments"] = [_attachment(file) for row in (message, *message.previews) for file in row.attachments]
    if message.balloon or message.link or message.previews:
        item["link_preview"], item["balloon_bundle_id"] = _link(message), message.balloon
    if reactions := message.reactions if reactions is None else reactions:
        item["reactions"] = [_reaction(row) for row in reactions]
    if message.reaction:
        return item | {"kind": "reaction", "text": None, "attachments": (), "reaction": _reaction(message)}
    if _has_extras(message):
        item.update((key, value) for key, value in _extras(message).items() if value)
    return item


def _has_extras(m: Message) -> bool:
    """Most messages have none, and this spares them the cost of `_extras`."""
    return bool(
        m.thread_root or m.balloon or m.mentions or m.error or m.subject or m.unsent_parts or m.unsent_at or m.event
        or m.schedule or m.effect or m.damaged or m.translation or m.target_guid or m.is_echo
        or (m.parts and len(m.parts) > 1)
    )  # fmt: skip


def _extras(message: Message) -> Json:
    event, parts = message.event, message.parts or []
    return {
        "parts": len(parts) > 1
        and [
            {"index": p.index, "type": p.kind, "text": p.text or None, "attachment_guid": p.attachment_guid}
            for p in parts
        ],
        "subject": message.subject,
        "mentions": [{"text": mention.text, "handle": mention.value} for mention in message.mentions],
        "reply_to": message.thread_root and {"msg_id": message.thread_root_id, "guid": message.thread_root},
        "target_msg_id": message.target_id,
        "is_unsent": message.unsent_at > 0,
        "unsent_at_iso": local_iso(message.unsent_at),
        "unsent_parts": message.unsent_parts,
        "is_failed": message.error != 0,
        "is_scheduled": message.schedule and message.schedule.pending,
        "schedule": message.schedule and {"type": message.schedule.type, "state": message.schedule.state},
        "event": event and {"type": event.kind, "handle": event.other and event.other.address, "title": event.title},
        "poll": message.poll,
        "vote": message.vote,
        "app": message.app,
        "effect": message.effect,
        "translation": message.translation,
        "is_echo": message.is_echo,
        "is_damaged": message.damaged,
    }
