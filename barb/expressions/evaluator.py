"""Computes a checked expression on a scope's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Kind, first_known, first_where
from barb.expressions.nodes import (
    Call,
    ColumnRef,
    Constant,
    Node,
    Variable,
    Warm,
    outer_aggregates,
)
from barb.expressions.scope import Scope
from barb.market.bars import Floats, Ints, day_date

_ROWS_WORTH_A_NOTE = 5


def evaluate(node: Node, scope: Scope) -> Floats:
    """The value on each row."""
    if (values := scope.computed.get(node)) is not None:
        return values
    ready = 0
    match node:
        case Constant():
            values = np.broadcast_to(node.value, scope.size)
        case ColumnRef():
            column = scope.column(node.name)
            assert column
            values = column.array
        case Variable():
            values = evaluate(node.inner, scope)
        case Warm():
            values = _once_warm(node, scope)
        case Elsewhere():
            values, ready = _elsewhere(node, scope)
        case Call() if node.function.role == "aggregate":
            scope.note(f"{node.text} covers the whole history, not only the rows kept.")
            whole = Runs(np.arange(scope.size), np.array([0, scope.size]))
            values = np.broadcast_to(evaluate_aggregate(node, scope, whole)[0], scope.size)
        case _:
            assert isinstance(node, Call)
            values = _apply(node, scope, lambda part: evaluate(part, scope))
    # A branch of `if` may be unknown on purpose, to leave rows out.
    needed = node.parts[:1] if isinstance(node, Call) and node.function.name == "if" else node.parts
    scope.ready[node] = max(
        ready, first_known(values), *(first_row(part, scope) for part in needed)
    )
    if isinstance(node, Variable):
        scope.computed[node] = values
    return values


def first_row(node: Node, scope: Scope) -> int:
    """The row from which every part has had a value; the number of rows if one never has."""
    if node not in scope.ready:
        evaluate(node, scope)
    return scope.ready[node]


def evaluate_aggregate(node: Node, scope: Scope, runs: Runs, upto: Ints | None = None) -> Floats:
    """One value for each run; or, given `upto`, the running value at each of those places."""
    if isinstance(node, Constant):
        return np.full(len(runs.starts) - 1 if upto is None else len(upto), node.value)
    assert isinstance(node, Call)
    if node.function.role != "aggregate":
        return _apply(node, scope, lambda part: evaluate_aggregate(part, scope, runs, upto))
    places = runs.starts[1:] - 1 if upto is None else upto
    if len(runs.rows) == 0:
        return np.full(len(places), 0.0 if node.function.name == "count" else np.nan)
    runs = replace(runs, wanted=places)
    return _apply(node, scope, lambda part: evaluate(part, scope)[runs.rows], runs)[places]


def _apply(
    call: Call, scope: Scope, value_of: Callable[[Node], Floats], runs: Runs | None = None
) -> Floats:
    function = call.function
    supplied: list[Any] = [
        scope.bars if name == "bars" else scope if name == "scope" else runs
        for name in function.supplied
    ]

    def compute(*arguments: Any) -> Floats:
        scope.check()
        with np.errstate(all="ignore"):
            return function.compute(*supplied, *arguments)

    # The deepest first, so that few results wait in memory for the rest.
    parts = sorted(call.parts, key=lambda part: -part.depth)
    if function.folds:
        result = value_of(parts[0])
        for part in parts[1:]:
            result = compute(result, value_of(part))
    else:
        values = {part: value_of(part) for part in parts}
        result = compute(*(values[a] if isinstance(a, Node) else a for a in call.arguments))
    if call.kind is Kind.CONDITION:
        return result
    infinite = np.isinf(result)  # as after a division by zero, which is unknown
    return np.where(infinite, np.nan, result) if infinite.any() else result


def _once_warm(node: Warm, scope: Scope) -> Floats:
    values, ready = evaluate(node.inner, scope), first_row(node.inner, scope)
    left_out = ~np.isnan(values[:ready])
    if not left_out.any():
        return values
    days = scope.bars.day
    if np.sum(left_out & (days[:ready] >= scope.view.first_day)) >= _ROWS_WORTH_A_NOTE:
        until = f"before {day_date(days[ready])}" if ready < scope.size else "on any row"
        scope.note(f"A part of '{node.text}' has no value {until}, so those rows don't count.")
    return np.concatenate([np.full(ready, np.nan), values[ready:]])


def _elsewhere(node: Elsewhere, scope: Scope) -> tuple[Floats, int]:
    """The values, and the first row that reads one whose every part has had a value."""
    there, join = node.scope or scope, node.join(scope)
    if join.runs is None:
        values = np.append(evaluate(node.inner, there), np.nan)[join.places]
        ready = first_row(node.inner, there)
        return values, first_where(lambda places: places >= ready, join.places)
    values, found = np.full(scope.size, np.nan), join.places >= 0
    values[found] = evaluate_aggregate(node.inner, there, join.runs, join.places[found])
    parts = [part for call in outer_aggregates(node.inner) for part in call.parts]
    ready = max((first_row(part, there) for part in parts), default=0)
    rows_read = np.append(join.runs.rows, -1)
    return values, first_where(lambda places: rows_read[places] >= ready, join.places)
