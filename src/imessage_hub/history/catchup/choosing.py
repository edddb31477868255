"""Which of a conversation's waiting messages are worth the room."""

from imessage_hub.core.model import Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.catchup.cues import cue_of, facts_in
from imessage_hub.history.catchup.owing import words_in
from imessage_hub.history.catchup.result import Item
from imessage_hub.history.clipping import clip
from imessage_hub.history.details import complete
from imessage_hub.history.links import root_of

_USUALLY_SHOWN, _MOST_SHOWN = 5, 10
_MOST_WEIGHED = 200
_LONGEST_TEXT = 400
_FAILED, _OWED, _MATTERS = 200, 100, 2


def with_messages(view: View, item: Item) -> Item:
    places = sorted({*item.unread, *item.owed, *item.failed, *(item.latest if item.owed else ())})
    weights = _weights(view, places[-_MOST_WEIGHED:]) if len(places) > _USUALLY_SHOWN else {}
    weights = weights | dict.fromkeys(item.owed, _OWED) | dict.fromkeys(item.failed, _FAILED)
    ranked = sorted(places, key=lambda place: weights.get(place, 0))[-_MOST_SHOWN:]
    mattering = sum(weights.get(place, 0) >= _MATTERS for place in ranked)
    chosen = ranked[-max(_USUALLY_SHOWN, mattering) :]
    rows = {row.id: row for row in (root_of(view, row) or row for row in view.load(place[1] for place in chosen))}
    item.cut_order = list(rows)
    item.messages = sorted(rows.values(), key=lambda row: row.position)
    item.more_messages = len(places) - len(chosen)
    complete(view, item.messages)
    for message in item.messages:
        clip(message, _LONGEST_TEXT)
    return item


def _weights(view: View, places: list[Position]) -> dict[Position, int]:
    def weigh() -> dict[Position, int]:
        messages = view.load(place[1] for place in places)
        complete(view, messages, fold=False)
        return {message.position: _weight(message) for message in messages}

    # The key holds the grant, which decides what the words are.
    return view.until_next_commit(("weights", view.grant.chats, view.grant.codes, *places), weigh)


def _weight(message: Message) -> int:
    words = words_in(message)
    cue = {"news": 3, "asks": 2, "tells": 1, "foreign": 1}.get(cue_of(words), 0)
    return cue + 3 * (facts_in(words) + bool(message.poll)) + 2 * min(len(message.standing_reactions()), 4)
