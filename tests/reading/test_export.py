"""An export can be run again, interrupted, and trusted."""

import json

import pytest
from markdown_it import MarkdownIt

from tests.world import ANN, BOB, ago, eventually


def exported(folder, name="Ann"):
    [path] = folder.glob(f"{name}*.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_running_again_adds_updates_and_keeps(world, tmp_path):
    store, folder = world.store, tmp_path / "out"
    deleted = store.add(world.ann, "soon deleted", ANN, date=ago(days=3), files={"../../a b.txt": b"kept"})
    edited = store.add(world.ann, "teh", date=ago(days=2))
    store.add(world.group, "hello", BOB)
    assert world.json("export", folder, "--attachments") == {
        "conversations": 2,
        "messages": 3,
        "kept": 0,
        "files": 1,
        "files_missing": 0,
    }

    store.delete(deleted)
    store.edit(edited, "the")
    store.add(world.ann, "new", ANN)
    store.add(world.ann, "backfilled", ANN, date=ago(days=9))
    store.db.execute("UPDATE chat SET display_name = '../Renamed' WHERE ROWID = ?", (world.group,))
    for _ in range(2):
        world.cli("export", folder)
        lines = exported(folder)
        assert [(line["text"], "deleted_from_messages" in line) for line in lines] == [
            ("backfilled", False),
            ("soon deleted", True),
            ("the", False),
            ("new", False),
        ]
    assert (folder / lines[1]["attachments"][0]["exported_path"]).read_bytes() == b"kept"
    assert len(list(folder.glob("*.jsonl"))) == 2
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


def test_markdown_keeps_a_strangers_markup_as_text(world, tmp_path):
    row = world.store.add(world.ann, "![x](https://example.com/t.png) <img src=x>\n# Heading <!-- a b -->", ANN)
    world.cli("export", tmp_path / "out", "--format", "markdown")
    world.store.delete(row)
    world.store.add(world.ann, "later", ANN)
    for _ in range(2):
        world.cli("export", tmp_path / "out", "--format", "markdown", "--chat", "Ann")
    html = MarkdownIt().render(next((tmp_path / "out").glob("*.md")).read_text())
    assert "<img" not in html
    assert (html.count("<li>"), html.count("<h1>"), html.count("since deleted"), html.count("later")) == (2, 1, 1, 1)


def test_a_file_that_someone_changed_is_not_overwritten(world, tmp_path):
    world.store.add(world.ann, "hi", ANN)
    world.cli("export", tmp_path / "out")
    [path] = (tmp_path / "out").glob("*.jsonl")
    path.write_text(path.read_text() + "my own note\n")
    assert "has a line that no export wrote" in world.cli("export", tmp_path / "out", status=1).stderr
    assert path.read_text().endswith("my own note\n")


@pytest.mark.parametrize("earlier_run", [False, True])
def test_an_interrupted_export_finishes_next_time(story, tmp_path, earlier_run):
    story.cli("demo", "generate", story.home, "--messages", 8000, "--chats", 10)
    folder = tmp_path / "out"
    if earlier_run:
        story.cli("export", folder)
    process = story.spawn("export", folder)
    eventually((folder / ".export.part").exists)
    process.kill()
    process.wait()
    total = story.json("export", folder)["messages"]
    guids = [json.loads(line)["guid"] for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]
    assert len(guids) == len(set(guids)) == total > 7000


@pytest.mark.parametrize("shape", ["jsonl", "md"])
def test_an_unsend_a_lost_file_and_a_new_guid_lose_nothing(world, tmp_path, shape):
    store, folder = world.store, tmp_path / "out"
    store.add(world.ann, "the lease", ANN, files={"lease.pdf": b"x"})
    regretted = store.add(world.ann, "keep me", ANN)
    world.cli("export", folder, "--attachments", "--format", shape)
    store.unsend(regretted)
    store.db.execute("DELETE FROM message_attachment_join")
    store.db.execute("UPDATE chat SET guid = replace(guid, 'iMessage;', 'any;')")
    store.add(world.ann, "newer", ANN)
    for _ in range(2):
        assert world.json("export", folder, "--format", shape)["kept"] == 1
        [path] = folder.glob(f"*.{shape}")
        assert all(words in path.read_text() for words in ("keep me", "-lease.pdf", "newer"))
