"""Writes Contacts and call history into a home folder."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from imessage_hub.simulator.store import new_guid

CONTACTS_SCHEMA = """
CREATE TABLE ZABCDRECORD (
    Z_PK INTEGER PRIMARY KEY, Z_ENT, ZFIRSTNAME, ZMIDDLENAME, ZLASTNAME, ZNICKNAME, ZORGANIZATION
);
CREATE TABLE ZABCDPHONENUMBER (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZFULLNUMBER);
CREATE TABLE ZABCDEMAILADDRESS (Z_PK INTEGER PRIMARY KEY, ZOWNER, ZADDRESS);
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
    nickname: str | None = None
    organization: str | None = None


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
    with _writing(
        home / "Library/Application Support/AddressBook/Sources" / source / "AddressBook-v22.abcddb", schema
    ) as db:
        for card in cards:
            owner = db.execute(
                "INSERT INTO ZABCDRECORD (Z_ENT, ZFIRSTNAME, ZLASTNAME, ZNICKNAME, ZORGANIZATION) "
                "VALUES (22, ?, ?, ?, ?)",
                (card.first, card.last, card.nickname, card.organization),
            ).lastrowid
            for address in card.addresses:
                table = (
                    "ZABCDEMAILADDRESS (ZOWNER, ZADDRESS)"
                    if "@" in address
                    else "ZABCDPHONENUMBER (ZOWNER, ZFULLNUMBER)"
                )
                db.execute(f"INSERT INTO {table} VALUES (?, ?)", (owner, address))


def add_calls(home: Path, calls: Iterable[CallRecord], schema: str = CALLS_SCHEMA) -> None:
    with _writing(home / "Library/Application Support/CallHistoryDB/CallHistory.storedata", schema) as db:
        for call in calls:
            answered = call.seconds > 0 and not call.outgoing
            db.execute(
                "INSERT INTO ZCALLRECORD (ZUNIQUE_ID, ZDATE, ZDURATION, ZORIGINATED, ZANSWERED, ZCALLTYPE, ZADDRESS) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (new_guid(), call.date / 1e9, call.seconds, call.outgoing, answered, call.kind, call.address),
            )
