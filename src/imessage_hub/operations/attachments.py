"""Operations that open an attachment or an upload."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from imessage_hub.core.errors import BadArgument, Forbidden, Unavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.filetypes import DOCUMENTS
from imessage_hub.core.model import Attachment
from imessage_hub.history import attachments, content, timeline
from imessage_hub.history.content import Rendition
from imessage_hub.history.files.opening import PAGE_CHARACTERS, Opening, TextPage
from imessage_hub.operations.common import AnyMessage
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About
from imessage_hub.outbox.uploads import PREFIX, Upload

_PICTURE_BYTES_BY_PATH = 90_000
"""By path a picture travels twice over MCP, as base64 for programs and as an image for models."""

MediaId = Annotated[str, About("An attachment's GUID, or an upload's id")]
PageNumber = Annotated[int, About(f"Of a long text; {PAGE_CHARACTERS:,} characters each", least=1)]
Index = Annotated[int, About("Which attachment, from 1", least=1)]
FilePath = Annotated[str | Path | None, About("An attachment's filename; adds its bytes", is_path=True)]
PictureAt = Annotated[int | None, About("A PDF's page or a video's second, as a picture", least=1)]


class Opened(Struct):
    file: Attachment
    count: int
    """How many attachments its message has."""
    content: Rendition | None = None
    text: TextPage | None = None
    problem: str | None = None
    """Why its text or its picture is missing, when the other is there."""


@operation(lane="files", tool="get_attachment_payload", command=False)
def attachment(
    run: Run,
    message_id: AnyMessage = None,
    *,
    index: Index = 1,
    path: FilePath = None,
    page: PageNumber = 1,
    picture_at: PictureAt = None,
    transcribe: Annotated[bool | None, About("Read a picture's or recording's words. Default: yes")] = None,
    audio: Annotated[bool, About("Also the sound")] = False,
    original: Annotated[bool, About("The unconverted file, with its metadata")] = False,
) -> Opened:
    """Open a message's attachment, best by message_id: the text of a document, scan, picture, voice note or video,
    and a picture as an image."""
    opened, by_path = described.function(run, message_id, index=index, path=path), message_id is None
    file, opening, mac = opened.file, _opening(run, opened.file), run.hub.mac
    is_written = file.file_type in DOCUMENTS or file.transcript
    wants_text = file.file_type and (
        transcribe or (not original and (is_written or (transcribe is None and not by_path)))
    )
    is_content_asked = bool(original or picture_at or by_path or (audio and file.is_audio))

    def rendered() -> Rendition | None:
        if original:
            return content.original(file, opening.path)
        if picture_at or (file.is_video and not by_path):
            return content.still(mac, file, opening.path, picture_at or 0)
        if is_content_asked or file.is_image:
            most_bytes = _PICTURE_BYTES_BY_PATH if by_path else content.PICTURE_BYTES
            return content.rendition(mac, file, opening.path, most_bytes)
        return None

    if not file.transcript and not wants_text:
        opening.path  # noqa: B018  # raises if the file is not on this Mac
    with ThreadPoolExecutor(1) as beside:
        rendering = beside.submit(rendered)
        try:
            opened.text = opening.text_page(page) if wants_text else None
        except (UnsafeMedia, Unavailable) as error:
            if transcribe or (is_written and not is_content_asked):
                raise
            opened.problem = error.message
        try:
            if shown := rendering.result():
                opening.require_no_code()
            opened.content = shown
        except (UnsafeMedia, Unavailable, Forbidden) as error:
            if is_content_asked or not opened.text:
                raise
            opened.problem = error.message
    return opened


def _opening(run: Run, file: Attachment) -> Opening:
    opening = Opening(run.view, run.hub.engines, file)
    run.audit["target"] = f"message:{file.message_id}"
    run.end_snapshot()
    return opening


def require_no_codes(run: Run, message_id: int | str) -> None:
    """Refuses to forward a message's files if one holds a one-time code that this grant may not see."""
    run.grant.require_read()
    openings = [Opening(run.view, run.hub.engines, file) for file in timeline.find(run.view, message_id).shown_files]
    run.end_snapshot()
    for opening in openings:
        opening.require_no_code()


@operation(needs="owner")
def described(run: Run, message_id: AnyMessage = None, *, index: Index = 1, path: FilePath = None) -> Opened:
    """An attachment, without opening it."""
    if message_id is not None:
        message = timeline.find(run.view, message_id)
        return Opened(attachments.of_message(message, index), len(message.shown_files))
    if not path:
        raise BadArgument("Give message_id or path.")
    return Opened(attachments.by_path(run.view, str(path)), 1)


@operation(needs="owner", lane="files")
def saved_part(run: Run, media_id: MediaId, *, offset: int = 0, converted: bool = False) -> Rendition:
    """A part of an attachment's bytes; or all of it, converted to a JPEG of full size or to M4A."""
    opening = _opening(run, attachments.by_guid(run.view, media_id))
    if converted:
        return content.rendition(run.hub.mac, opening.file, opening.path, None)
    return content.part(opening.file, opening.path, offset)


class Stored(Struct):
    file: Attachment | None
    upload: Upload | None
    path: str
    size: int


@operation(needs="nothing", lane="files", tool=False, command=False)
def media(run: Run, media_id: MediaId, *, download: Annotated[bool, About(is_internal=True)] = False) -> Stored:
    """An upload or an attachment, and where it lies on the Mac."""
    if media_id.startswith(PREFIX):
        uploads = run.hub.outbox.uploads
        file, upload = None, uploads.get(run.grant, media_id)
        path = uploads.path(upload)
    else:
        run.grant.require_read()
        opening = _opening(run, attachments.by_guid(run.view, media_id))
        file, upload, path = opening.file, None, opening.path
        if download:
            opening.require_no_code()
    try:
        return Stored(file, upload, str(path), path.stat().st_size)
    except OSError as error:
        raise UnknownMedia(f"The file cannot be read ({error.strerror}).") from None


@operation(lane="files", tool=False, command=False)
def media_preview(run: Run, media_id: MediaId, *, picture_at: PictureAt = None) -> Rendition:
    """A picture, a PDF's page or a video's frame, upright, under 200 KB and without location data; a voice note as
    M4A."""
    opening = _opening(run, attachments.by_guid(run.view, media_id))
    file, is_still = opening.file, picture_at or opening.file.file_type in ("pdf", "video")
    if not is_still and not content.has_rendition(file):
        raise UnsafeMedia(
            "Only pictures, PDFs, videos and voice notes have a preview. Download it, or ask for its text."
        )
    opening.require_no_code()
    if is_still:
        return content.still(run.hub.mac, file, opening.path, picture_at or 0)
    return content.rendition(run.hub.mac, file, opening.path)


@operation(lane="files", tool=False, command=False)
def media_text(run: Run, media_id: MediaId, *, page: PageNumber = 1) -> TextPage:
    """The text of a document, or the words in a scan, a picture, a voice note or a video."""
    return _opening(run, attachments.by_guid(run.view, media_id)).text_page(page)
