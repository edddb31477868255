"""Rows that nobody wrote: who did what in a group, and who shared a location with whom."""

from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.directory import Directory
from imessage_hub.apple.schema import IS_SHOWN
from imessage_hub.core.model import GroupEvent, Handle, Message

_MEMBERSHIP, LOCATION = 1, 4
_ADDED, _REMOVED = 0, 1
_FROM_OWNER = 0
KINDS = {
    (_MEMBERSHIP, _ADDED): "added",
    (_MEMBERSHIP, _REMOVED): "removed",
    (2, 0): "renamed",
    (3, 0): "left",
    (3, 1): "photo_set",
    (3, 2): "photo_removed",
    # Sources disagree on which of these sets a background and which removes it.
    (3, 3): "background_changed",
    (3, 4): "background_changed",
    (3, 6): "background_changed",
    (LOCATION, 0): "location_started",
    (LOCATION, 1): "location_stopped",
    (5, 0): "audio_kept",
    (6, 0): "facetime",
}
_SIMULTANEOUS = f"""
SELECT ifnull(m.group_action_type, 0), m.ROWID, m.other_handle, m.handle_id
FROM message m CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
WHERE m.date = (SELECT date FROM message WHERE ROWID = :id) AND +m.item_type = {_MEMBERSHIP}
    AND +j.chat_id = :chat AND {IS_SHOWN}
LIMIT 3
"""


def add_event(
    message: Message,
    item_type: int,
    action: int,
    share_status: int,
    share_direction: int | None,
    other: Handle | None,
    title: str | None,
) -> None:
    kind = KINDS.get((item_type, share_status if item_type == LOCATION else action), f"unknown_{item_type}_{action}")
    if item_type == LOCATION:
        # Only on these rows can the owner be the actor without is_from_me.
        message.from_me |= other is not None and share_direction == _FROM_OWNER
        message.handle = message.handle or other
        other = (other or message.handle) if message.from_me else None
    message.event = GroupEvent(kind, other, title)


def with_changed_numbers(reader: Reader, directory: Directory, messages: list[Message]) -> list[Message]:
    """A changed number is stored as a removal and an addition with one date, and Messages shows one line.

    The later row stands for both, so that someone who polled between the two still learns of the change.
    """
    shown = []
    for message in messages:
        event = message.event
        if event and event.kind in ("added", "removed"):
            if change := _change_of_number(reader, directory, message):
                later_row, old, new = change
                if message.id != later_row:
                    continue
                message.from_me, message.handle = False, old
                message.event = GroupEvent("number_changed", new, None)
            elif event.kind == "added" and event.other and event.other.key == message.sender_key:
                event.kind = "number_changed"  # Nobody can add themselves.
        shown.append(message)
    return shown


def _change_of_number(reader: Reader, directory: Directory, message: Message) -> tuple[int, Handle, Handle] | None:
    """The later row's id, the old handle and the new one."""
    rows = reader.rows(_SIMULTANEOUS, id=message.id, chat=message.chat.id) if message.date else []
    if sorted(row[0] for row in rows) != [_ADDED, _REMOVED]:
        return None
    (_, addition, added, adder), (_, removal, removed, remover) = sorted(rows)
    new = directory.handle(added)
    if new is None:
        return None
    # If both rows name the new handle, the old one is left as a sender.
    candidates = (removed, remover, adder)
    old = next((handle for handle in map(directory.handle, candidates) if handle and handle.key != new.key), None)
    return (max(addition, removal), old, new) if old else None
