"""The checks around every step: the owner is not using the Mac, and the window still shows the right chat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from imessage_hub.macos.window.desktop import Desktop, Unanswered
from imessage_hub.macos.window.job import Job
from imessage_hub.macos.window.screen import Doubt, Screen

MOVED = "The Messages window changed midway, so nothing was done."
REDUCED = (
    "Messages shows the reduced layout that it can have after a restart, in which its messages offer no actions. "
    "Click a conversation in Messages, and try again."
)
_STILL_SECONDS = 1


@contextmanager
def on_refusal(undo: Callable[[], None]) -> Iterator[None]:
    """If the steps inside stop midway, `undo` tries to leave the window as it was found."""
    try:
        yield
    except (Doubt, Unanswered):
        with suppress(Doubt, Unanswered):
            undo()
        raise


class Guard:
    def __init__(self, desktop: Desktop, job: Job, announce: Callable[[], None]) -> None:
        self.desktop = desktop
        self.screen = Screen(desktop)
        self.job = job
        self.committed = False
        self._announce = announce

    def wait_for_stillness(self) -> None:
        """A link would take the owner's typing to another chat, and their click would take our key there."""
        failure = "The Mac's keyboard or mouse is in use, so nothing was done. Let go of both and try again."
        self.screen.wait(lambda: self.desktop.idle_seconds() >= _STILL_SECONDS, failure)

    def explain(self, doubt: Doubt) -> str:
        """Our own link may have started Messages, and then the reduced layout is the real cause."""
        with suppress(Doubt, Unanswered):
            if not self.committed and not doubt.cause and self.screen.is_reduced():
                return REDUCED
        return doubt.detail

    def in_chat(self) -> bool:
        """A namesake's chat passes too, so this needs other proof beside it."""
        return self.job.title.fits(self.screen.title())

    def surely_in_chat(self) -> bool:
        return self.job.is_only_fit(self.screen.title())

    def require(self, holds: Callable[[], bool]) -> None:
        if not holds():
            raise Doubt(MOVED)

    def commit(self, holds: Callable[[], bool], step: Callable[[], None]) -> None:
        self.wait_for_stillness()
        self.require(holds)
        self.committed = True
        self._announce()
        step()

    def open_link(self, query: str) -> None:
        self.wait_for_stillness()
        self.desktop.open_url("imessage:open?" + query)

    def open_chat(self) -> None:
        was_there = self.in_chat()
        self.open_link(self.job.chat_query)
        if was_there:  # a person's other chat has the same title, so the switch does not show
            self.desktop.sleep(0.5)
        self.screen.wait(self.in_chat, "Messages did not open this conversation.")
        if not self.surely_in_chat():
            raise Doubt(
                "Another conversation can have the same title, and the window cannot tell them apart. "
                "Do this in Messages."
            )
