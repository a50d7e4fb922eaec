"""Compiles the forms, each to one kind of node: an expression on other rows, and a join."""

import ast
from functools import partial
from typing import TYPE_CHECKING

from barb.expressions import joins, other_bars
from barb.expressions.forms import FORMS
from barb.expressions.kinds import Known
from barb.expressions.needs import needs_in
from barb.expressions.nodes import Elsewhere, Node, outer_aggregates
from barb.expressions.pitfalls import note_pitfalls
from barb.expressions.registry import MAX_BARS_BACK, Fixed, Parameter
from barb.market.coverage import misalignment
from barb.market.timeframes import DAILY, TIMEFRAMES, WEEKLY
from barb.notes import warning

if TYPE_CHECKING:
    from barb.expressions.compiler import Compiler

_DAYS_BACK = Parameter("days_back", Fixed(0, MAX_BARS_BACK), 0, repeats=False)
_SPANS = {"day": DAILY, "week": WEEKLY, "month": TIMEFRAMES["monthly"]}


class FormCall:
    def __init__(self, compiler: "Compiler", tree: ast.Call, name: str) -> None:
        self.compiler, self.source, self.scope = compiler, compiler.source, compiler.scope
        self.tree, self.name, self.text = tree, name, compiler.source.text_of(tree)
        self.size = self.scope.bars.size
        form = FORMS[name]
        where, what, *more = compiler.bind(tree, form.parameters, 2, form.signature)
        assert where
        assert what
        self.where, self.what, self.option = where, what, next(iter(more), None)

    def node(self) -> Elsewhere:
        if self.name == "during":
            return self._in_window()
        return self._on_other_bars() if self.name in ("on", "of") else self._in_span()

    def _in_span(self) -> Elsewhere:
        name = self.compiler.quoted(self.where, "Give day, week or month")
        span = _SPANS.get(name.strip().lower())
        if span is None:
            raise self.source.error(self.where, "Give 'day', 'week' or 'month'.")
        if self.size > span or (self.size == span and self.name == "rest_of"):
            problem = f"{self.name} needs rows shorter than that; these are {self.size}."
            raise self.source.error(self.where, problem)
        inner = self.compiler.aggregate(self.what)
        note_pitfalls(inner, self.scope)
        known, join = _known_by_row(inner), partial(joins.since_start, span)
        if self.name == "rest_of":
            known, join = Known.FUTURE, partial(joins.until_end, span)
        return Elsewhere(self.text, inner.kind, known, self.name, inner, None, join, span)

    def _in_window(self) -> Elsewhere:
        scope, view, compiler = self.scope, self.scope.view, self.compiler
        if not view.base.size.intraday:
            problem = f"during needs intraday bars; these are {view.base.size}."
            raise self.source.error(self.tree, problem)
        if self.size > DAILY:
            raise self.source.error(self.tree, f"during works up to daily rows, not {self.size}.")
        name = compiler.quoted(self.where, "Give a session's name or '09:30-10:00'")
        with self.source.blaming(self.where):
            window = scope.hours.window(name)
        days_back = compiler.argument(self.option, _DAYS_BACK)
        assert isinstance(days_back, int)
        there = scope.of_base_bars(window)
        inner = compiler.moved_to(there, with_names=False).aggregate(self.what)
        note_pitfalls(inner, there)
        scope.note(*misalignment(there.bars, window))
        if days_back == 0 and window.start >= view.window.end:
            scope.note(
                warning(
                    f"{self.text} is always unknown: its window starts after the session ends. "
                    "For the day before's, give days_back=1."
                )
            )
        over = days_back > 0 or window.end <= view.window.start
        known = Known.OPEN if over else Known.CLOSE
        if _known_by_row(inner) == Known.FUTURE:
            known = Known.FUTURE
        join = partial(joins.in_window, there, window, days_back)
        span, held_for = None if days_back else DAILY, DAILY if over else None
        return Elsewhere(
            self.text, inner.kind, known, "during", inner, there, join, span, held_for, window
        )

    def _on_other_bars(self) -> Elsewhere:
        scope, compiler, form = self.scope, self.compiler, self.name
        name = compiler.quoted(self.where, "Give a timeframe" if form == "on" else "Give a symbol")
        session = compiler.quoted(self.option, "Give a session") if self.option else None
        with self.source.blaming(self.tree):
            opener = other_bars.at_timeframe if form == "on" else other_bars.of_symbol
            view = opener(scope, name, session, needs_in(self.what, scope.needs_by_name))
            there = scope.of_view(view)
        inner = compiler.moved_to(there, with_names=True).node(self.what)
        note_pitfalls(inner, there)
        if form == "of" and view.rows.size == self.size:
            join = partial(joins.same_bar, there)
            known, span, held_for = inner.known, inner.resets, None
        elif inner.known == Known.FUTURE:
            late = inner.latest_part().text
            problem = f"'{late}' looks into the future, so {form} can't time it."
            raise self.source.error(self.what, problem)
        else:
            join = partial(joins.latest_known, there, inner)
            known, span, held_for = Known.OPEN, None, view.rows.size
        if form == "of":
            other_bars.note_lacking(scope, view, join(scope).places)
        return Elsewhere(self.text, inner.kind, known, form, inner, there, join, span, held_for)


def _known_by_row(aggregate: Node) -> Known:
    """When the rows that it aggregates are known."""
    calls = outer_aggregates(aggregate)
    own = [Known.CLOSE if call.reads_bars else Known.OPEN for call in calls]
    return max(own + [part.known for call in calls for part in call.parts])
