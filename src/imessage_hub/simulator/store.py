"""Writes rows into a chat.db as Messages does. Works on the simulator's schema and on each of Apple's."""

import plistlib
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from imessage_hub.apple import store as apple_store
from imessage_hub.apple.attachments import guess_type
from imessage_hub.apple.balloons import POLLS, URL_BALLOON, VOTE_TYPE
from imessage_hub.core import clock
from imessage_hub.simulator import blobs

OWNER_ADDRESS = "me@example.com"
ACCOUNT = "DE300000-0000-4000-8000-000000000001"
SMS_ACCOUNT = "DE300000-0000-4000-8000-000000000002"
APP_BALLOON = "com.apple.messages.MSMessageExtensionBalloonPlugin:0000000000:"
_MARK = "imessage-hub-simulator"
# Apple's triggers call functions that exist only inside Messages.
_TRIGGER_FUNCTIONS = "delete_attachment_path before_delete_attachment_path after_delete_message_plugin verify_chat"
_TRIGGER_FUNCTIONS += " is_mic_enabled guid_for_chat delete_chat_background_before_deleting_chat"


class Row(NamedTuple):
    id: int
    guid: str
    chat: int


def database_in(home: Path) -> Path:
    return home / "Library/Messages/chat.db"


def is_simulated(home: Path) -> bool:
    try:
        with closing(apple_store.connect(database_in(home))) as db:
            return bool(db.execute("SELECT 1 FROM _SqliteDatabaseProperties WHERE key = ?", (_MARK,)).fetchone())
    except sqlite3.Error:
        return False


def new_guid() -> str:
    return str(uuid.uuid4()).upper()


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        uri = f"{database_in(home).as_uri()}?mode=rw"
        self.db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
        self.db.execute("PRAGMA synchronous = OFF")
        for name in _TRIGGER_FUNCTIONS.split():
            self.db.create_function(name, -1, lambda *_: 0)
        self._columns: dict[str, set[str]] = {}

    @classmethod
    def create(cls, home: Path, schema: str | None = None) -> "Store":
        (home / "Library/Messages/Attachments").mkdir(parents=True, exist_ok=True)
        database_in(home).touch(exist_ok=False)
        store = cls(home)
        schema = schema or Path(__file__).with_name("chat.sql").read_text()
        store.db.executescript(f"BEGIN; {schema}; COMMIT; PRAGMA journal_mode = WAL")
        store.insert("_SqliteDatabaseProperties", key=_MARK, value="1")
        store.insert("_SqliteDatabaseProperties", key="_UniqueIdentifier", value=new_guid())
        return store

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def together(self) -> Iterator[None]:
        """One commit for everything inside."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.db.execute(sql, parameters).fetchall()
        return row[0][0] if row else None

    def _known(self, table: str, row: Mapping[str, object]) -> dict[str, object]:
        if table not in self._columns:
            self._columns[table] = apple_store.columns(self.db, table)
        return {column: value for column, value in row.items() if column.lower() in self._columns[table]}

    def insert(self, table: str, **row: object) -> int:
        """Leaves out the columns that this release lacks."""
        row = self._known(table, row)
        sql = f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join('?' * len(row))})"
        return self.db.execute(sql, [*row.values()]).lastrowid or 0

    def update(self, row: Row, **columns: object) -> None:
        if columns := self._known("message", columns):
            assignments = ", ".join(f"{column} = ?" for column in columns)
            self.db.execute(f"UPDATE message SET {assignments} WHERE ROWID = ?", [*columns.values(), row.id])

    def handle(self, address: str, service: str = "iMessage") -> int:
        found = self.value("SELECT ROWID FROM handle WHERE id = ? AND service = ?", address, service)
        return found or self.insert("handle", id=address, service=service, country="us")

    def chat(self, *addresses: str, name: str = "", service: str = "iMessage", **columns: object) -> int:
        """A new group, or the direct chat with one address, made if need be."""
        is_group = len(addresses) > 1
        identifier = f"chat{uuid.uuid4().int % 10**18}" if is_group else addresses[0]
        row = {
            "guid": f"{service};{'+' if is_group else '-'};{identifier}",
            "style": 43 if is_group else 45,
            "state": 3,
            "chat_identifier": identifier,
            "display_name": name,
            "room_name": identifier if is_group else None,
            "service_name": service,
            "account_id": ACCOUNT if service == "iMessage" else SMS_ACCOUNT,
            "account_login": f"E:{OWNER_ADDRESS}",
            "is_filtered": 0,
        } | columns
        with self.together():
            chat: int = self.value("SELECT ROWID FROM chat WHERE guid = ?", row["guid"])
            if chat is None:
                chat = self.insert("chat", **row)
                for address in addresses:
                    self.insert("chat_handle_join", chat_id=chat, handle_id=self.handle(address, service))
        return chat

    def members(self, chat: int) -> list[str]:
        query = "SELECT id FROM chat_handle_join JOIN handle ON handle.ROWID = handle_id"
        query += " WHERE chat_id = ? ORDER BY handle_id"
        return [address for (address,) in self.db.execute(query, (chat,))]

    def find(self, guid: str) -> Row | None:
        query = "SELECT message_id, guid, chat_id FROM message JOIN chat_message_join ON message_id = message.ROWID"
        query += " WHERE guid = ?"
        return next((Row(*row) for row in self.db.execute(query, (guid,)).fetchall()), None)

    def add(
        self,
        chat: int,
        content: str | Sequence[blobs.Run] | None,
        sender: str | None = None,
        *,
        files: Mapping[str, bytes | None] | None = None,
        transcript: str | None = None,
        reply_to: Row | None = None,
        link: bool = True,
        **columns: Any,
    ) -> Row:
        """From the owner unless there is a `sender`. A file without bytes is one that was offloaded."""
        guid, date = columns.get("guid") or new_guid(), columns.get("date", clock.now())
        service = columns.get("service") or self.value("SELECT service_name FROM chat WHERE ROWID = ?", chat)
        members = self.members(chat)
        other = sender or (members[0] if len(members) == 1 else None)
        file_guids = [f"at_{index}_{guid}" for index in range(len(files or ()))]
        spoken = {blobs.TRANSCRIPT: transcript} if transcript else {}
        runs: list[blobs.Run] = [
            ("\ufffc", {blobs.PART: index, blobs.TRANSFER: file, **spoken}) for index, file in enumerate(file_guids)
        ]
        runs += [(content, {blobs.PART: len(runs)})] if isinstance(content, str) else content or []
        with self.together():
            values = {
                "guid": guid,
                "attributedBody": blobs.attributed_body(runs) if runs else None,
                "part_count": len({attributes.get(blobs.PART) for text, attributes in runs if text}),
                "handle_id": self.handle(other, service) if other else 0,
                "service": service,
                "account": f"E:{OWNER_ADDRESS}",
                "destination_caller_id": OWNER_ADDRESS,
                "date": date,
                "is_from_me": sender is None,
                "is_sent": sender is None,
                "is_delivered": sender is not None or (service == "iMessage" and len(members) == 1),
                "is_read": sender is not None,
                "is_finished": 1,
                "is_audio_message": any(name.endswith(".caf") for name in files or ()),
                "cache_has_attachments": bool(files),
                **(self._thread_of(reply_to) if reply_to else {}),
            }
            row = Row(self.insert("message", **values | columns), guid, chat)
            for file_guid, (name, data) in zip(file_guids, (files or {}).items(), strict=True):
                self.attach(row, name, data, guid=file_guid)
            if link:
                self.link(row)
        return row

    def _thread_of(self, target: Row) -> dict[str, object]:
        root = self.value("SELECT thread_originator_guid FROM message WHERE ROWID = ?", target.id)
        return {
            "thread_originator_guid": root or target.guid,
            "thread_originator_part": "0:0:1",
            "reply_to_guid": target.guid,
        }

    def link(self, row: Row) -> None:
        date = self.value("SELECT date FROM message WHERE ROWID = ?", row.id)
        self.insert("chat_message_join", chat_id=row.chat, message_id=row.id, message_date=date)

    def attach(self, row: Row, name: str, data: bytes | None, **columns: Any) -> Path:
        guid = columns.get("guid") or new_guid()
        relative = f"Library/Messages/Attachments/{guid[-2:].lower()}/00/{guid}/{name.replace('/', '-')}"
        path = self.home / relative
        if data is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        is_voice = name.endswith(".caf")
        values = {
            "guid": guid,
            "original_guid": guid,
            "filename": f"~/{relative}",
            "transfer_name": name,
            "mime_type": None if is_voice else guess_type(name) or ("text/vcard" if name.endswith(".vcf") else None),
            "uti": "com.apple.coreaudio-format" if is_voice else None,
            "total_bytes": 2_400_000 if data is None else len(data),
            "transfer_state": 0 if data is None else 5,
        }
        with self.together():
            attachment = self.insert("attachment", **values | columns)
            self.insert("message_attachment_join", message_id=row.id, attachment_id=attachment)
        return path

    def tapback(self, target: Row, code: int, sender: str | None = None, **columns: Any) -> Row:
        pointer: dict[str, Any] = {"associated_message_type": code, "associated_message_guid": f"p:0/{target.guid}"}
        return self.add(target.chat, "Reacted to a message", sender, **pointer | columns)

    def preview(self, chat: int, url: str, title: str, sender: str | None = None, **columns: Any) -> Row:
        balloon: dict[str, Any] = {"balloon_bundle_id": URL_BALLOON, "payload_data": blobs.link_payload(url, title)}
        return self.add(chat, url, sender, **balloon | columns)

    def poll(self, chat: int, title: str, options: Sequence[str], sender: str | None = None, **columns: Any) -> Row:
        choices = [{"optionIdentifier": f"id-{text}", "text": text} for text in options]
        item = {"title": title, "orderedPollOptions": choices}
        balloon: dict[str, Any] = {"balloon_bundle_id": APP_BALLOON + POLLS, "payload_data": blobs.poll_payload(item)}
        return self.add(chat, None, sender, associated_message_type=3, **balloon | columns)

    def vote(self, poll: Row, options: Sequence[str], sender: str | None = None, **columns: Any) -> Row:
        voter = sender or OWNER_ADDRESS
        votes = [{"voteOptionIdentifier": f"id-{text}", "participantHandle": voter} for text in options]
        columns |= {"balloon_bundle_id": APP_BALLOON + POLLS, "payload_data": blobs.poll_payload({"votes": votes})}
        return self.add(
            poll.chat, " ", sender, associated_message_type=VOTE_TYPE, associated_message_guid=poll.guid, **columns
        )

    def _summary(self, row: Row) -> dict[str, Any]:
        stored = self.value("SELECT message_summary_info FROM message WHERE ROWID = ?", row.id)
        return dict(plistlib.loads(stored)) if stored else {}

    def edit(self, row: Row, text: str, date: int | None = None) -> None:
        date = date or clock.now()
        [(body, sent)] = self.db.execute("SELECT attributedBody, date FROM message WHERE ROWID = ?", (row.id,))
        versions = self._summary(row).get("ec", {}).get("0") or [{"t": body, "d": sent / 1e9}]
        versions.append({"t": blobs.attributed_body(text), "d": date / 1e9})
        summary = blobs.binary_plist({"ec": {"0": versions}, "ep": [0]})
        self.update(row, attributedBody=versions[-1]["t"], date_edited=date, message_summary_info=summary)

    def unsend(self, row: Row, date: int | None = None) -> None:
        summary, date = blobs.binary_plist(self._summary(row) | {"rp": [0]}), date or clock.now()
        self.update(row, text=None, attributedBody=None, part_count=0, date_edited=date, message_summary_info=summary)

    def delete(self, row: Row) -> None:
        """To Recently Deleted: the row stays, and only its link moves."""
        with self.together():
            if apple_store.columns(self.db, "chat_recoverable_message_join"):
                self.insert(
                    "chat_recoverable_message_join", chat_id=row.chat, message_id=row.id, delete_date=clock.now()
                )
            self.db.execute("DELETE FROM chat_message_join WHERE message_id = ?", (row.id,))

    def set_read(self, chat: int, *, read: bool) -> None:
        """Marking unread touches only the last incoming message."""
        incoming = "is_from_me = 0 AND ROWID IN (SELECT message_id FROM chat_message_join WHERE chat_id = ?)"
        rows = f"is_read = 0 AND {incoming}" if read else f"ROWID = (SELECT max(ROWID) FROM message WHERE {incoming})"
        date = clock.now() if read else 0
        self.db.execute(f"UPDATE message SET is_read = ?, date_read = ? WHERE {rows}", (read, date, chat))
