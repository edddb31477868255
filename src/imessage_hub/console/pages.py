"""The owner's console. The guard lets only the owner's login reach anything but `/` and `/login`."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from imessage_hub.console.session import Form, Sessions, new_key
from imessage_hub.core.errors import BadContent, HubError, Unauthenticated
from imessage_hub.core.grant import OWNER
from imessage_hub.core.lanes import Lane, run_in
from imessage_hub.formats import wording
from imessage_hub.operations import health, lookup, owner, reading
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Operation, R
from imessage_hub.rest.responses import status_of

Handler = Callable[[Request, Form], Response]
_AREAS = ("/approvals/", "/console/")
_STATIC = ("style.css", "demo.js", "login.js")
_RETURNS = re.compile(r"/(approvals/[0-9a-f-]{36}|console/demo)?")


class Console:
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        self._invoker = invoker
        self._hub = invoker.hub
        self._sessions = sessions

    def _invoke(self, operation: Operation[..., R], **arguments: object) -> R:
        return self._invoker.invoke(operation, OWNER, arguments)

    def routes(self) -> list[BaseRoute]:
        handlers: list[tuple[str, Handler]] = [
            ("GET /", self._home),
            ("GET /login", self._redeem_ticket),
            ("POST /login", self._log_in),
            ("POST /console/logout", self._log_out),
            ("POST /console/revoke", self._revoke),
            ("POST /console/allowlist", self._change_allowlist),
            ("GET /approvals/{id}", self._approval),
            ("POST /approvals/{id}", self._decide),
        ]
        if self._hub.settings.demo:
            handlers += [("GET /console/demo", self._demo), ("POST /console/demo", self._write_as_other)]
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
        response = _go_to(then if _RETURNS.fullmatch(then) else "/", key)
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
        return _go_to("/#clients", request.scope["login_key"])

    def _change_allowlist(self, request: Request, form: Form) -> Response:
        self._invoke(owner.disallow if form["remove"] else owner.allow, people=[form["remove"] or form["add"]])
        return _go_to("/#allowlist", request.scope["login_key"])

    def _approval(self, request: Request, _: Form) -> Response:
        outbox, request_id = self._hub.outbox, request.path_params["id"]
        with suppress(HubError):
            proposal = outbox.approvals.get(request_id)
            unlisted = self._hub.allowlist.unlisted(proposal.recipients)
            return self._sessions.page(
                request, "approval.html", proposal=proposal, unlisted=unlisted, size=wording.size_words
            )
        found = outbox.ledger.poll(OWNER, request_id)
        title = "Done" if found.phase == "applied" else found.status.replace("_", " ").capitalize()
        return self._sessions.page(
            request, "notice.html", title=title, text=found.detail or f"To {', '.join(found.recipients)}."
        )

    def _decide(self, request: Request, form: Form) -> Response:
        request_id, decision = request.path_params["id"], form["decision"]
        if decision in ("approve", "once", "always"):
            self._invoke(owner.approve, request_id=request_id, admit=None if decision == "approve" else decision)
        else:
            self._invoke(owner.refuse, request_id=request_id)
        return _go_to(f"/approvals/{request_id}", request.scope["login_key"])

    def _demo(self, request: Request, form: Form) -> Response:
        chats = self._invoke(lookup.chats, with_last=False).items
        chat = self._invoke(lookup.chat, chat=form["chat"]).chat if form["chat"] else chats[0].chat
        messages = self._invoke(reading.messages, chat=chat.guid, limit=40).items
        describe = partial(wording.descriptions, quote=wording.plain_quote)
        return self._sessions.page(
            request,
            "demo.html",
            chats=chats,
            chat=chat,
            messages=messages,
            describe=describe,
            tapback=wording.tapback_symbol,
        )

    def _write_as_other(self, request: Request, form: Form) -> Response:
        chat = self._invoke(lookup.chat, chat=form["chat"]).chat
        if not form["text"].strip() or form["sender"] not in [member.address for member in chat.members]:
            raise BadContent("Write a text, as one of this conversation's members.")
        self._invoke(owner.receive, sender=form["sender"], text=form["text"], chat=chat.guid)
        return _go_to(f"/console/demo?chat={chat.id}", request.scope["login_key"])


def _go_to(address: str, key: str) -> Response:
    return RedirectResponse(URL(address).include_query_params(key=key), 303)


async def _static(name: str, _: Request) -> Response:
    return FileResponse(Path(__file__).with_name("static") / name, headers={"Cache-Control": "no-cache"})
