"""`imessage attachment`: an operation, and saving what it returns."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from imessage_hub.cli.context import Json, invoke
from imessage_hub.cli.screen import print_entry, print_json, print_note
from imessage_hub.core.text import quoted, visible
from imessage_hub.formats import wording
from imessage_hub.mcp.documents import document
from imessage_hub.operations import attachments


def attachment(
    which: Annotated[str, Parameter(help="A message's id, or an attachment's path.")],
    /,
    *,
    index: Annotated[int, Parameter(help="Which of the message's attachments, from 1.")] = 1,
    page: Annotated[int, Parameter(help="Of a long text.")] = 1,
    original: Annotated[bool, Parameter(help="Do not convert or shrink it.")] = False,
    output: Annotated[Path | None, Parameter(alias="-o", help="Save it to this new file.")] = None,
    json: Json = False,
) -> None:
    """Show an attachment's text, or save it."""
    opening = partial(
        invoke, attachments.attachment, **{"message_id" if which.isdigit() else "path": which}, index=index
    )
    opened = opening(page=page, original=original, audio=output is not None)
    if output:
        opened = opened if opened.content else opening(original=True)
        assert opened.content
        with output.open("xb") as file:
            file.write(opened.content.data)
    if json:
        print_json(document("attachment", opened, {}))
    else:
        content, about = opened.content, opened.file
        kind, size = (content.mime_type, len(content.data)) if content else (about.mime_type or "unknown", about.size)
        print(f"{quoted(about.name)}: {visible(kind)}, {wording.size_words(size)}")
        if not output and (words := (opened.text and opened.text.text) or about.transcript):
            print_entry([("", "")], ([(visible(line), "")] for line in words.split("\n")))
        else:
            print(f"Saved to {output}" if output else "Save it with --output FILE.")
    if opened.count > 1:
        print_note(f"This is attachment {index} of {opened.count}; --index picks another.")
    if opened.text and opened.text.has_more and not output:
        print_note(f"The text goes on. Run it again with --page {page + 1}.")
