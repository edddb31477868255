"""A write as the caller asked for it (Write), and as it will happen once every check has passed (Plan)."""

import re
from collections.abc import Sequence
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from imessage_hub.core.errors import BadContent, Conflict, HubError
from imessage_hub.core.grant import Grant
from imessage_hub.core.model import Chat, Handle, Message
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.people import addresses_with
from imessage_hub.outbox.files import File
from imessage_hub.outbox.policy import Approval, Policy
from imessage_hub.outbox.uploads import Uploads

MAX_TEXT = 20_000

Action = Literal["send", "group_send", "group", "reaction", "edit", "unsend", "read", "typing"]
SENDS = ("send", "group_send", "group")
Route = Literal["chat", "address", "window", "bridge"]
"""A script writes to a chat or to an address; all else goes through Messages' window, or imsg's bridge."""


class Write(Protocol):
    def plan(self, checks: "Checks") -> "Plan":
        """Runs every check, and touches nothing."""


class Plan(Struct):
    write: Write
    """The write with its names replaced by addresses and GUIDs, so that it cannot later mean someone else."""
    action: Action
    chat: Chat | None
    recipients: tuple[Handle, ...]
    target: Message | None = None
    """The message that it answers, reacts to or changes."""
    text: str = ""
    is_done: bool = False
    """chat.db shows this already."""
    route: Route = "window"
    files: list[File] = []
    account: str = ""
    """The account that the owner chose to send from, if any."""
    service: str = ""
    is_first_contact: bool = False
    due: int = 0
    unless_reply: bool = False

    @property
    def is_send(self) -> bool:
        return self.action in SENDS

    @property
    def label(self) -> str:
        if self.chat and self.chat.is_group:
            return self.chat.title
        return ", ".join(recipient.label for recipient in self.recipients)

    def signature(self) -> bytes:
        """Who gets what."""
        keys = sorted(recipient.key for recipient in self.recipients)
        contents = [(file.name, file.digest) for file in self.files]
        change = () if self.is_send else (self.action, self.chat and self.chat.guid)
        return msgspec.msgpack.encode([keys, self.text, contents, self.target and self.target.guid, *change])


class Checks(Struct):
    """What a write is planned against."""

    view: View
    policy: Policy
    uploads: Uploads
    approval: Approval | None
    is_first: bool
    """False when a write is planned again after a wait. A recent answer about Accessibility is then enough."""

    def require_allowed(self, recipients: Sequence[Handle]) -> None:
        """A write that is yet to be approved may name anyone, because the owner will see each recipient."""
        grant = self.view.grant
        if self.approval:
            recipients = [person for person in recipients if person.key not in self.approval.admitted]
        if self.approval or grant.send != "ask":
            self.policy.allowlist.require(recipients, by_name=grant.read)

    def require_accessibility(self, refusal: type[HubError]) -> None:
        self.policy.require_accessibility(refusal, fresh=self.is_first)


class Planner:
    def __init__(self, archive: Archive, policy: Policy, uploads: Uploads) -> None:
        self._archive = archive
        self._policy = policy
        self._uploads = uploads

    def plan(self, grant: Grant, write: Write, approval: Approval | None = None, *, is_first: bool = True) -> Plan:
        grant.require_write()
        with self._archive.checking(grant, exact=True) as view:
            return write.plan(Checks(view, self._policy, self._uploads, approval, is_first))

    def again(self, grant: Grant, earlier: Plan, approval: Approval | None = None) -> Plan:
        """Plans again after a wait, because the client, the allowlist, a group or a file may have changed."""
        self._policy.require_still_granted(grant)
        plan = self.plan(grant, earlier.write, approval, is_first=False)
        require_same(plan, earlier.signature())
        return plan

    def person_of(self, grant: Grant, plan: Plan) -> str:
        """Equal for two plans that reach one person, at whichever address."""
        with self._archive.checking(grant) as view:
            return min(addresses_with(view, plan.recipients[0].key))


def require_same(plan: Plan, signature: bytes) -> None:
    if plan.signature() != signature:
        raise Conflict("The recipients or a file changed since this was checked, so nothing was sent. Start again.")


def checked_text(text: str) -> str:
    trimmed = text.strip()
    if len(trimmed) > MAX_TEXT:
        raise BadContent(f"A text may have at most {MAX_TEXT:,} characters. Split it, or send a file.", "text")
    if re.search("[\0\ud800-\udfff\ufffc]", trimmed):
        raise BadContent("The text holds NUL, U+FFFC or half a surrogate pair, which Messages cannot carry.", "text")
    return trimmed
