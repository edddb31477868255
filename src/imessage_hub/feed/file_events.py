"""Waking when Messages writes its log. Only a hint: events get dropped, so the caller polls as well.

Only the folder and the -wal file are opened. Closing a descriptor on chat.db or its -shm file would
drop this process's SQLite locks.
"""

import os
import selectors
import sys
import threading
from contextlib import suppress
from pathlib import Path

if sys.platform == "darwin":
    import select

    _NOTES = select.KQ_NOTE_WRITE | select.KQ_NOTE_EXTEND | select.KQ_NOTE_DELETE | select.KQ_NOTE_RENAME
    _FLAGS = select.KQ_EV_ADD | select.KQ_EV_CLEAR

    class _Source:
        """kqueue, because FSEvents misses writes to a file that stays open."""

        def __init__(self) -> None:
            self._queue = select.kqueue()
            self._open: dict[Path, int] = {}

        def fileno(self) -> int:
            return self._queue.fileno()

        def arm(self, database: Path) -> None:
            for path in (database.parent, database.with_name(database.name + "-wal")):
                with suppress(OSError):
                    if path in self._open and os.fstat(self._open[path]).st_ino != path.stat().st_ino:
                        os.close(self._open.pop(path))
                    if path not in self._open:
                        self._open[path] = os.open(path, os.O_EVTONLY)
                        event = select.kevent(self._open[path], select.KQ_FILTER_VNODE, _FLAGS, _NOTES)
                        self._queue.control([event], 0)

        def drain(self) -> None:
            self._queue.control(None, 64, 0)

        def close(self) -> None:
            for descriptor in self._open.values():
                os.close(descriptor)
            self._queue.close()

else:
    from inotify_simple import INotify, flags

    class _Source:
        def __init__(self) -> None:
            self._inotify = INotify()

        def fileno(self) -> int:
            return int(self._inotify.fileno())

        def arm(self, database: Path) -> None:
            with suppress(OSError):
                self._inotify.add_watch(database.parent, flags.MODIFY | flags.CREATE | flags.MOVED_TO)

        def drain(self) -> None:
            self._inotify.read(timeout=0)

        def close(self) -> None:
            self._inotify.close()


class FileEvents:
    """One thread waits and closes. Any thread may interrupt, at any time."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._interrupted, self._interrupt = os.pipe()
        self._pipe_lock = threading.Lock()
        self._closed = False
        try:
            self._source: _Source | None = _Source()
        except OSError:  # the system has no more watches to give
            self._source = None
        self._selector = selectors.DefaultSelector()  # macOS's own poll() does not take a kqueue
        self._selector.register(self._interrupted, selectors.EVENT_READ)
        if self._source:
            self._selector.register(self._source, selectors.EVENT_READ)

    def wait(self, seconds: float) -> bool:
        """Whether something was written."""
        if self._source:
            self._source.arm(self._database)
        written = bool(self._selector.select(seconds))
        if written and self._source:
            self._source.drain()
        return written

    def interrupt(self) -> None:
        with self._pipe_lock:
            if not self._closed:  # Once the pipe is closed, its number may belong to another file.
                os.write(self._interrupt, b".")

    def close(self) -> None:
        with self._pipe_lock:
            self._closed = True
        self._selector.close()
        os.close(self._interrupt)
        os.close(self._interrupted)
        if self._source:
            self._source.close()
