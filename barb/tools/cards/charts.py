"""The charts that several cards draw."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarChart, Mark, Measure, Row, Series
from barb.market.bars import Floats
from barb.tools.cards.tables import records

DRAWDOWN = Series(key="drawdown", label="Drawdown", style="area", color="red")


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
