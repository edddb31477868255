"""The state database moves from any earlier version to this one, whole or not at all."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from imessage_hub.core.errors import StateUnavailable
from imessage_hub.core.files import file_lock
from imessage_hub.core.migrations import MIGRATIONS, run_script
from imessage_hub.core.state import State
from tests.world import ANN

CURRENT = len(MIGRATIONS)
# A process of a later release, whose one new step may kill it.
LATER_RELEASE = """
import os, signal, sys
from pathlib import Path
from imessage_hub.core.migrations import MIGRATIONS
from imessage_hub.core.state import State
def add_notes(db):
    db.execute("CREATE TABLE notes (note)")
    db.execute("INSERT INTO notes VALUES (zeroblob(2000000))")  # This outgrows the cache, and so reaches the disk.
    if "die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
MIGRATIONS.append(add_notes)
path = Path(sys.argv[1])
print("ready", flush=True)
print(State(path, path.parent).query("SELECT count(*) FROM notes")[0][0])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def opened(path):
    state = State(path, path.parent)
    state.query("SELECT 1")
    return state


@contextmanager
def release_with(*steps):
    original = MIGRATIONS[:]
    MIGRATIONS[:] = steps
    try:
        yield
    finally:
        MIGRATIONS[:] = original


def allow_ann(path):
    opened(path).execute("INSERT INTO allowlist (address) VALUES (?)", ANN)


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def later_release(path, *arguments):
    return subprocess.Popen([sys.executable, "-c", LATER_RELEASE, path, *arguments], stdout=subprocess.PIPE, text=True)


def add_notes(db):
    run_script(db, "CREATE TABLE notes (note); -- A comment; it has a semicolon.\nINSERT INTO notes VALUES ('a;b')")


def mark_notes(db):
    db.execute("UPDATE notes SET note = note || '!'")


@pytest.mark.parametrize("version", range(1, CURRENT + 3))
def test_each_version_leads_to_the_same_file_as_a_new_start(path, version):
    steps, fresh = [*MIGRATIONS, add_notes, mark_notes], path.with_name("fresh.db")
    with release_with(*steps[:version]):
        allow_ann(path)
    assert contents(path)[0] == version
    for reached in range(version + 1, len(steps) + 1):
        with release_with(*steps[:reached]):
            opened(path)
        assert contents(path)[0] == reached
    with release_with(*steps):
        allow_ann(fresh)
        assert opened(path).query("SELECT note FROM notes") == [("a;b!",)]
    assert contents(path) == contents(fresh)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda db: db.execute("SELECT * FROM missing"),
        lambda db: db.execute("INSERT INTO allowlist (address) VALUES (NULL)"),
        lambda db: db.executescript("SELECT 1"),
        lambda db: db.commit(),
        lambda db: int("not a number"),
    ],
    ids=["bad SQL", "constraint", "executescript", "commit", "exception"],
)
def test_a_failing_step_leaves_the_version_before_it(path, mistake):
    def failing(db):
        db.execute("DELETE FROM allowlist")
        db.execute("DROP TABLE notes")
        mistake(db)

    good = path.with_name("good.db")
    allow_ann(path)
    with release_with(*MIGRATIONS, add_notes):
        allow_ann(good)
    with release_with(*MIGRATIONS, add_notes, failing), pytest.raises(StateUnavailable, match="could not be upgraded"):
        opened(path)
    assert contents(path) == contents(good)


@pytest.mark.parametrize("exists", [True, False], ids=["upgrading", "creating"])
def test_a_process_killed_inside_a_step_leaves_nothing_of_it(path, exists):
    if exists:
        allow_ann(path)
    before = exists and contents(path)
    with later_release(path, "die") as dying:
        assert dying.wait() == -signal.SIGKILL
    if exists:
        assert opened(path).query("SELECT address FROM allowlist") == [(ANN,)]
    assert (path.exists() and contents(path)) == before
    with later_release(path) as again:
        assert again.stdout.read().split() == ["ready", "1"]


@pytest.mark.parametrize("exists", [True, False], ids=["upgrading", "creating"])
def test_processes_that_start_together_apply_a_step_once(path, exists):
    if exists:
        allow_ann(path)
    with file_lock(State(path, path.parent).lock_path("setup")):
        racers = [later_release(path) for _ in range(4)]
        assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 4
        assert (path.exists() and contents(path)[0]) == (exists and CURRENT)
    assert [racer.communicate(timeout=60)[0] for racer in racers] == ["1\n"] * 4


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (f"user_version = {CURRENT + 2}", "newer imessage-hub"),
        ("user_version = 0", "damaged"),
        ("user_version = -1", "damaged"),
        ("application_id = 7", "another program"),
    ],
)
def test_a_file_that_no_step_fits_is_refused_untouched(path, change, words):
    with closing(sqlite3.connect(opened(path).path)) as db:
        db.executescript(f"PRAGMA {change}; PRAGMA wal_checkpoint(TRUNCATE)")
    before = path.read_bytes(), contents(path)
    with release_with(*MIGRATIONS, add_notes), pytest.raises(StateUnavailable, match=words):
        opened(path)
    assert (path.read_bytes(), contents(path)) == before
