"""From cards to people: which cards are one person's, and whose own an address on several cards is."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import combinations, product

from msgspec import Struct

from imessage_hub.apple.duplicates import is_short_for
from imessage_hub.core.addresses import canonical, ending, is_national_form
from imessage_hub.core.model import Labelled, Person
from imessage_hub.core.text import fold, words_of

_EXTENSION = re.compile(r"\s*(?:[,;#]|x|ext\.?)[\s,;#*\d]*$", re.IGNORECASE)
_PERSONAL_LINES = {"mobile", "iphone", "cell"}
_SHARED_LINES = {"home", "main", "work", "home fax", "work fax", "landline"}
_MOST_COPIES = 12
"""More cards than this with one address are colleagues with a switchboard, not copies."""


class Card(Struct):
    source: int
    """Which account's address book it is in."""
    first: str
    middle: str
    last: str
    suffix: str
    nickname: str
    organization: str
    link: str
    """Contacts shows the cards that share this as one."""
    is_preferred: bool = False
    modified: float = 0
    is_me: bool = False
    birthday: str | None = None
    phones: list[Labelled] = []
    emails: list[Labelled] = []
    relations: list[Labelled] = []
    postal_addresses: list[Labelled] = []
    dates: list[Labelled] = []

    @property
    def name(self) -> str:
        personal = f"{self.first} {self.last}".strip()
        return f"{personal} {self.suffix}".strip() if personal else self.nickname or self.organization

    @property
    def whole_names(self) -> list[str]:
        names = [self.name, self.nickname, self.middle and f"{self.first} {self.middle} {self.last}"]
        names += [f"{self.first} {self.last}"] * bool(self.suffix) + [f"{self.nickname} {self.last}"] * bool(
            self.nickname
        )
        is_east_asian = self.first and self.last and self.last[0] >= "\u3040"  # the family name comes first
        return names + ([self.last + self.first, f"{self.last} {self.first}"] if is_east_asian else [])


class Contacts:
    """One reading of every source. Numbers are parsed only when they might match: it costs 30 µs each."""

    def __init__(self, cards: list[Card], region: str, problem: str | None) -> None:
        self.region = region
        self.problem = problem
        """Why a source could not be read, if one could not."""
        self._cards = cards
        self._by_ending: dict[str, list[tuple[int, Labelled]]] = defaultdict(list)
        for number, card in enumerate(cards):
            for entry in (*card.phones, *card.emails):
                self._by_ending[ending(_without_extension(entry.value))].append((number, entry))
        self._parsed: dict[str, dict[str, list[tuple[int, Labelled]]]] = {}
        self._groups = self._same_people()
        self._group_of = {card: number for number, group in enumerate(self._groups) for card in group}
        self._people: dict[int, Person] = {}
        self.me = {self._group_of[number] for number, card in enumerate(cards) if card.is_me}
        """The owner, by id."""
        self.relations = list(dict.fromkeys(relation for card in cards if card.is_me for relation in card.relations))
        """The relations on the owner's own card."""
        self._holders: dict[str, tuple[list[Person], Person | None]] = {}

    def __len__(self) -> int:
        return len(self._groups)

    def person(self, number: int) -> Person:
        return self._people.get(number) or self._people.setdefault(number, self._person(number))

    @cached_property
    def people(self) -> list[Person]:
        return [*map(self.person, range(len(self)))]

    def key(self, typed: str) -> str:
        return canonical(_without_extension(typed), self.region)

    def addresses(self, person: Person) -> list[str]:
        """All that is on their cards, whoever's own it is."""
        return list(dict.fromkeys(map(self.key, (*person.phones, *person.emails))))

    def holders(self, key: str) -> list[Person]:
        return self._held(key)[0]

    def owner_of(self, key: str) -> Person | None:
        """None for an address that is on no card, or on several people's and plainly nobody's own."""
        return self._held(key)[1]

    def name_of(self, key: str) -> str | None:
        holders, owner = self._held(key)
        names = [owner.name] if owner else sorted({holder.name for holder in holders} - {""})
        return " / ".join(names) if names and len(names) <= 3 and all(names) else None

    def named(self, name: str) -> list[Person]:
        """By whole name or nickname."""
        return self.by_name.get(fold(name), [])

    @cached_property
    def by_name(self) -> dict[str, list[Person]]:
        return self._index(lambda person: map(fold, person.aliases))

    @cached_property
    def by_first_name(self) -> dict[str, list[Person]]:
        return self._index(lambda person: (" ".join(words_of(name)) for name in person.first_names))

    @cached_property
    def by_last_name(self) -> dict[str, list[Person]]:
        return self._index(lambda person: map(fold, person.last_names))

    @cached_property
    def by_word(self) -> dict[str, list[Person]]:
        return self._index(lambda person: words_of(" ".join(person.aliases)))

    def _index(self, keys_of: Callable[[Person], Iterable[str]]) -> dict[str, list[Person]]:
        index: dict[str, list[Person]] = {}
        for person in self.people:
            for key in {*keys_of(person)} - {""}:
                index.setdefault(key, []).append(person)
        return index

    def _held(self, key: str) -> tuple[list[Person], Person | None]:
        if (known := self._holders.get(key)) is None:
            labels = self._labels(key)
            holders = [self.person(number) for number in labels]
            known = self._holders[key] = holders, holders[0] if len(holders) == 1 else self._plain_owner(key, labels)
        return known

    def _labels(self, key: str) -> dict[int, set[str]]:
        """What each person who has this address calls it."""
        labels: dict[int, set[str]] = defaultdict(set)
        near = self._by_ending.get(ending(key), ())
        unsure = (
            found for found in near if found[1].value[0] != "+" and "@" not in key and self.key(found[1].value) != key
        )
        abroad = [found for found in unsure if is_national_form(_without_extension(found[1].value), self.region, key)]
        for card, entry in (*self._by_key(ending(key)).get(key, ()), *abroad):
            labels[self._group_of[card]].add(entry.label.lower())
        return labels

    def _by_key(self, shared_ending: str) -> dict[str, list[tuple[int, Labelled]]]:
        if shared_ending not in self._parsed:
            by_key: dict[str, list[tuple[int, Labelled]]] = {}
            for card, entry in self._by_ending.get(shared_ending, ()):
                by_key.setdefault(self.key(entry.value), []).append((card, entry))
            self._parsed[shared_ending] = by_key
        return self._parsed[shared_ending]

    def _plain_owner(self, key: str, labels: dict[int, set[str]]) -> Person | None:
        """The only one who has no other number, or whose only mobile it is. If those are two people, neither."""
        holders = [self.person(number) for number in labels]

        def others(person: Person) -> list[dict[int, set[str]]]:
            keys = {*map(self.key, person.emails if "@" in key else person.phones)} - {key}
            return [self._labels(other) for other in keys]

        def has_no_other(person: Person) -> bool:
            """A landline that they share does not count."""
            return all(len(theirs) > 1 and theirs[person.id] & _SHARED_LINES for theirs in others(person))

        def is_only_mobile(person: Person) -> bool:
            is_mobile = labels[person.id] & _PERSONAL_LINES
            return bool(is_mobile) and not any(theirs[person.id] & _PERSONAL_LINES for theirs in others(person))

        alone, as_mobile = [*filter(has_no_other, holders)], [*filter(is_only_mobile, holders)]
        is_labelled = all(label for theirs in labels.values() for label in theirs)
        candidates = [person for person in alone if person in as_mobile] if alone and as_mobile else alone
        candidates = candidates if alone or not is_labelled else as_mobile
        return candidates[0] if len(candidates) == 1 else None

    def _same_people(self) -> list[list[int]]:
        """The cards, by number, in groups of one person each."""
        cards = self._cards
        group_of = [[number] for number in range(len(cards))]

        def join(one: int, other: int) -> None:
            if (kept := group_of[one]) is not (gone := group_of[other]):
                kept += gone
                for number in gone:
                    group_of[number] = kept

        linked: dict[str, int] = {}
        for number, card in enumerate(cards):
            if card.link:
                join(linked.setdefault(card.link, number), number)
        for shared_ending in (shared for shared, near in self._by_ending.items() if len(near) > 1):
            for sharing in (found for found in self._by_key(shared_ending).values() if 1 < len(found) <= _MOST_COPIES):
                for (one, mine), (other, theirs) in combinations(sharing, 2):
                    is_shared_line = "@" not in mine.value and not {mine.label, theirs.label}.isdisjoint(_SHARED_LINES)
                    # A card that says only "Alex" must not become a bridge between two Alexes.
                    pairs = [(cards[a], cards[b]) for a, b in product(group_of[one], group_of[other])]
                    agree = all(_names_agree(a, b) for a, b in pairs) or any(
                        a.last and a.name == b.name for a, b in pairs
                    )
                    if agree and self._is_copy(cards[one], cards[other], is_shared_line=is_shared_line):
                        join(one, other)
        # A card without an address, kept for a birthday perhaps, is its one namesake's.
        bare = {fold(card.name): number for number, card in enumerate(cards) if not card.phones and not card.emails}
        namesakes: dict[str, list[int]] = defaultdict(list)
        for number, card in enumerate(cards) if bare else ():
            if (name := fold(card.name)) in bare and (card.phones or card.emails):
                namesakes[name].append(number)
        for name, numbers in namesakes.items():
            is_one = len({id(group_of[number]) for number in numbers}) == 1 and len(group_of[bare[name]]) == 1
            if is_one and _birthdays_agree(cards[number] for number in (*numbers, bare[name])):
                join(numbers[0], bare[name])
        return list({id(group): group for group in group_of}.values())

    def _is_copy(self, one: Card, other: Card, *, is_shared_line: bool) -> bool:
        """Whether two cards that share an address are one person's."""
        if not _names_agree(one, other) or not _birthdays_agree((one, other)):
            return False
        mine, theirs = ({self.key(entry.value) for entry in card.phones} for card in (one, other))
        each_has_own_number = bool(mine - theirs and theirs - mine)
        if fold(one.name) == fold(other.name):
            return not (is_shared_line and each_has_own_number)  # a parent and a child of one name
        spelled_alike = not (one.name and other.name) or fold(one.first) == fold(other.first)
        if spelled_alike:
            return not each_has_own_number
        return mine == theirs and one.source != other.source and not is_shared_line

    def _person(self, number: int) -> Person:
        cards = [self._cards[card] for card in self._groups[number]]

        def distinct(entries: Iterable[Labelled]) -> tuple[str, ...]:
            typed = [entry.value for entry in entries]
            return tuple(typed if len(cards) == 1 else {self.key(value): value for value in reversed(typed)}.values())

        if len(cards) > 1:
            cards.sort(key=lambda c: (bool(c.name), c.is_preferred, bool(c.first and c.last), c.modified), reverse=True)
        return Person(
            number,
            cards[0].name,
            next((card.organization for card in cards if card.organization), ""),
            tuple(name for card in cards for name in card.whole_names if name),
            tuple(name for card in cards for name in (card.first, card.nickname) if name),
            tuple(card.last for card in cards),
            distinct(entry for card in cards for entry in card.phones),
            distinct(entry for card in cards for entry in card.emails),
            next((card.birthday for card in cards if card.birthday), None),
            tuple(dict.fromkeys(entry for card in cards for entry in card.dates)),
            tuple(dict.fromkeys(entry for card in cards for entry in card.postal_addresses)),
            tuple(dict.fromkeys(entry for card in cards for entry in card.relations)),
        )


def _without_extension(typed: str) -> str:
    return typed if "@" in typed or typed[1:].isdigit() else _EXTENSION.sub("", typed)


def _birthdays_agree(cards: Iterable[Card]) -> bool:
    return len({card.birthday[-5:] for card in cards if card.birthday}) <= 1


def _names_agree(one: Card, other: Card) -> bool:
    """Whether they could be one person's. That they are takes a shared address too."""
    if not one.name or not other.name or fold(one.name) == fold(other.name):
        return True
    first, last, nickname = (
        [fold(getattr(card, part)) for card in (one, other)] for part in ("first", "last", "nickname")
    )
    if one.suffix != other.suffix or not all(first) or (all(last) and last[0] != last[1]):
        return False
    return (
        first[0] == first[1]
        or first[0] == nickname[1]
        or first[1] == nickname[0]
        or (all(last) and is_short_for(*first))
    )
