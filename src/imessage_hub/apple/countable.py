"""The rows that statistics count, and cheap signs that they changed."""

from typing import Any

from imessage_hub.apple.balloons import URL_BALLOON
from imessage_hub.apple.body import raw_text
from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.schema import DATE, IS_PENDING, IS_SHOWN, IS_TAPBACK
from imessage_hub.apple.searchable import IN_COLUMN, IN_RANGE
from imessage_hub.core import clock

MESSAGE, PREVIEW, EVENT, TAPBACK, PENDING = range(5)

_OF_CHAT = "chat_message_join j CROSS JOIN message m ON m.ROWID = j.message_id WHERE j.chat_id = :chat"
_STORED = f"CAST(CASE WHEN {IN_COLUMN} THEN m.text ELSE m.attributedBody END AS BLOB)"
# In UTF-8, every emoji that is counted starts with one of these two byte sequences.
_ROWS = f"""
SELECT {DATE}, m.ROWID, j.chat_id, ifnull(m.is_from_me, 0) != 0,
    CASE WHEN {IS_PENDING} THEN {PENDING} WHEN {IS_TAPBACK} THEN {TAPBACK} WHEN m.item_type THEN {EVENT}
        WHEN m.balloon_bundle_id IS '{URL_BALLOON}' THEN {PREVIEW} ELSE {MESSAGE} END,
    CASE WHEN {IS_TAPBACK} THEN CAST(m.associated_message_type AS INTEGER)
        WHEN NOT ifnull(m.date_retracted, 0) AND (instr({_STORED}, x'F09F') OR instr({_STORED}, x'E2'))
        THEN CASE WHEN {IN_COLUMN} THEN CAST(m.text AS TEXT) ELSE {_STORED} END END
FROM {{}} AND {IS_SHOWN} AND typeof(j.chat_id) = 'integer'
"""


def rows(reader: Reader, which: range | int) -> list[Any]:
    """Of these row ids, or of this chat: date, id, chat, whether it is the owner's, its kind, and a detail.

    The detail is a tapback's type code, or else the text for `text_of` if it may hold an emoji."""
    if isinstance(which, range):
        return reader.rows(_ROWS.format(IN_RANGE), low=which.start, high=which.stop - 1, now=clock.now())
    return reader.rows(_ROWS.format(_OF_CHAT), chat=which, now=clock.now())


def text_of(detail: str | bytes) -> str:
    return detail if isinstance(detail, str) else raw_text(detail).decode(errors="replace")


def links_between(reader: Reader, ids: range) -> tuple[int, float]:
    """How many of these rows have a chat, and a checksum of which. Reads only an index."""
    query = "SELECT count(*), total(message_id) FROM chat_message_join WHERE message_id BETWEEN :low AND :high"
    count, checksum = reader.rows(query, low=ids.start, high=ids.stop - 1)[0]
    return count, checksum


def all_links(reader: Reader) -> int:
    """SQLite answers this from its pages' headers, in a few milliseconds for a million."""
    return int(reader.value("SELECT count(*) FROM chat_message_join"))


def recently_deleted(reader: Reader) -> set[int]:
    table = "chat_recoverable_message_join"
    query = f"SELECT message_id FROM {table} WHERE typeof(message_id) = 'integer'"
    return {row for (row,) in reader.rows(query)} if reader.schema.has_table(table) else set()
