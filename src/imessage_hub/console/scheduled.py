"""Scheduled sends, and cancelling one."""

from datetime import datetime

from starlette.responses import Response

from imessage_hub.console.visit import Visit, go_to, moment
from imessage_hub.core.errors import HubError
from imessage_hub.operations import schedules

_EVERYTHING = 100_000


def scheduled(visit: Visit, error: HubError | None = None) -> Response:
    listed = visit.read(schedules.schedules, status="all", limit=_EVERYTHING).items
    waits = ("pending", "queued", "sending")
    return visit.page(
        "scheduled.html",
        error,
        pending=[one for one in listed if one.status in waits],
        ended=[one for one in reversed(listed) if one.status not in waits],
        due=lambda iso: moment(datetime.fromisoformat(iso)) if iso else "No date",
    )


def cancel(visit: Visit) -> Response:
    try:
        visit.invoke(schedules.cancel_schedule, schedule_id=visit.form["id"])
    except HubError as error:
        return scheduled(visit, error)
    return go_to("/console/scheduled", visit.login_key)
