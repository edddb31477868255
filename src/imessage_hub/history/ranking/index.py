"""Keeps the word tables in step with search's segments, so that chat.db is read once for both.

There are three: one large, one for the blocks that were read again since, and one for search's patch.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct

from imessage_hub.core.errors import HubError
from imessage_hub.core.memory import release_freed_memory
from imessage_hub.history.ranking.table import Table
from imessage_hub.history.search.bulk import Array
from imessage_hub.history.search.grams import Grams
from imessage_hub.history.search.index import BLOCK, SearchIndex
from imessage_hub.history.search.segment import Segment

_REBUILD_ROWS = 50_000


class Layer(Struct):
    table: Table
    stale_blocks: list[int]
    stale_ids: Array
    """The blocks and rows that a later layer holds as they are now."""
    counts: dict[bytes, int] = {}
    """Remembers the answers of `count_in`."""

    def count_in(self, chats: Array) -> int:
        """The rows of these chats. Stale ones are left out, because a message in any other chat can make them so."""
        key = chats.tobytes()
        if key not in self.counts:
            spans = map(self.table.places_in, chats.tolist())
            self.counts[key] = sum(len(self.current(np.arange(span.start, span.stop))) for span in spans)
        return self.counts[key]

    def current(self, places: Array) -> Array:
        """The places without the stale rows. Those are among the newest rows, so one comparison clears most."""
        lowest = min([block * BLOCK for block in self.stale_blocks] + self.stale_ids[:1].tolist(), default=None)
        if lowest is None or not len(places):
            return places
        if not len(late := np.flatnonzero(self.table.ids[places] >= np.int64(lowest))):
            return places
        ids = self.table.ids[places[late]].astype(np.int64)
        return np.delete(places, late[np.isin(ids // BLOCK, self.stale_blocks) | np.isin(ids, self.stale_ids)])


class WordIndex:
    def __init__(self, search: SearchIndex) -> None:
        self._search = search
        self._lock = threading.Lock()
        self._tables = [Table([]) for _ in range(3)]
        self._layers: list[Layer] = []
        self._made_from: tuple[list[Segment], list[Segment]] = [], []
        self.is_warm = False
        search.after_new_texts = self.layers

    def layers(self) -> list[Layer]:
        with self._lock:
            blocks, patch = self._search.everything()
            if (blocks, patch) != self._made_from:
                self._layers = []
                self._layers, self._made_from = self._layered(blocks, patch), (blocks, patch)
            self.is_warm = True
            return self._layers

    def is_at_hand(self) -> bool:
        """Whether `layers` would answer at once. If it would take seconds, that work starts in the background."""
        if not self._search.is_warm or self._search.is_backfilling:
            return False
        if self._newer(self._search.everything()[0]) is not None:
            return True
        if not self._lock.locked():
            threading.Thread(target=self._catch_up, name="word-index", daemon=True).start()
        return False

    def _catch_up(self) -> None:
        with suppress(HubError):  # an unreadable database is reported by each read
            self.layers()

    def _newer(self, blocks: list[Segment]) -> list[Segment] | None:
        """The segments that the large table lacks, or None if they are so many that it should be made again."""
        large = self._tables[0].segments
        newer = [segment for segment in blocks if segment not in large]
        return newer if sum(map(len, newer)) <= _REBUILD_ROWS else None

    def _layered(self, blocks: list[Segment], patch: list[Segment]) -> list[Layer]:
        if (newer := self._newer(blocks)) is None or not len(self._tables[0]):
            self._tables[0] = Table([])  # two large ones at once would double the memory
            self._tables[0], newer = Table(blocks), []
            release_freed_memory()
        for segment in blocks:
            segment.grams = segment.grams or Grams.of(segment.text)
        self._keep(1, newer)
        self._keep(2, patch)
        large, recent, patched = self._tables
        gone = sorted({segment.lowest // BLOCK for segment in large.segments.difference(blocks)})
        ids = np.sort(patched.ids).astype(np.int64)
        layers = (Layer(large, gone, ids), Layer(recent, [], ids), Layer(patched, [], ids[:0]))
        return [layer for layer in layers if len(layer.table)]

    def _keep(self, number: int, segments: Sequence[Segment]) -> None:
        if self._tables[number].segments != frozenset(segments):
            self._tables[number] = Table(segments)
