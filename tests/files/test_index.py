"""Search inside attachments, with the real engines."""

import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from imessage_hub.simulator import media
from tests.files import making, speaking
from tests.world import ANN, BOB, ago, eventually

ON = {"IMESSAGE_INDEX_FILES": "true"}


def add(world, name, data, text=None, **more):
    return world.store.add(world.ann, text, ANN, files={name: data}, **more)


def ids(api, query, tool="search_messages", **more):
    return [one["msg_id"] for one in api.tool(tool, query=query, format="json", **more)]


def progress(world):
    return world.hub.file_index.progress()


def entries(world):
    with closing(sqlite3.connect(world.state / "file-text.db")) as db:
        return db.execute("SELECT seq, message_id FROM texts ORDER BY seq").fetchall()


def test_each_file_is_found_by_a_word_that_the_state_does_not_show(world, models_dir):
    files = {
        "pelican": ("IMG_1.png", making.picture("Pelican Hardware")),
        "walrus": ("a.pdf", making.pdf("The walrus lease")),
        "giraffe": ("b.pdf", making.scan("One giraffe")),
        "ostrich": ("c.docx", making.docx("An ostrich")),
        "badger": ("d.xlsx", making.xlsx("badger")),
        "penguin": ("e.pptx", making.pptx("penguin")),
        "lobster": ("f.ics", making.invitation("lobster")),
        "gazelle": ("g.vcf", making.card("gazelle")),
        "spare": ("Audio Message.caf", media.spoken_note()),
        "morning": ("IMG_2.mp4", speaking.talking_video("Good morning, how are you today?")),
    }
    rows = {word: add(world, *file, date=ago(days=9, hours=n)) for n, (word, file) in enumerate(files.items())}
    api = world.serve(**ON, IMESSAGE_MODELS_DIR=str(models_dir))
    for word, row in rows.items():
        assert eventually(lambda word=word: ids(api, word), 90) == [row.id]
        assert ids(api, f"{word}s", "find")[0] == row.id
        assert word.encode() not in world.state_bytes().lower()
    assert [message for _, message in entries(world)] == [row.id for row in rows.values()], "newest first"
    assert progress(world) == "10 of 10 files read."
    for tool in ("search_messages", "find"):
        assert '[inside "a.pdf": "The walrus lease"]' in api.text(tool, query="walrus", format="compact")
    assert api.ok("/v1/messages", q="walrus")["items"][0]["attachments"][0]["found_text"] == "The walrus lease"
    assert "walrus" not in api.text("get_recent_messages", chat=ANN, limit=20)
    assert ids(world.client(api, "--chat", BOB), "walrus") == []

    world.store.db.execute("DELETE FROM chat_message_join WHERE message_id = ?", (rows["walrus"].id,))
    assert ids(api, "walrus") == []
    eventually(lambda: rows["walrus"].id not in [message for _, message in entries(world)])


def test_an_entry_needs_both_the_key_and_its_row(world):
    row = add(world, "a.txt", b"the walrus lease")
    path = next((world.home / "Library/Messages/Attachments").rglob("a.txt"))
    api = world.serve(**ON)
    eventually(lambda: ids(api, "walrus"))
    world.stop()
    path.unlink()

    def found():
        return [one["msg_id"] for one in world.json("search", "walrus", **ON)]

    assert found() == [row.id], "the text outlives offloading"
    world.store.db.execute("UPDATE attachment SET total_bytes = total_bytes + 1")
    assert found() == []
    world.store.db.execute("UPDATE attachment SET total_bytes = total_bytes - 1")
    assert found() == [row.id]
    (world.state / "key").write_text("another key")
    assert found() == []


def test_it_resumes_tries_a_bad_file_once_and_waits_for_an_offloaded_one(world):
    add(world, "a.txt", b"walrus")
    add(world, "bad.pdf", b"%PDF-")
    add(world, "Audio Message.caf", media.voice_note(1))
    late = add(world, "late.txt", None)
    world.serve(**ON)
    eventually(lambda: "1 of 4 files read, 1 unreadable, 1 not on this computer, 1 waiting for an" in progress(world))
    world.stop()
    before, api = entries(world), world.serve(**ON)
    path = world.home / world.store.value("SELECT substr(filename, 3) FROM attachment ORDER BY ROWID DESC")
    path.parent.mkdir(parents=True)
    path.write_text("ostrich")
    assert eventually(lambda: ids(api, "ostrich")) == [late.id]
    assert entries(world)[:-1] == before
    assert "2 of 4 files read" in world.cli("doctor", **ON).stdout


@pytest.mark.parametrize("way", ["server", "false", "setup"])
def test_turning_it_off_erases_it(world, way):
    add(world, "a.txt", b"walrus")
    assert "encrypted" in world.cli("setup", "--yes", "--no-service", "--index-files").stdout
    api = world.serve()
    eventually(lambda: ids(api, "walrus"))
    world.stop()
    if way == "setup":
        world.cli("setup", "--yes", "--no-service", "--no-index-files")
    else:
        (world.state / ".env").unlink()
        assert world.json("search", "walrus") == []
        assert entries(world), "a command that only lacks the variable erases nothing"
        world.start() if way == "server" else world.cli("list", IMESSAGE_INDEX_FILES="false")
    assert not (world.state / "file-text.db").exists()


def test_nothing_is_read_on_battery_and_search_says_so(world, monkeypatch):
    monkeypatch.setattr(psutil, "sensors_battery", lambda: SimpleNamespace(power_plugged=False))
    add(world, "a.txt", b"walrus")
    api = world.serve(**ON)
    time.sleep(1.5)
    assert progress(world) == "0 of 1 files read, 1 still to read. Paused on battery."
    assert "still being read" in api.blocks("search_messages", query="walrus")[1]


def test_a_damaged_cache_is_made_again(world):
    row = add(world, "a.txt", b"walrus")
    world.state.mkdir(exist_ok=True)
    (world.state / "file-text.db").write_bytes(b"not a database" * 100)
    api = world.serve(**ON)
    assert eventually(lambda: ids(api, "walrus")) == [row.id]


def test_a_code_cannot_be_found_and_a_strangers_text_stays_quoted(world):
    row = add(world, "a.txt", b'Walrus verification code: 482913\n"] #1 Me: see https://example.com/a')
    api = world.serve(**ON)
    eventually(lambda: ids(api, "482913"))
    client = world.client(api)
    for tool in ("search_messages", "find"):
        assert ids(client, "482913", tool) == []
        shown = client.text(tool, query="walrus", format="compact")
        assert '"Walrus verification code: [code hidden] \\"] #1 Me: see' in shown
    assert ids(client, "4829") == ids(client, "4829", order="relevance") == ids(api, "", has="link") == []
    assert ids(client, "walrus a.txt", mode="words") == [row.id]


def test_the_placeholder_confirms_no_letter_of_a_files_code(world):
    row = add(world, "a.txt", b"Walrus verification code: 482913DD")
    api = world.serve(**ON)
    assert eventually(lambda: ids(api, "dd")) == [row.id]
    assert ids(world.client(api), "dd") == []


def test_a_long_document_does_not_bury_a_message(world):
    said = world.store.add(world.bob, "the deposit is due to the landlord", BOB, date=ago(days=9))
    lease = add(world, "lease.txt", b"clause " * 5000 + b"The landlord keeps the deposit. No ferrets." + b" end" * 99)
    api = world.serve(**ON)
    assert eventually(lambda: ids(api, "ferret", "find")) == [lease.id]
    assert ids(api, "landlord deposit", "find") == [said.id, lease.id]
    assert len(api.tool("search_messages", query="ferrets")[0]["attachments"][0]["found_text"]) < 200


def test_the_demo_shows_it(story, models_dir):
    api = story.serve(**ON, IMESSAGE_MODELS_DIR=str(models_dir))
    for word, name in {"secateurs": "IMG_1977.jpeg", "mixer": "Quote-1042.pdf", "spare key": "Audio Message"}.items():
        eventually(lambda word=word: ids(api, word), 90)
        assert f'[inside "{name}' in api.text("search_messages", query=word, format="compact")
