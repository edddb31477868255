"""What the pretend window is made of: its words in two languages, its state and its nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from imessage_hub.simulator.behaviour import Saved

TABLES = (
    "AccessibilityBundles/ChatKitFramework.axbundle/Contents/Resources/Accessibility.loctable",
    "PrivateFrameworks/ChatKit.framework/Contents/Resources/ChatKit.loctable",
)
# Written for the simulator; they need not be Apple's wording, only different from English.
WORDS = {
    "acknowledgments.action.title": ("React", "Reagieren"),
    "TAPBACK_DETAILS_ELLIPSIS": ("Tapback Details…", "Tapback-Details …"),
    "acknowledgment.type.heart": ("Heart", "Herz"),
    "acknowledgment.type.thumbs.up": ("Thumbs up", "Daumen hoch"),
    "acknowledgment.type.thumbs.down": ("Thumbs down", "Daumen runter"),
    "acknowledgment.type.ha": ("Ha ha!", "Haha!"),
    "acknowledgment.type.exclamation": ("Exclamation mark", "Ausrufezeichen"),
    "acknowledgment.type.question.mark": ("Question mark", "Fragezeichen"),
    "balloon.message.reply": ("Reply", "Antworten"),
    "group.reply.collection": ("Reply transcript", "Antwortverlauf"),
    "edit.button": ("Edit", "Bearbeiten"),
    "editing.confirm.button": ("Send edit", "Bearbeitung senden"),
    "editing.reject.button": ("Cancel edit", "Bearbeitung abbrechen"),
    "UNDO_SEND_ACTION": ("Undo Send", "Senden widerrufen"),
    "MARK_AS_READ": ("Mark as Read", "Als gelesen markieren"),
    "MARK_AS_UNREAD": ("Mark as Unread", "Als ungelesen markieren"),
    "MADRID": ("iMessage", "iMessage"),
    "TEXT_MESSAGE": ("Text Message", "Textnachricht"),
}
DIRECT_TAPBACKS = [key for key in WORDS if key.startswith("acknowledgment.type.")]
PICKER_BUTTONS = ("heart", "thumbsUp", "thumbsDown", "ha", "exclamation", "questionMark")


class WindowState(Saved, Struct):
    """What outlives one operation. Chats are row ids; messages are GUIDs."""

    FILE = "window.json"

    chat: int = 0
    selected: str | None = None
    thread: str | None = None
    """The first message of the open reply view."""
    picker: str | None = None
    menu: str | None = None
    editing: str | None = None
    edit_text: str = ""
    addressing: list[str] = []
    focus: str | None = None
    drafts: dict[int, str] = {}
    pasted: list[str] = []
    clipboard: list[dict[str, bytes]] = []
    clipboard_changes: int = 0

    def show_chat(self, chat: int) -> None:
        """As when the owner clicks a conversation."""
        if chat != self.chat or self.addressing:
            self.selected = self.thread = self.picker = self.menu = self.editing = None
            self.chat, self.addressing = chat, []


@dataclass
class Node:
    """Its key is its identity: the same thing on screen has the same key each time the tree is drawn."""

    key: str
    attributes: dict[str, Any] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)
    actions: dict[str, Callable[[], object]] = field(default_factory=dict)
