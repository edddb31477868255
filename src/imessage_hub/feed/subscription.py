"""One subscriber's place in the journal, and the rules for when it cannot simply read on."""

import re
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from imessage_hub.core.grant import Grant
from imessage_hub.feed.journal import Event

if TYPE_CHECKING:
    from imessage_hub.feed.feed import Feed


class Gap(Struct):
    """Events are missing, so whatever the subscriber has cached must be read again."""

    reason: Literal["replay_unavailable", "database_changed", "observer_failed"]
    message: str
    resume_after: str | None


class Subscription:
    """It is only a number, so a slow subscriber costs no memory. It ends at its first gap."""

    def __init__(self, feed: "Feed", grant: Grant, last_id: str | None, only: Iterable[str] | None = None) -> None:
        """Without the id of the last event seen, it starts now. `only` narrows it to those chats' pins."""
        feed.start()
        self.gap: Gap | None = None
        self.seq = feed.head
        self._feed = feed
        self._grant = grant
        self._only = only
        self._journal = feed.journal.identity()
        if last_id:
            known = re.fullmatch(rf"{self._journal}:([0-9]{{1,18}})", last_id.strip())
            if known and feed.journal.reaches_back_to(int(known[1])):
                self.seq = int(known[1])
                feed.wait(self.seq - 1, 1)  # another process may have written it a moment before we read it
            else:
                self.gap = Gap("replay_unavailable", "That event is not in the journal.", None)

    @property
    def position(self) -> str:
        return self.id_of(self.seq)

    def id_of(self, seq: int) -> str:
        return f"{self._journal}:{seq}"

    def take(self, following: Iterable[Event]) -> list[Event]:
        """Moves over the journal's next events, and returns those that the grant lets it see."""
        if self._feed.problem or self._feed.head < self.seq:
            self.gap = Gap("observer_failed", "Watching Messages failed.", self.position)
            return []
        visible = []
        for event in following:
            if event.seq != self.seq + 1:
                self.seq = event.seq - 1
                self.gap = Gap("replay_unavailable", "Events have expired.", self.position)
                break
            self.seq = event.seq
            if event.kind == "stream.reset":
                self.gap = Gap("database_changed", "The Messages database was replaced.", self.position)
                break
            if event.concerns(self._grant.chats) and event.concerns(self._only):
                visible.append(event)
        return visible

    def wait(self, seconds: float) -> list[Event]:
        """Until there are events, or a gap, or the time is up."""
        deadline = time.monotonic() + seconds
        while not self.gap:
            visible = self.take(self._feed.after(self.seq))
            if visible or self.gap or self._feed.stopping or time.monotonic() >= deadline:
                return visible
            self._feed.wait(self.seq, deadline - time.monotonic())
        return []
