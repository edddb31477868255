"""Commands that say who may do what: the allowlist, tokens and approvals."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cyclopts import App, Parameter
from msgspec.structs import asdict, astuple

from imessage_hub.cli.context import BadUsage, Json, confirm, invoke
from imessage_hub.cli.screen import print_json, print_note, print_result, print_table
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.future import in_full
from imessage_hub.core.grant import Format, Grant, SendMode
from imessage_hub.core.model import Handle
from imessage_hub.core.text import quoted, visible
from imessage_hub.operations import owner
from imessage_hub.outbox.approvals import Admit, Proposal

_VERBS = ("add", "remove", "list")


def allow(
    *entries: Annotated[
        str, Parameter(help="Phone numbers, emails, whole names, or '*' for anyone. May follow add or remove.")
    ],
    remove: Annotated[bool, Parameter(help="Take them off the list.")] = False,
    json: Json = False,
) -> None:
    """List, add or remove the people to whom anything may be sent."""
    verb, people = (entries[0].lower(), entries[1:]) if entries and entries[0].lower() in _VERBS else ("", entries)
    if (verb == "list" and (people or remove)) or (verb == "add" and remove):
        raise BadArgument("Nothing was changed. Use `allow list` alone, `allow add WHO` or `allow remove WHO`.")
    change = owner.disallow if remove or verb == "remove" else owner.allow
    allowed = invoke(change, people=people) if people else invoke(owner.allowlist)
    if json:
        print_json(allowed)
    else:
        empty = "The allowlist is empty. Add someone: imessage allow +12025550101"
        print_table(("ADDRESS", "NAME", "FROM"), map(astuple, allowed), empty)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class GrantOptions:
    chat: Annotated[list[str] | None, Parameter(help="Only this person or group. Repeat it for more.")] = None
    send: Annotated[SendMode | None, Parameter(help="ask waits for your approval; allow writes to the allowlist.")] = (
        None
    )
    files: Annotated[bool, Parameter(help="May attach files from IMESSAGE_SEND_DIRECTORIES.")] = False
    show_codes: Annotated[bool, Parameter(help="May see one-time codes.")] = False
    format: Annotated[Format, Parameter(help="What MCP tools answer in by default. An assistant wants compact.")] = (
        "json"
    )

    def grant(self, name: str, default: SendMode) -> Grant:
        chats = None if self.chat is None else invoke(owner.pin, chats=self.chat)
        return Grant(name, chats, self.send or default, self.files, self.show_codes, format=self.format)


NO_OPTIONS = GrantOptions()
token = App(
    name="token", group="Permit", help="Create, list and revoke the tokens and OAuth clients that may call the server."
)


@token.command
def create(name: str, /, *, options: GrantOptions = NO_OPTIONS, json: Json = False) -> None:
    """Print a new token, once. It is read-only unless you pass --send."""
    grant = options.grant(name, "never")
    secret = invoke(owner.token_create, grant=grant)
    covers = next(one.covers for one in invoke(owner.token_list) if one.client.name == name)
    print_result({"token": secret, **_described(grant), "covers": covers}, secret, json=json)
    if not json:
        print_note(f"\n{name}: {visible(grant.describe(covers))}. Keep the token now; it is not shown again.")


Redirects = Annotated[list[str], Parameter(help="The https address that receives its codes. Repeat it for more.")]


@token.command
def create_client(name: str, /, *, redirect: Redirects, options: GrantOptions = NO_OPTIONS, json: Json = False) -> None:
    """Print the id and secret of a new OAuth client that needs no PKCE, such as a custom GPT."""
    made = invoke(owner.client_create, grant=options.grant(name, "ask"), redirects=redirect)
    words = (
        f"Client ID      {made.client_id}\nClient secret  {made.client_secret}\n\n"
        "Keep the secret now; it is not shown again. It opens nothing until you approve the client's login."
    )
    print_result({"name": name, **asdict(made), "redirect_uris": redirect}, words, json=json)


@token.command
def set_redirect(name: str, /, *, redirect: Redirects, json: Json = False) -> None:
    """Replace the redirects of a client from create-client. Its id and secret stay."""
    redirects = invoke(owner.client_redirect, name=name, redirects=redirect)
    words = f"Codes for {quoted(name)} now go only to {', '.join(redirects)}"
    print_result({"name": name, "redirect_uris": redirects}, words, json=json)


def _described(grant: Grant) -> dict[str, object]:
    return {
        "name": grant.client,
        "chats": grant.chats,
        "send": grant.send,
        "files": grant.files,
        "show_codes": grant.codes,
        "format": grant.format,
    }


@token.command(name="list")
def list_clients(*, json: Json = False) -> None:
    """Every token and OAuth client, with its grant."""
    clients = [(one.client, one.covers) for one in invoke(owner.token_list)]
    if json:
        print_json(
            [
                {**_described(one.grant), "covers": covers, "kind": one.kind, "created": clock.utc_iso(one.created)}
                for one, covers in clients
            ]
        )
    else:
        rows = [
            (one.name, one.kind, (clock.local_iso(one.created) or "")[:10], one.grant.describe(covers))
            for one, covers in clients
        ]
        print_table(("NAME", "KIND", "SINCE", "GRANT"), rows, "No clients.")


@token.command
def revoke(name: str, /, *, json: Json = False) -> None:
    """End a client's access at once, open streams included."""
    client = invoke(owner.revoke, name=name)
    print_result({"revoked": name}, f"Revoked {quoted(name)}.", json=json)
    if client and client.kind == "client_credentials":
        print_note("This id stays revoked, but its secret works with other ids. If it leaked, change it and restart.")


def approve(
    request_id: Annotated[str | None, Parameter(help="Without it, you are shown each waiting request in turn.")] = None,
    /,
    *,
    refuse: Annotated[bool, Parameter(help="Refuse it instead. Without an id, you are asked about each.")] = False,
    admit: Annotated[Admit | None, Parameter(help="For a recipient who is not on the allowlist.")] = None,
    text: Annotated[str | None, Parameter(help="Send this text instead.")] = None,
    json: Annotated[bool, Parameter(help="Print JSON. Without an id, only list what waits.")] = False,
) -> None:
    """Approve or refuse what a client with --send ask wants to write."""
    if request_id:
        _decide(request_id, admit, approved=not refuse, json=json, text=text)
        return
    if text is not None or admit:
        raise BadUsage("--text and --admit need a request's id. `imessage approve --json` lists what waits.")
    waiting = invoke(owner.waiting)
    if json:
        print_json(
            [{"request_id": one.proposal.id, **asdict(one.proposal), "unlisted": one.unlisted} for one in waiting]
        )
        return
    for one in waiting:
        _present(one.proposal, one.unlisted)
        if sys.stdin.isatty():
            _ask_about(one.proposal, one.unlisted, only_to_refuse=refuse)
    if not waiting:
        print("Nothing is waiting.")
    elif refuse and not sys.stdin.isatty():
        print_note("Nothing was refused. Give a request's id, or run this in a terminal.")


def _ask_about(proposal: Proposal, unlisted: Sequence[Handle], *, only_to_refuse: bool) -> None:
    if only_to_refuse:
        if confirm("Refuse?", "the request's id"):
            _decide(proposal.id, None, approved=False, json=False)
        return
    approved = confirm("Approve?", "the request's id")
    always = approved and unlisted and confirm("Also add them to the allowlist?", "--admit")
    _decide(proposal.id, "always" if always else "once" if unlisted else None, approved=approved, json=False)


def _present(proposal: Proposal, unlisted: Sequence[Handle]) -> None:
    print(proposal.id)
    print(f"  {quoted(proposal.client)} asks: {proposal.action.replace('_', ' ')}, {quoted(proposal.conversation)}")
    for person in proposal.recipients:
        warning = "  NOT ON THE ALLOWLIST" if person in unlisted else ""
        print(f"  To     {visible(person.key)} {quoted(person.name) if person.name else ''}{warning}")
    if proposal.is_separate:
        print("         Each gets it separately.")
    if proposal.due:
        print(f"  When   {in_full(proposal.due)}{', unless they write first' * proposal.unless_reply}")
    details = [
        ("About", proposal.about),
        ("Text", proposal.text),
        *(("File", file.name if file.id == file.digest else file.path) for file in proposal.files),
    ]
    for label, text in details:
        if text:
            print(f"  {label:6} {quoted(text)}")


def _decide(request_id: str, admit: Admit | None, *, approved: bool, json: bool, text: str | None = None) -> None:
    decide = partial(invoke, owner.approve, admit=admit, text=text) if approved else partial(invoke, owner.refuse)
    receipt = decide(request_id=request_id)
    outcome = f"{receipt.status}. {receipt.detail or ''}".strip()
    if json:
        print_json(receipt)
    if approved and receipt.status in ("failed", "result_unknown"):
        raise HubError(outcome)
    if not json:
        print(outcome if approved else "Refused.")
