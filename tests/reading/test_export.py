"""An export can be run again, interrupted, and trusted."""

import json
import random
import shutil

import pytest
from markdown_it import MarkdownIt

from imessage_hub.core.grant import CLI
from imessage_hub.formats.html import Html
from imessage_hub.history.exporting import job, shelves
from imessage_hub.operations.export import export
from imessage_hub.simulator import media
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
        (folder / ".export.jsonl.memory").unlink()
    process = story.spawn("export", folder)
    eventually((folder / ".export.part").exists)
    process.kill()
    process.wait()
    total = story.json("export", folder)["messages"]
    guids = [json.loads(line)["guid"] for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]
    assert len(guids) == len(set(guids)) == total > 7000


@pytest.mark.parametrize("shape", ["jsonl", "md", "html"])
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
        [path] = folder.glob("*/1.html" if shape == "html" else f"*.{shape}")
        assert all(words in path.read_text() for words in ("keep me", "-lease.pdf", "newer"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("[!.]*.*") if path.is_file()}


@pytest.mark.parametrize("shape", ["jsonl", "md", "html"])
def test_after_any_change_it_equals_a_fresh_export(world, tmp_path, monkeypatch, shape):
    """Small blocks and pages, so that most of the folder is not looked at again."""
    monkeypatch.setattr("imessage_hub.history.exporting.memory.BLOCK", 8)
    monkeypatch.setattr(shelves, "_PAGE", 5)
    world.serve()
    store, rng, rows = world.store, random.Random(1), []

    def run(folder, **period):
        return world.app.invoker.invoke(export, CLI, {"folder": folder, "format": shape, **period})

    def add(days):
        rows.append(
            store.add(
                rng.choice([world.ann, world.group]), f"text {len(rows)}", rng.choice([ANN, None]), date=ago(days=days)
            )
        )

    changes = [
        lambda: add(0),
        lambda: add(rng.uniform(0, 99)),
        lambda: store.tapback(rng.choice(rows), rng.choice([2000, 2003]), ANN),
        lambda: store.edit(rng.choice(rows), f"edit {rng.random()}"),
        lambda: store.db.execute("UPDATE message SET error = 4 WHERE ROWID = ?", (rng.choice(rows).id,)),
    ]
    for days in range(90, 30, -1):
        add(days)
    assert 0 < run(tmp_path / "out", start="60d", end="50d").messages < 12
    for _ in range(25):
        rng.choice(changes)()
        again, fresh = run(tmp_path / "out"), run(tmp_path / "fresh")
        assert (again, contents(tmp_path / "out")) == (fresh, contents(tmp_path / "fresh"))
        shutil.rmtree(tmp_path / "fresh")


def test_only_what_changed_is_written(story, tmp_path):
    story.cli("demo", "generate", story.home, "--messages", 45_000, "--chats", 6)
    folder, done = tmp_path / "out", story.json("export", tmp_path / "out", "--format", "html", "--text-only")
    before = {path: path.stat().st_mtime_ns for path in folder.glob("*/[0-9]*.html")}
    assert sum(len(list(shelves.saved_in(Html(), path))) for path in before) == done["messages"] > 40_000
    story.cli("demo", "receive", ANN, "one more")
    assert story.json("export", folder, "--format", "html", "--text-only")["messages"] == done["messages"] + 1
    assert sum(path.stat().st_mtime_ns != time for path, time in before.items()) <= 1 < len(before)


def test_a_change_that_was_being_applied_is_finished(world, tmp_path, monkeypatch):
    world.serve()
    gone = [world.store.add(world.ann, f"text {days}", ANN, date=ago(days=days)) for days in (9, 5)][1]
    world.cli("export", tmp_path / "out")
    world.store.delete(gone)

    def cut_short(ready):
        [path] = (tmp_path / "out").glob("*.jsonl")
        path.write_bytes(path.read_bytes()[:-300])
        raise KeyboardInterrupt

    monkeypatch.setattr(shelves, "apply", cut_short)
    with pytest.raises(KeyboardInterrupt):
        world.app.invoker.invoke(export, CLI, {"folder": tmp_path / "out"})
    world.cli("export", tmp_path / "out")
    assert [line["text"] for line in exported(tmp_path / "out")] == ["text 9", "text 5"]


def test_nothing_is_left_out_silently(world, tmp_path):
    store, folder = world.store, tmp_path / "out"
    store.add(world.ann, "in no chat", ANN, link=False, date=ago(days=400))
    store.add(world.ann, "just now", ANN, link=False)
    live = store.attach(store.add(world.ann, None, ANN), "IMG_1.jpeg", media.photo())
    live.with_suffix(".MOV").write_bytes(b"the film")
    for _ in range(2):
        done = world.json("export", folder, "--attachments")
        assert (done["messages"], done["without_conversation"], done["left_out"]) == (2, 1, {"still_arriving": 1})
    assert [line["text"] for line in exported(folder, "Without")] == ["in no chat"]
    assert (folder / exported(folder)[0]["attachments"][0]["exported_film"]).read_bytes() == b"the film"


@pytest.mark.parametrize("shape", ["jsonl", "md", "html"])
@pytest.mark.parametrize("remembers", [True, False])
def test_names_and_previews_stay_and_a_download_is_completed(world, tmp_path, shape, remembers):
    store, folder = world.store, tmp_path / "out"
    store.add(world.group, "hello", BOB, date=ago(days=2))
    said = store.add(world.group, "see https://example.com/a", ANN, date=ago(hours=1))
    preview = store.preview(world.group, "https://example.com/a", "The Salt Road", ANN, date=ago(hours=1, seconds=-1))
    growing = store.attach(store.add(world.bob, None, BOB, date=ago(days=3)), "film.mov", b"half")
    world.cli("export", folder, "--attachments", "--format", shape)
    shutil.rmtree(world.home / "Library/Application Support/AddressBook")
    store.delete(preview)
    store.tapback(said, 2003, BOB)
    growing.write_bytes(b"half and half")
    for memory in () if remembers else folder.glob(".*.memory"):
        memory.unlink()
    world.cli("export", folder, "--attachments", "--format", shape)
    [text] = [text for name, text in contents(folder).items() if name.startswith("Book") and "index" not in name]
    assert all(words in text for words in ("Ann Archer", "The Salt Road", "Bob Baker"))
    assert next(folder.glob("attachments/*film.mov")).read_bytes() == b"half and half"


def test_the_demo_opens_in_a_browser(story, tmp_path, chromium):
    from playwright.sync_api import sync_playwright

    story.cli("export", tmp_path / "out", "--format", "html")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(**chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for width, name in ((320, "Family"), (1280, "Priya Nair")):
            page.set_viewport_size({"width": width, "height": 2400})
            page.goto((tmp_path / "out/index.html").as_uri())
            page.get_by_role("link", name=name).first.click()
            page.wait_for_load_state()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            eventually(
                lambda: page.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
            )
        assert page.locator("audio").get_attribute("src").endswith(".m4a")
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}


def test_a_period_drops_no_message_that_was_given_another_date(world, tmp_path):
    row = world.store.add(world.ann, "moved", ANN, date=ago(days=5))
    world.cli("export", tmp_path / "out")
    world.store.db.execute("UPDATE message SET date = ? WHERE ROWID = ?", (now := ago(minutes=1), row.id))
    world.store.db.execute("UPDATE chat_message_join SET message_date = ?", (now,))
    for period in (("--to", "2d"), ()):
        world.cli("export", tmp_path / "out", *period)
        assert [line["text"] for line in exported(tmp_path / "out")] == ["moved"]


def test_a_tapback_on_a_part_that_is_gone_is_saved_by_a_small_export_too(world, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_PROCESSES", 1)
    world.serve()
    row = world.store.add(world.ann, "one part", ANN)
    tapback = world.store.tapback(row, 2000, associated_message_guid=f"p:3/{row.guid}")
    for name, large_from in (("large", 1), ("small", 10**9)):
        monkeypatch.setattr(job, "_WORTH_A_PROCESS", large_from)
        world.app.invoker.invoke(export, CLI, {"folder": tmp_path / name})
        [line] = exported(tmp_path / name)
        assert [one["guid"] for one in line["reactions"]] == [tapback.guid]


def test_a_sticker_tapback_that_is_on_disk_is_not_called_offloaded(world, tmp_path):
    tapback = world.store.tapback(world.store.add(world.ann, "hello", ANN), 2007)
    world.store.attach(tapback, "sticker.png", media.photo())
    world.cli("export", tmp_path / "out")
    assert "offloaded" not in exported(tmp_path / "out")[0]["reactions"][0]["sticker"]
