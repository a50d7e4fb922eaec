"""Runs a query's steps: map, filter, group, aggregate, sort and limit."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import pandas as pd

from barb.errors import BarbError, FieldError, did_you_mean, in_field
from barb.expressions.compiler import compile_aggregate, compile_expression, define
from barb.expressions.english import bar_name
from barb.expressions.evaluator import column_of, evaluate
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import NUMERIC, Kind, Values
from barb.expressions.needs import needs_of
from barb.expressions.output import Cell, cells, group_rows, name_for, sort_key
from barb.expressions.registry import CONDITION
from barb.expressions.scope import Check, Others, Scope, never_stop, no_others
from barb.market.bars import COLUMNS, Ints
from barb.market.market import Market, View
from barb.market.periods import days_in_period
from barb.notes import counted, finding, warning
from barb.query.inputs import Input, Inputs, union
from barb.query.meanings import Meaning, meaning_of
from barb.query.request import Query, QueryStep
from barb.query.statistic import Statistic

MAX_QUERY_VALUES = 70_000_000
MAX_GROUP_VALUES = 5_000_000

_KEPT_ROWS_ONLY = (
    "In step {}, {} saw only the rows kept before it. For the true history, put that in the first "
    "step's map."
)
_NOTHING_TO_SORT = (
    "The result is one row, so sort and limit changed nothing. To aggregate the top rows, sort by "
    "one of their columns and give a limit."
)


Row = dict[str, Cell]


@dataclass(frozen=True, eq=False)
class RowSet:
    """Some of a scope's rows, as columns to show."""

    scope: Scope
    rows: Ints
    meanings: dict[str, Meaning]  # of the query's own columns

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Ints | list[int]) -> "RowSet":
        return replace(self, rows=self.rows[which])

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

    def meaning(self, name: str) -> Meaning:
        return self.meanings.get(name) or Meaning(name, inputs=frozenset([Input.of_column(name)]))

    def inputs(self, names: list[str]) -> Inputs:
        return union(self.meaning(name).inputs for name in names)

    def column(self, name: str) -> Values:
        if values := self.scope.column(name):
            kept = replace(values, array=values.array[self.rows])
            return Values(self.scope.traded(kept, self.rows), values.kind)
        if name == "date":
            return Values(self.scope.bars.day[self.rows].astype(np.float64), Kind.DATE)
        return Values(self.scope.bars.clock[self.rows] / 60, Kind.TIME)

    def cells(self, name: str) -> list[Cell]:
        return cells(self.column(name), self.scope, as_labels=self.scope.grouped)

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        # A column at a time, so that only one is ever held as Python objects.
        return pd.DataFrame({name: pd.Series(self.cells(name)) for name in names}, copy=False)

    def records(self, names: Sequence[str]) -> list[Row]:
        rows = zip(*map(self.cells, names), strict=True)
        return list(map(dict, map(zip, repeat(names), rows)))  # twice as fast as a comprehension

    def record(self, place: int) -> Row:
        """One row's labels."""
        return self[[place]].records(self.labels)[0]

    def stats(self, name: str) -> Row | None:
        column = self.column(name)
        known = column.array[~np.isnan(column.array)]
        if column.kind not in NUMERIC or len(known) == 0:
            return None
        least, most = cells(Values(np.array([known.min(), known.max()]), column.kind), self.scope)
        [mean] = cells(Values(np.array([(known / len(known)).sum()]), Kind.NUMBER), self.scope)
        return {"min": least, "max": most, "mean": mean}


class QueryOutcome:
    """Runs one step, and holds the rows, groups or figures that it gives."""

    def __init__(
        self, step: QueryStep, scope: Scope, days: Sequence[int], meanings: dict[str, Meaning]
    ) -> None:
        """`days` are the period's first and last, if it has one."""
        self.step, self.scope = step, scope
        # The word for one of the source's rows: day, week, bar or group.
        self.noun = "group" if scope.grouped else bar_name(scope.view.rows.size)
        self.case = "day" if self.noun == "bar" else self.noun  # one independent observation
        self.keys: list[str] = []
        self.figures: dict[str, Statistic] = {}
        self.sorted_by: list[str] = []
        self.chosen_by: Inputs = frozenset()  # what the filter reads
        for name, text in step.map.items():
            with in_field(f"map.{name}"):
                node = define(name, text, scope)
                scope.names[name] = column_of(node, scope)
                meanings[name] = meaning_of(node.inner, meanings, name)
        self.in_period = np.ones(scope.size, dtype=bool)
        if days:
            self.in_period = (scope.bars.day >= days[0]) & (scope.bars.day <= days[-1])
        self.decided = int(self.in_period.sum())  # the period's rows on which `where` is known
        self.source = RowSet(scope, self._filtered(meanings), meanings)
        self.table = self.source  # the rows, the groups, or one row of figures
        if _ranks_rows(step):
            self.source = self._sorted_and_cut()
            self.chosen_by |= self.source.inputs(self.sorted_by)
        self.runs = Runs.of_all(self.source.rows)  # each group's rows, before any sort or limit
        if step.select or step.group_by:
            self.table = self._aggregated()
        if not self.single_row:
            self.table = self._sorted_and_cut()
        elif (step.sort or step.limit) and not self.sorted_by:
            scope.note(warning(_NOTHING_TO_SORT))

    @property
    def single_row(self) -> bool:
        return bool(self.figures) and not self.keys

    @property
    def extent(self) -> str:
        """The rows kept: "31 of 497 days"."""
        if self.step.where is None:
            return counted(len(self.source), self.noun)
        return f"{len(self.source):,} of {counted(self.decided, self.noun)}"

    @property
    def lead(self) -> Statistic:
        """The figure that answers the question: the first that is more than a count of rows."""
        return min(self.figures.values(), key=lambda figure: figure.counts_rows)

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

    def _filtered(self, meanings: dict[str, Meaning]) -> Ints:
        if self.step.where is None:
            return np.flatnonzero(self.in_period)
        with in_field("where"):
            node = compile_expression(self.step.where, self.scope, CONDITION)
            holds, self.chosen_by = evaluate(node, self.scope), meaning_of(node, meanings).inputs
        if unknown := int((self.in_period & np.isnan(holds)).sum()):
            rows = f"{unknown:,} of {self.decided:,} rows"
            self.scope.note(f"Left out {rows} on which the filter is unknown.")
            self.decided -= unknown
        return np.flatnonzero(self.in_period & (holds == 1))

    def _aggregated(self) -> RowSet:
        scope, select = self.scope, self.step.select or "count()"
        columns, meanings = self._grouped(len(_named(select)))
        tallies: dict[str, Values] = {}
        for name, text in _named(select).items():
            with in_field(f"select.{name}" if isinstance(select, dict) else "select"):
                if name in self.keys:
                    raise BarbError(f"'{name}' is already the name of a group column.")
                node = compile_aggregate(text, scope)
                label = name if isinstance(select, dict) and name != text else None
                meanings[name] = meaning_of(node, self.source.meanings, label, self.noun)
                self.figures[name] = Statistic(name, node, meanings[name], scope)
                columns[name] = self.figures[name].values(self.runs)
                if node.calls("sum") and meanings[name].move and meanings[name].unit == "%":
                    scope.note(finding(f"{text} adds the percents up, and does not compound them."))
                if node.calls("pct"):  # the count and the denominator behind it
                    holds = evaluate(node.parts[0], scope)[self.runs.rows]
                    for suffix, held in (("count", holds == 1), ("of", ~np.isnan(holds))):
                        tally = np.diff(np.append(0.0, np.cumsum(held))[self.runs.starts])
                        tallies[f"{name}_{suffix}"] = Values(tally, Kind.NUMBER)
        columns |= {name: tally for name, tally in tallies.items() if name not in columns}
        size = len(self.runs.starts) - 1
        return RowSet(scope.of_groups(columns, size), np.arange(size), meanings)

    def _grouped(self, figures: int) -> tuple[dict[str, Values], dict[str, Meaning]]:
        """Splits the source into runs, and gives each key's column and meaning."""
        scope, source, texts = self.scope, self.source, _named(self.step.group_by)
        if not texts:
            return {}, {}
        with in_field("group_by"):
            nodes = {name: compile_expression(text, scope) for name, text in texts.items()}
            keys = {name: Values(evaluate(node, scope), node.kind) for name, node in nodes.items()}
        self.keys, self.runs = list(keys), group_rows(list(keys.values()), source.rows, scope)
        heads, width = self.runs.rows[self.runs.starts[:-1]], len(keys) + figures
        if len(heads) * width > MAX_GROUP_VALUES:
            problem = (
                f"{len(heads):,} groups of {width} columns pass the limit of {MAX_GROUP_VALUES:,} "
                "values. Group by bin(x, width), or shorten the period."
            )
            raise FieldError({"group_by": problem})
        if left_out := len(source) - len(self.runs.rows):
            scope.note(f"Left out {left_out:,} of {len(source):,} rows whose group is unknown.")
        columns = {name: Values(key.array[heads], key.kind) for name, key in keys.items()}
        return columns, {name: meaning_of(node, source.meanings) for name, node in nodes.items()}

    def _sorted_and_cut(self) -> RowSet:
        table, keys = self.table, []
        for text, descending in _sort_terms(self.step):
            name = text if text in table.names else name_for(text)
            if name not in table.names:
                advice = did_you_mean(name, table.names) or " Name it in map or select first."
                raise FieldError({"sort": f"The result has no column '{text}'.{advice}"})
            key = sort_key(table.column(name), table.scope)
            self.sorted_by.append(name)
            keys.append(-key if descending else key)
        if not keys:
            return table[: self.step.limit]
        order = np.lexsort(keys[::-1])[: self.step.limit]  # unknown values go last
        unknown = np.isnan(keys[0][order])
        if self.step.limit and unknown.any():  # they are neither the highest nor the lowest
            rows = f"{np.isnan(keys[0]).sum():,} of {len(table):,} rows"
            self.scope.note(finding(f"Left out {rows} on which {self.sorted_by[0]} is unknown."))
            order = order[~unknown]
        return table[order]


def run_query(
    query: Query, market: Market, check: Check = never_stop, others: Others = no_others
) -> QueryOutcome:
    first, *later = steps = query.steps or [query]
    names = {name: text for step in steps for name, text in step.map.items()}
    with in_field("steps.0") if query.steps else nullcontext():
        with in_field("from"):
            timeframe = market.timeframe(first.timeframe or "daily")
        needs = needs_of((text for step in steps for text in _expressions(step)), names)
        view = _in_whole_rows(needs.view(market, timeframe, first.session, first.period))
        _check_size(steps, len(view.rows))
        scope = Scope.of(view, check, others, hindsight=True)
        scope.note(*view.notes)
        outcome = QueryOutcome(first, scope, [view.first_day, view.last_day], {})
    for place, step in enumerate(later, start=1):
        scope, days = outcome.table.scope.take(outcome.table.rows), []
        if calls := needs_of(_expressions(step), dict.fromkeys(scope.names, "")).other_rows:
            scope.note(warning(_KEPT_ROWS_ONLY.format(place + 1, ", ".join(sorted(calls)))))
        # The rows that were binned may be gone, so only this step's bins make a histogram.
        meanings = {name: replace(m, bins=None) for name, m in outcome.table.meanings.items()}
        with in_field(f"steps.{place}"):
            if step.period is not None:
                with in_field("period"):
                    days = days_in_period(step.period, view.base.days).tolist()
            outcome = QueryOutcome(step, scope, days, meanings)
    return outcome


def _check_size(steps: list[QueryStep], rows: int) -> None:
    """Refuses before any work. A later step copies the columns that it is handed."""
    columns = sum(len(step.map) + len(_named(step.group_by)) for step in steps)
    most = MAX_QUERY_VALUES // rows // min(2, len(steps))
    if columns > most:
        problem = (
            f"A query may hold {MAX_QUERY_VALUES:,} values, half that with steps: on these "
            f"{rows:,} rows, {most} columns in map and group_by, not {columns}. Use fewer, a "
            "shorter session or a longer timeframe; columns are computed before period cuts them."
        )
        raise FieldError({"map" if steps[0].map else "group_by": problem})


def _in_whole_rows(view: View) -> View:
    """A week or longer is in the period if it starts there, so the days covered may differ."""
    rows = view.rows.between(view.first_day, view.last_day)
    if rows.start == rows.stop:
        raise FieldError({"period": f"No {view.rows.size} bar starts in this period."})
    last_day = view.base.day[view.starts[rows.stop] - 1]
    return replace(view, first_day=int(view.rows.day[rows.start]), last_day=int(last_day))


def _expressions(step: QueryStep) -> Iterator[str]:
    for given in (step.map, step.where, step.group_by, step.select):
        yield from _named(given).values()


def _named(given: str | list[str] | dict[str, str] | None) -> dict[str, str]:
    """Each expression of a field, by the name of its column."""
    if isinstance(given, dict):
        return given
    named: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given or []:
        name = name_for(text)
        named[f"{name}_{len(named) + 1}" if name in named else name] = text
    return named


def _sort_terms(step: QueryStep) -> Iterator[tuple[str, bool]]:
    """Each column as it was written, and whether it descends."""
    for term in step.sort.split(",")[:8] if step.sort else ():
        text, _, direction = term.strip().rpartition(" ")
        stated = direction.lower() in ("asc", "desc")
        yield (text if stated else term).strip(), direction.lower() == "desc"


def _ranks_rows(step: QueryStep) -> bool:
    """Figures without groups are one row, so there sort and limit choose the rows to aggregate."""
    if not (step.select and step.sort and step.limit) or step.group_by:
        return False
    first, _ = next(_sort_terms(step))
    return name_for(first) not in _named(step.select)
