"""Converting strangers' files. Each conversion is a child process: it can hang, crash or swell alone."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec

from imessage_hub.core.errors import Unavailable, UnsafeMedia
from imessage_hub.core.filetypes import FileType
from imessage_hub.core.model import FileText
from imessage_hub.macos.decode import ERRORS
from imessage_hub.macos.extraction import NO_OCR
from imessage_hub.macos.pictures import heif_size, refuse_if_huge
from imessage_hub.macos.system import Command, Finished, Mac, own_program, run

_TIMEOUT, _TEXT_TIMEOUT, _BACKGROUND_TIMEOUT = 30, 60, 900
_AT_ONCE = threading.BoundedSemaphore(2)


def small_picture(mac: Mac, path: Path, max_bytes: int | None) -> tuple[bytes, str]:
    with _readable_picture(mac, path) as readable:
        return _picture(_decode("picture", readable, str(max_bytes or 0)))


def page_picture(mac: Mac, path: Path, number: int, max_bytes: int) -> tuple[bytes, str]:
    """A page of a PDF, counted from 1."""
    return _picture(_decode("page", path, str(number), str(max_bytes)))


def frame_picture(mac: Mac, path: Path, seconds: float, max_bytes: int) -> tuple[bytes, str]:
    """What a video shows at that time, upright."""
    return _picture(_decode("frame", path, str(seconds), str(max_bytes)))


def check_picture(mac: Mac, path: Path) -> None:
    """Raises UnsafeMedia unless the file is a picture of a sane size."""
    with _readable_picture(mac, path) as readable:
        _decode("check", readable)


def m4a(mac: Mac, path: Path) -> bytes:
    if mac.afconvert is None:
        return _decode("audio", path)
    with _converted(mac.afconvert, "voice.m4a", "-f", "m4af", "-d", "aac", str(path)) as converted:
        return converted.read_bytes()


def ocr_problem(mac: Mac) -> str | None:
    """Why the words in pictures cannot be read, if they cannot."""
    return None if mac.ocr else NO_OCR


def text_of(mac: Mac, path: Path, file_type: FileType, *, characters: int, background: bool = False) -> FileText:
    """At least that many characters from the start, if the file has them. Speech is not read here."""
    if file_type == "picture" and (problem := ocr_problem(mac)):
        raise Unavailable(problem)
    with _readable_picture(mac, path, background) if file_type == "picture" else nullcontext(path) as readable:
        arguments = file_type, str(characters), mac.ocr or ""
        found = _decode("text", readable, *arguments, timeout=_TEXT_TIMEOUT, background=background)
    return msgspec.json.decode(found, type=FileText)


def _picture(printed: bytes) -> tuple[bytes, str]:
    mime_type, _, data = printed.partition(b"\n")
    return data, mime_type.decode()


@contextmanager
def _readable_picture(mac: Mac, path: Path, background: bool = False) -> Iterator[Path]:
    size = heif_size(path)
    if mac.sips is None or size is None:
        yield path
        return
    refuse_if_huge(*size)
    arguments = "-s", "format", "jpeg", str(path), "--out"
    with _converted(mac.sips, "picture.jpg", *arguments, background=background) as converted:
        yield converted


@contextmanager
def _converted(command: Command, name: str, *arguments: str, background: bool = False) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="imessage-") as folder:
        output = Path(folder, name)
        if _run((*command, *arguments, str(output)), _TIMEOUT, background).code != 0 or not output.exists():
            raise UnsafeMedia("macOS could not convert this file; it may be damaged. Ask for the original.")
        yield output


def _decode(job: str, path: Path, *arguments: str, timeout: int = _TIMEOUT, background: bool = False) -> bytes:
    finished = _run((*own_program("imessage_hub.macos.decode"), job, str(path), *arguments), timeout, background)
    if finished.code == 0:
        return finished.output
    if finished.code in ERRORS and finished.output:
        raise ERRORS[finished.code](finished.output.decode(errors="replace"))
    raise UnsafeMedia("This file is damaged or too large to read.")


def _run(command: Command, timeout: int, background: bool) -> Finished:
    if background:  # It runs at the lowest priority, so it gets longer and takes no slot from a waiting caller.
        command, timeout = ("nice", "-n", "20", *command), _BACKGROUND_TIMEOUT
    with nullcontext() if background else _AT_ONCE:
        finished = run(command, timeout=timeout)
    if finished.code is None:
        raise UnsafeMedia(f"Reading this file took over {timeout} s, so it was stopped. Ask for the original.")
    return finished
