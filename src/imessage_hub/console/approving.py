"""The page on which the owner decides a write, and then sees how it ended."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from imessage_hub.console.files import INERT, copy_of
from imessage_hub.console.section import Handler, go_to
from imessage_hub.console.session import Form
from imessage_hub.console.viewing import Viewing
from imessage_hub.core.errors import BadContent, DisallowedRecipient, HubError, NotFound, UnknownRequest
from imessage_hub.core.future import in_full
from imessage_hub.core.model import Message
from imessage_hub.formats import html, wording
from imessage_hub.history.content import PICTURE_BYTES
from imessage_hub.macos import converters
from imessage_hub.operations import owner, reading
from imessage_hub.outbox.approvals import Proposal

_LINES_BEFORE = 5
_OUTCOMES = {
    "queued": "Sending",
    "accepted": "Sending",
    "result_unknown": "It may have been sent",
    "failed": "Not sent",
}


class Approving(Viewing):
    def handlers(self) -> dict[str, Handler]:
        return {
            "GET /approvals/{id}": self._approval,
            "POST /approvals/{id}": self._decide,
            "GET /approvals/{id}/files/{number:int}": self._file,
        }

    def _approval(self, request: Request, form: Form, problem: str | None = None) -> Response:
        try:
            proposal = self._hub.outbox.approvals.get(request.path_params["id"])
        except UnknownRequest:
            return self._outcome(request)
        copies = partial(copy_of, login_key=request.scope["login_key"])
        return self._sessions.page(
            request,
            "approval.html",
            422 if problem else 200,
            proposal=proposal,
            unlisted=self._hub.allowlist.unlisted(proposal.recipients),
            conversation=Markup(html.conversation(self._leading_up_to(proposal), copies, focus=proposal.target_id)),
            typed=form["text"] if problem else proposal.text,
            problem=problem,
            size=wording.size_words,
            in_full=in_full,
            tapback=wording.TAPBACKS.get,
        )

    def _leading_up_to(self, proposal: Proposal) -> list[Message]:
        """A reply's thread, the message that changes, or the conversation's end."""
        with suppress(HubError):  # the owner can still decide without the earlier messages
            if proposal.target_id:
                found = self._invoke(
                    reading.context, message_id=proposal.target_id, before=2, after=0, limit=_LINES_BEFORE
                )
                rows = [found.message, *found.thread] if proposal.is_send else [*found.before, found.message]
                return sorted({row.id: row for row in rows}.values(), key=lambda row: row.position)
            if proposal.chat_id and not proposal.is_separate:
                return self._read(reading.recent, chat=f"chat:{proposal.chat_id}", limit=_LINES_BEFORE).items
        return []

    def _outcome(self, request: Request) -> Response:
        outbox, contacts = self._hub.outbox, self._hub.archive.address_book.current()
        ended = outbox.ledger.of_proposal(request.path_params["id"])
        words = [
            "Done" if one.phase == "applied" else _OUTCOMES.get(one.status, one.status.capitalize()) for one in ended
        ]
        return self._sessions.page(
            request,
            "outcome.html",
            title=", ".join(dict.fromkeys(words)),
            ended=[(one, outbox.receipt(one), said) for one, said in zip(ended, words, strict=True)],
            name_of=lambda key: contacts.name_of(key) or key,
            in_full=in_full,
        )

    def _decide(self, request: Request, form: Form) -> Response:
        request_id, decision = request.path_params["id"], form["decision"]
        try:
            if decision in ("approve", "once", "always"):
                admit, text = None if decision == "approve" else decision, form.get("text")
                if text is not None and not text.strip():
                    raise BadContent("The text is empty. To send nothing, refuse it.")
                self._invoke(owner.approve, request_id=request_id, admit=admit, text=text)
            else:
                self._invoke(owner.refuse, request_id=request_id)
        except UnknownRequest:
            pass  # it was decided already, by an earlier click or on another device
        except (BadContent, DisallowedRecipient) as error:
            return self._approval(request, form, error.message)
        return go_to(f"/approvals/{request_id}", request.scope["login_key"])

    def _file(self, request: Request, form: Form) -> Response:
        files, number = self._hub.outbox.approvals.get(request.path_params["id"]).files, request.path_params["number"]
        if number >= len(files) or not Path(files[number].path).is_file():
            raise NotFound("This request has no such file.")
        file = files[number]
        if form["preview"]:
            data, mime_type = converters.small_picture(self._hub.mac, Path(file.path), PICTURE_BYTES)
            return Response(data, media_type=mime_type, headers=INERT)
        return FileResponse(file.path, headers=INERT, media_type="application/octet-stream", filename=file.name)
