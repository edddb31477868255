"""How many messages match a search. Only the matches that the index cannot vouch for are read in full."""

from collections.abc import Iterator
from itertools import pairwise, repeat

import numpy as np

from imessage_hub.apple import queries, searchable
from imessage_hub.history.archive import View
from imessage_hub.history.links import SPLIT_WITHIN, first_url
from imessage_hub.history.search import uncoded
from imessage_hub.history.search.bulk import Array, Matches, all_matches, distinct, flags_at, numbers_in
from imessage_hub.history.search.find import confirmed
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import EDGE, Query
from imessage_hub.history.search.segment import DIFFERS, NO_CODE, UNCHECKED

_Link = tuple[str, int, int, bool]
"""A match that has a link: its chat, date and id, and whether its text spells the link out."""


def total(view: View, index: SearchIndex, query: Query) -> int:
    may_be_stale = index.may_be_stale()
    parts, doubtful, links = [np.zeros(0, np.int64)], set[int](), list[_Link]()
    suspects = 0
    # A link to a chat can outlive that chat, and nothing shows its message then.
    existing = view.directory.remember("chat flags", lambda: flags_at(list(view.directory.tables.chats)))
    for found in all_matches(view, index, query):
        segment, ids = found.segment, found.ids
        is_sure = existing.take(numbers_in(segment.chats)[found.rows], mode="clip")
        if query.may_match_a_code and not view.grant.codes:
            has_no_code = found.verdicts == NO_CODE
            suspects += len(ids) - int(np.count_nonzero(has_no_code))
            is_sure &= has_no_code if suspects <= uncoded.FEW else _outside_codes(view, found, query)
        parts.append(ids)
        if may_be_stale and segment.kinds & searchable.ATTACHMENT:  # a file can be deleted without its message
            is_sure[:] = False
        doubtful.update(ids[~is_sure].tolist())
        if segment.inexact:
            doubtful.update(set(segment.inexact).intersection(ids.tolist()))
        if segment.kinds & searchable.LINK:
            links += _links_in(found)
    ids = distinct(np.sort(np.concatenate(parts)))
    doubtful.update(_may_be_split(links))
    if may_be_stale:
        doubtful.update(searchable.in_doubt(view.reader, ids.tolist(), query.chats))
    places = ((date, row) for row, date in queries.dates_of(view.reader, sorted(doubtful)).items())
    return len(ids) - len(doubtful) + sum(1 for _ in confirmed(view, query, places, 500))


def _outside_codes(view: View, found: Matches, query: Query) -> Array:
    """A flag for each row that surely still matches once its codes are hidden."""
    segment = found.segment
    uncoded.check(view, zip(repeat(segment), found.rows[found.verdicts == UNCHECKED].tolist()))
    verdicts = found.verdicts
    flags, differs = verdicts != UNCHECKED, verdicts == DIFFERS
    entries = map(segment.legible.__getitem__, found.rows[differs].tolist())
    flags[differs] = [not query.kinds and all(needle in entry for needle in query.needles) for entry in entries]
    return np.asarray(flags)


def _links_in(found: Matches) -> Iterator[_Link]:
    segment = found.segment
    for row, date, message_id in zip(found.rows.tolist(), found.dates.tolist(), found.ids.tolist(), strict=True):
        text = segment.words(row).split(EDGE, 2)[1]
        yield segment.chats[row], date, message_id, first_url(text.decode()) is not None


def _may_be_split(links: list[_Link]) -> Iterator[int]:
    """The rows that may be parts of one send, which counts once. See `history.links`."""
    for (chat, date, row, _), (next_chat, next_date, next_row, has_url) in pairwise(sorted(links)):
        if chat == next_chat and (next_date - date < SPLIT_WITHIN or not has_url):
            yield from (row, next_row)
