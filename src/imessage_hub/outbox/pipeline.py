"""The one way of every write: plan, record, wait, check again, dispatch once, confirm.

`core.request.TRANSITIONS` is the table of the states that a request goes through here.
"""

import os
import secrets
import threading
import uuid
from contextlib import suppress

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.errors import (
    BadArgument,
    HubError,
    MessagesUnavailable,
    ResultUnknown,
    SenderUnavailable,
    StateUnavailable,
)
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.request import Piece, Request, changing, text_hash
from imessage_hub.history.archive import Archive
from imessage_hub.macos import permissions
from imessage_hub.macos.outcome import Outcome
from imessage_hub.outbox import drivers, files
from imessage_hub.outbox.approvals import Approvals, Proposal
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.ledger import Ledger, key_hash
from imessage_hub.outbox.matching import AFTER_AN_ERROR
from imessage_hub.outbox.plan import Plan, Planner, Write
from imessage_hub.outbox.policy import Approval, Policy
from imessage_hub.outbox.turn import wait_for_rows
from imessage_hub.outbox.typing import Typing

_SEND_SECONDS, _CHANGE_SECONDS = 3, 5
"""How long a caller waits for chat.db to show the write."""
_PREVIEW_LIFETIME = 10 * clock.MINUTE
_MAX_PREVIEWS = 200


class Submission(Struct):
    plan: Plan | None
    """None when an idempotency key brought back an earlier request."""
    request: Request | None
    """None when chat.db showed the change before anything was recorded."""
    is_repeat: bool = False


class _Previewed(Struct):
    plan: Plan
    principal: str
    expires: int


class Pipeline:
    def __init__(
        self, archive: Archive, ledger: Ledger, policy: Policy, planner: Planner, approvals: Approvals, typing: Typing
    ) -> None:
        self._archive = archive
        self._ledger = ledger
        self._state = ledger.state
        self._policy = policy
        self._planner = planner
        self._approvals = approvals
        self._typing = typing
        self._previews: dict[str, _Previewed] = {}
        self._previews_lock = threading.Lock()

    def preview(self, grant: Grant, write: Write | str) -> tuple[Plan, str | None]:
        """Every check, and for a send a token that sends exactly this. A token given here stays unused."""
        plan = self._plan(grant, write, None, use_token=False)
        if not plan.is_done and _is_capped(grant, plan):
            self._policy.check_rate()
        if plan.route in ("chat", "address") and permissions.check(self._policy.mac, "automation") == "not_granted":
            raise SenderUnavailable(permissions.cure("automation"))
        if isinstance(write, str) or not plan.is_send:
            return plan, write if isinstance(write, str) else None
        token, previewed = (
            f"cf_{secrets.token_hex(8)}",
            _Previewed(plan, grant.principal, clock.now() + _PREVIEW_LIFETIME),
        )
        with self._previews_lock:
            kept = [entry for entry in self._previews.items() if entry[1].expires > clock.now()][-_MAX_PREVIEWS:]
            self._previews = dict([*kept, (token, previewed)])
        return plan, token

    def last_twin(self, grant: Grant, plan: Plan) -> Request | None:
        twin = self._ledger.last_twin(self._record(grant, plan, ""))
        return twin and self._ledger.poll(grant, twin.id)

    def submit(
        self,
        grant: Grant,
        write: Write | str,
        *,
        key: str | None = None,
        request_id: str | None = None,
        catch_repeats: bool = False,
        approval: Approval | None = None,
    ) -> Submission:
        """Takes a write or a preview's token.

        With `catch_repeats`, a twin whose end the caller never heard stands in for a write without a key.
        """
        catch_repeats = catch_repeats and not isinstance(write, str)
        hashed = key_hash(key)
        asked = write.encode() if isinstance(write, str) else write.fingerprint() if isinstance(write, Draft) else b""
        fingerprint = self._state.keyed_hash("request", asked)
        if hashed and (earlier := self._ledger.replay(grant, hashed, fingerprint)):
            done = Submission(None, earlier, is_repeat=True)
        elif (plan := self._plan(grant, write, approval, use_token=True)).is_done:
            done = Submission(plan, None)
        else:
            fresh = self._record(grant, plan, request_id or str(uuid.uuid4()))
            request = self._ledger.reserve(
                fresh, hashed, fingerprint, catch_repeats=catch_repeats, is_capped=_is_capped(grant, plan)
            )
            done = Submission(plan, request, is_repeat=request is not fresh)
            if request is fresh and grant.send == "ask":
                self._hold(grant, request, plan)
            elif request is fresh:
                done = self._carry_out(grant, request.id, plan, approval)
        return done

    def _plan(self, grant: Grant, write: Write | str, approval: Approval | None, *, use_token: bool) -> Plan:
        if isinstance(write, str):
            plan = self._planner.again(grant, self._previewed(grant, write, use=use_token), approval)
        else:
            plan = self._planner.plan(grant, write, approval)
        if not plan.is_done:
            self._approvals.require_room(grant)
        return plan

    def _previewed(self, grant: Grant, token: str, *, use: bool) -> Plan:
        with self._previews_lock:
            found = self._previews.get(token)
            if found is None or found.principal != grant.principal or found.expires < clock.now():
                raise BadArgument(
                    "This confirm_token is unknown, used or expired, and this call sent nothing. "
                    "If it was used, do not send again; otherwise preview again with dry_run.",
                    "confirm_token",
                )
            return (self._previews.pop(token) if use else found).plan

    def _record(self, grant: Grant, plan: Plan, request_id: str) -> Request:
        request = Request(
            request_id,
            grant.principal,
            grant.client,
            clock.now(),
            os.getpid(),
            "queued" if grant.send == "ask" else "reserved",
            plan.action,
            sorted(recipient.key for recipient in plan.recipients),
            plan.chat.guid if plan.chat and plan.route != "address" else None,
            self._state.keyed_hash("content", plan.signature()),
        )
        if plan.is_send:
            request.pieces = [Piece(text_hash(self._state, plan.text))] if plan.text else []
            request.pieces += [Piece(text_hash(self._state, f.name), f.id, f.mime_type, f.size) for f in plan.files]
            request.thread_root = (plan.target.thread_root or plan.target.guid) if plan.target else None
            request.service, request.staged = plan.service, bool(plan.files)
        return request

    def _hold(self, grant: Grant, request: Request, plan: Plan) -> None:
        about = (plan.target.text or "(an attachment)") if plan.target else None
        shown = (plan.action, plan.label, plan.recipients, plan.text, plan.files, about)
        proposal = Proposal(request.id, grant.client, request.created, *shown)
        self._approvals.hold(grant, proposal, lambda approval: self._carry_out(grant, request.id, plan, approval))

    def _carry_out(self, grant: Grant, request_id: str, plan: Plan, approval: Approval | None) -> Submission:
        began = False
        try:
            with self._ledger.turns.take() as lock:
                self._ledger.recover(holding_lock=True)
                self._typing.end(lock)
                plan = self._planner.again(grant, plan, approval)
                if plan.is_done:  # a tapback toggles, so acting twice would undo it
                    with changing(self._state, request_id) as request:
                        request.move("applied")
                    return Submission(plan, request)
                staged = files.stage(self._archive.settings, request_id, plan.files)
                driver = drivers.driver_for(self._archive, self._policy.mac, plan, staged)
                self._checkpoint(request_id, driver.name, plan)
                began = True
                request = self._conclude(request_id, plan, driver.act(lock))
                if request.may_fall_back:
                    self._retry_as_sms(request, plan, lock)
                    with changing(self._state, request_id) as request:
                        request.may_fall_back = False
                return Submission(plan, request)
        except Exception as error:
            if began and isinstance(error, StateUnavailable):
                raise _unknown(plan, f"The result could not be recorded. {error.message}", request_id) from error
            if began:
                raise
            if not isinstance(error, HubError | OSError):
                self._ledger.fail(request_id, "An internal error stopped this request, and nothing was sent.")
                raise
            staging = f"The file could not be staged ({getattr(error, 'strerror', '')})."
            refusal = error if isinstance(error, HubError) else SenderUnavailable(staging)
            refusal.request_id = request_id
            self._ledger.fail(request_id, refusal.message)
            raise refusal from None

    def _checkpoint(self, request_id: str, driver: str, plan: Plan, *, as_sms: bool = False) -> None:
        """The one durable write of a request: once it is on disk, no crash can lead to a second dispatch."""
        self._ledger.settle()
        with self._archive.reading(OWNER) as view:
            checkpoint, database = queries.highest_id(view.reader), view.reader.identity
        with changing(self._state, request_id, durable=True) as request:
            request.move("dispatching")
            is_new_chat = plan.route == "address" or plan.action == "group"
            request.driver, request.account = driver, plan.account if is_new_chat and not as_sms else None
            request.may_fall_back = _may_try_sms(plan) and not as_sms
            request.checkpoint, request.database, request.dispatched = checkpoint, database, clock.now()
            request.awake = clock.awake()
            request.pieces = [Piece(p.hash, p.media_id, p.mime_type, p.size) for p in request.pieces]
            if as_sms:
                request.chat, request.service = None, "SMS"

    def _conclude(self, request_id: str, plan: Plan, outcome: Outcome) -> Request:
        if outcome.kind == "not_started":
            self._ledger.fail(request_id, outcome.detail)
            with suppress(HubError):
                self._ledger.settle(request_id)  # removes the staged copies
            refusal = MessagesUnavailable if plan.action == "read" else SenderUnavailable
            raise refusal(
                f"Nothing was {'sent' if plan.is_send else 'changed'}. {outcome.detail}", request_id=request_id
            )
        return (self._confirm_send if plan.is_send else self._confirm_change)(request_id, plan, outcome)

    def _confirm_change(self, request_id: str, plan: Plan, outcome: Outcome) -> Request:
        shown = drivers.shows_change(self._archive, plan, _CHANGE_SECONDS * self._policy.mac.patience)
        doubt = f"{outcome.detail} chat.db does not show the change. Read it again before retrying.".strip()
        with changing(self._state, request_id) as request:
            request.move("applied" if shown else "ambiguous", None if shown else doubt)
            request.reported = True
        if not shown:
            raise _unknown(plan, doubt, request_id)
        return request

    def _confirm_send(self, request_id: str, plan: Plan, outcome: Outcome) -> Request:
        with changing(self._state, request_id) as request:
            request.move("accepted" if outcome.kind == "done" else "unknown", outcome.detail or None)
            request.window = request.age + AFTER_AN_ERROR if outcome.cause == "error" else request.window
        if outcome.kind == "unknown":
            advice = "The message may have been sent: ask for this request's status, and do not send it again."
            raise _unknown(plan, f"{outcome.detail} {advice}", request_id)

        def settled() -> bool:
            nonlocal request
            request = self._ledger.settle(request_id)[-1]
            has_failed = all(piece.status == "failed" for piece in request.pieces)
            return request.is_settled or has_failed or request.phase == "ambiguous"

        wait_for_rows(self._archive.db, _SEND_SECONDS * self._policy.mac.patience, settled)
        return request

    def _retry_as_sms(self, first: Request, plan: Plan, lock: int) -> None:
        """Only when chat.db proves that the iMessage never left."""
        with self._archive.reading(OWNER) as view:
            row = view.load_guid(first.pieces[0].message or "")
        if row is None or not row.error or row.is_sent or row.is_delivered or row.service != "iMessage":
            return
        driver = drivers.script_for(self._archive, self._policy.mac, plan, [], sms=True)
        self._checkpoint(first.id, driver.name, plan, as_sms=True)
        outcome = driver.act(lock)
        if outcome.kind != "not_started":
            self._conclude(first.id, plan, outcome)
            return
        with changing(self._state, first.id) as request:
            why = "This number is not on iMessage, and SMS needs Text Message Forwarding from an iPhone."
            request.move("accepted", why)
            request.pieces, request.chat, request.service = first.pieces, first.chat, first.service


def _unknown(plan: Plan, message: str, request_id: str) -> ResultUnknown:
    return ResultUnknown("send" if plan.is_send else plan.action, message, request_id)


def _is_capped(grant: Grant, plan: Plan) -> bool:
    return not (plan.action == "read" and grant.marks_any_chat)


def _may_try_sms(plan: Plan) -> bool:
    is_new_number = plan.route == "address" and plan.is_first_contact and kind_of(plan.recipients[0].key) == "phone"
    return is_new_number and not plan.files
