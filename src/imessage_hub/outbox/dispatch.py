"""The end of every write: take a turn, check again, dispatch once, confirm."""

from collections.abc import Callable
from contextlib import suppress

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.errors import (
    HubError,
    MessagesUnavailable,
    ResultUnknown,
    SenderUnavailable,
    StateUnavailable,
    Unavailable,
)
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.request import Piece, Request, changing
from imessage_hub.history.archive import Archive
from imessage_hub.macos.outcome import Outcome
from imessage_hub.outbox import drivers, files
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.matching import AFTER_AN_ERROR
from imessage_hub.outbox.plan import Plan, Planner
from imessage_hub.outbox.policy import Approval, Policy
from imessage_hub.outbox.turn import wait_for_rows
from imessage_hub.outbox.typing import Typing
from imessage_hub.outbox.vault import Vault

_SEND_SECONDS, _CHANGE_SECONDS = 3, 5
"""How long a caller waits for chat.db to show the write."""


class Dispatcher:
    def __init__(
        self, archive: Archive, ledger: Ledger, policy: Policy, planner: Planner, typing: Typing, vault: Vault
    ) -> None:
        self._archive, self._ledger, self._state, self._policy = archive, ledger, ledger.state, policy
        self._planner, self._typing, self._vault = planner, typing, vault

    def carry_out(
        self,
        grant: Grant,
        request_id: str,
        plan: Plan,
        approval: Approval | None,
        require_wanted: Callable[[], None] = lambda: None,
    ) -> Request:
        """`require_wanted` is called once the write has its turn, and stops it by raising."""
        began = False
        try:
            with self._ledger.turns.take() as lock:
                self._ledger.recover(holding_lock=True)
                self._typing.end(lock)
                require_wanted()
                plan = self._planner.again(grant, plan, approval)
                if plan.is_done:  # a tapback toggles, so acting twice would undo it
                    with changing(self._state, request_id) as request:
                        request.move("applied")
                    return request
                if plan.due and plan.files:
                    with changing(self._state, request_id) as request:
                        request.staged = True
                staged = files.stage(self._archive.settings, self._vault, request_id, plan.files)
                driver = drivers.driver_for(self._archive, self._policy.mac, plan, staged)
                self._checkpoint(request_id, driver.name, plan)
                began = True
                request = self._conclude(request_id, plan, driver.act(lock))
                if request.may_fall_back:
                    self._retry_as_sms(request, plan, lock)
                    with changing(self._state, request_id) as request:
                        request.may_fall_back = False
                return request
        except Exception as error:
            if began and isinstance(error, StateUnavailable):
                raise _unknown(plan, f"The result could not be recorded. {error.message}", request_id) from error
            # A scheduled send outlasts a passing outage: it stays `scheduled`, and the scheduler tries it again.
            if began or (plan.due and isinstance(error, Unavailable)):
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
        self._ledger.settle(request_id)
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
            verb = "sent" if plan.is_send else "changed"
            raise refusal(f"Nothing was {verb}. {outcome.detail}", request_id=request_id)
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
            if outcome.cause == "error":
                request.window = request.age + AFTER_AN_ERROR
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


def _may_try_sms(plan: Plan) -> bool:
    is_new_number = plan.route == "address" and plan.is_first_contact and kind_of(plan.recipients[0].key) == "phone"
    return is_new_number and not plan.files
