"""Functions of values: arithmetic, choices, and the rows before and after."""

from functools import partial, reduce
from typing import Annotated

import numpy as np

from barb.expressions.kinds import Known, shifted
from barb.expressions.registry import (
    Amount,
    Anything,
    Averaged,
    Condition,
    Dimension,
    Fixed,
    Function,
    Length,
    Number,
    Ordered,
    Ratio,
    Reads,
)

basic = partial(Function, "Basic")
pointwise = partial(basic, role="pointwise")


@pointwise("the size of {x}")
def abs_(x: Number) -> Amount:
    """The size of x, without its sign."""
    return np.abs(x)


@pointwise("the logarithm of {x}")
def log(x: Number) -> Number:
    """The natural logarithm."""
    return np.log(x)


@pointwise("e to the power {x}")
def exp(x: Number) -> Number:
    """e to the power x."""
    return np.exp(x)


@pointwise("the square root of {x}")
def sqrt(x: Number) -> Number:
    """The square root."""
    return np.sqrt(x)


@pointwise("the sign of {x}")
def sign(x: Number) -> Ratio:
    """-1, 0 or 1."""
    return np.sign(x)


@pointwise("{x} rounded to {digits} decimals")
def round_(
    x: Number, digits: Annotated[int, Fixed(-12, 12)] = 0
) -> Annotated[Number, Dimension.ROUNDED]:
    """x to that many decimals, halves away from zero. -1 rounds to tens."""
    whole = np.sign(x) * np.floor(np.abs(x) * 10.0**digits + 0.5 + 1e-9)
    return np.where(whole == 0, 0, np.round(whole / 10.0**digits, max(digits, 0)))  # no minus zero


@pointwise("{x} rounded down to a multiple of {width}")
def bin_(
    x: Averaged, width: Annotated[float, Fixed(1e-9, 10**12, whole=False)]
) -> Annotated[Averaged, Dimension.ROUNDED]:
    """x rounded down to a multiple of width (minutes, for a time). Group by it for a histogram."""
    return np.floor(x / width + 1e-9) * width


@pointwise("({a} if {c}, else {b})")
def if_(c: Condition, a: Anything, b: Anything) -> Anything:
    """a where c holds, else b. They may be labels: if(gap > 0, 'up', 'down')."""
    return np.where(np.isnan(c), np.nan, np.where(c == 1, a, b))


@pointwise("(the lowest of {all})")
def least(a: Ordered, b: Ordered, *more: Ordered) -> Ordered:
    """The smallest of the values on this row."""
    return reduce(np.minimum, more, np.minimum(a, b))


@pointwise("(the highest of {all})")
def greatest(a: Ordered, b: Ordered, *more: Ordered) -> Ordered:
    """The largest of the values on this row."""
    return reduce(np.maximum, more, np.maximum(a, b))


@basic("{x} as of {n:bars} earlier", role="previous", reads=Reads.WINDOW)
def prev(x: Anything, n: Length = 1) -> Anything:
    """x as it was n bars ago."""
    return shifted(x, n)


@basic("{x} as of {n:bars} later", Known.FUTURE, reads=Reads.WINDOW)
def next_(x: Anything, n: Length = 1) -> Anything:
    """x as it will be in n bars."""
    return shifted(x, -n)
