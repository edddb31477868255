"""A run of messages as flat buffers, newest first, and the scan over them."""

import re
import sys
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate
from operator import itemgetter

import stringzilla

from imessage_hub.apple.searchable import LINK, Batch, Row
from imessage_hub.core.model import Position
from imessage_hub.history.search.domains import mentions_link
from imessage_hub.history.search.query import EDGE, Query, folded, joined

Hit = tuple[Position, "Segment", int]
Finder = Callable[[int], int]
"""From a row to the first row from there on that passes one test, or to the end."""


def segments_of(batch: Batch, inside: Mapping[int, list[str]]) -> list["Segment"]:
    """One for each mix of things that a message can carry, so that `has` picks whole segments.

    `inside` is the text of their files, by message."""
    by_kinds: dict[int, list[Row]] = defaultdict(list)
    kinds_of, words = batch.kinds, batch.words
    for date, message_id, chat, sender, raw in batch.rows:
        text = entry = folded(raw)
        kinds = 0
        if message_id in kinds_of:
            entry, kinds = joined(text, words[message_id]), kinds_of[message_id]
        rows = by_kinds[kinds | LINK if mentions_link(text, entry) else kinds]
        if kinds and message_id in inside:
            entry = joined(entry, inside[message_id])
        rows.append((date, message_id, chat, sender, entry))
    return [Segment(rows, kinds) for kinds, rows in by_kinds.items()]


def _characters(numbers: Iterable[int]) -> str:
    """A string is the most compact array of small numbers, and a regular expression can scan it for a set."""
    listed = list(numbers)
    if max(listed, default=0) > sys.maxunicode or min(listed, default=0) < 0:
        listed = [number % sys.maxunicode for number in listed]  # the few false hits fail the second reading
    return "".join(map(chr, listed))


def _one_of(numbers: Collection[int] | None) -> re.Pattern[str] | None:
    return None if numbers is None else re.compile(f"[{re.escape(_characters(numbers))}]" if numbers else "(?!)")


class Segment:
    def __init__(self, rows: list[Row], kinds: int) -> None:
        rows.sort(reverse=True)
        dates, ids, chats, senders, texts = ([*map(itemgetter(column), rows)] for column in range(5))
        self.kinds = kinds
        self.newest: Position = dates[0], ids[0]
        self.oldest: Position = dates[-1], ids[-1]
        self.lowest, self._highest = min(ids), max(ids)
        self.dates = array("q", dates)
        self.ids = array("H" if self._highest - self.lowest < 1 << 16 else "Q", [n - self.lowest for n in ids])
        self.chats, self.senders = _characters(chats), _characters(senders)
        self.text = EDGE.join([b"", *texts, b""])
        # Row n owns the bytes from its leading edge, at starts[n], up to the next row's.
        self.starts = array("I", [*accumulate([len(text) + 1 for text in texts], initial=0)])

    def __len__(self) -> int:
        return len(self.dates)

    def _position(self, row: int) -> Position:
        return self.dates[row], self.lowest + self.ids[row]

    def words(self, row: int) -> bytes:
        return self.text[self.starts[row] : self.starts[row + 1] + 1]

    def _rows(self, query: Query, before: Position) -> range:
        rows = range(len(self.dates))
        start = 0 if before > self.newest else bisect_left(rows, True, key=lambda row: self._position(row) < before)
        is_cut = query.after >= self.oldest
        stop = bisect_left(rows, True, key=lambda row: self._position(row) <= query.after) if is_cut else len(rows)
        if query.ids is not None and (self.lowest < query.ids.start or self._highest >= query.ids.stop):
            low, high = query.ids.start - self.lowest, query.ids.stop - self.lowest
            wanted = (
                [row for row, offset in enumerate(self.ids) if low <= offset < high]
                if high > 0 and query.ids.start <= self._highest
                else []
            )
            start, stop = (max(start, wanted[0]), min(stop, wanted[-1] + 1)) if wanted else (0, 0)
        return range(start, stop)

    def scan(
        self, query: Query, chats: re.Pattern[str] | None, senders: re.Pattern[str] | None, before: Position
    ) -> Iterator[Hit]:
        """Each test skips ahead to its own next match, in turn, until all agree on a row. So a common word
        in a quiet chat costs no more than a rare word in a busy one."""
        rows, text, starts = self._rows(query, before), self.text, self.starts
        row, stop = rows.start, rows.stop

        def in_text(needle: bytes) -> Finder:
            def find(row: int) -> int:
                at = stringzilla.find(text, needle, starts[row], starts[stop] + 1)
                return stop if at < 0 else bisect_right(starts, at, row, stop) - 1

            return find

        def in_column(pattern: re.Pattern[str], column: str) -> Finder:
            return lambda row: found.start() if (found := pattern.search(column, row, stop)) else stop

        finders = [in_column(one, column) for one, column in ((chats, self.chats), (senders, self.senders)) if one]
        finders += map(in_text, query.needles)
        while row < stop:
            for turn, find in enumerate(finders):
                row, tried = find(row), row
                if row >= stop or (turn and row != tried):
                    break
            else:
                position = self._position(row)
                if query.ids is None or position[1] in query.ids:
                    yield position, self, row
                row += 1


def scan_all(segments: Sequence[Segment], query: Query, before: Position) -> Iterator[Hit]:
    """Newest first over segments that may overlap in time. A segment is opened only when its turn comes."""
    chats, senders = _one_of(query.chats), _one_of(query.senders)
    wanted = (
        s for s in segments if s.kinds & query.kinds == query.kinds and s.oldest < before and s.newest > query.after
    )
    unopened = sorted(wanted, key=lambda segment: segment.newest)
    heap: list[tuple[int, int, int, Hit, Iterator[Hit]]] = []

    def advance(hits: Iterator[Hit]) -> None:
        if hit := next(hits, None):
            heappush(heap, (-hit[0][0], -hit[0][1], id(hits), hit, hits))

    previous = None
    while heap or unopened:
        if unopened and (not heap or unopened[-1].newest >= heap[0][3][0]):
            advance(unopened.pop().scan(query, chats, senders, before))
            continue
        *_, hit, hits = heappop(heap)
        if hit[0] != previous:  # a message can be in two chats, and in the patch as well
            previous = hit[0]
            yield hit
        advance(hits)
