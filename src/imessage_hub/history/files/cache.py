"""The text of attachments on disk. Decrypting an entry takes the state's key and the attachment's row in chat.db."""

import hmac
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from imessage_hub.apple.attachments import FileRow, file_rows
from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.core.errors import StateUnavailable
from imessage_hub.core.files import open_private
from imessage_hub.core.model import FileText
from imessage_hub.core.state import State

Outcome = Literal["whole", "cut", "bad"]
_NONCE = 12
_TABLE = """CREATE TABLE IF NOT EXISTS texts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, message_id INTEGER NOT NULL,
    outcome TEXT NOT NULL, size INTEGER NOT NULL, sealed BLOB)"""


class Entry(msgspec.Struct):
    found: FileText
    codes: list[str]
    rules: str
    """The version of the program that looked for the codes."""


class Seal(NamedTuple):
    """What a file's entry is named and encrypted by."""

    name: str
    key: bytes


class Damaged(StateUnavailable):
    """Only a cache is lost, so the cure is to erase it."""


_decode = msgspec.msgpack.Decoder(Entry).decode


class TextCache:
    """Each call opens the file afresh, so any process may erase it."""

    def __init__(self, state: State, path: Path) -> None:
        self._state = state
        self.path = path

    @cached_property
    def _secret(self) -> bytes:
        return self._state.keyed_hash("file text").encode()

    def seal_of(self, row: FileRow) -> Seal:
        derived = hmac.digest(self._secret, msgspec.msgpack.encode(row.identity), "sha512")
        return Seal(derived[:16].hex(), derived[32:])

    def entries(self, reader: Reader, message_ids: Iterable[int]) -> list[tuple[FileRow, Entry]]:
        """Of these messages' files, those that hold any text."""
        rows = {seal.name: (row, seal) for row in file_rows(reader, message_ids) if (seal := self.seal_of(row))}
        query = "SELECT name, sealed FROM json_each(?) CROSS JOIN texts ON name = value WHERE sealed NOT NULL"
        found = []
        with suppress(StateUnavailable):  # messages stay searchable, and the indexer reports it
            for name, sealed in self._read(query, each(rows)) if rows else ():
                row, seal = rows[name]
                try:
                    found.append((row, _decode(AESGCM(seal.key).decrypt(sealed[:_NONCE], sealed[_NONCE:], None))))
                except (InvalidTag, ValueError):
                    self.drop([name])  # so that the file is read again
        return found

    def put(self, row: FileRow, outcome: Outcome, size: int, entry: Entry | None) -> None:
        seal, nonce = self.seal_of(row), os.urandom(_NONCE)
        sealed = entry and nonce + AESGCM(seal.key).encrypt(nonce, msgspec.msgpack.encode(entry), None)
        with self._open(create=True) as db:
            db.execute(_TABLE)
            db.execute(
                "REPLACE INTO texts VALUES (NULL, ?, ?, ?, ?, ?)", (seal.name, row.message_id, outcome, size, sealed)
            )

    def outcomes(self) -> dict[str, tuple[Outcome, int]]:
        """How reading each file ended, and the size that it had then, by the name of its entry."""
        return {name: (outcome, size) for name, outcome, size in self._read("SELECT name, outcome, size FROM texts")}

    def outcome_of(self, row: FileRow, size: int | None) -> Outcome | None:
        """How reading the file ended, or None unless it was read while it had this size."""
        found = self._read("SELECT outcome FROM texts WHERE name = ? AND size = ?", self.seal_of(row).name, size)
        return found[0][0] if found else None

    def drop(self, names: Collection[str]) -> None:
        if names:
            with self._open() as db:
                db.execute("PRAGMA secure_delete = ON")
                db.execute("DELETE FROM texts WHERE name IN (SELECT value FROM json_each(?))", (each(names),))

    def mark(self) -> int:
        """A number that grows with each new entry, for `messages_after`."""
        return max((seq for (seq,) in self._read("SELECT ifnull(max(seq), 0) FROM texts")), default=0)

    def messages_after(self, mark: int) -> list[int]:
        """The ids of the messages whose files have gained text since that mark."""
        return [row for (row,) in self._read("SELECT message_id FROM texts WHERE seq > ? AND sealed NOT NULL", mark)]

    def _read(self, sql: str, *parameters: object) -> list[Any]:
        if not self.path.exists():
            return []
        with self._open() as db:
            return db.execute(sql, parameters).fetchall() if db.execute("PRAGMA schema_version").fetchone()[0] else []

    @contextmanager
    def _open(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create and not self.path.exists():
                os.close(open_private(self.path))
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, isolation_level=None)) as db:
                yield db
        except (sqlite3.OperationalError, OSError) as error:
            raise StateUnavailable(f"Cannot use {self.path} ({error}). Check that the disk has room.") from error
        except sqlite3.DatabaseError as error:
            raise Damaged(f"{self.path} is damaged. The server erases it, and reads the files again.") from error
