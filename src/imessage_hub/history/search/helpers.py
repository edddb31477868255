"""Reading a large archive's rows in other processes, one for each core. As a program, it reads one share."""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from typing import TypeVar

from imessage_hub.apple.chatdb import Reader
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.history.archive import Archive

T = TypeVar("T")
_PROCESSES = min(4, os.cpu_count() or 1)
_WORTH_THEIR_START = 20
"""Fewer blocks than this are read sooner than other processes can start."""


def in_helpers(
    settings: Settings, read: Callable[[Archive, Reader, range], T], blocks: list[range]
) -> Generator[T, None, None]:
    """What `read` gives for each block, in order. It may stop early or give nothing, and the caller reads the rest."""
    # Each process would open its own copy of an archive, and a frozen program's executable is not Python.
    if _PROCESSES == 1 or len(blocks) < _WORTH_THEIR_START or settings.archive or hasattr(sys, "frozen"):
        return
    from imessage_hub.macos import system

    # Whatever else a process prints can make pickle raise any error.
    with suppress(Exception), ExitStack() as running:
        jobs = (pickle.dumps((settings.encoded(), read, blocks[first::_PROCESSES])) for first in range(_PROCESSES))
        outputs = [running.enter_context(system.output_of(system.own_program(__name__), job)) for job in jobs]
        for output in islice(cycle(outputs), len(blocks)):
            yield pickle.load(output)


def _read_share() -> None:
    gc.disable()  # rows hold no cycles
    encoded, read, blocks = pickle.load(sys.stdin.buffer)
    settings = Settings.decoded(encoded)
    archive = Archive(settings, State(settings.state_db, settings.state_dir))
    for ids in blocks:
        with archive.db.snapshot() as reader:
            result = read(archive, reader, ids)
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _read_share()
