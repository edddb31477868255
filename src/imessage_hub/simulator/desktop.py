"""The simulator's side of `Desktop`: a window that answers links, keys and actions as Messages does."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from imessage_hub.macos.window.desktop import ClipboardItems, Element
from imessage_hub.simulator import blobs
from imessage_hub.simulator.behaviour import Behaviour, note
from imessage_hub.simulator.layout import Layout
from imessage_hub.simulator.messages_app import deliver
from imessage_hub.simulator.shown import Balloon, Shown
from imessage_hub.simulator.store import OWNER_ADDRESS, Store
from imessage_hub.simulator.variants import Variants
from imessage_hub.simulator.window import TABLES, WORDS, Node, WindowState

Work = Callable[[Store], object]
_FILE_URL = "public.file-url"
_RETURN, _ESCAPE, _V, _U = 36, 53, 9, 32
_NOT_RUNNING, _NOT_AUTHORIZED, _NOT_ASKED = -600, -1743, -1744


class SimulatedDesktop:
    def __init__(self, home: Path, behaviour: Behaviour) -> None:
        self.home = home
        self.behaviour = behaviour
        self.version = behaviour.macos
        self.system_library = home / "System/Library"
        self.state = WindowState.load(home)
        self.variants = Variants.load(home)
        self._clock = 0.0
        self._work: list[Work] = []
        self._tapback: tuple[float, Work] | None = None
        self._tree: tuple[bytes, dict[str, Node]] = (b"", {})
        self._write_localizations()

    @cached_property
    def shown(self) -> Shown:
        return Shown(Store(self.home), short_names=self.variants.names == "short", language=self.behaviour.language)

    def _write_localizations(self) -> None:
        for table in TABLES:
            path = self.system_library / table
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blobs.binary_plist({"de": {key: words[1] for key, words in WORDS.items()}}))

    def finish(self, run: Callable[[Work], None]) -> None:
        """Saves the window, and has `run` write the rows that the operation caused."""
        if self._tree[0]:
            self.state.save(self.home)
        self.shown.store.close()
        work = self._work + ([self._tapback[1]] if self._tapback else [])
        if work and self.behaviour.fault != "no_row":
            run(lambda store: [step(store) for step in work])

    def now(self) -> float:
        return self._clock

    def sleep(self, seconds: float) -> None:
        self._clock += seconds

    def is_trusted(self, *, prompt: bool = False) -> bool:
        return self.behaviour.accessibility

    def automation_status(self, *, prompt: bool = False) -> int:
        if "Messages" not in self.behaviour.running:
            return _NOT_RUNNING  # macOS says this even when access is granted, and shows no prompt.
        if not self.behaviour.automation_asked:
            if not prompt:
                return _NOT_ASKED
            note(self.home, "prompt automation")
            msgspec.structs.replace(self.behaviour, automation_asked=True).save(self.home)
        return 0 if self.behaviour.automation else _NOT_AUTHORIZED

    def is_locked(self) -> bool:
        return self.behaviour.locked

    def idle_seconds(self) -> float:
        busy = self.variants.owner_is_busy
        return max(0, self._clock - busy[1]) if busy and self._clock >= busy[0] else 600

    def unhide(self) -> None:
        """The pretend window is never hidden."""

    def open_url(self, url: str) -> None:
        pairs = (pair.partition("=") for pair in url.partition("?")[2].split("&"))
        query = {name: unquote(value) for name, _, value in pairs}  # Unlike in a form, a plus is not a space.
        state = self.state
        if self.behaviour.ignores_links:
            return
        if "addresses" in query:
            state.show_chat(0)
            state.addressing = [self.variants.resolves_to.get(one, one) for one in query["addresses"].split(",")]
        elif "message-guid" not in query:
            state.show_chat(self.shown.chat_for(query.get("address") or query["groupid"]))
        elif message := self.shown.message(query["message-guid"].rpartition("/")[2]):
            state.show_chat(message.row.chat)
            if "overlay" in query:
                state.thread = message.root or message.row.guid
            elif not state.thread and (message.text or "/" in query["message-guid"]):
                state.selected = message.row.guid
        if self.behaviour.opening_marks_read:
            self.shown.store.set_read(state.chat, read=True)

    def application(self) -> Element | None:
        return "app"

    def get(self, element: Element, attribute: str) -> object:
        node = self._nodes().get(str(element))
        if node and attribute == "AXChildren":
            return [child.key for child in node.children]
        return node.attributes.get(attribute) if node else None

    def set(self, element: Element, attribute: str, value: Any) -> None:
        if element not in self._nodes():
            return
        if attribute == "AXFocused":
            self.state.focus = str(element)
            self._make_mentions()
        elif element == "edit-field":
            self.state.edit_text = value
        elif element == "composer":
            note(self.home, "window typing" if value == " " else "window text" if value else "window clear")
            self.state.drafts[self.state.chat], self.state.pasted = value, []
            if self.variants.mentions == "at_once":
                self._make_mentions()

    def actions(self, element: Element) -> list[str]:
        node = self._nodes().get(str(element))
        return list(node.actions) if node else []

    def perform(self, element: Element, action: str) -> None:
        if action in self.actions(element):
            self._nodes()[str(element)].actions[action]()

    def press(self, key: int, *, command: bool = False, shift: bool = False) -> None:
        state = self.state
        if key == _RETURN and state.focus == "edit-field" and (target := self.shown.message(state.editing)):
            text, state.editing = state.edit_text, None
            self.commit("edit", lambda store: store.edit(target.row, text))
        elif key == _ESCAPE:
            state.picker = state.menu = None
        elif key == _RETURN and state.focus == "composer":
            self._send()
        elif key == _V and command and state.focus == "composer" and state.clipboard:
            state.pasted.append(state.clipboard[0][_FILE_URL].decode())
            state.drafts[state.chat] = state.drafts.get(state.chat, "") + "\ufffc"
        elif key == _U and command and shift and self.version >= 13 and self.variants.shortcut_marks_read:
            self.toggle_read(state.chat)

    def clipboard(self) -> ClipboardItems:
        return self.state.clipboard

    def clipboard_changes(self) -> int:
        return self.state.clipboard_changes

    def copy_file(self, path: str) -> None:
        self.restore_clipboard([{_FILE_URL: path.encode()}])

    def restore_clipboard(self, items: ClipboardItems) -> None:
        self.state.clipboard = items
        self.state.clipboard_changes += 1

    def commit(self, what: str, work: Work) -> None:
        note(self.home, f"window {what}")
        self._work.append(work)

    def _make_mentions(self) -> None:
        if draft := self.state.drafts.get(self.state.chat):
            self.state.drafts[self.state.chat] = re.sub(r"(?<!\w)@(?=[A-Z])", "", draft)

    def _send(self) -> None:
        state, behaviour = self.state, self.behaviour
        text, files = state.drafts.pop(state.chat, "").replace("\ufffc", ""), state.pasted
        chat, addresses, state.pasted, state.addressing = state.chat, state.addressing, [], []
        selected, root = self.shown.message(state.selected), self.shown.message(state.thread)
        target = root and (selected if selected and selected.root == state.thread else root).row
        account = {"account_id": "ANOTHER-ACCOUNT"} if behaviour.fault == "other_account" else {}

        def chat_of(store: Store) -> int:
            return store.chat(*addresses, name="", service="iMessage", **account) if addresses else chat

        if text.strip() or files:
            self.commit("send", lambda store: deliver(store, behaviour, chat_of, text, files, target))

    def toggle_read(self, chat: int) -> None:
        unread = self.shown.is_unread(chat)
        self.commit("read", lambda store: store.set_read(chat, read=unread))

    def own_tapback(self, message: Balloon) -> int | None:
        to_self = self._is_to_self(message)
        targets = [message, self.shown.copy_of(message)] if to_self else [message]
        return self.shown.own_tapback(targets, either_direction=to_self)

    def toggle_tapback(self, message: Balloon, place: int) -> None:
        code = (3000 if self.own_tapback(message) == place else 2000) + place
        outgoing, incoming = (message, None), (message, OWNER_ADDRESS)
        on_the_copy = (self.shown.copy_of(message), OWNER_ADDRESS)
        to_self: dict[str, list[tuple[Balloon, str | None]]] = {
            "incoming": [incoming],
            "on_the_copy": [on_the_copy],
            "both": [outgoing, on_the_copy],
        }
        rows = to_self[self.variants.self_tapback] if self._is_to_self(message) else [outgoing]
        note(self.home, "window tapback")
        self.state.picker = None
        self._tapback = (self._clock, lambda store: [store.tapback(on.row, code, sender) for on, sender in rows])

    def _is_to_self(self, message: Balloon) -> bool:
        return self.shown.store.members(message.row.chat) == [OWNER_ADDRESS]

    def close_thread(self) -> None:
        if self._tapback and self._clock - self._tapback[0] < 1:
            self._tapback = None  # closing early undoes it
        self.state.thread = None

    def _nodes(self) -> dict[str, Node]:
        is_reduced = self._clock < self.variants.reduced_until
        stamp = msgspec.json.encode([self.state, is_reduced])
        if stamp != self._tree[0]:
            nodes, queue = {}, [Layout(self).application(is_reduced=is_reduced)]
            while queue:
                node = queue.pop()
                nodes[node.key] = node
                for child in node.children:
                    child.attributes["AXParent"] = node.key
                queue += node.children
            self._tree = stamp, nodes
        return self._tree[1]
