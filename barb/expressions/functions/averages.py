from itertools import pairwise

import numpy as np
import pandas as pd

from barb.expressions.functions.bar import typical_price
from barb.expressions.functions.ta import indicator
from barb.expressions.functions.windows import rolling_mean
from barb.expressions.kinds import Known, latest_row, shifted
from barb.expressions.registry import (
    Condition,
    Days,
    Length,
    LongerThanOne,
    Multiple,
    Number,
    Reads,
    function,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Floats, run_starts

average = function("Averages", line=True)
of_bars = function("Averages", Known.CLOSE, line=True)
of_session = function("Averages", Known.CLOSE, reads=Reads.BASE_BARS | Reads.TODAY, line=True)


@average
def sma(x: Number, n: Length) -> Number:
    """Simple moving average."""
    return indicator("SMA", x, timeperiod=n)


@average
def ema(x: Number, n: Length) -> Number:
    """Exponential moving average."""
    return indicator("EMA", x, timeperiod=n)


@average
def wma(x: Number, n: Length) -> Number:
    """Linearly weighted moving average."""
    return indicator("WMA", x, timeperiod=n)


@average
def hma(x: Number, n: Length) -> Number:
    """Hull moving average."""
    return indicator("HMA", x, timeperiod=n)


@average
def rma(x: Number, n: Length) -> Number:
    """Wilder's moving average."""
    return indicator("RMA", x, timeperiod=n)


@average
def linreg(x: Number, n: LongerThanOne) -> Number:
    """The end of the least-squares line through the last n bars."""
    return 3 * wma(x, n) - 2 * sma(x, n)  # the same, at a cost that doesn't grow with n


@of_bars
def vwma(bars: Bars, n: Length = 20) -> Number:
    """Moving average of the close, weighted by volume."""
    weighted = indicator("VWMA", bars.close, bars.volume, timeperiod=n)
    return np.where(sma(bars.volume, n) > 0, weighted, np.nan)


@of_session
def vwap(scope: Scope) -> Number:
    """The base bars' typical price weighted by volume, from the session's open (inside `during`,
    the window's) to the end of this bar."""
    return _by_volume(scope, typical_price(scope.view.base))


@of_session
def vwap_upper(scope: Scope, mult: Multiple = 1) -> Number:
    """vwap plus mult volume-weighted standard deviations."""
    return vwap(scope) + mult * _vwap_deviation(scope)


@of_session
def vwap_lower(scope: Scope, mult: Multiple = 1) -> Number:
    """vwap less the same."""
    return vwap(scope) - mult * _vwap_deviation(scope)


def _vwap_deviation(scope: Scope) -> Floats:
    base = scope.view.base
    price = typical_price(base)
    # From the day's first price, as the squares of whole prices would drown a small variance.
    moved = price - price[base.day_starts[:-1]].repeat(np.diff(base.day_starts))
    return np.sqrt(np.maximum(_by_volume(scope, moved**2) - _by_volume(scope, moved) ** 2, 0))


def _by_volume(scope: Scope, x: Floats) -> Floats:
    """The weighted mean of the base bars' x, from the session's open to the end of each row."""
    base = scope.view.base
    volume = np.where(base.inside(scope.view.window), base.volume, 0)
    traded = pd.DataFrame({"value": x * volume, "volume": volume})
    so_far = traded.groupby(base.day).cumsum(skipna=False)
    return (so_far["value"] / so_far["volume"]).to_numpy()[scope.last_base_bars]


@function("Averages", Known.CLOSE, reads=Reads.HISTORY, line=True)
def anchored_vwap(scope: Scope, c: Condition) -> Number:
    """The VWAP of the session's base bars, from the start of the bar on which c last held."""
    base, starts = scope.view.base, scope.view.starts[:-1]
    traded = {"value": typical_price(base) * base.volume, "volume": base.volume}
    by_row = pd.DataFrame({name: np.add.reduceat(x, starts) for name, x in traded.items()})
    anchor = latest_row(c == 1)
    kept = by_row if scope.kept is None else by_row.iloc[scope.kept]
    so_far = kept.groupby(anchor).cumsum(skipna=False)
    return np.where(anchor < 0, np.nan, so_far["value"] / so_far["volume"])


@function("Averages", role="previous")
def same_time(bars: Bars, x: Number, n: Days) -> Number:
    """The mean of x at this time of day, on the last n earlier days that have such a bar.
    Relative volume is volume / same_time(volume, 20)."""
    clock = bars.clock if bars.size.intraday else np.zeros(len(x))
    order = np.argsort(clock, kind="stable")
    result = np.empty(len(x))
    for start, end in pairwise(run_starts(clock[order])):
        rows = order[start:end]
        result[rows] = shifted(rolling_mean(x[rows], n), 1)
    return result
