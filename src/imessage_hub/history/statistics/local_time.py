"""The local hour of many instants at once."""

import time
from bisect import bisect_left
from functools import lru_cache

import numpy as np

from imessage_hub.core import clock
from imessage_hub.history.statistics.columns import Array

_DAY = 86400
_STRETCH = 256 * _DAY


def _offset(second: int) -> int:
    offset = clock.local(second * clock.SECOND).utcoffset()
    return round(offset.total_seconds()) if offset else 0


@lru_cache(maxsize=512)
def _changes(stretch: int, _zone: object) -> list[tuple[int, int]]:
    """The offset from UTC at the start of this stretch and after each change of the clocks, with its first second."""
    found = [(stretch * _STRETCH, _offset(stretch * _STRETCH))]
    for day in range(stretch * _STRETCH, (stretch + 1) * _STRETCH, _DAY):
        if (offset := _offset(day + _DAY)) != found[-1][1]:
            found.append(
                (day + bisect_left(range(day, day + _DAY), True, key=lambda at: _offset(at) == offset), offset)
            )
    return found


def local_hours(dates: Array) -> Array:
    """For dates in rising order, the hours on the local clock since 2000-12-25, a Monday before every date."""
    hours, done = np.empty(len(dates), np.int32), 0
    while done < len(dates):
        stretch = int(dates[done]) // clock.SECOND // _STRETCH
        changes = _changes(stretch, (time.tzname, time.timezone))
        ends = [*(second for second, _ in changes[1:]), (stretch + 1) * _STRETCH]
        for (_, offset), end in zip(changes, ends, strict=True):
            stop = int(dates.searchsorted(min(end * clock.SECOND - 1, clock.FOREVER), "right"))
            hours[done:stop] = (dates[done:stop] // clock.SECOND + (offset + 7 * _DAY)) // 3600
            done = max(done, stop)
    return hours


def day_of(days: Array | int) -> Array:
    """The dates of days that are counted as `local_hours` counts."""
    return np.asarray(np.datetime64("2000-12-25") + np.asarray(days).astype("timedelta64[D]"))
