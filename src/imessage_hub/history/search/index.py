"""Keeps every message's folded words in memory, and up to date.

Each block of row ids becomes a few segments. What changed since a block was read lies in a small patch.
Stale entries do no harm, because each hit is read again from chat.db and matched once more.
"""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain, starmap

from msgspec import structs

from imessage_hub.apple import queries, searchable
from imessage_hub.apple.chatdb import Anchor, Reader
from imessage_hub.core import clock
from imessage_hub.core.errors import DatabaseUnavailable, StateUnavailable
from imessage_hub.core.model import Position
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.search.helpers import in_helpers
from imessage_hub.history.search.query import Query
from imessage_hub.history.search.segment import (
    Segment,
    as_characters,
    newest_first,
    read_segments,
    read_with_fingerprint,
    scan_all,
)
from imessage_hub.history.search.sifting import sift

log = logging.getLogger(__name__)

BLOCK = 8192
_PATCH_ROWS = 1024
_FEW_CHATS = 8
_BURST_PAUSE = 2
_LATE_LINKS = 20_000
"""How far back a new index looks for rows without a chat. From then on it keeps track of every one."""
_STREAM_BEFORE_WAITING = 10_000
_LONGEST_SWEEP_PAUSE = 240
_SWEEP_PAUSE_FACTOR, _TEXTS_PAUSE_FACTOR = 250, 50
"""A sweep, or taking in the text of files, is followed by this many times its own length in rest."""


class SearchIndex:
    def __init__(self, archive: Archive, *, keep: bool) -> None:
        """Without `keep`, as in a one-off command, every search streams from chat.db."""
        self._archive = archive
        self._keep = keep
        self._lock = threading.RLock()
        self._built = threading.Condition()
        self._builds = 0
        self._wake = threading.Event()
        self._stopping = False
        self._thread: threading.Thread | None = None
        self._texts_mark, self._texts_due = 0, 0.0
        self._last_burst = -math.inf
        self.after_new_texts: Callable[[], object] = lambda: None
        self._forget()

    def _forget(self) -> None:
        self.is_warm = False
        self._blocks: dict[int, list[Segment]] = {}
        self._by_chat: dict[int, list[Segment]] = defaultdict(list)
        """The blocks' segments that have each chat, because most lack a quiet one."""
        self._fingerprints: dict[int, object] = {}
        self._patched: set[int] = set()
        self._patch: list[Segment] = []
        self._segments: list[Segment] = []
        self._anchor: Anchor | None = None
        self._unlinked: set[int] = set()
        self._version: object = None
        self._swept: object = None

    def start(self) -> None:
        with self._built:
            if self._keep and self._thread is None:
                self._thread = threading.Thread(target=self._maintain, name="search-index", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        if self._thread:
            self._thread.join()

    def candidates(self, view: View, query: Query) -> Iterator[Position]:
        """Newest first, unless the query names ids. May include messages that no longer match."""
        return chain.from_iterable(starmap(scan_all, self.batches(view, query)))

    def batches(self, view: View, query: Query) -> Iterator[tuple[list[Segment], Query]]:
        """Segments that together hold every match, each batch with the query for its stretch of time."""
        self.start()
        streamed, size, rest = 0, 512, query
        while (segments := self._current(query.chats)) is None:
            if self._keep and streamed >= _STREAM_BEFORE_WAITING:
                self._await_build()
                streamed = 0
                continue
            batches: Iterable[range | list[int]]
            if query.ids is not None:
                batches, is_last = (query.ids[low : low + BLOCK] for low in range(0, len(query.ids), BLOCK)), True
            elif streamed >= _STREAM_BEFORE_WAITING and query.needles and query.chats is None:
                batches, is_last, query = sift(view, rest, BLOCK), True, rest
            else:
                # A chat orders its rows by dates of its own, so the rows of this batch may lie outside `rest`.
                places = queries.positions(view.reader, query.chats, size, after=query.after, before=rest.before)
                batches, is_last = [[place[1] for place in places]], len(places) < size
            for ids in batches:
                yield read_segments(self._archive, view.reader, ids), query
            if is_last:
                return
            rest, streamed, size = structs.replace(query, before=places[-1]), streamed + size, min(4 * size, BLOCK)
        yield segments, rest

    @property
    def is_backfilling(self) -> bool:
        """Whether hundreds of rows came at once in the last moments, so that more are likely to follow."""
        return time.monotonic() - self._last_burst < _BURST_PAUSE

    def may_be_stale(self) -> bool:
        """Whether `batches` may come from memory, and chat.db has had a commit since the last sweep began."""
        return (self._keep or self.is_warm) and self._swept != self._archive.db.version()

    def everything(self) -> tuple[list[Segment], list[Segment]]:
        """The blocks' segments and the patch's, once they are all read."""
        self.start()
        while not self._stopping:
            with self._lock:
                if self._current() is not None:
                    return [*chain.from_iterable(self._blocks.values())], self._patch
            self._archive.db.version()  # raises what keeps the builder from its work
            self._await_build() if self._keep else self._sweep()
        return [], []

    def fingerprints(self) -> dict[int, object]:
        """By block, as the last sweep found them."""
        return {block: found for block, found in self._fingerprints.copy().items() if found is not None}

    def _await_build(self) -> None:
        """Reading the same rows beside the builder would only slow both."""
        with self._built:
            builds = self._builds
            self._wake.set()
            self._built.wait_for(lambda: self.is_warm or self._builds > builds, timeout=30)

    def _current(self, chats: Collection[int] | None = None) -> list[Segment] | None:
        if not self.is_warm:
            return None
        with self._lock:
            version = self._archive.db.version()
            if self.is_warm and version != self._version:
                with self._archive.db.snapshot() as reader:
                    self._take_in_changes(reader)
                self._version = version
            if self.is_warm and chats is not None and len(chats) <= _FEW_CHATS:
                having = (self._by_chat.get(ord(chat), ()) for chat in as_characters(chats))
                return newest_first(set(self._patch).union(*having))
            return self._segments if self.is_warm else None

    def _take_in_changes(self, reader: Reader) -> None:
        known = self._anchor
        if known is None or not known.holds(reader):
            self._forget()
            self._wake.set()
            return
        newest = Anchor.at(reader)
        linked = self._unlinked - queries.unlinked_among(reader, self._unlinked)
        self._unlinked -= linked
        reread = {*linked, *searchable.changeable_since(reader, clock.now() - clock.HOUR)}
        if newest.id <= _PATCH_ROWS:  # a small archive costs less to read than to track
            self._read_block(reader, 0)
        elif newest.id - known.id > _PATCH_ROWS // 4:  # in a backfill, a whole block for each commit would be slow
            self._last_burst = time.monotonic()
            for block in searchable.occupied_blocks(reader, BLOCK, known.id + 1):
                self._extend_block(reader, block, known.id)
        elif len(self._patched - reread) + newest.id - known.id > _PATCH_ROWS:
            for block in searchable.occupied_blocks(reader, BLOCK, known.id // BLOCK * BLOCK):
                self._read_block(reader, block)
        else:
            reread.update(range(known.id + 1, newest.id + 1))
        self._patched |= reread
        self._patch = read_segments(self._archive, reader, sorted(self._patched))
        self._mark(reader)
        self._publish()

    def _mark(self, reader: Reader) -> None:
        known, self._anchor = self._anchor, Anchor.at(reader)
        after = known.id if known else self._anchor.id - _LATE_LINKS
        self._unlinked.update(row for row, _ in queries.unlinked(reader, after))

    def _read_block(self, reader: Reader, block: int, fingerprint: object = None) -> None:
        self._put(block, fingerprint, read_segments(self._archive, reader, searchable.ids_in(block, BLOCK)))
        self._patched = {row for row in self._patched if row // BLOCK != block}

    def _extend_block(self, reader: Reader, block: int, above: int) -> None:
        ids, segments = searchable.ids_in(block, BLOCK), self._blocks.get(block, [])
        if any(segment.highest > above for segment in segments):  # a sweep has been here since
            self._read_block(reader, block)
        else:
            added = read_segments(self._archive, reader, range(max(ids.start, above + 1), ids.stop))
            self._put(block, None, segments + added)

    def _put(self, block: int, fingerprint: object, segments: list[Segment]) -> None:
        former = set(self._blocks.get(block, ()))
        for segment in former.difference(segments):
            for chat in map(ord, segment.distinct_chats):
                self._by_chat[chat].remove(segment)
        for segment in set(segments) - former:
            for chat in map(ord, segment.distinct_chats):
                self._by_chat[chat].append(segment)
        self._blocks[block], self._fingerprints[block] = segments, fingerprint

    def _publish(self) -> None:
        self._segments = newest_first(chain(*self._blocks.values(), self._patch))

    def _maintain(self) -> None:
        next_sweep = 0.0
        while not self._stopping:
            self._wake.clear()
            try:
                self._take_in_file_texts()
                self._current()
                version = self._archive.db.version()
                if not self.is_warm or (version != self._swept and time.monotonic() >= next_sweep):
                    started = time.monotonic()
                    self._sweep()
                    pause = min((time.monotonic() - started) * _SWEEP_PAUSE_FACTOR, _LONGEST_SWEEP_PAUSE)
                    self._swept, next_sweep = version, time.monotonic() + pause
            except DatabaseUnavailable:
                pass  # every read reports it; try again shortly
            except Exception:
                log.exception("Building the search index failed")
            with self._built:
                self._builds += 1
                self._built.notify_all()
            self._wake.wait(1)

    def _take_in_file_texts(self) -> None:
        """Reads again each block that has a file whose text was cached since the last call."""
        cache, started = self._archive.file_texts, time.monotonic()
        if cache is None or started < self._texts_due:
            return
        with suppress(StateUnavailable):  # the indexer reports it
            mark = cache.mark()
            fresh = cache.messages_after(self._texts_mark if mark >= self._texts_mark else 0) if self.is_warm else []
            for block in {row // BLOCK for row in fresh}:
                with self._lock, self._archive.db.snapshot() as reader:
                    self._read_block(reader, block, self._fingerprints.get(block))
                    self._version = None  # the patch may hold the same rows without their text
            if fresh:
                self._current()
                self.after_new_texts()
            self._texts_mark = mark
            self._texts_due = started + min(60, _TEXTS_PAUSE_FACTOR * (time.monotonic() - started))

    def _sweep(self) -> None:
        """Reads each block that is new, or whose rows changed in a way that no cheap check can see."""
        db = self._archive.db

        def fingerprint(block: int) -> object:
            with db.snapshot() as reader:
                return None if self._stopping else searchable.fingerprint(reader, searchable.ids_in(block, BLOCK))

        with self._lock, db.snapshot() as reader:
            if not self.is_warm:
                self._forget()
                self._mark(reader)
            building = not self.is_warm
            blocks = sorted({*searchable.occupied_blocks(reader, BLOCK), *self._blocks})  # some may be empty now
        if building:
            self._read_in_helpers(blocks)
            blocks = [block for block in blocks if block not in self._blocks]
        # SQLite computes fingerprints without the GIL, ahead of the reading here.
        with ThreadPoolExecutor(1, "search-sweep") as ahead:
            for block, current in zip(blocks, ahead.map(fingerprint, blocks), strict=True):
                if current is not None and current != self._fingerprints.get(block):
                    with self._lock, db.snapshot() as reader:
                        self._read_block(reader, block, current)
                        self._publish()
        if building and not self._stopping:
            with self._lock:
                self._publish()
                self.is_warm = True

    def _read_in_helpers(self, blocks: list[int]) -> None:
        """Needs no lock, because nothing reads the blocks until the index is warm."""
        ranges = [searchable.ids_in(block, BLOCK) for block in blocks]
        with closing(in_helpers(self._archive.settings, read_with_fingerprint, ranges)) as results:
            for block, result in zip(blocks, results, strict=False):
                self._put(block, *result)
                if self._stopping:
                    return
