"""A new message: where it goes, by which route, and with which files."""

import msgspec
from msgspec import Struct, structs

from imessage_hub.apple import queries
from imessage_hub.core.addresses import bare
from imessage_hub.core.errors import AmbiguousDestination, BadContent, InvalidDestination, Unsupported
from imessage_hub.core.future import parse_future
from imessage_hub.core.model import Message
from imessage_hub.history import naming, timeline
from imessage_hub.history.archive import View
from imessage_hub.outbox import files, recipients
from imessage_hub.outbox.plan import Checks, Plan, checked_text
from imessage_hub.outbox.recipients import Destination

MAX_FILES = 20
MAX_PARTICIPANTS = 32


class Draft(Struct, frozen=True):
    to: str | None = None
    participants: tuple[str, ...] | None = None
    conversation: str | None = None
    text: str = ""
    uploads: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    reply_to: int | str | None = None
    forward: int | str | None = None
    """The message whose attachments it carries."""
    schedule_at: str | None = None
    unless_reply: bool = False
    due: int = 0
    """What `schedule_at` meant when it was first read."""
    held: tuple[files.File, ...] = ()
    """The files of a scheduled send, which were checked when they were stored."""

    def __post_init__(self) -> None:
        given = sum(value is not None for value in (self.to, self.participants, self.conversation))
        if given > 1:
            raise AmbiguousDestination("Name one destination: a recipient, participants or a conversation.")
        if self.unless_reply and not self.schedule_at:
            raise BadContent("unless_reply needs schedule_at. Nothing was sent.", "unless_reply")
        if not given and self.reply_to is None:
            raise InvalidDestination("Name a recipient, participants or a conversation.", "destination")
        if self.participants is None:
            return
        if not 2 <= len(self.participants) <= MAX_PARTICIPANTS:
            raise InvalidDestination(f"A group needs 2 to {MAX_PARTICIPANTS} other participants.", "participants")
        spellings = [spelling_of(entry) for entry in self.participants]
        for place, spelling in enumerate(spellings):
            if spelling in spellings[:place]:
                raise InvalidDestination("A participant is listed twice.", f"participants[{place}]")

    def fingerprint(self) -> bytes:
        """Equal for two spellings of one request. Needs no lookup, so a replay works whatever has changed."""
        to = self.to and spelling_of(self.to)
        group = sorted(map(spelling_of, self.participants or ()))
        text = self.text.strip().encode(errors="surrogatepass")
        asked = [to, group, self.conversation, text, self.uploads, self.paths, self.reply_to]
        # These count only when set, so that fingerprints stored before they existed still match.
        optional = [self.forward, self.schedule_at, self.unless_reply]
        return msgspec.msgpack.encode(asked + optional if any(optional) else asked)

    @property
    def _has_files(self) -> bool:
        return bool(self.uploads or self.paths or self.held or self.forward is not None)

    def plan(self, checks: Checks) -> Plan:
        """The checks come in the order of the REST contract."""
        view, policy = checks.view, checks.policy
        text = checked_text(self.text)
        if not text and not self._has_files:
            raise BadContent("Give a text, a file or both.", "text")
        if len(self.uploads) + len(self.paths) > MAX_FILES:
            raise _too_many_files()
        destination = self._destination(checks)
        chat = destination.chat
        plan = Plan(self, "group_send" if chat and chat.is_group else "send", chat, destination.recipients, text=text)
        plan.files = [files.uploaded(checks.uploads, view.grant, upload_id) for upload_id in self.uploads]
        plan.files += [files.local(policy.settings, view.grant, path, n) for n, path in enumerate(self.paths, 1)]
        plan.files += self.held or files.forwarded(view, self.forward, len(plan.files) + 1)
        if len(plan.files) > MAX_FILES:
            raise _too_many_files()
        if self.schedule_at:
            plan.due, plan.unless_reply = self.due or parse_future(self.schedule_at, "schedule_at"), self.unless_reply
        plan.target = None if self.reply_to is None else _reply_target(view, destination, self.reply_to)
        policy.require_messages()

        latest = view.load(place[1] for place in queries.positions(view.reader, [chat.id], 5)) if chat else []
        # A chat's GUID may say "any", and its service can change from one message to the next.
        worked = [message.service for message in latest if not message.error]
        plan.service = next(filter(None, worked), chat.service if chat and not destination.by_address else "iMessage")
        plan.route, plan.account, plan.is_first_contact = "chat", policy.settings.sender_account or "", not worked
        if plan.target:
            plan.route, plan.chat = "window", plan.target.chat
        elif chat is None and len(plan.recipients) > 1:
            plan.route, plan.action = "window", "group"
        elif destination.by_address and plan.service not in ("SMS", "RCS"):
            is_usable = chat and worked and plan.account in ("", chat.account_id)
            plan.route = "chat" if is_usable else "address"
        if plan.route == "window":
            checks.require_accessibility(Unsupported)
        plan.write = self._pinned(plan)
        return plan

    def _destination(self, checks: Checks) -> Destination:
        view = checks.view
        if self.participants is not None:
            destination = recipients.resolve_group(view, self.participants)
            if not self.text.strip():
                raise BadContent("A message to participants needs a text.", "text")
            if self._has_files or self.reply_to is not None:
                raise Unsupported(
                    "Send a text to the participants first, then files and replies to their conversation."
                )
        elif self.conversation is not None:
            destination = recipients.of_conversation(view, naming.by_id(view, self.conversation))
        elif self.to is None and self.reply_to is not None:
            view.grant.require_read()  # The answer would reveal which conversation the message is in.
            destination = recipients.of_chat(timeline.find(view, self.reply_to).chat)
        else:
            destination = recipients.resolve(view, self.to or "")
        checks.require_allowed(destination.recipients)
        destination.require_one()
        return destination

    def _pinned(self, plan: Plan) -> "Draft":
        keys = tuple(recipient.key for recipient in plan.recipients)
        chat = plan.chat.guid if plan.chat and plan.route != "address" else None
        return structs.replace(
            self,
            to=keys[0] if not chat and len(keys) == 1 else None,
            participants=keys if not chat and len(keys) > 1 else None,
            conversation=chat,
            due=plan.due,
            reply_to=plan.target.guid if plan.target else None,
        )


def _too_many_files() -> BadContent:
    return BadContent(f"A message may carry at most {MAX_FILES} files.", "media")


def spelling_of(typed: str) -> str:
    return bare(typed)[1].lower()


def _reply_target(view: View, destination: Destination, reference: int | str) -> Message:
    target = timeline.find(view, reference)
    # The reply goes into the target's own row, so that row must reach the people who were checked.
    same_people = {member.key for member in target.chat.members} == {person.key for person in destination.recipients}
    chat = destination.chat
    if not same_people or (chat and target.chat not in view.conversation(chat)) or (not chat and target.chat.is_group):
        raise BadContent("The message to reply to is in another conversation.", "reply_to.message_id")
    if target.event or target.unsent_at:
        raise BadContent("An event or an unsent message cannot be replied to.", "reply_to.message_id")
    return target
