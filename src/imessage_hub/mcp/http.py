"""MCP over Streamable HTTP and legacy SSE, with the replaced server's leniencies in front of the SDK."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qs

import msgspec
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    LATEST_PROTOCOL_VERSION,
    SUPPORTED_PROTOCOL_VERSIONS,
)
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from imessage_hub import __version__
from imessage_hub.core.grant import Grant
from imessage_hub.mcp import tools
from imessage_hub.mcp.server import INSTRUCTIONS, NAME, Context, MessagesServer
from imessage_hub.operations.invoker import Invoker

_MAX_SESSIONS = 1000


class _Opening(msgspec.Struct):
    """The part of a request without a session that decides how it is served."""

    class Params(msgspec.Struct, rename="camel"):
        protocol_version: Any = None
        meta: dict[str, Any] | None = msgspec.field(default=None, name="_meta")

    id: Any = None
    method: Any = None
    params: Params | None = None

    @property
    def is_newest_revision(self) -> bool:
        return bool(self.params and "io.modelcontextprotocol/protocolVersion" in (self.params.meta or ()))


class _Asgi:
    """Starlette takes a function for a request handler, and any other callable for an application."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The SDK then lets only the caller who opened a session use it.
        grant: Grant = scope["grant"]
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=grant.record or grant.client, scopes=[]))
        await self._app(scope, receive, send)


def _grant_of(context: Context) -> Grant:
    assert context.request is not None
    grant: Grant = context.request.scope["grant"]
    return grant


class McpOverHttp:
    """Host, Origin, the token and the body's size were checked by the server's guard."""

    def __init__(self, invoker: Invoker) -> None:
        self._hub = invoker.hub
        self._server = MessagesServer(invoker, _grant_of)
        self._sessions = StreamableHTTPSessionManager(self._server, max_sessions=_MAX_SESSIONS)
        self._stateless = StreamableHTTPSessionManager(self._server, stateless=True)
        self._sse = SseServerTransport("/messages")
        self._ended: deque[str] = deque(maxlen=_MAX_SESSIONS)

    def routes(self) -> list[BaseRoute]:
        methods = ["GET", "POST", "DELETE"]
        return [
            Route("/health", self._health),
            Route("/discover", self._discover),
            Route("/mcp", _Asgi(self._streamable), methods=methods),
            Route("/mcp/{rest:path}", _Asgi(self._streamable), methods=methods),
            Route("/sse", _Asgi(self._open_sse), methods=["GET"]),
            Route("/messages", _Asgi(self._post_to_sse), methods=["POST"]),
        ]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sessions.run(), self._stateless.run():
            yield

    def _about(self) -> dict[str, object]:
        return {
            "version": __version__,
            "mcpProtocolVersion": LATEST_PROTOCOL_VERSION,
            "publicDomain": self._hub.settings.public_domain,
        }

    def _status(self) -> dict[str, object]:
        return {"status": "ok", "server": NAME, **self._about(), "transports": ["sse", "streamable-http"]}

    async def _health(self, request: Request) -> Response:
        if request.scope["grant"] is None:
            return JSONResponse({"status": "ok"})
        counts = {
            "activeSseSessions": len(self._sse._read_stream_writers),
            "activeHttpSessions": len(self._sessions._server_instances),
        }
        return JSONResponse(
            {**self._status(), **counts, "imessageSshFda": False, "searchWarm": self._hub.search.is_warm}
        )

    async def _discover(self, request: Request) -> Response:
        paths = {"streamableHttp": "/mcp", "sse": "/sse", "health": "/health", "discover": "/discover"}
        paths |= {"oauthMetadata": "/.well-known/oauth-authorization-server"}
        paths |= {"protectedResourceMetadata": "/.well-known/oauth-protected-resource"}
        grants = ["authorization_code", "client_credentials", "refresh_token"]
        return JSONResponse(
            {
                "name": NAME,
                **self._about(),
                "description": INSTRUCTIONS.partition(".")[0] + ".",
                "capabilities": {"tools": {"listChanged": True}, "resources": {"subscribe": True}},
                "endpoints": {name: request.scope["base"] + path for name, path in paths.items()},
                "auth": {"type": "bearer", "header": "Authorization: Bearer <token>", "grantTypesSupported": grants},
                "tools": tools.descriptions(),
            }
        )

    async def _streamable(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = MutableHeaders(scope=scope)
        headers["accept"] = "application/json, text/event-stream"
        session, version = headers.get("mcp-session-id"), headers.get("mcp-protocol-version")
        manager = self._sessions
        if scope["method"] == "GET" and session is None and version in (None, *HANDSHAKE_PROTOCOL_VERSIONS):
            await JSONResponse(self._status())(scope, receive, send)
            return
        is_known = session in self._sessions._server_instances or session in self._ended
        if scope["method"] == "DELETE" and session and is_known:
            self._ended.append(session)
        if scope["method"] == "POST" and not is_known:
            del headers["mcp-session-id"]
            body = await Request(scope, receive).body()
            receive = _replaying(body, receive)
            opening = _peek(body)
            if not opening.is_newest_revision and (refusal := _refusal(opening, headers)):
                await JSONResponse({"jsonrpc": "2.0", "id": opening.id, "error": refusal}, 400)(scope, receive, send)
                return
            if opening.method == "initialize" and not opening.is_newest_revision:
                asked = opening.params and opening.params.protocol_version
                version = asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
                del headers["mcp-protocol-version"]
            else:
                manager = self._stateless

        async def send_with_version(message: Message) -> None:
            is_start = message["type"] == "http.response.start"
            if is_start and "mcp-protocol-version" not in Headers(raw=message["headers"]):
                spoken = version if version in SUPPORTED_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
                message["headers"] = [*message["headers"], (b"mcp-protocol-version", spoken.encode())]
            await send(message)

        hung_up = scope["hung_up"] = asyncio.Event()

        async def receive_watching() -> Message:
            if (message := await receive())["type"] == "http.disconnect":
                hung_up.set()
            return message

        await manager.handle_request(scope, receive_watching, send_with_version)

    async def _open_sse(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_renamed(message: Message) -> None:
            if message.get("body", b"").startswith(b"event: endpoint"):
                message = {**message, "body": message["body"].replace(b"?session_id=", b"?sessionId=")}
            await send(message)

        async with self._sse.connect_sse(scope, receive, send_renamed) as (incoming, outgoing):
            await self._server.run(incoming, outgoing, self._server.create_initialization_options())

    async def _post_to_sse(self, scope: Scope, receive: Receive, send: Send) -> None:
        session = parse_qs(scope["query_string"]).get(b"sessionId", [b""])[0]

        async def send_as_contracted(message: Message) -> None:
            await send({**message, "status": 400} if message.get("status") == 404 else message)

        query = b"session_id=" + session if session.isalnum() else b""
        await self._sse.handle_post_message({**scope, "query_string": query}, receive, send_as_contracted)


def _peek(body: bytes) -> _Opening:
    try:
        return msgspec.json.decode(body, type=_Opening)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _Opening()  # the SDK words the error


def _refusal(opening: _Opening, headers: Headers) -> dict[str, object] | None:
    """The SDK checks these headers only on requests of the newest revision."""
    version = headers.get("mcp-protocol-version")
    if version and version not in SUPPORTED_PROTOCOL_VERSIONS and opening.method != "initialize":
        data = {"supported": list(SUPPORTED_PROTOCOL_VERSIONS), "requested": version}
        return {"code": -32022, "message": "Unsupported protocol version", "data": data}
    if opening.method and headers.get("mcp-method", opening.method) != opening.method:
        return {"code": -32020, "message": "The Mcp-Method header disagrees with the body"}
    return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
