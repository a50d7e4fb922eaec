"""Sessions, the trading-day calendar, resampling, periods, and the choice of base bars."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from barb.errors import BarbError
from barb.market import Market
from barb.query import execute
from tests.bars import SESSIONS, candles, futures_hours, jumpy_walk, market_of, rth_days

WEEKS = jumpy_walk(futures_hours(15), seed=1)
DAYS = jumpy_walk(pd.bdate_range("2022-01-03", "2024-06-28"), seed=2)


def rows(frame, sessions=SESSIONS, **query):
    return execute({k.rstrip("_"): v for k, v in query.items()}, frame, sessions)["table"]


def test_sunday_evening_belongs_to_monday():
    first = rows(WEEKS, session="ETH", from_="30m", map={"dow": "dayofweek()"})[0]
    assert WEEKS.index[0] == pd.Timestamp("2024-01-07 18:00")
    assert (first["date"], first["time"], first["dow"]) == ("2024-01-08", "18:00", 0)


def test_hours_that_end_before_midnight_keep_the_calendar_day():
    stock = {"RTH": ("09:30", "16:00"), "ETH": ("04:00", "20:00")}
    evening = candles("1 2", "2024-01-08 19:00", "30min")
    assert [row["date"] for row in rows(evening, stock, session="ETH")] == ["2024-01-08"]


@pytest.mark.parametrize("session", [None, "RTH", "rth", "09:30-16:00", "9:30 - 16:00"])
def test_daily_bars_match_plain_pandas(session):
    found = pd.DataFrame(rows(WEEKS, session=session)).drop(columns="date")
    np.testing.assert_array_equal(found, rth_days(WEEKS))


def test_sessions_are_half_open_and_bars_count_from_their_open():
    times = [row["time"] for row in rows(WEEKS, from_="1h", period="2024-01-08")]
    assert times == ["09:30", "10:30", "11:30", "12:30", "13:30", "14:30", "15:30"]


def test_a_bar_missing_its_first_minutes_keeps_its_place():
    late = candles("1 2 3 4 5", "2024-01-08 09:32", "min")
    found = [(row["time"], row["open"], row["close"]) for row in rows(late, from_="5m")]
    assert found == [("09:30", 1, 3), ("09:35", 4, 5)]


def test_the_open_is_0930_on_both_sides_of_the_clock_change():
    stamps = ["2024-03-08 14:30Z", "2024-03-08 14:31Z", "2024-03-11 13:30Z"]
    frame = candles("1 2 3").set_axis(pd.DatetimeIndex(stamps).tz_convert("America/New_York"))
    assert [row["time"] for row in rows(frame, from_="1m")] == ["09:30", "09:31", "09:30"]


@pytest.mark.parametrize(
    ("timeframe", "rule"),
    [("weekly", "W-SUN"), ("monthly", "ME"), ("quarterly", "QE"), ("yearly", "YE")],
)
def test_long_timeframes_match_plain_pandas(timeframe, rule):
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    found = pd.DataFrame(rows(DAYS, from_=timeframe)).drop(columns="date")
    np.testing.assert_array_equal(found, DAYS.resample(rule).agg(how))


@pytest.mark.parametrize(
    ("period", "first", "last"),
    [
        ("2023", "2023-01-02", "2023-12-29"),
        (2023, "2023-01-02", "2023-12-29"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("2024-03-15", "2024-03-15", "2024-03-15"),
        ("2024-01:2024-03", "2024-01-01", "2024-03-29"),
        ("0001:9999", "2022-01-03", "2024-06-28"),
        ("2023:", "2023-01-02", "2024-06-28"),
        (":2022", "2022-01-03", "2022-12-30"),
        ("last_week", "2024-06-24", "2024-06-28"),
        ("last_month", "2024-05-29", "2024-06-28"),
        ("last_year", "2023-06-29", "2024-06-28"),
        ("last_6", "2024-06-21", "2024-06-28"),
        ("last_99999", "2022-01-03", "2024-06-28"),
    ],
)
def test_periods(period, first, last):
    found = rows(DAYS, period=period)
    assert (found[0]["date"], found[-1]["date"]) == (first, last)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            {"period": "2019"},
            "period: No bars in '2019'. The data runs from 2024-01-08 to 2024-01-26",
        ),
        ({"period": "2024-13"}, "Can't read '2024-13' as a period"),
        ({"period": "2024-06:2024-01"}, "ends before it starts"),
        ({"period": "last_0"}, "Can't read"),
        ({"from": "5m"}, "from: Can't make 5m bars: only 30m bars are stored"),
        ({"from": "1M"}, "Unknown timeframe '1M'"),
        ({"from": "dayly"}, "Did you mean 'daily'"),
        ({"session": "overnite"}, "session: Unknown session 'overnite'. Did you mean 'overnight'"),
        ({"session": "16:00-09:30"}, "the trading day starts at 18:00"),
        ({"session": "17:10-17:20"}, "No stored bar opens in the session"),
        ({"session": "09:30-25:00"}, "not a time of day"),
    ],
)
def test_bad_requests_name_the_cause(query, message):
    with pytest.raises(BarbError, match=message):
        execute(query, WEEKS, SESSIONS)


def test_daily_data_ignores_the_session_and_says_so():
    result = execute({"session": "RTH"}, DAYS, SESSIONS)
    assert len(result["table"]) == len(DAYS)
    assert result["metadata"]["warnings"] == ["The daily bars have no sessions: 'RTH' was ignored."]


def test_bars_that_straddle_the_session_open_get_a_warning():
    hourly = jumpy_walk(futures_hours(3, "1h"), seed=3)
    assert "RTH opens at 10:00" in execute({}, hourly, SESSIONS)["metadata"]["warnings"][0]
    assert execute({}, WEEKS, SESSIONS)["metadata"]["warnings"] == []


@pytest.mark.parametrize(
    ("query", "rows_seen", "session"),
    [
        ({}, len(DAYS), None),
        ({"period": "2024-01-09:2024-01-12"}, 4, "RTH"),
        ({"period": "2024-01"}, 23, None),
        ({"from": "1h"}, 15 * 7, "RTH"),
        ({"where": "during('RTH', max(high)) > 0"}, 15, "RTH"),
    ],
)
def test_base_bars_are_the_finest_that_cover_the_period(query, rows_seen, session):
    daily, intraday = market_of(DAYS), market_of(WEEKS)
    both = Market(daily.instrument, daily.histories + intraday.histories)
    metadata = execute(query, both)["metadata"]
    assert (metadata["rows"], metadata["session"]) == (rows_seen, session)


def test_a_frame_in_any_order_with_empty_rows_gives_the_same_bars():
    messy = WEEKS.asfreq("30min").iloc[::-1]
    assert rows(messy) == rows(WEEKS)


def test_a_few_odd_stamps_leave_daily_bars_daily():
    at_the_close = DAYS.index + pd.to_timedelta(np.where(np.arange(len(DAYS)) % 97, 16, 13), "h")
    assert rows(DAYS.set_axis(at_the_close)) == rows(DAYS)
    still_live = DAYS[-1:].set_axis([pd.Timestamp("2024-06-28 14:32")])
    with pytest.raises(BarbError, match="daily bars, but two belong to 2024-06-28"):
        rows(pd.concat([DAYS, still_live]))


def test_a_bar_or_two_with_a_time_of_day_are_minutes():
    assert [row["time"] for row in rows(candles("1 2", "2024-03-08 09:30"), from_="1m")] == [
        "09:30"
    ] * 2


@pytest.mark.parametrize(
    ("sessions", "end"), [({"ETH": ("17:00", "17:00")}, "17:00"), ({}, "24:00")]
)
def test_the_days_start_as_an_upper_bound_is_its_end(sessions, end):
    day = candles("1 " * 24, "2024-01-08", "h")
    by_span = rows(day, sessions, from_="1h", session=f"08:00-{end}")
    assert rows(day, sessions, from_="1h", where=f"'08:00' <= time() < '{end}'") == by_span


def test_missing_volume_is_unknown():
    assert rows(WEEKS.drop(columns="volume"))[0]["volume"] is None


def test_a_high_under_the_close_is_widened_with_a_note():
    result = execute({}, candles("10/11/9/12 10"))
    assert result["table"][0]["high"] == 12
    assert result["metadata"]["warnings"][0].startswith("Widened 1 bars")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (DAYS.reset_index(), "DatetimeIndex"),
        (DAYS.rename(columns=str.title), "lower-case"),
        (DAYS.iloc[:0], "no bars"),
        (pd.concat([DAYS, DAYS.iloc[:1]]), "Two bars are stamped 2022-01-03"),
        (DAYS.assign(close=DAYS.close.shift()), "2022-01-03 00:00:00 lacks a price"),
        (DAYS.assign(close="n/a"), "must be numbers"),
    ],
)
def test_bad_frames_are_refused(frame, message):
    with pytest.raises(BarbError, match=message):
        execute({}, frame)


def test_a_market_is_untouched_by_later_edits_to_its_frame():
    frame = candles("1 2")
    market = market_of(frame)
    frame.iloc[0] = 99.0
    assert execute({}, market)["table"][0]["close"] == 1


def test_dropping_a_market_frees_its_bars_at_once():
    market = market_of(WEEKS)
    execute({}, market)
    bars = weakref.ref(market.histories[0].bars)
    gc.disable()
    try:
        del market
        assert bars() is None
    finally:
        gc.enable()
