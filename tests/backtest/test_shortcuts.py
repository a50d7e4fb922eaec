"""What saves time must give what the long way gives."""

import numpy as np
import pytest

from barb.backtest import run_backtest
from barb.expressions.compiler import compile_rule
from barb.expressions.evaluator import evaluate, first_row, rows_where
from barb.expressions.scope import Scope
from barb.market.demo import demo_market
from barb.market.timeframes import DAILY
from barb.query import execute


def trades(strategy, **request):
    result = run_backtest(demo_market(), strategy, period="2024-01:2024-03", **request)
    assert len(result.trades) > 5
    return [(t.entry_time, t.exit_time, t.exit_reason, t.pnl) for t in result.trades]


@pytest.mark.parametrize("timeframe", ["1m", "15m"])
@pytest.mark.parametrize(
    ("direction", "stop"), [("long", "follow(low) - 30"), ("short", "ema(high, 9) + 30")]
)
def test_a_stop_is_the_same_whether_or_not_each_bar_is_looked_at(direction, stop, timeframe):
    strategy = {"entry": "streak(green) == 3", "direction": direction, "stop_price": stop}
    on_each_bar = strategy | {"exit_when": "bars_held < 0"}
    assert trades(strategy, timeframe=timeframe) == trades(on_each_bar, timeframe=timeframe)


@pytest.mark.parametrize("direction", ["long", "short"])
@pytest.mark.parametrize(
    "exits",
    [
        {"stop_loss": 8, "take_profit": 12},
        {"stop_loss": 30, "exit_bars": 1, "slippage": 2},
        {"trailing_stop": 10, "breakeven_after": 5, "slippage": 2},
    ],
)
def test_equity_is_the_same_whether_or_not_quiet_bars_are_passed_over(direction, exits):
    strategy = {"entry": "streak(green) == 3", "direction": direction} | exits
    quick, slow = (
        run_backtest(demo_market(), strategy, period="2024-01", timeframe="1m", **account)
        for account in ({}, {"daily_loss_limit": 1e9})  # under a limit, each bar is looked at
    )
    assert len(quick.trades) > 100
    assert quick.trades == slow.trades
    assert quick.metrics == slow.metrics
    assert np.array_equal(quick.ledger.money.by_bar, slow.ledger.money.by_bar)


def test_an_exit_shares_only_the_indicators_that_are_the_same():
    strategy = {"entry": "crossover(sma(close, 5), sma(close, 20))", "direction": "long"}
    leaves = "sma({0}close, 5) < sma({0}open, 20) or ema({0}close, 5) < sma({0}close, 30)"
    shared, apart = (strategy | {"exit_when": leaves.format(factor)} for factor in ("", "1 * "))
    assert trades(shared, timeframe="5m") == trades(apart, timeframe="5m")


def test_a_cross_is_seen_on_every_bar_of_a_long_history():
    market = demo_market()
    bars = market.histories[0].bars
    above = bars.close > bars.open
    query = {"from": "1m", "session": "all", "select": "count(crossover(close, open))"}
    assert execute(query, market)["summary"]["value"] == np.sum(above[1:] & ~above[:-1])


@pytest.mark.parametrize(
    "text",
    [
        "crossover(sma(close, 5), sma(close, 20))",
        "crossunder(close, open)",
        "crossover(if(dayofweek() != 2, close, 0 / 0), open)",
        "crossover(if(dayofweek() != 1, close, 0 / 0), open)",
        "crossunder(rsi(close, 5), 50)",
    ],
)
def test_the_rows_of_a_cross_are_those_where_its_value_is_true(text):
    short, long = (Scope.of(demo_market().view(DAILY)) for _ in range(2))
    node = compile_rule(text, short, None)
    rows = rows_where(node, short)
    assert len(rows) > 10
    assert rows.tolist() == np.flatnonzero(evaluate(node, long) == 1).tolist()
    assert first_row(node, short) == first_row(node, long)
