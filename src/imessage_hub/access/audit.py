"""The audit log: who did what and when, as JSON lines. Never a message, a search word or a secret."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.errors import HubError
from imessage_hub.core.files import file_lock, open_private
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings

log = logging.getLogger(__name__)
_MAX_BYTES = 10 << 20
_KEPT = 5
_repeating = ContextVar("repeating", default=False)


class Audit:
    def __init__(self, settings: Settings) -> None:
        self.enabled = settings.audit
        self.path = settings.state_dir / "logs/audit.log"

    @contextmanager
    def action(self, grant: Grant, tool: str) -> Iterator[dict[str, object]]:
        """The caller adds `target` once it is resolved. What was typed may be anything, so it is never logged."""
        line: dict[str, object] = {"client_id": grant.client, "tool": tool, "status": "success"}
        started = time.monotonic()
        try:
            yield line
        except Exception as error:
            line.update(status="error", error_message=error.code if isinstance(error, HubError) else HubError.code)
            raise
        finally:
            self.write(line, started)

    @contextmanager
    def repeating(self, is_repeat: bool) -> Iterator[None]:
        """A page that refreshes itself repeats reads that are in the log already, so they are left out."""
        token = _repeating.set(is_repeat)
        try:
            yield
        finally:
            _repeating.reset(token)

    def write(self, line: dict[str, object], started: float) -> None:
        if not self.enabled or not line or _repeating.get():
            return
        duration = round((time.monotonic() - started) * 1000)
        whole = {"timestamp": clock.utc_iso(clock.now()), **line, "duration_ms": duration}
        encoded = msgspec.json.encode({key: value for key, value in whole.items() if value is not None})
        try:
            # Several processes append and rotate, which logging's own handlers cannot do safely.
            with file_lock(self.path.with_name(".audit.lock")):
                if self.path.exists() and self.path.stat().st_size > _MAX_BYTES:
                    self._rotate()
                with os.fdopen(open_private(self.path, os.O_WRONLY | os.O_APPEND), "ab") as file:
                    file.write(encoded + b"\n")
        except OSError as error:
            log.error("Cannot write the audit log %s (%s)", self.path, error.strerror)

    def _rotate(self) -> None:
        names = [self.path, *(self.path.with_name(f"audit.log.{number}") for number in range(1, _KEPT + 1))]
        for newer, older in reversed(list(pairwise(names))):
            if newer.exists():
                newer.replace(older)
