"""A page of rows as a reply: where tapbacks go, the cursor, and the calls between them."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from imessage_hub.core.model import Call as PhoneCall
from imessage_hub.core.model import Message
from imessage_hub.tools import shapes, transcript
from imessage_hub.tools.tool import Call, Reply


class Listing(Struct):
    rows: list[Message]
    """In the order to show them. A tapback here stands alone unless its target is here too."""
    cursor: int | None
    has_more: bool = False
    notes: list[str] = []
    calls: Sequence[PhoneCall] = ()
    meta: dict[str, object] = {}
    order: str = "date"
    """`date`, `arrival` (a poll) or `given` (a search)."""
    reaches_end: bool = False


def render(call: Call, listing: Listing) -> Reply:
    rows = listing.rows
    attached = {tapback.id: tapback for row in rows for tapback in row.reactions}
    if listing.order == "arrival":  # one that came after the cursor belongs to the next poll
        attached = {key: tapback for key, tapback in attached.items() if key <= (listing.cursor or 0)}
    if attached:
        rows = [row for row in rows if row.id not in attached]
    note = " ".join(listing.notes) or None
    if call.is_compact:
        footer = (
            f"next_since_msg_id: {listing.cursor}" if listing.cursor is not None and listing.order != "given" else ""
        )
        return Reply(
            transcript.document(with_calls(rows, listing.calls), last=listing.reaches_end, footer=footer), note
        )

    separate = call.args.get("include_filtered") or call.args.get("reactions") == "separate"
    if separate:
        rows, attached = _with_tapbacks(rows, attached, listing.order), {}
    omitted = sorted(attached)
    items = []
    passed = 0
    for item in with_calls(rows, listing.calls):
        if isinstance(item, PhoneCall):
            items.append(shapes.call_item(item))
            continue
        entry = shapes.message_json(item, item.reactions and [row for row in item.reactions if row.id in attached])
        before = max(passed, bisect_left(omitted, item.id)) if listing.order != "given" else 0
        entry["skipped_before"], entry["next_since_msg_id"] = {"reaction": before - passed}, listing.cursor
        passed = before
        items.append(entry)
    if "with_meta" in call.args and not call.args["with_meta"]:
        return Reply.json(items, note)
    meta = {"filtered": {"reaction": len(omitted)}, "next_since_msg_id": listing.cursor, "has_more": listing.has_more}
    return Reply.json({"messages": items, **meta, **listing.meta}, note)


def _with_tapbacks(rows: list[Message], attached: dict[int, Message], order: str) -> list[Message]:
    if order == "given":
        return [item for row in rows for item in (*reversed(row.reactions), row)]
    return sorted([*rows, *attached.values()], key=lambda row: row.id if order == "arrival" else row.position)


def with_calls(rows: list[Message], calls: Sequence[PhoneCall]) -> Sequence[Message | PhoneCall]:
    return sorted([*rows, *calls], key=lambda item: item.date) if calls else rows
