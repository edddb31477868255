"""Writes that wait for the owner. Their text is in this process's memory and nowhere else."""

import threading
from collections.abc import Callable
from typing import Literal

from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, DisallowedRecipient, HubError, RateLimited, Unavailable, UnknownRequest
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.model import Handle
from imessage_hub.core.request import APPROVAL_WAIT, Request, changing, plain_lines, text_hash
from imessage_hub.outbox.changes import Edit
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.files import File
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.plan import SENDS, Plan, checked_text
from imessage_hub.outbox.policy import REVOKED, Approval, Policy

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
    service: str = ""
    chat_id: int | None = None
    is_group: bool = False
    target_id: int | None = None

    @property
    def is_send(self) -> bool:
        return self.action in SENDS

    @property
    def can_be_corrected(self) -> bool:
        return bool(self.text) and (self.is_send or self.action == "edit")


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
        self.announce: Callable[[str], object] = lambda request_id: None
        self.corrections: dict[str, str] = {}
        """The latest texts that the owner sent instead, by request."""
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
        if self.console_url and request.phase == "queued":
            return f"{self.console_url}/approvals/{request.proposal or request.id}"
        return None

    def hold(self, grant: Grant, plans: dict[str, Plan], go_on: Callable[[str, Plan, Approval], object]) -> None:
        request_id = next(iter(plans))
        proposal = _proposal(request_id, grant.client, clock.now(), plans)
        with self._lock:
            self._waiting[request_id] = _Held(proposal, grant, plans, go_on)
        self.announce(request_id)

    def waiting(self) -> list[Proposal]:
        """First drops those that have waited too long, and those whose client was revoked."""
        with self._lock:
            revoked = set(filter(self._policy.clients.is_revoked, {held.grant for held in self._waiting.values()}))
            dropped = [one for held in self._waiting.values() if held.grant in revoked for one in held.plans]
            for key, held in list(self._waiting.items()):
                if held.grant in revoked or clock.now() - held.proposal.created >= APPROVAL_WAIT:
                    del self._waiting[key]
            for request_id in dropped:
                self._ledger.fail(request_id, REVOKED)
            return [held.proposal for held in self._waiting.values()]

    def get(self, request_id: str) -> Proposal:
        for proposal in self.waiting():
            if proposal.id == request_id:
                return proposal
        raise self._gone(request_id)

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
                if held.plans:
                    held.proposal = _proposal(proposal_id, held.proposal.client, held.proposal.created, held.plans)
                else:
                    del self._waiting[proposal_id]

    def approve(self, request_id: str, admit: Admit | None = None, text: str | None = None) -> Request:
        """A recipient who is not on the allowlist needs `admit`; without it the request goes on waiting.

        For a message to several people, it returns a request that failed or is unknown, if there is one."""
        allowlist, proposal = self._policy.allowlist, self.get(request_id)
        text = _correction(proposal, text)
        unlisted = frozenset(person.key for person in allowlist.unlisted(proposal.recipients))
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
                    if text:  # `content` keeps the old text's hash, so that the client's retry is still recognised.
                        request.is_corrected = True
                        for piece in request.pieces[:1]:
                            piece.hash = text_hash(self._ledger.state, text)
                if text:
                    self.corrections = dict([*self.corrections.items()][-_MAX_WAITING:]) | {one: text}
                    assert isinstance(plan.write, Draft | Edit)
                    plan = structs.replace(plan, write=structs.replace(plan.write, text=text), text=text)
                if admit == "always":
                    for key in unlisted:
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
            if request_id in self._waiting:
                return self._waiting.pop(request_id)
        raise self._gone(request_id)

    def _gone(self, request_id: str) -> UnknownRequest:
        ended = self._ledger.poll(OWNER, request_id)
        return UnknownRequest(f"This request no longer waits: it is {ended.status}. {ended.detail or ''}".strip())


def _proposal(request_id: str, client: str, created: int, plans: dict[str, Plan]) -> Proposal:
    plan, label = next(iter(plans.values())), ", ".join(one.label for one in plans.values())
    recipients = tuple(person for one in plans.values() for person in one.recipients)
    about = (plan.target.text or "(an attachment)") if plan.target else None
    proposal = Proposal(request_id, client, created, plan.action, label, recipients, plan.text, plan.files, about)
    proposal.is_separate, proposal.due, proposal.unless_reply = len(plans) > 1, plan.due, plan.unless_reply
    proposal.service = " and ".join(dict.fromkeys(one.service for one in plans.values()))
    proposal.target_id = plan.target.id if plan.target else None
    proposal.chat_id, proposal.is_group = (plan.chat.id, plan.chat.is_group) if plan.chat else (None, False)
    return proposal


def _correction(proposal: Proposal, typed: str | None) -> str | None:
    """The owner's new text, or None if it is unchanged. Line ends do not count, since a browser rewrites them."""
    if typed is None or (text := checked_text(plain_lines(typed))) == plain_lines(proposal.text):
        return None
    if not text or not proposal.can_be_corrected:
        raise BadContent("Only a text can be corrected, and not to an empty one.", "text")
    return text
