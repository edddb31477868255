"""A scheduled message as one line."""

from typing import TYPE_CHECKING

from imessage_hub.core.text import quoted

if TYPE_CHECKING:
    from imessage_hub.operations.schedules import Scheduled


def line(one: "Scheduled") -> str:
    remarks = (
        *(f"file {quoted(name)}" for name in one.files),
        one.unless_reply and "unless they write first",
        one.source == "messages" and "Send Later; only Messages can cancel it",
        one.detail,
    )
    head = f"{one.schedule_id} {one.status} {one.send_at} to {quoted(one.to)}"
    return " ".join((head + (f": {quoted(one.text)}" if one.text else ""), *(f"[{one}]" for one in remarks if one)))
