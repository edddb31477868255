"""Operations that write. Each hands one write to the outbox."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import AmbiguousDestination, BadArgument, BadContent, HubError, RateLimited, ResultUnknown
from imessage_hub.core.model import TAPBACKS, Chat
from imessage_hub.core.text import quoted
from imessage_hub.history import conversations, meanings, naming
from imessage_hub.history.unread import unread_by_chat
from imessage_hub.operations.attachments import require_no_codes
from imessage_hub.operations.common import AnyChat, ChatName, DryRun, MessageId
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About
from imessage_hub.operations.written import Written, planned, recorded
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.each import ToEach
from imessage_hub.outbox.ledger import key_hash
from imessage_hub.outbox.pipeline import Submission, has_it_lately
from imessage_hub.outbox.plan import Plan
from imessage_hub.outbox.uploads import Upload

_MEANINGS = {
    "love": "❤ ♥ 😍 🥰 💕 heart loved",
    "like": "👍 +1 thumbsup liked",
    "dislike": "👎 -1 thumbsdown disliked",
    "laugh": "😂 🤣 😆 haha lol laughed laughing",
    "emphasize": "‼ ❗ ! !! emphasis emphasise emphasized exclamation exclaim",
    "question": "❓ ? ?? questionmark questioned",
    None: "none remove clear",
}
_TAPBACK_BY_WORD = {word: tapback for tapback, words in _MEANINGS.items() for word in words.split()}


def tapback_meant(typed: str) -> str | None:
    """Spaces, skin tones and the emoji variation selector make no difference."""
    word = re.sub(r"[\s_:\ufe0f\U0001f3fb-\U0001f3ff]|(?<=\w)-", "", typed.lower())
    return _TAPBACK_BY_WORD.get(word, word)


@operation(needs="write", lane="write", tool="send_message")
def send(
    run: Run,
    to: Annotated[str | None, About("Whole contact name, phone, email, group name or chat:ID")] = None,
    text: str = "",
    *,
    attachments: Annotated[Sequence[str | Path], About("Files on the Mac, by path", is_path=True)] = (),
    uploads: Annotated[Sequence[str], About("The ids of uploaded files")] = (),
    reply_to: Annotated[int | str | None, About("msg_id to answer; needs no recipient", least=1)] = None,
    forward: Annotated[int | str | None, About("msg_id whose attachments to send", least=1)] = None,
    participants: Annotated[Sequence[str] | None, About("Instead of a recipient: find or start a group")] = None,
    to_each: Annotated[Sequence[str] | None, About("Instead: to each person separately")] = None,
    schedule_at: Annotated[str | datetime | None, About("Send later: ISO, +15m, tomorrow 9am")] = None,
    unless_reply: Annotated[bool, About("Cancel it if they write first")] = False,
    dry_run: DryRun = False,
    confirm_token: Annotated[str | None, About("Sends what a dry run showed")] = None,
    idempotency_key: Annotated[str | None, About("Unique per message; makes a retry safe")] = None,
    conversation: Annotated[str | None, About("A chat's id, instead of a recipient", is_internal=True)] = None,
    may_be_one_name: Annotated[bool, About("Refuse if to and text spell one name", is_internal=True)] = False,
    catch_repeats: Annotated[bool, About("Hold back a keyless repeat of an unfinished send", is_internal=True)] = True,
    refresh: Annotated[bool, About("Reread a repeated or unknown send from chat.db", is_internal=True)] = True,
) -> Written:
    """Send a text or files as the owner."""
    content = (text, attachments, uploads, reply_to, forward, schedule_at, unless_reply)
    if confirm_token and any((to, participants, conversation, to_each, *content)):
        raise BadContent(
            "A confirm_token sends what was previewed, so pass it alone. Nothing was sent.", "confirm_token"
        )
    if may_be_one_name and to and text and meanings.whole(run.view, f"{to} {text}"):
        raise BadContent(
            f"{quoted(f'{to} {text}')} is a name, so nothing was sent. Quote it, or give the text with -m."
        )
    if to_each is not None and any(other is not None for other in (to, participants, conversation)):
        raise AmbiguousDestination("Name one destination: a recipient, participants, a conversation or to_each.")
    if forward is not None:
        require_no_codes(run, forward)
    run.end_snapshot()
    outbox, group = run.hub.outbox, None if participants is None else tuple(participants)
    later = str(schedule_at) if schedule_at else None
    draft: Draft | ToEach | str = confirm_token or Draft(
        "" if to_each else to,
        group,
        conversation,
        text,
        tuple(uploads),
        tuple(map(str, attachments)),
        reply_to,
        forward,
        later,
        unless_reply,
    )
    if to_each and isinstance(draft, Draft):
        draft = ToEach.of(tuple(to_each), draft)
    each = outbox.pipeline.each_of(draft)
    if dry_run:
        plans, token = outbox.pipeline.preview(run.grant, draft)
        previews = [_previewed(run, plan, skips_repeats=bool(each and not idempotency_key)) for plan in plans]
        written = Written.of_several(previews) if each else previews[0]
        written.confirm_token = token
    elif each and not isinstance(draft, Draft):
        submissions = outbox.pipeline.submit_each(run.grant, draft, each, idempotency_key)
        written = Written.of_several([_one_of(run, one) for one in submissions])
    else:
        assert not isinstance(draft, ToEach)
        written = _send_one(run, draft, idempotency_key, catch_repeats=catch_repeats, refresh=refresh)
    run.audit["target"] = ", ".join(recipient.key for recipient in written.recipients)
    if written.is_error:
        run.audit["status"] = "error"
    return written


def _send_one(run: Run, draft: Draft | str, key: str | None, *, catch_repeats: bool, refresh: bool) -> Written:
    """`draft` may be a confirm token."""
    outbox = run.hub.outbox
    try:
        done = outbox.pipeline.submit(run.grant, draft, key=key, request_id=run.request_id, catch_repeats=catch_repeats)
    except ResultUnknown as error:
        if refresh:
            with suppress(HubError):
                return recorded(run, outbox.ledger.poll(run.grant, error.request_id or ""))
        raise
    assert done.request
    is_stale = done.is_repeat and refresh
    written = recorded(run, outbox.ledger.poll(run.grant, done.request.id) if is_stale else done.request)
    written.is_repeat, written.chat = done.is_repeat, done.plan.chat if done.plan and run.grant.read else None
    if done.is_repeat and not key_hash(key):
        written.status = "held_back"
    return written


def _previewed(run: Run, plan: Plan, *, skips_repeats: bool = False) -> Written:
    written = planned(plan, "preview")
    if run.grant.send == "ask":
        written.needs_approval, written.unlisted = True, run.hub.allowlist.unlisted(plan.recipients)
    if plan.is_send and (twin := run.hub.outbox.pipeline.last_twin(run.grant, plan)):
        result = "It will not go again" if skips_repeats and has_it_lately(plan, twin) else "This would be a second"
        written.warning = (
            f"You asked for the same message at {clock.local(twin.created):%H:%M}, and it is {twin.status}. {result}."
        )
    return written


def _one_of(run: Run, done: Submission) -> Written:
    assert done.request
    written = recorded(run, run.hub.outbox.ledger.poll(run.grant, done.request.id))
    written.is_repeat, written.recipients = done.is_repeat, done.plan.recipients if done.plan else written.recipients
    return written


@operation(needs="nothing", lane="files", tool="get_send_status")
def status(
    run: Run,
    request_id: str,
    *,
    heard: Annotated[bool | None, About("Only record whether the sender saw the result", is_internal=True)] = None,
) -> Written:
    """How an earlier send stands now."""
    ledger = run.hub.outbox.ledger
    if heard is not None:
        return recorded(run, ledger.mark_heard(run.grant, request_id, is_heard=heard))
    request = ledger.poll(run.grant, request_id)
    run.audit["target"] = request.id
    return recorded(run, request)


def _change(run: Run, change: Change, *, dry_run: bool, is_one_of_several: bool = False) -> Written:
    outbox, request_id = run.hub.outbox, None if is_one_of_several else run.request_id
    if dry_run:
        plan, request = outbox.pipeline.preview(run.grant, change)[0][0], None
    else:
        # A repeat of an applied change does nothing, so only those that wait for approval need catching.
        done = outbox.pipeline.submit(run.grant, change, request_id=request_id, catch_repeats=run.grant.send == "ask")
        assert done.plan
        plan, request = done.plan, done.request
    waits = request is not None and request.phase != "applied"
    if dry_run and not plan.is_done:
        written = _previewed(run, plan)
    else:
        written = planned(plan, "unchanged" if plan.is_done else "queued" if waits else "applied")
    written.receipt = outbox.receipt(request) if request and waits else None
    run.audit["target"] = f"message:{plan.target.id}" if plan.target else f"chat:{plan.chat and plan.chat.id}"
    return written


@operation(needs="write", lane="write")
def react(
    run: Run,
    message_id: MessageId,
    reaction: Annotated[str, About(", ".join((*TAPBACKS, "none")))],
    *,
    dry_run: DryRun = False,
) -> Written:
    """Set the owner's tapback on a message, or remove it with none."""
    tapback = tapback_meant(reaction)
    written = _change(run, React(message_id, tapback), dry_run=dry_run)
    written.text = tapback or ""
    return written


@operation(needs="write", lane="write", tool="edit_message")
def edit(run: Run, message_id: MessageId, text: str, *, dry_run: DryRun = False) -> Written:
    """Change the text of one of the owner's iMessages: up to 5 times, within 15 minutes."""
    return _change(run, Edit(message_id, text), dry_run=dry_run)


@operation(needs="write", lane="write", tool="unsend_message")
def unsend(run: Run, message_id: MessageId, *, dry_run: DryRun = False) -> Written:
    """Take back one of the owner's iMessages, within 2 minutes of sending."""
    return _change(run, Unsend(message_id), dry_run=dry_run)


class LeftUnread(Struct):
    chat: Chat
    reason: str


class Marked(Struct):
    chats: list[Written]
    left_unread: list[LeftUnread]

    @property
    def status(self) -> str:
        return next((one.status for one in self.chats if one.status != "unchanged"), "unchanged")


@operation(needs="write", lane="write")
def mark_read(
    run: Run,
    chat: AnyChat = None,
    *,
    all: Annotated[bool, About("Every unread conversation")] = False,
    dry_run: DryRun = False,
) -> Marked:
    """Mark a conversation as read, or all of them. The other side may get a read receipt."""
    if all == (chat is not None):
        raise BadArgument("Name one chat, or ask for all.", "chat")
    if all:
        run.grant.require_read()  # the answer names the chats
    chats = naming.find_chats(run.view, chat) if chat else run.view.chats(unread_by_chat(run.view))
    run.end_snapshot()
    if not all and len(chats) > 1:
        for found in chats:  # a refusal must come before the first is marked
            run.hub.outbox.pipeline.preview(run.grant, MarkRead(found.guid))
    marked = Marked([], [])
    for number, found in enumerate(chats):
        run.progress(number, len(chats))
        try:
            marked.chats.append(_change(run, MarkRead(found.guid), dry_run=dry_run, is_one_of_several=len(chats) > 1))
        except HubError as error:
            if not all:
                raise
            is_capped = isinstance(error, RateLimited)
            skipped = chats[number:] if is_capped else [found]
            marked.left_unread += [LeftUnread(left, error.message) for left in skipped]
            if is_capped:
                break
    return marked


class Typing(Struct):
    chat: Chat
    status: Literal["active", "inactive", "preview"]
    expires: int = 0


@operation(needs="write", lane="write", tool=False, command=False)
def typing(run: Run, chat: ChatName, active: bool = True, *, dry_run: DryRun = False) -> Typing:
    """Show the typing indicator for 5 seconds, renew it, or end it."""
    indicator, found = run.hub.outbox.typing, conversations.live_row(run.view, naming.find_chats(run.view, chat))
    run.end_snapshot()
    run.audit["target"] = f"chat:{found.id}"
    if not run.grant.read:  # the answer names the chat
        run.hub.allowlist.require(found.members, by_name=False)
    if dry_run:
        if active:
            indicator.preview(run.grant, found)
        return Typing(found, "preview")
    if active:
        return Typing(found, "active", indicator.start(run.grant, found))
    indicator.stop(found)
    return Typing(found, "inactive")


@operation(needs="write", lane="write", tool=False, command=False)
def upload(
    run: Run,
    data: bytes | Iterable[bytes] = b"",
    filename: str = "",
    mime_type: str = "",
    *,
    dry_run: DryRun = False,
    size: Annotated[int, About("The length that the client announced", is_internal=True)] = 0,
) -> Upload:
    """Store a file for 7 days, to send it by its id. A dry run checks its name, type and size, and stores nothing."""
    uploads = run.hub.outbox.uploads
    checked = uploads.check(run.grant, filename, mime_type, len(data) if isinstance(data, bytes) else size)
    if dry_run:
        return checked
    run.audit["target"] = checked.id
    return uploads.store(run.grant, checked, [data] if isinstance(data, bytes) else data)
