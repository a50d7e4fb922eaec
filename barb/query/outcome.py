"""The rows, groups or figures that a query's step gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np
import pandas as pd

from barb.errors import FieldError, did_you_mean
from barb.expressions.english import bar_name
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Kind, Values
from barb.expressions.nodes import Node
from barb.expressions.output import Cell, cells
from barb.expressions.scope import Scope
from barb.market.bars import COLUMNS, Flags, Ints
from barb.notes import counted
from barb.query.meanings import Meaning, counts_rows
from barb.query.request import QueryStep

Row = dict[str, Cell]


@dataclass(frozen=True, eq=False)
class RowSet:
    """Some of a scope's rows, as columns to show."""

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
            kept = replace(values, array=values.array[self.rows])
            return Values(self.scope.traded(kept, self.rows), values.kind)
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
        part = RowSet(self.scope, self.rows[which])
        rows = zip(*map(part.cells, names), strict=True)
        return list(map(dict, map(zip, repeat(names), rows)))  # twice as fast as a comprehension


@dataclass(frozen=True)
class QueryOutcome:
    step: QueryStep
    source: RowSet  # the rows that passed the filters
    table: RowSet  # the rows, the groups, or one row of aggregates
    in_period: Flags  # for each row of the source's scope
    decided: int  # on how many of those `where` is known
    meanings: dict[str, Meaning]  # of the table's own columns
    source_meanings: dict[str, Meaning] = field(default_factory=dict)  # if it was aggregated
    keys: list[str] = field(default_factory=list)
    figures: dict[str, Node] = field(default_factory=dict)
    runs: Runs | None = None  # each group's rows, before any sort or limit
    condition: Meaning = field(default_factory=Meaning)  # of `where`
    sorted_by: list[str] = field(default_factory=list)

    @property
    def aggregates(self) -> list[str]:
        return list(self.figures)

    @property
    def single_row(self) -> bool:
        return bool(self.figures) and not self.keys

    @property
    def noun(self) -> str:
        """The word for one of the source's rows: day, week, bar or group."""
        scope = self.source.scope
        return "group" if scope.grouped else bar_name(scope.view.rows.size)

    @property
    def case(self) -> str:
        """The word for one independent observation. The bars of a day count as one."""
        return "day" if self.noun == "bar" else self.noun

    @property
    def extent(self) -> str:
        """The rows kept: "31 of 497 days"."""
        if self.step.where is None:
            return counted(len(self.source), self.noun)
        return f"{len(self.source):,} of {counted(self.decided, self.noun)}"

    @property
    def lead(self) -> str:
        """The figure that answers the question: the first that is more than a count of rows."""
        telling = (name for name, node in self.figures.items() if not counts_rows(node))
        return next(telling, self.aggregates[0])

    def shown_columns(self, table: RowSet) -> list[str]:
        """The columns that the query asked to see of its result, or of the rows behind it."""
        asked = self.step.columns
        if asked is None or (table is self.source and self.keys):
            return table.names
        for name in asked:
            if name not in table.names:
                advice = did_you_mean(name, table.names) or f" There are {', '.join(table.names)}."
                raise FieldError({"columns": f"There is no column '{name}'.{advice}"})
        return list(dict.fromkeys(asked))
