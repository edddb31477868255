"""Commands that report changes."""

import sys
from typing import Annotated

from cyclopts import Parameter
from msgspec import structs

from imessage_hub.cli.context import ChatName, Json, call, data, hub, print_json, print_table, terminal_safe
from imessage_hub.core import clock
from imessage_hub.core.grant import CLI
from imessage_hub.core.text import quoted
from imessage_hub.feed.journal import Event
from imessage_hub.history import naming
from imessage_hub.history.details import complete
from imessage_hub.tools import activity, shapes, transcript
from imessage_hub.tools.tool import to_json


def watch(
    *,
    chat: ChatName | None = None,
    json: Annotated[bool, Parameter(help="Print a line of JSON for each event.")] = False,
) -> None:
    """Print messages and other changes as they happen, until Ctrl-C."""
    with hub().archive.reading(CLI) as view:
        grant = structs.replace(CLI, chats=naming.pin(view, [chat])) if chat else CLI
    _, seq = hub().feed.next_for(grant, None, 0)
    print("Watching. Stop with Ctrl-C.", file=sys.stderr, flush=True)
    while True:
        events, seq = hub().feed.next_for(grant, seq, 60)
        for event in events:
            print(_line(event, json=json), flush=True)


def _line(event: Event, *, json: bool) -> str:
    with hub().archive.reading(CLI) as view:
        rows = view.load([event.row]) if event.row else []
        complete(view, rows)
    if json:
        return terminal_safe(
            to_json({"event": event.kind, **event.data(), "message": shapes.message_json(rows[0]) if rows else None})
        )
    time = (clock.local_iso(event.observed) or "")[11:19]
    if not rows:
        return f"{time} {event.kind}"
    what = "" if event.reaction or event.kind == "message.created" else f" ({', '.join(event.changed) or event.kind})"
    row = rows[0]
    said = f"{transcript.speaker(row)}: {transcript.content(row, receipt=True)}"
    return f"{time} {quoted(row.chat.title)} #{row.id}{what} {said}"


def changes(
    *,
    since_id: Annotated[int, Parameter(help="The max_msg_id of an earlier answer.")] = 0,
    lookback: Annotated[int, Parameter(help="How many sent messages to check for receipts.")] = 50,
    receipt_state: Annotated[str, Parameter(help="The receipt_state of an earlier answer.")] = "{}",
    json: Json = False,
) -> None:
    """What arrived since an earlier run, as ids."""
    reply = call(activity.changes, since_id=since_id, lookback=lookback, receipt_state=receipt_state)
    found = data(reply)
    if json:
        print_json(reply)
        return
    rows = [
        (row["msg_id"], row["event"], row["chat_id"], row["occurred_at_iso"])
        for row in found["new_messages"] + found["receipt_events"]
    ]
    print_table(("MESSAGE", "EVENT", "CHAT", "TIME"), rows, "No changes.")
    print(f"Next: --since-id {found['max_msg_id']}")
