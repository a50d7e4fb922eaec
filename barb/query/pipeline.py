"""Runs a query's steps: map, filter, group, aggregate, sort and limit."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from barb.errors import BarbError, FieldError, did_you_mean, in_field
from barb.expressions.compiler import compile_aggregate, compile_expression, define
from barb.expressions.evaluator import column_of, evaluate, evaluate_aggregate
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Kind, Values
from barb.expressions.needs import Needs, needs_of
from barb.expressions.nodes import Call, Node
from barb.expressions.output import group_rows, name_for, sort_key
from barb.expressions.registry import CONDITION
from barb.expressions.scope import Check, Others, Scope, never_stop, no_others
from barb.market import Market
from barb.market.market import View
from barb.market.periods import days_in_period
from barb.notes import warning
from barb.query.meanings import Meaning, meaning_of
from barb.query.outcome import QueryOutcome, RowSet
from barb.query.request import Query, QueryStep

MAX_QUERY_VALUES = 70_000_000
MAX_GROUP_VALUES = 5_000_000

_NOTHING_TO_SORT = (
    "The result is one row, so sort and limit changed nothing. To aggregate the top rows, sort by "
    "one of their columns and give a limit."
)


def run_query(
    query: Query, market: Market, check: Check = never_stop, others: Others = no_others
) -> QueryOutcome:
    steps = query.steps or [query]
    first = steps[0]
    with in_field("steps.0") if query.steps else nullcontext():
        with in_field("from"):
            timeframe = market.timeframe(first.timeframe or "daily")
        view = _needs(query).view(market, timeframe, first.session, first.period)
        view = _in_whole_rows(view)
        _check_size(steps, len(view.rows))
        scope = replace(Scope.of(view, check, others), hindsight=True)
        scope.note(*view.notes)
        outcome = _run_step(first, scope, (view.first_day, view.last_day), {})
    for place, step in enumerate(steps[1:], start=1):
        with in_field(f"steps.{place}"):
            scope = outcome.table.scope.take(outcome.table.rows)
            if calls := needs_of(_expressions(step), dict.fromkeys(scope.names, "")).other_rows:
                scope.note(
                    warning(
                        f"In step {place + 1}, {', '.join(sorted(calls))} saw only the rows kept "
                        "before it. For the true history, put that in the first step's map."
                    )
                )
            # The rows that were binned may be gone, so only this step's bins make a histogram.
            meanings = {name: replace(m, bins=None) for name, m in outcome.meanings.items()}
            outcome = _run_step(step, scope, _later_period(step, scope), meanings)
    return outcome


def _needs(query: Query) -> Needs:
    steps = query.steps or [query]
    names = {name: text for step in steps for name, text in step.map.items()}
    return needs_of((text for step in steps for text in _expressions(step)), names)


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
        yield from (text for _, text in _named(given))


def _named(given: str | list[str] | dict[str, str] | None) -> list[tuple[str, str]]:
    """Each expression of a field, with the name of its column."""
    if isinstance(given, dict):
        return list(given.items())
    named: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given or []:
        name = name_for(text[:200])
        named[f"{name}_{len(named) + 1}" if name in named else name] = text
    return list(named.items())


def _later_period(step: QueryStep, scope: Scope) -> tuple[int, int] | None:
    if step.period is None:
        return None
    with in_field("period"):
        days = days_in_period(step.period, scope.view.base.days)
    return int(days[0]), int(days[-1])


def _run_step(
    step: QueryStep, scope: Scope, period: tuple[int, int] | None, meanings: dict[str, Meaning]
) -> QueryOutcome:
    for name, text in step.map.items():
        with in_field(f"map.{name}"):
            node = define(name, text, scope)
            scope.names[name] = column_of(node, scope)
            meanings[name] = meaning_of(node.inner, meanings, name)
    outcome = _filtered(step, scope, period, meanings)
    if _ranks_rows(step):
        outcome = _cut(outcome)
        chosen_by = [
            meanings.get(n) or Meaning(inputs=frozenset([(n, 0)])) for n in outcome.sorted_by
        ]
        inputs = outcome.condition.inputs.union(*(meaning.inputs for meaning in chosen_by))
        return _aggregated(replace(outcome, source=outcome.table, condition=Meaning(inputs=inputs)))
    if step.select or step.group_by:
        outcome = _aggregated(outcome)
    if outcome.single_row and (step.sort or step.limit):
        scope.note(warning(_NOTHING_TO_SORT))
        return outcome
    return _cut(outcome)


def _ranks_rows(step: QueryStep) -> bool:
    """Figures without groups are one row, so there sort and limit choose the rows to aggregate."""
    if not (step.select and step.sort and step.limit) or step.group_by:
        return False
    first = name_for(re.sub(r"(?i) +(asc|desc) *$", "", step.sort.split(",")[0][:200]))
    return first not in dict(_named(step.select))


def _cut(outcome: QueryOutcome) -> QueryOutcome:
    step = outcome.step
    if step.sort:
        with in_field("sort"):
            outcome = _sorted(outcome, step.sort)
    return replace(outcome, table=RowSet(outcome.table.scope, outcome.table.rows[: step.limit]))


def _filtered(
    step: QueryStep, scope: Scope, period: tuple[int, int] | None, meanings: dict[str, Meaning]
) -> QueryOutcome:
    kept = inside = np.ones(scope.size, dtype=bool)
    if period:
        kept = inside = (scope.bars.day >= period[0]) & (scope.bars.day <= period[1])
    unknown, condition = 0, Meaning()
    if step.where is not None:
        with in_field("where"):
            node = compile_expression(step.where, scope, CONDITION)
            holds, condition = evaluate(node, scope), meaning_of(node, meanings)
        if unknown := int((inside & np.isnan(holds)).sum()):
            rows = f"{unknown:,} of {inside.sum():,} rows"
            scope.note(f"Left out {rows} on which the filter is unknown.")
        kept = inside & (holds == 1)
    source = RowSet(scope, np.flatnonzero(kept))
    return QueryOutcome(
        step, source, source, inside, int(inside.sum()) - unknown, meanings, condition=condition
    )


def _aggregated(outcome: QueryOutcome) -> QueryOutcome:
    step, source, scope = outcome.step, outcome.source, outcome.source.scope
    with in_field("group_by"):
        nodes = {name: compile_expression(text, scope) for name, text in _named(step.group_by)}
        keys = {name: Values(evaluate(node, scope), node.kind) for name, node in nodes.items()}
    meanings = {name: meaning_of(node, outcome.meanings) for name, node in nodes.items()}
    runs = Runs(source.rows, np.array([0, len(source)]))
    if keys:
        runs = group_rows(list(keys.values()), source.rows, scope)
        groups, width = len(runs.starts) - 1, len(keys) + len(_named(step.select or "count()"))
        if groups * width > MAX_GROUP_VALUES:
            problem = (
                f"{groups:,} groups of {width} columns pass the limit of {MAX_GROUP_VALUES:,} "
                "values. Group by bin(x, width), or shorten the period."
            )
            raise FieldError({"group_by": problem})
        if left_out := len(source) - len(runs.rows):
            scope.note(f"Left out {left_out:,} of {len(source):,} rows whose group is unknown.")
    columns = {
        n: Values(key.array[runs.rows[runs.starts[:-1]]], key.kind) for n, key in keys.items()
    }
    figures: dict[str, Node] = {}
    tallies: dict[str, Values] = {}
    named = isinstance(step.select, dict) and bool(step.select)
    for name, text in _named(step.select or "count()"):
        with in_field(f"select.{name}" if named else "select"):
            if name in keys:
                raise BarbError(f"'{name}' is already the name of a group column.")
            figures[name] = node = compile_aggregate(text, scope)
            columns[name] = Values(evaluate_aggregate(node, scope, runs), node.kind)
            label = name if named and name != text else None
            meanings[name] = meaning_of(node, outcome.meanings, label, outcome.noun)
            tallies |= _pct_tallies(name, node, scope, runs)
    columns |= {name: tally for name, tally in tallies.items() if name not in columns}
    size = len(runs.starts) - 1
    return replace(
        outcome,
        table=RowSet(scope.of_groups(columns, size), np.arange(size)),
        meanings=meanings,
        source_meanings=outcome.meanings,
        keys=list(keys),
        figures=figures,
        runs=runs,
    )


def _pct_tallies(name: str, node: Node, scope: Scope, runs: Runs) -> dict[str, Values]:
    """The count and the denominator behind a percentage."""
    if not (isinstance(node, Call) and node.function.name == "pct"):
        return {}
    holds = evaluate(node.parts[0], scope)[runs.rows]
    return {
        f"{name}_{suffix}": Values(
            np.diff(np.append(0.0, np.cumsum(held))[runs.starts]), Kind.NUMBER
        )
        for suffix, held in (("count", holds == 1), ("of", ~np.isnan(holds)))
    }


def _sorted(outcome: QueryOutcome, sort: str) -> QueryOutcome:
    table, names, keys = outcome.table, [], []
    for term in sort.split(",")[:8]:
        text, _, direction = term.strip().rpartition(" ")
        if direction.lower() not in ("asc", "desc"):
            text, direction = term, "asc"
        name = text.strip() if text.strip() in table.names else name_for(text[:200])
        if name not in table.names:
            advice = did_you_mean(name, table.names) or " Name it in map or select first."
            raise BarbError(f"The result has no column '{text.strip()}'.{advice}")
        key = sort_key(table.column(name), table.scope)
        names.append(name)
        keys.append(-key if direction.lower() == "desc" else key)
    rows = table.rows[np.lexsort(keys[::-1])]  # unknown values go last
    return replace(outcome, table=RowSet(table.scope, rows), sorted_by=names)
