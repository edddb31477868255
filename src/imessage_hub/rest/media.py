"""The routes for files: uploads, and Messages' attachments."""

import asyncio
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse

from imessage_hub.core.errors import UnknownMedia, UnsafeMedia
from imessage_hub.core.model import Attachment
from imessage_hub.history import attachments, content
from imessage_hub.history.archive import View
from imessage_hub.outbox.uploads import PREFIX
from imessage_hub.rest import render, shapes
from imessage_hub.rest.routing import Call, Query, endpoint

_STALL_SECONDS = 30
# A stranger's HTML or SVG must never run as one of our pages.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'"}


@endpoint(
    "POST /media",
    shapes.Uploaded,
    status=201,
    takes="application/octet-stream",
    headers=(Query("X-Filename", "The file's name.", required=True),),
)
def upload(call: Call) -> shapes.Uploaded:
    """Store a file to send. The body is its bytes, with its own Content-Type. It is kept for 7 days."""
    headers = call.request.headers
    try:
        name = headers.get("x-filename", "").encode("latin-1").decode()
    except UnicodeError:
        raise UnsafeMedia("X-Filename must be UTF-8.", "X-Filename") from None
    declared = int(headers.get("content-length", 0))
    stored = call.hub.outbox.uploads.store(call.grant, name, headers.get("content-type", ""), declared, _chunks(call))
    call.audit["target"] = stored.id
    return shapes.Uploaded(render.uploaded(stored), f"/v1/media/{stored.id}?download=true")


def _chunks(call: Call) -> Iterator[bytes]:
    """The body as it arrives, for code that runs on a thread."""
    stream = call.request.stream()

    async def next_chunk() -> bytes | None:
        return await asyncio.wait_for(anext(stream, None), _STALL_SECONDS)

    try:
        while (
            chunk := asyncio.run_coroutine_threadsafe(next_chunk(), call.request.scope["loop"]).result()
        ) is not None:
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise UnsafeMedia("The upload stopped before its end.") from None


def _attachment(call: Call) -> tuple[View, Attachment]:
    with call.hub.archive.reading(call.grant) as view:
        file = attachments.by_guid(view, call.id)
    call.audit["target"] = f"message:{file.message_id}"
    return view, file


@endpoint(
    "GET /media/{id}",
    shapes.Media,
    Query("download", "The bytes, instead of the description.", "boolean"),
    lane="files",
)
def get_media(call: Call) -> shapes.Media | Response:
    """An upload or an attachment."""
    if call.id.startswith(PREFIX):
        uploads = call.hub.outbox.uploads
        stored = uploads.get(call.grant, call.id)
        media, path = render.uploaded(stored), uploads.path(stored)
    else:
        view, file = _attachment(call)
        media, path = render.media(file), attachments.locate(view, file)
    try:
        media.byte_size = path.stat().st_size
        return _download(media, path) if call.query["download"] else media
    except OSError as error:
        raise UnknownMedia(f"The file cannot be read ({error.strerror}).") from None


def _download(media: shapes.Media, path: Path) -> Response:
    file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb")

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(1 << 18), b"")

    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", media.filename or "attachment"))
    name = re.sub(r'[^ -~]|["\\/:;]', "_", unaccented)[:180]
    is_plain_type = re.fullmatch(r"[\w.+-]+/[\w.+-]+", media.mime_type or "", re.ASCII)
    headers = {"Content-Type": is_plain_type[0] if is_plain_type else "application/octet-stream", **_INERT}
    headers |= {"Content-Length": str(media.byte_size), "Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(), headers=headers)


@endpoint("GET /media/{id}/preview", "*/*", lane="files")
def get_preview(call: Call) -> Response:
    """A picture upright, under 200 KB and without location data; a voice note as M4A."""
    view, file = _attachment(call)
    if not content.has_rendition(file):
        raise UnsafeMedia("Only pictures and voice notes have a preview. Download the file, or ask for its text.")
    found = content.rendition(call.hub.mac, file, attachments.locate(view, file))
    return Response(found.data, media_type=found.mime_type, headers=_INERT)


@endpoint(
    "GET /media/{id}/text",
    shapes.MediaText,
    Query("page", "12,000 characters each.", "integer", 1, (1, 100_000)),
    lane="files",
)
def get_text(call: Call) -> shapes.MediaText:
    """The text of a PDF, text file or contact card, or a voice note's transcript."""
    view, file = _attachment(call)
    if file.transcript:
        return shapes.MediaText(file.guid, file.transcript, 1, False)
    page = content.text_page(file, attachments.locate(view, file), call.query["page"])
    return shapes.MediaText(file.guid, page.text, page.page, page.has_more)
