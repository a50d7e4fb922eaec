"""Expressions on a chart, and the levels for the next day."""

from datetime import date

import pandas as pd
import pytest

from tests.backend.test_candles import chart
from tests.bars import candles, market_of, minutes

# Tuesday 2 and Wednesday 3 January 2024, three minutes each.
TWO_DAYS = minutes("100/104/99/102 102/110/101/108 108/109/105/106", "120 124 122")


def levels(market, day, *draw, **options):
    found = chart(market, day, draw=list(draw), next_day=True, **options)
    return found.next_day, {level.label: level.value for level in found.levels}


def test_an_expression_is_worked_out_on_the_charts_own_bars():
    found = chart(market_of(TWO_DAYS), "2024-01-02", draw=["sma(close, 2)", "range", "green"])
    assert [(line.price, line.values) for line in found.lines] == [
        (True, [None, 105, 107]),
        (False, [5, 9, 4]),
        (False, [1, 1, 0]),
    ]


def test_what_cannot_be_drawn_says_why_and_costs_only_itself():
    found = chart(market_of(TWO_DAYS), "2024-01-02", draw=["wvap", "time()", "low"])
    assert [line.label for line in found.lines] == ["low"]
    assert "Unknown name 'wvap'" in found.problems[0]
    assert "It is a time" in found.problems[1]


def test_only_bars_wholly_outside_the_regular_session_are_overnight():
    market = market_of(candles("1 2 3 4", "2024-01-02 08:30", "30min"))
    for timeframe, nights in (("30m", [True, True, None, None]), ("1h", [True, None, None])):
        found = chart(market, "2024-01-02", session="all", timeframe=timeframe)
        assert [candle.overnight for candle in found.candles] == nights


def test_the_usual_levels_are_the_days_own_and_owe_nothing_to_the_next():
    day, found = levels(market_of(TWO_DAYS), "2024-01-02")
    assert day == date(2024, 1, 3)
    assert (found["high"], found["low"], found["close"]) == (110, 99, 106)


def test_an_expression_is_a_level_only_if_the_open_itself_does_not_matter():
    pivot = "on('daily', (high + low + close) / 3)"
    asked = [pivot, "open + 5", "sma(close, 2)"]
    assert levels(market_of(TWO_DAYS), "2024-01-02", *asked)[1] == {pivot: 105}
    assert levels(market_of(TWO_DAYS), "2024-01-03", *asked)[1] == {pivot: 122}


def test_the_night_before_the_open_counts():
    night = candles("111/115/111/112", "2024-01-03 04:00", "min")
    market, text = (
        market_of(pd.concat([TWO_DAYS, night]).sort_index()),
        "during('overnight', max(high))",
    )
    assert levels(market, "2024-01-02", text)[1] == {text: 115}


@pytest.mark.parametrize("session", [None, "all"])
def test_before_the_open_the_chart_is_the_night_and_the_levels_are_for_that_same_day(session):
    night = candles("111/115/111/112 113", "2024-01-04 09:13", "min")
    market, high = market_of(pd.concat([TWO_DAYS, night])), "during('overnight', max(high))"
    day, found = levels(market, "2024-01-04", session=session)
    assert day == date(2024, 1, 4)
    assert (found["high"], found["low"], found["close"]) == (124, 120, 122)
    assert (found["ON high"], found["ON low"]) == (115, 111)
    assert levels(market, "2024-01-04", high, session=session)[1] == {high: 115}
    assert [c.close for c in chart(market, "2024-01-04", session=session).candles] == [112, 113]


@pytest.mark.parametrize(("last", "following"), [("2024-01-05", 8), ("2024-01-12", 16)])
def test_past_the_data_the_next_day_skips_weekends_and_holidays(last, following):
    bars = candles("10/14/8/12", last)
    market = market_of(
        pd.concat([candles("5 6"), bars]), profile="stock", timezone="America/New_York"
    )
    assert levels(market, last) == (date(2024, 1, following), {"high": 14, "low": 8, "close": 12})
