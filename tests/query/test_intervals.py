"""A 95% range holds the true figure about 95 times in 100, also where rows move together."""

import re

import numpy as np
import pandas as pd
import pytest

from barb.query import Query
from barb.query.pipeline import run_query
from barb.query.statistic import GroupIntervals, stand_apart
from barb.tools import ToolContext, run_tool
from tests.bars import OHLC, candles, jumpy_walk, market_of

TRIALS, DAYS = 400, 60


def intervals(frame, **query):
    outcome = run_query(Query.parse(query), market_of(frame))
    return outcome.lead.intervals(outcome.runs)


def held(found, truth):
    assert len(found.low) == TRIALS
    return np.mean((found.low <= truth) & (truth <= found.high))


def test_a_mean_has_students_range():
    found = intervals(candles("2 4 6 8"), select="mean(close)")
    margin = 3.182 * np.sqrt(20 / 3) / 2
    assert (found.low[0], found.high[0]) == pytest.approx((5 - margin, 5 + margin))


def test_never_in_ten_days_is_not_never():
    found = intervals(candles("1 " * 10), select="pct(green)")
    assert (found.low[0], found.high[0]) == pytest.approx((0, 27.753), abs=1e-3)  # Wilson's


def test_one_day_has_no_range():
    bars = candles("1 2 3", "2024-01-02 09:30", "min")
    assert np.isnan(intervals(bars, **{"from": "1m"}, select="mean(close)").low[0])


@pytest.mark.parametrize(("select", "truth"), [("mean(close)", 100), ("pct(close > 100)", 50)])
def test_the_bars_of_a_day_count_as_one(select, truth):
    rng = np.random.default_rng(1)
    days = pd.bdate_range("1920-01-05 09:30", periods=TRIALS * DAYS, normalize=False)
    index = (days.values[:, None] + pd.timedelta_range(0, periods=6, freq="h").values).ravel()
    close = 100 + rng.normal(size=len(days)).repeat(6) + rng.normal(0, 0.5, len(index))
    trial = np.arange(TRIALS).repeat(DAYS * 6)
    bars = pd.DataFrame({**dict.fromkeys(OHLC, close), "volume": trial + 1}, index)
    found = intervals(bars, **{"from": "1h"}, group_by="volume", select=select)
    assert set(found.days) == {DAYS}
    assert 0.92 <= held(found, truth) <= 0.98


@pytest.mark.parametrize("sizes", [(50, 50), (20, 200), (40, 40, 40, 40, 40)])
def test_luck_sets_one_group_in_twenty_apart(sizes):
    rows, rng = np.array(sizes), np.random.default_rng(3)
    error = rows**-0.5
    trials = rng.normal(0, error, (2_000, len(rows)))
    apart = [
        stand_apart(x, GroupIntervals(rows, rows, x - 1.96 * error, x + 1.96 * error))
        for x in trials
    ]
    assert np.mean(apart) == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize(
    "later",
    [
        "next(close, 10) - close",
        "of('TEST', next(close, 10) - close)",
        "rest_of('week', last(close)) - close",
        "rest_of('month', last(close)) - close",
    ],
)
def test_days_that_share_their_future_count_as_one(later):
    close = 9_000 + np.random.default_rng(2).normal(size=TRIALS * 200).cumsum()
    index = pd.bdate_range("1850-01-07", periods=len(close))
    trial = np.arange(TRIALS).repeat(200)
    bars = pd.DataFrame({**dict.fromkeys(OHLC, close), "volume": trial + 1}, index)
    found = intervals(bars, map={"later": later}, group_by="volume", select="mean(later)")
    assert held(found, 0) >= 0.9


def said(**query):
    market = market_of(jumpy_walk(pd.bdate_range("2020-01-01", periods=400), seed=1))
    result = run_tool("run_query", {"query": query}, ToolContext(market))
    return " ".join([result.card.headline, *result.card.notes, result.summary])


@pytest.mark.parametrize(
    "query",
    [
        {"where": "gap > 0.25", "select": "mean(gap)"},
        {"where": "gap > 0.25", "select": "mean(abs(open / prev(close) - 1))"},
        {"where": "green", "select": "mean(body_pct)"},
        {"map": {"r": "rsi(close)"}, "where": "r < 40 and red", "select": "pct(rsi(close) < 30)"},
        {"where": "prev(change(close)) > 1", "select": "mean(prev(close) - prev(close, 2))"},
        {"group_by": "gap > 0", "select": "mean(gap)"},
        {"where": "gap > 0.25", "select": "mean(change(close))"},
        {"where": "open < prev(high)", "select": "pct(high > prev(high))"},
        {"group_by": "abs(gap) > 0.25", "select": "pct(low <= prev(close) <= high)"},
    ],
)
def test_a_difference_by_construction_is_not_tested(query):
    assert not re.search("luck|outside the range|clearly different", said(**query), re.IGNORECASE)


@pytest.mark.parametrize(
    "query",
    [
        {"where": "gap > 0.25", "select": "mean(body)"},
        {"where": "gap > 0.25", "select": "mean(next(gap))"},
        {"where": "prev(red)", "select": "pct(red)"},
        {"where": "red", "select": "mean(next(change(close)))"},
        {"group_by": "gap > 0", "select": "mean(next(gap))"},
    ],
)
def test_any_other_difference_is(query):
    assert "luck" in said(**query).lower()


@pytest.mark.parametrize("field", ["where", "group_by"])
@pytest.mark.parametrize(
    ("chosen", "select", "built_in"),
    [
        ("rsi(close) < 40", "mean(change(close))", True),
        ("close > sma(close, 5)", "mean(change(close))", True),
        ("streak(red) >= 2", "mean(change(close, 3))", True),
        ("gap > 0", "pct(high > prev(high))", True),
        ("during('09:30-13:30', last(close) - first(open)) > 0", "pct(green)", True),
        ("close > sma(close, 5)", "mean(next(change(close)))", False),
        ("prev(rsi(close)) < 40", "mean(change(close))", False),
        ("green", "mean(next(rolling_max(high, 3), 3) - close)", False),
        ("during('overnight', last(close) - first(open)) > 0", "pct(green)", False),
        (
            "during('09:30-13:30', last(close) - first(open)) > 0",
            "mean(close - during('09:30-13:30', last(close)))",
            False,
        ),
    ],
)
def test_a_random_walk_shows_no_edge(field, chosen, select, built_in):
    hours = pd.date_range("2021-01-03 18:30", periods=24 * 700, freq="h")
    market = market_of(jumpy_walk(hours[hours.day_of_week < 5], seed=4))
    query = {field: chosen, "select": select}
    card = run_tool("run_query", {"query": query}, ToolContext(market)).card
    text = " ".join([card.headline, *card.notes])
    assert "would seldom" not in text
    assert ("even random prices could give" in text) == built_in
    assert ("may be luck" in text) != built_in


def test_four_of_four_is_not_clearly_more_than_six_of_nine():
    """Fisher's exact test gives p = 0.50. The ranges are Wilson's."""
    rows, low, high = np.array([9, 4]), np.array([35.42, 51.01]), np.array([87.94, 100])
    assert not stand_apart(np.array([66.67, 100]), GroupIntervals(rows, rows, low, high)).any()


def test_a_head_start_gets_its_range_and_no_figure_for_all_days():
    """Every gap down is below the last close, so it would count as filled."""
    text = said(where="gap > 0.25", select="pct(low <= prev(close))")
    assert "95% range" in text
    assert "all days" not in text


def verdicts(*spans, **query):
    """Of days that close at each span's two prices in turn. A span's volume is its number."""
    bars = candles(" ".join(f"{low} {high} " * 20 for low, high in spans))
    bars["volume"] = np.arange(1, len(spans) + 1).repeat(40)
    result = run_tool("run_query", {"query": query}, ToolContext(market_of(bars)))
    return result.model_response


@pytest.mark.parametrize("select", ["mean(close)", "round(mean(close))"])
def test_rounding_a_figure_changes_no_verdict(select):
    alike = (10.2, 10.76), (10.2, 10.84)  # 10.48 and 10.52, each give or take 0.1
    apart = (10.0, 10.2), (10.3, 10.5)  # 10.1 and 10.4, each give or take 0.03
    assert "holds the usual figure" in verdicts(*alike, where="volume == 1", select=select)
    assert "may be luck" in verdicts(*alike, group_by="volume", select=select)
    assert "Luck would seldom" in verdicts(*apart, group_by="volume", select=select)
