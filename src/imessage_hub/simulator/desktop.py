"""The simulator's side of `Desktop`: a window that answers links, keys and actions as Messages does."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import TAPBACKS, Handle, Message
from imessage_hub.core.settings import load_settings
from imessage_hub.history import naming, timeline
from imessage_hub.history.archive import Archive
from imessage_hub.macos.window.desktop import RETURN, ClipboardItems, Element, U, V
from imessage_hub.macos.window.labels import TABLES
from imessage_hub.simulator import blobs
from imessage_hub.simulator.behaviour import Behaviour, note
from imessage_hub.simulator.messages_app import deliver
from imessage_hub.simulator.store import Row, Store
from imessage_hub.simulator.window import (
    DIRECT_TAPBACKS,
    PICKER_BUTTONS,
    WORDS,
    Node,
    WindowState,
    bubble_node,
    shown_name,
    title_of,
)

Work = Callable[[Store], object]
_FILE_URL = "public.file-url"
_ON_SCREEN = 12


class SimulatedDesktop:
    def __init__(self, home: Path, behaviour: Behaviour) -> None:
        self.home = home
        self.behaviour = behaviour
        self.version = behaviour.macos
        self.system_library = home / "System/Library"
        saved = home / "window.json"
        self.state = msgspec.json.decode(saved.read_bytes(), type=WindowState) if saved.exists() else WindowState()
        self._archive = Archive(load_settings(demo=True, environ={"IMESSAGE_DEMO_DIR": str(home)}))
        self._clock = 0.0
        self._work: list[Work] = []
        self._tapback: tuple[float, Work] | None = None
        self._tree: tuple[bytes, dict[str, Node]] = (b"", {})
        self._write_localizations()

    def _write_localizations(self) -> None:
        for bundle, table in TABLES.items():
            path = self.system_library / bundle / f"Contents/Resources/{table}.loctable"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blobs.binary_plist({"de": {key: words[1] for key, words in WORDS.items()}}))

    def finish(self, run: Callable[[Work], None]) -> None:
        """Saves the window, and has `run` write the rows that the operation caused."""
        if self._tree[0]:
            (self.home / "window.json").write_bytes(msgspec.json.encode(self.state))
        self._archive.db.close()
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
        return 0 if self.behaviour.automation else -1743

    def is_locked(self) -> bool:
        return self.behaviour.locked

    def show_chat(self, chat: int) -> None:
        """As when the owner clicks a conversation."""
        state = self.state
        if chat != state.chat or state.addressing:
            state.selected = state.thread = state.picker = state.menu = state.editing = None
            state.chat, state.addressing = chat, []

    def open_url(self, url: str) -> None:
        query = {
            name: unquote(value)
            for name, _, value in (pair.partition("=") for pair in url.partition("?")[2].split("&"))
        }
        state = self.state
        if self.behaviour.ignores_links:
            return
        with self._archive.reading(OWNER) as view:
            if "addresses" in query:
                self.show_chat(0)
                state.addressing = query["addresses"].split(",")
            elif "message-guid" not in query:
                chats = view.direct_chats([query["address"]]) if "address" in query else []
                self.show_chat((chats or naming.find_chats(view, query["groupid"]))[0].id)
            elif message := view.load_guid(query["message-guid"].rpartition("/")[2]):
                self.show_chat(message.chat.id)
                if "overlay" in query:
                    state.thread = message.thread_root or message.guid
                elif not state.thread and (message.text or "/" in query["message-guid"]):
                    state.selected = message.guid
        if self.behaviour.opening_marks_read:
            with closing(Store(self.home)) as store:
                store.set_read(state.chat, read=True)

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
        elif element == "edit-field":
            self.state.edit_text = value
        elif element == "composer":
            note(self.home, "window typing" if value == " " else "window text" if value else "window clear")
            self.state.drafts[self.state.chat], self.state.pasted = value, []

    def actions(self, element: Element) -> list[str]:
        node = self._nodes().get(str(element))
        return list(node.actions) if node else []

    def perform(self, element: Element, action: str) -> None:
        if action in self.actions(element):
            self._nodes()[str(element)].actions[action]()

    def press(self, key: int, *, command: bool = False, shift: bool = False) -> None:
        state = self.state
        if key == RETURN and state.focus == "edit-field" and state.editing:
            target, text, state.editing = self._row(state.editing), state.edit_text, None
            self._commit("edit", lambda store: store.edit(target, text))
        elif key == RETURN and state.focus == "composer":
            self._send()
        elif key == V and command and state.focus == "composer" and state.clipboard:
            state.pasted.append(state.clipboard[0][_FILE_URL].decode())
            state.drafts[state.chat] = state.drafts.get(state.chat, "") + "\ufffc"
        elif key == U and command and shift and self.version >= 13:
            self._toggle_read()

    def clipboard(self) -> ClipboardItems:
        return self.state.clipboard

    def clipboard_changes(self) -> int:
        return self.state.clipboard_changes

    def copy_file(self, path: str) -> None:
        self.restore_clipboard([{_FILE_URL: path.encode()}])

    def restore_clipboard(self, items: ClipboardItems) -> None:
        self.state.clipboard = items
        self.state.clipboard_changes += 1

    def _commit(self, what: str, work: Work) -> None:
        note(self.home, f"window {what}")
        self._work.append(work)

    def _row(self, guid: str) -> Row:
        with self._archive.reading(OWNER) as view:
            message = timeline.find(view, guid)
        return Row(message.id, guid, message.chat.id)

    def _send(self) -> None:
        state, behaviour = self.state, self.behaviour
        text, files = state.drafts.pop(state.chat, "").replace("\ufffc", ""), state.pasted
        chat, addresses, state.pasted, state.addressing = state.chat, state.addressing, [], []
        target = (
            self._row(state.selected if self._selected_is_in_thread() and state.selected else state.thread)
            if state.thread
            else None
        )
        account = {"account_id": "ANOTHER-ACCOUNT"} if behaviour.fault == "other_account" else {}

        def chat_of(store: Store) -> int:
            return store.chat(*addresses, name="", service="iMessage", **account) if addresses else chat

        if text.strip() or files:
            self._commit("send", lambda store: deliver(store, behaviour, chat_of, text, files, target))

    def _selected_is_in_thread(self) -> bool:
        with self._archive.reading(OWNER) as view:
            selected = view.load_guid(self.state.selected or "")
        return selected is not None and selected.thread_root == self.state.thread

    def _toggle_read(self) -> None:
        from imessage_hub.history.unread import unread_by_chat

        chat = self.state.chat
        with self._archive.reading(OWNER) as view:
            unread = chat in unread_by_chat(view, [chat or 0])
        self._commit("read", lambda store: store.set_read(chat, read=unread))

    def _toggle_tapback(self, message: Message, kind: str) -> None:
        code = (3000 if _own_tapback(message) == kind else 2000) + TAPBACKS.index(kind)
        note(self.home, "window tapback")
        self.state.picker = None
        self._tapback = (self._clock, lambda store: store.tapback(Row(message.id, message.guid, message.chat.id), code))

    def _close_thread(self) -> None:
        if self._tapback and self._clock - self._tapback[0] < 1:
            self._tapback = None  # closing early undoes it
        self.state.thread = None

    def _word(self, key: str) -> str:
        english = "Tapback" if key == "acknowledgments.action.title" and self.version >= 26 else WORDS[key][0]
        return english if self.behaviour.language == "en" else WORDS[key][1]

    def _named(self, key: str) -> str:
        return f"Name:{self._word(key)}\nTarget:0x0\nSelector:(null)"

    def _nodes(self) -> dict[str, Node]:
        stamp = msgspec.json.encode(self.state)
        if stamp != self._tree[0]:
            nodes, queue = {}, [self._draw()]
            while queue:
                node = queue.pop()
                nodes[node.key] = node
                for child in node.children:
                    child.attributes["AXParent"] = node.key
                queue += node.children
            self._tree = stamp, nodes
        return self._tree[1]

    def _draw(self) -> Node:
        state = self.state
        with self._archive.reading(OWNER) as view:
            chat = view.chat(state.chat)
            shown = {message.guid: message for message in timeline.page(view, [state.chat], _ON_SCREEN).messages[::-1]}
            shown |= {guid: timeline.find(view, guid) for guid in (state.selected, state.thread) if guid}
            people = [Handle(address, address, view.contacts.name_of(address)) for address in state.addressing]
        content = [self._picker(shown[state.picker])] if state.picker else []
        content += [self._transcript("main", list(shown.values()))]
        if state.thread:
            replies = self._transcript(
                "replies", [shown[state.thread], *(m for m in shown.values() if m.thread_root == state.thread)]
            )
            replies.attributes["AXDescription"], replies.actions["AXCancel"] = (
                self._word("group.reply.collection"),
                self._close_thread,
            )
            content.append(replies)
        if state.menu:
            item = Node(
                "menu/edit", {"AXIdentifier": "edit"}, actions={"AXPress": partial(self._begin_edit, shown[state.menu])}
            )
            content.append(Node("menu", {"AXRole": "AXMenu"}, [item]))
        if state.editing:
            content.append(self._editor())
        if people:
            listed = ", ".join(map(shown_name, people))
            content.append(Node("recipients", {"AXRole": "AXPopUpButton", "AXDescription": f"To: {listed}"}))
        content.append(self._composer(is_sms=chat is not None and chat.service != "iMessage"))

        pinned = {self._named("MARK_AS_READ"): self._toggle_read} if self.version < 13 else {}
        sidebar_name = "ConversationList" if self.version < 26 else "CKConversationListCollectionView"
        sidebar = Node(
            "sidebar", {"AXIdentifier": sidebar_name}, [Node("row", {"AXSelected": True}, actions=dict(pinned))]
        )
        children = [Node("content", {"AXRole": "AXGroup", "AXSubrole": "iOSContentGroup"}, [*content, sidebar])]
        children += [Node("sheet", {"AXRole": "AXSheet"})] * self.behaviour.sheet
        window = Node("window", {"AXTitle": title_of(chat, self.behaviour.language) if chat else "Messages"}, children)
        return Node("app", {"AXWindows": ["window"]}, [window])

    def _composer(self, *, is_sms: bool) -> Node:
        draft = self.state.drafts.get(self.state.chat, "")
        placeholder = "balloon.message.reply" if self.state.thread else "TEXT_MESSAGE" if is_sms else "MADRID"
        attributes = {"AXIdentifier": "messageBodyField", "AXRole": "AXTextField", "AXValue": draft or None}
        attributes |= {"AXPlaceholderValue": self._word(placeholder)}
        return Node(
            "composer", {**attributes, "AXNumberOfCharacters": len(draft), "AXFocused": self.state.focus == "composer"}
        )

    def _editor(self) -> Node:
        state = self.state
        field = Node(
            "edit-field",
            {"AXRole": "AXTextField", "AXValue": state.edit_text, "AXFocused": state.focus == "edit-field"},
        )
        confirm = Node("edit-confirm", {"AXDescription": self._word("editing.confirm.button")})
        cancel = Node("edit-cancel", {"AXDescription": self._word("editing.reject.button")})
        cancel.actions["AXPress"] = partial(setattr, state, "editing", None)
        return Node("editor", {}, [field, confirm, cancel])

    def _begin_edit(self, message: Message) -> None:
        self.state.editing, self.state.edit_text, self.state.menu = message.guid, message.text or "", None

    def _picker(self, message: Message) -> Node:
        buttons = [
            Node(
                f"picker/{kind}",
                {
                    "AXRole": "AXButton",
                    "AXSelected": _own_tapback(message) == kind,
                    "AXIdentifier": name * (self.version >= 15),
                },
                actions={"AXPress": partial(self._toggle_tapback, message, kind)},
            )
            for kind, name in PICKER_BUTTONS.items()
        ]
        if self.version >= 15:  # in an order of the owner's habits
            buttons = [Node("picker/list", {"AXIdentifier": "TapbackPickerCollectionView"}, buttons[::-1])]
        return Node("picker", {}, buttons)

    def _transcript(self, name: str, messages: list[Message]) -> Node:
        cells = [Node(f"{name}/heading", {}, [Node(f"{name}/date", {"AXDescription": "Today"})])]
        cells += [
            Node(f"{name}/cell/{message.guid}", {}, [self._bubble(name, message)])
            for message in messages
            if not message.event
        ]
        return Node(name, {"AXIdentifier": "TranscriptCollectionView", "AXDescription": "Messages"}, cells)

    def _bubble(self, transcript: str, message: Message) -> Node:
        state, guid = self.state, message.guid
        node = bubble_node(
            f"{transcript}/{guid}", message, self.version, selected=transcript == "main" and state.selected == guid
        )
        actions: dict[str, Callable[[], object]] = {
            "acknowledgments.action.title": lambda: setattr(state, "picker", None if state.picker else guid),
            "balloon.message.reply": partial(setattr, state, "thread", message.thread_root or guid),
        }
        if self.version >= 26:
            actions |= {key: partial(self._toggle_tapback, message, kind) for kind, key in DIRECT_TAPBACKS.items()}
        age = clock.now() - message.date if message.from_me and self.version >= 13 else clock.FOREVER
        if age < 2 * clock.MINUTE:
            actions["UNDO_SEND_ACTION"] = lambda: self._commit(
                "unsend", lambda store: store.unsend(Row(message.id, guid, message.chat.id))
            )
        if age < 15 * clock.MINUTE and self.version >= 15:
            actions["edit.button"] = partial(self._begin_edit, message)
        node.actions = {self._named(key): action for key, action in actions.items()}
        if age < 15 * clock.MINUTE:
            node.actions["AXShowMenu"] = partial(setattr, state, "menu", guid)
        return node


def _own_tapback(message: Message) -> str | None:
    return next((row.reaction.kind for row in message.standing_reactions() if row.from_me and row.reaction), None)
