"""Operations that write. Each hands one write to the outbox."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, BadContent, HubError, RateLimited, ResultUnknown
from imessage_hub.core.model import TAPBACKS, Chat, Handle
from imessage_hub.core.request import Request, Status
from imessage_hub.core.text import quoted, visible
from imessage_hub.history import conversations, meanings, naming
from imessage_hub.history.unread import unread_by_chat
from imessage_hub.operations.common import AnyChat, ChatName, DryRun, MessageId
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.draft import Draft
from imessage_hub.outbox.ledger import key_hash
from imessage_hub.outbox.plan import Plan
from imessage_hub.outbox.receipt import Receipt
from imessage_hub.outbox.uploads import PREFIX, Upload

_SENT = ("sent", "delivered", "read")
_REACTION_WORDS = {"none": None, "remove": None, "emphasis": "emphasize"}


class Written(Struct):
    """What a write did, or with `dry_run` what it would do."""

    status: Status | Literal["preview", "applied", "unchanged", "held_back"]
    """`held_back`: it looked like a retry, and `receipt` is that of the earlier request."""
    recipients: Sequence[Handle] = ()
    chat: Chat | None = None
    text: str = ""
    files: Sequence[str] = ()
    """Paths, and the ids of uploads."""
    service: str | None = None
    target_id: int | None = None
    """The message that it answers, reacts to or changes."""
    target_guid: str | None = None
    confirm_token: str | None = None
    receipt: Receipt | None = None
    message_id: int | None = None
    """The row that a send became."""
    driver: str | None = None
    is_repeat: bool = False
    """This is an earlier request, and the call sent nothing new."""
    warning: str | None = None
    """In a preview: that the same message went to the same people just before."""

    @property
    def addressee(self) -> str:
        if self.chat and self.chat.is_group:
            return self.chat.title
        return ", ".join(f"{to.name} ({to.key})" if to.name else to.key for to in self.recipients)

    @property
    def is_error(self) -> bool:
        return self.status in ("failed", "result_unknown", "held_back")

    @property
    def ended_request(self) -> str | None:
        """The id of a send whose end this tells."""
        has_ended = self.receipt and self.receipt.correlation_status == "complete" and self.status in ("failed", *_SENT)
        return self.receipt.request_id if self.receipt and has_ended else None

    def in_words(self, typed: str | None, how_to_check: str, on_purpose: str) -> str:
        """How a send stands. Only one that this call made, and chat.db shows as sent, reads as a success."""
        receipt = self.receipt
        assert receipt
        if self.is_repeat:
            why = (
                "it repeats an earlier request" if self.status == "held_back" else "its idempotency key was used before"
            )
            details = (
                receipt.detail,
                receipt.approval_url,
                None if receipt.status in ("failed", *_SENT) else how_to_check,
            )
            stands = " ".join(filter(None, (f"That request is {receipt.status}.", *details)))
            return f"Held back: nothing new was sent, because {why}. {stands} For a second message, {on_purpose}."
        detail = receipt.detail
        if self.status == "queued":
            return f"Not sent yet: it waits for the owner's approval at {receipt.approval_url}. {how_to_check}"
        if self.status == "failed":
            some_went = any(row.status in _SENT for row in receipt.messages)
            what = "A part was sent, but another" if some_went else "The message"
            return f"{what} failed. {detail or 'Messages shows it as Not Delivered.'}"
        if self.status == "result_unknown":
            return f"The result is unknown. {detail or ''} {how_to_check}"
        if self.status not in _SENT:
            return f"Messages accepted it, but has not confirmed it yet. {how_to_check}"
        identifier = (receipt.conversation_id or "").split(";", 2)[-1]
        to = visible(typed or self.addressee)
        return f"Message sent to '{to}' ({visible(identifier)}) via {self.driver} successfully!"


def _planned(plan: Plan, status: Literal["preview", "queued", "applied", "unchanged"]) -> Written:
    files = [file.id if file.id.startswith(PREFIX) else file.path for file in plan.files]
    target = (plan.target.id, plan.target.guid) if plan.target else (None, None)
    return Written(status, plan.recipients, plan.chat, plan.text, files, plan.service or None, *target)


def _recorded(run: Run, request: Request) -> Written:
    rows = [piece.row for piece in request.pieces if piece.message]
    written = Written(request.status, [Handle(key, key) for key in request.recipients], service=request.service)
    written.receipt, written.driver = run.hub.outbox.receipt(request), request.driver
    written.message_id = max(rows, default=None)
    return written


@operation(needs="write", lane="write", tool="send_message")
def send(
    run: Run,
    to: Annotated[str | None, About("Whole contact name, phone, email, group name or chat:ID")] = None,
    text: str = "",
    *,
    attachments: Annotated[Sequence[str | Path], About("Files on the Mac, by path", is_path=True)] = (),
    uploads: Annotated[Sequence[str], About("The ids of uploaded files")] = (),
    reply_to: Annotated[int | str | None, About("msg_id to answer in a thread", least=1)] = None,
    participants: Annotated[Sequence[str] | None, About("Instead of a recipient: find or start a group")] = None,
    dry_run: DryRun = False,
    confirm_token: Annotated[str | None, About("Sends what a dry run showed")] = None,
    idempotency_key: Annotated[str | None, About("Unique per message; makes a retry safe")] = None,
    conversation: Annotated[str | None, About("A chat's id, instead of a recipient", is_internal=True)] = None,
    may_be_one_name: Annotated[bool, About("The two may be a name without its quotes", is_internal=True)] = False,
    catch_repeats: Annotated[bool, About("Hold back a keyless repeat of an unfinished send", is_internal=True)] = True,
    refresh: Annotated[bool, About("Look at chat.db again after a repeat or a doubt", is_internal=True)] = True,
) -> Written:
    """Send a text or files as the owner."""
    if confirm_token and any((to, text, attachments, uploads, reply_to, participants, conversation)):
        raise BadContent(
            "A confirm_token sends what was previewed, so pass it alone. Nothing was sent.", "confirm_token"
        )
    if may_be_one_name and to and text and meanings.whole(run.view, f"{to} {text}"):
        raise BadContent(
            f"{quoted(f'{to} {text}')} is a name, so nothing was sent. Quote it, or give the text with -m."
        )
    run.end_snapshot()
    outbox, group = run.hub.outbox, None if participants is None else tuple(participants)
    draft = confirm_token or Draft(
        to, group, conversation, text, tuple(uploads), tuple(map(str, attachments)), reply_to
    )
    if dry_run:
        plan, token = outbox.pipeline.preview(run.grant, draft)
        written = _planned(plan, "preview")
        written.confirm_token = token
        if twin := outbox.pipeline.last_twin(run.grant, plan):
            when = f"{clock.local(twin.created):%H:%M}"
            written.warning = (
                f"You asked for the same message at {when}, and it is {twin.status}. This would be a second."
            )
    else:
        try:
            done = outbox.pipeline.submit(
                run.grant, draft, key=idempotency_key, request_id=run.request_id, catch_repeats=catch_repeats
            )
            assert done.request
            is_stale = done.is_repeat and refresh
            written = _recorded(run, outbox.ledger.poll(run.grant, done.request.id) if is_stale else done.request)
            written.is_repeat = done.is_repeat
            written.status = "held_back" if done.is_repeat and not key_hash(idempotency_key) else written.status
        except ResultUnknown as error:
            if not refresh:
                raise
            try:
                written = _recorded(run, outbox.ledger.poll(run.grant, error.request_id or ""))
            except HubError:
                raise error from None
    run.audit["target"] = ", ".join(recipient.key for recipient in written.recipients)
    if written.is_error:
        run.audit["status"] = "error"
    return written


@operation(needs="nothing", lane="files", tool="get_send_status")
def status(
    run: Run,
    request_id: str,
    *,
    heard: Annotated[bool | None, About("Only record whether its caller heard its end", is_internal=True)] = None,
) -> Written:
    """How an earlier send stands now: queued, accepted, sent, delivered, read, failed or result_unknown."""
    ledger = run.hub.outbox.ledger
    if heard is not None:
        return _recorded(run, ledger.mark_heard(run.grant, request_id, is_heard=heard))
    request = ledger.poll(run.grant, request_id)
    run.audit["target"] = request.id
    return _recorded(run, request)


def _change(run: Run, change: Change, *, dry_run: bool, request_id: str | None) -> Written:
    outbox = run.hub.outbox
    if dry_run:
        plan, request = outbox.pipeline.preview(run.grant, change)[0], None
    else:
        # Only a change that waits for approval can be asked for twice before it shows.
        done = outbox.pipeline.submit(run.grant, change, request_id=request_id, catch_repeats=run.grant.send == "ask")
        assert done.plan
        plan, request = done.plan, done.request
    waits = request is not None and request.phase != "applied"
    written = _planned(
        plan, "unchanged" if plan.is_done else "preview" if dry_run else "queued" if waits else "applied"
    )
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
    tapback = _REACTION_WORDS.get(reaction.lower(), reaction.lower())
    written = _change(run, React(message_id, tapback), dry_run=dry_run, request_id=run.request_id)
    written.text = tapback or ""
    return written


@operation(needs="write", lane="write", tool="edit_message")
def edit(run: Run, message_id: MessageId, text: str, *, dry_run: DryRun = False) -> Written:
    """Change the text of one of the owner's iMessages: up to 5 times, within 15 minutes."""
    return _change(run, Edit(message_id, text), dry_run=dry_run, request_id=run.request_id)


@operation(needs="write", lane="write", tool="unsend_message")
def unsend(run: Run, message_id: MessageId, *, dry_run: DryRun = False) -> Written:
    """Take back one of the owner's iMessages, within 2 minutes of sending."""
    return _change(run, Unsend(message_id), dry_run=dry_run, request_id=run.request_id)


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
    for found in chats if not all and len(chats) > 1 else ():  # a refusal must come before the first is marked
        run.hub.outbox.pipeline.preview(run.grant, MarkRead(found.guid))
    marked = Marked([], [])
    for number, found in enumerate(chats):
        run.progress(number, len(chats))
        try:
            request_id = run.request_id if len(chats) == 1 else None
            marked.chats.append(_change(run, MarkRead(found.guid), dry_run=dry_run, request_id=request_id))
        except HubError as error:
            if not all:
                raise
            is_capped = isinstance(error, RateLimited)
            marked.left_unread += [
                LeftUnread(left, error.message) for left in (chats[number:] if is_capped else [found])
            ]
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
    size: Annotated[int, About("What the sender says will come", is_internal=True)] = 0,
) -> Upload:
    """Store a file for 7 days, to send it by its id. A dry run checks its name, type and size, and stores nothing."""
    uploads = run.hub.outbox.uploads
    checked = uploads.check(run.grant, filename, mime_type, len(data) if isinstance(data, bytes) else size)
    if dry_run:
        return checked
    run.audit["target"] = checked.id
    return uploads.store(run.grant, checked, [data] if isinstance(data, bytes) else data)
