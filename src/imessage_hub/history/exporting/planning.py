"""Which conversations an export must write, where, and within which spans of time."""

import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from imessage_hub.apple import exports
from imessage_hub.apple.chatdb import each
from imessage_hub.core.model import Chat, Position
from imessage_hub.history.archive import View
from imessage_hub.history.conversations import live_row
from imessage_hub.history.exporting.conversation import Task, with_names
from imessage_hub.history.exporting.copies import safe, tag_of
from imessage_hub.history.exporting.memory import ALWAYS, Memory, Record, Span, divided, ids_of, joined, span_at
from imessage_hub.history.exporting.shelves import files_of, state_of
from imessage_hub.history.exporting.style import PagedStyle, Style

UNFILED = Chat(exports.NO_CHAT, "no-chat", "", "Without a conversation", "", "", True, False, (), True)
_TAG = 12
_UPDATE_ROWS = 100
"""A guess at how many rows are read to bring a saved conversation up to date."""


class Planner:
    def __init__(self, view: View, folder: Path, style: Style, memory: Memory, period: Span) -> None:
        self._view, self._folder, self._style, self._memory, self._period = view, folder, style, memory, period
        self._suffix = "" if isinstance(style, PagedStyle) else style.suffix
        # A conversation keeps its file when it is renamed: only the tag at the end identifies it.
        found = (path for path in folder.glob(f"*-{'?' * _TAG}{self._suffix}") if path.is_dir() != bool(self._suffix))
        self._earlier = {path.name.removesuffix(self._suffix)[-_TAG:]: path.name for path in found}
        self.sizes = Counter[int]()
        """Rows by chat."""
        for chat, run in (pair for block in memory.blocks for pair in memory.runs_in(block).items()):
            self.sizes[chat] += run.rows

    def tasks(self, only: list[Chat] | None) -> Iterator[Task]:
        view = self._view
        wanted = only or view.chats(view.chat_ids())
        for first in dict.fromkeys(view.directory.conversation(row.id)[0] for row in wanted):
            rows = view.chats(view.directory.conversation(first))
            tags = [tag_of(guid) for row in rows for guid in view.directory.guids_of(row.id)]
            yield self._task(live_row(view, rows) if len(rows) > 1 else rows[0], [row.id for row in rows], tags)
        lost = [chat for chat in self.sizes if chat not in exports.LEFT_OUT and not view.chat(chat)]
        if only is None and (lost or tag_of(UNFILED.guid) in self._earlier):
            task = self._task(UNFILED, sorted({*lost, exports.NO_CHAT}), [tag_of(UNFILED.guid)])
            task.unfiled = self._unfiled(task.rows) if task.spans else []
            yield task

    def _task(self, chat: Chat, rows: list[int], tags: list[str]) -> Task:
        names = [self._earlier.pop(tag) for tag in tags if tag in self._earlier]
        known = self._memory.records
        records = [known.pop(name) if name in known else self._recalled(name) for name in names] or [Record()]
        record, names = records[0], names or [f"{safe(chat.title)}-{tags[0]}{self._suffix}"]
        for other in records[1:]:
            record.names = other.names | record.names
        record.names |= {member.address: member.name for member in chat.members if member.name}
        named = with_names(chat, record.names)
        people = zlib.crc32(msgspec.msgpack.encode([rows, named.title, named.members]))
        changed = [span for row in rows for span in self._memory.stale.pop(row, ())]
        stale = [*record.stale, *changed, *self._grown(record)]
        if len(names) > 1 or people != record.people or state_of(self._folder / names[0]) != record.written:
            stale = [ALWAYS]
        record.title, record.is_group, record.people = named.title, chat.is_group, people
        spans, record.stale = divided(joined(stale), self._period)
        known[names[0]] = record
        size = sum(self.sizes[row] for row in rows)
        is_from_start = ALWAYS in stale or any(start == 0 for start, _ in spans)
        return Task(chat, rows, names, record, spans, size if is_from_start else min(size, _UPDATE_ROWS))

    def _recalled(self, name: str) -> Record:
        """For a file that the memory does not know, such as one of the first release."""
        record = Record()
        for path in files_of(self._folder / name):
            with path.open("rb") as file:
                for line in file:
                    record.names.update(self._style.names_in(line))
        return record

    def _grown(self, record: Record) -> Iterator[Span]:
        """chat.db does not always show that a file has arrived."""
        for file in record.files:
            if self._view.archive.source.size(file.path) not in (file.size, None):
                yield span_at(file.stamp)

    def _unfiled(self, chats: list[int]) -> list[Position]:
        blocks = (block for block in self._memory.blocks if not self._memory.runs_in(block).keys().isdisjoint(chats))
        return sorted(
            {place for block in blocks for place in exports.without_chat(self._view.reader, each(chats), ids_of(block))}
        )
