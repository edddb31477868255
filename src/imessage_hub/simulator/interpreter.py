"""Runs the little of AppleScript that sending needs, so that a mistake in the script shows in what is sent.

A phrase that is not listed here is a SyntaxError when it is reached. Only a Mac can prove that a script compiles.
"""

import operator
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from imessage_hub.simulator.scripting import NO_SUCH_OBJECT, ScriptedMessages, ScriptError

_PLAIN_BLOCK = r'on run argv|tell application "Messages"|with timeout of \d+ seconds'
_OPENS_BLOCK = rf"{_PLAIN_BLOCK}|try|if .+ then|repeat .+"


class _Clause(NamedTuple):
    """A line and the statements under it. A statement is a list of these, such as `try` and its `on error`."""

    line: str
    body: list[list["_Clause"]]


def _statement(line: str, following: Iterator[str]) -> list[_Clause]:
    clauses = [_Clause(line, [])]
    if not re.fullmatch(_OPENS_BLOCK, line):
        return clauses
    for inner in following:
        if inner.startswith("end "):
            return clauses
        if inner.startswith(("else", "on error")):
            clauses.append(_Clause(inner, []))
        else:
            clauses[-1].body.append(_statement(inner, following))
    raise SyntaxError(f"`{line}` has no end")


def _item(number: int, items: list[Any]) -> Any:
    if not 1 <= number <= len(items):
        raise ScriptError(NO_SUCH_OBJECT)
    return items[number - 1]


class _Return(Exception):
    """Carries the script's result out of its blocks."""


class Interpreter:
    def __init__(self, messages: ScriptedMessages) -> None:
        self._messages = messages
        self._variables: dict[str, Any] = {}
        # The first phrase that fits is taken, so those that bind most loosely come first.
        self._phrases: dict[str, Callable[..., Any]] = {
            "get (.+)": lambda value: value,
            "first account whose service type is SMS": messages.sms_account,
            "first account whose service type is iMessage": messages.imessage_account,
            "(.+) or (.+)": operator.or_,
            "(.+) is not (.+)": operator.ne,
            "(.+) is (.+)": operator.eq,
            "(.+) > (.+)": operator.gt,
            "(.+) & (.+)": operator.add,
            "(.+) as text": str,
            "POSIX file (.+) as alias": Path,
            "count of (.+)": len,
            "item (.+?) of (.+)": _item,
            "participant (.+?) of (.+)": messages.participant,
            "chat id (.+)": messages.chat,
            "account id (.+)": messages.account,
            "{}": list,
        }

    def run(self, script: str, arguments: list[str]) -> object:
        lines = (line for line in map(str.strip, script.splitlines()) if line and not line.startswith("--"))
        self._variables["argv"] = arguments
        try:
            self._run_all([_statement(line, lines) for line in lines])
        except _Return as returned:
            return returned.args[0]
        return ""

    def _run_all(self, statements: list[list[_Clause]]) -> None:
        for first, *others in statements:
            if re.fullmatch(_PLAIN_BLOCK, first.line):
                self._run_all(first.body)
            elif first.line == "try":
                self._try(first, *others)
            elif re.fullmatch("if .+ then", first.line):
                self._run_all(next((clause.body for clause in (first, *others) if self._applies(clause)), []))
            elif loop := re.fullmatch(r"repeat with (\w+) from (.+) to (.+)", first.line):
                for number in range(self._value(loop[2]), self._value(loop[3]) + 1):
                    self._variables[loop[1]] = number
                    self._run_all(first.body)
            else:
                self._command(first.line)

    def _try(self, attempt: _Clause, handler: _Clause | None = None) -> None:
        try:
            self._run_all(attempt.body)
        except ScriptError as error:
            if handler:
                self._variables[handler.line.removeprefix("on error number ")] = error.args[0]
                self._run_all(handler.body)

    def _applies(self, branch: _Clause) -> bool:
        condition = branch.line.removeprefix("else ").removeprefix("if ").removesuffix(" then")
        return branch.line == "else" or bool(self._value(condition))

    def _command(self, line: str) -> None:
        if found := re.fullmatch("if (.+) then (.+)", line):
            if self._value(found[1]):
                self._command(found[2])
        elif found := re.fullmatch(r"set end of (\w+) to (.+)", line):
            self._value(found[1]).append(self._value(found[2]))
        elif found := re.fullmatch(r"set (\w+) to (.+)", line):
            self._variables[found[1]] = self._value(found[2])
        elif found := re.fullmatch("send (.+) to (.+)", line):
            self._messages.send(self._value(found[1]), self._value(found[2]))
        elif found := re.fullmatch("error number (.+)", line):
            raise ScriptError(self._value(found[1]))
        elif found := re.fullmatch("return (.+)", line):
            raise _Return(self._value(found[1]))
        else:
            raise SyntaxError(f"the simulator does not know `{line}`")

    def _value(self, expression: str) -> Any:
        # Strings and brackets become variables first, so that no phrase is found inside them.
        expression = re.sub('"([^"]*)"', lambda string: self._named(string[1]), expression)
        while inner := re.search(r"\(([^()]*)\)", expression):
            expression = expression.replace(inner[0], self._named(self._value(inner[1])), 1)
        if expression in self._variables:
            return self._variables[expression]
        if re.fullmatch(r"-?\d+", expression):
            return int(expression)
        for phrase, meaning in self._phrases.items():
            if found := re.fullmatch(phrase, expression):
                return meaning(*map(self._value, found.groups()))
        raise SyntaxError(f"the simulator does not know `{expression}`")

    def _named(self, value: object) -> str:
        name = f"${len(self._variables)}"
        self._variables[name] = value
        return name
