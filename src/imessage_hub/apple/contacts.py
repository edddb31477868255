"""Contacts, from the top-level address book and from each account's."""

import os
import re
import sqlite3
import threading
from collections import defaultdict
from contextlib import closing
from functools import cached_property
from pathlib import Path

from imessage_hub.apple import store
from imessage_hub.core.addresses import canonical
from imessage_hub.core.model import Person
from imessage_hub.core.text import fold_name

_FILE = "AddressBook-v22.abcddb"
_NAMES = ("zfirstname", "zmiddlename", "zlastname", "znickname", "zorganization")
_EXTENSION = re.compile(r"\s*(?:[,;#]|x|ext\.?)[\s,;#*\d]*$", re.IGNORECASE)
_NOT_DIGIT = re.compile(r"\D")


class Contacts:
    """One reading of every source. Numbers are parsed only when they might match: it costs 30 µs each."""

    def __init__(self, people: list[Person], region: str, problem: str | None) -> None:
        self.people = people
        self.region = region
        self.problem = problem
        """Why a source could not be read, if one could not."""

    def key(self, typed: str) -> str:
        return canonical(typed if "@" in typed else _EXTENSION.sub("", typed), self.region)

    def addresses(self, person: Person) -> list[str]:
        return list(dict.fromkeys(map(self.key, (*person.phones, *person.emails))))

    def name_of(self, key: str) -> str | None:
        return next((person.name for typed, person in self._near(key) if self.key(typed) == key), None)

    def holders(self, key: str) -> list[Person]:
        return list(dict.fromkeys(person for typed, person in self._near(key) if self.key(typed) == key))

    def named(self, name: str) -> list[Person]:
        """By whole name or nickname."""
        return self._by_name.get((True, fold_name(name)), [])

    def partly_named(self, name: str) -> list[Person]:
        """By first or last name."""
        return self._by_name.get((False, fold_name(name)), [])

    def _near(self, key: str) -> list[tuple[str, Person]]:
        """Entries that end like the address, those with all its national digits first."""
        near = self._by_ending.get(_ending(key), [])
        ranked = sorted(near, key=lambda entry: not key.endswith(entry[0]))
        return [(typed, person) for _, typed, person in ranked]

    @cached_property
    def _by_ending(self) -> dict[str, list[tuple[str, str, Person]]]:
        index = defaultdict(list)
        for person in self.people:
            for typed in person.phones:
                digits = _NOT_DIGIT.sub("", _EXTENSION.sub("", typed))
                index[digits[-6:]].append((digits.lstrip("0"), typed, person))
            for typed in person.emails:
                index[self.key(typed)].append(("", typed, person))
        return index

    @cached_property
    def _by_name(self) -> dict[tuple[bool, str], list[Person]]:
        index = defaultdict(list)
        for person in self.people:
            for whole, names in ((True, (person.name, *person.aliases)), (False, person.short_names)):
                for name in set(map(fold_name, names)) - {""}:
                    index[whole, name].append(person)
        return index


def _ending(key: str) -> str:
    return key if "@" in key else key.lstrip("+")[-6:]


class AddressBook:
    """Keeps the last reading until a source file changes."""

    def __init__(self, home: Path, region: str) -> None:
        self._folder = home / "Library/Application Support/AddressBook"
        self._top = str(self._folder / _FILE)
        self._accounts = str(self._folder / "Sources")
        self._region = region
        self._lock = threading.Lock()
        self._stamp: object = None
        self._contacts = Contacts([], region, None)

    def current(self) -> Contacts:
        problem = None
        files = [self._top]
        try:
            files += sorted(f"{self._accounts}/{name}/{_FILE}" for name in os.listdir(self._accounts))  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            problem = store.explain(error, Path(self._top), "The Contacts database")
        stamp = problem, [(file, _changed(file), _changed(file + "-wal")) for file in files]
        with self._lock:
            if stamp != self._stamp:
                self._stamp = stamp
                self._contacts = self._read([Path(file) for file, exists, _ in stamp[1] if exists], problem)
            return self._contacts

    def _read(self, files: list[Path], problem: str | None) -> Contacts:
        cards: list[Person] = []
        for file in files:
            try:
                with closing(store.connect(file)) as db:
                    cards += _cards(db)
            except sqlite3.Error as error:
                problem = store.explain(error, file, "The Contacts database")
                if isinstance(error, sqlite3.OperationalError):
                    self._stamp = None  # a lock or a permission passes without the file changing
        return Contacts(_merged(cards, Contacts([], self._region, None)), self._region, problem)


def _changed(file: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 (every request pays for this)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def _cards(db: sqlite3.Connection) -> list[Person]:
    """Groups and containers share the people's table, but have neither a person's name nor an address."""
    present = store.columns(db, "ZABCDRECORD")
    if not present:
        return []
    db.text_factory = lambda raw: raw.decode(errors="replace")
    phones = _owned(db, "ZABCDPHONENUMBER", "ZFULLNUMBER")
    emails = _owned(db, "ZABCDEMAILADDRESS", "ZADDRESS")
    names = ", ".join(f"trim(ifnull({name}, ''))" if name in present else "''" for name in _NAMES)
    cards = []
    for key, first, middle, last, nickname, organization in db.execute(f"SELECT Z_PK, {names} FROM ZABCDRECORD"):
        name = f"{first} {last}".strip() or nickname or organization
        if name or key in phones or key in emails:
            aliases = f"{first} {middle} {last}", nickname
            cards.append(Person(name, organization, aliases, (first, last), phones.get(key, ()), emails.get(key, ())))
    return cards


def _owned(db: sqlite3.Connection, table: str, column: str) -> dict[int, tuple[str, ...]]:
    owned: dict[int, tuple[str, ...]] = {}
    if store.columns(db, table):
        for owner, value in db.execute(f"SELECT ZOWNER, trim({column}) FROM {table} WHERE trim({column}) != ''"):
            owned[owner] = (*owned.get(owner, ()), value)
    return owned


def _merged(cards: list[Person], spelling: Contacts) -> list[Person]:
    """One person can be in several accounts. Equal names alone are not enough: they share an address too."""

    def union(*entries: str) -> tuple[str, ...]:
        return tuple({spelling.key(entry): entry for entry in reversed(entries)}.values())[::-1]

    by_name: dict[str, list[Person]] = defaultdict(list)
    for card in cards:
        namesakes = by_name[card.name.casefold()]
        for other in list(namesakes) if card.name else ():
            mine, theirs = set(spelling.addresses(card)), set(spelling.addresses(other))
            if mine & theirs or not mine or not theirs:
                namesakes.remove(other)
                card = Person(
                    other.name,
                    other.organization or card.organization,
                    other.aliases + card.aliases,
                    other.short_names,
                    union(*other.phones, *card.phones),
                    union(*other.emails, *card.emails),
                )
        namesakes.append(card)
    return [person for namesakes in by_name.values() for person in namesakes]
