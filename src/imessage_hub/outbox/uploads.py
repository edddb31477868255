"""Files that a REST client uploaded in order to send them. Owner-only, and gone after seven days."""

import os
import re
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import MediaTooLarge, StateUnavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.files import open_private
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.core.text import has_control
from imessage_hub.macos import converters
from imessage_hub.macos.system import Mac

PREFIX = "upload_"
_LIFETIME = 7 * clock.DAY
_QUOTA = 2 << 30
_TYPE = re.compile(r"(image|video|audio|text)/[a-z0-9!#$&^_.+-]+|application/(pdf|octet-stream)")


class Upload(Struct):
    id: str
    filename: str
    mime_type: str
    size: int


def too_large(limit: int) -> MediaTooLarge:
    return MediaTooLarge(f"A file may have at most {limit:,} bytes. Send a smaller one, or a link.")


class Uploads:
    def __init__(self, settings: Settings, state: State, mac: Mac) -> None:
        self._folder = settings.media_dir
        self._limit = settings.max_media_bytes
        self._state = state
        self._mac = mac

    def path(self, upload: Upload) -> Path:
        return self._folder / f"{upload.id}.data"

    def check(self, grant: Grant, filename: str, mime_type: str, declared: int) -> Upload:
        """Runs the checks that need no bytes, so that a bad upload is refused before it is received."""
        upload = Upload(f"{PREFIX}{uuid.uuid4()}", _checked_name(filename), _checked_type(mime_type), declared)
        if declared > self._limit:
            raise too_large(self._limit)
        self.expire()
        [(held,)] = self._state.query("SELECT total(size) FROM uploads WHERE principal = ?", grant.principal)
        if held + max(declared, 1) > _QUOTA:
            raise MediaTooLarge("A client may have 2 GiB of uploads. Wait for older ones to expire.")
        return upload

    def store(self, grant: Grant, upload: Upload, chunks: Iterable[bytes]) -> Upload:
        path = self.path(upload)
        try:
            self._receive(upload, chunks)
            if upload.mime_type.startswith("image/"):
                converters.check_picture(self._mac, path)
            row = upload.id, grant.principal, upload.filename, upload.mime_type, upload.size, clock.now()
            self._state.execute("INSERT INTO uploads VALUES (?, ?, ?, ?, ?, ?)", *row)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return upload

    def _receive(self, upload: Upload, chunks: Iterable[bytes]) -> None:
        upload.size = 0
        try:
            with os.fdopen(open_private(self.path(upload), os.O_WRONLY), "wb") as file:
                for chunk in chunks:
                    upload.size += len(chunk)
                    if upload.size > self._limit:
                        raise too_large(self._limit)
                    file.write(chunk)
        except OSError as error:
            raise StateUnavailable(f"The upload could not be stored ({error.strerror}). Check the disk.") from error
        if not upload.size:
            raise UnsafeMedia("The body is empty. Send the file's bytes as the body, without multipart.")

    def get(self, grant: Grant, upload_id: str) -> Upload:
        query = "SELECT id, filename, mime_type, size FROM uploads"
        query += " WHERE id = ? AND created > ? AND (principal = ? OR ?)"
        rows = self._state.query(query, upload_id, clock.now() - _LIFETIME, grant.principal, grant.owner)
        if not rows or not self.path(Upload(*rows[0])).is_file():
            raise UnknownMedia("No upload has this id. Uploads expire after 7 days; upload the file again.")
        return Upload(*rows[0])

    def expire(self) -> None:
        """Also removes what a crash left without a row. Other files in the folder are not ours."""
        self._state.execute("DELETE FROM uploads WHERE created <= ?", clock.now() - _LIFETIME)
        live = {upload_id for (upload_id,) in self._state.query("SELECT id FROM uploads")}
        for path in self._folder.glob(f"{PREFIX}*.data"):
            with suppress(FileNotFoundError):
                if path.stem not in live and path.stat().st_mtime < time.time() - 3600:
                    path.unlink()


def _checked_name(filename: str) -> str:
    name = filename.strip()
    unsafe = has_control(name) or re.search(r'[/\\";]', name) or name in (".", "..", "metadata.json")
    if unsafe or not 1 <= len(name.encode()) <= 255:
        raise UnsafeMedia('X-Filename must be a plain name of 1 to 255 bytes, without / \\ " or ;.', "X-Filename")
    return name


def _checked_type(mime_type: str) -> str:
    lowered = mime_type.strip().lower()
    if len(lowered) > 127 or not _TYPE.fullmatch(lowered):
        raise UnsafeMedia(
            "Content-Type must be an image, video, audio or text type, application/pdf or "
            "application/octet-stream, without parameters.",
            "Content-Type",
        )
    return lowered
