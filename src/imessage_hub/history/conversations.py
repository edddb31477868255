"""Listing and counting conversations."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice

from msgspec import structs

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.model import Chat, Conversation, Position
from imessage_hub.core.text import fold
from imessage_hub.history import meanings
from imessage_hub.history.archive import View
from imessage_hub.history.clipping import clip
from imessage_hub.history.links import root_of
from imessage_hub.history.people import addresses_with
from imessage_hub.history.unread import unread_by_chat

_LAST_LINE = 100
_SAMPLES = (400, 3000)
"""Most listings are settled by the chats of this many newest rows, without visiting the rest."""


def live_row(view: View, chats: Collection[Chat]) -> Chat:
    """The chat row with the newest message."""
    if len(chats) == 1:
        return next(iter(chats))
    dates = queries.last_dates(view.reader, [chat.id for chat in chats], tapbacks=False)
    return max(chats, key=lambda chat: (dates[chat.id] or 0, chat.service == "iMessage", chat.id))


def summarize(view: View, chats: list[Chat]) -> Conversation:
    live = live_row(view, chats)
    return _summary(view, live, chats, queries.last_dates(view.reader, [live.id], tapbacks=False)[live.id] or 0)


def _summary(view: View, live: Chat, rows: list[Chat], last_date: int) -> Conversation:
    unread = unread_by_chat(view, [row.id for row in rows])
    if not live.display_name and (name := next((row.display_name for row in reversed(rows) if row.display_name), "")):
        live = structs.replace(live, display_name=name)
    count = len({place for row in rows for place in unread.get(row.id, ())})
    return Conversation(live, last_date, count, tuple(row.id for row in rows))


def list_conversations(
    view: View,
    limit: int,
    *,
    before: Position = queries.END,
    unread_only: bool = False,
    participant: str | None = None,
    tapbacks_count: bool = True,
    whole_people: bool = True,
) -> list[Conversation]:
    """Latest activity first. A position here is (last date, chat id).

    Without `whole_people`, each direct chat that is in use is listed by itself, since its id names only that row.
    """
    tables = view.directory.tables
    candidates: Collection[int] | None = view.scope
    if participant is not None:
        candidates = tables.find("member", canonical(participant, view.contacts.region))
    if unread_only:
        candidates = unread_by_chat(view, candidates)

    def leading(rows: int) -> list[Position]:
        active, horizon = queries.recently_active(view.reader, rows)
        return [place for place in _ranked(view, active, tapbacks=tapbacks_count) if place[0] >= horizon]

    def orders() -> Iterator[list[Position]]:
        if candidates is not None:
            rows = (
                row for chat in filter(view.sees, candidates) for row in _rows(view, chat, whole_people=whole_people)
            )
            yield _ranked(view, set(rows), tapbacks=tapbacks_count)
            return
        for rows_sampled in _SAMPLES:
            yield view.until_next_commit(("chats", rows_sampled, tapbacks_count), lambda: leading(rows_sampled))  # noqa: B023
        yield view.until_next_commit(
            ("chats", tapbacks_count), lambda: _ranked(view, list(tables.chats), tapbacks=tapbacks_count)
        )

    page: list[Position] = []
    for order in orders():
        page = list(
            islice((place for place in _each_once(view, order, whole_people=whole_people) if place < before), limit)
        )
        if len(page) == limit:
            break
    return _summaries(view, page, whole_people=whole_people)


def _ranked(view: View, chats: Iterable[int], *, tapbacks: bool) -> list[Position]:
    dates = queries.last_dates(view.reader, chats, tapbacks=tapbacks)
    return sorted(
        ((date or 0, chat) for chat, date in dates.items() if chat in view.directory.tables.chats), reverse=True
    )


def _rows(view: View, chat: int, *, whole_people: bool) -> list[int]:
    tables = view.directory.tables
    is_whole = whole_people or tables.is_group(tables.chats[chat])
    return [row for row in view.directory.conversation(chat) if view.sees(row)] if is_whole else [chat]


def _each_once(view: View, order: Iterable[Position], *, whole_people: bool) -> Iterator[Position]:
    """Each conversation at its live row. Messages keeps an empty SMS row beside a chat, and does not show it."""
    seen: set[Hashable] = set()
    for date, chat in order:
        first = _rows(view, chat, whole_people=whole_people)[0]
        identifier = view.directory.tables.chats[chat].identifier
        if first not in seen and (date or not identifier or identifier not in seen):
            yield date, chat
        seen.update((first, identifier))


def _summaries(view: View, places: Iterable[Position], *, whole_people: bool = True) -> list[Conversation]:
    return [
        _summary(view, live, view.chats(_rows(view, chat, whole_people=whole_people)), date)
        for date, chat in places
        if (live := view.chat(chat))
    ]


def add_last_messages(view: View, entries: Collection[Conversation]) -> None:
    """Each shortened to about a line."""
    latest = {
        place[1]: entry
        for entry in entries
        for place in queries.positions(view.reader, [entry.chat.id], 1, before=(entry.last_date + 1, 0))
    }
    for message in view.load(latest):
        clip(message, _LAST_LINE)
        latest[message.id].last = message


def with_participants(view: View, terms: Iterable[str]) -> list[Conversation]:
    """The conversations in which each term is part of some member's name or address. Latest activity first."""
    matching: set[int] | None = None
    for found in _with_each(view, terms):
        matching = found if matching is None else matching & found
        if not matching:
            return []
    rows = {row for chat in matching or () for row in _rows(view, chat, whole_people=True)}
    return _summaries(view, _each_once(view, _ranked(view, rows, tapbacks=True), whole_people=True))


def _with_each(view: View, terms: Iterable[str]) -> Iterator[set[int]]:
    """A name can hold a comma or an "and", so a term is taken for a list of people only if it fits nobody."""
    for term in dict.fromkeys(terms):
        found = _with_member(view, term)
        listed = {*meanings.SEPARATOR.split(term)} - {"", term}
        yield from (_with_member(view, one) for one in listed) if listed and not found else [found]


def _with_member(view: View, term: str) -> set[int]:
    tables, contacts = view.directory.tables, view.contacts
    if kind_of(term) == "other":
        wanted = fold(term)
        named = (person for name, people in contacts.by_name.items() if wanted in name for person in people)
        people = (*(meanings.of_person(view, person) for person in named), *meanings.whole(view, term))
        keys = {key for meaning in filter(None, people) for key in meaning.addresses}
    else:
        wanted = re.sub(r"[\s().-]" if "@" not in term else r"\s", "", term.lower())
        keys = set(addresses_with(view, canonical(term, contacts.region)))
    keys.update(key for key in list(tables.index("member")) if wanted in key)
    return {chat for key in keys for chat in tables.find("member", key) if view.sees(chat)}


def count_messages(view: View, chat: Chat, start: int | None, end: int | None) -> tuple[int, int]:
    """Sent and received in [start, end), with split links counted once."""
    sent, received, previews = queries.count_rows(view.reader, chat.id, *queries.between(start, end))
    # Telling a split link from a whole one costs 0.1 ms, and the answer lasts once no edit can change it.
    known = view.archive.split_links.setdefault(view.reader.identity, {})
    unknown = {pair[0]: pair for pair in previews if pair not in known}
    answers: dict[tuple[int, int], bool | None] = {}
    for row in view.load_as_stored(unknown, (chat.id,)):
        lasting = known if row.date < clock.now() - clock.HOUR else answers
        lasting[unknown[row.id]] = row.from_me if root_of(view, row) else None
    split = [known.get(pair, answers.get(pair)) for pair in previews]
    return sent - split.count(True), received - split.count(False)
