"""The domain model. MCP, REST and the CLI are renderings of it. Dates are `clock` instants."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.addresses import is_machine
from imessage_hub.core.filetypes import FileType, type_of

Position = tuple[int, int]
"""(date, row id): a message's place in display order."""

TAPBACKS = ("love", "like", "dislike", "laugh", "emphasize", "question")
"""In the order of Apple's type codes and of its picker."""

TextSource = Literal["file", "vision", "tesseract", "whisper", "apple"]
"""`file` holds the words as text, `apple` is Messages' own transcript, and the others are what recognised them."""

DeliveryState = Literal["failed", "delivered", "sent", "not_sent", "unknown"]


class Handle(Struct, frozen=True, gc=False):
    address: str
    key: str
    """The address in canonical form."""
    name: str | None = None
    service: str = ""
    spelling: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.address

    @property
    def is_machine(self) -> bool:
        return is_machine(self.key)


class Chat(Struct, frozen=True, gc=False):
    id: int
    guid: str
    identifier: str
    display_name: str
    service: str
    account_id: str
    is_group: bool
    is_junk: bool
    members: tuple[Handle, ...]
    members_known: bool
    """False when a member's handle row is missing, so the list above is partial."""

    @property
    def title(self) -> str:
        names = ", ".join(member.label for member in self.members)
        return self.display_name or names or self.identifier or "<Direct Chat>"


class Conversation(Struct, gc=False):
    chat: Chat
    """Its live row."""
    last_date: int
    unread: int
    chat_ids: tuple[int, ...]
    """All its rows."""
    last: "Message | None" = None
    """The latest message, when it was asked for."""


class Labelled(Struct, frozen=True, gc=False):
    label: str
    value: str


class Person(Struct, frozen=True, gc=False, omit_defaults=True):
    """One person's cards, with numbers and emails as they were typed."""

    id: int
    """It tells namesakes apart, and lasts only until Contacts changes."""
    name: str
    organization: str
    aliases: tuple[str, ...]
    """Every whole name: each card's, with the middle name, and the nickname."""
    first_names: tuple[str, ...]
    last_names: tuple[str, ...]
    phones: tuple[str, ...]
    emails: tuple[str, ...]
    birthday: str | None = None
    """`1990-03-14`, or `--03-14` without a year."""
    dates: tuple[Labelled, ...] = ()
    postal_addresses: tuple[Labelled, ...] = ()
    relations: tuple[Labelled, ...] = ()
    last_talked: int = 0


class Attachment(Struct, gc=False):
    guid: str
    message_id: int
    path: str | None
    name: str
    mime_type: str | None
    uti: str | None
    size: int
    is_sticker: bool
    is_hidden: bool
    """A link preview's picture, which Messages does not show as a file."""
    transfer_failed: bool
    description: str | None = None
    transcript: str | None = None
    duration: float | None = None
    size_on_disk: int | None = None
    """None if the file is absent, or was not looked for. An encrypted file's size includes its padding."""
    found_text: str | None = None
    """In a search's result, the words inside the file that matched."""
    absence: Literal["offloaded", "missing"] | None = None
    """Set once the file was looked for in vain. Messages can fetch an offloaded one; nothing says why an archive
    lacks one."""

    @property
    def on_disk(self) -> bool:
        return self.size_on_disk is not None

    @property
    def is_audio(self) -> bool:
        return (self.mime_type or "").startswith("audio/")

    @property
    def is_image(self) -> bool:
        return (self.mime_type or "").startswith("image/")

    @property
    def is_video(self) -> bool:
        return (self.mime_type or "").startswith("video/")

    @property
    def file_type(self) -> FileType | None:
        return type_of(self.name, self.mime_type)


class Spoken(Struct, gc=False):
    """A stretch of speech. Times are seconds."""

    start: float
    end: float
    text: str


class FileText(Struct, omit_defaults=True):
    """The words in an attachment."""

    text: str
    source: TextSource
    left_out: str | None = None
    """A sentence that says what a limit kept from being read."""
    pages: int | None = None
    """How many pages it has, if it is a PDF."""
    language: str | None = None
    segments: Sequence[Spoken] = ()


class Part(Struct, gc=False):
    index: int
    kind: Literal["text", "attachment", "unknown"]
    text: str = ""
    attachment_guid: str | None = None


class Span(Struct, gc=False):
    """A marked stretch of text: a mention, a link or a style. Offsets count UTF-16 units."""

    start: int
    length: int
    text: str
    value: str


class Revision(Struct, gc=False):
    date: int
    text: str


class Reaction(Struct, gc=False):
    kind: str
    """One of TAPBACKS, `emoji`, `sticker` or `unknown`."""
    added: bool
    emoji: str | None
    part: int | None
    raw_type: int


class Link(Struct, gc=False):
    url: str | None
    original_url: str | None = None
    title: str | None = None
    subtitle: str | None = None
    artist: str | None = None
    site_name: str | None = None


class AppCard(Struct, gc=False):
    app_name: str | None
    summary: str | None = None
    url: str | None = None
    caption: str | None = None
    subcaption: str | None = None
    image_title: str | None = None
    image_subtitle: str | None = None

    def lines(self) -> list[str]:
        shown = (self.summary, self.caption, self.subcaption, self.image_title, self.image_subtitle)
        return list(dict.fromkeys(line for line in shown if line))


class PollOption(Struct):
    id: str
    text: str
    voters: list[str]


class Poll(Struct):
    title: str
    options: list[PollOption]


class Vote(Struct):
    """A voter's whole current selection."""

    option_ids: list[str]
    choices: list[str]


class GroupEvent(Struct, gc=False):
    kind: str
    """`added`, `removed`, `renamed`, `left`, ..., or `unknown_<item type>_<action>`."""
    other: Handle | None
    title: str | None


class Schedule(Struct, gc=False):
    type: int
    state: int
    pending: bool


class Message(Struct, omit_defaults=True):
    """One row of chat.db: something written, a tapback (`reaction`) or an event (`event`)."""

    id: int
    guid: str
    chat: Chat
    date: int
    from_me: bool
    handle: Handle | None
    """The other party, on outgoing rows too."""
    text: str | None
    parts: list[Part] | None
    part_count: int | None
    service: str | None
    own_address: str | None
    error: int
    is_sent: bool
    is_delivered: bool
    is_read: bool | None
    delivered_at: int
    read_at: int
    is_audio: bool | None
    attachments: Sequence[Attachment] = ()
    reactions: Sequence["Message"] = ()
    """Every add and removal, oldest first."""
    previews: Sequence["Message"] = ()
    """Link rows that Messages split off from this text."""
    mentions: Sequence[Span] = ()
    styles: Sequence[Span] = ()
    codes: Sequence[str] = ()
    """One-time codes that Messages marked."""
    has_hidden_code: bool = False
    revisions: Sequence[Revision] = ()
    edited_at: int = 0
    unsent_at: int = 0
    unsent_parts: Sequence[int] = ()
    subject: str | None = None
    transcript: str | None = None
    translation: str | None = None
    thread_root: str | None = None
    thread_root_id: int | None = None
    answers: str | None = None
    """For a page that people read: who began its thread, and how."""
    provider_reply_to: str | None = None
    raw_target: str | None = None
    target_guid: str | None = None
    """What a tapback, placed sticker, vote or poll update points at."""
    target_id: int | None = None
    reaction: Reaction | None = None
    event: GroupEvent | None = None
    balloon: str | None = None
    is_preview: bool = False
    link: Link | None = None
    app: AppCard | None = None
    poll: Poll | None = None
    vote: Vote | None = None
    schedule: Schedule | None = None
    effect: str | None = None
    damaged: bool = False
    is_echo: bool = False
    """The incoming copy of a note that we sent to the owner's own address. It counts as the owner's."""

    @property
    def position(self) -> Position:
        return self.date, self.id

    @property
    def time(self) -> datetime:
        return clock.local(self.date)

    @property
    def shown_files(self) -> list[Attachment]:
        return [file for file in self.attachments if not file.is_hidden]

    @property
    def sender(self) -> str:
        return "Me" if self.from_me else self.handle.label if self.handle else "Unknown"

    @property
    def sender_key(self) -> str:
        """Equal for rows from one address; empty for the owner."""
        return "" if self.from_me else self.handle.key if self.handle else "?"

    @property
    def edit_count(self) -> int:
        return len(self.revisions) - 1 if self.revisions else int(self.edited_at > 0)

    @property
    def shown_link(self) -> Link | None:
        return next((row.link for row in reversed(self.previews) if row.link), self.link)

    @property
    def delivery_state(self) -> DeliveryState:
        if self.error:
            return "failed"
        if self.schedule and self.schedule.pending:  # its row says "sent" from the start
            return "not_sent"
        if self.is_delivered:
            return "delivered"
        return "sent" if self.is_sent else "not_sent" if self.from_me else "unknown"

    def standing_reactions(self) -> list["Message"]:
        """What shows on the bubble now: each person's latest tapback on each part, unless removed."""
        latest = {(row.sender_key, row.reaction.part or 0): row for row in self.reactions if row.reaction}
        return [row for row in latest.values() if row.reaction and row.reaction.added]


class Call(Struct, gc=False):
    id: str
    date: int
    handles: tuple[Handle, ...]
    outgoing: bool
    answered: bool
    duration: float
    kind: str | int
    """`phone`, `facetime_video`, `facetime_audio`, `unknown`, or Apple's unrecognised code."""

    @property
    def time(self) -> datetime:
        return clock.local(self.date)

    @property
    def missed(self) -> bool:
        return not self.outgoing and not self.answered


class Excerpt(Struct):
    """Some messages in a row, out of a timeline or a search."""

    messages: list[Message]
    has_more: bool = False
    edge: Position | None = None
    """Where the next excerpt starts."""
