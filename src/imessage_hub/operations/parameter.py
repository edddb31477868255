"""One argument of an operation, and how a value for it is read, however a person or a model spells it."""

import inspect
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from imessage_hub.core.errors import BadArgument

REQUIRED: Any = inspect.Parameter.empty
ID_OR_GUID: Any = int | str
_LARGEST = 2**62
_WHOLE = re.compile(r"[+-]?[0-9]{1,40}")
_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class About(Struct, frozen=True):
    """What a type annotation cannot say about a parameter."""

    help: str = ""
    name: str | None = None
    """Its name on the other surfaces, if that differs from Python's."""
    least: int = 0
    example: object = None
    is_path: bool = False
    """It is made absolute in the caller's process, since the server has another working directory."""
    is_internal: bool = False
    """A surface may set it for its own ends, and never offers it."""


class Parameter(Struct, frozen=True):
    key: str
    """Its name in Python."""
    name: str
    kind: Any
    default: Any = None
    about: About = About()
    is_positional: bool = False
    # A surface's binding sets the rest.
    aliases: tuple[str, ...] = ()
    most: int | None = None
    clamps: bool = False

    @classmethod
    def of(cls, declared: inspect.Parameter) -> "Parameter":
        is_described = get_origin(declared.annotation) is Annotated
        kind, about = get_args(declared.annotation) if is_described else (declared.annotation, About())
        is_positional = declared.kind is not declared.KEYWORD_ONLY
        return cls(declared.name, about.name or declared.name, _wire_kind(kind), declared.default, about, is_positional)

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def schema(self) -> dict[str, Any]:
        schema = msgspec.json.schema(self.kind)
        if self.choices:
            schema = {"type": "string", "enum": list(self.choices)}
        default = None if self.default is REQUIRED else self.default
        details = {"description": self.about.help, "maximum": self.most, "default": default}
        return schema | {name: value for name, value in details.items() if value}

    def is_absent(self, value: object) -> bool:
        """A model under a strict schema must fill in every argument, and uses these to mean none."""
        if isinstance(value, str):
            value = 0 if value.strip() == "0" else value.strip() or None
        is_no_number = self.kind in (int, ID_OR_GUID) and self.about.least > 0 and type(value) in (int, float)
        return value is None or value in ([], ()) or (is_no_number and value == 0 and self.default is not REQUIRED)

    def read(self, value: object) -> Any:
        if value is self.default and value is not REQUIRED and not self.most:
            return value
        if self.kind is int or (self.kind == ID_OR_GUID and _is_number(value)):
            return self._number(value)
        if self.kind is bool:
            return self._switch(value)
        if self.kind == list[str]:
            return [self._text(item) for item in _listed(value)]
        if self.kind in (str, ID_OR_GUID) or self.choices:
            return self._choice(self._text(value))
        if self.kind is bytes and isinstance(value, Iterator):  # a body that is still arriving
            return value
        try:
            return msgspec.convert(value, self.kind)
        except msgspec.ValidationError as error:
            raise self._wrong(f"of another type ({error})") from None

    def _wrong(self, wanted: str) -> BadArgument:
        return BadArgument(f"{self.name} must be {wanted}.", self.name)

    def _text(self, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float | date | PurePath):
            wanted = "a list of strings" if self.kind == list[str] else "a string"
            raise self._wrong(". ".join(filter(None, (wanted, self.about.help))))
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise self._wrong("valid Unicode")
        return str(Path(text).absolute()) if self.about.is_path and not text.startswith("~") else text

    def _choice(self, text: str) -> str:
        if self.choices and text.lower() not in self.choices:
            raise self._wrong(f"one of {', '.join(self.choices)}")
        return text.lower() if self.choices else text

    def _switch(self, value: object) -> bool:
        """Anything unclear is refused: a misspelled dry_run must not send."""
        answer = bool(value) if isinstance(value, int | float) else _SWITCHES.get(str(value).strip().lower())
        if answer is None:
            raise self._wrong("true or false")
        return answer

    def _number(self, value: object) -> int:
        text = str(value) if type(value) is int else self._text(value) if _is_number(value) else ""
        if not _WHOLE.fullmatch(text):
            raise self._wrong("a whole number")
        least = self.about.least
        if not self.clamps and not least <= int(text) <= (self.most or int(text)):
            raise self._wrong(f"from {least} to {self.most}" if self.most else f"at least {least}")
        return max(least, min(int(text), self.most or _LARGEST))


def _is_number(value: object) -> bool:
    return type(value) in (int, float) or (isinstance(value, str) and bool(re.fullmatch(r"\s*[+-]?[0-9]+\s*", value)))


def _listed(value: object) -> Sequence[object]:
    """A model may send a list inside a JSON string, or one item without a list."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            return msgspec.json.decode(value, type=list[str | int])
        except (msgspec.DecodeError, UnicodeError):
            pass
    return value if isinstance(value, list | tuple) else [value]


def _wire_kind(annotation: Any) -> Any:
    """Python callers may pass a date or a Path where the other surfaces have only a string."""
    if get_origin(annotation) in (Union, UnionType):
        members = [member for member in get_args(annotation) if member is not NoneType]
        return ID_OR_GUID if int in members and str in members else _wire_kind(members[0])
    return list[str] if get_origin(annotation) is Sequence else annotation
