"""Holidays and half days, and what a card says of the days that its bars lack."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from barb.market import Instrument, Market
from barb.market.bars import day_date, day_number
from barb.market.calendar import Calendar
from barb.market.instruments import BUILT_IN, PROFILES
from barb.market.timeframes import DAILY, TIMEFRAMES
from barb.query import execute
from tests.data.samples import NEW_YORK, steps

NQ = BUILT_IN["NQ"]


def half_hours(first, last):
    """From 09:00 to 17:00 on each weekday. The nth day's bars all close at n."""
    times = pd.date_range(first, last, freq="30min", tz=NEW_YORK)
    bars = steps(times[times.day_of_week < 5]).between_time("09:00", "16:30")
    price = bars.index.normalize().factorize()[0] + 101.0
    return bars.assign(open=price, high=price, low=price, close=price)


# Monday the 15th is Martin Luther King Day.
LONG_WEEKEND = half_hours("2024-01-11", "2024-01-17")


def days(*texts):
    return np.array([day_number(date.fromisoformat(text)) for text in texts])


def notes(bars, timeframe="daily", period=None, session=None, instrument=NQ):
    return Market.from_frame(bars, instrument).view(TIMEFRAMES[timeframe], session, period).notes


@pytest.mark.parametrize(
    ("session", "has_holiday"),
    [("RTH", False), ("09:30-10:30", False), ("09:00-10:30", True), ("ETH", True), ("all", True)],
)
def test_a_holiday_has_no_rth_and_other_sessions_count_it(session, has_holiday):
    view = Market.from_frame(LONG_WEEKEND, NQ).view(DAILY, session)
    assert view.rows.close.tolist() == ([101, 102, 103, 104] if has_holiday else [101, 102, 104])
    assert any("1 exchange holiday" in note.text for note in view.notes) == has_holiday
    assert notes(LONG_WEEKEND, period="2024-01-16", session=session) == ()


def test_during_counts_back_over_days_with_an_rth():
    market = Market.from_frame(LONG_WEEKEND, NQ)
    query = {"map": {"before": "during('RTH', last(close), 1)"}}
    assert [row["before"] for row in execute(query, market)["table"]] == [None, 101, 102]
    whole_days = execute(query | {"session": "ETH"}, market)["table"]
    assert [row["before"] for row in whole_days] == [None, 101, 102, 102]


@pytest.mark.parametrize(
    "instrument", [Instrument("", sessions=NQ.sessions), replace(NQ, timezone="Europe/Berlin")]
)
def test_plain_frames_and_foreign_futures_keep_the_day(instrument):
    assert len(Market.from_frame(LONG_WEEKEND, instrument).view(DAILY).rows) == 4


def test_regular_days_reach_into_the_future():
    calendar = Calendar(NQ)
    found = calendar.regular_days(*days("2027-12-22", "2027-12-28"))
    assert [day_date(day).day for day in found] == [22, 23, 27, 28]  # Christmas is a Saturday
    assert len(calendar.regular_days(*days("2024-01-01", "2024-12-31"))) == 252
    assert calendar.is_half_day(days("2024-11-28", "2024-11-29")).tolist() == [False, True]
    assert len(Calendar.of(PROFILES["crypto"], []).regular_days(0, 6)) == 7


def test_oil_trades_on_a_day_of_mourning():
    closed = days("2025-01-09", "2025-01-20", "2026-07-03")
    assert Calendar(NQ).is_holiday(closed).tolist() == [True, True, True]
    assert Calendar(BUILT_IN["CL"]).is_holiday(closed).tolist() == [False, True, True]


def test_demo_trades_on_just_the_regular_days(demo):
    traded = demo.histories[0].bars.days
    assert np.array_equal(traded, demo.calendar.regular_days(traded[0], traded[-1]))


@pytest.mark.parametrize(
    ("resumes", "period", "told"),
    [
        ("2024-01-17", None, True),  # the 9th to the 16th, less the holiday
        ("2024-01-16", None, False),
        ("2024-01-17", "2024-01-17:", True),
        ("2024-01-17", ":2024-01-10", True),
        ("2024-01-17", ":2024-01-08", False),
        ("2024-01-17", "2024-01-18:", False),
    ],
)
def test_a_hole_of_over_four_trading_days(resumes, period, told):
    bars = steps(
        pd.bdate_range("2024-01-02", "2024-01-08").union(pd.bdate_range(resumes, "2024-01-31"))
    )
    found = [(note.kind, note.text[:70]) for note in notes(bars, period=period)]
    text = "The data has a hole of 5 trading days between 2024-01-08 and 2024-01-17"[:70]
    assert found == [("warning", text)] * told


@pytest.mark.parametrize(
    ("first", "last", "timeframe", "period", "told"),
    [
        ("03-04", "03-08 11:30", "daily", None, "the data ends on 2024-03-08 at 12:00."),
        ("03-04", "03-08 11:30", "daily", ":2024-03-07", None),
        ("03-04", "03-08 11:30", "1h", None, "The last 1h bar is unfinished"),
        ("03-04", "03-08 11:00", "1h", None, None),
        ("03-04", "03-08 15:30", "weekly", None, None),
        ("03-04", "03-07 23:00", "weekly", None, "the data ends on Thursday 2024-03-07."),
        ("03-25", "03-28 23:00", "weekly", None, None),  # before Good Friday
        ("11-25", "11-29 12:30", "daily", None, None),  # a half day
        ("03-04 11:00", "03-09", "daily", None, "the data starts on 2024-03-04 at 11:00."),
        ("03-04 11:00", "03-09", "daily", "2024-03-05:", None),
        ("03-06", "03-16", "weekly", None, "the data starts on Wednesday 2024-03-06."),
        ("01-02", "02-01", "monthly", None, None),
    ],
)
def test_an_unfinished_first_or_last_row(first, last, timeframe, period, told):
    found = notes(half_hours(f"2024-{first}", f"2024-{last}"), timeframe, period)
    assert [told in note.text for note in found] == [True] * bool(told)


@pytest.mark.parametrize(("last", "day", "week"), [("11:30", True, True), ("16:00", False, True)])
def test_a_view_knows_what_is_still_forming(last, day, week):
    market = Market.from_frame(half_hours("2024-03-04", f"2024-03-06 {last}"), NQ)
    assert (market.view(DAILY).unfinished, market.view(DAILY).day_unfinished) == (day, day)
    assert market.view(TIMEFRAMES["weekly"]).unfinished == week


def test_bars_that_never_have_the_open_say_so():
    (found,) = notes(half_hours("2024-03-04", "2024-03-09").between_time("10:30", "16:30"))
    assert found.warns
    assert found.text.startswith("RTH opens at 10:30 on these bars")


@pytest.mark.parametrize(
    ("timeframe", "warm_up", "period", "size"),
    [
        ("daily", 0, "2024-03", "30m"),
        ("daily", 1, "2024-03", "30m"),
        ("daily", 200, "2024-03", "daily"),
        ("daily", 10, "2024-03-18:", "30m"),
        ("weekly", 10, "2024-03-18:", "daily"),
    ],
)
def test_the_series_is_chosen_for_the_period_and_its_warm_up(timeframe, warm_up, period, size):
    frames = (
        steps(pd.bdate_range("2023-01-02", "2024-03-28")),
        half_hours("2024-03-01", "2024-03-29"),
    )
    market = Market(NQ, [Market.from_frame(frame, NQ).histories[0] for frame in frames])
    view = market.view(TIMEFRAMES[timeframe], period=period, warm_up=warm_up)
    assert str(view.base.size) == size
    assert any("too late to warm this up" in note.text for note in view.notes) == (size == "daily")
