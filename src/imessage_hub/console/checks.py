"""The doctor's checks for a page that refreshes each second. Some start a process, so they run in a thread."""

import threading
import time

from imessage_hub.hub import Hub
from imessage_hub.operations.health import Check, examine

_ALL_SECONDS, _PROGRESS_SECONDS = 30, 5
_FIRST_WAIT = 0.03


class RecentChecks:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._checks: dict[str, Check] = {}
        self._all_due = self._progress_due = 0.0
        self._running = threading.Lock()

    def current(self) -> list[Check]:
        """Empty until the first round ends. The allowlist is left out, since the page shows the list itself."""
        if time.monotonic() >= self._progress_due and self._running.acquire(blocking=False):
            thread = threading.Thread(target=self._renew, name="console-checks", daemon=True)
            thread.start()
            thread.join(0 if self._checks else _FIRST_WAIT)
        return [check for check in self._checks.values() if check.name != "allowlist"]

    def _renew(self) -> None:
        try:
            is_whole = time.monotonic() >= self._all_due
            if is_whole:
                self._all_due = time.monotonic() + _ALL_SECONDS
            found = examine(self._hub, None if is_whole else "files")
            self._checks = self._checks | {check.name: check for check in found}
        finally:
            self._progress_due = time.monotonic() + _PROGRESS_SECONDS
            self._running.release()
