"""chat.db's small tables, held in memory with their indexes. New rows are added; any other change starts afresh."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from sys import intern
from typing import Any

import msgspec
from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.apple.chatdb import Reader
from imessage_hub.core.addresses import ending, stored_key, without_markers
from imessage_hub.core.text import fold, words_of

_GROUP, _DIRECT = 43, 45
_JUNK = 2


class ChatRow(Struct, array_like=True, gc=False):
    id: int
    guid: str
    identifier: str
    name: str
    service: str
    account: str
    login: str
    group_id: str
    room: str
    style: int
    filtered: int
    blackholed: int

    def __post_init__(self) -> None:
        """Thousands of rows share a few values."""
        self.service, self.account, self.login = intern(self.service), intern(self.account), intern(self.login)


class HandleRow(Struct, array_like=True, gc=False):
    id: int
    address: str
    service: str
    spelling: str
    person: str
    """An id that Messages gives to all the handles of one person."""


def _as_json(table: str, texts: str, numbers: str = "") -> str:
    alias = table[0]
    columns = [f"CAST(ifnull({alias}.{name}, '') AS TEXT)" for name in texts.split()]
    columns += [f"CAST(ifnull({alias}.{name}, 0) AS INTEGER)" for name in numbers.split()]
    return f"SELECT CAST(group_concat(json_array({alias}.ROWID, {', '.join(columns)})) AS BLOB) FROM {table} {alias}"


_CHAT_TEXTS = "guid chat_identifier display_name service_name account_id account_login group_id room_name"
_CONTENT = (
    _as_json("chat", _CHAT_TEXTS, "style is_filtered is_blackholed"),
    _as_json("handle", "id service uncanonicalized_id person_centric_id"),
    """SELECT CAST(group_concat(json_array(chat_id, handle_id)) AS BLOB) FROM chat_handle_join
    WHERE typeof(chat_id) = 'integer' AND typeof(handle_id) = 'integer'""",
    """SELECT CAST(group_concat(json_array(CAST(chat AS INTEGER), CAST(identifier AS TEXT))) AS BLOB)
    FROM chat_lookup NOT INDEXED WHERE identifier != ''""",
)
_KINDS = (list[ChatRow], list[HandleRow], list[tuple[int, int]], list[tuple[int, str]])
_TABLES = ("chat", "handle", "chat_handle_join", "chat_lookup")

Content = tuple[bytes, ...]


def read_content(reader: Reader) -> Content:
    """Each table as one string: cheap to fetch, and to compare."""
    present = (reader.schema.has_table(table) for table in _TABLES)
    return tuple((is_there and reader.value(query)) or b"" for query, is_there in zip(_CONTENT, present, strict=True))


def read_sizes(reader: Reader) -> tuple[int, ...]:
    """A hundred times cheaper than `read_content`. It shows rows that came or went, but not a change within one."""
    counts = (f"(SELECT count(*) FROM {table}), (SELECT max(ROWID) FROM {table})" for table in _TABLES[:3])
    return tuple(reader.rows(f"SELECT {', '.join(counts)}")[0])


class Tables:
    def __init__(self, content: Content, written_to: Iterable[str], region: str) -> None:
        self.region = region
        self.chats: dict[int, ChatRow] = {}
        self.handles: dict[int, HandleRow] = {}
        self.members: dict[int, list[int]] = defaultdict(list)
        self.lookups: dict[int, list[str]] = defaultdict(list)
        """The identifiers by which macOS 26 and later link chat rows."""
        self.given_names: dict[int, str] = {}
        """Remembers `queries.last_given_name`, which has to scan a chat."""
        self._content: Content = (b"",) * len(content)
        self._indexes: dict[str, dict[Any, list[int]]] = {}
        self._lock = threading.RLock()
        self.logins: set[str] = set()
        """The addresses that the owner signs in with. Never `last_addressed_handle`, which can be a peer's."""
        self.own = {self.key(address) for address in written_to}
        """The logins, and the other addresses that the owner writes from."""
        self.grew_to(content)

    def is_current(self, content: Content, written_to: Iterable[str]) -> bool:
        return content == self._content and self.own.issuperset(map(self.key, written_to))

    def grew_to(self, content: Content, written_to: Iterable[str] = ()) -> bool:
        """Takes in the new rows, unless something else changed too."""
        if not all(map(bytes.startswith, content, self._content)) or not self.own.issuperset(map(self.key, written_to)):
            return False
        tails = (
            now[len(before) :].lstrip(b",").decode(errors="replace")
            for now, before in zip(content, self._content, strict=True)
        )
        chats, handles, members, lookups = (
            msgspec.json.decode(f"[{tail}]", type=kind) for tail, kind in zip(tails, _KINDS, strict=True)
        )
        logins = {self.key(login[2:]) for login in {row.login for row in chats} if login[2:]}
        touches_old = any(chat in self.chats for chat, _ in (*members, *lookups)) or not logins <= self.own
        if self.chats and touches_old:
            return False
        with self._lock:
            self._content, self.logins, self.own = content, self.logins | logins, self.own | logins
            self.handles.update((row.id, row) for row in handles)
            for chat, handle in members:
                self.members[chat].append(handle)
            for chat, identifier in lookups:
                self.lookups[chat].append(identifier)
            self.chats.update((row.id, row) for row in chats)
            for name in list(self._indexes):
                self._add(name, self._indexes[name], handles if name in _HANDLE_KEYS else chats)
        return True

    def key(self, address: str) -> str:
        return stored_key(address, self.region)

    def is_junk(self, row: ChatRow) -> bool:
        return row.filtered == _JUNK or row.blackholed == 1

    def is_group(self, row: ChatRow) -> bool:
        """A direct chat that came from iCloud may list the owner too, so members are counted only as a last resort."""
        if row.style in (_GROUP, _DIRECT) or row.room or ";+;" in row.guid:
            return row.style == _GROUP or bool(row.room) or ";+;" in row.guid
        return len(self._listed(row).keys() - self.own) > 1

    def others_in(self, row: ChatRow) -> dict[str, int]:
        """The handle of each member but the owner, by address. A note to oneself keeps its one member."""
        listed = self._listed(row)
        if len(listed) <= 1:
            return listed
        if not self.is_group(row) and (peer := self.key(row.identifier)) in listed:
            return {peer: listed[peer]}
        return {key: handle for key, handle in listed.items() if key not in self.own} or listed

    def _listed(self, row: ChatRow) -> dict[str, int]:
        handles = (self.handles.get(handle) for handle in self.members.get(row.id, ()))
        return {self.key(handle.address): handle.id for handle in handles if handle and handle.address}

    def peer_of(self, row: ChatRow) -> str:
        """The address of a direct chat."""
        return next(iter(self.others_in(row)), None) or self.key(without_markers(row.identifier))

    def find(self, index: str, key: Hashable) -> list[int]:
        return self.index(index).get(key, [])

    def index(self, name: str) -> dict[Any, list[int]]:
        """Row ids by key, for one of the names below. Each is built when it is first asked for."""
        if name not in self._indexes:
            with self._lock:
                built: dict[Any, list[int]] = {}
                self._add(name, built, (self.handles if name in _HANDLE_KEYS else self.chats).values())
                self._indexes[name] = built
        return self._indexes[name]

    def _add(self, name: str, index: dict[Any, list[int]], rows: Iterable[Any]) -> None:
        keys_of = _HANDLE_KEYS.get(name) or _CHAT_KEYS[name]
        for row in rows:
            for key in keys_of(self, row):
                if key:
                    index.setdefault(key, []).append(row.id)

    def last_given_name(self, chat: int, read: Callable[[Callable[[Reader], str]], str]) -> str:
        if chat not in self.given_names:
            self.given_names[chat] = read(lambda reader: queries.last_given_name(reader, chat))
        return self.given_names[chat]


_Keys = dict[str, Callable[[Tables, Any], Iterable[Hashable]]]
_CHAT_KEYS: _Keys = {
    "guid": lambda _, row: [row.guid],
    "identifier": lambda _, row: [row.identifier],
    "lookup": lambda tables, row: tables.lookups.get(row.id, ()),
    "member": lambda tables, row: tables.others_in(row),
    "peer": lambda tables, row: () if tables.is_group(row) else [tables.peer_of(row)],
    "direct group id": lambda tables, row: [row.group_id] if row.group_id and not tables.is_group(row) else (),
    "group members": lambda tables, row: [frozenset(tables.others_in(row))] if tables.is_group(row) else (),
    "name": lambda _, row: [fold(row.name)] if row.name else (),
    "name word": lambda _, row: set(words_of(row.name)) if row.name else (),
}
_HANDLE_KEYS: _Keys = {
    "handle": lambda tables, row: [tables.key(row.address)],
    "handle ending": lambda _, row: [ending(without_markers(row.address))],
    "handle person": lambda _, row: [row.person],
}
