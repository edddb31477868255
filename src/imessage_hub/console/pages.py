"""The owner's console. The guard lets only the owner's login reach anything but `/` and `/login`."""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from imessage_hub.console import approving, chats, files, home, scheduled, searching, stats
from imessage_hub.console.checks import RecentChecks
from imessage_hub.console.session import Form, Sessions, new_key
from imessage_hub.console.visit import Visit, go_to
from imessage_hub.core.errors import HubError
from imessage_hub.core.lanes import run_in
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

_Page = Callable[[Visit], Response]


class Console:
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        self._invoker = invoker
        self._hub = invoker.hub
        self._sessions = sessions
        self._checks = RecentChecks(self._hub)
        self._audited: dict[int, float] = {}

    def routes(self) -> list[BaseRoute]:
        pages: list[tuple[str, str, _Page]] = [
            ("GET", "/", self._front),
            ("GET", "/login", self._redeem_ticket),
            ("POST", "/login", self._log_in),
            ("POST", "/console/logout", self._log_out),
            ("GET", "/console/home", home.home),
            ("GET", "/console/allowlist", home.home),  # a page with the form's error refreshes from this address
            ("POST", "/console/allowlist", home.change_allowlist),
            ("GET", "/console/revoke", home.ask_to_revoke),
            ("POST", "/console/revoke", home.revoke),
            ("GET", "/console/activity", home.activity),
            ("GET", "/approvals/{id}", approving.approval),
            ("POST", "/approvals/{id}", approving.decide),
            ("GET", "/approvals/{id}/files/{number:int}", approving.attached_file),
            ("GET", "/console/chats", chats.chats),
            ("GET", "/console/files/{guid}", files.original),
            ("GET", "/console/files/{guid}/preview", files.preview),
            ("GET", "/console/search", searching.search),
            ("GET", "/console/stats", stats.stats),
            ("GET", "/console/scheduled", scheduled.scheduled),
            ("POST", "/console/scheduled", scheduled.cancel),
        ]
        if self._hub.settings.demo:
            pages.append(("POST", "/console/chats", chats.write_as_other))
        return [
            *(Route(path, partial(self._serve, page), methods=[method]) for method, path, page in pages),
            *(Route(f"/static/{name}", partial(_static, name)) for name in _STATIC),
        ]

    def owns(self, path: str) -> bool:
        return path.startswith(_AREAS)

    def gate(self, request: Request) -> Response | None:
        """The login page, unless the owner is logged in."""
        if self._sessions.is_owner(request, "console"):
            return None
        return self._login_page(request, _asked_for(request), 401)

    async def _serve(self, page: _Page, request: Request) -> Response:
        try:
            posted = request.method == "POST"
            form = await self._sessions.form(request) if posted else Form(request.scope["query_string"])
            visit = Visit(self._invoker, self._sessions, self._checks, request, form)
            is_repeat = request.scope["is_repeat"] = self._is_repeat(request)
            return await run_in("write" if posted else "files", partial(self._answer, page, visit, is_repeat))
        except HubError as error:
            title = "That did not work"
            return self._sessions.page(request, "notice.html", status_of(error), title=title, text=error.message)

    def _answer(self, page: _Page, visit: Visit, is_repeat: bool) -> Response:
        with self._hub.audit.repeating(is_repeat):
            return page(visit)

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

    def _redeem_ticket(self, visit: Visit) -> Response:
        if self._hub.credentials.redeem_ticket(visit.form["ticket"]):
            return self._enter(visit.request, visit.form["then"], remember=False)
        if visit.form["ticket"]:
            return self._login_page(visit.request, "/", 401, "That link was used or has expired.")
        return self._front(visit)

    def _log_in(self, visit: Visit) -> Response:
        form = visit.form
        try:
            self._hub.credentials.require_owner(form["username"], form["password"])
        except HubError as error:
            return self._login_page(visit.request, form["then"], status_of(error), error.message, form)
        return self._enter(visit.request, form["then"], remember=bool(form["remember_me"]))

    def _log_out(self, visit: Visit) -> Response:
        # The cookie of a browser that is remembered for OAuth is sent only to /oauth, so that login is ended there.
        response = RedirectResponse("/oauth/logout?return_to=/", 303)
        self._sessions.log_out(visit.request, response, "console")
        return response

    def _front(self, visit: Visit) -> Response:
        if not self._sessions.is_owner(visit.request, "console"):
            return self._login_page(visit.request, "/", 200)
        return go_to("/console/chats", visit.login_key) if self._hub.settings.archive else home.home(visit)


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
