"""The page on which the owner decides a write."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.console.section import Handler, Section, go_to
from imessage_hub.console.session import Form
from imessage_hub.core.errors import HubError
from imessage_hub.core.grant import OWNER
from imessage_hub.formats import wording
from imessage_hub.operations import owner


class Approving(Section):
    def handlers(self) -> dict[str, Handler]:
        return {"GET /approvals/{id}": self._approval, "POST /approvals/{id}": self._decide}

    def _approval(self, request: Request, _: Form) -> Response:
        outbox, request_id = self._hub.outbox, request.path_params["id"]
        with suppress(HubError):
            proposal = outbox.approvals.get(request_id)
            unlisted = self._hub.allowlist.unlisted(proposal.recipients)
            return self._sessions.page(
                request, "approval.html", proposal=proposal, unlisted=unlisted, size=wording.size_words
            )
        found = outbox.ledger.poll(OWNER, request_id)
        title = "Done" if found.phase == "applied" else found.status.replace("_", " ").capitalize()
        return self._sessions.page(
            request, "notice.html", title=title, text=found.detail or f"To {', '.join(found.recipients)}."
        )

    def _decide(self, request: Request, form: Form) -> Response:
        request_id, decision = request.path_params["id"], form["decision"]
        if decision in ("approve", "once", "always"):
            self._invoke(owner.approve, request_id=request_id, admit=None if decision == "approve" else decision)
        else:
            self._invoke(owner.refuse, request_id=request_id)
        return go_to(f"/approvals/{request_id}", request.scope["login_key"])
