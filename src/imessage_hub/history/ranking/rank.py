"""Scoring messages for a question. An answer often lacks the question's words, so its neighbours' words count too."""

from collections.abc import Callable, Collection
from itertools import islice

import numpy as np
from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.model import Message
from imessage_hub.history.archive import View
from imessage_hub.history.files.found import keep_matches, load_with_text
from imessage_hub.history.links import root_of
from imessage_hub.history.models import Models
from imessage_hub.history.ranking import cues
from imessage_hub.history.ranking.lexicon import Lexicon, Spelling
from imessage_hub.history.ranking.question import Question, understand
from imessage_hub.history.ranking.table import ASKS, Table
from imessage_hub.history.search.bulk import Array
from imessage_hub.history.search.query import Query, as_seen

# For each word, a message gets a share of its own weight, of the best close by, and of the best in its stretch.
_OWN, _CLOSE, _STRETCH = 0.1, 0.38, 0.24
_OFFSETS = np.arange(-8, 9)[:, None]
_CLOSENESS = np.array([0.7, 0.8, 1, 0.5, 0.5], np.float32)[:, None]
"""From two messages before to two after."""
_IN_THEIR_CHAT, _BY_THEM, _ONLY_ASKS = 3.6, 2.6, -0.76
_SAYS_MUCH = 0.5 * np.log(np.arange(256).clip(1, 80), dtype=np.float32)
"""By length in bytes. In a burst of short lines, the longer ones carry the facts."""
_AT_THAT_TIME = ((2.7, 86_400, 7 * 86_400), (2.3, 0, 86_400))
"""A bonus, with seconds before and after a named date: people write of what they did in the days after."""
_STEPS = 16
"""Weights are stored in one byte, in this many steps to the unit."""
_SEEDS, _RERANKED = 400, 40
_LOGIT = 0.4
_PASSAGE, _SPELLINGS_SHOWN = 600, 8


class _Hit(Struct):
    score: float
    id: int
    previous: int
    """The id of the message before it."""


def best(view: View, lexicon: Lexicon, typed: str, filters: Query, limit: int, models: Models) -> list[Message]:
    question = understand(view, typed)
    terms = [
        [
            Spelling(one.word, one.places, one.weight * word.weight)
            for one in lexicon.spellings(word.text, word.also, models.related)
        ]
        for word in question.words
    ]
    most = 2 * limit + _RERANKED
    hits = [
        hit
        for number, layer in enumerate(lexicon.layers)
        for hit in _hits(layer.table, layer.current, _weights(layer.table, terms, number), question, filters, most)
    ]
    hits.sort(key=lambda hit: (hit.score, hit.id), reverse=True)
    found: dict[int, tuple[_Hit, Message]] = {}
    cue, has_models = cues.scorer(typed, about_someone=bool(question.senders)), models.are_in_use
    unread, wanted = iter(hits), max(limit, _RERANKED) if cue or has_models else limit
    while some := list(islice(unread, wanted - len(found))):
        rows = {row.id: row for row in load_with_text(view, [hit.id for hit in some], filters.chats)}
        for hit in some:
            if (row := rows.get(hit.id)) and not row.unsent_at and filters.matches(row):
                root = root_of(view, row) or row
                found.setdefault(root.id, (hit, root))
    ranked = list(found.values())
    spelled = (one for term in terms for one in sorted(term, key=lambda one: -one.weight)[:_SPELLINGS_SHOWN])
    keep_matches((row for _, row in ranked), [one.word for one in spelled])
    if cue:
        for hit, row in ranked:
            hit.score += cue(_said(row))
        ranked.sort(key=lambda entry: entry[0].score, reverse=True)
    if has_models and len(ranked) > 1:
        ranked[:_RERANKED] = _reranked(view, typed, ranked[:_RERANKED], models)
    return [row for _, row in ranked[:limit]]


def _weights(table: Table, terms: list[list[Spelling]], layer: int) -> list[tuple[Array, Array]]:
    """For each word: its weight at every place, and the places that have any."""
    found = []
    for spellings in terms:
        if present := [one for one in spellings if len(one.places[layer])]:
            # numpy converts any other type of index anew at each use.
            places = np.concatenate([one.places[layer] for one in present], dtype=np.intp)
            steps = np.array([min(255, 1 + int(one.weight * _STEPS)) for one in present], np.uint8)
            weights = np.zeros(len(table), np.uint8)
            np.maximum.at(weights, places, steps.repeat([len(one.places[layer]) for one in present]))
            weights[table.long_places] = np.ceil(weights[table.long_places] * table.dilution)
            found.append((weights, places))
    return found


def _hits(
    table: Table,
    current: Callable[[Array], Array],
    terms: list[tuple[Array, Array]],
    question: Question,
    filters: Query,
    most: int,
) -> list[_Hit]:
    then = _said_then(table, question)
    if not terms and not len(then):
        return []
    total = np.zeros(len(table), np.uint16)
    for weights, places in terms:
        total[places] += weights[places]
    seeds = np.concatenate([then, *(places for _, places in terms)])
    strength, reach = total[seeds], _OFFSETS[6:11] if len(question.words) > 1 or filters.kinds else _OFFSETS[8:9]
    if filters.kinds or filters.senders is not None:  # the photo that is wanted may follow the words
        seeds, strength = _around(table, seeds, reach).ravel(), np.tile(strength, len(reach))
    if not (passing := _passing(table, seeds, filters)).all():
        seeds, strength = seeds[passing], strength[passing]
    if len(seeds) > (kept := _SEEDS + most):
        promise = strength * np.float32(_CLOSE / _STEPS) + _bonus(table, seeds, question)
        good = np.flatnonzero(promise >= np.partition(promise, -kept)[-kept])
        seeds, promise = seeds[good], promise[good]
        seeds = seeds[np.argpartition(promise + table.seconds[seeds] * 1e-12, -kept)[-kept:]]  # the newest of equals
    places = np.sort(_around(table, seeds, reach), axis=None)
    places = current(places[np.diff(places, prepend=-1) != 0])
    places = places[_passing(table, places, filters)]
    window, score = _around(table, places, _OFFSETS), _bonus(table, places, question)
    for weights, _ in terms:
        near = weights[window]
        spread = _CLOSE * (near[6:11] * _CLOSENESS).max(0) + _STRETCH * near.max(0) if len(reach) > 1 else near[8]
        score += (_OWN * near[8] + spread) / _STEPS
    top = np.lexsort((table.seconds[places], score))[-most:]
    return [*map(_Hit, score[top].tolist(), table.ids[places[top]].tolist(), table.ids[window[7, top]].tolist())]


def _said_then(table: Table, question: Question) -> Array:
    """Asked what someone did on a day, the answer may share no word with the question."""
    found = [np.zeros(0, np.int32)]
    bounds = np.array(question.periods).reshape(-1, 2) + np.array([0, 86_400])
    for chat in question.chats if question.periods else ():
        places = table.places_in(chat)
        spans = places.start + table.seconds[places.start : places.stop].searchsorted(bounds)
        found += (np.arange(start, end, dtype=np.int32) for start, end in spans.tolist() if start < end)
    return np.concatenate(found)


def _around(table: Table, places: Array, offsets: Array) -> Array:
    """A row for each offset. Past the end of its chat, a place stands for itself."""
    near = np.clip(places + offsets, 0, len(table) - 1)
    return np.where(table.chats[near] == table.chats[places], near, places)


def _among(values: Array, wanted: Collection[int]) -> Array:
    return np.isin(values, np.fromiter(wanted, np.int64))


def _passing(table: Table, places: Array, filters: Query) -> Array:
    passing = np.ones(len(places), bool)
    for column, wanted in ((table.chats, filters.chats), (table.senders, filters.senders)):
        if wanted is not None:
            passing &= _among(column[places], wanted)
    if filters.kinds:
        passing &= table.kinds[places] & filters.kinds == filters.kinds
    if (filters.after, filters.before) != (Query().after, Query().before):
        seconds = table.seconds[places].astype(np.int64)
        passing &= (seconds >= filters.after[0] // clock.SECOND) & (seconds <= filters.before[0] // clock.SECOND)
    return passing


def _bonus(table: Table, places: Array, question: Question) -> Array:
    bonus = np.zeros(len(places), np.float32)
    if len(question.words) > 1 or question.chats:  # an answer is seldom a question, or a word or two
        bonus += (table.kinds[places] >= ASKS) * np.float32(_ONLY_ASKS) + _SAYS_MUCH.take(table.lengths[places])
    if question.chats:
        bonus += _among(table.chats[places], question.chats) * np.float32(_IN_THEIR_CHAT)
    if question.senders:
        bonus += _among(table.senders[places], question.senders) * np.float32(
            _BY_THEM if question.chats else _BY_THEM / 4
        )
    for weight, before, after in _AT_THAT_TIME if question.periods else ():
        seconds, is_then = table.seconds[places].astype(np.int64), np.zeros(len(places), bool)
        for start, end in question.periods:
            is_then |= (seconds >= start - before) & (seconds < end + after)
        bonus += is_then * np.float32(weight)
    return bonus


def _said(row: Message) -> str:
    text = " ".join(filter(None, (row.text, *(file.found_text for file in row.attachments))))
    return text or as_seen(row)[0].replace(b"\0", b" ").decode(errors="ignore")


def _reranked(view: View, typed: str, found: list[tuple[_Hit, Message]], models: Models) -> list[tuple[_Hit, Message]]:
    """The model reads each as the caller would, after the end of the message before it."""
    earlier = {row.id: row for row in view.load(hit.previous for hit, _ in found if hit.previous != hit.id)}
    before = [row and f"{row.sender}: {_said(row)[-100:]} " for row in (earlier.get(hit.previous) for hit, _ in found)]
    passages = [
        f"{lead or ''}{row.sender}: {_said(row)[:_PASSAGE]}" for lead, (_, row) in zip(before, found, strict=True)
    ]
    logits = models.rerank(typed, passages) or []
    for (hit, _), logit in zip(found, logits, strict=False):
        hit.score += _LOGIT * logit
    return sorted(found[: len(logits)], key=lambda entry: entry[0].score, reverse=True) + found[len(logits) :]
