"""The engine that reads each type of file."""

from functools import lru_cache
from pathlib import Path

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.core.filetypes import DOCUMENTS, SPOKEN, FileType
from imessage_hub.core.model import Attachment, FileText
from imessage_hub.history.models import speech
from imessage_hub.macos import converters
from imessage_hub.macos.system import Mac

MOST_CHARACTERS = 200_000
"""This much of a file's text is kept for search, or looked through for a code."""


class Engines:
    def __init__(self, mac: Mac, models_dir: Path) -> None:
        self._mac = mac
        self._models_dir = models_dir
        self._lately = lru_cache(16)(self._extract)  # paging and ranged downloads come back to one file

    def read(self, file: Attachment, path: Path, characters: int, *, background: bool = False) -> FileText:
        """At least that many characters, if it has them. Unavailable means that an engine is missing."""
        if file.file_type is None:
            raise UnsafeMedia(
                "Text is read from PDFs, Word, Excel and PowerPoint files, invitations, contact cards, text files, "
                "pictures, sound and video. This is none of them."
            )
        if background:
            return self._extract(path, file.file_type, characters, None)
        wanted = characters if file.file_type in DOCUMENTS else MOST_CHARACTERS
        return self._lately(path, file.file_type, wanted, path.stat().st_mtime_ns)

    def _extract(self, path: Path, file_type: FileType, characters: int, modified: int | None) -> FileText:
        """`modified` is in the cache's key, so that a changed file is read again. It is None for background work."""
        if file_type in SPOKEN:
            return speech.transcribe(self._mac, self._models_dir, path, background=modified is None)
        return converters.text_of(self._mac, path, file_type, characters=characters, background=modified is None)

    def missing(self) -> dict[FileType | None, str]:
        """The types that cannot be read now, each with the cure."""
        missing: dict[FileType | None, str] = {}
        if cure := converters.ocr_problem(self._mac):
            missing["picture"] = cure
        if cure := speech.problem(self._mac, self._models_dir):
            missing.update(dict.fromkeys(SPOKEN, cure))
        return missing
