"""The typing indicator: one space in the composer, held for one chat at a time under a short lease."""

import threading
from contextlib import suppress

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import DraftInTheWay, Forbidden, HubError, MessagesUnavailable, ResultUnknown, Unsupported
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Chat
from imessage_hub.history import naming
from imessage_hub.history.archive import Archive
from imessage_hub.macos.window import job as window
from imessage_hub.outbox import recipients
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.onscreen import chat_job
from imessage_hub.outbox.plan import Checks, Plan, Planner
from imessage_hub.outbox.policy import Approval, Policy

_LEASE = 5 * clock.SECOND


class _ShowTyping(Struct):
    chat_guid: str

    def plan(self, checks: Checks) -> Plan:
        if checks.view.grant.send == "ask":
            raise Forbidden("A typing indicator cannot wait for approval. It needs a grant with --send allow.")
        chat = naming.by_id(checks.view, self.chat_guid)
        checks.require_allowed(recipients.of_chat(chat).recipients)
        if not queries.highest_in(checks.view.reader, [chat.id]):
            raise Unsupported("Typing shows only in a conversation that has messages.")
        return Plan(self, "typing", chat, chat.members)


class Typing:
    """It passes the checks of every write, and leaves no record. Its state changes only under the outbox's lock."""

    def __init__(self, archive: Archive, ledger: Ledger, policy: Policy, planner: Planner) -> None:
        self._planner = planner
        self._archive = archive
        self._ledger = ledger
        self._policy = policy
        self._chat: Chat | None = None
        self._expires = 0
        self._timer: threading.Timer | None = None

    def preview(self, grant: Grant, chat: Chat) -> None:
        self._planner.plan(grant, _ShowTyping(chat.guid))
        self._policy.require_accessibility(MessagesUnavailable)
        self._policy.check_rate()

    def start(self, grant: Grant, chat: Chat, approval: Approval | None = None) -> int:
        """Returns when the lease ends."""
        plan = self._planner.plan(grant, _ShowTyping(chat.guid), approval)
        with self._ledger.turns.take() as lock:
            self._planner.again(grant, plan, approval)
            if self._chat is None or self._chat.id != chat.id:
                self._policy.require_accessibility(MessagesUnavailable)
                self._policy.count_write_now()
                self.end(lock)
                outcome = window.perform(self._policy.mac, chat_job(self._archive, "type", chat), lock)
                if outcome.kind == "not_started":
                    raise (DraftInTheWay if outcome.cause == "draft" else MessagesUnavailable)(outcome.detail)
                self._lease(chat)
                if outcome.kind == "unknown":
                    raise ResultUnknown("typing", outcome.detail)
            return self._lease(chat)

    def stop(self, chat: Chat) -> None:
        with self._ledger.turns.take() as lock:
            if self._chat and self._chat.id == chat.id and not self.end(lock):
                raise ResultUnknown("typing", "Messages did not confirm that the typing indicator is off.")

    def end(self, lock: int) -> bool:
        """Turns the indicator off before any other write. A failure returns False, so that the write goes on."""
        chat, self._chat = self._chat, None
        if self._timer:
            self._timer.cancel()
        if chat is None:
            return True
        try:
            return window.perform(self._policy.mac, chat_job(self._archive, "stop_typing", chat), lock).kind == "done"
        except HubError:
            return False

    def close(self) -> None:
        if self._chat:
            self._expires = 0
            self._expire()

    def _lease(self, chat: Chat) -> int:
        if self._timer:
            self._timer.cancel()
        self._chat, self._expires = chat, clock.now() + _LEASE
        self._timer = threading.Timer(_LEASE / clock.SECOND + 0.01, self._expire)
        self._timer.daemon = True
        self._timer.start()
        return self._expires

    def _expire(self) -> None:
        with suppress(HubError), self._ledger.turns.take() as lock:
            if clock.now() >= self._expires:
                self.end(lock)
