"""Declaring an operation, and the names under which a surface offers its arguments."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

from msgspec import Struct, structs

from imessage_hub.core.errors import BadArgument, UnknownArgument
from imessage_hub.core.grant import Grant
from imessage_hub.core.text import nearest, quoted
from imessage_hub.operations.parameter import REQUIRED, Parameter

if TYPE_CHECKING:
    from imessage_hub.core.lanes import Lane
    from imessage_hub.history.archive import View
    from imessage_hub.hub import Hub

P = ParamSpec("P")
R = TypeVar("R")

Needs = Literal["read", "write", "owner", "nothing"]
"""What the caller's grant must allow. An owner's operation is never offered over the network."""
Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""

# Words that callers reach for, and that look nothing like the argument that they mean.
_MEANT = dict.fromkeys(("preview", "test", "simulate", "check", "draft"), "dry_run")


class Run:
    """What one running operation has to work with."""

    def __init__(
        self, hub: "Hub", grant: Grant, request_id: str | None, progress: Progress | None, audit: dict[str, object]
    ) -> None:
        self.hub = hub
        self.grant = grant
        self.request_id = request_id
        self.progress: Progress = progress or (lambda done, total: None)
        self.audit = audit
        self._snapshot = ExitStack()

    @cached_property
    def view(self) -> "View":
        """chat.db at one moment, as the grant shows it."""
        return self._snapshot.enter_context(self.hub.archive.checking(self.grant))

    def end_snapshot(self) -> None:
        """Call this before anything slow, because an open read holds back Messages' checkpoints."""
        vars(self).pop("view", None)
        self._snapshot.close()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *error: Any) -> None:
        self._snapshot.__exit__(*error)


class Offer(Struct, frozen=True, kw_only=True):
    needs: Needs = "read"
    lane: "Lane" = "read"
    tool: str | Literal[False] | None = None
    """Its MCP name after `imessage_`, if that is not its own. False keeps it from MCP."""
    command: str | Literal[False] | None = None
    """Likewise for the command line."""
    needs_server: bool = False
    runs_apart: bool = False
    """A server gives it a process of its own, so that its long computing slows no other caller."""


class Operation(Generic[P, R]):
    """A function's signature is its input, its return type its output, and its docstring its description."""

    def __init__(self, function: Callable[Concatenate[Run, P], R], offer: Offer) -> None:
        self.function = function
        self.offer = offer
        self.name = function.__name__
        self.summary = " ".join((function.__doc__ or "").split())
        self.returns: Any = function.__annotations__["return"]
        is_public = offer.needs != "owner"
        self.tool = f"imessage_{offer.tool or self.name}" if is_public and offer.tool is not False else None
        self.command = offer.command or (self.name.replace("_", "-") if is_public and offer.command is None else None)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.Signature(list(inspect.signature(self.function).parameters.values())[1:])

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [Parameter.of(declared) for declared in self.signature.parameters.values()]

    @cached_property
    def binding(self) -> "Binding":
        """The arguments under their Python names."""
        return Binding(structs.replace(parameter, name=parameter.key) for parameter in self.parameters)

    def checked(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        self.binding.unknown(arguments, refuse=True)
        return self.binding.read(arguments)

    def bind(
        self, changes: Mapping[str, Mapping[str, Any]], *, hide: Collection[str] = (), add: Iterable[Parameter] = ()
    ) -> "Binding":
        """`changes` gives some parameters, by key, another name, default or limit. `add` are the surface's own."""
        offered = (one for one in (*self.parameters, *add) if not one.about.is_internal and one.key not in hide)
        return Binding(structs.replace(one, **changes.get(one.key, {})) for one in offered)


def operation(**offer: Any) -> Callable[[Callable[Concatenate[Run, P], R]], Operation[P, R]]:
    """The keywords are the fields of `Offer`."""
    return lambda function: Operation(function, Offer(**offer))


class Binding:
    """An operation's arguments as one surface spells them."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.parameters = list(parameters)
        self._by_name = {name: one for one in self.parameters for name in (one.name, *one.aliases)}
        self._rank = {name: rank for rank, name in enumerate(self._by_name)}
        self._defaults = {one.key: one.default for one in self.parameters}
        self._required = [one for one in self.parameters if one.default is REQUIRED]

    def read(self, given: Mapping[str, object], *, must_agree: bool = False) -> dict[str, Any]:
        """By key, with the defaults filled in. Of several spellings the first wins, unless they must agree."""
        arguments, spelled = dict(self._defaults), dict[str, str]()
        for name in sorted(given.keys() & self._by_name.keys(), key=self._rank.__getitem__):
            one = self._by_name[name]
            if given[name] is None or one.is_absent(given[name]):
                continue
            if (first := spelled.setdefault(one.key, name)) == name:
                arguments[one.key] = one.read(given[name])
            elif must_agree and one.read(given[name]) != arguments[one.key]:
                raise BadArgument(f"Nothing was done. {first} and {name} mean the same, and disagree.", one.name)
        if missing := next((one for one in self._required if one.key not in spelled), None):
            raise BadArgument(f"{missing.name} is required.", missing.name)
        return arguments

    def unknown(self, given: Iterable[str], *, refuse: bool) -> str | None:
        """A sentence that names the unknown arguments, if there are any. With `refuse` they are an error instead."""
        strangers = sorted(name for name in given if name not in self._by_name)
        if not strangers:
            return None
        named = ", ".join(self._with_nearest(name) for name in strangers[:10])
        known = f"It takes {', '.join(one.name for one in self.parameters) or 'none'}."
        if refuse:
            raise UnknownArgument(f"Nothing was done. Unknown argument: {named}. {known}", *strangers[:100])
        return f"Ignored an unknown argument: {named}. {known}"

    def _with_nearest(self, typed: str) -> str:
        meant = self._by_name.get(_MEANT.get(typed.lower()) or nearest(typed[:80], self._by_name) or "")
        return quoted(typed[:80]) + (f" (did you mean {meant.name}?)" if meant else "")
