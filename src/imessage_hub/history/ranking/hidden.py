"""Which of a table's words lie in one-time codes. It learns that as callers without codes ask for them."""

from collections.abc import Sequence

import numpy as np

from imessage_hub.history.archive import View
from imessage_hub.history.ranking.words import LONGEST, as_indexed
from imessage_hub.history.search import uncoded
from imessage_hub.history.search.bulk import Array
from imessage_hub.history.search.segment import DIFFERS, UNCHECKED, Segment


class HiddenWords:
    def __init__(self, segments: Sequence[Segment], place_of: Array) -> None:
        """`place_of` has the table's place for each row, counted through all the segments."""
        self._segments, self._firsts = segments, np.cumsum([0, *map(len, segments)])
        suspects = np.flatnonzero(np.frombuffer(b"".join(segment.verdicts for segment in segments), np.uint8))
        self._rows = suspects[np.argsort(place_of[suspects])].astype(np.int32)
        self._places = place_of[self._rows]
        self._is_unchecked = np.zeros(len(place_of), bool)
        self._is_unchecked[self._places] = True
        self._hidden_at: dict[bytes, list[int]] = {}

    def legible(self, view: View, word: str, places: Array) -> Array:
        """Of a word's places, those where this caller can read it."""
        if len(unchecked := places[self._is_unchecked[places]]):
            self._check(view, unchecked)
            places = places[~self._is_unchecked[places]]
        hidden = self._hidden_at.get(word.encode(errors="replace")[:LONGEST])
        return places[~np.isin(places, hidden)] if hidden else places

    def _check(self, view: View, places: Array) -> None:
        counted = self._rows[self._places.searchsorted(places)]
        numbers = self._firsts.searchsorted(counted, "right") - 1
        segments = map(self._segments.__getitem__, numbers.tolist())
        rows = list(zip(segments, (counted - self._firsts[numbers]).tolist(), strict=True))
        uncoded.check(view, rows)
        for place, (segment, row) in zip(places.tolist(), rows, strict=True):
            if (verdict := segment.verdicts[row]) == DIFFERS:
                for word in _words(segment.words(row)) - _words(segment.legible[row]):
                    self._hidden_at.setdefault(word, []).append(place)
            if verdict != UNCHECKED:
                self._is_unchecked[place] = False


def _words(entry: bytes) -> set[bytes]:
    return {word[:LONGEST] for word in as_indexed(entry).split()}
