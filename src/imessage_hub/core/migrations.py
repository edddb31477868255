"""Every version of the state database, as the step that leads to it from the one before.

To change the tables, append a function to `MIGRATIONS`. Never edit a step that was released: files have already
been through it. A step writes its own SQL and calls no other room, whose code describes only the newest version.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path


def run_script(db: sqlite3.Connection, script: str) -> None:
    """For a step with several statements, because `executescript` would first commit the step's transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""
    db.execute(statement)


def _v1_first_tables(db: sqlite3.Connection) -> None:
    run_script(db, Path(__file__).with_name("state.sql").read_text())


def _v2_logins(db: sqlite3.Connection) -> None:
    """Browser logins, refresh tokens that were used, and the client-credentials ids that the owner revoked."""
    run_script(
        db,
        """
        CREATE TABLE logins (cookie_hash TEXT PRIMARY KEY, key_hash TEXT NOT NULL, expires INTEGER NOT NULL);
        ALTER TABLE refresh_tokens ADD COLUMN replaced INTEGER NOT NULL DEFAULT 0;
        CREATE TABLE revoked_ids (oauth_id TEXT PRIMARY KEY COLLATE NOCASE) WITHOUT ROWID;
        """,
    )


def _v3_schedules(db: sqlite3.Connection) -> None:
    """When a send is or was due, and the same for only as long as it waits."""
    run_script(
        db,
        """
        ALTER TABLE requests ADD COLUMN due INTEGER;
        ALTER TABLE requests ADD COLUMN waits_until INTEGER;
        CREATE INDEX requests_by_due ON requests (due) WHERE due NOT NULL;
        CREATE INDEX requests_waiting ON requests (waits_until) WHERE waits_until NOT NULL;
        """,
    )


MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [
    _v1_first_tables,
    _v2_logins,
    _v3_schedules,
]
"""A file of version N has been through the first N of these."""


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """Applies the steps that the file lacks. The caller holds the setup lock.

    Each step is committed together with its version, so a failure or a crash leaves a whole, older version.
    """
    done = version_of(db)
    for version, step in enumerate(MIGRATIONS[done:], done + 1):
        db.execute("BEGIN IMMEDIATE")
        with db:
            db.set_authorizer(_refuse_commits)
            try:
                step(db)
            finally:
                db.set_authorizer(None)
            db.execute(f"PRAGMA user_version = {version}")


def _refuse_commits(action: int, *_: str | None) -> int:
    """A step that committed by itself could be left half done, so the attempt fails."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK
