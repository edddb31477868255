"""Which of a conversation's waiting messages are worth the room."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from imessage_hub.core.model import Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.catchup.cues import cue_of, facts_in
from imessage_hub.history.catchup.owing import words_in
from imessage_hub.history.catchup.result import Item
from imessage_hub.history.clipping import clip
from imessage_hub.history.details import complete
from imessage_hub.history.links import root_of

_USUALLY_SHOWN, _MOST_SHOWN = 5, 10
_MOST_WEIGHED, _MOST_AT_ONCE = 200, 32
_LONGEST_TEXT = 400
_FAILED, _OWED, _MATTERS = 200, 100, 2


def with_messages(view: View, items: list[Item]) -> Iterator[Item]:
    """Reads for several items at once, which is quicker, but at first for few, because the budget may be small."""
    start = 0
    while some := items[start : start + min(start + 2, _MOST_AT_ONCE)]:
        start += len(some)
        chosen = [_choose(view, item) for item in some]
        whole = {row.id: root_of(view, row) or row for row in view.load(chain.from_iterable(chosen))}
        messages = {message.id: message for message in whole.values()}
        complete(view, list(messages.values()))
        for message in messages.values():
            clip(message, _LONGEST_TEXT)
        for item, ids in zip(some, chosen, strict=True):
            item.cut_order = list({whole[row].id: None for row in ids if row in whole})
            item.messages = sorted([messages[row] for row in item.cut_order], key=attrgetter("position"))
            yield item


def _choose(view: View, item: Item) -> list[int]:
    """The ids to show, the least important first."""
    places = sorted({*item.unread, *item.owed, *item.failed, *(item.latest if item.owed else ())})
    weights = _weights(view, places[-_MOST_WEIGHED:]) if len(places) > _USUALLY_SHOWN else {}
    weights = weights | dict.fromkeys(item.owed, _OWED) | dict.fromkeys(item.failed, _FAILED)
    ranked = sorted(places, key=lambda place: weights.get(place, 0))[-_MOST_SHOWN:]
    mattering = sum(weights.get(place, 0) >= _MATTERS for place in ranked)
    chosen = ranked[-max(_USUALLY_SHOWN, mattering) :]
    item.more_messages = len(places) - len(chosen)
    return [row for _, row in chosen]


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
