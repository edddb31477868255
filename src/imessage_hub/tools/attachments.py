"""The tool that opens an attachment."""

import base64
from pathlib import Path

from imessage_hub.core.errors import BadArgument, UnknownMedia, UnsafeMedia
from imessage_hub.core.model import Attachment
from imessage_hub.history import attachments, content, timeline
from imessage_hub.history.content import Rendition
from imessage_hub.tools import params, shapes
from imessage_hub.tools.tool import Call, Param, Reply, to_json, tool

_SHOWN_PICTURES = ("image/jpeg", "image/png", "image/gif", "image/webp")


@tool(
    "imessage_get_attachment_payload",
    """Open a message's attachment, best by message_id. A picture comes as an image, a voice note as its transcript,
    a PDF, text file or contact card as its text.""",
    params.ANY_MESSAGE,
    Param("index", "integer", "Which attachment, from 1", default=1, least=1),
    Param("path", "string", "An attachment's filename; adds base64", "file file_path filePath filepath"),
    Param("page", "integer", "Of a long text", default=1, least=1),
    Param("audio", "boolean", "Also the sound", "include_audio"),
    Param("original", "boolean", "The unconverted file, with its metadata"),
    lane="files",
)
def get_attachment_payload(call: Call) -> Reply:
    args = call.args
    by_path = args["message_id"] is None
    if by_path and not args["path"]:
        raise BadArgument("Give message_id or path.")
    notes = []
    with call.hub.archive.reading(call.grant) as view:
        if by_path:
            file = attachments.by_path(view, args["path"])
        else:
            message = timeline.find(view, args["message_id"])
            file = attachments.of_message(message, args["index"])
            if (count := len(attachments.shown_files(message))) > 1:
                notes.append(f"This is attachment {args['index']} of {count}; index picks another.")
    call.audit["target"] = f"message:{file.message_id}"
    payload: shapes.Json = {
        "path": file.path,
        "converted_path": None,
        "mime_type": file.mime_type or "application/octet-stream",
    }
    payload |= {"size_bytes": file.size, "base64": None, **shapes.audio_json(file), "language": None}
    payload |= {"name": file.name, "msg_id": file.message_id}
    wants_sound = args["audio"] or args["original"] or by_path
    if file.transcript and not wants_sound:  # it outlives a recording that has expired
        return Reply.json(payload, " ".join(notes) or None)
    try:
        path = attachments.locate(view, file)
    except UnknownMedia as error:
        raise UnknownMedia(
            f"{error.message} Its transcript is in the message." if file.transcript else error.message
        ) from None

    found: Rendition | None = None
    if args["original"]:
        found = content.original(file, path)
    elif by_path or file.is_image or (file.is_audio and wants_sound):
        # By path a picture travels twice, as base64 for programs and as an image for models.
        found = content.rendition(call.hub.mac, file, path, 90_000 if by_path else content.PICTURE_BYTES)
    elif not content.has_text(file):
        notes.append(
            "It has no transcript; audio=true returns the sound."
            if file.is_audio
            else "It has no text; original=true returns its bytes."
        )
    if content.has_text(file) and not args["original"]:
        payload |= _text(file, path, args["page"], notes, lenient=by_path)

    media = None
    if found:
        encoded = base64.b64encode(found.data).decode()
        is_block = found.mime_type in _SHOWN_PICTURES or (file.is_audio and args["audio"])
        media = (found.mime_type, encoded) if is_block and not (by_path and args["original"]) else None
        payload |= {
            "mime_type": found.mime_type,
            "size_bytes": len(found.data),
            "base64": encoded if by_path or not media else None,
        }
    return Reply(to_json(payload), " ".join(notes) or None, media)


def _text(file: Attachment, path: Path, number: int, notes: list[str], *, lenient: bool) -> shapes.Json:
    try:
        page = content.text_page(file, path, number)
    except UnsafeMedia as error:
        if not lenient:
            raise
        notes.append(error.message)
        return {}
    notes += [f"The text goes on. Repeat the call with page={number + 1}."] * page.has_more
    notes += ["It holds no text; it may be a scan."] * (not page.text)
    return {"text": page.text, "page": page.page, "has_more": page.has_more}
