"""Messages and Contacts as one caller may see them, at one moment."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from imessage_hub.apple import queries
from imessage_hub.apple.chatdb import Reader
from imessage_hub.apple.contacts import Contacts
from imessage_hub.apple.directory import Directory
from imessage_hub.apple.messages import load_messages
from imessage_hub.apple.sources import open_source
from imessage_hub.apple.tables import Tables, read_content, read_sizes
from imessage_hub.core import clock
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Chat, Message, Position
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.history.codes import hide_codes
from imessage_hub.history.unread import unread_by_chat

if TYPE_CHECKING:
    from imessage_hub.history.files.cache import TextCache

T = TypeVar("T")
LINK_PATIENCE = 10
"""Seconds that a row may take to get its chat link."""
_LINK_LOOKBACK = 300
_MANY_CHATS, _COMPARE_SECONDS = 2000, 2
"""With so many chats, comparing every row after every commit would cost more than a read does."""


class Archive:
    def __init__(self, settings: Settings, state: State | None = None) -> None:
        """Without the state, which records our sends, no note to oneself is known as one of them."""
        self.settings = settings
        self.state = state
        self.source = source = open_source(settings)
        self.db, self.folders, self.address_book = source.db, source.folders, source.address_book
        self.file_texts: TextCache | None = None
        if settings.index_files and state:
            from imessage_hub.history.files import cache

            folder = source.secret_folder or settings.state_dir
            self.file_texts = cache.TextCache(state, folder / settings.file_text_db.name)
        self.split_links: dict[str, dict[tuple[int, int], bool | None]] = {}
        """For counting: by database and (preview, the row before it), whether a split link is the owner's."""
        self._directory: Directory | None = None
        self._version: object = None
        self._compared: tuple[object, tuple[int, ...], float] = None, (), 0
        """The version at which the tables were last compared in full, their sizes, and when."""
        self._until_next_commit: dict[Hashable, Any] = {}
        self._lock = threading.Lock()
        self._first_highest: int | None = None
        self._settled: int | None = None
        self._unlinked_since: dict[int, float] = {}

    @contextmanager
    def reading(self, grant: Grant) -> Iterator["View"]:
        grant.require_read()
        with self.checking(grant) as view:
            yield view

    @contextmanager
    def checking(self, grant: Grant, *, exact: bool = False) -> Iterator["View"]:
        """As `reading`, even for a caller who may not read. Unless `exact`, a large archive's renamings may lag 2 s."""
        before = self.db.version()  # first, because a denial here is quick, and Contacts may prompt
        contacts = self.address_book.current()
        with self.db.snapshot() as reader:
            # Read after the snapshot began, so it knows every chat that the snapshot does.
            directory, version, memo = self.db.latest(lambda newest, now: self._refresh(newest, now, contacts, exact))
            if self._first_highest is None:
                self._first_highest = queries.highest_id(reader)
            yield View(self, reader, directory, grant, memo if version == before else {})

    def _refresh(
        self, reader: Reader, version: tuple[int, int], contacts: Contacts, exact: bool
    ) -> tuple[Directory, object, dict[Hashable, Any]]:
        directory = self._directory
        tables, changed = self._tables(reader, version, directory.tables if directory else None, exact=exact)
        if directory is None or changed or contacts is not directory.contacts:
            directory = Directory(tables, contacts, lambda read: self.db.latest(lambda newest, _: read(newest)))
        if version != self._version or directory is not self._directory:
            self._directory, self._version, self._until_next_commit = directory, version, {}
        return directory, version, self._until_next_commit

    def _tables(self, reader: Reader, version: object, tables: Tables | None, *, exact: bool) -> tuple[Tables, bool]:
        """The current tables, and whether they changed."""
        compared_at, sizes, moment = self._compared
        if tables and compared_at == version:
            return tables, False
        is_large = tables and len(tables.chats) > _MANY_CHATS
        may_wait = is_large and not exact and time.monotonic() - moment < _COMPARE_SECONDS
        if tables and may_wait and (version == self._version or read_sizes(reader) == sizes):
            return tables, False
        # One transaction, so that no member is read without its handle.
        reader.db.execute("BEGIN")
        try:
            content, written_to, sizes = read_content(reader), queries.own_addresses(reader), read_sizes(reader)
        finally:
            reader.db.rollback()
        self._compared = version, sizes, time.monotonic()
        if tables and tables.is_current(content, written_to):
            return tables, False
        if tables and tables.grew_to(content, written_to):
            return tables, True
        return Tables(content, written_to, self.settings.region), True

    def settled_up_to(self, reader: Reader) -> int:
        """The highest id that a poller may pass: beyond it, a row may yet get its chat link."""
        highest = queries.highest_id(reader)
        if (floor := self._settled) is None:
            # A burst may have begun before this process did, and any of the last day's rows may belong to it.
            recent = queries.dated_after(reader, clock.now() - clock.DAY)[:1]
            floor = min([self._first_highest or 0, *(row - 1 for row in recent)])
        floor = min(floor, highest - _LINK_LOOKBACK)
        unlinked = queries.unlinked(reader, floor)
        moment = time.monotonic()
        with self._lock:
            known = self._unlinked_since
            self._unlinked_since = since = {row: known.get(row, moment) for row, _ in unlinked}
        young = (row for row, date in unlinked if moment - since[row] < LINK_PATIENCE and self._may_be_new(row, date))
        self._settled = settled = min(young, default=highest + 1) - 1
        return settled

    def _may_be_new(self, row: int, date: int) -> bool:
        """A row from before our first look has only its date, which is old if the Mac slept when it was sent."""
        age = abs(clock.now() - date)
        is_fresh = age < LINK_PATIENCE * clock.SECOND or (age < clock.DAY and self.db.written_within(LINK_PATIENCE))
        return row > (self._first_highest or 0) or is_fresh


class View:
    """Every message reaches a caller through `load`, which is where its grant is applied."""

    def __init__(
        self, archive: Archive, reader: Reader, directory: Directory, grant: Grant, memo: dict[Hashable, Any]
    ) -> None:
        self.archive = archive
        self.reader = reader
        self.directory = directory
        self.contacts = directory.contacts
        self.grant = grant
        self._memo = memo
        pinned = grant.chats
        self.scope = None if pinned is None else directory.remember(pinned, lambda: directory.pinned_rows(pinned))
        """The ids of the chats that exist for this caller; None is all."""
        self.pointers: Mapping[str, Sequence[int]] | None = None
        """By GUID, the rows that point at it, if the caller reads so much that it has fetched them all."""
        self.neighbours: dict[tuple[Position, int, bool], tuple[Position, Message | None]] = {}
        """For `history.links`: by a place, its chat and whether to look back, the next place and its row."""
        self.readings: list[str] = []
        """Sentences that say what an inexact name was taken for."""

    def until_next_commit(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Shared between callers, so only for answers that no grant has touched."""
        if key not in self._memo:
            self._memo[key] = compute()
        value: T = self._memo[key]
        return value

    def settled_up_to(self) -> int:
        """Once no row awaits its chat link, only a commit can change the answer."""
        if (known := self._memo.get("settled")) is not None:
            return int(known)
        settled = self.archive.settled_up_to(self.reader)
        if settled == queries.highest_id(self.reader):
            self._memo["settled"] = settled
        return settled

    def sees(self, chat_id: int) -> bool:
        return self.scope is None or chat_id in self.scope

    def chat(self, chat_id: int | None) -> Chat | None:
        return self.directory.chat(chat_id) if chat_id is not None and self.sees(chat_id) else None

    def chats(self, chat_ids: Iterable[int]) -> list[Chat]:
        return [chat for chat in map(self.chat, chat_ids) if chat]

    def chat_ids(self) -> Collection[int]:
        return list(self.directory.tables.chats) if self.scope is None else self.scope

    def direct_chats(self, addresses: Iterable[str]) -> list[Chat]:
        return self.chats(sorted({chat for key in addresses for chat in self.directory.tables.find("peer", key)}))

    def conversation(self, chat: Chat) -> list[Chat]:
        """The rows of this chat's conversation, as far as they exist for this caller."""
        return self.chats(self.directory.conversation(chat.id))

    def load(self, ids: Iterable[int], within: Collection[int] | None = None) -> list[Message]:
        """Bare rows: `history.details` adds what other rows say about them."""
        if self.scope is not None:
            within = self.scope if within is None else self.scope.intersection(within)
        messages = self.load_as_stored(ids, within)
        for message in messages:
            if (
                not (message.from_me or message.chat.is_group)
                and self.is_note_to_self(message)
                and self.is_own_send(message)
            ):
                message.from_me = message.is_echo = True
            if message.is_read is False and not message.from_me and not message.reaction:
                message.is_read = message.position not in self._unread(message.chat.id)
            if not self.grant.codes:
                hide_codes(message, self._lead_in(message) if message.is_preview else "")
        return messages

    def _lead_in(self, preview: Message) -> str:
        """Only the text that a link was split from says that the link signs in."""
        chats = (preview.chat.id,)
        places = queries.positions(
            self.reader, chats, 3, after=(preview.date - clock.MINUTE, 0), before=preview.position
        )
        rows = self.load_as_stored([place[1] for place in reversed(places)], chats)
        return "\n".join(row.text for row in rows if row.text and row.sender_key == preview.sender_key)

    def _unread(self, chat: int) -> set[Position]:
        return self.until_next_commit(("unread", chat), lambda: {*unread_by_chat(self, [chat]).get(chat, ())})

    def load_as_stored(self, ids: Iterable[int], within: Collection[int] | None) -> list[Message]:
        """Applies no grant, so the result must never be shown to a caller."""
        return load_messages(self.reader, self.directory, self.archive.folders, ids, within)

    def is_note_to_self(self, message: Message) -> bool:
        chat = message.chat
        if chat.is_group or not chat.members:
            return False
        return chat.members[0].key in self.directory.tables.logins or chat.members[0].address == message.own_address

    def is_own_send(self, note: Message) -> bool:
        from imessage_hub.history.echoes import is_own_send

        return is_own_send(self, note)

    def load_guid(self, guid: str) -> Message | None:
        return next(iter(self.load(queries.ids_by_guid(self.reader, [guid], self.scope).values())), None)
