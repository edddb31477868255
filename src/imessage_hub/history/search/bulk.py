"""All of a query's matches at once, as numpy columns, for the answers that must look at every one."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import stringzilla
from numpy.typing import NDArray

from imessage_hub.history.archive import View
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import EDGE, Query
from imessage_hub.history.search.segment import Segment, as_characters, worth_opening

Array = NDArray[Any]
_SHORT = 3


class Occurrences(NamedTuple):
    """Of one needle, in the order of the text."""

    letters: Array
    """The text, as bytes."""
    before: Array
    after: Array
    """The places in it of the bytes around each occurrence."""
    rows: Array


class Matches(NamedTuple):
    """Those of one segment. A message in two chats, or in the index's patch too, matches twice."""

    segment: Segment
    rows: Array
    occurrences: list[Occurrences]
    """For each needle. Some may lie in rows that do not match."""

    @property
    def dates(self) -> Array:
        return np.asarray(self.segment.dates).take(self.rows)

    @property
    def ids(self) -> Array:
        return np.asarray(np.add(np.asarray(self.segment.ids).take(self.rows), self.segment.lowest, dtype=np.int64))

    @property
    def verdicts(self) -> Array:
        return np.asarray(self.segment.verdicts).take(self.rows)


def all_matches(view: View, index: SearchIndex, query: Query) -> Iterator[Matches]:
    """No match is newer than the `newest` of a segment that came before its own."""
    wanted = {column: flags_at(numbers) for column, numbers in query.filters()}
    for segments, narrowed in index.batches(view, query):
        for segment in worth_opening(segments, narrowed):
            if all(stringzilla.find(segment.text, needle) >= 0 for needle in query.needles):
                found = _matches_in(segment, narrowed, wanted)
                if len(found.rows):
                    yield found


def numbers_in(characters: str) -> Array:
    return np.frombuffer(characters.encode("utf-32-le", "surrogatepass"), np.uint32)


def flags_at(numbers: Collection[int]) -> Array:
    """Set at each of the numbers. The last is clear, and stands for all higher ones."""
    places = numbers_in(as_characters(numbers))
    flags = np.zeros(int(places.max(initial=0)) + 2, bool)
    flags[places] = True
    return flags


def _matches_in(segment: Segment, query: Query, wanted: dict[str, Array]) -> Matches:
    text, starts, rows = segment.text, np.asarray(segment.starts), _filtered(segment, query, wanted)
    # Copying a few rows costs less than finding a common word in all the others.
    are_few = rows is not None and query.needles and 3 * len(rows) < stringzilla.count(text, query.needles[0])
    copied = rows if are_few else None
    if copied is not None:
        entries = [segment.words(row) for row in copied.tolist()]
        text, starts = b"".join(entries), np.cumsum([0, *map(len, entries)])
    letters, occurrences = np.frombuffer(text, np.uint8), []
    for needle in query.needles:
        word = needle.strip(EDGE)
        after = _ends_of(word, text, letters)
        before, owners = after - (len(word) + 1), starts[1:].searchsorted(after.astype(starts.dtype))
        owners = owners if copied is None else copied[owners]
        occurrences.append(Occurrences(letters, before, after, owners))
        if word != needle:
            owners = owners[(letters[before] == ord(EDGE)) & (letters[after] == ord(EDGE))]
        rows = distinct(owners) if rows is None else np.intersect1d(rows, distinct(owners), assume_unique=True)
    assert rows is not None  # only a query with needles leaves them to be found here
    return Matches(segment, rows, occurrences)


def _ends_of(word: bytes, text: bytes, letters: Array) -> Array:
    """The place after each occurrence. A short word has so many that comparing every byte is quicker than finding."""
    if len(word) > _SHORT:
        return (np.fromiter(map(len, stringzilla.split_iter(text, word)), np.intp)[:-1] + len(word)).cumsum()
    width = len(letters) - len(word) + 1
    is_start = letters[:width] == word[0]
    for offset in range(1, len(word)):
        is_start &= letters[offset : width + offset] == word[offset]
    return np.flatnonzero(is_start) + len(word)


def _filtered(segment: Segment, query: Query, wanted: dict[str, Array]) -> Array | None:
    """The rows that pass all but the needles. None is all, which saves listing thousands for a few matches."""
    within = segment.rows_within(query)
    if query.needles and not wanted and len(within) == len(segment):
        return None
    rows = np.arange(within.start, within.stop)
    for column, flags in wanted.items():
        rows = rows[flags.take(numbers_in(getattr(segment, column))[rows], mode="clip")]
    return rows


def distinct(ordered: Array) -> Array:
    """Quicker than `np.unique`, which would sort them again."""
    is_repeat = ordered[1:] == ordered[:-1]
    return np.concatenate((ordered[:1], ordered[1:][~is_repeat])) if np.count_nonzero(is_repeat) else ordered
