"""`imessage schedule`."""

from typing import Literal

from cyclopts import App

from imessage_hub.cli.context import Json, invoke
from imessage_hub.cli.screen import print_json
from imessage_hub.core.errors import UnknownRequest
from imessage_hub.operations import schedules
from imessage_hub.operations.schedules import Scheduled, Standing

schedule = App(name="schedule", help="List or cancel what `send --at` has scheduled.")
_ALL = 100_000


def _show(found: Scheduled | list[Scheduled], *, json: bool) -> None:
    if json:
        print_json(found)
    else:
        print(
            "\n".join(map(Scheduled.in_words, found if isinstance(found, list) else [found])) or "Nothing is scheduled."
        )


@schedule.default
@schedule.command(name="list")
def list_schedules(*, status: Literal[Standing, "all"] = "pending", json: Json = False) -> None:
    """Scheduled messages, soonest first, with Messages' own Send Later."""
    _show(invoke(schedules.schedules, status=status, limit=_ALL).items, json=json)


@schedule.command
def status(schedule_id: str, /, *, json: Json = False) -> None:
    """Show one scheduled message and its status."""
    listed = invoke(schedules.schedules, status="all", limit=_ALL).items
    if not (found := next((one for one in listed if one.schedule_id == schedule_id.lower()), None)):
        raise UnknownRequest("No scheduled message has this id. See `imessage schedule list --status all`.")
    _show(found, json=json)


@schedule.command
def cancel(schedule_id: str, /, *, json: Json = False) -> None:
    """Cancel a scheduled message that has not been sent yet."""
    _show(invoke(schedules.cancel_schedule, schedule_id=schedule_id), json=json)
