"""Runs every variant, picks the best on the earlier days, and checks it on the later ones."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from barb.errors import FieldError, in_field
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Ledger, Totals, money_ranks
from barb.market.bars import Days, Floats, day_date
from barb.market.market import View
from barb.market.periods import period_bounds
from barb.studies.batches import Report, in_batches
from barb.studies.grid import SpecT, Value, Variant, blamed_on

SEEN_SHARE = 0.7
WALKED_SHARE = 0.6
MIN_DAYS = 10
MIN_DAYS_IN_A_PART = 3


@dataclass(frozen=True)
class Score:
    variant: Variant[Any]
    whole: Totals
    before: list[Totals]  # each unseen part, as if the data ended there

    @property
    def seen(self) -> Totals:
        """On the days that the last choice saw."""
        return self.before[-1]


@dataclass(frozen=True)
class Scores:
    each: list[Score]
    in_money: bool  # whether money ranks them, or points

    def pnl(self, totals: Totals) -> float:
        return totals.money if self.in_money else totals.points

    def best(self, totals: Callable[[Score], Totals]) -> Score | None:
        """Of those that traded; the first listed among equals."""
        traded = (score for score in self.each if totals(score).trades)
        return max(traded, key=lambda score: self.pnl(totals(score)), default=None)


@dataclass(frozen=True)
class Pick:
    """The best variant on the days before a part, and how it then did in that part."""

    best: Score
    days_seen: Days
    part: View
    unseen: Ledger
    groups: list[Tally]


@dataclass(frozen=True)
class WalkStep:
    part: View
    daily: Floats  # in the unit that ranks, as is the seen P&L
    seen_pnl: float = 0.0
    choice: Pick | None = None  # None if no variant had traded yet: the part is sat out

    @property
    def pnl(self) -> float:
        return float(self.daily.sum().round(9))

    @property
    def trades(self) -> int:
        return len(self.choice.unseen) if self.choice else 0


def unseen_parts(view: View, walk_forward: int | None, unseen_from: str | None) -> list[View]:
    """The days kept back: those from a date, or else the last 30%, or the last 60% in parts."""
    days = view.days
    if len(days) < MIN_DAYS:
        raise FieldError({"period": f"A sweep needs {MIN_DAYS} trading days, not {len(days)}."})
    count = walk_forward or 1
    seen = int(len(days) * (1 - WALKED_SHARE if walk_forward else SEEN_SHARE) + 1e-9)
    if unseen_from is not None:
        seen = _days_before(unseen_from, days)
    if (kept := len(days) - seen) < count * MIN_DAYS_IN_A_PART:
        why = f"A part needs {MIN_DAYS_IN_A_PART} trading days, and all {count} would share {kept}."
        raise FieldError({"walk_forward": why})
    cuts = pairwise(seen + kept * place // count for place in range(count + 1))
    return [replace(view, first_day=int(days[a]), last_day=int(days[b - 1])) for a, b in cuts]


def _days_before(unseen_from: str, days: Days) -> int:
    if ":" in unseen_from:
        raise FieldError({"unseen_from": "Give only the first unseen day, such as 2024-01-02."})
    with in_field("unseen_from"):
        seen = int(days.searchsorted(period_bounds(unseen_from, days)[0]))
    if min(seen, len(days) - seen) < MIN_DAYS_IN_A_PART:
        why = (
            f"Each side needs {MIN_DAYS_IN_A_PART} trading days, and the period runs from "
            f"{day_date(days[0])} to {day_date(days[-1])}."
        )
        raise FieldError({"unseen_from": why})
    return seen


def score_all(
    variants: Sequence[Variant[SpecT]],
    ledger_of: Callable[[SpecT], Ledger],
    parts: Sequence[View],
    report: Report,
    alike: Callable[[SpecT], Any] = lambda spec: 0,
) -> Scores:
    """Keeps only totals, so memory doesn't grow with variants times bars. Variants run in the
    order of `alike`, so that those with the same signals follow each other."""
    base = parts[0].base
    last_seen = base.day.searchsorted([part.first_day for part in parts]) - 1

    def score(place: int) -> tuple[Score, float | None]:
        with blamed_on(variants[place].params):
            ledger = ledger_of(variants[place].spec)
        before = [ledger.totals_through(base.time[bar], base.day[bar]) for bar in last_seen]
        return Score(variants[place], ledger.totals, before), ledger.point_worth

    order = sorted(range(len(variants)), key=lambda place: alike(variants[place].spec))
    found = dict(zip(order, in_batches(score, order, report), strict=True))
    scores, worths = zip(*(found[place] for place in range(len(variants))), strict=True)
    return Scores(list(scores), money_ranks(worths))


def choose(
    whole: View,
    parts: Sequence[View],
    place: int,
    scores: Scores,
    run: Callable[[Any, View], tuple[Ledger, list[Tally]]],
) -> WalkStep:
    """`run` gives a spec's ledger and groups."""
    part, best = parts[place], scores.best(lambda score: score.before[place])
    if best is None:
        return WalkStep(part, np.zeros(len(part.days)))
    with blamed_on(best.variant.params):
        ledger, groups = run(best.variant.spec, part)
    equity = ledger.money if scores.in_money else ledger.points
    # At all hours a ledger also marks the days on which the session was shut.
    marks = np.append(0, equity.day_closes)[ledger.days.searchsorted(part.days, "right")]
    choice = Pick(best, whole.days[whole.days < part.first_day], part, ledger, groups)
    return WalkStep(part, np.diff(marks, prepend=0), scores.pnl(best.before[place]), choice)


def neighbours(
    best: Score, scores: Sequence[Score], params: Mapping[str, Sequence[Value]]
) -> list[Score]:
    """The variants one step away in one parameter: numbers by size, the rest as listed."""
    wanted = []
    for name, listed in params.items():
        values = list(listed) if any(isinstance(v, str) for v in listed) else sorted(listed)
        place = values.index(best.variant.params[name])
        near = values[max(place - 1, 0) : place] + values[place + 1 : place + 2]
        wanted += [{**best.variant.params, name: value} for value in near]
    return [score for score in scores if score.variant.params in wanted]


@dataclass(frozen=True)
class WalkForward:
    """Each choice traded through the part after it, as one record."""

    steps: list[WalkStep]

    @property
    def choices(self) -> list[Pick]:
        return [step.choice for step in self.steps if step.choice]

    @cached_property
    def days(self) -> Days:
        return np.concatenate([step.part.days for step in self.steps])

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
        for g in (group for choice in self.choices for group in choice.groups):
            figures.setdefault(g.label, []).append((g.trades, g.wins, g.losses, g.pnl, g.pnl_money))
        return [
            Tally(label, *(round(sum(column), 9) for column in zip(*rows, strict=True)))
            for label, rows in figures.items()
        ]
