"""Refresh tokens. Each is replaced when it is used, and is remembered so that a stolen copy is noticed."""

import secrets
from typing import NamedTuple

from imessage_hub.access.clients import token_hash
from imessage_hub.core import clock
from imessage_hub.core.state import State

_LIFETIME = 30 * clock.DAY
_GRACE = clock.MINUTE
"""Clients refresh from several calls at once, and discard their login if one of them is refused."""


class Stored(NamedTuple):
    client: str
    scope: str
    audience: str
    replaced: int
    """When it was first used; zero if it has not been."""

    @property
    def is_stolen(self) -> bool:
        """A token that is used again after the grace period has two holders, and either may be the thief."""
        return bool(self.replaced) and abs(clock.now() - self.replaced) > _GRACE


class RefreshTokens:
    def __init__(self, state: State) -> None:
        self._state = state

    def find(self, token: str) -> Stored | None:
        query = "SELECT client, scope, audience, replaced FROM refresh_tokens WHERE hash = ? AND expires > ?"
        return next(map(Stored._make, self._state.query(query, token_hash(token), clock.now())), None)

    def scopes_of(self, client: str) -> set[str]:
        rows = self._state.query("SELECT DISTINCT scope FROM refresh_tokens WHERE client = ?", client)
        return {name for (scope,) in rows for name in scope.split()}

    def issue(self, client: str, scope: str, audience: str, replacing: str | None = None) -> str:
        """Every caller that replaces one token gets the same successor, so a login never forks into two."""
        token = self._successor(replacing) if replacing else f"ref_{secrets.token_hex(24)}"
        while (found := self.find(token)) and found.replaced:
            token = self._successor(token)
        now = clock.now()
        with self._state.transaction() as db:
            db.execute("DELETE FROM refresh_tokens WHERE expires < ?", (now,))
            row = (token_hash(token), client, scope, audience, now + _LIFETIME)
            db.execute("INSERT OR IGNORE INTO refresh_tokens VALUES (?, ?, ?, ?, ?, 0)", row)
            if replacing:
                spend = "UPDATE refresh_tokens SET replaced = ? WHERE hash = ? AND NOT replaced"
                db.execute(spend, (now, token_hash(replacing)))
        return token

    def _successor(self, token: str) -> str:
        return f"ref_{self._state.keyed_hash('refresh tokens', token.encode())[:48]}"
