"""The state database, shared safely by several processes."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from imessage_hub.core.errors import StateUnavailable
from imessage_hub.core.files import file_lock, kept_secret, open_private
from imessage_hub.core.migrations import MIGRATIONS, migrate, version_of

_APPLICATION_ID = int.from_bytes(b"iHub", "big")
_QUICKLY_CHECKED_PAGES = 1000


class State:
    def __init__(self, path: Path, folder: Path, *, is_thorough: bool = False) -> None:
        """A large file is checked for damage only with `is_thorough`, which a server sets."""
        self._is_thorough = is_thorough
        self.path = path
        self.folder = folder
        self._lock = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._inode: int | None = None

    @cached_property
    def _key(self) -> bytes:
        with self._translated():
            return kept_secret(self.folder / "key").encode()

    def keyed_hash(self, purpose: str, data: bytes = b"") -> str:
        """HMAC under the state folder's key. Without data, a secret for that purpose."""
        import hmac

        return hmac.new(self._key, purpose.encode() + b"\0" + data, "sha256").hexdigest()

    def lock_path(self, name: str) -> Path:
        """Beside the database, so that whoever shares it shares its locks."""
        real = self.path.resolve()
        return real.with_name(f"{real.name}.{name}.lock")

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self.connection() as db:
            return db.execute(sql, parameters).fetchall()

    def execute(self, sql: str, *parameters: object) -> int:
        """One statement, committed. Returns how many rows it changed."""
        with self.transaction() as db:
            return db.execute(sql, parameters).rowcount

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A commit that is not `durable` survives a crash of the process, but maybe not a power cut."""
        with self.connection() as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            db.execute("BEGIN IMMEDIATE")
            with db:
                yield db

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._translated():
            with self._lock:
                if self._inode is None or self._inode != self._current_inode():
                    self._reset()
                    self._prepare()
                inode = self._inode
                db = self._idle.pop() if self._idle else self._connect()
            try:
                yield db
            finally:
                with self._lock:
                    if inode == self._inode and len(self._idle) < 4:
                        self._idle.append(db)
                    else:
                        db.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.OperationalError, OSError) as error:
            raise StateUnavailable(
                f"Cannot use the state in {self.path.parent} ({error}). "
                "Check that the disk has room and that the folder is yours."
            ) from error
        except sqlite3.DatabaseError as error:
            with self._lock:
                self._reset()
            raise self._damaged() from error

    def _damaged(self) -> StateUnavailable:
        return StateUnavailable(
            f"{self.path} is damaged or is not a state database, so nothing is sent. Restore it, or move it "
            "away to start afresh; then earlier idempotency keys, tokens and allowed recipients are forgotten."
        )

    def _current_inode(self) -> int | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino if status.st_size else None

    def _reset(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._inode = None

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=10, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        db.execute("PRAGMA cache_size = -512")
        return db

    def _prepare(self) -> None:
        with file_lock(self.lock_path("setup")) as marker:
            assert marker is not None
            if self._current_inode() is None:
                # An emptied file looks new to SQLite; the marker remembers that it held our keys.
                if self.path.exists() and os.fstat(marker).st_size:
                    raise self._damaged()
                self._create()
                os.write(marker, b"created\n")
            # It may be another program's, so its log is left alone. Without one, Apple's SQLite cannot open read-only.
            mode = "ro" if Path(f"{self.path}-wal").exists() else "rw"
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode={mode}", uri=True, timeout=10)) as db:
                version = self._checked_version(db)
            if version < len(MIGRATIONS):
                self._upgrade()
        self._inode = self._current_inode()

    def _create(self) -> None:
        draft = self.path.with_name(self.path.name + ".new")
        os.close(open_private(draft, os.O_WRONLY | os.O_TRUNC))
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            migrate(db)
            db.execute("PRAGMA journal_mode = WAL")
        for leftover in ("-wal", "-shm"):
            self.path.with_name(self.path.name + leftover).unlink(missing_ok=True)
        draft.replace(self.path)

    def _upgrade(self) -> None:
        with closing(self._connect()) as db:
            db.execute("PRAGMA synchronous = FULL")
            try:
                migrate(db)
            except Exception as error:
                # Only SQLite's own words are shown, because another error's text may quote a stored row.
                cause = error if isinstance(error, sqlite3.Error) else type(error).__name__
                raise StateUnavailable(
                    f"{self.path} could not be upgraded ({cause}). Nothing in it was lost. "
                    "Check that the disk has room and try again; if it fails again, report this as a bug."
                ) from error

    def _checked_version(self, db: sqlite3.Connection) -> int:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise StateUnavailable(
                f"{self.path} belongs to another program and was left untouched. "
                "Unset RELAY_STATE_DB_PATH, or point it at a new file."
            )
        version = version_of(db)
        if version > len(MIGRATIONS):
            raise StateUnavailable(
                f"{self.path} was written by a newer imessage-hub and was left untouched. Upgrade this one."
            )
        # A new file gets its name only after its migrations have run, so a sound one is never below version 1.
        is_checked = self._is_thorough or db.execute("PRAGMA page_count").fetchone()[0] < _QUICKLY_CHECKED_PAGES
        if version < 1 or (is_checked and db.execute("PRAGMA integrity_check").fetchone()[0] != "ok"):
            raise self._damaged()
        return version
