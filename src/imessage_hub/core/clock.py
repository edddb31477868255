"""Instants are integer nanoseconds since 2001-01-01 UTC, as in chat.db. Zero means never."""

import time
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**63 - 1
_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
_UNIX_OFFSET = 978307200
_SECONDS = [f"{second:02}" for second in range(60)]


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


# A page has hundreds of stamps and an export millions, so they are put together from remembered pieces.
@lru_cache(maxsize=4096)
def _day(since_1970: int) -> str:
    return (date(1970, 1, 1) + timedelta(since_1970)).isoformat()


@lru_cache(maxsize=1440)
def minute_stamps(of_day: int) -> tuple[str, str]:
    hour, minute = divmod(of_day, 60)
    return f" {hour % 12 or 12:02}:{minute:02} {'AM' if hour < 12 else 'PM'}", f"T{hour:02}:{minute:02}:"


@lru_cache(maxsize=128)
def _zone(offset: int) -> str:
    return f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"


def local_stamps(instant: int) -> tuple[str | None, str | None]:
    """`2026-09-25 09:25 PM` and `2026-09-25T21:25:00-07:00`."""
    if instant <= 0:
        return None, None
    unix = instant // SECOND + _UNIX_OFFSET
    offset = time.localtime(unix).tm_gmtoff
    days, seconds = divmod(unix + offset, 86400)
    day, (human, iso) = _day(days), minute_stamps(seconds // 60)
    return day + human, f"{day}{iso}{_SECONDS[seconds % 60]}{_zone(offset)}"


def local_iso(instant: int) -> str | None:
    return local_stamps(instant)[1]


def local_minute(instant: int) -> str:
    """`2026-09-25 21:25`, or empty for never."""
    return (local_iso(instant) or "")[:16].replace("T", " ")


def utc_iso(instant: int) -> str | None:
    """`2026-01-02T03:04:05.000Z`."""
    if instant <= 0:
        return None
    days, seconds = divmod(instant // SECOND + _UNIX_OFFSET, 86400)
    return f"{_day(days)}{minute_stamps(seconds // 60)[1]}{_SECONDS[seconds % 60]}.{instant // 10**6 % 1000:03}Z"
