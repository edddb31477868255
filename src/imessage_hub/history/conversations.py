"""Listing and counting conversations."""

import re
from collections.abc import Collection, Iterable

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.model import Chat, Conversation, Position
from imessage_hub.core.text import fold_name
from imessage_hub.history.archive import View
from imessage_hub.history.clipping import clip
from imessage_hub.history.links import root_of

_LAST_LINE = 100
_SAMPLES = (400, 3000)
"""Most listings are settled by the chats of this many newest rows, without visiting the rest."""


def unread_by_chat(view: View) -> dict[int, list[Position]]:
    """Of every chat, seen or not."""
    return view.until_next_commit("unread", lambda: queries.unread(view.reader))


def summarize(view: View, chat: Chat) -> Conversation:
    last = queries.last_dates(view.reader, [chat.id], tapbacks=False)[chat.id]
    return Conversation(chat, last or 0, len(unread_by_chat(view).get(chat.id, ())))


def list_conversations(
    view: View,
    limit: int,
    *,
    before: Position = queries.END,
    unread_only: bool = False,
    participant: str | None = None,
    tapbacks_count: bool = True,
) -> list[Conversation]:
    """Latest activity first. A position here is (last date, chat id)."""
    unread = unread_by_chat(view)
    candidates: Collection[int] | None = view.scope
    if participant is not None:
        with_them = view.directory.by_member.get(canonical(participant, view.contacts.region), ())
        candidates = [chat for chat in with_them if view.sees(chat)]
    if unread_only:
        candidates = [chat for chat in (unread if candidates is None else candidates) if chat in unread]

    def ranked(chats: Iterable[int]) -> list[Position]:
        dates = queries.last_dates(view.reader, chats, tapbacks=tapbacks_count)
        listed = (chat for chat, date in dates.items() if date is not None or not _has_twin_in_use(view, chat))
        return sorted(((dates[chat] or 0, chat) for chat in listed if view.directory.has_chat(chat)), reverse=True)

    def leading(rows: int) -> list[Position]:
        active, horizon = queries.recently_active(view.reader, rows)
        return [place for place in ranked(active) if place[0] >= horizon]

    def places() -> Iterable[list[Position]]:
        if candidates is not None:
            yield ranked(candidates)
            return
        for rows in _SAMPLES:
            yield view.until_next_commit(("chats", rows, tapbacks_count), lambda: leading(rows))  # noqa: B023
        yield view.until_next_commit(("chats", tapbacks_count), lambda: ranked(view.directory.chat_ids))

    page: list[Position] = []
    for order in places():
        page = [place for place in order if place < before][:limit]
        if len(page) == limit:
            break
    return _summaries(view, page)


def _summaries(view: View, places: list[Position]) -> list[Conversation]:
    dates, unread = {chat: date for date, chat in places}, unread_by_chat(view)
    return [Conversation(chat, dates[chat.id], len(unread.get(chat.id, ()))) for chat in view.chats(dates)]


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


def _has_twin_in_use(view: View, chat_id: int) -> bool:
    """Messages keeps an empty SMS row beside a person's iMessage chat, and shows one conversation."""
    chat = view.directory.chat(chat_id)
    twins = [twin for twin in view.directory.by_identifier.get(chat.identifier if chat else "", ()) if view.sees(twin)]
    return len(twins) > 1 and queries.highest_in(view.reader, twins) > 0


def most_recent(view: View, chats: Collection[Chat]) -> Chat:
    dates = queries.last_dates(view.reader, [chat.id for chat in chats], tapbacks=False)
    return max(chats, key=lambda chat: (dates[chat.id] or 0, chat.service == "iMessage", chat.id))


def with_participants(view: View, terms: Iterable[str]) -> list[Conversation]:
    """Chats in which each term is part of some member's name or address. Latest activity first."""
    directory = view.directory

    def labels() -> list[tuple[str, str]]:
        return [(key, f"{key}\n{fold_name(view.contacts.name_of(key) or '')}") for key in directory.by_member]

    matching = set(view.chat_ids())
    for term in terms:
        spellings = {fold_name(term)}
        if kind_of(term) != "other":
            spellings = {canonical(term, view.contacts.region), re.sub(r"[\s().-]", "", term.lower())}
        keys = {key for wanted in spellings for key, label in directory.remember("labels", labels) if wanted in label}
        keys.update(key for person in view.contacts.named(term) for key in view.contacts.addresses(person))
        matching &= {chat for key in keys for chat in directory.by_member.get(key, ())}
    dates = queries.last_dates(view.reader, matching, tapbacks=True)
    return _summaries(view, sorted(((dates[chat] or 0, chat) for chat in matching), reverse=True))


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
