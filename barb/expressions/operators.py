"""Arithmetic, comparison and three-valued logic."""

import ast

import numpy as np

from barb.expressions.kinds import condition
from barb.expressions.registry import Anything, Condition, Function, Number, describe
from barb.expressions.scope import Scope


def add(a: Number, b: Number) -> Number:
    return a + b


def subtract(a: Number, b: Number) -> Number:
    return a - b


def multiply(a: Number, b: Number) -> Number:
    return a * b


def divide(a: Number, b: Number) -> Number:
    return a / b


def floor_divide(a: Number, b: Number) -> Number:
    return np.floor(a / b + 1e-9)  # 0.3 // 0.1 is 3, whatever floats make of it


def remainder(a: Number, b: Number) -> Number:
    return a - b * floor_divide(a, b)


def power(a: Number, b: Number) -> Number:
    return np.where(np.isnan(a + b), np.nan, a**b)  # to floats, unknown ** 0 is 1


def negate(a: Number) -> Number:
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
    syntax: describe(compute)
    for syntax, compute in (
        (ast.Add, add),
        (ast.Sub, subtract),
        (ast.Mult, multiply),
        (ast.Div, divide),
        (ast.FloorDiv, floor_divide),
        (ast.Mod, remainder),
        (ast.Pow, power),
        (ast.USub, negate),
        (ast.Gt, greater),
        (ast.Lt, less),
        (ast.GtE, at_least),
        (ast.LtE, at_most),
        (ast.Eq, equal),
        (ast.NotEq, unequal),
        (ast.In, among),
        (ast.Not, not_),
        (ast.And, and_),
        (ast.Or, or_),
    )
}
