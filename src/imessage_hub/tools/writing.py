"""Tools that write. Each is one call into the outbox."""

import msgspec

from imessage_hub.core.errors import BadContent, HubError, ResultUnknown, UnknownMessage, Unsupported
from imessage_hub.core.model import TAPBACKS
from imessage_hub.core.text import visible
from imessage_hub.history import naming
from imessage_hub.outbox.changer import Changed, NoEditRoute
from imessage_hub.outbox.changes import Change, Edit, MarkRead, React, Unsend
from imessage_hub.outbox.plan import Draft, Plan
from imessage_hub.outbox.request import Request
from imessage_hub.outbox.uploads import PREFIX
from imessage_hub.tools import params, shapes
from imessage_hub.tools.tool import Call, Param, Reply, to_json, tool


@tool(
    "imessage_send_message",
    """Send a text or file as the owner. Preview with dry_run, show the user, then send with only its confirm_token.
    If the result is pending, queued or unknown, never send again: use imessage_get_send_status.""",
    Param("recipient", "string", "Whole contact name, phone, email, group name or chat:<chat_id>", "to"),
    Param("message", "string", "", "text", ""),
    Param("attachment", "string", "Local path"),
    Param("reply_to", "integer", "msg_id to answer in a thread", "replyTo", least=1),
    Param("participants", "array", "Instead of recipient: find or start a group"),
    params.DRY_RUN,
    Param("confirm_token", "string", "", "confirmToken"),
    Param("idempotency_key", "string", "Unique per message; makes a retry safe", "idempotencyKey"),
    lane="write",
)
def send_message(call: Call) -> Reply:
    args, outbox = call.args, call.hub.outbox
    call.audit["dry_run"] = bool(args["dry_run"])
    attached = (args["attachment"],) if args["attachment"] else ()
    is_upload = any(name.startswith(PREFIX) and "." not in name for name in attached)
    draft: Draft | str = args["confirm_token"] or Draft(
        to=args["recipient"],
        participants=None if args["participants"] is None else tuple(args["participants"]),
        text=args["message"],
        uploads=attached if is_upload else (),
        paths=() if is_upload else attached,
        reply_to=args["reply_to"],
    )
    if args["dry_run"]:
        plan, token = outbox.sender.preview(call.grant, draft)
        call.audit["target"] = ", ".join(recipient.key for recipient in plan.recipients)
        return Reply.json(_preview(plan, token))
    try:
        request, is_repeat = outbox.sender.send(call.grant, draft, args["idempotency_key"], catch_repeats=True)
    except ResultUnknown as error:
        request, is_repeat = outbox.ledger.poll(call.grant, error.request_id or ""), False
    if is_repeat:
        request = outbox.ledger.poll(call.grant, request.id)
    call.audit["target"] = ", ".join(request.recipients)
    sentence = _sentence(call, request)
    if is_repeat:
        sentence = f"This repeats an earlier request, so nothing new was sent. {sentence}"
    failed = request.status in ("failed", "result_unknown")
    return Reply(sentence, to_json(_receipt(call, request)), is_error=failed)


def _preview(plan: Plan, token: str) -> shapes.Json:
    newcomers = [
        {"chat_id": None, "display_name": plan.label, "handle": to.key, "service": plan.service, "name": to.label}
        for to in plan.recipients
    ]
    is_group = plan.chat is not None and plan.chat.is_group
    return {
        "status": "preview",
        "dry_run": True,
        "target_recipient": plan.label
        if is_group
        else ", ".join(f"{to.name} ({to.key})" if to.name else to.key for to in plan.recipients),
        "message_text": plan.text or None,
        "attachment": next((file.id if file.id.startswith(PREFIX) else file.path for file in plan.files), None),
        "participants": shapes.members_json([plan.chat]) if plan.chat else newcomers,
        "chat_id": plan.chat and plan.chat.id,
        "service": plan.service,
        "reply_to": plan.reply_to and {"msg_id": plan.reply_to.id},
        "confirm_token": token,
        "instructions": "Nothing was sent. To send exactly this, call again with the confirm_token within 10 minutes.",
    }


def _sentence(call: Call, request: Request) -> str:
    status, detail = request.status, request.detail or ""
    check = f"Do not send it again: check with imessage_get_send_status, request_id {request.id}."
    if status == "queued":
        return f"Not sent yet: it waits for the owner's approval at {call.hub.outbox.approvals.url(request)}. {check}"
    if status == "failed":
        some_went = any(piece.status in ("sent", "delivered", "read") for piece in request.pieces)
        what = "A part was sent, but another" if some_went else "The message"
        return f"{what} failed. {detail or 'Messages shows it as Not Delivered.'}"
    if status == "result_unknown":
        return f"The result is unknown. {detail} {check}"
    if not request.is_settled:
        return f"Messages accepted it, but has not confirmed it yet. {check}"
    identifier = (request.chat or "").split(";", 2)[-1]
    to = call.args["recipient"] if not call.args["confirm_token"] else None
    shown = visible(to or ", ".join(request.recipients))
    return f"Message sent to '{shown}' ({visible(identifier)}) via {request.driver} successfully!"


def _receipt(call: Call, request: Request) -> shapes.Json:
    rows = [piece.row for piece in request.pieces if piece.message]
    return {**msgspec.to_builtins(call.hub.outbox.receipt(request)), "msg_id": max(rows, default=None)}


@tool(
    "imessage_get_send_status",
    "How an earlier send stands now: queued, accepted, sent, delivered, read, failed or result_unknown.",
    Param("request_id", "string", "", "requestId id", required=True),
    lane="files",
)
def get_send_status(call: Call) -> Reply:
    request = call.hub.outbox.ledger.poll(call.grant, call.args["request_id"])
    call.audit["target"] = request.id
    return Reply.json(_receipt(call, request))


def _change(call: Call, change: Change) -> tuple[Changed, shapes.Json]:
    call.audit["dry_run"] = bool(call.args["dry_run"])
    changed = call.hub.outbox.changer.apply(call.grant, change, dry_run=bool(call.args["dry_run"]))
    message = changed.message
    call.audit["target"] = f"message:{message.id}" if message else f"chat:{changed.chat.id}"
    result: shapes.Json = {"success": changed.status in ("applied", "unchanged"), "status": changed.status}
    result |= {"chat_id": changed.chat.id, **({"msg_id": message.id, "message_guid": message.guid} if message else {})}
    if changed.request:
        result |= {"request_id": changed.request.id, "approval_url": call.hub.outbox.approvals.url(changed.request)}
    return changed, result


@tool(
    "imessage_edit_message",
    "Change the text of one of the owner's iMessages: up to 5 times, within 15 minutes.",
    params.MESSAGE,
    Param("new_text", "string", "", "newText text", required=True),
    params.DRY_RUN,
    lane="write",
)
def edit_message(call: Call) -> Reply:
    text = call.args["new_text"]
    try:
        changed, result = _change(call, Edit(call.args["message_id"], text))
    except NoEditRoute as error:
        message, chat = error.target, error.target.chat
        about = {
            "msg_id": message.id,
            "message_guid": message.guid,
            "chat": chat.identifier,
            "display_name": chat.display_name,
        }
        texts = {"original_text": message.text if call.grant.read else None, "suggested_text": text}
        advice = "Nothing was changed. Edit it by hand in Messages, or send the correction as a new message."
        return Reply.json(
            {
                "success": False,
                "bridge_available": False,
                **about,
                **texts,
                "error": error.message,
                "fallback_recommendation": advice,
            }
        )
    except (BadContent, UnknownMessage, Unsupported) as error:
        return _refusal(call, error)
    return Reply.json({**result, "new_text": text, "output": changed.status})


def _refusal(call: Call, error: HubError) -> Reply:
    call.audit["error_message"] = error.code
    return Reply(to_json({"error": error.message, "success": False}), is_error=True)


@tool(
    "imessage_react",
    "Set the owner's tapback on a message, or remove it with none.",
    params.MESSAGE,
    Param("reaction", "string", ", ".join((*TAPBACKS, "none")), "type tapback", required=True),
    params.DRY_RUN,
    lane="write",
)
def react(call: Call) -> Reply:
    word = call.args["reaction"].lower()
    tapback = {"none": None, "remove": None, "emphasis": "emphasize"}.get(word, word)
    return Reply.json({**_change(call, React(call.args["message_id"], tapback))[1], "reaction": tapback})


@tool(
    "imessage_unsend_message",
    "Take back one of the owner's iMessages, within 2 minutes of sending.",
    params.MESSAGE,
    params.DRY_RUN,
    lane="write",
)
def unsend_message(call: Call) -> Reply:
    return Reply.json(_change(call, Unsend(call.args["message_id"]))[1])


@tool("mark_read", "Marks a conversation, or each of a person's, as read.", params.CHAT, params.DRY_RUN, lane="write")
def mark_read(call: Call) -> Reply:
    with call.hub.archive.checking(call.grant) as view:
        chats = naming.find_chats(view, call.args["chat"])
    results = [_change(call, MarkRead(chat.guid))[1] for chat in chats]
    return Reply.json(next((result for result in results if result["status"] != "unchanged"), results[0]))
