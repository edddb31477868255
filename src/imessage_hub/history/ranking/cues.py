"""What an answer looks like: "when" wants a time, "how much" a number, and "where" or "who" a name.

The cues are English. In another language none applies, and the words alone decide.
"""

import re
from collections.abc import Callable
from typing import NamedTuple


class _Cue(NamedTuple):
    asked: re.Pattern[str]
    answered: re.Pattern[str]
    weight: float


def _cue(asked: str, answered: str, weight: float) -> _Cue:
    return _Cue(re.compile(rf"(?i)\b(?:{asked})\b"), re.compile(answered), weight)


_CUES = (
    _cue(
        "when|how long|(?:which|what) (?:year|month|day|time|date)",
        r"(?i)\b(?:\w+day|tonight|tomorrow|ago|recently|since|(?:year|month|week|weekend)s?|noon"
        r"|\d\d?(?::\d\d| ?[ap]m|th)"
        r"|(?:last|next|this) (?:night|summer|winter|spring|fall|mon|tues?|wed|thurs?|fri|sat|sun))\b",
        2.1,
    ),
    _cue(
        "how (?:many|much|old|often|long)|number|price|cost",
        r"(?i)\d|\b(?:once|twice|two|three|four|five|six|seven|eight|nine|ten)\b",
        1.2,
    ),
    _cue("where|who|which|names?|called", r"[a-z] [A-Z][a-z]|[\"“]", 1.4),
)
_ABOUT_ITS_WRITER = _cue("", r"(?i)\b(?:i|im|ive|my|me|we|our)\b", 0.5)


def scorer(typed: str, *, about_someone: bool) -> Callable[[str], float] | None:
    """How much a text looks like the answer. None if the question gives no cue."""
    cues = [cue for cue in _CUES if cue.asked.search(typed)] + [_ABOUT_ITS_WRITER] * about_someone
    return (lambda text: sum(cue.weight for cue in cues if cue.answered.search(text, 0, 1000))) if cues else None
