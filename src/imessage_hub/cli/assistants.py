"""The step of setup that connects assistants, and the step of uninstall that disconnects them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

from imessage_hub.cli.context import ask, confirm, invoker
from imessage_hub.cli.screen import print_note
from imessage_hub.core.errors import Conflict, HubError
from imessage_hub.core.grant import SendMode
from imessage_hub.hub import mac_for
from imessage_hub.macos.assistants import ASSISTANTS, Assistant, SettingsFile, installed
from imessage_hub.macos.system import is_running, own_program

_QUIT = "Quit Claude Desktop first (Cmd-Q): while it runs, it may write its old settings over the change."


def is_ready(request: str) -> bool:
    return ask(f"{request}, or type skip:", "--yes").lower() not in ("s", "skip")


def connect(chosen: list[Assistant] | None, send: SendMode | None, *, interactive: bool) -> bool:
    """Returns whether each was connected."""
    if chosen is None:
        found = installed(Path.home()) if interactive else []
        chosen = [one for one in found if confirm(f"Add it to {one}?", "--client or --yes", default=True)]
    while send is None and chosen and interactive:
        question = "May they write? ask (you approve each message), allow (to the allowlist) or never"
        answer = ask(f"{question} [as before, or ask]:", "--send").lower()
        if not answer:
            break
        send = next((mode for mode in get_args(SendMode) if mode == answer), None)
    if not chosen:
        print(f"None added. Pass --client with one of: {', '.join(ASSISTANTS)}.")

    def add(assistant: Assistant, file: SettingsFile) -> None:
        _wait_until_quit(assistant, interactive=interactive)
        file.add(_name(), _entry(), send)
        print(f"Added to {assistant} ({file.path}). {ASSISTANTS[assistant].then}")

    return _for_each(chosen, add)


def disconnect(*, interactive: bool) -> bool:
    """Returns whether no entry is left."""

    def remove(assistant: Assistant, file: SettingsFile) -> None:
        if file.has(_name()):
            _wait_until_quit(assistant, interactive=interactive)
            file.remove(_name())
            print(f"Removed from {assistant} ({file.path}).")

    return _for_each(ASSISTANTS, remove)


def _for_each(assistants: Iterable[Assistant], change: Callable[[Assistant, SettingsFile], None]) -> bool:
    """Returns whether every change worked. A failure is printed, and the other assistants are still changed."""
    worked = True
    for assistant in assistants:
        try:
            change(assistant, SettingsFile(Path.home(), assistant))
        except (HubError, OSError) as error:
            print_note(f"ERROR: {error}")
            worked = False
    return worked


def _wait_until_quit(assistant: Assistant, *, interactive: bool) -> None:
    while assistant == "claude-desktop" and is_running(mac_for(invoker().settings), "Claude"):
        if not (interactive and is_ready(f"{_QUIT} Then press Enter")):
            raise Conflict(f"{_QUIT} Then run this again.")


def _name() -> str:
    return "imessage-demo" if invoker().settings.demo else "imessage-hub"


def _entry() -> dict[str, Any]:
    settings = invoker().settings
    program, *arguments = own_program("imessage_hub")
    entry: dict[str, Any] = {"command": program, "args": [*arguments, "mcp", *["--demo"] * settings.demo]}
    if settings.demo:
        entry["env"] = {"IMESSAGE_DEMO_DIR": str(settings.home)}
    elif settings.presence_dir != Path.home() / ".imessage-mcp":
        entry["env"] = {"IMESSAGE_MCP_DIR": str(settings.presence_dir)}
    return entry
