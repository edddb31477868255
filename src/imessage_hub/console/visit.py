"""What every page of the console works with: one request, and short words for dates and people."""

import zlib
from datetime import datetime
from urllib.parse import urlencode

from msgspec import Struct
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from imessage_hub.access.audit_tail import PAGE_VIEW
from imessage_hub.console.checks import RecentChecks
from imessage_hub.console.session import Form, Sessions
from imessage_hub.core import clock
from imessage_hub.core.errors import HubError
from imessage_hub.core.grant import OWNER
from imessage_hub.core.model import Message
from imessage_hub.formats import drawing, wording
from imessage_hub.hub import Hub
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Operation, R
from imessage_hub.rest.responses import status_of

_TINTS = 6


class Visit(Struct):
    """One request for a page. A page is a function that takes this and returns the response."""

    invoker: Invoker
    sessions: Sessions
    checks: RecentChecks
    request: Request
    form: Form
    """The posted form, or else the query."""

    @property
    def hub(self) -> Hub:
        return self.invoker.hub

    @property
    def login_key(self) -> str:
        return str(self.request.scope["login_key"])

    def invoke(self, operation: Operation[..., R], **arguments: object) -> R:
        return self.invoker.invoke(operation, OWNER, arguments)

    def read(self, operation: Operation[..., R], **arguments: object) -> R:
        """The audit log marks it as a page view, which the activity page leaves out."""
        return self.invoker.invoke(operation, OWNER, arguments, label=PAGE_VIEW)

    def page(self, template: str, error: HubError | None = None, **values: object) -> Response:
        values |= {"form": self.form, "problem": error.message if error else None, "link": self.link}
        values |= {"face": _face, "briefly": _briefly, "gist": gist, "moment": moment, "local": clock.local}
        return self.sessions.page(
            self.request, template, status_of(error) if error else 200, asks_login=False, **values
        )

    def link(self, page: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"/console/{page}?{urlencode({**given, 'key': self.login_key})}"


def go_to(address: str, login_key: str) -> Response:
    return RedirectResponse(URL(address).include_query_params(key=login_key), 303)


def gist(message: Message) -> str:
    """A message as one plain text."""
    words = [message.subject, message.text, message.shown_link.title if message.shown_link else None]
    words += wording.descriptions(message, wording.plain_quote)
    words += (file.name for file in message.shown_files if file is not wording.voice_note(message))
    return " ".join(filter(None, words))


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M}"


def _briefly(instant: int) -> str:
    if not instant:
        return ""
    time, today = clock.local(instant), clock.local(clock.now())
    days = (today.date() - time.date()).days
    if 0 <= days < 7:
        return f"{time:%a}" if days else f"{time:%H:%M}"
    return f"{time.day} {time:%b}" + f" {time.year}" * (time.year != today.year)


def _face(title: str) -> tuple[str, int]:
    """The initials and the colour for an avatar. A name always gets the same colour."""
    return drawing.initials(title), zlib.crc32(title.encode(errors="replace")) % _TINTS
