"""From a bearer token or a password to who is calling."""

import hmac
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cached_property

import jwt
from msgspec import structs

from imessage_hub.access.clients import UNGUESSABLE, Client, Clients, token_hash
from imessage_hub.access.hosts import Hosts, is_loopback
from imessage_hub.access.logins import Logins
from imessage_hub.core.errors import BadSetting, RateLimited, Unauthenticated
from imessage_hub.core.files import kept_secret
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State

READ, WRITE, ALL = SCOPES = ("imessage:read", "imessage:write", "imessage:all")
ACCESS_SECONDS = 3600
_LEGACY = Grant("legacy-client", send="allow")


def is_one_of(given: str, secrets_: Iterable[str]) -> bool:
    digest = token_hash(given)
    return any([hmac.compare_digest(digest, token_hash(secret)) for secret in secrets_])  # noqa: C419 (constant time)


class Throttle:
    """Counts wrong guesses for the whole server: behind a tunnel, a caller's address is whatever it claims."""

    def __init__(self, failures: int = 10, seconds: int = 300, what: str = "failed attempts") -> None:
        self._failures: deque[float] = deque(maxlen=failures)
        self._seconds = seconds
        self._what = what
        self._lock = threading.Lock()

    def check(self, given: str, guessable: Sequence[str], random: Sequence[str]) -> bool:
        """Whether `given` is one of the secrets. Long `random` ones are accepted even during a flood of guesses."""
        if is_one_of(given, _long(random)):
            return True
        with self._lock:
            self._require_turn()
            if is_one_of(given, (*random, *guessable)):
                return True
            self._failures.append(time.monotonic())
            return False

    def count(self) -> None:
        with self._lock:
            self._require_turn()
            self._failures.append(time.monotonic())

    def _require_turn(self) -> None:
        is_full = len(self._failures) == self._failures.maxlen
        if is_full and (wait := self._failures[0] + self._seconds - time.monotonic()) > 0:
            raise RateLimited(f"Too many {self._what}. Try again in {int(wait) + 1} s.", int(wait) + 1)


def _long(secrets_: Iterable[str]) -> list[str]:
    return [secret for secret in secrets_ if len(secret) >= UNGUESSABLE]


class Credentials:
    def __init__(self, settings: Settings, state: State, clients: Clients) -> None:
        self.settings = settings
        self.clients = clients
        self.hosts = Hosts(settings)
        self.token_file = settings.state_dir / "token"
        self._state = state
        self._passwords = Throttle()
        self._bearers = Throttle(failures=20, seconds=60)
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

    @cached_property
    def logins(self) -> Logins:
        return Logins(self.settings, self._state, self.owner_tokens)

    def require_safe_tokens(self) -> None:
        """A right token is never throttled, so only its length keeps it from being guessed over a network."""
        settings, tokens = self.settings, [*self.owner_tokens, *self.settings.legacy_tokens]
        if (settings.public_domain or not is_loopback(settings.host)) and _long(tokens) != tokens:
            raise BadSetting(
                f"A token has fewer than {UNGUESSABLE} characters, which is too short to serve "
                f"{'behind a tunnel' if settings.public_domain else 'beyond loopback'}. Check RELAY_TOKEN, "
                f"BEARER_TOKEN, AUTH_TOKEN, LEGACY_BEARER_TOKENS and {self.token_file}. "
                "`openssl rand -hex 32` makes a good one."
            )

    def count_wrong_token(self, bearer: str) -> None:
        """Raises after too many. An expired token that we signed is not counted: its client needs a 401 to refresh."""
        try:
            jwt.api_jws.decode(bearer, self._jwt_key, ["HS256"])
        except jwt.InvalidTokenError:
            self._bearers.count()

    def authenticate(self, bearer: str, *, is_local: bool) -> Grant | None:
        if not is_local and len(bearer) < UNGUESSABLE:
            return None
        if is_one_of(bearer, self.owner_tokens):
            return OWNER
        if is_one_of(bearer, self.settings.legacy_tokens):
            return _LEGACY
        if bearer.count(".") == 2:
            client, scope = self.verify_access_token(bearer)
            return _within_scope(client.grant, scope.split()) if client else None
        client = self.clients.find("token_hash", token_hash(bearer)) if bearer.startswith("imh_") else None
        return client.grant if client else None

    def require_owner(self, username: str, password: str) -> None:
        """The owner's token is a password for any user name. A blank user name stands for the configured one."""
        expected = self.settings.auth_password if username in ("", self.settings.auth_username) else None
        if not self._passwords.check(password, [expected] if expected else [], self.owner_tokens):
            raise Unauthenticated("That is not the owner's password or token.")

    def issue_ticket(self) -> str:
        """Logs a browser in once, within a minute, so that no lasting secret goes into an address."""
        ticket = secrets.token_urlsafe(24)
        self._tickets = {key: expires for key, expires in self._tickets.items() if expires > time.time()}
        self._tickets[token_hash(ticket)] = time.time() + 60
        return ticket

    def redeem_ticket(self, ticket: str) -> bool:
        return self._tickets.pop(token_hash(ticket), 0) > time.time()

    def issue_access_token(self, client: Client, subject: str, scope: str, issuer: str, audience: str) -> str:
        now = int(time.time())
        claims = {"sub": subject, "scope": scope, "iss": issuer, "aud": audience, "grant": client.id}
        validity = {"iat": now, "exp": now + ACCESS_SECONDS, "jti": secrets.token_hex(8)}
        return jwt.encode({**claims, **validity}, self._jwt_key, "HS256")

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
