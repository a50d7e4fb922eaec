"""Arithmetic, comparison and three-valued logic."""

import ast
from functools import partial

import numpy as np

from barb.expressions.kinds import condition
from barb.expressions.registry import Amount, Anything, Condition, Function, Number, unlisted
from barb.expressions.scope import Scope

_pointwise = partial(unlisted, role="pointwise")


def _arithmetic(ufunc: np.ufunc) -> Function:
    def compute(a: Number, b: Number) -> Number:
        return np.asarray(ufunc(a, b))

    return _pointwise(compute, name=ufunc.__name__)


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
    ast.FloorDiv: _pointwise(floor_divide),
    ast.Mod: _pointwise(remainder),
    ast.Pow: _pointwise(power),
    ast.USub: _pointwise(negate),
    ast.Gt: _pointwise(greater),
    ast.Lt: _pointwise(less),
    ast.GtE: _pointwise(at_least),
    ast.LtE: _pointwise(at_most),
    ast.Eq: _pointwise(equal),
    ast.NotEq: _pointwise(unequal),
    ast.In: _pointwise(among),
    ast.Not: _pointwise(not_),
    ast.And: _pointwise(and_),
    ast.Or: _pointwise(or_),
}
