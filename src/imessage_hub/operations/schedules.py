"""Operations on messages that wait to be sent: ours, and Messages' own Send Later."""

import sys
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import Conflict, StateUnavailable, UnknownRequest, Unsupported
from imessage_hub.core.model import Message
from imessage_hub.core.request import MISSED, Request, select
from imessage_hub.core.text import quoted
from imessage_hub.history import timeline
from imessage_hub.history.catchup import MissedSend
from imessage_hub.operations.common import Cursor, DryRun, Limit
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.pages import Page, page_of

Standing = Literal["pending", "sent", "failed", "cancelled"]
_SEND_LATER = "messages:"
_REMEMBERED = 30 * clock.DAY


class Scheduled(Struct, kw_only=True):
    schedule_id: str
    status: Standing | Literal["queued", "sending", "result_unknown"]
    send_at: str | None
    """In local time."""
    to: str
    text: str | None = None
    """Only while it waits, since it is erased afterwards."""
    files: list[str] = []
    unless_reply: bool = False
    can_cancel: bool = False
    source: Literal["imessage-hub", "messages"] = "imessage-hub"
    detail: str | None = None

    def in_words(self) -> str:
        remarks = (
            *(f"file {quoted(name)}" for name in self.files),
            self.unless_reply and "unless they write first",
            self.source == "messages" and "Send Later; only Messages can cancel it",
            self.detail,
        )
        head = f"{self.schedule_id} {self.status} {self.send_at} to {quoted(self.to)}"
        head += f": {quoted(self.text)}" if self.text else ""
        return head + "".join(f" [{remark}]" for remark in remarks if remark)


@operation(lane="files", tool="list_scheduled_messages", command=False)
def schedules(
    run: Run, *, status: Literal[Standing, "all"] = "pending", limit: Limit = 50, cursor: Cursor = None
) -> Page[Scheduled]:
    """Scheduled messages, soonest first, with Messages' own Send Later."""
    ledger = run.hub.outbox.ledger
    own = [one for one in _due_after(run, clock.now() - _REMEMBERED) if _is_own(run, one)]
    found = [
        (one.due, _described(run, ledger.poll(run.grant, one.id) if one.checkpoint is not None else one)) for one in own
    ]
    with suppress(Unsupported):
        found += ((row.date, _from_messages(row)) for row in timeline.scheduled(run.view, sys.maxsize).messages)
    wanted = (status, "queued") if status == "pending" else (status,)
    listed = [one for _, one in sorted(found, key=lambda pair: pair[0]) if status == "all" or one.status in wanted]
    return page_of(run, listed, limit, cursor)


@operation(needs="write", lane="write", tool="cancel_scheduled_message", command=False)
def cancel_schedule(run: Run, schedule_id: str, *, dry_run: DryRun = False) -> Scheduled:
    """Cancel a scheduled message."""
    if schedule_id.startswith(_SEND_LATER):
        raise Unsupported("This one is in Messages' own Send Later, and can be cancelled only in Messages.")
    outbox = run.hub.outbox
    request = outbox.ledger.poll(run.grant, schedule_id)
    if not request.due:
        raise UnknownRequest("No scheduled message has this id.")
    run.audit["target"] = request.id
    if not dry_run:
        outbox.approvals.withdraw(request := outbox.scheduler.cancel(request.id, "Nothing was sent."))
    return _described(run, request)


def missed_sends(run: Run, since: int) -> list[MissedSend]:
    """Whoever may read a conversation may know that a message to it did not leave."""
    found = []
    with suppress(StateUnavailable):  # reading goes on without the state
        for request in _due_after(run, since):
            has_failed = request.phase == "failed" and request.has_failed and request.due <= clock.now()
            is_visible = run.view.scope is None or _is_own(run, request) or _chat_title(run, request)
            if is_visible and (has_failed or request.is_missed):
                found.append(MissedSend(request.id, _to(run, request), request.due, request.detail or MISSED))
    return found


def _due_after(run: Run, since: int) -> list[Request]:
    if not run.hub.state.path.exists():
        return []
    with run.hub.state.connection() as db:
        return select(db, "due > ? ORDER BY due", since)


def _is_own(run: Run, request: Request) -> bool:
    return run.grant.owner or request.principal == run.grant.principal


def _chat_title(run: Run, request: Request) -> str | None:
    view = run.view
    chats = view.chats(view.directory.tables.find("guid", request.chat or ""))
    chats = chats or view.direct_chats(request.recipients if request.action == "send" else ())
    return chats[0].title if chats else None


def _to(run: Run, request: Request) -> str:
    return (run.grant.read and _chat_title(run, request)) or ", ".join(request.recipients)


def _described(run: Run, request: Request) -> Scheduled:
    known: dict[str, Literal[Standing, "queued", "sending", "result_unknown"]] = {
        "scheduled": "failed" if request.is_missed else "pending",
        "accepted": "sending",
        "refused": "cancelled",
        "delivered": "sent",
        "read": "sent",
    }
    entry = Scheduled(
        schedule_id=request.id,
        status=known.get(request.status, request.status),  # type: ignore[arg-type]
        send_at=clock.local_iso(request.due),
        to=_to(run, request),
        unless_reply=request.unless_reply,
        can_cancel=request.phase in ("queued", "scheduled"),
        detail=MISSED if request.is_missed else request.detail,
    )
    if request.phase == "scheduled":
        with suppress(Conflict):  # it has just left
            draft = run.hub.outbox.scheduler.letter(request.id).draft
            entry.text, entry.files = draft.text.strip() or None, [file.name for file in draft.held]
    return entry


def _from_messages(row: Message) -> Scheduled:
    return Scheduled(
        schedule_id=f"{_SEND_LATER}{row.id}",
        status="pending",
        send_at=clock.local_iso(row.date),
        to=row.chat.title,
        text=row.text,
        files=[file.name for file in row.shown_files],
        source="messages",
    )
