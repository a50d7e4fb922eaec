"""Computes a checked expression on a scope's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Kind, Known, shifted
from barb.expressions.nodes import Call, Column, Constant, During, Node
from barb.expressions.scope import Scope
from barb.market.bars import Floats, Ints
from barb.market.market import misalignment


def evaluate(node: Node, scope: Scope) -> Floats:
    """The value on each row."""
    match node:
        case Constant():
            return np.broadcast_to(node.value, scope.size)
        case Column():
            values = scope.column(node.name)
            assert values
            return values.array
        case During():
            return _during(node, scope)
        case Call() if node.function.role == "aggregate":
            scope.note(f"{node.text} covers the whole history, not only the rows kept.")
            whole = Runs(np.arange(scope.size), np.array([0, scope.size]))
            return np.broadcast_to(evaluate_aggregate(node, scope, whole)[0], scope.size)
    assert isinstance(node, Call)
    return _apply(node, scope, lambda part: evaluate(part, scope))


def evaluate_at_open(node: Node, scope: Scope) -> Floats:
    """As `evaluate`, but each column or outermost call that needs the close is a bar older."""
    if node.known == Known.OPEN:
        return evaluate(node, scope)
    if isinstance(node, Call) and node.is_operator:
        return _apply(node, scope, lambda part: evaluate_at_open(part, scope))
    older = shifted(evaluate(node, scope), 1)
    if _describes_today(node):
        older[scope.bars.day_starts[:-1]] = np.nan
    return older


def read_from_bar_before(node: Node) -> list[Node]:
    """The parts that `evaluate_at_open` takes from the bar before."""
    if isinstance(node, Call) and node.is_operator:
        return [older for part in node.parts for older in read_from_bar_before(part)]
    return [] if node.known == Known.OPEN else [node]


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
    return _apply(node, scope, lambda part: evaluate(part, scope)[runs.rows], runs)[places]


def _apply(
    call: Call, scope: Scope, value_of: Callable[[Node], Floats], runs: Runs | None = None
) -> Floats:
    supplied: list[Any] = [
        scope.bars if name == "bars" else scope if name == "scope" else runs
        for name in call.function.supplied
    ]
    arguments = [value_of(a) if isinstance(a, Node) else a for a in call.arguments]
    scope.check()
    with np.errstate(all="ignore"):
        result = call.function.compute(*supplied, *arguments)
    if call.kind is Kind.CONDITION:
        return result
    infinite = np.isinf(result)  # as after a division by zero, which is unknown
    return np.where(infinite, np.nan, result) if infinite.any() else result


def _during(node: During, scope: Scope) -> Floats:
    inner = scope.of_base_bars(node.window)
    bars, rows = inner.bars, scope.bars
    scope.note(*misalignment(bars, node.window))
    if node.days_back == 0 and node.window.start >= scope.view.window.end:
        scope.note(f"{node.text} is always unknown: its window starts after the session ends.")
    inside = np.flatnonzero(scope.view.calendar.in_session(bars, node.window))
    days = bars.day[inside]

    counted = scope.view.calendar.days_to_count(bars, node.window)
    day_place = counted.searchsorted(rows.day) - node.days_back
    wanted_day = np.append(counted, 0)[np.maximum(day_place, 0)] if node.days_back else rows.day
    row_ends = bars.time.searchsorted(scope.view.base.time[scope.last_base_bars])
    last = np.minimum(
        days.searchsorted(wanted_day, "right"), inside.searchsorted(row_ends, "right")
    )
    found = (day_place >= 0) & (last > days.searchsorted(wanted_day))

    result = np.full(scope.size, np.nan)
    runs = Runs.of_equal(inside, days)
    result[found] = evaluate_aggregate(node.aggregate, inner, runs, last[found] - 1)
    return result


def _describes_today(node: Node) -> bool:
    if isinstance(node, During):
        return node.days_back == 0
    return isinstance(node, Call) and node.pointwise and any(map(_describes_today, node.parts))
