"""Finding things in Messages' Accessibility tree. Nothing here changes anything."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, TypeVar

from imessage_hub.core.text import fold
from imessage_hub.macos.window.desktop import Desktop, Element, Unanswered
from imessage_hub.macos.window.job import CHILD_SECONDS
from imessage_hub.macos.window.labels import Labels

T = TypeVar("T")
_SIDEBARS = ("ConversationList", "CKConversationListCollectionView")
_TRANSCRIPT = "TranscriptCollectionView"
_ORDINARY_PLACEHOLDERS = ("MADRID", "TEXT_MESSAGE", "TEXT_MESSAGE_SMS", "TEXT_MESSAGE_RCS")
_ADDRESS = re.compile(r"\S+@\S+|\+?[\d\s().\-\u2010-\u2015]{7,}")
_MAX_ELEMENTS = 3000
PICKER_BUTTONS = ("heart", "thumbsUp", "thumbsDown", "ha", "exclamation", "questionMark")
PICKER_ACTIONS = ("TAPBACK_DETAILS_ELLIPSIS", "acknowledgments.action.title")
DIRECT_ACTIONS = tuple(
    f"acknowledgment.type.{name}"
    for name in ("heart", "thumbs.up", "thumbs.down", "ha", "exclamation", "question.mark")
)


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

    def is_reduced(self) -> bool:
        names = {identifier for _, identifier in self.controls()}
        return "ConversationNameText" in names and "messageBodyField" not in names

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

    def messages(self, *, replies: bool) -> list[Element]:
        """The bubbles without dates, receipts and notices."""
        return [
            bubble
            for bubble in self.bubbles(replies=replies)
            if self.text(bubble, "AXIdentifier") == "Sticker" or self.action(bubble, *PICKER_ACTIONS, *DIRECT_ACTIONS)
        ]

    def selected_bubble(self) -> Element | None:
        selected = [bubble for bubble in self.bubbles(replies=False) if self.desktop.get(bubble, "AXSelected")]
        return selected[0] if len(selected) == 1 else None

    def reads(self, bubble: Element, text: str) -> bool:
        wanted = fold(text)
        inner = [self.text(element, "AXValue") for element, _ in self.walk(bubble)]
        if shown := [*filter(None, inner), *map(str, self.children(bubble, "AXUserInputLabels"))]:
            return wanted in map(fold, shown)
        # Otherwise only the spoken form is there: "<sender>, <text>, <time>".
        return f", {wanted}, " in f", {fold(self.text(bubble, 'AXDescription'))}, "

    def action(self, element: Element, *keys: str) -> str | None:
        return self.offered(self.desktop.actions(element), *keys)

    def offered(self, actions: list[str], *keys: str) -> str | None:
        """A custom action's full name, `Name:<title>` and two more lines. Earlier keys win."""
        offered = [(name.partition("\n")[0].removeprefix("Name:"), name) for name in actions]
        return next((name for key in keys for title, name in offered if self.labels.is_one_of(title, key)), None)

    def button(self, key: str) -> Element | None:
        everything = self.walk(self.window(), _SIDEBARS)
        return next((e for e, _ in everything if self.labels.is_one_of(self.text(e, "AXDescription"), key)), None)

    def edit_field(self) -> Element | None:
        """The edit buttons can be there at any time, so only a field beside them shows an edit."""
        confirm = self.button("editing.confirm.button")
        for element, identifier in self.walk(confirm and self.desktop.get(confirm, "AXParent"), _SIDEBARS):
            if identifier == "CKBalloonTextView" and self.desktop.get(element, "AXFocused"):
                return element
            if self.text(element, "AXRole") == "AXTextField" and identifier != "messageBodyField":
                is_search = self.text(element, "AXSubrole") == "AXSearchField"
                if not is_search and not any(map(self._is_token, self.children(element))):
                    return element
        return None

    def picker(self) -> list[Element]:
        """Its buttons. Before macOS 15 they have no identifiers, only their order."""
        if self.desktop.version >= 15:
            return [button for button, _ in self.walk(self.named("TapbackPickerCollectionView"))]
        holder = next(iter(self.children(self.having("AXSubrole", "iOSContentGroup"))), None)
        buttons = [child for child in self.children(holder) if self.text(child, "AXRole") == "AXButton"]
        return buttons if len(buttons) >= len(PICKER_BUTTONS) else []

    def picker_button(self, place: int) -> Element | None:
        buttons = self.picker()
        if self.desktop.version >= 15:
            return next((one for one in buttons if self.text(one, "AXIdentifier") == PICKER_BUTTONS[place]), None)
        return buttons[place] if 0 < len(buttons) <= len(PICKER_BUTTONS) + 2 else None  # Reply and Pin may follow

    def menu_item(self, identifier: str) -> Element | None:
        app = self.desktop.application()
        items = self.walk(app and self.desktop.get(app, "AXMenuBar"))
        return next((item for item, name in items if name == identifier and self.desktop.get(item, "AXEnabled")), None)

    def recipients(self) -> str:
        """The recipients of a new message, or "" if none is being addressed.

        The window has a button for each, or one for all. An existing chat can have the one for all too."""
        tokens = [element for element, _ in self.controls() if self._is_token(element)]
        is_in_field = any(self.text(self.desktop.get(one, "AXParent"), "AXRole") == "AXTextField" for one in tokens)
        if not tokens or (not is_in_field and self.messages(replies=False)):
            return ""
        return ", ".join(map(self._recipient, tokens))

    def _is_token(self, element: Element) -> bool:
        return self.text(element, "AXRole") == "AXPopUpButton"

    def _recipient(self, token: Element) -> str:
        """An address says more than a name, which two people can share."""
        labels = (fold(str(label)) for label in self.children(token, "AXUserInputLabels"))
        return next(filter(_ADDRESS.fullmatch, labels), "") or re.split("[:：]", self.text(token, "AXDescription"))[-1]

    def conversations(self) -> list[Element]:
        """The sidebar's rows. Where both lists exist, the second holds only the search field."""
        return self.children(self.named(_SIDEBARS[0]) or self.named(_SIDEBARS[1]))

    def selected_conversation(self) -> Element | None:
        return next((row for row in self.conversations() if self.desktop.get(row, "AXSelected")), None)
