"""Whose turn it is in each active chat."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.schema import IS_PENDING, IS_SHOWN, IS_TAPBACK
from imessage_hub.core import clock
from imessage_hub.core.model import Position

_SAID = f"""chat_message_join j CROSS JOIN message m ON m.ROWID = j.message_id WHERE j.chat_id = chat AND {IS_SHOWN}
    AND NOT ifnull(m.item_type, 0) AND NOT ifnull(m.is_system_message, 0) AND NOT ifnull(m.is_spam, 0)"""
_ACTIVE = """SELECT DISTINCT +j.chat_id AS chat FROM message m CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
    WHERE m.date >= :date"""

# It changes with an edit or an unsend, and with a body or a file that comes late. A voice note and a reply differ
# after any commit, because a transcript, or an earlier message of the thread, arrives without a mark on the row.
_STATE = """printf('%d %d %d %d %d %d', m.date_edited, m.date_retracted, length(m.attributedBody), length(m.text),
    length(m.payload_data),
    CASE WHEN m.is_audio_message OR m.thread_originator_guid NOT NULL THEN :commit ELSE m.cache_has_attachments END)"""


class Turn(NamedTuple):
    chat: int
    answer: Position
    """The owner's latest message or tapback, or zeros."""
    after: str | None
    """What others wrote since. It stays packed, because most turns were judged by an earlier call."""
    answer_state: str | None
    """It makes this turn unequal to one in which the answer read differently. `after` does so for the others."""

    def messages(self) -> list[tuple[int, bool]]:
        """Ids, oldest first, each with whether it may be meant for the owner: a reply, a mention or a name."""
        rows = sorted(tuple(map(int, row.split()[:3])) for row in self.after.split(",")) if self.after else []
        return [(message_id, bool(is_pointed)) for _, message_id, is_pointed in rows]


def turns_since(
    reader: Reader, date: int, chats: Collection[int] | None, names: Iterable[str], commit: int
) -> list[Turn]:
    """Each chat is walked back only as far as the owner's last answer. `commit` changes whenever chat.db does."""
    # A body is a blob, in which SQLite cannot ignore case.
    spellings = sorted({form for name in names for form in (name, name.lower(), name.title(), name.upper())})
    words = {f"word{number}": word.encode() for number, word in enumerate(("ConfirmedMention", *spellings))}
    named = " OR ".join(f"instr(ifnull(m.attributedBody, CAST(m.text AS BLOB)), :{word})" for word in words)
    query = f"""
    SELECT chat, ifnull(answer.date, 0), ifnull(answer.ROWID, 0), (
        SELECT group_concat(
            printf('%d %d %d ', m.date, m.ROWID, m.thread_originator_guid NOT NULL OR {named}) || {_STATE})
        FROM {_SAID} AND j.message_date >= ifnull(answer.date, :date) AND NOT m.is_from_me AND NOT {IS_TAPBACK}),
        (SELECT {_STATE} FROM message m WHERE m.ROWID = answer.ROWID)
    FROM ({_ACTIVE if chats is None else "SELECT value AS chat FROM json_each(:chats)"})
    LEFT JOIN message answer ON answer.ROWID = (
        SELECT m.ROWID FROM {_SAID} AND j.message_date >= :date AND +m.is_from_me AND NOT ifnull(m.error, 0)
        AND NOT {IS_PENDING} ORDER BY j.message_date DESC, j.message_id DESC LIMIT 1)
    """
    rows = reader.rows(query, date=date, now=clock.now(), chats=each(chats or ()), commit=commit, **words)
    return [Turn(chat, (at, row), after, state) for chat, at, row, after, state in rows]
