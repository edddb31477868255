"""The figures on the pages that docs/limits.md lists under "On other pages", at each limit and just past it."""

import html
import itertools
import re
import threading
from datetime import datetime
from types import SimpleNamespace

import pytest

import imessage_hub
from imessage_hub.core import clock
from imessage_hub.feed import endpoint
from imessage_hub.feed.feed import Feed
from imessage_hub.history.models import Models
from imessage_hub.simulator.people import add_calls
from tests.access.test_logins import log_in
from tests.feed.test_webhooks import watch
from tests.sources.backups import PASSWORD, back_up
from tests.world import ANN, BOB, Api, ago

MIB = 1 << 20
LOGGED = '{{"timestamp":"2026-03-14T09:00:00Z","client_id":"{}","tool":"{}"}}\n'.format


def on(year, month, day=15):
    return clock.from_datetime(datetime(year, month, day, 12))


def talk(world, name, *, sent=10, received=10, date):
    address = f"{name}@example.com"
    chat = world.store.chat(address)
    with world.store.together():
        for sender in [None] * sent + [address] * received:
            world.store.add(chat, "hi", sender, date=date)


def test_5_people_have_gone_quiet_after_10_messages_each_way_and_90_days(world, api, set_time):
    def quiet():
        return [one["name"].partition("@")[0] for one in api.ok("/v1/stats")["gone_quiet"]]

    talk(world, "close", date=ago(days=90))
    talk(world, "unanswered", sent=9, received=30, date=ago(days=200))
    talk(world, "silent", sent=30, received=9, date=ago(days=200))
    assert quiet() == []
    set_time(1)
    assert quiet() == ["close"]
    for more, name in enumerate("abcde", 1):
        talk(world, name, sent=10 + more, date=ago(days=200))
    assert quiet() == [*"edcba"]


def test_8_hours_of_silence_start_a_conversation(world, api):
    start, gap = on(2026, 1), 8 * clock.HOUR
    for sender, date in ((ANN, start), (None, start + gap - clock.SECOND), (ANN, start + 2 * gap - clock.SECOND)):
        world.store.add(world.ann, "hi", sender, date=date)
    found = api.ok("/v1/stats")
    assert (found["started"], found["median_reply_seconds"]["me"]) == ({"me": 0, "them": 2}, 8 * 3600 - 1)


def test_statistics_list_5_emoji_and_5_tapbacks_and_count_all(world, api):
    for sender in (None, ANN):
        row = world.store.add(world.ann, "🦊🦊🐙🐙🦋🦋🌵🌵🍄🍄🐝", sender)
        for code in range(2000, 2006):
            world.store.tapback(row, code, sender)
    found = api.ok("/v1/stats")
    for side in ("sent", "received"):
        assert (found["emoji"][side], {*found["emoji"][f"top_{side}"]}) == (11, {*"🦊🐙🦋🌵🍄"})
        assert (found["tapbacks"][side], len(found["tapbacks"][f"top_{side}"])) == (6, 5)


def test_beyond_24_months_compact_shows_the_years_and_12_months(world, api):
    def shown():
        text = api.text("stats")
        return "By year" in text, len(re.findall(r"\b20\d\d-\d\d(?!-)", text))

    for year, month in itertools.product((2023, 2024), range(1, 13)):
        world.store.add(world.ann, "hi", ANN, date=on(year, month))
    assert shown() == (False, 24)
    world.store.add(world.ann, "hi", ANN, date=on(2025, 1))
    assert shown() == (True, 12)


def test_a_page_of_html_ends_with_the_day_of_its_1500th_message_or_at_3000(world, api, tmp_path):
    with world.store.together():
        for day, count in ((1, 1499), (2, 1), (3, 3001)):
            for number in range(count):
                world.store.add(world.ann, None, ANN, text="walrus", date=on(2026, 1, day) + number)
    world.cli("export", tmp_path / "out", "--format", "html")
    pages = sorted((tmp_path / "out").rglob("[0-9].html"))
    assert [page.read_text().count("walrus") for page in pages] == [1500, 3000, 1]


@pytest.fixture
def visit(world):
    """Opens a page of the console, on a server that keeps an audit log."""
    with Api(world.serve(ENABLE_AUDIT_LOG="true").url, None) as browser:
        _, key = log_in(browser)
        yield lambda name: html.unescape(browser.get(f"/console/{name}", params=key).text)


def test_the_console_shows_80_messages(world, visit):
    with world.store.together():
        for number in range(81):
            world.store.add(world.ann, f"walrus {number}.", ANN)
    assert {*map(int, re.findall(r"walrus (\d+)\.", visit("chats")))} == {*range(1, 81)}


def test_activity_reads_3000_actions_and_shows_15_for_each_client(world, visit):
    lines = [LOGGED("too-old", "read"), LOGGED("oldest", "read"), *(LOGGED("busy", f"deed{n}") for n in range(2999))]
    (world.state / "logs").mkdir(exist_ok=True)
    (world.state / "logs/audit.log").write_text("".join(lines))
    page = visit("activity")
    assert ("oldest" in page, "too-old" in page, page.count("Deed")) == (True, False, 15)


def test_activity_reads_20_mib(world, visit):
    """It reads 40 blocks of 512 KiB, and no block spans two files, so the newer file here all but fills its last."""

    def filler(size):
        return ("{}".ljust(127) + "\n") * (size // 128)

    (world.state / "logs").mkdir(exist_ok=True)
    older = LOGGED("too-old", "read") + filler(16 << 10) + LOGGED("oldest", "read") + filler(11 * MIB - (8 << 10))
    (world.state / "logs/audit.log.1").write_text(older)
    (world.state / "logs/audit.log").write_text(filler(9 * MIB - (8 << 10)))
    page = visit("activity")
    assert ("oldest" in page, "too-old" in page) == (True, False)


def test_the_audit_log_is_rotated_once_it_has_over_10_mib(world):
    log = world.state / "logs/audit.log"
    log.parent.mkdir(parents=True)
    log.write_bytes(bytes(10 * MIB))
    world.cli("stats", ENABLE_AUDIT_LOG="true")
    full = log.stat().st_size
    world.cli("stats", ENABLE_AUDIT_LOG="true")
    assert 10 * MIB < full == log.with_name("audit.log.1").stat().st_size
    assert log.read_text().count("\n") == 1


def test_the_ranking_model_reads_40_hits_or_as_many_as_fit_2600_tokens(world, models_dir, monkeypatch):
    """A long hit is cut to 96 tokens, of which 27 fit."""
    read, rerank = [], Models.rerank
    monkeypatch.setattr(Models, "rerank", lambda *asked: read.append(rerank(*asked)) or read[-1])
    with world.store.together():
        for _ in range(41):
            world.store.add(world.ann, "walrus", ANN)
            world.store.add(world.bob, "narwhal" + " and so on" * 50, BOB)
    api = world.serve(IMESSAGE_MODELS_DIR=str(models_dir))
    for word, chat in (("walrus", ANN), ("narwhal", BOB)):
        assert len(api.ok("/v1/find", q=word, chat=chat, limit=41)["items"]) == 41
    assert [*map(len, read)] == [40, 27]


def test_a_message_with_over_64_codes_is_hidden_whole(world, api):
    for count in (64, 65):
        world.store.add(world.ann, ", ".join(f"code {482000 + number}" for number in range(count)), ANN)
    most, more = world.client(api).texts("read_messages", chat=ANN, format="json")
    assert (most, more) == (", ".join(["code [code hidden]"] * 64), "[code hidden]")


def test_a_webhook_is_retried_after_1_2_and_4_s_and_then_a_minute(world, receiver, monkeypatch):
    """While a delivery is owed, the rule's waits move its clock instead of taking time."""
    now, attempts, wait, post = 0, [], Feed.wait, endpoint.post

    def skipping(feed, seq, seconds, **options):
        nonlocal now
        if threading.current_thread().name == "webhook" and 0 < len(attempts) < 5:
            now += seconds
            seconds = 0
        return wait(feed, seq, seconds, **options)

    def posting(*delivery):
        attempts.append(now)
        receiver.status = 500 if len(attempts) < 5 else 200
        return post(*delivery)

    monkeypatch.setattr(endpoint, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(endpoint, "post", posting)
    monkeypatch.setattr(Feed, "wait", skipping)
    watch(world, receiver)
    world.serve()
    row = world.store.add(world.ann, "hi", ANN)
    assert [receiver.next()["newest_msg_id"] for _ in range(5)] == [row.id] * 5
    assert [later - earlier for earlier, later in itertools.pairwise(attempts)] == [1, 2, 4, 60]


def test_an_export_of_an_encrypted_backup_needs_room_for_its_attachments_twice(copied, tmp_path, monkeypatch):
    data = b"walrus" * 10_000
    copied.store.add(copied.ann, None, ANN, files={"notes.txt": data})
    add_calls(copied.home, [])
    back_up(copied.home, tmp_path / "backup", PASSWORD)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    def copies():
        return sum(path.is_file() and path.read_bytes() == data for path in (tmp_path / "user").rglob("*"))

    with imessage_hub.connect(archive=tmp_path / "backup", password=PASSWORD) as hub:
        assert copies() == 0
        hub.export(tmp_path / "user/out", attachments=True)
        assert copies() == 2
    assert copies() == 1
