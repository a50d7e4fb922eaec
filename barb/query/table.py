"""Some of a scope's rows, as columns to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pandas as pd

from barb.expressions.kinds import Kind, Values
from barb.expressions.output import Cell, cells
from barb.expressions.scope import Scope
from barb.market.bars import COLUMNS, Ints

Row = dict[str, Cell]


@dataclass(frozen=True, eq=False)
class Table:
    scope: Scope
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> list[str]:
        """The columns that tell rows apart: date, time and the query's own."""
        if self.scope.grouped:
            return list(self.scope.names)
        stamps = ["date", "time"] if self.scope.view.rows.size.intraday else ["date"]
        return list(dict.fromkeys([*stamps, *self.scope.names]))

    @property
    def names(self) -> list[str]:
        return self.labels if self.scope.grouped else [*self.labels, *COLUMNS]

    def column(self, name: str) -> Values:
        if values := self.scope.column(name):
            return Values(values.array[self.rows], values.kind)
        bars = self.scope.bars
        if name == "date":
            return Values(bars.day[self.rows].astype(np.float64), Kind.DATE)
        return Values(bars.clock[self.rows] / 60, Kind.TIME)

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        # A column at a time, so that only one is ever held as Python objects.
        return pd.DataFrame({name: pd.Series(self.cells(name)) for name in names}, copy=False)

    def cells(self, name: str) -> list[Cell]:
        return cells(self.column(name), self.scope, as_labels=self.scope.grouped)

    def records(self, names: Sequence[str], which: slice | Ints = slice(None)) -> list[Row]:
        part = Table(self.scope, self.rows[which])
        rows = zip(*map(part.cells, names), strict=True)
        return list(map(dict, map(zip, repeat(names), rows)))  # twice as fast as a comprehension
