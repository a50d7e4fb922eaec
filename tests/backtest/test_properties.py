"""What holds for any strategy on any bars."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barb.backtest import run_backtest
from barb.ledger.fills import ENTRY, TARGET
from tests.bars import SESSIONS, futures_hours, jumpy_walk, market_of, tick_walk

INDEX = futures_hours(12)
# Each expression with what it becomes when prices are turned upside down.
CONDITIONS = {
    "true": "true",
    "gap > 0": "gap < 0",
    "green": "red",
    "prev(red) and dayofweek() != 2": "prev(green) and dayofweek() != 2",
    "close > sma(close, 3)": "close < sma(close, 3)",
    "high > during('overnight', max(high))": "low < during('overnight', min(low))",
    "range > atr(3)": "range > atr(3)",
}
LEVELS = {
    "open + 1": "open - 1",
    "open - 1.1": "open + 1.1",
    "high": "low",
    "low - 2": "high + 2",
    "prev(close) + atr(3)": "prev(close) - atr(3)",
    "during('09:30-10:30', min(low))": "during('09:30-10:30', max(high))",
}
ON_ACCOUNT = {
    "losses_today < 2": "losses_today < 2",
    "trades_today < 1 or last_pnl > 0": "trades_today < 1 or last_pnl > 0",
    "green and day_pnl <= 0": "red and day_pnl <= 0",
}
ON_TRADE = {
    "bars_held >= 2 and close <= entry_price": "bars_held >= 2 and close >= entry_price",
    "open > last_fill": "open < last_fill",
    "close < at_entry(low) or last_pnl > 3": "close > at_entry(high) or last_pnl > 3",
}
MOVING = {
    "follow(low) - 1": "follow(high) + 1",
    "sma(close, 3)": "sma(close, 3)",
    "best_price - atr(3)": "best_price + atr(3)",
    "greatest(last_fill - 3, at_entry(vwap) - 1)": "least(last_fill + 3, at_entry(vwap) + 1)",
    "last_fill + 1.5": "last_fill - 1.5",
    "entry_price - 1": "entry_price + 1",
}
MIRROR = CONDITIONS | LEVELS | ON_ACCOUNT | ON_TRADE | MOVING | {"long": "short", "short": "long"}


def mirrored(given):
    if isinstance(given, dict):
        return {name: mirrored(value) for name, value in given.items()}
    return list(map(mirrored, given)) if isinstance(given, list) else MIRROR.get(given, given)


distances = st.sampled_from([0.25, 1, 2.6, 6, "atr(3)", "range + 1"])
levels = st.sampled_from(list(LEVELS))
moving = st.sampled_from(list(MOVING))
conditions = st.sampled_from([*CONDITIONS, *ON_TRADE])
step_sizes = st.sampled_from([None, 2, "bars_held"])
steps = st.one_of(
    st.fixed_dictionaries({name: values, "times": st.integers(1, 3), "contracts": step_sizes})
    for name, values in (("when", conditions), ("entry_stop", moving), ("entry_limit", moving))
)
lasting = {"good_for": st.sampled_from([None, None, 3, "session"])}
exits = {
    **dict.fromkeys(["stop_loss", "take_profit", "trailing_stop", "breakeven_after"], distances),
    **dict.fromkeys(["stop_price", "exit_target"], levels | moving),
    "exit_when": conditions,
    "add": st.lists(steps, min_size=1, max_size=2),
    "exit_bars": st.integers(1, 4),
    "flat_at": st.sampled_from(["close", "12:00"]),
    "max_trades_per_day": st.integers(1, 3),
    "slippage": st.sampled_from([0.25, 0.6]),
}
parts = st.lists(
    st.fixed_dictionaries({"percent": st.sampled_from([20, 33]), "take_profit": distances}),
    min_size=1,
    max_size=3,
)
entries = st.one_of(
    st.fixed_dictionaries({"entry_at": st.sampled_from(["auto", "auto", "next_open", "close"])}),
    st.fixed_dictionaries({"entry_stop": levels} | lasting),
    st.fixed_dictionaries({"entry_limit": levels} | lasting),
)


@st.composite
def strategy(draw):
    chosen = draw(st.lists(st.sampled_from(list(exits)), max_size=4, unique=True))
    modes = {"exit_when": ("exit_at", "close"), "trailing_stop": ("trailing_mode", "rolling")}
    return {
        "entry": draw(st.sampled_from([*CONDITIONS, *ON_ACCOUNT])),
        "direction": draw(st.sampled_from(["long", "short"])),
        **draw(entries),
        **dict(modes[name] for name in chosen if name in modes and draw(st.booleans())),
        **{name: draw(exits[name]) for name in chosen},
    }


def two_sided(strategies):
    return len({one["direction"] for one in strategies}) > 1


setups = st.fixed_dictionaries(
    {
        "strategy": st.lists(strategy(), min_size=1, max_size=3),
        "timeframe": st.sampled_from(["30m", "2h", "daily"]),
        "session": st.sampled_from(["RTH", "ETH"]),
        "tick": st.sampled_from([None, 0.25]),
        "orders_work": st.sampled_from(["session", "all"]),
        "reverse": st.booleans(),
    }
).map(lambda setup: setup | {"reverse": setup["reverse"] and two_sided(setup["strategy"])})
seeds = st.integers(0, 10_000)
places = st.integers(100, len(INDEX) - 1)


def trades(bars, setup):
    return run_backtest(bars, sessions=SESSIONS, **setup).trades


def with_other_future(bars, place, seed):
    other = jumpy_walk(INDEX[place:], seed + 1, start=bars.open.iloc[place])
    return pd.concat([bars.iloc[:place], other])


@given(setups, seeds, places)
def test_later_prices_never_change_a_closed_trade(setup, seed, place):
    bars = jumpy_walk(INDEX, seed)
    before, after = (
        [trade for trade in trades(world, setup) if trade.exit_time < INDEX[place]]
        for world in (bars, with_other_future(bars, place, seed))
    )
    assert before == after


@given(setups, seeds, st.data())
def test_the_rest_of_a_bar_never_changes_an_entry_at_its_open(setup, seed, data):
    at_open = {"entry_stop": None, "entry_limit": None, "entry_at": "auto", "good_for": None}
    at_open["add"] = None  # which would change the entry's average
    setup = {**setup, "strategy": [one | at_open for one in setup["strategy"]]}
    bars = jumpy_walk(INDEX, seed)
    real = trades(bars, setup)
    moment = data.draw(st.sampled_from([trade.entry_time for trade in real] or [INDEX[200]]))
    other = with_other_future(bars, INDEX.get_loc(moment), seed)
    other.loc[moment, "open"] = bars.open[moment]
    before, after = (
        [
            (t.entry_time, t.entry_price, t.direction, t.stop, t.target)
            for t in found
            if t.entry_time <= moment
        ]
        for found in (real, trades(other, setup))
    )
    assert before == after


@given(setups, seeds, st.sampled_from([0, 0.5]))
def test_every_fill_lies_inside_its_base_bar(setup, seed, slippage):
    only = setup["strategy"][0] | {"slippage": slippage, "add": None}
    bars = jumpy_walk(INDEX, seed)
    strategies = only if slippage else [s | {"slippage": 0} for s in setup["strategy"]]
    changes = {"strategy": strategies, "reverse": setup["reverse"] and not slippage}
    result = run_backtest(bars, sessions=SESSIONS, **setup | changes)
    [position], found = result.ledger.positions, result.trades
    fills, base = position.fills, position.prices.bars
    touched = fills["price"] - fills["slippage"] / fills["quantity"]
    assert (base.low[fills["bar"]] - 1e-9 <= touched).all()
    assert (touched <= base.high[fills["bar"]] + 1e-9).all()
    limits = (fills["reason"] == TARGET) | ((fills["reason"] == ENTRY) & ("entry_limit" in only))
    assert list(fills["slippage"]) == list(np.where(limits, 0, slippage))
    assert all(-t.mae - slippage - 1e-9 <= t.pnl <= t.mfe + 1e-9 for t in found)
    assert all(a.exit_time <= b.entry_time for a, b in pairwise(found))


@given(setups, seeds)
def test_mirroring_prices_and_direction_mirrors_the_trades(setup, seed):
    bars = jumpy_walk(INDEX, seed)
    flipped = (
        (2000 - bars).rename(columns={"high": "low", "low": "high"}).assign(volume=bars.volume)
    )
    upright, other = trades(bars, setup), trades(flipped, mirrored(setup))
    assert [(t.entry_time, t.exit_time, t.exit_reason, MIRROR[t.direction]) for t in upright] == [
        (t.entry_time, t.exit_time, t.exit_reason, t.direction) for t in other
    ]
    assert [t.pnl for t in upright] == pytest.approx([t.pnl for t in other], abs=1e-8)


def both_ways(long, short=None, **shared):
    return [
        {"entry": "true", "direction": "long", **long, **shared},
        {"entry": "true", "direction": "short", **(short or long), **shared},
    ]


BREAKOUT = {"entry_stop": "open + 0.25"}, {"entry_stop": "open - 0.25"}
FADE = {"entry_limit": "open - 0.25"}, {"entry_limit": "open + 0.25"}
NO_EDGE = {
    "one-tick trail": both_ways({}, trailing_stop=0.25),
    "three-tick trail": both_ways({"entry": "green"}, {"entry": "red"}, trailing_stop=0.75),
    "tight bracket": both_ways({}, stop_loss=0.5, take_profit=0.25),
    "wide stop, tight target": both_ways({}, stop_loss=5, take_profit=0.25),
    "quick breakeven": both_ways({}, stop_loss=2, breakeven_after=0.25, take_profit=2),
    "two-sided stops, tight trail": both_ways(*BREAKOUT, trailing_stop=0.5),
    "two-sided stops, tight target": both_ways(*BREAKOUT, take_profit=0.25, stop_loss=3),
    "two-sided stops, timed exit": both_ways(*BREAKOUT, exit_bars=1),
    "two-sided limits, tight target": both_ways(*FADE, take_profit=0.25, stop_loss=3),
    "two-sided limits, tight trail": both_ways(*FADE, trailing_stop=0.75),
    "two-sided limits, timed exit": both_ways(*FADE, exit_bars=1),
    "levels from the bar's own range": both_ways(
        {"entry_limit": "low", "exit_target": "high"},
        {"entry_limit": "high", "exit_target": "low"},
        stop_loss=2,
    ),
    "momentum at the close": both_ways(
        {"entry": "green"}, {"entry": "red"}, entry_at="close", exit_bars=1
    ),
    "a followed stop": both_ways(
        {"stop_price": "follow(low) - 0.25"}, {"stop_price": "follow(high) + 0.25"}
    ),
    "a followed target": both_ways({}, exit_target="sma(close, 3)", stop_loss=3),
    "adds to a winner": both_ways(
        {"add": [{"entry_stop": "last_fill + 0.5", "times": 3}]},
        {"add": [{"entry_stop": "last_fill - 0.5", "times": 3}]},
        stop_loss=2,
        take_profit=2,
    ),
    "adds to a loser": both_ways(
        {
            "add": [{"entry_limit": "last_fill - 0.5", "times": 3}],
            "exit_target": "entry_price + 0.5",
        },
        {
            "add": [{"entry_limit": "last_fill + 0.5", "times": 3}],
            "exit_target": "entry_price - 0.5",
        },
        stop_loss=3,
    ),
    "adds when behind": both_ways(
        {"add": [{"when": "close < last_fill", "times": 2}]}, exit_bars=4
    ),
    "out when ahead": both_ways(
        {"exit_when": "open > entry_price"}, {"exit_when": "open < entry_price"}, stop_loss=3
    ),
    "a hundred losers end the day": both_ways(
        {"entry": "losses_today < 100"}, stop_loss=1, take_profit=1
    ),
    "doubling after a loss": both_ways(
        {"contracts": "if(last_pnl < 0, 2, 1)"}, stop_loss="4 ticks", take_profit="2 ticks"
    ),
    "reversing stops": both_ways({"entry_stop": "open + 0.5"}, {"entry_stop": "open - 0.5"}),
    "reversing limits": both_ways({"entry_limit": "open - 0.5"}, {"entry_limit": "open + 0.5"}),
    "exit on strength": both_ways({}, exit_when="green"),
}


@pytest.fixture(scope="module", params=[4, 30], ids=lambda steps: f"{steps} ticks a bar")
def driftless(request):
    index = pd.date_range("2024-01-01", periods=80_000, freq="min")
    return market_of(
        tick_walk(index, seed=request.param, steps=request.param), sessions={}, tick=0.25
    )


@pytest.mark.parametrize("timeframe", ["1m", "15m"])
@pytest.mark.parametrize("rule", NO_EDGE)
def test_no_rule_earns_money_on_a_driftless_walk(driftless, rule, timeframe):
    options = {"timeframe": timeframe, "reverse": "reversing" in rule}
    pnl = run_backtest(driftless, NO_EDGE[rule], **options).ledger.money.pnl
    assert len(pnl) > 500
    assert pnl.mean() / pnl.std() * np.sqrt(len(pnl)) < 3
