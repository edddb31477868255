"""Cheap looks at rows, for a watcher that must tell what changed without reading what they say."""

from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.schema import DATE, IS_TAPBACK

FAILED, SENT, DELIVERED, READ = 1, 2, 4, 8

Signature = tuple[int, int, int]
"""Receipt bits; a number that changes with each edit or unsend; one that changes with its files."""

_FILES = """CASE WHEN m.cache_has_attachments THEN (
    SELECT CAST(total(1 + 100 * ifnull(a.transfer_state, 0) + 1000 * length(ifnull(a.filename, ''))) AS INTEGER)
    FROM message_attachment_join link CROSS JOIN attachment a ON a.ROWID = link.attachment_id
    WHERE link.message_id = m.ROWID) ELSE 0 END"""
_SIGNATURES = f"""
SELECT m.ROWID,
    {FAILED} * (ifnull(m.error, 0) != 0) + {SENT} * (m.is_sent IS 1)
        + {DELIVERED} * (m.is_delivered IS 1 OR ifnull(m.date_delivered, 0) > 0)
        + {READ} * (m.is_read IS 1 OR ifnull(m.date_read, 0) > 0),
    max(ifnull(m.date_edited, 0), ifnull(m.date_retracted, 0)), {{}}
FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value
"""


def signatures(reader: Reader, ids: list[int]) -> dict[int, Signature]:
    query = _SIGNATURES.format(_FILES if reader.schema.has_attachments else "0")
    return {row[0]: row[1:] for row in reader.rows(query, ids=each(ids))}


def rows_above(reader: Reader, row_id: int) -> list[tuple[int, int, int | None]]:
    """(id, date, chat) of each later row. The chat is None until its link is written."""
    query = f"""
    SELECT m.ROWID, {DATE}, (SELECT min(chat_id) FROM chat_message_join WHERE message_id = m.ROWID)
    FROM message m WHERE m.ROWID > :id ORDER BY 1
    """
    return reader.rows(query, id=row_id)


def newest_date(reader: Reader, not_after: int) -> int:
    query = f"SELECT {DATE} FROM message m WHERE m.date <= :limit ORDER BY m.date DESC LIMIT 1"
    return int(reader.value(query, limit=not_after) or 0)


def newest_messages(reader: Reader, count: int) -> list[int]:
    """By date, oldest first."""
    query = f"SELECT m.ROWID FROM message m WHERE m.date >= 0 AND NOT {IS_TAPBACK} ORDER BY m.date DESC LIMIT :count"
    return [message_id for (message_id,) in reader.rows(query, count=count)][::-1]
