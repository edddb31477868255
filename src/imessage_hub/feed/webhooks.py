"""Keeps one endpoint running for each webhook rule, as the rules change."""

import logging
import threading
import time
from contextlib import ExitStack, suppress

from imessage_hub.core.errors import HubError
from imessage_hub.core.files import file_lock
from imessage_hub.feed.endpoint import Endpoint
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.positions import Positions
from imessage_hub.feed.rules import Rule, load_rules
from imessage_hub.history.archive import Archive

log = logging.getLogger(__name__)

_RELOAD_SECONDS = 0.5


class Webhooks:
    def __init__(self, archive: Archive, feed: Feed) -> None:
        self.endpoints: list[Endpoint] = []
        self.problems: list[str] = []
        self._archive = archive
        self._feed = feed
        self._is_started = False
        self._lock = threading.RLock()
        self._leadership = ExitStack()
        self._positions: Positions | None = None
        self._loaded: object = [], []

    def start(self) -> None:
        settings = self._archive.settings
        if settings.watch_enabled:
            self._is_started = True
            self.reload()
            threading.Thread(target=self._keep_up, name="webhooks", daemon=True).start()
        elif settings.watch_rules:
            self._report(["WATCH_RULES is ignored until WATCH_ENABLED=true."])

    def _keep_up(self) -> None:
        while not self._feed.stopping:
            time.sleep(_RELOAD_SECONDS)
            self.reload()
        with self._lock, self._leadership:
            for endpoint in self.endpoints:
                endpoint.join()

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self.problems:
                log.warning("%s", problem)
        self.problems = problems

    def reload(self) -> None:
        """Rules that did not change run on undisturbed."""
        with self._lock:
            if not self._is_started or self._feed.stopping:
                return
            rules, problems = loaded = load_rules(self._archive.settings)
            self._report(problems)
            with suppress(HubError, OSError):  # The feed reports a state that is unusable, and this is tried again.
                if loaded != self._loaded and (positions := self._lead()):
                    self._feed.start()
                    self._run(positions, rules, problems)
                    self._loaded = loaded

    def _lead(self) -> Positions | None:
        """None if another process holds the webhooks' lock, so that two servers never both deliver."""
        if self._positions is None:
            with ExitStack() as attempt:
                journal = self._feed.journal
                if attempt.enter_context(file_lock(journal.state.lock_path("webhooks"), wait=False)) is not None:
                    self._positions = Positions(self._archive.settings.watch_state_file, journal)
                    self._leadership = attempt.pop_all()
        return self._positions

    def _run(self, positions: Positions, rules: list[tuple[str, Rule]], problems: list[str]) -> None:
        head, wanted = self._feed.head, [rule for _, rule in rules]
        self._retire([endpoint for endpoint in self.endpoints if endpoint.rule not in wanted])
        keys = positions.assign(wanted, problems, head)
        assigned = dict(zip(keys, wanted, strict=True))
        self._retire([endpoint for endpoint in self.endpoints if assigned.get(endpoint.key) != endpoint.rule])
        running, endpoints = {endpoint.key: endpoint for endpoint in self.endpoints}, []
        for key, (place, rule) in zip(keys, rules, strict=True):
            endpoints.append(running.get(key) or Endpoint(self._archive, self._feed, positions, key, place, rule))
            endpoints[-1].place = place
        self.endpoints = endpoints

    def _retire(self, endpoints: list[Endpoint]) -> None:
        """Waits for a delivery that is under way, so that the position which it leaves is final."""
        for endpoint in endpoints:
            endpoint.retire()
        for endpoint in endpoints:
            endpoint.join()
        self.endpoints = [endpoint for endpoint in self.endpoints if endpoint not in endpoints]

    def forget(self, rule: Rule) -> None:
        """For a rule that was removed on purpose. If it is added again, it starts afresh."""
        with self._lock:
            self.reload()
            if positions := self._lead():
                positions.forget(rule, unless=[endpoint.key for endpoint in self.endpoints])
            if not self._is_started:
                self._leadership.close()
                self._positions = None
