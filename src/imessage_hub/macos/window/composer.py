"""Writing in the text field, without touching a draft of the owner's."""

import re
from collections.abc import Callable

from imessage_hub.macos.window.desktop import RETURN, Element, V
from imessage_hub.macos.window.guard import Guard, on_refusal
from imessage_hub.macos.window.screen import Doubt

TYPING = " "
DRAFT = Doubt("This conversation has an unsent draft, which was left as it is. Send or clear it first.", "draft")
_FILE = "\ufffc"


class Composer:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.desktop, self.screen, self.job = guard.desktop, guard.screen, guard.job

    def empty(self, in_place: Callable[[], bool]) -> Element:
        composer = self.screen.wait(self.screen.composer, "Messages shows no text field.")
        has_draft = self.screen.text(composer, "AXValue") not in ("", TYPING)
        self.guard.require(in_place)
        if has_draft:
            raise DRAFT
        return composer

    def send(self, in_place: Callable[[], bool]) -> None:
        guard, screen, is_new = self.guard, self.screen, self.job.action == "group"
        composer = self.empty(in_place)

        def ready() -> bool:
            value = screen.text(composer, "AXValue")
            is_ours = self._is_ours(value, self.job.text) and value.count(_FILE) == files
            return is_ours and (is_new or self.has_focus(composer)) and in_place()

        def take_back() -> None:
            if not is_new and not guard.in_chat():
                guard.open_chat()  # our text stayed behind as a draft there
            self.erase(self.job.text, in_place if is_new else guard.in_chat)

        with on_refusal(take_back):
            self.desktop.set(composer, "AXValue", self.job.text)
            for path in self.job.files:
                self._paste(composer, path, in_place)
            files = screen.text(composer, "AXValue").count(_FILE)
            if is_new:  # this pane never reports the focus
                self.desktop.set(composer, "AXFocused", True)
            else:
                self.focus(composer)
            guard.commit(ready, lambda: self.desktop.press(RETURN))
        screen.wait(lambda: not screen.text(screen.composer(), "AXValue"), "The text stayed unsent.")

    def erase(self, text: str, in_place: Callable[[], bool]) -> bool:
        composer = self.screen.composer()
        if composer is None or not self._is_ours(self.screen.text(composer, "AXValue"), text) or not in_place():
            return False
        self.desktop.set(composer, "AXValue", "")
        return True

    def has_focus(self, field: Element) -> bool:
        return bool(self.desktop.get(field, "AXFocused"))

    def focus(self, field: Element) -> None:
        self.desktop.set(field, "AXFocused", True)
        if not self.has_focus(field):
            self.desktop.perform(field, "AXPress")
            self.screen.wait(lambda: self.has_focus(field), "The text field took no focus.", 2)

    def _is_ours(self, value: str, text: str) -> bool:
        """At any moment Messages may turn `@name` into a mention, which drops the `@`."""
        if self.job.files:
            value, text = value.replace(_FILE, "").strip(), text.strip()
        pattern = re.sub(r"(?<![\w@])@(?=\w)", "@?", re.escape(text))
        return re.fullmatch(pattern, value) is not None

    def _paste(self, composer: Element, path: str, in_place: Callable[[], bool]) -> None:
        def length() -> int:
            value = self.desktop.get(composer, "AXNumberOfCharacters")
            return value if isinstance(value, int) else 0

        self.focus(composer)
        saved, before = self.desktop.clipboard(), length()
        self.desktop.copy_file(path)
        ours = self.desktop.clipboard_changes()
        try:
            self.guard.require(lambda: in_place() and self.desktop.clipboard_changes() == ours)
            self.desktop.press(V, command=True)
            self.screen.wait(lambda: length() > before, "The file did not paste.")
            # Had the owner copied something meanwhile, that could be what was pasted.
            self.guard.require(lambda: self.desktop.clipboard_changes() == ours)
        finally:
            if self.desktop.clipboard_changes() == ours:
                self.desktop.restore_clipboard(saved)
