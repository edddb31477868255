"""The journal of changes: ids only, kept for seven days. Every consumer reads this."""

import sqlite3
import uuid
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.state import State

_KEPT = 7 * clock.DAY

Kind = Literal[
    "message.created",
    "message.updated",
    "reaction.added",
    "reaction.removed",
    "media.available",
    "history.changed",
    "stream.reset",
]


class HistoryChanged(Struct, omit_defaults=True):
    observed_at: str


class _AboutMessage(HistoryChanged):
    message_id: str
    conversation_id: str


class MessageCreated(_AboutMessage):
    is_from_me: bool
    is_system: bool = False
    late: bool = False


class MessageUpdated(_AboutMessage):
    changed_fields: tuple[str, ...]


class ReactionEvent(_AboutMessage):
    """Its message_id is the target's."""

    reaction_id: str
    late: bool = False


class MediaAvailable(_AboutMessage):
    media_id: str


PAYLOADS: dict[Kind, type[HistoryChanged]] = {
    "message.created": MessageCreated,
    "message.updated": MessageUpdated,
    "reaction.added": ReactionEvent,
    "reaction.removed": ReactionEvent,
    "media.available": MediaAvailable,
    "history.changed": HistoryChanged,
    "stream.reset": HistoryChanged,
}
"""What a subscriber is told of each kind of event."""


class Event(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    seq: int = 0
    observed: int = 0
    pins: tuple[str, ...] = ()
    """The GUIDs and addresses by which a grant or a rule could name its chat."""
    chat_id: int = 0
    chat: str = ""
    row: int = 0
    date: int = 0
    message: str = ""
    """For a tapback, its target."""
    from_me: bool = False
    is_system: bool = False
    changed: tuple[str, ...] = ()
    receipts: tuple[str, ...] = ()
    """`delivered` and `read_receipt`, when an outgoing message has just reached them."""
    reaction: str = ""
    media: str = ""
    late: bool = False
    """It was over an hour old when it reached this Mac's feed."""
    same_ids: bool = False
    """For a reset: the new database numbers its messages as the old one did."""

    def concerns(self, pinned: Iterable[str] | None) -> bool:
        return pinned is None or self.kind == "stream.reset" or not set(self.pins).isdisjoint(pinned)

    def data(self) -> HistoryChanged:
        known = {
            "observed_at": clock.utc_iso(self.observed) or "",
            "message_id": self.message,
            "conversation_id": self.chat,
            "is_from_me": self.from_me,
            "is_system": self.is_system,
            "changed_fields": self.changed,
            "reaction_id": self.reaction,
            "media_id": self.media,
            "late": self.late,
        }
        return msgspec.convert(known, PAYLOADS[self.kind])


_decode = msgspec.json.Decoder(Event).decode


class Journal:
    def __init__(self, state: State) -> None:
        self.state = state

    def identity(self) -> str:
        """Tells this journal's event ids from those of one that was deleted."""
        query = "SELECT value FROM feed WHERE name = 'journal'"
        if not self.state.query(query):
            self.state.execute("INSERT OR IGNORE INTO feed VALUES ('journal', ?)", str(uuid.uuid4()))
        return str(self.state.query(query)[0][0])

    def head(self) -> int:
        return int(self.state.query("SELECT total(seq) FROM sqlite_sequence WHERE name = 'events'")[0][0])

    def reaches_back_to(self, seq: int) -> bool:
        """Whether every event after this one is still here."""
        return seq == self.head() or bool(self.state.query("SELECT 1 FROM events WHERE seq = ?", seq + 1))

    def after(self, seq: int, limit: int = 500) -> list[Event]:
        query = "SELECT seq, observed, record FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self.state.query(query, seq, limit)
        return [structs.replace(_decode(record), seq=number, observed=observed) for number, observed, record in rows]

    def announced(self) -> set[str]:
        """The GUIDs of the messages and tapbacks that it still has an event for."""
        events = (_decode(record) for (record,) in self.state.query("SELECT record FROM events"))
        return {event.reaction or event.message for event in events}

    @staticmethod
    def append(db: sqlite3.Connection, events: Iterable[Event]) -> None:
        now = clock.now()
        rows = ((now, msgspec.json.encode(event).decode()) for event in events)
        db.executemany("INSERT INTO events (observed, record) VALUES (?, ?)", rows)

    def prune(self) -> None:
        # By number, so that a clock that was set back cannot leave a hole.
        self.state.execute(
            "DELETE FROM events WHERE seq <= (SELECT max(seq) FROM events WHERE observed < ?)", clock.now() - _KEPT
        )
