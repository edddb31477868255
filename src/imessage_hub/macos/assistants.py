"""Adding this server to an assistant's settings or taking it out, and leaving the rest of them as they are."""

import codecs
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from imessage_hub.core.errors import BadSetting
from imessage_hub.core.files import replace_file
from imessage_hub.macos import jsonc, toml

Assistant = Literal["claude-desktop", "claude-code", "codex", "cursor", "gemini", "vscode"]


class Habits(Struct, frozen=True):
    file: str
    """Its settings, under the home folder."""
    section: str = "mcpServers"
    then: str = "Restart it to connect."
    """What the owner does once the entry is there."""


ASSISTANTS: dict[Assistant, Habits] = {
    "claude-desktop": Habits(
        "Library/Application Support/Claude/claude_desktop_config.json", then="Open it to connect."
    ),
    "claude-code": Habits(".claude.json"),
    "codex": Habits(".codex/config.toml", "mcp_servers"),
    "cursor": Habits(".cursor/mcp.json"),
    "gemini": Habits(
        ".gemini/settings.json", then="Restart it in a folder that you trust: in any other it connects to no server."
    ),
    "vscode": Habits(
        "Library/Application Support/Code/User/mcp.json",
        "servers",
        "Restart it in a folder that you trust, and trust the server if it asks.",
    ),
}
_FIRST_OPTIONS = ["--format", "compact"]
"""For a first entry only: an assistant that is connected already keeps the format that it has."""
_UNREADABLE = (ValueError, AttributeError, TypeError, LookupError, RecursionError)


def _path(home: Path, assistant: Assistant) -> Path:
    if assistant == "codex" and (folder := os.environ.get("CODEX_HOME")):
        return Path(folder, "config.toml")
    return home / ASSISTANTS[assistant].file


def installed(home: Path) -> list[Assistant]:
    paths = {name: _path(home, name) for name in ASSISTANTS}
    return [name for name, path in paths.items() if path.exists() or (path.parent != home and path.parent.is_dir())]


class SettingsFile:
    def __init__(self, home: Path, assistant: Assistant) -> None:
        self._named = _path(home, assistant)
        self.path = self._named.resolve()  # a link to a dotfiles folder stays a link
        self._assistant = assistant
        self._section = ASSISTANTS[assistant].section
        self._syntax = toml if assistant == "codex" else jsonc
        self._backup = self.path.with_name(f"{self.path.name}.before-imessage-hub")

    def has(self, name: str) -> bool:
        try:
            return name in (self._syntax.parse(_text(self.path)).get(self._section) or {})
        except _UNREADABLE:
            return name.encode() in self.path.read_bytes()

    def add(self, name: str, entry: dict[str, Any], send: str | None) -> None:
        """Options that the owner added by hand stay. The first change keeps a copy of the file beside it."""
        if self._assistant == "vscode":
            entry = {"type": "stdio", **entry}
        place = self._section, name
        try:
            text = before = _text(self.path)
            document = self._syntax.parse(text)
            servers = document[self._section] = document.get(self._section) or {}
            earlier = servers.get(name, {})
            wanted = {**earlier, **entry, "args": entry["args"] + _options(earlier.get("args", []), send)}
            if "env" in entry:
                wanted["env"] = earlier.get("env", {}) | entry["env"]
            for path, value in _changes(place, servers.get(name), wanted):
                text = self._syntax.put(text, path, value)
            servers[name] = wanted
            self._verify(text, document)
        except _UNREADABLE as error:
            fresh = entry | {"args": entry["args"] + _options([], send)}
            snippet = toml.put("", place, fresh) if self._syntax is toml else json.dumps({place[0]: {name: fresh}})
            raise self._untouched(error, f"Add this by hand:\n{snippet}") from None
        if text != before:
            if self.path.exists() and not self._backup.exists():
                replace_file(self._backup, self.path.read_bytes())
            self._write(text)

    def remove(self, name: str) -> None:
        """Also takes out what `add` made to hold the entry: the section, the file and the copy."""
        try:
            text = _text(self.path)
            document = self._syntax.parse(text)
            del document[self._section][name]
            text = self._syntax.drop(text, (self._section, name))
            original = self._original(name)
            if not document[self._section]:
                if self._section in self._syntax.parse(text) and self._section not in (original or {}):
                    text = self._syntax.drop(text, (self._section,))
                if self._section not in self._syntax.parse(text):
                    del document[self._section]
            self._verify(text, document)
        except _UNREADABLE as error:
            raise self._untouched(error, f"Remove {name} from it by hand.") from None
        if original is None and "".join(text.split()) in ("", "{}") and not self._named.is_symlink():
            self.path.unlink()
        else:
            self._write(text)
        if not {"imessage-hub", "imessage-demo"} & set(document.get(self._section, ())):
            self._backup.unlink(missing_ok=True)
        with suppress(OSError):  # only an empty folder goes
            self.path.parent.rmdir()

    def _original(self, name: str) -> dict[str, Any] | None:
        """The settings from before the entry came, if there were any."""
        with suppress(*_UNREADABLE):
            document: dict[str, Any] = self._syntax.parse(_text(self._backup))
            if self._backup.exists() and name not in (document.get(self._section) or {}):
                return document
        return None

    def _verify(self, text: str, expected: object) -> None:
        if self._syntax.parse(text) != expected:
            raise ValueError("the edit would change more than our entry")

    def _untouched(self, error: Exception, cure: str) -> BadSetting:
        cause = error if isinstance(error, ValueError) else f"{self._section} is not laid out as expected"
        return BadSetting(f"{self.path} could not be edited safely ({cause}), so it was left untouched. {cure}")

    def _write(self, text: str) -> None:
        exists = self.path.exists()
        mode = stat.S_IMODE(self.path.stat().st_mode) if exists else 0o600
        has_mark = exists and self.path.read_bytes().startswith(codecs.BOM_UTF8)
        replace_file(self.path, text.encode("utf-8-sig" if has_mark else "utf-8", "backslashreplace"))
        self.path.chmod(mode)


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig") if path.exists() else ""


def _changes(path: tuple[str, ...], earlier: object, wanted: object) -> Iterator[tuple[tuple[str, ...], object]]:
    """The smallest edits, so that comments inside the entry stay too."""
    if isinstance(earlier, dict) and isinstance(wanted, dict):
        for key, value in wanted.items():
            yield from _changes((*path, key), earlier.get(key), value)
    elif earlier != wanted:
        yield path, wanted


def _options(earlier: list[str], send: str | None) -> list[str]:
    kept = earlier[earlier.index("mcp") + 1 :] if "mcp" in earlier else _FIRST_OPTIONS
    options = [word for word in kept if word != "--demo"]
    options = [piece for word in options for piece in (word.split("=", 1) if word.startswith("--send=") else [word])]
    if "--send" not in options[:-1]:
        return [*options, "--send", send or "ask"]
    place = options.index("--send") + 1
    return [*options[:place], send or options[place], *options[place + 1 :]]
