"""Describing a chat or a message so that the window driver can recognise it."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from imessage_hub.apple import queries
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import Chat, Handle, Message
from imessage_hub.core.text import fold
from imessage_hub.history import timeline
from imessage_hub.history.archive import Archive, View
from imessage_hub.macos.window.job import Bubble, Job, Party, Title

_COMPARED = 500
"""A message's text is compared with this many of the newest. In a longer chat, none counts as unique."""


def _party(view: View, person: Handle) -> Party:
    """Messages may go by any card that lists the address, whoever we take for its owner."""
    cards = [*view.contacts.holders(person.key), view.directory.person_at(person.key)[0]]
    names = [name for card in cards if card for name in (card.name, *card.aliases, *card.first_names)]
    return Party(person.key, sorted({*names, person.name or ""} - {""}))


def _title(view: View, chat: Chat) -> Title:
    return Title(chat.display_name, [] if chat.display_name else [_party(view, member) for member in chat.members])


def group_job(archive: Archive, recipients: Sequence[Handle], text: str) -> Job:
    addresses = ",".join(quote(person.key, "+@") for person in recipients)
    with archive.reading(OWNER) as view:
        title = Title("", [_party(view, person) for person in recipients])
    return Job("group", title, chat_query=f"addresses={addresses}", text=text)


def chat_job(archive: Archive, action: Any, chat: Chat, target: Message | None = None, **details: Any) -> Job:
    """Reads as the owner, because the window shows every chat and every code, whatever the caller may see."""
    with archive.reading(OWNER) as view:
        title, same = _title(view, chat), set(view.directory.conversation(chat.id))
        ours = set().union(*_words(title))
        others = (_title(view, other) for other in view.chats(view.chat_ids()) if other.id not in same)
        rivals = [other for other in others if all(words & ours for words in _words(other))]
        newest = next(iter(view.load(place[1] for place in queries.positions(view.reader, same, 1))), None)
        bubble = _bubble(view, timeline.find(view, target.id), same) if target else None
    address = chat.members[0].key if chat.members else chat.identifier
    query = f"groupid={quote(chat.guid.split(';', 2)[-1], '')}" if chat.is_group else f"address={quote(address, '+@')}"
    return Job(action, title, rivals, query, bubble, preview=(newest and _shown_text(newest)) or "", **details)


def _words(title: Title) -> list[set[str]]:
    """For the name or for each party, what a title could show of it. Numbers go by their last digits."""
    spellings = [[title.name]] if title.name else [[party.address, *party.names] for party in title.parties]
    folded = ([*map(fold, texts)] for texts in spellings)
    return [
        {word for text in texts for word in (text, re.sub(r"\D", "", text)[-4:], *re.findall(r"\w+", text)) if word}
        for texts in folded
    ]


def _shown_text(message: Message) -> str | None:
    """The text of the first part, which is the one that a link selects."""
    if message.balloon:
        return None
    return message.parts[0].text.strip() or None if message.parts else message.text


def _bubble(view: View, message: Message, chats: set[int]) -> Bubble:
    text = _shown_text(message)
    places = queries.positions(view.reader, chats, _COMPARED + 1)
    others = [row for row in view.load(place[1] for place in places) if row.id != message.id]
    unlike = [row for row in others if fold(_shown_text(row) or "") != fold(text or "")]
    unique = bool(text) and len(places) <= _COMPARED and len(unlike) == len(others)
    plain = (row for row in unlike if _shown_text(row) and len(row.parts or ()) <= 1)
    detour = next((row.guid for row in plain if row.chat.id == message.chat.id), None)
    needs_part = not text or not any(map(str.isalnum, text)) or len(message.parts or ()) > 1
    part = (message.parts[0].index if message.parts else 0) if needs_part else None
    is_last = not any(row.position > message.position and not row.reaction for row in others)
    is_last_received = is_last and not message.from_me and len(message.parts or ()) <= 1
    return Bubble(message.guid, part, text, message.thread_root is not None, unique, is_last_received, detour)
