"""The one policy that every write passes, and what this Mac is able to write."""

import sqlite3
import time

from msgspec import Struct

from imessage_hub.access.allowlist import Allowlist
from imessage_hub.access.clients import Clients
from imessage_hub.core import clock
from imessage_hub.core.errors import Forbidden, HubError, RateLimited, SenderUnavailable
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.macos import permissions
from imessage_hub.macos.outcome import NO_MESSAGES
from imessage_hub.macos.system import Mac

_STATUS_SECONDS = 2
REVOKED = "The client was revoked while this waited, so nothing was sent."


class Approval(Struct, frozen=True):
    """The owner's yes to one write."""

    admitted: frozenset[str]
    """Addresses that it may reach although they are not on the allowlist."""


class Policy:
    def __init__(self, settings: Settings, state: State, allowlist: Allowlist, clients: Clients, mac: Mac) -> None:
        self.settings = settings
        self.allowlist = allowlist
        self.clients = clients
        self.mac = mac
        self._state = state
        self._accessibility: tuple[float, permissions.Granted] = (-_STATUS_SECONDS, "unknown")

    def require_still_granted(self, grant: Grant) -> None:
        if self.clients.is_revoked(grant):
            raise Forbidden(REVOKED)

    def as_granted_now(self, grant: Grant, approval: Approval | None) -> Grant:
        """The client's present grant, for a scheduled send. Logging in again does not make it another client."""
        if grant.record is None:
            return grant
        current = next((one.grant for one in self.clients.all() if one.grant.principal == grant.principal), None)
        if current is None:
            raise Forbidden(REVOKED)
        if (current.send == "ask" and approval is None) or (grant.files and not current.files):
            raise Forbidden("The client's grant was narrowed while this waited, so nothing was sent.")
        return current

    def require_messages(self, refusal: type[HubError] = SenderUnavailable) -> None:
        if self.mac.osascript is None:
            raise refusal(NO_MESSAGES.detail)

    def accessibility(self, *, fresh: bool = False) -> permissions.Granted:
        """Asking starts a process, so a status page makes do with a recent answer."""
        checked, answer = self._accessibility
        if fresh or time.monotonic() - checked > _STATUS_SECONDS * self.mac.patience:
            answer = permissions.check(self.mac, "accessibility")
            self._accessibility = time.monotonic(), answer
        return answer

    def require_accessibility(self, refusal: type[HubError], *, fresh: bool = True) -> None:
        self.require_messages(refusal)
        if self.accessibility(fresh=fresh) != "granted":
            raise refusal(permissions.cure("accessibility"))

    def check_rate(self) -> None:
        with self._state.transaction(durable=False) as db:
            self._check_rate(db)

    def count_write_now(self) -> None:
        with self._state.transaction(durable=False) as db:
            self.count_write(db)

    def count_write(self, db: sqlite3.Connection) -> None:
        """Counts a write against the rate cap, in the caller's transaction."""
        self._check_rate(db)
        db.execute("INSERT INTO writes VALUES (?)", (clock.now(),))

    def _check_rate(self, db: sqlite3.Connection) -> None:
        now, cap = clock.now(), self.settings.sends_per_minute
        db.execute("DELETE FROM writes WHERE abs(at - ?) >= ?", (now, clock.MINUTE))
        count, oldest = db.execute("SELECT count(*), min(at) FROM writes").fetchone()
        if count >= cap:
            seconds = (oldest + clock.MINUTE - now) // clock.SECOND + 1
            raise RateLimited(
                f"At most {cap} writes a minute (IMESSAGE_SENDS_PER_MINUTE). Try again in {seconds} s.", seconds
            )
