"""Attachments for the console's pages. A stranger's file must never run as one of those pages."""

import re
from urllib.parse import quote, urlencode

from starlette.responses import FileResponse, Response

from imessage_hub.console.visit import Visit
from imessage_hub.core.model import Attachment
from imessage_hub.history.content import has_rendition
from imessage_hub.history.exporting.style import Copy
from imessage_hub.operations import attachments
from imessage_hub.rest.responses import INERT

_PICTURES = {f"image/{kind}" for kind in ("jpeg", "png", "gif", "webp")}
_SOUNDS = {f"audio/{kind}" for kind in ("mp4", "m4a", "x-m4a", "aac", "mpeg", "wav", "x-wav", "ogg", "flac")}
_PLAIN = _PICTURES | _SOUNDS | {f"video/{kind}" for kind in ("mp4", "quicktime", "x-m4v", "webm", "3gpp")}
_RANGE = re.compile(r"bytes=([0-9]{1,15})-([0-9]{0,15})")


def copy_of(file: Attachment, login_key: str) -> Copy | None:
    """Where a page finds this file, unless it is not on the disk."""
    if not file.on_disk:
        return None
    path, query = f"/console/files/{quote(file.guid, '')}", urlencode({"key": login_key})
    needs_converting = has_rendition(file) and file.mime_type not in _PICTURES
    return Copy(f"{path}?{query}", f"{path}/preview?{query}" if needs_converting else None)


def original(visit: Visit) -> Response:
    stored = visit.read(attachments.media, media_id=visit.request.path_params["guid"], download=True)
    about = stored.file or stored.upload
    name = stored.file.name if stored.file else stored.upload.filename if stored.upload else ""
    kind = about.mime_type if about and about.mime_type in _PLAIN else None
    return FileResponse(
        stored.path,
        headers=INERT,
        media_type=kind or "application/octet-stream",
        filename=name or "attachment",
        content_disposition_type="inline" if kind else "attachment",
    )


def preview(visit: Visit) -> Response:
    found = visit.read(attachments.media_preview, media_id=visit.request.path_params["guid"])
    size, headers = len(found.data), INERT | {"Accept-Ranges": "bytes"}
    # Safari plays no sound from a server that ignores Range.
    if asked := _RANGE.fullmatch(visit.request.headers.get("range", "")):
        first, last = int(asked[1]), min(int(asked[2] or size), size - 1)
        if first > last:
            return Response(None, 416, headers | {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        return Response(found.data[first : last + 1], 206, headers, found.mime_type)
    return Response(found.data, 200, headers, found.mime_type)
