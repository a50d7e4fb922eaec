"""The figures of a backtest."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from barb.backtest.ledger import Equity, Ledger
from barb.backtest.returns import percent_figures
from barb.market.bars import Flags, Floats


@dataclass(frozen=True)
class BacktestMetrics:
    """In points a contract unless named otherwise.

    Those in money are None where the point value is unknown and the size is fixed. Those on the
    capital are None without it.
    """

    total_trades: int
    winning_trades: int
    losing_trades: int
    win_rate: float
    gross_profit: float
    gross_loss: float
    profit_factor: float
    avg_win: float
    avg_loss: float
    total_pnl: float
    expectancy: float
    max_drawdown: float
    recovery_factor: float
    avg_bars_held: float
    max_consecutive_wins: int
    max_consecutive_losses: int
    open_drawdown: float
    total_pnl_money: float | None = None
    max_drawdown_money: float | None = None
    open_drawdown_money: float | None = None
    worst_day_money: float | None = None
    marked_drawdown: float = 0.0
    exposure_pct: float = 0.0
    marked_drawdown_money: float | None = None
    gross_profit_money: float | None = None
    gross_loss_money: float | None = None
    profit_factor_money: float | None = None
    avg_win_money: float | None = None
    avg_loss_money: float | None = None
    expectancy_money: float | None = None
    recovery_factor_money: float | None = None
    return_pct: float | None = None
    cagr_pct: float | None = None
    max_drawdown_pct: float | None = None
    sharpe: float | None = None
    sortino: float | None = None
    benchmark_return_pct: float | None = None
    benchmark_cagr_pct: float | None = None
    benchmark_max_drawdown_pct: float | None = None


@dataclass(frozen=True)
class Outcome:
    """The figures that have the same form in points and in money."""

    gross_profit: float
    gross_loss: float
    profit_factor: float
    avg_win: float
    avg_loss: float
    total_pnl: float
    expectancy: float
    max_drawdown: float
    marked_drawdown: float
    open_drawdown: float
    recovery_factor: float

    @classmethod
    def of(cls, equity: Equity) -> Self:
        pnl, total, max_drawdown = equity.pnl, equity.total, equity.closed_drawdown
        wins, losses = pnl[pnl > 0], pnl[pnl < 0]
        won, lost = equity.figure(wins.sum()), equity.figure(losses.sum())
        return cls(
            gross_profit=won,
            gross_loss=lost,
            profit_factor=ratio(won, -lost),
            avg_win=won / max(len(wins), 1),
            avg_loss=lost / max(len(losses), 1),
            total_pnl=total,
            expectancy=total / max(len(pnl), 1),
            max_drawdown=max_drawdown,
            marked_drawdown=equity.marked_drawdown,
            open_drawdown=equity.open_drawdown,
            recovery_factor=ratio(total, max_drawdown),
        )


def measure(ledger: Ledger, in_money: bool, held: Floats | None) -> BacktestMetrics:
    """`held` is the curve of buying and holding, if there is one."""
    points, money, count = ledger.points, ledger.money, max(len(ledger), 1)
    wins, losses = points.pnl > 0, points.pnl < 0
    figures: dict[str, Any] = vars(Outcome.of(points)) | percent_figures(money, held)
    if in_money:
        figures |= {f"{name}_money": v for name, v in vars(Outcome.of(money)).items()}
        figures["worst_day_money"] = float(money.daily.min())
    return BacktestMetrics(
        total_trades=len(ledger),
        winning_trades=int(wins.sum()),
        losing_trades=int(losses.sum()),
        win_rate=100 * int(wins.sum()) / count,
        avg_bars_held=float(ledger.holdings["bars_held"].sum()) / count,
        max_consecutive_wins=_longest_run(wins),
        max_consecutive_losses=_longest_run(losses),
        exposure_pct=100 * ledger.exposure,
        **figures,
    )


def ratio(profit: float, cost: float) -> float:
    if cost > 0:
        return profit / cost
    return math.inf if profit > 0 else 0.0


def _longest_run(held: Flags) -> int:
    breaks = np.flatnonzero(np.concatenate([[True], ~held, [True]]))
    return int(np.diff(breaks).max()) - 1
