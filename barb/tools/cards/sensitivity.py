"""What each assumption is worth: warnings where it matters, and bars for them all."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

from barb.contract.cards import BarItem, HorizontalBar, Metric
from barb.expressions.scope import Check
from barb.ledger.ledger import Scenario
from barb.notes import Note, counted, finding, warning
from barb.studies.sensitivity import ScenarioResult, rerun
from barb.tools.cards.statement import Statement

MAX_WARNINGS = 3
_MATTERS = 0.25  # of the total
_UNKNOWABLE = ("path", "timing", "touch")  # costs are no such thing: the trader can set them


@dataclass(frozen=True)
class Sensitivity:
    statement: Statement
    results: list[ScenarioResult]

    @classmethod
    def of(cls, statement: Statement, check: Check) -> Self:
        return cls(statement, rerun(statement.ledger, check))

    @property
    def total(self) -> float:
        return self.statement.equity.total

    def total_under(self, result: ScenarioResult) -> float:
        return result.totals.money if self.statement.unit.in_money else result.totals.points

    @property
    def undecided(self) -> str | None:
        """A headline with both totals, where what the bars can't tell decides gain or loss."""
        return undecided([self])

    def notes(self) -> list[Note]:
        """A sentence for each scenario that matters, the largest first; and the ledger's own."""
        own, notes = self.statement.ledger.notes, []
        room = MAX_WARNINGS - sum(note.warns for note in own)
        for result in sorted(self.results, key=self._moved, reverse=True):
            if _matters(result.scenario.key, self.total, self.total_under(result)):
                notes.append((warning if room > 0 else finding)(self._sentence(result)))
                room -= 1
        return [*notes, *own]

    def _moved(self, result: ScenarioResult) -> float:
        return abs(self.total_under(result) - self.total)

    def _sentence(self, result: ScenarioResult) -> str:
        unit, other = self.statement.unit, self.total_under(result)
        change = f"{unit.written(self.total, 'points')} becomes {unit.signed(other)}"
        trades = f"{result.changed:,} of {counted(len(self.statement.ledger), 'trade')}"
        return result.scenario.sentence.replace("{change}", change).replace("{trades}", trades)

    def headline(self) -> str:
        return self.undecided or self.statement.headline()

    def items(self) -> list[Metric]:
        """The statement's. A total whose sign is in doubt is not coloured."""
        items = self.statement.items()
        return [i.model_copy(update={"color": None}) for i in items] if self.undecided else items

    def bars(self) -> list[HorizontalBar]:
        if not self.results:
            return []
        trades = counted(len(self.statement.ledger), "trade")
        items = [BarItem(label="As tested", value=self.total, detail=trades)]
        for result in self.results:
            detail = counted(result.totals.trades, "trade")
            if result.scenario.key == "path":
                detail += f", {result.changed:,} could go either way"
            value = self.total_under(result)
            items.append(BarItem(label=result.scenario.label, value=value, detail=detail))
        measures = {"value": self.statement.unit.measure("P&L")}
        return [HorizontalBar(items=items, title="Under other assumptions", measures=measures)]

    def line(self) -> list[str]:
        bare = self.statement.unit.bare
        totals = [f"{r.scenario.label} {bare(self.total_under(r))}" for r in self.results]
        return [f"Total under other assumptions: {' | '.join(totals)}"] if totals else []

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "assumption": scenario.key,
                "total_trades": totals.trades,
                "trades_changed": changed,
                "total_pnl": totals.points,
                "total_pnl_money": totals.money if self.statement.ledger.knows_money else None,
            }
            for scenario, totals, changed in self.results
        ]


def together(parts: list[Sensitivity]) -> tuple[float, list[tuple[Scenario, float]]]:
    """The total of ledgers that are read as one, and that under each scenario, furthest first."""
    total, moved, named = sum(part.total for part in parts), defaultdict[str, float](float), {}
    for part in parts:
        for result in part.results:
            moved[result.scenario.key] += part.total_under(result) - part.total
            named[result.scenario.key] = result.scenario
    keys = sorted(moved, key=lambda key: -abs(moved[key]))
    return total, [(named[key], round(total + moved[key], 9)) for key in keys]


def undecided(parts: list[Sensitivity]) -> str | None:
    unit, (total, others) = parts[0].statement.unit, together(parts)
    for scenario, other in others:
        if scenario.key in _UNKNOWABLE and total * other < 0:
            both = f"{unit.written(total, 'points')} as tested, {unit.signed(other)}"
            return f"The bars can't tell gain from loss: {both} {scenario.otherwise}."
    return None


def warnings_together(parts: list[Sensitivity]) -> list[Note]:
    unit, (total, others) = parts[0].statement.unit, together(parts)
    tested = unit.written(total, "points")
    return [
        warning(f"{scenario.label}: {tested} becomes {unit.signed(other)}.")
        for scenario, other in others
        if _matters(scenario.key, total, other)
    ][:MAX_WARNINGS]


def _matters(key: str, total: float, other: float) -> bool:
    # One who loses already needs no alarm to hear that costs would make it worse.
    lost_anyway = key in ("costs", "touch") and max(total, other) < 0
    return abs(other - total) > _MATTERS * abs(total) and not lost_anyway
