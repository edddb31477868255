"""Reading a large archive's blocks in other processes, one for each core. As a program, it reads one share."""

import gc
import os
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from imessage_hub.apple import searchable
from imessage_hub.core.settings import Settings
from imessage_hub.core.state import State
from imessage_hub.history.archive import Archive
from imessage_hub.history.search.segment import Segment, read_segments
from imessage_hub.macos import system

_PROCESSES = min(4, os.cpu_count() or 1)
_WORTH_THEIR_START = 20
"""Fewer blocks than this are read sooner than other processes can start."""

Take = Callable[[int, object, list[Segment]], bool]
"""Is given a block, its fingerprint and its segments, and returns whether more are wanted."""


def read_blocks(settings: Settings, blocks: list[int], size: int, take: Take) -> None:
    """It may deliver only some blocks, or none, so the caller reads the rest itself."""
    # Each process would open its own copy of an archive, and a frozen program's executable is not Python.
    if _PROCESSES == 1 or len(blocks) < _WORTH_THEIR_START or settings.archive or hasattr(sys, "frozen"):
        return

    def receive(share: list[int]) -> None:
        asked = settings.encoded() + b"\n" + msgspec.json.encode(share)
        program = (*system.own_program(__name__), str(size))
        # The output ends with EOFError. Anything else that a process prints can make pickle raise any error.
        with suppress(Exception), system.output_of(program, asked) as output:
            while take(*pickle.load(output)):
                pass

    with ThreadPoolExecutor(_PROCESSES, "search-helper") as pool:
        list(pool.map(receive, (blocks[first::_PROCESSES] for first in range(_PROCESSES))))


def _read_share(size: int) -> None:
    gc.disable()  # rows hold no cycles
    encoded, _, share = sys.stdin.buffer.read().partition(b"\n")
    settings = Settings.decoded(encoded)
    archive = Archive(settings, State(settings.state_db, settings.state_dir))
    for block in msgspec.json.decode(share, type=list[int]):
        ids = range(block * size, (block + 1) * size)
        with archive.db.snapshot() as reader:
            read = block, searchable.fingerprint(reader, ids), read_segments(archive, reader, ids)
        pickle.dump(read, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _read_share(int(sys.argv[1]))
