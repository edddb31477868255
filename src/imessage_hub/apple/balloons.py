"""`payload_data`: link previews, polls, votes and the balloons of other apps."""

import base64
from urllib.parse import unquote

import msgspec

from imessage_hub.apple.body import ATTACHMENT_MARK
from imessage_hub.apple.plist import Keyed, decoding
from imessage_hub.core.model import AppCard, Link, Poll, PollOption, Vote

URL_BALLOON = "com.apple.messages.URLBalloonProvider"
POLLS = "com.apple.messages.Polls"
VOTE_TYPE = 4000
APP_MARK = "\ufffd"
"""Stands in a message's text where Messages draws an app's card."""
# Their payloads are protobuf drawings, with nothing to read.
_DRAWINGS = {
    "com.apple.Handwriting.HandwritingProvider": "Handwriting",
    "com.apple.DigitalTouchBalloonProvider": "Digital Touch",
}

Balloon = Link | Poll | Vote | AppCard


class _Option(msgspec.Struct, rename="camel"):
    option_identifier: str
    text: str = ""


class _Choice(msgspec.Struct, rename="camel"):
    vote_option_identifier: str


class _PollItem(msgspec.Struct, rename="camel"):
    title: str | None = None
    ordered_poll_options: list[_Option] = []
    votes: list[_Choice] = []


class _PollDocument(msgspec.Struct):
    item: _PollItem


def read_balloon(bundle: str | None, associated_type: int, payload: bytes | None) -> Balloon | None:
    """Without a payload, still says which kind of balloon the row is."""
    app = (bundle or "").rpartition(":")[2]
    with decoding():
        if associated_type == VOTE_TYPE:
            return Vote([choice.vote_option_identifier for choice in _poll_item(payload).votes], [])
        if app == POLLS:
            item = _poll_item(payload)
            options = [PollOption(option.option_identifier, option.text, []) for option in item.ordered_poll_options]
            return Poll(item.title or "", options)
        if app == URL_BALLOON:
            return _link(Keyed.archived_or_plain(payload)) if payload else None
        if app in _DRAWINGS or not payload:
            return AppCard(_DRAWINGS.get(app, app))
        return _app_card(Keyed.unarchive(payload))


def balloon_words(balloon: Balloon | None) -> list[str]:
    """What a person can read on it, and so can search for."""
    if isinstance(balloon, Link):
        words = (balloon.title, balloon.subtitle, balloon.artist, balloon.site_name, balloon.original_url)
        return [word for word in words if word]
    if isinstance(balloon, Poll):
        return [balloon.title, *(option.text for option in balloon.options)]
    return balloon.lines() if isinstance(balloon, AppCard) else []


def _link(root: Keyed) -> Link | None:
    metadata = root.child("richLinkMetadata") or root.child("metadata") or root
    original = metadata.text("originalURL")
    link = Link(
        metadata.text("URL") or original,
        original,
        metadata.text("title"),
        metadata.text("summary"),
        site_name=metadata.text("siteName"),
    )
    # Songs, apps and places keep their details here; a song has no title of its own.
    if detail := metadata.child("specialization2") or metadata.child("specialization"):
        link.title = link.title or detail.text("name")
        link.artist = detail.text("artist")
        link.subtitle = link.subtitle or detail.text("subtitle") or detail.text("album") or detail.text("address")
    if not link.title and (shared := metadata.child("collaborationMetadata")):
        link.title = shared.text("title")
    if not link.artist and link.subtitle and "spotify." in (link.url or ""):
        link.artist = link.subtitle.partition(" · ")[0]
    return link if metadata is not root or link.url or link.title else None


def _app_card(root: Keyed) -> AppCard:
    layout = root.child("userInfo")
    keys = ("caption", "subcaption", "image-title", "image-subtitle")
    lines = [without_marks(layout.text(key)) for key in keys] if layout else []
    return AppCard(root.text("an"), without_marks(root.text("ldtext")), root.text("URL"), *lines)


def without_marks(text: str | None) -> str | None:
    return (text or "").replace(APP_MARK, "").replace(ATTACHMENT_MARK, "").strip() or None


def _poll_item(payload: bytes | None) -> _PollItem:
    """The root's URL is `data:,<base64 JSON>`, sometimes with a query after it."""
    if not payload:
        return _PollItem()
    encoded = unquote((Keyed.unarchive(payload).text("URL") or "").partition(",")[2].partition("?")[0])
    return msgspec.json.decode(base64.urlsafe_b64decode(encoded + "=="), type=_PollDocument).item
