"""Putting each waiting write before the owner, one at a time: in a dialog, or in the console if that cannot show it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from imessage_hub.core.errors import HubError
from imessage_hub.core.future import in_full
from imessage_hub.core.model import Handle
from imessage_hub.core.text import quoted, visible
from imessage_hub.macos import applescript, dialog
from imessage_hub.macos.system import run
from imessage_hub.outbox.approvals import Approvals, Proposal
from imessage_hub.outbox.policy import Policy

log = logging.getLogger(__name__)

_MOST_RECIPIENTS, _MOST_CHARACTERS, _MOST_LINES = 5, 900, 20
_PAGE_SECONDS = 60
"""After a request's page is opened, the next request waits this long, or until the owner decides."""
_WISHES = {
    "send": "send a message",
    "group_send": "write to a group",
    "group": "start a group",
    "reaction": "set a tapback",
    "edit": "edit a message",
    "unsend": "unsend a message",
    "read": "mark a conversation as read",
}


def dialog_words(proposal: Proposal, unlisted: list[Handle]) -> str | None:
    """None if a dialog cannot show it whole. No foreign text can begin a line, so none can pose as a recipient."""

    def quote(text: str) -> list[str]:
        return [f"│ {visible(line)}" for line in text.split("\n")]

    where = f" in {quoted(proposal.conversation)}" if proposal.is_group else ""
    lines = [f"{quoted(proposal.client)} asks to {_WISHES[proposal.action]}{where}.", ""]
    for person in proposal.recipients:
        name = f" {quoted(person.name)}" if person.name else ""
        lines.append(f"To {visible(person.key)}{name}{', NOT on the allowlist' * (person in unlisted)}")
    lines += ["Each gets it separately."] * proposal.is_separate
    lines += [f"By {visible(proposal.service)}."] * bool(proposal.service)
    lines += [f"At {in_full(proposal.due)}{', unless they write first' * proposal.unless_reply}."] * bool(proposal.due)
    if proposal.about:
        lines += ["", "In reply to:" if proposal.is_send else "The message:", *quote(proposal.about)]
    if proposal.text:
        lines += ["", "It becomes:" if proposal.action == "edit" else "From you:", *quote(proposal.text)]
    words = "\n".join(lines)
    is_too_long = len(words) > _MOST_CHARACTERS or len(lines) > _MOST_LINES
    return None if proposal.files or len(proposal.recipients) > _MOST_RECIPIENTS or is_too_long else words


class Asker:
    def __init__(self, approvals: Approvals, policy: Policy, link_to: Callable[[str], str]) -> None:
        """`link_to` gives an address that logs the owner in and opens a request's page."""
        self._approvals, self._policy, self._link_to = approvals, policy, link_to
        self._queue = SimpleQueue[str]()
        approvals.announce = self._queue.put
        threading.Thread(target=self._run, name="asker", daemon=True).start()

    def _run(self) -> None:
        while True:
            request_id = self._queue.get()
            try:
                with suppress(HubError):  # it was decided elsewhere, or its record says what went wrong
                    self._present(self._approvals.get(request_id))
            except Exception:
                log.exception("Asking the owner failed")

    def _present(self, proposal: Proposal) -> None:
        def is_waiting() -> bool:
            return any(one.id == proposal.id for one in self._approvals.waiting())

        mac, unlisted, answer = self._policy.mac, self._policy.allowlist.unlisted(proposal.recipients), None
        if self._policy.settings.approval_dialog:
            words = dialog_words(proposal, unlisted)
            answer = dialog.ask(mac, words, is_waiting) if words else "console"
        if answer == "send":
            self._approvals.approve(proposal.id, "once" if unlisted else None)
        elif answer == "refuse":
            self._approvals.refuse(proposal.id)
        elif answer == "console" and mac.opener:
            run(mac.opener, self._link_to(proposal.id), timeout=10)
            deadline = time.monotonic() + _PAGE_SECONDS * mac.patience
            while is_waiting() and time.monotonic() < deadline:
                time.sleep(0.25)
        elif is_waiting():  # macOS stores notifications, so this one names nobody and quotes nothing
            applescript.notify(mac, "imessage-hub", "A message waits for you. Run: imessage approve")
