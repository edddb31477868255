"""Owner-only files and locks that hold across processes."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def open_private(path: Path, flags: int = os.O_RDWR) -> int:
    private_folder(path.parent)
    return os.open(path, flags | os.O_CREAT, 0o600)


@contextmanager
def _draft(path: Path, data: bytes) -> Iterator[Path]:
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with os.fdopen(open_private(draft), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    with _draft(path, data) as draft:
        draft.replace(path)


def kept_secret(path: Path) -> str:
    """The secret in this file, generated on first use. Racing processes agree on one."""
    if not path.exists():
        with _draft(path, secrets.token_hex(32).encode() + b"\n") as draft, suppress(FileExistsError):
            os.link(draft, path)
    secret = path.read_text(encoding="utf-8-sig").strip()
    if not secret:
        raise OSError(f"{path} is empty; delete it to have a new secret generated")
    return secret


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[int | None]:
    """Yields the locked descriptor, or None if it is taken and `wait` is off.

    The lock lasts until every copy of the descriptor closes, so a child that inherits it keeps it.
    """
    descriptor = open_private(path)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = None
        else:
            held = descriptor
        yield held
    finally:
        os.close(descriptor)
