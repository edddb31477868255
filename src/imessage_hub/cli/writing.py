"""Commands that write."""

from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from imessage_hub.cli.context import ChatName, DryRun, Json, MessageId, call, data, print_json
from imessage_hub.core.errors import HubError
from imessage_hub.core.text import quoted, visible
from imessage_hub.tools import writing
from imessage_hub.tools.tool import Reply


def send(
    to: Annotated[str | None, Parameter(help="A whole name, an address, a group's name or chat:ID.")] = None,
    /,
    *,
    message: Annotated[str, Parameter(alias="-m", allow_leading_hyphen=True)] = "",
    attachment: Annotated[Path | None, Parameter(alias="-a")] = None,
    reply_to: MessageId | None = None,
    participant: Annotated[
        list[str] | None, Parameter(help="Instead of TO, two or more times: find or start a group.")
    ] = None,
    idempotency_key: Annotated[str | None, Parameter(help="Running it again with the same key sends nothing.")] = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Send a text or a file."""
    path = attachment and str(attachment.expanduser().absolute())
    options = {
        "reply_to": reply_to,
        "participants": participant,
        "idempotency_key": idempotency_key,
        "dry_run": dry_run,
    }
    reply = call(writing.send_message, recipient=to, message=message, attachment=path, **options)
    if dry_run:
        # The token would die with this process.
        preview = {key: value for key, value in data(reply).items() if key not in ("confirm_token", "instructions")}
        content = " and ".join(quoted(preview[key]) for key in ("message_text", "attachment") if preview[key])
        if json:
            print_json(preview)
        else:
            print(f"Would send {content} to {visible(preview['target_recipient'])} by {visible(preview['service'])}.")
        return
    sentence = reply.text.replace("imessage_get_send_status, request_id", "imessage status")
    if json:
        print_json(msgspec.json.decode(reply.note or ""))
    if reply.is_error:
        raise HubError(sentence)
    if not json:
        print(sentence)


def status(request_id: str, /, *, json: Json = False) -> None:
    """How an earlier send stands now."""
    reply = call(writing.get_send_status, request_id=request_id)
    if json:
        print_json(reply)
    else:
        print(f"{data(reply)['status']}. {data(reply).get('detail', '')}".strip())


def _report(reply: Reply, done: str, *, json: bool) -> None:
    result = data(reply)
    if json:
        print_json(reply)
    if "error" in result:
        raise HubError(result["error"])
    if not json:
        print(
            {"applied": done, "unchanged": "It is that way already.", "preview": "It would work. Nothing was changed."}[
                result["status"]
            ]
        )


def edit(
    message_id: MessageId,
    /,
    *,
    text: Annotated[str, Parameter(alias="-t", allow_leading_hyphen=True)],
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Edit one of your iMessages, within 15 minutes."""
    _report(call(writing.edit_message, message_id=message_id, new_text=text, dry_run=dry_run), "Edited.", json=json)


def unsend(message_id: MessageId, /, *, dry_run: DryRun = False, json: Json = False) -> None:
    """Take back one of your iMessages, within 2 minutes."""
    _report(call(writing.unsend_message, message_id=message_id, dry_run=dry_run), "Unsent.", json=json)


def react(
    message_id: MessageId,
    reaction: Annotated[
        str, Parameter(help="love, like, dislike, laugh, emphasize, question, or none to remove yours.")
    ],
    /,
    *,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Set or remove your tapback."""
    _report(call(writing.react, message_id=message_id, reaction=reaction, dry_run=dry_run), "Done.", json=json)


def mark_read(chat: ChatName, /, *, dry_run: DryRun = False, json: Json = False) -> None:
    """Mark a conversation as read."""
    _report(call(writing.mark_read, chat=chat, dry_run=dry_run), "Marked as read.", json=json)
