import numpy as np

from barb.expressions.functions.averages import ema, rma, sma
from barb.expressions.functions.bar import percent, range_
from barb.expressions.functions.ta import indicator
from barb.expressions.kinds import Known
from barb.expressions.registry import (
    Length,
    LongerThanOne,
    Multiple,
    Number,
    Price,
    Reads,
    function,
)
from barb.market.bars import Bars

band = function("Volatility", line=True)
of_bands = function("Volatility")
channel = function("Volatility", Known.CLOSE, reads=Reads.OTHER_ROWS, line=True)
of_bars = function("Volatility", Known.CLOSE, reads=Reads.OTHER_ROWS)


@of_bars
def tr(bars: Bars) -> Number:
    """True range: the range, stretched to the previous close."""
    return np.fmax(indicator("TRANGE", bars.high, bars.low, bars.close), range_(bars))


@of_bars
def atr(bars: Bars, n: Length = 14) -> Number:
    """Average true range."""
    return rma(tr(bars), n)  # TA-Lib's ATR leaves out the first bar; TradingView's doesn't


@of_bars
def natr(bars: Bars, n: Length = 14) -> Number:
    """atr, in percent of the close."""
    return percent(atr(bars, n), bars.close)


@band
def bbands_upper(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Number:
    """Upper Bollinger band."""
    return indicator("BBANDS", x, timeperiod=n, nbdevup=mult, output=0)


@band
def bbands_middle(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Number:
    """Middle Bollinger band."""
    return sma(x, n)


@band
def bbands_lower(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Number:
    """Lower Bollinger band."""
    return indicator("BBANDS", x, timeperiod=n, nbdevdn=mult, output=2)


@of_bands
def bbands_width(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Number:
    """From the lower band to the upper, in percent of the middle."""
    return percent(bbands_upper(x, n, mult) - bbands_lower(x, n, mult), sma(x, n))


@of_bands
def bbands_pctb(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Number:
    """Where x lies: 0 on the lower band, 1 on the upper."""
    lower = bbands_lower(x, n, mult)
    return (x - lower) / (bbands_upper(x, n, mult) - lower)


# TA-Lib centres its Keltner channel on the typical price, and TradingView on the close.
@channel
def kc_upper(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Number:
    """Upper Keltner band: ema(close, n) + mult * atr(atr_n)."""
    return ema(bars.close, n) + mult * atr(bars, atr_n)


@channel
def kc_middle(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Number:
    """Middle Keltner band."""
    return ema(bars.close, n)


@channel
def kc_lower(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Number:
    """Lower Keltner band."""
    return ema(bars.close, n) - mult * atr(bars, atr_n)


@of_bars
def kc_width(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Number:
    """From the lower band to the upper, in percent of the middle."""
    return percent(2 * mult * atr(bars, atr_n), ema(bars.close, n))


@channel
def donchian_upper(bars: Bars, n: LongerThanOne = 20) -> Price:
    """The highest high of the last n bars, this one included."""
    return indicator("DONCHIAN", bars.high, bars.low, timeperiod=n, output=0)


@channel
def donchian_lower(bars: Bars, n: LongerThanOne = 20) -> Price:
    """The lowest low of the last n bars, this one included."""
    return indicator("DONCHIAN", bars.high, bars.low, timeperiod=n, output=2)
