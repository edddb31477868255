"""All that a typed name could mean. What to do when there are several is for the caller to decide."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.model import Chat, Person
from imessage_hub.core.text import fold, quoted, unquoted, words_of
from imessage_hub.history.archive import View
from imessage_hub.history.people import addresses_with, reachable_at, related_names

_WITH_ID = re.compile(r"(?:(.*) \()?chat[ :]([0-9]{1,18})(?:(?:, .*)?\))?", re.DOTALL | re.IGNORECASE)
_WITH_ADDRESSES = re.compile(r"(.+?) ?[(<]([^()<>]+)[)>]", re.DOTALL)
SEPARATOR = re.compile(r"\s*,\s*(?:and |& )?| and | & ")
_MOST_LISTED = 40


class Meaning(Struct):
    """A group, one chat row or a person."""

    chats: list[Chat]
    addresses: list[str] = []
    """A person's; empty for a group or a row."""
    person: Person | None = None
    chosen: str | None = None
    """The one of the addresses that was spelled out."""
    members: frozenset[str] | None = None
    """A group's members, if it was named by listing them."""

    @property
    def identity(self) -> tuple[object, ...]:
        return tuple(sorted(self.addresses or [chat.guid for chat in self.chats]))

    @property
    def words(self) -> str:
        """Its name, in a form that a caller can give back to mean it."""
        if self.person:
            return f"{quoted(self.person.name)} ({', '.join(map(quoted, self.addresses))})"
        return describe(self.chats[-1]) if self.chats else quoted(self.addresses[0])


def describe(chat: Chat) -> str:
    who = "group" if chat.is_group else quoted(chat.identifier)
    return f"{quoted(chat.title[:80])} (chat:{chat.id}, {who})"


def distinct(meanings: Iterable[Meaning | None]) -> list[Meaning]:
    found: dict[tuple[object, ...], Meaning] = {}
    for meaning in filter(None, meanings):
        found.setdefault(meaning.identity, meaning)
    return list(found.values())


def of_chat(view: View, chat: Chat) -> Meaning:
    """Any id of a group means all of it. A direct chat's id names that one row."""
    return Meaning(view.conversation(chat) if chat.is_group else [chat])


def of_person(view: View, person: Person) -> Meaning | None:
    addresses = reachable_at(view, person)
    return Meaning(view.direct_chats(addresses), addresses, person) if addresses else None


def of_address(view: View, key: str) -> Meaning:
    addresses = addresses_with(view, key)
    return Meaning(view.direct_chats(addresses), addresses, chosen=key)


def whole(view: View, typed: str) -> list[Meaning]:
    """Everyone and everything that has exactly this name, or that we would print so."""
    return distinct(
        meaning for text in dict.fromkeys((typed.strip(), unquoted(typed))) for meaning in _whole(view, text)
    )


def _whole(view: View, text: str) -> Iterator[Meaning | None]:
    tables = view.directory.tables
    groups = [chat for chat in view.chats(tables.find("identifier", text)) if chat.is_group]
    yield from (of_chat(view, chat) for chat in groups or view.chats(tables.find("name", fold(text))))
    yield from _people(view, text)
    if kind_of(text) == "other" and view.chats(tables.find("member", key := canonical(text, view.contacts.region))):
        yield of_address(view, key)  # a sender id, such as ACMEBANK
    if printed := _WITH_ID.fullmatch(text):
        chat = view.chat(int(printed[2]))
        if chat and fold(chat.title).startswith(fold(unquoted(printed[1] or "")).rstrip("…")):
            yield of_chat(view, chat)
    if " / " in text:  # the name of a number that several people share
        listed = (
            key for one in view.contacts.named(text.partition(" / ")[0]) for key in view.directory.listed_for(one)
        )
        shared = (key for key in listed if fold(view.contacts.name_of(key) or "") == fold(text))
        yield from (of_address(view, key) for key in shared if view.chats(tables.find("member", key)))
    yield from _by_members(view, text)


def _people(view: View, text: str) -> list[Meaning]:
    """By whole name, by relation, or as `Name (address)`."""
    names = (text, *related_names(view, text))
    found = distinct(of_person(view, person) for name in names for person in view.contacts.named(name))
    if printed := _WITH_ADDRESSES.fullmatch(text):
        keys = [canonical(unquoted(address), view.contacts.region) for address in printed[2].split(",")]
        for meaning in distinct(of_person(view, person) for person in view.contacts.named(unquoted(printed[1]))):
            if set(keys) <= set(meaning.addresses):
                found.append(
                    Meaning(meaning.chats, meaning.addresses, meaning.person, keys[0] if len(keys) == 1 else None)
                )
    return found


def by_first_name(view: View, typed: str) -> list[Meaning]:
    """Also finds a relation whom the owner's card gives by first name alone."""
    names = (" ".join(words_of(name)) for name in (typed, *related_names(view, typed)))
    people = (person for name in names for person in view.contacts.by_first_name.get(name, ()))
    return distinct(of_person(view, person) for person in people)


def by_first_or_last_name(view: View, typed: str) -> list[Meaning]:
    names = (typed, *related_names(view, typed))
    last = (of_person(view, person) for name in names for person in view.contacts.by_last_name.get(fold(name), ()))
    return distinct((*by_first_name(view, typed), *last))


def _by_members(view: View, text: str, *, by_parts: bool = False) -> list[Meaning]:
    """The groups whose members are exactly these. An unnamed one comes first, since that is its title."""
    pieces = SEPARATOR.split(text)
    if not 2 <= len(pieces) <= _MOST_LISTED:
        return []

    def addresses(piece: str) -> set[str]:
        people = _people(view, piece) or (by_first_or_last_name(view, piece) if by_parts else [])
        return {canonical(piece, view.contacts.region), *(key for meaning in people for key in meaning.addresses)}

    # A name may hold a comma or a slash itself, so the title is compared too, among the first member's groups.
    starts = {*addresses(pieces[0]), *addresses(", ".join(pieces[:2]))}
    starts.update(
        key for one in view.contacts.named(pieces[0].partition(" / ")[0]) for key in view.directory.listed_for(one)
    )
    groups = [chat for key in starts for chat in view.chats(view.directory.tables.find("member", key)) if chat.is_group]
    titled = [chat for chat in groups if not chat.display_name and fold(chat.title) == fold(text)]
    wanted = [addresses(piece) for piece in pieces] if groups and not titled else []
    fitting = titled or [chat for chat in groups if has_exactly(chat, wanted)]
    best = [chat for chat in fitting if not chat.display_name] or fitting
    return distinct(
        Meaning(view.conversation(chat), members=frozenset(one.key for one in chat.members)) for chat in best
    )


def by_members_first_names(view: View, typed: str) -> list[Meaning]:
    return _by_members(view, typed.strip(), by_parts=True)


def has_exactly(chat: Chat, people: list[set[str]]) -> bool:
    """Whether each member is one of these people, given by their addresses, and nobody is missing."""
    keys = {member.key for member in chat.members}
    return len(keys) == len(people) and all(keys & one for one in people) and keys <= set().union(*people)
