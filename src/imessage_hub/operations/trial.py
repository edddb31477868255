"""Trying every kind of write for real, on the owner's own address."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from imessage_hub.apple import queries
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.request import Request
from imessage_hub.history import naming
from imessage_hub.operations.health import Check
from imessage_hub.operations.operation import Run, operation
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.policy import Approval

_PATIENCE_SECONDS = 20


@operation(needs="owner", lane="write")
def trial(run: Run, address: str) -> list[Check]:
    """Send three test messages to your own address, then react, edit and unsend."""
    key, view = run.hub.allowlist.address(address), run.view
    own = {stored_key(found, view.contacts.region) for found in queries.own_addresses(view.reader)}
    if key not in own | view.directory.tables.logins:
        raise BadArgument("--live writes only to you. Give an address that this Mac's Messages is signed in with.")
    run.end_snapshot()
    return _Trial(run, key).checks()


class _NotTried(Exception):
    pass


class _Trial:
    def __init__(self, run: Run, address: str) -> None:
        self._run = run
        self._outbox = run.hub.outbox
        self._address = address
        self._approval = Approval(frozenset([address]))  # asking for the trial admits this one address
        self._first: Request | None = None

    def checks(self) -> list[Check]:
        address = self._address
        steps: dict[str, Callable[[], str]] = {
            "text": lambda: self._send(Draft(address, text=f"imessage-hub test {time.strftime('%X')}")),
            "edit": lambda: self._change(Edit(self._target(), f"imessage-hub test, edited {time.strftime('%X')}")),
            "tapback": lambda: self._change(React(self._target(), "love")),
            "remove tapback": lambda: self._change(React(self._target(), None)),
            "reply": lambda: self._send(Draft(address, text="imessage-hub test reply", reply_to=self._target())),
            "unsend": lambda: self._change(Unsend(self._target())),
            "file": self._file,
            "mark read": lambda: self._change(MarkRead(self._sent_first().chat or "")),
            "typing": self._typing,
        }
        checks: list[Check] = []
        for name, step in steps.items():
            self._run.progress(len(checks), len(steps))
            checks.append(self._try(name, step))
        return [*checks, Check("new group", "new group", False, "It needs two other people.", optional=True)]

    def _try(self, name: str, step: Callable[[], str]) -> Check:
        started = time.monotonic()
        try:
            return Check(name, name, True, f"{step()} in {time.monotonic() - started:.1f} s")
        except _NotTried as why:
            return Check(name, name, False, str(why), optional=True)
        except HubError as error:
            private = error.message.replace(self._address, "ADDRESS").replace(f"{Path.home()}/", "~/")
            return Check(name, name, False, f"{error.code}: {private}")

    def _sent_first(self) -> Request:
        if self._first is None:
            raise _NotTried("It needs the first text.")
        return self._first

    def _target(self) -> str:
        return self._sent_first().pieces[0].message or ""

    def _send(self, draft: Draft) -> str:
        request = self._outbox.pipeline.submit(self._run.grant, draft, approval=self._approval).request
        assert request
        deadline = time.monotonic() + _PATIENCE_SECONDS * self._run.hub.mac.patience
        while not request.is_settled and time.monotonic() < deadline:
            time.sleep(0.2)
            request = self._outbox.ledger.poll(self._run.grant, request.id)
        if request.status == "failed" or not request.is_settled:
            raise HubError(f"It ended as {request.status}, {request.correlation}. {request.detail or ''}")
        self._first = self._first or request
        return f"{request.status} via {request.driver}"

    def _file(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "imessage-hub-test.txt")
            path.write_text("A test file from imessage doctor.\n")
            return self._send(Draft(self._address, paths=(str(path),)))

    def _change(self, change: Change) -> str:
        plan = self._outbox.pipeline.submit(self._run.grant, change, approval=self._approval).plan
        if plan and plan.is_done:
            raise _NotTried("There was nothing to change.")
        return "confirmed in chat.db"

    def _typing(self) -> str:
        chat = naming.by_id(self._run.view, self._sent_first().chat or "")
        self._run.end_snapshot()
        self._outbox.typing.start(self._run.grant, chat, self._approval)
        self._outbox.typing.stop(chat)
        return "set and cleared"
