"""Choosing a file's reader, and stopping it once there is enough text."""

import re
from pathlib import Path
from pkgutil import resolve_name

import msgspec

from imessage_hub.macos.extraction import MAX_CHARACTERS, Reading

_READERS = {
    "pdf": "pdf:pages",
    "word": "office:word",
    "excel": "office:excel",
    "powerpoint": "office:powerpoint",
    "calendar": "plain:calendar",
    "card": "plain:cards",
    "text": "plain:text",
    "picture": "ocr:picture",
}
"""Each takes a path and a `Reading`, and yields pieces of text that carry their own line ends."""


def text(path: Path, file_type: str, characters: str, ocr: str) -> bytes:
    reading, wanted = Reading(ocr), int(characters)
    pieces, length = [], 0
    for piece in resolve_name(f"{__package__}.{_READERS[file_type]}")(path, reading):
        pieces.append(re.sub(r"\r\n?|\v", "\n", piece).replace("\0", ""))
        # Trailing space is dropped from the result, so it counts only once words follow it.
        words = pieces[-1].rstrip()
        if words and length + len(words) >= min(wanted, MAX_CHARACTERS + 1):
            break
        length += len(pieces[-1])
    found = "".join(pieces).rstrip()
    if min(len(found), wanted) > MAX_CHARACTERS:
        reading.leave_out(f"Only the first {MAX_CHARACTERS:,} characters were read.")
    reading.result.text = found[:MAX_CHARACTERS].encode(errors="replace").decode()  # JSON has no lone surrogates
    return msgspec.json.encode(reading.result)
