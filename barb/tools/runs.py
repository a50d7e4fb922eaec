"""The parts of cards and summaries that every tool built on a backtest shares."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from barb.backtest.breakdowns import Tally, by_year
from barb.backtest.engine import GroupBy, Run, group_keys
from barb.backtest.metrics import BacktestMetrics, Outcome
from barb.contract.cards import BarItem, HorizontalBar, Metric
from barb.notes import counted
from barb.tools.figures import MAX_TOLD, strict
from barb.tools.units import Unit


def unit_of(run: Run) -> Unit:
    return Unit.fitting(run.plan.money_leads, run.ledger)


def tally_bars(
    tallies: Sequence[Tally],
    unit: Unit,
    title: str | None = None,
    detail: Callable[[Tally], str] = lambda tally: f" (W:{tally.wins} L:{tally.losses})",
) -> HorizontalBar:
    items = [
        BarItem(label=t.label, value=unit.pnl(t), detail=counted(t.trades, "trade") + detail(t))
        for t in tallies
    ]
    return HorizontalBar(items=items, title=title, measures={"value": unit.measure("P&L")})


def group_bars(groups: Sequence[Tally], unit: Unit, heading: str) -> HorizontalBar:
    return tally_bars(groups, unit, f"By {heading}", lambda group: f", {group.win_rate:.1f}% won")


def heading_of(group_by: GroupBy) -> str:
    return ", ".join(group_keys(group_by))


def main_figures(run: Run, unit: Unit) -> str:
    metrics, outcome = run.metrics, Outcome.of(unit.equity(run.ledger))
    return (
        f"{counted(metrics.total_trades, 'trade')} | Win Rate {metrics.win_rate:.1f}% | "
        f"PF {outcome.profit_factor:.2f} | Total {unit.told(outcome.total_pnl)} | "
        f"Max DD {unit.named(unit.unsigned(outcome.marked_drawdown, ''))}"
    )


def figures_line(items: Sequence[Metric]) -> str:
    told = (filter(None, (item.label, item.value, item.unit, item.remark)) for item in items)
    return " | ".join(map(" ".join, told))


def years_line(run: Run, unit: Unit) -> str:
    told = (f"{y.label} {tally_figures(y, unit)}" for y in by_year(run.ledger))
    return f"By year: {' | '.join(told)}"


def groups_line(groups: list[Tally], unit: Unit, heading: str) -> str:
    if len(groups) > MAX_TOLD:
        half = MAX_TOLD // 2
        heading += f" (the worst and best {half}; {len(groups) - 2 * half} between are withheld)"
        ranked = sorted(groups, key=unit.pnl)
        groups = ranked[:half] + ranked[-half:]
    told = (f"{group.label} {tally_figures(group, unit)}" for group in groups)
    return f"By {heading}: {' | '.join(told)}"


def tally_figures(tally: Tally, unit: Unit) -> str:
    won = f", {tally.win_rate:.1f}% won" if tally.trades else ""
    return f"{unit.told(unit.pnl(tally))} ({counted(tally.trades, 'trade')}{won})"


def bars_note(run: Run) -> str:
    """Which bars these are, and which contract if it is another."""
    contract, view = run.plan.contract, run.view
    traded = "" if contract.symbol == view.instrument.symbol else f" Traded as {contract.symbol}."
    return view.describe() + traded


def metrics_json(metrics: BacktestMetrics) -> dict[str, Any]:
    return {name: strict(value) for name, value in asdict(metrics).items()}
