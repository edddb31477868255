"""Builds the application, and alone chooses between the real Mac and the simulator.

Each room is made when first used, so a command imports only what it needs.
"""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import structs

from imessage_hub.access.audit import Audit
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.history.archive import Archive

if TYPE_CHECKING:
    from imessage_hub.access.allowlist import Allowlist
    from imessage_hub.access.clients import Clients
    from imessage_hub.access.credentials import Credentials
    from imessage_hub.feed.feed import Feed
    from imessage_hub.feed.webhooks import Webhooks
    from imessage_hub.history.files.engines import Engines
    from imessage_hub.history.files.indexer import FileIndex
    from imessage_hub.history.models import Models
    from imessage_hub.history.ranking.index import Layer, WordIndex
    from imessage_hub.history.search.index import SearchIndex
    from imessage_hub.history.statistics.index import StatisticsIndex
    from imessage_hub.macos.system import Mac
    from imessage_hub.outbox.outbox import Outbox

T = TypeVar("T")
_building = threading.RLock()


class _Room(Generic[T]):
    """Like cached_property, which stopped locking in Python 3.12. Two outboxes or feeds must never exist."""

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build

    def __get__(self, hub: object, owner: type) -> T:
        with _building:
            rooms, name = vars(hub), self._build.__name__
            room: T = rooms[name] if name in rooms else rooms.setdefault(name, self._build(hub))
            return room


def mac_for(settings: Settings) -> "Mac":
    """Opens none of Apple's stores, so a command that has no permissions can ask."""
    if settings.demo:
        from imessage_hub.simulator.demo import pretend_mac

        return pretend_mac(settings)
    from imessage_hub.macos.system import this_mac

    mac = this_mac(settings)
    # Nothing that is done for an archive may reach this Mac's Messages.
    return structs.replace(mac, osascript=None, imsg=None, window=None) if settings.archive else mac


class Hub:
    def __init__(self, settings: Settings, *, long_lived: bool = False) -> None:
        self.settings = settings
        self.state = State(settings.state_db, settings.state_dir, is_thorough=long_lived)
        self.audit = Audit(settings)
        self._long_lived = long_lived
        if settings.demo:
            from imessage_hub.simulator.demo import prepare

            prepare(settings.home)
        self.archive = Archive(settings, self.state)
        if settings.index_files is False:
            self.erase_file_texts()

    @_Room
    def mac(self) -> "Mac":
        return mac_for(self.settings)

    @_Room
    def search(self) -> "SearchIndex":
        from imessage_hub.history.search.index import SearchIndex

        return SearchIndex(self.archive, keep=self._long_lived)

    @_Room
    def words(self) -> "WordIndex":
        from imessage_hub.history.ranking.index import WordIndex

        return WordIndex(self.search)

    @_Room
    def statistics(self) -> "StatisticsIndex":
        from imessage_hub.history.statistics.index import StatisticsIndex

        return StatisticsIndex(self.archive, self.search, keep=self._long_lived)

    @_Room
    def models(self) -> "Models":
        from imessage_hub.history.models import Models

        return Models(self.settings.models_dir)

    @_Room
    def engines(self) -> "Engines":
        from imessage_hub.history.files.engines import Engines

        return Engines(self.mac, self.settings.models_dir)

    @_Room
    def file_index(self) -> "FileIndex":
        from imessage_hub.history.files.indexer import FileIndex

        assert self.archive.file_texts
        return FileIndex(self.archive, self.archive.file_texts, self.engines)

    @_Room
    def allowlist(self) -> "Allowlist":
        from imessage_hub.access.allowlist import Allowlist

        configured = self.settings.allowed_recipients
        if configured is None and self.settings.demo:
            from imessage_hub.simulator.cast import EVERYONE

            configured = EVERYONE
        return Allowlist(self.state, configured or (), self.settings.region)

    @_Room
    def clients(self) -> "Clients":
        from imessage_hub.access.clients import Clients

        return Clients(self.state)

    @_Room
    def credentials(self) -> "Credentials":
        from imessage_hub.access.credentials import Credentials

        return Credentials(self.settings, self.state, self.clients)

    @_Room
    def outbox(self) -> "Outbox":
        from imessage_hub.outbox.outbox import Outbox

        return Outbox(self.archive, self.state, self.allowlist, self.clients, self.mac)

    @_Room
    def feed(self) -> "Feed":
        from imessage_hub.feed.feed import Feed

        return Feed(self.archive, self.state)

    @_Room
    def webhooks(self) -> "Webhooks":
        from imessage_hub.feed.webhooks import Webhooks

        return Webhooks(self.archive, self.feed)

    def ask_owner_at(self, url: str, public_url: str | None = None) -> None:
        """For the server, whose console is at `url`."""
        from imessage_hub.outbox.asking import Asker

        def link_to(request_id: str) -> str:
            return f"{url}/login?ticket={self.credentials.issue_ticket()}&then=/approvals/{request_id}"

        self.outbox.approvals.console_url = public_url or url
        Asker(self.outbox.approvals, self.outbox.policy, link_to)

    def keep_file_texts(self, after: threading.Thread | None = None) -> None:
        """For a server: starts reading the text of files, or erases the cached text if the setting is off.

        A one-off command may just lack the variable, so it erases the text only when that says false."""
        if self.settings.index_files:
            self.file_index.start(after)
        else:
            self.erase_file_texts()

    def erase_file_texts(self) -> None:
        for suffix in (".db", ".db-journal"):
            self.settings.file_text_db.with_suffix(suffix).unlink(missing_ok=True)

    @property
    def has_unread_files(self) -> bool:
        return "file_index" in vars(self) and self.file_index.is_behind

    def indexed_words(self) -> list["Layer"]:
        """The word tables, up to date and made known to the models. The first call takes seconds."""
        layers = self.words.layers()
        for layer in layers:
            self.models.learn(layer.table)
        return layers

    @property
    def has_words(self) -> bool:
        return "words" in vars(self) and self.words.is_warm

    @property
    def has_statistics(self) -> bool:
        return "statistics" in vars(self) and self.statistics.is_warm

    def play_other_side(self, sender: str, text: str, chat: int | None = None) -> int:
        """In the demo only. Returns the new message's id."""
        from imessage_hub.simulator.demo import receive

        assert self.settings.demo
        return receive(self.settings.home, sender, text, chat).id

    def close(self) -> None:
        built = vars(self)
        if "feed" in built:
            self.feed.stop()
        if "outbox" in built:
            self.outbox.close()
        if "file_index" in built:
            self.file_index.stop()
        if "search" in built:
            self.search.stop()
        self.archive.source.close()
