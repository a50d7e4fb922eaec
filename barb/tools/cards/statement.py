"""A ledger as a card and a summary show it: its headline, figures, curve and breakdowns."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarItem, HorizontalBar, Metric, Series
from barb.ledger.breakdowns import Tally, by_year
from barb.ledger.ledger import Equity, Ledger
from barb.ledger.metrics import (
    FIGURES,
    BacktestMetrics,
    benchmark_pnl,
    measure,
    pnl_figures,
    years_of,
)
from barb.ledger.position import drawdowns
from barb.market.bars import day_date, month_numbers
from barb.notes import counted
from barb.tools.cards.charts import DRAWDOWN, curves
from barb.tools.cards.tables import MAX_CARD_ROWS, MAX_TOLD, strict
from barb.tools.cards.units import PnlUnit, Rank, percent

YEARS_TO_ANNUALIZE = 0.95  # a yearly rate from a few months misleads


@dataclass(frozen=True, eq=False)
class Statement:
    ledger: Ledger
    unit: PnlUnit

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        return cls(ledger, PnlUnit.fitting(ledger.money_leads, ledger))

    @cached_property
    def equity(self) -> Equity:
        return self.unit.equity(self.ledger)

    @cached_property
    def metrics(self) -> BacktestMetrics:
        return measure(self.ledger)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """By key, in this unit."""
        return vars(self.metrics) | (pnl_figures(self.equity) if self.unit.in_money else {})

    def item(self, key: str, rank: Rank = "detail") -> Metric:
        unit = self._money if FIGURES[key].unit == "money" else self.unit
        return unit.item(key, self.figures[key], rank)

    @cached_property
    def _money(self) -> PnlUnit:
        return PnlUnit.fitting(True, self.ledger)

    def headline(self) -> str:
        metrics, total, unit = self.metrics, self.equity.total, self.unit
        verb = "Made" if total > 0 else "Lost"
        if (day := self.ledger.wiped_out_on) is not None:
            verb = f"Wiped out on {day_date(day)}: lost"
        size = unit.named(unit.unsigned(abs(total)), "points")
        words = f"{verb} {size}" if total else "Broke even"
        if total and metrics.return_pct is not None:
            words += f" ({percent(metrics.return_pct, signed=True)})"
        elif total and not unit.in_money and metrics.total_pnl_money is not None:
            words += f" ({self._money.signed(metrics.total_pnl_money)}{self._on_size})"
        costs = "after" if self.ledger.after_costs else "before"
        words += f" in {counted(len(self.ledger), 'trade')}, {costs} costs"
        if metrics.benchmark_return_pct is not None:
            words += f"; buy and hold {percent(metrics.benchmark_return_pct, signed=True)}"
        return f"{words}."

    @property
    def _on_size(self) -> str:
        size, contract = int(self.ledger.quantity[0]), self.ledger.contract
        if contract.profile == "stock":
            return f" on {counted(size, 'share')}"
        named = size > 1 or contract.symbol != self.ledger.positions[0].prices.instrument.symbol
        return f" on {size:,} {contract.symbol}".rstrip() if named else ""

    def items(self) -> list[Metric]:
        """The contract's eight, then the rest."""
        metrics, unit, item = self.metrics, self.unit, self.item
        unless_capital: Rank = "main" if metrics.return_pct is None else "detail"
        # Whoever names a contract or a size asks what it can lose in money.
        sized = not unit.in_money and self.ledger.contract.profile != "stock" and self._on_size
        in_money: Rank = "main" if sized and metrics.total_pnl_money is not None else "detail"
        items = [
            *(item("total_trades"), item("win_rate", "main"), item("profit_factor", "main")),
            *(item("total_pnl", "headline"), item("avg_win"), item("avg_loss")),
            *(item("marked_drawdown", unless_capital), item("marked_recovery")),
            item("expectancy", "detail" if in_money == "main" else unless_capital),
            *(item("max_drawdown"), item("open_drawdown")),
        ]
        if metrics.total_pnl_money is not None and not unit.in_money:
            money, depth = self._money.item, metrics.marked_drawdown_money or 0
            items.append(money("total_pnl", metrics.total_pnl_money, label="Money"))
            items.append(money("marked_drawdown", depth, in_money, "Money DD"))
        ranks: dict[str, Rank] = {
            "worst_day_money": unless_capital,
            "return_pct": "detail",
            "cagr_pct": "main",
            "max_drawdown_pct": "main",
            "sharpe": "main",
            "sortino": "detail",
            "benchmark_return_pct": "detail",
            "benchmark_cagr_pct": "main",
            "benchmark_max_drawdown_pct": "main",
            "exposure_pct": "detail",
        }
        if years_of(self.ledger) < YEARS_TO_ANNUALIZE:
            del ranks["cagr_pct"], ranks["benchmark_cagr_pct"]
        items += [item(key, rank) for key, rank in ranks.items() if self.figures[key] is not None]
        for worst_day in (each for each in items if each.key == "worst_day_money"):
            # Otherwise a gain given back overnight reads as a stop that failed.
            worst_trade = self.ledger.money.pnl.min(initial=0)
            if self.ledger.held_overnight and (worst_day.number or 0) < worst_trade:
                worst_day.unit = "with open P&L"
        if dividends := self.equity.dividends:
            items.append(unit.gain("Dividends", dividends, coloured=False))
        return [*items, unit.size("Costs", self.equity.costs)] if self.equity.costs else items

    def told(self, *keys: str) -> str:
        """For the model."""
        known = (key for key in keys if self.figures[key] is not None)
        return figures_line([self.item(key) for key in known])

    def main_figures(self) -> str:
        unit, depth = self.unit, self.figures["marked_drawdown"]
        return (
            f"{counted(len(self.ledger), 'trade')} | {self.told('win_rate', 'profit_factor')} | "
            f"Total {unit.told(self.equity.total)} | "
            f"{FIGURES['marked_drawdown'].label} {unit.named(unit.unsigned(depth, ''))}"
        )

    def years_line(self) -> str:
        told = (f"{year.label} {_tally_figures(year, self.unit)}" for year in by_year(self.ledger))
        months = month_numbers(self.ledger.entry_day), month_numbers(self.ledger.exit_day)
        how = ""
        if (months[0] // 12 != months[1] // 12).any():
            how = " (an open trade's P&L is split at the year's end; it is counted when it closes)"
        return f"By year{how}: {' | '.join(told)}"

    def curve(self) -> AreaChart:
        ledger, equity, unit, days = self.ledger, self.equity, self.unit, self.ledger.curve_days[0]
        days, values = np.append(days[0], days), np.append(0, equity.tidy(equity.curve))
        falls = equity.tidy(-drawdowns(values))
        curve = pd.DataFrame({"day": days, "equity": values, "drawdown": falls})
        series = [Series(key="equity", label="Equity"), DRAWDOWN]
        if (held := benchmark_pnl(ledger)) is not None:
            held = held[ledger.days.searchsorted(days[1:])]
            curve["benchmark"] = np.append(0, held.round(unit.decimals))
            series.append(Series(key="benchmark", label="Buy and hold", quiet=True))
        curve = curve[(curve != curve.shift()).any(axis=1)]  # a day's close often repeats its exit
        if len(curve) > MAX_CARD_ROWS:  # keep the start, and each day's extremes and end
            by_day = curve.groupby("day")
            extremes = {*by_day["equity"].idxmax(), *by_day["drawdown"].idxmin()}
            curve = curve.loc[sorted({0, *extremes, *by_day.tail(1).index})]
        return curves(curve.set_index("day"), series, unit.measure)


def tally_bars(
    tallies: Sequence[Tally],
    unit: PnlUnit,
    title: str | None = None,
    detail: Callable[[Tally], str] = lambda tally: f" (W:{tally.wins} L:{tally.losses})",
) -> HorizontalBar:
    items = [
        BarItem(label=t.label, value=unit.pnl(t), detail=counted(t.trades, "trade") + detail(t))
        for t in tallies
    ]
    return HorizontalBar(items=items, title=title, measures={"value": unit.measure("P&L")})


def group_bars(groups: Sequence[Tally], unit: PnlUnit, heading: str) -> HorizontalBar:
    return tally_bars(groups, unit, f"By {heading}", lambda group: f", {group.win_rate:.1f}% won")


def figures_line(items: Sequence[Metric]) -> str:
    told = (filter(None, (item.label, item.value, item.unit, item.remark)) for item in items)
    return " | ".join(map(" ".join, told))


def groups_line(groups: Sequence[Tally], unit: PnlUnit, heading: str) -> str:
    if len(groups) > MAX_TOLD:
        half = MAX_TOLD // 2
        heading += f" (the worst and best {half}; {len(groups) - 2 * half} between are withheld)"
        ranked = sorted(groups, key=unit.pnl)
        groups = ranked[:half] + ranked[-half:]
    told = (f"{group.label} {_tally_figures(group, unit)}" for group in groups)
    return f"By {heading}: {' | '.join(told)}"


def _tally_figures(tally: Tally, unit: PnlUnit) -> str:
    won = f", {tally.win_rate:.1f}% won" if tally.trades else ""
    return f"{unit.told(unit.pnl(tally))} ({counted(tally.trades, 'trade')}{won})"


def metrics_json(metrics: BacktestMetrics) -> dict[str, Any]:
    return {name: strict(value) for name, value in asdict(metrics).items()}
