"""Search finds what a person reads, however it was spelled in code points."""

import pytest

from imessage_hub.core.text import matches_in
from tests.world import ANN


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Œuvre", "oeuvre"),
        ("Caesar", "cæsar"),
        ("می\u200cروم", "میروم"),
        ("میروم", "می\u200cروم"),
        ("كيف", "کیف"),
        ("see you\r\n  there", "you there"),
        ("see\u00a0 you", "see\nyou"),
    ],
)
def test_a_spelling_is_found_and_marked(world, api, written, typed):
    text = f"1 {written} 2"
    world.store.add(world.ann, text, ANN)
    assert api.texts("search_messages", q=typed) == [text]
    [(start, end)] = matches_in(text, [typed])
    assert text[start:end] == written.removeprefix("see " * typed.startswith("you"))


def test_a_bare_domain_is_a_link(world, api):
    links = [
        "example.com",
        "Try Example.org.",
        "(shop.example.co.uk)",
        "so...example.net",
        "example.be/x1",
        "www.example.it",
    ]
    others = ["ann@example.com", "ann.co@mail.example.com", "ok.thanks", "done.it works", "awww.cute", "3.50", "a.come"]
    for text in links + others:
        world.store.add(world.ann, text, ANN)
    world.store.add(world.ann, None, ANN, files={"logo.ai": b"x"})
    assert api.texts("search_messages", has="link") == links[::-1]
