"""Rows of the `attachment` table. Whether a file is really there, only the disk can say."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.plist import Plist, decoding
from imessage_hub.apple.schema import DATE, IS_SHOWN
from imessage_hub.apple.typedstream import DamagedBlob
from imessage_hub.core.filetypes import FileType, type_of
from imessage_hub.core.model import Attachment

_STORED_ROOT = "~/Library/Messages/Attachments/"
_PREVIEW_SUFFIX = ".pluginPayloadAttachment"
_FAILED_STATES = (6, 7)
# Voice notes have no mime_type, and other files sometimes lack one.
_TYPES = {
    "com.apple.coreaudio-format": "audio/x-caf",
    ".caf": "audio/x-caf",
    "public.heic": "image/heic",
    ".heic": "image/heic",
    "public.heif": "image/heif",
    "public.jpeg": "image/jpeg",
    "public.png": "image/png",
    ".3gp": "video/3gpp",  # Python's own table calls it audio.
    "public.vcard": "text/vcard",
    "com.adobe.pdf": "application/pdf",
}

_ATTACHMENTS = """
SELECT link.message_id, CAST(a.guid AS TEXT), CAST(a.filename AS BLOB), CAST(a.transfer_name AS BLOB),
    a.mime_type, a.uti, a.total_bytes, a.is_sticker, a.hide_attachment, a.transfer_state,
    CAST(a.emoji_image_short_description AS BLOB),
    CASE WHEN instr(a.user_info, CAST('audio-transcription' AS BLOB)) THEN CAST(a.user_info AS BLOB) END
FROM {} CROSS JOIN attachment a ON a.ROWID = link.attachment_id {}
"""
_LINKS = "message_attachment_join link"
_IN_A_CHAT = f"""CROSS JOIN message m ON m.ROWID = link.message_id
WHERE EXISTS (SELECT 1 FROM chat_message_join j WHERE j.message_id = m.ROWID AND {IS_SHOWN})"""
_FILE_ROWS = """
SELECT link.message_id, CAST(a.guid AS TEXT), CAST(a.filename AS TEXT), CAST(a.transfer_name AS TEXT), a.mime_type,
    a.uti, a.created_date, a.total_bytes, CAST(a.user_info AS BLOB)
FROM {} CROSS JOIN attachment a ON a.ROWID = link.attachment_id
    AND NOT ifnull(a.is_sticker, 0) AND NOT ifnull(a.hide_attachment, 0) {}
"""


def _of_messages(reader: Reader, query: str, message_ids: Iterable[int]) -> list[Any]:
    if not reader.schema.has_attachments:
        return []
    if isinstance(message_ids, range):
        between = "WHERE link.message_id BETWEEN :low AND :high"
        return reader.rows(query.format(_LINKS, between), low=message_ids.start, high=message_ids.stop - 1)
    listed = f"json_each(:ids) ids CROSS JOIN {_LINKS} ON link.message_id = ids.value"
    return reader.rows(query.format(listed, ""), ids=each(message_ids))


class Folders:
    """Turns stored file names into paths on this machine, which may hold only a copy of the archive."""

    is_archive = False

    def __init__(self, home: Path, attachments: Path) -> None:
        self.attachments = attachments
        self.stickers = home / "Library/Messages/StickerCache"
        self._home = str(home)

    def path(self, stored: str) -> str:
        if stored.startswith(_STORED_ROOT):
            return f"{self.attachments}/{stored[len(_STORED_ROOT) :]}"
        return self._home + stored[1:] if stored.startswith("~/") else stored


def load_attachments(reader: Reader, folders: Folders, message_ids: Iterable[int]) -> dict[int, list[Attachment]]:
    found: dict[int, list[Attachment]] = {}
    for row in _of_messages(reader, _ATTACHMENTS, message_ids):
        message_id, guid, file, name, mime_type, uti, size, sticker, hidden, state, description, info = row
        stored = file.decode(errors="replace") if file else ""
        name = name.decode(errors="replace") if name else stored.rpartition("/")[2]
        found.setdefault(message_id, []).append(
            Attachment(
                guid,
                message_id,
                folders.path(stored) if stored else None,
                name,
                mime_type or _TYPES.get(uti) or guess_type(name),
                uti,
                size or 0,
                bool(sticker),
                bool(hidden) or name.endswith(_PREVIEW_SUFFIX),
                state in _FAILED_STATES,
                description.decode(errors="replace") if description else None,
                _transcript(info) if info else None,
            )
        )
    return found


class FileRow(NamedTuple):
    message_id: int
    guid: str
    stored_path: str
    name: str
    mime_type: str | None
    identity: tuple[object, ...]
    """What only this row knows. It leaves out the row id and the path, which a restore and offloading change."""

    @property
    def file_type(self) -> FileType | None:
        return type_of(self.name, self.mime_type or guess_type(self.name))


def file_rows(reader: Reader, message_ids: Iterable[int] | None) -> list[FileRow]:
    """Without stickers and previews. For None, those of every message in a chat, newest first."""
    if message_ids is not None:
        rows = _of_messages(reader, _FILE_ROWS, message_ids)
    else:
        query = _FILE_ROWS.format(_LINKS, f"{_IN_A_CHAT} ORDER BY {DATE} DESC")
        rows = reader.rows(query) if reader.schema.has_attachments else []
    return [
        FileRow(message_id, guid, stored or "", name, mime_type or _TYPES.get(uti), (guid, name, *more))
        for message_id, guid, stored, given, mime_type, uti, *more in rows
        if not (name := given or (stored or "").rpartition("/")[2]).endswith(_PREVIEW_SUFFIX)
    ]


def files_fingerprint(reader: Reader) -> object:
    """Differs once a file came, went or was downloaded."""
    totals = (
        "count(*), total(a.ROWID), total(a.ROWID * a.transfer_state), total(a.total_bytes), total(length(a.filename))"
    )
    query = f"SELECT {totals} FROM {_LINKS} CROSS JOIN attachment a ON a.ROWID = link.attachment_id {_IN_A_CHAT}"
    return reader.schema.has_attachments and reader.rows(query)


def guess_type(name: str) -> str | None:
    import mimetypes

    suffix = "." + name.rpartition(".")[2].lower()
    return _TYPES.get(suffix) or mimetypes.types_map.get(suffix)


def _transcript(user_info: bytes) -> str | None:
    try:
        with decoding():
            transcript = Plist(user_info).root().get("audio-transcription")
    except DamagedBlob:
        return None
    return transcript if isinstance(transcript, str) else None


def owners_by_guid(reader: Reader, guid: str) -> list[int]:
    """The messages that carry this attachment."""
    return [message_id for message_id, *_ in _owners(reader, "a.guid = :guid", guid=guid)]


def owners_by_path(reader: Reader, folders: Folders, path: str) -> list[tuple[int, str]]:
    """(message id, attachment guid). No index covers file names, but a file's folder is usually its guid."""
    by_name = "substr(CAST(a.filename AS TEXT), -length(:name)) = :name"
    for condition in (f"a.guid = :guid AND {by_name}", by_name):
        rows = _owners(reader, condition, guid=Path(path).parent.name, name=Path(path).name)
        if found := [(message_id, guid) for message_id, guid, stored in rows if folders.path(stored) == path]:
            return found
    return []


def _owners(reader: Reader, condition: str, **parameters: object) -> list[tuple[int, str, str]]:
    query = f"""
    SELECT link.message_id, CAST(a.guid AS TEXT), CAST(a.filename AS TEXT) FROM attachment a
    CROSS JOIN message_attachment_join link ON link.attachment_id = a.ROWID WHERE {condition}
    """
    return reader.rows(query, **parameters) if reader.schema.has_attachments else []
