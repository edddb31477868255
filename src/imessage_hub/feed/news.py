"""Deciding what a row that is news amounts to: an event, part of an earlier message, or not complete yet."""

from typing import Any, Literal

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.model import Message
from imessage_hub.feed.horizon import is_late, lacks_a_file
from imessage_hub.feed.journal import Event, Kind
from imessage_hub.history.archive import View
from imessage_hub.history.links import root_of

TWIN_PATIENCE = 2 * clock.SECOND
_SPLIT_WITHIN = clock.MINUTE
_TWIN_WITHIN = 10 * clock.SECOND

Verdict = Literal["announce", "wait", "skip"]


def is_empty(message: Message) -> bool:
    said = (message.text, message.subject, message.attachments, message.balloon, message.damaged, message.unsent_at)
    return not (lacks_a_file(message) or message.event or message.reaction or message.vote or any(said))


def rule_event(message: Message) -> str | None:
    """The message's kind of event, as webhook rules and `imessage changes` name it, or None if it has none."""
    if message.chat.is_junk:
        return None
    if message.reaction:
        return "reaction"
    if message.event or message.is_echo or is_empty(message):
        return None
    return "message_out" if message.from_me else "message_in"


def event_for(view: View, kind: Kind, message: Message, /, **fields: Any) -> Event:
    chat = message.chat
    about: dict[str, Any] = {"message": message.guid, "date": message.date} | fields
    return Event(
        kind,
        pins=view.directory.pins_of(chat.id),
        chat_id=chat.id,
        chat=chat.guid,
        row=message.id,
        from_me=message.from_me,
        **about,
    )


def announcement(view: View, message: Message) -> Event:
    late = is_late(message)
    if message.reaction:
        kind: Kind = "reaction.added" if message.reaction.added else "reaction.removed"
        return event_for(view, kind, message, message=message.target_guid or "", reaction=message.guid, late=late)
    receipts = ("delivered",) * message.is_delivered + ("read_receipt",) * bool(message.is_read)
    return event_for(
        view, "message.created", message, is_system=bool(message.event), receipts=receipts * message.from_me, late=late
    )


def judge(view: View, message: Message, waited: int, *, earlier_row_may_come: bool) -> Verdict:
    if message.chat.is_junk and not message.from_me:
        return "skip"
    if is_empty(message):
        return "wait"  # its body or its file may be written later
    if message.is_preview:
        root = root_of(view, message)
        if root and message.date - root.date < _SPLIT_WITHIN:
            return "skip"
        if earlier_row_may_come:
            return "wait"
    if message.is_echo:
        return "skip"
    if message.from_me and not message.reaction and view.is_note_to_self(message):
        return _judge_note(view, message, waited)
    return "announce"


def _judge_note(view: View, outgoing: Message, waited: int) -> Verdict:
    """A note to oneself is stored once in each direction, and only one of the two rows is announced.

    That is the outgoing row if this program sent it, and the incoming row if the owner typed it."""
    if view.is_own_send(outgoing):
        return "announce"
    near = queries.between(outgoing.date - _TWIN_WITHIN, outgoing.date + _TWIN_WITHIN)
    places = queries.positions(view.reader, [outgoing.chat.id], 50, after=near[0], before=near[1])
    if any(not row.from_me and row.text == outgoing.text for row in view.load(place[1] for place in places)):
        return "skip"
    return "wait" if waited < TWIN_PATIENCE else "announce"
