"""The length of a voice note. No column holds it, so it comes from the CAF file's header."""

import os
import struct
from typing import BinaryIO

_MAX_CHUNKS = 32


def duration(file: BinaryIO) -> float | None:
    """Seconds, or None for a file that is not CAF."""
    try:
        if file.read(8)[:4] != b"caff":
            return None
        total = file.seek(0, os.SEEK_END)
        file.seek(8)
        chunks: dict[bytes, tuple[int, bytes]] = {}
        while len(header := file.read(12)) == 12 and len(chunks) < _MAX_CHUNKS:
            kind, size = struct.unpack(">4sq", header)
            start = file.tell()
            size = total - start if size < 0 else min(size, total - start)
            if kind in chunks:
                break
            chunks[kind] = size, file.read(min(size, 32))
            file.seek(start + size)
        rate, packet_bytes, packet_frames = struct.unpack_from(">d8xII", chunks[b"desc"][1])
        if b"pakt" in chunks:
            frames = struct.unpack_from(">8xq", chunks[b"pakt"][1])[0]
        else:  # packets of one size need no table; the data starts with a 4-byte edit count
            frames = (chunks[b"data"][0] - 4) // packet_bytes * packet_frames
        seconds = float(frames / rate)
    except (OSError, KeyError, ZeroDivisionError, struct.error):
        return None
    return round(seconds, 2) if 0 <= seconds < 1e6 else None
