"""The answer to a query that lists rows, with a line over time for what it mapped."""

from itertools import pairwise

import numpy as np

from barb.contract.cards import AreaChart, Series
from barb.expressions.kinds import ORDERED, Kind
from barb.market.bars import Floats, Ints
from barb.notes import counted
from barb.query.pipeline import QueryOutcome, RowSet
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import MAX_TOLD
from barb.tools.query.styles import (
    SHORT_LIST,
    Style,
    add_table,
    ends_in_words,
    heading,
    rows_on_card,
    share_of,
    styles_of,
    tell,
    tell_rows,
    told,
)

MAX_LINES = 4
MAX_POINTS = 2_000
_TOLD_OF_MANY = 10  # rows that Claude sees of a list too long to see whole


def add_rows(result: ToolResult, outcome: QueryOutcome) -> None:
    table, names = outcome.table, outcome.shown_columns(outcome.table)
    styles, rows = styles_of(table, names), table[: rows_on_card(table, names)].records(names)
    if drawn := _drawn(table, styles):
        result.add(_lines(table, drawn))
    result.headline = _headline(outcome, drawn)
    block = add_table(result, styles, rows, len(table), outcome.noun)
    if 0 < len(rows) <= SHORT_LIST:
        block.unfolded = True
    tell(result, _overview(outcome))
    seen = rows if len(table) <= MAX_TOLD else rows[:_TOLD_OF_MANY]
    tell_rows(result, styles, seen, len(table), outcome.noun)


def _headline(outcome: QueryOutcome, drawn: dict[str, Style]) -> str:
    table, noun = outcome.table, outcome.noun
    if not len(outcome.source):
        return f"No {noun} matches."
    if not len(table):
        return f"No {noun} has a known {table.meaning(outcome.sorted_by[0]).label} to sort by."
    if len(table) < len(outcome.source):
        part = f"{len(table):,} of {counted(len(outcome.source), noun)}"
        kinds = [table.column(name).kind for name in outcome.sorted_by]
        if len(kinds) != 1 or kinds[0] not in ORDERED:
            return f"The first {part}."
        [name], (high, low) = outcome.sorted_by, ends_in_words(kinds[0])
        end = high if str(outcome.step.sort).lower().split()[-1] == "desc" else low
        return f"The {part} with the {end} {table.meaning(name).label}."
    said = outcome.extent
    if outcome.step.where is not None:
        said += f" ({share_of(len(table), outcome.decided)})"
    if not drawn:
        return f"{said}."
    name = list(drawn)[-1]
    values = table.column(name).array
    known = values[~np.isnan(values)]
    style = Style.brief(table.meanings[name], known)
    span, last = style.span(known.min(), known.max()), style.write(known[-1])
    return f"Over {said}, {style.meaning.label} runs from {span} and ends at {last}."


def _overview(outcome: QueryOutcome) -> list[str]:
    table = outcome.table
    kept = f"the first {len(table):,} of " if len(table) < len(outcome.source) else ""
    lines = [f"Result: {kept}{outcome.extent}."]
    for name in dict.fromkeys([*table.scope.names, *outcome.sorted_by]):
        if len(table) > 1 and (stats := table.stats(name)):
            figures = ", ".join(f"{what} {told(value)}" for what, value in stats.items())
            lines.append(f"  {heading(name, table.meaning(name))}: {figures}")
    if len(table) > MAX_TOLD:
        last = table.record(-1)
        lines.append(f"  the last: {', '.join(f'{n} {told(v)}' for n, v in last.items())}")
    return lines


def _drawn(table: RowSet, styles: dict[str, Style]) -> dict[str, Style]:
    """The last mapped number, as helpers come first, and those that can share its axis."""
    if table.scope.grouped or len(table) <= SHORT_LIST or "date" in table.meanings:
        return {}
    if (np.diff(table.scope.bars.time[table.rows]) < 0).any():
        return {}
    numbers = [
        name
        for name in styles
        if name in table.meanings
        and (column := table.column(name)).kind in (Kind.NUMBER, Kind.PRICE)
        and not np.isnan(column.array).all()
    ]
    unit = table.meanings[numbers[-1]].unit if numbers else ""
    alike = [name for name in numbers if table.meanings[name].unit == unit]
    return {name: styles[name] for name in alike[-MAX_LINES if unit else -1 :]}


def _lines(table: RowSet, drawn: dict[str, Style]) -> AreaChart:
    points = table[_extremes([table.column(name).array for name in drawn])]
    data, stamps = points.records(list(drawn)), points.cells("date")
    if table.scope.view.rows.size.intraday:
        stamps = list(table.scope.bars.stamps(points.rows).strftime("%Y-%m-%d %H:%M"))
    return AreaChart(
        x_key="date",
        series=[Series(key=name, label=style.label) for name, style in drawn.items()],
        data=[{"date": stamp} | row for stamp, row in zip(stamps, data, strict=True)],
        measures={name: style.measure for name, style in drawn.items()},
    )


def _extremes(lines: list[Floats]) -> Ints:
    """Few enough rows to draw: the ends, and each line's highest and lowest in each stretch."""
    size = len(lines[0])
    if size <= MAX_POINTS:
        return np.arange(size)
    edges = np.linspace(0, size, MAX_POINTS // (2 * len(lines))).astype(int)
    places = {0, size - 1}
    for line in lines:
        for start, end in pairwise(edges):
            if not np.isnan(stretch := line[start:end]).all():
                places |= {start + np.nanargmin(stretch), start + np.nanargmax(stretch)}
    return np.array(sorted(places))
