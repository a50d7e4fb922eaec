"""Oscillators, measures of volatility, bands, and indicators of trend and volume."""

from collections.abc import Callable
from functools import cache
from typing import Annotated

import numpy as np

from barb.compiling import compiled
from barb.expressions.functions.averages import ema, rma, sma
from barb.expressions.functions.bar import change, change_pct, percent, range_, typical_price
from barb.expressions.functions.ta import indicator, once_moved
from barb.expressions.functions.windows import rolling_max, rolling_min
from barb.expressions.kinds import Known, first_where, latest_row
from barb.expressions.registry import (
    Fixed,
    Fraction,
    Length,
    LongerThanOne,
    Multiple,
    Number,
    Price,
    Reads,
    function,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Flags, Floats

MAX_CCI_LENGTH = 1_000  # its cost is the bars times the length
_CCI_WORK_AT_ONCE = 100_000_000  # bars times length, between two chances to stop

oscillator = function("Oscillators")
bar_oscillator = function("Oscillators", Known.CLOSE)
volatility = function("Volatility", Known.CLOSE, reads=Reads.OTHER_ROWS)
band = function("Volatility", line=True)
of_bands = function("Volatility")
channel = function("Volatility", Known.CLOSE, reads=Reads.OTHER_ROWS, line=True)
trend = function("Trend, volume")
bar_trend = function("Trend, volume", Known.CLOSE, reads=Reads.OTHER_ROWS)
trailing = function("Trend, volume", Known.CLOSE, reads=Reads.OTHER_ROWS, line=True)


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


@bar_oscillator
def stoch_k(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Where the close lies in the last n bars' range, 0 to 100."""
    return williams_r(bars, n) + 100


@bar_oscillator
def stoch_d(bars: Bars, n: LongerThanOne = 14, smooth: Length = 3) -> Number:
    """The simple average of stoch_k."""
    return sma(stoch_k(bars, n), smooth)


@bar_oscillator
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


@bar_oscillator
def williams_r(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Williams %R, -100 to 0."""
    value = indicator("WILLR", bars.high, bars.low, bars.close, timeperiod=n)
    # With no range TA-Lib answers 0, which would read as overbought.
    return np.where(rolling_max(bars.high, n) > rolling_min(bars.low, n), value, np.nan)


@bar_oscillator
def mfi(bars: Bars, n: LongerThanOne = 14) -> Number:
    """Money flow index of the typical price, 0 to 100."""
    value = indicator("MFI", bars.high, bars.low, bars.close, bars.volume, timeperiod=n)
    return _if_lately(_moved(typical_price(bars)) & (bars.volume > 0), n, value)


def _moved(price: Floats) -> Flags:
    return np.abs(change(price)) > 1e-14 * np.abs(price)


def _if_lately(held: Flags, rows: int, value: Floats) -> Floats:
    """Unknown unless it held on one of the last rows: TA-Lib answers 0 for 0 / 0."""
    return np.where(np.arange(len(held)) - latest_row(held) < rows, value, np.nan)


@volatility
def tr(bars: Bars) -> Number:
    """True range: the range, stretched to the previous close."""
    return np.fmax(indicator("TRANGE", bars.high, bars.low, bars.close), range_(bars))


@volatility
def atr(bars: Bars, n: Length = 14) -> Number:
    """Average true range."""
    return rma(tr(bars), n)  # TA-Lib's ATR leaves out the first bar; TradingView's doesn't


@volatility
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


@volatility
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


@trend
def macd(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Number:
    """The fast EMA less the slow."""
    return ema(x, fast) - ema(x, slow)  # TA-Lib's MACD seeds its averages unlike TradingView's


@trend
def macd_signal(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Number:
    """The EMA of macd."""
    return ema(macd(x, fast, slow), sig)


@trend
def macd_hist(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Number:
    """macd less its signal."""
    line = macd(x, fast, slow)
    return line - ema(line, sig)


@bar_trend
def adx(bars: Bars, n: LongerThanOne = 14, smooth: Length | None = None) -> Number:
    """Average directional index, 0 to 100; smoothed over n bars unless `smooth` is given."""
    return rma(_directional("DX", bars, n), smooth or n)


@bar_trend
def plus_di(bars: Bars, n: LongerThanOne = 14) -> Number:
    """The upward directional indicator."""
    return _directional("PLUS_DI", bars, n)


@bar_trend
def minus_di(bars: Bars, n: LongerThanOne = 14) -> Number:
    """The downward directional indicator."""
    return _directional("MINUS_DI", bars, n)


def _directional(name: str, bars: Bars, n: int) -> Number:
    prices = bars.high, bars.low, bars.close
    return once_moved(indicator(name, *prices, timeperiod=n), *prices)


@trailing
def supertrend(bars: Bars, n: LongerThanOne = 10, mult: Multiple = 3) -> Number:
    """The Supertrend line."""
    return indicator("SUPERTREND", bars.high, bars.low, bars.close, timeperiod=n, multiplier=mult)


@bar_trend
def supertrend_dir(bars: Bars, n: LongerThanOne = 10, mult: Multiple = 3) -> Number:
    """1 in an uptrend, -1 in a downtrend."""
    prices = bars.high, bars.low, bars.close
    direction = indicator("SUPERTREND", *prices, timeperiod=n, multiplier=mult, output=1)
    return once_moved(np.where(direction == 0, np.nan, direction), *prices)


@trailing
def sar(
    bars: Bars, step: Fraction = 0.02, limit: Fraction = 0.2, start: Fraction | None = None
) -> Number:
    """Parabolic stop and reverse. Its pace begins at `start`, or else at `step`."""
    paces = map(float, (step if start is None else start, step, limit))
    return _compiled_sar()(bars.high, bars.low, bars.close, *paces)


@cache
def _compiled_sar() -> Callable[..., Floats]:
    return compiled()(_sar)


def _sar(
    high: Floats, low: Floats, close: Floats, start: float, step: float, limit: float
) -> Floats:
    """As TradingView defines it. TA-Lib moves the stop clear of the last two bars before it tests
    for a reversal and TradingView after, so they turn on different bars."""
    stops = np.full(len(close), np.nan)
    if len(close) < 2:
        return stops
    # Prices are multiplied by the side, so that a fall is worked out as a rise.
    side = 1.0 if close[1] > close[0] else -1.0
    ahead, behind = (high, low) if side > 0 else (low, high)
    stop, extreme, pace = side * behind[0], side * ahead[1], start
    for bar in range(1, len(close)):
        stop += pace * (extreme - stop)
        if stop > side * behind[bar]:
            stop = -max(extreme, side * ahead[bar])
            side, ahead, behind = -side, behind, ahead
            extreme, pace = side * ahead[bar], start
        elif side * ahead[bar] > extreme:
            extreme, pace = side * ahead[bar], min(pace + step, limit)
        stop = min(stop, side * behind[bar - 1], side * behind[max(bar - 2, 0)])
        stops[bar] = side * stop
    return stops


@bar_trend
def obv(bars: Bars) -> Number:
    """On-balance volume."""
    return _once_traded(indicator("OBV", bars.close, bars.volume), bars)


@bar_trend
def ad_line(bars: Bars) -> Number:
    """The accumulation and distribution line."""
    return _once_traded(indicator("AD", bars.high, bars.low, bars.close, bars.volume), bars)


def _once_traded(value: Number, bars: Bars) -> Number:
    """An index has no volume, and a line that stays at 0 would pass for a reading."""
    value[: first_where(lambda volume: volume > 0, bars.volume)] = np.nan
    return value


@bar_trend
def volume_sma(bars: Bars, n: Length = 20) -> Number:
    """The mean volume of the last n bars, this one included."""
    return sma(bars.volume, n)


@bar_trend
def volume_ratio(bars: Bars, n: Length = 20) -> Number:
    """The volume over volume_sma."""
    return bars.volume / sma(bars.volume, n)
