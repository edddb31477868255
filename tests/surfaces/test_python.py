"""The Python client, in each of its three ways to connect."""

import subprocess
import sys
import threading
from datetime import date, timedelta
from itertools import islice

import pytest

import imessage_hub
from imessage_hub.operations import catalog
from tests.sending.test_once import DYING_SERVER
from tests.world import ANN, BOB, ROOT, STRANGER, TOKEN, ago, eventually


def connect(world, monkeypatch, way):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    world.api = None if way == "alone" else world.start()
    opened = imessage_hub.connect(world.api.url, token=TOKEN) if way == "url" else imessage_hub.connect(demo=True)
    return world.cleanup.enter_context(opened)


@pytest.fixture(params=["alone", "server", "url"])
def messages(request, world, monkeypatch):
    return connect(world, monkeypatch, request.param)


def test_reading_and_pages_that_iterate(world, messages):
    with world.store.together():
        rows = [world.store.add(world.ann, f"dinner {n}", ANN, date=ago(hours=30 - n)) for n in range(25)]
    ids = [row.id for row in rows]
    page = messages.search("DINNER", limit=10)
    assert (len(page.items), page.has_more, [hit.id for hit in page]) == (10, True, ids[::-1])
    assert sorted(hit.id for hit in messages.search("dinner", order="relevance", limit=7)) == ids
    assert [row.id for row in messages.read("Ann", since_msg_id=0, limit=4)] == ids
    assert [
        row.id for row in messages.messages("Ann", order="oldest", limit=4, start=date.today() - timedelta(3))
    ] == ids
    latest = messages.recent("Ann Archer", limit=2)
    assert [(row.sender, row.text) for row in latest] == [("Ann Archer", "dinner 23"), ("Ann Archer", "dinner 24")]
    assert [row.id for row in latest.next_page()] == ids[-4:-2]
    assert [entry.chat.title for entry in messages.chats(limit=1)] == ["Ann Archer", "Book Club", "Bob Baker"]
    assert [person.name for person in messages.contacts(limit=1)] == ["Ann Archer", "Bob Baker"]
    assert not messages.search("breakfast")


def test_writing_and_errors(world, messages):
    assert messages.send("Ann Archer", "On my way", dry_run=True).recipients[0].key == ANN
    sent = messages.send("Ann Archer", "On my way")
    assert (sent.status in ("sent", "delivered"), messages.message(sent.message_id).text) == (True, "On my way")
    assert messages.react(sent.message_id, "like").status == "applied"
    upload = messages.upload(b"some notes", "notes.txt", "text/plain")
    with pytest.raises(imessage_hub.HubError, match=r"list of strings\. The ids of uploaded files"):
        messages.send(BOB, uploads=[upload])
    with_file = messages.send(BOB, uploads=[upload.id])
    assert messages.attachment(with_file.message_id).text.text == "some notes"

    with pytest.raises(imessage_hub.Forbidden, match="Not on the allowlist") as refused:
        messages.send(STRANGER, "hi")
    assert refused.value.code == "disallowed_recipient"
    with pytest.raises(imessage_hub.BadContent, match="did you mean dry_run"):
        messages.send(ANN, "hi", dryrun=True)
    with pytest.raises(imessage_hub.BadContent, match="by place"):
        messages.send(ANN, "hi", True)
    with pytest.raises(imessage_hub.NotFound):
        messages.recent("Nobody Atall")
    assert world.outgoing() == 2
    world.behave(fault="error")
    with pytest.raises(imessage_hub.SendFailed):
        messages.send(ANN, "lost")


def test_every_result_is_the_same_through_the_server(story, monkeypatch):
    def everything(messages):
        rows = list(messages.messages())
        files = [row for row in rows if row.shown_files and row.shown_files[0].on_disk]
        assert len(rows) > 30
        return [
            rows,
            [messages.context(row.id) for row in rows if row.thread_root],
            [messages.attachment(row.id, original=True) for row in files],
            *(messages.chats(), messages.chat("Family"), messages.members("Family"), messages.counts("Family")),
            *(messages.contacts(), messages.calls(), messages.catch_up(), messages.changes(since_id=30)),
            *(messages.search_group(["alex"]), messages.read("Alex", include_calls=True).calls, messages.readiness()),
        ]

    alone = everything(connect(story, monkeypatch, "alone"))
    assert everything(connect(story, monkeypatch, "url")) == alone == everything(imessage_hub.connect(demo=True))


def test_a_url_gives_only_what_the_token_does(world, api):
    world.store.add(world.bob, "private", BOB)
    code = world.store.add(world.store.chat("55501", service="SMS"), "Your code is 482913", "55501")
    limited = imessage_hub.connect(api.url, token=world.client(api, "--chat", "Ann", "--chat", "55501").token)
    assert [row.id for row in limited.messages()] == [code.id]
    assert "482913" not in repr(limited.message(code.id))
    with pytest.raises(imessage_hub.Forbidden, match="read-only"):
        limited.send(ANN, "hi")
    owner = imessage_hub.connect(api.url, token=TOKEN)
    for operation in catalog.operations():
        if operation.offer.needs == "owner":
            answer = api.post(
                f"/python/{operation.name}", content=b"\x80", headers=owner._invoke.__self__._http.headers
            )
            assert answer.status_code == 404
    with pytest.raises(imessage_hub.HubError, match="valid token"):
        imessage_hub.connect(api.url, token="wrong").chats()
    with pytest.raises(imessage_hub.BadArgument):
        imessage_hub.connect(api.url)


@pytest.mark.parametrize("way", ["server", "url"])
def test_a_send_survives_the_servers_death_and_leaves_once(world, monkeypatch, way):
    with monkeypatch.context() as patch:
        patch.setattr(world, "command", lambda *arguments: [sys.executable, "-c", DYING_SERVER, "--demo", *arguments])
        dying = world.start(DIE="imessage_hub.outbox.outbox:Outbox.receipt before")

    def restart():
        dying.process.wait()
        world.start("--port", dying.url.rpartition(":")[2])

    restarting = threading.Thread(target=restart)
    restarting.start()
    messages = imessage_hub.connect(dying.url, token=TOKEN) if way == "url" else connect(world, monkeypatch, "alone")
    sent = messages.send(ANN, "only once")
    restarting.join()
    assert (sent.is_repeat, sent.status in ("sent", "delivered"), world.outgoing()) == (True, True, 1)


@pytest.mark.parametrize("way", ["server", "url"])
def test_events_miss_nothing_across_a_restart(world, monkeypatch, way):
    messages = connect(world, monkeypatch, way)
    events = messages.events(chat="Book Club")
    world.store.add(world.group, "one", ANN)
    assert next(events).message.text == "one"
    world.api.process.kill()
    world.api.process.wait()
    world.store.db.execute("UPDATE chat SET display_name = 'Renamed' WHERE ROWID = ?", (world.group,))
    world.store.add(world.ann, "elsewhere", ANN)
    two = world.store.add(world.group, "two", BOB)
    world.start("--port", world.api.url.rpartition(":")[2])
    world.store.tapback(two, 2000, ANN)
    assert [(event.kind, event.message.sender) for event in islice(events, 2)] == [
        ("message.created", "Bob Baker"),
        ("reaction.added", "Ann Archer"),
    ]


def test_a_position_that_is_gone_is_said(messages, world):
    events = messages.events(after="another-journal:5")
    world.store.add(world.ann, "new", ANN)
    assert [event.kind for event in islice(events, 2)] == ["stream.reset", "message.created"]


def test_the_echo_bot_can_be_stopped_and_started(world):
    world.start()
    world.command = lambda: [sys.executable, ROOT / "examples/echo_bot.py"]
    bot = world.spawn()
    eventually((world.home / "echo_bot.position").exists)
    world.store.add(world.store.chat(STRANGER), "not answered", STRANGER)
    world.store.add(world.ann, "one", ANN)
    eventually(lambda: world.outgoing() == 1)
    bot.kill()
    bot.wait()
    world.store.add(world.group, "not answered", ANN)
    world.store.add(world.bob, "two", BOB)
    world.spawn()
    eventually(lambda: world.reached_mac(f"osascript chat {world.guid(world.bob)}"))
    eventually(lambda: world.outgoing() == 2)
    assert len(world.reached_mac("osascript")) == 2


def test_the_methods_are_typed(tmp_path):
    (tmp_path / "use.py").write_text(
        "import imessage_hub\n"
        "messages = imessage_hub.connect()\n"
        "reveal_type([hit.text for hit in messages.search('dinner')])\n"
        "messages.send('Priya Nair', 'On my way', dryrun=True)\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", ROOT / ".mypy_cache", tmp_path / "use.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert "list[str | None]" in report.replace("builtins.", "")
    assert 'Unexpected keyword argument "dryrun"' in report
    assert "Found 1 error" in report


def test_a_position_under_the_home_folder_does_not_depend_on_the_working_directory(world, monkeypatch, tmp_path):
    messages = connect(world, monkeypatch, "url")
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.chdir(tmp_path)
    messages.events(remember="~/bot.position")
    assert (world.home / "bot.position").read_text()
