"""Sending: resolve, check, record, dispatch once, confirm."""

import secrets
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.errors import BadArgument, Conflict, HubError, ResultUnknown, SenderUnavailable, StateUnavailable
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.history.archive import Archive
from imessage_hub.macos import applescript, imsg, permissions
from imessage_hub.macos.outcome import Outcome
from imessage_hub.macos.window import job as window
from imessage_hub.outbox import files, onscreen
from imessage_hub.outbox.approvals import Approvals, Proposal
from imessage_hub.outbox.ledger import Ledger, key_hash
from imessage_hub.outbox.matching import text_hash
from imessage_hub.outbox.plan import Draft, Plan, make_plan
from imessage_hub.outbox.policy import Policy
from imessage_hub.outbox.request import Piece, Request, changing, new_request
from imessage_hub.outbox.turn import wait_for_rows
from imessage_hub.outbox.typing import Typing
from imessage_hub.outbox.uploads import Uploads

_CONFIRM_SECONDS = 3
_CALLER_PATIENCE = 4
"""Seconds after which a caller may have timed out, and so never hears the answer."""
_PREVIEW_LIFETIME = 10 * clock.MINUTE
_MAX_PREVIEWS = 200


class Pinned(Struct):
    """A checked send, kept for a confirmation or an approval."""

    draft: Draft
    signature: bytes
    principal: str
    expires: int


class Sender:
    def __init__(
        self, archive: Archive, ledger: Ledger, policy: Policy, uploads: Uploads, approvals: Approvals, typing: Typing
    ) -> None:
        self._archive = archive
        self._ledger = ledger
        self._state = ledger.state
        self._policy = policy
        self._uploads = uploads
        self._approvals = approvals
        self._typing = typing
        self._previews: dict[str, Pinned] = {}
        self._previews_lock = threading.Lock()

    def preview(self, grant: Grant, draft: Draft | str) -> tuple[Plan, str]:
        """Every check of a send, and a token that sends exactly this. A token given here stays unused."""
        if isinstance(draft, str):
            plan = self._replan(grant, self._previewed(grant, draft, use=False))
            self._approvals.require_room(grant)
            return plan, draft
        plan = self._plan(grant, draft)
        self._approvals.require_room(grant)
        self._policy.check_rate()
        if plan.route in ("chat", "address") and permissions.check(self._policy.mac, "automation") == "not_granted":
            raise SenderUnavailable(permissions.cure("automation"))
        token = f"cf_{secrets.token_hex(8)}"
        with self._previews_lock:
            kept = [entry for entry in self._previews.items() if entry[1].expires > clock.now()][-_MAX_PREVIEWS:]
            self._previews = dict([*kept, (token, _pin(grant, draft, plan))])
        return plan, token

    def send(
        self,
        grant: Grant,
        draft: Draft | str,
        key: str | None = None,
        *,
        request_id: str | None = None,
        catch_repeats: bool = False,
    ) -> tuple[Request, bool]:
        """Takes a draft or a preview's token. Returns the request, and whether it is an earlier one."""
        started = time.monotonic()
        request, is_earlier = self._send(grant, draft, key, request_id, catch_repeats=catch_repeats)
        if time.monotonic() - started < _CALLER_PATIENCE * self._policy.mac.patience:
            self._ledger.mark_reported(request)
        return request, is_earlier

    def _send(
        self, grant: Grant, draft: Draft | str, key: str | None, request_id: str | None, *, catch_repeats: bool
    ) -> tuple[Request, bool]:
        grant.require_write()
        hashed = key_hash(key)
        if isinstance(draft, Draft):
            draft.check_shape()
        fingerprint = self._state.keyed_hash(
            "request", draft.encode() if isinstance(draft, str) else draft.fingerprint()
        )
        if hashed and (earlier := self._ledger.replay(grant, hashed, fingerprint)):
            return earlier, True
        if isinstance(draft, str):
            pinned = self._previewed(grant, draft, use=True)
            plan = self._replan(grant, pinned)
        else:
            plan = self._plan(grant, draft)
            pinned = _pin(grant, draft, plan)
        self._approvals.require_room(grant)
        fresh = self._record(grant, plan, request_id or str(uuid.uuid4()))
        request = self._ledger.reserve(fresh, hashed, fingerprint, catch_repeats=catch_repeats)
        if request is not fresh:
            return request, True
        if grant.send != "ask":
            return self._carry_out(grant, request.id, pinned), False
        about = (plan.reply_to.text or "(an attachment)") if plan.reply_to else None
        proposal = Proposal(
            request.id,
            grant.client,
            request.created,
            request.action,
            plan.label,
            plan.recipients,
            plan.text,
            plan.files,
            about,
        )
        self._approvals.hold(grant, proposal, lambda now: self._carry_out(now, request.id, pinned))
        return request, False

    def _plan(self, grant: Grant, draft: Draft) -> Plan:
        grant.require_write()
        draft.check_shape()
        with self._archive.checking(grant) as view:
            return make_plan(view, self._policy, self._uploads, draft)

    def _replan(self, grant: Grant, pinned: Pinned) -> Plan:
        plan = self._plan(grant, pinned.draft)
        if plan.signature() != pinned.signature:
            raise Conflict("The recipients or a file changed since this was checked, so nothing was sent. Start again.")
        return plan

    def _previewed(self, grant: Grant, token: str, *, use: bool) -> Pinned:
        with self._previews_lock:
            pinned = self._previews.get(token)
            if pinned is None or pinned.principal != grant.principal or pinned.expires < clock.now():
                raise BadArgument(
                    "This confirm_token is unknown, used or expired, and this call sent nothing. "
                    "If it was used, do not send again; otherwise preview again with dry_run.",
                    "confirm_token",
                )
            return self._previews.pop(token) if use else pinned

    def _record(self, grant: Grant, plan: Plan, request_id: str) -> Request:
        pieces = [Piece(text_hash(self._state, plan.text))] if plan.text else []
        pieces += [Piece(text_hash(self._state, file.name), file.id, file.mime_type, file.size) for file in plan.files]
        is_group = plan.chat is not None and plan.chat.is_group
        return new_request(
            grant,
            request_id,
            "group" if plan.route == "group" else "group_send" if is_group else "send",
            sorted(recipient.key for recipient in plan.recipients),
            plan.chat.guid if plan.chat and plan.route != "address" else None,
            self._state.keyed_hash("content", plan.signature()),
            pieces,
            thread_root=(plan.reply_to.thread_root or plan.reply_to.guid) if plan.reply_to else None,
            service=plan.service,
            staged=bool(plan.files),
        )

    def _carry_out(self, grant: Grant, request_id: str, pinned: Pinned) -> Request:
        began = False
        try:
            with self._ledger.turns.take() as lock:
                self._ledger.recover(holding_lock=True)
                self._typing.end(lock)
                # Again, now that it is our turn: the client, the allowlist or a group may have changed.
                plan = self._replan(self._approvals.still_granted(grant), pinned)
                driver, act = self._driver(plan, files.stage(self._archive.settings, request_id, plan.files), lock)
                self._checkpoint(request_id, driver, plan)
                began = True
                request = self._conclude(request_id, act())
                if request.may_fall_back:
                    self._retry_as_sms(request, plan, lock)
                    with changing(self._state, request_id) as request:
                        request.may_fall_back = False
                return request
        except (HubError, OSError) as error:
            if began and isinstance(error, StateUnavailable):
                raise ResultUnknown("send", f"The result could not be recorded. {error.message}", request_id) from error
            if began:
                raise
            refusal = (
                error
                if isinstance(error, HubError)
                else SenderUnavailable(f"The file could not be staged ({error.strerror}).")
            )
            refusal.request_id = request_id
            self._ledger.fail(request_id, refusal.message)
            raise refusal from None
        except Exception:
            if not began:
                self._ledger.fail(request_id, "An internal error stopped this request, and nothing was sent.")
            raise

    def _driver(
        self, plan: Plan, staged: list[str], lock: int, *, sms: bool = False
    ) -> tuple[str, Callable[[], Outcome]]:
        mac = self._policy.mac
        if plan.route == "group" or (plan.route == "reply" and plan.chat):
            job = onscreen.group_job(plan.recipients, plan.text)
            if plan.chat:
                job = onscreen.chat_job(self._archive, "reply", plan.chat, plan.reply_to, text=plan.text, files=staged)
            return "Accessibility", lambda: window.perform(mac, job, lock)
        order = applescript.Order(
            "sms" if sms else "address", plan.recipients[0].key, plan.account, "", plan.text, staged
        )
        if plan.route == "chat" and plan.chat:
            order.route, order.target = "chat", plan.chat.guid
            order.stand_in = "" if plan.chat.is_group or not plan.account else plan.recipients[0].address
        # imsg cannot choose an account.
        fits_imsg = imsg.can_carry(plan.text, len(staged)) and not (
            order.route == "address" and self._archive.settings.sender_account
        )
        if self._archive.settings.sender == "imsg" and fits_imsg:
            return "imsg", lambda: imsg.send(mac, order, lock)
        return "AppleScript", lambda: applescript.send(mac, order, lock)

    def _checkpoint(self, request_id: str, driver: str, plan: Plan, *, again: bool = False) -> None:
        """The one durable write of a send: once it is on disk, no crash can lead to a second dispatch."""
        self._ledger.settle()
        with self._archive.reading(OWNER) as view:
            checkpoint, database = queries.highest_id(view.reader), view.reader.identity
        with changing(self._state, request_id, durable=True) as request:
            if request.phase != "reserved" and not again:
                raise SenderUnavailable("This request waited too long for its turn, so nothing was sent.")
            request.phase, request.driver = "dispatching", driver
            request.account = plan.account if plan.route in ("address", "group") and not again else None
            request.may_fall_back = _may_try_sms(plan) and not again
            request.checkpoint, request.database, request.dispatched = checkpoint, database, clock.now()
            request.pieces = [
                Piece(piece.hash, piece.media_id, piece.mime_type, piece.size) for piece in request.pieces
            ]
            if again:
                request.chat, request.service = None, "SMS"

    def _conclude(self, request_id: str, outcome: Outcome) -> Request:
        if outcome.kind == "not_started":
            self._ledger.fail(request_id, outcome.detail)
            with suppress(HubError):
                self._ledger.settle(request_id)  # removes the staged copies
            raise SenderUnavailable(f"Nothing was sent. {outcome.detail}", request_id=request_id)
        with changing(self._state, request_id) as request:
            request.phase, request.detail = (
                "accepted" if outcome.kind == "done" else "unknown",
                outcome.detail or None,
            )
        if outcome.kind == "unknown":
            advice = "The message may have been sent: ask for this request's status, and do not send it again."
            raise ResultUnknown("send", f"{outcome.detail} {advice}", request_id)

        def settled() -> bool:
            nonlocal request
            request = self._ledger.settle(request_id)[-1]
            has_failed = all(piece.status == "failed" for piece in request.pieces)
            return request.is_settled or has_failed or request.phase == "ambiguous"

        wait_for_rows(self._archive.db, _CONFIRM_SECONDS * self._policy.mac.patience, settled)
        return request

    def _retry_as_sms(self, first: Request, plan: Plan, lock: int) -> None:
        """Only when chat.db proves that the iMessage never left."""
        with self._archive.reading(OWNER) as view:
            row = view.load_guid(first.pieces[0].message or "")
        if row is None or not row.error or row.is_sent or row.is_delivered or row.service != "iMessage":
            return
        driver, act = self._driver(plan, [], lock, sms=True)
        self._checkpoint(first.id, driver, plan, again=True)
        outcome = act()
        if outcome.kind != "not_started":
            self._conclude(first.id, outcome)
            return
        with changing(self._state, first.id) as request:
            request.phase, request.pieces = "accepted", first.pieces
            request.chat, request.service = first.chat, first.service
            request.detail = "This number is not on iMessage, and SMS needs Text Message Forwarding from an iPhone."


def _pin(grant: Grant, draft: Draft, plan: Plan) -> Pinned:
    return Pinned(plan.pinned(draft), plan.signature(), grant.principal, clock.now() + _PREVIEW_LIFETIME)


def _may_try_sms(plan: Plan) -> bool:
    is_new_number = plan.route == "address" and plan.is_first_contact and kind_of(plan.recipients[0].key) == "phone"
    return is_new_number and not plan.files
