"""Getting the sound out of a file on a Mac, which has no FFmpeg."""

import os
import re
from pathlib import Path

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.macos.system import Command, run

_TIMEOUT = 30
_MAX_BOXES, _MAX_INDEX_BYTES = 64, 16 << 20


def write_sound(afconvert: Command, path: Path, wav: Path) -> bool:
    """Writes 16 kHz mono PCM. False for a video that has no sound."""
    if _is_mute_video(path):  # afconvert would fail on it as on a damaged file
        return False
    options = "-f", "WAVE", "-d", "LEI16@16000", "-c", "1", "--mix"
    finished = run(afconvert, *options, str(path), str(wav), timeout=_TIMEOUT)
    if finished.code is None:
        raise UnsafeMedia(f"Reading this file's sound took over {_TIMEOUT} s, so it was stopped. Ask for the original.")
    if finished.code != 0 or not wav.exists():
        raise UnsafeMedia("macOS could not read this file's sound; it may be damaged. Ask for the original.")
    return True


def _is_mute_video(path: Path) -> bool:
    """MOV and MP4 are a row of boxes. The one named `moov` has an `hdlr` for each track, which gives its kind."""
    try:
        with path.open("rb") as file:
            for _ in range(_MAX_BOXES):
                start, header = file.tell(), file.read(16)
                size = int.from_bytes(header[:4])
                size = int.from_bytes(header[8:]) if size == 1 else size
                if not 8 <= size <= os.fstat(file.fileno()).st_size:
                    break
                if header[4:8] == b"moov" and size <= _MAX_INDEX_BYTES:
                    return set(re.findall(rb"hdlr.{8}(vide|soun)", file.read(size), re.DOTALL)) == {b"vide"}
                file.seek(start + size)
    except OSError:
        pass  # afconvert fails on it next
    return False
