"""From folded text to the words that are indexed, and from a word to its other forms."""

import re
import threading
from collections.abc import Iterable, Iterator

import Stemmer

LONGEST = 24
"""Bytes of a word that count."""
_STOP_WORDS = b"""a about after again all also am an and any are as at be because been before being both but by can
could did didnt do does doesnt doing done dont during each for from had has have having he her here hers herself him
himself his how i id if ill im in into is isnt it its itself ive just me mine more most much my myself no nor not of
off on once only or other our ours out over own same she should so some such than that thats the their theirs them then
there these they this those through to too up us very was wasnt we were what whats when where which while who whom
whose why will with would you your youre yours"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
MARKERS = {
    "spanish": "que pero gracias",
    "portuguese": "nao voce obrigado",
    "french": "pas avec merci",
    "italian": "che sono grazie",
    "german": "und nicht ich",
    "dutch": "het niet een",
    "swedish": "och inte jag",
    "danish": "ikke jeg hvad",
    "norwegian": "ikke jeg hva",
    "finnish": "etta mutta kiitos",
    "turkish": "bir icin degil",
    "romanian": "este pentru sunt",
    "hungarian": "hogy nem vagy",
    "indonesian": "yang tidak dengan",
    "russian": "что это как",
    "greek": "και ειναι δεν",
    "arabic": "من على هذا",
    "hindi": "है नहीं में",
}
"""Words so common that they show that an archive is partly in this language."""
_IRREGULAR = """go went gone, buy bought, bring brought, take took taken, make made, get got, give gave given, see
saw seen, eat ate eaten, meet met, pay paid, send sent, leave left, find found, lose lost, win won, run ran, come
came, write wrote written, fly flew flown, sell sold, tell told, think thought, feel felt, keep kept, break broke
broken, begin began begun, choose chose chosen, teach taught, catch caught, spend spent, sleep slept, wear wore
worn, draw drew drawn, grow grew grown, sing sang sung, swim swam, drink drank, forget forgot forgotten, lend lent,
speak spoke spoken, child children, drive drove driven, person people, woman women, man men, foot feet, tooth teeth,
build built"""
FORMS = {word: forms.split() for forms in _IRREGULAR.split(",") for word in forms.split()}

_SPACELESS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W_{_SPACELESS}]|[\u0900-\u0dff])"
_WORD = re.compile(rf"([{_SPACELESS}]+)|{_LETTER}+(?:-{_LETTER}+)*")
_PHONE = re.compile(r"\d[\d ().-]{5,18}\d")
ASCII_WORDS = bytes(code if chr(code).isalnum() or code > 127 or code == ord("'") else 32 for code in range(256))
"""For `bytes.translate`: all that plain text needs, once its apostrophes are dropped."""
_ALL_BUT_HYPHENS = {code: " " for code in range(128) if not chr(code).isalnum() and chr(code) != "-"}
_stemmers = threading.local()


def words_in(folded: str) -> Iterator[str]:
    """Also a hyphenated word as one, a phone number by its last digits, and unspaced text by letters and pairs."""
    for match in _WORD.finditer(folded.replace("'", "")):
        word = match[0]
        if match[1]:
            yield from word
            yield from map(str.__add__, word, word[1:])
        elif "-" in word:
            yield from (*word.split("-"), word.replace("-", ""))
        else:
            yield word
    yield from _phones_in(folded)


def as_indexed(entry: bytes) -> bytes:
    """The words under which a folded entry is found, with spaces between them."""
    if not entry.isascii():
        return " ".join(words_in(entry.decode(errors="replace"))).encode()
    return entry.translate(ASCII_WORDS, b"'") + " ".join(("", *_joined_in(entry.decode()))).encode()


def _joined_in(folded: str) -> Iterator[str]:
    """For ASCII: what `words_in` has besides the plain words."""
    tokens = folded.replace("'", "").translate(_ALL_BUT_HYPHENS).replace("--", " ").split() if "-" in folded else ()
    yield from (token.replace("-", "") for token in tokens if "-" in token)
    yield from _phones_in(folded)


def _phones_in(folded: str) -> Iterator[str]:
    for number in _PHONE.findall(folded):
        digits = "".join(filter(str.isdigit, number))
        yield from (f"#{digits[-length:]}" for length in (7, 9) if len(digits) >= length)


def is_spaceless(word: str) -> bool:
    return bool((match := _WORD.match(word)) and match[1])


def stems(language: str, words: Iterable[str]) -> list[str]:
    """A stemmer keeps state, so each thread has its own."""
    if language not in vars(_stemmers):
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return list(getattr(_stemmers, language).stemWords(list(words)))


def one_edit_from(word: str) -> list[str]:
    """For a word in ASCII."""
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    found = [head + tail[1:] for head, tail in cuts] + [head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts]
    letters = "abcdefghijklmnopqrstuvwxyz"
    return found + [head + letter + tail[gone:] for head, tail in cuts for letter in letters for gone in (0, 1)]
