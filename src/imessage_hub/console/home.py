"""The home page and its forms."""

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.access.clients import Client
from imessage_hub.console import names
from imessage_hub.console.checks import RecentChecks
from imessage_hub.console.section import Handler, Section, go_to
from imessage_hub.console.session import Form, Sessions
from imessage_hub.core.errors import DatabaseUnavailable, HubError
from imessage_hub.core.grant import OWNER
from imessage_hub.operations import owner
from imessage_hub.operations.invoker import Invoker
from imessage_hub.rest.responses import status_of


class Home(Section):
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        super().__init__(invoker, sessions)
        self._checks = RecentChecks(self._hub)
        self._address = "/console/home" if self._hub.settings.archive else "/"

    def handlers(self) -> dict[str, Handler]:
        return {
            "GET /console/home": self.show,
            "GET /console/allowlist": self.show,  # a page with the form's error refreshes from this address
            "POST /console/allowlist": self._change_allowlist,
            "GET /console/revoke": self._ask_to_revoke,
            "POST /console/revoke": self._revoke,
        }

    def show(self, request: Request, form: Form, error: HubError | None = None) -> Response:
        hub = self._hub
        contacts, configured = hub.archive.address_book.current(), hub.allowlist.configured()
        recent, endpoints = hub.outbox.ledger.recent(15), list(hub.webhooks.endpoints)
        try:
            with hub.archive.reading(OWNER) as view:
                destinations = [names.destination(view, one) for one in recent]
                followed = [names.followed(view, one.rule.chats) for one in endpoints]
        except DatabaseUnavailable:  # the page must still open, because its health checks explain the fault
            destinations = [", ".join(contacts.name_of(key) or key for key in one.recipients) for one in recent]
            followed = [[] for _ in endpoints]
        return self._sessions.page(
            request,
            "home.html",
            status_of(error) if error else 200,
            waiting=hub.outbox.approvals.waiting(),
            clients=self._clients(),
            allowed=[(key, key not in configured) for key in hub.allowlist.entries()],
            requests=zip(recent, destinations, strict=True),
            name_of=lambda key: contacts.name_of(key) or "",
            webhooks=hub.webhooks,
            endpoints=zip(endpoints, followed, strict=True),
            feed_problem=hub.feed.problem,
            typed=form["add"] if error else "",
            problem=error.message if error else None,
            checks=self._checks.current(),
        )

    def _clients(self) -> list[tuple[Client, str]]:
        return [
            (one.client, one.client.grant.describe(None if one.covers is None else names.without_ids(one.covers)))
            for one in self._invoke(owner.token_list)
        ]

    def _ask_to_revoke(self, request: Request, form: Form) -> Response:
        for client, access in self._clients():
            if client.name == form["name"]:
                return self._sessions.page(request, "revoke.html", client=client, access=access, back=self._address)
        return self._back(request, "clients")

    def _revoke(self, request: Request, form: Form) -> Response:
        # After a double click the client is gone already, which is what the owner wanted.
        if any(client.name == form["name"] for client in self._hub.clients.all()):
            self._invoke(owner.revoke, name=form["name"])
        return self._back(request, "clients")

    def _change_allowlist(self, request: Request, form: Form) -> Response:
        try:
            self._invoke(owner.disallow if form["remove"] else owner.allow, people=[form["remove"] or form["add"]])
        except HubError as error:
            return self.show(request, form, error)
        return self._back(request, "allowlist")

    def _back(self, request: Request, card: str) -> Response:
        return go_to(f"{self._address}#{card}", request.scope["login_key"])
