from typing import Annotated

import numpy as np

from barb.expressions.functions.averages import sma
from barb.expressions.functions.bar import change, change_pct, typical_price
from barb.expressions.functions.ta import indicator, once_moved
from barb.expressions.functions.windows import rolling_max, rolling_min
from barb.expressions.kinds import Known, latest_row
from barb.expressions.registry import Fixed, Length, LongerThanOne, Number, function
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Flags, Floats

MAX_CCI_LENGTH = 1_000  # its cost is the bars times the length
_CCI_WORK_AT_ONCE = 100_000_000  # bars times length, between two chances to stop

oscillator = function("Oscillators")
of_bars = function("Oscillators", Known.CLOSE)


@oscillator
def rsi(x: Number, n: LongerThanOne = 14) -> Number:
    """Wilder's relative strength index, 0 to 100."""
    return once_moved(indicator("RSI", x, timeperiod=n), x)


@oscillator
def roc(x: Number, n: Length = 1) -> Number:
    """Rate of change over n bars, in percent."""
    return change_pct(x, n)


@oscillator
def momentum(x: Number, n: Length = 10) -> Number:
    """The change over n bars."""
    return change(x, n)


@of_bars
def stoch_k(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Where the close lies in the last n bars' range, 0 to 100."""
    return williams_r(bars, n) + 100


@of_bars
def stoch_d(bars: Bars, n: LongerThanOne = 14, smooth: Length = 3) -> Number:
    """The simple average of stoch_k."""
    return sma(stoch_k(bars, n), smooth)


@of_bars
def cci(
    scope: Scope,
    x: Number | None = None,
    n: Annotated[int, Fixed(2, MAX_CCI_LENGTH, counts="rows")] = 20,
) -> Number:
    """Commodity channel index of x, or of the typical price: cci(20)."""
    source = typical_price(scope.bars) if x is None else x
    known, step = ~np.isnan(source), _CCI_WORK_AT_ONCE // n
    source = source[known]
    value = np.empty(len(source))
    for start in range(0, len(source), step):
        scope.check()
        rows = slice(max(start - n, 0), start + step)
        piece = indicator("CCI", *[source[rows]] * 3, timeperiod=n)  # as high, low and close
        value[start : rows.stop] = piece[start - rows.start :]
    result = np.full(len(known), np.nan)
    result[known] = _if_lately(_moved(source), n - 1, value)
    return result


@of_bars
def williams_r(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Williams %R, -100 to 0."""
    value = indicator("WILLR", bars.high, bars.low, bars.close, timeperiod=n)
    # With no range TA-Lib answers 0, which would read as overbought.
    return np.where(rolling_max(bars.high, n) > rolling_min(bars.low, n), value, np.nan)


@of_bars
def mfi(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Money flow index of the typical price, 0 to 100."""
    value = indicator("MFI", bars.high, bars.low, bars.close, bars.volume, timeperiod=n)
    return _if_lately(_moved(typical_price(bars)) & (bars.volume > 0), n, value)


def _moved(price: Floats) -> Flags:
    return np.abs(change(price)) > 1e-14 * np.abs(price)


def _if_lately(held: Flags, rows: int, value: Floats) -> Floats:
    """Unknown unless it held on one of the last rows: TA-Lib answers 0 for 0 / 0."""
    return np.where(np.arange(len(held)) - latest_row(held) < rows, value, np.nan)
