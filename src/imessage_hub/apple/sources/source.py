"""What every source offers, and the source that this Mac is."""

import os
import sqlite3
import stat
from abc import ABC, abstractmethod
from pathlib import Path
from typing import BinaryIO, Protocol

from imessage_hub.apple import store
from imessage_hub.apple.attachments import Folders
from imessage_hub.apple.cards import AddressBook
from imessage_hub.apple.chatdb import ChatDB
from imessage_hub.apple.contacts import Contacts
from imessage_hub.core.errors import CallsUnavailable, UnknownMedia
from imessage_hub.core.settings import Settings

_OUTSIDE = "This attachment is not a plain file in the Messages attachment folder, so it is not served."


class Book(Protocol):
    def current(self) -> Contacts: ...


class Source(ABC):
    """A `path` is an attachment's, as `folders` gives it. In a backup it is only a name."""

    db: ChatDB
    folders: Folders
    address_book: Book
    absence: str
    """Why a file is missing. In the error, it follows the file's name."""
    secret_folder: Path | None = None
    """If the source is encrypted, the only place for what was read from it."""

    @abstractmethod
    def calls(self) -> tuple[Path, store.Connection]:
        """The call history, opened. Raises `CallsUnavailable`."""

    def size(self, path: str) -> int | None:
        """Cheap, and None if nothing is there."""
        try:
            return os.lstat(path).st_size
        except (OSError, ValueError):
            return None

    def stored(self, path: str) -> Path | None:
        """The file on disk, perhaps encrypted; None if it is absent. Raises if it may not be served."""
        return plain_file(self._root_of(Path(path)), Path(path))

    def readable(self, path: str) -> Path | None:
        """Like `stored`, but decrypted."""
        return self.stored(path)

    def peek(self, path: str) -> BinaryIO:
        """For a look at a small file, which leaves nothing decrypted on disk."""
        if (file := self.stored(path)) is None:
            raise FileNotFoundError
        return file.open("rb")

    def close(self) -> None:
        self.db.close()

    def _root_of(self, path: Path) -> Path:
        roots = self.folders.attachments, self.folders.stickers
        root = next((root for root in roots if path.is_relative_to(root)), None)
        if root is None or ".." in path.parts:
            raise UnknownMedia(_OUTSIDE)
        return root


def plain_file(root: Path, path: Path) -> Path | None:
    """A regular file under the root, reached without a link."""
    try:
        real = path.resolve(strict=True)
        status = real.stat()
    except (OSError, RuntimeError):
        return None
    if real != root.resolve() / path.relative_to(root) or not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise UnknownMedia(_OUTSIDE)
    return real


def open_calls(path: Path, *, is_still: bool = False) -> tuple[Path, store.Connection]:
    try:
        return path, store.connect(path, is_still=is_still)
    except sqlite3.Error as error:
        raise CallsUnavailable(store.explain(error, path, "The call history database")) from error


class ThisMac(Source):
    absence = (
        "is not on this Mac: it was offloaded to iCloud, has expired or has not downloaded yet. "
        "Open it in Messages to fetch it."
    )

    def __init__(self, settings: Settings) -> None:
        self.db = ChatDB(settings.chat_db)
        self.folders = Folders(settings.home, settings.attachment_dir)
        self.address_book = AddressBook(settings.home, settings.region)
        self._calls = settings.calls_db

    def calls(self) -> tuple[Path, store.Connection]:
        return open_calls(self._calls)
