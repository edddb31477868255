"""Authlib's grants, with its lenient defaults closed: PKCE with S256, short tokens, rotation, one audience."""

import logging
import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import (
    AuthorizationServer,
    InvalidClientError,
    InvalidGrantError,
    InvalidRequestError,
    InvalidScopeError,
    OAuth2Request,
    grants,
)
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter

from imessage_hub.access.clients import Client
from imessage_hub.access.credentials import ACCESS_SECONDS, ALL, SCOPES, Credentials
from imessage_hub.access.oauth.documents import Documents
from imessage_hub.access.oauth.refresh import RefreshTokens
from imessage_hub.access.oauth.registry import ConfidentialClient, DocumentClient, OAuthClient, Registry, ServiceClient
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.grant import Grant
from imessage_hub.core.state import State

log = logging.getLogger(__name__)

AUTH_METHODS = ["client_secret_basic", "client_secret_post", "none"]
_CODE_LIFETIME = 10 * clock.MINUTE
_SERVICE_PREFIX = "service:"


class Answer(NamedTuple):
    status: int
    body: Any
    headers: dict[str, str]


class Consent(NamedTuple):
    name: str
    redirect_uri: str
    scope: str
    publisher: str | None
    """The host that serves the client's metadata document, if it has one."""


class _Request(OAuth2Request[Any, Any]):
    """Authlib has no Starlette adapter, so the surface parses the request and passes its values."""

    def __init__(self, method: str, base: str, values: Mapping[str, str], authorization: str = "") -> None:
        # Authlib refuses plain http away from loopback. Whether to serve that is the owner's choice of HOST.
        headers: Any = {"Authorization": authorization} if authorization else {}
        super().__init__(method, "https://localhost/", headers=headers)
        self.payload = BasicOAuth2Payload(values)
        self.base = base
        self.values = values

    @property
    def form(self) -> Mapping[str, str]:
        return self.values

    @property
    def args(self) -> Mapping[str, str]:
        return {}


class InvalidTarget(OAuth2Error):
    error = "invalid_target"


@dataclass
class _Issued:
    """A code or a token, as Authlib asks about it."""

    oauth_id: str
    scope: str
    audience: str
    refresh_token: str | None = None
    client: Client | None = None
    grant: Grant | None = None
    redirect_uri: str | None = None
    code_challenge: str | None = None
    code_challenge_method: str | None = None
    expires: int = 0
    is_stolen: bool = False

    def get_redirect_uri(self) -> str | None:
        return self.redirect_uri

    def get_scope(self) -> str:
        return self.scope

    def check_client(self, client: OAuthClient) -> bool:
        return self.oauth_id == _oauth_id(client)


def _oauth_id(client: OAuthClient) -> str:
    return _SERVICE_PREFIX + client.id if isinstance(client, ServiceClient) else client.id


class _S256(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012

    def is_code_challenge_required(self, request: Any) -> bool:
        return not isinstance(request.client, ConfidentialClient)


class _CodeGrant(grants.AuthorizationCodeGrant[Any, Any, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    server: "Server"

    def generate_authorization_code(self) -> str:
        return f"code_{secrets.token_hex(16)}"

    def save_authorization_code(self, code: str, request: Any) -> None:
        values, codes = request.values, self.server.codes
        for old in [key for key, issued in codes.items() if issued.expires < clock.now()]:
            del codes[old]
        codes[code] = _Issued(
            request.client.id,
            request.scope,
            self.server.audience(request),
            grant=request.user,
            redirect_uri=values.get("redirect_uri"),
            code_challenge=values.get("code_challenge"),
            code_challenge_method=values.get("code_challenge_method"),
            expires=clock.now() + _CODE_LIFETIME,
        )

    def query_authorization_code(self, code: str, client: OAuthClient) -> _Issued | None:
        issued = self.server.codes.pop(code, None)  # one attempt, right or wrong
        return issued if issued and issued.check_client(client) and issued.expires > clock.now() else None

    def delete_authorization_code(self, authorization_code: _Issued) -> None:
        """`query_authorization_code` has removed it already."""

    def authenticate_user(self, authorization_code: _Issued) -> Client | None:
        clients, grant = self.server.credentials.clients, authorization_code.grant
        if isinstance(self.request.client, ConfidentialClient):
            # The record is only updated, so a client that the owner revoked during this exchange stays revoked.
            made = clients.find("oauth_id", authorization_code.oauth_id)
            return clients.end_login(made, grant) if made and grant else None
        return clients.admit("oauth", authorization_code.oauth_id, grant) if grant else None


class _ServiceGrant(grants.ClientCredentialsGrant[Any, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS[:2]


class _RefreshGrant(grants.RefreshTokenGrant[Any, Any, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True
    server: "Server"

    def authenticate_refresh_token(self, refresh_token: str) -> _Issued | None:
        return self.server.find_refresh_token(refresh_token)

    def authenticate_user(self, refresh_token: _Issued) -> Client | None:
        client = refresh_token.client
        if client and refresh_token.is_stolen:
            self.server.credentials.clients.end_login(client)
            log.warning("A replaced refresh token of %r was used again, so its login was ended", client.name)
            raise InvalidGrantError("This refresh token was already used, so the login has ended. Authorize again.")
        return client

    def _validate_token_scope(self, token: _Issued) -> None:
        granted = set(SCOPES if ALL in token.scope.split() else token.scope.split())
        if not granted.issuperset(self.request.payload.data.get("scope", "").split()):
            raise InvalidScopeError

    def revoke_old_credential(self, refresh_token: _Issued) -> None:
        """It was marked as replaced in the transaction that stored its successor."""


class _Revocation(RevocationEndpoint[Any, Any, Any]):
    """Either token ends the whole authorization."""

    server: "Server"

    def query_token(self, token_string: str, token_type_hint: str) -> _Issued | None:
        client, scope = self.server.credentials.verify_access_token(token_string)
        if client:
            return _Issued(client.oauth_id or "", scope, "", client=client)
        return self.server.find_refresh_token(token_string)

    def revoke_token(self, token: _Issued, request: Any) -> None:
        if token.client:
            self.server.credentials.clients.forget(token.client)


class _Issuer(IssuerParameter):
    """This server has several names, and answers under the one by which the request came."""

    base = ""

    def get_issuer(self) -> str:
        return self.base


class Server(AuthorizationServer[Any, Any, Answer]):
    defer_anonymous_errors = False

    def __init__(self, state: State, credentials: Credentials) -> None:
        super().__init__()
        self.refresh_tokens = RefreshTokens(state)
        self.credentials = credentials
        self.registry = Registry(state, credentials)
        self.documents = Documents(self.registry, credentials.clients)
        self.codes: dict[str, _Issued] = {}
        self._lock = threading.Lock()  # a code or a refresh token must not be spent twice at once
        self._has_secret = False
        """Whether the current call brought a secret. Authlib does not pass the request to `query_client`."""
        self._issuer = _Issuer()
        self.register_extension(self._issuer)
        self.register_grant(_CodeGrant, [_S256()])
        self.register_grant(_ServiceGrant)
        self.register_grant(_RefreshGrant)
        self.register_endpoint(_Revocation(self))  # type: ignore[arg-type]
        self.register_token_generator("default", self._issue)

    def register(self, body: bytes) -> Answer:
        try:
            return Answer(201, self.registry.register(body), {})
        except OAuth2Error as error:
            return self.handle_error_response(None, error)

    def consent(self, base: str, values: Mapping[str, str]) -> Consent:
        """Who asks for what, and where the code would go."""
        call = _Request("GET", base, values)
        with self._lock:
            self._has_secret = False
            try:
                self.audience(call)
                grant = self.get_consent_grant(call)
            except OAuth2Error as error:
                raise BadArgument(f"{error.description or 'The request is not valid.'} ({error.error})") from None
        publisher = urlsplit(call.client.id).netloc if isinstance(call.client, DocumentClient) else None
        return Consent(call.client.name, grant.redirect_uri or "", call.scope or "", publisher)

    def decide(self, base: str, values: Mapping[str, str], grant: Grant | None) -> Answer:
        """The redirect that carries the owner's answer."""
        call = _Request("POST", base, values)
        with self._lock:
            self._has_secret, self._issuer.base = False, base
            return self.create_authorization_response(call, grant, self.get_consent_grant(call))

    def token(self, base: str, values: Mapping[str, str], authorization: str, endpoint: str) -> Answer:
        if values.get("grant_type") == "refresh_token":  # clients repeat what they asked for, `offline_access` too
            values = {**values, "scope": " ".join(name for name in values.get("scope", "").split() if name in SCOPES)}
        call = _Request("POST", base, values, authorization)
        with self._lock:
            self._has_secret = bool(call.headers or call.values.get("client_secret"))
            try:
                self.audience(call)
                if not call.values.get("grant_type") and endpoint == "token":
                    raise InvalidRequestError("Missing 'grant_type'.")
            except OAuth2Error as error:
                return self.handle_error_response(call, error)
            if endpoint == "token":
                return self.create_token_response(call)
            return self.create_endpoint_response(endpoint, call)

    def audience(self, call: _Request) -> str:
        resource = call.values.get("resource") or f"{call.base}/mcp"
        if not self.credentials.hosts.is_our_resource(resource):
            raise InvalidTarget("The resource is not this server.")
        return resource

    def find_refresh_token(self, token: str) -> _Issued | None:
        stored = self.refresh_tokens.find(token)
        client = self.credentials.clients.find("id", stored.client) if stored else None
        if stored is None or client is None:
            return None
        return _Issued(client.oauth_id or "", stored.scope, stored.audience, token, client, is_stolen=stored.is_stolen)

    def _issue(
        self, client: OAuthClient, user: Client | None, scope: str, request: _Request, **_: object
    ) -> dict[str, Any]:
        clients = self.credentials.clients
        user = user or clients.find("oauth_id", _oauth_id(client))
        if user is None and clients.is_barred(_oauth_id(client)):
            raise InvalidClientError("The owner has revoked this client id.")
        user = user or clients.admit("client_credentials", _oauth_id(client), Grant(client.name, send="allow"))
        earlier: _Issued | None = request.authorization_code or request.refresh_token
        audience = earlier.audience if earlier else self.audience(request)
        granted, replacing = (earlier.scope, earlier.refresh_token) if earlier else (scope, None)
        refresh = self.refresh_tokens.issue(user.id, granted, audience, replacing)
        access = self.credentials.issue_access_token(user, client.id, scope, request.base, audience)
        return {
            "access_token": access,
            "token_type": "Bearer",
            "expires_in": ACCESS_SECONDS,
            "refresh_token": refresh,
            "scope": scope,
        }

    def query_client(self, client_id: str) -> OAuthClient | None:
        is_service = self._has_secret and len(client_id) <= 200
        return self.registry.registered(client_id) or (self.registry.service(client_id) if is_service else None)

    def save_token(self, token: dict[str, Any], request: Any) -> None:
        """`_issue` has stored it."""

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Authlib requires this method, but nothing here listens to its signals."""

    def create_oauth2_request(self, request: _Request) -> _Request:
        return request

    def handle_error_response(self, request: Any, error: OAuth2Error) -> Answer:
        if isinstance(error, InvalidClientError):
            error.status_code = 401  # Claude registers again only on this status
        return super().handle_error_response(request, error)

    def handle_response(self, status: int | None, body: Any, headers: list[tuple[str, str]]) -> Answer:
        return Answer(status or 200, body, dict(headers))
