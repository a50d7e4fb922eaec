"""A sweep's choices, each traded through the part after it, as one record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from barb.backtest.breakdowns import Tally
from barb.backtest.sweep import Choice, Scores, days_of
from barb.market.bars import Floats, Ints
from barb.market.market import View


@dataclass(frozen=True)
class Step:
    part: View
    choice: Choice | None  # None if no variant had traded yet: the part is sat out
    seen_pnl: float  # in the unit that ranks
    daily: Floats

    @property
    def pnl(self) -> float:
        return float(self.daily.sum().round(9))

    @property
    def trades(self) -> int:
        return len(self.choice.unseen.ledger) if self.choice else 0


@dataclass(frozen=True)
class Walk:
    steps: list[Step]

    @classmethod
    def of(cls, parts: Sequence[View], choices: Sequence[Choice | None], scores: Scores) -> "Walk":
        steps = []
        for part, choice in zip(parts, choices, strict=True):
            seen, daily = 0.0, np.zeros(len(days_of(part)))
            if choice:
                ledger, seen = choice.unseen.ledger, scores.pnl(choice.seen)
                equity = ledger.money if scores.in_money else ledger.points
                # At all hours a ledger also marks the days on which the session was shut.
                closes = equity.day_closes[ledger.days.searchsorted(days_of(part))]
                daily = np.diff(closes, prepend=0)
            steps.append(Step(part, choice, seen, daily))
        return cls(steps)

    @property
    def choices(self) -> list[Choice]:
        return [step.choice for step in self.steps if step.choice]

    @cached_property
    def days(self) -> Ints:
        return np.concatenate([days_of(step.part) for step in self.steps])

    @cached_property
    def curve(self) -> Floats:
        return np.concatenate([step.daily for step in self.steps]).cumsum().round(9)

    @property
    def total(self) -> float:
        return float(self.curve[-1]) + 0.0

    @property
    def trades(self) -> int:
        return sum(step.trades for step in self.steps)

    @property
    def survived(self) -> float | None:
        """The total, in percent of what each choice's seen P&L a day promised for its part."""
        promised = sum(
            s.seen_pnl / len(s.choice.days_seen) * len(s.daily) for s in self.steps if s.choice
        )
        return 100 * self.total / promised if promised > 0 else None

    @property
    def changes(self) -> int:
        return sum(before.best is not after.best for before, after in pairwise(self.choices))

    @property
    def commonest(self) -> tuple[str, int]:
        """The variant chosen most often, and for how many parts."""
        return Counter(choice.best.variant.label for choice in self.choices).most_common(1)[0]

    @property
    def groups(self) -> list[Tally]:
        figures: dict[str, list[tuple[int, int, int, float, float]]] = {}
        for g in (group for choice in self.choices for group in choice.unseen.groups):
            figures.setdefault(g.label, []).append((g.trades, g.wins, g.losses, g.pnl, g.pnl_money))
        return [
            Tally(label, *(round(sum(column), 9) for column in zip(*rows, strict=True)))
            for label, rows in figures.items()
        ]
