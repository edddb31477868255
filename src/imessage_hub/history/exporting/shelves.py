"""Where a conversation's lines lie: in one file, or in a folder of pages. Either is rewritten from some point on.

A change is written aside in full, and only then applied. If applying is interrupted, the next run does it again.
"""

import codecs
import filecmp
import os
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.files import open_private, private_folder
from imessage_hub.core.model import Chat
from imessage_hub.history.exporting.memory import Record
from imessage_hub.history.exporting.style import Line, Listed, PagedStyle, Stretch, Style

Saved = tuple[str, bytes, str]
"""A line's timestamp, the line, and its message's GUID."""
DRAFTS = ".export.part"
_PAGE, _LONGEST_PAGE = 1500, 3000
"""Messages. A page that is full goes on to the end of its day, up to the second number."""


def create(path: Path) -> BinaryIO:
    return os.fdopen(open_private(path, os.O_WRONLY | os.O_TRUNC), "wb", 1 << 18)


def write_if_changed(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        with create(path) as file:
            file.write(data)


def saved_in(style: Style, path: Path, offset: int = 0) -> Iterator[Saved]:
    with path.open("rb") as file:
        file.seek(offset)
        for raw in file:
            line = raw.removeprefix(codecs.BOM_UTF8).rstrip() + b"\n"
            try:
                if found := style.recognise(line):
                    yield found[0], line, found[1]
            except ValueError:
                raise BadArgument(f"{path} has a line that no export wrote. Repair it or move it away.") from None


def files_of(path: Path) -> list[Path]:
    pages = sorted((page for page in path.glob("*.html") if page.stem.isdigit()), key=lambda page: int(page.stem))
    return pages or [path] * path.is_file()


def state_of(path: Path) -> list[int]:
    statuses = (file.stat() for file in files_of(path))
    return [number for status in statuses for number in (status.st_size, status.st_mtime_ns)]


def apply(ready: Path) -> None:
    """Moves a finished draft into place. It is named `<target>.<number>.ready`.

    For a file, the number is the offset from which the draft replaces it. For a folder, it is that of the last page.
    """
    name, number, _ = ready.name.rsplit(".", 2)
    target = ready.parent.parent / name
    if ready.is_dir() and not target.exists():
        ready.rename(target)
    elif ready.is_dir():
        for page in ready.iterdir():
            page.replace(private_folder(target) / page.name)
        for page in files_of(target):
            if int(page.stem) > int(number):
                page.unlink()
        ready.rmdir()
    elif not int(number):
        ready.replace(target)
    else:
        with suppress(FileNotFoundError), ready.open("rb") as end, target.open("r+b") as file:
            file.seek(int(number))
            shutil.copyfileobj(end, file)
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
        ready.unlink()


def _local_day(stamp: str) -> object:
    return stamp and datetime.fromisoformat(stamp).astimezone().date()


class OneFile:
    def __init__(self, style: Style, path: Path, since: str) -> None:
        """`since` is the timestamp at which a local day starts, or empty for the beginning."""
        self._style, self._path = style, path
        self._offset = self._end_of_lines_before(since) if since and path.exists() else 0
        self.is_whole = not self._offset

    def _end_of_lines_before(self, stamp: str) -> int:
        with self._path.open("rb") as file:

            def next_stamp(place: int) -> str:
                file.seek(place)
                file.readline()
                return next((found[0] for found in map(self._style.recognise, file) if found), "~")

            place = bisect_left(range(self._path.stat().st_size), stamp, key=next_stamp)
            file.seek(place)
            return place and place + len(file.readline())

    def saved(self) -> Iterator[Saved]:
        return saved_in(self._style, self._path, self._offset) if self._path.exists() else iter(())

    def write(self, chat: Chat, lines: Iterable[Line], *, sync: bool) -> None:
        draft = self._path.parent / DRAFTS / self._path.name
        with create(draft) as file:
            heading = file.write(b"" if self._offset else self._style.heading(chat))
            file.writelines(self._style.body(lines))
            file.flush()
            is_empty = file.tell() == heading and not self._path.exists()
            if sync:
                os.fsync(file.fileno())
        if is_empty or (self._path.exists() and self._ends_with(draft)):
            draft.unlink()
        else:
            apply(draft.rename(f"{draft}.{self._offset}.ready"))

    def _ends_with(self, draft: Path) -> bool:
        if self._path.stat().st_size != self._offset + draft.stat().st_size:
            return False
        with self._path.open("rb") as old, draft.open("rb") as new:
            old.seek(self._offset)
            return all(old.read(len(chunk)) == chunk for chunk in iter(lambda: new.read(1 << 20), b""))


class Pages:
    def __init__(self, style: PagedStyle, path: Path, record: Record, since: str) -> None:
        self._style, self._path, self._record = style, path, record
        self._untouched = max(0, bisect_right(record.pages, since, key=lambda page: page.first) - 1) if since else 0
        self.is_whole = not self._untouched

    def saved(self) -> Iterator[Saved]:
        return (line for page in files_of(self._path)[self._untouched :] for line in saved_in(self._style, page))

    def write(self, chat: Chat, lines: Iterable[Line], *, sync: bool) -> None:
        drafts, pages = self._path.parent / DRAFTS / self._path.name, self._record.pages[: self._untouched]
        for some, is_last in _paged(lines):
            pages.append(Stretch(len(some), some[0][0], some[-1][0]))
            draft = drafts / f"{len(pages)}.html"
            with create(draft) as file:
                file.write(self._style.page(chat, len(pages), some, is_last=is_last))
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            if (old := self._path / draft.name).exists() and filecmp.cmp(draft, old, shallow=False):
                draft.unlink()
        if drafts.exists():
            apply(drafts.rename(f"{drafts}.{len(pages)}.ready"))
            self._record.pages = pages
            listed = Listed(chat.title, self._path.name, chat.is_group, pages)
            write_if_changed(self._path / "index.html", self._style.periods(listed))


def _paged(lines: Iterable[Line]) -> Iterator[tuple[list[Line], bool]]:
    page: list[Line] = []
    for line in lines:
        if len(page) >= _PAGE and (len(page) >= _LONGEST_PAGE or _local_day(line[0]) != _local_day(page[-1][0])):
            yield page, False
            page = []
        page.append(line)
    if page:
        yield page, True
