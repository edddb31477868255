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

_flags: set[str] = set()


class BadUsage(BadArgument):
    """It exits 2, like the mistakes that the parser finds."""


def use_demo() -> None:
    _flags.add("demo")


def settings(*, serving: bool = False, env_file: Path | None = None, overrides: Mapping[str, str] = {}) -> Settings:
    loaded = load_settings(
        demo="demo" in _flags, serving=serving, env_file=env_file, environ={**os.environ, **overrides}
    )
    logs.configure(loaded.log_level)
    return loaded


@cache
def invoker() -> Invoker:
    return Invoker(settings())


def invoke(operation: Operation[..., R], **arguments: object) -> R:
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
