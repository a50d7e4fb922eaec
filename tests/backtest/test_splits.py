"""A split is no move, and changes no earlier row or trade."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.market import Market, load_market
from barb.market.bars import PRICES
from barb.market.instruments import PROFILES
from barb.query import execute
from barb.tools import ToolContext
from barb.tools.strategies import BacktestRequest, backtest
from tests.backend.test_candles import chart
from tests.bars import candles, jumpy_walk
from tests.data.samples import import_frame

SPLITS = {70: 3, 120: 0.25, 160: 1.5}
LONG = {"entry": "true", "direction": "long"}


def traded(seed):
    """200 days as they traded, in cents, with three splits and some dividends."""
    rng = np.random.default_rng(seed)
    bars = jumpy_walk(pd.bdate_range("2023-01-02", periods=200), seed, start=100)
    split = np.array([SPLITS.get(n, 1) for n in range(200)])
    bars[list(PRICES)] = bars[list(PRICES)].div(split.cumprod(), axis=0).round(2)
    paid = np.where((rng.random(200) < 0.05) & (split == 1), 0.25, 0)
    return bars.assign(volume=rng.integers(1, 9, 200) * 1e6, split=split, dividend=paid)


def adjusted(frame):
    """As a vendor gives them on their last day."""
    scale = frame["split"].prod() / frame["split"].cumprod()
    prices = {name: frame[name] / scale for name in (*PRICES, "dividend")}
    return frame.assign(**prices, volume=frame["volume"] * scale)


def stock(frame):
    return Market.from_frame(frame, PROFILES["stock"])


def approx(record):
    return {k: pytest.approx(v, abs=1e-7) if isinstance(v, float) else v for k, v in record.items()}


@pytest.mark.parametrize(("seed", "source"), [(0, lambda frame: frame), (1, adjusted)])
@pytest.mark.parametrize(
    "rules",
    [
        {"entry": "red", "stop_loss": 0.75, "take_profit": "90 ticks", "contracts": 7},
        {"entry": "close > 30 and volume >= 4000000", "stop_loss": "1%", "position": "90%"},
        {"entry_limit": "round(prev(low), 1)", "trailing_stop": "atr(5)", "risk_per_trade": 90},
        {"direction": "short", "stop_price": "best_price + 0.9", "stop_loss": "entry_price / 77"},
        {"exit_target": "sma(close, 5) + 2", "exit_when": "close < entry_price - 0.5"},
        {
            "contracts": 5,
            "scale_out": [{"percent": 50, "take_profit": 0.4}],
            "add": [{"entry_limit": "last_fill - 0.3", "contracts": 2}],
        },
    ],
)
def test_later_splits_change_no_earlier_trade(seed, rules, source):
    rules = LONG | {"exit_bars": 4, "commission": 0.02, "slippage": 0.01} | rules

    def trades(frame):
        found = run_backtest(stock(frame), rules, capital=1e4).trades
        return [
            asdict(trade) | {"exits": [approx(asdict(part)) for part in trade.exits]}
            for trade in found
        ]

    bars = traded(seed)
    after = [asdict(t) for t in run_backtest(stock(source(bars)), rules, capital=1e4).trades]
    for days in SPLITS:
        before = trades(bars[:days])[:-1]
        assert len(before) > 3
        kept = [trade | {"exits": list(trade["exits"])} for trade in after[: len(before)]]
        assert kept == list(map(approx, before))


@pytest.fixture(scope="module")
def charts():
    """All the bars, and by their last day those that a vendor gave on some earlier days."""
    bars = traded(0)
    shown = (adjusted(bars[:days]).drop(columns="split") for days in (66, 71, 73, 121, 161))
    return stock(bars), {frame.index[-1]: stock(frame) for frame in shown}


@pytest.mark.parametrize(
    "text",
    [
        *("close", "volume", "gap", "gap_pct", "atr(5)", "obv()", "volume_ratio(5)", "mfi(5)"),
        *("sma(close, 9) - 1", "rsi(close, 5)", "macd(close)", "cummax(high)", "close * volume"),
        *("streak(close > 50)", "sma(round(close), 3)", "prev(log(close))", "cci(5)", "vwma(4)"),
        *("on('weekly', prev(high))", "on('weekly', prev(round(high)))"),
        *("rolling_sum(abs(body), 4) / range", "bbands_width(close)", "kc_upper()", "sar()"),
    ],
)
def test_each_row_is_what_a_chart_of_its_day_showed(text, charts):
    def last(market, day):
        query = {"map": {"x": text}, "where": f"date() == '{day:%Y-%m-%d}'", "columns": ["x"]}
        return execute(query, market)["table"][0]["x"]

    whole, earlier = charts
    for day, shown in earlier.items():
        assert last(whole, day) == pytest.approx(last(shown, day), abs=2e-4)


# Two for one on the third day.
HALVED = candles("100 102 51 52/52/49/52 53").assign(split=[1, 1, 2, 1, 1])


def test_a_trade_through_a_split_sells_the_new_shares():
    result = run_backtest(stock(HALVED), LONG | {"contracts": 10, "commission": 0.1})
    [trade] = result.trades
    assert (trade.entry_price, trade.quantity, trade.exit_price) == (100, 10, 53)
    assert (trade.exits[0].quantity, trade.mae, trade.mfe) == (20, 2, 6)
    assert (trade.pnl, trade.pnl_money) == (5.85, 20 * 53 - 10 * 100 - 30 * 0.05)
    assert any("1 trade went through a split" in note for note in result.notes)


def test_a_later_split_changes_no_leverage():
    result = run_backtest(stock(HALVED), LONG | {"contracts": 10}, capital=500)
    assert result.metrics.max_leverage == 2


def test_splits_need_no_second_compilation_of_the_loop():
    assert stock(HALVED).histories[0].scales.flags.c_contiguous


def test_a_stop_is_divided_with_the_shares():
    [trade] = run_backtest(stock(HALVED), LONG | {"entry": "open == 100", "stop_loss": 1}).trades
    assert (trade.stop, trade.exit_price, trade.pnl, trade.r) == (99, 49.5, -1, -1)


def test_an_open_trade_is_told_in_the_shares_held_now():
    request = BacktestRequest.parse({"strategy": LONG | {"stop_loss": 10, "contracts": 10}})
    trade = backtest(request, ToolContext(stock(HALVED))).end_state().open_trade
    assert (trade.entry_price, trade.stop, trade.quantity) == (50, 45, 20)


def test_a_cent_is_not_the_tick_of_prices_that_hide_their_splits():
    market = stock(candles("0.4625 0.4625 0.4625"))
    sized = BacktestRequest.parse({"strategy": LONG | {"position": 4625}})
    ledger = backtest(sized, ToolContext(market)).ledger
    [costs] = ledger.scenarios
    assert costs.run().money.total == pytest.approx(-2 * 0.4625)
    assert not any(note.warns for note in ledger.notes)
    assert any("not on record" in text for text in run_backtest(market, LONG).warnings)


def test_a_split_is_no_move_to_a_name_or_an_aggregate():
    market = stock(HALVED)

    def value(**query):
        return execute(query, market)["summary"]["value"]

    assert value(map={"c": "close"}, where="c < prev(c)", select="count()") == 0
    assert value(select="last(close) - first(open)") == 3
    assert value(select="max(high)") == 53
    assert value(select="max(high)", where="close > 100") == 102
    assert value(where="close > mean(close)", select="count()") == 2


def test_a_days_chart_is_in_that_days_shares():
    def closes(day):
        found = chart(stock(HALVED), day, day, margin=1, draw=["prev(close)"])
        return [candle.close for candle in found.candles], found.lines[0].values

    second, third = (f"{day:%Y-%m-%d}" for day in HALVED.index[1:3])
    assert closes(second) == ([100, 102, 102], [None, 100, 102])
    assert closes(third) == ([51, 51, 52], [50, 51, 51])


@pytest.mark.parametrize("stored_as", [100, 50])
def test_hours_that_end_before_a_split_are_as_they_traded(tmp_path, stored_as):
    hours = pd.date_range(HALVED.index[0] + pd.Timedelta("9h30min"), periods=6, freq="h")
    bars = pd.DataFrame(dict.fromkeys(PRICES, stored_as), hours.tz_localize("America/New_York"))
    import_frame(tmp_path, HALVED.rename_axis("date"), "--profile", "stock")
    import_frame(tmp_path, bars.assign(volume=1).rename_axis("time"))
    table = execute({"from": "1h", "columns": ["close"]}, load_market("X"))["table"]
    assert {row["close"] for row in table} == {100}
