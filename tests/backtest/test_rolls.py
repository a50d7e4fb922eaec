"""A roll is no profit, and changes no earlier trade. Trades and charts have traded prices."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.tools import ToolContext, run_tool
from barb.tools.strategies import BacktestRequest, backtest
from tests.backend.test_candles import chart
from tests.backend.test_trade_chart import charted, lines
from tests.bars import candles, futures_hours, jumpy_walk
from tests.rolled import Future

# Thursday's contract is 50 dearer, so it trades at 154, then 155 with a low of 148, then 156.
WEEK = Future(candles("100 102/102/99/102 101 104 105/105/98/105 106"), {"2024-01-04": 50}).market()
LONG = {"entry": "true", "direction": "long"}


def trades(strategy):
    found = run_backtest(WEEK, LONG | strategy).trades
    return [(trade.entry_price, trade.exit_price, trade.pnl) for trade in found]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({}, [(100, 156, 6)]),
        ({"entry": "gap > 10"}, []),
        ({"entry": "open < 102", "exit_bars": 1}, [(100, 100, 0), (101, 101, 0)]),
        ({"entry": "open == 102", "entry_limit": 100, "exit_bars": 1}, [(100, 102, 2)]),
        ({"entry": "open == 101", "stop_price": "round(open, -1)"}, [(101, 150, -1)]),
        ({"entry": "open == 102", "stop_loss": "open * 0.02"}, [(102, 99.75, -2.25)]),
        ({"entry": "close == 101", "exit_target": "close + 4"}, [(154, 155, 1)]),
    ],
)
def test_signals_levels_and_prices_are_in_the_days_contract(strategy, expected):
    assert trades(strategy) == expected


def test_a_trade_through_a_roll():
    result = run_backtest(WEEK, LONG | {"entry": "open == 101", "stop_loss": 2, "take_profit": 9})
    [trade] = result.trades
    assert (trade.stop, trade.target, trade.exits[0].price) == (99, 110, 149)
    assert (trade.mae, trade.mfe, trade.r) == (2, 4, -1)
    assert any("1 trade went through a roll" in note for note in result.notes)
    assert not any("roll" in note for note in result.warnings)


@pytest.mark.parametrize(("period", "stop"), [(":2024-01-03", 90), (None, 140)])
def test_an_open_trades_stop_is_in_the_current_contract(period, stop):
    request = BacktestRequest.parse({"strategy": LONG | {"stop_loss": 10}, "period": period})
    trade = backtest(request, ToolContext(WEEK)).end_state().open_trade
    assert (trade.entry_price, trade.stop) == (100, stop)


def test_a_days_chart_is_of_that_days_contract():
    def drawn(day):
        found = chart(WEEK, day, day, margin=2, draw=["prev(close)", "round(close, -1)", "gap"])
        return [candle.close for candle in found.candles], *lines(found).values()

    assert drawn("2024-01-03") == (
        [100, 102, 101, 104, 105],
        [None, 100, 102, 101, 104],
        [100, 100, 100, 100, 110],
        [None, 2, -1, 3, 1],
    )
    assert drawn("2024-01-04")[:2] == ([152, 151, 154, 155, 156], [150, 152, 151, 154, 155])


def test_the_levels_for_a_roll_day_are_in_its_contract():
    found = chart(WEEK, "2024-01-03", "2024-01-03", next_day=True)
    assert [found.candles[-1].close, *(level.value for level in found.levels)] == [151] * 4


def test_a_trades_chart_is_of_its_entrys_contract():
    found = charted(WEEK, LONG | {"entry": "open == 101", "stop_loss": 2})
    assert [candle.open for candle in found.candles] == [100, 102, 101, 104, 105, 106]
    assert (found.why.stops[2:5], found.why.exits[0].price) == ([99] * 3, 99)


def test_no_card_prices_a_roll():
    card = run_tool("run_backtest", {"strategy": LONG}, ToolContext(WEEK)).card
    assert "warning" not in card.note_kinds


STRATEGIES = [
    {"entry": "change_pct(close) < -0.1", "stop_loss": "0.3%", "take_profit": "open * 0.004"},
    {"entry": "crossover(close, bin(prev(close), 5) + 5)", "trailing_stop": "0.4%"},
    {"entry": "true", "entry_limit": "bin(open, 2)", "exit_bars": 6, "commission": "0.01%"},
    {
        "entry": "open > 1000",
        "stop_price": "on('daily', low) * 0.999",
        "exit_when": "natr(3) > 0.3",
    },
    {"entry": "green", "position": 100_000, "exit_target": "round(close) + 3", "exit_bars": 30},
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_later_bars_and_their_rolls_change_no_earlier_trade(strategy, seed):
    rng, stamps = np.random.default_rng(seed), futures_hours(40)
    times = [stamps[bar + rng.integers(300)] for bar in (100, 500, 1100, 1500)]
    gaps = dict(zip(times, rng.integers(-100, 400, 4) / 4, strict=True))
    future, cut = Future(jumpy_walk(stamps, seed, 1020), gaps), times[2] - pd.Timedelta("1h")
    timeframe = ["30m", "2h"][seed % 2]
    before, after = (
        run_backtest(future.market(until), LONG | strategy, timeframe=timeframe).trades
        for until in (cut, None)
    )
    assert len(before) > 1
    closed = before[:-1]
    assert list(map(asdict, closed)) == list(map(asdict, after[: len(closed)]))
