"""Ledgers built from fills alone, with every figure worked by hand."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from barb.expressions.scope import never_stop
from barb.ledger.fills import CLOSE, OPEN, CashRow, Prices
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import measure
from barb.ledger.position import Position
from barb.ledger.trades import trades_of
from barb.market import Instrument, Market
from barb.studies.challenge import OUTCOMES, Challenge, DailyPaths
from barb.studies.chance import chance_test
from barb.studies.evaluation import Evaluation
from tests.bars import candles, jumpy_walk

MONDAY = 19_723  # 2024-01-01


def position(symbol, frame, fills, point_value=1, dividends=None, **options):
    """Each fill is a bar, a signed quantity, a price and a commission."""
    contract = Instrument(symbol, point_value=point_value)
    bars = Market.from_frame(frame, contract).histories[0].bars
    paid = {
        "ex_bars": np.array(list(dividends or {}), dtype=np.int64),
        "dividends": np.array(list((dividends or {}).values()), dtype=float),
    }
    prices = Prices(contract, bars, 0, len(bars) - 1, **paid)
    return Position.of(contract, prices, *zip(*fills, strict=True), **options)


@pytest.fixture
def week():
    """A stock is bought, added to, paid $1 a share and reversed, while a future is sold short."""
    fills = [(0, 10, 100, 1), (1, 10, 102, 1), (3, -30, 101, 3), (4, 10, 103, 1)]
    stock = position("A", candles("100 102 104 101 103"), fills, dividends={3: 1})
    future = position("B", candles("50 49 47 48 48"), [(1, -2, 49, 4), (2, 2, 47, 4)], 10)
    return Ledger([stock, future], [CashRow(MONDAY + 4, "fee", -5)], capital=1000)


def test_trades_run_from_flat_to_flat_at_average_cost(week):
    found = [
        (t.direction, t.quantity, t.entry_price, t.exit_price, t.pnl_money) for t in trades_of(week)
    ]
    assert found == [
        ("short", 2, 49, 47, 2 * 2 * 10 - 8),
        ("long", 20, 101, 101, 20 * 1 - 4),  # it pays two thirds of the reversal's commission
        ("short", 10, 101, 103, -20 - 2),  # sold on the ex-date, so it owes nothing
    ]


def test_the_marks_and_the_metrics(week):
    assert list(week.money.day_closes) == [-1, 18 - 4, 58 + 32, 16 - 1 + 32, 16 - 22 + 32 - 5]
    metrics = measure(week)
    assert (metrics.total_trades, metrics.winning_trades, metrics.total_pnl_money) == (3, 2, 21)
    assert (metrics.marked_drawdown_money, metrics.max_drawdown_money) == (90 - 21, 22)
    assert (metrics.open_drawdown_money, metrics.worst_day_money) == (90 - 21, 47 - 90)
    assert (metrics.profit_factor_money, week.money.costs) == (48 / 22, 6 + 8 + 5)
    assert (metrics.green_days, metrics.red_days, metrics.final_equity) == (2, 3, 1021)
    assert metrics.return_pct == pytest.approx(2.1)
    assert metrics.max_drawdown_pct == pytest.approx(100 * 69 / 1090)


def test_a_challenge_waits_until_the_account_is_flat(week):
    rules = Evaluation.parse({"target": 80, "drawdown": 25, "trails": "never"})
    outcome, days = Challenge(DailyPaths(week, never_stop), rules).real
    # Monday's reaches 90 on Wednesday. The next three get only the last short and the fee: -27.
    assert [OUTCOMES[n] for n in outcome] == ["passed", *["drawdown"] * 3, "unfinished"]
    assert list(days) == [3, 4, 3, 2, 1]


def test_what_is_still_held_counts_at_the_last_close():
    [trade] = trades_of(Ledger([position("A", candles("100 90 95"), [(0, -3, 100, 0)])]))
    assert (trade.exit_reason, trade.exit_price, trade.pnl_money) == ("end", 95, 15)


def test_fractions_that_add_up_leave_the_position_flat():
    fills = [(0, 0.1, 10, 0), (0, 0.2, 10, 0), (1, -0.3, 11, 0), (2, 1, 11, 0), (2, -1, 11, 0)]
    assert len(position("A", candles("10 11 11"), fills)) == 2


@pytest.mark.parametrize(("phase", "mae", "mfe"), [([1, 1], 9, 8), ([CLOSE, OPEN], 3, 4)])
def test_a_bar_that_was_held_in_part_bounds_the_excursions(phase, mae, mfe):
    bars = candles("100/101/91/100 100/104/97/102 102/108/102/102")
    ledger = Ledger([position("A", bars, [(0, 1, 100, 0), (2, -1, 102, 0)], phase=phase)])
    assert (ledger.mae[0], ledger.mfe[0], ledger.money.by_bar.low.min()) == (mae, mfe, -mae)


def test_a_deposit_is_no_profit_and_changes_no_return():
    fills = [(0, 10, 100, 0), (1, 20, 110, 0)]
    held = position("A", candles("100 110 99"), fills, phase=CLOSE)
    metrics = measure(Ledger([held], [CashRow(MONDAY + 1, "deposit", 2200)], capital=1000))
    assert metrics.total_pnl_money == 100 - 330
    assert (metrics.return_pct, metrics.max_drawdown_pct) == pytest.approx((-1, 10))


def timing_gains(frame, held, paid):
    """By the formula in docs/edge-or-luck.md: [day, hour, to the open or to the close]."""
    before = frame.close.shift().fillna(frame.close)
    starts = np.stack([before, frame.open], axis=1).reshape(-1, 3, 2)
    moves = np.stack([frame.open + paid - before, frame.close - frame.open], 1).reshape(-1, 3, 2)
    held = np.stack([np.append(0, held[:-1]), held], axis=1).reshape(-1, 3, 2)
    seen = np.arange(1, len(held) + 1).reshape(-1, 1, 1)
    unusual = held - held.cumsum(axis=0) / seen
    owed = (unusual * starts / seen[::-1]).cumsum(axis=0)
    return (unusual - owed / starts) * moves


def test_the_p_value_takes_a_days_gains_together():
    """Each day runs one way, in both symbols. Taken bar by bar, luck would seem far narrower."""
    hours = [
        day + pd.Timedelta(hours=h)
        for day in pd.bdate_range("2024-01-01", periods=60)
        for h in (10, 11, 12)
    ]
    rng = np.random.default_rng(1)
    trend = np.repeat(rng.choice([-5, 5], 60), 3).cumsum()
    held = (rng.choice([-1, 1], (60, 1)) * [1, 2, 2]).ravel()  # it adds, and then may reverse
    positions, gains = [], 0
    for seed, (symbol, point_value, dividends) in enumerate([("A", 1, {90: 7}), ("B", 10, {})]):
        frame = jumpy_walk(pd.DatetimeIndex(hours), seed).add(trend, axis=0).assign(volume=1)
        fills = zip(range(180), np.diff(held, prepend=0), frame.open, [0] * 180, strict=True)
        positions.append(position(symbol, frame, fills, point_value, dividends, phase=OPEN))
        paid = np.array([dividends.get(bar, 0) for bar in range(180)])
        gains += timing_gains(frame, held * point_value, paid).sum(axis=(1, 2))
    z = gains.sum() / math.sqrt(gains @ gains)
    assert chance_test(Ledger(positions)).p_value == pytest.approx(math.erfc(z / 2**0.5) / 2)


def test_none_of_this_needs_the_simulator():
    check = f"import sys, {__name__}; sys.exit('barb.backtest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_deposit_at_the_open_works_for_the_rest_of_that_day():
    """The account is up 10% by the open, takes 2,200, and loses 10% on it all by the close."""
    bars, fills = candles("100 110/110/99/99"), [(0, 10, 100, 0), (1, 20, 110, 0)]
    deposit = CashRow(MONDAY + 1, "deposit", 2200, equity_before=1100)
    metrics = measure(Ledger([position("A", bars, fills, phase=OPEN)], [deposit], capital=1000))
    assert (metrics.final_equity, metrics.paid_in, metrics.withdrawn) == (2970, 3200, None)
    assert metrics.return_pct == pytest.approx(-1)


def test_the_money_weighted_rate_the_turnover_and_a_benchmark_with_the_same_deposits():
    """Four years apart: 100 goes in and halves, 100 more goes in, and the price rises fourfold."""
    deposits = [CashRow(MONDAY, "deposit", 100), CashRow(MONDAY + 1461, "deposit", 100)]

    def account(prices, fills, benchmark=None):
        frame = candles(" ".join(np.repeat(prices, [1461, 1461, 1])), freq="D")
        return Ledger([position("A", frame, fills, phase=CLOSE)], deposits, 0, benchmark)

    flat = account(["10", "10", "10"], [(0, 10, 10, 0), (9, -5, 10, 0)])
    metrics = measure(account(["10", "5", "20"], [(0, 10, 10, 0), (1461, 20, 5, 0)], flat))
    assert (metrics.final_equity, metrics.benchmark_final_equity) == (600, 200)
    assert (metrics.return_pct, metrics.benchmark_return_pct) == pytest.approx((100, 0))
    # 100 x² + 100 x = 600 has x = 2, for four years.
    assert metrics.money_weighted_pct == pytest.approx(100 * (2**0.25 - 1))
    assert (metrics.turnover_pct, measure(flat).turnover_pct) == pytest.approx((0, 50 / 8))
