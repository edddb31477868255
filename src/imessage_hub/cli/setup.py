"""`imessage setup`: from nothing to a working assistant. Safe to run again."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from imessage_hub.cli import service as service_commands
from imessage_hub.cli.context import ask, confirm, invoke, invoker
from imessage_hub.cli.doctor import print_checks
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.files import open_private
from imessage_hub.core.grant import SendMode
from imessage_hub.core.text import visible
from imessage_hub.hub import mac_for
from imessage_hub.macos import assistants, permissions
from imessage_hub.macos.assistants import Assistant
from imessage_hub.macos.system import own_program
from imessage_hub.operations import health, owner

_PERMISSIONS: dict[str, permissions.Permission] = {
    "messages": "disk",
    "automation": "automation",
    "accessibility": "accessibility",
}
_WARNING = (
    "Grants and approvals bind an assistant that has only these tools. They do not confine a program that has "
    "your shell or your token: a coding agent with a terminal can run `imessage` as you."
)


def setup(
    *,
    yes: Annotated[
        bool, Parameter(alias="-y", help="Ask nothing: use the flags, and the defaults for the rest.")
    ] = False,
    service: Annotated[
        bool | None, Parameter(negative="--no-service", help="Install the background service. Default: on a Mac.")
    ] = None,
    open_settings: Annotated[
        bool | None, Parameter(negative="--no-open-settings", help="Open System Settings for a missing permission.")
    ] = None,
    account: Annotated[str | None, Parameter(help="The sending account's id or address, if there are several.")] = None,
    allow: Annotated[list[str] | None, Parameter(help="Someone it may write to. Repeat it for more.")] = None,
    client: Annotated[
        list[Assistant] | None, Parameter(help="An assistant to add the server to. Repeat it for more.")
    ] = None,
    send: Annotated[SendMode | None, Parameter(help="What those assistants may write. Default: ask.")] = None,
) -> int:
    """Check permissions, choose who may be written to, start the service and connect your assistant."""
    # The service comes first: macOS grants permissions to whichever program will do the work.
    print("1. Service")
    if service is None:
        service = mac_for(invoker().settings).launchctl is not None and (
            yes or confirm("Run the server in the background, from login on?", "--yes", default=True)
        )
    if service:
        service_commands.install()
    else:
        print("Skipped. Approvals, webhooks and the console need `imessage serve` running.")
    print("\n2. Permissions")
    _permissions(open_settings, interactive=not yes)
    print("\n3. Sending account")
    if _account(account, interactive=not yes):
        _restart_service()
    print("\n4. Who may be written to without asking")
    if allow is None and not yes:
        allow = ask(
            "Phone numbers, emails or whole names, separated by commas (Enter for none):", "--allow or --yes"
        ).split(",")
    people = [typed for typed in allow or () if typed.strip()]
    allowed = invoke(owner.allow, people=people) if people else invoke(owner.allowlist)
    print(", ".join(one.address for one in allowed) or "Nobody yet. Use `imessage allow` or approve each message.")

    print("\n5. Assistants")
    connected = _assistants(client, send, interactive=not yes)
    print(f"\n{_WARNING}\n\nCheck it at any time with `imessage doctor`, and open `imessage console`.")
    return 0 if connected else 1


def _restart_service() -> None:
    if service_commands.launch_agent().is_loaded():
        service_commands.install()


def _permissions(open_settings: bool | None, *, interactive: bool) -> None:
    for name, permission in _PERMISSIONS.items():
        check = next(check for check in invoke(health.doctor) if check.name == name)
        print_checks([check])
        if check.ok or mac_for(invoker().settings).opener is None:
            continue
        if open_settings or (
            open_settings is None and interactive and confirm("Open System Settings there now?", "--yes", default=True)
        ):
            if permission != "disk":  # only a program that has asked appears in these two lists
                invoke(health.prompt, permission=permission)
            permissions.open_settings(mac_for(invoker().settings), permission)
            if interactive:
                ask("Press Enter when you have granted it.", "--yes")
                _restart_service()
                print_checks([check for check in invoke(health.doctor) if check.name == name])


def _account(wanted: str | None, *, interactive: bool) -> bool:
    """Returns whether the setting changed."""
    settings = invoker().settings
    try:
        accounts = invoke(owner.accounts)
    except HubError:
        accounts = {}
    if wanted is None and len(accounts) > 1 and interactive and not settings.sender_account:
        for number, (account, login) in enumerate(accounts.items(), 1):
            print(f"  {number}. {visible(login or account)}")
        answer = ask("Send from which number?", "--account")
        wanted = dict(zip(map(str, range(1, len(accounts) + 1)), accounts, strict=True)).get(answer, answer)
    if wanted is None:
        chosen = settings.sender_account or (next(iter(accounts)) if len(accounts) == 1 else None)
        print(
            visible(accounts.get(chosen) or chosen)
            if chosen
            else "Not chosen. Run setup again once Messages can be read, or pass --account."
        )
        return False
    fitting = [
        account for account, login in accounts.items() if wanted.lower() in (account.lower(), (login or "").lower())
    ]
    if len(fitting) != 1:
        raise BadArgument(
            f"That is not exactly one of this Mac's iMessage accounts: {', '.join(accounts) or 'none was found'}."
        )
    from dotenv import set_key

    os.close(open_private(settings.state_dir / ".env"))
    set_key(settings.state_dir / ".env", "RELAY_SENDER_ACCOUNT_ID", fitting[0])
    print(visible(accounts[fitting[0]] or fitting[0]))
    return fitting[0] != settings.sender_account


def _assistants(chosen: list[Assistant] | None, send: SendMode | None, *, interactive: bool) -> bool:
    settings, home = invoker().settings, Path.home()
    if chosen is None:
        found = assistants.installed(home) if interactive else []
        chosen = [
            assistant for assistant in found if confirm(f"Add it to {assistant}?", "--client or --yes", default=True)
        ]
    while send is None and chosen and interactive:
        question = "May they write? ask (you approve each message), allow (to the allowlist) or never"
        answer = ask(f"{question} [as before, or ask]:", "--send").lower()
        if not answer:
            break
        send = next((mode for mode in get_args(SendMode) if mode == answer), None)
    program, *arguments = own_program("imessage_hub")
    entry: dict[str, Any] = {"command": program, "args": [*arguments, "mcp", *["--demo"] * settings.demo]}
    if settings.demo or settings.presence_dir != home / ".imessage-mcp":
        entry["env"] = (
            {"IMESSAGE_DEMO_DIR": str(settings.home)}
            if settings.demo
            else {"IMESSAGE_MCP_DIR": str(settings.presence_dir)}
        )
    worked = True
    for assistant in chosen:
        try:
            path = assistants.add_server(
                home, assistant, "imessage-demo" if settings.demo else "imessage-hub", entry, send
            )
            print(f"Added to {assistant} ({path}). Restart it to connect.")
        except HubError as error:
            print(f"ERROR: {error.message}", file=sys.stderr)
            worked = False
    if not chosen:
        print(f"None added. Pass --client with one of: {', '.join(assistants.SETTINGS_FILES)}.")
    return worked
