"""The owner's console. The guard lets only the owner's login reach anything but `/` and `/login`."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from imessage_hub.console.approving import Approving
from imessage_hub.console.browsing import Browsing
from imessage_hub.console.section import Handler, Section, go_to
from imessage_hub.console.session import Form, new_key
from imessage_hub.core.errors import HubError, Unauthenticated
from imessage_hub.core.lanes import Lane, run_in
from imessage_hub.formats import html
from imessage_hub.operations import health, owner
from imessage_hub.rest.responses import status_of

_AREAS = ("/approvals/", "/console/")
_STATIC = {
    path.name: path
    for path in (*Path(__file__).with_name("static").iterdir(), Path(html.__file__).with_name("conversation.css"))
}
_RETURNS = re.compile(r"/(approvals/[0-9a-f-]{36}|console/(chats|search|stats|scheduled|activity))?")


class Console(Section):
    def routes(self) -> list[BaseRoute]:
        handlers: list[tuple[str, Handler]] = [
            ("GET /", self._home),
            ("GET /login", self._redeem_ticket),
            ("POST /login", self._log_in),
            ("POST /console/logout", self._log_out),
            ("POST /console/revoke", self._revoke),
            ("POST /console/allowlist", self._change_allowlist),
        ]
        handlers += (
            pair for kind in (Approving, Browsing) for pair in kind(self._invoker, self._sessions).handlers().items()
        )
        pages = [
            Route(route.split()[1], self._serving(handler), methods=route.split()[:1]) for route, handler in handlers
        ]
        return [*pages, *(Route(f"/static/{name}", partial(_static, name)) for name in _STATIC)]

    def owns(self, path: str) -> bool:
        return path.startswith(_AREAS)

    def gate(self, request: Request) -> Response | None:
        """The login page, unless the owner is logged in."""
        return (
            None
            if self._sessions.is_owner(request, "console")
            else self._login_page(request, request.scope["path"], 401)
        )

    def _serving(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def serve(request: Request) -> Response:
            try:
                posted = request.method == "POST"
                form = await self._sessions.form(request) if posted else Form(request.scope["query_string"])
                lane: Lane = "write" if posted else "files"
                return await run_in(lane, partial(handler, request, form))
            except HubError as error:
                return self._sessions.page(
                    request, "notice.html", status_of(error), title="That did not work", text=error.message
                )

        return serve

    def _login_page(self, request: Request, then: str, status: int, problem: str | None = None) -> Response:
        return self._sessions.page(request, "login.html", status, asks_login=True, then=then, problem=problem)

    def _enter(self, request: Request, then: str, *, remember: bool) -> Response:
        key = new_key()
        response = go_to(then if _RETURNS.fullmatch(then) else "/", key)
        self._sessions.log_in(request, response, "console", key, remember=remember)
        return response

    def _redeem_ticket(self, request: Request, form: Form) -> Response:
        if self._hub.credentials.redeem_ticket(form["ticket"]):
            return self._enter(request, "/", remember=False)
        return (
            self._login_page(request, "/", 401, "That link was used or has expired.")
            if form["ticket"]
            else self._home(request, form)
        )

    def _log_in(self, request: Request, form: Form) -> Response:
        try:
            if not self._hub.credentials.is_owner(form["username"], form["password"]):
                raise Unauthenticated("That is not the owner's password or token.")
        except HubError as error:
            return self._login_page(request, form["then"], status_of(error), error.message)
        return self._enter(request, form["then"], remember=bool(form["remember_me"]))

    def _log_out(self, request: Request, _: Form) -> Response:
        # The cookie of a browser that is remembered for OAuth is sent only to /oauth, so that login is ended there.
        response = RedirectResponse("/oauth/logout?return_to=/", 303)
        self._sessions.log_out(request, response, "console")
        return response

    def _home(self, request: Request, _: Form) -> Response:
        if not self._sessions.is_owner(request, "console"):
            return self._login_page(request, "/", 200)
        hub = self._hub
        contacts = hub.archive.address_book.current()
        configured = hub.allowlist.configured()
        return self._sessions.page(
            request,
            "home.html",
            waiting=hub.outbox.approvals.waiting(),
            checks=self._invoke(health.doctor),
            clients=self._invoke(owner.token_list),
            allowed=[(key, key not in configured) for key in hub.allowlist.entries()],
            requests=hub.outbox.ledger.recent(15),
            name_of=lambda key: contacts.name_of(key) or "",
            webhooks=hub.webhooks,
            feed_problem=hub.feed.problem,
        )

    def _revoke(self, request: Request, form: Form) -> Response:
        self._invoke(owner.revoke, name=form["name"])
        return go_to("/#clients", request.scope["login_key"])

    def _change_allowlist(self, request: Request, form: Form) -> Response:
        self._invoke(owner.disallow if form["remove"] else owner.allow, people=[form["remove"] or form["add"]])
        return go_to("/#allowlist", request.scope["login_key"])


async def _static(name: str, _: Request) -> Response:
    return FileResponse(_STATIC[name], headers={"Cache-Control": "no-cache"})
