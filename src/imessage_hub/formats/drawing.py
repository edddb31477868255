"""What HTML and Markdown share: the days, and the order and wording of a message's pieces."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from urllib.parse import quote

from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, Link, Message
from imessage_hub.formats import transcript, wording

_SAFE_URL = re.compile(r"(?:https?://|mailto:|tel:)\S", re.IGNORECASE | re.ASCII)
OVERRIDES = re.compile("[\u202a-\u202e\u2066-\u2069]")
"""The characters that change the direction of the text after them."""


def saved_stamp(raw: bytes) -> str:
    """The timestamp in a saved line, or ValueError if it is one that no message can have."""
    stamp = raw.decode()
    if stamp and not 2000 <= datetime.fromisoformat(stamp).year < 3000:
        raise ValueError("No export wrote this date.")
    return stamp


def day_of(stamp: str) -> date:
    return datetime.fromisoformat(stamp).astimezone().date()


def day_and_end(stamp: str) -> tuple[date | None, str]:
    """The local day, and a string that sorts after its timestamps and before the next day's."""
    if not stamp:
        return None, "0"
    moment = datetime.fromisoformat(stamp).astimezone()
    return moment.date(), _end_of(moment.date(), moment.tzinfo)


@lru_cache(8192)
def _end_of(day: date, zone: object) -> str:
    """`zone` is only part of the cache's key, so that the answer changes with the computer's time zone."""
    return clock.utc_iso(clock.from_datetime(datetime.combine(day + timedelta(1), time()))) or "0"


def is_plain(m: Message) -> bool:
    """Nothing is to be shown but its text."""
    return not (
        m.attachments or m.reactions or m.previews or m.mentions or m.styles or m.edited_at or m.unsent_at
        or m.unsent_parts or m.subject or m.transcript or m.translation or m.thread_root or m.target_guid
        or m.reaction or m.event or m.balloon or m.link or m.app or m.poll or m.vote or m.schedule or m.effect
        or m.damaged or m.error or m.is_audio or (m.is_read is False and not m.from_me)
        or (m.parts and (len(m.parts) > 1 or m.parts[0].attachment_guid))
    )  # fmt: skip


def token(guid: str) -> str:
    """A GUID that is safe in an attribute, a URL and a comment."""
    return guid if guid.isascii() and guid.replace("-", "").encode().isalnum() else quote(guid, "", errors="replace")


def safe_url(url: str | None) -> str | None:
    return quote(url, "%/:?#@!$&+,;=", errors="replace") if url and _SAFE_URL.match(url) else None


def speaker(message: Message) -> str:
    return transcript.speaker(message, str)


def initials(title: str) -> str:
    return "".join(word[0] for word in title.split() if word[0].isalpha())[:2].upper() or "#"


def contents(message: Message) -> Iterator[tuple[int | None, str | Attachment]]:
    """The texts and files, in the order in which they were sent, each with its part's index if there are several."""
    files = {file.guid: file for file in message.shown_files}
    parts = message.parts if message.parts and len(message.parts) > 1 else ()
    has_text = False
    for part in parts:
        if part.attachment_guid in files:
            yield part.index, files.pop(part.attachment_guid)
        elif text := part.text.replace("\ufffc", "").strip():
            has_text = True
            yield part.index, text
    link = message.shown_link
    is_only_a_link = link and message.text == (link.url or link.original_url)  # Its card stands for it.
    if message.text and not has_text and not is_only_a_link:
        yield None, message.text
    yield from ((None, file) for file in files.values())


def preview_pictures(message: Message) -> list[Attachment]:
    return [file for row in (message, *message.previews) for file in row.attachments if file.is_hidden]


def link_words(link: Link) -> list[str]:
    artist = None if (link.artist or "") in (link.subtitle or "") else link.artist
    return list(dict.fromkeys(filter(None, (link.title, link.subtitle, artist, link.site_name))))


def kind_of(file: Attachment, message: Message) -> str:
    if file.is_audio:
        return "Voice note" if file is wording.voice_note(message) else "Audio"
    return "Sticker" if file.is_sticker else "Photo" if file.is_image else "Video" if file.is_video else "File"


def deed(message: Message, quote: wording.Quote) -> str | None:
    """What the sender did, for a row that Messages shows without a bubble."""
    if reaction := message.reaction:
        target = "a message" if message.target_id else "a deleted message"
        return f"{'reacted' if reaction.added else 'took back'} {quote(wording.tapback_symbol(reaction))} on {target}"
    if message.unsent_at:
        return "unsent a message"
    if message.event:
        return wording.event_words(message, message.event, quote)
    if vote := message.vote:
        if vote.choices:
            return f"voted for {', '.join(map(quote, vote.choices))}"
        return "voted" if vote.option_ids else "withdrew a vote"
    return None


def tapbacks(message: Message) -> Iterator[tuple[Message, str, int]]:
    """Each with its symbol and the index of the part that it is on."""
    for row in message.standing_reactions():
        assert row.reaction
        yield row, wording.tapback_symbol(row.reaction), row.reaction.part or 0


def states(message: Message) -> Iterator[str]:
    """Short remarks. They hold foreign text, and are not escaped."""
    if message.unsent_parts and not message.unsent_at:
        yield "a part was unsent"
    if message.damaged:
        yield "part of this message is damaged"
    if message.effect:
        name = re.sub("(?<=[a-z])(?=[A-Z])", " ", message.effect.removeprefix("CK").removesuffix("Effect"))
        yield "sent with " + {"impact": "Slam", "invisibleink": "Invisible Ink"}.get(name, name.title())
    if message.from_me and message.schedule and message.schedule.pending:
        yield "Send Later: not sent yet"
    if not message.from_me and message.is_read is False and not message.event:
        yield "unread"
