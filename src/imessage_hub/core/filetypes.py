"""Which reader a file needs. Senders often give no type or a wrong one, so the name counts too."""

from typing import Literal

FileType = Literal["pdf", "word", "excel", "powerpoint", "calendar", "card", "text", "picture", "audio", "video"]
DOCUMENTS = frozenset[FileType | None](("pdf", "word", "excel", "powerpoint", "calendar", "card", "text"))
SPOKEN = frozenset[FileType | None](("audio", "video"))

_OFFICE = "application/vnd.openxmlformats-officedocument."
_BY_SUFFIX: dict[str, FileType] = {
    "pdf": "pdf",
    "docx": "word",
    "xlsx": "excel",
    "xls": "excel",
    "pptx": "powerpoint",
    "ics": "calendar",
    "vcf": "card",
    **dict.fromkeys(("txt", "csv", "tsv", "md", "log", "json", "xml"), "text"),
}
_BY_PREFIX: dict[str, FileType | None] = {
    "image/svg": None,
    "image/": "picture",
    "audio/": "audio",
    "video/": "video",
    "application/pdf": "pdf",
    f"{_OFFICE}wordprocessingml": "word",
    f"{_OFFICE}spreadsheetml": "excel",
    f"{_OFFICE}presentationml": "powerpoint",
    "text/calendar": "calendar",
    **dict.fromkeys(("text/vcard", "text/x-vcard", "text/x-vlocation"), "card"),
    **dict.fromkeys(("text/", "application/json", "application/xml"), "text"),
}


def type_of(name: str, mime_type: str | None) -> FileType | None:
    """None for a file whose text cannot be read."""
    _, dot, suffix = name.rpartition(".")
    if dot and (found := _BY_SUFFIX.get(suffix.lower())):
        return found
    declared = (mime_type or "").lower()
    return next((found for prefix, found in _BY_PREFIX.items() if declared.startswith(prefix)), None)
