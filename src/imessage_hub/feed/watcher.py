"""One pass over chat.db. Its events and its cursor are committed together, so each event exists exactly once."""

import time

import msgspec
from msgspec import Struct

from imessage_hub.apple import changes, queries
from imessage_hub.apple.chatdb import Anchor
from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.feed import news
from imessage_hub.feed.horizon import Horizon, news_among
from imessage_hub.feed.journal import Event, Journal
from imessage_hub.feed.updates import NEWEST, WATCHED, Watched
from imessage_hub.history.archive import LINK_PATIENCE, Archive, View

_DORMANT_AFTER = clock.HOUR
"""A row that has waited so long is looked at only with each full comparison. None is ever given up."""
_BATCH = 1000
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
        self._journal = journal
        self._state = journal.state
        stored = self._state.query("SELECT value FROM feed WHERE name = 'cursor'")
        self._saved: str = stored[0][0] if stored else ""
        self._cursor = msgspec.json.decode(self._saved, type=_Cursor) if stored else None
        self._saved_horizon = Horizon.stored(self._state)
        # An older state has a cursor but no horizon, so the horizon is made from how far that cursor had come.
        reached = Horizon(self._cursor.newest - clock.DAY, self._cursor.anchor.id) if self._cursor else None
        self._horizon = self._saved_horizon or reached or Horizon(clock.FOREVER, 0)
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
        awaiting: list[int] = []
        if moment >= self._next_file_check:
            awaiting, self._next_file_check = self._watched.awaiting_files(), moment + 1
        first_seen = cursor.waiting.values() if cursor else ()
        has_young_rows = any(abs(clock.now() - seen) < (LINK_PATIENCE + 2) * clock.SECOND for seen in first_seen)
        if cursor and version == self._version and not (compare_all or awaiting or has_young_rows or cursor.backfilled):
            return False
        with self._archive.reading(OWNER) as view:
            if cursor is None:
                events = self._begin(view)
            elif not cursor.anchor.holds(view.reader):
                events = self._after_replacement(view, cursor)
            else:
                ids = awaiting
                if compare_all or version != self._version:
                    ids = self._watched.ids(None if compare_all else NEWEST)
                events = [
                    *self._watched.compare(view, ids, awaiting),
                    *self._new_rows(view, cursor, dormant_too=compare_all),
                    *self._history(view, cursor),
                ]
        self._commit(events)
        self._version = version
        if compare_all:
            self._compared, self._next_full_compare = version, time.monotonic() + _FULL_COMPARE_SECONDS
        return bool(events)

    def _commit(self, events: list[Event]) -> None:
        encoded = msgspec.json.encode(self._cursor).decode()
        if events or encoded != self._saved or self._watched.is_dirty or self._horizon != self._saved_horizon:
            with self._state.transaction(durable=False) as db:
                Journal.append(db, events)
                self._watched.save(db)
                self._horizon.save(db, replace=True)
                db.execute("INSERT OR REPLACE INTO feed VALUES ('cursor', ?)", (encoded,))
            self._saved, self._saved_horizon = encoded, self._horizon

    def _begin(self, view: View) -> list[Event]:
        """A first start makes no events, but remembers the rows that Messages has not finished writing."""
        anchor, newest = Anchor.at(view.reader), _newest_date(view)
        first = Horizon.first(view, anchor.id)
        self._horizon = Horizon(min(first.date, self._horizon.date), first.row)  # `news_after` may have set one.
        recent = queries.dated_after(view.reader, newest - clock.HOUR)
        unlinked = queries.unlinked(view.reader, min(recent, default=anchor.id + 1) - 1)
        self._start_over(view, [row for row, date in unlinked if date > newest - clock.HOUR])
        return []

    def _after_replacement(self, view: View, earlier: _Cursor) -> list[Event]:
        """Announces one reset, and then the messages that the old database did not have."""
        anchor = Anchor.at(view.reader, earlier.anchor.id)
        if (anchor.id, anchor.guid) == (earlier.anchor.id, earlier.anchor.guid):
            updates = list(self._watched.compare(view, self._watched.ids(None)))
            return [Event("stream.reset", same_ids=True), *updates, *self._new_rows(view, earlier, dormant_too=True)]
        # Messages may download everything again under new ids, and what was announced once is history now.
        reached = Horizon(max(self._horizon.date, earlier.newest), queries.highest_id(view.reader))
        self._horizon = reached if reached == reached.by_the_clock() else Horizon(clock.now(), reached.row)
        later, announced = queries.dated_after(view.reader, reached.by_the_clock().date), self._journal.announced()
        known = {*queries.ids_by_guid(view.reader, announced, None).values()}
        known.update(row for _, row in queries.scheduled(view.reader))
        cursor = self._start_over(view, [row for row in later if row not in known])
        return [Event("stream.reset"), *self._new_rows(view, cursor, dormant_too=True)]

    def _start_over(self, view: View, fresh: list[int]) -> _Cursor:
        self._watched.start_over(view, sorted(set(changes.newest_messages(view.reader, WATCHED)).difference(fresh)))
        self._cursor = _Cursor(Anchor.at(view.reader), _newest_date(view), dict.fromkeys(fresh, clock.now()))
        return self._cursor

    def _new_rows(self, view: View, cursor: _Cursor, *, dormant_too: bool) -> list[Event]:
        now, horizon = clock.now(), self._horizon.by_the_clock()
        for row, date, chat in changes.rows_above(view.reader, cursor.anchor.id):
            if horizon.date < date < now + clock.MINUTE:
                self._horizon = horizon  # This message confirms the clock, so a horizon moved back by it is kept.
            if chat is None or horizon.admits(row, date):
                cursor.waiting[row] = now
            else:
                self._note_history(cursor, chat)
        seen_before = cursor.newest if cursor.newest <= now + clock.MINUTE else 0
        cursor.anchor, cursor.newest = Anchor.at(view.reader), max(seen_before, _newest_date(view))

        events: list[Event] = []
        ids = sorted(row for row, seen in cursor.waiting.items() if dormant_too or now - seen < _DORMANT_AFTER)
        for start in range(0, len(ids), _BATCH):
            events += self._announce(view, cursor, horizon, ids[start : start + _BATCH])
        return events

    def _note_history(self, cursor: _Cursor, chat: int) -> None:
        self._backfill_last = time.monotonic()
        self._backfill_began = self._backfill_began if cursor.backfilled else self._backfill_last
        cursor.backfilled.add(chat)

    def _announce(self, view: View, cursor: _Cursor, horizon: Horizon, ids: list[int]) -> list[Event]:
        now, waiting = clock.now(), cursor.waiting
        loaded = view.load(ids)
        absent = set(ids).difference(message.id for message in loaded)
        unlinked = queries.dates_of(view.reader, absent).keys()
        for deleted in absent - unlinked:
            del waiting[deleted]
        young = {row for row in unlinked if abs(now - waiting[row]) < LINK_PATIENCE * clock.SECOND}
        messages = news_among(view, horizon, loaded, waiting)
        is_news = {message.id for message in messages}
        for message in loaded:
            if message.id not in is_news:
                del waiting[message.id]
                self._note_history(cursor, message.chat.id)
        announced = []
        for message in messages:
            may_come = not young.isdisjoint(range(message.id - 4, message.id))
            verdict = news.judge(view, message, abs(now - waiting[message.id]), earlier_row_may_come=may_come)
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
