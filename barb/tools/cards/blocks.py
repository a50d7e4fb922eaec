"""The tables and charts that several cards draw, and how many rows they may have."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarChart, Mark, Measure, Row, Series, Table
from barb.market.bars import Floats

MAX_CARD_ROWS = 10_000
MAX_CHARTED = 500  # bars of a bar chart
MAX_TOLD = 50  # rows or groups that the model sees in full
DRAWDOWN = Series(key="drawdown", label="Drawdown", style="area", color="red")


def records(frame: pd.DataFrame) -> list[Row]:
    """Rows for JSON: null for NaN, and "inf" for infinity."""
    names, cells = list(map(str, frame.columns)), frame.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, map(strict, row), strict=True)) for row in cells.tolist()]


def strict(value: Any) -> Any:
    return "inf" if value == math.inf else value


def table(columns: Sequence[str], rows: list[Row], title: str | None = None) -> Table:
    # Checking thousands of rows of our own making would take longer than computing them.
    return Table.model_construct(columns=list(columns), rows=rows, title=title)


def measured(columns: Mapping[str, Measure | str]) -> dict[str, Measure]:
    """Text stands for a measure that is only a label."""
    return {key: Measure(label=m) if isinstance(m, str) else m for key, m in columns.items()}


def listing(
    columns: Mapping[str, Measure | str], rows: list[Row], title: str, **options: Any
) -> Table:
    """A table whose every column has a measure or a label."""
    shown = {"measures": measured(columns), **options}
    return table(list(columns), rows, title).model_copy(update=shown)


def curves(
    lines: pd.DataFrame,
    series: Sequence[Series],
    measure: Callable[[str], Measure],
    title: str | None = None,
) -> AreaChart:
    """`lines` has a column for each series, and is indexed by day."""
    dates = lines.index.to_numpy().astype("datetime64[D]").astype(str)
    return AreaChart.model_construct(
        x_key="date",
        series=list(series),
        data=records(lines.assign(date=dates)[["date", *lines.columns]]),
        measures={line.key: measure(line.label) for line in series},
        title=title,
    )


def histogram(
    values: Floats, width: float, median: float, measures: dict[str, Measure], title: str
) -> BarChart:
    """`measures` are of the values, and then of their counts."""
    (edge, count), bins = measures, np.floor(values / width + 1e-9).astype(int)
    rows: list[Row] = [
        {edge: round(place * width, 9), count: int(found)}
        for place, found in enumerate(np.bincount(bins - bins.min()), start=int(bins.min()))
    ]
    return BarChart(
        category_key=edge,
        value_key=count,
        rows=rows,
        title=title,
        bin_width=width,
        mark=Mark(label="median", value=median),
        measures=measures,
    )
