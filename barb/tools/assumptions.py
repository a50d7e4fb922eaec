"""What each assumption of a backtest is worth: warnings where it matters, and bars for them all."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Self

from barb.backtest.engine import Run
from barb.backtest.orders import Plan
from barb.backtest.readings import Assumption, Reading, fills_at_own_open, other_readings
from barb.contract.cards import BarItem, HorizontalBar
from barb.notes import counted, finding, kind_of, warning
from barb.tools.base import ToolContext
from barb.tools.strategies import OnBars
from barb.tools.units import Unit

MAX_WARNINGS = 3
_MATTERS = 0.25  # of the total

_LABELS = {
    "path": "Bars' other path",
    "overnight": "Stops live at all hours",
    "rolls": "Without likely rolls",
    "timing": "Filled a bar later",
    "touch": "Limits a tick through",
    "costs": "A tick of slippage",
}


@dataclass(frozen=True)
class Priced:
    run: Run
    unit: Unit
    readings: list[Reading]

    @classmethod
    def of(cls, run: Run, unit: Unit, request: OnBars, context: ToolContext) -> Self:
        def without_rolls() -> Plan | None:
            strategies, view = run.plan.strategies, run.view
            needs = request.needs(strategies)
            exposed = run.ledger.held_overnight or needs.across_days
            market = exposed and view.likely_rolls and view.market.without_likely_rolls()
            if not market:
                return None
            whole = request.view(market, needs)  # of which a sweep reports on a part
            same_days = replace(whole, first_day=view.first_day, last_day=view.last_day)
            return request.plan(strategies, context, same_days)

        return cls(run, unit, list(other_readings(run, without_rolls)) if len(run.ledger) else [])

    @property
    def total(self) -> float:
        return self.unit.equity(self.run.ledger).total

    def total_under(self, reading: Reading) -> float:
        return reading.money if self.unit.in_money else reading.points

    def notes(self) -> list[str]:
        """The run's own, and a sentence for each reading that matters, the largest first."""
        room = MAX_WARNINGS - sum(kind_of(note) == "warning" for note in self.run.notes)
        notes = []
        for reading in sorted(self.readings, key=self._moved, reverse=True):
            if _matters(reading.assumption, self.total, self.total_under(reading)):
                notes.append((warning if room > 0 else finding)(self._sentence(reading)))
                room -= 1
            elif reading.assumption == "rolls" and self._moved(reading):
                notes.append(self._sentence(reading))
        return [*notes, *self.run.notes]

    def _moved(self, reading: Reading) -> float:
        return abs(self.total_under(reading) - self.total)

    def _sentence(self, reading: Reading) -> str:
        view, unit, plan = self.run.view, self.unit, self.run.plan
        total, other = unit.named(unit.signed(self.total), "points"), self.total_under(reading)
        change = f"{total} becomes {unit.signed(other)}"
        size = view.base.size
        bar = "minute" if size.seconds == 60 else f"{size} bar"
        match reading.assumption:
            case "path":
                repair = "widen the levels" if size.seconds <= 60 else "import finer bars"
                trades = f"{reading.changed:,} of {counted(len(self.run.ledger), 'trade')}"
                return (
                    f"A {bar} can't tell if its high or low came first in {trades}: "
                    f"the other way, {change}, so {repair}."
                )
            case "overnight":
                return f"No order works outside {view.session}: with orders_work all, {change}."
            case "rolls":
                rolls = counted(len(view.likely_rolls), "likely roll")
                return (
                    f"The prices jump at {rolls} of the contract: without that, {change}; "
                    f"see `barb data rolls {view.instrument.symbol}`."
                )
            case "timing":
                price = "open" if any(map(fills_at_own_open, plan.legs)) else "close"
                later = f"a {bar} later" if price == "open" else "at the next open"
                return (
                    f"Orders fill at the very {price} that they read: {later}, {change}, "
                    "so count on the lower."
                )
            case "touch":
                return f"A touch fills a limit: if price must trade a tick through it, {change}."
        return f"No costs are set: with a tick of slippage a side, {change}, so set yours."

    def bars(self) -> list[HorizontalBar]:
        if not self.readings:
            return []
        items = [
            BarItem(
                label="As tested", value=self.total, detail=counted(len(self.run.ledger), "trade")
            )
        ]
        for reading in self.readings:
            detail = counted(reading.trades, "trade")
            if reading.assumption == "path":
                detail += f", {reading.changed:,} unsettled"
            label, value = _LABELS[reading.assumption], self.total_under(reading)
            items.append(BarItem(label=label, value=value, detail=detail))
        measures = {"value": self.unit.measure("P&L")}
        return [HorizontalBar(items=items, title="Under other assumptions", measures=measures)]

    def line(self) -> list[str]:
        totals = (
            f"{_LABELS[r.assumption]} {self.unit.bare(self.total_under(r))}" for r in self.readings
        )
        return [f"Total under other assumptions: {' | '.join(totals)}"] * bool(self.readings)

    def as_json(self) -> list[dict[str, Any]]:
        knows_money = self.run.plan.knows_money
        return [
            {
                "assumption": reading.assumption,
                "total_trades": reading.trades,
                "trades_changed": reading.changed,
                "total_pnl": reading.points,
                "total_pnl_money": reading.money if knows_money else None,
            }
            for reading in self.readings
        ]


def priced_together(parts: list[Priced]) -> list[str]:
    """Warnings for backtests that are read as one, each over its own days."""
    unit, total = parts[0].unit, sum(part.total for part in parts)
    moved: dict[Assumption, float] = defaultdict(float)
    for part in parts:
        for reading in part.readings:
            moved[reading.assumption] += part.total_under(reading) - part.total
    tested = unit.named(unit.signed(total), "points")
    return [
        warning(f"{_LABELS[name]}: {tested} becomes {unit.signed(total + moved[name])}.")
        for name in sorted(moved, key=lambda name: -abs(moved[name]))
        if _matters(name, total, total + moved[name])
    ][:MAX_WARNINGS]


def _matters(assumption: Assumption, total: float, other: float) -> bool:
    # One who loses already needs no alarm to hear that costs would make it worse.
    lost_anyway = assumption in ("costs", "touch") and max(total, other) < 0
    return abs(other - total) > _MATTERS * abs(total) and not lost_anyway
