"""A figure that a query selects, with its sample size and its 95% confidence interval.

The rows of one day move together, so errors are clustered by day. Where a figure looks several
days ahead, neighbouring days overlap, and a cluster is twice that many days.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from barb.expressions.evaluator import evaluate, evaluate_aggregate
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import NUMERIC, Values
from barb.expressions.nodes import Node
from barb.expressions.scope import Scope
from barb.market.bars import Flags, Floats, Ints, run_starts
from barb.query.meanings import Meaning

THIN_DAYS = 20  # an estimate from fewer is marked
_ESTIMATES = ("pct", "mean", "median", "percentile", "std", "correlation")
_Z = 1.959964
# Student's t at 97.5%, by degrees of freedom. Between these it is nearly linear in their inverse.
_T = {math.inf: _Z, 30: 2.042, 15: 2.131, 10: 2.228, 7: 2.365, 5: 2.571, 4: 2.776, 3: 3.182}
_T |= {2: 4.303, 1: 12.706}


@dataclass(frozen=True)
class GroupIntervals:
    """One figure's sample size and confidence interval in each group."""

    rows: Ints  # on which what it aggregates is known
    days: Ints  # on which those lie
    low: Floats  # its 95% range; NaN unless it is a `pct` or a `mean` of two days or more
    high: Floats


@dataclass(frozen=True)
class Statistic:
    """One expression of `select`."""

    name: str
    node: Node
    meaning: Meaning
    scope: Scope  # of the rows that it aggregates

    @property
    def unrounded(self) -> Node:
        node = self.node
        while node.calls("round"):
            node = node.parts[0]
        return node

    @property
    def aggregate(self) -> Node | None:
        """The one aggregate that it is, rounded or not. None for arithmetic on aggregates."""
        return self.unrounded if self.unrounded.is_aggregate else None

    @property
    def is_count(self) -> bool:
        return self.node.calls("count")

    @property
    def counts_rows(self) -> bool:
        return self.is_count and not self.node.parts

    @property
    def is_share(self) -> bool:
        return bool(self.aggregate and self.aggregate.calls("pct"))

    @property
    def is_estimate(self) -> bool:
        """Whether it is a sample estimate, as a mean is and a count is not."""
        return any(call.calls(*_ESTIMATES) for call in self.node.aggregates())

    @property
    def has_interval(self) -> bool:
        call = self.aggregate
        return bool(call and call.calls("pct", "mean") and call.kind in NUMERIC)

    def values(self, runs: Runs) -> Values:
        return Values(evaluate_aggregate(self.node, self.scope, runs), self.node.kind)

    def exactly(self, runs: Runs, values: Floats) -> Floats:
        """Its values on these runs as they were before any `round`, to compare with intervals."""
        if self.unrounded is self.node:
            return values
        return evaluate_aggregate(self.unrounded, self.scope, runs)

    def intervals(self, runs: Runs) -> GroupIntervals:
        scope, call, size = self.scope, self.aggregate, len(runs.starts) - 1
        known = np.ones(len(runs.rows), dtype=bool)
        for part in call.parts if call else ():
            x = evaluate(part, scope)[runs.rows]
            known &= ~np.isnan(x)
        group = np.repeat(np.arange(size, dtype=np.int32), np.diff(runs.starts))[known]
        day = _day_places(scope)[runs.rows][known]
        order: slice | Ints = slice(None)
        if ((day[1:] < day[:-1]) & (group[1:] == group[:-1])).any():  # an earlier step sorted them
            order = np.lexsort((day, group))
        group, day = group[order], day[order]
        low = high = np.full(size, np.nan)
        if self.has_interval and len(group):
            clusters = run_starts(group, day // _cluster_days(scope, self.meaning))[:-1]
            with np.errstate(all="ignore"):
                low, high = _interval(x[known][order], group, clusters, size, self.is_share)
        days = np.bincount(group[run_starts(group, day)[:-1]], minlength=size)
        return GroupIntervals(np.bincount(group, minlength=size), days, low, high)


def stand_apart(values: Floats, intervals: GroupIntervals) -> Flags:
    """Which groups differ from the pooled figure at the 5% level.

    A share's range is lopsided, so each counts on the side that faces the other (Newcombe's way).
    """
    weight = intervals.rows / intervals.rows.sum()

    def margin_of(own: Floats, others: Floats) -> Floats:
        pulls = np.nan_to_num(weight * others) ** 2
        return np.asarray(np.sqrt(((1 - weight) * own) ** 2 + pulls.sum() - pulls))

    with np.errstate(all="ignore"):
        distance = values - np.nansum(weight * values)
        down, up = values - intervals.low, intervals.high - values
        margin = np.where(distance > 0, margin_of(down, up), margin_of(up, down))
    return np.asarray(np.abs(distance) > margin + 1e-9 * np.abs(values))


def _day_places(scope: Scope) -> NDArray[np.int32]:
    """Each row's trading day, counted from the first. A row that is a group stands alone."""
    if scope.grouped:
        return np.arange(scope.size, dtype=np.int32)
    starts = scope.view.rows.day_starts
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))[scope.kept]


def _cluster_days(scope: Scope, meaning: Meaning) -> int:
    rows = scope.view.rows
    spans = len(np.unique(rows.periods(meaning.until, rows.days)))
    days = math.ceil(max(meaning.ahead * len(rows.days) / len(rows), len(rows.days) / spans))
    return 2 * days if days > 1 and not scope.grouped else 1


def _interval(
    x: Floats, group: NDArray[np.int32], clusters: Ints, size: int, is_share: bool
) -> tuple[Floats, Floats]:
    """Student's interval, with clustered errors. For a share it is Wilson's, on as many independent
    rows as would give those errors. `clusters` are the places where each starts."""
    rows, count = np.bincount(group, minlength=size), np.bincount(group[clusters], minlength=size)
    mean = np.bincount(group, x, size) / rows
    sums = np.add.reduceat(x - mean[group], clusters)
    scatter = np.bincount(group[clusters], sums**2, size).astype(np.float64)
    margin = _margin(scatter, count) / rows
    if not is_share:
        margin[np.isinf(margin)] = np.nan
        return mean - margin, mean + margin
    if_independent = _margin(rows * mean * (1 - mean), rows) / rows
    n = np.where(if_independent > 0, rows * np.minimum(1, (if_independent / margin) ** 2), count)
    n = np.where(count > 1, n, np.nan)
    middle = mean + _Z**2 / (2 * n)
    half = _Z * np.sqrt(mean * (1 - mean) / n + (_Z / (2 * n)) ** 2)
    scale = 100 / (1 + _Z**2 / n)
    return np.clip(scale * (middle - half), 0, 100), np.clip(scale * (middle + half), 0, 100)


def _margin(scatter: Floats, count: Ints) -> Floats:
    """The 95% margin of a sum of `count` terms, from their squared distances to its mean."""
    freedom = np.where(count > 1, count - 1, np.nan)
    t = np.interp(1 / freedom, [1 / degrees for degrees in _T], list(_T.values()))
    return np.asarray(t * np.sqrt(scatter * count / freedom))
