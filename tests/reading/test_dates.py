"""A date means what a person means by it, or is refused with the cause."""

import time
from datetime import datetime

import pytest

from imessage_hub.core import clock
from imessage_hub.core.dates import parse_moment
from imessage_hub.core.errors import BadArgument
from tests.world import ANN, ToolError

TUESDAY = "2026-03-31T15:00"


def instant(iso):
    return clock.from_datetime(datetime.fromisoformat(iso))


@pytest.fixture
def set_clock(monkeypatch):
    return lambda iso: monkeypatch.setattr(clock, "now", lambda: instant(iso))


@pytest.fixture
def santiago():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/Santiago")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("now", "typed", "start", "end"),
    [
        (TUESDAY, "202603", "2026-03-01", "2026-04-01"),
        (TUESDAY, "3/2026", "2026-03-01", "2026-04-01"),
        (TUESDAY, "12/25", "2025-12-25", "2025-12-26"),
        (TUESDAY, "25/12", "2025-12-25", "2025-12-26"),
        (TUESDAY, "the 14th of March", "2026-03-14", "2026-03-15"),
        (TUESDAY, "2026-W11", "2026-03-09", "2026-03-16"),
        (TUESDAY, "monday", "2026-03-30", "2026-03-31"),
        (TUESDAY, "last week", "2026-03-23", "2026-03-30"),
        (TUESDAY, "last night", "2026-03-30T18:00", "2026-03-31T06:00"),
        (TUESDAY, "this morning", "2026-03-31", "2026-03-31T12:00"),
        (TUESDAY, "this afternoon", "2026-03-31T12:00", "2026-03-31T18:00"),
        (TUESDAY, "this evening", "2026-03-31T18:00", "2026-04-01"),
        (TUESDAY, "Friday night", "2026-03-27T18:00", "2026-03-28T06:00"),
        (TUESDAY, "tonight", "2026-03-31T18:00", "2026-04-01T06:00"),
        ("2026-03-31T01:00", "tonight", "2026-03-30T18:00", "2026-03-31T06:00"),
        (TUESDAY, "last weekend", "2026-03-28", "2026-03-30"),
        ("2026-03-29T12:00", "last weekend", "2026-03-21", "2026-03-23"),
        ("2026-03-29T12:00", "this weekend", "2026-03-28", "2026-03-30"),
        (TUESDAY, "last December", "2025-12-01", "2026-01-01"),
        (TUESDAY, "last March", "2025-03-01", "2025-04-01"),
        (TUESDAY, "last February", "2026-02-01", "2026-03-01"),
        (TUESDAY, "December last year", "2025-12-01", "2026-01-01"),
        (TUESDAY, "February of last year", "2025-02-01", "2025-03-01"),
        (TUESDAY, "two weeks ago", "2026-03-17T15:00", None),
        (TUESDAY, "4 weeks ago", "2026-03-03T15:00", None),
        (TUESDAY, "a couple of days ago", "2026-03-29T15:00", None),
        (TUESDAY, "3 months ago", "2025-12-31T15:00", None),
        (TUESDAY, "a month ago", "2026-02-28T15:00", None),
        (TUESDAY, "6min", "2026-03-31T14:54", None),
        (TUESDAY, "202603140930", "2026-03-14T09:30", None),
        (TUESDAY, "788918400", "2026-01-01T00:00Z", None),
        (TUESDAY, "1767225600000", "2026-01-01T00:00Z", None),
        (TUESDAY, "2025-11-02T01:30-08:00", "2025-11-02T09:30Z", None),
    ],
)
def test_what_a_person_means(set_clock, now, typed, start, end):
    set_clock(now)
    assert parse_moment(typed, "from") == instant(start)
    assert parse_moment(typed, "to", end=True) == instant(end or start)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("6m", "minutes or months"),
        ("3/4", "day first or month first"),
        ("7", "without a unit"),
        ("202613", "without a unit"),
        ("a few days ago", "how many"),
        ("this weekend", "past weekend or the coming one"),
        ("2026-03-08 02:30", "skipped"),
        ("2025-11-02T01:30", "repeated. Write 2025-11-02T01:30:00-07:00 or 2025-11-02T01:30:00-08:00"),
        ("2026-03-14+02:00", "not a date"),
        ("2/30", "not a date"),
    ],
)
def test_a_refusal_names_its_cause(set_clock, typed, cause):
    set_clock(TUESDAY)
    with pytest.raises(BadArgument, match=cause):
        parse_moment(typed, "from")


def test_a_day_without_a_midnight(santiago, world, api):
    for when in ("2025-09-06T23:30-04:00", "2025-09-07T01:00-03:00", "2025-09-08T00:00-03:00"):
        world.store.add(world.ann, when[:10], ANN, date=instant(when))
    for day in ("2025-09-06", "2025-09-07"):
        assert api.texts("read_messages", chat=ANN, **{"from": day, "to": day}) == [day]


def test_a_tool_takes_a_month_in_digits_and_refuses_what_is_unclear(world, api):
    for day in ("2025-02-28", "2025-03-31", "2025-04-01"):
        world.store.add(world.ann, day, ANN, date=instant(day))
    assert api.texts("read_messages", chat=ANN, **{"from": "202503", "to": "202503"}) == ["2025-03-31"]
    with pytest.raises(ToolError, match="6min or 6mo"):
        api.tool("read_messages", chat=ANN, **{"from": "6m"})
