"""Writes that change what exists: tapbacks, edits, unsends and read state. Each checks Apple's limits first."""

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, MessagesUnavailable, NoEditRoute, SenderUnavailable, Unsupported
from imessage_hub.core.model import TAPBACKS, Message
from imessage_hub.history import echoes, naming, timeline
from imessage_hub.history.archive import View
from imessage_hub.history.unread import unread_by_chat
from imessage_hub.macos import imsg, permissions
from imessage_hub.macos.outcome import NO_MESSAGES
from imessage_hub.outbox import recipients
from imessage_hub.outbox.plan import Checks, Plan, checked_text

_MAX_EDITS = 5
_EDIT_MINUTES, _UNSEND_MINUTES = 15, 2


class Change(Struct, frozen=True):
    def look(self, view: View) -> Plan:
        """What it is about, and whether chat.db shows it already. This also confirms it afterwards."""
        raise NotImplementedError

    def check(self, checks: Checks, plan: Plan) -> None:
        """Raises if Messages would not allow it."""
        raise NotImplementedError

    def plan(self, checks: Checks) -> Plan:
        plan = self.look(checks.view)
        if plan.is_done and not checks.view.grant.read:  # "unchanged" would reveal the state of any chat.
            checks.policy.allowlist.require(plan.recipients, by_name=False)
        if plan.chat and not plan.is_done:
            if not (plan.action == "read" and checks.view.grant.marks_any_chat):
                checks.require_allowed(recipients.of_chat(plan.chat).recipients)
            self.check(checks, plan)
        return plan


class React(Change, frozen=True):
    message: int | str
    tapback: str | None
    """None clears the owner's tapback."""

    def __post_init__(self) -> None:
        if self.tapback is not None and self.tapback not in TAPBACKS:
            raise BadContent(f"A reaction is one of {', '.join(TAPBACKS)}, or none.", "reaction")

    def look(self, view: View) -> Plan:
        message = timeline.find(view, self.message)
        if view.is_note_to_self(message) and (copy := echoes.other_copy(view, message)):
            on_the_copy = timeline.find(view, copy.id).reactions  # Messages may file a tapback under either
            message.reactions = sorted([*message.reactions, *on_the_copy], key=lambda row: row.position)
        pinned, chat, text = React(message.guid, self.tapback), message.chat, self.tapback or "(remove the tapback)"
        return Plan(pinned, "reaction", chat, chat.members, message, text, own_tapback(message) == self.tapback)

    def check(self, checks: Checks, plan: Plan) -> None:
        message = plan.target
        assert message
        if message.event or message.unsent_at:
            raise BadContent("An event or an unsent message takes no tapback.", "message_id")
        parts, own = message.parts, [row.reaction for row in message.reactions if row.from_me]
        if self.tapback is None and parts and own and own[-1] and own[-1].part not in (None, parts[0].index):
            raise Unsupported("This tapback is on a later part of the message, and can be removed only in Messages.")
        if self.tapback is None and own_tapback(message) not in TAPBACKS:
            raise Unsupported("An emoji or sticker tapback can be removed only in Messages. Replace it with another.")
        checks.require_accessibility(SenderUnavailable)


class Edit(Change, frozen=True):
    message: int | str
    text: str

    def __post_init__(self) -> None:
        if not checked_text(self.text):
            raise BadContent("Give the new text. To take a message back, unsend it.", "text")

    def look(self, view: View) -> Plan:
        message, text = timeline.find(view, self.message), self.text.strip()
        is_done = message.from_me and message.text == text
        return Plan(Edit(message.guid, text), "edit", message.chat, message.chat.members, message, text, is_done)

    def check(self, checks: Checks, plan: Plan) -> None:
        message, mac = _own_recent(checks, plan, "edited", _EDIT_MINUTES), checks.policy.mac
        if message.edit_count >= _MAX_EDITS:
            raise BadContent(f"Apple allows {_MAX_EDITS} edits, and this message has had them.", "message_id")
        if not message.text or message.balloon:
            raise BadContent("Only a text can be edited.", "message_id")
        # Asked each time, because imsg relaunches Messages if its bridge has gone since we last looked.
        if imsg.can_carry(plan.text) and imsg.bridge_is_up(mac):
            plan.route = "bridge"
        elif checks.policy.accessibility(fresh=checks.is_first) != "granted":
            why = permissions.cure("accessibility") if mac.window else NO_MESSAGES.detail
            error = NoEditRoute(f"{why} (imsg's bridge is the other way to edit, and it is not up.)")
            error.details = {
                "msg_id": message.id,
                "message_guid": message.guid,
                "chat": message.chat.identifier,
                "display_name": message.chat.display_name,
                "original_text": message.text if checks.view.grant.read else None,
                "suggested_text": plan.text,
            }
            raise error


class Unsend(Change, frozen=True):
    message: int | str

    def look(self, view: View) -> Plan:
        message = timeline.find(view, self.message)
        is_done = message.from_me and message.unsent_at > 0
        return Plan(Unsend(message.guid), "unsend", message.chat, message.chat.members, message, is_done=is_done)

    def check(self, checks: Checks, plan: Plan) -> None:
        _own_recent(checks, plan, "unsent", _UNSEND_MINUTES)
        checks.require_accessibility(SenderUnavailable)


class MarkRead(Change, frozen=True):
    chat_guid: str

    def look(self, view: View) -> Plan:
        chat = naming.by_id(view, self.chat_guid)
        return Plan(self, "read", chat, chat.members, is_done=not unread_by_chat(view, [chat.id]))

    def check(self, checks: Checks, plan: Plan) -> None:
        checks.require_accessibility(MessagesUnavailable)


def own_tapback(message: Message) -> str | None:
    own = [row.reaction for row in message.reactions if row.from_me and row.reaction and not row.error]
    return own[-1].kind if own and own[-1].added else None


def _own_recent(checks: Checks, plan: Plan, verb: str, minutes: int) -> Message:
    message = plan.target
    assert message
    if 0 < checks.policy.mac.version < 13 or not checks.view.reader.schema.has_edits:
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
