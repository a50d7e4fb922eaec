"""The parts of cards and summaries that every tool built on a backtest shares."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from barb.backtest.breakdowns import by_year
from barb.backtest.metrics import BacktestMetrics, Tally
from barb.backtest.trades import TradeLog
from barb.contract.cards import BarItem, HorizontalBar
from barb.notes import counted
from barb.tools.figures import MAX_TOLD, Points, strict


def trade_frame(log: TradeLog) -> pd.DataFrame:
    """The trades with their dates and times as ISO text."""
    frame = log.frame()
    for end in ("entry", "exit"):
        dates = frame[f"{end}_date"].astype(str)
        times = [stamp.isoformat() for stamp in frame[f"{end}_time"]]
        frame[f"{end}_date"] = dates
        frame[f"{end}_time"] = times if log.view.base.size.intraday else dates
    return frame


def tally_bars(tallies: list[Tally], title: str | None = None) -> HorizontalBar:
    items = [
        BarItem(
            label=tally.label,
            value=tally.pnl,
            detail=f"{tally.trades} trades (W:{tally.wins} L:{tally.losses})",
        )
        for tally in tallies
    ]
    return HorizontalBar(items=items, title=title)


def headline(metrics: BacktestMetrics, points: Points) -> str:
    return (
        f"{metrics.total_trades} trades | Win Rate {metrics.win_rate:.1f}% | "
        f"PF {metrics.profit_factor:.2f} | Total {points.bare(metrics.total_pnl)} pts | "
        f"Max DD {points.unsigned(metrics.max_drawdown, '')} pts"
    )


def years_line(log: TradeLog, points: Points) -> str:
    years = (f"{year.label} {points.bare(year.pnl)} ({year.trades})" for year in by_year(log))
    return f"By year: {' | '.join(years)}"


def groups_line(groups: list[Tally], points: Points, group_by: str) -> str:
    heading = f"By {group_by}"
    if len(groups) > MAX_TOLD:
        heading += f" (the worst and best 5 of {len(groups)} groups)"
        ranked = sorted(groups, key=lambda group: group.pnl)
        groups = ranked[:5] + ranked[-5:]
    told = (f"{g.label} {points.bare(g.pnl)} ({g.trades}, {g.win_rate:.1f}% won)" for g in groups)
    return f"{heading}: {' | '.join(told)}"


def metrics_json(metrics: BacktestMetrics) -> dict[str, Any]:
    return {name: strict(value) for name, value in asdict(metrics).items()}


def group_bars(groups: list[Tally], group_by: str) -> HorizontalBar:
    bars = tally_bars(groups, f"By {group_by}")
    for item, group in zip(bars.items, groups, strict=True):
        item.detail = f"{counted(group.trades, 'trade')}, {group.win_rate:.1f}% won"
    return bars
