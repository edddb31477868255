"""Foreign text as HTML. It never holds `<`, `>`, a quote or a line break, so no marker of ours can be forged."""

import html
import re
from collections.abc import Sequence
from itertools import pairwise

from imessage_hub.core.model import Message, Span
from imessage_hub.core.text import matches_in
from imessage_hub.formats import drawing

_CONTROL = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_SPELLED = {"\n": "&#10;", "\r": "&#13;", "\t": " ", "\u2028": "&#10;", "\u2029": "&#10;"}
_URL = re.compile(r"https?://[^\s<>\"\u202a-\u202e\u2066-\u2069]+", re.IGNORECASE | re.ASCII)
_STYLES = {"bold": "strong", "italic": "em", "underline": "u", "strikethrough": "s"}


def escaped(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    return text if text.isprintable() else _CONTROL.sub(lambda found: _SPELLED.get(found[0], "\ufffd"), text)


def label(text: str) -> str:
    """For words that share a line with others. An isolate alone could be closed from within."""
    return f"<bdi>{escaped(drawing.OVERRIDES.sub('', text))}</bdi>"


def unlabelled(markup: bytes) -> str:
    return html.unescape(markup.decode(errors="replace"))


def outward(url: str | None) -> str | None:
    """The opening tag of a link that leaves the page, if the URL is of a harmless kind."""
    target = drawing.safe_url(url)
    return target and f'<a href="{escaped(target)}" rel="noreferrer noopener">'


def rich(text: str, marking: Sequence[str], message: Message | None = None) -> str:
    """With its links and marked words, and the message's mentions and styles."""
    spans: list[tuple[int, int, str, str]] = []
    for found in _URL.finditer(text):
        url = found[0].rstrip(".,;:!?'”’" + ("" if "(" in found[0] else ")"))
        if opening := outward(url):
            spans.append((found.start(), found.start() + len(url), opening, "</a>"))
    if message:
        for span in message.mentions:
            spans.append((*_place(text, span), f'<strong title="{escaped(span.value)}">', "</strong>"))
        for span in message.styles:
            for name in span.value.split():
                tag = _STYLES.get(name)
                tags = (f"<{tag}>", f"</{tag}>") if tag else (f'<span class="fx" title="{escaped(name)}">', "</span>")
                spans.append((*_place(text, span), *tags))
    if marking:
        spans += ((start, end, "<mark>", "</mark>") for start, end in matches_in(text, marking))
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans for edge in span[:2])})):
        over = [span for span in spans if span[0] <= start < span[1]]
        pieces += [*(span[2] for span in over), escaped(text[start:end]), *(span[3] for span in reversed(over))]
    return "".join(pieces)


def _place(text: str, span: Span) -> tuple[int, int]:
    """A span counts UTF-16 units of the whole body, so its words stand at its offset or before it."""
    start = text.rfind(span.text, 0, span.start + len(span.text))
    return (start, start + len(span.text)) if start >= 0 else (0, 0)
