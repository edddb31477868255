"""The owner's operations behind the console's conversations and activity."""

import re
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Annotated

from msgspec import Struct

from imessage_hub.access import audit_tail
from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.dates import parse_moment
from imessage_hub.core.errors import DatabaseUnavailable, StateUnavailable
from imessage_hub.core.model import Conversation, Message
from imessage_hub.core.request import select
from imessage_hub.history import conversations, naming, timeline
from imessage_hub.history.details import add_answers
from imessage_hub.history.links import root_of
from imessage_hub.operations.common import AnyChat, Limit
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About

Place = Annotated[int | None, About("A msg_id", least=1)]
_MOST_ENTRIES = 3000
_REQUEST_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")


class Stretch(Struct):
    conversation: Conversation
    messages: list[Message]
    """Oldest first."""
    has_earlier: bool
    has_later: bool
    focus: int | None


@operation(needs="owner")
def stretch(
    run: Run,
    chat: AnyChat = None,
    *,
    around: Place = None,
    before: Place = None,
    after: Place = None,
    day: Annotated[str | None, About("Begin at this date")] = None,
    limit: Limit = 80,
) -> Stretch:
    """Messages in a row from all the chats of one conversation: by default its last."""
    view, focus = run.view, None
    if around:
        focus = timeline.find(view, around)
        focus = root_of(view, focus) or focus
    rows = list(view.conversation(focus.chat if focus else naming.find_chats(view, chat or "", guess=True)[0]))
    page = partial(timeline.page, view, [row.id for row in rows])

    # The stretch is cut at one place: `back` messages lie before it, and the rest from it on.
    place, back = queries.END, limit
    if focus:
        place, back = focus.position, limit // 2
    elif before:
        place = timeline.position_of(view, before)
    elif after:
        place, back = (timeline.position_of(view, after)[0], after + 1), 0
    elif day:
        place, back = (parse_moment(day, "date"), 0), 0
    later = page(limit - back, after=(place[0], place[1] - 1), newest_first=False)
    earlier = page(back if later.messages else limit, before=place)
    messages = [*reversed(earlier.messages), *later.messages]
    add_answers(view, messages)
    summary = conversations.summarize(view, rows)
    return Stretch(summary, messages, earlier.has_more, later.has_more, focus.id if focus else None)


class Subject(Struct, frozen=True):
    """Whom or what an action was about."""

    name: str
    chat_id: int | None = None
    message_id: int | None = None


class Deed(Struct):
    at: int
    tool: str
    subject: Subject | None
    problem: str | None
    dry_run: bool
    times: int = 1
    """How often it was done in a row."""


class Doings(Struct):
    is_logged: bool
    by_client: dict[str, list[Deed]]
    """Newest first."""


@operation(needs="owner", lane="files")
def doings(run: Run, *, limit: Limit = 15) -> Doings:
    """What each client did lately, from the end of the audit log."""
    audit, subject_of = run.hub.audit, cache(partial(_subject, run))
    by_client: dict[str, list[Deed]] = {}
    previous: dict[str, object] = {}
    try:
        entries = list(islice(audit_tail.latest(audit.path), _MOST_ENTRIES if audit.enabled else 0))
    except OSError as error:
        raise StateUnavailable(f"Cannot read {audit.path} ({error.strerror}). Check its permissions.") from None
    for entry in entries:
        deeds = by_client.setdefault(entry.client_id, [])
        problem = None if entry.status == "success" else entry.error_message or "failed"
        what = (entry.tool, entry.target, problem, entry.dry_run)
        if previous.get(entry.client_id) == what:
            deeds[-1].times += 1
        elif len(deeds) < limit:
            at = clock.from_datetime(entry.timestamp)
            deeds.append(Deed(at, entry.tool, subject_of(entry.target), problem, entry.dry_run))
        else:
            previous.pop(entry.client_id, None)  # the list is full, and its last run has ended
            continue
        previous[entry.client_id] = what
    return Doings(audit.enabled, by_client)


def _subject(run: Run, target: str) -> Subject | None:
    if not target:
        return None
    kind, _, number = target.partition(":")
    with suppress(DatabaseUnavailable):
        view = run.view
        if kind == "chat":
            chat = view.chat(int(number)) if number.isdecimal() else None
            return Subject(chat.title, chat.id) if chat else Subject("a deleted conversation")
        if kind == "message":
            rows = view.load([int(number)]) if number.isdecimal() else []
            return Subject(rows[0].chat.title, rows[0].chat.id, rows[0].id) if rows else Subject("a deleted message")
        keys = target.split(", ")
        if _REQUEST_ID.fullmatch(target):
            with run.hub.state.connection() as db:
                requests = select(db, "id = ?", target)
            if not requests:
                return Subject("an earlier request")
            if chats := view.chats(view.directory.tables.find("guid", requests[0].chat or "")):
                return Subject(chats[0].title, chats[0].id)
            keys = requests[0].recipients
        direct = view.direct_chats(keys) if len(keys) == 1 else []
        return Subject(", ".join(view.contacts.name_of(key) or key for key in keys), direct[0].id if direct else None)
    return None
