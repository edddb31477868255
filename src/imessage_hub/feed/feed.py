"""The running feed. One process watches; the others follow its journal, and take over when it exits."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import TYPE_CHECKING

from imessage_hub.core import presence
from imessage_hub.core.errors import HubError
from imessage_hub.core.files import file_lock
from imessage_hub.core.state import State
from imessage_hub.feed.file_events import FileEvents
from imessage_hub.feed.journal import Event, Journal
from imessage_hub.feed.watcher import Watcher
from imessage_hub.history.archive import Archive

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

log = logging.getLogger(__name__)

_TAIL = 1024
_FOLLOW_SECONDS = 0.05
_SHORTEST_PAUSE = 0.001
_PRUNE_SECONDS = 3600


class Feed:
    def __init__(self, archive: Archive, state: State) -> None:
        self.journal = Journal(state)
        self.head = 0
        self.problem: str | None = None
        self.stopping = False
        self._archive = archive
        self._poll_seconds = archive.settings.watch_poll_ms / 1000
        self._tail: deque[Event] = deque(maxlen=_TAIL)
        self._moved = threading.Condition()
        self._listeners: set[Callable[[], object]] = set()
        self._loop: AbstractEventLoop | None = None
        self._started = threading.Event()
        self._thread: threading.Thread | None = None
        self._files: FileEvents | None = None
        self._is_server = False
        self._watcher: Watcher | None = None
        """Only while this process holds the feed's lock. Without one, it follows the journal."""
        self._next_prune = 0.0

    def start(self) -> None:
        """Returns once what arrived while nobody watched is in the journal."""
        with self._moved:
            if self._thread is None:
                self.head = self.journal.head()
                self._files = FileEvents(self._archive.db.path)
                self._thread = threading.Thread(target=self._run, args=(self._files,), name="feed", daemon=True)
                self._thread.start()
        self._started.wait()

    def stop(self) -> None:
        """It holds even before `start`, so that a caller who comes during shutdown cannot leave a watcher running."""
        with self._moved:
            was_stopping, self.stopping = self.stopping, True
        if self._thread and self._files and not was_stopping:
            self._files.interrupt()
            self.announce()
            self._thread.join(1)

    def listen(self, loop: "AbstractEventLoop", wake: Callable[[], object]) -> Callable[[], None]:
        """`wake` is called on the server's loop after each change. Returns the way to stop."""
        self._loop = loop
        self._listeners.add(wake)
        return lambda: self._listeners.discard(wake)

    def recent_after(self, seq: int) -> list[Event] | None:
        """The events after `seq` if they are all still in memory, or else None."""
        with self._moved:
            behind = self.head - seq
            if behind > len(self._tail):
                return None
            return list(islice(reversed(self._tail), max(0, behind)))[::-1]

    def after(self, seq: int) -> list[Event]:
        """Never beyond `head`, so that a reader who is ahead of it knows that the journal was replaced."""
        recent = self.recent_after(seq)
        if recent is not None:
            return recent
        return [event for event in self.journal.after(seq) if event.seq <= self.head]

    def wait(self, seq: int, seconds: float, *, unless: Callable[[], bool] = lambda: False) -> None:
        """Until there is an event after this one. `unless` is asked again at each `announce`."""
        with self._moved:
            self._moved.wait_for(lambda: self.head > seq or self.stopping or unless(), seconds)

    def _run(self, files: FileEvents) -> None:
        try:
            with closing(files):
                self._watch(files)
        finally:
            self._started.set()  # A feed that is stopped before its first step must still let `start` return.

    def _watch(self, files: FileEvents) -> None:
        pause = self._poll_seconds
        with ExitStack() as leadership:
            while not self.stopping:
                try:
                    self._step(leadership)
                    self.problem = None
                except Exception as error:
                    self._resign(leadership)  # another process may have the permission that we lack
                    self._report(error)
                    pause = self._poll_seconds
                self._started.set()
                follows = self._watcher is None and not self.problem
                longest = min(self._poll_seconds, _FOLLOW_SECONDS) if follows else self._poll_seconds
                # The log is written before its commit shows, so look again soon after, and then less often.
                written = files.wait(min(pause, longest, 1 if self._watcher and self._watcher.has_timers else longest))
                pause = _SHORTEST_PAUSE if written else min(2 * pause, longest)
                if self.problem and written:
                    time.sleep(0.05)

    def _report(self, error: Exception) -> None:
        problem = error.message if isinstance(error, HubError) else f"Internal error ({type(error).__name__})."
        if problem != self.problem:
            log.warning("The change feed is waiting. %s", problem, exc_info=not isinstance(error, HubError))
        self.problem = problem
        self.announce()

    def _resign(self, leadership: ExitStack) -> None:
        leadership.close()
        self._watcher = None

    def _another_serves(self) -> bool:
        """The server watches, if there is one: its clients must not depend on some command's settings."""
        server = None if self._is_server else presence.find(self._archive.settings.presence_dir)
        self._is_server |= server is not None and server.pid == os.getpid()
        return server is not None and not self._is_server

    def _step(self, leadership: ExitStack) -> None:
        took_over = False
        if self._another_serves():
            self._resign(leadership)
        elif self._watcher is None:
            if leadership.enter_context(file_lock(self.journal.state.lock_path("feed"), wait=False)) is None:
                self._resign(leadership)
            else:
                self._watcher, took_over = Watcher(self._archive, self.journal), True
        if self._watcher is None or self._watcher.look() or took_over:
            self._follow()
        if self._watcher and time.monotonic() > self._next_prune:
            self._next_prune = time.monotonic() + _PRUNE_SECONDS
            self.journal.prune()

    def _follow(self) -> None:
        head = self.journal.head()
        if head == self.head:
            return
        start = max(self.head if head > self.head else 0, head - _TAIL)
        events = self.journal.after(start, head - start)
        with self._moved:
            if start != self.head:
                self._tail.clear()
            self._tail += events
            self.head = head
        self.announce()

    def announce(self) -> None:
        with self._moved:
            self._moved.notify_all()
        if self._loop and self._listeners:
            with suppress(RuntimeError):  # it has closed
                self._loop.call_soon_threadsafe(lambda: [wake() for wake in self._listeners])
