"""Indicators against the columns of TradingView's own chart exports."""

import numpy as np
import pandas as pd
import pytest

from barb.query import execute
from tests.bars import OHLC, market_of
from tests.expressions.values import raw, scope_of

EXACT = 1e-9
OHLC4, HLCC4 = "(open + high + low + close) / 4", "(high + low + 2 * close) / 4"


def export(shared, name):
    frame = pd.read_csv(shared / f"market/formats/tradingview_unix_{name}.csv")
    return frame.set_index(pd.to_datetime(frame["time"], unit="s")).rename(
        columns={"Volume": "volume"}
    )


def computed(text, frame):
    return raw(text, scope_of(frame.filter([*OHLC, "volume"]), session="all"))


@pytest.mark.parametrize(
    ("name", "column", "text"),
    [
        ("moving_averages", "ta.sma(close, 10)", "sma(close, 10)"),
        ("moving_averages", "ta.sma(hl2, 20)", "sma(midpoint, 20)"),
        ("moving_averages", "ta.sma(hlc3, 15)", "sma(typical_price, 15)"),
        ("moving_averages", "ta.ema(close, 20)", "ema(close, 20)"),
        ("moving_averages", "ta.ema(ohlc4, 10)", f"ema({OHLC4}, 10)"),
        ("moving_averages", "ta.rma(hlcc4, 5)", f"rma({HLCC4}, 5)"),
        ("moving_averages", "ta.rma(high, 15)", "rma(high, 15)"),
        ("moving_averages", "ta.wma(close, 20)", "wma(close, 20)"),
        ("moving_averages", "ta.hma(close, 9)", "hma(close, 9)"),
        ("moving_averages", "ta.hma(close, 20)", "hma(close, 20)"),
        ("moving_averages", "ta.vwma(close, 20)", "vwma(20)"),
        ("rsi_mfi_stoch", "ta.rsi(close, 14)", "rsi(close, 14)"),
        ("rsi_mfi_stoch", "ta.stoch(close, high, low, 20)", "stoch_k(20)"),
        ("macd", "ta.macd(close, 12, 26, 9).macd", "macd(close)"),
        ("macd", "ta.macd(close, 12, 26, 9).signal", "macd_signal(close)"),
        ("macd", "ta.macd(close, 12, 26, 9).hist", "macd_hist(close)"),
        ("atr", "ta.tr(true)", "tr"),
        ("atr", "ta.atr(14)", "atr(14)"),
        ("bollinger", "ta.bb(close, 20, 2).base", "bbands_middle(close)"),
        ("bollinger", "ta.bb(close, 20, 2).upper", "bbands_upper(close)"),
        ("bollinger", "ta.bb(close, 20, 2).lower", "bbands_lower(close)"),
        ("bollinger", "ta.bbw(close, 20, 2.1)", "bbands_width(close, 20, 2.1)"),
    ],
)
def test_equal_from_the_first_bar(shared, name, column, text):
    frame = export(shared, f"eurusd_{name}")
    np.testing.assert_allclose(computed(text, frame), frame[column], rtol=0, atol=EXACT)


@pytest.mark.parametrize(
    ("name", "column", "text", "warm_up"),
    [
        ("eurusd_adx_dmi", "ta.dmi(17, 14).dip", "plus_di(17)", 150),
        ("eurusd_adx_dmi", "ta.dmi(17, 14).dim", "minus_di(17)", 150),
        ("eurusd_adx_dmi", "ta.dmi(17, 14).adx", "adx(17, 14)", 150),
        ("mnq_5m_adx", "ADX", "adx(14)", 250),
    ],
)
def test_directional_indicators_converge(shared, name, column, text, warm_up):
    frame = export(shared, name)
    np.testing.assert_allclose(computed(text, frame)[warm_up:], frame[column][warm_up:], atol=0.01)


def test_supertrend_converges(shared):
    frame = export(shared, "eurusd_supertrend")
    up, down = frame["ta.supertrend(3, 10).up"][100:], frame["ta.supertrend(3, 10).down"][100:]
    np.testing.assert_allclose(computed("supertrend", frame)[100:], up.fillna(down), atol=1e-7)
    np.testing.assert_array_equal(computed("supertrend_dir", frame)[100:] == 1, up.notna())


def on_closes(frame):
    """These exports weigh the close, where Barb and TradingView's defaults weigh hlc3."""
    return frame.assign(open=frame.close, high=frame.close, low=frame.close)


def test_money_flow(shared):
    frame = on_closes(export(shared, "eurusd_rsi_mfi_stoch"))
    np.testing.assert_allclose(
        computed("mfi", frame)[14:], frame["ta.mfi(close, 14)"][14:], atol=1e-6
    )


def test_vwap(shared):
    frame = on_closes(export(shared, "eurusd_vwap"))
    market = market_of(frame[[*OHLC, "volume"]], sessions={"ETH": ("21:00", "21:00")})
    rows = execute({"from": "15m", "map": {"pips": "vwap * 10000"}}, market)["table"]
    np.testing.assert_allclose([r["pips"] for r in rows], frame["ta.vwap(close)"] * 1e4, atol=1e-4)


def test_vwap_bands(shared):
    frame = on_closes(export(shared, "eurusd_vwap"))
    columns = frame.filter(like="_band")
    market = market_of(frame[[*OHLC, "volume"]], sessions={"ETH": ("21:00", "21:00")})
    first_six_hours = frame.index.isin(frame.between_time("21:00", "02:59").index)
    first_six_hours &= columns.notna().all(axis=1).to_numpy()
    names = {"upper": "vwap_upper(2) * 10000", "lower": "vwap_lower(2) * 10000"}
    rows = pd.DataFrame(execute({"from": "15m", "map": names}, market)["table"])[list(names)]
    assert first_six_hours.sum() >= 24  # the export's bands start afresh every six hours
    np.testing.assert_allclose(rows[first_six_hours], columns[first_six_hours] * 1e4, atol=1e-3)
