"""Carrying out a change behind the same policy, lock and confirmation as a send."""

import uuid
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from imessage_hub.core.errors import Conflict, HubError, ResultUnknown, SenderUnavailable
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Chat, Handle, Message
from imessage_hub.history.archive import Archive
from imessage_hub.macos import imsg, permissions
from imessage_hub.macos.outcome import DONE, NO_MESSAGES, Outcome
from imessage_hub.macos.window import job as window
from imessage_hub.outbox import recipients
from imessage_hub.outbox.approvals import Approvals, Proposal
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Subject
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.onscreen import chat_job
from imessage_hub.outbox.policy import Policy
from imessage_hub.outbox.request import Request, changing, new_request
from imessage_hub.outbox.turn import wait_for_rows
from imessage_hub.outbox.typing import Typing

_CONFIRM_SECONDS = 5
_OPENING_READS_SECONDS = 1.5


class NoEditRoute(SenderUnavailable):
    def __init__(self, message: str, target: Message) -> None:
        super().__init__(message)
        self.target = target


class Changed(Struct):
    status: Literal["applied", "unchanged", "preview", "queued"]
    chat: Chat
    message: Message | None
    request: Request | None = None


class Changer:
    def __init__(self, archive: Archive, ledger: Ledger, policy: Policy, approvals: Approvals, typing: Typing) -> None:
        self._archive = archive
        self._ledger = ledger
        self._policy = policy
        self._mac = policy.mac
        self._approvals = approvals
        self._typing = typing

    def apply(self, grant: Grant, change: Change, *, dry_run: bool = False, request_id: str | None = None) -> Changed:
        grant.require_write()
        subject = self._checked(grant, change)
        if subject.is_done:
            return Changed("unchanged", subject.chat, subject.message)
        self._require_route(change, subject)
        self._approvals.require_room(grant)
        if dry_run:
            self._policy.check_rate()
            return Changed("preview", subject.chat, subject.message)
        fresh = self._record(grant, change, subject, request_id or str(uuid.uuid4()))
        request = self._ledger.reserve(fresh, None, "", catch_repeats=grant.send == "ask")
        members = subject.chat.members

        def carry_out(now: Grant) -> Changed:
            return self._carry_out(now, change, request.id, members)

        if grant.send != "ask":
            return carry_out(grant)
        if request is fresh:
            about = (subject.message.text or "(an attachment)") if subject.message else None
            proposal = Proposal(
                request.id,
                grant.client,
                request.created,
                change.name,
                subject.chat.title,
                members,
                change.wording,
                about=about,
            )
            self._approvals.hold(grant, proposal, carry_out)
        return Changed("queued", subject.chat, subject.message, request)

    def _checked(self, grant: Grant, change: Change) -> Subject:
        with self._archive.checking(grant) as view:
            subject = change.look(view)
            if not subject.is_done:
                self._policy.require_allowed(grant, recipients.of_chat(subject.chat).recipients)
                change.check(view, subject, self._mac.version)
        return subject

    def _require_route(self, change: Change, subject: Subject) -> bool:
        """Whether imsg's bridge does it, and not the window."""
        if not isinstance(change, Edit) or subject.message is None:
            self._policy.require_accessibility(change.unavailable)
            return False
        if imsg.can_carry(change.wording) and imsg.bridge_is_up(self._mac):
            return True
        if self._policy.accessibility(fresh=True) != "granted":
            why = permissions.cure("accessibility") if self._mac.window else NO_MESSAGES.detail
            raise NoEditRoute(f"{why} (imsg's bridge is the other way to edit, and it is not up.)", subject.message)
        return False

    def _record(self, grant: Grant, change: Change, subject: Subject, request_id: str) -> Request:
        what = f"{change.name}\0{subject.message.guid if subject.message else ''}\0{change.wording}"
        return new_request(
            grant,
            request_id,
            change.name,
            sorted(member.key for member in subject.chat.members),
            subject.chat.guid,
            self._ledger.state.keyed_hash("content", f"{subject.chat.guid}\0{what}".encode()),
        )

    def _carry_out(self, grant: Grant, change: Change, request_id: str, members: tuple[Handle, ...]) -> Changed:
        def is_done() -> bool:
            with self._archive.checking(grant) as view:
                return change.look(view).is_done

        def record(phase: Literal["dispatching", "applied", "ambiguous"], detail: str | None = None) -> None:
            with changing(self._ledger.state, request_id) as request:
                request.phase, request.detail, request.reported = phase, detail, True

        try:
            with self._ledger.turns.take() as lock:
                self._ledger.recover(holding_lock=True)
                # Again, now that it is our turn: a tapback toggles, so acting twice would undo it.
                subject = self._checked(self._approvals.still_granted(grant), change)
                if {member.key for member in subject.chat.members} != {member.key for member in members}:
                    raise Conflict("The conversation's members changed meanwhile, so nothing was done.")
                if not subject.is_done:
                    self._typing.end(lock)
                    # imsg relaunches Messages if its bridge has gone since we looked.
                    bridged = isinstance(change, Edit) and self._require_route(change, subject)
                    record("dispatching")
                    outcome = self._act(change, subject, is_done, lock, bridged=bridged)
                    if outcome.kind == "not_started":
                        raise change.unavailable(outcome.detail)
                    if not wait_for_rows(self._archive.db, _CONFIRM_SECONDS * self._mac.patience, is_done):
                        detail = f"{outcome.detail} chat.db does not show the change. Read it again before retrying."
                        record("ambiguous", detail.strip())
                        raise ResultUnknown(change.name, detail.strip(), request_id)
                record("applied")
        except ResultUnknown:
            raise
        except HubError as error:
            self._ledger.fail(request_id, error.message)
            raise
        return Changed("unchanged" if subject.is_done else "applied", subject.chat, subject.message)

    def _act(
        self, change: Change, subject: Subject, is_done: Callable[[], bool], lock: int, *, bridged: bool
    ) -> Outcome:
        chat, message = subject.chat, subject.message

        def perform(action: str, **details: object) -> Outcome:
            return window.perform(self._mac, chat_job(self._archive, action, chat, message, **details), lock)

        if isinstance(change, MarkRead):
            # Opening the chat may read it already, and the shortcut would then mark it unread.
            opened = perform("open")
            if opened.kind != "done":
                return opened
            read = wait_for_rows(self._archive.db, _OPENING_READS_SECONDS * self._mac.patience, is_done)
            return DONE if read else perform("mark_read")
        assert message
        if isinstance(change, React):
            return perform("react", tapback=change.tapback or change.current(message), add=change.tapback is not None)
        if bridged:
            return imsg.edit(
                self._mac, chat.guid, message.guid, message.parts[0].index if message.parts else 0, change.wording, lock
            )
        return perform(change.name, text=change.wording)
