"""Figures, against cases worked by hand."""

import math
import weakref
from dataclasses import asdict

import pytest

from barb.backtest import run_backtest
from tests.bars import candles

EACH_DAY = {"entry": "true", "direction": "long", "exit_bars": 1}


def of_results(*results, options=None, **fields):
    """One trade a day from 100, each with the given result."""
    days = (f"100/{max(100, 100 + r)}/{min(100, 100 + r)}/{100 + r}" for r in results)
    return run_backtest(candles(" ".join(days)), EACH_DAY | fields, **options or {})


def test_every_figure():
    result = of_results(30, 10, 0, 20, -5, -15, -20, 10, options={"point_value": 20}, contracts=2)
    assert result.equity_curve == [30, 40, 40, 60, 55, 40, 20, 30]
    known = {name: value for name, value in asdict(result.metrics).items() if value is not None}
    assert known == pytest.approx(
        {
            "total_trades": 8,
            "winning_trades": 4,
            "losing_trades": 3,
            "win_rate": 50,
            "gross_profit": 70,
            "gross_loss": -40,
            "profit_factor": 1.75,
            "avg_win": 17.5,
            "avg_loss": -40 / 3,
            "total_pnl": 30,
            "expectancy": 3.75,
            "max_drawdown": 40,
            "recovery_factor": 0.75,
            "avg_bars_held": 1,
            "max_consecutive_wins": 2,
            "max_consecutive_losses": 3,
            "open_drawdown": 40,
            "total_pnl_money": 1200,
            "max_drawdown_money": 1600,
            "open_drawdown_money": 1600,
            "worst_day_money": -800,
            "marked_drawdown": 40,
            "green_days": 4,
            "red_days": 3,
            "exposure_pct": 100,
            "marked_drawdown_money": 1600,
            "gross_profit_money": 2800,
            "gross_loss_money": -1600,
            "profit_factor_money": 1.75,
            "avg_win_money": 700,
            "avg_loss_money": -1600 / 3,
            "expectancy_money": 150,
            "recovery_factor_money": 0.75,
            "marked_recovery": 0.75,
            "marked_recovery_money": 0.75,
        }
    )


def test_drawdown_counts_from_a_start_of_zero():
    assert of_results(-50, 10).metrics.max_drawdown == 50


@pytest.mark.parametrize(("results", "ratio"), [((5, 5), math.inf), ((0, 0), 0)])
def test_a_ratio_with_nothing_under_it(results, ratio):
    metrics = of_results(*results).metrics
    assert (metrics.profit_factor, metrics.recovery_factor) == (ratio, ratio)


def test_no_trades_gives_zeros_and_no_money_without_a_point_value():
    figures = asdict(of_results(1, 2, entry="false").metrics)
    assert {value for name, value in figures.items() if "money" not in name} == {0, None}
    assert {value for name, value in figures.items() if "money" in name} == {None}


@pytest.mark.parametrize(
    ("text", "fields", "open_drawdown", "mae", "mfe"),
    [
        ("100 100/100/20/30 30/105/30/105", {}, 80, 80, 5),
        ("100/150/100/130 130/130/110/120", {}, 20, 0, 50),
        ("100 100/109/50/50", {"stop_loss": 10}, 10, 10, 0),
        ("100 100/150/97/150", {"take_profit": 10}, 3, 3, 10),
        ("100 80/90/50/50", {"stop_loss": 10}, 20, 20, 0),
    ],
)
def test_excursions_stop_at_the_exit(text, fields, open_drawdown, mae, mfe):
    result = run_backtest(
        candles(text), {"entry": "dayofweek() == 0", "direction": "long", **fields}
    )
    [trade] = result.trades
    assert (result.metrics.open_drawdown, trade.mae, trade.mfe) == (open_drawdown, mae, mfe)
    assert result.metrics.max_drawdown == max(0, -trade.pnl)


def test_open_drawdown_counts_the_commission_paid_to_enter():
    # 2 to enter, and then 35 under water; the worst close is 30 under.
    bars, rules = candles("100/100/65/70 70/110/70/110"), {"exit_bars": 2, "commission": 4}
    metrics = run_backtest(bars, EACH_DAY | rules, point_value=1).metrics
    assert (metrics.marked_drawdown, metrics.open_drawdown) == (32, 37)


def test_open_drawdown_spans_trades():
    # The first trade shows +30 at a close and ends at +10; the second is 15 under water.
    bars = candles("100/130/100/130 130/130/110/110 100/100/85/100 100")
    assert run_backtest(bars, EACH_DAY | {"exit_bars": 2}).metrics.open_drawdown == 35


def test_commission_is_money_and_a_scratch_is_exact():
    [trade] = of_results(
        10, options={"point_value": 20}, commission=4.5, slippage=0.25, contracts=3
    ).trades
    assert (trade.pnl, trade.pnl_money) == (9.275, 556.5)
    assert of_results(0.3, commission=0.3).metrics.losing_trades == 0


@pytest.mark.parametrize(("risk", "contracts"), [(1000, [5]), (999, [4]), (199, [])])
def test_risk_sets_the_size(risk, contracts):
    result = of_results(1, options={"point_value": 20}, stop_loss=10, risk_per_trade=risk)
    assert [trade.contracts for trade in result.trades] == contracts
    assert any("more than risk_per_trade" in note for note in result.notes) == (not contracts)


def test_groups_of_only_the_calendar_are_read_at_the_entry():
    result = of_results(
        1, 2, -4, 8, 16, 32, -64, options={"group_by": "dayofweek()"}, entry="close > 0"
    )
    assert [(g.label, g.trades, g.pnl, g.win_rate) for g in result.groups] == [
        ("Mon", 1, 32, 100),
        ("Tue", 2, -62, 50),
        ("Wed", 1, -4, 0),
        ("Thu", 1, 8, 100),
        ("Fri", 1, 16, 100),
    ]


def test_other_groups_are_read_on_the_signal_bar():
    groups = of_results(1, -2, 4, options={"group_by": "green"}, entry="close > 0").groups
    assert [(group.label, group.pnl) for group in groups] == [("false", 4), ("true", -2)]


def test_trades_with_an_unknown_group_are_still_counted():
    groups = of_results(1, -2, 4, options={"group_by": "prev(green)"}).groups
    assert [(group.label, group.pnl) for group in groups] == [
        ("false", 4),
        ("true", -2),
        ("unknown", 1),
    ]


def test_a_ledger_is_freed_without_the_collector():
    result = run_backtest(candles("100 101"), {"entry": "true", "direction": "long"})
    ledger = weakref.ref(result.ledger)
    del result
    assert ledger() is None
