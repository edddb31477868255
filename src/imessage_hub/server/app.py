"""Every surface behind one guard."""

from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute, Router
from starlette.types import Receive, Scope, Send

from imessage_hub.console.oauth import OAuthPages
from imessage_hub.console.pages import Console
from imessage_hub.console.session import Sessions
from imessage_hub.core.errors import NotFound
from imessage_hub.hub import Hub
from imessage_hub.mcp.http import McpOverHttp
from imessage_hub.operations.invoker import Invoker
from imessage_hub.rest import api
from imessage_hub.server.guard import Guard

PUBLIC = frozenset(
    {
        "/",
        "/login",
        "/health",
        "/discover",
        "/static/style.css",
        "/static/live.js",
        "/static/login.js",
        "/static/approval.css",
        "/static/archive.css",
        "/static/archive.js",
        "/static/conversation.css",
        "/oauth/register",
        "/oauth/authorize",
        "/oauth/token",
        "/oauth/revoke",
        "/oauth/logout",
        "/.well-known/oauth-authorization-server",
        "/.well-known/oauth-authorization-server/mcp",
        "/mcp/.well-known/oauth-authorization-server",
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-protected-resource/mcp",
        "/.well-known/oauth-protected-resource/sse",
        "/mcp/.well-known/oauth-protected-resource",
    }
)
"""Every other path needs a token or the owner's login, including those that do not exist."""


class App:
    def __init__(self, hub: Hub) -> None:
        self.invoker = invoker = Invoker.serving(hub)
        sessions = Sessions(hub.credentials)
        console = Console(invoker, sessions)
        self.mcp = McpOverHttp(invoker)
        self.routes: list[BaseRoute] = [
            *api.routes(invoker),
            *OAuthPages(invoker, sessions).routes(),
            *self.mcp.routes(),
            *console.routes(),
        ]
        self._router = Router(self.routes, redirect_slashes=False, default=_no_route)
        self.asgi = Guard(self._route, hub, PUBLIC, console)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # with it, Starlette raises for a wrong method instead of answering in plain text
        try:
            await self._router(scope, receive, send)
        except HTTPException:
            await _no_route(scope, receive, send)


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise NotFound("There is no such route for this method. /openapi.json lists the REST API.")
