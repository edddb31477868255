"""`imessage doctor`: what works, what does not, and a live trial of every write."""

import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from imessage_hub import __version__
from imessage_hub.apple import queries
from imessage_hub.cli.context import Json, confirm, hub, print_json, print_table
from imessage_hub.core import presence
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.grant import CLI
from imessage_hub.hub import Hub
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.plan import Draft
from imessage_hub.outbox.request import Request
from imessage_hub.tools import owner
from imessage_hub.tools.health import Check
from imessage_hub.tools.relay import server_or

_PATIENCE_SECONDS = 20


def current_checks() -> list[Check]:
    """With the running server's permissions if there is one, since assistants go through it."""
    return msgspec.json.decode(server_or(hub())(owner.doctor, CLI, {}).text, type=list[Check])


def print_checks(checks: list[Check]) -> None:
    for check in checks:
        print(f"{'ok' if check.ok else 'off' if check.optional else 'FAIL':4}  {check.title}: {check.detail}")


def doctor(
    *,
    live: Annotated[str | None, Parameter(help="Your own address. Tries every write on it, for real.")] = None,
    yes: Annotated[bool, Parameter(help="Do not ask before --live.")] = False,
    json: Json = False,
) -> int:
    """Check each capability and say how to fix it. Prints nothing private."""
    serving = presence.find(hub().settings.presence_dir) is not None
    system = (
        "the simulator"
        if hub().settings.demo
        else f"macOS {platform.mac_ver()[0]}"
        if hub().mac.version
        else platform.system()
    )
    about = f"imessage-hub {__version__}, Python {platform.python_version()}, {system}, {platform.machine()}"
    checks = _Trial(live).run(ask=not yes) if live else current_checks()
    healthy = all(check.ok or check.optional for check in checks)
    if json:
        print_json({"ok": healthy, "about": about, "server_running": serving, "checks": checks})
    elif live:
        print(f"{about}\n")
        print_table(
            ("WRITE", "RESULT", "DETAIL"),
            [(c.title, "ok" if c.ok else "not tried" if c.optional else "FAILED", c.detail) for c in checks],
            "",
        )
    else:
        print(f"{about}\nChecked {'by the running server' if serving else 'by this command; no server is running'}.\n")
        print_checks(checks)
    return 0 if healthy else 1


class _NotTried(Exception):
    pass


class _Trial:
    def __init__(self, typed: str) -> None:
        self.address = hub().allowlist.address(typed)
        with hub().archive.reading(CLI) as view:
            own = {stored_key(address, view.contacts.region) for address in queries.own_addresses(view.reader)}
            if self.address not in own | view.directory.logins:
                raise BadArgument(
                    "--live writes only to you. Give an address that this Mac's Messages is signed in with."
                )
        # The owner's consent admits this one address, for this run.
        self.hub = Hub(msgspec.structs.replace(hub().settings, allowed_recipients=(self.address,)))
        self.first: Request | None = None

    def run(self, *, ask: bool) -> list[Check]:
        if ask and not confirm(
            f"This sends 3 test messages to {self.address}, then reacts, edits and unsends. Go on?", "--yes"
        ):
            raise BadArgument("Nothing was sent.")
        steps: dict[str, Callable[[], str]] = {
            "text": lambda: self._send(Draft(self.address, text=f"imessage-hub test {time.strftime('%X')}")),
            "edit": lambda: self._change(Edit(self._target(), f"imessage-hub test, edited {time.strftime('%X')}")),
            "tapback": lambda: self._change(React(self._target(), "love")),
            "remove tapback": lambda: self._change(React(self._target(), None)),
            "reply": lambda: self._send(Draft(self.address, text="imessage-hub test reply", reply_to=self._target())),
            "unsend": lambda: self._change(Unsend(self._target())),
            "file": self._file,
            "mark read": lambda: self._change(MarkRead(self._chat())),
            "typing": self._typing,
        }
        checks = [self._try(name, step) for name, step in steps.items()]
        return [*checks, Check("new group", "new group", False, "It needs two other people.", optional=True)]

    def _try(self, name: str, step: Callable[[], str]) -> Check:
        started = time.monotonic()
        try:
            return Check(name, name, True, f"{step()} in {time.monotonic() - started:.1f} s")
        except _NotTried as why:
            return Check(name, name, False, str(why), optional=True)
        except HubError as error:
            private = error.message.replace(self.address, "ADDRESS").replace(f"{Path.home()}/", "~/")
            return Check(name, name, False, f"{error.code}: {private}")

    def _sent_first(self) -> Request:
        if self.first is None:
            raise _NotTried("It needs the first text.")
        return self.first

    def _target(self) -> str:
        return self._sent_first().pieces[0].message or ""

    def _chat(self) -> str:
        return self._sent_first().chat or ""

    def _send(self, draft: Draft) -> str:
        outbox = self.hub.outbox
        request, _ = outbox.sender.send(CLI, draft)
        deadline = time.monotonic() + _PATIENCE_SECONDS * self.hub.mac.patience
        while not request.is_settled and time.monotonic() < deadline:
            time.sleep(0.2)
            request = outbox.ledger.poll(CLI, request.id)
        if request.status == "failed" or not request.is_settled:
            raise HubError(f"It ended as {request.status}, {request.correlation}. {request.detail or ''}")
        self.first = self.first or request
        return f"{request.status} via {request.driver}"

    def _file(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "imessage-hub-test.txt")
            path.write_text("A test file from imessage doctor.\n")
            return self._send(Draft(self.address, paths=(str(path),)))

    def _change(self, change: Change) -> str:
        if self.hub.outbox.changer.apply(CLI, change).status == "unchanged":
            raise _NotTried("There was nothing to change.")
        return "confirmed in chat.db"

    def _typing(self) -> str:
        self.hub.outbox.typing.start(CLI, self._chat())
        self.hub.outbox.typing.stop(CLI, self._chat())
        return "set and cleared"
