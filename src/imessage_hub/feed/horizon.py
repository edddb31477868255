"""The one rule for what is news, which the watcher and callers with a cursor share.

A message is news if it is dated after the horizon and repeats no message of its conversation. Nothing that arrives
later moves the horizon, so neither the order of syncing nor one wrong date can hide a message.
"""

import sqlite3
from collections.abc import Container, Hashable
from contextlib import suppress

import msgspec
from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import StateUnavailable
from imessage_hub.core.model import Message
from imessage_hub.core.state import State
from imessage_hub.history.archive import View


class Horizon(Struct, frozen=True):
    date: int
    row: int
    """The highest id at that moment. The date judges only the rows that came later."""

    @classmethod
    def first(cls, view: View, seen_up_to: int) -> "Horizon":
        """The newest message that the first run sees, or a day before that run if that is later."""
        now = clock.now()
        newest = queries.newest_date_up_to(view.reader, seen_up_to, now)
        return cls(max(newest, now - clock.DAY), queries.highest_id(view.reader))

    @classmethod
    def stored(cls, state: State) -> "Horizon | None":
        rows = state.query("SELECT value FROM feed WHERE name = 'horizon'")
        return msgspec.json.decode(rows[0][0], type=cls) if rows else None

    def save(self, db: sqlite3.Connection, *, replace: bool) -> None:
        verb = "REPLACE" if replace else "IGNORE"
        db.execute(f"INSERT OR {verb} INTO feed VALUES ('horizon', ?)", (msgspec.json.encode(self).decode(),))

    def by_the_clock(self) -> "Horizon":
        """Moves back a horizon in the future. It was set while the clock was ahead, and would hide all news."""
        now = clock.now()
        return self if self.date <= now + clock.MINUTE else Horizon(now - clock.DAY, self.row)

    def admits(self, row: int, date: int) -> bool:
        return row <= self.row or date > self.date


def is_late(message: Message) -> bool:
    return clock.now() - message.date > clock.HOUR


def lacks_a_file(message: Message) -> bool:
    """Its body names more attachments than Messages has linked to it so far."""
    return sum(part.kind == "attachment" for part in message.parts or ()) > len(message.attachments)


def news_among(view: View, horizon: Horizon, messages: list[Message], unjudged: Container[int] = ()) -> list[Message]:
    """Drops old messages and copies. The original of several copies is one already judged, or else the first."""
    admitted = [message for message in messages if horizon.admits(message.id, message.date)]
    alike = queries.sharing_a_date(view.reader, [message.id for message in admitted])
    originals: dict[Hashable, int] = {}
    # As stored, because two messages whose codes are hidden would read the same.
    rows = sorted(view.load_as_stored(alike, view.scope), key=lambda row: (row.id in unjudged, row.id))
    repeats = {row.id for row in rows if originals.setdefault(_essence(view, row), row.id) != row.id}
    return [message for message in admitted if message.id not in repeats]


def _essence(view: View, row: Message) -> Hashable:
    files = [(file.name, file.size) for file in row.attachments]
    content = (row.text, row.subject, files, row.balloon, row.reaction, row.raw_target, row.event, row.vote)
    if lacks_a_file(row) or not any(content):
        return row.id  # What it holds is not known yet, so it cannot be called a copy.
    return view.directory.conversation(row.chat.id), row.from_me, row.sender_key, row.date, repr(content)


def news_after(view: View, state: State, since: int, rows: list[Message]) -> list[Message]:
    """For a caller who has read up to the id `since`. If the feed has never run, this call is its first run."""
    horizon = None
    with suppress(StateUnavailable):  # Reading goes on without the state.
        if (horizon := Horizon.stored(state)) is None:
            with state.transaction(durable=False) as db:
                (horizon := Horizon.first(view, since)).save(db, replace=False)
    if not rows:
        return []
    horizon = (horizon or Horizon.first(view, since)).by_the_clock()
    if since < horizon.row:
        # These rows came before the first run, so the caller's own place is all that they can be judged by.
        earliest = queries.newest_date_up_to(view.reader, since, clock.now()) - clock.DAY
        rows = [row for row in rows if row.id > horizon.row or row.date > earliest]
    return news_among(view, horizon, rows)
