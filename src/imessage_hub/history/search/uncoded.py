"""Which matches surely lie outside any one-time code, judged from the index alone.

The index cannot tell which messages hold a code: Messages' own mark and earlier versions are not in it. So it vouches
only for matches that say nothing about a code's characters, whatever else the message holds.
"""

import re
from collections.abc import Iterator

import numpy as np

from imessage_hub.apple import searchable
from imessage_hub.history.archive import View
from imessage_hub.history.codes import COMMON_BEYOND, MAX_SECRETS
from imessage_hub.history.search.bulk import Array, Matches, Occurrences, all_matches
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import EDGE, Query

_WORDS = re.compile(r"[a-z']+(?: [a-z']+)*")
_NEVER_IN_A_CODE = re.compile(r"[^!-~\d‐‑‒–−]+")
"""Other scripts, and emoji."""
_NO_DIGITS = bytes(code for code in range(128) if not chr(code).isdigit())
_IS_LETTER = np.array([bytes([code]).isalpha() for code in range(256)])
_IS_GAP = np.array([code in b" " + EDGE for code in range(256)])
_IS_STOP = np.array([code in b".,!?" for code in range(256)])


def readable_matches(view: View, index: SearchIndex, query: Query) -> Iterator[tuple[Matches, Array]]:
    """All matches, with a flag for each row whose match no hidden code can cover."""
    # A link is the one thing that a message carries in its text, so hiding a code can take it away.
    may_be_covered = not view.grant.codes and bool(query.needles or query.kinds & searchable.LINK)
    seen = 0
    for found in all_matches(view, index, query):
        if may_be_covered:
            as_words = _match_as_words(found, query)
            seen += int(as_words.sum())
            yield found, as_words & (seen > COMMON_BEYOND)  # until then, the word itself may be a code
        else:
            yield found, np.ones(len(found.rows), bool)


def _match_as_words(found: Matches, query: Query) -> Array:
    is_word = ~_may_be_hidden_whole(found) & bool(query.needles)
    for needle, occurrences in zip(query.needles, found.occurrences, strict=True):
        word = needle.strip(EDGE).decode()
        if _WORDS.fullmatch(word):
            is_word &= np.bincount(_standing_apart(word, occurrences), minlength=len(found.segment))[found.rows] > 0
        else:
            is_word &= bool(_NEVER_IN_A_CODE.fullmatch(word))
    return np.asarray(is_word)


def _standing_apart(phrase: str, occurrences: Occurrences) -> Array:
    """The rows in which it has spaces around it or ends a clause, and is no part of a code that is spelt out."""
    letters, before, after, rows = occurrences
    is_apart = _IS_GAP[letters[before]] & _IS_GAP[letters[after + _IS_STOP[letters[after]]]]
    words = phrase.split()
    for word, beside, step in ((words[0], before, -1), (words[-1], after, 1)):
        if len(word) == 1:  # as in "q 4 w 7", unless a word comes next
            first, second = (letters.take(beside.astype(int) + far, mode="clip") for far in (step, 2 * step))
            is_apart &= (letters[beside] != ord(" ")) | (_IS_LETTER[first] & _IS_LETTER[second])
    return np.asarray(rows[is_apart])


def _may_be_hidden_whole(found: Matches) -> Array:
    """That takes room for more than `MAX_SECRETS` codes, and their digits, in whatever script."""
    starts = np.asarray(found.segment.starts)
    flags = starts[found.rows + 1] - starts[found.rows] > 5 * MAX_SECRETS
    entries = map(found.segment.words, found.rows[flags].tolist())
    flags[flags] = [len(entry.translate(None, _NO_DIGITS)) > MAX_SECRETS for entry in entries]
    return np.asarray(flags)
