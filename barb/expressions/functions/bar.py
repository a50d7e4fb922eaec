"""The shape of a bar, and its change from earlier ones."""

from functools import partial
from typing import Annotated

import numpy as np

from barb.expressions.kinds import Known, condition, shifted
from barb.expressions.registry import (
    Condition,
    Dimension,
    Distance,
    Fraction,
    Function,
    Length,
    Level,
    Number,
    Percent,
    Reads,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars

at_open = partial(Function, "Bar")
at_close = partial(at_open, known=Known.CLOSE)


def percent(part: Number, whole: Number) -> Number:
    return 100 * part / np.abs(whole)


@at_open("the gap from the previous close", reads=Reads.WINDOW)
def gap(bars: Bars) -> Distance:
    """The open less the previous close."""
    return bars.open - shifted(bars.close, 1)


@at_open("the gap in percent", reads=Reads.WINDOW)
def gap_pct(bars: Bars) -> Percent:
    """The gap, in percent of the previous close."""
    return percent(gap(bars), shifted(bars.close, 1))


@at_close("the {bar}'s range")
def range_(bars: Bars) -> Distance:
    """The high less the low."""
    return bars.high - bars.low


@at_close("the {bar}'s range in percent")
def range_pct(bars: Bars) -> Percent:
    """The range, in percent of the low."""
    return percent(range_(bars), bars.low)


@at_close("the move from open to close")
def body(bars: Bars) -> Distance:
    """The close less the open; negative on a red bar."""
    return bars.close - bars.open


@at_close("the percent move from open to close")
def body_pct(bars: Bars) -> Percent:
    """The body, in percent of the open."""
    return percent(body(bars), bars.open)


@at_close("the upper wick")
def upper_wick(bars: Bars) -> Distance:
    """From the top of the body to the high."""
    return bars.high - np.maximum(bars.open, bars.close)


@at_close("the lower wick")
def lower_wick(bars: Bars) -> Distance:
    """From the low to the bottom of the body."""
    return np.minimum(bars.open, bars.close) - bars.low


@at_close("the {bar}'s midpoint")
def midpoint(bars: Bars) -> Level:
    """(high + low) / 2."""
    return (bars.high + bars.low) / 2


@at_close("the typical price")
def typical_price(bars: Bars) -> Level:
    """(high + low + close) / 3."""
    return (bars.high + bars.low + bars.close) / 3


@at_close("the close with dividends reinvested")
def total_return(scope: Scope) -> Annotated[Number, Dimension.REINVESTED]:
    """The close with dividends reinvested since the first bar: roc(total_return, 12)."""
    view = scope.view
    if view.instrument.has_shares:
        scope.note(*view.missing_dividends())
    shares = view.dividends.reinvested(view.base.day[scope.last_base_bars])
    return scope.bars.close * shares * float(view.history.scales[0])


@at_close("the {bar} closes above its open")
def green(bars: Bars) -> Condition:
    """The close is above the open."""
    return condition(bars.close > bars.open, bars.close)


@at_close("the {bar} closes below its open")
def red(bars: Bars) -> Condition:
    """The close is below the open."""
    return condition(bars.close < bars.open, bars.close)


@at_close("the body is at most {share} of the range")
def doji(scope: Scope, share: Fraction = 0.1) -> Condition:
    """The body is at most that share of the range."""
    bars = scope.bars
    return condition(np.abs(body(bars)) <= share * range_(bars) + scope.tolerance, bars.close)


@at_close("it is an inside {bar}", reads=Reads.WINDOW)
def inside_bar(bars: Bars) -> Condition:
    """A lower high and a higher low than the bar before."""
    high, low = change(bars.high), change(bars.low)
    return condition((high < 0) & (low > 0), high)


@at_close("it is an outside {bar}", reads=Reads.WINDOW)
def outside_bar(bars: Bars) -> Condition:
    """A higher high and a lower low than the bar before."""
    high, low = change(bars.high), change(bars.low)
    return condition((high > 0) & (low < 0), high)


@at_open("the {n}-{bar} change in {x}", reads=Reads.WINDOW)
def change(x: Number, n: Length = 1) -> Distance:
    """x less its value n bars ago."""
    return x - shifted(x, n)


@at_open("the {n}-{bar} percent change in {x}", reads=Reads.WINDOW)
def change_pct(x: Number, n: Length = 1) -> Percent:
    """The change, in percent of the value n bars ago."""
    return percent(change(x, n), shifted(x, n))
