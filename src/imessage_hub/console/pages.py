"""The owner's console. The guard lets only the owner's login reach anything but `/` and `/login`."""

import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from imessage_hub.console.activity import Activity
from imessage_hub.console.approving import Approving
from imessage_hub.console.chats import Chats
from imessage_hub.console.files import Files
from imessage_hub.console.home import Home
from imessage_hub.console.scheduled import Scheduled
from imessage_hub.console.searching import Searching
from imessage_hub.console.section import Handler, Section, go_to
from imessage_hub.console.session import Form, Sessions, new_key
from imessage_hub.console.stats import Stats
from imessage_hub.core.errors import HubError
from imessage_hub.core.lanes import Lane, run_in
from imessage_hub.formats import html
from imessage_hub.operations.invoker import Invoker
from imessage_hub.rest.responses import status_of

_AREAS = ("/approvals/", "/console/")
_STATIC = {
    path.name: path
    for path in (*Path(__file__).with_name("static").iterdir(), Path(html.__file__).with_name("conversation.css"))
}
_RETURNS = re.compile(r"/(approvals|console)/[\w/%.~:;+@=-]*(\?[\w/%.~:;+@=&,*-]*)?", re.ASCII)
_AUDIT_AGAIN_SECONDS = 600


class Console(Section):
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        super().__init__(invoker, sessions)
        self._home = Home(invoker, sessions)
        self._audited: dict[int, float] = {}

    def routes(self) -> list[BaseRoute]:
        handlers: list[tuple[str, Handler]] = [
            ("GET /", self._front),
            ("GET /login", self._redeem_ticket),
            ("POST /login", self._log_in),
            ("POST /console/logout", self._log_out),
            *self._home.handlers().items(),
        ]
        for section in (Approving, Chats, Files, Searching, Stats, Scheduled, Activity):
            handlers += section(self._invoker, self._sessions).handlers().items()
        pages = [
            Route(route.split()[1], self._serving(handler), methods=route.split()[:1]) for route, handler in handlers
        ]
        return [*pages, *(Route(f"/static/{name}", partial(_static, name)) for name in _STATIC)]

    def owns(self, path: str) -> bool:
        return path.startswith(_AREAS)

    def gate(self, request: Request) -> Response | None:
        """The login page, unless the owner is logged in."""
        if self._sessions.is_owner(request, "console"):
            return None
        return self._login_page(request, _asked_for(request), 401)

    def _serving(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def serve(request: Request) -> Response:
            try:
                posted = request.method == "POST"
                form = await self._sessions.form(request) if posted else Form(request.scope["query_string"])
                lane: Lane = "write" if posted else "files"
                return await run_in(lane, partial(self._handle, handler, request, form, self._is_repeat(request)))
            except HubError as error:
                return self._sessions.page(
                    request, "notice.html", status_of(error), title="That did not work", text=error.message
                )

        return serve

    def _handle(self, handler: Handler, request: Request, form: Form, is_repeat: bool) -> Response:
        request.scope["is_repeat"] = is_repeat
        with self._hub.audit.repeating(is_repeat):
            return handler(request, form)

    def _is_repeat(self, request: Request) -> bool:
        """Whether this is a page refreshing itself, and the audit log has a recent line for it already."""
        if not self._hub.audit.enabled or request.method != "GET" or "x-live" not in request.headers:
            return False
        if not self._sessions.is_owner(request, "console"):
            return False
        now, page = time.monotonic(), hash((request.scope["path"], request.scope["query_string"]))
        self._audited = {one: when for one, when in self._audited.items() if now - when < _AUDIT_AGAIN_SECONDS}
        is_known = page in self._audited
        self._audited.setdefault(page, now)
        return is_known

    def _login_page(
        self, request: Request, then: str, status: int, problem: str | None = None, typed: Form | None = None
    ) -> Response:
        return self._sessions.page(
            request, "login.html", status, asks_login=True, then=then, problem=problem, typed=typed
        )

    def _enter(self, request: Request, then: str, *, remember: bool) -> Response:
        key = new_key()
        response = go_to(then if _is_ours(then) else "/", key)
        self._sessions.log_in(request, response, "console", key, remember=remember)
        return response

    def _redeem_ticket(self, request: Request, form: Form) -> Response:
        if self._hub.credentials.redeem_ticket(form["ticket"]):
            return self._enter(request, form["then"], remember=False)
        if form["ticket"]:
            return self._login_page(request, "/", 401, "That link was used or has expired.")
        return self._front(request, form)

    def _log_in(self, request: Request, form: Form) -> Response:
        try:
            self._hub.credentials.require_owner(form["username"], form["password"])
        except HubError as error:
            return self._login_page(request, form["then"], status_of(error), error.message, form)
        return self._enter(request, form["then"], remember=bool(form["remember_me"]))

    def _log_out(self, request: Request, _: Form) -> Response:
        # The cookie of a browser that is remembered for OAuth is sent only to /oauth, so that login is ended there.
        response = RedirectResponse("/oauth/logout?return_to=/", 303)
        self._sessions.log_out(request, response, "console")
        return response

    def _front(self, request: Request, form: Form) -> Response:
        if not self._sessions.is_owner(request, "console"):
            return self._login_page(request, "/", 200)
        if self._hub.settings.archive:
            return go_to("/console/chats", request.scope["login_key"])
        return self._home.show(request, form)


def _asked_for(request: Request) -> str:
    """Where to go after the login. A posted form is not repeated, and most have no page at their address."""
    path = request.scope["path"]
    if request.method != "GET":
        return path if path.startswith("/approvals/") else "/"
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "key"])
    return quote(path) + (f"?{query}" if query else "")


def _is_ours(address: str) -> bool:
    """A browser resolves dot segments, even encoded ones, which would lead out of the console."""
    return bool(_RETURNS.fullmatch(address)) and ".." not in unquote(address.partition("?")[0]).split("/")


async def _static(name: str, _: Request) -> Response:
    return FileResponse(_STATIC[name], headers={"Cache-Control": "no-cache"})
