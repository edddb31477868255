"""A run of messages as flat buffers, newest first, and the scan over them."""

import re
import sys
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate, compress, starmap
from operator import attrgetter
from typing import Any

import stringzilla

from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.searchable import LINK, Batch, fingerprint, read_batch
from imessage_hub.core.model import Position
from imessage_hub.history.archive import Archive
from imessage_hub.history.codes import may_hold_code
from imessage_hub.history.search.domains import DOT, SLASH, mentions_link
from imessage_hub.history.search.grams import Grams, hashes_of
from imessage_hub.history.search.query import EDGE, Query, all_folded, joined

Test = Callable[["Segment", int, int], int]
"""Takes a segment, a row and a stop. Returns the first row from there that passes, or the stop if none does."""
_NEAR = 15
"""A common word's next hit lies within this many rows, and is found by a short bisection."""
NO_CODE, UNCHECKED, AS_STORED, DIFFERS = range(4)
"""A row's verdict. One that may hold a code is `UNCHECKED`, until `uncoded.check` has read it with its codes hidden."""


def read_segments(archive: Archive, reader: Reader, ids: range | list[int]) -> list["Segment"]:
    inside, cache = defaultdict[int, list[str]](list), archive.file_texts
    for row, entry in cache.entries(reader, ids) if cache else ():
        inside[row.message_id].append(entry.found.text)
    return _segments_of(read_batch(reader, archive.folders, ids), inside)


def read_with_fingerprint(archive: Archive, reader: Reader, ids: range) -> tuple[object, list["Segment"]]:
    return fingerprint(reader, ids), read_segments(archive, reader, ids)


def _segments_of(batch: Batch, inside: Mapping[int, list[str]]) -> list["Segment"]:
    """One for each mix of things that a message can carry, so that `has` picks whole segments.

    `inside` is the text of their files, by message."""
    entries, ids, kinds_of, words = all_folded(batch.texts), batch.ids, batch.others.kinds, batch.others.words
    is_plain, by_kinds = [True] * len(ids), defaultdict[int, list[int]](list)
    verdicts = [UNCHECKED if may_hold_code(text.decode("utf-8", "replace")) else NO_CODE for text in batch.texts]
    for row in batch.with_unseen_signs:
        verdicts[row] = UNCHECKED
    for row in [row for row, text in enumerate(entries) if DOT in text or SLASH in text or ids[row] in kinds_of]:
        text, kinds = entries[row], kinds_of.get(ids[row], 0)
        if ids[row] in kinds_of:  # it has words besides its text
            verdicts[row] = UNCHECKED
        entry = joined(text, words[ids[row]]) if ids[row] in words else text
        entries[row] = joined(entry, inside[ids[row]]) if kinds and ids[row] in inside else entry
        if kinds := kinds if kinds & LINK or not mentions_link(text, entry) else kinds | LINK:
            is_plain[row] = False
            by_kinds[kinds].append(row)
    columns: tuple[Sequence[Any], ...] = (batch.dates, ids, batch.chats, batch.senders, entries, verdicts)
    segments = [
        Segment(kinds, batch.inexact, *([one[row] for row in rows] for one in columns))
        for kinds, rows in by_kinds.items()
    ]
    if any(is_plain):
        segments.append(Segment(0, batch.inexact, *([*compress(one, is_plain)] for one in columns)))
    return newest_first(segments)


def as_characters(numbers: Iterable[int]) -> str:
    """A string is the most compact array of small numbers, and a regular expression can scan it for a set."""
    listed = list(numbers)
    if max(listed, default=0) > sys.maxunicode or min(listed, default=0) < 0:
        listed = [number % sys.maxunicode for number in listed]  # the few false hits fail the second reading
    return array("I", listed).tobytes().decode("utf-32-le", "surrogatepass")


def _among(column: str, numbers: Collection[int]) -> Test:
    characters, column_of = as_characters(numbers), attrgetter(column)
    if len(characters) == 1:
        return lambda segment, row, stop: at if (at := column_of(segment).find(characters, row, stop)) >= 0 else stop
    search = re.compile(f"[{re.escape(characters)}]" if characters else "(?!)").search
    return lambda segment, row, stop: found.start() if (found := search(column_of(segment), row, stop)) else stop


def _containing(needle: bytes) -> Test:
    def test(segment: Segment, row: int, stop: int) -> int:
        starts = segment.starts
        at = stringzilla.find(segment.text, needle, starts[row], starts[stop] + 1)
        if at < 0:
            return stop
        is_near = row + _NEAR < stop and at < starts[row + _NEAR]
        return bisect_right(starts, at, row, row + _NEAR if is_near else stop) - 1

    return test


class Segment:
    def __init__(self, kinds: int, inexact: set[int], *columns: list[Any]) -> None:
        """Takes the columns of a `Batch`, with each text replaced by its folded entry, and then the verdicts."""
        dates, ids, chats, senders, texts, verdicts = columns
        self.kinds = kinds
        self.newest: Position = dates[0], ids[0]
        self.oldest: Position = dates[-1], ids[-1]
        self.lowest, self.highest = min(ids), max(ids)
        self.dates = array("q", dates)
        self.ids = array("H" if self.highest - self.lowest < 1 << 16 else "Q", [n - self.lowest for n in ids])
        self.chats, self.senders = as_characters(chats), as_characters(senders)
        self.distinct_chats = as_characters({*chats})
        self.inexact = array("q", inexact.intersection(ids) if inexact else ())
        self.verdicts = bytearray(verdicts)
        self.legible: dict[int, bytes] = {}
        """For each row that `DIFFERS`, its entry as it was read."""
        self.grams: Grams | None = None
        """Added later, with the word tables, so that building it does not delay search."""
        self.text = EDGE.join([b"", *texts, b""])
        # Row n owns the bytes from its leading edge, at starts[n], up to the next row's.
        self.starts = array("I", [*accumulate([len(text) + 1 for text in texts], initial=0)])

    def __len__(self) -> int:
        return len(self.dates)

    def position(self, row: int) -> Position:
        return self.dates[row], self.lowest + self.ids[row]

    def words(self, row: int) -> bytes:
        return self.text[self.starts[row] : self.starts[row + 1] + 1]

    def rows_within(self, query: Query) -> range:
        """The rows between the query's dates, and around its ids."""
        rows, before = range(len(self.dates)), query.before
        start = 0 if before > self.newest else bisect_left(rows, True, key=lambda row: self.position(row) < before)
        is_cut = query.after >= self.oldest
        stop = bisect_left(rows, True, key=lambda row: self.position(row) <= query.after) if is_cut else len(rows)
        if query.ids is not None and (self.lowest < query.ids.start or self.highest >= query.ids.stop):
            low, high = query.ids.start - self.lowest, query.ids.stop - self.lowest
            wanted = (
                [row for row, offset in enumerate(self.ids) if low <= offset < high]
                if high > 0 and query.ids.start <= self.highest
                else []
            )
            start, stop = (max(start, wanted[0]), min(stop, wanted[-1] + 1)) if wanted else (0, 0)
        return range(start, stop)

    def scan(self, query: Query, tests: Sequence[Test], first: int) -> Iterator[Position]:
        """Each test skips ahead to its own next match, in turn, until all agree on a row. So a common word
        in a quiet chat costs no more than a rare word in a busy one. No row before `first` matches."""
        rows, dates, ids, lowest = self.rows_within(query), self.dates, self.ids, self.lowest
        row, stop, (leading, *others) = max(first, rows.start), rows.stop, tests
        while row < stop and (row := leading(self, row, stop)) < stop:
            for test in others:
                row, tried = test(self, row, stop), row
                if row != tried:
                    break
            else:
                if query.ids is None or lowest + ids[row] in query.ids:
                    yield dates[row], lowest + ids[row]
                row += 1


def newest_first(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=attrgetter("newest"), reverse=True)


def worth_opening(segments: Sequence[Segment], query: Query) -> Iterator[Segment]:
    """Of segments that are `newest_first`, those that their summaries do not rule out."""
    kinds, hashes, after, before = query.kinds, hashes_of(query.needles), query.after, query.before
    for segment in segments:
        if segment.newest <= after:
            return
        is_eligible = segment.kinds & kinds == kinds and segment.oldest < before
        if is_eligible and (not segment.grams or segment.grams.may_hold(hashes)):
            yield segment


def scan_all(segments: Sequence[Segment], query: Query) -> Iterator[Position]:
    """Newest first over segments that are `newest_first`, and may overlap in time. Each is opened at its turn."""
    tests = [*starmap(_among, query.filters()), *map(_containing, query.needles)] or [lambda _, row, __: row]
    merger, leading = _Merger(), tests[0]
    for segment in worth_opening(segments, query):
        if merger.waiting:
            yield from merger.hits_after(segment.newest)
        if (first := leading(segment, 0, size := len(segment.dates))) < size:
            merger.add(segment.scan(query, tests, first))
    yield from merger.hits_after(query.after)


class _Merger:
    """Puts the hits of several segments in order, each once: a message can be in two chats, and in the patch too."""

    def __init__(self) -> None:
        self.waiting: list[tuple[int, int, int, Position, Iterator[Position]]] = []
        self._previous: Position | None = None

    def add(self, hits: Iterator[Position]) -> None:
        if hit := next(hits, None):
            self._push(hit, hits)

    def _push(self, hit: Position, hits: Iterator[Position]) -> None:
        heappush(self.waiting, (-hit[0], -hit[1], id(hits), hit, hits))

    def hits_after(self, edge: Position) -> Iterator[Position]:
        waiting = self.waiting
        while waiting and waiting[0][3] > edge:
            *_, first, hits = heappop(waiting)
            if first != self._previous:
                self._previous = first
                yield first
            # One segment often has many hits in a row, and those need not pass through the heap.
            rival = max(edge, waiting[0][3]) if waiting else edge
            for hit in hits:
                if not rival < hit < self._previous:
                    self._push(hit, hits)
                    break
                self._previous = hit
                yield hit
