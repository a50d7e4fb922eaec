"""The answer to a query that selects figures from all the rows it keeps."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from barb.contract.cards import Cell, Metric, MetricInterval, MetricsGrid
from barb.contract.labels import with_unit
from barb.expressions.functions.aggregates import Runs
from barb.expressions.output import cells
from barb.market.bars import Ints
from barb.notes import Note, counted, finding, warning
from barb.query.inputs import decided_by, has_head_start, overlap
from barb.query.meanings import clipped
from barb.query.pipeline import QueryOutcome
from barb.query.statistic import THIN_DAYS, Statistic
from barb.tools.base import ToolResult
from barb.tools.query.styles import (
    Style,
    add_table,
    rows_on_card,
    share_of,
    styles_of,
    tell,
    told,
)


class Verdict(NamedTuple):
    """Why a figure differs from that on all rows."""

    on_card: str  # follows "a difference that"
    told: str  # for Claude


_MAY_BE_LUCK = Verdict(
    "may be luck", "The range holds the usual figure, so the difference may be luck."
)
_BEYOND_LUCK = Verdict("luck would seldom give", "The usual figure lies outside the range.")
_BY_CONSTRUCTION = Verdict("the filter itself may cause", "The filter may cause the difference.")


def same_prices(chooser: str) -> Note:
    return finding(
        f"{chooser} prices of the same time as the figure, so even random prices could give such a "
        "difference. To find an edge, measure only what comes later, as next() does."
    )


def add_totals(result: ToolResult, outcome: QueryOutcome) -> None:
    source, names = outcome.source, outcome.shown_columns(outcome.source)
    totals = {name: OverallFigure(outcome, figure) for name, figure in outcome.figures.items()}
    result.headline = totals[outcome.lead.name].headline()
    result.add(MetricsGrid(items=[total.metric() for total in totals.values()]))
    tell(result, [f"Result, from {outcome.extent}:", *(total.line() for total in totals.values())])
    if any(total.verdict is _BY_CONSTRUCTION for total in totals.values()):
        result.notes.append(same_prices("The filter reads"))
    # A short period was asked for as it is. A filter may leave fewer days than anyone meant.
    days = [total.days for total in totals.values() if total.days and total.figure.is_estimate]
    if outcome.step.where is not None and min(days, default=THIN_DAYS) < THIN_DAYS:
        said = f"This rests on only {counted(min(days), outcome.case)}, so one more could move it"
        result.notes.append(warning(f"{said} far. Widen the period or loosen the filter."))
    rows = source[: rows_on_card(source, names)].records(names)
    add_table(result, styles_of(source, names), rows, len(source), outcome.noun)


class OverallFigure:
    """A figure on all the rows that were aggregated: its value, what it rests on, and its words."""

    def __init__(self, outcome: QueryOutcome, figure: Statistic) -> None:
        self.outcome, self.figure, self.noun = outcome, figure, outcome.noun
        rows, meaning = outcome.runs.rows, figure.meaning
        self.value = self._on(rows) if outcome.keys else outcome.table.cells(figure.name)[0]
        self.number = _as_number(self.value)
        found = figure.intervals(Runs.of_all(rows))
        self.rows, self.days = int(found.rows[0]), int(found.days[0])  # on which it is known
        self.span: tuple[float, float] | None = None  # its 95% range, if it was filtered
        self.usual: float | None = None  # on all the period's rows, if it can be compared with them
        if outcome.step.where is not None and figure.has_interval and self.value is not None:
            # Rows that were chosen by the figure itself differ from the rest by construction.
            presumed = decided_by(meaning.inputs, outcome.chosen_by)
            if presumed or not has_head_start(meaning.inputs, outcome.chosen_by):
                self.usual = _as_number(self._on(np.flatnonzero(outcome.in_period)))
            if not (presumed or np.isnan(found.low[0])):
                self.span = float(found.low[0]), float(found.high[0])
        numbers = np.array([self.number, self.usual], dtype=np.float64)
        style = Style.of_figure(figure, np.append(numbers, self.span or ()), self.rows)
        # A size has no sign, though its range may reach below zero.
        self.style = replace(style, gain=Style.exact(meaning, numbers).gain)
        self.range = f" ({self.style.span(*self.span)})" if self.span else ""
        self.on_all = f"{self.style.write(self.usual)} on all {self.noun}s"

    def headline(self) -> str:
        noun, style = self.noun, self.style
        if not len(self.outcome.source):
            return f"No {noun} matches."
        if self.figure.counts_rows:
            return f"{self.outcome.extent}{self._share()}."
        if self.value is None:
            return f"{style.label} is unknown on these {noun}s."
        said = f"{style.label}: {style.write(self.value)}"
        if self.figure.is_count:
            return f"{said} {self._remark()}."
        said += f" {'of' if style.share else 'over'} {counted(self.rows, noun)}"
        if self.usual is None:
            return f"{said}{self.range}."
        if self.verdict is None or self.value == self.usual:
            return f"{said} against {self.on_all}."
        return f"{said} against {self.on_all}, a difference that {self.verdict.on_card}."

    def metric(self) -> Metric:
        style, number, span = self.style, self.number, self.span
        unit = style.meaning.sign if number is not None and style.meaning.sign != "%" else None
        return Metric(
            label=style.label,
            value=style.number(number) if unit and number is not None else style.write(self.value),
            color=("green" if number > 0 else "red") if style.gain and number else None,
            number=number,
            unit=unit,
            rank="headline" if self.figure is self.outcome.lead else "main",
            remark=self._remark() or None,
            doubt=span and MetricInterval(low=span[0], high=span[1], usual=self.usual),
        )

    def line(self) -> str:
        """For Claude."""
        figure, value = self.figure, told(self.value)
        value = value if self.number is None else with_unit(value, figure.meaning.sign)
        line = f"  {clipped(figure.name, 60)} = {value}"
        if figure.is_count:
            return f"{line} {self._remark()}".rstrip()
        if self.number is not None and self.style.share:
            line += f", which is {round(self.number * self.rows / 100):,} of {self._basis()}"
        elif self.rows < len(self.outcome.source) or (figure.is_estimate and self.noun == "bar"):
            line += f", known on {self._basis()}"
        if self.span:
            line += f"; 95% range {self.style.span(*self.span)}"
        if self.usual is not None:
            line += f"; {with_unit(told(self.usual), figure.meaning.sign)} on all {self.noun}s"
        return f"{line}. {self.verdict.told}" if self.verdict else line

    def _on(self, rows: Ints) -> Cell:
        return cells(self.figure.values(Runs.of_all(rows)), self.figure.scope, as_labels=True)[0]

    @cached_property
    def verdict(self) -> Verdict | None:
        """None if there is nothing to test, as when the filter kept nearly every row."""
        nearly_all = len(self.outcome.source) > 0.9 * self.outcome.in_period.sum()
        if self.span is None or self.usual is None or nearly_all:
            return None
        in_period = Runs.of_all(np.flatnonzero(self.outcome.in_period))
        [usual] = self.figure.exactly(in_period, np.array([self.usual]))
        if self.span[0] <= usual <= self.span[1]:
            return _MAY_BE_LUCK
        built_in = overlap(self.figure.meaning.inputs, self.outcome.chosen_by)
        return _BY_CONSTRUCTION if built_in else _BEYOND_LUCK

    def _remark(self) -> str:
        figure, outcome = self.figure, self.outcome
        if figure.counts_rows:
            return "" if outcome.step.where is None else f"of {outcome.decided:,}{self._share()}"
        if figure.is_count:
            return f"of {counted(self.rows, self.noun)}{self._share()}"
        if self.value is None or not (figure.is_estimate or self.rows < len(outcome.source)):
            return ""
        remark = f"{'of' if self.style.share else 'over'} {self._basis()}{self.range}"
        return remark if self.usual is None else f"{remark}; {self.on_all}"

    def _basis(self) -> str:
        days = f" on {counted(self.days, 'day')}" if self.noun == "bar" else ""
        return counted(self.rows, self.noun) + days

    def _share(self) -> str:
        """Of a count."""
        whole = self.rows
        if self.figure.counts_rows:
            whole = self.outcome.decided if self.outcome.step.where else 0
        return f" ({share_of(self.number or 0, whole)})" if whole else ""


def _as_number(value: Cell) -> float | None:
    return None if isinstance(value, str | bool) else value
