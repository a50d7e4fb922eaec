"""A ledger as a card and a summary show it: headline, figures, curve, and other assumptions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarItem, HorizontalBar, Metric, Series
from barb.expressions.scope import Check, never_stop
from barb.ledger.breakdowns import by_year
from barb.ledger.ledger import Ledger, Scenario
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
from barb.notes import Note, counted, finding, warning
from barb.studies.sensitivity import ScenarioResult, rerun
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import DRAWDOWN, MAX_CARD_ROWS, curves, strict
from barb.tools.cards.trades import tally_in_words
from barb.tools.cards.units import PnlUnit, Rank, percent

YEARS_TO_ANNUALIZE = 0.95  # a yearly rate from a few months misleads
MAX_WARNINGS = 3
_MATTERS = 0.25  # of the total
_LEVERAGED = 1.1  # times equity; under it, costs and a gap at the fill may be the only cause
_UNKNOWABLE = ("path", "timing", "touch")  # costs are no such thing: the trader can set them


class Statement:
    def __init__(self, ledger: Ledger, unit: PnlUnit | None = None, check: Check = never_stop):
        """Without a unit, it is in the one that leads."""
        self.ledger, self.check = ledger, check
        self.unit = unit or PnlUnit.fitting(ledger.money_leads, ledger)
        self.equity = self.unit.equity(ledger)
        self.total = self.equity.total

    @cached_property
    def metrics(self) -> BacktestMetrics:
        return measure(self.ledger)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """By key, in this unit."""
        return vars(self.metrics) | (pnl_figures(self.equity) if self.unit.in_money else {})

    @cached_property
    def money(self) -> PnlUnit:
        return PnlUnit.fitting(True, self.ledger)

    def item(self, key: str, rank: Rank = "detail") -> Metric:
        unit = self.money if FIGURES[key].unit == "money" else self.unit
        return unit.item(key, self.figures[key], rank)

    def headline(self) -> str:
        if self.undecided:
            return self.undecided
        metrics, total, unit = self.metrics, self.total, self.unit
        verb = "Made" if total > 0 else "Lost"
        if (day := self.ledger.wiped_out_on) is not None:
            verb = f"Wiped out on {day_date(day)}: lost"
        words = f"{verb} {unit.amount(abs(total), 'points')}" if total else "Broke even"
        if total and metrics.return_pct is not None:
            words += f" ({percent(metrics.return_pct, signed=True)})"
        elif total and not unit.in_money and metrics.total_pnl_money is not None:
            words += f" ({self.money.signed(metrics.total_pnl_money)}{self._on_size})"
        costs = "after" if self.ledger.after_costs else "before"
        words += f" in {counted(len(self.ledger), 'trade')}, {costs} costs"
        if self.leverage:
            words += f", at up to {self.leverage} leverage"
        if metrics.benchmark_return_pct is not None:
            words += f"; buy and hold {percent(metrics.benchmark_return_pct, signed=True)}"
        return f"{words}."

    @property
    def leverage(self) -> str | None:
        """In words, if it matters: buy and hold, which stands beside the return, has none."""
        most = self.metrics.max_leverage
        if most is None or most < _LEVERAGED:
            return None
        return f"{most:,.{0 if most >= 10 else 1}f}×"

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
            money, depth = self.money.item, metrics.marked_drawdown_money or 0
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
        if self.leverage:
            items.append(item("max_leverage").model_copy(update={"value": self.leverage}))
        if dividends := self.equity.dividends:
            items.append(unit.gain("Dividends", dividends, coloured=False))
        if costs := self.equity.costs:
            items.append(unit.size("Costs", costs))
        for each in items if self.undecided else ():  # a total whose sign is in doubt
            each.color = None
        return items

    def told(self, *keys: str) -> str:
        """For the model."""
        known = (key for key in keys if self.figures[key] is not None)
        return figures_line([self.item(key) for key in known])

    def main_figures(self) -> str:
        unit, depth = self.unit, self.figures["marked_drawdown"]
        return (
            f"{counted(len(self.ledger), 'trade')} | {self.told('win_rate', 'profit_factor')} | "
            f"Total {unit.told(self.total)} | "
            f"{FIGURES['marked_drawdown'].label} {unit.named(unit.unsigned(depth, ''))}"
        )

    def years_line(self) -> str:
        told = (tally_in_words(year, self.unit) for year in by_year(self.ledger))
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

    @cached_property
    def scenarios(self) -> list[ScenarioResult]:
        """The same trading under each other assumption."""
        return rerun(self.ledger, self.check)

    def total_under(self, result: ScenarioResult) -> float:
        return result.totals.money if self.unit.in_money else result.totals.points

    @property
    def undecided(self) -> str | None:
        return undecided([self])

    def notes(self) -> list[Note]:
        """A sentence for each scenario that matters, the largest first; and the ledger's own."""
        notes, room = [], MAX_WARNINGS - sum(note.warns for note in self.ledger.notes)
        for result in sorted(self.scenarios, key=lambda r: -abs(self.total_under(r) - self.total)):
            other = self.total_under(result)
            if _matters(result.scenario, self.total, other):
                change = _becomes(self.unit, self.total, other)
                trades = f"{result.changed:,} of {counted(len(self.ledger), 'trade')}"
                text = result.scenario.sentence.replace("{change}", change)
                notes.append((warning if room > 0 else finding)(text.replace("{trades}", trades)))
                room -= 1
        return [*notes, *self.ledger.notes]

    def add_scenarios(self, result: ToolResult, *, detail: bool = False) -> None:
        if not self.scenarios:
            return
        trades = counted(len(self.ledger), "trade")
        items = [BarItem(label="As tested", value=self.total, detail=trades)]
        for other in self.scenarios:
            label, trades = other.scenario.label, counted(other.totals.trades, "trade")
            if other.scenario.key == "path":
                trades += f", {other.changed:,} could go either way"
            items.append(BarItem(label=label, value=self.total_under(other), detail=trades))
        measures = {"value": self.unit.measure("P&L")}
        bars = HorizontalBar(items=items, title="Under other assumptions", measures=measures)
        told = " | ".join(f"{item.label} {self.unit.bare(item.value)}" for item in items[1:])
        result.add(bars, line=f"Total under other assumptions: {told}", detail=detail)

    def scenarios_json(self) -> list[dict[str, Any]]:
        return [
            {
                "assumption": scenario.key,
                "total_trades": totals.trades,
                "trades_changed": changed,
                "total_pnl": totals.points,
                "total_pnl_money": totals.money if self.ledger.knows_money else None,
            }
            for scenario, totals, changed in self.scenarios
        ]


def together(parts: Sequence[Statement]) -> tuple[float, list[tuple[Scenario, float]]]:
    """The total of ledgers that are read as one, and that under each scenario, furthest first."""
    total, moved, named = sum(part.total for part in parts), defaultdict[str, float](float), {}
    for part in parts:
        for result in part.scenarios:
            moved[result.scenario.key] += part.total_under(result) - part.total
            named[result.scenario.key] = result.scenario
    keys = sorted(moved, key=lambda key: -abs(moved[key]))
    return total, [(named[key], round(total + moved[key], 9)) for key in keys]


def undecided(parts: Sequence[Statement]) -> str | None:
    """A headline with both totals, where what the bars can't tell decides gain or loss."""
    unit, (total, others) = parts[0].unit, together(parts)
    for scenario, other in others:
        if scenario.key in _UNKNOWABLE and total * other < 0:
            both = f"{unit.written(total, 'points')} as tested, {unit.signed(other)}"
            return f"The bars can't tell gain from loss: {both} {scenario.otherwise}."
    return None


def warnings_together(parts: Sequence[Statement]) -> list[Note]:
    total, others = together(parts)
    return [
        warning(f"{scenario.label}: {_becomes(parts[0].unit, total, other)}.")
        for scenario, other in others
        if _matters(scenario, total, other)
    ][:MAX_WARNINGS]


def _becomes(unit: PnlUnit, total: float, other: float) -> str:
    return f"{unit.written(total, 'points')} becomes {unit.signed(other)}"


def _matters(scenario: Scenario, total: float, other: float) -> bool:
    # One who loses already needs no alarm to hear that costs would make it worse.
    lost_anyway = scenario.key in ("costs", "touch") and max(total, other) < 0
    return abs(other - total) > _MATTERS * abs(total) and not lost_anyway


def figures_line(items: Sequence[Metric]) -> str:
    told = (filter(None, (item.label, item.value, item.unit, item.remark)) for item in items)
    return " | ".join(map(" ".join, told))


def metrics_json(metrics: BacktestMetrics) -> dict[str, Any]:
    return {name: strict(value) for name, value in asdict(metrics).items()}
