"""Who is one person, and which chat rows are one conversation. Every other part of the program asks here.

A person is an owner of cards (see `contacts`), with the addresses that Messages itself files beside theirs. Their
direct chats are one conversation. Group rows are one *firmly* when Messages links them, and *loosely* when they have
the same members and the same name. Any member can set a name, so only a firm link passes on a grant.

Each answer is worked out from its own neighbourhood when it is first asked for, so there is nothing to rebuild.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.contacts import Contacts
from imessage_hub.apple.tables import ChatRow, Tables
from imessage_hub.core.addresses import ending, is_machine, spellings, without_markers
from imessage_hub.core.model import Chat, Handle, Person
from imessage_hub.core.text import fold

T = TypeVar("T")

SERVICES = ("iMessage", "SMS", "RCS")
_MOST_LINKED = 20
"""More addresses than this under one id are a fault in the data, not a person."""


def _closure(start: T, neighbours: Callable[[T], Iterable[T]], most: int | None = None) -> set[T]:
    found, unvisited = {start}, [start]
    while unvisited:
        new = set(neighbours(unvisited.pop())) - found
        found |= new
        unvisited += new
        if most and len(found) > most:
            return {start}
    return found


class Directory:
    def __init__(self, tables: Tables, contacts: Contacts, read: Callable[[Callable[[Reader], Any]], Any]) -> None:
        self.tables = tables
        self.contacts = contacts
        self._read = read
        self._chats: dict[int, Chat] = {}
        self._handles: dict[int, Handle] = {}
        self._people: dict[str, tuple[Person | None, tuple[str, ...]]] = {}
        self._conversations: dict[int, tuple[int, ...]] = {}
        self._remembered: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps an answer until a chat, a handle or a card changes, so it must depend on nothing else."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        value: T = self._remembered[key]
        return value

    # Rows

    def handle(self, handle_id: int | None) -> Handle | None:
        handle = self._handles.get(handle_id or 0)
        if handle is None and (row := self.tables.handles.get(handle_id or 0)) and row.address:
            key = self.tables.key(row.address)
            handle = Handle(without_markers(row.address), key, self.name_of(key), row.service, row.spelling or None)
            self._handles[row.id] = handle
        return handle

    def chat(self, chat_id: int) -> Chat | None:
        chat, tables = self._chats.get(chat_id), self.tables
        if chat is None and (row := tables.chats.get(chat_id)):
            members = tuple(filter(None, map(self.handle, tables.others_in(row).values())))
            all_known = all(map(self.handle, tables.members.get(chat_id, ())))
            about = (row.guid, without_markers(row.identifier), row.name, row.service, row.account)
            chat = self._chats[chat_id] = Chat(
                chat_id, *about, tables.is_group(row), tables.is_junk(row), members, all_known
            )
        return chat

    def row_with_guid(self, guid: str) -> int | None:
        """macOS 26 put `any` in place of the service, and a GUID from before still means its row."""
        service, _, rest = guid.partition(";")
        renamed = self.tables.find("guid", f"any;{rest}") if service in SERVICES else []
        return next(iter(self.tables.find("guid", guid) or renamed), None)

    def imessage_accounts(self) -> list[str]:
        return sorted(
            {row.account for row in [*self.tables.chats.values()] if row.account and row.service == "iMessage"}
        )

    # People

    def owner_of(self, key: str) -> Person | None:
        if key not in self.tables.own:
            return self.contacts.owner_of(key)
        return next(filter(self._is_the_owner, self.contacts.holders(key)), None)

    def _is_the_owner(self, person: Person) -> bool:
        """Someone else's card may list an address of the owner's, whose notes to self are not that person's."""
        me = self.contacts.me
        return person.id in me if me else self.tables.own.issuperset(self.contacts.addresses(person))

    def name_of(self, key: str) -> str | None:
        if person := self.owner_of(key) or self.person_at(key)[0]:
            return person.name or None
        return None if key in self.tables.own else self.contacts.name_of(key)

    def person_at(self, key: str) -> tuple[Person | None, tuple[str, ...]]:
        """Whose this address is, if they have a card, and all their addresses."""
        if (known := self._people.get(key)) is None:
            owner = self.owner_of(key)
            owners = [owner] if owner else self._owners(self._linked(key))
            if len(owners) == 1:
                known = owners[0], tuple(dict.fromkeys((*self.addresses_of(owners[0]), key)))
            else:
                known = None, (key,) if owners else tuple(sorted(self._linked(key)))
            self._people[key] = known
        return known

    def addresses_of(self, person: Person) -> list[str]:
        """Their own, then those without a card that Messages files under them and nobody else."""
        own = [key for key in self.listed_for(person) if self.owner_of(key) is person]
        linked = (found for found in map(self._linked, own) if len(found) > 1 and len(self._owners(found)) == 1)
        return list(dict.fromkeys((*own, *sorted(key for found in linked for key in found))))

    def listed_for(self, person: Person) -> list[str]:
        """What their cards list. A foreign number that lacks its country code is known by the handle that it fits."""
        tables, listed = self.tables, []
        for key in self.contacts.addresses(person):
            fitting = []
            if "@" not in key and not (key.startswith("+") and tables.find("handle", key)):
                alike = {tables.key(tables.handles[row].address) for row in tables.find("handle ending", ending(key))}
                fitting = [other for other in alike - {key} if person in self.contacts.holders(other)]
            listed += [*fitting, *[key] * bool(tables.find("handle", key))] if len(fitting) == 1 else [key]
        return [key for key in dict.fromkeys(listed) if key not in tables.own or self._is_the_owner(person)]

    def _owners(self, keys: Iterable[str]) -> list[Person]:
        return list({owner.id: owner for owner in map(self.owner_of, keys) if owner}.values())

    def _linked(self, key: str) -> set[str]:
        """The addresses that Messages shows as one with this. One that people share, or a machine's, links nothing."""
        tables = self.tables

        def is_personal(address: str) -> bool:
            is_shared = self.contacts.holders(address) and not self.contacts.owner_of(address)
            return not (is_shared or is_machine(address) or address in tables.own)

        def neighbours(address: str) -> list[str]:
            people = (tables.handles[handle].person for handle in tables.find("handle", address))
            found = [
                tables.key(tables.handles[row].address)
                for one in people
                if one
                for row in tables.find("handle person", one)
            ]
            for row in (tables.chats[chat] for chat in tables.find("peer", address)):
                rows = [*(tables.find("direct group id", row.group_id) if row.group_id else ()), *self._looked_up(row)]
                found += [tables.peer_of(tables.chats[other]) for other in rows if other != row.id]
            return [other for other in found if other != address and is_personal(other)]

        return _closure(key, neighbours, _MOST_LINKED) if is_personal(key) else {key}

    def _looked_up(self, row: ChatRow) -> list[int]:
        """A group is never joined to a direct chat."""
        tables = self.tables
        linked = (other for one in tables.lookups.get(row.id, ()) for other in tables.find("lookup", one))
        return [other for other in linked if tables.is_group(tables.chats[other]) == tables.is_group(row)]

    # Conversations

    def conversation(self, chat_id: int) -> tuple[int, ...]:
        """All the rows that read as one with this, in order."""
        if (rows := self._conversations.get(chat_id)) is None:
            tables, row = self.tables, self.tables.chats[chat_id]
            if tables.is_group(row):
                found = _closure(chat_id, lambda other: (*self.firm_rows(other), *self._namesakes(other)))
            else:
                addresses = self.person_at(tables.peer_of(row))[1]
                found = {chat_id, *(chat for key in addresses for chat in tables.find("peer", key))}
            rows = self._conversations[chat_id] = tuple(sorted(found))
        return rows

    def firm_rows(self, chat_id: int) -> set[int]:
        """The rows that an id stands for in a grant. A direct chat's id names its one row."""
        tables = self.tables

        def neighbours(other: int) -> list[int]:
            row = tables.chats[other]
            twins = (twin for twin in tables.find("identifier", row.identifier) if tables.is_group(tables.chats[twin]))
            return [*twins, *self._looked_up(row)]

        return _closure(chat_id, neighbours) if tables.is_group(tables.chats[chat_id]) else {chat_id}

    def _namesakes(self, chat_id: int) -> list[int]:
        """An older row's members may be out of date, so each firmly linked group is judged by its newest."""
        members = self._present_members(chat_id)
        others = {*self.tables.find("group members", members)} - self.firm_rows(chat_id)
        alike = [other for other in others if self._present_members(other) == members]
        return [other for other in alike if self._name_of_group(other) == self._name_of_group(chat_id)]

    def _present_members(self, chat_id: int) -> frozenset[str]:
        rows = sorted(self.firm_rows(chat_id), reverse=True)
        return frozenset(next(filter(None, (self.tables.others_in(self.tables.chats[row]) for row in rows)), ()))

    def _name_of_group(self, chat_id: int) -> str:
        """Syncing can clear a name, which the last renaming still records."""
        rows = sorted(self.firm_rows(chat_id), reverse=True)
        stored = (self.tables.chats[row].name for row in rows)
        given = (self.tables.last_given_name(row, self._read) for row in rows)
        return fold(next(filter(None, stored), None) or next(filter(None, given), ""))

    # Grants and rules keep a chat as pins: a GUID, or the addresses of a person.

    def pinned_rows(self, pins: Iterable[str]) -> frozenset[int]:
        rows: set[int] = set()
        for pin in pins:
            chat = self.row_with_guid(pin)
            rows.update(self.tables.find("peer", self.tables.key(pin)) if chat is None else self.firm_rows(chat))
        return frozenset(rows)

    def pins_of(self, chat_id: int) -> tuple[str, ...]:
        """Every pin that stands for this row."""
        tables, row = self.tables, self.tables.chats[chat_id]
        guids = (guid for other in sorted(self.firm_rows(chat_id)) for guid in self.guids_of(other))
        return *guids, *(() if tables.is_group(row) else spellings(tables.peer_of(row)))

    def guids_of(self, chat_id: int) -> list[str]:
        """Its own, then those that it may have had before."""
        guid = self.tables.chats[chat_id].guid
        former = (service + guid.removeprefix("any") for service in SERVICES if guid.startswith("any;"))
        return [guid, *(one for one in former if self.row_with_guid(one) == chat_id)]
