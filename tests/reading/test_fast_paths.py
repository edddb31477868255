"""Each shortcut that is taken on a large archive gives what the plain way gives."""

import asyncio
import random
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imessage_hub.apple import exports
from imessage_hub.core import clock, lanes
from imessage_hub.core.grant import OWNER
from imessage_hub.core.settings import load_settings
from imessage_hub.history.exporting import job
from imessage_hub.history.ranking import index as word_index
from imessage_hub.history.search import helpers, index
from imessage_hub.history.search.grams import Grams, hashes_of
from imessage_hub.history.search.query import all_folded, folded
from imessage_hub.history.statistics.columns import Columns, in_order
from imessage_hub.hub import Hub
from imessage_hub.macos import system
from imessage_hub.operations import export, finding, reading
from imessage_hub.operations.invoker import Invoker
from tests.world import ANN, BOB, ago, eventually

quick = settings(max_examples=300, derandomize=True, deadline=None)
WORDS = ("walrus", "Café  Zürich", "invoice", "salt road", "urgent")


@quick
@given(st.lists(st.text(" \t\n\0aÉ\u00a0\ufffc\u200dßZ😀").map(str.encode) | st.binary(max_size=6)))
def test_folding_in_one_piece_equals_folding_each(texts):
    assert all_folded(texts) == [folded(text) for text in texts]


@quick
@given(st.binary(max_size=300), st.integers(0, 300), st.integers(1, 40))
def test_the_bitmap_never_rules_out_what_the_text_holds(text, start, length):
    assert Grams.of(text).may_hold(hashes_of([text[start : start + length]]))


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 300), st.integers(0, 200)), unique_by=lambda row: row[1]))
def test_merging_rows_into_the_statistics_equals_sorting_them_all(rows):
    """Many rows share a date, and the fresh ones may need wider numbers."""
    old, fresh = ([(*row, 0, 0) for row in rows if (100 <= row[1] < 200) == is_fresh] for is_fresh in (False, True))
    stale = [(3, 150, 1, 1, 1)]
    merged = in_order([Columns.of(old + stale)]).replacing([range(100, 200)], [Columns.of(fresh)])
    assert [*zip(*(column.tolist() for column in merged), strict=True)] == sorted(old + fresh)


def test_the_bitmap_rules_out_a_word_that_is_absent():
    assert not Grams.of(b"the kitchen tap is dripping " * 50).may_hold(hashes_of([b"walrus"]))


@pytest.fixture
def scattered(world, monkeypatch):
    """By word, the rows that hold it, newest first. Ids and dates disagree, and some rows are dated in seconds."""
    monkeypatch.setattr(index, "BLOCK", 16)
    store, rng, holding = world.store, random.Random(1), {word: [] for word in WORDS}
    adders = {
        "walrus": lambda **at: store.add(world.ann, "a WALRUS", ANN, **at),
        "Café  Zürich": lambda **at: store.add(world.bob, "cafe\u0301\nzurich", BOB, **at),
        "invoice": lambda **at: store.add(world.bob, None, BOB, files={"Invoice-7.pdf": None}, **at),
        "salt road": lambda **at: store.preview(world.bob, "https://example.com/b", "The Salt Road", BOB, **at),
        "urgent": lambda **at: store.add(world.ann, "read this", ANN, subject="Urgent", **at),
    }
    with store.together():
        for number in range(900):
            date = ago(days=rng.uniform(1, 900) if number % 7 == 0 else 900 - number) // clock.SECOND * clock.SECOND
            word = rng.choice(WORDS) if rng.random() < 0.15 else None
            row = adders[word](date=date) if word else store.add(world.ann, "filler", ANN, date=date)
            if word:
                holding[word].append((date, row.id))
    late = ago(hours=1) // clock.SECOND * clock.SECOND
    [(_, first), *rest] = holding["walrus"]
    store.db.execute("UPDATE message SET date = ? WHERE ROWID = ?", (late // clock.SECOND, first))
    holding["walrus"] = [(late, first), *rest]
    return {word: [row for _, row in sorted(places, reverse=True)] for word, places in holding.items()}


@pytest.mark.parametrize("helpers_die", [False, True])
def test_a_one_off_search_finds_rare_words_in_order(world, scattered, monkeypatch, helpers_die):
    monkeypatch.setattr(helpers, "_PROCESSES", 2)
    if helpers_die:
        monkeypatch.setattr(system, "own_program", lambda _: (sys.executable, "-c", ""))
    monkeypatch.setattr(index, "_STREAM_BEFORE_WAITING", 0)
    hub = Hub(load_settings(demo=True, environ=world.env))
    for word, rows in scattered.items():
        found = Invoker.serving(hub).invoke(reading.search, OWNER, {"query": word, "limit": 500})
        assert [message.id for message in found.items] == rows
        earlier = {"query": word, "limit": 500, "before_msg_id": rows[3], "start": "800d"}
        found = Invoker.serving(hub).invoke(reading.search, OWNER, earlier)
        assert 5 < len(found.items) <= len(rows) - 4
        assert [message.id for message in found.items] == rows[4 : 4 + len(found.items)]
    hub.close()


@pytest.mark.parametrize("helper", ["works", "dies", "prints"])
def test_an_index_read_by_other_processes_is_whole(world, scattered, monkeypatch, helper):
    monkeypatch.setattr(helpers, "_PROCESSES", 2)
    read_here, read = [], index.SearchIndex._read_block
    monkeypatch.setattr(index.SearchIndex, "_read_block", lambda *given: read_here.append(given[2]) or read(*given))
    if program := {"dies": "print(end='\\x80')", "prints": "print('Loaded a site hook')"}.get(helper):
        monkeypatch.setattr(
            system, "own_program", lambda _: (sys.executable, "-c", f"import sys; sys.stdin.buffer.read(); {program}")
        )
    api = world.serve()
    world.hub.search.start()
    eventually(lambda: world.hub.search.is_warm, 30)
    assert {*range(1, 900 // 16 + 1)} & {*read_here} == (set() if helper == "works" else {*range(1, 900 // 16 + 1)})
    api.tool("find", query="walrus", format="json")  # which adds the bitmaps
    for word, rows in scattered.items():
        assert [item["msg_id"] for item in api.tool("search_messages", query=word, limit=50)] == rows[:50]


def test_a_hidden_code_changes_no_ranking_however_often_it_is_asked_for(world, api):
    coded = world.store.add(world.ann, "Room. Your temporary password is " + "Zx81kq" * 7, ANN)
    others = [world.store.add(world.ann, "room " + "x" * size, ANN) for size in (20, 50)]
    client = world.client(api)
    world.hub.search.everything()

    def ranked(who):
        return [item["msg_id"] for item in who.tool("search_messages", query="room", order="relevance")]

    assert ranked(api) == [others[0].id, others[1].id, coded.id]
    assert ranked(client) == ranked(client) == [others[0].id, others[1].id, coded.id]


def test_reads_take_turns_but_a_slow_one_holds_up_no_other(monkeypatch):
    released, order = threading.Event(), []

    async def slow_then_quick(patience):
        slow = asyncio.create_task(lanes.run_in("search", lambda: order.append(released.wait(patience))))
        await asyncio.gather(slow, asyncio.create_task(lanes.run_in("read", released.set)))

    asyncio.run(slow_then_quick(10))
    released.clear()
    monkeypatch.setattr(lanes, "_LONGEST_TURN", 60)
    asyncio.run(slow_then_quick(0.2))
    assert order == [True, False]


def test_the_text_of_files_is_found_by_a_one_off_search_and_by_other_processes(world, scattered, monkeypatch):
    row = world.store.add(world.ann, None, ANN, files={"a.txt": b"the pelican lease"}, date=ago(days=500))
    api = world.serve(IMESSAGE_INDEX_FILES="true")
    eventually(lambda: api.tool("search_messages", query="pelican"), 30)
    world.stop()
    monkeypatch.setattr(index, "_STREAM_BEFORE_WAITING", 0)
    for is_indexed in (False, True):
        loaded = load_settings(demo=True, environ=world.env | {"IMESSAGE_INDEX_FILES": "true"})
        hub = Hub(loaded, long_lived=is_indexed)
        if is_indexed:
            hub.search.everything()
        found = Invoker.serving(hub).invoke(reading.search, OWNER, {"query": "pelican"})
        hub.close()
        assert [message.id for message in found.items] == [row.id]


@pytest.mark.parametrize("drift", [-1000, 1000])
def test_a_split_link_reads_as_one_when_its_chat_link_has_another_date(world, api, drift):
    date, url = ago(days=1), "https://example.com/b"
    text = world.store.add(world.ann, f"see {url}", ANN, date=date)
    preview = world.store.preview(world.ann, url, "Salt", ANN, date=date + clock.SECOND, files={"cover.txt": b"x"})
    world.store.db.execute(
        "UPDATE chat_message_join SET message_date = message_date + ? WHERE message_id = ?", (drift, preview.id)
    )
    for [item] in (api.tool("search_messages", query="example"), api.tool("read_messages", chat=ANN)):
        assert (item["msg_id"], len(item["attachments"])) == (text.id, 1)


@pytest.mark.parametrize("said", ["Your token is {}.", "Ihr Kennwort ist {}."])
def test_the_length_of_a_code_in_letters_changes_no_ranking(world, api, said):
    codes = ("XKCD", "XKCDQWZRTXKCDQWZ")
    rows = [world.store.add(world.ann, "Room. " + said.format(code), ANN) for code in codes]
    found = world.client(api).tool("search_messages", query="room", order="relevance")
    assert all("[code hidden]" in item["text"] for item in found)
    assert [item["msg_id"] for item in found] == [rows[1].id, rows[0].id]


def test_an_empty_target_points_at_nothing(world):
    """Each row under one GUID copies those before it, so many empty ones would stall an export."""
    target = world.store.add(world.ann, "hello", ANN, associated_message_guid="")
    tapback = world.store.tapback(target, 2000)
    world.serve()
    with world.hub.archive.db.snapshot() as reader:
        assert exports.all_pointers(reader) == {target.guid: (tapback.id,)}


def test_a_large_export_finds_the_same_tapbacks_and_votes_as_a_small_one(story, monkeypatch):
    monkeypatch.setattr(job, "_PROCESSES", 1)
    hub, exported = Hub(load_settings(demo=True, environ=story.env)), []
    for name, large_from in (("small", 10**9), ("large", 1)):
        monkeypatch.setattr(job, "_WORTH_A_PROCESS", large_from)
        Invoker.serving(hub).invoke(export.export, OWNER, {"folder": story.home / name})
        exported.append({file.name: file.read_text() for file in (story.home / name).glob("*.jsonl")})
    hub.close()
    assert '"reactions":[{' in "".join(exported[0].values())
    assert exported[0] == exported[1]


def test_a_search_gives_no_hint_rather_than_wait_for_the_words_of_a_backfill(world, api, monkeypatch):
    monkeypatch.setattr(finding, "_QUICKLY_INDEXED", 0)
    monkeypatch.setattr(word_index, "_REBUILD_ROWS", 5)
    world.store.add(world.ann, "the restaurant", ANN)
    api.text("find", query="restaurant")

    def has_hint():
        return "restaurant" in " ".join(api.blocks("search_messages", query="restaurnt"))

    assert has_hint()
    with world.store.together():
        for number in range(10):
            world.store.add(world.ann, "from iCloud", ANN, date=ago(days=50 + number))
    assert not has_hint()
    eventually(has_hint)


def test_a_run_of_previews_without_text_joins_the_link_before_it(world, api):
    text = world.store.add(world.ann, "see https://example.com/b", ANN)
    for title in ("Salt", "Pepper"):
        world.store.update(world.store.preview(world.ann, "", title, ANN), text=None, attributedBody=None)
    assert [item["msg_id"] for item in api.tool("search_messages", query="pepper")] == [text.id]
