"""Every request passes through here, to have its Host, Origin, token and body size checked."""

import asyncio
import logging
import time
import uuid
from urllib.parse import quote

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from imessage_hub.access.hosts import is_loopback
from imessage_hub.console.pages import Console
from imessage_hub.core.errors import INTERNAL, BodyTooLarge, Forbidden, HubError, RateLimited, Unauthenticated
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.settings import MAX_MEDIA_BYTES
from imessage_hub.hub import Hub
from imessage_hub.rest.responses import error_response, json_response, status_of
from imessage_hub.server import web_apps

log = logging.getLogger(__name__)

_BODY_LIMITS = (
    ("/python/upload", MAX_MEDIA_BYTES + 4096),
    (("/v1/", "/python/"), 1 << 20),
    (("/mcp", "/messages"), 4 << 20),
)
_FORM_BODY = 1 << 18
_REVOCATION_SECONDS = 0.2
_FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "cf-connecting-ip")
_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY"), (b"referrer-policy", b"same-origin")]


class _ForeignHost(Forbidden):
    code = "foreign_host"


class Guard:
    def __init__(self, app: ASGIApp, hub: Hub, public: frozenset[str], console: Console) -> None:
        """`public` is the exact list of paths that need nothing. The console takes a login, never a token."""
        self._app = app
        self._hub = hub
        self._credentials = hub.credentials
        self._public = public
        self._console = console

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started, request_id = time.monotonic(), str(uuid.uuid4())
        scope.update(request_id=request_id, grant=None, loop=asyncio.get_running_loop(), web_app=None)
        status, finished = 0, False

        async def respond(message: Message) -> None:
            nonlocal status, finished
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [*message.get("headers", ()), (b"x-request-id", request_id.encode()), *_ALWAYS]
                headers += web_apps.sharing_headers(scope["web_app"]) if scope["web_app"] else []
                cached = any(name == b"cache-control" for name, _ in headers)
                message = {**message, "headers": headers if cached else [*headers, (b"cache-control", b"no-store")]}
            else:
                finished = not message.get("more_body")
            await send(message)

        try:
            await self._admit(scope, receive, respond)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, HubError):
                log.exception("Request %s failed", request_id)
            if not status:
                known = error if isinstance(error, HubError) else HubError(INTERNAL)
                await self._refusal(scope, known)(scope, receive, respond)
            elif not finished:
                await send({"type": "http.response.body", "body": b""})
        finally:
            self._record(scope, status, started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, hosts, path = Headers(scope=scope), self._credentials.hosts, scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        if not hosts.is_ours(host):
            raise _ForeignHost("This server does not answer to that name. Behind a tunnel, set PUBLIC_DOMAIN.")
        if origin in hosts.web_apps and web_apps.is_open_to_web_apps(path):
            scope["web_app"] = origin
            if scope["method"] == "OPTIONS":  # a browser asks first, and without the token
                await web_apps.preflight(headers)(scope, receive, send)
                return
        elif origin is not None and not hosts.allows_origin(origin, host):
            raise Forbidden(
                "Pages from other sites may not call this server. IMESSAGE_ALLOWED_ORIGINS admits one to MCP and REST."
            )
        scope["base"] = hosts.base_url(scope["scheme"], host)

        if path not in self._public and self._console.owns(path):
            if login := self._console.gate(Request(scope)):
                await login(scope, receive, send)
                return
            scope["grant"] = OWNER
        else:
            if token := _token(headers):
                scope["grant"] = self._credentials.authenticate(token, is_local=_is_local(scope, headers))
            if scope["grant"] is None and path not in self._public:
                if token:
                    self._credentials.count_wrong_token(token)
                raise Unauthenticated(
                    "Send a valid token as Authorization: Bearer <token>. `imessage serve` says where it is."
                )

        if path != "/v1/media":  # uploads have their own limit
            limit = next((size for area, size in _BODY_LIMITS if path.startswith(area)), _FORM_BODY)
            receive = _limited(receive, headers, _FORM_BODY if path in self._public else limit)
        grant: Grant | None = scope["grant"]
        if grant and grant.record and path not in self._public:
            await self._until_revoked(grant, scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _until_revoked(self, grant: Grant, scope: Scope, receive: Receive, send: Send) -> None:
        """Nothing more leaves once the owner has revoked the client, and an idle stream is closed."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def is_revoked() -> bool:
            try:
                revoked = self._hub.clients.is_revoked(grant)
            except HubError:
                revoked = True
            if revoked:
                cancel.cancel()
            return revoked

        def look_again() -> None:
            nonlocal timer
            if not is_revoked():
                timer = loop.call_later(_REVOCATION_SECONDS, look_again)

        async def send_if_granted(message: Message) -> None:
            if not is_revoked():
                await send(message)

        timer = loop.call_later(_REVOCATION_SECONDS, look_again)
        try:
            with anyio.CancelScope() as cancel:
                await self._app(scope, receive, send_if_granted)
        finally:
            timer.cancel()
        if cancel.cancel_called:
            raise Unauthenticated("The owner has revoked this client.")

    def _refusal(self, scope: Scope, error: HubError) -> Response:
        path = scope["path"]
        if path.startswith(("/mcp", "/sse", "/messages", "/oauth")):
            code = {401: "invalid_token", 429: "too_many_requests"}.get(status_of(error), error.code)
            response = json_response({"error": code, "error_description": error.message}, status_of(error))
        else:
            response = error_response(error, scope["request_id"])
        if isinstance(error, RateLimited):
            response.headers["Retry-After"] = str(error.retry_after)
        if isinstance(error, _ForeignHost):
            response.status_code = 421
        if isinstance(error, Unauthenticated):
            resource = "sse" if path in ("/sse", "/messages") else "mcp"
            metadata = f"{scope['base']}/.well-known/oauth-protected-resource/{resource}"
            response.headers["WWW-Authenticate"] = (
                f'Bearer error="invalid_token", scope="imessage:all", resource_metadata="{metadata}"'
            )
        return response

    def _record(self, scope: Scope, status: int, started: float) -> None:
        grant, route = scope["grant"], scope.get("route")
        # Only the route's pattern is logged, because the path itself may hold names or search words.
        is_fixed = scope["path"] in (*self._public, "/mcp", "/sse", "/messages")
        path = getattr(route, "path_format", None) or (scope["path"] if is_fixed else "(other)")
        log.debug("%s %s %s", quote(scope["method"]), path, status)
        if self._hub.audit.enabled and not (scope.get("is_repeat") and status == 200):
            line = {
                "type": "http_connection",
                "client_id": grant.client if grant else "anonymous",
                "client_ip": (scope.get("client") or ("",))[0],
                "user_agent": Headers(scope=scope).get("user-agent", "")[:200],
                "method": scope["method"][:16],
                "path": path,
                "status_code": status,
                "status": "success" if 0 < status < 400 else "error",
            }
            self._hub.audit.write(line, started)


def _token(headers: Headers) -> str:
    """A bearer token wins over `x-api-key`, so that one request is one guess. A repeated header gives nothing."""
    given, keys = headers.getlist("authorization"), headers.getlist("x-api-key")
    if len(given) > 1 or len(keys) > 1:
        return ""
    scheme, _, bearer = "".join(given).partition(" ")
    token = bearer if scheme.lower() == "bearer" else "".join(keys)
    return token.encode("latin-1").decode(errors="replace")


def _is_local(scope: Scope, headers: Headers) -> bool:
    """A tunnel that rewrites Host needs no PUBLIC_DOMAIN, and is known only by the headers that it adds."""
    return is_loopback((scope.get("client") or ("",))[0]) and not any(name in headers for name in _FORWARDED)


def _limited(receive: Receive, headers: Headers, limit: int) -> Receive:
    too_large = BodyTooLarge(f"The body may have at most {limit:,} bytes.")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    return counting
