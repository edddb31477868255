"""One run of an export, shared between processes when there is much to write."""

import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from imessage_hub import __version__
from imessage_hub.apple import exports
from imessage_hub.core.errors import BadArgument, Conflict, HubError
from imessage_hub.core.files import file_lock, private_folder
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import Chat
from imessage_hub.history.archive import Archive
from imessage_hub.history.exporting import shelves
from imessage_hub.history.exporting.conversation import Task, Writer
from imessage_hub.history.exporting.copies import Copier
from imessage_hub.history.exporting.memory import Memory, Record, Span
from imessage_hub.history.exporting.planning import Planner
from imessage_hub.history.exporting.style import Listed, PagedStyle, Stretch, Style
from imessage_hub.macos import system

_PROCESSES = min(3, os.cpu_count() or 1)
_WORTH_A_PROCESS = 20_000


class Exported(Struct, omit_defaults=True):
    conversations: int
    messages: int
    kept: int
    """Saved earlier, and since deleted from Messages."""
    files: int
    files_missing: int
    files_unconverted: int = 0
    """Copied, but in no form that a browser shows."""
    without_conversation: int = 0
    """How many of the messages belong to no chat, and are saved apart."""
    left_out: dict[str, int] = {}
    """Rows in the whole archive that no export holds, by cause."""


class Share(Struct):
    """What one process writes. It comes back with its records and counts filled in."""

    folder: str
    format: str
    copies_files: bool
    tasks: list[Task] = []
    copied: int = 0
    unconverted: int = 0
    problem: str | None = None

    def write(self, archive: Archive, mac: system.Mac, style: Style, progress: Callable[[int], None]) -> None:
        if not self.tasks:
            return
        folder = Path(self.folder)
        copier = Copier(folder, mac, copies=self.copies_files, converts=isinstance(style, PagedStyle))
        writer = Writer(archive, folder, style, copier)
        for task in self.tasks:
            writer.write(task, progress)
        self.copied, self.unconverted = copier.copied, copier.unconverted


class Export:
    def __init__(self, archive: Archive, mac: system.Mac, style: Style, whole: Share, helper: system.Command) -> None:
        """`helper` is a program that writes a share."""
        self._archive, self._mac, self._style, self._whole, self._helper = archive, mac, style, whole, helper
        self._folder = Path(whole.folder)

    def run(self, only: list[Chat] | None, period: Span, progress: Callable[[int, int], None]) -> Exported:
        with file_lock(private_folder(self._folder) / ".export.lock", wait=False) as lock:
            if lock is None:
                raise Conflict(f"Another export is writing to {self._folder}. Wait for it to finish.")
            self._apply_drafts()
            path = self._folder / f".export{self._style.suffix}.memory"
            identity = self._archive.db.latest(lambda reader, _: reader.identity)
            setup = __version__, time.tzname, time.timezone, identity, self._whole.copies_files
            memory = Memory.load(path, repr(setup))
            memory.take_in_changes(self._archive.db, _PROCESSES)
            with self._archive.checking(OWNER, exact=True) as view:
                planner = Planner(view, self._folder, self._style, memory, period)
                tasks = list(planner.tasks(only))
            due = [task for task in tasks if task.spans and (task.size or task.record.written or len(task.names) > 1)]
            shares = self._write(due, lock, progress)
            memory.records |= {task.names[0]: task.record for share in shares for task in share.tasks}
            if isinstance(self._style, PagedStyle):
                self._write_front(self._style, memory)
            memory.save(path)
            self._apply_drafts()
        records = [memory.records[task.names[0]] for task in tasks]
        kept = sum(len(record.kept) for record in records)
        unfiled = [record for task, record in zip(tasks, records, strict=True) if task.unfiled is not None]
        return Exported(
            conversations=sum(record.lines > 0 for record in records),
            messages=sum(record.lines for record in records) - kept,
            kept=kept,
            files=sum(share.copied for share in shares),
            files_missing=sum(not file.is_copied for record in records for file in record.files),
            files_unconverted=sum(share.unconverted for share in shares),
            without_conversation=sum(record.lines - len(record.kept) for record in unfiled),
            left_out={cause: planner.sizes[code] for code, cause in exports.LEFT_OUT.items() if planner.sizes[code]},
        )

    def _apply_drafts(self) -> None:
        drafts = self._folder / shelves.DRAFTS
        for ready in list(drafts.glob("*.ready")):
            shelves.apply(ready)
        shutil.rmtree(drafts) if drafts.is_dir() else drafts.unlink(missing_ok=True)

    def _write(self, tasks: list[Task], lock: int, progress: Callable[[int, int], None]) -> list[Share]:
        total, done = sum(task.size for task in tasks), 0
        processes = min(_PROCESSES, 1 + total // _WORTH_A_PROCESS)
        shares = [msgspec.structs.replace(self._whole, tasks=[]) for _ in range(processes)]
        loads = [0, *[_WORTH_A_PROCESS // 2] * (processes - 1)]  # a helper gets less, since it takes time to start
        for task in sorted(tasks, key=lambda task: -task.size):
            lightest = loads.index(min(loads))
            shares[lightest].tasks.append(task)
            loads[lightest] += task.size + 20
        private_folder(self._folder / shelves.DRAFTS)
        listening, telling = os.pipe()
        os.set_blocking(listening, False)

        def advance(count: int) -> None:
            nonlocal done
            with suppress(BlockingIOError):
                count += sum(map(int, os.read(listening, 1 << 20).split()))
            done += count
            progress(min(done, total), total)

        with ThreadPoolExecutor(_PROCESSES) as pool:
            try:
                others = [pool.submit(self._elsewhere, share, telling, lock) for share in shares[1:]]
                shares[0].write(self._archive, self._mac, self._style, advance)
                while wait(others, 0.05).not_done:
                    advance(0)
                return [shares[0], *(other.result() for other in others)]
            finally:
                os.close(listening)  # a helper stops when nobody listens
                pool.shutdown()
                os.close(telling)

    def _elsewhere(self, share: Share, telling: int, lock: int) -> Share:
        asked = self._archive.settings.encoded() + b"\n" + msgspec.msgpack.encode(share)
        finished = system.run(self._helper, str(telling), stdin=asked, timeout=None, inherit=[telling, lock])
        if finished.code != 0:
            raise HubError("A part of the export was stopped. Nothing is lost: run it again.")
        written = msgspec.msgpack.decode(finished.output, type=Share)
        if written.problem:
            raise BadArgument(written.problem)
        return written

    def _write_front(self, style: PagedStyle, memory: Memory) -> None:
        """It lists the conversations that Messages no longer has too."""
        listed = []
        for folder in (page.parent for page in self._folder.glob("*/1.html")):
            record = memory.records.setdefault(folder.name, Record(title=folder.name.rpartition("-")[0]))
            for page in () if record.pages else shelves.files_of(folder):
                stamps = [saved[0] for saved in shelves.saved_in(style, page)] or [""]
                record.pages.append(Stretch(len(stamps), stamps[0], stamps[-1]))
            listed.append(Listed(record.title, folder.name, record.is_group, record.pages))
        for name, data in style.front(listed).items():
            shelves.write_if_changed(self._folder / name, data)
