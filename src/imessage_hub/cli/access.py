"""Commands that say who may do what: the allowlist, tokens and approvals."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from imessage_hub.cli.context import Json, confirm, data, hub, print_json, print_table
from imessage_hub.core import clock
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.errors import BadArgument, HubError, NotFound
from imessage_hub.core.grant import CLI, Grant, SendMode
from imessage_hub.core.model import Handle
from imessage_hub.core.text import quoted, visible
from imessage_hub.outbox.approvals import Admit, Proposal
from imessage_hub.tools import owner
from imessage_hub.tools.relay import Caller, call_server, server_or


def addresses_for(typed: str) -> list[str]:
    """An address or `*` as it is; a whole name as the addresses that a send to it would reach."""
    if typed.strip() == "*" or kind_of(typed) != "other":
        return [hub().allowlist.address(typed)]
    return list(data(server_or(hub())(owner.addresses, CLI, {"name": typed})))


def allow(
    *entries: Annotated[
        str, Parameter(help="Phone numbers, emails, whole names, or '*' for anyone. May follow add, remove or list.")
    ],
    remove: Annotated[bool, Parameter(help="Take them off the list.")] = False,
    json: Json = False,
) -> None:
    """List, add or remove the people to whom anything may be sent."""
    if entries and entries[0] in ("add", "remove", "list"):
        remove, entries = remove or entries[0] == "remove", entries[1:]
    allowlist = hub().allowlist
    for key in [key for typed in entries for key in addresses_for(typed)]:
        with hub().audit.action(CLI, "disallow" if remove else "allow") as line:
            line["target"] = key
            if not remove:
                allowlist.add(key)
                continue
            was_stored = allowlist.remove(key)
            if key in allowlist.configured():
                raise BadArgument(f"{key} is still allowed by RELAY_ALLOWED_RECIPIENTS. Change that setting.")
            if not was_stored:
                raise NotFound(f"{key} is not on the allowlist.")
    contacts = hub().archive.address_book.current()
    sources = dict.fromkeys(allowlist.stored(), "allow") | dict.fromkeys(allowlist.configured(), "settings")
    rows = [{"address": key, "name": contacts.name_of(key), "source": source} for key, source in sources.items()]
    if json:
        print_json(rows)
    else:
        print_table(
            ("ADDRESS", "NAME", "FROM"),
            [list(row.values()) for row in rows],
            "The allowlist is empty. Add someone: imessage allow +12025550101",
        )


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class GrantOptions:
    chat: Annotated[list[str] | None, Parameter(help="Only this person or group. Repeat it for more.")] = None
    send: Annotated[SendMode | None, Parameter(help="ask waits for your approval; allow writes to the allowlist.")] = (
        None
    )
    files: Annotated[bool, Parameter(help="May attach files from IMESSAGE_SEND_DIRECTORIES.")] = False
    show_codes: Annotated[bool, Parameter(help="May see one-time codes.")] = False

    def grant(self, name: str, default: SendMode, caller: Caller) -> Grant:
        if self.chat is not None and not all(typed.strip() for typed in self.chat):
            raise BadArgument("--chat is blank. Name a person or a group, or leave the option out for all chats.")
        chats = None if self.chat is None else tuple(data(caller(owner.pin, CLI, {"chats": self.chat})))
        return Grant(name, chats, self.send or default, self.files, self.show_codes)


NO_OPTIONS = GrantOptions()
token = App(help="Create, list and revoke the tokens and OAuth clients that may call the server.")


@token.command
def create(name: str, /, *, options: GrantOptions = NO_OPTIONS, json: Json = False) -> None:
    """Print a new token, once. It is read-only unless you pass --send."""
    grant = options.grant(name, "never", server_or(hub()))
    with hub().audit.action(CLI, "token_create") as line:
        secret = hub().clients.create_token(grant)
        line["target"] = name
    if json:
        print_json({"token": secret, **_described(grant)})
    else:
        print(f"{secret}\n\n{name}: {visible(grant.describe())}. Keep the token now; it is not shown again.")


def _described(grant: Grant) -> dict[str, object]:
    return {
        "name": grant.client,
        "chats": grant.chats,
        "send": grant.send,
        "files": grant.files,
        "show_codes": grant.codes,
    }


@token.command(name="list")
def list_clients(*, json: Json = False) -> None:
    """Every token and OAuth client, with its grant."""
    clients = hub().clients.all()
    if json:
        print_json(
            [
                {**_described(client.grant), "kind": client.kind, "created": clock.utc_iso(client.created)}
                for client in clients
            ]
        )
    else:
        rows = [
            (client.name, client.kind, (clock.local_iso(client.created) or "")[:10], client.grant.describe())
            for client in clients
        ]
        print_table(("NAME", "KIND", "SINCE", "GRANT"), rows, "No clients.")


@token.command
def revoke(name: str, /, *, json: Json = False) -> None:
    """End a client's access at once, open streams included."""
    client = hub().clients.find("name", name)
    with hub().audit.action(CLI, "revoke") as line:
        hub().clients.revoke(name)
        line["target"] = name
    if json:
        print_json({"revoked": name})
    else:
        print(f"Revoked {quoted(name)}.")
    if client and client.kind == "client_credentials":
        print("Its secret still gets new tokens. Change or unset it in the settings, and restart.", file=sys.stderr)


def approve(
    request_id: Annotated[str | None, Parameter(help="Without it, you are shown each waiting request in turn.")] = None,
    /,
    *,
    refuse: bool = False,
    admit: Annotated[Admit | None, Parameter(help="For a recipient who is not on the allowlist.")] = None,
    json: Annotated[bool, Parameter(help="Print JSON. Without an id, only list what waits.")] = False,
) -> None:
    """Approve or refuse what a client with --send ask wants to write."""
    if request_id:
        _decide(request_id, admit, approved=not refuse, json=json)
        return
    reply = call_server(hub().settings, owner.waiting, CLI, {})
    waiting = msgspec.json.decode(reply.text, type=list[tuple[Proposal, list[Handle]]])
    if json:
        print_json(
            [
                {"request_id": proposal.id, **msgspec.structs.asdict(proposal), "unlisted": unlisted}
                for proposal, unlisted in waiting
            ]
        )
        return
    for proposal, unlisted in waiting:
        _present(proposal, unlisted)
        if sys.stdin.isatty():
            approved = not refuse and confirm("Approve?", "the request's id")
            always = approved and unlisted and confirm("Also add them to the allowlist?", "--admit")
            _decide(proposal.id, "always" if always else "once" if unlisted else None, approved=approved, json=False)
    if not waiting:
        print("Nothing is waiting.")


def _present(proposal: Proposal, unlisted: Sequence[Handle]) -> None:
    print(
        f"{proposal.id}\n  {quoted(proposal.client)} asks: "
        f"{proposal.action.replace('_', ' ')}, {quoted(proposal.conversation)}"
    )
    for person in proposal.recipients:
        print(
            f"  To     {visible(person.key)} {quoted(person.name) if person.name else ''}"
            f"{'  NOT ON THE ALLOWLIST' * (person in unlisted)}"
        )
    details = [
        ("About", proposal.about),
        ("Text", proposal.text),
        *(("File", file.name if file.id == file.digest else file.path) for file in proposal.files),
    ]
    for label, text in details:
        if text:
            print(f"  {label:6} {quoted(text)}")


def _decide(request_id: str, admit: Admit | None, *, approved: bool, json: bool) -> None:
    reply = call_server(
        hub().settings, owner.approve if approved else owner.refuse, CLI, {"request_id": request_id, "admit": admit}
    )
    receipt = data(reply)
    outcome = f"{receipt['status']}. {receipt.get('detail', '')}".strip()
    if json:
        print_json(reply)
    if approved and receipt["status"] in ("failed", "result_unknown"):
        raise HubError(outcome)
    if not json:
        print(outcome if approved else "Refused.")
