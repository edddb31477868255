"""Starting on Apple's own SQLite, which cannot open a cleanly closed WAL database read-only."""

import sqlite3
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from imessage_hub.apple.cards import AddressBook
from imessage_hub.simulator.people import CallRecord, add_calls
from imessage_hub.simulator.store import Store
from tests.world import ANN, ago


@pytest.fixture
def apples_sqlite(monkeypatch):
    """On a Mac the fault may be real. Elsewhere its first statement is made to fail in the same words."""
    connect = sqlite3.connect

    def connecting(database, *arguments, factory=sqlite3.Connection, **options):
        uri = urlsplit(str(database))

        class Refusing(factory):
            def execute(self, *_):
                raise sqlite3.OperationalError("unable to open database file")

        is_refused = uri.query == "mode=ro" and not Path(f"{unquote(uri.path)}-wal").exists()
        return connect(database, *arguments, factory=Refusing if is_refused else factory, **options)

    monkeypatch.setattr(sqlite3, "connect", connecting)


@pytest.mark.usefixtures("apples_sqlite")
def test_every_store_opens_without_its_log_and_later_rows_show(copied):
    copied.store.add(copied.ann, "before", ANN)
    add_calls(copied.home, [CallRecord(ANN, ago(hours=1))])
    copied.store.close()
    assert not [*copied.home.rglob("*-wal")]
    api = copied.serve()
    assert [(one["sender"], one["text"]) for one in api.tool("read_messages", chat=ANN)] == [("Ann Archer", "before")]
    assert (len(api.tool("get_call_history")), copied.hub.clients.all()) == (1, [])
    copied.store = Store(copied.home)
    copied.store.add(copied.store.chat(ANN, service="SMS"), "after", ANN)
    assert api.texts("read_messages", chat=ANN) == ["before", "after"]


def test_contacts_are_not_touched_while_messages_cannot_be_read(copied, monkeypatch):
    monkeypatch.setattr(AddressBook, "current", lambda _: pytest.fail("Contacts may prompt"))
    api = copied.serve(IMESSAGE_DB_PATH=str(copied.home / "missing.db"))
    assert api.get("/v1/conversations").status_code == 503
