"""Which state.db is checked for damage, and by whom."""

import sqlite3
from contextlib import closing

import pytest

PAGE = 4096


def damage(world, index, pages):
    """Makes a state.db of that many pages in which one index is overwritten, so that only a check would notice."""
    path = world.state / "state.db"
    world.cli("allow", "dan@example.com")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE padding (filler)")
        while db.execute("PRAGMA page_count").fetchone()[0] < pages:
            db.execute("INSERT INTO padding VALUES (zeroblob(3000))")
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (index,))
    with path.open("r+b") as file:
        file.seek((root - 1) * PAGE)
        file.write(b"\xff" * PAGE)
    assert path.stat().st_size == pages * PAGE


@pytest.mark.parametrize(("pages", "is_checked"), [(999, True), (1000, False)])
def test_a_command_checks_only_a_file_under_4_mb(world, pages, is_checked):
    damage(world, "requests_by_due", pages)
    done = world.cli("token", "list", status=int(is_checked))
    assert ("is damaged" in done.stderr) == is_checked


@pytest.mark.parametrize("index", ["requests_by_due", "events_by_age", "sqlite_autoindex_clients_1"])
def test_a_server_checks_all_of_a_larger_file_and_does_not_start(world, index):
    damage(world, index, 1000)
    server = world.spawn("serve")
    assert server.stdout.readline() == ""
    assert (server.wait(60), "is damaged" in world.stderr()) == (1, True)
