"""The owner's logins in browsers, kept on the server so that logging out ends them.

A browser sends a cookie to every port of its host, so a cookie is only half of a login. The other half is a key
that the pages keep in `localStorage`, which no other port can read.
"""

import hmac
import secrets
from typing import Literal

from imessage_hub.access.clients import token_hash
from imessage_hub.core import clock
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State

Area = Literal["oauth", "console"]


class Logins:
    def __init__(self, settings: Settings, state: State, owner_tokens: tuple[str, ...]) -> None:
        self._state = state
        self._passwords = repr((owner_tokens, settings.auth_password))

    def sign(self, purpose: str, value: str) -> str:
        """The signature depends on the owner's token and password, so changing either ends every login and form."""
        return self._state.keyed_hash(f"login {purpose}", f"{self._passwords}{value}".encode(errors="replace"))

    def begin(self, area: Area, key: str, seconds: int) -> str:
        """Returns the cookie."""
        cookie, now = secrets.token_urlsafe(32), clock.now()
        with self._state.transaction() as db:
            db.execute("DELETE FROM logins WHERE expires < ?", (now,))
            row = (self.sign(area, cookie), token_hash(key), now + seconds * clock.SECOND)
            db.execute("INSERT INTO logins VALUES (?, ?, ?)", row)
        return cookie

    def is_open(self, area: Area, cookie: str, key: str) -> bool:
        query = "SELECT key_hash FROM logins WHERE cookie_hash = ? AND expires > ?"
        rows = self._state.query(query, self.sign(area, cookie), clock.now()) if cookie and key else []
        return any(hmac.compare_digest(stored, token_hash(key)) for (stored,) in rows)

    def end(self, area: Area, cookie: str) -> None:
        self._state.execute("DELETE FROM logins WHERE cookie_hash = ?", self.sign(area, cookie))
