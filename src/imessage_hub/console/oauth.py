"""OAuth on the wire: metadata, registration, the token endpoint, and the page where the owner decides."""

import hmac
import re
import time
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from imessage_hub.access.credentials import ALL, READ, SCOPES
from imessage_hub.console.consent import chosen_grant, starting_choices, widening_choices
from imessage_hub.console.names import lines_for, without_ids
from imessage_hub.console.session import Form, Sessions, new_key
from imessage_hub.core.errors import BadArgument, DatabaseUnavailable, HubError, RateLimited
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.lanes import run_in
from imessage_hub.history import naming
from imessage_hub.operations import owner
from imessage_hub.operations.invoker import Invoker
from imessage_hub.rest.responses import status_of

if TYPE_CHECKING:
    from imessage_hub.access.oauth.server import Answer, Server

_PROOF_SECONDS = 600
_ASKED = (
    "response_type",
    "client_id",
    "redirect_uri",
    "state",
    "scope",
    "code_challenge",
    "code_challenge_method",
    "resource",
)


class OAuthPages:
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        self._invoker = invoker
        self._hub = invoker.hub
        self._sessions = sessions

    @cached_property
    def _server(self) -> "Server":
        from imessage_hub.access.oauth.server import Server  # Authlib is loaded only where OAuth is used

        return Server(self._hub.state, self._hub.credentials)

    def routes(self) -> list[BaseRoute]:
        server, resource = "/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource"
        return [
            *(Route(path, self._server_metadata) for path in (server, f"{server}/mcp", f"/mcp{server}")),
            *(
                Route(path, self._resource_metadata)
                for path in (resource, f"{resource}/mcp", f"{resource}/sse", f"/mcp{resource}")
            ),
            Route("/oauth/register", self._register, methods=["POST"]),
            Route("/oauth/authorize", self._authorize, methods=["GET", "POST"]),
            Route("/oauth/token", partial(self._token, "token"), methods=["POST"]),
            Route("/oauth/revoke", partial(self._token, "revocation"), methods=["POST"]),
            Route("/oauth/logout", self._log_out),
        ]

    async def _server_metadata(self, request: Request) -> Response:
        base, methods = request.scope["base"], ["none", "client_secret_basic", "client_secret_post"]
        paths = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
        return JSONResponse(
            {
                "issuer": base,
                **{f"{name}_endpoint": f"{base}/oauth/{path}" for name, path in paths.items()},
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "client_credentials", "refresh_token"],
                "token_endpoint_auth_methods_supported": methods,
                "revocation_endpoint_auth_methods_supported": methods,
                "code_challenge_methods_supported": ["S256"],
                "scopes_supported": [*SCOPES, "offline_access"],
                "authorization_response_iss_parameter_supported": True,
                "client_id_metadata_document_supported": True,
            }
        )

    async def _resource_metadata(self, request: Request) -> Response:
        base = request.scope["base"]
        return JSONResponse(
            {
                "resource": base + ("/sse" if request.scope["path"].endswith("/sse") else "/mcp"),
                "authorization_servers": [base],
                "scopes_supported": SCOPES,
                "bearer_methods_supported": ["header"],
                "resource_name": "imessage-hub",
                "resource_documentation": f"{base}/discover",
            }
        )

    async def _register(self, request: Request) -> Response:
        return _response(await run_in("files", partial(self._server.register, await request.body())))

    async def _token(self, endpoint: str, request: Request) -> Response:
        body = await request.body()
        values: dict[str, str] = Form(body)
        if "json" in request.headers.get("content-type", ""):
            try:
                values = {
                    key: value for key, value in msgspec.json.decode(body, type=dict[str, str | None]).items() if value
                }
            except (msgspec.DecodeError, UnicodeError):
                raise BadArgument("The body must be a JSON object of strings, or a form.") from None
        authorization = request.headers.get("authorization", "")
        if authorization[:7].lower() == "bearer ":  # the replaced server takes the client's secret this way too
            if values.get("grant_type") == "client_credentials":
                values = {"client_secret": authorization[7:], **values}
            authorization = ""
        if values.get("client_secret") and not values.get("client_id") and not authorization:
            values = {**values, "client_id": self._hub.settings.oauth_client_id}
        answer = await run_in(
            "files", partial(self._server.token, request.scope["base"], dict(values), authorization, endpoint)
        )
        return _response(answer)

    async def _authorize(self, request: Request) -> Response:
        form = await self._sessions.form(request) if request.method == "POST" else None
        given: Mapping[str, str] = request.query_params if form is None else form
        asked = {name: given[name] for name in _ASKED if given.get(name)}
        try:
            await self._server.documents.load(asked.get("client_id", ""))
        except (BadArgument, RateLimited) as error:
            return await run_in("files", partial(self._refusal, request, error))
        return await run_in("files", partial(self._decide, request, asked, form))

    def _refusal(self, request: Request, error: HubError) -> Response:
        """Anyone can register a redirect, so an error is shown here instead of being sent there."""
        title = "This request cannot be approved"
        return self._sessions.page(request, "notice.html", status_of(error), title=title, text=error.message)

    def _decide(self, request: Request, asked: dict[str, str], form: Form | None) -> Response:
        server, remembered = self._server, self._sessions.is_owner(request, "oauth")
        try:
            consent = server.consent(request.scope["base"], asked)
        except BadArgument as error:
            return self._refusal(request, error)

        earlier = self._hub.clients.find("oauth_id", asked["client_id"])
        present, may_write = earlier.grant if earlier else None, consent.scope != READ
        proof = form["proof"] if form and self._is_proof(form, asked) else ""

        def page(status: int = 200, problem: str | None = None, pins: tuple[str, ...] = ()) -> Response:
            target = urlsplit(consent.redirect_uri)
            place = target.netloc if target.scheme in ("http", "https") else f"{target.scheme}: (an app on this device)"
            wider, had = widening_choices(present), server.refresh_tokens.scopes_of(earlier.id) if earlier else set()
            if had and not had & {READ, ALL} and {READ, ALL} & {*consent.scope.split()}:
                wider.add("read")
            values = {
                "consent": consent,
                "place": place,
                "asked": asked,
                "present": present and self._in_words(present, with_names=remembered or bool(proof)),
                "wider": wider,
                "chosen": form or starting_choices(present, self._lines(present) if remembered else {}),
                "may_write": may_write,
                "new_key": new_key(),
                "remembered": remembered,
                "problem": problem,
                "proof": proof,
                "typed": form,
                "matched": self._matched(pins) if pins else [],
                "reviewed": self._seal(pins) if pins else "",
            }
            return self._sessions.page(request, "authorize.html", status, asks_login=not remembered, **values)

        if form is None:
            return page()
        try:
            if not remembered and not proof and form["decision"] != "deny":
                self._hub.credentials.require_owner(form["username"], form["password"] or form["admin_token"])
                proof = self._proof(form, asked, str(int(time.time()) + _PROOF_SECONDS))
            grant = (
                None
                if form["decision"] == "deny"
                else chosen_grant(consent.name, form, present, self._lines(present), self._pin, may_write=may_write)
            )
        except HubError as error:
            return page(status_of(error), error.message)
        pins = (grant and grant.chats) or ()
        is_new = not {*pins} <= {*((present and present.chats) or ())}
        # Our page always sends `reviewed`. A script that posts the owner's password has nobody to show a review to.
        if is_new and "reviewed" in form and form["reviewed"] != self._seal(pins):
            return page(pins=pins)
        who = OWNER if grant or remembered else Grant("anonymous")
        with self._hub.audit.action(who, "oauth_approve" if grant else "oauth_deny") as line:
            line["target"] = asked["client_id"]
            response = _response(server.decide(request.scope["base"], asked, grant))
        if grant and form["remember_me"] and not remembered:
            self._sessions.log_in(request, response, "oauth", form["new_key"] or new_key(), remember=True)
        return response

    def _proof(self, form: Form, asked: dict[str, str], until: str) -> str:
        """Stands for the password while the owner reviews this one request in this one browser."""
        return f"{until}.{self._hub.credentials.logins.sign('consent', repr((form['csrf'], asked, until)))}"

    def _is_proof(self, form: Form, asked: dict[str, str]) -> bool:
        until = form["proof"].partition(".")[0]
        is_ours = hmac.compare_digest(form["proof"].encode(), self._proof(form, asked, until).encode())
        return is_ours and int(until) > time.time()

    def _seal(self, pins: tuple[str, ...]) -> str:
        """The form posts this back, to show that the owner has seen exactly these chats."""
        return self._hub.credentials.logins.sign("reviewed", repr(pins))

    def _matched(self, pins: tuple[str, ...]) -> list[str]:
        with self._hub.archive.reading(OWNER) as view:
            return without_ids(naming.pins_in_words(view, pins))

    def _lines(self, grant: Grant | None) -> dict[str, str]:
        if not (grant and grant.chats):
            return {}
        try:
            with self._hub.archive.reading(OWNER) as view:
                return lines_for(view, grant.chats)
        except DatabaseUnavailable:
            return {pin: pin for pin in grant.chats}

    def _pin(self, typed: list[str]) -> tuple[str, ...]:
        return self._invoker.invoke(owner.pin, OWNER, {"chats": typed})

    def _in_words(self, grant: Grant, *, with_names: bool) -> str:
        """Whoever knows the client's id can open this page, so only the owner's login is shown names."""
        if grant.chats is None or not with_names:
            return grant.describe(None if grant.chats is None else ["only some conversations"])
        listed = self._invoker.invoke(owner.token_list, OWNER, {})
        covers = next((one.covers for one in listed if one.client.name == grant.client), None)
        return grant.describe(without_ids(covers or grant.chats))

    async def _log_out(self, request: Request) -> Response:
        target = request.query_params.get("redirect_uri") or request.query_params.get("return_to") or ""
        if re.fullmatch(r"/(\w[\w/.?&=%:+~-]*)?", target, re.ASCII):  # only a path on this server
            response: Response = RedirectResponse(target, 302)
        else:
            text = "This browser is no longer remembered."
            response = self._sessions.page(request, "notice.html", title="Logged out", text=text)
        await run_in("files", partial(self._sessions.log_out, request, response, "oauth", "console"))
        return response


def _response(answer: "Answer") -> Response:
    if location := answer.headers.get("Location"):
        return RedirectResponse(location, 302)
    return JSONResponse(
        answer.body, answer.status, {key: value for key, value in answer.headers.items() if key != "Content-Type"}
    )
