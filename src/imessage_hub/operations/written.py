"""What a write did or would do, and how that is said."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, structs

from imessage_hub.core.future import in_full
from imessage_hub.core.model import Chat, Handle
from imessage_hub.core.request import SUCCESSES, Request, Status
from imessage_hub.core.text import quoted, visible
from imessage_hub.operations.operation import Run
from imessage_hub.outbox.plan import Plan
from imessage_hub.outbox.receipt import Receipt
from imessage_hub.outbox.uploads import PREFIX

_FROM_WORST = (
    "result_unknown",
    "failed",
    "refused",
    "cancelled",
    "queued",
    "sending",
    "accepted",
    "scheduled",
    *SUCCESSES,
    "preview",
)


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
    due: int = 0
    unless_reply: bool = False
    needs_approval: bool = False
    unlisted: Sequence[Handle] = ()
    """In a preview: those that the owner would have to admit, since they are not on the allowlist."""
    each: Sequence["Written"] = ()
    """For a message to several people separately: one result each. `status` is then the worst of them."""

    @classmethod
    def of_several(cls, each: Sequence["Written"]) -> "Written":
        worst = min(each, key=lambda one: _FROM_WORST.index(one.status))
        people = [person for one in each for person in one.recipients]
        unlisted = [person for one in each for person in one.unlisted]
        whole = structs.replace(worst, recipients=people, unlisted=unlisted, chat=None, warning=None, each=each)
        return structs.replace(whole, receipt=None, message_id=None, is_repeat=all(one.is_repeat for one in each))

    def take_over(self, now: "Written") -> None:
        """Copies the status and the receipt from a later reading of the same request."""
        is_applied = now.status == "sent" and now.receipt and not now.receipt.messages
        self.status = "applied" if is_applied else now.status
        self.receipt, self.message_id, self.driver = now.receipt, now.message_id, now.driver
        self.text = (now.receipt and now.receipt.corrected_text) or self.text

    @property
    def _when(self) -> str:
        return in_full(self.due) + ", unless they write first" * self.unless_reply

    @property
    def conditions(self) -> list[str]:
        """What a preview says besides who gets what."""
        unlisted = ", ".join(quoted(person.key) for person in self.unlisted)
        said = (
            self.each and "Each gets it separately; no group is made.",
            self.due and f"It would leave at {self._when}.",
            self.needs_approval and "The owner will be asked to approve it.",
            unlisted and f"Not on the allowlist, so the owner would have to admit them: {unlisted}.",
            self.warning,
            *(one.warning and f"{quoted(one.addressee)}: {one.warning}" for one in self.each),
        )
        return [sentence for sentence in said if isinstance(sentence, str) and sentence]

    @property
    def addressee(self) -> str:
        if self.chat and self.chat.is_group:
            return self.chat.title
        return ", ".join(f"{to.name} ({to.key})" if to.name else to.key for to in self.recipients)

    @property
    def is_error(self) -> bool:
        return self.status in ("failed", "refused", "result_unknown", "held_back")

    @property
    def ended_request(self) -> str | None:
        """The request's id, if this result is final or says that the send is scheduled."""
        has_ended = (
            self.receipt and self.receipt.correlation_status == "complete" and self.status in ("failed", *SUCCESSES)
        )
        return self.receipt.request_id if self.receipt and (has_ended or self.status == "scheduled") else None

    def in_words(self, typed: str | None, how_to_check: str, on_purpose: str) -> str:
        """How a send stands. Only one that this call made, and chat.db shows as sent, reads as a success."""
        words = self._each_in_words() if self.each else self._one_in_words(typed, how_to_check, on_purpose)
        receipt = (self.each[0] if self.each else self).receipt
        if receipt and receipt.is_corrected:
            into = f" to {quoted(receipt.corrected_text)}" if receipt.corrected_text else ""
            words += f" The owner changed the text{into}."
        return words

    def _one_in_words(self, typed: str | None, how_to_check: str, on_purpose: str) -> str:
        receipt = self.receipt
        assert receipt
        detail = receipt.detail
        if self.is_repeat:
            is_keyless = self.status == "held_back"
            why = "it repeats an earlier request" if is_keyless else "its idempotency key was used before"
            check = None if receipt.status in ("failed", "refused", *SUCCESSES) else how_to_check
            stands = " ".join(filter(None, (f"That request is {receipt.status}.", detail, receipt.approval_url, check)))
            return f"Held back: nothing new was sent, because {why}. {stands} For a second message, {on_purpose}."
        if self.status == "queued":
            return f"Not sent yet: it waits for the owner's approval at {receipt.approval_url}. {how_to_check}"
        if self.status == "scheduled":
            return f"Scheduled for {self._when}. Its schedule_id is {receipt.request_id}."
        if self.status == "refused":
            return f"Refused. {detail} Do not send it again unless they ask."
        if self.status == "cancelled":
            return f"It was cancelled. {detail}"
        if self.status == "failed":
            some_went = any(row.status in SUCCESSES for row in receipt.messages)
            what = "A part was sent, but another" if some_went else "The message"
            return f"{what} failed. {detail or 'Messages shows it as Not Delivered.'}"
        if self.status == "result_unknown":
            return f"The result is unknown. {detail or ''} {how_to_check}"
        if self.status not in SUCCESSES:
            return f"Messages accepted it, but has not confirmed it yet. {how_to_check}"
        identifier = (receipt.conversation_id or "").split(";", 2)[-1]
        to = visible(typed or self.addressee)
        return f"Message sent to '{to}' ({visible(identifier)}) via {self.driver} successfully!"

    def _each_in_words(self) -> str:
        lines = ["Held back: nothing new was sent. For a second message, give a new idempotency key."] * self.is_repeat
        for one in self.each:
            assert one.receipt
            stands = f"scheduled for {in_full(one.due)}" if one.status == "scheduled" else one.status
            stands += " by an earlier call" * one.is_repeat
            about = (one.receipt.detail, one.receipt.approval_url, f"(request_id {one.receipt.request_id})")
            lines.append(" ".join((f"{quoted(one.addressee)}: {stands}.", *filter(None, about))))
        if any(one.status == "failed" for one in self.each):
            lines.append("Repeating this call sends only those that failed.")
        return "\n".join(lines)


def planned(plan: Plan, status: Literal["preview", "queued", "applied", "unchanged"]) -> Written:
    files = [file.id if file.id.startswith(PREFIX) else file.path for file in plan.files]
    target = (plan.target.id, plan.target.guid) if plan.target else (None, None)
    written = Written(status, plan.recipients, plan.chat, plan.text, files, plan.service or None, *target)
    written.due, written.unless_reply = plan.due, plan.unless_reply
    return written


def recorded(run: Run, request: Request) -> Written:
    rows = [piece.row for piece in request.pieces if piece.message]
    written = Written(request.status, [Handle(key, key) for key in request.recipients], service=request.service)
    written.receipt, written.driver = run.hub.outbox.receipt(request), request.driver
    written.due, written.unless_reply = request.due, request.unless_reply
    written.message_id = max(rows, default=None)
    return written
