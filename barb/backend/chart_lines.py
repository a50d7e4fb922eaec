"""Expressions as lines on a chart's candles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barb.contract.backend import Line
from barb.errors import BarbError
from barb.expressions.at_open import as_at_open
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import adjusted, evaluate
from barb.expressions.kinds import NUMERIC, Kind, Known, Values
from barb.expressions.nodes import Node
from barb.expressions.rolls import slope_of
from barb.expressions.scope import Others, Scope
from barb.market.bars import Floats, Ints
from barb.market.market import View

MAX_LINES = 8
_USUAL_DISTANCE = 0.35  # half the time, even a slow average lies within this share of the price
_MOST_RESTLESS = 3  # times as far as the close travels: an RSI near a $50 stock goes further


@dataclass(frozen=True, eq=False)
class Shown:
    """The candles of a chart: some of a view's rows, all at the prices of one contract."""

    view: View
    rows: range
    shift: float = 0  # what later rolls added to that contract's prices
    scale: float = 1  # or what later splits divided that share count's by

    def traded(self, prices: Floats) -> Floats:
        return Values(prices, Kind.PRICE, 1).traded(self.shift, self.scale)

    @cached_property
    def end_times(self) -> Ints:
        """When the last base bar of each candle opens."""
        return self.view.base.time[self.view.starts[self.rows.start + 1 : self.rows.stop + 1] - 1]

    def candle_at(self, time: int) -> int | None:
        """The one that holds a base bar or, if that is outside the session, the next."""
        first = self.view.base.time[self.view.starts[self.rows.start]]
        shown = first <= time <= self.end_times[-1]
        return int(self.end_times.searchsorted(time)) if shown else None

    def line(self, node: Node, scope: Scope) -> Line:
        """The scope may have other rows, of the same stored bars. One that is still forming at a
        candle's close gives what was known at its open."""
        view, values = scope.view, evaluate(node, scope)
        bars = view.base.time.searchsorted(self.end_times, "right") - 1
        rows = view.starts.searchsorted(bars, "right") - 1
        price, slope = is_price(node, values, scope), slope_of(node, scope)
        if slope is None:
            slope = price and not node.other_symbols

        def charted(node: Node, values: Floats) -> Floats:
            drawn = Values(adjusted(node, scope, values[rows], slope, rows), node.kind, slope)
            return drawn.traded(self.shift, self.scale)

        shown, forming = charted(node, values), bars < view.starts[rows + 1] - 1
        if forming.any() and node.known != Known.OPEN:
            early = as_at_open(node)
            shown = np.where(forming, charted(early, evaluate(early, scope)), shown)
        in_session = view.base.time[bars] >= self.view.rows.time[self.rows.start : self.rows.stop]
        shown = np.where(in_session, shown, np.nan)
        return Line(label=node.text, price=price, values=listed(shown))


def listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def is_price(node: Node, values: Floats, scope: Scope) -> bool:
    """The language doesn't tell an average from an oscillator, so this looks at the values."""
    known = np.isfinite(values)
    if node.kind is Kind.PRICE or node.kind not in NUMERIC or not known.any():
        return node.kind is Kind.PRICE
    values, close = values[known], ((scope.bars.close - scope.shifts) * scope.scales)[known]
    near = np.median(np.abs(values - close) - _USUAL_DISTANCE * np.abs(close)) <= 0
    calm = np.abs(np.diff(values)).sum() <= _MOST_RESTLESS * np.abs(np.diff(close)).sum()
    return bool(near and calm)


def drawn(texts: Sequence[str], shown: Shown, others: Others) -> tuple[list[Line], list[str]]:
    """The lines, and why any expression has none."""
    scope, lines = Scope.of(shown.view, others=others), []
    problems = [f"A chart draws at most {MAX_LINES} expressions."] if texts[MAX_LINES:] else []
    for text in texts[:MAX_LINES]:
        try:
            node = compile_expression(text, scope)
            if node.kind not in {*NUMERIC, Kind.CONDITION}:
                raise BarbError(f"It is {node.kind.value}, and a line needs numbers.")
            lines.append(shown.line(node, scope).model_copy(update={"label": text}))
        except BarbError as error:
            problems.append(f"Can't draw {text[:60]}: {str(error).splitlines()[0]}")
    return lines, problems
