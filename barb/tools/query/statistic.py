"""One selected figure over a set of rows: its value, what it rests on, and how to write it."""

from dataclasses import dataclass, replace

import numpy as np

from barb.contract.cards import Cell
from barb.expressions.evaluator import evaluate_aggregate
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import NUMERIC, Values
from barb.expressions.nodes import Call
from barb.expressions.output import cells
from barb.market.bars import Floats, Ints
from barb.query.intervals import has_interval, intervals_for, is_estimate
from barb.query.meanings import statistic
from barb.query.outcome import QueryOutcome
from barb.tools.query.answer import Style


@dataclass(frozen=True)
class Statistic:
    name: str
    value: Cell
    style: Style
    rows: int  # on which what it aggregates is known
    days: int
    span: tuple[float, float] | None  # its 95% range, if it was filtered and has one
    usual: float | None  # on all the period's rows, if it can be compared with them

    @property
    def number(self) -> float | None:
        return as_number(self.value)

    @property
    def may_be_luck(self) -> bool:
        assert self.span
        assert self.usual is not None
        return self.span[0] <= self.usual <= self.span[1]


def statistic_of(outcome: QueryOutcome, name: str, rows: Ints) -> Statistic:
    """The figure on these rows of the source's scope, taken as one group."""
    node, scope = outcome.figures[name], outcome.source.scope
    value = outcome.table.cells(name)[0] if outcome.single_row else _value(outcome, name, rows)
    intervals = intervals_for(node, scope, _one_run(rows), outcome.meanings[name].ahead)
    span, usual = None, None
    if outcome.step.where is not None and has_interval(node) and value is not None:
        # Rows that were chosen by the figure itself differ from the rest by construction.
        presumed = outcome.meanings[name].follows_from(outcome.condition)
        if presumed or not outcome.meanings[name].has_head_start(outcome.condition):
            usual = as_number(_value(outcome, name, np.flatnonzero(outcome.in_period)))
        if not (presumed or np.isnan(intervals.low[0])):
            span = float(intervals.low[0]), float(intervals.high[0])
    count = int(intervals.rows[0])
    figures = np.array([as_number(value), usual], dtype=np.float64)
    style = style_of(outcome, name, np.append(figures, span or ()), count)
    # A size has no sign, though its range may reach below zero.
    style = replace(style, gain=Style.exact(style.meaning, figures).gain)
    return Statistic(name, value, style, count, int(intervals.days[0]), span, usual)


def style_of(outcome: QueryOutcome, name: str, values: Floats, rows: int) -> Style:
    node, meaning = outcome.figures[name], outcome.meanings[name]
    call = statistic(node)
    if isinstance(node, Call) and node.function.name == "round":
        digits = node.arguments[1]
        assert isinstance(digits, int)
        return replace(Style.exact(meaning, values), decimals=max(0, digits))
    if call and call.function.name == "pct":
        return Style.of_share(meaning, rows)
    brief = node.kind in NUMERIC and is_estimate(node)
    return Style.brief(meaning, values) if brief else Style.exact(meaning, values)


def as_number(value: Cell) -> float | None:
    return None if value is None or isinstance(value, str | bool) else value


def _value(outcome: QueryOutcome, name: str, rows: Ints) -> Cell:
    node, scope = outcome.figures[name], outcome.source.scope
    values = Values(evaluate_aggregate(node, scope, _one_run(rows)), node.kind)
    return cells(values, scope, as_labels=True)[0]


def _one_run(rows: Ints) -> Runs:
    return Runs(rows, np.array([0, len(rows)]))
