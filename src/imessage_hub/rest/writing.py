"""The routes that write. One that waits for approval answers 202 with a receipt, and a dry run 200 with a preview."""

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, Unsupported
from imessage_hub.core.model import TAPBACKS
from imessage_hub.operations import schedules, writing
from imessage_hub.operations.parameter import About, Parameter
from imessage_hub.operations.written import Written
from imessage_hub.outbox.receipt import Receipt
from imessage_hub.rest import bodies, outcomes, render
from imessage_hub.rest.endpoint import Exchange, checked_id, endpoint

_REACTIONS = [name.replace("emphasize", "emphasis") for name in TAPBACKS]
_KEY = About("One for each logical send. A repeat returns the stored receipt and sends nothing", example="order-1042")
_CHANGE_ERRORS = [409, 501, 502]
"""The statuses with which a change can fail, besides those of every write."""
_REACTION_ANSWERS = {200: outcomes.ReactionChanged, 202: Receipt}
_MESSAGE_ANSWERS = {200: outcomes.MessageChanged, 202: Receipt}
_CONVERSATION_ANSWERS = {200: outcomes.ConversationChanged, 202: Receipt}


@endpoint(
    "POST /messages",
    writing.send,
    {202: Receipt, 200: outcomes.Preview, 207: outcomes.Receipts},
    takes=bodies.Send,
    headers=[Parameter("key", "Idempotency-Key", str, about=_KEY)],
    errors=[404, 409, 501, 502],
)
def send(exchange: Exchange) -> Receipt | outcomes.Receipts | outcomes.Preview:
    """Send a text, uploaded files or a reply, or start a group. Poll the receipt until it is complete."""
    body: bodies.Send = exchange.body
    conversation = str(body.conversation_id or "")
    if body.to and body.reply_to and not (conversation or body.participants):
        raise Unsupported("A reply needs conversation_id instead of to.")
    try:
        key = exchange.request.headers.get("idempotency-key", "").encode("latin-1").decode()
    except UnicodeError:
        raise BadContent("An idempotency key must be UTF-8.", "Idempotency-Key") from None
    written = exchange.invoke(
        writing.send,
        to=body.to,
        participants=body.participants,
        conversation=conversation and checked_id(conversation, "conversation_id"),
        text=body.text,
        uploads=[checked_id(item.media_id, "media") for item in body.media or ()],
        reply_to=body.reply_to and checked_id(str(body.reply_to.message_id), "reply_to.message_id"),
        forward=body.forward and checked_id(str(body.forward.message_id), "forward.message_id"),
        to_each=body.to_each,
        schedule_at=body.schedule_at,
        unless_reply=body.unless_reply,
        confirm_token=body.confirm_token,
        idempotency_key=key,
        # The replaced server sends each request that has no key, and replays a receipt as it was stored.
        catch_repeats=False,
        refresh=False,
    )
    if receipts := [
        outcomes.ReceiptFor(one.recipients[0].key, one.is_repeat, one.receipt) for one in written.each if one.receipt
    ]:
        return outcomes.Receipts(written.status, receipts)
    return written.receipt or render.preview(written)


@endpoint("DELETE /schedules/{id}", schedules.cancel_schedule, schedules.Scheduled, errors=[409, 501])
def cancel_schedule(exchange: Exchange) -> schedules.Scheduled:
    return exchange.invoke(schedules.cancel_schedule)


@endpoint("GET /requests/{id}", writing.status, Receipt, errors=[503])
def get_request(exchange: Exchange) -> Receipt | None:
    """How a request stands now. Never sends."""
    return exchange.invoke(writing.status).receipt


def _status(written: Written) -> outcomes.Change:
    return "preview" if written.status == "preview" else "unchanged" if written.status == "unchanged" else "applied"


def _reaction(exchange: Exchange, name: str | None) -> Receipt | outcomes.ReactionChanged:
    done = exchange.invoke(writing.react, reaction=name or "none")
    return done.receipt or outcomes.ReactionChanged(exchange.request_id, _status(done), done.target_guid or "", name)


@endpoint("PUT /messages/{id}/reaction", writing.react, _REACTION_ANSWERS, takes=bodies.SetReaction, errors=[409, 502])
def set_reaction(exchange: Exchange) -> object:
    """Set the owner's tapback."""
    meant = (writing.tapback_meant(exchange.body.reaction) or "").replace("emphasize", "emphasis")
    if meant not in _REACTIONS:
        raise BadContent(f"reaction must be one of {', '.join(_REACTIONS)}.", "reaction")
    return _reaction(exchange, meant)


@endpoint("DELETE /messages/{id}/reaction", writing.react, _REACTION_ANSWERS, errors=_CHANGE_ERRORS)
def clear_reaction(exchange: Exchange) -> object:
    """Remove the owner's tapback."""
    return _reaction(exchange, None)


def _message(exchange: Exchange, done: Written) -> Receipt | outcomes.MessageChanged:
    guid, text = done.target_guid or "", done.text or None
    return done.receipt or outcomes.MessageChanged(exchange.request_id, _status(done), guid, text)


@endpoint("PATCH /messages/{id}", writing.edit, _MESSAGE_ANSWERS, takes=bodies.SetText, errors=_CHANGE_ERRORS)
def edit(exchange: Exchange) -> object:
    if not exchange.body.text.strip():
        raise BadContent("Give the new text. To take a message back, unsend it.", "text")
    return _message(exchange, exchange.invoke(writing.edit, text=exchange.body.text))


@endpoint("POST /messages/{id}/unsend", writing.unsend, _MESSAGE_ANSWERS, errors=_CHANGE_ERRORS)
def unsend(exchange: Exchange) -> object:
    return _message(exchange, exchange.invoke(writing.unsend))


def _conversation(exchange: Exchange, done: Written) -> Receipt | outcomes.ConversationChanged:
    guid = done.chat.guid if done.chat else ""
    return done.receipt or outcomes.ConversationChanged(exchange.request_id, guid, _status(done))


@endpoint("PUT /conversations/read", writing.mark_read, outcomes.AllRead)
def mark_all_read(exchange: Exchange) -> outcomes.AllRead:
    """Mark every unread conversation as read. Those that could not be are listed with the reason."""
    marked = exchange.invoke(writing.mark_read, all=True)
    answers = [_conversation(exchange, done) for done in marked.chats]
    return outcomes.AllRead(
        [answer for answer in answers if not isinstance(answer, Receipt)],
        [answer for answer in answers if isinstance(answer, Receipt)],
        [outcomes.LeftUnread(left.chat.guid, left.reason) for left in marked.left_unread],
    )


@endpoint("PUT /conversations/{id}/read", writing.mark_read, _CONVERSATION_ANSWERS, errors=[409, 502])
def mark_read(exchange: Exchange) -> object:
    """Mark a conversation as read. The other side may get a read receipt."""
    return _conversation(exchange, exchange.invoke(writing.mark_read).chats[0])


def _typing(exchange: Exchange, *, active: bool) -> outcomes.ConversationChanged:
    found = exchange.invoke(writing.typing, active=active)
    return outcomes.ConversationChanged(
        exchange.request_id, found.chat.guid, found.status, clock.utc_iso(found.expires)
    )


@endpoint("PUT /conversations/{id}/typing", writing.typing, outcomes.ConversationChanged, errors=_CHANGE_ERRORS)
def start_typing(exchange: Exchange) -> outcomes.ConversationChanged:
    """Show the typing indicator for 5 seconds, or renew it."""
    return _typing(exchange, active=True)


@endpoint("DELETE /conversations/{id}/typing", writing.typing, outcomes.ConversationChanged, errors=[502])
def stop_typing(exchange: Exchange) -> outcomes.ConversationChanged:
    """End the typing indicator."""
    return _typing(exchange, active=False)
