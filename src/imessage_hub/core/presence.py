"""How a command finds the server that is running, if one is."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from imessage_hub.core.files import file_lock, open_private


class Presence(msgspec.Struct):
    pid: int
    url: str
    socket: str
    """An owner-only Unix socket that takes calls from other commands."""
    chat_db: str
    variables: dict[str, str]
    version: str = ""


@contextmanager
def announce(folder: Path, presence: Presence) -> Iterator[None]:
    """Says that this process serves, unless another already does. A crash withdraws it too."""
    with file_lock(folder / "server.lock", wait=False) as first:
        if first is None:
            yield
            return
        # A second lock, because readers probe it and must not make a starting server think it is second.
        with os.fdopen(open_private(folder / "server.json", os.O_WRONLY | os.O_TRUNC), "wb", 0) as file:
            file.write(msgspec.json.encode(presence))
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def find(folder: Path) -> Presence | None:
    try:
        with open(f"{folder}/server.json", "rb", buffering=0) as file:  # noqa: PTH123 (every call pays for this)
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return msgspec.json.decode(file.read(), type=Presence)
    except (OSError, msgspec.DecodeError):
        pass
    return None
