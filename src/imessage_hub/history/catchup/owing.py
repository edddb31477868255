"""Which of the messages since the owner's last answer await a reply."""

import re
from collections.abc import Iterable

from imessage_hub.apple import queries
from imessage_hub.apple.turns import Turn
from imessage_hub.core import clock
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.model import Message, Position
from imessage_hub.core.text import fold
from imessage_hub.history.archive import View
from imessage_hub.history.catchup.cues import Cue, cue_of, is_english

_MOST_READ = 50
_FOLLOWING = 4
_SHORT_REMARK = 3
_LONGEST_READ = 2000
_SAME_EXCHANGE = 12 * clock.HOUR
_TAPBACK_AS_TEXT = re.compile(
    r"(?:Loved|Liked|Disliked|Laughed at|Emphasized|Questioned|Reacted \S{1,16} to|Removed an? [a-z ]{1,20} from) "
    r'(?:[“"].*[”"]|an? (?:image|movie|attachment|audio message|sticker|contact|location))',
    re.DOTALL,
)
"""Over SMS a tapback travels as its description."""


def owner_names(view: View) -> set[str]:
    """The first names and nicknames on the owner's own card, with and without accents."""
    names = [name for number in view.contacts.me for name in view.contacts.person(number).first_names]
    return {form for name in names for form in (name, fold(name)) if len(form) > 1}


def words_in(message: Message) -> str:
    return fold((message.text or message.transcript or "")[:_LONGEST_READ])


def owed_in(view: View, turn: Turn, *, is_group: bool) -> tuple[list[Position], list[Position]]:
    """What awaits a reply, and in a direct chat the last message too, which shows where things stand."""
    listed = turn.messages()
    ids = [message_id for message_id, _ in listed]
    if is_group:
        # What follows a message for the owner may withdraw it.
        starts = [index for index, (_, is_pointed) in enumerate(listed) if is_pointed][-_MOST_READ:]
        starts = [0, *starts] if turn.answer[0] else starts
        wanted = [*dict.fromkeys(row for index in starts for row in ids[index : index + 1 + _FOLLOWING])]
    else:
        wanted = ids[-_MOST_READ:]
    messages = [message for message in view.load(wanted, [turn.chat]) if _stands(view, message)]
    owed: list[Message] = []
    for message in messages:
        cue = _cue(message)
        follows_owner = message.date - turn.answer[0] < _SAME_EXCHANGE
        if cue == "withdraws":
            theirs = [earlier for earlier in owed if earlier.sender_key == message.sender_key]
            asked = [earlier for earlier in theirs if _cue(earlier) == "asks"] or theirs
            owed = [earlier for earlier in owed if not asked or earlier is not asked[-1]]
        elif is_group:
            if _is_for_owner(view, message, cue, is_next=follows_owner and message.id == ids[0]):
                owed.append(message)
        elif cue in ("asks", "news") or (
            cue != "closes"
            and not (owed and cue == "tells")
            and not (follows_owner and _answers_owner(view, turn, words_in(message), cue))
        ):
            owed.append(message)
    latest = messages[-1:] if owed and not is_group else []
    return [message.position for message in owed], [message.position for message in latest]


def _answers_owner(view: View, turn: Turn, words: str, cue: Cue) -> bool:
    """Whether a statement responds to what the owner just wrote, and opens no subject of its own."""
    mine = next((words_in(row) for row in view.load([turn.answer[1]]) if not row.reaction), "")
    is_short = len(words.split()) <= _SHORT_REMARK
    if cue == "foreign":  # a few unknown words in answer to English, such as "gorgeous", are taken for English
        return is_short and bool(words) and words.isascii() and is_english(mine)
    return is_short or not mine or cue_of(mine) != "closes"


def _stands(view: View, row: Message) -> bool:
    is_tapback = row.service != "iMessage" and _TAPBACK_AS_TEXT.fullmatch(row.text or "")
    return not (row.unsent_at or row.from_me or row.event or is_tapback or row.sender_key in view.directory.tables.own)


def _cue(message: Message) -> Cue:
    if message.poll:
        return "asks"
    if words := words_in(message):
        return cue_of(words)
    if message.is_audio or message.damaged:
        return "foreign"  # what cannot be read may be a question
    return "closes" if message.vote or any(file.is_sticker for file in message.attachments) else "tells"


def _any_of(names: Iterable[str]) -> str:
    return rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, sorted(names))) or '(?!)'})(?![a-z0-9'])"


def _is_for_owner(view: View, message: Message, cue: Cue, *, is_next: bool) -> bool:
    own = view.directory.tables.own
    if any(stored_key(mention.value, view.contacts.region) in own for mention in message.mentions):
        return True
    words, name = words_in(message), _any_of(map(fold, owner_names(view)))
    if re.search(name, words):
        # Without the name, "Sam send the pics" reads as the request that it is, and "thanks Sam" as a closer.
        rest = re.sub(name, "", words).strip(" @,!.")
        if not rest or cue in ("asks", "news") or cue_of(rest) in ("asks", "foreign"):
            return True
    if message.thread_root is not None:
        return cue != "closes" and _replies_to_owner(view, message, message.thread_root)
    if not is_next or cue != "asks" or message.mentions:
        return False
    others = (fold(member.name).partition(" ")[0] for member in message.chat.members if member.name)
    return not re.search(_any_of(filter(None, others)), words)


def _replies_to_owner(view: View, message: Message, root: str) -> bool:
    # Messages records only the thread's first message, so the reply just before this one counts too.
    earlier = [place for place in queries.thread_replies(view.reader, root) if place < message.position]
    rows = (view.load_guid(root), *view.load(place[1] for place in earlier[-1:]))
    return any(row and row.from_me for row in rows)
