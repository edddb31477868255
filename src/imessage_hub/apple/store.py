"""Opening one of Apple's SQLite stores, read-only, and explaining why that failed."""

import os
import sqlite3
import sys
from pathlib import Path

_BUSY_SECONDS = 2
_DENIALS = ("unable to open database file", "authorization denied", "not authorized", "access permission denied")


class Connection(sqlite3.Connection):
    is_frozen = False
    """It sees no later write, so it must be closed once `has_log` is true."""


def has_log(path: Path) -> bool:
    return os.path.exists(f"{path}-wal")  # noqa: PTH110 (Path.exists raises when access is denied)


def connect(path: Path, *, is_still: bool = False) -> Connection:
    """Apple's own SQLite cannot open a database read-only while its write-ahead log is absent, as after a clean close.

    Only then is it opened as `immutable`, which would miss the rows in a log. So is an archive's database, which
    `is_still` and has no log, because SQLite would otherwise create side files beside it.
    """
    if is_still:
        return _connect(path, "mode=ro&immutable=1")
    try:
        return _connect(path, "mode=ro")
    except sqlite3.OperationalError as error:
        if not str(error).startswith(_DENIALS[0]) or has_log(path):
            raise
    db = _connect(path, "mode=ro&immutable=1")
    db.is_frozen = True
    return db


def _connect(path: Path, options: str) -> Connection:
    uri = f"{path.as_uri()}?{options}"
    db = sqlite3.connect(
        uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=Connection
    )
    try:
        db.text_factory = lenient_text
        db.execute("PRAGMA temp_store = MEMORY")  # a sort must not spill message text to disk
        db.execute("PRAGMA cache_size = -1024")
        db.execute("PRAGMA schema_version").fetchone()  # the first read is what fails
    except sqlite3.Error:
        db.close()
        raise
    return db


def lenient_text(stored: bytes) -> str:
    """SQLite stores any bytes as text, and Python's own decoding fails a whole query for one bad byte."""
    return stored.decode(errors="replace")


def columns(db: sqlite3.Connection, table: str) -> set[str]:
    return {name.lower() for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def responsible_program() -> str:
    """Whom macOS asks for permission: the terminal app that started us, or else Python itself."""
    python = os.path.realpath(sys.executable)
    if os.environ.get("SSH_CONNECTION"):
        return "sshd (Remote Login, in Sharing settings)"
    terminal = os.environ.get("TERM_PROGRAM", "").removeprefix("Apple_")
    return f"{terminal} (or, for a service or a desktop assistant, {python})" if terminal else python


def explain(error: Exception, path: Path, what: str) -> str:
    """The cause and its cure. Looks at the file by name only: closing a descriptor drops SQLite's locks."""
    reason = getattr(error, "sqlite_errorname", "")
    if reason.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
        return f"{what} at {path} is locked by another program. Try again in a moment."
    if reason.startswith("SQLITE_CORRUPT"):
        return f"{what} at {path} is damaged or was cut short. If it is a copy, copy it again with its -wal file."
    if reason in ("SQLITE_NOTADB", "SQLITE_ERROR") or os.path.isdir(path):  # noqa: PTH112
        return f"{path} is not {what.replace('The', 'a', 1)}. Check the path."
    if reason.startswith(("SQLITE_IOERR", "SQLITE_FULL", "SQLITE_READONLY")):
        return f"{what} at {path} cannot be read ({error}). A copy must lie in a writable folder on a disk with room."
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return f"{what} does not exist at {path}. Run this on a Mac that is signed in, or try --demo."
    except OSError:
        pass
    if not isinstance(error, PermissionError) and not str(error).startswith(_DENIALS):
        # The error's own words may quote a message.
        cause = reason or getattr(error, "strerror", None) or type(error).__name__
        return f"{what} at {path} cannot be read ({cause}). Try again, and report it if that does not help."
    return (
        f"{what} at {path} cannot be opened. In System Settings > Privacy & Security > Full Disk Access, "
        f"allow {responsible_program()}, then restart it. After an upgrade, turn its entry off and on again."
    )
