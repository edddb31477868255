"""Instants are integer nanoseconds since 2001-01-01 UTC, as in chat.db. Zero means never."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from imessage_hub.core.errors import BadArgument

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


def from_seconds(apple_seconds: float) -> int:
    """Float seconds, as in plists and Core Data. Nonsense becomes never."""
    return round(apple_seconds * 1e6) * 1000 if 0 < apple_seconds < 9e9 else 0


def from_datetime(moment: datetime) -> int:
    """A moment without a zone is local."""
    zoned = moment if moment.tzinfo else moment.astimezone()
    return max(-FOREVER, min(FOREVER, (zoned - _EPOCH) // timedelta(microseconds=1) * 1000))


def local(instant: int) -> datetime:
    return datetime.fromtimestamp(instant // SECOND + _UNIX_OFFSET, UTC).astimezone()


# A page has hundreds of stamps and an export millions, so they are put together from remembered pieces.
@lru_cache(maxsize=4096)
def _day(since_1970: int) -> str:
    return (date(1970, 1, 1) + timedelta(since_1970)).isoformat()


@lru_cache(maxsize=1440)
def _minute(of_day: int) -> tuple[str, str]:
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
    day, (human, iso) = _day(days), _minute(seconds // 60)
    return day + human, f"{day}{iso}{_SECONDS[seconds % 60]}{_zone(offset)}"


def local_iso(instant: int) -> str | None:
    return local_stamps(instant)[1]


def utc_iso(instant: int) -> str | None:
    """`2026-01-02T03:04:05.000Z`."""
    if instant <= 0:
        return None
    days, seconds = divmod(instant // SECOND + _UNIX_OFFSET, 86400)
    return f"{_day(days)}{_minute(seconds // 60)[1]}{_SECONDS[seconds % 60]}.{instant // 10**6 % 1000:03}Z"


_UNITS = {"m": MINUTE, "min": MINUTE, "minute": MINUTE, "h": HOUR, "hr": HOUR, "hour": HOUR, "d": DAY}
_UNITS |= {"day": DAY, "w": 7 * DAY, "week": 7 * DAY, "mo": 30 * DAY, "month": 30 * DAY}
_UNITS |= {"y": 365 * DAY, "year": 365 * DAY}
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"]
_MONTHS = ["%Y-%m", "%B %Y", "%b %Y"]
_TIMES = ["%Y-%m-%d %I:%M%p", "%Y-%m-%d %I%p", "%Y-%m-%d %H:%M"]


def parse_moment(typed: str | date, name: str, *, end: bool = False) -> int:
    """A date as people and models type it. A day, month or year means its start, or with `end` its end."""
    words = " ".join(str(typed).lower().replace(",", " ").split())
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b", "", words)
    try:
        span = _calendar_span(words, name, end=end)
        if span:
            return from_datetime(datetime.combine(span[end], datetime.min.time()))
        return max(-FOREVER, min(FOREVER, _exact_moment(words, name)))
    except (ValueError, OverflowError, OSError):
        raise BadArgument(
            f"{name} is not a date. Write it like 2026-03-14, 2026-03-14T09:30, March 2026, yesterday or 3d.", name
        ) from None


def parse_period(start: str | date | None, end: str | date | None) -> tuple[int | None, int | None]:
    """`from` and `to` as typed. A `to` that names a day includes that day."""
    first = None if start is None else parse_moment(start, "from")
    last = None if end is None else parse_moment(end, "to", end=True)
    if first is not None and last is not None and first >= last:
        raise BadArgument("from must be earlier than to.", "from")
    return first, last


def _exact_moment(words: str, name: str) -> int:
    if words == "now":
        return now()
    if re.fullmatch(r"\d+(\.\d+)?", words):
        number = float(words) / 1000 if float(words) > 1e12 else float(words)
        return round((number - _UNIX_OFFSET if number > 1e9 else number) * 1e6) * 1000
    ago = re.fullmatch(r"(?:last |past |-)?(\d+|an? |past ) ?([a-z]+?)s?(?: ago)?", words)
    if ago and ago[2] in _UNITS:
        return now() - (int(ago[1]) if ago[1].isdigit() else 1) * _UNITS[ago[2]]
    spoken = re.fullmatch(r"(.+?) (?:at )?(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d)", words)
    if spoken and (day := _single_day(spoken[1], date.today(), name)):
        return from_datetime(_first_fit(f"{day} {spoken[2].replace(' ', '')}", _TIMES) or datetime.fromisoformat(words))
    return from_datetime(datetime.fromisoformat(words.upper()))


def _first_fit(words: str, formats: list[str]) -> datetime | None:
    for pattern in formats:
        try:
            return datetime.strptime(words, pattern)
        except ValueError:
            continue
    return None


def _month(year: int, month: int) -> tuple[date, date]:
    index = year * 12 + month - 1
    return date(index // 12, index % 12 + 1, 1), date((index + 1) // 12, (index + 1) % 12 + 1, 1)


def _calendar_span(words: str, name: str, *, end: bool) -> tuple[date, date] | None:
    today = date.today()
    which, _, period = words.rpartition(" ")
    back = int(which == "last")
    if which in ("this", "last") and period == "week":
        monday = today - timedelta(today.weekday() + 7 * back)
        return monday, monday + timedelta(7)
    if which in ("this", "last") and period == "month":
        return _month(today.year, today.month - back)
    if (which in ("this", "last") and period == "year") or re.fullmatch(r"(19|20)\d\d", words):
        year = int(words) if words.isdigit() else today.year - back
        return date(year, 1, 1), date(year + 1, 1, 1)
    # On 2 January, "to 5 January" does not mean last year's.
    if day := (end and _latest_year(words, _DAYS, today + timedelta(31))) or _single_day(words, today, name):
        return day, day + timedelta(1)
    month = _first_fit(words, _MONTHS) or _latest_year(words, _MONTHS, today)
    return _month(month.year, month.month) if month else None


def _latest_year(words: str, formats: list[str], today: date) -> date | None:
    """`March` or `March 14`, without a year, is the latest one that has begun."""
    fits = (_first_fit(f"{words} {year}", formats) for year in (today.year, today.year - 1))
    return next((fit.date() for fit in fits if fit and fit.date() <= today), None)


def _single_day(words: str, today: date, name: str) -> date | None:
    if words in _NEAR_DAYS:
        return today + timedelta(_NEAR_DAYS[words])
    if (weekday := words.removeprefix("last ")) in _WEEKDAYS:
        days = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
        return today - timedelta(days or 7 * (weekday != words))
    if re.fullmatch(r"20\d{6}", words):
        return date.fromisoformat(words)
    if numeric := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})", words):
        first, second, year = map(int, numeric.groups())
        if first != second and max(first, second) <= 12:
            raise BadArgument(f"{name} could be day first or month first. Write it as YYYY-MM-DD.", name)
        return date(year, min(first, second), max(first, second))
    moment = _first_fit(words, _DAYS)
    return moment.date() if moment else _latest_year(words, _DAYS, today)
