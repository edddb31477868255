"""What every command shares: the settings, invoking an operation, and asking the person at the keyboard."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from imessage_hub.cli.screen import progress_bar
from imessage_hub.core import logs
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.grant import CLI
from imessage_hub.core.settings import Settings, load_settings
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Operation, R

Json = Annotated[bool, Parameter(help="Print JSON.")]
ChatName = Annotated[str, Parameter(help="A person's name, phone or email, a group's name, or a chat id.")]

ARCHIVE_OPTIONS = {"--archive": "IMESSAGE_ARCHIVE", "--password-file": "IMESSAGE_ARCHIVE_PASSWORD_FILE"}

_is_demo = False
_variables: dict[str, str] = {}


class BadUsage(BadArgument):
    """It exits 2, like the mistakes that the parser finds."""


def use_demo() -> None:
    global _is_demo
    _is_demo = True


def use_option(option: str, value: str) -> None:
    if not value.strip():
        raise BadUsage(f"{option} needs a path.")
    _variables[ARCHIVE_OPTIONS[option]] = value


def require_no_archive(command: str) -> None:
    if settings().archive:
        raise BadUsage(f"`imessage {command}` is about this Mac. Run it without --archive or IMESSAGE_ARCHIVE.")


def settings(*, serving: bool = False, env_file: Path | None = None, overrides: Mapping[str, str] = {}) -> Settings:
    if _is_demo and "IMESSAGE_ARCHIVE" in _variables:
        raise BadUsage("Choose either the demo or --archive.")
    environ = {**os.environ, **_variables, **overrides}
    loaded = load_settings(demo=_is_demo, serving=serving, env_file=env_file, environ=environ)
    logs.configure(loaded.log_level)
    return loaded


@cache
def invoker() -> Invoker:
    return Invoker(settings())


def invoke(operation: Operation[..., R], **arguments: object) -> R:
    invoker().open_archive()
    with progress_bar() as progress:
        return invoker().invoke(operation, CLI, arguments, progress=progress)


def ask(question: str, flag: str) -> str:
    try:
        return input(f"{question} ").strip()
    except EOFError:
        print()
        raise BadArgument(f"Nobody is there to answer. Pass {flag}.") from None


def confirm(question: str, flag: str, *, default: bool = False) -> bool:
    answer = ask(f"{question} [{'Y/n' if default else 'y/N'}]", flag).lower()
    return answer in ("y", "yes") if answer else default
