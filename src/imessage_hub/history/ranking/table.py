"""The words of some of search's segments, as flat arrays. A row's place is its rank by chat and date."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from imessage_hub.core import clock
from imessage_hub.history.ranking.hidden import HiddenWords
from imessage_hub.history.ranking.words import ASCII_WORDS, LONGEST, STOP_WORDS, as_indexed
from imessage_hub.history.search.bulk import Array, numbers_in
from imessage_hub.history.search.segment import NO_CODE, Segment

ASKS = 128
"""Beside a row's kinds: it ends in a question mark."""
_LONG, _DOCUMENT = 255, 1000
_NEXT_ROW = b"\1"
_WEIGHT = np.array([7 if code > 127 or chr(code) == "-" else chr(code).isdigit() for code in range(256)], np.uint8)
"""A row whose bytes add up to 7 may hold more than plain words: another script, a hyphen or a phone number."""


class _Numbers(dict[bytes, int]):
    """A number for each word, from 0 for the mark between rows. The stop words come next."""

    def __init__(self) -> None:
        super().__init__((word, number) for number, word in enumerate((_NEXT_ROW, *STOP_WORDS)))

    def __missing__(self, word: bytes) -> int:
        return self.setdefault(word[:LONGEST], len(self))


class Table:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = frozenset(segments)
        place_of, numbers = self._arrange(segments), _Numbers()
        self.hidden = HiddenWords(segments, place_of, self.ids)
        found = [_words_of(segment, numbers) for segment in segments]
        words = np.array(list(numbers), f"S{LONGEST}")
        del numbers
        self._number_of = np.argsort(words).astype(np.int32)
        self._words = words[self._number_of]
        """Sorted, so that a word, or all that begin alike, are found by bisection."""
        sizes = np.zeros(len(words), np.int64)
        for present, counts, _ in found:
            sizes[present] += counts
        self._starts = np.concatenate(([0], sizes.cumsum()))
        self._places = np.empty(self._starts[-1], np.int32)
        filled, first = self._starts[:-1].copy(), 0
        for segment, (present, counts, rows) in zip(segments, found, strict=True):
            slots = np.repeat(filled[present] + counts - counts.cumsum(dtype=np.int64), counts) + np.arange(len(rows))
            self._places[slots] = place_of[first : first + len(segment)][rows]
            filled[present] += counts
            first += len(segment)

    def _arrange(self, segments: Sequence[Segment]) -> Array:
        """Sets the columns, and returns the place of each row of the segments."""

        def column(parts: Iterable[Array]) -> Array:
            return np.concatenate([np.zeros(0, np.uint8), *map(_small, parts)])

        def kinds(segment: Segment) -> Array:
            last = np.frombuffer(segment.text, np.uint8)[np.asarray(segment.starts)[1:] - 1]
            asks = (last == ord("?")) & (np.asarray(segment.verdicts) == NO_CODE)  # a password may end in one too
            return np.asarray(np.where(asks, segment.kinds | ASKS, segment.kinds))

        chats = column(numbers_in(segment.chats) for segment in segments)
        ids = column(np.asarray(segment.ids, np.int64) + segment.lowest for segment in segments)
        seconds = column(np.asarray(segment.dates) // clock.SECOND for segment in segments)
        order = np.lexsort((ids, seconds, chats)).astype(np.int32)
        self.chats, self.ids, self.seconds = chats[order], ids[order], seconds[order]
        self.senders = column(numbers_in(segment.senders) for segment in segments)[order]
        self.kinds = column(map(kinds, segments)).astype(np.uint8)[order]
        lengths = column(np.diff(segment.starts) for segment in segments)[order]
        self.lengths = lengths.clip(0, _LONG).astype(np.uint8)
        self.long_places = np.flatnonzero(lengths > _DOCUMENT)
        self.dilution = (_DOCUMENT / lengths[self.long_places].astype(np.float32)) ** 0.25
        """A long document has nearly every word, so each counts for less there."""
        place_of = np.empty_like(order)
        place_of[order] = np.arange(len(order), dtype=np.int32)
        return place_of

    def __len__(self) -> int:
        return len(self.ids)

    def places_of(self, words: Sequence[str]) -> dict[str, Array]:
        """By word, the places of the rows that hold it. A word that no row has is left out."""
        wanted = np.array([word.encode(errors="replace") for word in words], f"S{LONGEST}")
        at = np.minimum(self._words.searchsorted(wanted), len(self._words) - 1)
        known = np.flatnonzero(self._words[at] == wanted)
        numbers = self._number_of[at[known]]
        spans = zip(known.tolist(), self._starts[numbers].tolist(), self._starts[numbers + 1].tolist(), strict=True)
        return {words[number]: self._places[start:end] for number, start, end in spans if end > start}

    def beginning_with(self, prefix: str) -> list[str]:
        start = prefix.encode(errors="replace")[: LONGEST - 1]
        low, high = self._words.searchsorted(np.array([start, start + b"\xff"], f"S{LONGEST}"))
        return b" ".join(self._words[low:high].tolist()).decode(errors="ignore").split()

    def commonest(self) -> Iterator[str]:
        """Its words of letters, from the one in most messages down."""
        sizes = np.diff(self._starts)[self._number_of]
        return (word.decode() for word in self._words[np.argsort(-sizes)].tolist() if word.isalpha())

    def places_in(self, chat: int) -> range:
        if not len(self) or not 0 <= chat <= int(self.chats[-1]):
            return range(0)
        number = self.chats.dtype.type(chat)  # a Python int would have the whole column converted
        return range(self.chats.searchsorted(number), self.chats.searchsorted(number, "right"))


def _small(numbers: Array) -> Array:
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))


def _words_of(segment: Segment, numbers: _Numbers) -> tuple[Array, Array, Array]:
    """The numbers of its words, how many rows have each, and those rows."""
    text, starts = segment.text, segment.starts
    plain = text.translate(ASCII_WORDS)
    rows = [plain[start:end] for start, end in pairwise(starts)]
    weights = np.add.reduceat(_WEIGHT[np.frombuffer(text, np.uint8)], np.asarray(starts)[:-1], dtype=np.int32)
    for row in np.flatnonzero(weights >= 7).tolist():
        rows[row] = as_indexed(segment.words(row))
    tokens = (b" %b " % _NEXT_ROW).join(rows).replace(b"'", b"").split()
    words = np.fromiter(map(numbers.__getitem__, tokens), np.int64, len(tokens))
    pairs = np.sort((words << 32 | np.cumsum(words == 0))[words > len(STOP_WORDS)])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    present, counts = np.unique(pairs >> 32, return_counts=True)
    return _small(present), _small(counts), _small(pairs & 0xFFFFFFFF)
