"""A run of messages as flat buffers in date order, and the scan over them."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

import numpy as np
import stringzilla

from imessage_hub.apple.queries import END
from imessage_hub.apple.searchable import LINK, Batch
from imessage_hub.core.model import Position
from imessage_hub.history.search.query import EDGE, LINK_SIGNS, Query, folded, joined

Hit = tuple[Position, "Segment", int]
Column = np.ndarray[Any, Any]


def _compact(column: Column) -> Column:
    return column.astype(np.min_scalar_type(int(column.max()))) if column.min() >= 0 else column


class Filter:
    """A query's chats and senders as lookup tables, built once for all segments."""

    def __init__(self, query: Query) -> None:
        self.query = query

    @cached_property
    def tables(self) -> list[Column | None]:
        return [None if wanted is None else self._table(wanted) for wanted in (self.query.chats, self.query.senders)]

    @staticmethod
    def _table(wanted: Collection[int]) -> Column:
        table = np.zeros(max(wanted, default=0) + 2, bool)  # the last place answers for every larger id
        table[list(wanted)] = True
        return table


class Segment:
    @classmethod
    def of(cls, batch: Batch) -> list["Segment"]:
        """One, or none for a batch without rows."""
        return [cls(batch)] if batch.ids else []

    def __init__(self, batch: Batch) -> None:
        texts, kinds = list(map(folded, batch.texts)), np.zeros(len(batch.ids), np.uint8)
        for row, message_id in enumerate(batch.ids):
            if message_id in batch.kinds:
                texts[row], kinds[row] = joined(texts[row], batch.words[message_id]), batch.kinds[message_id]
        dates, ids, chats, senders = (
            np.array(column, np.int64) for column in (batch.dates, batch.ids, batch.chats, batch.senders)
        )
        order = np.lexsort((ids, dates))
        texts = [texts[row] for row in order.tolist()]
        self._text = EDGE.join([b"", *texts, b""])
        lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        # Row n owns the bytes from its leading edge, at starts[n], up to the next row's.
        self._starts = np.concatenate(([0], np.cumsum(lengths))).astype(np.uint32).data
        self._id_range = int(ids.min()), int(ids.max())
        self._dates = dates[order].data
        self._ids, self._chats, self._senders = (_compact(column[order]) for column in (ids, chats, senders))
        self._id_at = self._ids.data
        self._kinds = kinds[order]
        self.oldest, self.newest = self._position(0), self._position(len(ids) - 1)
        for sign in LINK_SIGNS:
            self._kinds[[row for _, _, row in self.scan(Filter(Query((sign,))), END)]] |= LINK

    def _position(self, row: int) -> Position:
        return self._dates[row], self._id_at[row]

    def words(self, row: int) -> bytes:
        return self._text[self._starts[row] : self._starts[row + 1] + 1]

    def scan(self, narrowing: Filter, before: Position) -> Iterator[Hit]:
        """Newest first. The filter and each needle take turns to skip back to their own previous match,
        so a common word in a quiet chat costs no more than a rare word in a busy one."""
        query, text, starts = narrowing.query, self._text, self._starts
        if query.ids is not None and (query.ids.start > self._id_range[1] or query.ids.stop <= self._id_range[0]):
            return
        rows = range(len(self._dates))
        low = 0 if query.after < self.oldest else bisect_right(rows, query.after, key=self._position)
        row = (len(rows) if before > self.newest else bisect_left(rows, before, key=self._position)) - 1
        mask = self._mask(narrowing)
        while row >= low:
            start = row
            if mask is not None:
                start = row = mask.rfind(1, low, row + 1)
            for needle in query.needles if row >= low else ():
                at = stringzilla.rfind(text, needle, starts[low], starts[row + 1] + 1)
                if at < 0:
                    return
                row = bisect_right(starts, at, low, row + 1) - 1
                if row != start:
                    break
            if row == start and row >= low:
                yield self._position(row), self, row
                row -= 1

    def _mask(self, narrowing: Filter) -> bytes | None:
        query = narrowing.query
        columns = zip(narrowing.tables, (self._chats, self._senders), strict=True)
        tests = [table.take(column, mode="clip") for table, column in columns if table is not None]
        if query.kinds:
            tests.append(self._kinds & query.kinds == query.kinds)
        if query.ids is not None:
            tests.append((self._ids >= query.ids.start) & (self._ids < query.ids.stop))
        return np.logical_and.reduce(tests).tobytes() if tests else None


def scan_all(segments: Sequence[Segment], query: Query, before: Position) -> Iterator[Hit]:
    """Newest first over segments that may overlap in time. A segment is opened only when its turn comes."""
    narrowing = Filter(query)
    unopened = sorted((s for s in segments if s.oldest < before and s.newest > query.after), key=lambda s: s.newest)
    heap: list[tuple[int, int, int, Hit, Iterator[Hit]]] = []

    def advance(hits: Iterator[Hit]) -> None:
        if hit := next(hits, None):
            heappush(heap, (-hit[0][0], -hit[0][1], id(hits), hit, hits))

    previous = None
    while heap or unopened:
        if unopened and (not heap or unopened[-1].newest >= heap[0][3][0]):
            advance(unopened.pop().scan(narrowing, before))
            continue
        *_, hit, hits = heappop(heap)
        if hit[0] != previous:  # a message can be in two chats, and in the patch as well
            previous = hit[0]
            yield hit
        advance(hits)
