"""Ordering an exact search's hits by how well they match."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

from msgspec import Struct

from imessage_hub.core.model import Message
from imessage_hub.history.archive import View
from imessage_hub.history.codes.words import NOUN
from imessage_hub.history.details import complete
from imessage_hub.history.files.found import load_with_text
from imessage_hub.history.search.find import confirmed
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import EDGE, Query, as_seen
from imessage_hub.history.search.segment import Hit, Segment

RANKED = 10_000
"""Only this many of the newest matches are ranked."""
# A digit, a colon, a link, or a character of another script. Symbols start with the byte E2, and emoji with F0 9F.
_SIGN_OF_A_CODE = re.compile(rb"[0-9:/\xc2-\xe1\xe3-\xef]|\xf0[^\x9f]|cod|kod|pass|pin|otp")


class Ranking(Struct):
    messages: list[Message]
    has_more: bool
    is_partial: bool
    """There were more than `RANKED` matches."""


def most_relevant(view: View, index: SearchIndex, query: Query, limit: int, skip: int) -> Ranking:
    """Whole words beat parts of words, repeats and short messages count more, and newer breaks ties."""
    # With the word first and the look back after it, the pattern can skip quickly to each occurrence.
    words = (rb"%b(?<![a-z0-9]%b)" % (word, word) for word in (re.escape(one.strip(EDGE)) for one in query.needles))
    whole_words = re.compile(rb"(?:%b)(?![a-z0-9])" % b"|".join(words)).findall
    hits = index.candidates(view, query, query.before)
    if not view.grant.codes:
        hits = chain.from_iterable(_without_codes(view, query, hits))
    scored = []
    for place, segment, row in islice(hits, RANKED + 1):
        start, end = segment.starts[row], segment.starts[row + 1] + 1
        count = len(whole_words(segment.text, start, end)) + 0.1 if query.needles else 0
        scored.append((count / (count + 0.3 + (end - start) / 70), place))  # BM25 for one term
    places = map(itemgetter(1), sorted(scored[:RANKED], key=itemgetter(0), reverse=True))
    found = [message for _, message in islice(confirmed(view, query, places, limit + 1), skip, skip + limit + 1)]
    complete(view, found[:limit])
    return Ranking(found[:limit], len(found) > limit, len(scored) > RANKED)


def _without_codes(view: View, query: Query, hits: Iterator[Hit]) -> Iterator[list[Hit]]:
    """Entries that may hold a code are read again, so that no code adds to a score or to the count."""
    while some := list(islice(hits, 500)):
        unknown = [(place, segment, row) for place, segment, row in some if not segment.lacks_code[row]]
        doubtful = {place[1] for place, segment, row in unknown if _may_hold_code(segment.words(row))}
        seen = {one.id: as_seen(one)[0] for one in load_with_text(view, doubtful, query.chats) if query.matches(one)}
        for place, segment, row in unknown:
            if place[1] not in doubtful or seen.get(place[1]) == segment.words(row):
                segment.lacks_code[row] = True  # never cleared, because another search may be relying on it
        yield [
            hit if hit[1].lacks_code[hit[2]] else _alone(hit, seen[hit[0][1]])
            for hit in some
            if hit[1].lacks_code[hit[2]] or hit[0][1] in seen
        ]


def _may_hold_code(entry: bytes) -> bool:
    """A code without digits is known only by a word that names it."""
    return bool(_SIGN_OF_A_CODE.search(entry)) or NOUN.search(entry.decode())


def _alone(hit: Hit, entry: bytes) -> Hit:
    """The hit in a segment of its own, which holds the entry as the caller sees it."""
    date, row = hit[0]
    return hit[0], Segment(0, [date], [row], [0], [0], [entry[1:-1]]), 0
