"""A send as the caller wrote it (Draft), and as it will happen once every check has passed (Plan)."""

import re
from typing import Literal

import msgspec
from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core.addresses import bare
from imessage_hub.core.errors import (
    AmbiguousDestination,
    BadContent,
    InvalidDestination,
    SenderUnavailable,
    Unsupported,
)
from imessage_hub.core.model import Chat, Handle, Message
from imessage_hub.history import conversations, timeline
from imessage_hub.history.archive import View
from imessage_hub.outbox import files, recipients
from imessage_hub.outbox.files import File
from imessage_hub.outbox.policy import Policy
from imessage_hub.outbox.recipients import Destination
from imessage_hub.outbox.uploads import Uploads

MAX_TEXT = 20_000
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

    def check_shape(self) -> None:
        given = sum(value is not None for value in (self.to, self.participants, self.conversation))
        if given > 1:
            raise AmbiguousDestination("Name one destination: a recipient, participants or a conversation.")
        if self.participants is None and not (self.to or self.conversation or "").strip():
            raise InvalidDestination("Name a recipient, participants or a conversation.", "destination")
        if self.participants is None:
            return
        if not 2 <= len(self.participants) <= MAX_PARTICIPANTS:
            raise InvalidDestination(f"A group needs 2 to {MAX_PARTICIPANTS} other participants.", "participants")
        spellings = [_spelling(entry) for entry in self.participants]
        for place, spelling in enumerate(spellings):
            if spelling in spellings[:place]:
                raise InvalidDestination("A participant is listed twice.", f"participants[{place}]")

    def fingerprint(self) -> bytes:
        """Equal for two spellings of one request. Needs no lookup, so a replay works whatever has changed."""
        to = self.to and _spelling(self.to)
        group = sorted(map(_spelling, self.participants or ()))
        text = self.text.strip().encode(errors="surrogatepass")
        return msgspec.msgpack.encode([to, group, self.conversation, text, self.uploads, self.paths, self.reply_to])


def _spelling(typed: str) -> str:
    return bare(typed)[1].lower()


class Plan(Struct):
    route: Literal["chat", "address", "reply", "group"]
    chat: Chat | None
    recipients: tuple[Handle, ...]
    account: str
    service: str
    text: str
    files: list[File]
    reply_to: Message | None
    is_first_contact: bool

    @property
    def label(self) -> str:
        if self.chat and self.chat.is_group:
            return self.chat.title
        return ", ".join(recipient.label for recipient in self.recipients)

    def pinned(self, draft: Draft) -> Draft:
        """The draft, with no name left that could later mean someone else."""
        keys = tuple(recipient.key for recipient in self.recipients)
        pinned = msgspec.structs.replace(draft, to=None, participants=None, conversation=None)
        if self.reply_to:
            pinned = msgspec.structs.replace(pinned, reply_to=self.reply_to.guid)
        if self.chat and self.route != "address":
            return msgspec.structs.replace(pinned, conversation=self.chat.guid)
        return msgspec.structs.replace(pinned, **({"participants": keys} if len(keys) > 1 else {"to": keys[0]}))

    def signature(self) -> bytes:
        """Who gets what."""
        keys = sorted(recipient.key for recipient in self.recipients)
        contents = [(file.name, file.digest) for file in self.files]
        return msgspec.msgpack.encode([keys, self.text, contents, self.reply_to and self.reply_to.guid])


def checked_text(text: str) -> str:
    trimmed = text.strip()
    if len(trimmed) > MAX_TEXT:
        raise BadContent(f"A text may have at most {MAX_TEXT:,} characters. Split it, or send a file.", "text")
    if re.search("[\0\ud800-\udfff\ufffc]", trimmed):
        raise BadContent("The text holds NUL, U+FFFC or half a surrogate pair, which Messages cannot carry.", "text")
    return trimmed


def make_plan(view: View, policy: Policy, uploads: Uploads, draft: Draft) -> Plan:
    """Runs every check, in the order of the REST contract, and touches nothing."""
    grant = view.grant
    text = checked_text(draft.text)
    if not text and not draft.uploads and not draft.paths:
        raise BadContent("Give a text, a file or both.", "text")
    if len(draft.uploads) + len(draft.paths) > MAX_FILES:
        raise BadContent(f"A message may carry at most {MAX_FILES} files.", "media")
    destination = _destination(view, policy, draft)
    attached = [files.uploaded(uploads, grant, upload_id) for upload_id in draft.uploads]
    attached += [files.local(policy.settings, grant, path, number) for number, path in enumerate(draft.paths, 1)]
    chat = destination.chat
    target = None if draft.reply_to is None else _reply_target(view, destination, draft.reply_to)
    policy.require_messages()

    latest = view.load(place[1] for place in queries.positions(view.reader, [chat.id], 5)) if chat else []
    # A chat's GUID may say "any", and its service can change from one message to the next.
    worked = [message.service for message in latest if not message.error]
    service = next(filter(None, worked), chat.service if chat and not destination.by_address else "iMessage")
    plan = Plan(
        "chat",
        chat,
        destination.recipients,
        chat.account_id if chat else "",
        service,
        text,
        attached,
        target,
        not worked,
    )
    if target:
        plan.route, plan.chat = "reply", target.chat
        policy.require_accessibility(Unsupported)
    elif chat is None and len(plan.recipients) > 1:
        plan.route, plan.account = "group", policy.sending_account(view, Unsupported)
        policy.require_accessibility(Unsupported)
    elif destination.by_address and service not in ("SMS", "RCS"):
        plan.account = policy.sending_account(view, SenderUnavailable)
        if chat is None or not worked or chat.account_id != plan.account:
            plan.route = "address"
    return plan


def _destination(view: View, policy: Policy, draft: Draft) -> Destination:
    if draft.participants is not None:
        group = recipients.resolve_group(view, draft.participants)
        if not draft.text.strip():
            raise BadContent("A message to participants needs a text.", "text")
        if draft.uploads or draft.paths or draft.reply_to is not None:
            raise Unsupported("Send a text to the participants first, then files and replies to their conversation.")
        policy.require_allowed(view.grant, group)
        return recipients.existing_group(view, group)
    if draft.conversation is not None:
        destination = recipients.of_chat(conversations.by_guid(view, draft.conversation))
    else:
        destination = recipients.resolve(view, (draft.to or "").strip())
    policy.require_allowed(view.grant, destination.recipients)
    return destination


def _reply_target(view: View, destination: Destination, reference: int | str) -> Message:
    target = timeline.find(view, reference)
    same_person = destination.by_address and not target.chat.is_group
    same_person = same_person and [member.key for member in target.chat.members] == [destination.recipients[0].key]
    if not same_person and (destination.chat is None or target.chat.id != destination.chat.id):
        raise BadContent("The message to reply to is in another conversation.", "reply_to.message_id")
    if target.event or target.unsent_at:
        raise BadContent("An event or an unsent message cannot be replied to.", "reply_to.message_id")
    return target
