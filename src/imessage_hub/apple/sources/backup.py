"""An iPhone backup, in which each file is named by a hash of its domain and path."""

import hashlib
import os
import unicodedata
from pathlib import Path

from imessage_hub.apple.sources.archived import Archived
from imessage_hub.apple.sources.source import plain_file
from imessage_hub.core.errors import DatabaseUnavailable
from imessage_hub.core.settings import Settings

MESSAGES = "Library/SMS/sms.db"


class Backup(Archived):
    no_calls = "This backup holds no call history. An iPhone puts it only in an encrypted backup."

    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__(settings, folder / "Library/SMS")
        self.folder = folder

    def stored(self, path: str) -> Path | None:
        self._root_of(Path(path))  # This raises for a path outside the attachment folders.
        file = self._attachment(path)
        return plain_file(self.folder, Path(file)) if file else None

    def _size(self, path: str) -> int | None:
        file = self._attachment(path)
        return super()._size(file) if file else None

    def _attachment(self, path: str) -> str | None:
        relative = path.removeprefix(f"{self.folder}/")
        # A row and the file system may compose an accent differently.
        forms = dict.fromkeys(
            (relative, unicodedata.normalize("NFD", relative), unicodedata.normalize("NFC", relative))
        )
        return next(filter(None, (self._find("MediaDomain", form) for form in forms)), None)

    def _find(self, domain: str, relative: str) -> str | None:
        name = hashlib.sha1(f"{domain}-{relative}".encode(errors="replace")).hexdigest()
        files = (f"{self.folder}/{within}{name[:2]}/{name}" for within in ("", "Snapshot/"))
        return next(filter(os.path.lexists, files), None)

    def _messages(self) -> Path:
        if database := self._database(MESSAGES):
            return database
        raise DatabaseUnavailable(
            f"The backup in {self.folder} holds no messages: its sms.db is missing. Back the iPhone up again, "
            "and let it finish."
        )

    def _address_books(self) -> list[Path]:
        return list(filter(None, [self._database("Library/AddressBook/AddressBook.sqlitedb")]))

    def _call_history(self) -> Path | None:
        return self._database("Library/CallHistoryDB/CallHistory.storedata")

    def _database(self, relative: str) -> Path | None:
        file, log = (self._find("HomeDomain", name) for name in (relative, f"{relative}-wal"))
        return self._whole(Path(file), Path(log) if log else None) if file else None
