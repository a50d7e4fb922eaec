"""Windows and patterns over the last bars.

A window includes the current bar, and is unknown while any value in it is.
"""

from functools import partial

import numpy as np
import pandas as pd

from barb.expressions.functions.basic import greater
from barb.expressions.kinds import Known, latest_row, shifted
from barb.expressions.registry import (
    Amount,
    Anything,
    Condition,
    Count,
    Distance,
    Function,
    Length,
    Level,
    Number,
    Ordered,
    Price,
    Ratio,
    Reads,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Floats, Ints, chunks

window = partial(Function, "Windows", reads=Reads.WINDOW)
since_start = partial(Function, "Windows", reads=Reads.HISTORY)
pattern = partial(Function, "Patterns", reads=Reads.WINDOW)


@window("the {n}-{bar} average of {x}")
def rolling_mean(x: Number, n: Length) -> Level:
    """The mean of the last n bars, this one included."""
    return pd.Series(x).rolling(n).mean().to_numpy()


@window("the {n}-{bar} sum of {x}")
def rolling_sum(x: Number, n: Length) -> Amount:
    """The sum of the last n bars."""
    return pd.Series(x).rolling(n).sum().to_numpy()


@window("the highest {x:bare} of the last {n:bars}")
def rolling_max(x: Ordered, n: Length) -> Ordered:
    """The highest of the last n bars. For a level to break, use prev(rolling_max(high, n))."""
    return pd.Series(x).rolling(n).max().to_numpy()


@window("the lowest {x:bare} of the last {n:bars}")
def rolling_min(x: Ordered, n: Length) -> Ordered:
    """The lowest of the last n bars."""
    return pd.Series(x).rolling(n).min().to_numpy()


@window("the {n}-{bar} standard deviation of {x}")
def rolling_std(x: Number, n: Length) -> Distance:
    """The sample standard deviation of the last n bars."""
    return pd.Series(x).rolling(n).std().to_numpy()


@window("the number of the last {n:bars} on which {x}")
def rolling_count(x: Condition, n: Length) -> Number:
    """On how many of the last n bars the condition x held."""
    return rolling_sum(x, n)


@since_start("the running total of {x}")
def cumsum(x: Number) -> Amount:
    """The sum since the start of the data."""
    return np.where(np.isnan(x), np.nan, np.nancumsum(x))


@since_start("the highest {x:bare} since the data began")
def cummax(x: Ordered) -> Ordered:
    """The highest since the start of the data."""
    return pd.Series(x).cummax().to_numpy()


@since_start("the lowest {x:bare} since the data began")
def cummin(x: Ordered) -> Ordered:
    """The lowest since the start of the data."""
    return pd.Series(x).cummin().to_numpy()


@pattern("the number of {bar}s in a row on which {c}", reads=Reads.SEARCH)
def streak(c: Condition) -> Number:
    """How many bars in a row c has held, this one included; 0 if it doesn't."""
    return np.where(np.isnan(c), np.nan, np.arange(len(c)) - latest_row(c != 1))


@pattern("the number of {bar}s since {c}", reads=Reads.SEARCH)
def bars_since(c: Condition) -> Number:
    """Bars since c last held; 0 if it holds now."""
    latest = latest_row(c == 1)
    return np.where(latest < 0, np.nan, np.arange(len(c)) - latest)


@pattern("{x} on the latest {bar}{n:skipping} on which {c}", reads=Reads.SEARCH)
def valuewhen(c: Condition, x: Anything, n: Count = 0) -> Anything:
    """x on the latest bar where c held, or n such bars before that."""
    at_each_time = np.concatenate([[np.nan], x[c == 1]])
    return np.asarray(at_each_time[np.maximum(np.cumsum(c == 1) - n, 0)])


@pattern("{a} crosses above {b}")
def crossover(scope: Scope, a: Number, b: Number) -> Condition:
    """a is above b, and was not on the bar before."""
    crossed, unknown = np.zeros(len(a)), np.isnan(a) | np.isnan(b)
    crossed[rows_crossing(a, b, scope.tolerance)] = 1
    crossed[unknown] = np.nan
    crossed[:1] = crossed[1:][unknown[:-1]] = np.nan  # where the bar before is unknown
    return crossed


def rows_crossing(a: Floats, b: Floats, tolerance: float) -> Ints:
    above = np.empty(len(a), dtype=bool)
    for part in chunks(len(a)):
        np.greater(a[part] - b[part], tolerance, out=above[part])
    before = np.flatnonzero(above[1:] > above[:-1])
    return before[~np.isnan(a[before] - b[before])] + 1


@pattern("{a} crosses below {b}")
def crossunder(scope: Scope, a: Number, b: Number) -> Condition:
    """a is below b, and was not on the bar before."""
    return crossover(scope, b, a)


@pattern("{x} has risen for {n:bars}")
def rising(scope: Scope, x: Number, n: Length = 1) -> Condition:
    """x rose on each of the last n bars."""
    return rolling_min(greater(scope, x, shifted(x, 1)), n)


@pattern("{x} has fallen for {n:bars}")
def falling(scope: Scope, x: Number, n: Length = 1) -> Condition:
    """x fell on each of the last n bars."""
    return rising(scope, -x, n)


@pattern("the rank of {x} in the whole history", Known.FUTURE, reads=Reads.OTHER_ROWS)
def rank(x: Number) -> Ratio:
    """x's rank in the whole history as a share: 1 is the highest, and ties share their mean."""
    return pd.Series(x).rank(pct=True).to_numpy()


@pattern("the swing high just confirmed ({left} {bar}s before, {right} after)", Known.CLOSE)
def pivothigh(bars: Bars, left: Length = 5, right: Length = 5) -> Price:
    """A high that the `left` bars before don't pass and the `right` bars after stay under,
    given on the bar that confirms it; unknown on all others."""
    return _peak(bars.high, left, right)


@pattern("the swing low just confirmed ({left} {bar}s before, {right} after)", Known.CLOSE)
def pivotlow(bars: Bars, left: Length = 5, right: Length = 5) -> Price:
    """The same for a low. The latest one is valuewhen(pivotlow() > 0, pivotlow())."""
    return -_peak(-bars.low, left, right)


def _peak(x: Floats, left: int, right: int) -> Floats:
    candidate = shifted(x, right)
    before, after = shifted(rolling_max(x, left), right + 1), rolling_max(x, right)
    return np.where((candidate >= before) & (candidate > after), candidate, np.nan)
