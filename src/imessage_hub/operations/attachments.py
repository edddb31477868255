"""Operations that open an attachment or an upload."""

from pathlib import Path
from typing import Annotated

from msgspec import Struct

from imessage_hub.core.errors import BadArgument, UnknownMedia, UnsafeMedia
from imessage_hub.core.model import Attachment
from imessage_hub.history import attachments, content, timeline
from imessage_hub.history.content import Rendition, TextPage
from imessage_hub.operations.common import AnyMessage
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About
from imessage_hub.outbox.uploads import PREFIX, Upload

_PICTURE_BYTES_BY_PATH = 90_000
"""By path a picture travels twice over MCP, as base64 for programs and as an image for models."""

MediaId = Annotated[str, About("An attachment's GUID, or an upload's id")]
PageNumber = Annotated[int, About(f"Of a long text; {content.PAGE_CHARACTERS:,} characters each", least=1)]


class Opened(Struct):
    file: Attachment
    count: int
    """How many attachments its message has."""
    content: Rendition | None = None
    text: TextPage | None = None
    text_problem: str | None = None


@operation(lane="files", tool="get_attachment_payload", command=False)
def attachment(
    run: Run,
    message_id: AnyMessage = None,
    *,
    index: Annotated[int, About("Which attachment, from 1", least=1)] = 1,
    path: Annotated[str | Path | None, About("An attachment's filename; adds its bytes", is_path=True)] = None,
    page: PageNumber = 1,
    audio: Annotated[bool, About("Also the sound")] = False,
    original: Annotated[bool, About("The unconverted file, with its metadata")] = False,
) -> Opened:
    """Open a message's attachment, best by message_id. A picture comes as an image, a voice note as its transcript,
    a PDF, text file or contact card as its text."""
    view, by_path = run.view, message_id is None
    if message_id is not None:
        message = timeline.find(view, message_id)
        opened = Opened(attachments.of_message(message, index), len(message.shown_files))
    elif path:
        opened = Opened(attachments.by_path(view, str(path)), 1)
    else:
        raise BadArgument("Give message_id or path.")
    run.end_snapshot()
    file, wants_sound = opened.file, audio or original or by_path
    run.audit["target"] = f"message:{file.message_id}"
    if file.transcript and not wants_sound:  # it outlives a recording that has expired
        return opened
    try:
        place = attachments.locate(view, file)
    except UnknownMedia as error:
        raise UnknownMedia(error.message + " Its transcript is in the message." * bool(file.transcript)) from None
    if original:
        opened.content = content.original(file, place)
    elif by_path or file.is_image or (file.is_audio and wants_sound):
        size = _PICTURE_BYTES_BY_PATH if by_path else content.PICTURE_BYTES
        opened.content = content.rendition(run.hub.mac, file, place, size)
    if content.has_text(file) and not original:
        try:
            opened.text = content.text_page(file, place, page)
        except UnsafeMedia as error:
            if not opened.content:
                raise
            opened.text_problem = error.message
    return opened


class Stored(Struct):
    file: Attachment | None
    upload: Upload | None
    path: str
    size: int


@operation(needs="nothing", lane="files", tool=False, command=False)
def media(run: Run, media_id: MediaId) -> Stored:
    """An upload or an attachment, and where it lies on the Mac."""
    if media_id.startswith(PREFIX):
        uploads = run.hub.outbox.uploads
        file, upload = None, uploads.get(run.grant, media_id)
        path = uploads.path(upload)
    else:
        run.grant.require_read()
        file, upload = _attachment(run, media_id), None
        path = attachments.locate(run.view, file)
    try:
        return Stored(file, upload, str(path), path.stat().st_size)
    except OSError as error:
        raise UnknownMedia(f"The file cannot be read ({error.strerror}).") from None


@operation(lane="files", tool=False, command=False)
def media_preview(run: Run, media_id: MediaId) -> Rendition:
    """A picture upright, under 200 KB and without location data; a voice note as M4A."""
    view, file = run.view, _attachment(run, media_id)
    run.end_snapshot()
    if not content.has_rendition(file):
        raise UnsafeMedia("Only pictures and voice notes have a preview. Download the file, or ask for its text.")
    return content.rendition(run.hub.mac, file, attachments.locate(view, file))


@operation(lane="files", tool=False, command=False)
def media_text(run: Run, media_id: MediaId, *, page: PageNumber = 1) -> TextPage:
    """The text of a PDF, text file or contact card, or a voice note's transcript."""
    view, file = run.view, _attachment(run, media_id)
    run.end_snapshot()
    if file.transcript:
        return TextPage(file.transcript, 1, False)
    return content.text_page(file, attachments.locate(view, file), page)


def _attachment(run: Run, guid: str) -> Attachment:
    file = attachments.by_guid(run.view, guid)
    run.audit["target"] = f"message:{file.message_id}"
    return file
