"""Aggregates leave unknown values out.

Each gives its running value within runs of rows. So one definition serves `select`, which reads
the end of each group, and `during`, which reads a window that may be still open.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.indexers import BaseIndexer

from barb.expressions.kinds import Known, latest_row, shifted
from barb.expressions.registry import (
    Amount,
    Anything,
    Averaged,
    Condition,
    Distance,
    Follows,
    Fraction,
    Function,
    Invariant,
    Number,
    Ordered,
    Percent,
)
from barb.expressions.scope import Scope
from barb.market.bars import Flags, Floats, Ints, run_starts


@dataclass(frozen=True)
class Runs:
    rows: Ints  # the rows to aggregate, run after run
    starts: Ints  # where each run starts in `rows`, followed by their number
    backwards: bool = False  # each run goes from its latest row to its earliest
    wanted: Ints | None = None  # the only places that will be read; None for all

    @classmethod
    def of_equal(cls, rows: Ints, *keys: NDArray[Any]) -> "Runs":
        return cls(rows, run_starts(*keys))

    @classmethod
    def of_all(cls, rows: Ints) -> "Runs":
        return cls(rows, np.array([0, len(rows)]))

    @cached_property
    def first(self) -> Ints:
        """For each place, the place where its run starts."""
        return np.repeat(self.starts[:-1], np.diff(self.starts))

    def so_far(self, x: Floats) -> Any:
        """A pandas window from the start of each run to each place."""
        return pd.Series(x).rolling(_SinceStart(self.first), min_periods=1)

    def tally(self, held: Flags) -> Floats:
        total = np.cumsum(held, dtype=np.float64)
        return total - (total - held)[self.first]

    def latest(self, x: Floats, held: Flags) -> Floats:
        """x at the latest place in the run so far where it held."""
        place = latest_row(held)
        return np.where(place >= self.first, x[place], np.nan)


class _SinceStart(BaseIndexer):
    index_array: Ints

    def get_window_bounds(
        self,
        num_values: int = 0,
        min_periods: int | None = None,
        center: bool | None = None,
        closed: str | None = None,
        step: int | None = None,
    ) -> tuple[Ints, Ints]:
        return self.index_array, np.arange(1, num_values + 1)


aggregate = partial(Function, "Aggregates", known=Known.FUTURE, role="aggregate")
TimeOrDate = Annotated[Invariant, Follows.ROWS]


@aggregate("the number of {bar}s{c:on_which}")
def count(runs: Runs, c: Condition | None = None) -> Number:
    """The number of rows, or of those where c holds."""
    return runs.tally(np.ones(len(runs.rows), dtype=bool) if c is None else c == 1)


@aggregate("the total {x:bare}")
def sum_(runs: Runs, x: Number) -> Amount:
    """The total."""
    return np.asarray(runs.so_far(x).sum())


@aggregate("the average {x:bare}")
def mean(runs: Runs, x: Averaged) -> Averaged:
    """The average."""
    return np.asarray(runs.so_far(x).mean())


@aggregate("the median {x:bare}")
def median(runs: Runs, x: Averaged) -> Averaged:
    """The middle value."""
    return np.asarray(runs.so_far(x).median())


@aggregate("the lowest {x:bare}")
def min_(runs: Runs, x: Ordered) -> Ordered:
    """The lowest."""
    return np.asarray(runs.so_far(x).min())


@aggregate("the highest {x:bare}")
def max_(runs: Runs, x: Ordered) -> Ordered:
    """The highest."""
    return np.asarray(runs.so_far(x).max())


@aggregate("the standard deviation of {x}")
def std(runs: Runs, x: Number) -> Distance:
    """The sample standard deviation."""
    return np.asarray(runs.so_far(x).std())


@aggregate("the first {x:bare}")
def first(runs: Runs, x: Anything) -> Anything:
    """The first known value."""
    return _at_one_end(runs, x, where_runs_start=not runs.backwards)


@aggregate("the last {x:bare}")
def last(runs: Runs, x: Anything) -> Anything:
    """The last known value."""
    return _at_one_end(runs, x, where_runs_start=runs.backwards)


def _at_one_end(runs: Runs, x: Floats, where_runs_start: bool) -> Floats:
    known = ~np.isnan(x)
    return runs.latest(x, known & (runs.tally(known) == 1) if where_runs_start else known)


@aggregate("the {p} quantile of {x}")
def percentile(runs: Runs, x: Averaged, p: Fraction) -> Averaged:
    """The value with the share p (0 to 1) below it, interpolated linearly."""
    return np.asarray(runs.so_far(x).quantile(p))


@aggregate("the correlation of {x} with {y}")
def correlation(runs: Runs, x: Number, y: Number) -> Invariant:
    """Pearson's correlation, over the rows where both are known."""
    # Measured from the run's first values, large prices don't drown small moves.
    x, y = x - first(runs, x), y - first(runs, y)
    return np.asarray(runs.so_far(x).corr(pd.Series(y)))


@aggregate("the percent of {bar}s on which {c}")
def pct(runs: Runs, c: Condition) -> Percent:
    """The percent of rows where c holds, among those where it is known."""
    return 100 * runs.tally(c == 1) / runs.tally(~np.isnan(c))


@aggregate("the time of the highest {x:bare}")
def time_of_max(scope: Scope, runs: Runs, x: Number) -> TimeOrDate:
    """The time of the earliest highest x; its date on daily and longer rows."""
    record = shifted(max_(runs, x), 1)
    record[runs.starts[:-1]] = np.nan
    bars = scope.bars
    when = bars.clock[runs.rows] / 60 if bars.size.intraday else bars.day[runs.rows] * 1.0
    beaten = x < record if runs.backwards else x <= record
    return runs.latest(when, ~np.isnan(x) & ~beaten)


@aggregate("the time of the lowest {x:bare}")
def time_of_min(scope: Scope, runs: Runs, x: Number) -> TimeOrDate:
    """The time of the earliest lowest x; its date on daily and longer rows."""
    return time_of_max(scope, runs, -x)
