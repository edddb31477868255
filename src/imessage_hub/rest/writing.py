"""The routes that write. Each is one call into the outbox."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, Unsupported
from imessage_hub.core.model import TAPBACKS
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.plan import Draft
from imessage_hub.outbox.receipt import Receipt
from imessage_hub.rest import shapes
from imessage_hub.rest.routing import Call, Query, checked_id, endpoint, json_response

_REACTIONS = {name.replace("emphasize", "emphasis"): name for name in TAPBACKS}


@endpoint(
    "POST /messages",
    Receipt,
    status=202,
    takes=shapes.Send,
    headers=(
        Query("Idempotency-Key", "One for each logical send. A repeat returns the stored receipt and sends nothing."),
    ),
)
def send(call: Call) -> Receipt:
    """Send a text, uploaded files or a reply, or start a group. Poll the receipt until it is complete."""
    body, outbox = call.body(shapes.Send), call.hub.outbox
    draft = Draft(
        body.to,
        None if body.participants is None else tuple(body.participants),
        None if body.conversation_id is None else checked_id(body.conversation_id, "conversation_id"),
        body.text or "",
        tuple(checked_id(item.media_id, "media") for item in body.media or ()),
        reply_to=checked_id(body.reply_to.message_id, "reply_to.message_id") if body.reply_to else None,
    )
    draft.check_shape()
    if body.to and body.reply_to:
        raise Unsupported("A reply needs conversation_id instead of to.")
    key = call.request.headers.get("idempotency-key", "").encode("latin-1").decode(errors="surrogateescape")
    request, _ = outbox.sender.send(call.grant, draft, key, request_id=call.request_id)
    call.audit["target"] = ", ".join(request.recipients)
    return outbox.receipt(request)


@endpoint("GET /requests/{id}", Receipt, lane="files")
def get_request(call: Call) -> Receipt:
    """How a request stands now. Never sends."""
    return call.hub.outbox.receipt(call.hub.outbox.ledger.poll(call.grant, call.id))


def _change(call: Call, change: Change, shape: Callable[[Any], object]) -> object | Response:
    """A write that waits for approval answers 202 with a receipt."""
    changed = call.hub.outbox.changer.apply(call.grant, change, request_id=call.request_id)
    call.audit["target"] = f"message:{changed.message.id}" if changed.message else f"chat:{changed.chat.id}"
    return json_response(call.hub.outbox.receipt(changed.request), 202) if changed.request else shape(changed.status)


@endpoint("PUT /messages/{id}/reaction", shapes.ReactionChanged, takes=shapes.SetReaction)
def set_reaction(call: Call) -> object:
    """Set the owner's tapback."""
    name = call.body(shapes.SetReaction).reaction
    if name not in _REACTIONS:
        raise BadContent(f"reaction must be one of {', '.join(_REACTIONS)}.", "reaction")
    return _change(
        call,
        React(call.id, _REACTIONS[name]),
        lambda status: shapes.ReactionChanged(call.request_id, status, call.id, name),
    )


@endpoint("DELETE /messages/{id}/reaction", shapes.ReactionChanged)
def clear_reaction(call: Call) -> object:
    """Remove the owner's tapback."""
    return _change(
        call, React(call.id, None), lambda status: shapes.ReactionChanged(call.request_id, status, call.id, None)
    )


@endpoint("PATCH /messages/{id}", shapes.MessageChanged, takes=shapes.SetText)
def edit(call: Call) -> object:
    """Edit one of the owner's iMessages: up to 5 times, within 15 minutes."""
    change = Edit(call.id, call.body(shapes.SetText).text)
    return _change(call, change, lambda status: shapes.MessageChanged(call.request_id, status, call.id, change.wording))


@endpoint("POST /messages/{id}/unsend", shapes.MessageChanged)
def unsend(call: Call) -> object:
    """Take back one of the owner's iMessages, within 2 minutes."""
    return _change(call, Unsend(call.id), lambda status: shapes.MessageChanged(call.request_id, status, call.id))


@endpoint("PUT /conversations/{id}/read", shapes.ConversationChanged)
def mark_read(call: Call) -> object:
    """Mark a conversation as read."""
    return _change(call, MarkRead(call.id), lambda status: shapes.ConversationChanged(call.request_id, call.id, status))


@endpoint("PUT /conversations/{id}/typing", shapes.ConversationChanged)
def start_typing(call: Call) -> shapes.ConversationChanged:
    """Show the typing indicator for 5 seconds, or renew it."""
    expires = call.hub.outbox.typing.start(call.grant, call.id)
    return shapes.ConversationChanged(call.request_id, call.id, "active", clock.utc_iso(expires))


@endpoint("DELETE /conversations/{id}/typing", shapes.ConversationChanged)
def stop_typing(call: Call) -> shapes.ConversationChanged:
    """End the typing indicator."""
    call.hub.outbox.typing.stop(call.grant, call.id)
    return shapes.ConversationChanged(call.request_id, call.id, "inactive")
