"""Foreign text as HTML. It never holds `<`, `>`, a quote or a line break, so no marker of ours can be forged."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from imessage_hub.core.model import Message, Span
from imessage_hub.core.text import matches_in
from imessage_hub.formats import drawing

_CONTROL = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_SPELLED = {"\n": "&#10;", "\r": "&#13;", "\t": " ", "\u2028": "&#10;", "\u2029": "&#10;"}
_URL = re.compile(r"https?://[^\s<>\"\u202a-\u202e\u2066-\u2069]+", re.IGNORECASE | re.ASCII)
_STYLES = {"bold": "strong", "italic": "em", "underline": "u", "strikethrough": "s"}


class _Tags(NamedTuple):
    start: int
    end: int
    opening: str
    closing: str


def escaped(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    return text if text.isprintable() else _CONTROL.sub(lambda found: _SPELLED.get(found[0], "\ufffd"), text)


def label(text: str) -> str:
    """For words that share a line with others. Their direction marks are removed, because one could escape `<bdi>`."""
    return f"<bdi>{escaped(drawing.OVERRIDES.sub('', text))}</bdi>"


def unescaped(markup: bytes) -> str:
    return html.unescape(markup.decode(errors="replace"))


def outward(url: str | None) -> str | None:
    """The opening tag of a link that leaves the page, if the URL is of a harmless kind."""
    target = drawing.safe_url(url)
    return target and f'<a href="{escaped(target)}" rel="noreferrer noopener">'


def rich(text: str, marking: Sequence[str], message: Message | None = None) -> str:
    """With its links and marked words, and the message's mentions and styles."""
    if not (marking or "://" in text or (message and (message.mentions or message.styles))):
        return escaped(text)
    spans: list[_Tags] = []
    for found in _URL.finditer(text):
        url = found[0].rstrip(".,;:!?'”’" + ("" if "(" in found[0] else ")"))
        if opening := outward(url):
            spans.append(_Tags(found.start(), found.start() + len(url), opening, "</a>"))
    if message:
        for span in message.mentions:
            spans.append(_Tags(*_place(text, span), f'<strong title="{escaped(span.value)}">', "</strong>"))
        for span in message.styles:
            for name in span.value.split():
                tag = _STYLES.get(name)
                tags = (f"<{tag}>", f"</{tag}>") if tag else (f'<span class="fx" title="{escaped(name)}">', "</span>")
                spans.append(_Tags(*_place(text, span), *tags))
    if marking:
        spans += (_Tags(start, end, "<mark>", "</mark>") for start, end in matches_in(text, marking))
    return "".join(_tagged(text, spans))


def _tagged(text: str, spans: Sequence[_Tags]) -> Iterator[str]:
    """Spans may overlap and tags may not, so each stretch between two edges gets all of its tags afresh."""
    starting = defaultdict(list)
    for number, span in enumerate(spans):
        starting[span.start].append(number)
    over: list[int] = []
    for start, end in pairwise(sorted({0, len(text), *starting, *(span.end for span in spans)})):
        over = sorted(number for number in (*over, *starting[start]) if spans[number].end > start)
        yield from (spans[number].opening for number in over)
        yield escaped(text[start:end])
        yield from (spans[number].closing for number in reversed(over))


def _place(text: str, span: Span) -> tuple[int, int]:
    """A span counts UTF-16 units of the whole body, so its words stand at its offset or before it."""
    start = text.rfind(span.text, 0, span.start + len(span.text))
    return (start, start + len(span.text)) if start >= 0 else (0, 0)
