"""Writes that change what exists: tapbacks, edits, unsends and read state. Each checks Apple's limits first."""

from dataclasses import dataclass
from typing import Protocol

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, HubError, MessagesUnavailable, SenderUnavailable, Unsupported
from imessage_hub.core.model import TAPBACKS, Chat, Message
from imessage_hub.history import conversations, timeline
from imessage_hub.history.archive import View
from imessage_hub.outbox.plan import checked_text

_MAX_EDITS = 5
_EDIT_MINUTES, _UNSEND_MINUTES = 15, 2


@dataclass
class Subject:
    """What a change is about, as chat.db shows it now."""

    chat: Chat
    message: Message | None
    is_done: bool


class Change(Protocol):
    name: str
    """Also names the error when the result is unknown."""
    unavailable: type[HubError]

    @property
    def wording(self) -> str: ...

    def look(self, view: View) -> Subject: ...

    def check(self, view: View, subject: Subject, macos: int) -> None:
        """Raises if Messages would not allow it."""


@dataclass
class React:
    message: int | str
    tapback: str | None
    """None clears the owner's tapback."""
    name = "reaction"
    unavailable: type[HubError] = SenderUnavailable

    def __post_init__(self) -> None:
        if self.tapback is not None and self.tapback not in TAPBACKS:
            raise BadContent(f"A reaction is one of {', '.join(TAPBACKS)}.", "reaction")

    @property
    def wording(self) -> str:
        return self.tapback or "(remove the tapback)"

    @staticmethod
    def current(message: Message) -> str | None:
        own = [row.reaction for row in message.reactions if row.from_me and row.reaction and not row.error]
        return own[-1].kind if own and own[-1].added else None

    def look(self, view: View) -> Subject:
        message = timeline.find(view, self.message)
        return Subject(message.chat, message, self.current(message) == self.tapback)

    def check(self, view: View, subject: Subject, macos: int) -> None:
        assert subject.message
        if subject.message.event or subject.message.unsent_at:
            raise BadContent("An event or an unsent message takes no tapback.", "message_id")
        parts, own = subject.message.parts, [row.reaction for row in subject.message.reactions if row.from_me]
        if self.tapback is None and parts and own and own[-1] and own[-1].part not in (None, parts[0].index):
            raise Unsupported("This tapback is on a later part of the message, and can be removed only in Messages.")
        if self.tapback is None and self.current(subject.message) not in TAPBACKS:
            raise Unsupported("An emoji or sticker tapback can be removed only in Messages. Replace it with another.")


@dataclass
class Edit:
    message: int | str
    wording: str
    name = "edit"
    unavailable: type[HubError] = SenderUnavailable

    def __post_init__(self) -> None:
        self.wording = checked_text(self.wording)
        if not self.wording:
            raise BadContent("Give the new text. To take a message back, unsend it.", "text")

    def look(self, view: View) -> Subject:
        message = timeline.find(view, self.message)
        return Subject(message.chat, message, message.from_me and message.text == self.wording)

    def check(self, view: View, subject: Subject, macos: int) -> None:
        message = _own_recent(view, subject, macos, "edited", _EDIT_MINUTES)
        if message.edit_count >= _MAX_EDITS:
            raise BadContent(f"Apple allows {_MAX_EDITS} edits, and this message has had them.", "message_id")
        if not message.text or message.balloon:
            raise BadContent("Only a text can be edited.", "message_id")


@dataclass
class Unsend:
    message: int | str
    name = "unsend"
    wording = ""
    unavailable: type[HubError] = SenderUnavailable

    def look(self, view: View) -> Subject:
        message = timeline.find(view, self.message)
        return Subject(message.chat, message, message.from_me and message.unsent_at > 0)

    def check(self, view: View, subject: Subject, macos: int) -> None:
        _own_recent(view, subject, macos, "unsent", _UNSEND_MINUTES)


@dataclass
class MarkRead:
    chat_guid: str
    name = "read"
    wording = ""
    unavailable: type[HubError] = MessagesUnavailable

    def look(self, view: View) -> Subject:
        chat = conversations.by_guid(view, self.chat_guid)
        return Subject(chat, None, chat.id not in conversations.unread_by_chat(view))

    def check(self, view: View, subject: Subject, macos: int) -> None:
        """Apple sets no limit here."""


def _own_recent(view: View, subject: Subject, macos: int, verb: str, minutes: int) -> Message:
    message = subject.message
    assert message
    if 0 < macos < 13 or not view.reader.schema.has_edits:
        raise Unsupported(f"Messages can be {verb} on macOS 13 or later.")
    if not message.from_me or message.event:
        raise BadContent(f"Only your own messages can be {verb}.", "message_id")
    if message.unsent_at:
        raise BadContent("This message was unsent.", "message_id")
    if message.service != "iMessage" or message.error or (message.schedule and message.schedule.pending):
        raise BadContent(f"Only an iMessage that was sent can be {verb}.", "message_id")
    if clock.now() - message.date > minutes * clock.MINUTE:
        raise BadContent(f"Apple lets a message be {verb} for {minutes} minutes, and this one is older.", "message_id")
    if len(message.parts or ()) > 1:
        raise Unsupported(f"This message has several parts, and can be {verb} only in Messages.")
    return message
