"""Which matches surely lie outside any one-time code, judged from the index alone."""

import re
from collections.abc import Iterator

import numpy as np

from imessage_hub.history.archive import View
from imessage_hub.history.codes import COMMON_BEYOND, MAX_SECRETS
from imessage_hub.history.codes.words import NOUN
from imessage_hub.history.search.bulk import Array, Matches, all_matches
from imessage_hub.history.search.index import SearchIndex
from imessage_hub.history.search.query import EDGE, Query
from imessage_hub.history.search.segment import Segment

# A code can be spelt out letter by letter, so a single letter is no word here.
_WORDS = re.compile(r"[a-z']{2,}(?: [a-z']{2,})*")
# A digit, a colon, a link, or a character of another script. Symbols start with the byte E2, and emoji with F0 9F.
_SIGN_OF_A_CODE = re.compile(rb"[0-9:/\xc2-\xe1\xe3-\xef]|\xf0[^\x9f]|cod|kod|pass|pin|otp")
_UNKNOWN, _NO_SIGN, _HAS_SIGN = range(3)
_MAY_BE_HIDDEN_WHOLE = 5 * MAX_SECRETS
"""In bytes. A shorter message has no room for so many codes."""


def readable_matches(view: View, index: SearchIndex, query: Query) -> Iterator[tuple[Matches, Array]]:
    """All matches, with a flag for each row whose match no hidden code can cover."""
    as_words = 0
    for found in all_matches(view, index, query):
        is_readable = np.ones(len(found.rows), bool)
        if not view.grant.codes:
            is_word = _match_as_words(found, query)
            as_words += int(is_word.sum())
            doubtful = ~is_word if as_words > COMMON_BEYOND else is_readable.copy()
            is_readable[doubtful] = _lack_codes(found.segment, found.rows[doubtful])
        yield found, is_readable


def _match_as_words(found: Matches, query: Query) -> Array:
    """As words that stand by themselves, or in letters that no code has."""
    starts = np.asarray(found.segment.starts)
    is_word = (starts[found.rows + 1] - starts[found.rows] < _MAY_BE_HIDDEN_WHOLE) & bool(query.needles)
    for needle, apart in zip(query.needles, found.apart, strict=True):
        word = needle.strip(EDGE).decode()
        if _WORDS.fullmatch(word):
            is_word &= np.bincount(apart, minlength=len(starts))[found.rows] > 0
        else:
            is_word &= all(letter == " " or (letter.isalpha() and not letter.isascii()) for letter in word)
    return np.asarray(is_word)


def _lack_codes(segment: Segment, rows: Array) -> Array:
    """A code without digits has a word that names it."""
    signs = np.frombuffer(segment.code_signs, np.uint8)
    for row in rows[signs[rows] == _UNKNOWN].tolist():
        entry = segment.words(row)
        has_sign = _SIGN_OF_A_CODE.search(entry) or NOUN.search(entry.decode())
        segment.code_signs[row] = _HAS_SIGN if has_sign else _NO_SIGN
    return np.asarray(signs[rows] == _NO_SIGN)
