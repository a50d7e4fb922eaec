"""What a trade's chart is told of its strategy."""

import numpy as np
import pandas as pd

from barb.contract.backend import ChartedTrade
from barb.market import Market
from barb.tools import run_tool
from barb.tools.base import ToolContext
from tests.backend.test_candles import chart
from tests.bars import candles, jumpy_walk, market_of, minutes


def charted(market, strategy, shown="daily", **rest):
    """The chart of the first trade."""
    tool_input = {"strategy": strategy, **rest}
    row = run_tool("run_backtest", tool_input, ToolContext(market)).card.blocks[3].rows[0]
    trade = ChartedTrade(input=tool_input, **row)
    return chart(
        market, row["entry_date"], row["exit_date"], timeframe=shown, margin=99, trade=trade
    )


def lines(found):
    return {line.label: line.values for line in found.lines}


def test_the_condition_is_read_out_at_the_signal_bar_and_its_prices_are_drawn():
    entry = "above and (range > 50 or 1 < body < 9) and dayofweek() < 4"
    found = charted(
        market_of(candles("100 98 98/104/97/103 105 106")),
        {"entry": entry, "direction": "long"},
        map={"mean2": "sma(close, 2)", "above": "close > mean2"},
    )
    assert (found.why.signal_time, found.why.signal_candle) == ("2024-01-03", 2)
    assert [(clause.text, clause.holds, clause.values) for clause in found.why.clauses] == [
        ("close > mean2", True, ["103", "100.5"]),
        ("range > 50", False, ["7"]),
        ("1 < body < 9", True, ["5"]),
        ("dayofweek() < 4", True, ["Wed"]),
    ]
    assert lines(found) == {"mean2": [None, 99, 100.5, 104, 105.5]}


def test_each_part_leaves_on_its_own_candle_and_the_stop_is_where_it_was():
    bars = candles("100/111/99/108 108/120/107/119 119/119/105/106 106")
    parts = [{"percent": 50, "take_profit": "1R"}]
    strategy = {"entry": "dayofweek() == 0", "direction": "long", "trailing_stop": 10}
    why = charted(market_of(bars), strategy | {"contracts": 2, "scale_out": parts}).why
    assert why.stops == [90, 101, 110, None]
    assert [tuple(dict(each).values()) for each in why.exits] == [
        (0, 110, 1, "target"),
        (2, 110, 1, "trailing_stop"),
    ]


def test_a_moving_target_has_its_path_and_an_add_is_no_exit():
    strategy = {
        "entry": "dayofweek() == 0 and losses_today < 2",
        "direction": "long",
        "stop_price": "last_fill - 10",
        "exit_target": "entry_price + 10",
        "add": [{"entry_limit": "last_fill - 4"}],
    }
    found = charted(market_of(candles("100 100/100/95/97 97/109/97/109 109")), strategy)
    why = found.why
    assert (why.stops, why.targets) == ([90, 90, 90, None], [110, 110, 108, None])
    assert [tuple(dict(each).values()) for each in why.entries + why.exits] == [
        (0, 100, 1, "entry"),
        (1, 96, 1, "add"),
        (2, 108, 2, "target"),
    ]
    assert ([clause.holds for clause in why.clauses], found.lines) == ([True, True], [])


def test_the_strategy_that_took_the_trade_is_the_one_that_is_drawn():
    both = [
        {"entry": "true", "direction": "long", "entry_stop": "prev(high)"},
        {"entry": "true", "direction": "short", "entry_stop": "floor", "stop_loss": 20},
    ]
    found = charted(
        market_of(candles("100/105/95/100 100/101/90/91")), both, map={"floor": "prev(low)"}
    )
    assert lines(found) == {"floor": [None, 95]}
    assert found.why.stops == [None, 115]


def test_finer_candles_show_a_daily_average_only_once_it_is_known():
    market = market_of(minutes("10 10", "11 12", "13 16", "17 18"))
    found = charted(market, {"entry": "close > sma(close, 2)", "direction": "long"}, "1m")
    assert lines(found) == {"sma(close, 2)": [None, None, None, 11, 11, 14, 14, 17]}
    assert found.why.signal_candle == 3


def test_an_oscillator_near_the_price_is_not_taken_for_one():
    bars = jumpy_walk(pd.bdate_range("2023-01-02", periods=200), seed=1, start=0)
    bars[["open", "high", "low", "close"]] = 50 + np.array(bars.iloc[:, :4]) / 4
    entry = "rsi(close) > 50 and close > ema(close, 20)"
    assert list(lines(charted(market_of(bars), {"entry": entry, "direction": "long"}))) == [
        "ema(close, 20)"
    ]


def test_a_trade_is_charted_on_the_bars_that_its_backtest_chose():
    days, fine = market_of(candles("5 6 7 8 9 " * 9, "2023-11-01")), market_of(minutes("1 2"))
    market = Market(days.instrument, [*days.histories, *fine.histories])
    found = charted(market, {"entry": "date() == '2024-01-02'", "direction": "long"})
    assert (found.timeframes[0], found.candles[-1].close, bool(found.why)) == ("daily", 9, True)


def test_a_trade_that_the_backtest_no_longer_makes_still_gets_its_candles():
    market = market_of(candles("5 6"))
    for tool_input in ({"strategy": {"entry": "true", "direction": "long"}}, {"strategy": 7}):
        trade = ChartedTrade(input=tool_input, entry_time="2024-01-01", entry_price=4)
        found = chart(market, "2024-01-01", trade=trade)
        assert (len(found.candles), found.why) == (1, None)
