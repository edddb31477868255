"""Folding text for comparison, and showing a stranger's text so that it stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Only optional marks: in Indic scripts, Thai and kana a mark makes another letter.
_IGNORED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7"
    "\u064b-\u065f\u0670\u0640\ufe0e\ufe0f\ufffc\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
)
_PLAIN = dict(zip("øłđðıħ‘’“”", "olddih''\"\"", strict=True))
_PLAIN |= {"œ": "oe", "æ": "ae", "þ": "th", "ꜳ": "aa", "ꜵ": "ao", "ꜷ": "au", "ꝏ": "oo", "ᵫ": "ue"}
# Arabic and Persian keyboards type different code points for yeh and for kaf.
_PLAIN |= {"\u064a": "\u06cc", "\u0649": "\u06cc", "\u0643": "\u06a9"}
_UNUSUAL = re.compile(f"[{''.join(_PLAIN)}]")


def fold(text: str) -> str:
    """Without case, accents, ligatures, joiners or curly quotes, and with one space between words."""
    if text.isascii():
        return " ".join(text.lower().split())
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(unicodedata.normalize("NFC", _UNUSUAL.sub(lambda match: _PLAIN[match[0]], bare)).split())


_PICTURE = "\u00a9\u00ae\u203c-\u3299\U0001f000-\U0001faff"
_REGION_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
)
# Invisible characters that spell an emoji, or join letters in scripts that need it.
_NEEDED = (
    f"{_REGION_FLAGS}|(?<=[{_PICTURE}])[\ufe0e\ufe0f]|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    f"|(?<=[{_PICTURE}\ufe0f])\u200d(?=[{_PICTURE}])|(?<=[\u0600-\u0dff])[\u200c\u200d]"
)
_INVISIBLE = (
    "\x00-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffc\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff"
)
_HIDDEN = f"({_NEEDED})|[{_INVISIBLE}]"
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def visible(text: str) -> str:
    """One line, with control and invisible characters spelled out."""
    if text.isascii() and text.isprintable():
        return text
    return re.sub(_HIDDEN, lambda m: m[1] or _ESCAPES.get(m[0]) or f"\\u{{{ord(m[0]):x}}}", text)


def quoted(text: str) -> str:
    """A stranger's words as data: they can neither close the quotes nor start a line."""
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def unquoted(typed: str) -> str:
    """A name as `quoted` or `visible` printed it, made what it was."""
    text = typed.strip()
    text = text[1:-1] if len(text) > 2 and text[0] + text[-1] in ('""', "''", "“”") else text
    escapes = {spelled[1]: character for character, spelled in _ESCAPES.items()}

    def undone(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else escapes.get(match[2], match[2])

    return re.sub(r'\\(?:u\{([0-9a-f]{1,5})\}|([nrt"\\]))', undone, text)


def words_of(name: str) -> list[str]:
    """Folded, and without emoji or punctuation. The marks of Indic scripts stay within their word."""
    return re.findall(r"[\w\u0900-\u0eff]+", fold(name))


def has_control(text: str) -> bool:
    return any(unicodedata.category(character) in ("Cc", "Cs") for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(typed: str, names: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(typed.lower(), list(names), 1, 0.6)), None)


def matches_in(text: str, words: Iterable[str]) -> list[tuple[int, int]]:
    """Where the words stand in the text as it is written, compared as search compares them."""
    places: Sequence[int] = range(len(text) + 1)
    plain = text.lower()
    if not text.isascii():
        forms = {letter: letter if letter.isspace() else fold(letter) for letter in set(text)}
        plain = "".join(forms[letter] for letter in text)
        places = [place for place, letter in enumerate(text) for _ in forms[letter]] + [len(text)]
    phrases = sorted(filter(None, map(fold, words)), key=len, reverse=True)
    wanted = "|".join(r"\s+".join(map(re.escape, phrase.split())) for phrase in phrases)
    found = re.finditer(wanted, plain) if wanted else ()
    return [(places[hit.start()], max(places[hit.end()], places[hit.end() - 1] + 1)) for hit in found]
