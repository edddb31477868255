"""Where each webhook rule stands in the journal, and what it is pinned to. A rule that is broken keeps both."""

import logging
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.files import replace_file
from imessage_hub.feed.following import Followed
from imessage_hub.feed.journal import Journal
from imessage_hub.feed.rules import MAX_RULES, Rule

log = logging.getLogger(__name__)


class Position(Struct, frozen=True):
    seq: int
    delivered: dict[str, int] = {}
    """For each chat and kind, the last event that went out. It can be ahead of `seq`."""
    began: int | None = None
    """Where the rule started in the journal. A chat that it comes to follow is owed its events from there."""
    held: int | None = None
    """Where the rule stood when one of its names began to match nothing. Delivery for it resumes from there."""
    followed: dict[str, Followed] = {}
    matching: tuple[str, ...] = ()
    owes_reset: bool = False
    shape: str = ""
    """A hash of the rule's chats and events, which tells apart rules that share a URL."""


class _File(Struct):
    version: int = 1
    journal: str = ""
    rules: dict[str, Position] = {}
    running: list[str] = []
    problems: dict[str, int] = {}
    """Since when each mistake has been in the rules, by its hash."""
    # Nothing here reads these two. The replaced MCP server's contract has them in this file.
    last_seen_msg_id: int = 0
    updated_at_iso: str | None = None


class Positions:
    """Only the holder of the webhooks' lock has one."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self._path = path
        self._hash = journal.state.keyed_hash
        self._lock = threading.Lock()
        self._was_lost = False
        self._file = file = self._load()
        self.journal = journal.identity()
        if file.journal != self.journal:
            file.journal, file.problems = self.journal, {}
            file.rules = {
                key: Position(0, followed=old.followed, shape=old.shape, owes_reset=True)
                for key, old in file.rules.items()
            }

    def _load(self) -> _File:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_File)
        except FileNotFoundError:
            return _File()
        except (OSError, msgspec.DecodeError):
            log.warning("%s is unreadable, so webhooks start from now, with a reset.", self._path)
            self._was_lost = True
            return _File()

    def __getitem__(self, key: str) -> Position:
        return self._file.rules[key]

    def _keys(self, rule: Rule) -> Iterator[str]:
        """The names under which a rule with this URL can be stored. The URL itself may be a secret."""
        for number in range(1, MAX_RULES + 1):
            yield self._hash("rule", f"{number} {rule.webhook_url}".encode(errors="replace"))[:24]

    def _shape(self, rule: Rule) -> str:
        return self._hash("rule shape", ascii((rule.chats, rule.events)).encode())[:24]

    def assign(self, rules: list[Rule], problems: list[str], head: int) -> list[str]:
        """The key of each rule's position. A new rule starts now, or when the mistake that hid it was first seen."""
        with self._lock:
            file, keys = self._file, self._choose_keys(rules)
            present = {self._hash("rule problem", ascii(problem).encode())[:24] for problem in problems}
            start = min((seq for problem, seq in file.problems.items() if problem not in present), default=head)
            file.problems = {problem: file.problems.get(problem, start) for problem in present}
            stopped = [file.rules[key] for key in file.running if key in file.rules and key not in keys]
            for key, shape in zip(keys, map(self._shape, rules), strict=True):
                # The same rule under another URL has moved, or its URL was mended.
                moved = next((old for old in stopped if old.shape == shape), None)
                position = file.rules.get(key) or moved or Position(start, owes_reset=self._was_lost)
                file.rules[key] = structs.replace(position, shape=shape)
            file.running, self._was_lost = keys, False
            self._write()
            return keys

    def _choose_keys(self, rules: list[Rule]) -> list[str]:
        """Rules that share a URL draw on the same keys. Those that find their own shape stored choose first."""
        stored, keys = self._file.rules, [""] * len(rules)
        for index, rule in enumerate(rules):
            shape = self._shape(rule)
            own = (key for key in self._keys(rule) if key in stored and stored[key].shape == shape)
            keys[index] = next((key for key in own if key not in keys), "")
        for index, rule in enumerate(rules):
            keys[index] = keys[index] or next(key for key in self._keys(rule) if key not in keys)
        return keys

    def forget(self, rule: Rule, *, unless: list[str]) -> None:
        with self._lock:
            for key in self._keys(rule):
                if key in self._file.rules and key not in unless and self[key].shape in ("", self._shape(rule)):
                    del self._file.rules[key]
            self._write()

    def save(self, key: str, position: Position, row: int) -> None:
        with self._lock:
            self._file.rules[key] = structs.replace(position, shape=self[key].shape)
            self._file.last_seen_msg_id = max(row, self._file.last_seen_msg_id)
            self._write()

    def _write(self) -> None:
        self._file.updated_at_iso = clock.local_iso(clock.now())
        try:
            replace_file(self._path, msgspec.json.encode(self._file))
        except OSError as error:
            log.warning("Cannot write %s (%s); a restart may repeat webhooks.", self._path, error.strerror)
