"""What is really unread. A row can keep `is_read = 0` for years in a conversation that was read long ago."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from imessage_hub.apple import queries
from imessage_hub.core.model import Position

if TYPE_CHECKING:
    from imessage_hub.history.archive import View


def unread_by_chat(view: "View", chats: Iterable[int] | None = None) -> dict[int, list[Position]]:
    """The incoming messages after the newest one that was read, oldest first. No grant is applied to the chats."""
    messages, tapbacks = view.until_next_commit("flagged", lambda: queries.flagged_unread(view.reader))
    known: dict[int, list[Position]] = view.until_next_commit("unread", dict)
    wanted = (
        [*(messages | tapbacks)] if chats is None else [chat for chat in chats if chat in messages or chat in tapbacks]
    )
    directory = view.directory
    rows = {
        chat: directory.conversation(chat) for chat in wanted if chat not in known and chat in directory.tables.chats
    }
    oldest: dict[int, int] = {}
    for chat, conversation in rows.items():
        date = (messages.get(chat) or tapbacks[chat])[0][0]
        for row in conversation:
            oldest[row] = min(date, oldest.get(row, date))
    read = queries.newest_read(view.reader, oldest) if oldest else {}
    for chat, conversation in rows.items():
        boundary = max([read.get(row, queries.BEGINNING) for row in conversation])
        found = [place for place in messages.get(chat, ()) if place > boundary]
        # Mark as Unread lands on the last incoming row, which may be a tapback.
        known[chat] = found or [place for place in tapbacks.get(chat, ())[-1:] if place > boundary]
    return {chat: places for chat in wanted if (places := known.get(chat))}
