"""Describing a chat or a message so that the window driver can recognise it."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from imessage_hub.apple import queries
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import Chat, Handle, Message
from imessage_hub.core.text import fold_name
from imessage_hub.history import timeline
from imessage_hub.history.archive import Archive, View
from imessage_hub.macos.window.job import Bubble, Job, Party, Title

_NEARBY = 500
"""Further than this from a message, an equal one is not looked for; then it does not count as unique."""


def _parties(people: Sequence[Handle]) -> list[Party]:
    return [Party(person.key, person.name) for person in people]


def group_job(recipients: Sequence[Handle], text: str) -> Job:
    addresses = ",".join(quote(person.key, "+@") for person in recipients)
    return Job("group", Title("", _parties(recipients)), chat_query=f"addresses={addresses}", text=text)


def chat_job(archive: Archive, action: Any, chat: Chat, target: Message | None = None, **details: Any) -> Job:
    """With the owner's eyes: the window shows every chat and every code, whatever the caller may see."""
    title = Title(chat.display_name, _parties(chat.members))
    with archive.reading(OWNER) as view:
        same = set(view.directory.conversation(chat.id))
        unique = not any(_could_pass_for(other, title) for other in view.chats(view.chat_ids()) if other.id not in same)
        bubble = _bubble(view, timeline.find(view, target.id), same) if target else None
    address = chat.members[0].key if chat.members else chat.identifier
    query = f"groupid={quote(chat.guid.split(';', 2)[-1], '')}" if chat.is_group else f"address={quote(address, '+@')}"
    return Job(action, title, unique, query, bubble, **details)


def _could_pass_for(other: Chat, title: Title) -> bool:
    first_names = ", ".join((member.name or member.address).partition(" ")[0] for member in other.members)
    return title.fits(other.title) or (other.is_group and not other.display_name and title.fits(first_names))


def _shown_text(message: Message) -> str | None:
    """Of the first part, which is the one that a link selects."""
    if message.balloon:
        return None
    return message.parts[0].text.strip() or None if message.parts else message.text


def _bubble(view: View, message: Message, chats: set[int]) -> Bubble:
    text = _shown_text(message)
    places = queries.positions(view.reader, chats, _NEARBY + 1)
    others = [row for row in view.load(place[1] for place in places) if row.id != message.id]
    unlike = [row for row in others if fold_name(_shown_text(row) or "") != fold_name(text or "")]
    unique = bool(text) and len(places) <= _NEARBY and len(unlike) == len(others)
    plain = (row for row in unlike if _shown_text(row) and len(row.parts or ()) <= 1)
    detour = next((row.guid for row in plain if row.chat.id == message.chat.id), None)
    needs_part = not text or not any(map(str.isalnum, text)) or len(message.parts or ()) > 1
    part = (message.parts[0].index if message.parts else 0) if needs_part else None
    return Bubble(message.guid, part, text, message.thread_root is not None, unique, detour)
