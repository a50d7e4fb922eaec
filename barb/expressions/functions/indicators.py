"""Averages, oscillators, bands, and measures of volatility, trend and volume, on TA-Lib."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Annotated

import numpy as np
import pandas as pd
import talib

from barb.compiling import compiled
from barb.expressions.functions.bar import change, change_pct, percent, range_, typical_price
from barb.expressions.functions.windows import rolling_max, rolling_mean, rolling_min
from barb.expressions.kinds import Known, first_known, first_where, latest_row, shifted
from barb.expressions.registry import (
    Condition,
    DayCount,
    Distance,
    Fixed,
    Fraction,
    Function,
    Invariant,
    Length,
    Level,
    LongerThanOne,
    Multiple,
    Number,
    Percent,
    Price,
    Ratio,
    Reads,
    Volume,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Flags, Floats, run_starts

MAX_CCI_LENGTH = 1_000  # its cost is the bars times the length
_CCI_WORK_AT_ONCE = 100_000_000  # bars times length, between two chances to stop
_RUNNING = ("SMA", "EMA")  # their last value shows whether there was a hole, which saves a search
_BANDS = "({n} {bar}s, {mult} deviations){x:of}"
_KELTNER = "({n} {bar}s, {mult} × the {atr_n}-{bar} ATR)"
_MACD = "({fast}, {slow}, {sig}){x:of}"

average = partial(Function, "Averages", reads=Reads.FADING, line=True)
of_session = partial(average, known=Known.CLOSE, reads=Reads.BASE_BARS | Reads.TODAY | Reads.VOLUME)
of_earlier_days = partial(Function, "Averages", role="previous", reads=Reads.SEARCH)
oscillator = partial(Function, "Oscillators", reads=Reads.FADING)
bar_oscillator = partial(oscillator, known=Known.CLOSE)
band = partial(Function, "Volatility", reads=Reads.FADING, line=True)
channel = partial(band, known=Known.CLOSE)
volatility = partial(channel, line=False)
trend = partial(Function, "Trend, volume", reads=Reads.FADING)
bar_trend = partial(trend, known=Known.CLOSE, reads=Reads.OTHER_ROWS)
of_volume = partial(bar_trend, reads=Reads.OTHER_ROWS | Reads.VOLUME)


def indicator(name: str, *inputs: Floats, output: int = 0, **settings: float) -> Floats:
    """One output of a TA-Lib function, which skips the rows where an input is unknown.

    TA-Lib itself would make everything after the first hole unknown.
    """

    def call(*inputs: Floats) -> Floats:
        found = getattr(talib, name)(*map(np.ascontiguousarray, inputs), **settings)
        return np.asarray(found[output] if isinstance(found, tuple) else found, dtype=np.float64)

    if name in _RUNNING and np.isfinite(inputs[0][-1:]).any():
        result = call(*inputs)
        if np.isfinite(result[-1]):
            return result
    if len(inputs[0]) and not any(np.isnan(values.min()) for values in inputs):
        return call(*inputs)
    holes = np.logical_or.reduce([np.isnan(values) for values in inputs])
    result = np.full(len(holes), np.nan)
    if not holes.all():
        result[~holes] = call(*(values[~holes] for values in inputs))
    return result


def _once_moved(value: Floats, *inputs: Floats) -> Floats:
    """Unknown until an input first changes. Till then TA-Lib makes up a reading for 0 / 0."""

    def first_move(x: Floats) -> int:
        if (first := first_known(x)) == len(x):
            return first
        return first_where(lambda some: np.abs(some - x[first]) > 0, x)

    value[: min(map(first_move, inputs))] = np.nan
    return value


def _moving_average(name: str, words: str, description: str) -> Callable[[Floats, int], Floats]:
    """TA-Lib's average of that name."""

    @average("the {n}-{bar} " + words + "{x:of}", name=name, description=description)
    def compute(x: Number, n: Length) -> Level:
        return indicator(name.upper(), x, timeperiod=n)

    return compute


sma = _moving_average("sma", "average", "Simple moving average.")
ema = _moving_average("ema", "EMA", "Exponential moving average.")
wma = _moving_average("wma", "weighted average", "Linearly weighted moving average.")
hma = _moving_average("hma", "Hull average", "Hull moving average.")
rma = _moving_average("rma", "Wilder average", "Wilder's moving average.")


@average("the {n}-{bar} regression line{x:of}")
def linreg(x: Number, n: LongerThanOne) -> Level:
    """The end of the least-squares line through the last n bars."""
    return 3 * wma(x, n) - 2 * sma(x, n)  # the same, at a cost that doesn't grow with n


@average("the {n}-{bar} volume-weighted average", Known.CLOSE, reads=Reads.VOLUME)
def vwma(bars: Bars, n: Length = 20) -> Level:
    """Moving average of the close, weighted by volume."""
    weighted = indicator("VWMA", bars.close, bars.volume, timeperiod=n)
    return np.where(sma(bars.volume, n) > 0, weighted, np.nan)


@of_session("the VWAP")
def vwap(scope: Scope) -> Level:
    """The base bars' typical price weighted by volume, from the session's open (inside `during`,
    the window's) to the end of this bar."""
    return _by_volume(scope, typical_price(scope.view.base))


@of_session("the VWAP's upper {mult}-deviation band")
def vwap_upper(scope: Scope, mult: Multiple = 1) -> Level:
    """vwap plus mult volume-weighted standard deviations."""
    return vwap(scope) + mult * _vwap_deviation(scope)


@of_session("the VWAP's lower {mult}-deviation band")
def vwap_lower(scope: Scope, mult: Multiple = 1) -> Level:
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


@average(
    "the VWAP since the last {bar} on which {c}", Known.CLOSE, reads=Reads.HISTORY | Reads.VOLUME
)
def anchored_vwap(scope: Scope, c: Condition) -> Level:
    """The VWAP of the session's base bars, from the start of the bar on which c last held."""
    base, starts = scope.view.base, scope.view.starts[:-1]
    traded = {"value": typical_price(base) * base.volume, "volume": base.volume}
    by_row = pd.DataFrame({name: np.add.reduceat(x, starts) for name, x in traded.items()})
    anchor = latest_row(c == 1)
    so_far = by_row.iloc[scope.kept].groupby(anchor).cumsum(skipna=False)
    return np.where(anchor < 0, np.nan, so_far["value"] / so_far["volume"])


@of_earlier_days("the {n}-day average of {x} at this time of day")
def same_time(bars: Bars, x: Number, n: DayCount) -> Level:
    """The mean of x at this time of day, on the last n earlier days that have such a bar.
    Relative volume is volume / same_time(volume, 20)."""
    clock = bars.clock if bars.size.intraday else np.zeros(len(x))
    order = np.argsort(clock, kind="stable")
    result = np.empty(len(x))
    for start, end in pairwise(run_starts(clock[order])):
        rows = order[start:end]
        result[rows] = shifted(rolling_mean(x[rows], n), 1)
    return result


@oscillator("the {n}-{bar} RSI{x:of}")
def rsi(x: Number, n: LongerThanOne = 14) -> Invariant:
    """Wilder's relative strength index, 0 to 100."""
    return _once_moved(indicator("RSI", x, timeperiod=n), x)


@oscillator("the {n}-{bar} percent change in {x}", reads=Reads.WINDOW)
def roc(x: Number, n: Length = 1) -> Percent:
    """Rate of change over n bars, in percent."""
    return change_pct(x, n)


@oscillator("the {n}-{bar} change in {x}", reads=Reads.WINDOW)
def momentum(x: Number, n: Length = 10) -> Distance:
    """The change over n bars."""
    return change(x, n)


@bar_oscillator("the {n}-{bar} stochastic %K")
def stoch_k(bars: Bars, n: LongerThanOne = 14) -> Invariant:
    """Where the close lies in the last n bars' range, 0 to 100."""
    return williams_r(bars, n) + 100


@bar_oscillator("the stochastic %D ({n}, {smooth})")
def stoch_d(bars: Bars, n: LongerThanOne = 14, smooth: Length = 3) -> Invariant:
    """The simple average of stoch_k."""
    return sma(stoch_k(bars, n), smooth)


@bar_oscillator("the {n}-{bar} CCI{x:source}")
def cci(
    scope: Scope,
    x: Number | None = None,
    n: Annotated[int, Fixed(2, MAX_CCI_LENGTH, counts="rows")] = 20,
) -> Invariant:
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


@bar_oscillator("the {n}-{bar} Williams %R")
def williams_r(bars: Bars, n: LongerThanOne = 14) -> Invariant:
    """Williams %R, -100 to 0."""
    value = indicator("WILLR", bars.high, bars.low, bars.close, timeperiod=n)
    # With no range TA-Lib answers 0, which would read as overbought.
    return np.where(rolling_max(bars.high, n) > rolling_min(bars.low, n), value, np.nan)


@bar_oscillator("the {n}-{bar} money flow index", reads=Reads.WINDOW | Reads.VOLUME)
def mfi(bars: Bars, n: LongerThanOne = 14) -> Ratio:
    """Money flow index of the typical price, 0 to 100."""
    value = indicator("MFI", bars.high, bars.low, bars.close, bars.volume, timeperiod=n)
    return _if_lately(_moved(typical_price(bars)) & (bars.volume > 0), n, value)


def _moved(price: Floats) -> Flags:
    return np.abs(change(price)) > 1e-14 * np.abs(price)


def _if_lately(held: Flags, rows: int, value: Floats) -> Floats:
    """Unknown unless it held on one of the last rows: TA-Lib answers 0 for 0 / 0."""
    return np.where(np.arange(len(held)) - latest_row(held) < rows, value, np.nan)


@volatility("the true range")
def tr(bars: Bars) -> Distance:
    """True range: the range, stretched to the previous close."""
    return np.fmax(indicator("TRANGE", bars.high, bars.low, bars.close), range_(bars))


@volatility("the {n}-{bar} ATR")
def atr(bars: Bars, n: Length = 14) -> Distance:
    """Average true range."""
    return rma(tr(bars), n)  # TA-Lib's ATR leaves out the first bar; TradingView's doesn't


@volatility("the {n}-{bar} ATR in percent")
def natr(bars: Bars, n: Length = 14) -> Percent:
    """atr, in percent of the close."""
    return percent(atr(bars, n), bars.close)


@band(f"the upper Bollinger band {_BANDS}")
def bbands_upper(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Level:
    """Upper Bollinger band."""
    return indicator("BBANDS", x, timeperiod=n, nbdevup=mult, output=0)


@band(f"the middle Bollinger band {_BANDS}")
def bbands_middle(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Level:
    """Middle Bollinger band."""
    return sma(x, n)


@band(f"the lower Bollinger band {_BANDS}")
def bbands_lower(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Level:
    """Lower Bollinger band."""
    return indicator("BBANDS", x, timeperiod=n, nbdevdn=mult, output=2)


@band(f"the percent width of the Bollinger bands {_BANDS}", line=False)
def bbands_width(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Percent:
    """From the lower band to the upper, in percent of the middle."""
    return percent(bbands_upper(x, n, mult) - bbands_lower(x, n, mult), sma(x, n))


@band(f"the Bollinger %B {_BANDS}", line=False)
def bbands_pctb(x: Number, n: LongerThanOne = 20, mult: Multiple = 2) -> Invariant:
    """Where x lies: 0 on the lower band, 1 on the upper."""
    lower = bbands_lower(x, n, mult)
    return (x - lower) / (bbands_upper(x, n, mult) - lower)


# TA-Lib centres its Keltner channel on the typical price, and TradingView on the close.
@channel(f"the upper Keltner band {_KELTNER}")
def kc_upper(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Level:
    """Upper Keltner band: ema(close, n) + mult * atr(atr_n)."""
    return ema(bars.close, n) + mult * atr(bars, atr_n)


@channel(f"the middle Keltner band {_KELTNER}")
def kc_middle(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Level:
    """Middle Keltner band."""
    return ema(bars.close, n)


@channel(f"the lower Keltner band {_KELTNER}")
def kc_lower(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Level:
    """Lower Keltner band."""
    return ema(bars.close, n) - mult * atr(bars, atr_n)


@volatility(f"the percent width of the Keltner bands {_KELTNER}")
def kc_width(bars: Bars, n: Length = 20, atr_n: Length = 10, mult: Multiple = 2) -> Percent:
    """From the lower band to the upper, in percent of the middle."""
    return percent(2 * mult * atr(bars, atr_n), ema(bars.close, n))


@channel("the highest high of the last {n:bars}")
def donchian_upper(bars: Bars, n: LongerThanOne = 20) -> Price:
    """The highest high of the last n bars, this one included."""
    return indicator("DONCHIAN", bars.high, bars.low, timeperiod=n, output=0)


@channel("the lowest low of the last {n:bars}")
def donchian_lower(bars: Bars, n: LongerThanOne = 20) -> Price:
    """The lowest low of the last n bars, this one included."""
    return indicator("DONCHIAN", bars.high, bars.low, timeperiod=n, output=2)


@trend(f"the MACD {_MACD}")
def macd(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Distance:
    """The fast EMA less the slow."""
    return ema(x, fast) - ema(x, slow)  # TA-Lib's MACD seeds its averages unlike TradingView's


@trend(f"the MACD signal line {_MACD}")
def macd_signal(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Distance:
    """The EMA of macd."""
    return ema(macd(x, fast, slow), sig)


@trend(f"the MACD histogram {_MACD}")
def macd_hist(x: Number, fast: Length = 12, slow: Length = 26, sig: Length = 9) -> Distance:
    """macd less its signal."""
    line = macd(x, fast, slow)
    return line - ema(line, sig)


@bar_trend("the {n}-{bar} ADX{smooth:smoothed}")
def adx(bars: Bars, n: LongerThanOne = 14, smooth: Length | None = None) -> Invariant:
    """Average directional index, 0 to 100; smoothed over n bars unless `smooth` is given."""
    return rma(_directional("DX", bars, n), smooth or n)


@bar_trend("the {n}-{bar} +DI")
def plus_di(bars: Bars, n: LongerThanOne = 14) -> Invariant:
    """The upward directional indicator."""
    return _directional("PLUS_DI", bars, n)


@bar_trend("the {n}-{bar} -DI")
def minus_di(bars: Bars, n: LongerThanOne = 14) -> Invariant:
    """The downward directional indicator."""
    return _directional("MINUS_DI", bars, n)


def _directional(name: str, bars: Bars, n: int) -> Number:
    prices = bars.high, bars.low, bars.close
    return _once_moved(indicator(name, *prices, timeperiod=n), *prices)


@bar_trend("the Supertrend line ({n}, {mult})", line=True)
def supertrend(bars: Bars, n: LongerThanOne = 10, mult: Multiple = 3) -> Level:
    """The Supertrend line."""
    return indicator("SUPERTREND", bars.high, bars.low, bars.close, timeperiod=n, multiplier=mult)


@bar_trend("the Supertrend's direction ({n}, {mult}; 1 is up, -1 down)")
def supertrend_dir(bars: Bars, n: LongerThanOne = 10, mult: Multiple = 3) -> Invariant:
    """1 in an uptrend, -1 in a downtrend."""
    prices = bars.high, bars.low, bars.close
    direction = indicator("SUPERTREND", *prices, timeperiod=n, multiplier=mult, output=1)
    return _once_moved(np.where(direction == 0, np.nan, direction), *prices)


@bar_trend("the parabolic SAR ({step}, {limit}{start:starting})", line=True)
def sar(
    bars: Bars, step: Fraction = 0.02, limit: Fraction = 0.2, start: Fraction | None = None
) -> Level:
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


@of_volume("the on-balance volume")
def obv(bars: Bars) -> Volume:
    """On-balance volume."""
    return _once_traded(indicator("OBV", bars.close, bars.volume), bars)


@of_volume("the accumulation and distribution line")
def ad_line(bars: Bars) -> Volume:
    """The accumulation and distribution line."""
    return _once_traded(indicator("AD", bars.high, bars.low, bars.close, bars.volume), bars)


def _once_traded(value: Number, bars: Bars) -> Number:
    """An index has no volume, and a line that stays at 0 would pass for a reading."""
    value[: first_where(lambda volume: volume > 0, bars.volume)] = np.nan
    return value


@bar_trend("the {n}-{bar} average volume")
def volume_sma(bars: Bars, n: Length = 20) -> Volume:
    """The mean volume of the last n bars, this one included."""
    return sma(bars.volume, n)


@of_volume("the volume as a multiple of its {n}-{bar} average")
def volume_ratio(bars: Bars, n: Length = 20) -> Invariant:
    """The volume over volume_sma."""
    return bars.volume / sma(bars.volume, n)
