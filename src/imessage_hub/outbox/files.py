"""Files to send: which local ones a caller may attach, and staging them where Messages can read."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from imessage_hub.apple.attachments import guess_type
from imessage_hub.core.errors import BadContent, Forbidden, UnknownMedia
from imessage_hub.core.files import private_folder
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.text import quoted
from imessage_hub.history import attachments, timeline
from imessage_hub.history.archive import View
from imessage_hub.outbox.uploads import Uploads, too_large
from imessage_hub.outbox.vault import Vault

_BYTES = "application/octet-stream"


class File(Struct, frozen=True):
    id: str
    """The upload's id, or `file_<n>`."""
    path: str
    name: str
    mime_type: str
    size: int
    digest: str
    """The SHA-256 of its bytes. An upload never changes, so it has its id here instead."""
    is_sealed: bool = False
    """It lies in the vault, under its id."""


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def uploaded(uploads: Uploads, grant: Grant, upload_id: str) -> File:
    upload = uploads.get(grant, upload_id)
    return File(upload.id, str(uploads.path(upload)), upload.filename, upload.mime_type, upload.size, upload.id)


def local(settings: Settings, grant: Grant, typed: str, number: int) -> File:
    if not grant.files:
        raise Forbidden("This client may not attach local files. The owner can grant it --files.")
    try:
        path = Path(os.path.realpath(Path(typed).expanduser()))
        # Before looking at the file, so that the answer does not tell what exists elsewhere.
        if not grant.any_file and not _is_shared(settings, path):
            folders = ", ".join(map(str, settings.send_directories))
            raise Forbidden(f"Only visible files under {folders} can be attached (IMESSAGE_SEND_DIRECTORIES).")
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            raise BadContent(f"{quoted(typed)} is empty, or is not a plain file.", "attachment")
        if status.st_size > settings.max_media_bytes:
            raise too_large(settings.max_media_bytes)
        if any(path.samefile(file) for file in settings.chat_db.parent.glob(settings.chat_db.name + "*")):
            raise Forbidden("The Messages database cannot be attached.")  # reading it would drop our locks
        mime_type = guess_type(path.name) or _BYTES
        return File(f"file_{number}", str(path), path.name, mime_type, status.st_size, _digest(path))
    except (OSError, ValueError, RuntimeError):
        raise UnknownMedia(f"There is no readable file at {quoted(typed[:300])}.") from None


def forwarded(view: View, message_id: int | str | None, first_number: int) -> list[File]:
    if message_id is None:
        return []
    view.grant.require_read()
    message, found = timeline.find(view, message_id), []
    attachments.of_message(message, 1)  # raises if it has none
    for number, file in enumerate(message.shown_files, first_number):
        path, limit = attachments.locate(view, file), view.archive.settings.max_media_bytes
        if (size := path.stat().st_size) > limit:
            raise too_large(limit)
        # It takes its name on disk, because the name that its sender chose may hold a slash.
        found.append(File(f"file_{number}", str(path), path.name, file.mime_type or _BYTES, size, _digest(path)))
    return found


def _is_shared(settings: Settings, path: Path) -> bool:
    if path.is_relative_to(settings.state_dir.resolve()):
        return False
    for root in (folder.resolve() for folder in settings.send_directories):
        if path.is_relative_to(root):
            below = [step for step in (path, *path.parents) if not root.is_relative_to(step)]
            if not any(step.name.startswith(".") or _is_flagged_hidden(step) for step in below):
                return True
    return False


def _is_flagged_hidden(path: Path) -> bool:
    return path.exists() and bool(getattr(path.stat(), "st_flags", 0) & stat.UF_HIDDEN)


def staging_folder(settings: Settings, request_id: str) -> Path:
    """Messages' sandbox reads only its own folder: from anywhere else the send ends Not Delivered."""
    return settings.attachment_dir / "imessage-hub" / request_id


def _as_checked(file: File) -> bytes:
    data = Path(file.path).read_bytes()
    if file.digest not in (file.id, hashlib.sha256(data).hexdigest()):
        raise BadContent(f"{quoted(file.name)} changed after it was checked, so nothing was sent.", "attachment")
    return data


def seal(vault: Vault, request_id: str, files: Sequence[File]) -> Iterator[File]:
    for file in files:
        yield structs.replace(file, path=str(vault.seal(request_id, file.id, _as_checked(file))), is_sealed=True)


def stage(settings: Settings, vault: Vault, request_id: str, files: Sequence[File]) -> list[str]:
    staged = []
    for number, file in enumerate(files):
        copy = private_folder(private_folder(staging_folder(settings, request_id)) / str(number)) / file.name
        copy.write_bytes(vault.open(request_id, file.id) if file.is_sealed else _as_checked(file))
        staged.append(str(copy))
    return staged
