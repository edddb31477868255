"""Writing conversations to a folder, so that running it again loses nothing that an earlier run saved."""

import codecs
import filecmp
import hashlib
import heapq
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Literal, Protocol

from imessage_hub.apple import queries
from imessage_hub.core.errors import BadArgument, Conflict
from imessage_hub.core.files import file_lock, open_private, private_folder
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Chat, Message
from imessage_hub.history import timeline
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.attachments import is_on_disk, locate
from imessage_hub.history.conversations import summarize

_BATCH = 1000

Line = tuple[str, bytes]
"""A message's UTC timestamp, by which lines sort, and its one line."""


_Entry = tuple[str, bytes, str, Literal["saved", "deleted", "elsewhere", "current", "unsent"]]
"""A line, its message's guid, and where it comes from. One that is `elsewhere` is in another chat row."""
_COPY = re.compile(rb"attachments/[0-9a-f]{12}-")


class Format(Protocol):
    suffix: str

    def line(self, message: Message, files: dict[str, str]) -> Line:
        """`files` maps attachment guids to their copies."""

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        """The timestamp and guid of a line that an earlier run wrote; None for a heading."""

    def as_deleted(self, line: bytes) -> bytes: ...

    def document(self, chat: Chat, lines: Iterable[Line]) -> Iterable[bytes]: ...


class Export:
    def __init__(self, archive: Archive, grant: Grant, folder: Path, style: Format, *, attachments: bool) -> None:
        self._archive = archive
        self._grant = grant
        self._folder = folder
        self._style = style
        self._attachments = attachments
        self.written = self.kept = self.files = self.missing_files = self.conversations = 0

    def run(self, conversations: Iterable[list[Chat]], progress: Callable[[], None]) -> None:
        with file_lock(private_folder(self._folder) / ".export.lock", wait=False) as lock:
            if lock is None:
                raise Conflict(f"Another export is writing to {self._folder}. Wait for it to finish.")
            # A conversation keeps its file when it is renamed: only the tag at the end identifies it.
            earlier = {path.stem[-12:]: path for path in self._folder.glob(f"*{self._style.suffix}")}
            for chats in conversations:
                with self._archive.reading(self._grant) as view:
                    rows = view.conversation(chats[0]) or chats
                    tags = [_tag(guid) for row in rows for guid in view.directory.guids_of(row.id)]
                    live = summarize(view, rows).chat
                paths = [earlier.pop(tag) for tag in tags if tag in earlier]
                fresh = self._folder / f"{_safe(live.title)}-{tags[0]}{self._style.suffix}"
                self._write(live, [chat.id for chat in chats], paths or [fresh], progress)

    def _write(self, live: Chat, chats: list[int], paths: list[Path], progress: Callable[[], None]) -> None:
        """Rows that became one conversation may have a file each. The first takes in the others."""
        draft, path = self._folder / ".export.part", paths[0]
        before = self.written + self.kept
        sources = (*(self._saved(chats, one) for one in paths), self._current(chats, progress))
        try:
            with os.fdopen(open_private(draft, os.O_WRONLY | os.O_TRUNC), "wb") as file:
                file.writelines(self._style.document(live, self._merged(heapq.merge(*sources, key=itemgetter(0)))))
                file.flush()
                if path.exists():  # it may hold the only copy of deleted messages
                    os.fsync(file.fileno())
            if self.written + self.kept > before:
                self.conversations += 1
                if not (path.exists() and filecmp.cmp(draft, path, shallow=False)):
                    draft.replace(path)
                for taken_in in paths[1:]:
                    taken_in.unlink()
        finally:
            draft.unlink(missing_ok=True)

    def _merged(self, entries: Iterable[_Entry]) -> Iterator[Line]:
        """A saved line is replaced only by one that has lost nothing. Within a timestamp, saved lines come first."""
        saved: dict[str, bytes] = {}
        saved_at = None
        for timestamp, line, guid, origin in entries:
            if origin in ("saved", "deleted", "elsewhere"):
                saved, saved_at = saved if timestamp == saved_at else {}, timestamp
                is_repeat, saved[guid] = guid in saved, line
                if origin != "saved" and not is_repeat:
                    self.kept += origin == "deleted"
                    yield timestamp, self._style.as_deleted(line) if origin == "deleted" else line
            elif (old := saved.get(guid, line)) != line and origin == "unsent":
                self.kept += 1
                yield timestamp, self._style.as_deleted(old)
            else:
                yield timestamp, old if old != line and len(_COPY.findall(old)) > len(_COPY.findall(line)) else line

    def _current(self, chats: list[int], progress: Callable[[], None]) -> Iterator[_Entry]:
        after = queries.BEGINNING
        while True:
            with self._archive.reading(self._grant) as view:
                page = timeline.page(view, chats, _BATCH, after=after, newest_first=False)
            # Copying files needs no database, so it happens after the read has ended.
            for message in page.messages:
                timestamp, line = self._style.line(message, self._copies(view, message))
                yield (
                    timestamp,
                    line,
                    message.guid,
                    "unsent" if message.unsent_at or message.unsent_parts else "current",
                )
            self.written += len(page.messages)
            progress()
            if not page.has_more or page.edge is None:
                return
            after = page.edge

    def _saved(self, chats: list[int], path: Path) -> Iterator[_Entry]:
        if not path.exists():
            return
        with path.open("rb") as file:
            while lines := [line.removeprefix(codecs.BOM_UTF8).rstrip() + b"\n" for line in islice(file, _BATCH)]:
                try:
                    known = [(found, line) for line in lines if (found := self._style.recognise(line))]
                except ValueError:
                    raise BadArgument(f"{path} has a line that no export wrote. Repair it or move it away.") from None
                with self._archive.reading(self._grant) as view:
                    guids = [guid for (_, guid), _ in known]
                    present = queries.ids_by_guid(view.reader, guids, chats)
                    anywhere = queries.ids_by_guid(view.reader, {*guids} - present.keys(), None)
                for (timestamp, guid), line in known:
                    yield (
                        timestamp,
                        line,
                        guid,
                        "saved" if guid in present else "elsewhere" if guid in anywhere else "deleted",
                    )

    def _copies(self, view: View, message: Message) -> dict[str, str]:
        copies = {}
        for file in message.shown_files if message.attachments else ():
            stem, dot, extension = file.name.rpartition(".")
            name = f"{_safe(stem)}.{_safe(extension)}" if dot else _safe(file.name)
            relative = f"attachments/{_tag(file.guid)}-{name}"
            copy = f"{self._folder}/{relative}"
            saved = os.path.exists(copy)  # noqa: PTH110 (once for each of a million rows' files)
            if not saved and self._attachments and is_on_disk(view, file):
                draft = private_folder(self._folder / "attachments") / ".export.part"
                os.close(open_private(draft))
                shutil.copyfile(locate(view, file), draft)
                draft.replace(copy)
                self.files += 1
                saved = True
            self.missing_files += self._attachments and not saved
            if saved:
                copies[file.guid] = relative
        return copies


def _tag(guid: str) -> str:
    return hashlib.sha256(guid.encode()).hexdigest()[:12]


def _safe(name: str) -> str:
    return re.sub(r"[^\w+@]+", "-", name)[:28].strip("-") or "untitled"
