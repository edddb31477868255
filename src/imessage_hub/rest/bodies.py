"""What a write's request may hold. An unknown field is refused."""

from imessage_hub.rest.shapes import Shape


class Options(Shape, kw_only=True, forbid_unknown_fields=True):
    """What the body of any write may hold."""

    dry_run: bool | None = None


class MediaReference(Shape, forbid_unknown_fields=True):
    media_id: str


class MessageReference(Shape, forbid_unknown_fields=True):
    message_id: str | int


class Send(Options):
    """One of to, to_each, participants and conversation_id, or only reply_to; and what to send. Or a confirm_token."""

    to: str | None = None
    participants: list[str] | None = None
    conversation_id: str | int | None = None
    text: str | None = None
    media: list[MediaReference] | None = None
    reply_to: MessageReference | None = None
    forward: MessageReference | None = None
    to_each: list[str] | None = None
    schedule_at: str | None = None
    unless_reply: bool | None = None
    confirm_token: str | None = None


class SetReaction(Options):
    """One of love, like, dislike, laugh, emphasis and question, or its emoji or an everyday word for it."""

    reaction: str


class SetText(Options):
    text: str
