"""Whether a caller heard how its send ended. Until it has, the same send again is taken for a retry."""

import threading
from collections.abc import Callable

_PATIENCE = 4
"""After this many seconds a caller may have timed out silently, so a slower answer does not count as heard."""


class Caller:
    """One call. The surface that took it knows when its caller cancels or hangs up, even after the answer."""

    def __init__(self, *, has_left: bool = False) -> None:
        self._has_left = has_left
        self._record: Callable[[bool], object] | None = None
        self._lock = threading.Lock()

    def answered(self, seconds: float, record: Callable[[bool], object]) -> None:
        with self._lock:
            if not self._has_left and seconds < _PATIENCE:
                self._record = record
                record(True)

    def leave(self) -> None:
        with self._lock:
            record, self._record, self._has_left = self._record, None, True
            if record:
                record(False)
