"""How an expression depends on contract rolls and splits.

A future's bars are one back-adjusted series, but each row shows its own contract's prices: the
series less that row's shift. Most expressions are linear in the shift. `sma(close, 20)` moves
with it, a slope of 1, and `rsi(close)` doesn't, a slope of 0. They are computed once, on the whole
series. The others, such as percents, have no slope and are computed for each contract.

On bars with splits, a node's slope is the power of the row's scale that it holds: 1 for a price or
a distance, 0 for a ratio and -1 for volume. One that has none, such as `close > 100`, is computed
for each share count.
"""

from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Kind
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Wrapper
from barb.expressions.registry import Dimension
from barb.expressions.scope import Scope

# A result's slope for each unit of its source's. What is not here has none.
_FOR_ROLLS = {Dimension.LEVEL: 1, Dimension.REINVESTED: 1}
_FOR_ROLLS |= {Dimension.DISTANCE: 0, Dimension.VOLUME: 0, Dimension.INVARIANT: 0}
_FOR_SPLITS = {Dimension.LEVEL: 1, Dimension.DISTANCE: 1, Dimension.AMOUNT: 1, Dimension.VOLUME: -1}
_FOR_SPLITS |= {Dimension.PERCENT: 0, Dimension.RATIO: 0}
_FOR_SPLITS |= {Dimension.INVARIANT: 0, Dimension.REINVESTED: 0}


def slope_of(node: Node, scope: Scope) -> float | None:
    """What the node gains if every price of the scope's bars gains 1; None if that varies."""
    if node in scope.slopes:
        return scope.slopes[node]
    slope: float | None = 0
    if isinstance(node, ColumnRef):
        column = scope.column(node.name)
        slope = column.slope if column else 0
    elif isinstance(node, Wrapper):
        slope = slope_of(node.inner, scope)
    elif isinstance(node, Elsewhere):
        there = node.scope or scope
        slope = (slope_of if node.form in ("on", "of") else _aggregate_slope)(node.inner, there)
        if slope and there.view.history is not scope.view.history:
            slope = None  # it follows other rolls
    elif isinstance(node, Call) and (scope.split or not covers_history(node)):
        slope = _of_call(node, [slope_of(part, scope) for part in node.parts], scope)
        slope = (slope or 0) if covers_history(node) else slope
    scope.slopes[node] = slope
    return slope


def covers_history(node: Node) -> bool:
    """Whether it sums up all the rows. No chart shows that, so it takes each row as it traded."""
    return node.is_aggregate or node.calls("rank")


def _aggregate_slope(node: Node, scope: Scope) -> float | None:
    if not isinstance(node, Call):
        return 0
    of_part = slope_of if node.is_aggregate else _aggregate_slope
    return _of_call(node, [of_part(part, scope) for part in node.parts], scope)


def _of_call(call: Call, of_parts: list[float | None], scope: Scope) -> float | None:
    slopes = [slope for slope in of_parts if slope is not None]
    if len(slopes) < len(of_parts):
        return None
    factor = (_FOR_SPLITS if scope.split else _FOR_ROLLS).get(call.function.dimension)
    if scope.adjusted and call.reads_bars:
        return factor
    if not any(slopes):
        return 0
    match call.called, call.parts:
        case "multiply", _ if scope.split:
            return slopes[0] + slopes[1]
        case "divide", _ if scope.split:
            return slopes[0] - slopes[1]
        case "add" | "subtract", _ if scope.split:
            return slopes[0] if slopes[0] == slopes[1] else None
        case "add", _:
            return slopes[0] + slopes[1]
        case "subtract", _:
            return slopes[0] - slopes[1]
        case "negate", _ if not scope.split:
            return -slopes[0]
        case "multiply", [Constant(value=times), _] | [_, Constant(value=times)]:
            return sum(slopes) * times
        case "divide", [_, Constant(value=divisor)] if divisor:
            return slopes[0] / divisor
    shared = {s for s, p in zip(slopes, call.parts, strict=True) if p.kind is not Kind.CONDITION}
    return factor * shared.pop() if factor is not None and len(shared) == 1 else None
