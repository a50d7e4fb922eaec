"""VWAP's bands, linreg, cci and sar, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
import talib

from barb.expressions.english import English
from barb.expressions.needs import needs_of
from tests.bars import candles, jumpy_walk, minutes
from tests.expressions.values import raw, scope_of

WALK = jumpy_walk(pd.bdate_range("2020-01-01", periods=600), seed=3)


def test_vwap_bands_weigh_by_volume_and_start_afresh_each_day():
    scope = scope_of(minutes("10 15", "30 30").assign(volume=[400, 100, 7, 9]))
    # The mean is 11, and the variance (4 * 1 + 1 * 16) / 5 = 4.
    assert raw("vwap_upper", scope) == pytest.approx([10, 13, 30, 30])
    assert raw("vwap_lower(2.5)", scope) == pytest.approx([10, 6, 30, 30])


def test_vwap_bands_keep_a_small_spread_at_a_high_price():
    scope = scope_of(minutes("1000000 1000000.02"), "daily")
    assert raw("vwap_upper - vwap", scope) == pytest.approx([0.01], abs=1e-8)


@pytest.mark.parametrize("n", [2, 25])
def test_linreg_is_the_end_of_the_fitted_line(n):
    fitted = WALK.close.rolling(n).apply(lambda y: np.polyval(np.polyfit(range(n), y, 1), n - 1))
    np.testing.assert_allclose(raw(f"linreg(close, {n})", scope_of(WALK)), fitted, atol=1e-7)


def test_cci_of_a_source_steps_over_unknowns():
    scope = scope_of(candles("1/9/1/1 2/9/1/2 5/9/1/5 6/9/1/6"))
    # Of 1, 2 and 6 the mean is 3 and the mean deviation 2, so (6 - 3) / (0.015 * 2).
    found = raw("cci(if(close == 5, 0 / 0, close), 3)", scope)
    assert found == pytest.approx([np.nan, np.nan, np.nan, 100], nan_ok=True)


@pytest.mark.parametrize("text", ["cci(14)", "cci(n=14)", "cci(x=typical_price, n=14)"])
def test_cci_without_a_source_reads_the_typical_price(text):
    scope = scope_of(WALK)
    np.testing.assert_array_equal(raw(text, scope), raw("cci(typical_price, 14)", scope))
    assert needs_of([text]).rows == 14


@pytest.mark.parametrize("side", [1, -1])
def test_sar_tests_for_a_turn_before_it_steps_clear_of_the_last_bars(side):
    bars = candles("10/11/9/10 11/13/10/12 13/15/12/14 12/14/11/12 9/11/8/9 8/9/7/8 7/8/6/7")
    if side < 0:
        bars = bars.assign(
            open=20 - bars.open, close=20 - bars.close, high=20 - bars.low, low=20 - bars.high
        )
    # Held at the low of 9 for two bars. Then 9 + 0.5 * (15 - 9) = 12 is above the low of 11, so it
    # turns to the high of 15, where TA-Lib would step down to 10 and go on. 15 + 0.25 * (11 - 15)
    # is held at the high of 15, 15 + 0.5 * (8 - 15) at 14, and 14 + 0.5 * (7 - 14) at 11.
    expected = np.array([np.nan, 9, 9, 15, 15, 14, 11])
    found = raw("sar(0.25, 0.5)", scope_of(bars))
    np.testing.assert_array_equal(found, expected if side > 0 else 20 - expected)


def test_sar_may_start_at_another_pace_than_its_step():
    scope = scope_of(candles("10/11/9/10 20/29/19/20 20/29/19/20 20/29/19/20 20/29/19/20"))
    assert raw("sar(0.02, start=0.1)", scope)[3:] == pytest.approx([11, 12.8])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prev(rolling_max(high, 55))", "the highest high of the previous 55 days"),
        ("streak(red) >= 3", "the day closes below its open for 3 or more days in a row"),
        ("not is_half_day", "the day is not a half day"),
        ("cci(14)", "the 14-day CCI"),
        ("cci(close, 14)", "the 14-day CCI of the close"),
        ("linreg(high, 25)", "the 25-day regression line of the high"),
        ("vwap_lower(2)", "the VWAP's lower 2-deviation band"),
        ("sar(start=0.01)", "the parabolic SAR (0.02, 0.2, starting at 0.01)"),
    ],
)
def test_in_words(text, words):
    assert English("day")(text) == words


def test_sar_is_ta_libs_wherever_both_have_turned_to_the_same_price():
    own, theirs = raw("sar", scope_of(WALK)), talib.SAR(WALK.high, WALK.low).to_numpy()
    sides = pd.DataFrame({"own": own < WALK.close, "theirs": theirs < WALK.close})
    turns = sides != sides.shift()
    in_step = (turns.all(axis=1) & np.isclose(own, theirs)).where(turns.any(axis=1)).ffill() == 1
    assert in_step.mean() > 0.75
    np.testing.assert_allclose(own[in_step], theirs[in_step])
