from collections.abc import Callable
from functools import cache

import numpy as np

from barb.compiling import compiled
from barb.expressions.functions.averages import ema, rma, sma
from barb.expressions.functions.ta import indicator, once_moved
from barb.expressions.kinds import Known, first_where
from barb.expressions.registry import (
    Fraction,
    Length,
    LongerThanOne,
    Multiple,
    Number,
    Reads,
    function,
)
from barb.market.bars import Bars, Floats

trend = function("Trend, volume")
of_bars = function("Trend, volume", Known.CLOSE, reads=Reads.OTHER_ROWS)
trailing = function("Trend, volume", Known.CLOSE, reads=Reads.OTHER_ROWS, line=True)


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


@of_bars
def adx(bars: Bars, n: LongerThanOne = 14, smooth: Length | None = None) -> Number:
    """Average directional index, 0 to 100; smoothed over n bars unless `smooth` is given."""
    return rma(_directional("DX", bars, n), smooth or n)


@of_bars
def plus_di(bars: Bars, n: LongerThanOne = 14) -> Number:
    """The upward directional indicator."""
    return _directional("PLUS_DI", bars, n)


@of_bars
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


@of_bars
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
    first_pace = step if start is None else start
    return _compiled_sar()(
        bars.high, bars.low, bars.close, float(first_pace), float(step), float(limit)
    )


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


@of_bars
def obv(bars: Bars) -> Number:
    """On-balance volume."""
    return _once_traded(indicator("OBV", bars.close, bars.volume), bars)


@of_bars
def ad_line(bars: Bars) -> Number:
    """The accumulation and distribution line."""
    return _once_traded(indicator("AD", bars.high, bars.low, bars.close, bars.volume), bars)


def _once_traded(value: Number, bars: Bars) -> Number:
    """An index has no volume, and a line that stays at 0 would pass for a reading."""
    value[: first_where(lambda volume: volume > 0, bars.volume)] = np.nan
    return value


@of_bars
def volume_sma(bars: Bars, n: Length = 20) -> Number:
    """The mean volume of the last n bars, this one included."""
    return sma(bars.volume, n)


@of_bars
def volume_ratio(bars: Bars, n: Length = 20) -> Number:
    """The volume over volume_sma."""
    return bars.volume / sma(bars.volume, n)
