"""Writes Contacts and call history into a home folder."""

import plistlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

from imessage_hub.simulator.blobs import binary_plist
from imessage_hub.simulator.store import new_guid

CONTACTS_SCHEMA = """
CREATE TABLE ZABCDRECORD (
    Z_PK INTEGER PRIMARY KEY, Z_ENT, ZFIRSTNAME, ZMIDDLENAME, ZLASTNAME, ZSUFFIX, ZNICKNAME, ZORGANIZATION, ZLINKID,
    ZPREFERREDFORLINKNAME, ZMODIFICATIONDATE, ZCONTAINERWHERECONTACTISME, ZBIRTHDAY
);
CREATE TABLE ZABCDPHONENUMBER (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZLABEL, ZFULLNUMBER);
CREATE TABLE ZABCDEMAILADDRESS (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZLABEL, ZADDRESS);
CREATE TABLE ZABCDRELATEDNAME (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZLABEL, ZNAME);
CREATE TABLE ZABCDCONTACTDATE (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZLABEL, ZDATE);
CREATE TABLE ZABCDPOSTALADDRESS (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZLABEL, ZSTREET, ZCITY);
"""
_ACCOUNTS_SCHEMA = """
CREATE TABLE ZACCOUNT (Z_PK INTEGER PRIMARY KEY, ZIDENTIFIER);
CREATE TABLE ZACCOUNTPROPERTY (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZKEY, ZVALUE);
"""
CALLS_SCHEMA = """
CREATE TABLE ZCALLRECORD (
    Z_PK INTEGER PRIMARY KEY, ZUNIQUE_ID, ZDATE, ZDURATION, ZORIGINATED, ZANSWERED, ZCALLTYPE, ZADDRESS
);
CREATE TABLE ZHANDLE (Z_PK INTEGER PRIMARY KEY, ZNORMALIZEDVALUE, ZVALUE);
CREATE TABLE Z_2REMOTEPARTICIPANTHANDLES (Z_2REMOTEPARTICIPANTCALLS, Z_4REMOTEPARTICIPANTHANDLES);
"""


class Card(NamedTuple):
    first: str | None
    last: str | None
    addresses: tuple[str, ...]
    """Each may begin with a label, as in `Mobile=202 555 0101`."""
    nickname: str | None = None
    organization: str | None = None
    birthday: date | None = None
    relations: tuple[str, ...] = ()
    """Such as `Mother=Maria Lopez`."""
    anniversary: date | None = None
    home: tuple[str, str] | None = None
    """Street and city."""
    is_me: bool = False
    link: str | None = None
    is_preferred: bool = False
    modified: float = 0
    suffix: str | None = None


class CallRecord(NamedTuple):
    address: str | bytes | None
    date: int
    seconds: float = 0
    outgoing: bool = False
    kind: int = 1


@contextmanager
def _writing(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    is_new = not path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        if is_new:
            db.executescript(f"PRAGMA synchronous = OFF; {schema}; PRAGMA journal_mode = WAL")
        yield db


def add_cards(home: Path, cards: Iterable[Card], source: str = "iCloud", schema: str = CONTACTS_SCHEMA) -> None:
    folder = home / "Library/Application Support/AddressBook/Sources" / source
    with _writing(folder / "AddressBook-v22.abcddb", schema) as db:

        def insert(table: str, **row: object) -> int | None:
            sql = f"INSERT INTO ZABCD{table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            return db.execute(sql, [*row.values()]).lastrowid

        for card in cards:
            owner = insert(
                "RECORD",
                Z_ENT=22,
                ZFIRSTNAME=card.first,
                ZLASTNAME=card.last,
                ZSUFFIX=card.suffix,
                ZNICKNAME=card.nickname,
                ZORGANIZATION=card.organization,
                ZBIRTHDAY=_noon(card.birthday),
                ZLINKID=card.link,
                ZPREFERREDFORLINKNAME=card.is_preferred,
                ZMODIFICATIONDATE=card.modified,
                ZCONTAINERWHERECONTACTISME=card.is_me or None,
            )
            for label, address in map(_labelled, card.addresses):
                table, column = ("EMAILADDRESS", "ZADDRESS") if "@" in address else ("PHONENUMBER", "ZFULLNUMBER")
                insert(table, ZOWNER=owner, ZLABEL=label, **{column: address})
            for label, name in map(_labelled, card.relations):
                insert("RELATEDNAME", ZOWNER=owner, ZLABEL=label, ZNAME=name)
            if card.anniversary:
                insert("CONTACTDATE", ZOWNER=owner, ZLABEL="_$!<Anniversary>!$_", ZDATE=_noon(card.anniversary))
            if card.home:
                insert("POSTALADDRESS", ZOWNER=owner, ZLABEL="_$!<Home>!$_", ZSTREET=card.home[0], ZCITY=card.home[1])


def _labelled(entry: str) -> tuple[str | None, str]:
    """A label with a capital is one of Apple's own."""
    label, _, value = entry.rpartition("=")
    return f"_$!<{label}>!$_" if label[:1].isupper() else label or None, value


def _noon(day: date | None) -> float | None:
    return (day - date(2001, 1, 1)).days * 86400 + 43200 if day else None


def mark_as_childs(home: Path, source: str, *, is_childs: bool = True) -> None:
    """As Screen Time does for each address book that it mirrors."""
    archive = {"$archiver": "NSKeyedArchiver", "$top": {"root": plistlib.UID(1)}, "$objects": ["$null", is_childs]}
    with _writing(home / "Library/Accounts/Accounts4.sqlite", _ACCOUNTS_SCHEMA) as db:
        account = db.execute("INSERT INTO ZACCOUNT (ZIDENTIFIER) VALUES (?)", (source,)).lastrowid
        value = binary_plist(archive)
        db.execute("INSERT INTO ZACCOUNTPROPERTY VALUES (NULL, ?, 'isChildDelegate', ?)", (account, value))


def add_calls(home: Path, calls: Iterable[CallRecord], schema: str = CALLS_SCHEMA) -> None:
    with _writing(home / "Library/Application Support/CallHistoryDB/CallHistory.storedata", schema) as db:
        for call in calls:
            answered = call.seconds > 0 and not call.outgoing
            db.execute(
                "INSERT INTO ZCALLRECORD (ZUNIQUE_ID, ZDATE, ZDURATION, ZORIGINATED, ZANSWERED, ZCALLTYPE, ZADDRESS) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (new_guid(), call.date / 1e9, call.seconds, call.outgoing, answered, call.kind, call.address),
            )
