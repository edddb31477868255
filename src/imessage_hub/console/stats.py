"""Statistics as charts."""

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.console.section import Handler
from imessage_hub.console.session import Form
from imessage_hub.console.viewing import Viewing
from imessage_hub.core.errors import HubError
from imessage_hub.operations import lookup, statistics

_HOURS = [f"{hour:02}:00" for hour in range(24)]


class Stats(Viewing):
    def handlers(self) -> dict[str, Handler]:
        return {"GET /console/stats": self._stats}

    def _stats(self, request: Request, form: Form) -> Response:
        found, chat, error = None, None, None
        try:
            found = self._read(statistics.stats, chat=form["chat"], start=form["from"], end=form["to"])
            if form["chat"].strip() and (said := found.last_message):
                chat = self._read(lookup.chat, chat=f"chat:{said.chat_id}").chat
        except HubError as refusal:
            error = refusal
        return self._page(request, "stats.html", error, form=form, found=found, chat=chat, span=_span, hours=_HOURS)


def _span(seconds: int | None) -> str:
    if seconds is None:
        return "–"
    size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if max(seconds, 1) >= pair[0])
    return f"{round(seconds / size)} {unit}"
