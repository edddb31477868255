"""The steps of each operation. Every one checks the chat and the bubble, and commits exactly once."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import msgspec

from imessage_hub.core.model import TAPBACKS
from imessage_hub.core.text import fold
from imessage_hub.macos.outcome import DONE, Outcome
from imessage_hub.macos.window.composer import DRAFT, TYPING, Composer
from imessage_hub.macos.window.desktop import ESCAPE, RETURN, Desktop, Element, U, Unanswered
from imessage_hub.macos.window.guard import MOVED, REDUCED, Guard, on_refusal
from imessage_hub.macos.window.job import COMMITTING, Bubble, Job
from imessage_hub.macos.window.outline import outline
from imessage_hub.macos.window.screen import DIRECT_ACTIONS, PICKER_ACTIONS, Doubt

_UNCERTAIN = "Messages did not show this message for certain, so nothing was done."
_REDUCED_SECONDS = 10


def drive(desktop: Desktop, job: Job, announce: Callable[[], None]) -> Outcome:
    guard = Guard(desktop, job, announce)
    try:
        if not desktop.is_trusted():
            raise Doubt("", "permission")
        if desktop.is_locked():
            raise Doubt("The Mac's screen is locked, and this needs Messages' window. Unlock it and try again.")
        if job.action != "stop_typing":  # Erasing our own space may need no link or key press.
            guard.wait_for_stillness()
        desktop.unhide()
        guard.screen.wait(lambda: not guard.screen.is_reduced(), REDUCED, _REDUCED_SECONDS)
        if guard.screen.edit_field():  # any link would discard it
            raise Doubt("A message is being edited in Messages. Finish that first.", "draft")
        getattr(_Driver(guard), job.action)()
    except Doubt as doubt:
        return Outcome("unknown" if guard.committed else "not_started", guard.explain(doubt), doubt.cause)
    except Unanswered:
        return Outcome("unknown" if guard.committed else "not_started", "Messages' window stopped answering.")
    return DONE


def main(desktop: Desktop, arguments: list[str]) -> None:
    """The child process: `job` on standard input, a question about a permission, or `skeleton`."""
    prompt = "prompt" in arguments
    if arguments[0] == "accessibility":
        print("granted" if desktop.is_trusted(prompt=prompt) else "not_granted")
    elif arguments[0] == "automation":
        print({0: "granted", -1743: "not_granted"}.get(desktop.automation_status(prompt=prompt), "unknown"))
    elif arguments[0] == "skeleton":
        print(outline(desktop))
    else:
        job = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
        outcome = drive(desktop, job, lambda: print(COMMITTING, flush=True))
        sys.stdout.buffer.write(msgspec.json.encode(outcome) + b"\n")


class _Driver:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.desktop, self.screen, self.job = guard.desktop, guard.screen, guard.job
        self.composer = Composer(guard)

    def reply(self) -> None:
        with self._bubble(overlay=True) as bubble:
            if not self.screen.reply_view():
                self._perform(bubble, "Messages offers no reply to this message.", "balloon.message.reply")
            view = self.screen.wait(self.screen.reply_view, "Messages did not open the reply view.")
            self.composer.send(lambda: self.screen.transcript(replies=True) == view and self.guard.in_chat())

    def react(self) -> None:
        place = TAPBACKS.index(self.job.tapback)
        # The menu bar, which macOS 27 may need, is not known to work in the reply view.
        with self._bubble(overlay=self.desktop.version < 27) as bubble:
            if direct := self.screen.action(bubble, DIRECT_ACTIONS[place]):
                self.guard.commit(lambda: self._shows(bubble), lambda: self.desktop.perform(bubble, direct))
            else:
                self._pick(bubble, place)
            self.desktop.sleep(1.5)  # closing the overlay sooner undoes the reaction

    def edit(self) -> None:
        guard, screen, desktop = self.guard, self.screen, self.desktop
        with self._bubble(overlay=False) as bubble, on_refusal(self._close_edit):
            if screen.action(bubble, "edit.button"):
                self._perform(bubble, MOVED, "edit.button")
            else:
                desktop.perform(bubble, "AXShowMenu")
                item = screen.wait(lambda: screen.named("edit"), "Messages offers no Edit here.", 2)
                desktop.perform(item, "AXPress")
            desktop.sleep(0.5)
            field = screen.wait(screen.edit_field, "Messages did not open the message for editing.")
            opened = fold(screen.text(field, "AXValue"))
            guard.require(lambda: opened == fold(self._target().text or "") and guard.in_chat())
            desktop.set(field, "AXValue", self.job.text)
            self.composer.focus(field)

            def ready() -> bool:
                is_ours = screen.text(field, "AXValue") == self.job.text
                return is_ours and self.composer.has_focus(field) and guard.in_chat()

            guard.commit(ready, lambda: desktop.press(RETURN))
            screen.wait(lambda: not screen.edit_field(), "The edit stayed open.")

    def unsend(self) -> None:
        with self._bubble(overlay=True) as bubble:
            action = self.screen.action(bubble, "UNDO_SEND_ACTION")
            if action is None:
                raise Doubt("Messages no longer offers Undo Send for this message.")
            self.guard.commit(lambda: self._shows(bubble), lambda: self.desktop.perform(bubble, action))

    def group(self) -> None:
        screen = self.screen
        if screen.recipients():
            raise Doubt("A new message is already being addressed in Messages. Finish or close it first.", "draft")
        earlier = screen.selected_conversation()

        def as_asked() -> bool:
            return self.job.title.fits(screen.recipients())

        def go_back() -> None:
            if earlier and screen.recipients() and not screen.text(screen.composer(), "AXValue"):
                self.desktop.perform(earlier, "AXPress")

        self.guard.open_link(self.job.chat_query)
        with on_refusal(go_back):
            self.desktop.sleep(3)  # for the addresses to resolve
            screen.wait(
                as_asked, "Messages did not show exactly these recipients. Close its new message if it is open."
            )
            self.composer.send(as_asked)

    def open(self) -> None:
        self.guard.open_chat()

    def mark_read(self) -> None:
        """The caller has opened the chat, and seen in chat.db that it is still unread."""
        guard, row = self.guard, self._sidebar_row()
        if row and (action := self.screen.action(row, "MARK_AS_READ")):
            guard.commit(
                lambda: self._sidebar_row() == row and guard.surely_in_chat(), lambda: self.desktop.perform(row, action)
            )
        elif self.desktop.version >= 13:  # a toggle, which may be disabled while Messages is in the background
            guard.commit(guard.surely_in_chat, lambda: self.desktop.press(U, command=True, shift=True))
        else:
            raise Doubt("On macOS 12, Messages offers Mark as Read only for a pinned conversation.")

    def type(self) -> None:
        self.guard.open_chat()
        composer = self.composer.empty(self.guard.surely_in_chat)
        self.guard.commit(
            lambda: self.composer.empty(self.guard.surely_in_chat) == composer,
            lambda: self.desktop.set(composer, "AXValue", TYPING),
        )

    def stop_typing(self) -> None:
        if not self.composer.erase(TYPING, self.guard.surely_in_chat):
            self.guard.open_chat()
            self.composer.erase(TYPING, self.guard.surely_in_chat)

    def _target(self) -> Bubble:
        assert self.job.bubble is not None
        return self.job.bubble

    def _shows(self, bubble: Element) -> bool:
        """A row that was scrolled away can be reused for another message."""
        text = self._target().text
        return (not text or self.screen.reads(bubble, text)) and self.guard.in_chat()

    def _sidebar_row(self) -> Element | None:
        """A row reads "name, preview", and both may hold commas, so the name alone does not identify it.

        The row must also be selected, or show this chat's last text."""
        screen, preview = self.screen, fold(self.job.preview)
        selected = screen.selected_conversation()

        def is_ours(row: Element) -> bool:
            pieces = fold(screen.text(row, "AXDescription")).split(",")
            splits = ((",".join(pieces[:at]), ",".join(pieces[at:]).strip()) for at in range(1, len(pieces) + 1))
            return any(
                (row == selected or (preview and rest == preview)) and self.job.is_only_fit(name)
                for name, rest in splits
            )

        rows = [*filter(is_ours, [selected] if selected else screen.conversations())]
        return rows[0] if len(rows) == 1 else None

    def _pick(self, bubble: Element, place: int) -> None:
        screen, desktop = self.screen, self.desktop
        toggle = screen.action(bubble, *PICKER_ACTIONS)

        def in_place() -> bool:
            return (bool(toggle) or self._is_last(bubble)) and self._shows(bubble)

        def close() -> None:
            if not screen.picker() or not self.guard.in_chat():
                return
            if toggle:
                desktop.perform(bubble, toggle)  # a second time closes it
            else:
                desktop.press(ESCAPE)

        with on_refusal(close):
            if toggle:
                self._perform(bubble, MOVED, *PICKER_ACTIONS)
            elif desktop.version >= 27 and in_place() and (item := screen.menu_item("tapback_last_message…")):
                desktop.perform(item, "AXPress")
            else:
                why = " It may offer one on the newest message that came in, while it is in front."
                raise Doubt("Messages offers no tapback on this message." + why * (desktop.version >= 27))
            desktop.sleep(0.75)
            button = screen.wait(lambda: screen.picker_button(place), "The tapback picker did not open as expected.")
            if bool(desktop.get(button, "AXSelected")) != self.job.add:
                self.guard.commit(in_place, lambda: desktop.perform(button, "AXPress"))
            else:
                close()

    def _is_last(self, bubble: Element) -> bool:
        """Whether it is last both in chat.db and on screen, because another message may have come in since."""
        return self._target().is_last_received and self.screen.messages(replies=False)[-1:] == [bubble]

    def _close_edit(self) -> None:
        """No edit was open when we began, so this one is ours."""
        screen = self.screen
        if not self.guard.in_chat():
            return
        if menu := screen.having("AXRole", "AXMenu"):
            self.desktop.perform(menu, "AXCancel")
        if screen.edit_field() and (cancel := screen.button("editing.reject.button")):
            self.desktop.perform(cancel, "AXPress")

    def _perform(self, bubble: Element, failure: str, *keys: str) -> None:
        action = self.screen.action(bubble, *keys)
        self.guard.require(self.guard.in_chat)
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
        target = self._target()
        if self.screen.transcript(replies=True) and self.screen.text(self.screen.composer(), "AXValue").strip():
            raise DRAFT  # closing the view would turn the owner's reply into a plain message
        self._close_reply_view()
        try:
            yield self._locate(target, overlay=overlay and not target.is_reply)
        finally:
            with suppress(Doubt, Unanswered):
                if self.guard.in_chat():
                    self._close_reply_view()

    def _locate(self, target: Bubble, *, overlay: bool) -> Element:
        """Opens the bubble's link. One that was selected before is not trusted, unless no other could look alike."""
        screen = self.screen
        is_plain = target.is_unique and self.guard.surely_in_chat()
        stale = None if is_plain else screen.selected_bubble()
        if stale is not None and target.detour and (not target.text or screen.reads(stale, target.text)):
            self.guard.open_link(f"message-guid={quote(target.detour, ':/')}")
            stale = screen.wait(lambda: (now := screen.selected_bubble()) != stale and now, _UNCERTAIN)
        guid = target.guid if target.part is None else f"p:{target.part}/{target.guid}"
        self.guard.open_link(f"message-guid={quote(guid, ':/')}{'&overlay=1' if overlay else ''}")

        def look() -> Element | None:
            bubble = next(iter(screen.messages(replies=True)), None) if overlay else screen.selected_bubble()
            return bubble if bubble is not None and bubble != stale and self._shows(bubble) else None

        return screen.wait(look, _UNCERTAIN)
