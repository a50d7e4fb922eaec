"""Groups as a picture: a histogram for bins, a heatmap for two keys, and otherwise bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from barb.contract.cards import BarChart, Cell, Heatmap, Mark, Row
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import NUMERIC, Values
from barb.expressions.output import cells, sort_key
from barb.market.bars import Floats
from barb.notes import counted
from barb.query.meanings import Meaning, is_count
from barb.query.outcome import QueryOutcome
from barb.tools.cards.blocks import MAX_CHARTED
from barb.tools.query.answer import Style

MAX_HEATMAP_CELLS = 5_000


@dataclass(frozen=True)
class IntervalKeys:
    """The keys of the rows that hold the leading figure's range, and that mark thin groups."""

    low: str | None
    high: str | None
    thin: str | None


def picture_of(
    outcome: QueryOutcome, rows: list[Row], styles: Mapping[str, Style], interval_keys: IntervalKeys
) -> tuple[BarChart | Heatmap | None, list[str]]:
    """The picture of the leading figure, or else a note on the limit that it passed."""
    keys, table, lead = outcome.keys, outcome.table, outcome.lead
    if not rows or table.column(lead).kind not in NUMERIC:
        return None, []
    used = [*keys, lead, *filter(None, (interval_keys.low, interval_keys.high, interval_keys.thin))]
    empty: Row = dict.fromkeys(used) | {lead: 0 if is_count(outcome.figures[lead]) else None}
    whole = len(rows) == table.scope.size  # a missing group is an empty one
    picture: BarChart | Heatmap
    if len(keys) == 2 and whole:
        levels = [_levels(outcome, key, MAX_HEATMAP_CELLS) for key in keys]
        if not 0 < len(levels[0]) * len(levels[1]) <= MAX_HEATMAP_CELLS:
            return None, [f"A heatmap has at most {MAX_HEATMAP_CELLS:,} cells, so there is none."]
        grid = _filled(rows, keys, levels, empty)
        picture = Heatmap(y_key=keys[0], x_key=keys[1], value_key=lead, rows=grid)
    else:
        bins = _bin_width(outcome, keys[0]) and len(keys) == 1 and whole and not outcome.sorted_by
        edges = _levels(outcome, keys[0], MAX_CHARTED) if bins else None
        if len(table) > min(len(rows), MAX_CHARTED) or edges == []:
            return None, [f"A chart has at most {MAX_CHARTED} bars, so there is none."]
        bars = _filled(rows, keys, [edges], empty) if edges else [_named(outcome, r) for r in rows]
        picture = BarChart(
            category_key=keys[0],
            value_key=lead,
            rows=[{name: bar[name] for name in used} for bar in bars],
            low_key=interval_keys.low,
            high_key=interval_keys.high,
        )
        if edges and table.column(keys[0]).kind in NUMERIC:
            picture.bin_width = _bin_width(outcome, keys[0])
            picture.mark = Mark(label="median", value=np.median(_binned(outcome).array))
    picture.thin_key = interval_keys.thin
    picture.measures = {name: styles[name].measure for name in used}
    if isinstance(picture, BarChart) and keys[1:]:
        label = " · ".join(styles[key].label for key in keys)
        picture.measures[keys[0]] = Style(Meaning(label)).measure
    return picture, []


def group_name(outcome: QueryOutcome, row: Row) -> str:
    """A group in a sentence: "Mon", "hour 10", "gap 25 to 50 pts", "not green"."""
    return ", ".join(_key_name(outcome, key, row[key]) for key in outcome.keys)


def spread_of_bins(outcome: QueryOutcome) -> str | None:
    """A histogram in a sentence; None for other groups."""
    if outcome.keys[1:] or not _bin_width(outcome, outcome.keys[0]):
        return None
    binned, meaning = _binned(outcome), outcome.meanings[outcome.keys[0]]
    found = np.percentile(binned.array, [25, 50, 75])
    write = Style.brief(meaning, found).write
    low, median, high = map(write, cells(Values(found, binned.kind), outcome.source.scope))
    rows = counted(len(binned.array), outcome.noun)
    return f"The median {meaning.label} is {median}, and half of {rows} lie from {low} to {high}."


def _key_name(outcome: QueryOutcome, key: str, value: Cell) -> str:
    meaning = outcome.meanings[key]
    label, style = meaning.label, Style(meaning)
    if isinstance(value, bool):
        return label if value else f"not {label}"
    if value is None or isinstance(value, str):
        return str(value)
    if width := _bin_width(outcome, key):
        return f"{label} {style.span(value, value + width)}"
    return f"{label} {value}" if meaning.sign in (None, "days") else f"{label} {style.write(value)}"


def _named(outcome: QueryOutcome, row: Row) -> Row:
    """The row with a name for its bar under the first key."""
    first, *others = outcome.keys
    if others:
        return row | {first: " · ".join(_key_name(outcome, k, row[k]) for k in outcome.keys)}
    return row | {first: _level(row[first])}


def _level(value: Cell) -> Cell:
    return ("yes" if value else "no") if isinstance(value, bool) else value


def _bin_width(outcome: QueryOutcome, key: str) -> float | None:
    call = outcome.meanings[key].bins
    width = call.arguments[1] if call else None
    return width if isinstance(width, float) else None


def _binned(outcome: QueryOutcome) -> Values:
    call = outcome.meanings[outcome.keys[0]].bins
    assert call
    assert outcome.runs
    return Values(evaluate(call.parts[0], outcome.source.scope)[outcome.runs.rows], call.kind)


def _levels(outcome: QueryOutcome, key: str, most: int) -> list[Cell]:
    """A key's values in order, with the empty bins between them. None of them if too many."""
    column, scope = outcome.table.column(key), outcome.table.scope
    _, places = np.unique(sort_key(column, scope), return_index=True)
    found: Floats = column.array[places]
    if width := _bin_width(outcome, key):
        steps = np.round((found - found[0]) / width)
        if steps[-1] >= most:
            return []
        every = found[0] + width * np.arange(steps[-1] + 1)
        every[steps.astype(int)] = found
        found = every
    return cells(Values(found, column.kind), scope, as_labels=True)


def _filled(rows: list[Row], keys: list[str], levels: list[list[Cell]], empty: Row) -> list[Row]:
    """A row for every combination of the levels."""
    found = {tuple(row[key] for key in keys): row for row in rows}
    return [
        {name: found.get(place, empty)[name] for name in empty}
        | dict(zip(keys, map(_level, place), strict=True))
        for place in product(*levels)
    ]
