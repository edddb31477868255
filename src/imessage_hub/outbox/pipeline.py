"""The start of every write: plan, record, and wait for the owner or for its time. `dispatch` does the rest.

`core.request.TRANSITIONS` is the table of the states that a request goes through here.
"""

import os
import secrets
import threading
import uuid
from contextlib import suppress
from functools import partial
from itertools import count

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, HubError, RateLimited, SenderUnavailable
from imessage_hub.core.grant import Grant
from imessage_hub.core.request import Piece, Request, text_hash
from imessage_hub.macos import permissions
from imessage_hub.outbox.approvals import Approvals
from imessage_hub.outbox.dispatch import Dispatcher
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.each import ToEach
from imessage_hub.outbox.ledger import Ledger, key_hash
from imessage_hub.outbox.plan import Plan, Planner, Write
from imessage_hub.outbox.policy import Approval, Policy
from imessage_hub.outbox.scheduler import Scheduler

_PREVIEW_LIFETIME = 10 * clock.MINUTE
_MAX_PREVIEWS = 200


class Submission(Struct):
    plan: Plan | None
    """None when an idempotency key brought back an earlier request."""
    request: Request | None
    """None when chat.db showed the change before anything was recorded."""
    is_repeat: bool = False


class _Previewed(Struct):
    plans: list[Plan]
    """Empty once the token is used. It is kept until it expires, so that `each_of` still recognises a retry."""
    each: ToEach | None
    principal: str
    expires: int


class Pipeline:
    def __init__(
        self,
        ledger: Ledger,
        policy: Policy,
        planner: Planner,
        approvals: Approvals,
        scheduler: Scheduler,
        dispatcher: Dispatcher,
    ) -> None:
        self._ledger, self._state, self._policy, self._planner = ledger, ledger.state, policy, planner
        self._approvals, self._scheduler, self._dispatcher = approvals, scheduler, dispatcher
        self._previews: dict[str, _Previewed] = {}
        self._previews_lock = threading.Lock()

    def preview(self, grant: Grant, write: Write | ToEach | str) -> tuple[list[Plan], str | None]:
        """Runs every check. A send also gets a token that sends exactly this; previewing a token does not use it."""
        plans = self._plans(grant, write, None, use_token=False)
        plan = plans[0]
        if not plan.is_done and _is_capped(grant, plan):
            self._policy.check_rate()
        if plan.route in ("chat", "address") and permissions.check(self._policy.mac, "automation") == "not_granted":
            raise SenderUnavailable(permissions.cure("automation"))
        if isinstance(write, str) or not plan.is_send:
            return plans, write if isinstance(write, str) else None
        token, each = f"cf_{secrets.token_hex(8)}", write if isinstance(write, ToEach) else None
        previewed = _Previewed(plans, each, grant.principal, clock.now() + _PREVIEW_LIFETIME)
        with self._previews_lock:
            kept = [entry for entry in self._previews.items() if entry[1].expires > clock.now()]
            self._previews = dict([*kept, (token, previewed)][-_MAX_PREVIEWS:])
        return plans, token

    def each_of(self, write: object) -> ToEach | None:
        """The `ToEach` that this write or token stands for, or None for any other write."""
        if isinstance(write, str):
            with self._previews_lock:
                return found.each if (found := self._previews.get(write)) else None
        return write if isinstance(write, ToEach) else None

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

        A twin is the caller's earlier request for the same thing. With `catch_repeats`, a write without a key is
        taken for a retry of a twin whose result the caller never heard, and that twin is returned instead.
        """
        catch_repeats = catch_repeats and not isinstance(write, str)
        hashed = key_hash(key)
        asked = write.encode() if isinstance(write, str) else write.fingerprint() if isinstance(write, Draft) else b""
        fingerprint = self._state.keyed_hash("request", asked)
        if hashed and (earlier := self._ledger.replay(grant, hashed, fingerprint)):
            return Submission(None, earlier, is_repeat=True)
        plan = self._plans(grant, write, approval, use_token=True)[0]
        if plan.is_done:
            return Submission(plan, None)
        fresh = self._record(grant, plan, request_id or str(uuid.uuid4()))
        stands_in = partial(self._ledger.stands_in, fresh) if catch_repeats else None
        request = self._ledger.reserve(fresh, hashed, fingerprint, stands_in, is_capped=_is_capped(grant, plan))
        if request is not fresh:
            return Submission(plan, request, is_repeat=True)
        if grant.send == "ask":
            self._hold(grant, {request.id: plan})
        else:
            request = self._go_on(grant, request.id, plan, approval)
            plan.is_done = request.phase == "applied" and request.driver is None  # Someone else did it meanwhile.
        return Submission(plan, request)

    def submit_each(self, grant: Grant, write: ToEach | str, each: ToEach, key: str | None) -> list[Submission]:
        """A retry, with its key or within the hour, goes only to those for whom it never began or provably failed."""
        hashed, fingerprint = key_hash(key), self._state.keyed_hash("request", each.fingerprint())
        if hashed:
            self._ledger.replay(grant, hashed, fingerprint)  # This raises if the key was used for another message.
        tries = [self._last_try(grant, hashed, name, fingerprint) for name in each.names()]
        if all(earlier for earlier, _ in tries):
            return [Submission(None, earlier, is_repeat=True) for earlier, _ in tries]
        plans, done, fresh = self._plans(grant, write, None, use_token=True), [], dict[str, Plan]()
        if hashed:  # Each person's request has a key of its own, so this record holds the caller's key.
            whole_id = str(uuid.uuid4())
            whole = Request(whole_id, grant.principal, grant.client, clock.now(), 0, "applied", "each", [], None)
            self._ledger.reserve(whole, hashed, fingerprint, None, is_capped=False)
        for plan, (earlier, own_key) in zip(plans, tries, strict=True):
            request = self._record(grant, plan, str(uuid.uuid4()))
            request.proposal = next(iter(fresh), None)
            if not hashed:
                self.last_twin(grant, plan)  # This brings the twin's status up to date for `has_it_lately`.
            try:
                stored = earlier or self._ledger.reserve(
                    request, own_key, fingerprint, partial(has_it_lately, plan), is_capped=True
                )
            except RateLimited as error:
                self._ledger.reserve(request, None, fingerprint, None, is_capped=False)
                done.append(Submission(plan, self._ledger.fail(request.id, error.message)))
                continue
            done.append(Submission(plan, stored, is_repeat=stored is not request))
            if stored is request:
                fresh[request.id] = plan
        if fresh and grant.send == "ask":
            self._hold(grant, fresh)
            return done
        for request_id, plan in fresh.items():
            with suppress(HubError):  # its record says how it ended, and the others still go
                self._go_on(grant, request_id, plan, None)
        return done

    def _last_try(
        self, grant: Grant, key: str | None, name: str, fingerprint: str
    ) -> tuple[Request | None, str | None]:
        """This person's latest request under the key, or None if all have failed; and the key of that attempt."""
        for attempt in count() if key else ():
            own_key = self._state.keyed_hash("each", f"{key} {attempt} {name}".encode())
            earlier = self._ledger.replay(grant, own_key, fingerprint)
            if earlier is None or not (earlier := self._ledger.poll(grant, earlier.id)).has_failed:
                return earlier, own_key
        return None, None

    def _plans(
        self, grant: Grant, write: Write | ToEach | str, approval: Approval | None, *, use_token: bool
    ) -> list[Plan]:
        if isinstance(write, str):
            previewed = self._previewed(grant, write, use=use_token)
            plans = [self._planner.again(grant, plan, approval) for plan in previewed]
        elif isinstance(write, ToEach):
            plans = write.plans(self._planner, grant)
        else:
            plans = [self._planner.plan(grant, write, approval)]
        if not plans[0].is_done:
            self._approvals.require_room(grant)
        if plans[0].due:
            self._scheduler.require_room(grant, len(plans))
        return plans

    def _previewed(self, grant: Grant, token: str, *, use: bool) -> list[Plan]:
        with self._previews_lock:
            found = self._previews.get(token)
            if found is None or not found.plans or found.principal != grant.principal or found.expires < clock.now():
                raise BadArgument(
                    "This confirm_token is unknown, used or expired, and this call sent nothing. "
                    "If it was used, do not send again; otherwise preview again with dry_run.",
                    "confirm_token",
                )
            plans = found.plans
            if use:
                found.plans = []
            return plans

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
            request.service, request.staged = plan.service, bool(plan.files) and not plan.due
            request.due, request.unless_reply, request.schedule_at = plan.due, plan.unless_reply, _as_typed(plan)
        return request

    def _go_on(self, grant: Grant, request_id: str, plan: Plan, approval: Approval | None) -> Request:
        if plan.due:
            return self._scheduler.keep(grant, request_id, plan, approval)
        return self._dispatcher.carry_out(grant, request_id, plan, approval)

    def _hold(self, grant: Grant, plans: dict[str, Plan]) -> None:
        """Keeps the plans, which are keyed by request id, until the owner decides."""
        self._approvals.hold(grant, plans, partial(self._go_on, grant))


def _is_capped(grant: Grant, plan: Plan) -> bool:
    return not (plan.action == "read" and grant.marks_any_chat)


def has_it_lately(plan: Plan, twin: Request) -> bool:
    """The same message waits for the same moment, or was asked for in the same words within the hour."""
    if twin.phase == "scheduled" and twin.due == plan.due:
        return True
    is_lately = twin.is_open or abs(clock.now() - twin.created) < clock.HOUR
    return is_lately and not twin.has_failed and twin.schedule_at == _as_typed(plan)


def _as_typed(plan: Plan) -> str:
    return "".join((plan.write.schedule_at or "").lower().split()) if isinstance(plan.write, Draft) else ""
