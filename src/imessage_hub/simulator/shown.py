"""What the pretend window knows of chats, messages and cards. It reads them with its own SQL, as Messages would."""

import re
import sqlite3
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from imessage_hub.simulator.store import Row, Store

_MESSAGES = """
SELECT m.ROWID, m.guid, j.chat_id, m.text, m.attributedBody, m.is_from_me, m.date, m.thread_originator_guid, h.id
FROM message m JOIN chat_message_join j ON j.message_id = m.ROWID LEFT JOIN handle h ON h.ROWID = m.handle_id
WHERE NOT ifnull(m.item_type, 0) AND ifnull(m.associated_message_type, 0) < 1000 AND
"""
_CARDS = """
SELECT address, ZFIRSTNAME, ZLASTNAME, ZNICKNAME, ZORGANIZATION FROM ZABCDRECORD JOIN (
    SELECT ZOWNER, ZFULLNUMBER AS address FROM ZABCDPHONENUMBER UNION ALL SELECT ZOWNER, ZADDRESS FROM ZABCDEMAILADDRESS
) ON ZOWNER = Z_PK WHERE address IS NOT NULL
"""


class Balloon(NamedTuple):
    row: Row
    text: str
    """The text of the first part, so it is empty when a file comes first."""
    sender: str | None
    date: int
    root: str | None


class Shown:
    def __init__(self, store: Store, *, short_names: bool, language: str) -> None:
        self.store = store
        self._short_names = short_names
        self._and = "&" if language == "en" else "und"

    def chat_for(self, identifier: str) -> int:
        query = "SELECT ROWID FROM chat WHERE chat_identifier = ? COLLATE NOCASE ORDER BY ROWID"
        return self.store.value(query, identifier) or 0

    def sidebar(self, count: int) -> list[int]:
        query = "SELECT chat_id FROM chat_message_join GROUP BY chat_id ORDER BY max(message_date) DESC LIMIT ?"
        return [chat for (chat,) in self.store.db.execute(query, (count,))]

    def is_sms(self, chat: int) -> bool:
        return bool(self.store.value("SELECT service_name != 'iMessage' FROM chat WHERE ROWID = ?", chat))

    def is_unread(self, chat: int) -> bool:
        query = "SELECT 1 FROM message JOIN chat_message_join ON message_id = message.ROWID"
        return bool(self.store.value(f"{query} WHERE chat_id = ? AND NOT is_from_me AND NOT is_read", chat))

    def message(self, guid: str | None) -> Balloon | None:
        return next(iter(self._balloons("m.guid = ?", guid)), None)

    def latest(self, chat: int, count: int) -> list[Balloon]:
        return self._balloons("j.chat_id = ? ORDER BY m.date DESC, m.ROWID DESC LIMIT ?", chat, count)[::-1]

    def copy_of(self, note: Balloon) -> Balloon:
        """The incoming copy of a note to oneself is the next row."""
        return next(iter(self._balloons("m.ROWID = ? AND NOT m.is_from_me", note.row.id + 1)), note)

    def own_tapback(self, targets: list[Balloon], *, either_direction: bool) -> int | None:
        """The place in the picker of the owner's tapback, if there is one."""
        query = "SELECT associated_message_type FROM message WHERE (is_from_me OR ?)"
        query += f" AND substr(associated_message_guid, -36) IN ({','.join('?' * len(targets))}) ORDER BY ROWID DESC"
        code = self.store.value(query, either_direction, *(target.row.guid[-36:] for target in targets))
        return code - 2000 if code and 2000 <= code < 3000 else None

    def title(self, chat: int) -> str:
        if given := self.store.value("SELECT display_name FROM chat WHERE ROWID = ?", chat):
            return str(given)
        members = self.store.members(chat)
        # A group's title does not keep the database's order.
        names = [self.name(member, short=self._short_names or len(members) > 1) for member in reversed(members)]
        return f"{', '.join(names[:-1])} {self._and} {names[-1]}" if len(names) > 1 else "".join(names)

    def name(self, address: str, *, short: bool = False) -> str:
        if card := self._cards.get(_comparable(address)):
            return card[0 if short else 1]
        if address.startswith("+1"):
            return f"\u202a+1\u202f({address[2:5]}) {address[5:8]}-{address[8:]}\u202c"
        return address

    @cached_property
    def _cards(self) -> dict[str, tuple[str, str]]:
        cards: dict[str, tuple[str, str]] = {}
        for path in sorted(self.store.home.glob("Library/Application Support/AddressBook/Sources/*/*.abcddb")):
            with closing(sqlite3.connect(path)) as db:
                for address, first, last, nickname, organization in db.execute(_CARDS):
                    if full := " ".join(filter(None, (first, last))) or nickname or organization:
                        cards.setdefault(_comparable(address), (nickname or first or full, full))
        return cards

    def _balloons(self, condition: str, *parameters: object) -> list[Balloon]:
        rows = self.store.db.execute(_MESSAGES + condition, parameters).fetchall()
        return [
            Balloon(Row(*ids), (text or _words(body)).partition("\ufffc")[0], None if mine else handle, date, root)
            for *ids, text, body, mine, date, root, handle in rows
        ]


def _comparable(address: str) -> str:
    return address.lower() if "@" in address else re.sub(r"\D", "", address)[-10:]


def _words(body: bytes | None) -> str:
    """The archive's first string, which follows its length."""
    rest = (body or b"").partition(b"\x84\x01+")[2]
    if not rest:
        return ""
    width = {0x81: 2, 0x82: 4}.get(rest[0], 0)
    length = int.from_bytes(rest[1 : 1 + width], "little") if width else rest[0]
    return rest[1 + width : 1 + width + length].decode(errors="replace")
