"""`imessage setup`: from nothing to a working assistant. Safe to run again."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from imessage_hub.cli import assistants
from imessage_hub.cli import models as model_commands
from imessage_hub.cli import service as service_commands
from imessage_hub.cli.context import ask, confirm, invoke, invoker
from imessage_hub.cli.doctor import print_checks
from imessage_hub.cli.screen import print_note
from imessage_hub.core import presence
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.grant import SendMode
from imessage_hub.core.settings import store_setting
from imessage_hub.history.models import layout
from imessage_hub.hub import mac_for
from imessage_hub.macos import permissions
from imessage_hub.macos.assistants import Assistant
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
_WHAT_IS_KEPT = (
    "Search can look inside photos, documents and voice notes. Their text is then kept on this computer, encrypted\n"
    "so that it cannot be read without access to Messages. Deleting a message, or turning this off, erases it."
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
    allow: Annotated[list[str] | None, Parameter(help="Someone it may write to. Repeat it for more.")] = None,
    client: Annotated[
        list[Assistant] | None, Parameter(help="An assistant to add the server to. Repeat it for more.")
    ] = None,
    send: Annotated[SendMode | None, Parameter(help="What those assistants may write. Default: ask.")] = None,
    models: Annotated[
        bool | None, Parameter(negative="--no-models", help="Download the models for `find` and speech. Default: no.")
    ] = None,
    index_files: Annotated[
        bool | None, Parameter(negative="--no-index-files", help="Search inside attachments. Default: no change.")
    ] = None,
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
    print("\n3. Who may be written to without asking")
    allowed = _allow(allow, interactive=not yes)
    print(", ".join(one.address for one in allowed) or "Nobody yet. Use `imessage allow` or approve each message.")
    print("\n4. Assistants")
    connected = assistants.connect(client, send, interactive=not yes)
    print("\n5. Models")
    installed = _models(models, interactive=not yes)
    print("\n6. Search inside attachments")
    _index_files(index_files, interactive=not yes)
    print(f"\n{_WARNING}\n\nCheck it at any time with `imessage doctor`, and open `imessage console`.")
    return 0 if connected and installed else 1


def _check(name: str) -> health.Check:
    return next(check for check in invoke(health.doctor) if check.name == name)


def _permissions(open_settings: bool | None, *, interactive: bool) -> None:
    mac = mac_for(invoker().settings)
    permissions.start_messages(mac)
    for name, permission in _PERMISSIONS.items():
        check = _check(name)
        print_checks([check])
        if check.ok or mac.opener is None:
            continue
        if open_settings or (open_settings is None and interactive and confirm("Grant it now?", "--yes", default=True)):
            _obtain(name, permission, interactive=interactive)


def _obtain(name: str, permission: permissions.Permission, *, interactive: bool) -> None:
    mac = mac_for(invoker().settings)
    # System Settings lists a program for Automation or Accessibility only once it has asked. Disk access has no prompt.
    if permission != "disk":
        print("If macOS asks, answer now. It may take a prompt that is left open for a refusal.", flush=True)
        if invoke(health.prompt, permission=permission) == "granted":
            print_checks([_check(name)])
            return
    permissions.open_settings(mac, permission)
    if permission != "automation":
        print(
            f"Finder shows {permissions.reveal_python(mac)}. Drag it into the list and turn it on. "
            "It may work even if the list does not show it."
        )
    agent = service_commands.launch_agent()
    if permission != "automation" and not agent.is_loaded():
        print("Without the service, your terminal app needs it too, and may have to be restarted.")
    while interactive and assistants.is_ready("Press Enter when you have granted it"):
        if agent.is_loaded():  # a running process does not notice a new permission, so it is restarted
            service_commands.install()
        check = _check(name)
        print_checks([check])
        if check.ok:
            return
        print("It does not work yet.")


def _allow(typed: list[str] | None, *, interactive: bool) -> list[owner.Allowed]:
    while True:
        if typed is None and interactive:
            question = "Phone numbers, emails or whole names, separated by commas (Enter for none):"
            typed = ask(question, "--allow or --yes").split(",")
        people = [one.strip() for one in typed or () if one.strip()]
        if not people:
            return invoke(owner.allowlist)
        try:
            return invoke(owner.allow, people=people)
        except HubError as error:
            if not interactive:
                raise
            print_note(f"{error.message} Nobody was added, so give the whole list again.")
            typed = None


def _models(wanted: bool | None, *, interactive: bool) -> bool:
    """False only if they were wanted and could not be installed."""
    checks = [_check("models"), _check("speech")]
    check = next((check for check in checks if not check.ok), None)
    if check is None:
        print_checks(checks)
        return True
    if wanted is None and interactive and layout.has_extra():
        # Everything else is set up by now, so input that has ended is a no, not a failure.
        with suppress(BadArgument):
            wanted = confirm(f"Download {model_commands.SIZE} of models, for related words and transcription?", "--yes")
    if not wanted:
        print(f"Skipped. {check.detail}")
        return True
    try:
        model_commands.install(yes=True)
    except HubError as error:
        print_note(error.message)
        return False
    return True


def _index_files(wanted: bool | None, *, interactive: bool) -> None:
    current = invoker().settings
    is_on = bool(current.index_files)
    if wanted or (wanted is None and interactive):
        print(_WHAT_IS_KEPT)
    if wanted is None and interactive:
        with suppress(BadArgument):
            wanted = confirm("Read all attachments in the background?", "--yes", default=is_on)
    if wanted is None or wanted == is_on:
        print("It is on." if is_on else "It is off. One attachment can still be read on request.")
        return
    store_setting(current, "IMESSAGE_INDEX_FILES", str(wanted).lower())
    if service_commands.launch_agent().is_loaded():
        service_commands.install()
    elif presence.find(current.presence_dir):
        print("Restart the running server for this to take effect.")
    elif not wanted:
        invoker().hub.erase_file_texts()
    print("Turned on. `imessage doctor` shows the progress." if wanted else "Turned off.")
