"""How the pretend Mac behaves, faults included. Tests write it to `simulator.json` in the demo's folder."""

import os
from pathlib import Path
from typing import ClassVar, Literal, Self

import msgspec
from msgspec import Struct

Fault = Literal[
    "",
    "no_row",
    "ghost_row",
    "error",
    "file_fails",
    "twin",
    "hang_before",
    "hang_after",
    "crash_after",
    "error_after",
    "refused",
    "unloaded_group",
    "forgotten_chat",
    "keeps_staged_file",
    "wrong_thread",
    "other_account",
]


class Saved:
    """Kept as JSON in the demo's folder, where each stand-in finds it. Without the file, the defaults hold."""

    __slots__ = ()
    FILE: ClassVar[str]

    @classmethod
    def load(cls, home: Path) -> Self:
        path = home / cls.FILE
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()

    def save(self, home: Path) -> None:
        draft = home / f"{self.FILE}.{os.getpid()}.tmp"
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(home / self.FILE)


class Behaviour(Saved, Struct, forbid_unknown_fields=True):
    FILE = "simulator.json"

    macos: int = 15
    language: Literal["en", "de"] = "en"
    patience: float = 1.0
    automation: bool = True
    automation_asked: bool = True
    """Until macOS has shown its prompt, Automation is neither granted nor denied."""
    running: list[str] = msgspec.field(default_factory=lambda: ["Messages"])
    """The apps that are open, by process name."""
    accessibility: bool = True
    imsg: Literal["absent", "installed", "bridged"] = "installed"
    sms_forwarding: bool = True
    live_account: str | None = None
    """The one iMessage account that scripts see, if it is not the one in chat.db. Empty when signed out."""
    not_on_imessage: list[str] = []

    fault: Fault = ""
    # Seconds before each step of a send. Each step is its own commit.
    script_delay: float = 0
    row_delay: float = 0
    link_delay: float = 0
    outcome_delay: float = 0
    delivery_delay: float = 0.2

    dialogs: list[str] = []
    """What the owner does in each dialog, in turn: a button's name, `Return` or `wait`. With `hastily` before it,
    that happens in its first moment. Once these run out, nobody is at the Mac."""
    locked: bool = False
    sheet: bool = False
    ignores_links: bool = False
    opening_marks_read: bool = False


def note(home: Path, what: str) -> None:
    """One line for each thing that reached the pretend Mac, so that a test can count them."""
    with (home / "simulator.log").open("a") as log:
        log.write(what + "\n")
