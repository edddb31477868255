"""The routes for files: uploads, and Messages' attachments."""

import asyncio
import re
import unicodedata
from collections.abc import Iterator

from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, MalformedRangeHeader, Response

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.operations import attachments, writing
from imessage_hub.operations.parameter import REQUIRED, About, Parameter
from imessage_hub.rest import outcomes, render, shapes
from imessage_hub.rest.endpoint import Exchange, endpoint
from imessage_hub.rest.responses import INERT

BYTES = "application/octet-stream"
_STALL_SECONDS = 30
_RANGE = Parameter("range", "Range", str, about=About("A part of the file", example="bytes=0-1023"))


@endpoint(
    "POST /media",
    writing.upload,
    {201: outcomes.Uploaded, 200: outcomes.UploadPreview},
    takes=BYTES,
    headers=[Parameter("filename", "X-Filename", str, REQUIRED, About("The file's name", example="lake.jpg"))],
)
def upload(exchange: Exchange) -> outcomes.Uploaded | outcomes.UploadPreview:
    """Store a file to send. The body is its bytes, with its own Content-Type. It is kept for 7 days."""
    headers = exchange.request.headers
    try:
        name = headers.get("x-filename", "").encode("latin-1").decode()
    except UnicodeError:
        raise UnsafeMedia("X-Filename must be UTF-8.", "X-Filename") from None
    about = {"filename": name, "mime_type": headers.get("content-type"), "size": headers.get("content-length")}
    stored = exchange.invoke(writing.upload, data=_chunks(exchange.request), **about)
    if exchange.arguments["dry_run"]:
        return outcomes.UploadPreview("preview", stored.filename, stored.mime_type, stored.size)
    return outcomes.Uploaded(render.uploaded(stored), f"/v1/media/{stored.id}?download=true")


def _chunks(request: Request) -> Iterator[bytes]:
    """The body as it arrives, for code that runs on a thread."""
    stream = request.stream()

    async def next_chunk() -> bytes | None:
        return await asyncio.wait_for(anext(stream, None), _STALL_SECONDS)

    try:
        while (chunk := asyncio.run_coroutine_threadsafe(next_chunk(), request.scope["loop"]).result()) is not None:
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise UnsafeMedia("The upload stopped before its end.") from None


@endpoint(
    "GET /media/{id}",
    attachments.media,
    {200: (shapes.Media, BYTES), 206: BYTES},
    add=[Parameter("download", "download", bool, False, About("The bytes, instead of the description"))],
    errors=[416, 503],
)
def get_media(exchange: Exchange) -> shapes.Media | Response:
    """An upload or an attachment."""
    stored = exchange.invoke(attachments.media)
    return _download(stored) if exchange.arguments["download"] else _described(stored)


@endpoint("GET /media/{id}/content", attachments.media, {200: BYTES, 206: BYTES}, headers=[_RANGE], errors=[416, 503])
def download_media(exchange: Exchange) -> Response:
    """The bytes of an upload or an attachment."""
    return _download(exchange.invoke(attachments.media, download=True))


def _described(stored: attachments.Stored) -> shapes.Media:
    media = render.media(stored.file) if stored.file else render.uploaded(stored.upload)  # type: ignore[arg-type]
    media.byte_size = stored.size
    return media


class _File(FileResponse):
    @classmethod
    def _parse_range_header(cls, http_range: str, file_size: int) -> list[tuple[int, int]]:
        """HTTP lets a server ignore a range that it cannot read. Starlette would refuse it in plain text."""
        try:
            return super()._parse_range_header(http_range, file_size)
        except MalformedRangeHeader:
            return []


def _download(stored: attachments.Stored) -> Response:
    media = _described(stored)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", media.filename or "attachment"))
    name = re.sub(r'[^ -~]|["\\/:;]', "_", unaccented)[:180]
    is_plain_type = re.fullmatch(r"[\w.+-]+/[\w.+-]+", media.mime_type or "", re.ASCII)
    headers = {"Content-Type": is_plain_type[0] if is_plain_type else BYTES, **INERT}
    return _File(stored.path, headers=headers | {"Content-Disposition": f'attachment; filename="{name}"'})


@endpoint("GET /media/{id}/preview", attachments.media_preview, BYTES, errors=[413, 422, 501, 503])
def get_preview(exchange: Exchange) -> Response:
    found = exchange.invoke(attachments.media_preview)
    return Response(found.data, media_type=found.mime_type, headers=INERT)


@endpoint("GET /media/{id}/text", attachments.media_text, shapes.MediaText, errors=[413, 422, 503])
def get_text(exchange: Exchange) -> shapes.MediaText:
    page = exchange.invoke(attachments.media_text)
    return shapes.MediaText(
        exchange.arguments["media_id"],
        page.text,
        page.page,
        page.has_more,
        page.source,
        page.left_out,
        page.pdf_pages,
        page.language,
    )
