"""Rows of `message`, read into the domain model."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from imessage_hub.apple.attachments import Folders, load_attachments
from imessage_hub.apple.balloons import URL_BALLOON, VOTE_TYPE, read_balloon, without_marks
from imessage_hub.apple.body import ATTACHMENT_MARK, Body, read_body
from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.directory import Directory
from imessage_hub.apple.edits import read_summary
from imessage_hub.apple.events import add_event, with_changed_numbers
from imessage_hub.apple.schema import DATE, HAS_SUMMARY, IS_SHOWN, instant
from imessage_hub.apple.typedstream import DamagedBlob
from imessage_hub.core import clock
from imessage_hub.core.model import (
    TAPBACKS,
    AppCard,
    Attachment,
    Chat,
    Link,
    Message,
    Part,
    Poll,
    Reaction,
    Schedule,
)

_KINDS = (*TAPBACKS, "emoji", "sticker")
_TARGET = re.compile(r"(?:p:(-?\d{1,9})/|bp:)?(.*)", re.DOTALL)
_EMOJI = "[\u203c-\u3299\U0001f000-\U0001faff][\u200d\ufe0f\u203c-\u3299\U0001f000-\U0001faff]*"
_BREADCRUMB = "$(kIMTranscriptPluginBreadcrumbTextReceiverIdentifier)"
_MAX_PARTS = 256

_MESSAGES = f"""
SELECT m.ROWID, CAST(m.guid AS TEXT), j.chat_id, {DATE}, m.is_from_me, m.handle_id, CAST(m.text AS BLOB),
    CAST(m.attributedBody AS BLOB), m.part_count, m.service, m.destination_caller_id, m.error, m.is_sent,
    m.is_delivered, m.is_read, {instant("m.date_delivered")}, {instant("m.date_read")}, m.is_audio_message,
    CAST(m.associated_message_type AS INTEGER), CAST(m.associated_message_guid AS TEXT),
    CAST(m.thread_originator_guid AS TEXT),
    {HAS_SUMMARY} OR m.item_type OR m.group_action_type OR m.schedule_type OR m.schedule_state
        OR coalesce(m.balloon_bundle_id, m.subject, m.expressive_send_style_id, m.thread_originator_guid,
            m.associated_message_emoji) NOT NULL
FROM json_each(:ids) ids
CROSS JOIN message m ON m.ROWID = ids.value
CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
WHERE {IS_SHOWN}
"""
_IN_ONE_CHAT = _MESSAGES + "AND j.chat_id = :chat"
"""One chat's links lie together in the primary key, so this reads far fewer pages."""
_RARE_COLUMNS = f"""
SELECT m.ROWID, {instant("m.date_edited")}, {instant("m.date_retracted")},
    CASE WHEN {HAS_SUMMARY} THEN CAST(m.message_summary_info AS BLOB) END,
    m.balloon_bundle_id, CAST(m.payload_data AS BLOB), m.associated_message_emoji, m.reply_to_guid,
    CAST(m.subject AS BLOB), m.expressive_send_style_id, CAST(ifnull(m.schedule_type, 0) AS INTEGER),
    CAST(ifnull(m.schedule_state, 0) AS INTEGER), CAST(ifnull(m.item_type, 0) AS INTEGER),
    ifnull(m.group_action_type, 0), ifnull(m.share_status, 0), m.share_direction, m.other_handle,
    CAST(m.group_title AS BLOB)
FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value
"""
_PLAIN_ROW = (0, 0, 0, None, None, None, None, None, None, None, 0, 0, 0, 0, 0, None, None, None)


def load_messages(
    reader: Reader, directory: Directory, folders: Folders, ids: Iterable[int], within: Collection[int] | None
) -> list[Message]:
    """In the order of `ids`, each once, without those that show in none of the chats `within`."""
    rows: dict[int, Any] = {}
    only = next(iter(within)) if within is not None and len(within) == 1 else None
    for row in reader.rows(_MESSAGES if only is None else _IN_ONE_CHAT, ids=each(ids), chat=only):
        if (within is None or row[2] in within) and row[0] not in rows:
            rows[row[0]] = row
    return _messages(reader, directory, folders, rows, directory.chat)


def load_unfiled(
    reader: Reader, directory: Directory, folders: Folders, ids: Iterable[int], chat: Chat
) -> list[Message]:
    """Rows that belong to no chat, as if they were in this one."""
    query = _MESSAGES.replace("CROSS JOIN chat_message_join", "LEFT JOIN chat_message_join")
    return _messages(
        reader, directory, folders, {row[0]: row for row in reader.rows(query, ids=each(ids))}, lambda _: chat
    )


def _messages(
    reader: Reader, directory: Directory, folders: Folders, rows: dict[int, Any], chat_of: Callable[[int], Chat | None]
) -> list[Message]:
    if not rows:
        return []
    unusual = [message_id for message_id, row in rows.items() if row[-1]]
    rare = {row[0]: row for row in reader.rows(_RARE_COLUMNS, ids=each(unusual))} if unusual else {}
    files, chats = (
        load_attachments(reader, folders, rows),
        {key: chat_of(key) for key in {row[2] for row in rows.values()}},
    )
    found = [
        _message(row, chat, rare.get(key), files.get(key, ()), directory)
        for key, row in rows.items()
        if (chat := chats[row[2]])
    ]
    return with_changed_numbers(reader, directory, found) if rare else found


def _message(row: Any, chat: Chat, rare: Any, files: Sequence[Attachment], directory: Directory) -> Message:
    (message_id, guid, _, date, from_me, handle_id, column, blob, part_count, service, own_address,
     error, sent, delivered, read, delivered_at, read_at, audio, associated_type, target, thread, _) = row  # fmt: skip
    body = read_body(blob) if blob else None
    edited = rare is not None and rare[1] > 0
    # An edit or unsend rewrites the body, and can leave the old words in the column.
    text = column.decode(errors="replace") if column and not (edited and body) else body.text if body else ""
    message = Message(
        message_id,
        guid,
        chat,
        date,
        bool(from_me),
        directory.handle(handle_id),
        text.replace(ATTACHMENT_MARK, "").strip() or None,
        body.parts if body else None,
        part_count,
        service,
        own_address,
        error or 0,
        bool(sent),
        bool(delivered or delivered_at),
        None if read is None else bool(read or read_at),
        delivered_at,
        read_at,
        None if audio is None else bool(audio),
        files,
    )
    if body and (body.mentions or body.styles or body.codes or body.damaged):
        message.mentions, message.styles, message.codes = body.mentions, body.styles, body.codes
        message.damaged = body.damaged
    if files or (body and body.transcript):
        _arrange_files(message, body)
    if rare or associated_type:
        message.thread_root = thread or None
        _add_rare(message, rare or _PLAIN_ROW, associated_type or 0, target, directory, body)
    if message.parts is None or (part_count or 0) > len(message.parts):
        message.parts = _completed_parts(message)
    return message


def _arrange_files(message: Message, body: Body | None) -> None:
    """The attachment table's order means nothing; the body's does."""
    if len(message.attachments) > 1 and message.parts:
        order = {part.attachment_guid: place for place, part in enumerate(message.parts)}
        message.attachments = sorted(message.attachments, key=lambda file: order.get(file.guid, len(order)))
    spoken = (file.transcript for file in message.attachments if file.transcript)
    message.transcript = (body.transcript if body else None) or next(spoken, None)
    if voice := next((file for file in message.attachments if file.is_audio), None):
        voice.transcript = voice.transcript or message.transcript


def _completed_parts(message: Message) -> list[Part] | None:
    count = message.part_count
    if message.parts:
        known = {part.index for part in message.parts}.union(message.unsent_parts)
        gaps = [Part(index, "unknown") for index in range(min(count or 0, _MAX_PARTS)) if index not in known]
        return sorted(message.parts + gaps, key=lambda part: part.index)
    if message.unsent_at or (count == 0 and not message.text):
        return []
    if count != 1:
        return message.parts if not count else None
    if message.text:
        return [Part(0, "text", message.text)]
    sole = message.attachments[0].guid if len(message.attachments) == 1 else None
    return [Part(0, "attachment" if sole else "unknown", "", sole)]


def _add_rare(
    message: Message, rare: Any, associated_type: int, target: str | None, directory: Directory, body: Body | None
) -> None:
    (_, edited_at, retracted_at, summary, bundle, payload, emoji, reply_to, subject, effect,
     schedule_type, schedule_state, item_type, action, share_status, share_direction, other,
     title) = rare  # fmt: skip
    message.provider_reply_to = reply_to if message.thread_root else None
    message.subject = subject.decode(errors="replace") if subject else None
    message.effect = effect.rpartition(".")[2] if effect else None
    if schedule_type or schedule_state:
        message.schedule = Schedule(schedule_type, schedule_state, schedule_type == 2 and message.date > clock.now())
    if item_type or action:
        title = title.decode(errors="replace") if title else None
        add_event(message, item_type, action, share_status, share_direction, directory.handle(other), title)
    if associated_type:
        _add_target(message, associated_type, target or "", emoji)
    if bundle or associated_type == VOTE_TYPE:
        _add_balloon(message, bundle, associated_type, payload)
    if edited_at or retracted_at or summary:
        _add_edits(message, edited_at, retracted_at, summary, body)
    if bundle and not message.is_preview:
        _resolve_placeholders(message)


def parse_target(raw: str) -> tuple[int | None, str]:
    """(part, guid) from `p:<part>/<guid>`, `bp:<guid>` or a bare guid."""
    match = _TARGET.match(raw)
    assert match  # the pattern fits any string
    return int(match[1]) if match[1] else None, match[2]


def _add_target(message: Message, associated_type: int, target: str, emoji: str | None) -> None:
    part, guid = parse_target(target)
    message.raw_target, message.target_guid = target or None, guid or None
    if 2000 <= associated_type < 4000:
        code = associated_type % 1000
        kind = _KINDS[code] if code < len(_KINDS) else "unknown"
        if kind == "emoji" and not emoji:  # before macOS 15 it is only in the localized fallback text
            found = re.search(_EMOJI, message.text or "")
            emoji = found[0] if found else None
        message.reaction = Reaction(
            kind, associated_type < 3000, emoji if kind == "emoji" else None, part, associated_type
        )
        # The fallback text quotes the target, which may since have been unsent.
        message.text, message.parts = None, []


def _add_balloon(message: Message, bundle: str | None, associated_type: int, payload: bytes | None) -> None:
    message.balloon = bundle
    message.is_preview = bundle == URL_BALLOON
    try:
        balloon = read_balloon(bundle, associated_type, payload)
    except DamagedBlob:
        message.damaged = True
        balloon = read_balloon(bundle, associated_type, None)
    if isinstance(balloon, Link):
        message.link = balloon
    elif isinstance(balloon, AppCard):
        message.app = balloon
    elif isinstance(balloon, Poll):
        message.poll = balloon
    else:
        message.vote = balloon


def _resolve_placeholders(message: Message) -> None:
    """An app's row holds a mark for its card, and may hold a variable for its recipient's name."""
    recipient = message.handle.label if message.from_me and message.handle else "You"

    def shown(text: str | None) -> str | None:
        return without_marks(text and text.replace(_BREADCRUMB, recipient))

    message.text = shown(message.text)
    for revision in message.revisions:
        revision.text = shown(revision.text) or ""
    for part in message.parts or ():
        if part.kind == "text":
            part.text = shown(part.text) or ""
            part.kind = "text" if part.text else "unknown"


def _add_edits(message: Message, edited_at: int, retracted_at: int, blob: bytes | None, body: Body | None) -> None:
    message.edited_at = edited_at
    if blob:
        try:
            summary = read_summary(blob)
        except DamagedBlob:
            message.damaged = True
        else:
            message.translation = summary.translation
            message.unsent_parts = summary.unsent_parts
            message.revisions = summary.history(message.parts or [])
            message.codes = [*message.codes, *summary.codes]
            if summary.unsent_parts:  # date_edited is then the later of the last edit and the unsend
                message.edited_at = message.revisions[-1].date if message.revisions else 0
    left = [part for part in message.parts or () if part.index not in message.unsent_parts]
    nothing_left = not left and not (body and body.parts is None and body.text)
    if (message.unsent_parts and nothing_left) or (retracted_at and not message.unsent_parts):
        message.unsent_at = retracted_at or edited_at or message.date
        message.text = message.subject = message.transcript = message.translation = None
        message.link = message.app = message.poll = None
        message.parts, message.attachments, message.revisions, message.mentions = [], (), (), ()
        message.edited_at = 0
    elif message.unsent_parts:
        shown = {part.attachment_guid for part in left}
        message.attachments = [file for file in message.attachments if file.guid in shown or file.is_hidden]


def target_forms(message: Message) -> list[str]:
    """Every spelling by which another row can point at this one. `LIKE` would scan the table."""
    guid, parts = message.guid, message.parts
    count = max(parts[-1].index + 1, message.part_count or 0) if parts else len(message.attachments) + 2
    if count <= 1:
        return [guid, "bp:" + guid, "p:0/" + guid]
    return [guid, "bp:" + guid, *(f"p:{index}/{guid}" for index in range(-1, min(count, _MAX_PARTS)))]
