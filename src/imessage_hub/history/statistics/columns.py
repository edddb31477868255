"""Rows as numpy columns, in order of date. A message takes about 16 bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from imessage_hub.apple import countable
from imessage_hub.core.model import TAPBACKS
from imessage_hub.history.archive import View
from imessage_hub.history.links import is_split

T = TypeVar("T")
Array = NDArray[Any]
Symbol = tuple[int, str]
"""A kind of row, as `countable` numbers them, and the tapback or the emoji."""
EVENT: Symbol = (countable.EVENT, "")
PENDING: Symbol = (countable.PENDING, "")

_PICTURE = "[\u231a\u231b\u23e9-\u23fa\u2600-\u27bf\u2b05-\u2b55\U0001f300-\U0001faff][\ufe0f\U0001f3fb-\U0001f3ff]?"
# Keycaps are left out, because they could spell a one-time code.
_EMOJI = re.compile(f"[\U0001f1e6-\U0001f1ff]{{2}}|{_PICTURE}(?:\u200d{_PICTURE}|[\U000e0020-\U000e007f]){{0,7}}")
_FIRST_TAPBACK, _FIRST_REMOVAL, _LONGEST_EMOJI = 2000, 3000, 16


class Numbering(Generic[T]):
    """Gives each value a small number, which never changes."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self._numbers: dict[T, int] = {}

    def __call__(self, value: T) -> int:
        if (number := self._numbers.get(value)) is None:
            number = self._numbers[value] = len(self.values)
            self.values.append(value)
        return number


class Columns(NamedTuple):
    date: Array
    id: Array
    chat: Array
    mine: Array
    symbol: Array

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Columns":
        date, *others = np.array(rows, np.int64).reshape(-1, 5).T
        row, chat, mine, symbol = (one.astype(np.min_scalar_type(-abs(one).max(initial=0) - 1)) for one in others)
        return cls(date.copy(), row, chat, mine.astype(bool), symbol)

    def pick(self, which: Array | slice) -> "Columns":
        return Columns(*(column[which] for column in self))

    def between(self, start: int | None, end: int | None) -> "Columns":
        return self.pick(slice(*(None if edge is None else self.date.searchsorted(edge) for edge in (start, end))))

    def in_chats(self, wanted: Array) -> "Columns":
        """`wanted` has a flag for each chat's number. A message in several of these chats stays in the first."""
        keep = wanted[self.chat]  # `take` would first copy the column at eight bytes a row
        rows = self if keep.all() else self.pick(np.flatnonzero(keep))
        repeats = rows.id[1:] == rows.id[:-1]
        if not repeats.any():
            return rows
        first = np.maximum.accumulate(np.where(np.r_[False, repeats], 0, np.arange(len(rows.id))))
        return rows.pick(rows.chat == rows.chat[first])

    def replacing(self, ids: Sequence[range], fresh: Sequence["Columns"]) -> "Columns":
        """With fresh rows for these ids. Only the stretch of time that they touch is merged again."""
        stale = np.zeros(len(self.id), bool)
        for some in ids:
            stale |= (self.id >= some.start) & (self.id < some.stop)
        dates = np.concatenate([self.date[stale], *(part.date for part in fresh)])
        if not len(dates):
            return self
        touched = slice(self.date.searchsorted(dates.min()), self.date.searchsorted(dates.max(), "right"))
        kept = self.pick(touched).pick(~stale[touched]) if stale.any() else self.pick(touched)
        before, after = self.pick(slice(touched.start)), self.pick(slice(touched.stop, None))
        merged = _merged(kept, in_order(fresh))
        # One column at a time, because backfilled rows touch all of time, and two more copies would not fit.
        return Columns(*map(np.concatenate, zip(before, merged, after, strict=True)))


def _merged(old: Columns, new: Columns) -> Iterator[Array]:
    """The columns of both, which are each in order and have no id in common."""
    places, ends = old.date.searchsorted(new.date), old.date.searchsorted(new.date, "right")
    for row in np.flatnonzero(places != ends).tolist():
        places[row] += old.id[places[row] : ends[row]].searchsorted(new.id[row])
    for column, added in zip(old, new, strict=True):
        yield np.insert(column.astype(np.result_type(column, added), copy=False), places, added)


def in_order(parts: Iterable[Columns]) -> Columns:
    rows = Columns(*map(np.concatenate, zip(Columns.of([]), *parts, strict=True)))
    order = np.lexsort((rows.chat, rows.id, rows.date))
    for column in rows:  # one at a time, which needs half the memory
        column[:] = column[order]
    return rows


class Table(NamedTuple):
    messages: Columns
    marks: Columns
    """A row for each tapback, event and waiting Send Later message, and for each emoji in a message."""
    chats: Numbering[int]
    symbols: Numbering[Symbol]

    @classmethod
    def empty(cls) -> "Table":
        table = cls(Columns.of([]), Columns.of([]), Numbering(), Numbering())
        table.symbols(EVENT), table.symbols(PENDING)
        return table

    def read(self, view: View, which: range | int) -> tuple[Columns, Columns]:
        """The messages and the marks of these row ids or of this chat, not yet in order."""
        messages, marks, number = [], [], self.chats
        for date, row, chat, mine, kind, detail in countable.rows(view.reader, which):
            if kind == countable.PREVIEW and is_split(view, (date, row), chat):
                continue
            if kind <= countable.PREVIEW:
                messages.append((date, row, number(chat), mine, 0))
            if kind > countable.PREVIEW or detail:
                found = _symbols(view, row, kind, detail)
                marks += [(date, row, number(chat), mine, self.symbols(symbol)) for symbol in found]
        return Columns.of(messages), Columns.of(marks)


def _symbols(view: View, row: int, kind: int, detail: Any) -> list[Symbol]:
    if kind <= countable.PREVIEW:
        return [(countable.MESSAGE, emoji) for emoji in _EMOJI.findall(countable.text_of(detail))]
    if kind != countable.TAPBACK:
        return [(kind, "")]
    if detail >= _FIRST_REMOVAL:
        return []
    if detail - _FIRST_TAPBACK < len(TAPBACKS):
        return [(kind, TAPBACKS[detail - _FIRST_TAPBACK])]
    reactions = (one.reaction for one in view.load_as_stored([row], None) if one.reaction)
    return [(kind, (one.emoji or one.kind)[:_LONGEST_EMOJI]) for one in reactions]
