"""Copying attachments into an export, with forms that a browser can show."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from imessage_hub.core.errors import Unavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.files import private_folder
from imessage_hub.core.model import Attachment
from imessage_hub.history import attachments, content
from imessage_hub.history.archive import View
from imessage_hub.history.exporting.shelves import DRAFTS, create
from imessage_hub.history.exporting.style import Copy
from imessage_hub.macos.system import Mac

_PLAYABLE = dict.fromkeys(("image/heic", "image/heif", "image/tiff"), "jpg") | {"audio/x-caf": "m4a"}
_PICTURE_BYTES = 700_000


def tag_of(guid: str) -> str:
    return hashlib.sha256(guid.encode()).hexdigest()[:12]


def safe(name: str) -> str:
    return re.sub(r"[^\w+@]+", "-", name)[:28].strip("-") or "untitled"


class Copier:
    def __init__(self, folder: Path, mac: Mac, *, copies: bool, converts: bool) -> None:
        self._folder, self._mac, self.copies, self._converts = folder / "attachments", mac, copies, converts
        self._present = {*os.listdir(self._folder)} if self._folder.exists() else set()  # noqa: PTH208
        self.copied = self.unconverted = 0

    def copy_of(self, view: View, file: Attachment, *, is_there: bool) -> Copy | None:
        """An earlier run's copy counts, whether or not this run copies."""
        is_wanted = self.copies and is_there
        if not is_wanted and not self._present:
            return None
        stem, dot, extension = file.name.rpartition(".")
        name = f"{tag_of(file.guid)}-" + (f"{safe(stem)}.{safe(extension)}" if dot else safe(file.name))
        playable, film = f"{name}.{_PLAYABLE.get(file.mime_type or '')}", f"{name}.mov"
        with suppress(UnknownMedia):
            if is_wanted:
                is_new = self._copy(source := attachments.locate(view, file), name)
                if file.is_image and (moving := attachments.live_film(view, file)):
                    self._copy(moving, film)
                if self._converts and file.mime_type in _PLAYABLE and (is_new or playable not in self._present):
                    self._convert(file, source, playable)
        original, *others = (f"attachments/{one}" if one in self._present else None for one in (name, playable, film))
        return Copy(original, *others) if original else None

    def _copy(self, source: Path, name: str) -> bool:
        """Returns whether it copied. A file is copied again if it has grown, as one does that was still downloading."""
        if name in self._present and (self._folder / name).stat().st_size >= source.stat().st_size:
            return False
        create(self._draft).close()
        shutil.copyfile(source, self._draft)
        self._keep(name)
        self.copied += 1
        return True

    def _convert(self, file: Attachment, source: Path, name: str) -> None:
        try:
            data = content.rendition(self._mac, file, source, _PICTURE_BYTES).data
        except (UnsafeMedia, Unavailable):
            self.unconverted += 1
            return
        with create(self._draft) as draft:
            draft.write(data)
        self._keep(name)

    @property
    def _draft(self) -> Path:
        return self._folder.parent / DRAFTS / f"copy-{os.getpid()}"

    def _keep(self, name: str) -> None:
        self._draft.replace(private_folder(self._folder) / name)
        self._present.add(name)
