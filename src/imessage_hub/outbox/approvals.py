"""Writes that wait for the owner. Their text is in this process's memory and nowhere else."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import DisallowedRecipient, HubError, RateLimited, Unavailable, UnknownRequest
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.model import Handle
from imessage_hub.core.request import APPROVAL_WAIT, Request, changing
from imessage_hub.macos import applescript
from imessage_hub.outbox.files import File
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.policy import Approval, Policy

Admit = Literal["once", "always"]
_MAX_WAITING = 100


class Proposal(Struct):
    """Exactly what the owner is asked to approve."""

    id: str
    client: str
    created: int
    action: str
    conversation: str
    recipients: tuple[Handle, ...]
    text: str = ""
    files: list[File] = []
    about: str | None = None
    """The message that it answers, reacts to or changes."""


class Approvals:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self.console_url: str | None = None
        """Set by the server, without which nothing can wait."""
        self._ledger = ledger
        self._policy = policy
        self._lock = threading.Lock()
        self._waiting: dict[str, tuple[Proposal, Grant, Callable[[Approval], object]]] = {}

    def require_room(self, grant: Grant) -> None:
        if grant.send != "ask":
            return
        if self.console_url is None:
            raise Unavailable("This client's writes need the owner's approval, and so a running `imessage serve`.")
        if sum(proposal.client == grant.client for proposal in self.waiting()) >= _MAX_WAITING:
            raise RateLimited(f"{_MAX_WAITING} of this client's requests already wait for the owner.", 60)

    def url(self, request: Request) -> str | None:
        return f"{self.console_url}/approvals/{request.id}" if self.console_url and request.phase == "queued" else None

    def hold(self, grant: Grant, proposal: Proposal, proceed: Callable[[Approval], object]) -> None:
        with self._lock:
            self._waiting[proposal.id] = proposal, grant, proceed
        threading.Thread(target=self._notify, daemon=True).start()

    def _notify(self) -> None:
        with suppress(OSError):  # macOS stores notifications, so this one names nobody and quotes nothing
            applescript.notify(self._policy.mac, "imessage-hub", "A message waits for you. Run: imessage approve")

    def waiting(self) -> list[Proposal]:
        with self._lock:
            oldest = clock.now() - APPROVAL_WAIT
            self._waiting = {key: entry for key, entry in self._waiting.items() if entry[0].created > oldest}
            return [proposal for proposal, _, _ in self._waiting.values()]

    def get(self, request_id: str) -> Proposal:
        proposal = next((proposal for proposal in self.waiting() if proposal.id == request_id), None)
        if proposal is None:
            raise _gone()
        return proposal

    def refuse(self, request_id: str) -> Request:
        self._take(request_id)
        return self._ledger.fail(request_id, "The owner refused it, so nothing was sent.")

    def approve(self, request_id: str, admit: Admit | None = None) -> Request:
        """An unlisted recipient needs `admit`; without it the request goes on waiting."""
        allowlist = self._policy.allowlist
        unlisted = frozenset(person.key for person in allowlist.unlisted(self.get(request_id).recipients))
        if admit is None and unlisted:
            raise DisallowedRecipient(
                "A recipient is not on the allowlist. Admit them once or always (--admit), or refuse."
            )
        _, grant, proceed = self._take(request_id)
        try:
            self._policy.require_still_granted(grant)
            with changing(self._ledger.state, request_id) as request:
                request.move("reserved")
            for key in unlisted if admit == "always" else ():
                allowlist.add(key)
            proceed(Approval(unlisted if admit == "once" else frozenset()))
        except HubError as error:
            if self._ledger.poll(OWNER, request_id).phase in ("queued", "reserved"):
                self._ledger.fail(request_id, error.message)
        return self._ledger.poll(OWNER, request_id)

    def _take(self, request_id: str) -> tuple[Proposal, Grant, Callable[[Approval], object]]:
        self.waiting()
        with self._lock:
            if request_id not in self._waiting:
                raise _gone()
            return self._waiting.pop(request_id)


def _gone() -> UnknownRequest:
    return UnknownRequest("Nothing waits under this id. It was decided already, or it expired.")
