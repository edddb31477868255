"""Scheduled sends, and cancelling one."""

from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.console.section import Handler, go_to
from imessage_hub.console.session import Form
from imessage_hub.console.viewing import Viewing, moment
from imessage_hub.core.errors import HubError
from imessage_hub.operations import schedules

_EVERYTHING = 100_000


class Scheduled(Viewing):
    def handlers(self) -> dict[str, Handler]:
        return {"GET /console/scheduled": self._scheduled, "POST /console/scheduled": self._cancel}

    def _scheduled(self, request: Request, _: Form, error: HubError | None = None) -> Response:
        listed = self._read(schedules.schedules, status="all", limit=_EVERYTHING).items
        waits = ("pending", "queued", "sending")
        return self._page(
            request,
            "scheduled.html",
            error,
            pending=[one for one in listed if one.status in waits],
            ended=[one for one in reversed(listed) if one.status not in waits],
            due=lambda iso: moment(datetime.fromisoformat(iso)) if iso else "No date",
        )

    def _cancel(self, request: Request, form: Form) -> Response:
        try:
            self._invoke(schedules.cancel_schedule, schedule_id=form["id"])
        except HubError as error:
            return self._scheduled(request, form, error)
        return go_to("/console/scheduled", request.scope["login_key"])
