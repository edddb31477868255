"""One running webhook rule, at least once: its position moves only past what its URL has accepted."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha256

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import HubError, Unavailable
from imessage_hub.core.grant import OWNER
from imessage_hub.core.text import quoted
from imessage_hub.feed.delivery import Webhook, post
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.following import Followed
from imessage_hub.feed.journal import Event
from imessage_hub.feed.positions import Position, Positions
from imessage_hub.feed.rules import EVERY_CHAT, Rule
from imessage_hub.history import naming
from imessage_hub.history.archive import Archive, View

log = logging.getLogger(__name__)

_RETRY_WAITS = (1, 2, 4)
_AFTER_OUTAGE = 60
"""Seconds until another round is tried, unless a new event comes first."""
_RESET = "reset"


class _Notification(Struct):
    event: str
    chat_id: int
    first_seq: int
    due: float
    lowest: int
    highest: int = 0
    last_seq: int = 0
    count: int = 0
    date: int = 0
    late: bool = False
    attempts: int = 0

    def payload(self) -> Webhook:
        occurred = clock.local_iso(self.date or clock.now()) or ""
        return Webhook(self.event, self.chat_id, self.highest, self.count, self.lowest - 1, occurred, self.late)


def _rule_events(event: Event) -> Iterator[str]:
    if event.reaction:
        yield "reaction"
    elif not event.is_system:
        if event.kind == "message.created":
            yield "message_out" if event.from_me else "message_in"
        yield from event.receipts


class Endpoint:
    """It has its own thread, so that a slow URL delays no other rule."""

    def __init__(self, archive: Archive, feed: Feed, positions: Positions, key: str, place: str, rule: Rule) -> None:
        self.key = key
        self.place = place
        self.rule = rule
        self.last_success = 0
        self.failure: str | None = None
        self.unresolved: dict[str, str] = {}
        """Chats of the rule that name nothing yet, and why."""
        self.pending: dict[str, _Notification] = {}
        self._archive = archive
        self._feed = feed
        self._positions = positions
        self._saved = position = positions[key]
        self._read = min(position.seq, feed.head)  # A power cut or a restore can shorten the journal.
        # `Position` says what each of these means.
        self._began = position.seq if position.began is None else position.began
        self._held = position.held
        self._delivered = {name: seq for name, seq in position.delivered.items() if seq <= feed.head}
        self.followed = dict(position.followed)
        self._matching = position.matching
        self._row = 0
        self._next_save = 0.0
        self._retired = False
        if position.owes_reset or position.seq > feed.head:
            self._reset()
        with suppress(HubError):
            self._resolve()  # Before the thread starts, so that a rule that counts as loaded has its chats.
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)
        self._thread.start()

    def retire(self) -> None:
        self._retired = True
        self._feed.announce()

    def join(self) -> None:
        self._thread.join()

    def _has_ended(self) -> bool:
        return self._retired or self._feed.stopping

    def _run(self) -> None:
        while not self._has_ended():
            try:
                self._collect()
            except HubError:
                time.sleep(1)  # The feed reports why, and the position stays.
            for name, notification in list(self.pending.items()):
                if notification.due <= time.monotonic() and not self._has_ended():
                    self._deliver(name, notification)
            self._save(now=False)
            due = min((notification.due - time.monotonic() for notification in self.pending.values()), default=5)
            self._feed.wait(self._read, max(0, min(due, 5)), unless=self._has_ended)
        if self._retired:
            self._save(now=True)

    def _resolve(self) -> None:
        """Looks up new names, and queues the past events of chats that the rule has only now come to match."""
        names, followed = tuple(dict.fromkeys(map(str, self.rule.chats))), dict(self.followed)
        with self._archive.reading(OWNER) as view:
            reasons = {name: why for name in names if name != EVERY_CHAT and (why := _follow(view, name, followed))}
        for name in reasons.keys() - self.unresolved.keys():
            log.warning("%s: %s", self.place, reasons[name])
        matching = tuple(name for name in names if name not in reasons)
        kept = [name for name in matching if name in self._matching]
        if (known := _pins(kept, self.followed)) is not None:
            grown = {pin for name in kept for pin in followed[name].pins}
            owed = self._missed(self._began, grown, known) if grown - known else []
            if self._held is not None and len(kept) < len(matching):
                owed += self._missed(self._held, _pins(matching, followed), grown)
                if self._held < self._read and not self._feed.journal.reaches_back_to(self._held):
                    self._reset()
            for event in owed:
                self._gather(event)
        held = (self._floor() if self._held is None else self._held) if reasons else None
        changed = (followed, matching, held) != (self.followed, self._matching, self._held)
        self.followed, self._matching, self._held, self.unresolved = followed, matching, held, reasons
        if changed:
            self._save(now=True)

    def _missed(self, seq: int, pins: set[str] | None, known: set[str]) -> list[Event]:
        """The events that were passed over since `seq`, and that only the new pins concern."""
        missed: list[Event] = []
        while seq < self._read and (events := self._feed.journal.after(seq)):
            passed = [event for event in events if event.seq <= self._read]
            missed += [event for event in passed if event.concerns(pins) and not event.concerns(known)]
            seq = events[-1].seq
        return missed

    def _collect(self) -> None:
        head = self._feed.head
        if head < self._read:
            log.warning("%s: the journal was replaced, so webhooks start from its beginning.", self.place)
            self._read, self._began, self._held, self._delivered = 0, 0, None, {}
            self.pending.clear()
            self._reset()
        while True:
            events = self._feed.after(self._read)
            self._resolve()  # After the events were fetched, so that it knows every chat that they name.
            reached = events[0].seq - 1 if events else head
            if self._read < reached:
                log.warning("%s: events that were still to be delivered have expired.", self.place)
                self._read = reached
                self._reset()
            if not events:
                return
            pins = _pins(self._matching, self.followed)
            for event in events:
                if event.kind == "stream.reset" and not event.same_ids:
                    self.pending.clear()  # Their ids now belong to other messages.
                    self._reset()
                elif event.concerns(pins):
                    self._gather(event)
            self._read, self._row = events[-1].seq, max(self._row, *(event.row for event in events))
            if self._read >= head:
                return

    def _reset(self) -> None:
        """Tells the receiver to read again, because some events cannot be delivered."""
        self.pending.setdefault(_RESET, _Notification(_RESET, 0, self._read + 1, time.monotonic(), 1))

    def _gather(self, event: Event) -> None:
        for kind in _rule_events(event):
            name = f"{event.chat_id} {kind}"
            if kind not in self.rule.events or event.seq <= self._delivered.get(name, 0):
                continue
            due = time.monotonic() + self.rule.debounce_ms / 1000
            entry = self.pending.setdefault(name, _Notification(kind, event.chat_id, event.seq, due, event.row))
            entry.late = event.late and (entry.late or not entry.count)
            entry.lowest, entry.highest = min(entry.lowest, event.row), max(entry.highest, event.row)
            entry.first_seq, entry.last_seq = min(entry.first_seq, event.seq), max(entry.last_seq, event.seq)
            entry.count, entry.date = entry.count + 1, max(entry.date, event.date)
            for parked in self.pending.values():
                if parked.attempts > len(_RETRY_WAITS):
                    parked.due, parked.attempts = due, 0

    def _deliver(self, name: str, notification: _Notification) -> None:
        if not self._is_readable(notification.highest):
            notification.due = time.monotonic() + 0.25
            return
        # A retry keeps its id unless it has come to cover more, so that a receiver can drop repeats.
        span = f"{self._positions.journal} {self.key} {name} {notification.first_seq} {notification.last_seq}"
        self.failure = post(self.rule, f"msg_{sha256(span.encode()).hexdigest()[:32]}", notification.payload())
        if self.failure is None:
            self.last_success = clock.now()
            self._delivered[name] = self.pending.pop(name).last_seq
            self._save(now=True)
            return
        retries = notification.attempts < len(_RETRY_WAITS)
        notification.due = time.monotonic() + (_RETRY_WAITS[notification.attempts] if retries else _AFTER_OUTAGE)
        notification.attempts += 1
        if notification.attempts == len(_RETRY_WAITS) + 1:
            log.warning(
                "%s: delivery to %s failed (%s). It is kept for later.", self.place, self.rule.host, self.failure
            )

    def _is_readable(self, row: int) -> bool:
        """A read stops before a row that has no chat yet, so a receiver that is told too early would find nothing."""
        with suppress(HubError), self._archive.reading(OWNER) as view:
            return view.settled_up_to() >= min(row, queries.highest_id(view.reader))
        return True

    def _floor(self) -> int:
        """The last event up to which nothing waits to be delivered. A restart reads on from there."""
        return min((one.first_seq - 1 for one in self.pending.values() if one.event != _RESET), default=self._read)

    def _save(self, *, now: bool) -> None:
        position = Position(
            self._floor(),
            dict(self._delivered),
            self._began,
            self._held,
            self.followed,
            self._matching,
            _RESET in self.pending,
        )
        if position != self._saved and (now or time.monotonic() > self._next_save):
            self._saved, self._next_save = position, time.monotonic() + 5
            self._positions.save(self.key, position, self._row)


def _pins(names: Collection[str], followed: dict[str, Followed]) -> set[str] | None:
    """The GUIDs and addresses that these names follow, or None for every chat."""
    return None if EVERY_CHAT in names else {pin for name in names for pin in followed[name].pins}


def _follow(view: View, name: str, followed: dict[str, Followed]) -> str | None:
    """Brings one name's entry up to date. Returns why it matches nothing, if it does not."""
    try:
        entry = followed.get(name) or Followed(naming.pin(view, [name]))
    except Unavailable:
        raise
    except HubError as error:
        return error.message
    directory = view.directory
    followed[name] = entry = directory.remember(entry, lambda: entry.updated(directory))
    return None if directory.pinned_rows(entry.pins) else f"{quoted(name[:200])} has no conversation at present."
