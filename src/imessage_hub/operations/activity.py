"""Operations about what is new: catching up, waiting, events and changes."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Message
from imessage_hub.feed import journal
from imessage_hub.feed.subscription import Gap, Subscription
from imessage_hub.history import catchup, naming
from imessage_hub.history.details import complete
from imessage_hub.operations.common import AnyChat, Limit
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.pages import Messages
from imessage_hub.operations.parameter import About
from imessage_hub.operations.reading import polled
from imessage_hub.operations.schedules import missed_sends

_LONGEST_WAIT = 300
_MISSED_SHOWN = 30

Timeout = Annotated[int, About(f"Seconds, at most {_LONGEST_WAIT}")]


@operation(lane="search")
def catch_up(
    run: Run,
    *,
    days: Annotated[int, About("How far back; unread of any age", least=1)] = 7,
    max_chars: Annotated[int, About("Size budget", least=1000)] = 30_000,
    skip: Annotated[int, About("Pass over this many conversations")] = 0,
    overhead: Annotated[int, About("The least that a message costs besides its text", is_internal=True)] = 15,
) -> catchup.CatchUp:
    """What did I miss? Unread messages, missed calls, failed sends and people who await a reply, grouped by person,
    most pressing first."""

    def size_of(item: catchup.Item) -> int:
        return len(item.title[:100]) + 20 + sum(overhead + len(message.text or "") for message in item.messages)

    found = catchup.catch_up(run.view, days, skip, max_chars, size_of)
    missed = [] if skip else missed_sends(run, max(0, clock.now() - days * clock.DAY))
    found.missed_sends, found.more_missed_sends = missed[-_MISSED_SHOWN:], len(missed[:-_MISSED_SHOWN])
    return found


@operation(lane="wait", tool="wait_for_messages", command=False)
def wait(
    run: Run,
    chat: AnyChat = None,
    *,
    since_msg_id: Annotated[int | None, About("Default: now")] = None,
    timeout: Timeout = 45,
    limit: Limit = 200,
) -> Messages:
    """Wait until someone writes or reacts, instead of polling. After a send, pass its msg_id as since_msg_id, so that
    a quick reply is not missed."""
    from imessage_hub.feed.waiting import wait_for_messages

    hub, seconds = run.hub, min(timeout, _LONGEST_WAIT)
    found, since = wait_for_messages(hub.archive, hub.feed, run.grant, chat, since_msg_id, seconds, limit)
    page = structs.replace(polled(run, found, 0), waited_from=since, next_cursor=None, reaches_end=False)
    if since < (since_msg_id or 0):  # it was above every message, so the wait started from the newest
        page.highest_msg_id = found.cursor
    return page


class Event(Struct):
    id: str
    """Pass it as `after` to go on from here."""
    record: journal.Event
    message: Message | None = None
    """As it reads now; for a tapback, the tapback's own row. None once it has been deleted."""

    @property
    def kind(self) -> journal.Kind:
        return self.record.kind


class Events(Struct):
    events: list[Event]
    position: str
    """Where the next call goes on from."""
    gap: Gap | None
    database: str
    pins: Sequence[str] | None
    """What `chat` stands for, so that a later call follows it through a renaming."""


@operation(lane="wait", tool=False, command=False)
def next_events(
    run: Run,
    after: Annotated[str | None, About("An event's id. Default: now")] = None,
    *,
    chat: AnyChat = None,
    timeout: Timeout = 45,
    with_messages: bool = True,
    pins: Annotated[Sequence[str] | None, About("Instead of chat, as an answer gave them", is_internal=True)] = None,
) -> Events:
    """Wait for new messages, tapbacks, receipts, edits, unsends and files."""
    database, only = run.view.reader.identity, naming.pin(run.view, [chat]) if chat else pins
    run.end_snapshot()
    subscription = Subscription(run.hub.feed, run.grant, after, only)
    records = subscription.wait(min(timeout, _LONGEST_WAIT) if after else 0)
    if after and timeout and not (records and with_messages):
        run.audit.clear()  # a poll that hands over no message is not worth a line in the audit log
    rows = run.view.load(record.row for record in records) if with_messages and records else []
    if rows:
        complete(run.view, rows)
    # After a restore, an old event's row id may be another message's.
    by_guid = {row.guid: row for row in rows}
    events = [
        Event(
            subscription.id_of(record.seq),
            structs.replace(record, pins=()),
            by_guid.get(record.reaction or record.message),
        )
        for record in records
    ]
    return Events(events, subscription.position, subscription.gap, database, only)


class Change(Struct, omit_defaults=True):
    event: str
    chat_id: int
    chat_identifiers: list[str]
    msg_id: int
    occurred_at_iso: str | None
    guid: str | None = None
    is_from_me: bool | None = None
    late: bool = False


class Receipts(Struct, omit_defaults=False):
    delivered: bool = False
    read: bool = False


class Changes(Struct):
    max_msg_id: int
    new_messages: list[Change]
    receipt_events: list[Change]
    receipt_state: dict[str, Receipts]


@operation(tool=False)
def changes(
    run: Run,
    *,
    since_id: Annotated[int, About("The max_msg_id of an earlier answer")] = 0,
    lookback: Annotated[int, About("How many sent messages to check for receipts")] = 50,
    receipt_state: Annotated[str, About("The receipt_state of an earlier answer, as JSON")] = "{}",
) -> Changes:
    """What arrived since an earlier answer, as ids. You keep the cursor."""
    from imessage_hub.feed.horizon import is_late
    from imessage_hub.feed.waiting import changes_since

    try:
        given = msgspec.json.decode(receipt_state, type=dict[int, Receipts])
    except msgspec.DecodeError:
        raise BadArgument("receipt_state must be the receipt_state of an earlier answer.", "receipt_state") from None
    known = {key: (state.delivered, state.read) for key, state in given.items()}
    found = changes_since(run.view, run.hub.state, since_id, lookback, known)
    return Changes(
        found.highest,
        [
            structs.replace(_change(event, row, 0), guid=row.guid, is_from_me=row.from_me, late=is_late(row))
            for event, row in found.arrived
        ],
        [
            _change(event, row, row.delivered_at if event == "delivered" else row.read_at)
            for event, row in found.receipts
        ],
        {str(row.id): Receipts(row.is_delivered, bool(row.is_read)) for row in found.outgoing},
    )


def _change(event: str, message: Message, date: int) -> Change:
    chat = message.chat
    names = (str(chat.id), chat.identifier, chat.display_name, *(member.address for member in chat.members))
    return Change(
        event, chat.id, [*dict.fromkeys(filter(None, names))], message.id, clock.local_iso(date or message.date)
    )
