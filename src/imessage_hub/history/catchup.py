"""What the owner missed or still owes, person by person."""

import re
from collections.abc import Callable, Iterable
from itertools import compress

from msgspec import Struct, field

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.errors import CallsUnavailable
from imessage_hub.core.model import Call, Chat, Handle, Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.calls import list_calls
from imessage_hub.history.clipping import clip
from imessage_hub.history.conversations import summarize
from imessage_hub.history.details import complete
from imessage_hub.history.links import root_of
from imessage_hub.history.people import addresses_with
from imessage_hub.history.unread import unread_by_chat

_SHOWN_PER_ITEM = 5
_LONGEST_TEXT = 400
_MAX_CALLS = 500
_NEARBY = 20
_TAPBACK_AS_TEXT = re.compile(
    r"(?:Loved|Liked|Disliked|Laughed at|Emphasized|Questioned|Reacted \S{1,16} to|Removed an? [a-z ]{1,20} from) "
    r'(?:[“"].*[”"]|an? (?:image|movie|attachment|audio message|sticker|contact|location))',
    re.DOTALL,
)
"""Over SMS a tapback travels as its description."""


class Item(Struct):
    """One person, across their chats and calls, or one group."""

    title: str
    is_contact: bool
    chat: Chat | None = None
    unread: list[Position] = field(default_factory=list)
    owed: list[Position] = field(default_factory=list)
    failed: list[Position] = field(default_factory=list)
    missed_calls: list[Call] = field(default_factory=list)
    answer: Position = queries.BEGINNING
    """The date of the owner's latest answer, and the id of the one that was stored last."""
    messages: list[Message] = field(default_factory=list)
    """The newest of those above, oldest first."""
    more_messages: int = 0

    def is_answered(self, place: Position) -> bool:
        """A sender's clock can be ahead, so a date that has not come yet yields to the order of arrival."""
        return place[0] <= self.answer[0] or (place[0] > clock.now() and place[1] < self.answer[1])

    @property
    def reasons(self) -> list[str]:
        evidence = (self.failed, self.missed_calls, self.owed, self.unread)
        return [*compress(("failed_send", "missed_call", "owes_reply", "unread"), evidence)]

    @property
    def urgency(self) -> tuple[int, int]:
        weight = 16 * bool(self.failed) + 3 * bool(self.missed_calls) + 2 * bool(self.owed) + 2 * bool(self.unread)
        direct = self.chat is None or not self.chat.is_group
        dates = [date for date, _ in self.unread + self.owed + self.failed] + [call.date for call in self.missed_calls]
        return weight + direct + 3 * self.is_contact, max(dates)


class LeftOut(Struct):
    title: str
    unread: int


class CatchUp(Struct):
    items: list[Item]
    left_out: list[LeftOut]
    """Less pressing, and over the budget."""
    skipped: int
    """How many more pressing ones the caller asked to pass over."""
    calls_problem: str | None

    def within(self, budget: int, size_of: Callable[[Item], int]) -> "CatchUp":
        shown = _first_that_fit(self.items, budget, size_of)
        rest = [*map(_left_out, self.items[len(shown) :]), *self.left_out]
        return CatchUp(shown, rest, self.skipped, self.calls_problem)


def catch_up(view: View, days: int, skip: int, budget: int, size_of: Callable[[Item], int]) -> CatchUp:
    """Unread messages of any age; calls, failures and unanswered messages of the last `days`."""
    since = max(0, clock.now() - days * clock.DAY)
    ledger = _Ledger(view)
    ledger.add_unread()
    ledger.add_turns(since)
    ledger.add_failures(since)
    problem = ledger.add_calls(since)
    pressing = sorted(
        (item for item in ledger.items.values() if item.reasons), key=lambda item: item.urgency, reverse=True
    )[skip:]
    shown = _first_that_fit((_with_messages(view, item) for item in pressing), budget, size_of)
    return CatchUp(shown, [*map(_left_out, pressing[len(shown) :])], skip, problem)


def _left_out(item: Item) -> LeftOut:
    return LeftOut(item.title, len(item.unread))


def _first_that_fit(items: Iterable[Item], budget: int, size_of: Callable[[Item], int]) -> list[Item]:
    """Each keeps as many of its messages as there is room for."""
    shown = []
    for item in items:
        while (size := size_of(item)) > budget and item.messages:
            del item.messages[0]
            item.more_messages += 1
        if size > budget:
            break
        budget -= size
        shown.append(item)
    return shown


def _with_messages(view: View, item: Item) -> Item:
    places = sorted({*item.unread, *item.owed, *item.failed})
    first = sorted(places, key=lambda place: (place in item.failed, place in item.owed, place))[-_SHOWN_PER_ITEM:]
    rows = [root_of(view, row) or row for row in view.load(message_id for _, message_id in sorted(first))]
    item.messages = list({row.id: row for row in rows}.values())
    item.more_messages = len(places) - len(first)
    complete(view, item.messages)
    for message in item.messages:
        clip(message, _LONGEST_TEXT)
    return item


def _content(message: Message) -> list[str | None]:
    return [message.text, *(file.name for file in message.attachments)]


class _Ledger:
    def __init__(self, view: View) -> None:
        self.view = view
        self.items: dict[int | str, Item] = {}
        self._people: dict[str, str] = view.directory.remember(("first addresses", view.grant.chats), dict)

    def _of_person(self, handle: Handle) -> Item:
        person = self._people.get(handle.key) or self._people.setdefault(
            handle.key, min(addresses_with(self.view, handle.key))
        )
        return self.items.get(person) or self.items.setdefault(person, Item(handle.label, bool(handle.name)))

    def _of_chat(self, chat_id: int) -> Item | None:
        """None for junk and machines."""
        chat = self.view.chat(chat_id)
        if chat is None or chat.is_junk:
            return None
        if chat.is_group or not chat.members:
            rows = self.view.conversation(chat)
            if rows[0].id not in self.items:
                live = chat if len(rows) == 1 else summarize(self.view, rows).chat
                self.items[rows[0].id] = Item(live.title, any(member.name for member in live.members), live)
            return self.items[rows[0].id]
        if chat.members[0].is_machine:
            return None
        item = self._of_person(chat.members[0])
        item.chat = item.chat or chat
        return item

    def add_unread(self) -> None:
        view, unread = self.view, unread_by_chat(self.view)
        rows = (place[1] for places in unread.values() for place in places)
        spam = view.until_next_commit("unread spam", lambda: queries.spam_among(view.reader, rows))
        for chat_id, places in unread.items():
            if item := self._of_chat(chat_id):
                wanted = [place for place in places if place[1] not in spam] if spam else places
                item.unread = [*{*item.unread, *wanted}] if item.unread else wanted

    def add_turns(self, since: int) -> None:
        view = self.view
        pointed: list[int] = []
        last: list[int] = []
        for chat_id, answer, last_date, last_id, pointing in queries.turns_since(view.reader, since):
            if (item := self._of_chat(chat_id)) and item.chat:
                item.answer = max(item.answer[0], answer[0]), max(item.answer[1], answer[1])
                if last_date > answer[0]:
                    pointed += pointing if item.chat.is_group else ()
                    last += () if item.chat.is_group else (last_id,)
        own = view.directory.tables.own
        for message in [*filter(None, map(self._last_standing, view.load(last))), *view.load(pointed)]:
            item = self._of_chat(message.chat.id)
            if not item or message.unsent_at or message.date < since or message.sender_key in own:
                continue
            if not item.is_answered(message.position) and (
                not message.chat.is_group or self._addresses_owner(message, own)
            ):
                item.owed.append(message.position)

    def _last_standing(self, last: Message) -> Message | None:
        """Neither taking back a message nor a tapback answers the one before it."""

        def stands(row: Message) -> bool:
            is_tapback = row.service != "iMessage" and _TAPBACK_AS_TEXT.fullmatch(row.text or "")
            return not (row.unsent_at or row.from_me or row.event or is_tapback)

        if stands(last):
            return last
        earlier = queries.positions(self.view.reader, [last.chat.id], _NEARBY, before=last.position)
        return next(filter(stands, self.view.load(place[1] for place in earlier)), None)

    def _addresses_owner(self, message: Message, own: set[str]) -> bool:
        if any(stored_key(mention.value, self.view.contacts.region) in own for mention in message.mentions):
            return True
        if message.thread_root is None:
            return False
        # Messages records only the thread's first message, so the reply just before this one counts too.
        earlier = [
            place for place in queries.thread_replies(self.view.reader, message.thread_root) if place < message.position
        ]
        rows = (self.view.load_guid(message.thread_root), *self.view.load(place[1] for place in earlier[-1:]))
        return any(row and row.from_me for row in rows)

    def add_failures(self, since: int) -> None:
        view = self.view
        for message in view.load(queries.failed_since(view.reader, since)):
            chats = [chat.id for chat in view.conversation(message.chat)]
            later = queries.positions(view.reader, chats, _NEARBY, after=message.position, newest_first=False)
            rows = view.load(place[1] for place in later) if any(_content(message)) else ()
            resent = any(row.from_me and not row.error and _content(row) == _content(message) for row in rows)
            if not resent and (item := self._of_chat(message.chat.id)):
                item.failed.append(message.position)

    def add_calls(self, since: int) -> str | None:
        try:
            calls = list_calls(self.view, _MAX_CALLS, after=since)
        except CallsUnavailable as error:
            return error.message
        for call in reversed(calls):
            if not call.handles or call.handles[0].is_machine:
                continue
            item = self._of_person(call.handles[0])
            if call.missed:
                item.missed_calls.append(call)
            elif call.answered or call.outgoing:
                item.missed_calls.clear()
        return None
