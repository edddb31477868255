"""Kept, read-only connections to chat.db that notice when it changes or is replaced."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from imessage_hub.apple import store
from imessage_hub.apple.schema import Schema
from imessage_hub.core.errors import DatabaseUnavailable

T = TypeVar("T")
_IDLE_CONNECTIONS = 4


def each(values: Iterable[object]) -> str:
    """A parameter for `json_each`, so that one prepared statement serves a list of any length."""
    return msgspec.json.encode(list(values)).decode()


class Reader:
    """One connection. Inside `ChatDB.snapshot` its queries all see the same moment."""

    def __init__(self, db: store.Connection, schema: Schema, identity: str, opening: int) -> None:
        self.db = db
        db.text_factory = str  # the fastest decoder; `rows` switches to a lenient one at the first bad byte
        self.schema = schema
        self.identity = identity
        self.opening = opening

    def rows(self, sql: str, /, **parameters: object) -> list[Any]:
        fitted = self.schema.fit(sql)
        try:
            return self.db.execute(fitted, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
        self.db.text_factory = store.lenient_text
        return self.db.execute(fitted, parameters).fetchall()

    def keep_pages(self, megabytes: int) -> None:
        self.db.execute(f"PRAGMA cache_size = -{megabytes * 1024}")

    def value(self, sql: str, /, **parameters: object) -> Any:
        rows = self.rows(sql, **parameters)
        return rows[0][0] if rows else None


class ChatDB:
    def __init__(self, path: Path, *, is_still: bool = False) -> None:
        self.path = path
        self._is_still = is_still
        self._lock = threading.RLock()
        self._idle: list[Reader] = []
        self._sentinel: Reader | None = None
        self._stamp: tuple[int, ...] = ()
        self._opening = 0

    def version(self) -> tuple[int, int]:
        """Changes with every commit by anyone."""
        return self.latest(lambda _, version: version)

    def written_within(self, seconds: float) -> bool:
        try:
            return time.time() - Path(f"{self.path}-wal").stat().st_mtime < seconds
        except OSError:
            return False

    def latest(self, read: Callable[[Reader, tuple[int, int]], T]) -> T:
        """Runs `read` on the newest state, which is at least as new as the version that it is given."""
        with self._lock, self._translated():
            sentinel = self._current()
            return read(sentinel, (self._opening, sentinel.db.execute("PRAGMA data_version").fetchone()[0]))

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """Keep it short: an open read holds back Messages' checkpoints."""
        with self._translated():
            with self._lock:
                sentinel = self._current()
                reader = self._idle.pop() if self._idle else None
            if reader is None:
                db = store.connect(self.path, is_still=self._is_still)
                reader = Reader(db, sentinel.schema, sentinel.identity, sentinel.opening)
            try:
                reader.db.execute("BEGIN")
                reader.db.execute("PRAGMA schema_version").fetchone()  # BEGIN alone takes no snapshot
                yield reader
            finally:
                reader.db.rollback()
                with self._lock:
                    if (
                        reader.opening == self._opening
                        and not reader.db.is_frozen
                        and len(self._idle) < _IDLE_CONNECTIONS
                    ):
                        self._idle.append(reader)
                    else:
                        reader.db.close()

    def close(self) -> None:
        with self._lock:
            for reader in filter(None, (*self._idle, self._sentinel)):
                reader.db.close()
            self._idle.clear()
            self._sentinel = None
            self._opening += 1

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> DatabaseUnavailable:
        self.close()
        return DatabaseUnavailable(store.explain(error, self.path, "The Messages database"))

    def _current(self) -> Reader:
        """Reopens when the main file changed: SQLite cannot tell an overwrite from a checkpoint."""
        try:
            status = self.path.stat()
        except OSError as error:
            raise self._unavailable(error) from error
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode
        if self._sentinel is None or stamp != self._stamp or (self._sentinel.db.is_frozen and store.has_log(self.path)):
            self.close()
            # An archive may be read through a new copy each time, and is still the same history.
            self._sentinel = self._open(0 if self._is_still else status.st_ino)
            self._stamp = stamp
        return self._sentinel

    def _open(self, inode: int) -> Reader:
        db = store.connect(self.path, is_still=self._is_still)
        try:
            schema = Schema(db)
            if not schema.is_messages:
                cure = "Check --archive." if self._is_still else "Point IMESSAGE_DB_PATH at a chat.db, or unset it."
                raise DatabaseUnavailable(f"{self.path} is not a Messages database. {cure}")
            unique = []
            if schema.has_table("_SqliteDatabaseProperties"):
                query = "SELECT value FROM _SqliteDatabaseProperties WHERE key = '_UniqueIdentifier'"
                unique = db.execute(query).fetchall()
        except BaseException:
            db.close()
            raise
        return Reader(db, schema, f"v1:{inode:x}-{zlib.crc32(repr(unique).encode()):08x}", self._opening)


class Anchor(msgspec.Struct, frozen=True):
    """The newest row at some moment. A restore can renumber rows, so a row id alone proves nothing."""

    identity: str
    id: int
    guid: str | None

    @classmethod
    def at(cls, reader: Reader, highest: int = 2**62) -> "Anchor":
        query = "SELECT ROWID, CAST(guid AS TEXT) FROM message WHERE ROWID <= :top ORDER BY 1 DESC LIMIT 1"
        rows = reader.rows(query, top=highest)
        return cls(reader.identity, *(rows[0] if rows else (0, None)))

    def holds(self, reader: Reader) -> bool:
        """Whether this is still the same history, under the same numbers."""
        if reader.identity != self.identity:
            return False
        found = reader.rows(
            "SELECT ROWID, CAST(guid AS TEXT) FROM message WHERE ROWID = :id OR guid = :guid",
            id=self.id,
            guid=self.guid,
        )
        if found or not self.id or not reader.schema.has_table("sqlite_sequence"):
            return all(row == (self.id, self.guid) for row in found)
        # The row is gone. After a plain deletion, the counter still remembers it.
        return bool(reader.value("SELECT seq >= :id FROM sqlite_sequence WHERE name = 'message'", id=self.id))
