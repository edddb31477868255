"""Files to send: which local ones a caller may attach, and staging them where Messages can read."""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from imessage_hub.apple.attachments import guess_type
from imessage_hub.core.errors import BadContent, Forbidden, UnknownMedia
from imessage_hub.core.files import private_folder
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.text import quoted
from imessage_hub.outbox.uploads import Uploads, too_large


class File(Struct, frozen=True):
    id: str
    """The upload's id, or `file_<n>`."""
    path: str
    name: str
    mime_type: str
    size: int
    digest: str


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
        mime_type = guess_type(path.name) or "application/octet-stream"
        return File(f"file_{number}", str(path), path.name, mime_type, status.st_size, _digest(path))
    except (OSError, ValueError, RuntimeError):
        raise UnknownMedia(f"There is no readable file at {quoted(typed[:300])}.") from None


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


def stage(settings: Settings, request_id: str, files: Sequence[File]) -> list[str]:
    staged = []
    for number, file in enumerate(files):
        copy = private_folder(private_folder(staging_folder(settings, request_id)) / str(number)) / file.name
        shutil.copyfile(file.path, copy)
        if file.digest != file.id and _digest(copy) != file.digest:
            raise BadContent(f"{quoted(file.name)} changed after it was checked, so nothing was sent.", "attachment")
        staged.append(str(copy))
    return staged
