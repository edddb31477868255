"""The one way in which an operation is invoked, whichever surface asks."""

import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from imessage_hub.core import presence
from imessage_hub.core.errors import Forbidden, HubError, ServerGone
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.operations import relay
from imessage_hub.operations.caller import Caller
from imessage_hub.operations.operation import Operation, Progress, R, Run
from imessage_hub.operations.pages import Page

if TYPE_CHECKING:
    from imessage_hub.hub import Hub

_UNAUDITED = "bookkeeping"


class Invoker:
    def __init__(self, settings: Settings, *, long_lived: bool = False) -> None:
        self.settings = settings
        self._long_lived = long_lived
        self._is_server = False
        self._hub: Hub | None = None
        self._building = threading.Lock()

    @classmethod
    def serving(cls, hub: "Hub") -> "Invoker":
        invoker = cls(hub.settings)
        invoker._hub, invoker._is_server = hub, True
        return invoker

    @property
    def hub(self) -> "Hub":
        """Built only when this process has to do the work, so a caller of the server opens nothing."""
        with self._building:
            if self._hub is None:
                from imessage_hub.hub import Hub

                self._hub = Hub(self.settings, long_lived=self._long_lived)
            return self._hub

    def open_archive(self) -> None:
        """Called at the start, so that a wrong path fails at once and a terminal can still ask for the password."""
        if self.settings.archive and not presence.find(self.settings.presence_dir):
            _ = self.hub

    def invoke(
        self,
        operation: Operation[..., R],
        grant: Grant,
        arguments: Mapping[str, Any],
        *,
        label: str | None = None,
        request_id: str | None = None,
        progress: Progress | None = None,
        caller: Caller | None = None,
    ) -> R:
        """`label` is for the audit log."""
        started, label = time.monotonic(), label or operation.tool or operation.name
        result = self._result(operation, grant, arguments, label, request_id, progress)
        if ended := getattr(result, "ended_request", None):
            (caller or Caller()).answered(time.monotonic() - started, partial(self._record_heard, grant, ended))
        return result

    def peek(self, operation: Operation[..., R], grant: Grant, arguments: Mapping[str, Any]) -> R:
        """For a surface that watches on a caller's behalf. It is not audited, and does not count as an answer."""
        return self._result(operation, grant, arguments, _UNAUDITED, None, None)

    def _record_heard(self, grant: Grant, request_id: str, is_heard: bool) -> None:
        from imessage_hub.operations.writing import status

        with suppress(HubError):  # if this cannot be recorded, the worst outcome is that a repeat is held back
            self.peek(status, grant, {"request_id": request_id, "heard": is_heard})

    def _result(
        self,
        operation: Operation[..., R],
        grant: Grant,
        arguments: Mapping[str, Any],
        label: str,
        request_id: str | None,
        progress: Progress | None,
    ) -> R:
        """macOS grants permissions to the service and not to a terminal, so a running server does the work.

        That is decided for each call, so a caller outlives the server's restart.
        """
        offer = operation.offer
        if self.settings.archive and offer.lane == "write":
            raise Forbidden("This is an archive, which can only be read. To write, run on a Mac without --archive.")
        checked = operation.checked(arguments)
        if not self._is_server:
            # A server that reads another chat.db does not count, unless only a server can answer.
            if link := relay.connect(self.settings, on_any_archive=offer.needs_server):
                return relay.ask(link, operation, relay.Question(operation.name, checked, grant, label), progress)
            if offer.needs_server:
                raise ServerGone(
                    "This needs the running server. Start it with `imessage serve`, or `imessage service install`."
                )
        audited = nullcontext(dict[str, object]()) if label == _UNAUDITED else self.hub.audit.action(grant, label)
        with audited as line, Run(self.hub, grant, request_id, progress, line) as run:
            if offer.needs == "read":
                grant.require_read()
            if offer.needs == "write":
                grant.require_write()
                run.audit["dry_run"] = checked["dry_run"]
            if offer.needs == "owner" and not grant.owner:
                raise Forbidden("Only the owner may do this.")
            result = operation.function(run, **checked)
            if isinstance(result, Page) and run.view.readings:
                result.read_as = " ".join(run.view.readings)
            return result

    def close(self) -> None:
        if self._hub:
            self._hub.close()
