"""An owner-only folder that lasts no longer than the process that made it."""

import atexit
import fcntl
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import FrameType

from imessage_hub.core.files import file_lock

_held: dict[Path, tuple[int, int]] = {}
"""By folder, the process that made it and the descriptor whose lock says that it still lives."""


def hold(folder: Path) -> int:
    """Locks the folder until the returned descriptor closes, which shows that its maker still lives.

    Raises an OSError if another process holds the folder, or if it is a link."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def remove_abandoned(folders: Iterable[Path], remove: Callable[[Path], None] = shutil.rmtree) -> None:
    """Removes those that nobody holds. The caller keeps new folders from being made meanwhile."""
    for folder in folders:
        with suppress(OSError):
            os.close(hold(folder))
            remove(folder)


def sweep(parent: Path) -> None:
    """Removes the folders of processes that were killed."""
    if parent.is_dir():
        with file_lock(parent.with_suffix(".lock")):
            remove_abandoned(parent.iterdir())


def claim(folder: Path) -> bool:
    """Makes the folder. False if it is there already, in which case its maker removes it."""
    if threading.current_thread() is threading.main_thread():  # no other thread may set a handler
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, end_process)
    with file_lock(folder.parent.with_suffix(".lock")):  # so that no sweep finds it before it is locked
        if folder.exists():
            return False
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700)
        _held[folder] = os.getpid(), hold(folder)
    return True


def release(folder: Path) -> None:
    maker, descriptor = _held.get(folder, (0, 0))
    if maker == os.getpid():  # a forked child inherits the table
        shutil.rmtree(folder, ignore_errors=True)
        if _held.pop(folder, None):
            os.close(descriptor)


@atexit.register
def release_all() -> None:
    for folder in list(_held):
        release(folder)


def end_process(number: int, _: FrameType | None) -> None:
    release_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
