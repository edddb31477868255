"""Exact search and find, in one box."""

import re
from collections.abc import Sequence

from starlette.responses import Response

from imessage_hub.console.session import Form
from imessage_hub.console.visit import Visit, gist
from imessage_hub.core.errors import HubError
from imessage_hub.core.model import Message
from imessage_hub.core.text import matches_in
from imessage_hub.operations import finding, reading

_LEAD, _LENGTH = 80, 280
_MOST_MARKED = 20
# A question's small words stand in nearly every message, so marking them would hide the ones that matter.
_SMALL = re.compile(r"..?|the|and|for|was|are|did|does|you|who|how|why|what|when|where|which|that|with|about")


def search(visit: Visit) -> Response:
    form, found, error = visit.form, None, None
    try:
        if form["q"].strip() and form["mode"] == "find":
            found = visit.read(finding.find, query=form["q"], chat=form["chat"], limit=20)
        elif form["q"].strip():
            found = visit.read(reading.search, query=form["q"], chat=form["chat"], cursor=form["cursor"])
    except HubError as refusal:
        error = refusal
    words = marked_words(form)
    hits = [(message, _excerpt(message, words)) for message in found.items] if found else []
    return visit.page("search.html", error, found=found, hits=hits)


def marked_words(form: Form) -> list[str]:
    if form["mode"] != "find":
        return [form["q"]] if form["q"].strip() else []
    return [word for word in re.findall(r"\w+", form["q"].lower()) if not _SMALL.fullmatch(word)][:_MOST_MARKED]


def _excerpt(message: Message, words: Sequence[str]) -> list[tuple[str, bool]]:
    """The text around the first match, in pieces, each with whether it is marked."""
    inside = (file.found_text for file in message.attachments if file.found_text)
    text = " ".join(" ".join((gist(message), *inside)).split())
    matches = matches_in(text, words)
    place = max(0, matches[0][0] - _LEAD) if matches and len(text) > _LENGTH else 0
    stop, pieces = place + _LENGTH, [("…" * (place > 0), False)]
    for start, end in matches:
        if place <= start < stop:
            pieces += [(text[place:start], False), (text[start:end], True)]
            place = end
    return [*pieces, (text[place:stop] + "…" * (max(place, stop) < len(text)), False)]
