"""Instants are integer nanoseconds since 2001-01-01 UTC, as in chat.db. Zero means never."""

import time
from datetime import UTC, datetime, timedelta
from functools import cache

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**63 - 1
_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
_UNIX_OFFSET = 978307200

# A page has hundreds of stamps and an export millions, so they are put together from these pieces.
_SIXTY = [f"{number:02}" for number in range(60)]
_MINUTES = [f"{hour}:{minute}" for hour in _SIXTY[:24] for minute in _SIXTY]
_AM_PM = [f" {hour}:{minute} {half}" for half in ("AM", "PM") for hour in ("12", *_SIXTY[1:12]) for minute in _SIXTY]
_MILLIS = [f".{milli:03}Z" for milli in range(1000)]


def now() -> int:
    return time.time_ns() - _UNIX_OFFSET * SECOND


def awake() -> int:
    """Nanoseconds that the Mac has been awake since it started. Neither sleep nor setting the clock moves it."""
    return time.monotonic_ns()


def from_seconds(apple_seconds: float) -> int:
    """Float seconds, as in plists and Core Data. Nonsense becomes never."""
    return round(apple_seconds * 1e6) * 1000 if 0 < apple_seconds < 9e9 else 0


def from_datetime(moment: datetime) -> int:
    """A moment without a zone is local. One that the clocks skip moves forward, so a day starts within itself."""
    zoned = moment if moment.tzinfo else datetime.fromtimestamp(moment.timestamp(), UTC)
    return max(-FOREVER, min(FOREVER, (zoned - _EPOCH) // timedelta(microseconds=1) * 1000))


def local(instant: int) -> datetime:
    return datetime.fromtimestamp(instant // SECOND + _UNIX_OFFSET, UTC).astimezone()


@cache
def _day(since_2001: int) -> str:
    return (_EPOCH.date() + timedelta(since_2001)).isoformat()


@cache
def _zone(offset: int) -> str:
    return f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"


def _offset_at(instant: int) -> int:
    """How many minutes local time is ahead of UTC."""
    return time.localtime(instant // SECOND + _UNIX_OFFSET).tm_gmtoff // 60


Days = dict[int, tuple[str, int | None, str]]
"""By UTC day: its date, its local offset unless that changes within it, and the offset as text.

Asking the system for the offset takes longer than writing a stamp, so an export passes one of these to every call.
It must not outlive its job, because the Mac may move to another time zone.
"""


def _learn(days: Days, day: int) -> tuple[str, int | None, str]:
    first, last = _offset_at(day * DAY), _offset_at((day + 1) * DAY - 1)
    return days.setdefault(day, (_day(day), first if first == last else None, _zone(first)))


def local_stamps(instant: int, days: Days | None = None) -> tuple[str | None, str | None]:
    """`2026-09-25 09:25 PM` and `2026-09-25T21:25:00-07:00`."""
    if instant <= 0:
        return None, None
    minutes, second = divmod(instant // SECOND, 60)
    offset = None
    if days is not None:
        _, offset, zone = days.get(minutes // 1440) or _learn(days, minutes // 1440)
    if offset is None:
        offset = _offset_at(instant)
        zone = _zone(offset)
    minutes += offset
    day, minute = _day(minutes // 1440), minutes % 1440
    return day + _AM_PM[minute], f"{day}T{_MINUTES[minute]}:{_SIXTY[second]}{zone}"


def utc_and_time(instant: int, days: Days) -> tuple[str, str]:
    """`utc_iso` and the local `21:25`, both empty for never. An export needs both for every line."""
    if instant <= 0:
        return "", ""
    day, millis = divmod(instant // 1_000_000, 86_400_000)
    name, offset, _ = days.get(day) or _learn(days, day)
    if offset is None:
        offset = _offset_at(instant)
    minute = millis // 60_000
    stamp = f"{name}T{_MINUTES[minute]}:{_SIXTY[millis // 1000 % 60]}{_MILLIS[millis % 1000]}"
    return stamp, _MINUTES[(minute + offset) % 1440]


def local_iso(instant: int) -> str | None:
    return local_stamps(instant)[1]


def local_minute(instant: int) -> str:
    """`2026-09-25 21:25`, or empty for never."""
    return (local_iso(instant) or "")[:16].replace("T", " ")


def utc_iso(instant: int) -> str | None:
    """`2026-01-02T03:04:05.000Z`."""
    if instant <= 0:
        return None
    day, millis = divmod(instant // 1_000_000, 86_400_000)
    return f"{_day(day)}T{_MINUTES[millis // 60_000]}:{_SIXTY[millis // 1000 % 60]}{_MILLIS[millis % 1000]}"
