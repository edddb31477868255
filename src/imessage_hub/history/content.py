"""An attachment as something that a model can take in: a small picture, or sound."""

from pathlib import Path

from msgspec import Struct

from imessage_hub.core.errors import BadArgument, MediaTooLarge
from imessage_hub.core.model import Attachment
from imessage_hub.core.settings import MAX_MEDIA_BYTES
from imessage_hub.macos import converters
from imessage_hub.macos.system import Mac

PICTURE_BYTES = 145_000
"""Under 200 KB even as base64."""
PART_BYTES = 16 << 20


class Rendition(Struct):
    data: bytes
    mime_type: str


def original(file: Attachment, path: Path) -> Rendition:
    if path.stat().st_size > MAX_MEDIA_BYTES:
        raise MediaTooLarge("This file is over 25 MiB. Download it with GET /v1/media/{id}?download=true.")
    return Rendition(path.read_bytes(), file.mime_type or "application/octet-stream")


def rendition(mac: Mac, file: Attachment, path: Path, picture_bytes: int | None = PICTURE_BYTES) -> Rendition:
    """A picture upright, small and without metadata; a voice note as M4A; anything else as it is.

    Without a limit in bytes, a picture keeps its size."""
    if not has_rendition(file):
        return original(file, path)
    if file.is_image:
        return Rendition(*converters.small_picture(mac, path, picture_bytes))
    return Rendition(converters.m4a(mac, path), "audio/mp4")


def has_rendition(file: Attachment) -> bool:
    return file.mime_type == "audio/x-caf" or (file.is_image and file.mime_type != "image/svg+xml")


def part(file: Attachment, path: Path, offset: int) -> Rendition:
    """One piece of a file, so that a caller can save a file of any size piece by piece."""
    with path.open("rb") as source:
        source.seek(offset)
        return Rendition(source.read(PART_BYTES), file.mime_type or "application/octet-stream")


def still(mac: Mac, file: Attachment, path: Path, at: int) -> Rendition:
    """A PDF's page, or a video's frame at that second."""
    if file.file_type == "pdf":
        return Rendition(*converters.page_picture(mac, path, at or 1, PICTURE_BYTES))
    if file.is_video:
        return Rendition(*converters.frame_picture(mac, path, at, PICTURE_BYTES))
    raise BadArgument("picture_at is for a PDF's page or a video's second, and this file is neither.", "picture_at")
