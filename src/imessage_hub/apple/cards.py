"""Reading contact cards, from the top-level address book and from each account's."""

import os
import plistlib
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from imessage_hub.apple import store
from imessage_hub.apple.contacts import Card, Contacts
from imessage_hub.core.model import Labelled

MAC_FILE = "AddressBook-v22.abcddb"
_NAMES = ("ZFIRSTNAME", "ZMIDDLENAME", "ZLASTNAME", "ZSUFFIX", "ZNICKNAME", "ZORGANIZATION", "ZLINKID")
_POSTAL = ("ZSTREET", "ZSUBLOCALITY", "ZCITY", "ZSTATE", "ZZIPCODE", "ZCOUNTRYNAME", "ZCOUNTRYCODE")
_NO_YEAR = 1604
"""Apple's year for a date that has none."""

_Stamp = tuple[int, int, int] | None


class AddressBook:
    """Keeps the last reading until a source file changes."""

    def __init__(self, home: Path, region: str) -> None:
        folder = home / "Library/Application Support/AddressBook"
        self._top, self._sources = str(folder / MAC_FILE), str(folder / "Sources")
        self._accounts = str(home / "Library/Accounts/Accounts4.sqlite")
        self._region = region
        self._lock = threading.Lock()
        self._stamp: object = None
        self._accounts_stamp: object = None
        self._children: frozenset[str] = frozenset()
        self._contacts = Contacts([], region, None)

    def current(self) -> Contacts:
        problem, sources = None, []
        try:
            sources = sorted(os.listdir(self._sources))  # noqa: PTH208 (every request pays for this)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            problem = store.explain(error, Path(self._top), "The Contacts database")
        with self._lock:
            if sources and (accounts := _stamps(self._accounts)) != self._accounts_stamp:
                self._accounts_stamp, self._children = accounts, childrens_sources(Path(self._accounts))
            files = [
                self._top,
                *(f"{self._sources}/{name}/{MAC_FILE}" for name in sources if name.upper() not in self._children),
            ]
            stamp = problem, [(file, _stamps(file)) for file in files]
            if stamp != self._stamp:
                self._stamp = stamp
                self._contacts = self._read([Path(file) for file, (exists, _) in stamp[1] if exists], problem)
            return self._contacts

    def _read(self, files: list[Path], problem: str | None) -> Contacts:
        cards: list[Card] = []
        for source, file in enumerate(files):
            try:
                with closing(store.connect(file)) as db:
                    cards += mac_cards(db, source)
            except sqlite3.Error as error:
                problem = store.explain(error, file, "The Contacts database")
                if isinstance(error, sqlite3.OperationalError):
                    self._stamp = None  # read it again next time: a lock or a denial can end with the file unchanged
        return Contacts(cards, self._region, problem)


def _stamps(file: str) -> tuple[_Stamp, _Stamp]:
    return _stamp(file), _stamp(file + "-wal")


def _stamp(file: str) -> _Stamp:
    try:
        status = os.stat(file)  # noqa: PTH116 (every request pays for this)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def childrens_sources(accounts: Path, *, is_still: bool = False) -> frozenset[str]:
    """Screen Time mirrors each child's contacts as one more source, in which the owner's spouse is "Mom"."""
    query = """SELECT account.ZIDENTIFIER, property.ZVALUE FROM ZACCOUNT account
    JOIN ZACCOUNTPROPERTY property ON property.ZOWNER = account.Z_PK WHERE property.ZKEY = 'isChildDelegate'"""
    try:
        with closing(store.connect(accounts, is_still=is_still)) as db:
            return frozenset(str(source).upper() for source, value in db.execute(query) if _is_archived_true(value))
    except sqlite3.Error:
        return frozenset()


def _is_archived_true(value: Any) -> bool:
    try:
        archive = plistlib.loads(value)
        root = archive["$top"]["root"]
        return (archive["$objects"][root.data] if isinstance(root, plistlib.UID) else root) in (True, 1)
    except Exception:  # plistlib raises many kinds of error for damaged input
        return False


def mac_cards(db: sqlite3.Connection, source: int) -> list[Card]:
    """Groups and containers share the people's table, but have neither a person's name nor an address."""
    cards: dict[int, Card] = {}
    flags = ("ZPREFERREDFORLINKNAME", "ZMODIFICATIONDATE", "ZCONTAINERWHERECONTACTISME", "ZBIRTHDAY")
    for key, preferred, modified, is_me, birthday, *names in rows_of(db, "ZABCDRECORD", ("Z_PK", *flags), _NAMES):
        card = cards[key] = Card(source, *names)
        card.is_preferred, card.modified, card.is_me = bool(preferred), modified or 0, is_me is not None
        card.birthday = day_of(birthday)

    def children(table: str, numbers: tuple[str, ...], *texts: str) -> Iterator[tuple[Card, str, list[Any]]]:
        for owner, _, *values, label in rows_of(
            db, table, ("ZOWNER", "ZORDERINGINDEX", *numbers), (*texts, "ZLABEL"), "2"
        ):
            if owner in cards and any(value not in (None, "") for value in values):
                yield cards[owner], label_of(label), values

    for card, label, (number,) in children("ZABCDPHONENUMBER", (), "ZFULLNUMBER"):
        card.phones.append(Labelled(label, number))
    for card, label, (email,) in children("ZABCDEMAILADDRESS", (), "ZADDRESS"):
        card.emails.append(Labelled(label, email))
    for card, label, (name,) in children("ZABCDRELATEDNAME", (), "ZNAME"):
        card.relations.append(Labelled(label, name))
    for card, label, (*lines, country, code) in children("ZABCDPOSTALADDRESS", (), *_POSTAL):
        card.postal_addresses.append(Labelled(label, postal_address(lines, country, code)))
    for card, label, (seconds,) in children("ZABCDCONTACTDATE", ("ZDATE",)):
        card.dates += [Labelled(label, day)] if (day := day_of(seconds)) else []
    numbers = ("ZCONTACT", "ZMONTH", "ZDAY", "ZISLEAPMONTH")
    for key, month, day, is_leap, calendar in rows_of(db, "ZABCDDATECOMPONENTS", numbers, ("ZCALENDARIDENTIFIER",)):
        if key in cards and month and day:
            when = f"{'leap ' * bool(is_leap)}month {month:.0f}, day {day:.0f}"
            cards[key].dates.append(Labelled(f"{calendar} birthday".strip(), when))
    return [card for card in cards.values() if card.name or card.phones or card.emails]


def rows_of(
    db: sqlite3.Connection, table: str, numbers: tuple[str, ...], texts: tuple[str, ...], order: str = "1"
) -> list[Any]:
    """Columns differ by release. A number that is missing is None, and a text is empty."""
    present = store.columns(db, table)
    present |= {"rowid"} if present else set()
    columns = [f"{name} + 0" if name.lower() in present else "NULL" for name in numbers]
    columns += [f"trim(ifnull({name}, ''))" if name.lower() in present else "''" for name in texts]
    return db.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY {order}, ROWID").fetchall() if present else []


def postal_address(lines: Iterable[str], country: str, country_code: str) -> str:
    parts = (part for line in (*lines, country or country_code.upper()) for part in line.splitlines())
    return ", ".join(filter(None, parts))


def label_of(stored: str) -> str:
    """`_$!<Mother>!$_` is built in, and anything else was typed."""
    built_in = stored.startswith("_$!<")
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stored[4:-4]).lower() if built_in else stored


def day_of(seconds: float | None) -> str | None:
    """`1990-03-14`, or `--03-14` without a year. It is stored as noon in UTC, wherever the Mac is."""
    try:
        day = None if seconds is None else date(2001, 1, 1) + timedelta(days=seconds // 86400)
    except (OverflowError, ValueError):
        return None
    return None if day is None else f"--{day:%m-%d}" if day.year <= _NO_YEAR else day.isoformat()
