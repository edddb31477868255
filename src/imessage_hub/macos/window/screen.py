"""Finding things in Messages' Accessibility tree. Nothing here changes anything."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, TypeVar

from imessage_hub.core.text import fold_name
from imessage_hub.macos.window.desktop import Desktop, Element, Unanswered
from imessage_hub.macos.window.job import CHILD_SECONDS
from imessage_hub.macos.window.labels import Labels

T = TypeVar("T")
_SIDEBARS = ("ConversationList", "CKConversationListCollectionView")
_TRANSCRIPT = "TranscriptCollectionView"
_ORDINARY_PLACEHOLDERS = ("MADRID", "TEXT_MESSAGE", "TEXT_MESSAGE_SMS", "TEXT_MESSAGE_RCS")
_MAX_ELEMENTS = 3000


class Doubt(Exception):
    """The window is not as expected, so the driver stops."""

    def __init__(self, detail: str, cause: Literal["", "permission", "draft"] = "") -> None:
        self.detail = detail
        self.cause = cause


class Screen:
    def __init__(self, desktop: Desktop) -> None:
        self.desktop = desktop
        self.labels = Labels(desktop.system_library)
        self.deadline = desktop.now() + CHILD_SECONDS

    def wait(self, look: Callable[[], T | None], failure: str, seconds: float = 8) -> T:
        end = min(self.desktop.now() + seconds, self.deadline)
        while True:
            with suppress(Unanswered):  # Messages answers nothing while it launches
                if found := look():
                    return found
            if self.desktop.now() >= end:
                raise Doubt(failure)
            self.desktop.sleep(0.1)

    def text(self, element: Element | None, attribute: str) -> str:
        value = None if element is None else self.desktop.get(element, attribute)
        return value if isinstance(value, str) else ""

    def children(self, element: Element | None, attribute: str = "AXChildren") -> list[Element]:
        value = None if element is None else self.desktop.get(element, attribute)
        return value if isinstance(value, list) else []

    def walk(self, root: Element | None, skip: tuple[str, ...] = ()) -> Iterator[tuple[Element, str]]:
        """Descendants with their identifiers, nearest first, without entering those named in `skip`."""
        queue = deque(self.children(root))
        for _ in range(_MAX_ELEMENTS):
            if not queue:
                return
            element = queue.popleft()
            identifier = self.text(element, "AXIdentifier")
            yield element, identifier
            if identifier not in skip:
                queue += self.children(element)

    def window(self) -> Element | None:
        app = self.desktop.application()
        if app is None:
            return None
        named = (self.desktop.get(app, name) for name in ("AXMainWindow", "AXFocusedWindow"))
        for window in (*self.children(app, "AXWindows"), *named):
            if any(identifier in _SIDEBARS for _, identifier in self.walk(window, (_TRANSCRIPT,))):
                if any(self.text(child, "AXRole") == "AXSheet" for child in self.children(window)):
                    raise Doubt("A dialog is open in Messages. Close it and try again.")
                return window
        return None

    def controls(self) -> Iterator[tuple[Element, str]]:
        return self.walk(self.window(), (*_SIDEBARS, _TRANSCRIPT))

    def named(self, *identifiers: str) -> Element | None:
        return next((element for element, identifier in self.controls() if identifier in identifiers), None)

    def having(self, attribute: str, value: str) -> Element | None:
        return next((element for element, _ in self.controls() if self.text(element, attribute) == value), None)

    def title(self) -> str:
        return self.text(self.window(), "AXTitle")

    def composer(self) -> Element | None:
        return self.named("messageBodyField")

    def reply_view(self) -> Element | None:
        """Only once the text field belongs to it too."""
        placeholder = self.text(self.composer(), "AXPlaceholderValue")
        is_ordinary = not placeholder or self.labels.is_one_of(placeholder, *_ORDINARY_PLACEHOLDERS)
        return None if is_ordinary else self.transcript(replies=True)

    def transcript(self, *, replies: bool) -> Element | None:
        """The reply view has the ordinary transcript's identifier, and differs only in its description."""
        for element, identifier in self.controls():
            if identifier == _TRANSCRIPT:
                description = self.text(element, "AXDescription")
                if self.labels.is_one_of(description, "group.reply.collection") == replies:
                    return element
        return None

    def bubbles(self, *, replies: bool) -> list[Element]:
        cells = self.children(self.transcript(replies=replies))
        return [bubble for cell in cells for bubble in self.children(cell)[:1]]

    def selected_bubble(self) -> Element | None:
        selected = [bubble for bubble in self.bubbles(replies=False) if self.desktop.get(bubble, "AXSelected")]
        return selected[0] if len(selected) == 1 else None

    def reads(self, bubble: Element, text: str) -> bool:
        wanted = fold_name(text)
        inner = [self.text(element, "AXValue") for element, _ in self.walk(bubble)]
        if shown := [*filter(None, inner), *map(str, self.children(bubble, "AXUserInputLabels"))]:
            return wanted in map(fold_name, shown)
        # Otherwise only the spoken form is there: "<sender>, <text>, <time>".
        return f", {wanted}, " in f", {fold_name(self.text(bubble, 'AXDescription'))}, "

    def action(self, element: Element, *keys: str) -> str | None:
        """A custom action's full name, `Name:<title>` and two more lines. Earlier keys win."""
        offered = [(name.partition("\n")[0].removeprefix("Name:"), name) for name in self.desktop.actions(element)]
        return next((name for key in keys for title, name in offered if self.labels.is_one_of(title, key)), None)

    def button(self, key: str) -> Element | None:
        everything = self.walk(self.window(), _SIDEBARS)
        return next((e for e, _ in everything if self.labels.is_one_of(self.text(e, "AXDescription"), key)), None)

    def selected_conversation(self) -> Element | None:
        rows = self.children(self.named(*_SIDEBARS))
        return next((row for row in rows if self.desktop.get(row, "AXSelected")), None)
