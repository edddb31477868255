"""A bad byte, or a value of the wrong type, costs no more than that value."""

import sqlite3
from contextlib import closing

import pytest

from imessage_hub.apple import store as apple_store
from imessage_hub.simulator.people import CallRecord, add_calls
from tests.world import ANN, BOB, ago

CALLS = "Library/Application Support/CallHistoryDB/CallHistory.storedata"
SPOILERS = {"bad byte": "CAST(ifnull({0}, 'x') || x'ff' AS TEXT)", "blob": "CAST(ifnull({0}, 'x') AS BLOB)"}


@pytest.mark.parametrize("spoiler", SPOILERS.values(), ids=SPOILERS)
def test_any_text_column_of_any_table(copied, spoiler):
    store = copied.store
    store.add(copied.ann, "fine words", ANN)
    store.add(copied.bob, "other words", BOB, files={"a.txt": b"x"}, is_read=0)
    api = copied.serve()
    columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND c.type = 'TEXT'"""
    for table, column in store.db.execute(columns).fetchall():
        store.db.execute(
            f"UPDATE {table} SET {column} = {spoiler.format(column)} WHERE ROWID = 2 OR '{table}' = 'attachment'"
        )
        assert "fine words" in api.texts("search_messages", q="words"), (table, column)
        assert len(api.tool("read_messages", chat=copied.bob)) == 1, (table, column)
        assert api.ok("/v1/conversations")["items"], (table, column)
        assert api.text("catch_up"), (table, column)


def test_odd_values_cross_from_a_running_server(world):
    store = world.store
    row = store.add(world.ann, "hello", ANN, files={"a.txt": b"x"})
    store.update(row, service=b"SMS", destination_caller_id=b"me\xff", error="none", part_count=2.5, schedule_state="x")
    store.db.execute("UPDATE attachment SET uti = x'ff', mime_type = CAST('text/plain' AS BLOB), total_bytes = 1.5")
    add_calls(world.home, [CallRecord(ANN, ago(hours=1)), CallRecord(BOB, ago(hours=2))])
    with closing(sqlite3.connect(world.home / CALLS)) as db, db:
        db.execute("ALTER TABLE ZCALLRECORD ADD ZNAME DEFAULT x'ff'")
        db.execute("UPDATE ZCALLRECORD SET ZUNIQUE_ID = CAST(x'ff' AS TEXT), ZDURATION = 'long', ZCALLTYPE = 1.5")
        db.execute("UPDATE ZCALLRECORD SET ZADDRESS = CAST(x'41ff' AS TEXT) WHERE Z_PK = 2")
    world.start()
    shown = world.cli("read", ANN).stdout
    assert "hello" in shown
    assert "a.txt" in shown
    assert "Ann Archer" in world.cli("calls").stdout


def test_only_a_denial_blames_full_disk_access(copied):
    def explained(error):
        return apple_store.explain(error, copied.database, "The Messages database")

    assert "Full Disk Access" in explained(PermissionError(1, "Operation not permitted"))
    assert "Full Disk Access" in explained(sqlite3.DatabaseError("authorization denied"))
    other = explained(sqlite3.OperationalError("Could not decode to UTF-8 column 'text' with text 'secret'"))
    assert "Full Disk Access" not in other
    assert "secret" not in other
