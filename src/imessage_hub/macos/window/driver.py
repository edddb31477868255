"""The steps of each operation. Every one checks the chat and the bubble, and commits exactly once."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import msgspec

from imessage_hub.core.model import TAPBACKS
from imessage_hub.macos.outcome import DONE, Outcome
from imessage_hub.macos.window.desktop import RETURN, Desktop, Element, U, Unanswered, V
from imessage_hub.macos.window.job import COMMITTING, Bubble, Job
from imessage_hub.macos.window.screen import Doubt, Screen

_PICKER_ACTIONS = ("TAPBACK_DETAILS_ELLIPSIS", "acknowledgments.action.title")
_PICKER_BUTTONS = ("heart", "thumbsUp", "thumbsDown", "ha", "exclamation", "questionMark")
_DIRECT_ACTIONS = tuple(
    f"acknowledgment.type.{name}"
    for name in ("heart", "thumbs.up", "thumbs.down", "ha", "exclamation", "question.mark")
)
_TYPING = " "
_MOVED = "The Messages window changed midway, so nothing was done."
_UNCERTAIN = "Messages did not show this message for certain, so nothing was done."
_DRAFT = Doubt("This conversation has an unsent draft, which was left as it is. Send or clear it first.", "draft")


def drive(desktop: Desktop, job: Job, announce: Callable[[], None]) -> Outcome:
    driver = _Driver(desktop, job, announce)
    try:
        if not desktop.is_trusted():
            raise Doubt("", "permission")
        if desktop.is_locked():
            raise Doubt("The Mac's screen is locked, and this needs Messages' window. Unlock it and try again.")
        if driver.screen.button("editing.confirm.button"):  # any link would discard it
            raise Doubt("A message is being edited in Messages. Finish that first.", "draft")
        getattr(driver, job.action)()
    except Doubt as doubt:
        return Outcome("unknown" if driver.committed else "not_started", doubt.detail, doubt.cause)
    except Unanswered:
        return Outcome("unknown" if driver.committed else "not_started", "Messages' window stopped answering.")
    return DONE


def main(desktop: Desktop, arguments: list[str]) -> None:
    """The child process: `job` on standard input, or a question about a permission."""
    prompt = "prompt" in arguments
    if arguments[0] == "accessibility":
        print("granted" if desktop.is_trusted(prompt=prompt) else "not_granted")
    elif arguments[0] == "automation":
        print({0: "granted", -1743: "not_granted"}.get(desktop.automation_status(prompt=prompt), "unknown"))
    else:
        job = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
        outcome = drive(desktop, job, lambda: print(COMMITTING, flush=True))
        sys.stdout.buffer.write(msgspec.json.encode(outcome) + b"\n")


class _Driver:
    def __init__(self, desktop: Desktop, job: Job, announce: Callable[[], None]) -> None:
        self.desktop = desktop
        self.screen = Screen(desktop)
        self.job = job
        self.announce = announce
        self.committed = False

    def reply(self) -> None:
        with self._bubble(overlay=True) as bubble:
            if not self.screen.reply_view():
                self._perform(bubble, "Messages offers no reply to this message.", "balloon.message.reply")
            view = self.screen.wait(self.screen.reply_view, "Messages did not open the reply view.")
            self._compose(lambda: self.screen.transcript(replies=True) == view and self._in_chat())

    def react(self) -> None:
        place = TAPBACKS.index(self.job.tapback)
        with self._bubble(overlay=True) as bubble:
            if direct := self.screen.action(bubble, _DIRECT_ACTIONS[place]):
                self._commit(self._in_chat, lambda: self.desktop.perform(bubble, direct))
            else:
                self._perform(bubble, "Messages offers no tapback on this message.", *_PICKER_ACTIONS)
                self.desktop.sleep(0.75)
                button = self.screen.wait(lambda: self._picker_button(place), "The tapback picker did not open.")
                if bool(self.desktop.get(button, "AXSelected")) != self.job.add:
                    self._commit(self._in_chat, lambda: self.desktop.perform(button, "AXPress"))
                else:
                    self._perform(bubble, _MOVED, *_PICKER_ACTIONS)  # a second time closes it
            self.desktop.sleep(1.5)  # closing the overlay sooner undoes the reaction

    def edit(self) -> None:
        screen, desktop = self.screen, self.desktop
        with self._bubble(overlay=False) as bubble:
            if screen.action(bubble, "edit.button"):
                self._perform(bubble, _MOVED, "edit.button")
            else:
                desktop.perform(bubble, "AXShowMenu")
                desktop.perform(
                    screen.wait(lambda: screen.named("edit"), "Messages offers no Edit here.", 2), "AXPress"
                )
            desktop.sleep(0.5)
            field = screen.wait(self._edit_field, "Messages did not open the message for editing.")
            try:
                self._require(self._in_chat)
                desktop.set(field, "AXValue", self.job.text)
                self._press_return(field, self.job.text, self._in_chat)
                screen.wait(lambda: not screen.button("editing.confirm.button"), "The edit stayed open.")
            except (Doubt, Unanswered):
                if self._edit_field() == field and (cancel := screen.button("editing.reject.button")):
                    desktop.perform(cancel, "AXPress")
                raise

    def unsend(self) -> None:
        with self._bubble(overlay=True) as bubble:
            action = self.screen.action(bubble, "UNDO_SEND_ACTION")
            if action is None:
                raise Doubt("Messages no longer offers Undo Send for this message.")
            self._commit(self._in_chat, lambda: self.desktop.perform(bubble, action))

    def group(self) -> None:
        def recipients() -> str:
            return self.screen.text(self.screen.having("AXRole", "AXPopUpButton"), "AXDescription")

        def as_asked() -> bool:
            return self.job.title.fits(re.split("[:：]", recipients())[-1])

        if recipients():
            raise Doubt("A new message is already being addressed in Messages. Finish or close it first.", "draft")
        self._open(self.job.chat_query)
        self.desktop.sleep(3)  # for the addresses to resolve
        self.screen.wait(as_asked, "Messages did not show exactly these recipients. Close its new message.")
        self._compose(as_asked)

    def open(self) -> None:
        if not self.job.title_is_unique:
            raise Doubt("Another conversation has the same title, and the window cannot tell them apart.")
        was_there = self._in_chat()
        self._open(self.job.chat_query)
        if was_there:  # a person's other chat has the same title, so the switch does not show
            self.desktop.sleep(0.5)
        self.screen.wait(self._in_chat, "Messages did not open this conversation.")

    def mark_read(self) -> None:
        """A toggle: the caller has opened the chat, and seen in chat.db that it is still unread."""
        if self.desktop.version >= 13:
            self._commit(self._in_chat, lambda: self.desktop.press(U, command=True, shift=True))
            return
        row = self.screen.selected_conversation()
        action = self.screen.action(row, "MARK_AS_READ") if row else None
        if action is None:
            raise Doubt("On macOS 12, Messages offers Mark as Read only for a pinned conversation.")
        self._commit(self._in_chat, lambda: self.desktop.perform(row, action))

    def type(self) -> None:
        self.open()
        composer = self._empty_composer(self._in_chat)
        self._commit(self._in_chat, lambda: self.desktop.set(composer, "AXValue", _TYPING))

    def stop_typing(self) -> None:
        self.open()
        self._erase(_TYPING)

    def _in_chat(self) -> bool:
        return self.job.title.fits(self.screen.title())

    def _require(self, holds: Callable[[], bool]) -> None:
        if not holds():
            raise Doubt(_MOVED)

    def _commit(self, holds: Callable[[], bool], step: Callable[[], None]) -> None:
        self._require(holds)
        self.committed = True
        self.announce()
        step()

    def _open(self, query: str) -> None:
        self.desktop.open_url("imessage:open?" + query)

    def _perform(self, bubble: Element, failure: str, *keys: str) -> None:
        action = self.screen.action(bubble, *keys)
        self._require(self._in_chat)
        if action is None:
            raise Doubt(failure)
        self.desktop.perform(bubble, action)

    def _close_reply_view(self) -> None:
        if view := self.screen.transcript(replies=True):
            self.desktop.perform(view, "AXCancel")
            self.desktop.sleep(0.4)
            self.screen.wait(lambda: not self.screen.transcript(replies=True), "The reply view would not close.")

    @contextmanager
    def _bubble(self, *, overlay: bool) -> Iterator[Element]:
        target = self.job.bubble
        assert target is not None
        if self.screen.transcript(replies=True) and self.screen.text(self.screen.composer(), "AXValue").strip():
            raise _DRAFT  # closing the view would turn the owner's reply into a plain message
        self._close_reply_view()
        try:
            yield self._locate(target, overlay=overlay and not target.is_reply)
        finally:
            with suppress(Doubt, Unanswered):
                if self._in_chat():
                    self._close_reply_view()

    def _locate(self, target: Bubble, *, overlay: bool) -> Element:
        """What was on screen before our link proves nothing, unless no other bubble could look the same."""
        screen = self.screen
        stale = None if target.is_unique and self.job.title_is_unique else screen.selected_bubble()
        if stale is not None and target.detour and (not target.text or screen.reads(stale, target.text)):
            self._open(f"message-guid={quote(target.detour, ':/')}")
            stale = screen.wait(lambda: (now := screen.selected_bubble()) != stale and now, _UNCERTAIN)
        guid = target.guid if target.part is None else f"p:{target.part}/{target.guid}"
        self._open(f"message-guid={quote(guid, ':/')}{'&overlay=1' if overlay else ''}")

        def look() -> Element | None:
            if overlay:
                bubbles = screen.bubbles(replies=True)
                bubble = next((one for one in bubbles if screen.action(one, *_PICKER_ACTIONS, *_DIRECT_ACTIONS)), None)
            else:
                bubble = screen.selected_bubble()
            if bubble is None or bubble == stale or (target.text and not screen.reads(bubble, target.text)):
                return None
            return bubble if self._in_chat() else None

        return screen.wait(look, _UNCERTAIN)

    def _picker_button(self, place: int) -> Element | None:
        screen = self.screen
        if picker := screen.named("TapbackPickerCollectionView"):
            return next((button for button, name in screen.walk(picker) if name == _PICKER_BUTTONS[place]), None)
        # Before macOS 15 the buttons have no identifiers, only their order.
        holder = next(iter(screen.children(screen.having("AXSubrole", "iOSContentGroup"))), None)
        buttons = [child for child in screen.children(holder) if screen.text(child, "AXRole") == "AXButton"]
        return buttons[place] if len(buttons) == len(TAPBACKS) and self.desktop.version < 15 else None

    def _edit_field(self) -> Element | None:
        confirm = self.screen.button("editing.confirm.button")
        for element, identifier in self.screen.walk(confirm and self.desktop.get(confirm, "AXParent")):
            is_field = self.screen.text(element, "AXRole") == "AXTextField" and identifier != "messageBodyField"
            if is_field or (identifier == "CKBalloonTextView" and self.desktop.get(element, "AXFocused")):
                return element
        return None

    def _empty_composer(self, in_place: Callable[[], bool]) -> Element:
        composer = self.screen.wait(self.screen.composer, "Messages shows no text field.")
        has_draft = self.screen.text(composer, "AXValue") not in ("", _TYPING)
        self._require(in_place)
        if has_draft:
            raise _DRAFT
        return composer

    def _focus(self, field: Element) -> None:
        self.desktop.set(field, "AXFocused", True)
        if not self.desktop.get(field, "AXFocused"):
            self.desktop.perform(field, "AXPress")
            self.screen.wait(lambda: self.desktop.get(field, "AXFocused"), "The text field took no focus.", 2)

    def _press_return(self, field: Element, written: str, in_place: Callable[[], bool]) -> None:
        def ready() -> bool:
            ours = self.screen.text(field, "AXValue") == written
            return ours and bool(self.desktop.get(field, "AXFocused")) and in_place()

        self._focus(field)
        self._commit(ready, lambda: self.desktop.press(RETURN))

    def _compose(self, in_place: Callable[[], bool]) -> None:
        composer = self._empty_composer(in_place)
        try:
            self.desktop.set(composer, "AXValue", self.job.text)
            for path in self.job.files:
                self._paste(composer, path, in_place)
            written = self.screen.text(composer, "AXValue")
            self._require(lambda: self._is_ours(written, self.job.text))
            self._press_return(composer, written, in_place)
        except (Doubt, Unanswered):
            with suppress(Doubt, Unanswered):
                if self.job.action != "group" and not self._in_chat():
                    self.open()  # our text stayed behind as a draft there
                self._erase(self.job.text)
            raise
        self.screen.wait(lambda: not self.screen.text(self.screen.composer(), "AXValue"), "The text stayed unsent.")

    def _is_ours(self, value: str, text: str) -> bool:
        return value.replace("\ufffc", "").strip() == text.strip() if self.job.files else value == text

    def _erase(self, text: str) -> None:
        composer = self.screen.composer()
        ours = composer is not None and self._is_ours(self.screen.text(composer, "AXValue"), text)
        if ours and (self.job.action == "group" or self._in_chat()):
            self.desktop.set(composer, "AXValue", "")

    def _paste(self, composer: Element, path: str, in_place: Callable[[], bool]) -> None:
        def length() -> int:
            value = self.desktop.get(composer, "AXNumberOfCharacters")
            return value if isinstance(value, int) else 0

        self._focus(composer)
        saved, before = self.desktop.clipboard(), length()
        self.desktop.copy_file(path)
        ours = self.desktop.clipboard_changes()
        try:
            self._require(lambda: in_place() and self.desktop.clipboard_changes() == ours)
            self.desktop.press(V, command=True)
            self.screen.wait(lambda: length() > before, "The file did not paste.")
            # Had the owner copied something meanwhile, that could be what was pasted.
            self._require(lambda: self.desktop.clipboard_changes() == ours)
        finally:
            if self.desktop.clipboard_changes() == ours:
                self.desktop.restore_clipboard(saved)
