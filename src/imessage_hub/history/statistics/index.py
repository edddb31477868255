"""Keeps the columns of the whole archive, and brings them up to date when they are asked for.

After a commit it reads the blocks of row ids again that hold new, recent or deleted rows. Any other change to an old
row is found by search's sweep, whose fingerprints it follows.
"""

import threading
from collections.abc import Collection
from itertools import groupby

import numpy as np

from imessage_hub.apple import countable, searchable
from imessage_hub.apple.chatdb import Anchor, Reader
from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.core.memory import release_freed_memory
from imessage_hub.history.archive import Archive
from imessage_hub.history.search import index as search_index
from imessage_hub.history.statistics.columns import EVENT, PENDING, Table, in_order

_BLOCK, _BLOCKS_AT_ONCE = 512, 64
_BLOCKS_PER_SWEPT = search_index.BLOCK // _BLOCK


class StatisticsIndex:
    def __init__(self, archive: Archive, search: search_index.SearchIndex, *, keep: bool) -> None:
        self._archive, self._search, self._keep = archive, search, keep
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._table = Table.empty()
        self._anchor: Anchor | None = None
        self._links: dict[int, tuple[int, float]] = {}
        self._stray_links = 0
        self._deleted: set[int] = set()
        self._swept: dict[int, object] = {}
        self._version: object = None
        self._read_at = self._next_due = 0

    @property
    def is_warm(self) -> bool:
        return self._anchor is not None

    def table(self, chats: Collection[int] | None = None) -> Table:
        """It has at least these chats, and no grant has been applied to it."""
        if chats is None or self.is_warm:
            with self._lock:
                self._refresh()
                return self._table
        table = Table.empty()
        with self._archive.checking(OWNER) as view:
            parts = [table.read(view, chat) for chat in chats]
        return table._replace(messages=in_order(part[0] for part in parts), marks=in_order(part[1] for part in parts))

    def count(self, chats: Collection[int], start: int | None, end: int | None) -> tuple[int, int]:
        """Sent and received as REST lists them: chat by chat, and with events."""
        table = self.table(chats)
        wanted = np.isin(table.chats.values, list(chats))
        messages, marks = table.messages.between(start, end), table.marks.between(start, end)
        is_event = wanted[marks.chat] & (marks.symbol == table.symbols(EVENT))
        mine = np.concatenate((messages.mine[wanted[messages.chat]], marks.mine[is_event]))
        return int(mine.sum()), int((~mine).sum())

    def _refresh(self) -> None:
        version, now, swept = self._archive.db.version(), clock.now(), self._search.fingerprints()
        if version == self._version and swept == self._swept and now < self._next_due:
            return
        if self._keep:
            self._search.start()
        with self._archive.db.snapshot() as reader:
            if self._anchor and not self._anchor.holds(reader):
                self._forget()
            anchor, deleted = Anchor.at(reader), countable.recently_deleted(reader)
            blocks = self._changed_blocks(reader, deleted, swept)
            links = self._links | {
                block: countable.links_between(reader, searchable.ids_in(block, _BLOCK)) for block in blocks
            }
            all_links = countable.all_links(reader)
            if self._anchor and all_links != self._stray_links + sum(count for count, _ in links.values()):
                # An old row has gained or lost its chat, and only counting each block shows which.
                occupied = {*links, *searchable.occupied_blocks(reader, _BLOCK)}
                links = {block: countable.links_between(reader, searchable.ids_in(block, _BLOCK)) for block in occupied}
                moved = {block for block in links if links[block] != self._links.get(block)}
                blocks |= moved | {block + 1 for block in moved}  # a link's preview may lie in the next block
        self._read(sorted(blocks))
        if len(blocks) > _BLOCKS_AT_ONCE:
            release_freed_memory()
        self._links, self._stray_links = links, all_links - sum(count for count, _ in links.values())
        self._anchor, self._deleted, self._swept, self._version, self._read_at = anchor, deleted, swept, version, now
        marks = self._table.marks
        self._next_due = int(marks.date[marks.symbol == self._table.symbols(PENDING)].min(initial=clock.FOREVER))

    def _changed_blocks(self, reader: Reader, deleted: set[int], swept: dict[int, object]) -> set[int]:
        known = self._anchor
        if known is None:
            return set(searchable.occupied_blocks(reader, _BLOCK))
        rows = [known.id, *searchable.changeable_since(reader, self._read_at - clock.HOUR)]
        rows += (row + after for row in deleted ^ self._deleted for after in (0, 1))
        blocks = {row // _BLOCK for row in rows}
        blocks.update(searchable.occupied_blocks(reader, _BLOCK, known.id + 1))
        for large in (large for large in swept if swept[large] != self._swept.get(large)):
            blocks.update(range(large * _BLOCKS_PER_SWEPT, (large + 1) * _BLOCKS_PER_SWEPT))
        return blocks

    def _read(self, blocks: list[int]) -> None:
        """A few blocks at a time, which keeps each snapshot short and needs little memory for sorting."""
        for _, nearby in groupby(blocks, lambda block: block // _BLOCKS_AT_ONCE):
            table, ids = self._table, [searchable.ids_in(block, _BLOCK) for block in nearby]
            with self._archive.checking(OWNER) as view:
                messages, marks = zip(*(table.read(view, some) for some in ids), strict=True)
            self._table = table._replace(
                messages=table.messages.replacing(ids, messages), marks=table.marks.replacing(ids, marks)
            )
