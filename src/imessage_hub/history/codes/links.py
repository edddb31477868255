"""Links that sign in whoever opens them."""

import re
from collections.abc import Iterator

from imessage_hub.history.codes import words

LINK = re.compile(r"(?<![a-z0-9@.+-])(?:[a-z]{2,20}://[a-z0-9.:-]{1,253}|[a-z0-9.-]{1,253}\.[a-z]{2,12})[/?#]([!-~]+)")
_PIECE = re.compile(r"[A-Za-z0-9]{5,}")
_PATH = words.Words(
    """<log_in> <sign_in> <magic_link <magic/ <verify <verification <auth> <authenticate <reset> <otp> <activate>
    <passwordless"""
)
_NUMBER = re.compile(r"[/=]\d{6}$")
_NEARBY = 200


def sign_in_links(cased: str, folded: str, *, machine: bool) -> Iterator[tuple[int, int]]:
    """What follows each one's host, which stays so that the reader can tell who it is from."""
    for link in LINK.finditer(folded):
        start = link.start(1)
        path = cased[start : link.end()].rstrip(".,;:!?)]>'\"")
        if not any(map(_is_token, _PIECE.findall(path))):
            continue
        around = folded[max(link.start() - _NEARBY, 0) : link.start()] + folded[link.end() : link.end() + _NEARBY]
        says_so = words.SIGN_IN.search(around) or words.ONE_TIME.search(around)
        says_so = says_so or (machine and words.PASSWORD.search(around))
        says_so = says_so or (words.NOUN.search(around) and bool(_NUMBER.search(path)))
        if says_so or _PATH.search(link[1]) or (machine and "token=" in link[1]):
            yield start, start + len(path)


def _is_token(piece: str) -> bool:
    """Anything but a word."""
    return len(piece) >= 16 or not (piece.isalpha() and piece[1:].islower())
