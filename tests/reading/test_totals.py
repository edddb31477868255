"""A search's total and its ranking are worked out in bulk, and agree with reading every hit."""

import random
import re
from contextlib import contextmanager

import pytest

from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.settings import load_settings
from imessage_hub.history.search import index, relevance
from imessage_hub.hub import Hub
from imessage_hub.operations import reading
from imessage_hub.operations.invoker import Invoker
from imessage_hub.simulator import blobs
from tests.world import ANN, BOB, ago, eventually

GRANTS = (OWNER, Grant("helper"), Grant("helper", chats=(ANN,)))
QUERIES = (
    *({"query": word} for word in ("tea", "a", "aa", "example", "48", "xkcd", "invoice", "salt", "kIM")),
    {"query": "tea pot", "mode": "words"},
    {"query": "tea", "mode": "exact"},
    {"query": "tea", "sender": "me"},
    {"query": "e", "chat": BOB, "start": "60d", "end": "20d"},
    {"has": "link"},
    {"has": "attachment"},
)


@contextmanager
def searching(world, *, long_lived):
    hub = Hub(load_settings(demo=True, environ=world.env), long_lived=long_lived)
    if long_lived:
        hub.search.start()
        eventually(lambda: not hub.search.may_be_stale())
    try:
        yield hub, lambda grant, **given: Invoker.serving(hub).invoke(reading.search, grant, {"limit": 999} | given)
    finally:
        hub.close()


def mess(world, rng):
    """Every kind of row whose stored words are not the words that a caller finds."""
    store, url, rows = world.store, "https://example.com/tea", []
    for number in range(240):
        busy = ((world.ann, ANN), (world.ann, None), (world.group, BOB))
        chat, sender = rng.choice(busy) if number % 12 else (world.bob, BOB)
        at = {"date": ago(days=rng.uniform(2, 90))}
        text = " ".join(rng.choices(("tea", "teapot", "pot", "aaa", "Téa", "steam", "ok"), k=rng.randint(1, 4)))
        match rng.randrange(16):
            case 0:
                store.add(chat, f"{text} {url}", sender, **at)
                store.preview(chat, url, "Salt", sender, date=at["date"] + clock.SECOND)
            case 1:  # a preview without a link of its own belongs to the text however late it comes
                store.add(chat, f"salt {url}", sender, **at)
                late = store.preview(chat, "", "Salt", sender, date=at["date"] + 2 * clock.MINUTE)
                store.update(late, text=None, attributedBody=None)
            case 2:
                store.unsend(store.add(chat, text, sender, files={"invoice.pdf": None}, **at), at["date"] + 1)
            case 3:
                store.edit(store.add(chat, "salt", sender, **at), text, at["date"] + 1)
            case 4:
                store.add(chat, rng.choice(("Your code is 482913", "Your token is XKCD.")), sender, **at)
            case 5:
                store.link(store.add(world.bob, text, BOB, **at)._replace(chat=world.group))
            case 6:
                orphan = store.add(chat, text, sender, **at)
                store.db.execute("UPDATE chat_message_join SET chat_id = 999 WHERE message_id = ?", (orphan.id,))
            case 7:
                card = "$(kIMTranscriptPluginBreadcrumbTextReceiverIdentifier) won"
                store.add(chat, card, sender, balloon_bundle_id="com.example.game", **at)
            case _:
                rows.append(store.add(chat, text, sender, **at))
    return rows


def assert_agreement(search):
    for grant in GRANTS:
        for given in QUERIES if grant.chats is None else QUERIES[:11]:
            page = search(grant, count=True, **given)
            ranked = search(grant, order="relevance", **given)
            assert page.total == len(page.items), (grant, given)
            assert sorted(row.id for row in ranked.items) == sorted(row.id for row in page.items), (grant, given)


@pytest.mark.parametrize("long_lived", [False, True])
def test_the_total_and_the_ranking_hold_exactly_the_hits(world, monkeypatch, long_lived):
    monkeypatch.setattr(index, "BLOCK", 64)
    monkeypatch.setattr(index, "_PATCH_ROWS", 16)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 10**6)
    rng = random.Random(1)
    with world.store.together():
        rows = mess(world, rng)
    with searching(world, long_lived=long_lived) as (_, search):
        assert search(OWNER, query="tea", count=True).total > 100
        assert_agreement(search)
        for number, row in enumerate(rng.sample(rows, 40)):  # no sweep comes, so the index keeps their old words
            match number % 4:
                case 0:
                    world.store.delete(row)
                case 1:
                    world.store.unsend(row)
                case 2:
                    world.store.edit(row, "gone")
                case 3:
                    world.store.db.execute(
                        "UPDATE chat_message_join SET chat_id = ? WHERE message_id = ?", (world.group, row.id)
                    )
        assert_agreement(search)


def test_a_block_whose_rows_are_all_gone_is_not_counted(world, monkeypatch):
    monkeypatch.setattr(index, "BLOCK", 4)
    monkeypatch.setattr(index, "_PATCH_ROWS", 0)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 1)
    rows = [world.store.add(world.ann, "tea", ANN, date=ago(days=400 - number)) for number in range(20)]
    with searching(world, long_lived=True) as (hub, search):
        world.store.db.execute("DELETE FROM message WHERE ROWID <= ?", (rows[11].id,))
        eventually(lambda: not hub.search.may_be_stale())
        assert search(OWNER, query="tea", count=True).total == 8


@pytest.mark.parametrize("chat", [None, BOB])
def test_the_newest_matches_are_ranked_by_the_stated_score(world, monkeypatch, chat):
    monkeypatch.setattr(index, "BLOCK", 64)
    monkeypatch.setattr(relevance, "RANKED", 25)
    rng, matching = random.Random(2), []
    with world.store.together():
        for number in range(600):
            text, date = (
                " ".join(rng.choices(("tea", "steam", "pot"), k=rng.randint(1, 9))),
                ago(days=rng.uniform(1, 99)),
            )
            row = world.store.add(world.ann if number % 9 else world.bob, text, date=date)
            if "tea" in text and (chat is None or row.chat == world.bob):
                count = len(re.findall(r"\btea\b", text)) + 0.1
                matching.append((date, count / (count + 0.3 + (len(text) + 2) / 70), row.id))
    best = sorted(sorted(matching, reverse=True)[:25], key=lambda match: -match[1])
    with searching(world, long_lived=True) as (_, search):
        found = search(OWNER, query="tea", chat=chat, order="relevance")
    assert ([row.id for row in found.items], found.ranked_only) == ([row for *_, row in best], 25)


@pytest.mark.parametrize("said", ["Your code is 482913 ok", "Your token is XKQD. ok"])
def test_a_match_inside_a_hidden_code_pushes_no_other_out_of_the_ranking(world, monkeypatch, said):
    monkeypatch.setattr(relevance, "RANKED", 3)
    letter = "q" if "XKQD" in said else "8"
    rows = [world.store.add(world.ann, f"{letter} ok", ANN).id for _ in range(3)]
    world.store.add(world.ann, said, ANN)
    with searching(world, long_lived=True) as (_, search):
        found = search(Grant("helper"), query=letter, order="relevance")
    assert ([row.id for row in found.items], found.ranked_only) == (rows[::-1], None)


def test_rows_that_a_sweep_read_before_a_burst_was_noticed_are_held_once(world, monkeypatch):
    monkeypatch.setattr(index, "_PATCH_ROWS", 4)
    for _ in range(6):
        world.store.add(world.ann, "tea", ANN, date=ago(days=9))
    hub = Hub(load_settings(demo=True, environ=world.env))
    hub.search.everything()
    for total, is_swept in ((11, False), (16, True)):
        for _ in range(5):
            world.store.add(world.ann, "tea", ANN, date=ago(days=9))
        if is_swept:
            hub.search._sweep()
        assert sum(map(len, hub.search.everything()[0])) == total
    hub.close()


@pytest.mark.parametrize(
    ("query", "plainly", "secretly"),
    [
        ("q", "q {}", "Your verification code is q 4 w 7 z 2"),
        ("q", "so q it is {}", "Your verification code is q w 4 7 z 2 now"),
        ("q", "so q it is {}", "Your verification code is 7 4 z 2 w q so use it"),
        ("is q", "it is q now {}", "Your verification code is q w 4 7 z 2"),
        ("q so", "it is q so {}", "Your verification code is 7 4 z 2 w q so use it"),
        ("w r t", "so w r t it is", "Your verification code: q w r t p k"),
        ("4829", "{}:00 at 4829 Elm Street", "Your code is 4829"),
        ("kqz", "kqz {}", "Your verification code is KQZ-WXV."),
        ("kqz", "kqz {}", "Your verification code is WXV-KQZ."),
        ("kqz", "kqz {}", "Your temporary password is Kqz!7w2"),
        ("login", "login {}", "Sign in at https://example.com/login/a8Xk29dPq"),
        ("٤٨٢٩", "{} ٤٨٢٩", "Your code is ٤٨٢٩١٣"),
        ("is", "it is {}", " ".join(f"code is {4000 + number}." for number in range(70))),
        ("xkqd", "nothing {}", "Your token is XKQD."),
    ],
)
def test_a_common_word_is_not_counted_where_it_is_part_of_a_code(world, query, plainly, secretly):
    for number in range(20):
        world.store.add(world.ann, plainly.format(number), ANN)
    world.store.add(world.ann, secretly, ANN)
    with searching(world, long_lived=True) as (_, search):
        everything, shown = (search(grant, query=query, count=True) for grant in GRANTS[:2])
    assert shown.total == len(shown.items) == everything.total - 1


def test_no_piece_of_a_code_that_is_spelt_out_is_counted(world):
    rng = random.Random(3)
    with world.store.together():
        for _ in range(300):
            spelt = " ".join(rng.choices("qw7", weights=(3, 3, 1), k=rng.randint(1, 8)))
            opening = rng.choice(("", "so ", "Your verification code is ", "Your verification code: "))
            world.store.add(world.ann, opening + spelt + rng.choice(("", ".", " so", ", so", "\nso", " é")), ANN)
    hidden = 0
    with searching(world, long_lived=True) as (_, search):
        for query in ("q", "w", "q w", "is q", "so q", "q so", "w q so", "q w q"):
            everything, shown = (search(grant, query=query, count=True) for grant in GRANTS[:2])
            assert shown.total == len(shown.items), query
            hidden += everything.total - shown.total
    assert hidden > 100


def test_a_link_that_is_hidden_with_its_code_is_not_counted(world):
    for _ in range(20):
        world.store.add(world.ann, "see example.com", ANN)
    world.store.add(world.bob, "Your code is kq4829. kq4829.com", BOB, date=ago(days=2))
    with searching(world, long_lived=True) as (_, search):
        assert [search(grant, has="link", count=True).total for grant in GRANTS[:2]] == [21, 20]


def test_a_total_gives_away_no_letter_of_a_code_that_the_text_does_not_name(world):
    marked = [("It is ", {blobs.PART: 0}), ("QXZWKT", {blobs.PART: 0, blobs.CODE: {"code": "QXZWKT"}})]
    world.store.add(world.ann, marked, ANN, date=ago(days=1))
    edited = world.store.add(world.ann, "Your verification code is QXZWKT", ANN, date=ago(days=1))
    world.store.edit(edited, "It is QXZWKT", ago(hours=23))
    with searching(world, long_lived=True) as (_, search):
        for query in ("is q", "is qx", "qxzwkt"):
            assert [search(grant, query=query, count=True).total for grant in GRANTS[:2]] == [2, 0], query


def test_a_link_without_a_dot_is_a_link_and_counts_once(world):
    world.store.add(world.ann, "see http://nas:5000/photos", ANN, date=(sent := ago(days=1)))
    world.store.preview(world.ann, "http://nas:5000/photos", "Photos", ANN, date=sent + clock.SECOND)
    world.store.add(world.bob, "http://printer/", BOB, date=sent)
    with searching(world, long_lived=True) as (_, search):
        assert [search(OWNER, count=True, **given).total for given in ({"query": "photos"}, {"has": "link"})] == [1, 2]


def test_a_deleted_file_is_not_counted_before_the_next_sweep(world, monkeypatch):
    monkeypatch.setattr(index, "_PATCH_ROWS", 0)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 10**6)
    world.store.add(world.ann, "here", ANN, files={"passport.pdf": b"x"}, date=ago(days=5))
    with searching(world, long_lived=True) as (_, search):
        assert search(OWNER, query="passport", count=True).total == 1
        world.store.db.execute("DELETE FROM message_attachment_join")
        assert search(OWNER, query="passport", count=True).total == 0


def test_a_command_finds_a_row_that_its_chat_files_under_an_older_date(world):
    with world.store.together():
        for number in range(600):
            world.store.add(world.ann, "filler", ANN, date=ago(days=10, minutes=number))
        row = world.store.add(world.ann, "zebra", ANN, date=ago(days=1))
        filed = "UPDATE chat_message_join SET message_date = ? WHERE message_id = ?"
        world.store.db.execute(filed, (ago(days=20), row.id))
    with searching(world, long_lived=False) as (_, search):
        page = search(OWNER, query="zebra", chat=ANN, count=True)
    assert ([found.id for found in page.items], page.total) == ([row.id], 1)


def test_a_client_without_codes_has_rows_with_a_number_ranked_besides(world, monkeypatch):
    monkeypatch.setattr(relevance, "RANKED", 6)
    for number in range(30):
        world.store.add(world.ann, "a dinner" + " for 100" * (number % 3 == 0), ANN, date=ago(days=1, minutes=number))
    with searching(world, long_lived=True) as (_, search):
        pages = [search(Grant("helper"), query=query, order="relevance") for query in ("dinner", "a", "100")]
    assert [(len(page.items), page.ranked_only) for page in pages] == [(10, 6), (10, 6), (10, None)]
