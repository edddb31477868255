"""How a chat.db differs from what we know, in terms that are safe to post.

No stored text is copied out. A result holds counts, small codes, and names that Apple gave to columns and its own apps.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.apple.balloons import VOTE_TYPE, read_balloon
from imessage_hub.apple.body import ATTACHMENT_MARK, read_body
from imessage_hub.apple.chatdb import ChatDB, Reader
from imessage_hub.apple.edits import read_summary
from imessage_hub.apple.events import KINDS, LOCATION
from imessage_hub.apple.store import columns
from imessage_hub.apple.typedstream import DamagedBlob

_SERVICES = {None, "iMessage", "SMS", "RCS"}
# An ordinary row, an app's update, a sticker, a vote, and each tapback with its removal.
_ASSOCIATIONS = {0, 2, 3, 1000, VOTE_TYPE, *range(2000, 2008), *range(3000, 3008)}
_ROWS = """
SELECT m.ROWID, CAST(m.text AS BLOB), CAST(m.attributedBody AS BLOB), m.date_edited > 0, m.balloon_bundle_id,
    CAST(m.payload_data AS BLOB), CAST(m.message_summary_info AS BLOB), m.service,
    CAST(ifnull(m.associated_message_type, 0) AS INTEGER), CAST(ifnull(m.item_type, 0) AS INTEGER),
    ifnull(m.group_action_type, 0), ifnull(m.share_status, 0),
    EXISTS (SELECT 1 FROM chat_message_join j WHERE j.message_id = m.ROWID)
FROM message m WHERE m.ROWID > :after ORDER BY m.ROWID LIMIT 2000
"""


class SchemaDifferences(Struct):
    absent_tables: list[str]
    absent_columns: dict[str, list[str]]
    new_tables: int
    """Not named, because another program or the owner may have made them."""
    new_columns: dict[str, list[str]]


class Rows(Struct):
    examined: dict[str, int]
    unreadable: dict[str, int]
    disagree_with_text: dict[str, int]
    unknown_kinds: dict[str, int]
    balloons: dict[str, int]


class Survey(Struct):
    schema: SchemaDifferences
    rows: Rows


def survey(db: ChatDB, progress: Callable[[int, int], None]) -> Survey:
    with db.snapshot() as reader:
        schema, highest = _differences(reader), queries.highest_id(reader)
    tally, after = _Tally(), 0
    while after < highest:
        with db.snapshot() as reader:  # short snapshots, so that Messages can checkpoint
            rows = reader.rows(_ROWS, after=after)
        for row in rows:
            tally.add(row)
        after = rows[-1][0] if rows else highest
        progress(min(after, highest), highest)
    counts = tally.examined, tally.unreadable, tally.disagree, tally.unknown, tally.balloons
    return Survey(schema, Rows(*map(dict, counts)))


def _differences(reader: Reader) -> SchemaDifferences:
    listed = tomllib.loads(files("imessage_hub.apple").joinpath("known_columns.toml").read_text())
    known = {table: set(names.split()) for table, names in listed.items()}
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    tables = {name for (name,) in reader.rows(query)}
    here = {table: columns(reader.db, table) for table in sorted(tables & known.keys())}
    return SchemaDifferences(
        sorted(known.keys() - tables),
        {table: sorted(absent) for table in here if (absent := known[table] - here[table])},
        len(tables - known.keys()),
        {table: sorted(new) for table in here if (new := here[table] - known[table])},
    )


def _code(value: object) -> str:
    """A long number could be a phone's."""
    return str(value) if isinstance(value, int) and abs(value) < 10_000 else "other"


def _app(bundle: str | None) -> str:
    """Which other makers' apps someone uses is private."""
    name = (bundle or "").rpartition(":")[2]
    return name if re.fullmatch(r"com\.apple\.[A-Za-z.-]{1,80}", name) else "other"


def _words(text: str) -> str:
    return text.replace(ATTACHMENT_MARK, "").strip()


class _Tally:
    def __init__(self) -> None:
        self.examined = Counter({"message": 0})
        self.unreadable = Counter[str]()
        self.disagree = Counter[str]()
        self.unknown = Counter[str]()
        self.balloons = Counter[str]()

    def add(self, row: Any) -> None:
        _, text, blob, edited, bundle, payload, summary, service, association, item, action, share, linked = row
        self.examined["message"] += 1
        if not linked:
            self.examined["message without a chat"] += 1
        if blob:
            self._body(blob, text, is_edited=bool(edited))
        if bundle:
            self.balloons[_app(bundle)] += 1
        if payload and (bundle or association == VOTE_TYPE):
            self._decode("payload_data", lambda: read_balloon(bundle, association, payload))
        if summary:
            self._decode("message_summary_info", lambda: read_summary(summary))
        event = item, share if item == LOCATION else action
        if (item or action) and event not in KINDS:
            self.unknown[f"event {_code(event[0])}/{_code(event[1])}"] += 1
        if association not in _ASSOCIATIONS:
            self.unknown[f"associated_message_type {_code(association)}"] += 1
        if service not in _SERVICES:
            self.unknown["service other"] += 1

    def _body(self, blob: bytes, text: bytes | None, *, is_edited: bool) -> None:
        self.examined["attributedBody"] += 1
        body = read_body(blob)
        if body.damaged:
            self.unreadable["attributedBody"] += 1
        elif text and _words(text.decode(errors="replace")) != _words(body.text):
            # An edit is known to leave the old words in the column.
            self.disagree["edited" if is_edited else "unedited"] += 1

    def _decode(self, column: str, read: Callable[[], object]) -> None:
        self.examined[column] += 1
        try:
            read()
        except DamagedBlob:
            self.unreadable[column] += 1
