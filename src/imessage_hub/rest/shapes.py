"""The JSON of /v1. A field with a default is left out while it has that value; one without is always there."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct

from imessage_hub.core.model import DeliveryState, Labelled, TextSource

T = TypeVar("T")
Capability = Literal["available", "unavailable", "permission_unknown", "unsupported"]
Granted = Literal["granted", "not_granted", "unknown"]


class Shape(Struct, omit_defaults=True, gc=False):
    pass


class Page(Struct, Generic[T], omit_defaults=True):
    items: list[T]
    has_more: bool
    next_cursor: str | None = None
    note: str | None = None
    next_since_msg_id: int | None = None
    """With since_msg_id: where the next poll goes on from."""
    reactions: "list[Reaction] | None" = None
    """With since_msg_id: those that arrived for messages outside this page."""
    total: int | None = None


class Handle(Shape):
    type: Literal["phone", "email", "other"]
    value: str
    display_value: str | None = None
    is_machine: bool = False
    """A short code, a brand or a business."""


class Conversation(Shape):
    id: str
    is_group: bool
    participants: list[Handle]
    unread_count: int
    provider_guid: str | None = None
    identifier: str | None = None
    display_name: str | None = None
    service: str | None = None
    last_message_at: str | None = None


class Media(Shape):
    media_id: str
    source: Literal["messages", "upload"]
    is_sticker: bool
    filename: str | None = None
    mime_type: str | None = None
    byte_size: int | None = None
    duration_seconds: float | None = None
    transcript: str | None = None
    offloaded: bool = False
    found_text: str | None = None
    missing: bool = False


class TextPart(Shape, tag_field="type", tag="text"):
    index: int
    text: str


class AttachmentPart(Shape, tag_field="type", tag="attachment"):
    index: int
    attachment: Media | None


class UnknownPart(Shape, tag_field="type", tag="unknown"):
    index: int


class Reaction(Shape):
    id: str
    kind: str
    action: Literal["added", "removed"]
    is_from_me: bool
    emoji: str | None = None
    sender: Handle | None = None
    created_at: str | None = None
    target_part_index: int | None = None
    sticker: Media | None = None
    message_id: str | None = None
    """The message that it is on, when it is not listed under that message."""


class Thread(Shape):
    thread_originator_message_id: str
    provider_reply_to_message_id: str | None = None


class UrlPreview(Shape):
    message_id: str
    provider_guid: str
    balloon_bundle_id: str
    created_at: str | None = None


class Link(Shape):
    url: str | None = None
    title: str | None = None
    subtitle: str | None = None
    artist: str | None = None
    site_name: str | None = None


class PollOption(Shape):
    text: str
    voters: list[str]


class Poll(Shape):
    kind: Literal["created", "vote"]
    original_message_id: str | None = None
    title: str | None = None
    options: list[PollOption] | None = None
    choices: list[str] | None = None


class Schedule(Shape):
    type: int
    state: int
    scheduled_at: str | None = None


class Revision(Shape):
    text: str
    created_at: str | None = None


class Mention(Shape):
    text: str
    handle: str


class GroupEvent(Shape):
    kind: str
    participant: Handle | None = None
    title: str | None = None


class App(Shape):
    name: str | None
    lines: list[str]


class Message(Shape):
    id: str
    provider_guid: str | None
    conversation_id: str
    text: str | None
    sender: Handle | None
    is_from_me: bool
    created_at: str | None
    delivery_state: DeliveryState
    read_state: Literal["read", "unread", "unknown"]
    delivered_at: str | None
    read_at: str | None
    thread: Thread | None
    parts: list[TextPart | AttachmentPart | UnknownPart] | None
    reactions: list[Reaction]
    attachments: list[Media]
    is_audio_message: bool | None = None
    service: str | None = None
    balloon_bundle_id: str | None = None
    url_preview: UrlPreview | None = None
    poll: Poll | None = None
    schedule: Schedule | None = None
    edited_at: str | None = None
    unsent_at: str | None = None
    edit_history: list[Revision] | None = None
    link: Link | None = None
    app: App | None = None
    event: GroupEvent | None = None
    mentions: list[Mention] | None = None
    subject: str | None = None
    transcript: str | None = None
    translation: str | None = None
    sticker_on_message_id: str | None = None
    is_damaged: bool = False


class Counts(Shape, rename={"start": "from", "end": "to"}):
    conversation_id: str
    start: str
    end: str
    sent: int
    received: int


class Context(Shape):
    message: Message
    before: list[Message]
    after: list[Message]
    thread: list[Message]
    thread_replies_left_out: int = 0


class MissedCall(Shape):
    id: str
    call_type: str
    created_at: str | None


class CatchUpItem(Shape):
    name: str
    conversation_id: str | None
    reasons: list[str]
    unread_count: int
    missed_calls: list[MissedCall]
    messages: list[Message]
    more_messages: int


class LeftOut(Shape):
    conversations: int
    unread: int
    birthdays: int = 0
    missed_sends: int = 0


class Birthday(Shape):
    name: str
    date: str
    in_days: int


class MissedSend(Shape):
    schedule_id: str
    to: str
    due: str | None
    reason: str


class CatchUp(Shape):
    missed_sends: list[MissedSend]
    items: list[CatchUpItem]
    birthdays: list[Birthday]
    left_out: LeftOut
    calls_error: str | None = None


class MediaText(Shape):
    media_id: str
    text: str
    page: int
    has_more: bool
    source: TextSource
    left_out: str | None = None
    pdf_pages: int | None = None
    language: str | None = None


class Permissions(Shape):
    automation: Granted
    accessibility: Granted


class Capabilities(Shape):
    text: Capability
    media: Capability
    native_reply: Capability
    reactions: Capability
    group_creation: Capability
    edit: Capability
    unsend: Capability
    mark_read: Capability
    typing: Capability


class Sender(Shape):
    id: str
    configured: bool
    availability: Capability
    permissions: Permissions
    capabilities: Capabilities
    account_identity: str | None = None
    login: Handle | None = None
    reason: str | None = None


class Database(Shape):
    ready: bool
    identity: str | None = None
    error: str | None = None


class Status(Shape):
    version: str
    healthy: bool
    database: Database
    sender: Sender


class FieldDetail(Shape):
    field: str
    message: str


class Error(Shape):
    code: str
    message: str
    request_id: str
    field_details: list[FieldDetail] | None = None


class Contact(Shape):
    name: str
    phones: list[str]
    emails: list[str]
    organization: str | None = None
    birthday: str | None = None
    """`1990-03-14`, or `--03-14` without a year."""
    dates: tuple[Labelled, ...] = ()
    postal_addresses: tuple[Labelled, ...] = ()
    relations: tuple[Labelled, ...] = ()
    last_talked_at: str | None = None


class Call(Shape):
    id: str
    direction: Literal["incoming", "outgoing"]
    answered: bool
    missed: bool
    duration_seconds: float
    call_type: str
    participants: list[Handle]
    created_at: str | None


class Member(Shape):
    conversation_id: str
    handle: Handle


class StreamReady(Shape):
    database_identity: str
    replay_supported: bool


class StreamReset(Shape):
    reason: Literal["replay_unavailable", "database_changed", "observer_failed"]
    message: str
    refetch_required: bool
    resume_after_event_id: str | None = None
