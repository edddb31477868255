"""What only the owner does: deciding who may do what. No MCP or REST client can reach these."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from imessage_hub.access.clients import Client
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.errors import BadArgument, BadContent, DatabaseUnavailable, HubError, NotFound, Unsupported
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Handle
from imessage_hub.history import conversations, naming
from imessage_hub.operations.common import AnyChat
from imessage_hub.operations.operation import Run, operation
from imessage_hub.outbox import recipients
from imessage_hub.outbox.approvals import Admit, Proposal
from imessage_hub.outbox.plan import checked_text
from imessage_hub.outbox.receipt import Receipt

if TYPE_CHECKING:
    from imessage_hub.access.oauth.registry import Registry


class Allowed(Struct):
    address: str
    name: str | None
    source: str
    """`allow`, or `settings` for RELAY_ALLOWED_RECIPIENTS."""


@operation(needs="owner")
def allowlist(run: Run) -> list[Allowed]:
    """Everyone to whom anything may be sent."""
    run.audit.clear()
    return _allowed(run)


@operation(needs="owner", lane="files")
def allow(run: Run, people: Sequence[str]) -> list[Allowed]:
    """Add phone numbers, emails, whole names, or `*` for anyone. If one is unclear, none is added."""
    for key in _addresses(run, people):
        run.hub.allowlist.add(key)
    return _allowed(run)


@operation(needs="owner", lane="files")
def disallow(run: Run, people: Sequence[str]) -> list[Allowed]:
    """Take people off the allowlist."""
    listed, keys = run.hub.allowlist, _addresses(run, people, as_is=run.hub.allowlist.stored())
    missing = [key for key in keys if not listed.remove(key)]
    if kept := [key for key in keys if key in listed.configured()]:
        raise BadArgument(f"{kept[0]} is still allowed by RELAY_ALLOWED_RECIPIENTS. Change that setting.")
    if missing:
        raise NotFound(f"{missing[0]} is not on the allowlist.")
    return _allowed(run)


def _addresses(run: Run, people: Sequence[str], as_is: Sequence[str] = ()) -> list[str]:
    """Each of `people` may be a pasted list. Those in `as_is` are not parsed, so any stored entry can be removed."""
    keys = [key for typed in people for key in ([typed] if typed in as_is else _listed(run, typed.strip()))]
    if not keys:
        raise BadArgument("Give a phone number, an email address or a whole name.")
    keys = list(dict.fromkeys(keys))
    run.audit["target"] = ", ".join(keys)
    return keys


def _listed(run: Run, typed: str) -> list[str]:
    if "," in typed.strip(",") and not re.search(r"[@<\d]", typed):
        with suppress(HubError):  # a name such as "Acme, Inc." has a comma of its own
            return _entry(run, typed)
    entries = (entry.strip().rstrip(";") for entry in re.findall(r'(?:"[^"]*"|[^,\n])+', typed))
    return [key for entry in entries if entry for key in _entry(run, entry)]


def _entry(run: Run, typed: str) -> list[str]:
    """An address or `*` as it is; a whole name as the addresses that a send to it would reach."""
    if (pasted := re.fullmatch(r"[^<>]*<([^<>]+)>", typed)) and kind_of(pasted[1]) != "other":
        typed = pasted[1]
    if typed.lower().startswith("mailto:"):
        typed = typed.partition("?")[0]
    if typed != "*" and kind_of(typed) == "other":
        return [person.key for person in recipients.resolve(run.view, typed).recipients]
    if re.search(r'[<>"]', typed):
        raise BadArgument("An address has a stray bracket or quote. Write it as name@example.com.")
    return [run.hub.allowlist.address(typed)]


def _allowed(run: Run) -> list[Allowed]:
    listed, contacts = run.hub.allowlist, run.hub.archive.address_book.current()
    sources = dict.fromkeys(listed.stored(), "allow") | dict.fromkeys(listed.configured(), "settings")
    return [Allowed(key, contacts.name_of(key), source) for key, source in sources.items()]


@operation(needs="owner")
def pin(run: Run, chats: Sequence[str]) -> tuple[str, ...]:
    """The GUIDs and addresses that these chats stand for, as a grant keeps them."""
    if not all(chats):
        raise BadArgument("A chat's name is blank. Name a person or a group, or leave it out for all chats.")
    return naming.pin(run.view, chats)


@operation(needs="owner", lane="files")
def token_create(run: Run, grant: Grant) -> str:
    """A new token with this grant. Only its hash is kept."""
    run.audit["target"] = grant.client
    return run.hub.clients.create_token(grant)


class ClientSecret(Struct):
    client_id: str
    client_secret: str


@operation(needs="owner", lane="files")
def client_create(run: Run, grant: Grant, redirects: Sequence[str]) -> ClientSecret:
    """A new confidential OAuth client, whose approval page starts from this grant. Only its secret's hash is kept."""
    made = ClientSecret(*_registry(run).make_confidential(grant, list(redirects)))
    run.audit["target"] = grant.client
    return made


@operation(needs="owner", lane="files")
def client_redirect(run: Run, name: str, redirects: Sequence[str]) -> list[str]:
    """Replace a confidential client's redirects. Its id, secret and login stay."""
    _registry(run).redirect_confidential(name, list(redirects))
    run.audit["target"] = name
    return list(redirects)


def _registry(run: Run) -> "Registry":
    from imessage_hub.access.oauth.registry import Registry  # Authlib is loaded only where OAuth is used

    return Registry(run.hub.state, run.hub.credentials)


class Granted(Struct):
    client: Client
    covers: list[str] | None
    """Its chats, by name; None is all."""


@operation(needs="owner")
def token_list(run: Run) -> list[Granted]:
    """Every token and OAuth client, with its grant and the people that it covers."""

    def covered(pins: tuple[str, ...] | None) -> list[str] | None:
        if pins is None:
            return None
        try:
            return naming.pins_in_words(run.view, pins)
        except DatabaseUnavailable:
            return list(pins)

    return [Granted(one, covered(one.grant.chats)) for one in run.hub.clients.all()]


@operation(needs="owner", lane="files")
def revoke(run: Run, name: str) -> Client | None:
    """End a client's access at once, open streams included."""
    client = run.hub.clients.find("name", name)
    run.hub.clients.revoke(name)
    run.audit["target"] = name
    return client


class Waiting(Struct):
    proposal: Proposal
    unlisted: list[Handle]


@operation(needs="owner", needs_server=True)
def waiting(run: Run) -> list[Waiting]:
    """The writes that wait for approval."""
    proposals = run.hub.outbox.approvals.waiting()
    return [Waiting(proposal, run.hub.allowlist.unlisted(proposal.recipients)) for proposal in proposals]


@operation(needs="owner", lane="write", needs_server=True)
def approve(run: Run, request_id: str, admit: Admit | None = None, text: str | None = None) -> Receipt:
    """Let a waiting write go, with another text if one is given. Someone not on the allowlist must be admitted."""
    request = run.hub.outbox.approvals.approve(request_id, admit, text)
    run.audit["target"] = request.id
    return run.hub.outbox.receipt(request)


@operation(needs="owner", lane="write", needs_server=True)
def refuse(run: Run, request_id: str) -> Receipt:
    """Drop a waiting write."""
    request = run.hub.outbox.approvals.refuse(request_id)
    run.audit["target"] = request.id
    return run.hub.outbox.receipt(request)


@operation(needs="owner", needs_server=True)
def ticket(run: Run) -> str:
    """A single-use login for the console."""
    return run.hub.credentials.issue_ticket()


@operation(needs="owner", lane="files")
def receive(run: Run, sender: str, text: str, *, chat: AnyChat = None) -> int:
    """In the demo, have someone write to you. Returns the message's id."""
    if not run.hub.settings.demo:
        raise Unsupported("Only the demo can pretend that someone wrote to you.")
    if not checked_text(text):
        raise BadContent("Give a text.")
    view = run.view
    address = naming.find_addresses(view, sender)[0]
    theirs = naming.find_chats(view, chat) if chat else view.direct_chats([address])
    place = conversations.live_row(view, theirs).id if theirs else None
    run.end_snapshot()
    return run.hub.play_other_side(address, text, place)
