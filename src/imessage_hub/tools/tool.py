"""What a tool is, and how its arguments are read: as leniently as the server that we replace."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.grant import Grant

if TYPE_CHECKING:
    from imessage_hub.core.lanes import Lane
    from imessage_hub.hub import Hub

_LARGEST = 2**62


class Param(Struct, frozen=True):
    name: str
    kind: Literal["string", "integer", "boolean", "array"]
    help: str = ""
    aliases: str = ""
    """Separated by spaces; the earliest wins. They work, and are not advertised."""
    default: Any = None
    required: bool = False
    least: int = 0
    most: int | None = None
    """With it, a number out of range is clamped; without, it is refused."""
    choices: tuple[str, ...] = ()

    def schema(self) -> dict[str, object]:
        details = {"description": self.help, "enum": list(self.choices), "maximum": self.most, "default": self.default}
        items = {"items": {"type": "string"}} if self.kind == "array" else {}
        return {"type": self.kind, **items, **{key: value for key, value in details.items() if value}}

    def read(self, arguments: Mapping[str, object], *, clamp: bool) -> Any:
        given = (arguments.get(name) for name in (self.name, *self.aliases.split()))
        value = next(
            (v for v in given if v is not None and v != [] and not (isinstance(v, str) and not v.strip())), None
        )
        if value is None and self.required:
            raise BadArgument(f"{self.name} is required.", self.name)
        if value is None:
            return self.default
        if self.kind == "array":
            return [text for item in (value if isinstance(value, list) else [value]) if (text := self._text(item))]
        if self.kind == "boolean":
            return self._switch(value)
        return self._integer(value, clamp=clamp) if self.kind == "integer" else self._choice(self._text(value))

    def _text(self, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise BadArgument(f"{self.name} must be a string.", self.name)
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise BadArgument(f"{self.name} is not valid Unicode.", self.name)
        return text

    def _choice(self, text: str) -> str:
        if self.choices and text.lower() not in self.choices:
            raise BadArgument(f"{self.name} must be one of {', '.join(self.choices)}.", self.name)
        return text.lower() if self.choices else text

    def _switch(self, value: object) -> bool:
        """Anything unclear is refused: a misspelled dry_run must not send."""
        word = value.strip().lower() if isinstance(value, str) else None
        if not isinstance(value, int | float) and word not in ("1", "true", "yes", "0", "false", "no"):
            raise BadArgument(f"{self.name} must be true or false.", self.name)
        return word in ("1", "true", "yes") if word else bool(value)

    def _integer(self, value: object, *, clamp: bool) -> int:
        text = self._text(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""
        if not re.fullmatch(r"[+-]?[0-9]{1,40}", text):
            raise BadArgument(f"{self.name} must be a whole number.", self.name)
        if self.most is None and int(text) < self.least:
            raise BadArgument(f"{self.name} must be at least {self.least}.", self.name)
        return max(self.least, min(int(text), self.most if clamp and self.most else _LARGEST))


class Reply(Struct, omit_defaults=True):
    text: str
    note: str | None = None
    """A second block: what was left out and how to get it, or a send's receipt."""
    media: tuple[str, str] | None = None
    """A MIME type and base64."""
    is_error: bool = False

    @classmethod
    def json(cls, value: object, note: str | None = None) -> "Reply":
        return cls(to_json(value), note)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Call(Struct):
    hub: "Hub"
    grant: Grant
    args: dict[str, Any]
    audit: dict[str, object]

    @property
    def is_compact(self) -> bool:
        return self.args.get("format") == "compact"


class Tool(Struct, frozen=True):
    name: str
    description: str
    params: tuple[Param, ...]
    run: Callable[[Call], Reply]
    lane: "Lane" = "read"

    def schema(self) -> dict[str, object]:
        required = [param.name for param in self.params if param.required]
        properties = {param.name: param.schema() for param in self.params}
        return {"type": "object", "properties": properties, **({"required": required} if required else {})}

    def __call__(self, hub: "Hub", grant: Grant, arguments: Mapping[str, object]) -> Reply:
        with hub.audit.action(grant, self.name) as line:
            # Limits spare a model's context. The command line has none to spare.
            args = {param.name: param.read(arguments, clamp=not grant.any_file) for param in self.params}
            reply = self.run(Call(hub, grant, args, line))
            if reply.is_error:
                line["status"] = "error"
            return reply


def tool(
    name: str, description: str, *params: Param, lane: "Lane" = "read"
) -> Callable[[Callable[[Call], Reply]], Tool]:
    return lambda run: Tool(name, " ".join(description.split()), params, run, lane)
