"""The archive's words as one caller may know them, and all the ways in which a word may have been written.

Every count is of the caller's own chats and leaves hidden codes out, so nothing else can move a ranking or a hint.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from os.path import commonprefix

import numpy as np
from msgspec import Struct
from rapidfuzz import process
from rapidfuzz.distance import OSA

from imessage_hub.core.text import fold
from imessage_hub.history.archive import View
from imessage_hub.history.ranking import words
from imessage_hub.history.ranking.index import Layer
from imessage_hub.history.search.bulk import Array

Related = Callable[[str], Sequence[tuple[str, float]]]
_RARE = 3
_MOST_RELATED = 30


class Spelling(Struct):
    """Where a word stands, for each layer."""

    word: str
    places: list[Array]
    weight: float = 0

    def __len__(self) -> int:
        return sum(map(len, self.places))


class Lexicon:
    def __init__(self, view: View, layers: list[Layer]) -> None:
        self._view = view
        self.layers = layers
        self._scope = None if view.scope is None else np.array(sorted(view.scope), np.int64)
        self.size = sum(len(one.table) if self._scope is None else one.count_in(self._scope) for one in layers)

    def look_up(self, wanted: Iterable[str]) -> dict[str, Spelling]:
        listed, found = list(dict.fromkeys(wanted)), dict[str, Spelling]()
        for number, layer in enumerate(self.layers):
            for word, places in layer.table.places_of(listed).items():
                if self._scope is not None:
                    places = places[np.isin(layer.table.chats[places], self._scope)]
                places = layer.current(places)
                if not self._view.grant.codes:
                    places = layer.table.hidden.legible(self._view, word, places)
                found.setdefault(word, Spelling(word, [places[:0]] * len(self.layers))).places[number] = places
        return {word: spelling for word, spelling in found.items() if len(spelling)}

    def rarity(self, count: int) -> float:
        return math.log(1 + (max(self.size - count, 0) + 0.5) / (count + 0.5))

    def _beginning_with(self, prefix: str) -> list[str]:
        return [word for layer in self.layers for word in layer.table.beginning_with(prefix)]

    @cached_property
    def _languages(self) -> list[str]:
        def detected() -> list[str]:
            markers = {language: fold(some).split() for language, some in words.MARKERS.items()}
            found = self.look_up(word for some in markers.values() for word in some)
            counts = {language: [len(found.get(word, ())) for word in some] for language, some in markers.items()}
            return ["english", *(name for name, some in counts.items() if sorted(some)[1] > self.size / 1000)]

        grant = self._view.grant
        return self._view.directory.remember(("languages", grant.chats, grant.codes, self.size.bit_length()), detected)

    def _inflections(self, word: str) -> list[str]:
        found = [word, *words.FORMS.get(word, ())]
        for language in self._languages if word.isalpha() and not words.is_spaceless(word) else ():
            for base in dict.fromkeys((word, found[1] if word in words.FORMS else word)):
                [stem] = words.stems(language, [base])
                root = commonprefix((base, stem))  # noqa: RUF071
                near = self._beginning_with(root[: max(3, len(root) - 1)]) if len(base) > 2 else []
                found += (other for other, its in zip(near, words.stems(language, near), strict=True) if its == stem)
        return found

    def misspellings(self, word: str, *, far: bool) -> dict[str, Spelling]:
        """The archive's words within one edit; or with `far`, within two if there is none."""
        if len(word) < 4 - far or not word.isalpha() or words.is_spaceless(word):
            return {}

        def within(edits: int) -> list[str]:
            near = self._beginning_with(word[0])
            return [hit[0] for hit in process.extract(word, near, scorer=OSA.distance, score_cutoff=edits, limit=None)]

        found = self.look_up(
            other for other in (words.one_edit_from(word) if word.isascii() else within(1)) if other != word
        )
        return found or (self.look_up(within(2)) if far and len(word) >= 6 else {})

    def _as_two_words(self, word: str) -> list[Spelling]:
        """`wifi` where a message has `wi fi`."""
        halves = [(word[:cut], word[cut:]) for cut in range(2, len(word) - 1)] if word.isalpha() else []
        found = self.look_up(half for pair in halves for half in pair)
        pairs = ((found[head], found[tail]) for head, tail in halves if head in found and tail in found)
        return [
            Spelling(f"{head.word} {tail.word}", [*map(np.intersect1d, head.places, tail.places)])
            for head, tail in pairs
        ]

    def spellings(self, word: str, also: Sequence[str], related: Related) -> list[Spelling]:
        """Each weighted by its rarity, and by how sure it is to mean this word. `also` count as the word itself."""
        own = self.look_up((*self._inflections(word), *also))
        count = sum(map(len, own.values()))
        rarity, found = self.rarity(count), []
        for form, spelling in own.items():
            spelling.weight = rarity * (1 if form == word or form in also else 0.95)
            found.append(spelling)
        trust = 0.9 if not count else 0.7 if count <= _RARE else 0.45
        typos = self.misspellings(word, far=not count) if len(word) > 4 or not count else {}
        # Beside a word that is well known, only a much rarer one can be its typo.
        near = [
            one for form, one in typos.items() if form not in own and (count <= _RARE or len(one) <= max(2, count / 50))
        ]
        for spelling in (*near, *(self._as_two_words(word) if count <= _RARE else ())):
            spelling.weight = trust * min(rarity, self.rarity(len(spelling)))
            found.append(spelling)
        for cosine, spelling in islice(
            self._akin([pair for pair in related(word) if pair[0] not in own]), _MOST_RELATED
        ):
            spelling.weight = (cosine - 0.1) / 0.9 * min(rarity, self.rarity(len(spelling)))
            found.append(spelling)
        return [spelling for spelling in found if len(spelling) and spelling.weight > 0]

    def _akin(self, related: list[tuple[str, float]]) -> Iterator[tuple[float, Spelling]]:
        """The related words that the archive has, in the order given."""
        for some in (
            dict(related[start : start + 2 * _MOST_RELATED]) for start in range(0, len(related), 2 * _MOST_RELATED)
        ):
            present = self.look_up(some)
            yield from ((cosine, present[word]) for word, cosine in some.items() if word in present)

    def nearest(self, typed: str) -> list[str]:
        """For a search that found nothing: how the archive spells the words that it lacks."""
        asked = [word for word in words.words_in(fold(typed)) if word.encode() not in words.STOP_WORDS][:6]
        known, offered = self.look_up(asked), []
        for near in (self.misspellings(word, far=True) for word in asked if word not in known):
            offered += sorted(near, key=lambda word: (-len(near[word]), word))[:3]
        return offered
