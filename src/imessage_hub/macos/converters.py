"""Converting strangers' files. Each conversion is a child process: it can hang, crash or swell alone."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.macos.decode import heif_size, refuse_if_huge
from imessage_hub.macos.system import Command, Mac, own_program, run

_TIMEOUT = 30
_AT_ONCE = threading.BoundedSemaphore(2)


def small_picture(mac: Mac, path: Path, max_bytes: int) -> tuple[bytes, str]:
    with _readable_picture(mac, path) as readable:
        mime_type, _, data = _decode("picture", readable, str(max_bytes)).partition(b"\n")
    return data, mime_type.decode()


def check_picture(mac: Mac, path: Path) -> None:
    """Raises UnsafeMedia unless the file is a picture of a sane size."""
    with _readable_picture(mac, path) as readable:
        _decode("check", readable)


def m4a(mac: Mac, path: Path) -> bytes:
    if mac.afconvert is None:
        return _decode("audio", path)
    with _converted(mac.afconvert, "voice.m4a", "-f", "m4af", "-d", "aac", str(path)) as converted:
        return converted.read_bytes()


def pdf_text(path: Path, characters: int) -> str:
    """At least that many characters from the start, if it has them."""
    return _decode("pdf", path, str(characters)).decode()


@contextmanager
def _readable_picture(mac: Mac, path: Path) -> Iterator[Path]:
    size = heif_size(path)
    if mac.sips is None or size is None:
        yield path
        return
    refuse_if_huge(*size)
    with _converted(mac.sips, "picture.jpg", "-s", "format", "jpeg", str(path), "--out") as converted:
        yield converted


@contextmanager
def _converted(command: Command, name: str, *arguments: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="imessage-") as folder:
        output = Path(folder, name)
        with _AT_ONCE:
            finished = run(command, *arguments, str(output), timeout=_TIMEOUT)
        if finished.code != 0 or not output.exists():
            raise UnsafeMedia("macOS could not convert this file; it may be damaged. Ask for the original.")
        yield output


def _decode(job: str, path: Path, *arguments: str) -> bytes:
    with _AT_ONCE:
        finished = run(own_program("imessage_hub.macos.decode"), job, str(path), *arguments, timeout=_TIMEOUT)
    if finished.code == 0:
        return finished.output
    if finished.code is None:
        raise UnsafeMedia(f"Reading this file took over {_TIMEOUT} s, so it was stopped. Ask for the original.")
    raise UnsafeMedia(finished.output.decode(errors="replace") or "This file is damaged or too large to read.")
