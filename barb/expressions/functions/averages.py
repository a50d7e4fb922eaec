from itertools import pairwise

import numpy as np
import pandas as pd

from barb.expressions.functions.bar import typical_price
from barb.expressions.functions.ta import indicator
from barb.expressions.functions.windows import rolling_mean
from barb.expressions.kinds import Known, latest_row, shifted
from barb.expressions.registry import Condition, Days, Length, Number, Reads, function
from barb.expressions.scope import Scope
from barb.market.bars import Bars, run_starts

average = function("Averages", line=True)
of_bars = function("Averages", Known.CLOSE, line=True)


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


@of_bars
def vwma(bars: Bars, n: Length = 20) -> Number:
    """Moving average of the close, weighted by volume."""
    weighted = indicator("VWMA", bars.close, bars.volume, timeperiod=n)
    return np.where(sma(bars.volume, n) > 0, weighted, np.nan)


@function("Averages", Known.CLOSE, reads=Reads.BASE_BARS | Reads.TODAY, line=True)
def vwap(scope: Scope) -> Number:
    """The base bars' typical price weighted by volume, from the session's open (inside `during`,
    the window's) to the end of this bar."""
    base = scope.view.base
    volume = np.where(base.inside(scope.view.window), base.volume, 0)
    traded = pd.DataFrame({"value": typical_price(base) * volume, "volume": volume})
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
