"""The words of some of search's segments, as flat arrays. A row's place is its rank by chat and date."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imessage_hub.core import clock
from imessage_hub.history.ranking.words import ASCII_WORDS, LONGEST, STOP_WORDS, words_in
from imessage_hub.history.search.segment import Segment

Array = NDArray[Any]
ASKS = 128
"""Beside a row's kinds: it ends in a question mark."""
_LONG = 255
_NEXT_ROW = b"\1"
_WEIGHT = np.array([7 if code > 127 or chr(code) == "-" else chr(code).isdigit() for code in range(256)], np.uint8)
"""A row whose bytes add up to 7 may hold more than plain words: another script, a hyphen or a phone number."""


class Table:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = frozenset(segments)
        numbers: dict[bytes, int] = defaultdict(count().__next__)
        skipped = len([numbers[word] for word in (_NEXT_ROW, *STOP_WORDS)])
        found = [_words_of(segment, numbers, skipped) for segment in segments]
        self.words, renumbered = np.unique(np.array(list(numbers), f"S{LONGEST}"), return_inverse=True)
        """Sorted, so that a word or all that begin alike are found by bisection."""
        del numbers
        place_of = self._arrange(segments)
        sizes = np.zeros(len(self.words), np.int64)
        for words, _ in found:
            sizes += np.bincount(renumbered[words], minlength=len(sizes))
        self._starts = np.concatenate(([0], sizes.cumsum()))
        self._places = np.empty(self._starts[-1], np.int32)
        filled, first = self._starts[:-1].copy(), len(place_of)
        for segment in reversed(segments):  # each is let go as it is copied, which keeps the peak low
            (words, rows), first = found.pop(), first - len(segment)
            order = np.argsort(words := renumbered[words], kind="stable")
            present, begins, counts = np.unique(words[order], return_index=True, return_counts=True)
            slots = np.repeat(filled[present] - begins, counts) + np.arange(len(order))
            self._places[slots] = place_of[first : first + len(segment)][rows[order]]
            filled[present] += counts

    def _arrange(self, segments: Sequence[Segment]) -> Array:
        """Sets the columns, and returns the place of each row of the segments."""

        def column(parts: Iterable[Array]) -> Array:
            small = [part.astype(np.min_scalar_type(int(part.max()))) for part in parts]
            return np.concatenate(small) if small else np.zeros(0, np.uint8)

        def numbers(characters: str) -> Array:
            return np.frombuffer(characters.encode("utf-32-le", "surrogatepass"), np.uint32)

        def kinds(segment: Segment) -> Array:
            last = np.frombuffer(segment.text, np.uint8)[np.asarray(segment.starts)[1:] - 1]
            return np.asarray(np.where(last == ord("?"), segment.kinds | ASKS, segment.kinds))

        chats = column(numbers(segment.chats) for segment in segments)
        ids = column(np.asarray(segment.ids, np.int64) + segment.lowest for segment in segments)
        seconds = column(np.asarray(segment.dates) // clock.SECOND for segment in segments)
        order = np.lexsort((ids, seconds, chats)).astype(np.int32)
        self.chats, self.ids, self.seconds = chats[order], ids[order], seconds[order]
        self.senders = column(numbers(segment.senders) for segment in segments)[order]
        self.kinds = column(map(kinds, segments)).astype(np.uint8)[order]
        self.lengths = column(np.minimum(np.diff(segment.starts), _LONG) for segment in segments)[order]
        place_of = np.empty_like(order)
        place_of[order] = np.arange(len(order), dtype=np.int32)
        return place_of

    def __len__(self) -> int:
        return len(self.ids)

    def places_of(self, words: Sequence[str]) -> dict[str, Array]:
        """Of those that it has."""
        wanted = np.array([word.encode(errors="replace") for word in words], f"S{LONGEST}")
        at = np.minimum(self.words.searchsorted(wanted), len(self.words) - 1)
        known = np.flatnonzero(self.words[at] == wanted)
        spans = zip(known.tolist(), self._starts[at[known]].tolist(), self._starts[at[known] + 1].tolist(), strict=True)
        return {words[number]: self._places[start:end] for number, start, end in spans if end > start}

    def beginning_with(self, prefix: str) -> list[str]:
        start = prefix.encode(errors="replace")[: LONGEST - 1]
        low, high = self.words.searchsorted(np.array([start, start + b"\xff"], f"S{LONGEST}"))
        return b" ".join(self.words[low:high].tolist()).decode(errors="ignore").split()

    def count_in(self, chats: Array) -> int:
        return int((self.chats.searchsorted(chats, "right") - self.chats.searchsorted(chats)).sum())


def _words_of(segment: Segment, numbers: dict[bytes, int], skipped: int) -> tuple[Array, Array]:
    """Each word's number with its row, once."""
    text, starts = segment.text, segment.starts
    plain = text.translate(ASCII_WORDS)
    rows = [plain[start:end] for start, end in pairwise(starts)]
    weights = np.add.reduceat(_WEIGHT[np.frombuffer(text, np.uint8)], np.asarray(starts)[:-1], dtype=np.int32)
    for row in np.flatnonzero(weights >= 7).tolist():
        rows[row] = " ".join(words_in(segment.words(row).decode(errors="replace"))).encode()
    tokens = (b" %b " % _NEXT_ROW).join(rows).replace(b"'", b"").split()
    words = np.fromiter(map(numbers.__getitem__, tokens), np.int64, len(tokens))
    pairs = np.sort((words << 32 | np.cumsum(words == 0))[words >= skipped])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return (pairs >> 32).astype(np.min_scalar_type(len(numbers))), (pairs & 0xFFFFFFFF).astype(
        np.min_scalar_type(len(rows))
    )
