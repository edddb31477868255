"""Running the core, which blocks, off the event loop. Slow work has its own threads, so reads never queue behind it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
Lane = Literal["read", "search", "files", "write", "wait"]

_THREADS: dict[Lane, int] = {"read": 2, "search": 4, "files": 8, "write": 64, "wait": 256}
_POOLS = {lane: ThreadPoolExecutor(threads, lane) for lane, threads in _THREADS.items()}
_LONGEST_TURN = 0.02
_turns = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()


async def run_in(lane: Lane, work: Callable[[], T]) -> T:
    """Reads and searches take turns in order of arrival, and one that is slow lets the next start beside it.

    sqlite3 gives up the GIL for every value that it fetches, so two at once take far longer than one after the other.
    """
    loop = asyncio.get_running_loop()
    if lane not in ("read", "search"):
        return await loop.run_in_executor(_POOLS[lane], work)
    turn, is_mine = _turns.get(loop) or _turns.setdefault(loop, asyncio.Lock()), True

    def end_turn() -> None:
        nonlocal is_mine
        if is_mine:
            is_mine = False
            turn.release()

    await turn.acquire()
    timer = loop.call_later(_LONGEST_TURN, end_turn)
    try:
        return await loop.run_in_executor(_POOLS[lane], work)
    finally:
        timer.cancel()
        end_turn()
