"""Finding the file of an attachment. Only files that belong to a message that the caller sees."""

import os
import stat
from pathlib import Path

from imessage_hub.apple import caf
from imessage_hub.apple.attachments import owners_by_guid, owners_by_path
from imessage_hub.core.errors import BadArgument, UnknownMedia
from imessage_hub.core.model import Attachment, Message
from imessage_hub.core.text import quoted
from imessage_hub.history.archive import View

_UNKNOWN = "No message has this attachment. Take its path or id from a message's attachments."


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
    raise UnknownMedia(_UNKNOWN)


def locate(view: View, file: Attachment) -> Path:
    """A regular file inside Messages' own folders, reached without a link. Its row may say anything."""
    absent = UnknownMedia(
        f"{quoted(file.name)} is not on this Mac: it was offloaded to iCloud, has expired or has not "
        "downloaded yet. Open it in Messages to fetch it."
    )
    if not file.path or "\0" in file.path:
        raise absent
    path = Path(file.path)
    folders = view.archive.folders
    root = next((root for root in (folders.attachments, folders.stickers) if path.is_relative_to(root)), None)
    outside = UnknownMedia(
        "This attachment is not a plain file in the Messages attachment folder, so it is not served."
    )
    if root is None or ".." in path.parts:
        raise outside
    try:
        real = path.resolve(strict=True)
        status = real.stat()
    except (OSError, RuntimeError):
        raise absent from None
    if real != root.resolve() / path.relative_to(root) or not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise outside
    return real


def is_on_disk(view: View, file: Attachment) -> bool:
    if not os.path.lexists(file.path or ""):  # most old files are gone, and this is the cheap way to know
        return False
    try:
        locate(view, file)
    except UnknownMedia:
        return False
    return True


def look_at_file(view: View, file: Attachment) -> None:
    """Adds what only the disk knows."""
    file.on_disk = os.path.lexists(file.path or "")
    if file.mime_type == "audio/x-caf" and is_on_disk(view, file):
        file.duration = caf.duration(locate(view, file))
