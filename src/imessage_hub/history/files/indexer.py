"""Reads every attachment into the cache, newest first, and drops the entries whose messages are gone."""

import logging
import threading
import time
from collections import Counter, deque

import psutil

from imessage_hub import __version__
from imessage_hub.apple.attachments import FileRow, file_rows, files_fingerprint
from imessage_hub.core.errors import HubError, Unavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.files import file_lock
from imessage_hub.core.filetypes import FileType
from imessage_hub.core.grant import OWNER
from imessage_hub.history import attachments
from imessage_hub.history.archive import Archive
from imessage_hub.history.files.cache import Damaged, Entry, Outcome, TextCache
from imessage_hub.history.files.engines import MOST_CHARACTERS, Engines

log = logging.getLogger(__name__)

_REST_AFTER_A_CHANGE, _REST = 20, 500
"""The pause after a survey, as a multiple of the time that it took. It is longer while chat.db's attachments are
unchanged, because then a survey can only find files that have finished downloading."""
_BATTERY_SECONDS = 20
_WORDS = {
    "waiting": "still to read",
    "cut": "read only in part",
    "bad": "unreadable",
    "absent": "not on this computer",
    "no_engine": "waiting for an engine",
}


def is_on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False


class FileIndex:
    def __init__(self, archive: Archive, cache: TextCache, engines: Engines) -> None:
        self._archive, self._cache, self._engines = archive, cache, engines
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._queue: deque[FileRow] = deque()
        self._counts: Counter[str] | None = None
        self._missing: dict[FileType | None, str] = {}
        self._lacked_engine: dict[str, str] = {}
        """The cure, by GUID, for each file that turned out to need a missing engine, such as a scanned PDF."""
        self._surveyed = self._cost = 0.0
        self._version: object = None
        self._fingerprint: object = None
        self._problem: HubError | None = None

    def start(self, after: threading.Thread | None) -> None:
        self._thread = threading.Thread(target=self._maintain, args=(after,), name="file-index", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def is_behind(self) -> bool:
        return bool(self._queue) or (self._thread is not None and self._counts is None)

    def progress(self) -> str:
        if self._problem:
            raise self._problem
        counts = self._counts if self._counts is not None else self._survey()[0]
        said = [f"{counts['whole'] + counts['cut']:,} of {counts.total():,} files read"]
        said += (f"{counts[state]:,} {words}" for state, words in _WORDS.items() if counts[state])
        notes = [*dict.fromkeys((*self._missing.values(), *self._lacked_engine.values()))] * bool(counts["no_engine"])
        if counts["waiting"] and (self._thread is None or is_on_battery()):
            notes.append("Paused on battery." if self._thread else "They are read while `imessage serve` runs.")
        return " ".join((", ".join(said) + ".", *notes))

    def _maintain(self, after: threading.Thread | None) -> None:
        if after:  # search is built first
            after.join()
        while not self._stopping.is_set():
            rest = 0.0
            try:
                if self._is_survey_due():
                    started = time.thread_time()
                    counts, self._queue, gone = self._survey()
                    self._cache.drop(gone)
                    self._counts, self._surveyed, self._cost = counts, time.monotonic(), time.thread_time() - started
                if self._queue and is_on_battery():
                    rest = _BATTERY_SECONDS
                elif not self._queue or not self._read_next():
                    rest = 0.5
                self._problem = None
            except Damaged:
                self._cache.path.unlink(missing_ok=True)
                self._counts = None
            except Exception as error:
                self._problem = error if isinstance(error, HubError) else None
                log.warning("Reading attachments failed", exc_info=not self._problem)
                self._counts, rest = None, 30
            self._stopping.wait(rest)

    def _is_survey_due(self) -> bool:
        db, rested = self._archive.db, time.monotonic() - self._surveyed
        if self._counts is not None and rested < _REST_AFTER_A_CHANGE * self._cost:
            return False
        if (version := db.version()) != self._version:
            with db.snapshot() as reader:
                earlier, self._fingerprint, self._version = self._fingerprint, files_fingerprint(reader), version
            if earlier != self._fingerprint:
                return True
        return self._counts is None or rested > max(2, _REST * self._cost)

    def _survey(self) -> tuple[Counter[str], deque[FileRow], set[str]]:
        """The number of files in each state, the files to read, and the names of entries whose files are gone."""
        if (missing := self._engines.missing()) != self._missing:
            self._missing, self._lacked_engine = missing, {}
        known = self._cache.outcomes()
        with self._archive.db.snapshot() as reader:
            rows = file_rows(reader, None)
        counts, queue, gone = Counter[str](), deque[FileRow](), set(known)
        for row in (row for row in rows if row.file_type):
            name = self._cache.seal_of(row).name
            gone.discard(name)
            outcome, tried_size = known.get(name, (None, None))
            state: str | None = outcome
            # A file that was bad while it downloaded gets another try once it has grown.
            if outcome in (None, "bad") and self._size(row) not in (tried_size, None):
                lacks_engine = row.file_type in missing or row.guid in self._lacked_engine
                state = "no_engine" if lacks_engine else "waiting"
                queue += [row] * (not lacks_engine)
            counts[state or "absent"] += 1
        return counts, queue, gone

    def _size(self, row: FileRow) -> int | None:
        return self._archive.source.size(self._archive.folders.path(row.stored_path))

    def _read_next(self) -> bool:
        """False while another process reads."""
        with file_lock(self._cache.path.with_suffix(".lock"), wait=False) as held:
            if held is None:
                return False
            state = self._cache.outcome_of(row := self._queue[0], self._size(row)) or self._read(row)
        self._queue.popleft()
        if self._counts is not None:
            self._counts = self._counts + Counter([state]) - Counter(["waiting"])
        return True

    def _read(self, row: FileRow) -> str:
        from imessage_hub.history.codes.files import codes_in

        size = self._size(row) or 0
        try:
            with self._archive.reading(OWNER) as view:
                file = attachments.by_guid(view, row.guid)
                path = attachments.locate(view, file)
            found = None if file.transcript else self._engines.read(file, path, MOST_CHARACTERS + 1, background=True)
        except Unavailable as error:
            self._lacked_engine[row.guid] = error.message
            return "no_engine"
        except (UnsafeMedia, UnknownMedia):
            self._cache.put(row, "bad", size, None)
            return "bad"
        if found and len(found.text) > MOST_CHARACTERS:
            found.text, found.left_out = found.text[:MOST_CHARACTERS], "Only its start is kept for search."
        entry = Entry(found, sorted(codes_in(found.text)), __version__) if found and found.text.strip() else None
        outcome: Outcome = "cut" if found and found.left_out else "whole"
        if not self._stopping.is_set():
            self._cache.put(row, outcome, size, entry)
        return outcome
