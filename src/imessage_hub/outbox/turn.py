"""The one lock behind every write: first come, first served in a process, and exclusive across them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from imessage_hub.apple.chatdb import ChatDB
from imessage_hub.core.errors import DatabaseUnavailable, SenderUnavailable
from imessage_hub.core.files import file_lock

_LONGEST_WAIT = 240
_LOOK_EVERY = 0.002


class Turns:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._queue: deque[object] = deque()
        self._moved = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[int]:
        """Yields the lock's descriptor. A driver's child inherits it, so the lock stays held if we crash."""
        ticket = object()
        deadline = time.monotonic() + _LONGEST_WAIT
        try:
            with self._moved:
                self._queue.append(ticket)
                first = self._moved.wait_for(lambda: self._queue[0] is ticket, _LONGEST_WAIT)
            while first and time.monotonic() < deadline:
                with file_lock(self.path, wait=False) as lock:
                    if lock is not None:
                        yield lock
                        return
                time.sleep(5 * _LOOK_EVERY)
            raise SenderUnavailable("An earlier write still occupies Messages, so this one was not started.")
        finally:
            with self._moved:
                self._queue.remove(ticket)
                self._moved.notify_all()


def wait_for_rows(db: ChatDB, seconds: float, arrived: Callable[[], bool]) -> bool:
    """Calls `arrived` after each commit until it is true or the time is up. Database errors are waited out."""
    deadline = time.monotonic() + seconds
    seen = None
    while True:
        try:
            if (version := db.version()) != seen:
                if arrived():
                    return True
                seen = version
        except DatabaseUnavailable:
            time.sleep(0.05)
        if time.monotonic() >= deadline:
            return False
        time.sleep(_LOOK_EVERY)
