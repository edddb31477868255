"""Edits, unsends, receipts and arriving files change old rows, so the newest rows are compared with what they were."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec import Struct

from imessage_hub.apple import changes, queries
from imessage_hub.apple.changes import DELIVERED, FAILED, READ, SENT, Signature
from imessage_hub.core import clock
from imessage_hub.core.model import Message
from imessage_hub.core.state import State
from imessage_hub.feed.horizon import lacks_a_file
from imessage_hub.feed.journal import Event
from imessage_hub.feed.news import event_for
from imessage_hub.history.archive import View
from imessage_hub.history.attachments import is_on_disk

WATCHED = 10_000
NEWEST = 300
"""These are compared after every commit; the rest every few seconds."""


class _Row(Struct, array_like=True, frozen=True, gc=False):
    signature: Signature
    announced: tuple[str, ...] = ()
    awaits_file: bool = False


class Watched:
    def __init__(self, state: State) -> None:
        stored = state.query("SELECT message_id, record FROM watched ORDER BY 1")
        self._rows = {message_id: msgspec.json.decode(record, type=_Row) for message_id, record in stored}
        self._dirty: set[int] = set()

    def ids(self, count: int | None) -> list[int]:
        return list(islice(reversed(self._rows), count))

    def awaiting_files(self) -> list[int]:
        return [message_id for message_id in self.ids(NEWEST) if self._rows[message_id].awaits_file]

    def start_over(self, view: View, ids: list[int]) -> None:
        """Watches only these rows, as they are now, and makes no events for them."""
        self._dirty.update(self._rows)
        self._rows.clear()
        found = changes.signatures(view.reader, ids)
        for message_id, signature in found.items():
            self._put(message_id, _Row(signature))
        for message in view.load(message_id for message_id, (_, _, files) in found.items() if files):
            self._files(view, message, found[message.id])

    def add(self, view: View, messages: list[Message]) -> dict[int, list[Event]]:
        """Begins to watch new messages. Returns the events for files that are there already."""
        found = changes.signatures(view.reader, [message.id for message in messages])
        events = {message.id: self._files(view, message, found[message.id]) for message in messages}
        surplus = list(islice(self._rows, max(0, len(self._rows) - WATCHED))) if messages else []
        dates, yesterday = queries.dates_of(view.reader, surplus), clock.now() - clock.DAY
        for message_id in surplus:
            if dates.get(message_id, 0) < yesterday:  # A burst must not push out rows that are still changing.
                del self._rows[message_id]
                self._dirty.add(message_id)
        return events

    def compare(self, view: View, ids: list[int], also: Iterable[int] = ()) -> Iterator[Event]:
        """`also` are looked at even if their rows are as they were: a file arrives without a commit."""
        found = changes.signatures(view.reader, ids)
        differing = {message_id for message_id, now in found.items() if now != self._rows[message_id].signature}
        for message in view.load(sorted(differing.union(also))):
            before, now = self._rows[message.id].signature, found[message.id]
            if event := _update(view, message, before, now):
                yield event
            yield from self._files(view, message, now)

    def save(self, db: sqlite3.Connection) -> None:
        db.executemany("DELETE FROM watched WHERE message_id = ?", ((key,) for key in self._dirty - self._rows.keys()))
        rows = ((key, msgspec.json.encode(self._rows[key]).decode()) for key in self._dirty & self._rows.keys())
        db.executemany("INSERT OR REPLACE INTO watched VALUES (?, ?)", rows)
        self._dirty.clear()

    @property
    def is_dirty(self) -> bool:
        return bool(self._dirty)

    def _put(self, message_id: int, row: _Row) -> None:
        if self._rows.get(message_id) != row:
            self._rows[message_id] = row
            self._dirty.add(message_id)

    def _files(self, view: View, message: Message, signature: Signature) -> list[Event]:
        announced = self._rows[message.id].announced if message.id in self._rows else ()
        waiting = [file for file in message.shown_files if file.guid not in announced]
        arrived = [file.guid for file in waiting if is_on_disk(view, file)]
        awaits = len(arrived) < len(waiting) or (lacks_a_file(message) and not message.balloon)
        # A file that has not come within a day was offloaded. If it is fetched, its row changes too.
        is_recent = message.date > clock.now() - clock.DAY
        self._put(message.id, _Row(signature, (*announced, *arrived), awaits and is_recent))
        return [event_for(view, "media.available", message, media=guid) for guid in arrived]


def _delivery(bits: int) -> int:
    return next((bit for bit in (FAILED, DELIVERED, SENT) if bits & bit), 0)


def _update(view: View, message: Message, before: Signature, now: Signature) -> Event | None:
    (old_bits, old_edit, _), (bits, edit, _) = before, now
    changed = ["delivery_state"] if _delivery(old_bits) != _delivery(bits) else []
    changed += ["read_state"] if old_bits & READ != bits & READ else []
    if old_edit != edit:
        partly_unsent = message.unsent_parts and abs(message.edited_at - edit) > clock.SECOND
        if message.unsent_at:
            changed += ["unsent_at", "text", "parts", "attachments"]
        elif partly_unsent:
            changed += ["text", "parts", "attachments"]
        else:
            changed += ["edited_at", "text", "parts"]
    if not changed:
        return None
    reached = bits & ~old_bits if message.from_me else 0
    receipts = tuple(name for bit, name in ((DELIVERED, "delivered"), (READ, "read_receipt")) if reached & bit)
    date = (message.read_at if reached & READ else message.delivered_at if reached & DELIVERED else 0) or clock.now()
    return event_for(view, "message.updated", message, changed=tuple(changed), receipts=receipts, date=date)
