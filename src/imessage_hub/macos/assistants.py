"""Adding this server to an assistant's settings, and leaving the rest of them as they are."""

import json
import stat
from pathlib import Path
from typing import Any, Literal

from imessage_hub.core.errors import BadSetting
from imessage_hub.core.files import replace_file

Assistant = Literal["claude-desktop", "claude-code", "cursor", "gemini"]

SETTINGS_FILES: dict[Assistant, str] = {
    "claude-desktop": "Library/Application Support/Claude/claude_desktop_config.json",
    "claude-code": ".claude.json",
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
}
_NEW = ["--format", "compact"]
"""For a first entry only: an assistant that is connected already keeps the format that it has."""


def installed(home: Path) -> list[Assistant]:
    paths = {assistant: home / file for assistant, file in SETTINGS_FILES.items()}
    return [
        assistant
        for assistant, path in paths.items()
        if path.exists() or (path.parent != home and path.parent.is_dir())
    ]


def add_server(home: Path, assistant: Assistant, name: str, entry: dict[str, Any], send: str | None) -> Path:
    """Grant options that the owner added by hand stay. The first change keeps a copy of the file beside it."""
    path = (home / SETTINGS_FILES[assistant]).resolve()  # a link to a dotfiles folder stays a link
    before = path.read_bytes() if path.exists() else b""
    try:
        document = json.loads(before) if before.strip() else {}
        servers = document["mcpServers"] = document.get("mcpServers") or {}
        earlier = servers.get(name, {})
        servers[name] = {**earlier, **entry, "args": entry["args"] + _options(earlier.get("args", []), send)}
    except (ValueError, AttributeError, TypeError):
        snippet = json.dumps({"mcpServers": {name: entry | {"args": entry["args"] + _options([], send)}}})
        raise BadSetting(
            f"{path} is not plain JSON settings, so it was left untouched. Add this by hand: {snippet}"
        ) from None
    if servers[name] != earlier:
        backup = path.with_name(f"{path.name}.before-imessage-hub")
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
        if before and not backup.exists():
            replace_file(backup, before)
        replace_file(path, json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
        path.chmod(mode)
    return path


def _options(earlier: list[str], send: str | None) -> list[str]:
    options = [word for word in earlier[earlier.index("mcp") + 1 :] if word != "--demo"] if "mcp" in earlier else _NEW
    options = [piece for word in options for piece in (word.split("=", 1) if word.startswith("--send=") else [word])]
    if "--send" not in options[:-1]:
        return [*options, "--send", send or "ask"]
    place = options.index("--send") + 1
    return [*options[:place], send or options[place], *options[place + 1 :]]
