"""Finding operations. A module is imported only when the search reaches it, which keeps a command's start short."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from imessage_hub.operations.operation import Operation

_MODULES = (
    *("lookup", "reading", "finding", "activity", "statistics", "attachments", "writing", "schedules"),
    *("owner", "health", "trial", "export", "webhooks", "report", "browsing"),
)

AnyOperation = Operation[..., Any]


def operations() -> Iterator[AnyOperation]:
    for name in _MODULES:
        module = import_module(f"{__package__}.{name}")
        yield from (found for found in vars(module).values() if isinstance(found, Operation))


@cache
def by_name() -> dict[str, AnyOperation]:
    return {operation.name: operation for operation in operations()}


def public() -> list[AnyOperation]:
    """Those that a client may call."""
    return [operation for operation in operations() if operation.offer.needs != "owner"]
