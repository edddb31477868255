"""Ordering an exact search's hits by how well they match."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from imessage_hub.core.model import Message
from imessage_hub.history.archive import View
from imessage_hub.history.details import complete
from imessage_hub.history.search.bulk import Array, Matches, all_matches
from imessage_hub.history.search.find import as_shown, still_matching
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import Query
from imessage_hub.history.search.segment import NO_CODE

RANKED = 10_000
"""Only this many of the newest matches are ranked."""
_IS_GAP = np.array([not bytes([code]).isalnum() for code in range(256)])


class Ranking(Struct):
    messages: list[Message]
    has_more: bool
    is_partial: bool
    """There were more than `RANKED` matches."""


class _Found(NamedTuple):
    dates: Array
    ids: Array
    whole_words: Array
    lengths: Array
    verdicts: Array

    def at(self, places: Array | slice) -> "_Found":
        return _Found(*(column[places] for column in self))

    @property
    def counted(self) -> int:
        """How many count towards `RANKED`. Rows that may hold a code do not, so a hidden match pushes out no other."""
        return int(np.count_nonzero(self.verdicts == NO_CODE))


def most_relevant(view: View, index: SearchIndex, query: Query, limit: int, skip: int) -> Ranking:
    """Whole words beat parts of words, repeats and short messages count more, and newer breaks ties."""
    newest, is_partial = _newest(view, index, query)
    count = newest.whole_words + 0.1
    scores = count / (count + 0.3 + (newest.lengths + 1) / 70)  # BM25 for one term
    best = np.argsort(-scores * bool(query.needles), kind="stable")
    places = zip(map(int, newest.dates[best]), map(int, newest.ids[best]), strict=True)
    rows = still_matching(view, query, places, limit + 1)
    shown = as_shown(view, query, rows if view.grant.codes else _codes_last(rows))
    found = [message for _, message in islice(shown, skip, skip + limit + 1)]
    complete(view, found[:limit])
    return Ranking(found[:limit], len(found) > limit, is_partial)


def _codes_last(rows: Iterator[Message]) -> Iterator[Message]:
    """The index scores the hidden codes too, so the messages that have one are ordered by date instead."""
    coded = []
    for row in rows:
        if row.has_hidden_code:
            coded.append(row)
        else:
            yield row
    yield from sorted(coded, key=attrgetter("position"), reverse=True)


def _newest(view: View, index: SearchIndex, query: Query) -> tuple[_Found, bool]:
    """The matches that are ranked, newest first, and whether any was left out."""
    parts = [_Found(*[np.zeros(0, np.int64)] * 5)]
    edge, until_merge, counts_all = -1, RANKED, view.grant.codes or not query.may_match_a_code
    for found in all_matches(view, index, query):
        if found.segment.newest[0] < edge:
            break
        starts, rows = np.asarray(found.segment.starts), found.rows
        verdicts = np.full(len(rows), NO_CODE) if counts_all else found.verdicts
        part = _Found(found.dates, found.ids, _whole_words(found), starts[1:].take(rows) - starts.take(rows), verdicts)
        parts.append(part if found.segment.oldest[0] >= edge else part.at(part.dates >= edge))
        until_merge -= parts[-1].counted
        if until_merge < 0:
            parts, until_merge = [_merged(parts)], RANKED // 2
            edge = int(parts[0].dates[-1]) if parts[0].counted > RANKED else edge
    newest = _merged(parts)
    is_partial = newest.counted > RANKED
    return newest.at(slice(-1)) if is_partial else newest, is_partial


def _whole_words(found: Matches) -> Array:
    """For each match, how often a needle stands there as a word of its own."""
    owners = [found.rows]  # so that each is counted at least once
    for letters, before, after, rows in found.occurrences:
        owners.append(rows[_IS_GAP.take(letters.take(before)) & _IS_GAP.take(letters.take(after))])
    return np.bincount(np.concatenate(owners)).take(found.rows) - 1


def _merged(parts: list[_Found]) -> _Found:
    """Newest first and each message once, up to the first that counts beyond `RANKED`."""
    whole = _Found(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((-whole.ids, -whole.dates))
    order = order[np.diff(whole.ids[order], prepend=-1) != 0]
    return whole.at(order[: (whole.verdicts[order] == NO_CODE).cumsum().searchsorted(RANKED + 1) + 1])
