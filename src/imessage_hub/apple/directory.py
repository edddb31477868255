"""Every chat and handle, held in memory. Objects are made when first asked for."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.contacts import Contacts
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.model import Chat, Handle
from imessage_hub.core.text import fold_name

T = TypeVar("T")

_TABLES = """
SELECT
    (SELECT CAST(json_group_array(json_array(
        c.ROWID, c.guid, c.chat_identifier, c.display_name, c.service_name, c.account_id,
        ifnull(c.room_name, '') != '' OR c.style IS 43,
        ifnull(c.is_filtered, 0) > 1 OR c.is_blackholed IS 1, substr(c.account_login, 3))) AS BLOB) FROM chat c),
    (SELECT CAST(json_group_array(json_array(
        h.ROWID, h.id, h.service, h.uncanonicalized_id, h.person_centric_id)) AS BLOB) FROM handle h),
    (SELECT group_concat(chat_id) FROM chat_handle_join WHERE chat_id + handle_id NOT NULL),
    (SELECT group_concat(handle_id) FROM chat_handle_join WHERE chat_id + handle_id NOT NULL)
"""


def read_tables(reader: Reader) -> tuple[Any, ...]:
    """The small tables in a few strings: cheap to fetch after each commit, and to compare."""
    return tuple(reader.rows(_TABLES)[0])


def _by_id(document: bytes) -> dict[int, list[Any]]:
    return {row[0]: row for row in msgspec.json.decode(document.decode(errors="replace"))}


class Directory:
    def __init__(self, tables: tuple[Any, ...], contacts: Contacts) -> None:
        self.tables = tables
        self.contacts = contacts
        self._chat_rows = _by_id(tables[0])
        self._handle_rows = _by_id(tables[1])
        self._members: dict[int, list[int]] = defaultdict(list)
        chat_ids, handle_ids = (msgspec.json.decode(f"[{ids or ''}]") for ids in tables[2:])
        for chat_id, handle_id in zip(chat_ids, handle_ids, strict=True):
            self._members[chat_id].append(handle_id)
        self._chats: dict[int, Chat] = {}
        self._handles: dict[int, Handle] = {}
        self._remembered: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For what follows from chats and contacts alone."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        value: T = self._remembered[key]
        return value

    @property
    def chat_ids(self) -> list[int]:
        return list(self._chat_rows)

    def has_chat(self, chat_id: int) -> bool:
        return chat_id in self._chat_rows

    def handle(self, handle_id: int | None) -> Handle | None:
        handle = self._handles.get(handle_id or 0)
        if handle is None and (row := self._handle_rows.get(handle_id or 0)) and row[1]:
            key = self._key(row[1])
            handle = Handle(row[1], key, self.contacts.name_of(key) or None, row[2] or "", row[3])
            self._handles[row[0]] = handle
        return handle

    def chat(self, chat_id: int) -> Chat | None:
        chat = self._chats.get(chat_id)
        if chat is None and (row := self._chat_rows.get(chat_id)):
            _, guid, identifier, name, service, account, _, junk, _ = row
            handles = [self.handle(handle_id) for handle_id in self._members.get(chat_id, ())]
            members = tuple({handle.key: handle for handle in handles if handle}.values())
            chat = self._chats[chat_id] = Chat(
                chat_id,
                guid,
                identifier or "",
                name or "",
                service or "",
                account or "",
                self._is_group(chat_id),
                bool(junk),
                members,
                all(handles),
            )
        return chat

    def _key(self, address: str) -> str:
        return stored_key(address, self.contacts.region)

    def _member_keys(self, chat_id: int) -> set[str]:
        rows = (self._handle_rows.get(handle_id) for handle_id in self._members.get(chat_id, ()))
        return {self._key(row[1]) for row in rows if row and row[1]}

    def _is_group(self, chat_id: int) -> bool:
        row = self._chat_rows[chat_id]
        several = len(self._members.get(chat_id, ())) > 1 and len(self._member_keys(chat_id)) > 1
        return bool(row[6] or ";+;" in row[1] or several)

    @cached_property
    def by_guid(self) -> dict[str, int]:
        return {row[1]: chat_id for chat_id, row in self._chat_rows.items()}

    @cached_property
    def by_identifier(self) -> dict[str, list[int]]:
        return self._index(lambda chat_id: {self._chat_rows[chat_id][2] or ""})

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        """By folded display name."""
        return self._index(lambda chat_id: {fold_name(self._chat_rows[chat_id][3] or "")})

    @cached_property
    def by_member(self) -> dict[str, list[int]]:
        """By canonical address; groups too."""
        return self._index(self._member_keys)

    @cached_property
    def direct_by_address(self) -> dict[str, list[int]]:
        def address(chat_id: int) -> set[str]:
            if self._is_group(chat_id):
                return set()
            return self._member_keys(chat_id) or {self._key(self._chat_rows[chat_id][2] or "")}

        return self._index(address)

    def _index(self, keys_of: Callable[[int], set[str]]) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for chat_id in self._chat_rows:
            for key in keys_of(chat_id) - {""}:
                index.setdefault(key, []).append(chat_id)
        return index

    @cached_property
    def handle_ids(self) -> dict[str, list[int]]:
        """One address has a row for each service."""
        index: dict[str, list[int]] = {}
        for handle_id, row in self._handle_rows.items():
            index.setdefault(self._key(row[1] or ""), []).append(handle_id)
        return index

    def linked_addresses(self, key: str) -> set[str]:
        """Addresses that Messages itself files under the same person."""
        people = self.remember("people", self._people)
        person_ids = {self._handle_rows[handle_id][4] for handle_id in self.handle_ids.get(key, ())}
        return {key}.union(*(people[person_id] for person_id in person_ids if person_id))

    def _people(self) -> dict[str, set[str]]:
        people = defaultdict(set)
        for row in self._handle_rows.values():
            if row[4]:
                people[row[4]].add(self._key(row[1] or ""))
        return people

    @cached_property
    def logins(self) -> set[str]:
        """The addresses that the owner signs in with. Never `last_addressed_handle`, which can be a peer's."""
        return {self._key(login) for login in {row[8] for row in self._chat_rows.values()} if login}

    def imessage_accounts(self) -> list[str]:
        return sorted({row[5] for row in self._chat_rows.values() if row[5] and row[4] == "iMessage"})
