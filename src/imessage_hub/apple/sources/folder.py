"""A copy of a Mac's or an iPhone's Messages folder, with whatever was copied beside it."""

from collections.abc import Iterator
from pathlib import Path

from imessage_hub.apple.cards import MAC_FILE, childrens_sources
from imessage_hub.apple.sources.archived import Archived
from imessage_hub.core.settings import Settings


class Copied(Archived):
    def __init__(self, settings: Settings, database: Path) -> None:
        root = database.parent
        super().__init__(settings, root)
        self._file = database
        self._places = [root]
        if root.name in ("Messages", "SMS"):
            self._places += [root.parent, root.parent / "Application Support"]

    def _messages(self) -> Path:
        return self._database(self._file)

    def _address_books(self) -> Iterator[Path]:
        accounts = self._first("Accounts/Accounts4.sqlite")
        children = childrens_sources(accounts, is_still=True) if accounts else frozenset()
        for folder in (place / name for place in self._places for name in ("", "AddressBook")):
            sources = sorted(folder.glob(f"Sources/*/{MAC_FILE}"))
            own = (file for file in sources if file.parent.name.upper() not in children)
            files = folder / "AddressBook.sqlitedb", folder / MAC_FILE, *own
            yield from (self._database(file) for file in files if file.is_file())

    def _call_history(self) -> Path | None:
        return self._first("CallHistory.storedata") or self._first("CallHistoryDB/CallHistory.storedata")

    def _first(self, name: str) -> Path | None:
        return next((self._database(place / name) for place in self._places if (place / name).is_file()), None)

    def _database(self, file: Path) -> Path:
        return self._whole(file, Path(f"{file.resolve()}-wal"))
