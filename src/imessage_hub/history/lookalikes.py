"""Names that are nearly what was typed: a part of one, or a misspelling."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from imessage_hub.core.model import Person
from imessage_hub.core.text import words_of
from imessage_hub.history import meanings
from imessage_hub.history.archive import View
from imessage_hub.history.meanings import Meaning

_SAME, _BEGINS, _ONE_TYPO, _TWO_TYPOS, _MISSING = 0, 1, 2, 4, 8
_MOST_WORDS, _MOST_OFFERED = 6, 5


def closest(view: View, typed: str) -> list[Meaning]:
    """The people and groups that match every word best, among those that the caller can see."""
    for _, tier in _tiers(view, typed, loosely=False):
        if found := meanings.distinct(tier):
            return found
    return []


def near(view: View, typed: str) -> str:
    """A sentence that offers the nearest few, for an error."""
    offered: list[Meaning] = []
    for _, tier in _tiers(view, typed, loosely=True) if view.grant.read else ():
        for meaning in tier:
            offered = meanings.distinct((*offered, meaning))
            if len(offered) == _MOST_OFFERED:
                break
        if offered:
            break
    offered = offered or (_near_addresses(view, typed) if view.grant.read else [])
    if offered:
        return f" Near it: {'; '.join(meaning.words for meaning in offered)}."
    return f" {view.contacts.problem}" if view.contacts.problem else ""


def _near_addresses(view: View, typed: str) -> list[Meaning]:
    if not re.search(r"@|\d{4}", typed):
        return []
    keys, wanted = list(view.directory.tables.index("peer")), view.directory.tables.key(typed[:100])
    found = [key for key in keys if wanted in key] or [key for key, _ in _within(wanted, keys, 1)]
    return [Meaning(chats) for key in found if (chats := view.direct_chats([key]))][:_MOST_OFFERED]


def _tiers(view: View, typed: str, *, loosely: bool) -> Iterator[tuple[int, Iterator[Meaning | None]]]:
    """From the least cost up. `loosely` allows more typos, and words that match nothing."""
    words = words_of(typed[:200])[:_MOST_WORDS] if "@" not in typed else []
    indexes: list[Mapping[str, Sequence[Any]]] = [view.contacts.by_word, view.directory.tables.index("name word")]
    costs: list[dict[tuple[bool, int], int]] = [{} for _ in words]
    for word, found in zip(words, costs, strict=True):
        for index in indexes:
            for known, cost in sorted(_alike(view, word, index, loosely=loosely), key=lambda match: -match[1]):
                found.update(
                    {(True, one.id) if isinstance(one, Person) else (False, one): cost for one in index[known]}
                )
    things = set[tuple[bool, int]]().union(*costs)
    things = things if loosely else things.intersection(*costs)
    ranked = sorted((sum(found.get(thing, _MISSING) for found in costs), thing) for thing in things)

    def meaning_of(is_person: bool, number: int) -> Meaning | None:
        if is_person:
            return meanings.of_person(view, view.contacts.person(number))
        return meanings.of_chat(view, chat) if (chat := view.chat(number)) else None

    for cost, tier in groupby(ranked, lambda entry: entry[0]):
        yield cost, (meaning_of(*thing) for _, thing in tier)


def _alike(view: View, word: str, index: Mapping[str, object], *, loosely: bool) -> list[tuple[str, int]]:
    known, lines = view.directory.remember(("words", id(index)), lambda: (list(index), "\n" + "\n".join(index)))
    # Scripts without spaces have a whole name as one word.
    pattern = rf"\n({re.escape(word)}.*)" if word.isascii() else rf"(.*{re.escape(word)}.*)"
    is_part = (len(word) >= 3 or not word.isascii() or loosely) and word in lines
    found = [(other, _SAME if other == word else _BEGINS) for other in (re.findall(pattern, lines) if is_part else ())]
    typos = 0 if word.isdigit() or len(word) < 4 - loosely else 1 if len(word) < (6 if loosely else 9) else 2
    return found + [(other, (_SAME, _ONE_TYPO, _TWO_TYPOS)[count]) for other, count in _within(word, known, typos)]


def _within(word: str, known: list[str], typos: int) -> list[tuple[str, int]]:
    from rapidfuzz import process  # 15 ms, which a name that is spelled right never pays
    from rapidfuzz.distance import OSA

    return [found[:2] for found in process.extract(word, known, scorer=OSA.distance, score_cutoff=typos, limit=None)]
