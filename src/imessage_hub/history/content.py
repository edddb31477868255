"""An attachment as something that a model can take in: a small picture, a page of text, or sound."""

import codecs
from pathlib import Path

from msgspec import Struct

from imessage_hub.core.errors import BadArgument, MediaTooLarge, UnsafeMedia
from imessage_hub.core.model import Attachment
from imessage_hub.core.settings import MAX_MEDIA_BYTES
from imessage_hub.macos import converters
from imessage_hub.macos.system import Mac

PICTURE_BYTES = 145_000
"""Under 200 KB even as base64."""
PAGE_CHARACTERS = 12_000
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/pdf")
_CARD_NOISE = ("BEGIN", "END", "VERSION", "PRODID", "PHOTO", "LOGO", "SOUND", "KEY", "X-IMAGE", "X-ADDRESSING")


class Rendition(Struct):
    data: bytes
    mime_type: str


class TextPage(Struct):
    text: str
    page: int
    has_more: bool


def original(file: Attachment, path: Path) -> Rendition:
    if path.stat().st_size > MAX_MEDIA_BYTES:
        raise MediaTooLarge("This file is over 25 MiB. Download it with GET /v1/media/{id}?download=true.")
    return Rendition(path.read_bytes(), file.mime_type or "application/octet-stream")


def rendition(mac: Mac, file: Attachment, path: Path, picture_bytes: int = PICTURE_BYTES) -> Rendition:
    """A picture upright, small and without metadata; a voice note as M4A; anything else as it is."""
    if not has_rendition(file):
        return original(file, path)
    if file.is_image:
        return Rendition(*converters.small_picture(mac, path, picture_bytes))
    return Rendition(converters.m4a(mac, path), "audio/mp4")


def has_rendition(file: Attachment) -> bool:
    return file.mime_type == "audio/x-caf" or (file.is_image and file.mime_type != "image/svg+xml")


def has_text(file: Attachment) -> bool:
    return (file.mime_type or "").startswith(_TEXT_TYPES)


def text_page(file: Attachment, path: Path, page: int) -> TextPage:
    """`page` counts from 1, in steps of PAGE_CHARACTERS."""
    if not has_text(file):
        raise UnsafeMedia("Only PDFs, text files, contact cards and transcribed voice notes have text.")
    start, end = (page - 1) * PAGE_CHARACTERS, page * PAGE_CHARACTERS
    if file.mime_type == "application/pdf":
        text = converters.pdf_text(path, end + 1)
    else:
        data = original(file, path).data
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        if "vcard" in (file.mime_type or ""):
            lines = text.replace("\n ", "").replace("\n\t", "").splitlines()
            text = "\n".join(line for line in lines if not line.upper().startswith(_CARD_NOISE))
    if page > 1 and start >= len(text):
        raise BadArgument(f"This file's text ends on page {-(-len(text) // PAGE_CHARACTERS) or 1}.", "page")
    return TextPage(text[start:end], page, len(text) > end)
