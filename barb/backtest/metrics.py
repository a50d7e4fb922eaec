"""The figures of a backtest."""

import math
from dataclasses import dataclass

import numpy as np

from barb.backtest.trades import TradeLog
from barb.market.bars import Flags, Floats, run_starts


@dataclass(frozen=True)
class BacktestMetrics:
    """In points a contract. The money figures are None where the point value is unknown."""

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


@dataclass(frozen=True)
class Tally:
    """Some of the trades: those of a year, an exit reason or a group."""

    label: str
    trades: int
    wins: int
    losses: int
    pnl: float

    @classmethod
    def of(cls, label: str, pnl: Floats) -> "Tally":
        return cls(label, len(pnl), int((pnl > 0).sum()), int((pnl < 0).sum()), total(pnl))

    @property
    def win_rate(self) -> float:
        return 100 * self.wins / self.trades


def total(pnl: Floats) -> float:
    return round(float(pnl.sum()), 9) + 0.0


def drawdowns(pnl: Floats) -> Floats:
    """How far the running total is under its peak after each trade, from a start of 0."""
    equity = np.cumsum(pnl, axis=-1)
    return np.round(np.maximum.accumulate(np.maximum(equity, 0), axis=-1) - equity, 9)


def measure(log: TradeLog) -> BacktestMetrics:
    pnl, count = log.pnl, max(len(log), 1)
    wins, losses = pnl[pnl > 0], pnl[pnl < 0]
    max_drawdown = float(drawdowns(pnl).max(initial=0))
    return BacktestMetrics(
        total_trades=len(log),
        winning_trades=len(wins),
        losing_trades=len(losses),
        win_rate=100 * len(wins) / count,
        gross_profit=total(wins),
        gross_loss=total(losses),
        profit_factor=_ratio(total(wins), -total(losses)),
        avg_win=total(wins) / max(len(wins), 1),
        avg_loss=total(losses) / max(len(losses), 1),
        total_pnl=total(pnl),
        expectancy=total(pnl) / count,
        max_drawdown=max_drawdown,
        recovery_factor=_ratio(total(pnl), max_drawdown),
        avg_bars_held=float(log.records["bars_held"].sum()) / count,
        max_consecutive_wins=_longest_run(pnl > 0),
        max_consecutive_losses=_longest_run(pnl < 0),
        open_drawdown=_open_drawdown(log, 1.0),
        **_in_money(log),
    )


def _in_money(log: TradeLog) -> dict[str, float]:
    if (per_point := log.money_per_point) is None:
        return {}
    money = log.pnl * per_point
    by_day = np.add.reduceat(money, run_starts(log.exit_day)[:-1]) if len(log) else np.zeros(1)
    figures = {
        "total_pnl_money": money.sum(),
        "max_drawdown_money": drawdowns(money).max(initial=0),
        "open_drawdown_money": _open_drawdown(log, per_point),
        "worst_day_money": by_day.min(),
    }
    return {name: round(float(figure), 6) for name, figure in figures.items()}


def _open_drawdown(log: TradeLog, scale: Floats | float) -> float:
    """The deepest fall from the equity at any base bar's close to a later bar's worst price."""
    after = np.cumsum(log.pnl * scale)
    before = after - log.pnl * scale
    high_within = before + log.records["best_close"] * scale
    peak_after = np.maximum.accumulate(np.maximum(np.maximum(high_within, after), 0))
    peak_before = np.append(0, peak_after)[:-1]
    falls = (
        peak_before - (before - log.records["mae"] * scale),
        log.records["giveback"] * scale,
        peak_after - after,
    )
    return round(float(np.max(falls, initial=0)), 9)


def _ratio(profit: float, cost: float) -> float:
    if cost > 0:
        return profit / cost
    return math.inf if profit > 0 else 0.0


def _longest_run(held: Flags) -> int:
    breaks = np.flatnonzero(np.concatenate([[True], ~held, [True]]))
    return int(np.diff(breaks).max()) - 1
