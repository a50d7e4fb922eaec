"""Each function against a case worked by hand, or its textbook formula in plain pandas."""

import numpy as np
import pandas as pd
import pytest

from barb.errors import BarbError
from barb.market import Instrument, Market
from barb.market.bars import day_number
from barb.market.market import History
from barb.query import execute
from tests.bars import candles, futures_hours, jumpy_walk, market_of, minutes
from tests.expressions.values import raw, scope_of, shown

T, F, _ = True, False, None
FOUR = candles("10/14/8/12 13/13/9/10 10/20/5/10.5 8/16/8/16", start="2024-02-29")
SERIES = candles("1 3 2 2 4 5")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gap", [_, 1, 0, -2.5]),
        ("gap_pct", [_, 8.3333, 0, -23.8095]),
        ("range", [6, 4, 15, 8]),
        ("range_pct", [75, 44.4444, 300, 100]),
        ("body", [2, -3, 0.5, 8]),
        ("body_pct", [20, -23.0769, 5, 100]),
        ("upper_wick", [2, 0, 9.5, 0]),
        ("lower_wick", [2, 1, 5, 0]),
        ("midpoint", [11, 11, 12.5, 12]),
        ("typical_price", [11.3333, 10.6667, 11.8333, 13.3333]),
        ("green", [T, F, T, T]),
        ("red", [F, T, F, F]),
        ("doji", [F, F, T, F]),
        ("inside_bar", [_, T, F, T]),
        ("outside_bar", [_, F, T, F]),
        ("tr", [6, 4, 15, 8]),
        ("atr(2)", [_, 5, 10, 9]),
        ("natr(2)", [_, 50, 95.2381, 56.25]),
        ("sign(body) * sqrt(abs(body) * 2)", [2, -2.4495, 1, 4]),
        ("round(close)", [12, 10, 11, 16]),
        ("round(-close / 4, 1)", [-3, -2.5, -2.6, -4]),
        ("round(high, -1)", [10, 10, 20, 20]),
        ("least(open, close, 10.25)", [10, 10, 10, 8]),
        ("greatest(open, prev(close))", [_, 13, 10, 10.5]),
        ("date", ["2024-02-29", "2024-03-01", "2024-03-04", "2024-03-05"]),
        ("year * 100 + month", [202402, 202403, 202403, 202403]),
        ("quarter * 100 + day_of_month", [129, 101, 104, 105]),
        ("dayofweek", [3, 4, 0, 1]),
        ("hour", [_, _, _, _]),
        ("donchian_upper(2)", [_, 14, 20, 20]),
        ("donchian_lower(2)", [_, 8, 5, 5]),
        ("obv", [100, 0, 100, 200]),
    ],
)
def test_on_four_candles(text, expected):
    assert shown(text, FOUR) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("prev(close, 2)", [_, _, 1, 3, 2, 2]),
        ("next(close, 2)", [2, 2, 4, 5, _, _]),
        ("prev(close, 9)", [_] * 6),
        ("next(close, 9)", [_] * 6),
        ("change(close) + momentum(close, 2)", [_, _, 0, -1, 4, 4]),
        ("change_pct(close)", [_, 200, -33.3333, 0, 100, 25]),
        ("roc(close, 3)", [_, _, _, 100, 33.3333, 150]),
        ("rolling_mean(close, 2)", [_, 2, 2.5, 2, 3, 4.5]),
        ("rolling_sum(gap, 2)", [_, _, 1, -1, 2, 3]),
        ("rolling_max(close, 3)", [_, _, 3, 3, 4, 5]),
        ("rolling_min(close, 3)", [_, _, 1, 2, 2, 2]),
        ("rolling_std(close, 3)", [_, _, 1, 0.5774, 1.1547, 1.5275]),
        ("rolling_count(close > 2, 3)", [_, _, 1, 1, 1, 2]),
        ("cumsum(gap)", [_, 2, 1, 1, 3, 4]),
        ("cummax(close)", [1, 3, 3, 3, 4, 5]),
        ("cummin(gap)", [_, 2, -1, -1, -1, -1]),
        ("streak(gap > 0)", [_, 1, 0, 0, 1, 2]),
        ("streak(close > 0)", [1, 2, 3, 4, 5, 6]),
        ("bars_since(close == 3)", [_, 0, 1, 2, 3, 4]),
        ("valuewhen(gap > 0, close)", [_, 3, 3, 3, 4, 5]),
        ("valuewhen(gap > 0, close, 1)", [_, _, _, _, 3, 4]),
        ("crossover(close, 2)", [_, T, F, F, T, F]),
        ("crossunder(close, 3)", [_, F, T, F, F, F]),
        ("rising(close, 2)", [_, _, F, F, F, T]),
        ("falling(close, 1)", [_, F, T, F, F, F]),
        ("rank(close) * 6", [1, 4, 2.5, 2.5, 5, 6]),
        ("pivothigh(1, 2)", [_, _, _, 3, _, _]),
        ("pivotlow(2, 1)", [_, _, _, _, 2, _]),
        ("wma(close, 2) * 3", [_, 7, 7, 6, 10, 14]),
        ("ema(close, 3)", [_, _, 2, 2, 3, 4]),
        ("sma(close, 99)", [_] * 6),
        ("williams_r(2)", [_, 0, -100, _, 0, 0]),
        # An indicator steps over a hole; a window doesn't.
        ("sma(6 / (close - 3), 2)", [_, _, -4.5, -6, 0, 4.5]),
        ("rolling_mean(6 / (close - 3), 2)", [_, _, _, -6, 0, 4.5]),
    ],
)
def test_on_a_short_series(text, expected):
    assert shown(text, SERIES) == expected


def test_rsi_is_warm_on_the_periods_first_bar():
    query = {"map": {"r": "rsi(close, 3)"}, "period": "2024-01-05"}
    assert execute(query, candles("10 11 10 12 11"))["table"][0]["r"] == 54.5455


def wilder(series, n):
    return series.ewm(alpha=1 / n, adjust=False).mean()


def textbook(bars):
    high, low, close, volume = bars.high, bars.low, bars.close, bars.volume
    typical = (high + low + close) / 3
    true_range = np.maximum(high, close.shift()) - np.minimum(low, close.shift())
    middle, spread = close.rolling(20).mean(), 2 * close.rolling(20).std(ddof=0)
    centre, reach = close.ewm(span=20, adjust=False).mean(), 2 * wilder(true_range, 10)
    macd = close.ewm(span=12, adjust=False).mean() - close.ewm(span=26, adjust=False).mean()
    stoch = 100 * (close - low.rolling(14).min()) / (high.rolling(14).max() - low.rolling(14).min())
    up, down = high.diff(), -low.diff()
    plus = 100 * wilder(up.where((up > down) & (up > 0), 0), 14) / wilder(true_range, 14)
    minus = 100 * wilder(down.where((down > up) & (down > 0), 0), 14) / wilder(true_range, 14)
    flow, rose = typical * volume, typical.diff().round(9)
    inflow, outflow = (flow.where(side, 0).rolling(14).sum() for side in (rose > 0, rose < 0))
    deviation = typical.rolling(20).apply(lambda w: np.abs(w - w.mean()).mean(), raw=True)

    def weighted(series, n):
        return series.rolling(n).apply(lambda w: np.average(w, weights=range(1, n + 1)), raw=True)

    return {
        "rma(close, 5)": wilder(close, 5),
        "hma(close, 16)": weighted(2 * weighted(close, 8) - weighted(close, 16), 4),
        "vwma(20)": (close * volume).rolling(20).sum() / volume.rolling(20).sum(),
        "rsi(close)": 100 * wilder(close.diff().clip(lower=0), 14) / wilder(close.diff().abs(), 14),
        "stoch_k": stoch,
        "stoch_d": stoch.rolling(3).mean(),
        "cci": (typical - typical.rolling(20).mean()) / (0.015 * deviation),
        "mfi": 100 * inflow / (inflow + outflow),
        "bbands_upper(close)": middle + spread,
        "bbands_middle(close)": middle,
        "bbands_lower(close, mult=1)": middle - spread / 2,
        "bbands_width(close)": 200 * spread / middle,
        "bbands_pctb(close)": (close - middle + spread) / (2 * spread),
        "kc_upper": centre + reach,
        "kc_middle": centre,
        "kc_lower": centre - reach,
        "kc_width": 200 * reach / centre,
        "macd(close)": macd,
        "macd_signal(close)": macd.ewm(span=9, adjust=False).mean(),
        "macd_hist(close)": macd - macd.ewm(span=9, adjust=False).mean(),
        "plus_di": plus,
        "minus_di": minus,
        "adx": wilder(100 * (plus - minus).abs() / (plus + minus), 14),
        "ad_line": ((2 * close - high - low) / (high - low) * volume).fillna(0).cumsum(),
        "volume_sma": volume.rolling(20).mean(),
        "volume_ratio": volume / volume.rolling(20).mean(),
    }


def test_indicators_match_their_textbook_formulas_once_warm():
    bars = jumpy_walk(pd.bdate_range("2020-01-01", periods=600), seed=4)
    scope = scope_of(bars)
    for text, expected in textbook(bars).items():
        np.testing.assert_allclose(raw(text, scope)[500:], expected[500:], atol=1e-6, err_msg=text)


def test_trend_followers_trail_a_rise_and_flip_in_a_fall():
    levels = [*range(100, 130), *range(130, 60, -2)]
    scope = scope_of(candles(" ".join(f"{p}/{p + 1}/{p - 1}/{p}" for p in levels)))
    assert raw("supertrend_dir", scope)[[0, 29, -1]].tolist() == pytest.approx(
        [np.nan, 1, -1], nan_ok=True
    )
    assert raw("close - supertrend", scope)[29] == pytest.approx(3 * 2)  # three true ranges
    assert raw("sign(close - sar)", scope)[[29, -1]].tolist() == [1, -1]


def test_volume_indicators_are_unknown_without_volume():
    for volume in (np.nan, 0.0):
        bars = minutes("1 2 3 4").assign(volume=volume)
        assert {cell for text in ("vwap", "vwma(2)", "mfi(2)") for cell in shown(text, bars)} == {_}


def test_vwap_weighs_base_bars_from_the_sessions_open():
    bars = minutes("10 20 30 30 30 40", "50").assign(volume=[3, 1, 0, 0, 0, 4, 1])
    assert shown("vwap", bars) == [10, 12.5, 12.5, 12.5, 12.5, 26.25, 50]
    assert shown("vwap", bars, "5m") == [12.5, 26.25, 50]
    assert shown("vwap", bars, "daily") == [26.25, 50]
    assert shown("during('09:31-09:40', last(vwap))", bars, "daily") == [36, _]


TWO_DAYS = minutes("1 5 3 5 9", "2 1 7")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("during('09:31-09:34', max(high))", [_, 5, 5, 5, 5, _, 1, 7]),
        ("during('09:31-09:34', max(high) - min(low))", [_, 0, 2, 2, 2, _, 0, 6]),
        ("during('09:31-09:34', count())", [_, 1, 2, 3, 3, _, 1, 2]),
        ("during('09:31-09:34', median(close))", [_, 5, 4, 5, 5, _, 1, 4]),
        ("during('09:31-09:34', first(gap))", [_, 4, 4, 4, 4, _, -1, -1]),
        ("during('09:31-09:34', sum(close), 1)", [_] * 5 + [13] * 3),
        ("during('RTH', max(high), days_back=2)", [_] * 8),
        ("minute(during('RTH', time_of_max(high)))", [30, 31, 31, 31, 34, 30, 30, 32]),
        ("during('RTH', time_of_min(low)) < '09:31'", [T] * 6 + [F] * 2),
        ("during('overnight', max(high))", [_] * 8),
    ],
)
def test_during_is_unknown_then_running_then_frozen(text, expected):
    assert shown(text, TWO_DAYS) == expected


def test_during_reads_bars_outside_the_rows_session_but_none_after_the_row():
    bars = jumpy_walk(futures_hours(1), seed=5)
    overnight, to_close = bars[:"2024-01-08 09:00"], bars[:"2024-01-08 15:30"]
    assert shown("during('overnight', min(low))", bars, "daily") == [overnight.low.min()]
    assert shown("during('ETH', last(close))", bars, "daily") == [to_close.close.iloc[-1]]
    assert shown("hour(during('overnight', time_of_max(high)))", bars, "daily") == [
        overnight.high.idxmax().hour
    ]


@pytest.mark.parametrize(
    ("query", "frame", "message"),
    [
        ({"from": "weekly"}, TWO_DAYS, "up to daily"),
        ({}, FOUR, "needs intraday bars"),
    ],
)
def test_during_is_refused_where_it_means_nothing(query, frame, message):
    with pytest.raises(BarbError, match=message):
        execute({**query, "map": {"x": "during('all', max(high))"}}, frame)


def test_is_roll_marks_the_days_in_the_stores_table_of_rolls():
    bars = market_of(candles("1 2 3 4 5 6")).histories[0].bars
    future = Instrument("X", profile="futures")
    rolled = Market(
        future, [History(bars, roll_days=(day_number(pd.Timestamp("2024-01-03").date()),))]
    )

    def flags(market, timeframe):
        return [
            r["x"] for r in execute({"from": timeframe, "map": {"x": "is_roll"}}, market)["table"]
        ]

    assert flags(rolled, "daily") == [F, F, T, F, F, F]
    assert flags(rolled, "weekly") == [T, F]
    assert flags(Market(future, [History(bars)]), "weekly") == [_, _]
