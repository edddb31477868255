"""Editing TOML one statement at a time, so that every other byte stays as it is.

A comment above a table stays when the table before it is dropped.
"""

import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from typing import Any, NamedTuple

_KEY = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^="'])+=[ \t]*""")


class _Statement(NamedTuple):
    text: str
    path: tuple[str, ...]
    """The keys of the table that it opens, or of the value that it sets. Empty for a comment or a blank line."""
    is_header: bool = False


def parse(text: str) -> Any:
    return tomllib.loads(text)


def _is_whole(text: str) -> bool:
    with suppress(tomllib.TOMLDecodeError):
        return parse(text) is not None
    return False


def _keys(nested: object) -> tuple[str, ...]:
    """The keys of one parsed statement: `a.b = 1` gives a and b."""
    return next(((key, *_keys(inner)) for key, inner in nested.items()), ()) if isinstance(nested, dict) else ()


def _statements(text: str) -> list[_Statement]:
    """A statement ends with the first line at which it parses by itself."""
    found, table, pending = [], tuple[str, ...](), ""
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        pending += line
        if not _is_whole(pending):
            continue
        if pending.lstrip().startswith("["):
            table = _keys(parse(pending))
            found.append(_Statement(pending, table, is_header=True))
        elif parse(pending) and (key := _KEY.match(pending)):
            found.append(_Statement(pending, table + _keys(parse(f"{key[0]}0"))))
        else:
            found.append(_Statement(pending, ()))
        pending = ""
    return found


def _dotted(path: Sequence[str]) -> str:
    return ".".join(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _inline(key) for key in path)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_dotted([key])} = {_inline(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, date | time | float):
        return str(value)
    # JSON spells the other values as TOML does, except that TOML forbids a bare DEL character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _with_value(statement: _Statement, value: object) -> str:
    """Its key and its closing comment stay. A `#` begins that comment only if the text before it parses."""
    text, key = statement.text, _KEY.match(statement.text)
    assert key
    end = next(mark.start() for mark in re.finditer(r"[ \t]*(#|\r?\n|\Z)", text) if _is_whole(text[: mark.start()]))
    return key[0] + _inline(value) + text[end:]


def _inside(path: Sequence[str], outer: Sequence[str]) -> bool:
    return bool(outer) and tuple(path[: len(outer)]) == tuple(outer)


def _at(document: Any, path: Sequence[str]) -> Any:
    for key in path:
        document = document[key]
    return document


def put(text: str, path: Sequence[str], value: object) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    statements = _statements(text)
    texts = [statement.text for statement in statements]
    for at, statement in enumerate(statements):
        if not statement.is_header and _inside(path, statement.path):
            document = parse(text)
            _at(document, path[:-1])[path[-1]] = value
            texts[at] = _with_value(statement, _at(document, statement.path))
            return "".join(texts)
    for at, statement in enumerate(statements):
        if statement.is_header and statement.path == tuple(path[:-1]) and len(path) > 2:
            texts[at] = f"{statement.text.rstrip()}{newline}{_dotted(path[-1:])} = {_inline(value)}{newline}"
            return "".join(texts)
    table, pairs = (path, value) if isinstance(value, dict) else (path[:-1], {path[-1]: value})
    lines = [f"[{_dotted(table)}]", *(f"{_dotted([key])} = {_inline(inner)}" for key, inner in pairs.items())]
    return text + (newline if text else "") + newline.join(lines) + newline


def drop(text: str, path: Sequence[str]) -> str:
    kept: list[str] = []
    for statement in _statements(text):
        if _inside(statement.path, path):
            if statement.is_header and kept and not kept[-1].strip():
                kept.pop()
        elif not statement.is_header and _inside(path, statement.path):
            document = parse(text)
            del _at(document, path[:-1])[path[-1]]
            kept.append(_with_value(statement, _at(document, statement.path)))
        else:
            kept.append(statement.text)
    return "".join(kept)
