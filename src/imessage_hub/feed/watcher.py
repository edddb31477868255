"""One pass over chat.db. Its events and its cursor are committed together, so each event exists exactly once."""

import time

import msgspec
from msgspec import Struct

from imessage_hub.apple import changes, queries
from imessage_hub.apple.chatdb import Anchor
from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.feed import news
from imessage_hub.feed.journal import Event, Journal
from imessage_hub.feed.updates import NEWEST, WATCHED, Watched
from imessage_hub.history.archive import LINK_PATIENCE, Archive, View

_GIVE_UP = clock.DAY
_MAX_WAITING = 5000
_BATCH = 1000
_NEWS_AFTER_RESET = 20
_FULL_COMPARE_SECONDS = 2
_BACKFILL_QUIET, _BACKFILL_LONGEST = 1.5, 60


class _Cursor(Struct):
    anchor: Anchor
    newest: int
    """The newest date seen so far that was not in the future."""
    waiting: dict[int, int] = {}
    """Rows without a chat or without content yet, and when each was first seen."""
    backfilled: set[int] = set()
    """Chats whose history grew, and that consumers have not been told about."""


class Watcher:
    """Only the holder of the feed's lock has one. After a failure, a new one reads what was committed."""

    def __init__(self, archive: Archive, journal: Journal) -> None:
        self._archive = archive
        self._state = journal.state
        stored = self._state.query("SELECT value FROM feed WHERE name = 'cursor'")
        self._saved: str = stored[0][0] if stored else ""
        self._cursor = msgspec.json.decode(self._saved, type=_Cursor) if stored else None
        self._watched = Watched(self._state)
        self._version: object = None
        self._compared: object = None
        self._next_full_compare = self._next_file_check = 0.0
        self._backfill_began = self._backfill_last = 0.0

    @property
    def has_timers(self) -> bool:
        """Whether a pass may come due without a commit."""
        cursor = self._cursor
        return self._compared != self._version or bool(cursor and (cursor.waiting or cursor.backfilled))

    def look(self) -> bool:
        """Makes a pass if anything calls for one. Returns whether it wrote events."""
        version, moment, cursor = self._archive.db.version(), time.monotonic(), self._cursor
        compare_all = version != self._compared and moment >= self._next_full_compare
        awaiting = self._watched.awaiting_files() if moment >= self._next_file_check else []
        if moment >= self._next_file_check:
            self._next_file_check = moment + 1
        patient = cursor and any(
            clock.now() - seen < (LINK_PATIENCE + 2) * clock.SECOND for seen in cursor.waiting.values()
        )
        if cursor and version == self._version and not (compare_all or awaiting or patient or cursor.backfilled):
            return False
        with self._archive.reading(OWNER) as view:
            if cursor is None or not cursor.anchor.holds(view.reader):
                events = self._start_over(view, cursor)
            else:
                ids = (
                    self._watched.ids(WATCHED if compare_all else NEWEST)
                    if compare_all or version != self._version
                    else awaiting
                )
                events = [
                    *self._watched.compare(view, ids, awaiting),
                    *self._new_rows(view, cursor),
                    *self._history(view, cursor),
                ]
        self._commit(events)
        self._version = version
        if compare_all:
            self._compared, self._next_full_compare = version, time.monotonic() + _FULL_COMPARE_SECONDS
        return bool(events)

    def _commit(self, events: list[Event]) -> None:
        encoded = msgspec.json.encode(self._cursor).decode()
        if events or encoded != self._saved or self._watched.is_dirty:
            with self._state.transaction(durable=False) as db:
                Journal.append(db, events)
                self._watched.save(db)
                db.execute("INSERT OR REPLACE INTO feed VALUES ('cursor', ?)", (encoded,))
            self._saved = encoded

    def _start_over(self, view: View, earlier: _Cursor | None) -> list[Event]:
        """A first start says nothing. A replaced database says so once, and then only what is plainly new."""
        reader = view.reader
        cursor = self._cursor = _Cursor(Anchor.at(reader), _newest_date(view))
        fresh = changes.newest_messages(reader, _NEWS_AFTER_RESET + 1, earlier.newest) if earlier else []
        fresh = (
            [row.id for row in view.load(fresh) if row.date <= cursor.newest] if len(fresh) <= _NEWS_AFTER_RESET else []
        )
        unlinked = queries.unlinked(reader, cursor.anchor.id - NEWEST)
        fresh += [row for row, date in unlinked if not news.is_backfill(date, cursor.newest)]
        self._watched.start_over(view, sorted(set(changes.newest_messages(reader, WATCHED)).difference(fresh)))
        cursor.waiting = dict.fromkeys(fresh, clock.now())
        return [Event("stream.reset"), *self._new_rows(view, cursor)] if earlier else []

    def _new_rows(self, view: View, cursor: _Cursor) -> list[Event]:
        now = clock.now()
        for row, date, chat in changes.rows_above(view.reader, cursor.anchor.id):
            if not news.is_backfill(date, cursor.newest):
                cursor.waiting[row] = now
                continue
            self._backfill_last = time.monotonic()
            self._backfill_began = self._backfill_began if cursor.backfilled else self._backfill_last
            cursor.backfilled.add(chat or 0)
        cursor.anchor, cursor.newest = Anchor.at(view.reader), max(cursor.newest, _newest_date(view))

        events: list[Event] = []
        ids = sorted(cursor.waiting)
        for start in range(0, len(ids), _BATCH):
            events += self._announce(view, cursor.waiting, ids[start : start + _BATCH])
        kept = [entry for entry in cursor.waiting.items() if now - entry[1] < _GIVE_UP]
        cursor.waiting = dict(kept[-_MAX_WAITING:])
        return events

    def _announce(self, view: View, waiting: dict[int, int], ids: list[int]) -> list[Event]:
        now = clock.now()
        messages = view.load(ids)
        unlinked = set(ids).difference(message.id for message in messages)
        young = [row for row in unlinked if now - waiting[row] < LINK_PATIENCE * clock.SECOND]
        announced = []
        for message in messages:
            may_come = any(message.id - 5 < row < message.id for row in young)
            verdict = news.judge(view, message, now - waiting[message.id], earlier_row_may_come=may_come)
            if verdict != "wait":
                del waiting[message.id]
            if verdict == "announce":
                announced.append(message)
        files = self._watched.add(view, [message for message in announced if not message.reaction])
        return [
            event for message in announced for event in (news.announcement(view, message), *files.get(message.id, ()))
        ]

    def _history(self, view: View, cursor: _Cursor) -> list[Event]:
        """iCloud writes old messages in many commits. They are one event, once it pauses."""
        moment = time.monotonic()
        busy = moment - self._backfill_last < _BACKFILL_QUIET and moment - self._backfill_began < _BACKFILL_LONGEST
        if busy or not cursor.backfilled:
            return []
        pins = {pin for chat in view.chats(cursor.backfilled) for pin in view.directory.pins_of(chat.id)}
        cursor.backfilled = set()
        return [Event("history.changed", pins=tuple(sorted(pins)))]


def _newest_date(view: View) -> int:
    return changes.newest_date(view.reader, clock.now() + clock.MINUTE)
