"""Draws Messages' window as an Accessibility tree, in the layouts of macOS 12 to 27."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from imessage_hub.core import clock
from imessage_hub.simulator.shown import Balloon
from imessage_hub.simulator.window import DIRECT_TAPBACKS, PICKER_BUTTONS, WORDS, Node

if TYPE_CHECKING:
    from imessage_hub.simulator.desktop import SimulatedDesktop

_ON_SCREEN = 12


def _node(key: str, role: str, identifier: str = "", *children: Node, **attributes: object) -> Node:
    return Node(key, {"AXRole": role, "AXIdentifier": identifier, **attributes}, list(children))


def _group(key: str, *children: Node) -> Node:
    return _node(key, "AXGroup", "", *children)


def _action(title: str) -> str:
    return f"Name:{title}\nTarget:0x0\nSelector:(null)"


class Layout:
    def __init__(self, desktop: "SimulatedDesktop") -> None:
        self.desktop = desktop
        self.state, self.shown, self.variants = desktop.state, desktop.shown, desktop.variants
        self.version = desktop.version
        self.messages = self.shown.latest(self.state.chat, _ON_SCREEN)
        scrolled_to = filter(None, map(self.shown.message, {self.state.selected, self.state.thread}))
        self.messages[:0] = [message for message in scrolled_to if message not in self.messages]
        self.title = self.shown.title(self.state.chat) or "Messages"

    def application(self, *, is_reduced: bool) -> Node:
        content = _group("content", *(self._reduced() if is_reduced else self._ordinary()))
        content.attributes["AXSubrole"] = "iOSContentGroup"
        sheets = [_node("sheet", "AXSheet")] * self.desktop.behaviour.sheet
        window = _node("window", "AXWindow", "SceneWindow", content, *sheets, AXTitle=self.title)
        return Node("app", {"AXWindows": ["window"], "AXMenuBar": "bar"}, [window, self._menu_bar()])

    def _word(self, key: str) -> str:
        english = "Tapback" if key == "acknowledgments.action.title" and self.version >= 26 else WORDS[key][0]
        return english if self.desktop.behaviour.language == "en" else WORDS[key][1]

    def _ordinary(self) -> list[Node]:
        state = self.state
        picked = self.shown.message(state.picker)
        nodes = [self._picker(picked)] if picked else []
        heading = _node("heading", "AXButton", "ConversationTitle", AXDescription=self.title)
        search = _node("lists", "AXGroup", "CKConversationListCollectionView", self._search())
        chat = _group("chat", self._transcript("main", self.messages), self._entry())
        sidebar = _group("left", _group("left/inner", self._sidebar()))
        nodes.append(_group("panes", heading, search, sidebar, chat, *self._to_field()))
        if root := self.shown.message(state.thread):
            replies = self._transcript("replies", [root, *(one for one in self.messages if one.root == state.thread)])
            replies.attributes["AXDescription"] = self._word("group.reply.collection")
            replies.actions["AXCancel"] = self.desktop.close_thread
            nodes.append(replies)
        if message := self.shown.message(state.menu):
            nodes.append(self._context_menu(message))
        return nodes + self._editor()

    def _reduced(self) -> list[Node]:
        rows = [_group(f"bare/{one.row.guid}", self._text(f"bare/{one.row.guid}", one)) for one in self.messages]
        side_by_side = (
            _node("avatar", "AXImage", "ConversationAvatar"),
            _group("lists", self._search()),
            _node("name", "AXStaticText", "ConversationNameText", AXValue=self.title),
            _node("main", "AXGroup", "TranscriptCollectionView", *rows),
            self._sidebar(),
            _node("bare/composer", "AXTextArea"),
        )
        return [_group("panes", *side_by_side)]

    def _search(self) -> Node:
        return _node("search", "AXTextField", AXSubrole="AXSearchField")

    def _menu_bar(self) -> Node:
        item = _node("bar/tapback", "AXMenuItem", "tapback_last_message…", AXEnabled=True)
        if incoming := [one for one in self.shown.latest(self.state.chat, _ON_SCREEN) if one.sender]:
            item.actions["AXPress"] = partial(setattr, self.state, "picker", incoming[-1].row.guid)
        return _node("bar", "AXMenuBar", "", _node("bar/edit", "AXMenu", "", item))

    def _sidebar(self) -> Node:
        rows = []
        for chat in self.shown.sidebar(_ON_SCREEN):
            name, preview = self.shown.title(chat), "".join(one.text for one in self.shown.latest(chat, 1))
            row = _node(f"row/{chat}", "AXStaticText", AXDescription=f"{name}, {preview}")
            row.attributes["AXSelected"] = self.variants.rows_report_selection and chat == self.state.chat
            row.actions = {"AXPress": partial(self.state.show_chat, chat), _action(f"Pin {name}"): lambda: None}
            if self.variants.row_marks_read:
                key = "MARK_AS_READ" if self.shown.is_unread(chat) else "MARK_AS_UNREAD"
                row.actions[_action(self._word(key))] = partial(self.desktop.toggle_read, chat)
            rows.append(row)
        return _node("sidebar", "AXGroup", "ConversationList", *rows)

    def _to_field(self) -> list[Node]:
        addresses, style = self.state.addressing, self.variants.to_field
        if not addresses and self.variants.to_in_every_chat:
            addresses, style = self.shown.store.members(self.state.chat), "list"
        if not addresses:
            return []
        if style == "list":
            return [_node("to", "AXPopUpButton", AXDescription=f"To: {', '.join(map(self.shown.name, addresses))}")]
        # Nothing says that an identifier cannot hold something private.
        tokens = [_node(f"to/{one}", "AXPopUpButton", one, AXDescription=self.shown.name(one)) for one in addresses]
        if style == "labelled_tokens":
            for token, address in zip(tokens, addresses, strict=True):
                token.attributes["AXUserInputLabels"] = [self.shown.name(address), address]
        return [_node("to", "AXTextField", "", *tokens)]

    def _entry(self) -> Node:
        state = self.state
        draft = state.drafts.get(state.chat, "")
        ordinary = "TEXT_MESSAGE" if self.shown.is_sms(state.chat) else "MADRID"
        composer = _node("composer", "AXTextField", "messageBodyField", AXValue=draft or None)
        composer.attributes |= {
            "AXPlaceholderValue": self._word("balloon.message.reply" if state.thread else ordinary),
            "AXNumberOfCharacters": len(draft),
            "AXFocused": state.focus == "composer" and not state.addressing,  # a new message never reports it
        }
        return _node("entry", "AXGroup", "MessageEntryView", composer)

    def _editor(self) -> list[Node]:
        state = self.state
        confirm = _node("edit-confirm", "AXButton", AXDescription=self._word("editing.confirm.button"))
        cancel = _node("edit-cancel", "AXButton", AXDescription=self._word("editing.reject.button"))
        cancel.actions["AXPress"] = partial(setattr, state, "editing", None)
        if not state.editing:
            return [confirm, cancel] * self.variants.edit_buttons_stay
        field = _node("edit-field", "AXTextField", AXValue=state.edit_text, AXFocused=state.focus == "edit-field")
        return [_group("editor", field, confirm, cancel)]

    def _context_menu(self, message: Balloon) -> Node:
        item = _node("menu/edit", "AXMenuItem", "edit")
        item.actions["AXPress"] = partial(self._begin_edit, message)
        menu = _node("menu", "AXMenu", "", *[item] * (self.variants.edit_opens != "nothing"))
        menu.actions["AXCancel"] = partial(setattr, self.state, "menu", None)
        return menu

    def _begin_edit(self, message: Balloon) -> None:
        state, opened = self.state, self.messages[-1] if self.variants.edit_opens == "last" else message
        state.editing, state.edit_text, state.menu, state.focus = opened.row.guid, opened.text, None, "edit-field"

    def _picker(self, message: Balloon) -> Node:
        own, is_known = self.desktop.own_tapback(message), self.variants.picker == "known"
        buttons = []
        for place, name in enumerate(PICKER_BUTTONS):
            button = _node(f"picker/{name}", "AXButton", name * (is_known and self.version >= 15))
            button.attributes["AXSelected"] = own == place
            button.actions["AXPress"] = partial(self.desktop.toggle_tapback, message, place)
            buttons.append(button)
        if self.version >= 15:  # in an order of the owner's habits
            return _group("picker", _node("picker/list", "AXGroup", "TapbackPickerCollectionView", *buttons[::-1]))
        extras = ["reply"] * (not self.state.thread) + ["pin"] * ("://" in message.text)
        strangers = [] if is_known else [_node(f"picker/{place}", "AXButton") for place in range(3)]
        return _group("picker", *strangers, *buttons, *(_node(f"picker/{name}", "AXButton") for name in extras))

    def _transcript(self, name: str, messages: list[Balloon]) -> Node:
        rows = [_group(f"{name}/row/{message.row.guid}", self._bubble(name, message)) for message in messages]
        if rows:
            date = _group(f"{name}/heading", _node(f"{name}/date", "AXStaticText", AXDescription="Today"))
            rows = [date, *rows, _node(f"{name}/receipt", "AXStaticText")]
        return _node(name, "AXGroup", "TranscriptCollectionView", *rows, AXDescription="Messages")

    def _text(self, key: str, message: Balloon) -> Node:
        return _node(f"{key}/text", "AXTextArea", "CKBalloonTextView", AXValue=message.text)

    def _bubble(self, transcript: str, message: Balloon) -> Node:
        """Each release keeps a bubble's words somewhere else."""
        key, sender = f"{transcript}/{message.row.guid}", message.sender
        spoken = f"{self.shown.name(sender) if sender else 'Your iMessage'}, {message.text or 'Attachment'}, 9:41"
        node = _node(key, "AXGroup", "Sticker" * (self.version >= 26), AXDescription=spoken)
        node.attributes["AXSelected"] = transcript == "main" and self.state.selected == message.row.guid
        if message.text and self.version >= 27:
            node.attributes["AXUserInputLabels"] = [message.text]
        elif message.text and self.version >= 15:
            node.children = [self._text(key, message)]
        node.actions = self._bubble_actions(message)
        return node

    def _bubble_actions(self, message: Balloon) -> dict[str, Callable[[], object]]:
        state, desktop, guid = self.state, self.desktop, message.row.guid
        actions: dict[str, Callable[[], object]] = {
            "balloon.message.reply": partial(setattr, state, "thread", message.root or guid)
        }
        if self.variants.picker_action:
            key = "TAPBACK_DETAILS_ELLIPSIS" if self.version >= 26 else "acknowledgments.action.title"
            actions[key] = lambda: setattr(state, "picker", None if state.picker else guid)
        if self.version == 26:
            actions |= {key: partial(desktop.toggle_tapback, message, at) for at, key in enumerate(DIRECT_TAPBACKS)}
        age = clock.now() - message.date if not message.sender and self.version >= 13 else clock.FOREVER
        if age < 2 * clock.MINUTE:
            actions["UNDO_SEND_ACTION"] = lambda: desktop.commit("unsend", lambda store: store.unsend(message.row))
        if age < 15 * clock.MINUTE and self.version >= 15:
            actions["edit.button"] = partial(self._begin_edit, message)
        named = {_action(self._word(key)): action for key, action in actions.items()}
        if age < 15 * clock.MINUTE:
            named["AXShowMenu"] = partial(setattr, state, "menu", guid)
        return named
