"""People, as far as a caller's chats reach."""

import re
from datetime import date, timedelta

from msgspec import structs

from imessage_hub.apple import queries
from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.errors import Unavailable
from imessage_hub.core.model import Person
from imessage_hub.core.text import fold, words_of
from imessage_hub.history.archive import View

# The everyday words for a relation. The first of each is Apple's label.
_RELATIONS = (
    "mother mom mum mam mama mamma mommy mummy ma",
    "father dad daddy papa pa pop",
    "manager boss",
    "brother bro",
    "sister sis",
    "grandmother grandma granny gran nan nana",
    "grandfather grandpa granddad grandad",
    "aunt auntie aunty",
    "child kid",
    "husband hubby",
)
_LABEL_OF = {word: words.split()[0] for words in _RELATIONS for word in words.split()}
_WIDER = {
    "wife": ("spouse", "partner"),
    "husband": ("spouse", "partner"),
    "girlfriend": ("partner",),
    "boyfriend": ("partner",),
    "spouse": ("wife", "husband", "partner"),
    "partner": ("spouse", "wife", "husband", "girlfriend", "boyfriend"),
    "child": ("son", "daughter"),
}
"""Labels that a word may mean when no relation has its own."""


def known_addresses(view: View) -> frozenset[str] | None:
    """The addresses that exist for this caller; None is all."""
    if view.scope is None:
        return None

    def collect() -> frozenset[str]:
        members = (member.key for chat in view.chats(view.scope or ()) for member in chat.members)
        return frozenset((*members, *map(view.directory.tables.key, view.grant.chats or ())))

    return view.directory.remember(("addresses", view.grant.chats), collect)


def _known(view: View, keys: list[str] | tuple[str, ...]) -> list[str]:
    known = known_addresses(view)
    return [key for key in keys if known is None or key in known]


def addresses_of(view: View, person: Person) -> list[str]:
    """The person's own addresses."""
    return _known(view, view.directory.addresses_of(person))


def shared_by(view: View, person: Person) -> list[str]:
    """The addresses on their cards that are nobody's own, like a landline."""
    return _known(view, [key for key in view.directory.listed_for(person) if view.directory.owner_of(key) is None])


def reachable_at(view: View, person: Person) -> list[str]:
    """Their own addresses and, if none of those is a number, what they share."""
    own = view.directory.addresses_of(person)
    return _known(view, own) + (shared_by(view, person) if all("@" in key for key in own) else [])


def addresses_with(view: View, key: str) -> list[str]:
    """This address, and its owner's others."""
    return list(dict.fromkeys((key, *_known(view, view.directory.person_at(key)[1])))) if _known(view, [key]) else [key]


def related_names(view: View, typed: str) -> list[str]:
    """What the owner's card says for a word such as "mom". It is free text, and no link to a card."""
    if view.scope is not None:  # who is the owner's spouse or doctor is in no chat that was granted
        return []

    def label_of(text: str) -> str:
        words = [word for word in words_of(text) if word != "my"]
        return _LABEL_OF.get(" ".join(words), " ".join(words))

    wanted, relations = label_of(typed), [(label_of(one.label), one.value) for one in view.contacts.relations]
    exact = [name for label, name in relations if label and label == wanted]
    # "Younger sister" is a sister, but a "mother in law" or a "former wife" is another relation.
    kin = (f"{age} {wanted}" for age in ("younger", "elder", "older", "youngest", "eldest"))
    wider = {*kin, *(() if exact else _WIDER.get(wanted, ()))}
    return list(dict.fromkeys(exact + [name for label, name in relations if label in wider]))


def visible_people(view: View) -> list[Person]:
    """A limited caller gets a card's private details only with that person's own chat, and never their relations."""
    known = known_addresses(view)
    if known is None:
        return view.contacts.people

    def limited(person: Person) -> Person:
        keys = reachable_at(view, person)
        phones, emails = (
            [one for one in typed if view.contacts.key(one) in keys] for typed in (person.phones, person.emails)
        )
        shown = structs.replace(person, phones=tuple(phones), emails=tuple(emails), relations=())
        is_granted = view.direct_chats(addresses_of(view, person))
        return shown if is_granted else structs.replace(shown, birthday=None, dates=(), postal_addresses=())

    holders = {person.id: person for key in sorted(known) for person in view.contacts.holders(key)}
    return [limited(person) for person in holders.values() if reachable_at(view, person)]


def search_contacts(view: View, query: str, birthdays_within: int | None) -> list[Person]:
    """By any part of a name, organization, email or number, however the number is spelled; or by a relation."""
    if view.contacts.problem and not len(view.contacts):
        raise Unavailable(view.contacts.problem)

    def index() -> list[tuple[str, Person]]:
        people = sorted(visible_people(view), key=lambda person: (not person.name, fold(person.name)))
        return [(_haystack(person), person) for person in people]

    wanted, digits = fold(query), None
    meant = {person.id for name in related_names(view, query) for person in view.contacts.named(name)}
    if kind_of(query) == "phone":
        digits, key = re.sub(r"\D", "", query), canonical(query, view.contacts.region)
        meant |= {holder.id for known in _known(view, [key]) for holder in view.contacts.holders(known)}
    found = [
        person
        for haystack, person in view.directory.remember(("contacts", view.grant.chats), index)
        if wanted in haystack or person.id in meant or (digits and digits in haystack)
    ]
    if birthdays_within is None:
        return found
    return [person for _, person in birthdays_ahead(found, date.today(), birthdays_within)]


def birthdays_ahead(people: list[Person], today: date, days: int) -> list[tuple[int, Person]]:
    """From today to that many days on, soonest first, each with the days until then."""
    ahead: dict[str, int] = {}
    for count in range(min(days, 366), -1, -1):
        day = today + timedelta(count)
        ahead[f"{day:%m-%d}"] = count
        if (day.month, (day + timedelta(1)).month) == (2, 3):  # in most years the 28th stands in for the 29th
            ahead["02-29"] = count
    soon = [
        (ahead[person.birthday[-5:]], person) for person in people if person.birthday and person.birthday[-5:] in ahead
    ]
    return sorted(soon, key=lambda entry: entry[0])


def with_last_talked(view: View, people: list[Person]) -> list[Person]:
    theirs = [view.direct_chats(addresses_of(view, view.contacts.person(person.id))) for person in people]
    dates = queries.last_dates(view.reader, [chat.id for chats in theirs for chat in chats], tapbacks=False)
    return [
        structs.replace(person, last_talked=max((dates[chat.id] or 0 for chat in chats), default=0))
        for person, chats in zip(people, theirs, strict=True)
    ]


def _haystack(person: Person) -> str:
    digits = (re.sub(r"\D", "", phone) for phone in person.phones)
    fields = (*person.aliases, person.organization, *person.emails, *person.phones, *digits)
    return "\n".join(map(fold, fields))
