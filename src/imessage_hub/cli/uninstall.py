"""`imessage uninstall`: undoing what setup did."""

import shutil
import time
from typing import Annotated

from cyclopts import Parameter

from imessage_hub.cli import assistants, service
from imessage_hub.cli.context import confirm, invoker
from imessage_hub.core import presence
from imessage_hub.core.errors import BadArgument, Conflict
from imessage_hub.hub import mac_for

_STOP_SECONDS = 10


def uninstall(
    *,
    yes: Annotated[bool, Parameter(alias="-y", help="Ask nothing.")] = False,
    delete_state: Annotated[
        bool, Parameter(help="Also delete the state folder: settings, tokens, the allowlist and logs.")
    ] = False,
) -> int:
    """Remove the service and disconnect every assistant. Messages is not touched, and the state folder stays."""
    settings = invoker().settings
    also = f", and delete {settings.state_dir}" if delete_state else ""
    if not yes and not confirm(f"Remove the service and disconnect every assistant{also}?", "--yes"):
        raise BadArgument("Nothing was removed.")
    agent = service.launch_agent()
    if agent.plist.exists() or agent.is_loaded():
        service.uninstall()
    disconnected = assistants.disconnect(interactive=not yes)
    if delete_state:
        _delete_state()
    elif settings.state_dir.exists():
        print(f"Kept {settings.state_dir}, with the allowlist and tokens. --delete-state deletes it.")
    print(
        "Take back Full Disk Access, Automation and Accessibility in System Settings > Privacy & Security.\n"
        "To remove the program too, run `uv tool uninstall imessage-hub`."
    )
    return 0 if disconnected else 1


def _delete_state() -> None:
    settings = invoker().settings
    folder = settings.state_dir
    if not folder.exists():
        return
    if folder != settings.home / ".imessage-mcp" or folder.is_symlink():
        raise BadArgument(f"You chose {folder} for the state, so it may hold other files. Delete it yourself.")
    deadline = time.monotonic() + _STOP_SECONDS * mac_for(settings).patience
    while server := presence.find(settings.presence_dir):
        if time.monotonic() > deadline:
            raise Conflict(f"A server still runs (process {server.pid}), so the state was kept. Stop it first.")
        time.sleep(0.1)
    shutil.rmtree(folder)
    print(f"Deleted {folder}.")
