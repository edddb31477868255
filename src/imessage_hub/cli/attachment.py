"""`imessage attachment`: an operation, and saving what it returns."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from imessage_hub.cli.context import BadUsage, Json, invoke
from imessage_hub.cli.conversation import foreign
from imessage_hub.cli.screen import print_entry, print_json, print_note
from imessage_hub.core.model import Attachment
from imessage_hub.core.text import quoted, visible
from imessage_hub.formats import wording
from imessage_hub.history import content
from imessage_hub.mcp.documents import document
from imessage_hub.operations import attachments

Which = Annotated[str, Parameter(help="A message's id, or an attachment's path.")]
Index = Annotated[int, Parameter(help="Which of the message's attachments, from 1.")]
_CONVERTED = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".m4a": "audio/mp4"}
_SOURCES = {"file": "", "apple": ", transcribed by Messages", "whisper": ", transcribed by Whisper"}


def attachment(
    which: Which,
    /,
    *,
    index: Index = 1,
    page: Annotated[int, Parameter(help="Of a long text.")] = 1,
    picture_at: Annotated[int | None, Parameter(help="Save this page of a PDF, or this second of a video.")] = None,
    original: Annotated[bool, Parameter(help="Never convert it, whatever the name of the new file.")] = False,
    output: Annotated[
        Path | None, Parameter(alias="-o", help="Save the original to this new file. A .jpg or .m4a is converted.")
    ] = None,
    with_segments: Annotated[bool, Parameter(help="In JSON, also when each stretch was spoken.")] = False,
    json: Json = False,
) -> None:
    """Show an attachment's text, or save it."""
    where = {"message_id" if which.isdigit() else "path": which, "index": index}
    if output and not picture_at:
        opened = invoke(attachments.described, **where)
        _save(opened.file, output, converted=not original and _needs_converting(opened.file, output))
    else:
        wanted = {"page": page, "picture_at": picture_at, "original": original}
        opened = invoke(attachments.attachment, **where, **wanted, transcribe=not (original or picture_at))
        if output and opened.content:
            with output.open("xb") as file:
                file.write(opened.content.data)
    about, text = opened.file, None if output or picture_at else opened.text
    if json:
        print_json(document("attachment", opened, {"with_segments": with_segments}))
    else:
        source = _SOURCES.get(text.source, f", read by {text.source.title()}") if text and text.text else ""
        size = wording.size_words(about.size)
        print(f"{quoted(about.name)}: {visible(about.mime_type or 'unknown')}, {size}{source}")
        if text and text.text:
            print_entry([("", "")], ([(foreign(line), "")] for line in text.text.split("\n")))
        elif output:
            print(f"Saved to {output}")
        else:
            print("No words were found in it. " * bool(text) + "Save it with --output FILE.")
    if opened.count > 1:
        print_note(f"This is attachment {index} of {opened.count}; --index picks another.")
    if text and (text.has_more or text.left_out):
        print_note(text.left_out or f"The text goes on. Run it again with --page {page + 1}.")


def transcribe(which: Which, /, *, index: Index = 1, with_segments: bool = False, json: Json = False) -> None:
    """Show the words of a voice note or a video."""
    attachment(which, index=index, with_segments=with_segments, json=json)


def _needs_converting(file: Attachment, output: Path) -> bool:
    """Whether the new name promises a JPEG or an M4A that the file is not."""
    suffix = output.suffix.lower()
    promised = _CONVERTED.get(suffix)
    if promised is None or promised == file.mime_type:
        return False
    if content.has_rendition(file) and file.is_image == promised.startswith("image/"):
        return True
    if file.name.lower().endswith(suffix):
        return False
    raise BadUsage(
        f"{quoted(file.name)} cannot be made a {suffix}. Keep its own ending, or pass --original to save it as it is."
        + " --picture-at saves a PDF's page or a video's frame." * promised.startswith("image/")
    )


def _save(file: Attachment, output: Path, *, converted: bool) -> None:
    with output.open("xb") as target, ExitStack() as on_failure:
        on_failure.callback(output.unlink)
        while True:
            part = invoke(attachments.saved_part, media_id=file.guid, offset=target.tell(), converted=converted)
            if target.write(part.data) < content.PART_BYTES or converted:
                break
        on_failure.pop_all()
