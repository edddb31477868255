"""Finding the file of an attachment. Only files that belong to a message that the caller sees."""

import os
from contextlib import suppress
from pathlib import Path

from imessage_hub.apple import caf
from imessage_hub.apple.attachments import owners_by_guid, owners_by_path
from imessage_hub.core.errors import BadArgument, UnknownMedia
from imessage_hub.core.model import Attachment, Message
from imessage_hub.core.text import quoted
from imessage_hub.history.archive import View


def by_guid(view: View, guid: str) -> Attachment:
    return _of_messages(view, [(message_id, guid) for message_id in owners_by_guid(view.reader, guid)])


def by_path(view: View, typed: str) -> Attachment:
    folders = view.archive.folders
    path = os.path.normpath(folders.path(typed))
    return _of_messages(view, owners_by_path(view.reader, folders, path))


def of_message(message: Message, number: int) -> Attachment:
    """`number` counts from 1, among the files that Messages shows."""
    files = message.shown_files
    if not files:
        raise UnknownMedia(f"Message {message.id} has no attachment.")
    if number > len(files):
        raise BadArgument(f"Message {message.id} has {len(files)} attachments; index counts from 1.", "index")
    return files[number - 1]


def _of_messages(view: View, owners: list[tuple[int, str]]) -> Attachment:
    guids = {guid for _, guid in owners}
    for message in view.load(message_id for message_id, _ in owners):
        for file in message.attachments:
            if file.guid in guids:
                look_at_file(view, file)
                return file
    raise UnknownMedia("No message has this attachment. Take its path or id from a message's attachments.")


def locate(view: View, file: Attachment) -> Path:
    """A regular file inside Messages' own folders, reached without a link. Its row may say anything."""
    source = view.archive.source
    if file.path and "\0" not in file.path and (path := source.readable(file.path)):
        return path
    raise UnknownMedia(f"{quoted(file.name)} {source.absence}")


def is_on_disk(view: View, file: Attachment) -> bool:
    """Whether the file is there and may be served. Unlike `locate`, it decrypts nothing."""
    if not file.path or view.archive.source.size(file.path) is None:  # most old files are gone
        return False
    try:
        return view.archive.source.stored(file.path) is not None
    except UnknownMedia:
        return False


def live_film(view: View, file: Attachment) -> Path | None:
    """A Live Photo's film has no row. It lies beside the picture, under the same name."""
    if file.path and file.is_image:
        for suffix in (".MOV", ".mov"):
            film = os.path.splitext(file.path)[0] + suffix  # noqa: PTH122 (an export asks for every picture)
            if film != file.path and view.archive.source.size(film) is not None:
                with suppress(UnknownMedia):
                    return view.archive.source.readable(film)
    return None


def look_at_file(view: View, file: Attachment) -> None:
    """Adds what only the disk knows."""
    file.size_on_disk = view.archive.source.size(file.path or "")
    if not file.on_disk:
        file.absence = "missing" if view.archive.folders.is_archive else "offloaded"
    if file.path and file.mime_type == "audio/x-caf" and is_on_disk(view, file):
        with suppress(OSError), view.archive.source.peek(file.path) as sound:
            file.duration = caf.duration(sound)
