"""Webhooks, at least once: a rule's position moves only past what its endpoint has accepted."""

import hmac
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from imessage_hub import __version__
from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import HubError
from imessage_hub.core.files import file_lock, replace_file
from imessage_hub.core.grant import OWNER
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.journal import Event
from imessage_hub.feed.rules import RESERVED_HEADERS, Rule, load_rules
from imessage_hub.history import naming
from imessage_hub.history.archive import Archive

log = logging.getLogger(__name__)

_TIMEOUT = 5
_RETRY_WAITS = (1, 2, 4)
_AFTER_OUTAGE = 60
"""Seconds until another round is tried, unless a new event comes first."""


class _Position(Struct):
    seq: int
    delivered: dict[str, int] = {}
    """Notifications that went out ahead of `seq`, while an earlier one was still waiting."""


class _StateFile(Struct):
    version: int = 1
    journal: str = ""
    rules: dict[str, _Position] = {}
    last_seen_msg_id: int = 0
    updated_at_iso: str | None = None


class Webhook(Struct):
    """What a rule's URL receives: ids only. They work in the REST API wherever a GUID does."""

    event: str
    chat_id: int
    newest_msg_id: int
    count: int
    since_msg_id_hint: int
    occurred_at_iso: str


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
    attempts: int = 0

    def payload(self) -> bytes:
        occurred = clock.local_iso(self.date or clock.now()) or ""
        return msgspec.json.encode(
            Webhook(self.event, self.chat_id, self.highest, self.count, self.lowest - 1, occurred)
        )


def _rule_events(event: Event) -> Iterator[str]:
    if event.reaction:
        yield "reaction"
    elif not event.is_system:
        if event.kind == "message.created":
            yield "message_out" if event.from_me else "message_in"
        yield from event.receipts


class Webhooks:
    def __init__(self, archive: Archive, feed: Feed) -> None:
        self.archive = archive
        self.feed = feed
        self.endpoints: list[Endpoint] = []
        self.problems: list[str] = []
        self._path = archive.settings.watch_state_file
        self._lock = threading.Lock()
        self._saved = _StateFile()

    def start(self) -> None:
        settings = self.archive.settings
        rules, self.problems = load_rules(settings) if settings.watch_enabled or settings.watch_rules else ([], [])
        if rules and not settings.watch_enabled:
            rules, self.problems = [], ["WATCH_RULES is ignored until WATCH_ENABLED=true."]
        for problem in self.problems:
            log.warning("%s", problem)
        if rules:
            self.feed.start()
            threading.Thread(target=self._lead, args=(rules, self.feed.head), name="webhooks", daemon=True).start()

    def _lead(self, rules: list[tuple[str, Rule]], head: int) -> None:
        """Of two servers on one state, one sends."""
        journal = self.feed.journal
        with file_lock(journal.state.lock_path("webhooks")):
            stored = self._load()
            self._saved = _StateFile(journal=journal.identity(), last_seen_msg_id=stored.last_seen_msg_id)
            known = stored.rules if stored.journal == self._saved.journal else {}
            seen: Counter[str] = Counter()
            for place, rule in rules:
                seen[rule.webhook_url] += 1
                key = journal.state.keyed_hash("rule", f"{seen[rule.webhook_url]} {rule.webhook_url}".encode())[:24]
                self._saved.rules[key] = position = known.get(key, _Position(head))
                self.endpoints.append(Endpoint(self, place, rule, key, position))
            self.save(key, position, 0)
            threads = [
                threading.Thread(target=endpoint.run, name="webhook", daemon=True) for endpoint in self.endpoints
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

    def _load(self) -> _StateFile:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_StateFile)
        except FileNotFoundError:
            return _StateFile()
        except (OSError, msgspec.DecodeError):
            log.warning("%s is unreadable, so webhooks start from now.", self._path)
            return _StateFile()

    def save(self, key: str, position: _Position, row: int) -> None:
        with self._lock:
            self._saved.rules[key] = position
            self._saved.last_seen_msg_id = max(row, self._saved.last_seen_msg_id)
            self._saved.updated_at_iso = clock.local_iso(clock.now())
            try:
                replace_file(self._path, msgspec.json.encode(self._saved))
            except OSError as error:
                log.warning("Cannot write %s (%s); a restart may repeat webhooks.", self._path, error.strerror)


class Endpoint:
    """One rule, on its own thread, so that a slow endpoint delays no other."""

    def __init__(self, webhooks: Webhooks, place: str, rule: Rule, key: str, position: _Position) -> None:
        self.place = place
        self.rule = rule
        self.last_success = 0
        self.failure: str | None = None
        self.unresolved = dict.fromkeys(map(str, rule.chats), "")
        """Chats of the rule that name nothing yet, and why."""
        self.pending: dict[str, _Notification] = {}
        self._webhooks = webhooks
        self._feed = webhooks.feed
        self._key = key
        self._position = position
        self._read = min(position.seq, self._feed.head)
        self._delivered = dict(position.delivered)
        self._pins: set[str] = set()
        self._row = 0
        self._next_save = 0.0

    def run(self) -> None:
        import httpx2

        # No proxy from the environment, and no redirect: the secret headers go to this URL only.
        with httpx2.Client(timeout=_TIMEOUT, follow_redirects=False, trust_env=False) as self._client:
            with suppress(HubError):
                self._resolve()
            while not self._feed.stopping:
                try:
                    self._collect()
                except HubError:
                    time.sleep(1)  # the feed reports why; our position stays
                for name, notification in list(self.pending.items()):
                    if notification.due <= time.monotonic():
                        self._deliver(name, notification)
                self._save(now=False)
                due = min((notification.due - time.monotonic() for notification in self.pending.values()), default=5)
                self._feed.wait(self._read, max(0, min(due, 5)))

    def _resolve(self) -> None:
        with self._webhooks.archive.reading(OWNER) as view:
            for typed, reported in list(self.unresolved.items()):
                try:
                    self._pins.update(naming.pin(view, [typed]))
                    del self.unresolved[typed]
                except HubError as error:
                    self.unresolved[typed] = error.message
                    if not reported:
                        log.warning("%s: %s", self.place, error.message)

    def _collect(self) -> None:
        head = self._feed.head
        if head < self._read:
            log.warning("%s: the journal was replaced, so webhooks start from its beginning.", self.place)
            self._read, self._delivered = 0, {}
        while events := self._feed.after(self._read):
            if self.unresolved:
                self._resolve()
            for event in events:
                if event.concerns(self._pins):
                    for name in _rule_events(event):
                        if name in self.rule.events:
                            self._add(name, event)
            self._read, self._row = events[-1].seq, max(self._row, *(event.row for event in events))
        if self._read < head:
            log.warning("%s: events that were still to be delivered have expired.", self.place)
            self._read = head

    def _add(self, kind: str, event: Event) -> None:
        name = f"{event.chat_id} {kind}"
        if event.seq <= self._delivered.get(name, 0):
            return
        due = time.monotonic() + self.rule.debounce_ms / 1000
        entry = self.pending.setdefault(name, _Notification(kind, event.chat_id, event.seq, due, event.row))
        entry.lowest, entry.highest = min(entry.lowest, event.row), max(entry.highest, event.row)
        entry.last_seq, entry.count, entry.date = event.seq, entry.count + 1, max(entry.date, event.date)
        for parked in self.pending.values():
            if parked.attempts > len(_RETRY_WAITS):
                parked.due, parked.attempts = due, 0

    def _deliver(self, name: str, notification: _Notification) -> None:
        if not self._is_readable(notification.highest):
            notification.due = time.monotonic() + 0.25
            return
        self.failure = self._post(notification.payload())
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
        """Polls wait before a row that has no chat yet, and a receiver that is woken early would find nothing."""
        archive = self._webhooks.archive
        with suppress(HubError), archive.reading(OWNER) as view:
            return view.settled_up_to() >= min(row, queries.highest_id(view.reader))
        return True

    def _post(self, body: bytes) -> str | None:
        """What went wrong, if anything."""
        rule = self.rule
        headers = {"user-agent": f"imessage-mcp-server/{__version__}", "content-type": "application/json"}
        headers |= {
            name.lower(): str(value).strip()
            for name, value in rule.headers.items()
            if name.lower() not in RESERVED_HEADERS
        }
        try:
            if rule.secret:
                headers["x-signature-sha256"] = "sha256=" + hmac.new(rule.secret.encode(), body, "sha256").hexdigest()
            encoded = [
                (name.title().replace("Sha256", "SHA256").encode(), value.encode()) for name, value in headers.items()
            ]
            with self._client.stream("POST", rule.webhook_url, content=body, headers=encoded) as response:
                return None if response.is_success else f"HTTP {response.status_code}"
        except Exception as error:  # its text may quote the URL or a header
            return type(error).__name__

    def _save(self, *, now: bool) -> None:
        seq = min((notification.first_seq - 1 for notification in self.pending.values()), default=self._read)
        position = _Position(seq, {name: last for name, last in self._delivered.items() if last > seq})
        if position != self._position and (now or time.monotonic() > self._next_save):
            self._position, self._delivered, self._next_save = (
                position,
                dict(position.delivered),
                time.monotonic() + 5,
            )
            self._webhooks.save(self._key, position, self._row)
