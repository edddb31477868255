"""What is really unread. A row can keep `is_read = 0` for years in a conversation that was read long ago."""

from typing import TYPE_CHECKING

from imessage_hub.apple import queries
from imessage_hub.core.model import Position

if TYPE_CHECKING:
    from imessage_hub.history.archive import View


def unread_by_chat(view: "View") -> dict[int, list[Position]]:
    """Of every chat row, seen or not, oldest first: the incoming messages after the newest one that was read."""
    return view.until_next_commit("unread", lambda: _unread(view))


def _unread(view: "View") -> dict[int, list[Position]]:
    directory, reader = view.directory, view.reader
    messages, tapbacks = queries.flagged_unread(reader)
    flagged = {chat: places for chat, places in (tapbacks | messages).items() if chat in directory.tables.chats}
    oldest: dict[int, int] = {}
    for chat, places in flagged.items():
        for row in directory.conversation(chat):
            oldest[row] = min(places[0][0], oldest.get(row, places[0][0]))
    read = queries.newest_read(reader, oldest)
    unread = {}
    for chat in flagged:
        rows = directory.conversation(chat)
        boundary = max(read.get(row, queries.BEGINNING) for row in rows) if read else queries.BEGINNING
        found = [place for place in messages.get(chat, ()) if place > boundary]
        # Mark as Unread lands on the last incoming row, which may be a tapback.
        if found := found or [place for place in tapbacks.get(chat, ())[-1:] if place > boundary]:
            unread[chat] = found
    return unread
