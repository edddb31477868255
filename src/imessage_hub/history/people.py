"""Contacts, as far as a caller's chats reach."""

import re

from msgspec import structs

from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.errors import Unavailable
from imessage_hub.core.model import Person
from imessage_hub.core.text import fold_name
from imessage_hub.history.archive import View


def known_addresses(view: View) -> frozenset[str] | None:
    """The addresses that exist for this caller; None is all."""
    if view.scope is None:
        return None

    def collect() -> frozenset[str]:
        members = (member.key for chat in view.chats(view.scope or ()) for member in chat.members)
        return frozenset((*members, *(view.grant.chats or ())))

    return view.directory.remember(("addresses", view.grant.chats), collect)


def addresses_of(view: View, person: Person) -> list[str]:
    """The card's addresses, then those that Messages files under the same person."""
    own = view.contacts.addresses(person)
    linked = sorted({key for address in own for key in view.directory.linked_addresses(address)}.difference(own))
    known = known_addresses(view)
    return [address for address in own + linked if known is None or address in known]


def addresses_with(view: View, key: str) -> list[str]:
    """This address and its holder's others. A number on two cards, such as a landline, stands alone."""
    known = known_addresses(view)
    if known is not None and key not in known:
        return [key]
    holders = view.contacts.holders(key)
    if len(holders) == 1:
        others = [other for other in addresses_of(view, holders[0]) if len(view.contacts.holders(other)) <= 1]
    else:
        others = sorted(other for other in view.directory.linked_addresses(key) if known is None or other in known)
    return list(dict.fromkeys((key, *others)))


def visible_people(view: View) -> list[Person]:
    known = known_addresses(view)
    if known is None:
        return view.contacts.people

    def only_known(typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(entry for entry in typed if view.contacts.key(entry) in known)

    holders = dict.fromkeys(person for key in sorted(known) for person in view.contacts.holders(key))
    return [
        structs.replace(person, phones=only_known(person.phones), emails=only_known(person.emails))
        for person in holders
    ]


def search_contacts(view: View, query: str) -> list[Person]:
    """By any part of a name, organization, email or number, however the number is spelled."""
    if view.contacts.problem and not view.contacts.people:
        raise Unavailable(view.contacts.problem)

    def index() -> list[tuple[str, Person]]:
        people = sorted(visible_people(view), key=lambda person: (not person.name, fold_name(person.name)))
        return [(_haystack(person), person) for person in people]

    wanted = fold_name(query)
    digits, holders = None, []
    if kind_of(query) == "phone":
        digits = re.sub(r"\D", "", query)
        key = canonical(query, view.contacts.region)
        known = known_addresses(view)
        holders = [holder.name for holder in view.contacts.holders(key)] if known is None or key in known else []
    return [
        person
        for haystack, person in view.directory.remember(("contacts", view.grant.chats), index)
        if wanted in haystack or (digits and digits in haystack) or (holders and _holds(view, person, holders, query))
    ]


def _holds(view: View, person: Person, names: list[str], query: str) -> bool:
    return person.name in names and canonical(query, view.contacts.region) in view.contacts.addresses(person)


def _haystack(person: Person) -> str:
    digits = (re.sub(r"\D", "", phone) for phone in person.phones)
    fields = (person.name, *person.aliases, person.organization, *person.emails, *person.phones, *digits)
    return "\n".join(map(fold_name, fields))
