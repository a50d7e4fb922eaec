"""Runs every variant, picks the best on the earlier days, and checks it on the later ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from barb.backtest import fills
from barb.backtest.batches import Report, in_batches
from barb.backtest.engine import GroupBy, Run, contract_for, simulate
from barb.backtest.grid import Value, Variant, blamed_on
from barb.backtest.ledger import Ledger
from barb.backtest.orders import Plan, money_ranks, plan_orders
from barb.backtest.signals import Signals
from barb.backtest.timeline import Timeline
from barb.errors import FieldError
from barb.expressions.scope import Check, Others, never_stop, no_others
from barb.market.bars import Ints
from barb.market.market import View

SEEN_SHARE = 0.7
WALKED_SHARE = 0.6
MIN_DAYS = 10
MIN_DAYS_IN_A_PART = 3


class Totals(NamedTuple):
    trades: int
    points: float
    money: float


@dataclass(frozen=True)
class Score:
    variant: Variant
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
class Choice:
    """The best variant on the days before a part, and how it then did in that part."""

    best: Score
    seen: Totals
    days_seen: Ints
    unseen: Run


class Planner:
    """Plans variants on one view, sharing what they have in common."""

    def __init__(self, view: View, check: Check = never_stop, others: Others = no_others) -> None:
        self.view, self.check = view, check
        self._signals = lru_cache(2)(lambda names: Signals(view, check, dict(names), others))
        self._timeline = lru_cache(lambda all_hours: Timeline.of(view, all_hours))

    def plan(self, variant: Variant) -> Plan:
        self.check()
        shared = variant.shared
        timeline = self._timeline(shared.orders_work == "all")
        try:
            signals, contract = self._signals(_names(variant)), contract_for(self.view, shared)
            return plan_orders(signals, timeline, variant.strategies, shared, contract)
        except FieldError as error:
            raise blamed_on(variant.params, error) from None


def _names(variant: Variant) -> tuple[tuple[str, str], ...]:
    return tuple(variant.shared.map.items())


def days_of(view: View) -> Ints:
    days = view.base.days
    return days[(days >= view.first_day) & (days <= view.last_day)].astype(np.int64)


def unseen_parts(view: View, walk_forward: int | None) -> list[View]:
    """The days kept back: the last 30%, or the last 60% in equal parts."""
    days = days_of(view)
    if len(days) < MIN_DAYS:
        raise FieldError({"period": f"A sweep needs {MIN_DAYS} trading days, not {len(days)}."})
    count = walk_forward or 1
    seen = int(len(days) * (1 - WALKED_SHARE if walk_forward else SEEN_SHARE) + 1e-9)
    if (kept := len(days) - seen) < count * MIN_DAYS_IN_A_PART:
        why = f"A part needs {MIN_DAYS_IN_A_PART} trading days, and all {count} would share {kept}."
        raise FieldError({"walk_forward": why})
    cuts = pairwise(seen + kept * place // count for place in range(count + 1))
    return [replace(view, first_day=int(days[a]), last_day=int(days[b - 1])) for a, b in cuts]


def score_all(
    planner: Planner, variants: Sequence[Variant], parts: Sequence[View], report: Report
) -> Scores:
    """Keeps only totals, so memory doesn't grow with variants times bars."""
    last_seen = planner.view.base.day.searchsorted([part.first_day for part in parts]) - 1

    def score(place: int) -> tuple[Score, float | None]:
        plan = planner.plan(variants[place])
        ledger = plan.work()
        before = [totals_through(plan, ledger, int(bar)) for bar in plan.timeline.place(last_seen)]
        return Score(variants[place], totals_of(ledger), before), plan.money_a_point

    # Variants with the same entry run together, while its signals are still remembered.
    entries = [(_names(v), [strategy.entry for strategy in v.strategies]) for v in variants]
    order = sorted(range(len(variants)), key=entries.__getitem__)
    found = dict(zip(order, in_batches(score, order, report), strict=True))
    scores, sizes = zip(*(found[place] for place in range(len(variants))), strict=True)
    return Scores(list(scores), money_ranks(sizes))


def totals_of(ledger: Ledger) -> Totals:
    return Totals(len(ledger), ledger.points.total, ledger.money.total)


def totals_through(plan: Plan, ledger: Ledger, bar: int) -> Totals:
    """Had the data ended at this base bar: a trade still open leaves at its close."""
    tape, book, bars = plan.timeline.tape, plan.book, np.array([bar])
    closed, amounts = ledger.standing(bars, tape.close[bars])
    trades = int(closed[0])
    if trades < len(ledger):
        leg = book.legs[book.orders[ledger.holdings[trades].order].leg]
        if ledger.entry_bar[trades] + (leg.style == fills.AT_CLOSE) <= bar:
            held = abs(ledger.fills[int(ledger.fills["bar"].searchsorted(bar, "right")) - 1].held)
            left = leg.sign * float(tape.close[bar]) - leg.slippage
            amounts -= held * (leg.slippage + fills.commission(tape, leg, left, bar))
            trades += 1
        else:
            amounts[:] = 0
    points, money = (e.figure(e.marked(closed, amounts)[0]) for e in (ledger.points, ledger.money))
    return Totals(trades, points, money)


def choose(
    whole: View, unseen: Planner, part: int, scores: Scores, group_by: GroupBy
) -> Choice | None:
    """None if no variant traded before this part."""
    if (best := scores.best(lambda score: score.before[part])) is None:
        return None
    days_seen = days_of(replace(whole, last_day=unseen.view.first_day - 1))
    return Choice(best, best.before[part], days_seen, simulate(unseen.plan(best.variant), group_by))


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
