"""What an export remembers between runs, so that it rewrites only what changed. Losing it costs only time."""

from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from imessage_hub.apple import exports, searchable
from imessage_hub.apple.chatdb import ChatDB
from imessage_hub.core import clock
from imessage_hub.core.files import replace_file
from imessage_hub.history.exporting.style import Stretch

Span = tuple[int, int]
"""From an instant, up to but without another."""
ALWAYS: Span = (0, clock.FOREVER)
BLOCK = 2048
CACHE_MEGABYTES = 4
"""The size of SQLite's page cache. A conversation's rows lie scattered, and each is visited twice."""
_MARGIN = clock.MINUTE
"""A link's preview is a row of its own, a moment after the text whose line shows it."""
_decode_runs = msgspec.msgpack.Decoder(dict[int, exports.Run]).decode


class Watched(Struct, array_like=True, gc=False):
    stamp: str
    path: str
    size: int | None
    is_copied: bool


class Record(Struct):
    """One conversation's file or folder."""

    title: str = ""
    is_group: bool = False
    people: int = 0
    """A checksum of its chat rows and their names."""
    written: list[int] = []
    """Sizes and times of modification, which show whether someone else has changed it."""
    lines: int = 0
    kept: list[str] = []
    """The timestamps of the lines whose messages Messages no longer has."""
    names: dict[str, str] = {}
    files: list[Watched] = []
    pages: list[Stretch] = []
    stale: list[Span] = []


class Memory(Struct):
    setup: str = ""
    """The settings that affect every line. When they change, every line is stale."""
    blocks: dict[int, tuple[int, bytes]] = {}
    """Each block's mark and encoded runs. Decoded, a million messages' runs would take 35 MB."""
    stale: dict[int, list[Span]] = {}
    """By chat, the spans that changed and that no run has planned for yet."""
    records: dict[str, Record] = {}

    @classmethod
    def load(cls, path: Path, setup: str) -> "Memory":
        try:
            memory = msgspec.msgpack.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return cls(setup)
        if memory.setup == setup:
            return memory
        for record in memory.records.values():
            record.stale = [ALWAYS]
        return cls(setup, records=memory.records)

    def runs_in(self, block: int) -> dict[int, exports.Run]:
        return _decode_runs(self.blocks[block][1]) if block in self.blocks else {}

    def save(self, path: Path) -> None:
        replace_file(path, msgspec.msgpack.encode(self))

    def take_in_changes(self, db: ChatDB, threads: int) -> None:
        with db.snapshot() as reader:
            blocks = {*searchable.occupied_blocks(reader, BLOCK), *self.blocks}

        def look_at(block: int) -> list[tuple[int, Span]]:
            ids, changed = ids_of(block), []
            with db.snapshot() as reader:
                if block in self.blocks and self.blocks[block][0] == exports.mark_of(reader, ids):
                    return []
                reader.keep_pages(CACHE_MEGABYTES)
                earlier, (mark, runs) = self.runs_in(block), exports.runs_in(reader, ids)
                self.blocks[block] = mark, msgspec.msgpack.encode(runs)
                for chat in () if is_first else {*runs, *earlier}:
                    was, now = earlier.get(chat), runs.get(chat)
                    if was != now and chat not in exports.LEFT_OUT:
                        changed += [(chat, (run.first, run.last)) for run in (was, now) if run]
                        fresh = range(was.highest + 1 if was else ids.start, ids.stop)
                        changed += [(chat, (date, date)) for date in exports.dates_pointed_at(reader, chat, fresh)]
            return changed

        is_first = not self.blocks
        with ThreadPoolExecutor(threads) as pool:  # SQLite works without the GIL
            for chat, (first, last) in (change for some in pool.map(look_at, sorted(blocks)) for change in some):
                self.stale.setdefault(chat, []).append((first - _MARGIN, last + _MARGIN))
        self.stale = {chat: joined(spans) for chat, spans in self.stale.items()}


def ids_of(block: int) -> range:
    return range(block * BLOCK, (block + 1) * BLOCK)


def span_at(stamp: str) -> Span:
    date = clock.from_datetime(datetime.fromisoformat(stamp)) if stamp else 0
    return date, date + clock.SECOND


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, apart, and on whole milliseconds, as timestamps are."""
    found: list[Span] = []
    for span in sorted(spans):
        start, end = (min(max(edge, 0), clock.FOREVER) // 10**6 * 10**6 for edge in span)
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        elif start < end:
            found.append((start, end))
    return found


def divided(spans: list[Span], period: Span) -> tuple[list[Span], list[Span]]:
    """Their parts within the period, and those outside it."""
    within = joined((max(start, period[0]), min(end, period[1])) for start, end in spans)
    before = ((start, min(end, period[0])) for start, end in spans)
    return within, joined((*before, *((max(start, period[1]), end) for start, end in spans)))


class Stamps:
    """Says whether a timestamp lies in one of some spans."""

    def __init__(self, spans: list[Span]) -> None:
        self._edges = [clock.utc_iso(edge) or "" for span in spans for edge in span]

    def __contains__(self, stamp: str) -> bool:
        return bisect_right(self._edges, stamp) % 2 == 1
