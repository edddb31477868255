"""The durable record of one write. It holds ids and keyed hashes, never text."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import Conflict
from imessage_hub.core.model import Message
from imessage_hub.core.state import State

WINDOW = 10 * clock.MINUTE
"""A row confirms a request only if it came within this much waking time of the dispatch."""
APPROVAL_WAIT = 15 * clock.MINUTE
_TOO_LATE = 30 * clock.MINUTE
MISSED = "Missed: it could not be sent within 30 minutes of its time. The Mac may have slept, or the server stopped."

Status = Literal[
    "accepted",
    "queued",
    "sending",
    "sent",
    "delivered",
    "read",
    "failed",
    "unsupported",
    "result_unknown",
    "scheduled",
    "cancelled",
    "refused",
]
Correlation = Literal["pending", "partial", "complete", "ambiguous"]
Phase = Literal[
    "queued", "reserved", "scheduled", "dispatching", "accepted", "unknown", "ambiguous", "failed", "applied"
]

TRANSITIONS: dict[Phase, tuple[Phase, ...]] = {
    # It waits for the owner, who approves it or does not.
    "queued": ("reserved", "failed"),
    # It waits for its turn. A change that someone else made meanwhile is applied with no dispatch.
    "reserved": ("scheduled", "dispatching", "applied", "failed"),
    # It waits for its time, and then for its turn. It fails if it is cancelled, missed or no longer allowed.
    "scheduled": ("dispatching", "failed"),
    # The driver runs. Only its word that it never began leads to "failed".
    "dispatching": ("accepted", "unknown", "applied", "ambiguous", "failed"),
    # Messages took a send, and its rows are looked for. An iMessage that provably failed may go again as an SMS.
    "accepted": ("ambiguous", "dispatching"),
    # The driver may have acted, and the rows are looked for.
    "unknown": ("ambiguous",),
    # chat.db cannot tell what happened.
    "ambiguous": (),
    # Nothing reached Messages.
    "failed": (),
    # chat.db shows the change.
    "applied": (),
}
SUCCESSES: tuple[Status, ...] = ("sent", "delivered", "read")
"""In the order in which a message reaches them."""


class Piece(Struct, omit_defaults=True):
    """The text or one file of a request, and the row that it became."""

    hash: str
    """The keyed hash of the text, or of the file's name."""
    media_id: str | None = None
    mime_type: str | None = None
    size: int = 0
    message: str | None = None
    row: int = 0
    attachment: str | None = None
    status: Status = "accepted"


class Request(Struct, omit_defaults=True):
    id: str
    principal: str
    client: str
    created: int
    pid: int
    """The process that is responsible for it until it is dispatched."""
    phase: Phase
    action: str
    recipients: list[str]
    chat: str | None
    content: str = ""
    """Equal for two requests that send the same thing to the same people."""
    pieces: list[Piece] = []
    account: str | None = None
    """Set when the chat is not known beforehand, and must turn out to be on this account."""
    thread_root: str | None = None
    checkpoint: int | None = None
    database: str = ""
    dispatched: int = 0
    awake: int = 0
    """`clock.awake` at the dispatch."""
    window: int = WINDOW
    """Shorter once Messages has reported an error: a later row is the owner's own try."""
    service: str | None = None
    driver: str | None = None
    detail: str | None = None
    staged: bool = False
    may_fall_back: bool = False
    """A failure is not final yet: its sender may still try SMS."""
    reported: bool = False
    """The caller has been told how it ended."""
    due: int = 0
    schedule_at: str = ""
    """As it was typed, since a retry of `+2h` means another moment."""
    unless_reply: bool = False
    is_cancelled: bool = False
    is_refused: bool = False
    is_corrected: bool = False
    """The owner changed its text before approving it."""
    proposal: str | None = None
    """Of several that the owner approves as one, the id of the first."""

    @property
    def has_failed(self) -> bool:
        """Provably, in every part, and not by anyone's decision."""
        is_undelivered = self.is_settled and all(piece.status == "failed" for piece in self.pieces)
        return not (self.is_cancelled or self.is_refused) and (self.phase == "failed" or is_undelivered)

    @property
    def is_missed(self) -> bool:
        return self.phase == "scheduled" and clock.now() - self.due > _TOO_LATE

    def move(self, phase: Phase, detail: str | None = None) -> None:
        if phase not in TRANSITIONS[self.phase]:
            raise Conflict(f"This request is {self.phase} already, and was left so. {self.detail or ''}".strip())
        self.phase, self.detail = phase, detail

    @property
    def age(self) -> int:
        """The waking time since the dispatch. A restart of the Mac can only make it too short."""
        if not self.awake:
            return clock.now() - self.dispatched
        awake = clock.awake()
        return awake - self.awake if awake >= self.awake else awake

    @property
    def is_matching(self) -> bool:
        """It was dispatched, and some of its rows have not been found in chat.db yet."""
        waiting = self.phase in ("dispatching", "accepted", "unknown") and self.checkpoint is not None
        return waiting and not all(piece.message for piece in self.pieces)

    @property
    def is_in_hand(self) -> bool:
        """Its sender has not finished with it."""
        return self.phase in ("queued", "reserved", "dispatching") or self.may_fall_back

    @property
    def is_open(self) -> bool:
        return self.is_in_hand or self.is_matching or self.staged

    @property
    def correlation(self) -> Correlation:
        if self.phase == "ambiguous":
            return "ambiguous"
        found = [bool(piece.message) for piece in self.pieces]
        if self.phase in ("failed", "applied") or (found and all(found)):
            return "complete"
        return "partial" if any(found) else "pending"

    @property
    def status(self) -> Status:
        statuses = {piece.status for piece in self.pieces}
        if self.is_cancelled:
            return "cancelled"
        if self.is_refused:
            return "refused"
        if self.phase in ("scheduled", "failed"):
            return self.phase
        if "failed" in statuses:
            return "sending" if self.may_fall_back else "failed"
        if self.phase in ("queued", "applied"):
            return "queued" if self.phase == "queued" else "sent"
        if self.phase in ("reserved", "dispatching"):
            return "sending"
        if self.correlation != "complete":
            return "accepted" if self.phase == "accepted" else "result_unknown"
        if statuses <= set(SUCCESSES):
            return min(statuses, key=SUCCESSES.index)
        return "sending" if "sending" in statuses else "accepted"

    @property
    def is_settled(self) -> bool:
        """Sent or failed for certain; only receipts can follow."""
        return self.correlation == "complete" and self.status in ("failed", "cancelled", "refused", *SUCCESSES)

    def messages(self) -> list[tuple[str, Status]]:
        pieces = sorted(self.pieces, key=lambda piece: (piece.row, piece.status == "failed"))
        return list({piece.message: piece.status for piece in pieces if piece.message}.items())


def plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def text_hash(state: State, text: str) -> str:
    """Messages may store another Unicode form, or other line ends, than it was given."""
    plain = plain_lines(unicodedata.normalize("NFC", text)).strip()
    plain = re.sub(r"(?<![\w@])@(?=\w)", "", plain)  # a mention loses its @
    return state.keyed_hash("text", plain.encode(errors="replace"))


def content_hashes(state: State, message: Message) -> set[str]:
    return {text_hash(state, text) for text in (message.text, *(file.name for file in message.shown_files)) if text}


decode = msgspec.json.Decoder(Request).decode


def select(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Request]:
    try:
        rows = db.execute(f"SELECT record FROM requests WHERE {condition}", parameters)
        return [decode(record) for (record,) in rows]
    except msgspec.DecodeError as error:
        raise sqlite3.DatabaseError("a request is unreadable") from error


def insert(db: sqlite3.Connection, request: Request, key_hash: str | None, fingerprint: str) -> None:
    row = (request.id, request.principal, key_hash, fingerprint, request.created, request.is_open, _encode(request))
    db.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", (*row, request.due or None))


def save(db: sqlite3.Connection, request: Request) -> None:
    waits_until = request.due if request.phase == "scheduled" else None
    query = "UPDATE requests SET open = ?1, record = ?2, waits_until = ?3 WHERE id = ?4 AND record != ?2"
    db.execute(query, (request.is_open, _encode(request), waits_until, request.id))


def _encode(request: Request) -> str:
    return msgspec.json.encode(request).decode()


@contextmanager
def changing(state: State, request_id: str, *, durable: bool = False) -> Iterator[Request]:
    """Reads, lets the caller change, and writes back, with no other process in between."""
    with state.transaction(durable=durable) as db:
        [request] = select(db, "id = ?", request_id)
        yield request
        save(db, request)
