"""Ordering an exact search's hits by how well they match."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from imessage_hub.core.model import Message
from imessage_hub.history.archive import View
from imessage_hub.history.codes import has_hidden_code
from imessage_hub.history.details import complete
from imessage_hub.history.search.bulk import Array, Matches, all_matches
from imessage_hub.history.search.find import as_shown, still_matching
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import Query
from imessage_hub.history.search.segment import NO_CODE

RANKED = 10_000
"""Only this many of the newest matches are ranked."""
_IS_IN_WORD = np.array([bytes([code]).isalnum() for code in range(256)])


class Ranking(Struct):
    messages: list[Message]
    has_more: bool
    is_partial: bool
    """There were more than `RANKED` matches."""


class _Scored(NamedTuple):
    dates: Array
    ids: Array
    scores: Array
    is_counted: Array
    """Towards `RANKED`. A match in a hidden code must not push another out, so rows that may hold one are extra."""

    def at(self, places: Array | slice) -> "_Scored":
        return _Scored(*(column[places] for column in self))


def most_relevant(view: View, index: SearchIndex, query: Query, limit: int, skip: int) -> Ranking:
    """Whole words beat parts of words, repeats and short messages count more, and newer breaks ties."""
    newest, is_partial = _newest(view, index, query)
    best = np.argsort(-newest.scores * bool(query.needles), kind="stable")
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
        if has_hidden_code(row):
            coded.append(row)
        else:
            yield row
    yield from sorted(coded, key=attrgetter("position"), reverse=True)


def _newest(view: View, index: SearchIndex, query: Query) -> tuple[_Scored, bool]:
    """The matches that are ranked, newest first, and whether any was left out."""
    parts = [_Scored(*(np.zeros(0, kind) for kind in (np.int64, np.int64, float, bool)))]
    edge, room, counts_all = -1, RANKED, view.grant.codes or not query.may_match_a_code
    for found in all_matches(view, index, query):
        if found.segment.newest[0] < edge:
            break
        scored = _Scored(found.dates, found.ids, _scores(found), (found.verdicts == NO_CODE) | counts_all)
        parts.append(scored.at(scored.dates >= edge))
        room -= int(parts[-1].is_counted.sum())
        if room < 0:
            parts, room = [_merged(parts)], RANKED // 2
            edge = int(parts[0].dates[-1]) if parts[0].is_counted.sum() > RANKED else edge
    newest = _merged(parts)
    is_partial = bool(newest.is_counted.sum() > RANKED)
    return newest.at(slice(-1)) if is_partial else newest, is_partial


def _scores(found: Matches) -> Array:
    """BM25 for one term."""
    starts, count = np.asarray(found.segment.starts), np.full(len(found.rows), 0.1)
    for letters, before, after, rows in found.occurrences:
        whole_words = rows[~(_IS_IN_WORD[letters[before]] | _IS_IN_WORD[letters[after]])]
        count += np.bincount(whole_words, minlength=len(starts))[found.rows]
    return np.asarray(count / (count + 0.3 + (starts[found.rows + 1] - starts[found.rows] + 1) / 70))


def _merged(parts: list[_Scored]) -> _Scored:
    """Newest first and each message once, up to the first that counts beyond `RANKED`."""
    whole = _Scored(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((-whole.ids, -whole.dates))
    order = order[np.diff(whole.ids[order], prepend=-1) != 0]
    return whole.at(order[: whole.is_counted[order].cumsum().searchsorted(RANKED + 1) + 1])
