"""Stretches of the local calendar, by the names that people give them."""

import re
from datetime import date, datetime, time, timedelta

from imessage_hub.core import clock

Period = tuple[datetime, datetime]
"""Its start, and the first moment after it, on the local wall clock."""

_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "today": 0, "tomorrow": 1}
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_FRIDAY, _SATURDAY = 4, 5
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"]
_MONTHS = ["%Y-%m", "%Y/%m", "%Y.%m", "%m/%Y", "%B %Y", "%b %Y"]
_DAWN = 6
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 24 + _DAWN)}


class Unclear(Exception):
    """The words could mean more than one date. Its text follows the argument's name in a refusal."""


def wall_clock(instant: int) -> datetime:
    """The local time without its zone, so that adding a day keeps the time of day when the clocks change."""
    return clock.local(instant).replace(tzinfo=None)


def period_named(words: str, now: datetime, *, end: bool) -> Period | None:
    """`end` says that the words close a range, so a day without a year may lie up to a month ahead."""
    today = now.date()
    words = _with_year_in_digits(re.sub(r"^this past ", "last ", words), today)
    if period := _part_of_day(words, now) or _this_or_last(words, today):
        return period
    if re.fullmatch(r"(19|20)\d\d", words):
        return _year(int(words))
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", words):
        return _month(int(words[:4]), int(words[4:]))
    if re.fullmatch(r"\d{4}-?w\d\d", words):
        return _days(date.fromisoformat(words.upper()), 7)
    # On 2 January, "to 5 January" does not mean last year's.
    if day := day_named(words, today, ahead=31 if end else 0):
        return _days(day, 1)
    month = first_fit(words, _MONTHS) or _latest(words, _MONTHS, today)
    return _month(month.year, month.month) if month else None


def day_named(words: str, today: date, ahead: int = 0) -> date | None:
    """A day without a year is the latest one, up to `ahead` days from today."""
    if words in _NEAR_DAYS:
        return today + timedelta(_NEAR_DAYS[words])
    if (weekday := words.removeprefix("last ")) in WEEKDAYS:
        days = (today.weekday() - WEEKDAYS.index(weekday)) % 7
        return today - timedelta(days or 7 * (weekday != words))
    if re.fullmatch(r"(19|20)\d{6}|\d{4}-?w\d\d-?\d", words):
        return date.fromisoformat(words.upper())
    if numeric := re.fullmatch(r"(\d\d?)[/.-](\d\d?)(?:[/. -](\d{4}))?", words):
        month, day = sorted(map(int, numeric.group(1, 2)))
        if 0 < month < day <= 12:
            raise Unclear("could be day first or month first. Write it as YYYY-MM-DD.")
        if numeric[3]:
            return date(int(numeric[3]), month, day)
        return _latest(f"{month} {day}", ["%m %d %Y"], today + timedelta(ahead))
    moment = first_fit(words, _DAYS)
    return moment.date() if moment else _latest(words, _DAYS, today + timedelta(ahead))


def first_fit(words: str, formats: list[str]) -> datetime | None:
    for pattern in formats:
        try:
            return datetime.strptime(words, pattern)
        except ValueError:
            continue
    return None


def months_before(moment: datetime, count: int) -> datetime:
    """The same day of an earlier month, or that month's last day if it is shorter."""
    first, after = _month(moment.year, moment.month - count)
    return moment.replace(first.year, first.month, min(moment.day, (after - first).days))


def _with_year_in_digits(words: str, today: date) -> str:
    if found := re.fullmatch(r"(.+) (this|last) year", words):
        return f"{found[1]} {today.year - (found[2] == 'last')}"
    return words


def _part_of_day(words: str, now: datetime) -> Period | None:
    today = now.date()
    if words == "tonight":  # After midnight, it is the night that has not ended yet.
        words = "yesterday night" if now.hour < _DAWN else "today night"
    which, _, part = words.rpartition(" ")
    if part not in _HOURS or (which == "last" and part not in ("night", "evening")):
        return None
    day = day_named({"this": "today", "last": "yesterday"}.get(which, which), today)
    if day is None:
        return None
    midnight, (first, last) = datetime.combine(day, time()), _HOURS[part]
    return midnight + timedelta(hours=first), midnight + timedelta(hours=last)


def _this_or_last(words: str, today: date) -> Period | None:
    which, _, name = words.partition(" ")
    if which not in ("this", "last"):
        return None
    back = int(which == "last")
    monday = today - timedelta(today.weekday() + 7 * back)
    if name == "week":
        return _days(monday, 7)
    if name == "weekend":
        if not back and today.weekday() < _FRIDAY:
            raise Unclear("could be the past weekend or the coming one. Write last weekend, or a date.")
        return _days(monday + timedelta(_SATURDAY), 2)
    if name == "month":
        return _month(today.year, today.month - back)
    if name == "year":
        return _year(today.year - back)
    if month := first_fit(name, ["%B", "%b"]):
        return _month(today.year - (back and month.month >= today.month), month.month)
    return None


def _latest(words: str, formats: list[str], limit: date) -> date | None:
    """`March` or `March 14`, without a year, is the latest one that has begun."""
    fits = (first_fit(f"{words} {year}", formats) for year in (limit.year, limit.year - 1))
    return next((fit.date() for fit in fits if fit and fit.date() <= limit), None)


def _days(first: date, count: int) -> Period:
    start = datetime.combine(first, time())
    return start, start + timedelta(count)


def _month(year: int, month: int) -> Period:
    index = year * 12 + month - 1
    return datetime(index // 12, index % 12 + 1, 1), datetime((index + 1) // 12, (index + 1) % 12 + 1, 1)


def _year(year: int) -> Period:
    return datetime(year, 1, 1), datetime(year + 1, 1, 1)
