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
    """Exactly one of to, participants and conversation_id; a text, media or both. Or only a confirm_token."""

    to: str | None = None
    participants: list[str] | None = None
    conversation_id: str | int | None = None
    text: str | None = None
    media: list[MediaReference] | None = None
    reply_to: MessageReference | None = None
    confirm_token: str | None = None


class SetReaction(Options):
    """One of love, like, dislike, laugh, emphasis and question."""

    reaction: str


class SetText(Options):
    text: str
