"""The home page and its forms, and what each client did lately."""

from starlette.responses import Response

from imessage_hub.access.clients import Client
from imessage_hub.console import names
from imessage_hub.console.visit import Visit, go_to
from imessage_hub.core.errors import DatabaseUnavailable, HubError
from imessage_hub.core.grant import OWNER
from imessage_hub.operations import browsing, owner


def home(visit: Visit, error: HubError | None = None) -> Response:
    hub = visit.hub
    contacts, configured = hub.archive.address_book.current(), hub.allowlist.configured()
    recent, endpoints = hub.outbox.ledger.recent(15), list(hub.webhooks.endpoints)
    try:
        with hub.archive.reading(OWNER) as view:
            destinations = [names.destination(view, one) for one in recent]
            followed = [names.followed(view, one.rule.chats) for one in endpoints]
    except DatabaseUnavailable:  # the page must still open, because its health checks explain the fault
        destinations = [", ".join(contacts.name_of(key) or key for key in one.recipients) for one in recent]
        followed = [[] for _ in endpoints]
    return visit.page(
        "home.html",
        error,
        waiting=hub.outbox.approvals.waiting(),
        clients=_clients(visit),
        allowed=[(key, key not in configured) for key in hub.allowlist.entries()],
        requests=zip(recent, destinations, strict=True),
        name_of=lambda key: contacts.name_of(key) or "",
        webhooks=hub.webhooks,
        endpoints=zip(endpoints, followed, strict=True),
        feed_problem=hub.feed.problem,
        typed=visit.form["add"] if error else "",
        checks=visit.checks.current(),
    )


def _clients(visit: Visit) -> list[tuple[Client, str]]:
    return [
        (one.client, one.client.grant.describe(None if one.covers is None else names.without_ids(one.covers)))
        for one in visit.invoke(owner.token_list)
    ]


def ask_to_revoke(visit: Visit) -> Response:
    for client, access in _clients(visit):
        if client.name == visit.form["name"]:
            return visit.page("revoke.html", client=client, access=access, back=_address(visit))
    return _back(visit, "clients")


def revoke(visit: Visit) -> Response:
    # After a double click the client is gone already, which is what the owner wanted.
    if any(client.name == visit.form["name"] for client in visit.hub.clients.all()):
        visit.invoke(owner.revoke, name=visit.form["name"])
    return _back(visit, "clients")


def change_allowlist(visit: Visit) -> Response:
    remove, add = visit.form["remove"], visit.form["add"]
    try:
        visit.invoke(owner.disallow if remove else owner.allow, people=[remove or add])
    except HubError as error:
        return home(visit, error)
    return _back(visit, "allowlist")


def _back(visit: Visit, card: str) -> Response:
    return go_to(f"{_address(visit)}#{card}", visit.login_key)


def _address(visit: Visit) -> str:
    """In an archive, `/` leads to the conversations."""
    return "/console/home" if visit.hub.settings.archive else "/"


def activity(visit: Visit) -> Response:
    doings, settings_file = visit.read(browsing.doings), visit.hub.settings.state_dir / ".env"
    return visit.page("activity.html", doings=doings, owner=OWNER.client, settings_file=settings_file)
