"""A 95% range holds the true figure about 95 times in 100, also where rows move together."""

import numpy as np
import pandas as pd
import pytest

from barb.query import Query
from barb.query.intervals import GroupIntervals, intervals_for, stand_apart
from barb.query.pipeline import run_query
from tests.bars import OHLC, candles, market_of

TRIALS, DAYS = 400, 60


def intervals(frame, **query):
    outcome = run_query(Query.parse(query), market_of(frame))
    [(name, node)] = outcome.figures.items()
    return intervals_for(node, outcome.source.scope, outcome.runs, outcome.meanings[name].ahead)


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


def test_days_that_share_their_future_count_as_one():
    close = 9_000 + np.random.default_rng(2).normal(size=TRIALS * 200).cumsum()
    index = pd.bdate_range("1850-01-07", periods=len(close))
    trial = np.arange(TRIALS).repeat(200)
    bars = pd.DataFrame({**dict.fromkeys(OHLC, close), "volume": trial + 1}, index)
    later = {"later": "next(close, 10) - close"}
    assert held(intervals(bars, map=later, group_by="volume", select="mean(later)"), 0) >= 0.9
