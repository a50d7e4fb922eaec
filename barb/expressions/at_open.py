"""Rewrites an expression to be read a bar earlier or later."""

from dataclasses import replace

import numpy as np

from barb.expressions.kinds import Known, shifted
from barb.expressions.nodes import Call, Constant, Node, Variable, Wrapper
from barb.expressions.registry import Anything, Count, Reads, unlisted
from barb.market.bars import Bars, run_starts
from barb.market.timeframes import Timeframe


def as_at_open(node: Node, named: dict[Node, Node] | None = None) -> Node:
    """The node with each part that needs the close read from the bar before.

    Operators, row-by-row calls and names are looked into; any other call is older as a whole.
    """
    named = {} if named is None else named
    if node.known == Known.OPEN:
        return node
    if isinstance(node, Wrapper):
        if node not in named:
            named[node] = Variable(node.text, node.kind, Known.OPEN, as_at_open(node.inner, named))
        return named[node]
    if node.pointwise:
        return replace(node.with_parts(lambda part: as_at_open(part, named)), known=Known.OPEN)
    span = node.resets.seconds if node.resets else 0
    return Call(node.text, node.kind, Known.OPEN, _BAR_BEFORE, (node, span))


def read_from_bar_before(node: Node) -> list[Node]:
    """The parts that `as_at_open` takes from the bar before."""
    return [part for part in node.leaves() if part.known != Known.OPEN]


def without_lag(node: Node, named: dict[Node, Node | None] | None = None) -> Node | None:
    """What the node will be on the next bar, if it reads prices only through `prev`."""
    named = {} if named is None else named
    if isinstance(node, Constant):
        return node
    if isinstance(node, Variable):
        if node not in named:
            inner = without_lag(node.inner, named)
            named[node] = inner and replace(node, inner=inner)
        return named[node]
    if not isinstance(node, Call) or node.known != Known.OPEN or not node.parts:
        return None
    if node.calls("prev"):
        [x] = node.parts
        return x if node.length == 1 else replace(node, arguments=(x, node.length - 1))
    parts = {part: lagless for part in node.parts if (lagless := without_lag(part, named))}
    if node.looks_back or len(parts) < len(set(node.parts)):
        return None
    return node.with_parts(parts.__getitem__)


def _bar_before(bars: Bars, x: Anything, span: Count) -> Anything:
    older = shifted(x, 1)
    if span:
        older[run_starts(bars.periods(Timeframe(span)))[:-1]] = np.nan
    return older


_BAR_BEFORE = unlisted(_bar_before, role="previous", reads=Reads.WINDOW)
