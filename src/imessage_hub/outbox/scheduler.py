"""Sends that wait for their time. One stays `scheduled` until the moment of its dispatch, so a crash loses none."""

import logging
import threading
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import Conflict, DatabaseUnavailable, HubError, RateLimited, ServerGone, StateUnavailable
from imessage_hub.core.grant import Grant
from imessage_hub.core.request import MISSED, Request, changing, select
from imessage_hub.history.archive import Archive
from imessage_hub.outbox import files
from imessage_hub.outbox.dispatch import Dispatcher
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.plan import Plan, Planner, require_same
from imessage_hub.outbox.policy import Approval, Policy
from imessage_hub.outbox.vault import Vault

log = logging.getLogger(__name__)

_MOST_WAITING = 100
_LOOK_SECONDS, _IDLE_SECONDS = 1, 60
"""Timers stand still while the Mac sleeps, so the clock is read often."""
_SYNC_AFTER_SLEEP = clock.MINUTE
"""After the Mac wakes, a send with `unless_reply` waits this long for a reply that has not synced yet."""
_LETTER = "letter"


class Letter(Struct):
    """All that a scheduled send needs when it is due."""

    grant: Grant
    draft: Draft
    signature: bytes
    approval: Approval | None


class Scheduler:
    def __init__(
        self, archive: Archive, ledger: Ledger, policy: Policy, planner: Planner, dispatcher: Dispatcher, vault: Vault
    ) -> None:
        self._archive, self._ledger, self._policy = archive, ledger, policy
        self._planner, self._dispatcher, self._vault = planner, dispatcher, vault
        self._wake = threading.Event()
        self._is_running = False
        self._woke = 0
        self._clients: list[str] = []

    def start(self) -> None:
        self._is_running, self._woke = True, clock.now()  # after a restart too, replies may not have synced
        threading.Thread(target=self._run, name="scheduler", daemon=True).start()

    def stop(self) -> None:
        self._is_running = False
        self._wake.set()

    def require_room(self, grant: Grant, count: int) -> None:
        if not self._is_running:
            raise ServerGone(
                "Sending later needs the running server, so nothing was scheduled. "
                "Start it with `imessage serve`, or `imessage service install`."
            )
        if sum(one.principal == grant.principal for one in self._waiting()) + count > _MOST_WAITING:
            raise Conflict(f"A client may have {_MOST_WAITING} messages scheduled. Cancel one first.")

    def keep(self, grant: Grant, request_id: str, plan: Plan, approval: Approval | None) -> Request:
        assert isinstance(plan.write, Draft)
        try:
            held = tuple(files.seal(self._vault, request_id, plan.files))
            draft = structs.replace(plan.write, uploads=(), paths=(), forward=None, held=held)
            letter = Letter(grant, draft, plan.signature(), approval)
            self._vault.seal(request_id, _LETTER, msgspec.msgpack.encode(letter))
            with changing(self._ledger.state, request_id, durable=True) as request:
                request.move("scheduled")
        except (HubError, OSError) as error:
            refusal = error if isinstance(error, HubError) else StateUnavailable(f"It could not be stored ({error}).")
            self._vault.erase(request_id)
            self._ledger.fail(request_id, refusal.message)
            raise refusal from None
        self._wake.set()
        return request

    def letter(self, request_id: str) -> Letter:
        return msgspec.msgpack.decode(self._vault.open(request_id, _LETTER), type=Letter)

    def cancel(self, request_id: str, why: str) -> Request:
        """Cancelling and dispatching each change the record in one transaction, so only one of them can succeed."""
        with changing(self._ledger.state, request_id, durable=True) as request:
            if request.phase in ("queued", "reserved", "scheduled"):
                request.move("failed", why)
                request.is_cancelled = True
            elif not request.is_cancelled:
                raise Conflict(f"It is {request.status} already, so it cannot be cancelled.")
        self._vault.erase(request_id)
        return request

    def _waiting(self) -> list[Request]:
        with self._ledger.state.connection() as db:
            return select(db, "waits_until NOT NULL ORDER BY waits_until, ROWID")

    def _run(self) -> None:
        asleep = clock.now() - clock.awake()
        while self._is_running:
            self._wake.clear()
            try:
                rest = _LOOK_SECONDS if self.look() else _IDLE_SECONDS
            except Exception as error:
                log.warning("Looking at scheduled messages failed", exc_info=not isinstance(error, HubError))
                rest = 10 * _LOOK_SECONDS
            self._wake.wait(rest)
            before, asleep = asleep, clock.now() - clock.awake()
            if asleep - before > clock.MINUTE:
                self._woke = clock.now()

    def look(self) -> bool:
        """Sends what is due. Returns whether any waits."""
        if not self._ledger.state.path.exists():
            return False
        waiting = self._waiting()
        # When the clients change, every send is looked at, so that a revoked client's text is erased at once.
        clients = [client.id for client in self._policy.clients.all()] if waiting else []
        have_clients_changed, self._clients = clients != self._clients, clients
        for request in waiting:
            if self._is_running and (request.due <= clock.now() or request.unless_reply or have_clients_changed):
                self._attend_to(request)
        for request_id in {*self._vault.held()} - {request.id for request in waiting}:  # A crash can leave these.
            self._erase_if_ended(request_id)
        return bool(waiting)

    def _erase_if_ended(self, request_id: str) -> None:
        with self._ledger.state.transaction(durable=False) as db:
            if not any(one.phase in ("reserved", "scheduled") for one in select(db, "id = ?", request_id)):
                self._vault.erase(request_id)

    def _attend_to(self, request: Request) -> None:
        try:
            letter = self.letter(request.id)
            grant = self._policy.as_granted_now(letter.grant, letter.approval)
            self._require_wanted(request.id, letter)
            has_just_woken = request.created < self._woke <= clock.now() < self._woke + _SYNC_AFTER_SLEEP
            if request.due > clock.now() or (request.unless_reply and has_just_woken) or not self._is_running:
                return
            plan = self._planner.plan(grant, letter.draft, letter.approval)
            require_same(plan, letter.signature)
            self._policy.count_write_now()
        except (DatabaseUnavailable, RateLimited, StateUnavailable):
            return  # Nothing was sent and these errors pass, so the next look tries again.
        except HubError as error:
            with changing(self._ledger.state, request.id) as stored:
                if stored.phase == "scheduled":
                    stored.move("failed", error.message)
        else:
            with suppress(HubError):  # Its record says how it ended, or that it still waits.
                self._dispatcher.carry_out(
                    grant, request.id, plan, letter.approval, lambda: self._require_wanted(request.id, letter)
                )
        self._erase_if_ended(request.id)

    def _require_wanted(self, request_id: str, letter: Letter) -> None:
        with self._ledger.state.connection() as db:
            [request] = select(db, "id = ?", request_id)
        if request.phase != "scheduled":
            raise Conflict("It has left, or was cancelled.")
        if request.is_missed:
            raise Conflict(MISSED)
        if request.unless_reply and self._has_reply(request, letter.grant):
            raise Conflict(self.cancel(request_id, "They wrote first, so it was not sent.").detail or "")

    def _has_reply(self, request: Request, grant: Grant) -> bool:
        with self._archive.checking(grant) as view:
            tables = view.directory.tables
            rows = view.chats(tables.find("guid", request.chat or ""))
            if request.action == "send":
                rows += view.direct_chats(request.recipients)
            else:  # the group may have come into being since
                theirs = view.chats(tables.find("member", request.recipients[0]))
                rows += (row for row in theirs if sorted(member.key for member in row.members) == request.recipients)
            chats = {chat.id for row in rows for chat in view.conversation(row)}
            edge = (request.created, 0)
            while places := queries.positions(view.reader, chats, 100, after=edge, newest_first=False):
                if any(not row.from_me and not row.event for row in view.load(place[1] for place in places)):
                    return True
                edge = places[-1]
        return False
