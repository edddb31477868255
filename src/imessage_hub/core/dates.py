"""Dates as people and models type them, read into instants. What could mean two dates is refused."""

import re
from datetime import UTC, date, datetime, timedelta

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.periods import Unclear, day_named, first_fit, months_before, period_named, wall_clock

_EXAMPLES = "Write it like 2026-03-14, 2026-03-14T09:30, March 2026, yesterday or 3d."
_ELAPSED = dict.fromkeys(("sec", "second"), clock.SECOND) | dict.fromkeys(("min", "minute"), clock.MINUTE)
_ELAPSED |= dict.fromkeys(("h", "hr", "hour"), clock.HOUR)
_IN_DAYS = {"d": 1, "day": 1, "w": 7, "wk": 7, "week": 7, "fortnight": 14}
_IN_MONTHS = {"mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNTS = {word: count for count, word in enumerate(_NUMBERS, 1)}
_COUNTS |= {"a": 1, "an": 1, "past": 1, "a couple": 2, "couple": 2, "fifteen": 15, "twenty": 20, "thirty": 30}
_VAGUE = ("a few", "few", "several", "some")
_AGO = re.compile(rf"(?:last |past |-)?(?:(\d+) ?|({'|'.join((*_COUNTS, *_VAGUE))}) )([a-z]+?)s?(?: ago)?")
_TIMES = ["%Y-%m-%d %I:%M%p", "%Y-%m-%d %I%p", "%Y-%m-%d %H:%M"]


def parse_moment(typed: str | date, name: str, *, end: bool = False) -> int:
    """A period, such as a day, a month or last night, means its start, or with `end` its end."""
    words = " ".join(str(typed).lower().replace(",", " ").split())
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b|^the | of(?= )", "", words)
    instant = clock.now()
    now = wall_clock(instant)
    try:
        if period := period_named(words, now, end=end):
            return clock.from_datetime(period[end])
        return max(-clock.FOREVER, min(clock.FOREVER, _exact_moment(words, instant, now)))
    except Unclear as cause:
        raise BadArgument(f"{name} {cause}", name) from None
    except (ValueError, OverflowError, OSError):
        raise BadArgument(f"{name} is not a date. {_EXAMPLES}", name) from None


def parse_period(start: str | date | None, end: str | date | None) -> tuple[int | None, int | None]:
    """`from` and `to` as typed. A `to` that names a day includes that day."""
    first = None if start is None else parse_moment(start, "from")
    last = None if end is None else parse_moment(end, "to", end=True)
    if first is not None and last is not None and first >= last:
        raise BadArgument("from must be earlier than to.", "from")
    return first, last


def _exact_moment(words: str, instant: int, now: datetime) -> int:
    if words == "now":
        return instant
    if re.fullmatch(r"20\d{10}(\d\d)?", words):
        return on_the_clock(datetime.fromisoformat(f"{words[:8]}T{words[8:]}"))
    if re.fullmatch(r"\d+(\.\d+)?", words):
        return _timestamp(float(words))
    if ago := _AGO.fullmatch("30 min" if words == "half an hour ago" else words):
        return _before(ago[1] or ago[2], ago[3], instant, now)
    spoken = re.fullmatch(r"(.+?) (?:at )?(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d)", words)
    if spoken and (day := day_named(spoken[1], now.date())):
        moment = first_fit(f"{day} {spoken[2].replace(' ', '')}", _TIMES)
    else:
        # Python takes any character for the T, and so would read the zone in 2026-03-14+02:00 as a time.
        moment = datetime.fromisoformat(words.upper()) if re.match(r"[\dw-]{8,10}[t ]\d", words) else None
    if moment is None:
        raise ValueError("no spelling fits")
    return on_the_clock(moment)


def _timestamp(number: float) -> int:
    """Apple seconds have nine digits since 2004, Unix seconds have ten, and Unix milliseconds thirteen."""
    if 1e8 <= number <= 1e9:
        return clock.from_seconds(number)
    if 1e9 < number < 1e10 or 1e12 < number < 1e13:
        return clock.from_datetime(datetime.fromtimestamp(number if number < 1e10 else number / 1000, UTC))
    raise Unclear(f"is a number without a unit, and is neither a date nor a timestamp. {_EXAMPLES}")


def _before(amount: str, unit: str, instant: int, now: datetime) -> int:
    """Hours are elapsed time. Days and longer units go by the calendar, and keep the time of day."""
    if amount in _VAGUE:
        raise Unclear("does not say how many. Give a number, as in 3 days ago.")
    count = _COUNTS.get(amount) or int(amount)
    if unit == "m":
        raise Unclear(f"could be minutes or months. Write {count}min or {count}mo.")
    if unit in _ELAPSED:
        return instant - count * _ELAPSED[unit]
    if unit in _IN_DAYS:
        return clock.from_datetime(now - timedelta(count * _IN_DAYS[unit]))
    if unit in _IN_MONTHS:
        return clock.from_datetime(months_before(now, count * _IN_MONTHS[unit]))
    raise ValueError("no such unit")


def on_the_clock(moment: datetime) -> int:
    """The instant of a typed time. One that a change of the clocks skipped or repeated is refused."""
    first, second = clock.from_datetime(moment), clock.from_datetime(moment.replace(fold=1))
    if first == second:
        return first
    one, other = clock.local(first).isoformat(), clock.local(second).isoformat()
    if first > second:
        raise Unclear(f"is a time that the clocks skipped. Write {one} or another time.")
    raise Unclear(f"is a time that the clocks repeated. Write {one} or {other}.")
