"""Works out the figures from the rows that the caller may see."""

from collections.abc import Collection, Iterable

import numpy as np

from imessage_hub.apple import countable
from imessage_hub.core import clock
from imessage_hub.core.addresses import is_machine
from imessage_hub.core.model import Chat
from imessage_hub.history.archive import View
from imessage_hub.history.clipping import clipped
from imessage_hub.history.statistics.columns import Array, Columns, Table
from imessage_hub.history.statistics.local_time import day_of, local_hours
from imessage_hub.history.statistics.model import Favourites, Partner, Said, Sides, Statistics, Streak

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_PEOPLE, _OTHERS, _LONGEST_TEXT = 10, 5, 120
_SILENCE = 8 * clock.HOUR
_QUIET_AFTER, _QUIET_LEAST_EACH_WAY = 90 * clock.DAY, 10
_GROUP, _PERSON, _MACHINE = range(3)


def statistics(
    view: View, table: Table, chats: Collection[int] | None, start: int | None, end: int | None
) -> Statistics:
    ids = table.chats.values[:]
    conversation_of, kinds = _conversations(view, table, ids, chats)
    wanted = conversation_of < len(kinds)
    rows, marks = (columns.between(start, end).in_chats(wanted) for columns in (table.messages, table.marks))
    sent = int(np.count_nonzero(rows.mine))
    tapbacks, emoji = (_favourites(table, marks, kind) for kind in (countable.TAPBACK, countable.MESSAGE))
    found = Statistics(sent, len(rows.id) - sent, tapbacks, emoji)
    if not len(rows.id):
        return found
    hours, undated = local_hours(rows.date), int(rows.date.searchsorted(1))
    _add_calendar(found, hours[undated:])
    found.first_message, found.last_message = (
        _said(view, int(rows.id[at]), ids[rows.chat[at]]) for at in (min(undated, len(hours) - 1), -1)
    )
    threads = _Threads(view, ids, rows, conversation_of.take(rows.chat), hours // 24)
    kinds = kinds[threads.numbers]
    found.conversations = len(kinds)
    found.top_people = threads.busiest(kinds == _PERSON, _PEOPLE)
    found.top_groups = threads.busiest(kinds == _GROUP, _OTHERS)
    is_quiet = threads.date[threads.last] < min(clock.now(), clock.FOREVER if end is None else end) - _QUIET_AFTER
    was_close = np.minimum(threads.sent, threads.sizes - threads.sent) >= _QUIET_LEAST_EACH_WAY
    found.gone_quiet = threads.busiest((kinds == _PERSON) & is_quiet & was_close, _OTHERS)
    takes_turns = (kinds == _PERSON) | (chats is not None)
    found.started, found.median_reply_seconds = threads.turns(takes_turns)
    found.longest_streak, found.current_streak = threads.streaks(takes_turns)
    return found


def _conversations(view: View, table: Table, ids: list[int], chats: Collection[int] | None) -> tuple[Array, Array]:
    """For each chat's number, that of its conversation; and each conversation's kind.

    This applies the grant: a chat that is not to be counted gets a number beyond the last conversation's."""

    def work_out() -> tuple[Array, Array]:
        directory, tables = view.directory, view.directory.tables
        counted = (chat for chat in (view.chat_ids() if chats is None else chats) if view.sees(chat))
        firsts = {chat: directory.conversation(chat)[0] for chat in tables.chats.keys() & set(counted)}
        numbers = {first: number for number, first in enumerate(sorted({*firsts.values()}))}
        rows = (tables.chats[first] for first in numbers)
        kinds = [
            _GROUP if tables.is_group(row) else _MACHINE if is_machine(tables.peer_of(row)) else _PERSON for row in rows
        ]
        of_chat = [numbers[firsts[chat]] if chat in firsts else len(numbers) for chat in ids]
        return np.array(of_chat, np.min_scalar_type(len(numbers))), np.array(kinds)

    if chats is not None or view.scope is not None:
        return work_out()
    return view.directory.remember((table.chats, len(ids)), work_out)


def _favourites(table: Table, marks: Columns, kind: int) -> Favourites:
    symbols = table.symbols.values

    def side(which: Array) -> tuple[int, dict[str, int]]:
        counts = enumerate(np.bincount(marks.symbol[which]).tolist())
        used = sorted((-count, symbols[one][1]) for one, count in counts if count and symbols[one][0] == kind)
        return -sum(count for count, _ in used), {name: -count for count, name in used[:_OTHERS]}

    (sent, top_sent), (received, top_received) = side(marks.mine), side(~marks.mine)
    return Favourites(sent, received, top_sent, top_received)


def _add_calendar(found: Statistics, hours: Array) -> None:
    weeks = int(hours.max(initial=0)) // 168 + 1
    counts = np.bincount(hours, minlength=168 * weeks).reshape(-1, 24)
    by_day = counts.sum(axis=1)
    found.by_hour = counts.sum(axis=0).tolist()
    found.by_weekday = dict(zip(_WEEKDAYS, by_day.reshape(-1, 7).sum(axis=0).tolist(), strict=True))
    days = np.flatnonzero(by_day)
    months, starts = np.unique(day_of(days).astype("datetime64[M]"), return_index=True)
    found.by_month = dict(zip(map(str, months), np.add.reduceat(by_day[days], starts).tolist(), strict=True))
    for month, count in found.by_month.items():
        found.by_year[month[:4]] = found.by_year.get(month[:4], 0) + count


def _said(view: View, row: int, chat: int) -> Said | None:
    for message in view.load([row], [chat]):
        text = message.text or message.transcript
        about = (message.chat.title, clock.local_iso(message.date), message.from_me, message.sender)
        return Said(row, chat, *about, text and clipped(text, _LONGEST_TEXT))
    return None


def _starts(differs: Array) -> Array:
    """Where each run starts, given for each row but the first whether it differs from the one before."""
    return np.flatnonzero(np.r_[True, differs])


class _Threads:
    """The messages in order of conversation, and within each in order of date."""

    def __init__(self, view: View, ids: list[int], rows: Columns, conversation: Array, days: Array) -> None:
        order = conversation.argsort(kind="stable")
        self._view = view
        self.date, self.mine, self.day = rows.date.take(order), rows.mine.take(order), days.take(order)
        conversation = conversation.take(order)
        self.first = _starts(conversation[1:] != conversation[:-1])
        self.numbers = conversation[self.first]
        self.sizes = np.diff(self.first, append=len(order))
        self.last = self.first + self.sizes - 1
        self._live = [ids[number] for number in rows.chat[order[self.last]].tolist()]
        self.sent = np.add.reduceat(self.mine, self.first, dtype=np.int32)

    def _named(self, threads: Iterable[int]) -> Iterable[tuple[int, Chat]]:
        """Each by the row of its newest message."""
        return ((one, chat) for one in threads if (chat := self._view.chat(self._live[one])))

    def busiest(self, among: Array, most: int) -> list[Partner]:
        threads = np.flatnonzero(among)
        found = []
        for one, chat in self._named(threads[np.argsort(-self.sizes[threads], kind="stable")[:most]]):
            sent, at = int(self.sent[one]), clock.local_iso(int(self.date[self.last[one]]))
            found.append(Partner(chat.id, chat.title, sent, int(self.sizes[one]) - sent, at and at[:10]))
        return found

    def turns(self, among: Array) -> tuple[Sides, Sides]:
        """Who wrote first after a silence, and how soon each side answered otherwise."""
        gaps, counted, mine = np.diff(self.date), among.repeat(self.sizes), self.mine
        opens = np.r_[True, gaps >= _SILENCE]
        opens[self.first] = True
        answers = (counted & ~opens)[1:] & (mine[1:] != mine[:-1])
        opens &= counted
        started = (int(np.count_nonzero(opens & side)) for side in (mine, ~mine))
        return Sides(*started), Sides(*(_median(gaps.compress(answers & side)) for side in (mine[1:], ~mine[1:])))

    def streaks(self, among: Array) -> tuple[Streak | None, Streak | None]:
        """The longest, and the longest that reaches yesterday or today. Of equals, the one that ended last."""
        breaks = np.diff(self.day) > 1
        breaks[self.first[1:] - 1] = True
        starts = _starts(breaks)
        thread = self.first.searchsorted(starts, "right") - 1
        ends = np.r_[starts[1:], len(self.day)] - 1
        first, last = self.day[starts], self.day[ends]
        score = ((last - first + 1).astype(np.int64) << 20 | last) * (among[thread] & (self.date[starts] > 0))

        def best(scores: Array) -> Streak | None:
            run = scores.argmax()
            for _, chat in self._named([thread[run]] if scores[run] else []):
                days = int(last[run] - first[run]) + 1
                return Streak(chat.id, chat.title, days, str(day_of(first[run])), str(day_of(last[run])))
            return None

        today = local_hours(np.array([clock.now()]))[0] // 24
        return best(score), best(score * ((last >= today - 1) & (first <= today)))


def _median(gaps: Array) -> int | None:
    """In whole seconds. Of two middle values, the lower."""
    if not len(gaps):
        return None
    gaps.partition(middle := (len(gaps) - 1) // 2)
    return int(gaps[middle]) // clock.SECOND
