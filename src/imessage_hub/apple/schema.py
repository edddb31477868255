"""What this chat.db can do. Columns differ by macOS release, so queries name them through here."""

import re
import sqlite3

from imessage_hub.apple.store import columns

NANOSECONDS_FROM = 9_000_000_000
"""A stored date below this counts seconds, as before macOS 10.13."""

_ALIASES = {"m": "message", "j": "chat_message_join", "c": "chat", "h": "handle", "a": "attachment"}
_REQUIRED = {
    "message": {"guid", "date", "is_from_me"},
    "chat": {"guid"},
    "handle": {"id"},
    "chat_message_join": {"chat_id", "message_id"},
    "chat_handle_join": {"chat_id", "handle_id"},
}

# SQLite keeps a value of any type in any column. A cast hides a column's index, so a column by which
# rows are looked up is not listed here, and is cast where it is selected.
_TEXTS = """m.service m.destination_caller_id m.balloon_bundle_id m.associated_message_emoji m.reply_to_guid
m.expressive_send_style_id a.mime_type a.uti c.guid c.chat_identifier c.display_name c.service_name c.account_id
c.account_login c.group_id c.original_group_id h.id h.service h.uncanonicalized_id h.person_centric_id"""
_INTEGERS = "m.error m.part_count m.group_action_type m.share_status m.share_direction m.other_handle a.total_bytes"
_CASTS = dict.fromkeys(_TEXTS.split(), "TEXT") | dict.fromkeys(_INTEGERS.split(), "INTEGER")


def instant(column: str) -> str:
    """SQL for a date column of either unit, as a `clock` instant."""
    return (
        f"CAST(CASE WHEN {column} >= {NANOSECONDS_FROM} THEN {column} "
        f"WHEN {column} > 0 THEN {column} * 1000000000 ELSE 0 END AS INTEGER)"
    )


DATE = instant("m.date")
IS_TAPBACK = "(ifnull(m.associated_message_type, 0) BETWEEN 2000 AND 3999)"  # 2000s add, 3000s remove
_JUNK = 2  # The SMS filter's other verdicts are allowed (1), promotion (3) and transaction (4).
IS_SHOWN = f"(ifnull(j.filter_action, 0) != {_JUNK} AND ifnull(m.filter_action, 0) != {_JUNK})"
"""Needs the join as well as the row: a recently deleted message keeps its row and loses only its link to the chat."""
IS_PENDING = "(ifnull(m.schedule_type, 0) = 2 AND m.date > :now)"
"""Send Later rows carry their future send time as their date."""
HAS_SUMMARY = "(m.date_edited > 0 OR m.date_retracted > 0 OR length(m.message_summary_info) > 400)"
"""Edited, unsent or translated. A translation makes the summary long, and an ordinary one is not worth reading."""
IS_UNREAD = "m.is_read = 0 AND m.is_from_me = 0 AND m.item_type = 0 AND m.is_finished = 1 AND m.is_system_message = 0"


class Schema:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self._columns = {table: columns(db, table) for table in {*_ALIASES.values(), *_REQUIRED}}
        self._fitted: dict[str, str] = {}

    @property
    def is_messages(self) -> bool:
        return all(needed <= self._columns[table] for table, needed in _REQUIRED.items())

    @property
    def has_attachments(self) -> bool:
        return {"attachment", "message_attachment_join"} <= self._tables

    @property
    def has_edits(self) -> bool:
        return "date_edited" in self._columns["message"]

    @property
    def has_scheduling(self) -> bool:
        return {"schedule_type", "schedule_state"} <= self._columns["message"]

    def has_table(self, name: str) -> bool:
        return name in self._tables

    def fit(self, sql: str) -> str:
        """The statement with NULL for each `m.`, `j.`, `c.`, `h.` or `a.` column that this file lacks,
        and with a cast for each column in `_CASTS`."""
        fitted = self._fitted.get(sql)
        if fitted is None:
            fitted = self._fitted[sql] = re.sub(r"\b([mjcha])\.(?!ROWID)(\w+)", self._fitted_column, sql)
        return fitted

    def _fitted_column(self, match: re.Match[str]) -> str:
        if match[2].lower() not in self._columns[_ALIASES[match[1]]]:
            return "NULL"
        return f"CAST({match[0]} AS {_CASTS[match[0]]})" if match[0] in _CASTS else match[0]
