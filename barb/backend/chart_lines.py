"""Expressions on a chart: as lines on its candles, and as levels for the day after them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barb.contract.backend import Line
from barb.contract.cards import Mark
from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import adjusted, evaluate, slope_of
from barb.expressions.kinds import NUMERIC, Kind, Known, Values
from barb.expressions.nodes import Node, as_at_open
from barb.expressions.scope import Others, Scope
from barb.market.bars import Floats, Ints
from barb.market.market import View
from barb.market.next_bar import with_next_bar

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


def levels_for(day: int, view: View, texts: Sequence[str], others: Others) -> list[Mark]:
    """Those of the expressions that are known by the day's open; failing that, the usual ones.

    The bars are cut at that open and given one made-up bar there. What an expression is worth on
    that bar, whatever the bar's price, is a level.
    """
    chosen = _values({text: text for text in texts}, day, view, others, 1)
    if chosen:
        moved = _values({text: text for text in chosen}, day, view, others, 1.01)
        chosen = {text: value for text, value in chosen.items() if moved.get(text) == value}
    levels = chosen or _values(_usual(view, day), day, view, others, 1)
    return [Mark(label=label, value=value) for label, value in levels.items()]


def _usual(view: View, day: int) -> dict[str, str]:
    usual = {name: f"on('daily', {name})" for name in ("high", "low", "close")}
    if view.session:
        profile = {"VAH": "value_area_high", "POC": "poc", "VAL": "value_area_low"}
        usual |= {name: f"during('{view.session}', {call}(), 1)" for name, call in profile.items()}
    if view.session == "RTH" and view.base.day[-1] < day:  # the night so far, before the open
        night = {"ON high": "max(high)", "ON low": "min(low)"}
        usual |= {name: f"during('overnight', {call})" for name, call in night.items()}
    return usual


def _values(
    texts: Mapping[str, str], day: int, view: View, others: Others, price_factor: float
) -> dict[str, float]:
    if not texts:
        return {}
    clock = view.window.on(day).start if view.base.size.intraday else 0
    ahead = replace(with_next_bar(view, day, clock, price_factor), first_day=day)
    scope, values = Scope.of(ahead, others=others), {}
    for label, text in texts.items():
        with suppress(BarbError):  # as for a value area without volume
            node = compile_expression(text, scope)
            if node.known == Known.OPEN and math.isfinite(value := evaluate(node, scope)[-1]):
                values[label] = float(value)
    return values
