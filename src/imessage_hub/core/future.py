"""When to send, as people and models type it. What could mean two moments is refused."""

import re
from datetime import date, datetime, time, timedelta

from imessage_hub.core import clock
from imessage_hub.core.dates import on_the_clock
from imessage_hub.core.errors import BadContent
from imessage_hub.core.periods import WEEKDAYS, Unclear, day_named, wall_clock

_EXAMPLES = "Write it like +15m, tomorrow 9am, Friday 17:30 or 2027-03-14T09:30."
_FURTHEST = 366 * clock.DAY
_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86_400, "w|weeks?": 604_800}
_SPAN = rf"(\d{{1,7}}(?:\.\d+)?|an? ) ?({'|'.join(_UNITS)})(?![a-z])"
_TIME = (
    r"(?:\bat )?(?<![\d:])(?:(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])\.?m\.?"
    r"|(?P<clock>\d\d?:\d\d)|noon)"
)


def parse_future(typed: str, name: str) -> int:
    words, now = " ".join(typed.lower().replace(",", " ").split()), clock.now()
    try:
        due = _after(words, now) or on_the_clock(_moment(words, wall_clock(now)))
    except Unclear as cause:
        raise BadContent(f"{name} {cause}", name) from None
    except (ValueError, OverflowError, OSError):
        raise BadContent(f"{name} is not a day with a time. {_EXAMPLES}", name) from None
    if not now < due <= now + _FURTHEST:
        where = "has passed" if due <= now else "is over a year ahead"
        raise BadContent(f"{name} {where}, so nothing was scheduled. It is now {clock.local_iso(now)}.", name)
    return due


def in_full(due: int) -> str:
    """`Sun 2027-01-03 09:00 PST`."""
    moment = clock.local(due)
    return moment.strftime("%a %Y-%m-%d %H:%M:%S %Z" if moment.second else "%a %Y-%m-%d %H:%M %Z")


def _after(words: str, now: int) -> int | None:
    """Hours are elapsed time. Whole days go by the calendar, and keep the time of day."""
    if not re.fullmatch(rf"(?:\+ ?|in )?(?:{_SPAN} ?(?:and )?)+", words):
        return None
    days = seconds = 0.0
    for count, unit in re.findall(_SPAN, words.replace("and ", "")):
        size = next(size for names, size in _UNITS.items() if re.fullmatch(names, unit))
        span = size * (1 if count[0] == "a" else float(count))
        if size >= 86_400:
            days += span / 86_400
        else:
            seconds += span
    start = clock.from_datetime(wall_clock(now) + timedelta(days)) if days else now
    return start + round(seconds * clock.SECOND)


def _moment(words: str, now: datetime) -> datetime:
    if re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.]*(z|[+-][\d:]+)?", words):
        return datetime.fromisoformat(words.upper())
    found = re.fullmatch(rf"(?P<day>.*?) ?{_TIME}", words) or re.fullmatch(rf"{_TIME} (?P<day>.+)", words)
    if found is None:
        raise ValueError("no time")
    day = re.sub(r"^(?:on|this) |(?<=\d)(?:st|nd|rd|th)\b|\bthe | of(?= )", "", found["day"])
    is_evening = day in ("tonight", "evening")
    of_day = _time_of(found, now, is_evening=is_evening)
    if is_evening and of_day.hour < 16:
        raise Unclear("is not a time of this evening. After midnight, write it like tomorrow 12:30am.")
    if day.startswith("next "):
        raise Unclear("could be this week's or the one after. Leave out next, or give the date.")
    weekday = next((number for number, name in enumerate(WEEKDAYS) if len(day) > 2 and name.startswith(day)), None)
    if weekday is None and day:
        return datetime.combine(_day(day, now.date()), of_day)
    ahead = 0 if weekday is None else (weekday - now.weekday()) % 7
    moment = datetime.combine(now.date() + timedelta(ahead), of_day)
    return moment if moment > now else moment + timedelta(1 if weekday is None else 7)


def _time_of(found: re.Match[str], now: datetime, *, is_evening: bool) -> time:
    if found["half"]:
        if not 1 <= int(found["hour"]) <= 12:
            raise ValueError("no such hour")
        return time(int(found["hour"]) % 12 + 12 * (found["half"] == "p"), int(found["minute"] or 0))
    hour, minute = map(int, (found["clock"] or "12:00").split(":"))
    if is_evening and 5 <= hour < 12:
        return time(hour + 12, minute)
    # Once that morning hour is over, a bare 8:30 is as likely this evening as tomorrow.
    is_either = not found["day"] and re.match("([89]|1[01]):", found["clock"] or "") and time(hour, minute) < now.time()
    if is_either or re.match("[1-7]:", found["clock"] or ""):
        raise Unclear(f"could be morning or evening. Write {found['clock']}am or {found['clock']}pm.")
    return time(hour, minute)


def _day(words: str, today: date) -> date:
    named = {"tonight": 0, "evening": 0, "day after tomorrow": 2}
    day = today + timedelta(named[words]) if words in named else day_named(words, today, ahead=364)
    if day is None:
        raise ValueError("no such day")
    return day
