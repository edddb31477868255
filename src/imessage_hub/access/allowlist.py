"""Whom anything may be sent to. It binds every write on every surface, and starts empty."""

from collections.abc import Iterable, Sequence

from imessage_hub.core.addresses import canonical, is_reachable, spellings, stored_key
from imessage_hub.core.errors import DisallowedRecipient, InvalidDestination
from imessage_hub.core.model import Handle
from imessage_hub.core.state import State
from imessage_hub.core.text import quoted

ANYONE = "*"


class Allowlist:
    def __init__(self, state: State, configured: Iterable[str], region: str) -> None:
        self._state = state
        self._region = region
        self._configured = tuple(configured)

    def configured(self) -> list[str]:
        """From RELAY_ALLOWED_RECIPIENTS."""
        return [canonical(entry, self._region) for entry in self._configured]

    def entries(self) -> list[str]:
        return list(dict.fromkeys(self.stored() + self.configured()))

    def stored(self) -> list[str]:
        """From `imessage allow`. Read for each write, so a change needs no restart."""
        rows = self._state.query("SELECT address FROM allowlist ORDER BY 1")
        return list(dict.fromkeys(stored_key(address, self._region) for (address,) in rows))

    def address(self, typed: str) -> str:
        key = canonical(typed, self._region)
        if key != ANYONE and not is_reachable(key):
            raise InvalidDestination(f"{quoted(typed)} is not a phone number or an email address.", "destination")
        return key

    def add(self, key: str) -> None:
        self._state.execute("INSERT OR IGNORE INTO allowlist VALUES (?)", key)

    def remove(self, key: str) -> bool:
        return sum(self._state.execute("DELETE FROM allowlist WHERE address = ?", one) for one in spellings(key)) > 0

    def unlisted(self, recipients: Sequence[Handle]) -> list[Handle]:
        allowed = set(self.entries())
        return [] if ANYONE in allowed else [recipient for recipient in recipients if recipient.key not in allowed]

    def require(self, recipients: Sequence[Handle], *, by_name: bool) -> None:
        if unlisted := self.unlisted(recipients):
            names = ", ".join(quoted(recipient.key) for recipient in unlisted) if by_name else "a recipient"
            raise DisallowedRecipient(
                f"Not on the allowlist: {names}. Nothing was done. The owner can run `imessage allow ADDRESS`."
            )
