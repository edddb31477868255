"""Reading contact cards from an iPhone's AddressBook.sqlitedb."""

import sqlite3
from collections import defaultdict

from imessage_hub.apple.cards import day_of, label_of, postal_address, rows_of
from imessage_hub.apple.contacts import Card
from imessage_hub.core.model import Labelled

_PHONE, _EMAIL, _POSTAL, _DATE, _RELATION = 3, 4, 5, 12, 23
_NAMES = ("First", "Middle", "Last", "Suffix", "Nickname", "Organization")
_POSTAL_PARTS = ("street", "sublocality", "city", "state", "zip")


def phone_cards(db: sqlite3.Connection) -> list[Card]:
    cards: dict[int, Card] = {}
    own = {key for (key,) in rows_of(db, "ABStore", ("MeIdentifier",), ())}
    numbers = ("ROWID", "StoreID", "PersonLink", "IsPreferredName", "ModificationDate", "Birthday")
    for key, source, link, preferred, modified, birthday, *names in rows_of(db, "ABPerson", numbers, _NAMES):
        card = cards[key] = Card(source or 0, *names, link=str(link) if link and link > 0 else "")  # type: ignore[misc]
        card.is_preferred, card.modified, card.is_me = bool(preferred), modified or 0, key in own
        card.birthday = day_of(birthday or None)
    labels = dict(rows_of(db, "ABMultiValueLabel", ("ROWID",), ("value",)))
    part_names = dict(rows_of(db, "ABMultiValueEntryKey", ("ROWID",), ("value",)))
    parts: dict[int, dict[str, str]] = defaultdict(dict)
    for parent, key, value in rows_of(db, "ABMultiValueEntry", ("parent_id", "key"), ("value",)):
        parts[parent][part_names.get(key, "").lower()] = value
    columns = ("UID", "record_id", "property", "label", "value")
    for uid, owner, kind, label, number, text in rows_of(db, "ABMultiValue", columns, ("value",)):
        if owner not in cards:
            continue
        card = cards[owner]
        lists = {_PHONE: card.phones, _EMAIL: card.emails, _RELATION: card.relations}
        lists |= {_POSTAL: card.postal_addresses, _DATE: card.dates}
        value = _postal(parts[uid]) if kind == _POSTAL else day_of(number) if kind == _DATE else text
        if value and kind in lists:
            lists[kind].append(Labelled(label_of(labels.get(label, "")), value))
    return [card for card in cards.values() if card.name or card.phones or card.emails]


def _postal(parts: dict[str, str]) -> str:
    lines = (parts.get(name, "") for name in _POSTAL_PARTS)
    return postal_address(lines, parts.get("country", ""), parts.get("countrycode", ""))
