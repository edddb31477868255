"""`imessage schedule`."""

from typing import Literal

from cyclopts import App

from imessage_hub.cli.context import Json, invoke
from imessage_hub.cli.screen import print_result
from imessage_hub.core.errors import UnknownRequest
from imessage_hub.operations import schedules
from imessage_hub.operations.schedules import Standing

schedule = App(name="schedule", help="List or cancel what `send --at` has scheduled.")
_ALL = 100_000


@schedule.default
@schedule.command(name="list")
def list_schedules(*, status: Literal[Standing, "all"] = "pending", json: Json = False) -> None:
    """Scheduled messages, soonest first, with Messages' own Send Later."""
    listed = invoke(schedules.schedules, status=status, limit=_ALL).items
    print_result(listed, "\n".join(one.in_words() for one in listed) or "Nothing is scheduled.", json=json)


@schedule.command
def status(schedule_id: str, /, *, json: Json = False) -> None:
    """Show one scheduled message and its status."""
    listed = invoke(schedules.schedules, status="all", limit=_ALL).items
    if not (found := next((one for one in listed if one.schedule_id == schedule_id.lower()), None)):
        raise UnknownRequest("No scheduled message has this id. See `imessage schedule list --status all`.")
    print_result(found, found.in_words(), json=json)


@schedule.command
def cancel(schedule_id: str, /, *, json: Json = False) -> None:
    """Cancel a scheduled message that has not been sent yet."""
    cancelled = invoke(schedules.cancel_schedule, schedule_id=schedule_id)
    print_result(cancelled, cancelled.in_words(), json=json)
