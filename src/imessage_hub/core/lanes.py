"""Running the core, which blocks, off the event loop. Slow work has its own threads, so reads never queue behind it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

T = TypeVar("T")
Lane = Literal["read", "search", "files", "write", "wait"]

# Reads hold the GIL, so more threads for them would only take turns.
_THREADS: dict[Lane, int] = {"read": 2, "search": 4, "files": 8, "write": 64, "wait": 256}
_POOLS = {lane: ThreadPoolExecutor(threads, lane) for lane, threads in _THREADS.items()}


async def run_in(lane: Lane, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_POOLS[lane], work)
