"""Functions of values, and the operators, whose logic has three values: true, false and unknown."""

import ast
from functools import partial, reduce
from typing import Annotated

import numpy as np

from barb.expressions.kinds import Known, condition, shifted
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
    unlisted,
)
from barb.expressions.scope import Scope

basic = partial(Function, "Basic")
pointwise = partial(basic, role="pointwise")
_operator = partial(unlisted, role="pointwise")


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


def _arithmetic(ufunc: np.ufunc) -> Function:
    def compute(a: Number, b: Number) -> Number:
        return np.asarray(ufunc(a, b))

    return _operator(compute, name=ufunc.__name__)


def floor_divide(a: Number, b: Number) -> Number:
    return np.floor(a / b + 1e-9)  # 0.3 // 0.1 is 3, whatever floats make of it


def remainder(a: Number, b: Number) -> Number:
    return a - b * floor_divide(a, b)


def power(a: Number, b: Number) -> Number:
    return np.where(np.isnan(a + b), np.nan, a**b)  # to floats, unknown ** 0 is 1


def negate(a: Number) -> Amount:
    return 0 - a


def greater(scope: Scope, a: Anything, b: Anything) -> Condition:
    # In place, since fresh memory is most of the cost on millions of bars. NaN stays NaN.
    lead = a - b
    lead -= scope.tolerance
    return np.ceil(np.clip(lead, 0, 1, out=lead), out=lead)


def less(scope: Scope, a: Anything, b: Anything) -> Condition:
    return greater(scope, b, a)


def at_least(scope: Scope, a: Anything, b: Anything) -> Condition:
    return not_(less(scope, a, b))


def at_most(scope: Scope, a: Anything, b: Anything) -> Condition:
    return not_(greater(scope, a, b))


def equal(scope: Scope, a: Anything, b: Anything) -> Condition:
    apart = np.abs(a - b)
    return condition(apart <= scope.tolerance, apart)


def unequal(scope: Scope, a: Anything, b: Anything) -> Condition:
    return not_(equal(scope, a, b))


def among(scope: Scope, a: Anything, *choices: Anything) -> Condition:
    """The choices are constants."""
    ladder = np.sort([np.inf, *(choice[0] for choice in choices if len(choice))])
    nearest_above = ladder[np.searchsorted(ladder[:-1], a - scope.tolerance)]
    return condition(nearest_above <= a + scope.tolerance, a)


def not_(a: Condition) -> Condition:
    return 1 - a


def and_(a: Condition, b: Condition) -> Condition:
    both = a * b
    both[(a == 0) | (b == 0)] = 0  # false and unknown is false
    return both


def or_(a: Condition, b: Condition) -> Condition:
    return not_(and_(not_(a), not_(b)))


OPERATORS: dict[type[ast.AST], Function] = {
    ast.Add: _arithmetic(np.add),
    ast.Sub: _arithmetic(np.subtract),
    ast.Mult: _arithmetic(np.multiply),
    ast.Div: _arithmetic(np.divide),
    ast.FloorDiv: _operator(floor_divide),
    ast.Mod: _operator(remainder),
    ast.Pow: _operator(power),
    ast.USub: _operator(negate),
    ast.Gt: _operator(greater),
    ast.Lt: _operator(less),
    ast.GtE: _operator(at_least),
    ast.LtE: _operator(at_most),
    ast.Eq: _operator(equal),
    ast.NotEq: _operator(unequal),
    ast.In: _operator(among),
    ast.Not: _operator(not_),
    ast.And: _operator(and_),
    ast.Or: _operator(or_),
}
