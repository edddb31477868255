"""Typed words: a time is read as what it says or refused with a cure, and no question or message breaks a reader."""

import re
import time
from datetime import date, datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from imessage_hub.core import clock
from imessage_hub.core.dates import parse_moment
from imessage_hub.core.errors import BadArgument, BadContent
from imessage_hub.core.future import parse_future
from imessage_hub.core.grant import OWNER
from imessage_hub.core.text import fold
from imessage_hub.history.catchup.cues import cue_of, facts_in
from imessage_hub.history.codes import PLACEHOLDER
from imessage_hub.history.codes.files import codes_in, without_codes
from imessage_hub.history.ranking.question import understand
from tests.fuzz.strategies import one_in, phrases
from tests.world import made

NOW = st.datetimes(datetime(2024, 1, 1), datetime(2029, 1, 1)).map(clock.from_datetime)
DAYS = ["today", "tomorrow", "yesterday", "friday", "sat", "march", "Feb 29", "31st", "3/4", "14.3.2027", "2027-W53"]
DAYS += ["2027-03-14", "2026-11-01", "1999-04-04", "0001-01-01", "9999-12-31", "2026", "202613", "٣"]
TIMES = ["at", "9am", "12:30 p.m.", "2:30", "01:30", "24:00", "noon", "tonight", "night", "evening", "T02:30", "+14:00"]
SPANS = ["in", "+", "a", "an", "1.5", "3", "9999999", "m", "h", "days", "weeks", "months", "and", "ago", "few"]
WHEN = phrases(*DAYS, *TIMES, *SPANS, "this", "last", "next", "the", "of", "year", "weekend", between=" ", most=4)


def at(now):
    return patch.object(clock, "now", lambda: now)


def check_refusal(error, name):
    assert (error.fields, error.message.split()[0]) == ((name,), name)
    assert "None" not in error.message


@given(WHEN, NOW)
@example("1999-04-04 02:30", 9000 * clock.DAY)
def test_a_future_time_is_within_a_year_or_refused(typed, now):
    try:
        with at(now):
            assert now < parse_future(typed, "at") <= now + 366 * clock.DAY
    except BadContent as error:
        check_refusal(error, "at")


@given(NOW, st.integers(1, 360), st.times(), st.sampled_from(["%Y-%m-%dT%H:%M", "%B %d %I:%M%p", "%I:%M %p on %d %b"]))
def test_a_future_time_is_the_one_that_was_spelled(now, days, of_day, spelling):
    typed = datetime.combine(clock.local(now).date() + timedelta(days), of_day).strftime(spelling)
    try:
        with at(now):
            due = parse_future(typed, "at")
    except BadContent as error:
        assert "the clocks" in error.message  # noqa: PT017
    else:
        assert clock.local(due).strftime(spelling) == typed
        assert clock.local(due).date() - clock.local(now).date() == timedelta(days)


@pytest.mark.parametrize("word", ["am", "as", "ah", "ad", "aw", "1 day am"])
def test_a_short_word_is_not_an_article_with_a_unit(word):
    with pytest.raises(BadContent, match="not a day with a time"):
        parse_future(word, "at")


@given(WHEN, NOW)
@example("1999-04-04 02:30", 9000 * clock.DAY)
@example("1999-10-31 01:30", 9000 * clock.DAY)
def test_a_period_never_ends_before_it_starts(typed, now):
    try:
        with at(now):
            assert parse_moment(typed, "from") <= parse_moment(typed, "from", end=True)
    except BadArgument as error:
        check_refusal(error, "from")


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    with made(tmp_path_factory.mktemp("questions"), demo=False) as world:
        world.serve()
        with world.hub.archive.reading(OWNER) as reading:
            yield reading


@given(
    st.dates(date(2001, 1, 2), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%d/%m/%Y", "%m/%d/%Y"]),
)
def test_a_date_in_a_question_becomes_that_day_and_leaves_the_words(view, day, spelling):
    question = understand(view, f"what did Ann Archer say about the heron on {day.strftime(spelling)}?")
    days = {tuple(clock.local(edge * clock.SECOND).date() for edge in period) for period in question.periods}
    assert (day, day + timedelta(1)) in days
    assert [word.text for word in question.words] == ["heron"]
    assert question.senders


@given(phrases(*DAYS, "in", "last", "week", "Ann", "bob's", "Book Club", "my", "mom", "晚饭", "?", "\0", between=" "))
@example("0001-01-01")
def test_any_question_is_understood_or_refused(view, typed):
    try:
        question = understand(view, typed)
    except BadArgument as error:
        assert error.fields == ("query",)  # noqa: PT017
    else:
        assert all(start <= end for start, end in question.periods)
        assert all(word.text and 0 < word.weight <= 1 for word in question.words)


def test_only_the_whole_word_in_makes_a_month_of_may(view):
    assert understand(view, "the cabin in may").periods
    assert not understand(view, "the cabin may flood").periods


CHAT = phrases("ok", "thanks", "can you", "nvm", "who knew", "?", ",", "!", "at 5", "$3", "http://a.b/?", between=" ")


@given(CHAT.map(fold))
def test_the_last_sentence_decides_whether_an_answer_is_owed(text):
    assert cue_of(f"{text} . where are my keys?") == "asks"
    assert cue_of(f"{text} . never mind") == "withdraws"
    assert facts_in(text) <= facts_in(f"{text} . tomorrow") <= 4


@one_in(4)
@given(phrases("ha", "o", "k", " ", "!", "?", "1", "a ", "lol ", "or ", "-", "code ", "is", "/", ":", most=3))
def test_a_repeated_phrase_is_read_quickly(phrase):
    text, started = (phrase * 2000)[:2000], time.process_time()
    cue_of(text), facts_in(text), codes_in(text)
    assert time.process_time() - started < 1


@given(st.integers(0, 2600), st.integers(100_000, 999_999).map(str), st.integers(-8, 8))
def test_a_code_is_hidden_wherever_it_stands_in_a_file_and_wherever_a_page_ends(place, code, shift):
    filler = "We walked along the river. " * 100
    text = f"{filler[:place]}\nYour verification code is {code}.\n{filler}"
    codes, cut = codes_in(text), text.index(code) + shift
    pages = without_codes(text, codes, 0, cut) + without_codes(text, codes, cut)
    assert re.sub(f"(?:{re.escape(PLACEHOLDER)})+", code, pages) == text
    assert not re.search(r"\d", pages)
