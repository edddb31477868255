"""Reading a file as 16 kHz mono samples. Only the child process does this."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imessage_hub.history.models.speech.reports import clock

RATE = 16_000
Samples = NDArray[np.int16]
# None of these names other files, as a playlist does. MOV can, but FFmpeg follows that only if it is told to.
_FORMATS = "caf,mov,mp3,wav,amr,aac,aiff,flac,ogg,matroska"


def read(reader: str, path: Path, max_seconds: int) -> tuple[Samples, str | None]:
    """The samples, and a sentence on what is left out."""
    data, limit, left_out = bytearray(), 2 * RATE * max_seconds, None
    try:
        for piece in _wav(path) if reader == "wav" else _decoded(path):
            data += piece
            if len(data) > limit:
                left_out = f"Only the first {clock(max_seconds)} of a recording is transcribed."
                break
    except Exception:
        if not data:
            raise
        left_out = f"The sound is damaged at {clock(len(data) / 2 / RATE)}, so what follows is left out."
    return np.frombuffer(data, "<i2", min(len(data), limit) // 2), left_out


def _wav(path: Path) -> Iterator[bytes]:
    """What afconvert wrote. Python 3.11's `wave` refuses the extensible header that it may have."""
    with path.open("rb") as file:
        file.seek(12)
        while (header := file.read(8))[:4] != b"data":
            if len(header) < 8:
                raise EOFError
            size = int.from_bytes(header[4:], "little")
            file.seek(size + size % 2, 1)
        yield from iter(lambda: file.read(1 << 16), b"")


def _decoded(path: Path) -> Iterator[bytes]:
    import av

    # FFmpeg gets an open file and no protocol, so it can open nothing itself.
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(file, "r", container_options=options, metadata_errors="ignore") as source:
        if not source.streams.audio:
            if not source.streams.video:
                raise EOFError
            return
        resampler = av.AudioResampler("s16", "mono", RATE)
        for frame in source.decode(audio=0):
            yield from (one.to_ndarray().tobytes() for one in resampler.resample(frame))
        yield from (one.to_ndarray().tobytes() for one in resampler.resample(None))
