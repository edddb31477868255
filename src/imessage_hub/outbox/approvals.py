"""Writes that wait for the owner. Their text is in this process's memory and nowhere else."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.errors import DisallowedRecipient, HubError, RateLimited, Unavailable, UnknownRequest
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.model import Handle
from imessage_hub.core.request import APPROVAL_WAIT, Request, changing
from imessage_hub.macos import applescript
from imessage_hub.outbox.files import File
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.plan import Plan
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
    is_separate: bool = False
    """Each recipient gets it alone."""
    due: int = 0
    unless_reply: bool = False


class _Held(Struct):
    proposal: Proposal
    grant: Grant
    plans: dict[str, Plan]
    """By the ids of their requests."""
    go_on: Callable[[str, Plan, Approval], object]


class Approvals:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self.console_url: str | None = None
        """Set by the server, without which nothing can wait."""
        self._ledger = ledger
        self._policy = policy
        self._lock = threading.Lock()
        self._waiting: dict[str, _Held] = {}

    def require_room(self, grant: Grant) -> None:
        if grant.send != "ask":
            return
        if self.console_url is None:
            raise Unavailable("This client's writes need the owner's approval, and so a running `imessage serve`.")
        if sum(proposal.client == grant.client for proposal in self.waiting()) >= _MAX_WAITING:
            raise RateLimited(f"{_MAX_WAITING} of this client's requests already wait for the owner.", 60)

    def url(self, request: Request) -> str | None:
        return (
            f"{self.console_url}/approvals/{request.proposal or request.id}"
            if self.console_url and request.phase == "queued"
            else None
        )

    def hold(self, grant: Grant, plans: dict[str, Plan], go_on: Callable[[str, Plan, Approval], object]) -> None:
        request_id, plan = next(iter(plans.items()))
        label = ", ".join(one.label for one in plans.values())
        recipients = tuple(person for one in plans.values() for person in one.recipients)
        about = (plan.target.text or "(an attachment)") if plan.target else None
        shown = (
            plan.action,
            label,
            recipients,
            plan.text,
            plan.files,
            about,
            len(plans) > 1,
            plan.due,
            plan.unless_reply,
        )
        with self._lock:
            self._waiting[request_id] = _Held(
                Proposal(request_id, grant.client, clock.now(), *shown), grant, plans, go_on
            )
        threading.Thread(target=self._notify, daemon=True).start()

    def _notify(self) -> None:
        with suppress(OSError):  # macOS stores notifications, so this one names nobody and quotes nothing
            applescript.notify(self._policy.mac, "imessage-hub", "A message waits for you. Run: imessage approve")

    def waiting(self) -> list[Proposal]:
        with self._lock:
            oldest = clock.now() - APPROVAL_WAIT
            self._waiting = {key: entry for key, entry in self._waiting.items() if entry.proposal.created > oldest}
            return [held.proposal for held in self._waiting.values()]

    def get(self, request_id: str) -> Proposal:
        proposal = next((proposal for proposal in self.waiting() if proposal.id == request_id), None)
        if proposal is None:
            raise _gone()
        return proposal

    def refuse(self, request_id: str) -> Request:
        for one in self._take(request_id).plans:
            with changing(self._ledger.state, one) as request:
                if request.phase == "queued":
                    request.move("failed", "The owner refused it, so nothing was sent.")
                    request.is_refused = True
        return request

    def withdraw(self, request: Request) -> None:
        with self._lock:
            if held := self._waiting.get(proposal_id := request.proposal or request.id):
                held.plans.pop(request.id, None)
                people = tuple(person for plan in held.plans.values() for person in plan.recipients)
                held.proposal = structs.replace(held.proposal, recipients=people)
                if not people:
                    del self._waiting[proposal_id]

    def approve(self, request_id: str, admit: Admit | None = None) -> Request:
        """An unlisted recipient needs `admit`; without it the request waits on. Of several, returns the worst."""
        allowlist = self._policy.allowlist
        unlisted = frozenset(person.key for person in allowlist.unlisted(self.get(request_id).recipients))
        if admit is None and unlisted:
            raise DisallowedRecipient(
                "A recipient is not on the allowlist. Admit them once or always (--admit), or refuse."
            )
        held, approval = self._take(request_id), Approval(unlisted if admit == "once" else frozenset())
        for one, plan in held.plans.items():
            try:
                self._policy.require_still_granted(held.grant)
                with changing(self._ledger.state, one) as request:
                    request.move("reserved")
                for key in unlisted if admit == "always" else ():
                    allowlist.add(key)
                held.go_on(one, plan, approval)
            except HubError as error:
                if self._ledger.poll(OWNER, one).phase in ("queued", "reserved"):
                    self._ledger.fail(one, error.message)
        ended = [self._ledger.poll(OWNER, one) for one in held.plans]
        return next((one for one in ended if one.status in ("failed", "result_unknown")), ended[0])

    def _take(self, request_id: str) -> _Held:
        self.waiting()
        with self._lock:
            if request_id not in self._waiting:
                raise _gone()
            return self._waiting.pop(request_id)


def _gone() -> UnknownRequest:
    return UnknownRequest("Nothing waits under this id. It was decided already, or it expired.")
