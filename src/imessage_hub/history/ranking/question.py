"""What a question says besides its words: whom it is about, and when."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from imessage_hub.apple import searchable
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.periods import Unclear, period_named, wall_clock
from imessage_hub.core.text import fold
from imessage_hub.history import meanings
from imessage_hub.history.archive import View
from imessage_hub.history.people import reachable_at, related_names
from imessage_hub.history.ranking.words import STOP_WORDS, is_spaceless, words_in

_LONGEST, _MOST_WORDS = 2000, 32
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_NUMERIC = rf"(\d\d?)[/.-](\d\d?)[/.-]({_YEAR})"
_DATE = re.compile(
    rf"\b(?:(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? ?{_YEAR})?|{_MONTH},? (?:of )?{_YEAR}"
    rf"|\d{{4}}[/.-]\d\d?[/.-]\d\d?|{_NUMERIC}"
    rf"|(?:(?<=\bin )|(?<=\bduring ))(?:{_MONTH}|{_YEAR})|yesterday|today"
    rf"|(?:last|this) (?:night|morning|week|weekend|month|year|{_MONTH}|{_WEEKDAY}))\b"
)
_ASKING = frozenset(
    """say said says tell told mention mentioned talk talked ask asked send sent text texted message messaged wrote
    kind type many thing something someone anyone ever remember""".split()  # noqa: SIM905
)
"""Words that frame a question, and are seldom in the message that answers it."""
_YEARS_BACK = 20


class Word(Struct):
    text: str
    weight: float = 1
    also: list[str] = []
    """The word joined to each neighbour, so that "ice cream" also finds "icecream"."""


class Question(Struct):
    words: list[Word] = []
    chats: set[int] = set()
    """The conversations of the people and groups that the question names."""
    senders: set[int] = set()
    periods: list[tuple[int, int]] = []
    """The start and end of each, in seconds since 2001."""


def understand(view: View, typed: str) -> Question:
    if len(typed) > _LONGEST:
        raise BadArgument(f"A question is at most {_LONGEST:,} characters. Use search for a long passage.", "query")
    question, text = Question(), fold(typed)
    every = list(words_in(text))
    if not every:
        raise BadArgument("Give a question or a few words to find.", "query")
    for match in _DATE.finditer(text):
        if periods := list(_periods(match[0])):
            question.periods += periods
            text = text.replace(match[0], " ")
    capitalised = {fold(word) for word in re.findall(r"(?<=\W)\w+", typed) if word[0].isupper()}
    text, mentioned = _without_people(view, text, capitalised, question)
    if not question.senders and {"i", "my"} & {*every}:
        question.senders.add(searchable.ME)
    kept = _words(text, _ASKING) or _words(text, frozenset())
    kept += (Word(name, 0.5) for name in mentioned)
    # If it holds only names and dates, those are looked for as words.
    kept = kept or _words(fold(typed), frozenset())
    if len(kept) > _MOST_WORDS:
        view.readings.append(f"Only the question's first {_MOST_WORDS} words counted, besides common ones.")
    question.words = kept[:_MOST_WORDS]
    return question


def _words(text: str, ignored: frozenset[str]) -> list[Word]:
    every, found = list(words_in(text)), {}
    for place, word in enumerate(every):
        if word.encode() not in STOP_WORDS and word not in ignored:
            joined = ["".join(every[start : start + 2]) for start in (place - 1, place) if 0 <= start < len(every) - 1]
            weight = (0.3 if len(word) == 1 else 0.7) if is_spaceless(word) else 1
            found[word] = Word(word, weight, [one for one in joined if one.isalpha() and not is_spaceless(one)])
    return list(found.values())


def _without_people(view: View, text: str, capitalised: set[str], question: Question) -> tuple[str, list[str]]:
    """Adds the people named to the question. Returns the rest of the text, and the names to look for as words too.

    The first person named is the likely writer. A later one may be the subject of the message instead.
    """
    tables, mentioned = view.directory.tables, list[str]()
    tokens = re.findall(r"[^\W_]+", text)[: 2 * _MOST_WORDS]
    names = [" ".join(tokens[place : place + size]) for place in range(len(tokens)) for size in (3, 2, 1)]
    for name in dict.fromkeys(names):
        pattern = rf"\b{re.escape(name)}(?:'s)?\b"
        if name.encode() in STOP_WORDS and name not in capitalised:
            continue
        people = [one for called in (name, *related_names(view, name)) for one in view.contacts.named(called)]
        keys = [key for person in people for key in reachable_at(view, person)]
        keys = keys or [key for meaning in meanings.by_first_name(view, name) for key in meaning.addresses]
        chats = view.chats([*tables.find("name", name), *(chat for key in keys for chat in tables.find("member", key))])
        if not chats or not re.search(pattern, text):
            continue
        question.chats.update(chat.id for chat in chats)
        # A first name in lower case may be the plain word: a bill, a mark, a rose.
        is_doubtful = not people and name not in capitalised
        mentioned += name.split() if question.senders or is_doubtful or not keys else ()
        question.senders.update(
            () if question.senders else [row + 1 for key in keys for row in tables.find("handle", key)]
        )
        text = re.sub(pattern, " ", text)
    return text, mentioned


def _periods(spelled: str) -> Iterator[tuple[int, int]]:
    """A day or a month without a year may be any year's, and 3/4/2024 may be in March or April."""
    plain = " ".join(re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|,", " ", spelled).split())
    now = wall_clock(clock.now())
    is_yearless = re.search(rf"\b{_MONTH}\b", plain) and not re.search(rf"{_YEAR}|last|this", plain)
    readings = [f"{plain} {now.year - back}" for back in range(_YEARS_BACK)] if is_yearless else [plain]
    if numeric := re.fullmatch(_NUMERIC, plain):
        readings = [numeric.expand(order) for order in (r"\3-\1-\2", r"\3-\2-\1")]
    for words in readings:
        with suppress(Unclear, ValueError, OverflowError):
            if period := period_named(words, now, end=False):
                start, end = (clock.from_datetime(moment) // clock.SECOND for moment in period)
                yield start, end
