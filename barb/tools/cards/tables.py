"""Rows and tables for cards, and how many of them there may be."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from barb.contract.cards import Measure, Row, Table

MAX_CARD_ROWS = 10_000
MAX_CHARTED = 500  # bars of a bar chart
MAX_TOLD = 50  # rows or groups that the model sees in full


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
