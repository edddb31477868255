"""Editing JSON that may have comments and trailing commas, so that every other byte stays as it is."""

import json
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

_TOKEN = re.compile(r'//[^\r\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[\w.+-]+|\S', re.DOTALL)


class _Member(NamedTuple):
    """The indexes of its first and last token. Its value begins two tokens after its key, past the colon."""

    key: int
    last: int


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]


def parse(text: str) -> Any:
    """Comments and trailing commas become spaces, so that an error names the right line."""
    tokens = _tokens(text)
    kept = {
        token.start()
        for token, following in zip_longest(tokens, tokens[1:])
        if not (token[0] == "," and following and following[0] in ("}", "]"))
    }
    plain = _TOKEN.sub(lambda token: token[0] if token.start() in kept else re.sub(".", " ", token[0]), text)
    return json.loads(plain) if tokens else {}


def _members(tokens: list[re.Match[str]], opening: int) -> dict[str, _Member]:
    members, key, depth = {}, opening + 1, 0
    for at in range(key, len(tokens)):
        word = tokens[at][0]
        if depth == 0 and word in (",", "}"):
            if at > key:
                members[json.loads(tokens[key][0])] = _Member(key, at - 1)
            if word == "}":
                break
            key = at + 1
        depth += (word in ("{", "[")) - (word in ("}", "]"))
    return members


def put(text: str, path: Sequence[str], value: object) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if not (tokens := _tokens(text)):
        return put(f"{text}{newline if text.strip() else ''}{{{newline}}}{newline}", path, value)
    indentation = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    step = indentation[0] if indentation else "  "

    def written(depth: int) -> str:
        nested = value
        for key in reversed(path[depth:]):
            nested = {key: nested}
        return json.dumps(nested, indent=step, ensure_ascii=False).replace("\n", newline + step * depth)

    opening = 0
    for depth, key in enumerate(path, 1):
        members = _members(tokens, opening)
        if key not in members:
            # It goes first, so that none of the owner's lines needs a comma added.
            at = tokens[opening].end()
            added = f"{newline}{step * depth}{json.dumps(key)}: {written(depth)}{',' if members else ''}"
            return text[:at] + added + text[at:]
        opening = members[key].key + 2
        if depth == len(path) or tokens[opening][0] != "{":
            return text[: tokens[opening].start()] + written(depth) + text[tokens[members[key].last].end() :]
    raise ValueError("the path is empty")


def drop(text: str, path: Sequence[str]) -> str:
    tokens, opening = _tokens(text), 0
    for key in path:
        member = _members(tokens, opening)[key]
        opening = member.key + 2
    before, after = tokens[member.key - 1], tokens[member.last + 1]
    head, tail = text[: tokens[member.key].start()], text[tokens[member.last].end() :]
    if after[0] == ",":
        tail = text[tokens[member.last].end() : after.start()] + text[after.end() :]
    elif before[0] == ",":
        head = head[: before.start()] + head[before.end() :]
    # The line break that ends a comment must stay, or the comment would swallow what follows.
    last_kept = _tokens(head)[-1]
    ends_comment = "//" in head[last_kept.end() :] and not tail.startswith(("\r", "\n"))
    return (head if ends_comment else re.sub(r"\r?\n[ \t]*\Z", "", head)) + tail
