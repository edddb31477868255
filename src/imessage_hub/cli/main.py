"""The entry point. A command's module is imported only when that command runs."""

import io
import os
import sys
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from imessage_hub import __version__
from imessage_hub.cli import context
from imessage_hub.core.errors import HubError

_COMMANDS = {
    "Read": {
        "reading": "catch-up list recent read search context attachment edits calls contacts members search-group",
        "export": "export",
        "watching": "watch changes",
    },
    "Write": {"writing": "send status edit unsend react mark-read"},
    "Permit": {"access": "allow approve token"},
    "Run": {"serving": "serve mcp console", "setup": "setup", "doctor": "doctor", "service": "service", "demo": "demo"},
}
_TEXT_OPTIONS = {"-m": "--message", "--message": "--message", "-t": "--text", "--text": "--text"}


def _build(wanted: str | None) -> App:
    app = App(
        name="imessage",
        help="Apple Messages for people, programs and assistants.\n\nAdd --demo to any command to use a pretend Mac.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
    )
    places = {
        name: (group, module)
        for group, modules in _COMMANDS.items()
        for module, names in modules.items()
        for name in names.split()
    }
    wanted = "changes" if wanted == "check-changes" else wanted
    for name, (group, module) in places.items():
        if wanted not in places or name == wanted:
            command = getattr(
                import_module(f"imessage_hub.cli.{module}"), name.replace("-", "_").replace("list", "list_chats")
            )
            extra = (
                {}
                if isinstance(command, App)
                else {"group": group, "alias": "check-changes" if name == "changes" else ()}
            )
            if isinstance(command, App):
                command.group = (group,)
            app.command(command, name=name, **extra)
    return app


def _prepared(tokens: list[str]) -> list[str]:
    """Takes out --demo, and binds a text to its option, so that a text such as `-h` stays text."""
    prepared: list[str] = []
    rest = iter(tokens)
    for token in rest:
        if token == "--":
            prepared += [token, *rest]
        elif token in _TEXT_OPTIONS and (text := next(rest, None)) is not None:
            prepared.append(f"{_TEXT_OPTIONS[token]}={text}")
        elif token == "--demo":
            context.use_demo()
        else:
            prepared.append(token)
    return prepared


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever locale a script runs under
    tokens = _prepared(sys.argv[1:])
    status = 1
    try:
        status = _build(next(iter(tokens), None))(tokens, exit_on_error=False) or 0
        sys.stdout.flush()
    except CycloptsError:
        status = 2
    except HubError as error:
        print(f"ERROR: {error.message}", file=sys.stderr)
    except BrokenPipeError:
        status = 141
    except OSError as error:
        print(f"ERROR: {error.strerror}{f': {error.filename}' if error.filename else ''}", file=sys.stderr)
    except KeyboardInterrupt:
        status = 130
    # Threads may still wait on the feed or a driver, and everything that matters is already committed.
    sys.stderr.flush()
    os._exit(status)
