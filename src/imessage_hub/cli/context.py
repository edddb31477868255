"""What every command shares: the hub, common options, and printing."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from imessage_hub.core import logs
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.grant import CLI
from imessage_hub.core.settings import Settings, load_settings
from imessage_hub.core.text import visible
from imessage_hub.hub import Hub
from imessage_hub.tools.tool import Reply, Tool

Json = Annotated[bool, Parameter(help="Print JSON.")]
DryRun = Annotated[bool, Parameter(help="Run every check and change nothing.")]
ChatName = Annotated[str, Parameter(help="A person's name, phone or email, a group's name, or a chat id.")]
MessageId = Annotated[int, Parameter(help="The number after # in a transcript.")]

_flags: set[str] = set()


def use_demo() -> None:
    _flags.add("demo")


def settings(*, serving: bool = False, overrides: Mapping[str, str] = {}) -> Settings:
    loaded = load_settings(demo="demo" in _flags, serving=serving, environ={**os.environ, **overrides})
    logs.configure(loaded.log_level)
    return loaded


@cache
def hub() -> Hub:
    return Hub(settings())


def call(tool: Tool, **arguments: object) -> Reply:
    return tool(hub(), CLI, arguments)


def data(reply: Reply) -> Any:
    return msgspec.json.decode(reply.text)


def terminal_safe(json: str) -> str:
    """Escapes the controls that JSON allows raw, because a terminal would obey them."""
    return (
        json
        if json.isascii()
        else re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", json)
    )


def print_json(value: object) -> None:
    text = msgspec.json.format(value.text if isinstance(value, Reply) else msgspec.json.encode(value).decode())
    print(terminal_safe(text))
    if isinstance(value, Reply):
        print_note(value)


def print_note(reply: Reply) -> None:
    if reply.note:
        flags = re.sub(
            r"\b([a-z_]+)=(\w+)",
            lambda found: f"--{found[1].replace('_', '-')} {found[2]}".removesuffix(" true"),
            reply.note,
        )
        sys.stdout.flush()
        print(flags.replace("imessage_get_recent_messages", "`imessage recent`"), file=sys.stderr)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [min(48, max(map(len, column))) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells) if cells else ([empty],):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip())


def ask(question: str, flag: str) -> str:
    try:
        return input(f"{question} ").strip()
    except EOFError:
        print()
        raise BadArgument(f"Nobody is there to answer. Pass {flag}.") from None


def confirm(question: str, flag: str, *, default: bool = False) -> bool:
    answer = ask(f"{question} [{'Y/n' if default else 'y/N'}]", flag).lower()
    return answer in ("y", "yes") if answer else default
