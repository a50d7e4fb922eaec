"""What holds for the money of any strategy on any bars."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barb.backtest import run_backtest
from tests.backtest.test_properties import INDEX, parts, places, seeds, setups, with_other_future
from tests.bars import SESSIONS, jumpy_walk

POINT_VALUE = 5
sizes = st.sampled_from(
    [
        {},
        {"contracts": 7},
        {"position": "150%"},
        {"position": 60_000},
        {"risk_per_trade": "0.5%", "stop_loss": 4},
        {"risk_per_trade": "0.5%", "position": "200%", "stop_loss": 4},
        {"contracts": "equity / 20000 + losses_today"},
    ]
)
commissions = st.sampled_from([0, 3.1, "0.01%"])


@st.composite
def accounts(draw):
    setup = draw(setups)
    strategies = [
        one | draw(sizes) | {"commission": draw(commissions), "scale_out": draw(st.none() | parts)}
        for one in setup["strategy"]
    ]
    limit = draw(st.sampled_from([None, 40, 333]))
    return setup | {"strategy": strategies, "capital": 100_000, "daily_loss_limit": limit}


def run(bars, setup):
    return run_backtest(bars, sessions=SESSIONS, point_value=POINT_VALUE, **setup)


def charged(commission, price):
    """A contract, on one fill."""
    return price * POINT_VALUE / 10_000 if commission == "0.01%" else commission / 2


@given(accounts(), commissions, seeds)
def test_fills_sum_to_trades_trades_to_marks_and_marks_to_the_total(setup, commission, seed):
    bars = jumpy_walk(INDEX, seed)
    result = run(
        bars, setup | {"strategy": [s | {"commission": commission} for s in setup["strategy"]]}
    )
    flows = []  # time, contracts bought, cash
    [position] = result.ledger.positions
    stamps = position.prices.bars.stamps(position.fills["bar"])
    for trade, first, last in zip(result.trades, position.entries, position.exits, strict=True):
        sign = 1 if trade.direction == "long" else -1
        own_fills = zip(stamps[first:last], position.fills[first:last], strict=True)
        fills = [(time, f.quantity, f.price) for time, f in own_fills if f.quantity * sign > 0]
        assert sum(n * p for _, n, p in fills) == pytest.approx(
            sign * trade.quantity * trade.entry_price
        )
        fills += [(part.time, -sign * part.quantity, part.price) for part in trade.exits]
        own = [(t, n, -n * p * POINT_VALUE - abs(n) * charged(commission, p)) for t, n, p in fills]
        assert sum(n for _, n, _ in own) == pytest.approx(0, abs=1e-9)
        assert sum(cash for *_, cash in own) == pytest.approx(trade.pnl_money, abs=1e-5)
        assert trade.pnl * trade.quantity * POINT_VALUE == pytest.approx(trade.pnl_money, abs=1e-5)
        flows += own

    all_hours = setup["session"] == "ETH" or setup["orders_work"] == "all"
    last_bars = bars.at_time("16:30" if all_hours else "15:30").close
    assert list(result.marks.index) == list(last_bars.index.normalize())
    by_hand = [
        sum(cash + n * close * POINT_VALUE for time, n, cash in flows if time <= stamp)
        for stamp, close in last_bars.items()
    ]
    metrics = result.metrics
    assert list(result.marks.money) == pytest.approx(by_hand, abs=1e-4)
    assert metrics.total_pnl_money == pytest.approx(by_hand[-1], abs=1e-4)
    assert metrics.worst_day_money == pytest.approx(np.diff(by_hand, prepend=0).min(), abs=1e-4)
    assert metrics.marked_drawdown_money >= metrics.max_drawdown_money - 1e-4
    assert metrics.open_drawdown_money >= metrics.marked_drawdown_money


@given(accounts(), seeds)
def test_the_path_of_equity_holds_every_mark_and_the_open_drawdown(setup, seed):
    free = [one | {"commission": 0, "slippage": 0} for one in setup["strategy"]]
    result = run(jumpy_walk(INDEX, seed), setup | {"strategy": free})
    money = result.ledger.money
    low, high, close = money.by_bar
    assert (low <= close).all()
    assert (close <= high).all()
    assert list(close[result.ledger.day_ends]) == list(money.day_closes)
    peaks = np.maximum.accumulate(np.append(0, close))[:-1]
    assert (peaks - low).max() <= result.metrics.open_drawdown_money + 1e-4
    closed = np.cumsum([0, *(trade.pnl_money for trade in result.trades)])
    if not any(one["scale_out"] for one in free):
        worst = [
            c - t.mae * t.quantity * POINT_VALUE
            for c, t in zip(closed, result.trades, strict=False)
        ]
        assert min(0, low.min()) == pytest.approx(min([0, *worst]), abs=1e-4)


@given(setups, parts, seeds)
def test_a_scale_out_equals_its_parts_run_alone(setup, scale_out, seed):
    bars, rules = jumpy_walk(INDEX, seed), setup["strategy"][0] | {"commission": 2}
    rules |= dict.fromkeys(("take_profit", "exit_target", "add"))
    setup = setup | {"reverse": False}
    whole = run(bars, setup | {"strategy": rules | {"contracts": 100, "scale_out": scale_out}})
    rest = {"percent": 100 - sum(part["percent"] for part in scale_out), "take_profit": None}
    alone = [
        {
            (trade.entry_time, trade.entry_price): trade.pnl_money
            for trade in run(bars, setup | {"strategy": rules | own}).trades
        }
        for own in (
            {"contracts": part["percent"], "take_profit": part["take_profit"]}
            for part in [*scale_out, rest]
        )
    ]
    for trade in whole.trades:
        entry = trade.entry_time, trade.entry_price
        if all(entry in part for part in alone):
            assert trade.pnl_money == pytest.approx(sum(part[entry] for part in alone), abs=1e-5)


@given(accounts(), st.sampled_from([10, 40, 333]), seeds)
def test_without_gaps_or_slippage_no_day_loses_more_than_the_limit(setup, limit, seed):
    bars = jumpy_walk(INDEX, seed)
    bars["open"] = bars.close.shift(fill_value=bars.open.iloc[0])
    bars["high"], bars["low"] = bars.iloc[:, :4].max(axis=1), bars.iloc[:, :4].min(axis=1)
    rules = [one | {"slippage": 0} for one in setup["strategy"]]
    watched = {"strategy": rules, "daily_loss_limit": limit, "orders_work": "all"}
    assert run(bars, setup | watched).metrics.worst_day_money >= -limit - 1e-6


@given(accounts(), seeds, places)
def test_later_prices_never_change_an_earlier_size_or_exit(setup, seed, place):
    bars = jumpy_walk(INDEX, seed)
    before, after = (
        [
            (t.entry_time, t.quantity, [part for part in t.exits if part.time < INDEX[place]])
            for t in run(world, setup).trades
            if t.entry_time < INDEX[place]
        ]
        for world in (bars, with_other_future(bars, place, seed))
    )
    assert before == after
