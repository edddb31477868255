"""From a bearer token or a password to who is calling."""

import hmac
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable
from functools import cached_property

import jwt
from msgspec import structs

from imessage_hub.access.clients import UNGUESSABLE, Client, Clients, token_hash
from imessage_hub.access.hosts import Hosts
from imessage_hub.core.errors import BadSetting, RateLimited
from imessage_hub.core.files import kept_secret
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State

READ, WRITE, ALL = SCOPES = ("imessage:read", "imessage:write", "imessage:all")
ACCESS_SECONDS = 3600
_LEGACY = Grant("legacy-client", send="allow")
_FAILURES, _FAILURE_SECONDS = 10, 300


def is_one_of(given: str, secrets_: Iterable[str]) -> bool:
    digest = token_hash(given)
    return any([hmac.compare_digest(digest, token_hash(secret)) for secret in secrets_])  # noqa: C419 (constant time)


class Throttle:
    """Counts wrong guesses for the whole server: behind a tunnel, a caller's address is whatever it claims."""

    def __init__(self) -> None:
        self._failures: deque[float] = deque(maxlen=_FAILURES)
        self._lock = threading.Lock()

    def check(self, given: str, guessable: Iterable[str], random: Iterable[str] = ()) -> bool:
        """After ten failures only long, `random` secrets are compared, so a flood locks out none of those."""
        random = list(random)
        with self._lock:
            wait = self._failures[0] + _FAILURE_SECONDS - time.monotonic() if len(self._failures) == _FAILURES else 0
            if is_one_of(given, [secret for secret in random if wait <= 0 or len(secret) >= UNGUESSABLE]):
                return True
            if wait > 0:
                raise RateLimited(f"Too many failed attempts. Try again in {int(wait) + 1} s.", int(wait) + 1)
            if is_one_of(given, guessable):
                return True
            self._failures.append(time.monotonic())
            return False


class Credentials:
    def __init__(self, settings: Settings, state: State, clients: Clients) -> None:
        self.settings = settings
        self.clients = clients
        self.hosts = Hosts(settings)
        self.token_file = settings.state_dir / "token"
        self._state = state
        self._logins = Throttle()
        self._tickets: dict[str, float] = {}

    @cached_property
    def owner_tokens(self) -> tuple[str, ...]:
        try:
            return self.settings.owner_tokens or (kept_secret(self.token_file),)
        except (OSError, UnicodeError) as error:
            raise BadSetting(f"Cannot keep the token in {self.token_file}: {error}.") from None

    @cached_property
    def _jwt_key(self) -> str:
        return self.settings.jwt_secret or self._state.keyed_hash("access tokens")

    def authenticate(self, bearer: str) -> Grant | None:
        if is_one_of(bearer, self.owner_tokens):
            return OWNER
        if is_one_of(bearer, self.settings.legacy_tokens):
            return _LEGACY
        if bearer.count(".") == 2:
            client, scope = self.verify_access_token(bearer)
            return _within_scope(client.grant, scope.split()) if client else None
        client = self.clients.find("token_hash", token_hash(bearer)) if bearer.startswith("imh_") else None
        return client.grant if client else None

    def is_owner(self, username: str, password: str) -> bool:
        """The owner's token is a password for any user name."""
        expected = self.settings.auth_password if username == self.settings.auth_username else None
        return self._logins.check(password, [expected] if expected else [], self.owner_tokens)

    def issue_ticket(self) -> str:
        """Logs a browser in once, within a minute, so that no lasting secret goes into an address."""
        ticket = secrets.token_urlsafe(24)
        self._tickets = {key: expires for key, expires in self._tickets.items() if expires > time.time()}
        self._tickets[token_hash(ticket)] = time.time() + 60
        return ticket

    def redeem_ticket(self, ticket: str) -> bool:
        return self._tickets.pop(token_hash(ticket), 0) > time.time()

    def login_secret(self) -> str:
        """Signs login cookies, and changes with the token or password, which logs every browser out."""
        return self._state.keyed_hash("login", repr((self.owner_tokens, self.settings.auth_password)).encode())

    def issue_access_token(self, client: Client, subject: str, scope: str, issuer: str, audience: str) -> str:
        now = int(time.time())
        claims = {
            "sub": subject,
            "scope": scope,
            "iat": now,
            "exp": now + ACCESS_SECONDS,
            "iss": issuer,
            "aud": audience,
        }
        return jwt.encode(claims | {"grant": client.id, "jti": secrets.token_hex(8)}, self._jwt_key, "HS256")

    def verify_access_token(self, token: str) -> tuple[Client | None, str]:
        try:
            # This server has several names, so the audience is checked against all of them below.
            required = ["exp", "aud", "scope", "grant"]
            claims = jwt.decode(token, self._jwt_key, ["HS256"], options={"require": required, "verify_aud": False})
        except jwt.InvalidTokenError:
            return None, ""
        is_for_us = self.hosts.is_our_resource(str(claims["aud"]))
        return self.clients.find("id", str(claims["grant"])) if is_for_us else None, str(claims["scope"])


def _within_scope(grant: Grant, scopes: list[str]) -> Grant:
    writes = WRITE in scopes or ALL in scopes
    return structs.replace(grant, read=READ in scopes or ALL in scopes, send=grant.send if writes else "never")
