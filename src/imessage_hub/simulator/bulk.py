"""An archive of any size, with a chosen share of the rows that cost most to read."""

import itertools
import random
from pathlib import Path

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from imessage_hub.simulator.store import Row, Store

_COMMON = [
    *("the", "you", "and", "to", "it", "is", "for", "on", "we", "can", "see", "home", "dinner", "tomorrow"),
    *("thanks", "coffee", "train", "late", "photo", "café", "東京", "👍"),
]
_SYLLABLES = [start + vowel for start in ("b", "ch", *"dfgklmnprstvz") for vowel in "aeiou"]
_SPAN = 10 * 365 * clock.DAY


class Shape(Struct):
    messages: int
    chats: int = 300
    contacts: int = 200
    links: float = 0.01
    edits: float = 0.002
    backfilled: int = 0
    """How many of the last rows carry old dates, as after an iCloud sync."""
    seed: int = 1


def _address(number: int) -> str:
    """Each area code has only a hundred fictional numbers."""
    if number % 7 == 6 or number >= 79_000:
        return f"person{number}@example.com"
    return f"+1{202 + number // 100}55501{number % 100:02}"


def _falling(count: int) -> list[float]:
    """Cumulative weights by Zipf's law: a few words or chats are common, and most are rare."""
    return list(itertools.accumulate(1 / rank for rank in range(1, count + 1)))


def write_archive(home: Path, shape: Shape, schema: str | None = None) -> None:
    rng = random.Random(shape.seed)
    words = _COMMON + ["".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) for _ in range(30_000)]
    word_weights, chat_weights = _falling(len(words)), _falling(shape.chats)
    addresses = [_address(number) for number in range(max(shape.chats, shape.contacts, 8))]
    names = (rng.sample(words[len(_COMMON) :], 2) for _ in itertools.count())
    add_cards(
        home,
        [
            Card(first.title(), last.title(), (address,))
            for address, (first, last) in zip(addresses[: shape.contacts], names, strict=False)
        ],
    )
    start = clock.now() - _SPAN
    add_calls(
        home,
        [CallRecord(rng.choice(addresses), start + rng.randrange(_SPAN), rng.choice((0, 60))) for _ in range(1000)],
    )

    def sentence() -> str:
        return " ".join(rng.choices(words, cum_weights=word_weights, k=1 + min(200, int(rng.lognormvariate(1.7, 0.9)))))

    store = Store.create(home, schema)
    store.db.execute("PRAGMA cache_size = -500000")
    with store.together():
        people = [
            rng.sample(addresses, rng.randint(2, 8)) if number % 6 == 5 else [addresses[number]]
            for number in range(shape.chats)
        ]
        chats = [
            store.chat(*members, name=f"Group {number}" if number % 12 == 5 else "")
            for number, members in enumerate(people)
        ]
        previous: dict[int, Row] = {}
        place, in_order = 0, max(1, shape.messages - shape.backfilled)
        for number in range(shape.messages):
            if rng.random() < 0.2:
                [place] = rng.choices(range(shape.chats), cum_weights=chat_weights)
            chat, sender = chats[place], None if rng.random() < 0.45 else rng.choice(people[place])
            date = start + (_SPAN * number // in_order if number < in_order else rng.randrange(_SPAN - clock.DAY))
            roll = rng.random()
            if roll < shape.links:
                url = f"https://example.com/{number}"
                if number % 3 == 0:
                    store.add(chat, f"{sentence()} {url}", sender, date=date)
                store.preview(chat, url, sentence(), sender, date=date + 1)
            elif roll > 0.92 and chat in previous and number < in_order:
                store.tapback(previous[chat], 2000 + rng.randrange(6), sender, date=date)
            elif roll > 0.86:
                previous[chat] = store.add(chat, None, sender, files={f"IMG_{number}.HEIC": None}, date=date)
            else:
                previous[chat] = store.add(chat, sentence(), sender, date=date)
                if rng.random() < shape.edits:
                    store.edit(previous[chat], sentence(), date + clock.MINUTE)
    store.close()
