"""The entry point. A command's module is imported only when that command runs."""

import gc
import io
import os
import sys

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from imessage_hub import __version__
from imessage_hub.cli import context
from imessage_hub.core.errors import HubError
from imessage_hub.operations import catalog

# `derived.py` makes a command for each operation. These commands do more, so each is written out in the named module.
_WRITTEN_OUT = {
    "Read": {"attachment": "attachment", "transcribe": "attachment", "watch": "watching"},
    "Write": {"schedule": "schedule"},
    "Permit": {"allow": "access", "approve": "access", "token": "access", "webhook": "webhook"},
    "Run": {
        **dict.fromkeys(("serve", "mcp", "console"), "serving"),
        **{name: name for name in ("setup", "doctor", "models", "service", "uninstall", "demo", "completion")},
    },
}
_FOR_THIS_MAC = ("setup", "service", "uninstall")
_TEXT_OPTIONS = {"-m": "--message", "--message": "--message", "-t": "--text", "--text": "--text"}


def build(wanted: str | None = None) -> App:
    """The command line. With `wanted`, other commands may be left out, so that it starts faster."""
    app = App(
        name="imessage",
        help="Apple Messages for people, programs and assistants.\n\nAdd --demo to any command to use a pretend Mac, "
        "or --archive PATH to read a copied Messages folder or an iPhone backup (--password-file FILE if encrypted).",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
    )
    for group, modules in _WRITTEN_OUT.items():
        for name, module in modules.items():
            app.command(f"{__package__}.{module}:{name}", name=name, group=group)
    if wanted is None or wanted not in app:
        from imessage_hub.cli.derived import add_command

        named = next((found for found in catalog.operations() if wanted and found.command == wanted), None)
        for operation in [named] if named else catalog.operations():
            add_command(app, operation)
        for name in () if named else app:
            _ = app[name]  # imports it, so that the list of commands has its description
    return app


def _prepared(tokens: list[str]) -> list[str]:
    """Takes out the shared options, and binds a text to its option, so that a text such as `-h` stays text."""
    prepared: list[str] = []
    rest = iter(tokens)
    for token in rest:
        if token == "--":
            prepared += [token, *rest]
        elif token in _TEXT_OPTIONS and (text := next(rest, None)) is not None:
            prepared.append(f"{_TEXT_OPTIONS[token]}={text}")
        elif token == "--demo":
            context.use_demo()
        elif (option := token.partition("="))[0] in context.ARCHIVE_OPTIONS:
            context.use_option(option[0], option[2] if option[1] else next(rest, ""))
        else:
            prepared.append(token)
    return prepared


def main() -> None:
    gc.set_threshold(50_000)  # tables and indexes are millions of small objects, and no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever locale a script runs under
    status = 1
    try:
        tokens = _prepared(sys.argv[1:])
        if tokens and tokens[0] in _FOR_THIS_MAC and "--help" not in tokens:
            context.require_no_archive(tokens[0])
        command = tokens[0] if tokens and not tokens[0].startswith("-") else None
        try:
            status = build(command)(tokens, exit_on_error=False) or 0
        finally:
            sys.stdout.flush()
    except CycloptsError as error:
        if isinstance(error, UnusedCliTokensError):
            print("Put a name or a text of several words in quotes.", file=sys.stderr)
        status = 2
    except HubError as error:
        print(f"ERROR: {error.message}", file=sys.stderr)
        status = 2 if isinstance(error, context.BadUsage) else 1
    except BrokenPipeError:
        status = 141
    except OSError as error:
        print(f"ERROR: {error.strerror}{f': {error.filename}' if error.filename else ''}", file=sys.stderr)
    except KeyboardInterrupt:
        status = 130
    # Threads may still wait on the feed or a driver, and everything that matters is already committed.
    sys.stderr.flush()
    if scratch := sys.modules.get("imessage_hub.core.scratch"):  # most commands never load it
        scratch.release_all()
    os._exit(status)
