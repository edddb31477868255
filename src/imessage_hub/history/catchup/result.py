"""What a catch-up holds, and how it is cut to a budget."""

from collections.abc import Callable, Iterable
from itertools import accumulate, compress

from msgspec import Struct, field, structs

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.model import Call, Chat, Message, Position
from imessage_hub.core.text import quoted

_BIRTHDAY_FRAME, _MISSED_SEND_FRAME = 60, 110
"""The most characters that any surface puts around their texts."""


class Item(Struct):
    """One person, across their chats and calls, or one group."""

    title: str
    is_contact: bool
    chat: Chat | None = None
    unread: list[Position] = field(default_factory=list)
    owed: list[Position] = field(default_factory=list)
    latest: list[Position] = field(default_factory=list)
    """The last message of each direct chat in which a reply is owed."""
    failed: list[Position] = field(default_factory=list)
    missed_calls: list[Call] = field(default_factory=list)
    answer: Position = queries.BEGINNING
    """The highest date and id among the owner's latest answers in these chats."""
    messages: list[Message] = field(default_factory=list)
    """The most important of those above, oldest first."""
    cut_order: list[int] = field(default_factory=list)
    """Their ids, the least important first."""
    more_messages: int = 0

    def is_answered(self, place: Position) -> bool:
        """A sender's clock can be ahead, so a date that has not come yet yields to the order of arrival."""
        return place[0] <= self.answer[0] or (place[1] < self.answer[1] and place[0] > clock.now())

    @property
    def reasons(self) -> list[str]:
        evidence = (self.failed, self.missed_calls, self.owed, self.unread)
        return [*compress(("failed_send", "missed_call", "owes_reply", "unread"), evidence)]

    def urgency(self) -> tuple[int, int]:
        weight = 16 * bool(self.failed) + 3 * bool(self.missed_calls) + 2 * bool(self.owed) + 2 * bool(self.unread)
        direct = self.chat is None or not self.chat.is_group
        newest = max(self.unread + self.owed + self.failed, default=queries.BEGINNING)[0]
        if self.missed_calls:
            newest = max(newest, *(call.date for call in self.missed_calls))
        return weight + direct + 3 * self.is_contact, newest


class LeftOut(Struct):
    title: str
    unread: int


class Birthday(Struct):
    name: str
    date: str
    """The local day on which it is kept this time, as `2026-03-14`."""
    in_days: int


class MissedSend(Struct):
    """A scheduled message that did not leave."""

    schedule_id: str
    to: str
    due: int
    reason: str


class CatchUp(Struct):
    items: list[Item]
    left_out: list[LeftOut]
    """Less pressing, and over the budget."""
    skipped: int
    """How many more pressing ones the caller asked to pass over."""
    calls_problem: str | None
    birthdays: list[Birthday] = field(default_factory=list)
    more_birthdays: int = 0
    missed_sends: list[MissedSend] = field(default_factory=list)
    more_missed_sends: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.items or self.left_out or self.birthdays or self.more_birthdays or self.missed_sends)

    def within(self, budget: int, size_of: Callable[[Item], int]) -> "CatchUp":
        """The budget never cuts missed sends, and birthdays take at most a quarter of the room."""
        budget -= sum(_MISSED_SEND_FRAME + len(one.schedule_id + one.to + one.reason) for one in self.missed_sends)
        sizes = accumulate(_BIRTHDAY_FRAME + len(quoted(one.name)) for one in self.birthdays)
        fitting = [size for size in sizes if size <= budget // 4]
        shown = first_that_fit(self.items, budget - max(fitting, default=0), size_of)
        return structs.replace(
            self,
            items=shown,
            left_out=[*map(left_out_of, self.items[len(shown) :]), *self.left_out],
            birthdays=self.birthdays[: len(fitting)],
            more_birthdays=self.more_birthdays + len(self.birthdays) - len(fitting),
        )


def left_out_of(item: Item) -> LeftOut:
    return LeftOut(item.title, len(item.unread))


def first_that_fit(items: Iterable[Item], budget: int, size_of: Callable[[Item], int]) -> list[Item]:
    """Each keeps as many of its messages as there is room for."""
    shown = []
    for item in items:
        while (size := size_of(item)) > budget and item.messages:
            least = item.cut_order.pop(0)
            item.messages = [message for message in item.messages if message.id != least]
            item.more_messages += 1
        if size > budget:
            break
        budget -= size
        shown.append(item)
    return shown
