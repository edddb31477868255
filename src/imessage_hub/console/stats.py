"""Statistics as charts."""

from starlette.responses import Response

from imessage_hub.console.visit import Visit
from imessage_hub.core.errors import HubError
from imessage_hub.operations import lookup, statistics

_HOURS = [f"{hour:02}:00" for hour in range(24)]


def stats(visit: Visit) -> Response:
    form, found, chat, error = visit.form, None, None, None
    try:
        found = visit.read(statistics.stats, chat=form["chat"], start=form["from"], end=form["to"])
        if form["chat"].strip() and (said := found.last_message):
            chat = visit.read(lookup.chat, chat=f"chat:{said.chat_id}").chat
    except HubError as refusal:
        error = refusal
    return visit.page("stats.html", error, found=found, chat=chat, span=_span, hours=_HOURS)


def _span(seconds: int | None) -> str:
    if seconds is None:
        return "–"
    size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if max(seconds, 1) >= pair[0])
    return f"{round(seconds / size)} {unit}"
