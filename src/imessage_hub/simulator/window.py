"""Messages' window as an Accessibility tree, in the layouts of macOS 12 to 26 and in two languages."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from imessage_hub.core.model import TAPBACKS, Chat, Handle, Message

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
    "MADRID": ("iMessage", "iMessage"),
    "TEXT_MESSAGE": ("Text Message", "Textnachricht"),
}
DIRECT_TAPBACKS = dict(zip(TAPBACKS, [key for key in WORDS if key.startswith("acknowledgment.type.")], strict=True))
PICKER_BUTTONS = dict(
    zip(TAPBACKS, ("heart", "thumbsUp", "thumbsDown", "ha", "exclamation", "questionMark"), strict=True)
)


class WindowState(Struct):
    """What outlives one operation. Chats are row ids; messages are GUIDs."""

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


@dataclass
class Node:
    """Its key is its identity: the same thing on screen has the same key each time the tree is drawn."""

    key: str
    attributes: dict[str, Any] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)
    actions: dict[str, Callable[[], object]] = field(default_factory=dict)


def shown_name(person: Handle) -> str:
    number = person.address
    spaced = f"+1 ({number[2:5]}) {number[5:8]}-{number[8:]}" if number.startswith("+1") else number
    return person.name or spaced


def title_of(chat: Chat, language: str) -> str:
    if chat.display_name or not chat.is_group:
        return chat.display_name or shown_name(chat.members[0])
    *others, last = (member.name.split()[0] if member.name else shown_name(member) for member in chat.members)
    return f"{', '.join(others)} {'&' if language == 'en' else 'und'} {last}"


def bubble_node(key: str, message: Message, macos: int, *, selected: bool) -> Node:
    """Each release keeps a bubble's words somewhere else."""
    text = message.parts[0].text if message.parts else message.text or ""
    node = Node(key, {"AXSelected": selected, "AXDescription": f"{message.sender}, {text or 'Attachment'}, 9:41"})
    if text and macos >= 26:
        node.attributes["AXUserInputLabels"] = [text]
    elif text and macos >= 15:
        node.children = [Node(f"{key}/text", {"AXIdentifier": "CKBalloonTextView", "AXValue": text})]
    return node
