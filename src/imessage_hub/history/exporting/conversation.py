"""Bringing one conversation's lines up to date within some spans of time."""

import heapq
import shutil
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from imessage_hub.apple import exports, queries
from imessage_hub.apple.messages import load_unfiled
from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import Chat, Handle, Message, Position
from imessage_hub.history import timeline
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.details import add_answers, complete
from imessage_hub.history.exporting.copies import Copier
from imessage_hub.history.exporting.memory import CACHE_MEGABYTES, Record, Span, Stamps, Watched, span_at
from imessage_hub.history.exporting.shelves import OneFile, Pages, Saved, files_of, saved_in, state_of
from imessage_hub.history.exporting.style import Copy, Line, PagedStyle, Style

BATCH = 400
_NO_COPIES: dict[str, Copy] = {}
_Entry = tuple[str, bytes, str, Literal["saved", "deleted", "as it is", "current", "unsent"]]
"""A line's timestamp, the line, its message's GUID, and its origin.

A line from the export is `saved` if a current one will replace it, `deleted` if Messages has lost its message, and
otherwise stays `as it is`. A line just made from chat.db is `current`, or `unsent` if some of it was taken back.
"""


class Task(Struct):
    chat: Chat
    """Its live row."""
    rows: list[int]
    names: list[str]
    """The name of its file or folder, then of any that it takes in because their chats became one conversation."""
    record: Record
    spans: list[Span]
    size: int
    unfiled: list[Position] | None = None
    """For the rows that belong to no chat."""


def with_names(chat: Chat, names: dict[str, str]) -> Chat:
    return structs.replace(chat, members=tuple(_named(member, names) for member in chat.members))


def _named(handle: Handle, names: dict[str, str]) -> Handle:
    """Someone whose card was deleted keeps the name that they had."""
    return handle if handle.name or handle.address not in names else structs.replace(handle, name=names[handle.address])


class Writer:
    def __init__(self, archive: Archive, folder: Path, style: Style, copier: Copier) -> None:
        self._archive, self._folder, self._style, self._copier = archive, folder, style, copier
        self._is_paged = isinstance(style, PagedStyle)
        # Asked message by message, chat.db would not give a tapback on a part that its message no longer has.
        self._pointers = archive.db.latest(lambda reader, _: exports.all_pointers(reader))

    def write(self, task: Task, progress: Callable[[int], None]) -> None:
        """Updates `task.record` to match."""
        record, style, (path, *others) = task.record, self._style, [self._folder / name for name in task.names]
        stale, start = Stamps(task.spans), task.spans[0][0]
        is_intact = start > 0 and not others and record.written == state_of(path)
        day = clock.from_datetime(datetime.combine(clock.local(start).date(), time())) if is_intact else 0
        since = clock.utc_iso(day) or ""
        shelf = Pages(style, path, record, since) if isinstance(style, PagedStyle) else OneFile(style, path, since)
        record.kept = [stamp for stamp in record.kept if stamp not in stale]
        record.files = [file for file in record.files if file.stamp not in stale]
        record.lines = 0 if shelf.is_whole else record.lines
        current = self._current(task, progress)
        if had_lines := any(map(files_of, (path, *others))):
            taken_in = ((line for file in files_of(other) for line in saved_in(style, file)) for other in others)
            saved = [
                self._judged(task, lines, stale, counts=not shelf.is_whole) for lines in (shelf.saved(), *taken_in)
            ]
            entries = (
                (*line, row.guid, _origin(row))
                for rows, lines in current
                for row, line in zip(rows, lines, strict=True)
            )
            lines: Iterable[Line] = self._merged(record, heapq.merge(*saved, entries, key=itemgetter(0)))
        else:
            lines = chain.from_iterable(_counted(record, lines) for _, lines in current)
        # Saved lines may be the only copy left of their messages, so what replaces them must reach the disk first.
        shelf.write(with_names(task.chat, record.names), lines, sync=had_lines)
        for other in others:
            shutil.rmtree(other) if other.is_dir() else other.unlink()
        record.written = state_of(path)

    def _judged(self, task: Task, saved: Iterator[Saved], stale: Stamps, *, counts: bool) -> Iterator[_Entry]:
        while some := list(islice(saved, BATCH)):
            task.record.lines -= len(some) * counts
            guids = {guid for stamp, _, guid in some if stamp in stale}
            with self._archive.reading(OWNER) as view:
                present = self._present(view, task, guids)
                gone = guids - present.keys() - queries.ids_by_guid(view.reader, guids - present.keys(), None).keys()
                # A message that was given another date may now lie outside the period that this run writes.
                for stamp, _, guid in some if task.record.stale else ():
                    place = queries.position_of(view.reader, present[guid]) if guid in present else None
                    if place and (clock.utc_iso(place[0]) or "") not in stale:
                        del present[guid]
                        task.record.stale.append(span_at(stamp))
            for stamp, line, guid in some:
                yield stamp, line, guid, "saved" if guid in present else "deleted" if guid in gone else "as it is"

    def _present(self, view: View, task: Task, guids: set[str]) -> dict[str, int]:
        if task.unfiled is None:
            return queries.ids_by_guid(view.reader, guids, task.rows)
        unfiled = {place[1] for place in task.unfiled}
        return {guid: row for guid, row in queries.stored_ids(view.reader, guids).items() if row in unfiled}

    def _merged(self, record: Record, entries: Iterable[_Entry]) -> Iterator[Line]:
        """Within a timestamp, saved lines come first."""
        saved: dict[str, bytes] = {}
        saved_at = None
        for stamp, line, guid, origin in entries:
            if origin in ("current", "unsent"):
                old = saved.get(guid, line)
                is_gone = origin == "unsent" and old != line
                line = old if is_gone or old == line else self._style.merged(old, line)
            else:
                saved, saved_at = saved if stamp == saved_at else {}, stamp
                is_repeat, saved[guid], is_gone = guid in saved, line, origin == "deleted"
                if origin == "saved" or is_repeat:
                    continue
            record.lines += 1
            record.kept += [stamp] * is_gone
            yield stamp, self._style.as_deleted(line) if is_gone else line

    def _current(self, task: Task, progress: Callable[[int], None]) -> Iterator[tuple[list[Message], list[Line]]]:
        line, record = self._style.line, task.record

        def copies(view: View, row: Message) -> dict[str, Copy]:
            return self._copies(view, record, row) if row.attachments or row.previews or row.reactions else _NO_COPIES

        for view, rows in (batch for span in task.spans for batch in self._batches(task, *queries.between(*span))):
            self._restore_names(record.names, rows)
            # Copying files needs no database, so it happens after the read has ended.
            yield rows, [line(row, copies(view, row)) for row in rows]
            progress(len(rows))

    def _batches(self, task: Task, after: Position, before: Position) -> Iterator[tuple[View, list[Message]]]:
        unfiled, has_more = (place[1] for place in task.unfiled or () if after < place < before), True
        while has_more:
            with self._archive.reading(OWNER) as view:
                view.pointers = self._pointers
                view.reader.keep_pages(CACHE_MEGABYTES)
                if task.unfiled is None:
                    page = timeline.page(view, task.rows, BATCH, after=after, before=before, newest_first=False)
                    rows, has_more, after = page.messages, page.has_more, page.edge or after
                else:
                    ids = list(islice(unfiled, BATCH))
                    rows = load_unfiled(view.reader, view.directory, self._archive.folders, ids, task.chat)
                    complete(view, rows, fold=False)
                    has_more = len(ids) == BATCH
                add_answers(view, rows)
            yield view, rows

    def _restore_names(self, names: dict[str, str], rows: list[Message]) -> None:
        every = [*rows, *(tapback for row in rows if row.reactions for tapback in row.reactions)]
        handles = {id(row.handle): row.handle for row in every}.values()
        names.update((handle.address, handle.name) for handle in handles if handle and handle.name)
        if any(handle and not handle.name and handle.address in names for handle in handles):
            for row in every:
                row.handle = row.handle and _named(row.handle, names)

    def _copies(self, view: View, record: Record, message: Message) -> dict[str, Copy]:
        copies = {}
        shown, others = message.shown_files, (*message.previews, *message.reactions)
        # Only pages draw a link's picture and a sticker that is a tapback.
        for file in (file for row in (message, *others) for file in row.attachments) if self._is_paged else shown:
            size = file.size_on_disk
            if copy := self._copier.copy_of(view, file, is_there=size is not None):
                copies[file.guid] = copy
            if self._copier.copies and file in shown:
                record.files.append(Watched(clock.utc_iso(message.date) or "", file.path or "", size, bool(copy)))
        return copies


def _origin(row: Message) -> Literal["current", "unsent"]:
    return "unsent" if row.unsent_at or row.unsent_parts else "current"


def _counted(record: Record, lines: list[Line]) -> list[Line]:
    record.lines += len(lines)
    return lines
