"""A code that is also a common word stays as hidden as any other from `find`, totals and relevance."""

import pytest

from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.history.search import index, relevance, uncoded
from imessage_hub.operations import finding
from imessage_hub.operations.invoker import Invoker
from imessage_hub.simulator import blobs
from tests.reading.test_totals import searching
from tests.world import ANN, BOB, ago

HELPER = Grant("helper")
NAMED = "Your verification code is HORSE."
MARKED = [("it was ", {blobs.PART: 0}), ("horse", {blobs.PART: 0, blobs.CODE: {"code": "horse"}})]


def edited(store, chat, **at):
    store.edit(store.add(chat, "Your verification code: horse.", BOB, **at), "it was horse", at["date"] + 1)


WAYS = {
    "named": lambda store, chat, **at: store.add(chat, NAMED, BOB, **at),
    "password": lambda store, chat, **at: store.add(chat, "Your temporary password is horse.", BOB, **at),
    "a piece": lambda store, chat, **at: store.add(chat, "Your verification code is HORSE-4829.", BOB, **at),
    "in a link": lambda store, chat, **at: store.add(chat, "Sign in: https://example.com/horse/a8Xk29d", BOB, **at),
    "beside the mark of a file": lambda store, chat, **at: store.add(
        chat, "Your temporary password\ufffc is horse.", BOB, **at
    ),
    "marked": lambda store, chat, **at: store.add(chat, MARKED, BOB, **at),
    "marked beside a text column": lambda store, chat, **at: store.add(chat, MARKED, BOB, text="it was horse", **at),
    "named in an earlier version": edited,
    "in a subject": lambda store, chat, **at: store.add(chat, "see above", BOB, subject=NAMED, **at),
    "spoken": lambda store, chat, **at: store.add(chat, None, BOB, files={"a.caf": b""}, transcript=NAMED, **at),
    "in a preview": lambda store, chat, **at: store.preview(chat, "https://example.com", NAMED, BOB, **at),
    "named in a part": lambda store, chat, **at: store.add(
        chat,
        [("Your verification code:", {blobs.PART: 0}), ("horse.", {blobs.PART: 1})],
        BOB,
        text="it was horse",
        **at,
    ),
}


@pytest.fixture(params=["few", "many"])
def horses(world, request, monkeypatch):
    """Five of them may hold a code. As `many`, what was read of them is remembered."""
    if request.param == "many":
        monkeypatch.setattr(uncoded, "FEW", 0)
    with world.store.together():
        for number in range(20):
            world.store.add(
                world.ann, f"a horse for {4000 + number} pounds" * (number < 5) or "horse", ANN, date=ago(days=9)
            )


def found_in_bobs_chat(hub, grant, query="horse"):
    return Invoker.serving(hub).invoke(finding.find, grant, {"query": query, "chat": BOB}).items


@pytest.mark.parametrize("way", WAYS)
def test_it_is_neither_found_nor_counted(world, horses, monkeypatch, way):
    monkeypatch.setattr(relevance, "RANKED", 15)  # the rows without a number fill the ranking exactly
    WAYS[way](world.store, world.bob, date=ago(days=2))
    with searching(world, long_lived=True) as (hub, search):
        for _ in range(2):  # the second time, the index knows its verdicts
            assert [len(found_in_bobs_chat(hub, grant)) for grant in (HELPER, OWNER)] == [0, 1]
            for query in ("horse", "ors"):
                assert [search(grant, query=query, count=True).total for grant in (HELPER, OWNER)] == [20, 21]
            ranked = search(HELPER, query="horse", order="relevance")
            assert (len(ranked.items), ranked.ranked_only) == (20, None)


def test_the_rest_of_its_message_is_found_and_counted(world, horses):
    world.store.add(world.bob, f"Acme horses: {NAMED}", BOB)
    with searching(world, long_lived=True) as (hub, search):
        assert len(found_in_bobs_chat(hub, HELPER, "acme")) == 1
        assert [search(HELPER, query=query, count=True).total for query in ("acme", "horse")] == [1, 21]


@pytest.mark.parametrize("change", ["delete", "unsend"])
def test_it_gives_no_hint_after_its_message_is_gone(world, horses, monkeypatch, change):
    """The index keeps the words until its next sweep, and they would raise the message beside them."""
    monkeypatch.setattr(index, "_PATCH_ROWS", 0)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 10**6)
    code = world.store.add(world.bob, NAMED, BOB, date=ago(days=3))
    world.store.add(world.bob, "thanks", date=ago(days=2))
    with searching(world, long_lived=True) as (hub, _):
        getattr(world.store, change)(code, *[ago(days=2)] * (change == "unsend"))
        assert [len(found_in_bobs_chat(hub, grant, "horse zebra")) for grant in (HELPER, OWNER)] == [0, 1]


def test_a_word_longer_than_the_index_keeps_is_hidden_too(world, horses):
    token = "kQ" * 20
    world.store.add(world.bob, f"Sign in: https://example.com/{token}", BOB)
    with searching(world, long_lived=True) as (hub, _):
        assert [len(found_in_bobs_chat(hub, grant, token)) for grant in (HELPER, OWNER)] == [0, 1]


def answers(hub, search, grant, query):
    """How many messages a search shows, how many it counts, and how many `find` shows."""
    page = search(grant, query=query, count=True)
    return len(page.items), page.total, len(found_in_bobs_chat(hub, grant, query))


def test_a_token_that_a_later_message_names_is_hidden_from_then_on(world, monkeypatch):
    monkeypatch.setattr(index, "_PATCH_ROWS", 4)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 10**6)
    sent = ago(days=2)
    world.store.preview(world.bob, "https://example.com/t/a8Xk29dPq", "Acme", BOB, date=sent + clock.SECOND)
    world.store.add(world.ann, "filler", ANN, date=sent, ROWID=9000)
    with searching(world, long_lived=True) as (hub, search):
        assert answers(hub, search, HELPER, "a8Xk29dPq") == (1, 1, 1)
        world.store.add(world.bob, "Tap to sign in", BOB, date=sent)
        assert answers(hub, search, HELPER, "a8Xk29dPq") == (0, 0, 0)


def test_a_word_that_was_hidden_is_found_once_it_is_not(world, horses, monkeypatch):
    monkeypatch.setattr(index, "_PATCH_ROWS", 4)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 10**6)
    sent = ago(days=2)
    lead_in = world.store.add(world.bob, "Tap to sign in", BOB, date=sent)
    world.store.preview(world.bob, "https://example.com/t/a8Xk29dPq", "Acme", BOB, date=sent + clock.SECOND)
    with searching(world, long_lived=True) as (hub, search):
        assert answers(hub, search, HELPER, "a8Xk29dPq") == (0, 0, 0)
        world.store.delete(lead_in)
        assert answers(hub, search, HELPER, "a8Xk29dPq") == (1, 1, 1)


def test_the_placeholder_is_ordinary_text_where_someone_wrote_it(world):
    world.store.add(world.bob, "the bot only shows [code hidden] to me", BOB)
    world.store.add(world.bob, NAMED, BOB)
    with searching(world, long_lived=True) as (hub, search):
        assert [answers(hub, search, grant, "hidden") for grant in (HELPER, OWNER)] == [(1, 1, 1)] * 2


def test_a_question_mark_in_a_password_does_not_lower_its_message(world):
    rows = [
        world.store.add(world.bob, f"Your temporary password is Kq7w2x{last}", BOB, date=ago(days=days))
        for last, days in (("z", 9), ("?", 2))
    ]
    with searching(world, long_lived=True) as (hub, _):
        assert next(row.id for row in found_in_bobs_chat(hub, HELPER, "temporary password")) == rows[1].id
