"""CallHistory.storedata, a Core Data store of phone and FaceTime calls."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing

from imessage_hub.apple import store
from imessage_hub.apple.contacts import Contacts
from imessage_hub.apple.sources import Source
from imessage_hub.core import clock
from imessage_hub.core.addresses import stored_key
from imessage_hub.core.errors import CallsUnavailable
from imessage_hub.core.model import Call, Handle

_KINDS = {1: "phone", 8: "facetime_video", 16: "facetime_audio"}
_JOIN = "Z_2REMOTEPARTICIPANTHANDLES"
# SQLite keeps a value of any type in any column, so each is read as the type that it should have.
_COLUMNS = {
    "zunique_id": "CAST(zunique_id AS TEXT)",
    "zdate": "CAST(zdate AS REAL)",
    "zduration": "CAST(zduration AS REAL)",
    "zoriginated": "zoriginated",
    "zanswered": "zanswered",
    "zcalltype": "CAST(zcalltype AS INTEGER)",
    "zservice_provider": "CAST(zservice_provider AS TEXT)",
    "zaddress": "zaddress",
    "zname": "CAST(zname AS TEXT)",
    "ziso_country_code": "CAST(ziso_country_code AS TEXT)",
}


def read_calls(
    source: Source, contacts: Contacts, after: int, before: int, wanted: Callable[[Call], bool], limit: int | None
) -> list[Call]:
    """Newest first, strictly between two instants."""
    calls: list[Call] = []
    path, db = source.calls()
    try:
        with closing(db):
            present = store.columns(db, "ZCALLRECORD")
            columns = ", ".join(sql if column in present else "NULL" for column, sql in _COLUMNS.items())
            query = f"SELECT Z_PK, {columns} FROM ZCALLRECORD WHERE ifnull(ZDATE, 0) BETWEEN ? AND ?"
            query += " ORDER BY 3 DESC, 1 DESC"
            participants = _participants(db)
            handles: dict[tuple[str, str | None], Handle] = {}
            for row in db.execute(query, (after / 1e9 - 1, before / 1e9 + 1)):
                key, unique, date, seconds, outgoing, answered, kind, provider, address, name, country = row
                addresses = list(filter(None, map(_readable, (address, *participants.get(key, ())))))
                for address in addresses:
                    if (address, name) not in handles:
                        canonical = stored_key(address, (country or contacts.region).upper())
                        known = contacts.name_of(canonical) or (name if len(set(addresses)) == 1 else None)
                        handles[address, name] = Handle(address, canonical, known or None)
                people = {handles[address, name].key: handles[address, name] for address in reversed(addresses)}
                call = Call(
                    str(unique or key),
                    clock.from_seconds(date or 0),
                    tuple(reversed(people.values())),
                    bool(outgoing),
                    bool(answered or (outgoing and seconds)),  # outgoing calls never set ZANSWERED
                    round(seconds or 0.0, 2),
                    _KINDS.get(kind, kind) or _kind_by_provider(provider),
                )
                if after < call.date < before and wanted(call):
                    calls.append(call)
                    if len(calls) == limit:
                        break
    except sqlite3.Error as error:
        raise CallsUnavailable(store.explain(error, path, "The call history database")) from error
    return calls


def _kind_by_provider(provider: str | None) -> str:
    name = (provider or "").lower()
    return "facetime_video" if "facetime" in name else "phone" if "telephony" in name else "unknown"


def _readable(address: str | bytes | float | None) -> str | None:
    """Older systems store an encrypted blob."""
    if isinstance(address, bytes):
        return address.decode() if address.isascii() and address.decode().isprintable() else None
    return str(address) if address else None


def _participants(db: sqlite3.Connection) -> dict[int, list[str | bytes]]:
    """The join's handle column is named after an entity number that differs by release."""
    participants = defaultdict(list)
    column = next((name for name in store.columns(db, _JOIN) if name.endswith("handles")), None)
    if column and column.isidentifier():
        query = f"""
        SELECT Z_2REMOTEPARTICIPANTCALLS, ifnull(ZNORMALIZEDVALUE, ZVALUE) FROM {_JOIN} JOIN ZHANDLE ON Z_PK = {column}
        """
        for call, address in db.execute(query):
            participants[call].append(address)
    return participants
