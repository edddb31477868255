"""A database that is missing, denied, locked or replaced gives a clear error, and recovers without a restart."""

import shutil
import sqlite3

import pytest

from imessage_hub.apple import store as apple_store
from imessage_hub.core.grant import OWNER
from imessage_hub.operations.health import doctor
from imessage_hub.simulator.store import Store
from tests.world import ANN, ToolError, error_of, eventually


def explanation(api):
    response = api.get("/v1/conversations")
    assert error_of(response) == (503, "database_unavailable")
    with pytest.raises(ToolError):
        api.tool("search_messages", query="hello")
    return response.json()["message"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_text("words " * 500), "is not a Messages database"),
        (lambda path: path.write_bytes(b""), "is not a Messages database"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged or was cut short"),
    ],
    ids=["missing", "text", "empty", "truncated"],
)
def test_a_broken_file(copied, damage, cause):
    copied.store.add(copied.ann, "hello", ANN)
    copied.store.close()
    api = copied.serve()
    assert api.texts("search_messages", query="hello") == ["hello"]
    good = copied.database.read_bytes()
    damage(copied.database)
    assert cause in explanation(api)
    assert cause in copied.cli("list", "--json", status=1).stderr
    copied.database.write_bytes(good)
    assert api.texts("search_messages", query="hello") == ["hello"]


def test_a_locked_file(copied, monkeypatch):
    monkeypatch.setattr(apple_store, "_BUSY_SECONDS", 0.05)
    copied.store.db.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
    api = copied.serve()
    assert "locked" in explanation(api)
    copied.store.db.execute("COMMIT")
    assert len(api.ok("/v1/conversations")["items"]) == 3


def test_withdrawn_permission_names_the_program_and_recognises_an_upgrade(copied, monkeypatch):
    api = copied.serve()
    assert api.ok("/v1/conversations")["items"]

    def denied(path, **options):
        raise sqlite3.OperationalError("unable to open database file")  # root can open anything, so macOS is played

    with monkeypatch.context() as patch:
        patch.setattr(apple_store, "connect", denied)
        copied.database.chmod(0o600)
        assert "Full Disk Access, allow" in explanation(api)
        assert "python" in explanation(api).lower()
        copied.state.mkdir(exist_ok=True)
        (copied.state / "interpreter").write_text("/old/python3.11\n1 1")
        assert "Python was upgraded (/old/python3.11 is now" in copied.app.invoker.invoke(doctor, OWNER, {})[0].detail
    assert api.ok("/v1/conversations")["items"]


def test_a_replaced_file_is_read_afresh_and_voids_cursors(copied):
    for _ in range(3):
        copied.store.add(copied.ann, "old words", ANN)
    api = copied.serve()
    page = api.ok("/v1/messages", q="words", limit=1)
    eventually(lambda: copied.hub.search.is_warm)
    other = Store.create(copied.home / "other")
    other.add(other.chat(ANN), "new words", ANN)
    other.close()
    copied.store.close()
    shutil.rmtree(copied.database.parent)
    (copied.home / "other/Library/Messages").rename(copied.database.parent)
    assert api.texts("search_messages", query="words") == ["new words"]
    assert error_of(api.get("/v1/messages", params={"q": "words", "cursor": page["next_cursor"]})) == (
        400,
        "invalid_cursor",
    )


def test_reading_sees_the_log_at_once_and_writes_nothing(apple):
    api = apple.serve()
    assert api.tool("read_messages", chat=ANN) == []
    apple.store.add(apple.ann, "only in the log", ANN)
    before = apple.database.stat().st_mtime_ns, apple.database.with_name("chat.db-wal").stat().st_mtime_ns
    assert api.texts("read_messages", chat=ANN) == api.texts("search_messages", query="log") == ["only in the log"]
    assert before == (apple.database.stat().st_mtime_ns, apple.database.with_name("chat.db-wal").stat().st_mtime_ns)
