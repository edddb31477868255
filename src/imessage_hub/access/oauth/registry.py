"""OAuth clients: those that registered themselves, that a document or the owner described, or that know a secret."""

import secrets
import time
import uuid
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from authlib.oauth2.rfc6749 import ClientMixin
from authlib.oauth2.rfc7591 import InvalidClientMetadataError, InvalidRedirectURIError
from msgspec import Meta, Struct

from imessage_hub.access.clients import token_hash
from imessage_hub.access.credentials import ALL, SCOPES, Credentials, Throttle
from imessage_hub.access.hosts import LOOPBACK
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, NotFound
from imessage_hub.core.grant import Grant
from imessage_hub.core.state import State
from imessage_hub.core.text import quoted

AuthMethod = Literal["none", "client_secret_basic", "client_secret_post"]
Redirects = Annotated[list[Annotated[str, Meta(max_length=1000)]], Meta(min_length=1, max_length=10)]
ClientName = Annotated[str, Meta(max_length=200)]
_UNAPPROVED = 500
"""Beyond this many, each new registration pushes out the oldest that the owner never approved."""
_SCRIPT_SCHEMES = ("javascript", "data", "vbscript", "file", "blob", "about", "ftp", "ws", "wss")


class _Metadata(Struct):
    redirect_uris: Redirects
    token_endpoint_auth_method: AuthMethod | None = None
    client_name: ClientName | None = None


class _Record(Struct):
    metadata: _Metadata
    secret_hash: str | None
    source: Literal["registration", "document", "owner"] = "registration"


class OAuthClient(ClientMixin):
    def __init__(self, client_id: str, name: str) -> None:
        self.id = client_id
        self.name = name

    def get_client_id(self) -> str:
        return self.id

    def get_allowed_scope(self, scope: str | None) -> str | None:
        """Other servers' scopes, such as `offline_access`, are dropped. A misspelling of ours is refused."""
        asked = [name for name in (scope or "").split() if name.startswith("imessage:")]
        return (" ".join(dict.fromkeys(asked)) or ALL) if set(asked) <= set(SCOPES) else None


class RegisteredClient(OAuthClient):
    def __init__(self, client_id: str, record: _Record) -> None:
        super().__init__(client_id, record.metadata.client_name or "OAuth client")
        self._uris = record.metadata.redirect_uris
        self._secret_hash = record.secret_hash

    def get_default_redirect_uri(self) -> str | None:
        return self._uris[0] if len(self._uris) == 1 else None

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        registered = map(_without_loopback_port, self._uris)
        return is_safe_redirect(redirect_uri) and _without_loopback_port(redirect_uri) in registered

    def check_client_secret(self, client_secret: str) -> bool:
        return secrets.compare_digest(token_hash(client_secret), self._secret_hash or "")

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self._secret_hash is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in ("authorization_code", "refresh_token")  # client_credentials would skip the approval


class DocumentClient(RegisteredClient):
    def get_default_redirect_uri(self) -> None:
        """The document could change between the page and the approval, so the request must name its redirect."""


class ConfidentialClient(RegisteredClient):
    """The owner made it. Its secret and its fixed redirects stand in for PKCE, which a custom GPT lacks."""


_CLASSES = {"registration": RegisteredClient, "document": DocumentClient, "owner": ConfidentialClient}


class ServiceClient(OAuthClient):
    """Any id that presents the configured secret."""

    def __init__(self, client_id: str, secrets_: tuple[str, ...], throttle: Throttle) -> None:
        super().__init__(client_id, client_id)
        self._secrets = secrets_
        self._throttle = throttle

    def check_client_secret(self, client_secret: str) -> bool:
        return self._throttle.check(client_secret, (), self._secrets)

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method != "none"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in ("client_credentials", "refresh_token")


class Registry:
    def __init__(self, state: State, credentials: Credentials) -> None:
        self._state = state
        self._credentials = credentials
        self._throttle = Throttle()

    def registered(self, client_id: str) -> RegisteredClient | None:
        record = self._record(client_id)
        return _CLASSES[record.source](client_id, record) if record else None

    def registered_at(self, client_id: str) -> int:
        """Zero if it is not registered."""
        rows = self._state.query("SELECT created FROM registrations WHERE id = ?", client_id)
        return int(rows[0][0]) if rows else 0

    def keep_document(self, url: str, name: str, redirects: list[str]) -> None:
        self._store(url, _Record(_Metadata(redirects, "none", name), None, "document"))

    def make_confidential(self, grant: Grant, redirects: list[str]) -> tuple[str, str]:
        """Returns its id and its secret."""
        _require_fixed(redirects)
        client_id, secret = self._credentials.clients.create_confidential(grant), secrets.token_hex(32)
        self._store(client_id, _Record(_Metadata(redirects, None, grant.client), token_hash(secret), "owner"))
        return client_id, secret

    def redirect_confidential(self, name: str, redirects: list[str]) -> None:
        _require_fixed(redirects)
        client = self._credentials.clients.find("name", name)
        record = self._record(client.oauth_id or "") if client and client.kind == "confidential" else None
        if client is None or record is None:
            raise NotFound(f"No confidential client is named {quoted(name)}. See `imessage token list`.")
        record.metadata.redirect_uris = redirects
        # An update, so that a client that was revoked meanwhile does not come back.
        row = (msgspec.json.encode(record).decode(), client.oauth_id)
        self._state.execute("UPDATE registrations SET record = ? WHERE id = ?", *row)

    def _record(self, client_id: str) -> _Record | None:
        rows = self._state.query("SELECT record FROM registrations WHERE id = ?", client_id)
        return msgspec.json.decode(rows[0][0], type=_Record) if rows else None

    def _store(self, client_id: str, record: _Record) -> None:
        row = (client_id, msgspec.json.encode(record).decode(), clock.now())
        with self._state.transaction(durable=record.source == "owner") as db:
            db.execute("INSERT OR REPLACE INTO registrations VALUES (?, ?, ?)", row)
            db.execute(
                """DELETE FROM registrations WHERE id IN (
                    SELECT id FROM registrations
                    WHERE NOT EXISTS (SELECT 1 FROM clients WHERE oauth_id = registrations.id)
                    ORDER BY created DESC LIMIT -1 OFFSET ?)""",
                (_UNAPPROVED,),
            )

    def service(self, client_id: str) -> ServiceClient:
        settings = self._credentials.settings
        own = settings.ubuntu_client_secret if client_id == "ubuntu-remote" else None
        secret = own or settings.oauth_client_secret
        return ServiceClient(client_id, (secret,) if secret else self._credentials.owner_tokens, self._throttle)

    def register(self, body: bytes) -> dict[str, Any]:
        try:
            metadata = msgspec.json.decode(body, type=_Metadata)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InvalidClientMetadataError(
                "Send JSON with 1 to 10 redirect_uris of up to 1,000 characters, a client_name of up to 200, "
                "and a supported auth method."
            ) from None
        if not all(map(is_safe_redirect, metadata.redirect_uris)):
            raise InvalidRedirectURIError(
                "A redirect URI uses https, http on loopback, or an app scheme, and has no fragment."
            )
        metadata.token_endpoint_auth_method = metadata.token_endpoint_auth_method or "none"
        client_id = str(uuid.uuid4())
        secret = None if metadata.token_endpoint_auth_method == "none" else secrets.token_hex(32)
        self._store(client_id, _Record(metadata, secret and token_hash(secret)))
        return {
            "client_id": client_id,
            "client_id_issued_at": int(time.time()),
            "redirect_uris": metadata.redirect_uris,
            "token_endpoint_auth_method": metadata.token_endpoint_auth_method,
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "client_name": metadata.client_name or "OAuth client",
            **({"client_secret": secret, "client_secret_expires_at": 0} if secret else {}),
        }


def _require_fixed(redirects: list[str]) -> None:
    fixed = all(len(uri) <= 1000 and uri.startswith("https://") and is_safe_redirect(uri) for uri in redirects)
    if not fixed or not 1 <= len(redirects) <= 10 or any("*" in uri for uri in redirects):
        raise BadArgument("Give 1 to 10 redirects, each a whole https address without a wildcard or a fragment.")


def is_safe_redirect(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
        _ = parts.port
    except ValueError:
        return False
    # Browsers read a backslash or a user name differently from us, and would go to another host than is shown.
    if not uri.isascii() or not uri.isprintable() or set(uri) & set(" \\#") or "@" in parts.netloc:
        return False
    if parts.scheme in ("http", "https"):
        return parts.hostname in LOOPBACK or (parts.scheme == "https" and bool(parts.hostname))
    return bool(parts.scheme) and parts.scheme not in _SCRIPT_SCHEMES


def _without_loopback_port(uri: str) -> str:
    """A command-line client listens on whichever port is free (RFC 8252)."""
    parts = urlsplit(uri)
    return parts._replace(netloc=parts.hostname).geturl() if parts.scheme == "http" and parts.hostname else uri
