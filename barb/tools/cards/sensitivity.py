"""What each assumption is worth: warnings where it matters, and bars for them all."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

from barb.contract.cards import BarItem, HorizontalBar
from barb.expressions.scope import Check
from barb.notes import Note, counted, finding, warning
from barb.studies.sensitivity import ScenarioResult, rerun
from barb.tools.cards.statement import Statement

MAX_WARNINGS = 3
_MATTERS = 0.25  # of the total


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
        change = f"{unit.named(unit.signed(self.total), 'points')} becomes {unit.signed(other)}"
        trades = f"{result.changed:,} of {counted(len(self.statement.ledger), 'trade')}"
        return result.scenario.sentence.replace("{change}", change).replace("{trades}", trades)

    def bars(self) -> list[HorizontalBar]:
        if not self.results:
            return []
        trades = counted(len(self.statement.ledger), "trade")
        items = [BarItem(label="As tested", value=self.total, detail=trades)]
        for result in self.results:
            detail = counted(result.totals.trades, "trade")
            if result.scenario.key == "path":
                detail += f", {result.changed:,} unsettled"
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


def warnings_together(parts: list[Sensitivity]) -> list[Note]:
    """For ledgers that are read as one, each over its own days."""
    unit, total = parts[0].statement.unit, sum(part.total for part in parts)
    moved: dict[tuple[str, str], float] = defaultdict(float)
    for part in parts:
        for result in part.results:
            moved[result.scenario[:2]] += part.total_under(result) - part.total
    tested = unit.named(unit.signed(total), "points")
    return [
        warning(f"{label}: {tested} becomes {unit.signed(total + change)}.")
        for (key, label), change in sorted(moved.items(), key=lambda pair: -abs(pair[1]))
        if _matters(key, total, total + change)
    ][:MAX_WARNINGS]


def _matters(key: str, total: float, other: float) -> bool:
    # One who loses already needs no alarm to hear that costs would make it worse.
    lost_anyway = key in ("costs", "touch") and max(total, other) < 0
    return abs(other - total) > _MATTERS * abs(total) and not lost_anyway
