"""What all archives share: databases that are opened without writing beside them, and paths from another device."""

import hashlib
import re
import shutil
import sqlite3
from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from imessage_hub.apple import store
from imessage_hub.apple.attachments import Folders
from imessage_hub.apple.cards import mac_cards
from imessage_hub.apple.chatdb import ChatDB
from imessage_hub.apple.contacts import Card, Contacts
from imessage_hub.apple.phone_cards import phone_cards
from imessage_hub.apple.sources.source import Source, open_calls
from imessage_hub.core import scratch
from imessage_hub.core.errors import CallsUnavailable
from imessage_hub.core.files import file_lock
from imessage_hub.core.settings import Settings

_STORED_ROOT = re.compile(r"(?:~|/.*?)/Library/(?:Messages|SMS)/(?=Attachments/|StickerCache/)")


class MovedFolders(Folders):
    is_archive = True

    def __init__(self, root: Path) -> None:
        self.attachments, self.stickers = root / "Attachments", root / "StickerCache"
        self._root = str(root)

    def path(self, stored: str) -> str:
        found = _STORED_ROOT.match(stored)
        return f"{self._root}/{stored[found.end() :]}" if found else stored


class Archived(Source):
    absence = "is not in this archive. It was not on the device, or was left out of the copy."
    no_calls = "This archive holds no call history. Copy the CallHistoryDB folder beside chat.db."

    def __init__(self, settings: Settings, root: Path) -> None:
        """Nothing is read before `open`. `root` is the folder that holds Attachments."""
        assert settings.scratch_dir
        self.folders = MovedFolders(root)
        self.address_book = self
        self._settings, self._scratch = settings, settings.scratch_dir
        self._roots = f"{self.folders.attachments}/", f"{self.folders.stickers}/"
        self._owns_scratch = False
        self._contacts: Contacts | None = None

    @abstractmethod
    def _messages(self) -> Path: ...

    @abstractmethod
    def _address_books(self) -> Iterable[Path]: ...

    @abstractmethod
    def _call_history(self) -> Path | None: ...

    def open(self) -> Source:
        try:
            self.db = ChatDB(self._messages(), is_still=True)
            self.db.version()
        except BaseException:
            self._release()
            raise
        return self

    def close(self) -> None:
        super().close()
        self._release()

    def current(self) -> Contacts:
        if self._contacts is None:
            cards: list[Card] = []
            problem = None
            try:
                for number, file in enumerate(self._address_books()):
                    try:
                        with closing(store.connect(file, is_still=True)) as db:
                            cards += mac_cards(db, number) or phone_cards(db)
                    except sqlite3.Error as error:
                        problem = store.explain(error, file, "The Contacts database")
            except (OSError, sqlite3.Error) as error:
                problem = f"This archive's contacts cannot be read ({error}). Copy it again."
            self._contacts = Contacts(cards, self._settings.region, problem)
        return self._contacts

    def calls(self) -> tuple[Path, store.Connection]:
        try:
            path = self._call_history()
        except (OSError, sqlite3.Error) as error:
            raise CallsUnavailable(f"This archive's call history cannot be read ({error}). Copy it again.") from None
        if path is None:
            raise CallsUnavailable(self.no_calls)
        return open_calls(path, is_still=True)

    def size(self, path: str) -> int | None:
        """A path that points elsewhere meant a file on another device, so this computer is not asked."""
        return self._size(path) if path.startswith(self._roots) and "/../" not in path else None

    def _size(self, path: str) -> int | None:
        return super().size(path)

    def _claim(self) -> None:
        self._owns_scratch |= scratch.claim(self._scratch)

    def _release(self) -> None:
        if self._owns_scratch:
            scratch.release(self._scratch)

    def _whole(self, file: Path, log: Path | None) -> Path:
        """A database that needs no side file. SQLite cannot read a log without writing beside it, so it gets a copy."""
        has_rows = log and log.is_file() and log.stat().st_size
        return self._merged(file, log, shutil.copyfile) if has_rows else file

    def _merged(self, file: Path, log: Path | None, copy: Callable[[Path, Path], object]) -> Path:
        """A private copy of the database with its log's rows written in, made once for all processes that share it."""
        self._claim()
        whole = self._scratch / f"{hashlib.sha256(bytes(file)).hexdigest()[:16]}.db"
        with file_lock(whole.with_suffix(".lock")):
            if not whole.exists():
                copy(file, draft := whole.with_suffix(".draft"))
                if log:
                    copy(log, Path(f"{draft}-wal"))
                    with closing(sqlite3.connect(draft)) as db:
                        db.execute("PRAGMA synchronous = OFF")
                        db.execute("PRAGMA journal_mode = DELETE")
                draft.replace(whole)
        return whole
