"""Gathers what is waiting into one item for each person or group."""

import time
from typing import NamedTuple

from imessage_hub.apple import queries
from imessage_hub.apple.turns import Turn, turns_since
from imessage_hub.core.errors import CallsUnavailable
from imessage_hub.core.model import Chat, Handle, Message, Position
from imessage_hub.history.archive import View
from imessage_hub.history.calls import list_calls
from imessage_hub.history.catchup.owing import owed_in, owner_names
from imessage_hub.history.catchup.result import Item
from imessage_hub.history.conversations import summarize
from imessage_hub.history.people import addresses_with
from imessage_hub.history.unread import unread_by_chat

_NEARBY = 20


def _content(message: Message) -> list[str | None]:
    return [message.text, *(file.name for file in message.attachments)]


def _has_contact(chat: Chat) -> bool:
    return any(member.name for member in chat.members)


class _Party(NamedTuple):
    """Whose item a chat or a call belongs to."""

    key: int | str
    """A group's first row, or a person's first address."""
    title: str | None
    """None for a group of several rows, where any commit can change which is the live one."""
    is_contact: bool
    chat: Chat | None


class Ledger:
    def __init__(self, view: View) -> None:
        self.view = view
        self.items: dict[int | str, Item] = {}
        self._parties: dict[int, _Party | None] = view.directory.remember(("catch-up items", view.grant.chats), dict)

    def _person(self, handle: Handle, chat: Chat | None = None) -> _Party:
        return _Party(min(addresses_with(self.view, handle.key)), handle.label, bool(handle.name), chat)

    def _party_of(self, chat_id: int) -> _Party | None:
        """None for junk and machines."""
        chat = self.view.chat(chat_id)
        if chat is None or chat.is_junk:
            return None
        if chat.is_group or not chat.members:
            rows = self.view.conversation(chat)
            return _Party(rows[0].id, chat.title if len(rows) == 1 else None, _has_contact(chat), chat)
        return None if chat.members[0].is_machine else self._person(chat.members[0], chat)

    def _item(self, party: _Party) -> Item:
        key, title, is_contact, chat = party
        if (item := self.items.get(key)) is None:
            if chat and title is None:
                chat = summarize(self.view, self.view.conversation(chat)).chat
                title, is_contact = chat.title, _has_contact(chat)
            item = self.items[key] = Item(title or "", is_contact, chat)
        return item

    def _of_chat(self, chat_id: int) -> Item | None:
        if chat_id not in self._parties:
            self._parties[chat_id] = self._party_of(chat_id)
        party = self._parties[chat_id]
        return self._item(party) if party else None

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
        waiting, commit = [], view.until_next_commit("first asked", time.monotonic_ns)
        for turn in turns_since(view.reader, since, view.scope, owner_names(view), commit):
            if (item := self._of_chat(turn.chat)) and item.chat:
                item.answer = max(item.answer[0], turn.answer[0]), max(item.answer[1], turn.answer[1])
                if turn.after:
                    waiting.append((item, turn, item.chat.is_group))
        # The key holds the grant, which decides what the words are. A turn differs once one of its messages does.
        key = "owed", view.reader.identity, view.grant.chats, view.grant.codes
        judged: dict[int, tuple[Turn, list[Position], list[Position]]] = view.directory.remember(key, dict)
        for item, turn, is_group in waiting:
            if (verdict := judged.get(turn.chat)) is None or verdict[0] != turn:
                verdict = judged[turn.chat] = turn, *owed_in(view, turn, is_group=is_group)
            _, owed, latest = verdict
            item.owed += [place for place in owed if not item.is_answered(place)]
            item.latest += [place for place in latest if not item.is_answered(place)]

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
            calls = list_calls(self.view, None, after=since)
        except CallsUnavailable as error:
            return error.message
        for call in reversed(calls):
            if not call.handles or call.handles[0].is_machine:
                continue
            item = self._item(self._person(call.handles[0]))
            if call.missed:
                item.missed_calls.append(call)
            elif call.answered or call.outgoing:
                item.missed_calls.clear()
        return None
