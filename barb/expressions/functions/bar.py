import numpy as np

from barb.expressions.kinds import Known, condition, shifted
from barb.expressions.registry import Condition, Fraction, Length, Number, Reads, function
from barb.expressions.scope import Scope
from barb.market.bars import Bars

at_open = function("Bar")
at_close = function("Bar", Known.CLOSE)


def percent(part: Number, whole: Number) -> Number:
    return 100 * part / np.abs(whole)


@function("Bar", reads=Reads.OTHER_ROWS)
def gap(bars: Bars) -> Number:
    """The open less the previous close."""
    return bars.open - shifted(bars.close, 1)


@function("Bar", reads=Reads.OTHER_ROWS)
def gap_pct(bars: Bars) -> Number:
    """The gap, in percent of the previous close."""
    return percent(gap(bars), shifted(bars.close, 1))


@at_close
def range_(bars: Bars) -> Number:
    """The high less the low."""
    return bars.high - bars.low


@at_close
def range_pct(bars: Bars) -> Number:
    """The range, in percent of the low."""
    return percent(range_(bars), bars.low)


@at_close
def body(bars: Bars) -> Number:
    """The close less the open; negative on a red bar."""
    return bars.close - bars.open


@at_close
def body_pct(bars: Bars) -> Number:
    """The body, in percent of the open."""
    return percent(body(bars), bars.open)


@at_close
def upper_wick(bars: Bars) -> Number:
    """From the top of the body to the high."""
    return bars.high - np.maximum(bars.open, bars.close)


@at_close
def lower_wick(bars: Bars) -> Number:
    """From the low to the bottom of the body."""
    return np.minimum(bars.open, bars.close) - bars.low


@at_close
def midpoint(bars: Bars) -> Number:
    """(high + low) / 2."""
    return (bars.high + bars.low) / 2


@at_close
def typical_price(bars: Bars) -> Number:
    """(high + low + close) / 3."""
    return (bars.high + bars.low + bars.close) / 3


@at_close
def total_return(scope: Scope) -> Number:
    """The close with dividends reinvested since the first bar: roc(total_return, 12)."""
    view = scope.view
    if view.instrument.has_shares:
        scope.note(*view.missing_dividends())
    shares = view.dividends.reinvested(view.base.day[scope.last_base_bars])
    return scope.bars.close * shares * float(view.history.scales[0])


@at_close
def green(bars: Bars) -> Condition:
    """The close is above the open."""
    return condition(bars.close > bars.open, bars.close)


@at_close
def red(bars: Bars) -> Condition:
    """The close is below the open."""
    return condition(bars.close < bars.open, bars.close)


@at_close
def doji(scope: Scope, share: Fraction = 0.1) -> Condition:
    """The body is at most that share of the range."""
    bars = scope.bars
    return condition(np.abs(body(bars)) <= share * range_(bars) + scope.tolerance, bars.close)


@function("Bar", Known.CLOSE, reads=Reads.OTHER_ROWS)
def inside_bar(bars: Bars) -> Condition:
    """A lower high and a higher low than the bar before."""
    high, low = change(bars.high), change(bars.low)
    return condition((high < 0) & (low > 0), high)


@function("Bar", Known.CLOSE, reads=Reads.OTHER_ROWS)
def outside_bar(bars: Bars) -> Condition:
    """A higher high and a lower low than the bar before."""
    high, low = change(bars.high), change(bars.low)
    return condition((high > 0) & (low < 0), high)


@at_open
def change(x: Number, n: Length = 1) -> Number:
    """x less its value n bars ago."""
    return x - shifted(x, n)


@at_open
def change_pct(x: Number, n: Length = 1) -> Number:
    """The change, in percent of the value n bars ago."""
    return percent(change(x, n), shifted(x, n))
