import numpy as np
import pandas as pd

from barb.expressions.functions.bar import typical_price
from barb.expressions.functions.ta import indicator
from barb.expressions.kinds import Known
from barb.expressions.registry import Length, Number, Reads, function
from barb.expressions.scope import Scope
from barb.market.bars import Bars

average = function("Averages")
of_bars = function("Averages", Known.CLOSE)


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


@function("Averages", Known.CLOSE, reads=Reads.BASE_BARS | Reads.TODAY)
def vwap(scope: Scope) -> Number:
    """The base bars' typical price weighted by volume, from the session's open (inside `during`,
    the window's) to the end of this bar."""
    base = scope.view.base
    volume = np.where(base.inside(scope.view.window), base.volume, 0)
    traded = pd.DataFrame({"value": typical_price(base) * volume, "volume": volume})
    so_far = traded.groupby(base.day).cumsum(skipna=False)
    return (so_far["value"] / so_far["volume"]).to_numpy()[scope.last_base_bars]
