"""Expressions that see the trade, as postfix programs for the fill loop.

The market's part of each is worked out on whole arrays. Only the remainder runs in the loop.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from barb.backtest.loop import postfix
from barb.backtest.loop.records import Op
from barb.backtest.rules import Mode
from barb.backtest.signals import Signals, Timing
from barb.errors import BarbError
from barb.expressions.evaluator import slope_of
from barb.expressions.kinds import Kind, Known
from barb.expressions.nodes import Call, Constant, Node, Wrapper
from barb.market.bars import Floats
from barb.records import Records, blank

MAX_OPERANDS = 32


def split(condition: Node) -> tuple[Node, Node]:
    """A condition as `a and b`, where only `b` reads the account. It is seldom worked out then."""
    always = Constant("true", Kind.CONDITION, Known.OPEN, 1.0)
    if not condition.reads_own:
        return condition, always
    parts = condition.walk(into=lambda part: part.plain.calls("and"))
    clauses = [part for part in parts if not part.plain.calls("and")]

    def both(a: Node, b: Node) -> Node:
        joiner = condition.plain
        assert isinstance(joiner, Call)
        return replace(joiner, known=max(a.known, b.known), arguments=(a, b))

    market = [clause for clause in clauses if not clause.reads_own]
    return reduce(both, market or [always]), reduce(both, (c for c in clauses if c.reads_own))


class Programs:
    """Those of one plan, which share their operands."""

    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self._ops: list[tuple[int, int, float]] = []
        self._operands: dict[tuple[Node, Timing], tuple[int, Floats, float]] = {}
        self._modes: dict[tuple[Node, Mode], frozenset[str]] = {}

    def add(self, node: Node, mode: Mode, entry: Timing, fill: Timing) -> int:
        """Returns where it starts. `fill` is when a condition's order fills."""
        self._start, self._entry, self._fill = len(self._ops), entry, fill
        self._is_level = mode == "level"
        self._emit(node, mode)
        self._ops.append((postfix.RETURN, 0, 0))
        return self._start

    @property
    def ops(self) -> Records[Op]:
        ops = blank(Op, len(self._ops))
        if self._ops:
            ops["code"], ops["operand"], ops["value"] = zip(*self._ops, strict=True)
        return ops

    @property
    def operands(self) -> Floats:
        rows = [values for _, values, _ in self._operands.values()]
        # One row, which is the usual case, needs no copy.
        table = np.ascontiguousarray(rows[0])[None] if len(rows) == 1 else np.array(rows, ndmin=2)
        table.flags.writeable = False  # as a column of the bars is, or the loop would compile twice
        return table

    @property
    def operand_nodes(self) -> list[Node]:
        return [node for node, _ in self._operands]

    def _inner_mode(self, node: Node, mode: Mode) -> Mode:
        if node.calls("at_entry"):
            return "frozen"
        return "followed" if mode == "level" and (node.calls("follow") or node.is_line) else mode

    def _modes_in(self, node: Node, mode: Mode) -> frozenset[str]:
        """Of its leaves: "own" for a value of the trade or the account."""
        if (node, mode) not in self._modes:
            inner = self._inner_mode(node, mode)
            if node.pointwise:
                found = frozenset().union(*(self._modes_in(part, inner) for part in node.parts))
            elif isinstance(node, Constant):
                found = frozenset()
            else:
                found = frozenset(["own" if node.reads_own else inner.replace("level", "frozen")])
            self._modes[node, mode] = found
        return self._modes[node, mode]

    def _emit(self, node: Node, mode: Mode) -> None:
        if len(self._ops) - self._start >= postfix.MAX_OPS:
            raise BarbError(
                f"What reads the trade may have {postfix.MAX_OPS} operations. Simplify it."
            )
        modes = self._modes_in(node, mode)
        if isinstance(node, Constant):
            self._constant(node.value)
        elif len(modes) <= 1 and "own" not in modes:
            self._operand(node, next(iter(modes), "frozen"))
        elif isinstance(node, Wrapper) or node.calls("follow", "at_entry"):
            self._emit(node.parts[0], self._inner_mode(node, mode))
        else:
            assert isinstance(node, Call)
            (self._own if node.calls(*postfix.OWN_VALUES) else self._call)(node, mode)

    def _constant(self, value: float) -> None:
        self._ops.append((postfix.CONSTANT, 0, value))

    def _operation(self, name: str) -> None:
        self._ops.append((postfix.AT_OPEN + 1 + postfix.OPERATIONS.index(name), 0, 0))

    def _own(self, node: Call, mode: Mode) -> None:
        name = node.function.name
        if mode == "frozen" and name == "bars_held":
            self._constant(1)
        else:
            name = "first_fill" if mode == "frozen" and node.kind is Kind.PRICE else name
            # A level counts the bar in which it works, and a condition the bar that it reads.
            self._ops.append((postfix.OWN, postfix.OWN_VALUES.index(name), self._is_level))

    def _call(self, call: Call, mode: Mode) -> None:
        name, (first, *rest) = call.function.name, call.parts
        self._emit(first, mode)
        if name == "among":
            for place, choice in enumerate(rest):
                for part in (first, choice) if place else (choice,):
                    self._emit(part, mode)
                for each in ("equal", "or") if place else ("equal",):
                    self._operation(each)
        elif name in ("round", "bin"):
            width = call.arguments[1]
            assert isinstance(width, int | float)
            for each in ("round",) if name == "round" else ("floor_divide", "multiply"):
                self._constant(width)
                self._operation(each)
        elif name in postfix.OPERATIONS:
            for part in rest:
                self._emit(part, mode)
            for _ in range(len(rest) if call.function.folds else 1):
                self._operation(name)
        else:
            raise BarbError(f"{name}() can't take a value of the trade or the account.")

    def _operand(self, node: Node, mode: str) -> None:
        code, fill = postfix.AT_ROW, self._fill
        if mode == "frozen":
            code, fill = postfix.AT_SIGNAL, self._entry
        elif mode == "followed":
            # What a bar's open already knows needs no waiting for its close.
            code, fill = (postfix.AT_OPEN, "open") if node.known == Known.OPEN else (code, "close")
        if (node, fill) not in self._operands:
            if len(self._operands) == MAX_OPERANDS:
                why = f"Beside the trade, a request may read {MAX_OPERANDS} market values."
                raise BarbError(why)
            self._operands[node, fill] = len(self._operands), *self._back_adjusted(node, fill)
        place, _, slope = self._operands[node, fill]
        self._ops.append((code, place, slope))

    def _back_adjusted(self, node: Node, fill: Timing) -> tuple[Floats, float]:
        """So that a price read before a roll or a split can be used after it."""
        signals, every = self._signals, slice(None)
        values = signals.at(node, every, fill)
        if not signals.scope.adjusted or node.kind is Kind.CONDITION:
            return values, 0
        if (slope := slope_of(node, signals.scope)) is None:  # as for `0.99 * vwap * close / open`
            closes = (signals.view.rows.close - signals.scope.shifts) * signals.scope.scales
            slope = float(np.sum(np.abs(values - closes) < np.abs(closes) / 3) > len(values) / 2)
        return signals.adjusted(node, values, slope, every, fill), slope
