"""Changing the file of webhook rules. Whatever else it holds is kept as it is, mistakes included."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.files import file_lock, replace_file
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.feed.rules import MAX_RULES


@contextmanager
def editing(settings: Settings, state: State) -> Iterator[list[Any]]:
    """Yields the entries, and writes them back."""
    if settings.watch_rules:
        raise BadArgument("Nothing was changed. The rules come from WATCH_RULES; change that setting, or unset it.")
    path = settings.watch_config_file.resolve()
    with file_lock(state.lock_path("rules")):
        try:
            document = json.loads(path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            document = []
        except (OSError, ValueError, RecursionError):
            document = None
        entries = document.get("rules") if isinstance(document, dict) else document
        if not isinstance(entries, list):
            raise BadArgument(f"Nothing was changed. Mend {path} first; `imessage webhook list` says what is wrong.")
        yield entries
        if len(entries) > MAX_RULES:
            raise BadArgument(f"Nothing was changed. There can be {MAX_RULES} rules; remove one first.")
        replace_file(path, json.dumps(document, indent=2).encode() + b"\n")
