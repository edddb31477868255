"""What an export must know of every row: where it belongs, and a number that changes when it does."""

from typing import Any, NamedTuple

import msgspec

from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.schema import DATE, IS_SHOWN, IS_TAPBACK
from imessage_hub.core import clock
from imessage_hub.core.model import Position

NO_CHAT = 0
LEFT_OUT = {-1: "recently_deleted", -2: "junk", -3: "still_arriving", -4: "tapbacks_on_deleted_messages"}
"""Numbers that stand in place of a chat's id for the rows that no export holds, each with its cause."""

_ROWS = "message m LEFT JOIN chat_message_join j ON j.message_id = m.ROWID WHERE m.ROWID BETWEEN :low AND :high"
_IS_ARRIVING = "(j.chat_id IS NULL AND m.date > :lately)"
_TARGET = """substr(m.associated_message_guid,
    max(instr(m.associated_message_guid, '/'), 3 * (m.associated_message_guid LIKE 'bp:%')) + 1)"""
# A plain sum, since this is computed for every row at every run. The weight keeps two rows' changes from cancelling.
_MARK = f"""(m.ROWID % 997 + 1) * ((
    ifnull(j.chat_id, 0) * 1009 + ifnull(m.date, 0) % 1000003 + ifnull(m.date_edited, 0) % 1000033
    + (ifnull(m.date_retracted, 0) > 0) * 7919 + ifnull(m.is_read, 0) * 104729 + ifnull(m.is_delivered, 0) * 15485
    + ifnull(m.is_sent, 0) * 32452 + ifnull(m.error, 0) * 49979 + {IS_SHOWN} * 67867 + ifnull({_IS_ARRIVING}, 0) * 86028
    + ifnull(length(m.attributedBody), 0) + ifnull(length(m.payload_data), 0) * 31
    + ifnull(length(m.message_summary_info), 0) * 101 + ifnull(length(CAST(m.text AS BLOB)), 0) * 211) % 2147483647)"""
_FILES = """message_attachment_join link CROSS JOIN attachment a ON a.ROWID = link.attachment_id
LEFT JOIN chat_message_join j ON j.message_id = link.message_id WHERE link.message_id BETWEEN :low AND :high"""
_FILES_MARK = """sum(a.ROWID + ifnull(a.total_bytes, 0) % 1000003 + ifnull(length(a.user_info), 0)
    + ifnull(length(a.filename), 0))"""


class Run(NamedTuple):
    """The rows of one chat within a block of row ids."""

    mark: int
    rows: int
    first: int
    last: int
    """The dates of its oldest and its newest row."""
    highest: int
    """Its highest row id."""


def _bounds(ids: range) -> dict[str, int]:
    return {"low": ids.start, "high": ids.stop - 1, "lately": clock.now() - clock.HOUR}


def _place(reader: Reader) -> str:
    recoverable = "chat_recoverable_message_join"
    is_deleted = f"m.ROWID IN (SELECT message_id FROM {recoverable})" if reader.schema.has_table(recoverable) else "0"
    return f"""CASE WHEN j.chat_id IS NULL AND {is_deleted} THEN -1 WHEN NOT {IS_SHOWN} THEN -2
    WHEN {_IS_ARRIVING} THEN -3
    WHEN {IS_TAPBACK} AND NOT EXISTS (SELECT 1 FROM message target WHERE target.guid = {_TARGET}) THEN -4
    ELSE ifnull(j.chat_id, {NO_CHAT}) END"""


def mark_of(reader: Reader, ids: range) -> int:
    """The block's mark, which `runs_in` gives too but more slowly."""
    files = reader.schema.has_attachments and reader.value(f"SELECT {_FILES_MARK} FROM {_FILES}", **_bounds(ids))
    return int(reader.value(f"SELECT sum({_MARK}) FROM {_ROWS}", **_bounds(ids)) or 0) + int(files or 0)


def runs_in(reader: Reader, ids: range) -> tuple[int, dict[int, Run]]:
    """The block's mark, and its runs by chat."""
    # With the OFFSET, the sort carries four numbers and not whole rows. As one text, the result needs the GIL once.
    rows = (
        f"SELECT {_place(reader)} AS chat, {_MARK} AS mark, {DATE} AS at, m.ROWID AS id FROM {_ROWS} LIMIT -1 OFFSET 0"
    )
    totals = "json_array(CAST(sum(mark) AS INTEGER), count(*), min(at), max(at), max(id))"
    runs = _by_chat(reader, f"SELECT chat, {totals} AS value FROM ({rows}) GROUP BY 1", ids, Run)
    of_files = f"SELECT ifnull(j.chat_id, {NO_CHAT}) AS chat, {_FILES_MARK} AS value FROM {_FILES} GROUP BY 1"
    files = _by_chat(reader, of_files, ids, int) if reader.schema.has_attachments else {}
    mark = sum(run.mark for run in runs.values()) + sum(files.values())
    for chat in files.keys() & runs.keys():
        runs[chat] = runs[chat]._replace(mark=runs[chat].mark + files[chat])
    return mark, runs


def _by_chat(reader: Reader, query: str, ids: range, kind: Any) -> dict[int, Any]:
    found = reader.value(f"SELECT json_group_object(CAST(chat AS TEXT), json(value)) FROM ({query})", **_bounds(ids))
    return msgspec.json.decode(found, type=dict[int, kind])


def all_pointers(reader: Reader) -> dict[str, tuple[int, ...]]:
    """By GUID, the rows that point at it."""
    query = f"SELECT CAST({_TARGET} AS BLOB), m.ROWID FROM message m WHERE m.associated_message_guid > ''"
    found: dict[str, tuple[int, ...]] = {}
    for stored, row in reader.db.execute(reader.schema.fit(query)):  # all rows at once would double the memory
        guid = stored.decode(errors="replace") if stored else ""
        found[guid] = (*found.get(guid, ()), row)
    return found


def dates_pointed_at(reader: Reader, chat: int, ids: range) -> list[int]:
    """The dates of the messages that these rows react to or vote on. A vote may reach its poll through an update."""
    query = f"""
    WITH RECURSIVE pointed(id, steps) AS (
        SELECT m.ROWID, 0 FROM {_ROWS} AND +j.chat_id = :chat AND m.associated_message_guid NOT NULL
        UNION SELECT target.ROWID, steps + 1 FROM pointed CROSS JOIN message m ON m.ROWID = id
        CROSS JOIN message target ON target.guid = {_TARGET} WHERE steps < 2)
    SELECT {DATE} FROM pointed CROSS JOIN message m ON m.ROWID = id WHERE steps
    """
    return [date for (date,) in reader.rows(query, chat=chat, **_bounds(ids))]


def without_chat(reader: Reader, chats: str, ids: range) -> list[Position]:
    """Rows with no link, or with one to a chat that is gone. `chats` lists those and NO_CHAT, for `json_each`."""
    query = f"SELECT {DATE}, m.ROWID FROM {_ROWS} AND {_place(reader)} IN (SELECT value FROM json_each(:chats))"
    return reader.rows(query, chats=chats, **_bounds(ids))
