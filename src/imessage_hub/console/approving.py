"""The page on which the owner decides a write, and then sees how it ended."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from markupsafe import Markup
from starlette.responses import FileResponse, Response

from imessage_hub.console.files import copy_of
from imessage_hub.console.visit import Visit, go_to
from imessage_hub.core.errors import BadContent, DisallowedRecipient, HubError, NotFound, UnknownRequest
from imessage_hub.core.future import in_full
from imessage_hub.core.model import Message
from imessage_hub.formats import html, wording
from imessage_hub.history.content import PICTURE_BYTES
from imessage_hub.macos import converters
from imessage_hub.operations import owner, reading
from imessage_hub.outbox.approvals import Proposal
from imessage_hub.rest.responses import INERT

_LINES_BEFORE = 5
_OUTCOMES = {
    "queued": "Sending",
    "accepted": "Sending",
    "result_unknown": "It may have been sent",
    "failed": "Not sent",
}


def approval(visit: Visit, problem: str | None = None) -> Response:
    try:
        proposal = visit.hub.outbox.approvals.get(visit.request.path_params["id"])
    except UnknownRequest:
        return _outcome(visit)
    copies = partial(copy_of, login_key=visit.login_key)
    return visit.sessions.page(
        visit.request,
        "approval.html",
        422 if problem else 200,
        proposal=proposal,
        unlisted=visit.hub.allowlist.unlisted(proposal.recipients),
        conversation=Markup(html.conversation(_leading_up_to(visit, proposal), copies, focus=proposal.target_id)),
        typed=visit.form["text"] if problem else proposal.text,
        problem=problem,
        size=wording.size_words,
        in_full=in_full,
        tapback=wording.TAPBACKS.get,
    )


def _leading_up_to(visit: Visit, proposal: Proposal) -> list[Message]:
    """A reply's thread, the message that changes, or the conversation's end."""
    with suppress(HubError):  # the owner can still decide without the earlier messages
        if proposal.target_id:
            found = visit.invoke(reading.context, message_id=proposal.target_id, before=2, after=0, limit=_LINES_BEFORE)
            rows = [found.message, *found.thread] if proposal.is_send else [*found.before, found.message]
            return sorted({row.id: row for row in rows}.values(), key=lambda row: row.position)
        if proposal.chat_id and not proposal.is_separate:
            return visit.read(reading.recent, chat=f"chat:{proposal.chat_id}", limit=_LINES_BEFORE).items
    return []


def _outcome(visit: Visit) -> Response:
    outbox, contacts = visit.hub.outbox, visit.hub.archive.address_book.current()
    ended = outbox.ledger.of_proposal(visit.request.path_params["id"])
    words = ["Done" if one.phase == "applied" else _OUTCOMES.get(one.status, one.status.capitalize()) for one in ended]
    return visit.page(
        "outcome.html",
        title=", ".join(dict.fromkeys(words)),
        ended=[(one, outbox.receipt(one), said) for one, said in zip(ended, words, strict=True)],
        name_of=lambda key: contacts.name_of(key) or key,
        in_full=in_full,
    )


def decide(visit: Visit) -> Response:
    request_id, decision = visit.request.path_params["id"], visit.form["decision"]
    try:
        if decision in ("approve", "once", "always"):
            admit, text = None if decision == "approve" else decision, visit.form.get("text")
            if text is not None and not text.strip():
                raise BadContent("The text is empty. To send nothing, refuse it.")
            visit.invoke(owner.approve, request_id=request_id, admit=admit, text=text)
        else:
            visit.invoke(owner.refuse, request_id=request_id)
    except UnknownRequest:
        pass  # it was decided already, by an earlier click or on another device
    except (BadContent, DisallowedRecipient) as error:
        return approval(visit, error.message)
    return go_to(f"/approvals/{request_id}", visit.login_key)


def attached_file(visit: Visit) -> Response:
    request_id, number = visit.request.path_params["id"], visit.request.path_params["number"]
    files = visit.hub.outbox.approvals.get(request_id).files
    if number >= len(files) or not Path(files[number].path).is_file():
        raise NotFound("This request has no such file.")
    file = files[number]
    if visit.form["preview"]:
        data, mime_type = converters.small_picture(visit.hub.mac, Path(file.path), PICTURE_BYTES)
        return Response(data, media_type=mime_type, headers=INERT)
    return FileResponse(file.path, headers=INERT, media_type="application/octet-stream", filename=file.name)
