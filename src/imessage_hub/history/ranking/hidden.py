"""Which of a table's words lie in one-time codes. It learns that as callers without codes ask for them."""

from collections.abc import Sequence

import numpy as np

from imessage_hub.history.archive import View
from imessage_hub.history.ranking.words import LONGEST, as_indexed
from imessage_hub.history.search import uncoded
from imessage_hub.history.search.bulk import Array
from imessage_hub.history.search.segment import DIFFERS, NO_CODE, UNCHECKED, Segment


class HiddenWords:
    def __init__(self, segments: Sequence[Segment], place_of: Array, ids: Array) -> None:
        """`place_of` has the table's place for each row of the segments, end to end. `ids` is by place."""
        self._segments, self._firsts, self._ids = segments, np.cumsum([0, *map(len, segments)]), ids
        self._verdicts = np.empty(len(place_of), np.uint8)
        """By place. They are brought up to the segments' own as words are asked for."""
        verdicts = np.frombuffer(b"".join(segment.verdicts for segment in segments), np.uint8)
        self._verdicts[place_of] = np.where(verdicts == NO_CODE, NO_CODE, UNCHECKED)
        rows = np.flatnonzero(verdicts != NO_CODE)
        self._rows = rows[np.argsort(place_of[rows])].astype(np.int32)
        self._places = place_of[self._rows]
        self._hidden_at: dict[bytes, list[int]] = {}

    def legible(self, view: View, word: str, places: Array) -> Array:
        """Of a word's places, those where this caller can read it."""
        key, doubtful = word.encode(errors="replace")[:LONGEST], places[self._verdicts[places] != NO_CODE]
        if len(doubtful) > uncoded.FEW:
            self._check(view, doubtful[self._verdicts[doubtful] == UNCHECKED])
            is_unchecked = self._verdicts[doubtful] == UNCHECKED
            doubtful = doubtful[is_unchecked | np.isin(doubtful, self._hidden_at.get(key, ()))]
        if not len(doubtful):
            return places
        ids = self._ids[doubtful].tolist()
        entries = uncoded.entries_of(view, ids)
        hidden = doubtful[[key not in _words(entries.get(row, b"")) for row in ids]]
        return places[~np.isin(places, hidden)] if len(hidden) else places

    def _check(self, view: View, places: Array) -> None:
        end_to_end = self._rows[self._places.searchsorted(places)]
        numbers = self._firsts.searchsorted(end_to_end, "right") - 1
        segments = map(self._segments.__getitem__, numbers.tolist())
        rows = list(zip(segments, (end_to_end - self._firsts[numbers]).tolist(), strict=True))
        uncoded.check(view, rows)
        for place, (segment, row) in zip(places.tolist(), rows, strict=True):
            if (verdict := segment.verdicts[row]) == DIFFERS:
                for word in _words(segment.words(row)) - _words(segment.legible[row]):
                    self._hidden_at.setdefault(word, []).append(place)
            self._verdicts[place] = verdict


def _words(entry: bytes) -> set[bytes]:
    return {word[:LONGEST] for word in as_indexed(entry).split()}
