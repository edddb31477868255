"""The JSON with which /v1 answers a write."""

from typing import Literal

from imessage_hub.outbox.receipt import Receipt
from imessage_hub.rest.shapes import Handle, Media, Shape

Change = Literal["applied", "unchanged", "preview"]


class Uploaded(Shape):
    media: Media
    download_url: str


class MessageChanged(Shape):
    request_id: str
    status: Change
    message_id: str
    text: str | None = None


class ReactionChanged(Shape):
    request_id: str
    status: Change
    message_id: str
    reaction: str | None


class ConversationChanged(Shape):
    request_id: str
    conversation_id: str
    status: Literal["applied", "unchanged", "preview", "active", "inactive"]
    expires_at: str | None = None


class Preview(Shape):
    """What a send would do. Nothing was sent."""

    status: Literal["preview"]
    recipients: list[Handle]
    service: str | None
    confirm_token: str | None
    conversation_id: str | None = None
    text: str | None = None
    media_ids: list[str] | None = None
    reply_to_message_id: str | None = None
    warning: str | None = None
    """That the same message went to the same people just before."""
    needs_approval: bool = False
    not_on_allowlist: list[str] | None = None
    send_at: str | None = None
    each: "list[Preview] | None" = None
    """With to_each, every person's own."""


class ReceiptFor(Shape):
    to: str
    is_repeat: bool
    """An earlier call made it, and this one sent nothing to them."""
    receipt: Receipt


class Receipts(Shape):
    """For to_each. The status is the worst among the receipts."""

    status: str
    receipts: list[ReceiptFor]


class UploadPreview(Shape):
    status: Literal["preview"]
    filename: str
    mime_type: str
    byte_size: int


class LeftUnread(Shape):
    conversation_id: str
    reason: str


class AllRead(Shape):
    conversations: list[ConversationChanged]
    queued: list[Receipt]
    left_unread: list[LeftUnread]
