"""A strategy's expressions on the signal bars, refused if they would see the future."""

from functools import lru_cache

import numpy as np

from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate, evaluate_at_open
from barb.expressions.kinds import Known, Values
from barb.expressions.nodes import Node
from barb.expressions.registry import Accepts
from barb.expressions.scope import Check, Scope, never_stop
from barb.market.bars import Floats, Ints
from barb.market.market import View


class Signals:
    """Remembers its latest results, so that the variants of a sweep share them."""

    def __init__(self, view: View, check: Check = never_stop) -> None:
        self.view = view
        self.scope = scope = Scope.of(view, check)
        self.checked = lru_cache(maxsize=256)(lambda text, wanted: _checked(text, wanted, scope))
        self.rows_where = lru_cache(maxsize=16)(lambda node: _rows_where(node, scope))
        self._levels = lru_cache(maxsize=8)(lambda node, early: _level(node, early, scope))

    def at(self, node: Node, rows: Ints, *, before_close: bool) -> Values:
        """The node on these signal bars, as known at their close or else at their open."""
        return Values(self._levels(node, before_close)[rows], node.kind)


def _checked(text: str, wanted: Accepts | None, scope: Scope) -> Node:
    node = compile_expression(text, scope, wanted)
    if node.known == Known.FUTURE:
        raise BarbError(
            f"'{node.latest_part().text}' looks into the future, which a strategy may not. "
            "Use prev(), a rolling window or during() instead."
        )
    return node


def _rows_where(node: Node, scope: Scope) -> Ints:
    return np.flatnonzero(evaluate(node, scope) == 1)


def _level(node: Node, before_close: bool, scope: Scope) -> Floats:
    return (evaluate_at_open if before_close else evaluate)(node, scope)
