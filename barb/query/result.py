"""A query's result, in one of its four shapes."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from barb.expressions.scope import others_among
from barb.market import Market
from barb.market.market import as_market
from barb.market.sessions import Sessions
from barb.notes import texts
from barb.query.pipeline import QueryOutcome, Row, RowSet, run_query
from barb.query.request import Query

MAX_TABLE_ROWS = 100_000
MAX_SOURCE_ROWS = 10_000


class QueryResult(TypedDict):
    summary: dict[str, Any]
    table: list[Row] | None
    source_rows: list[Row] | None
    source_row_count: int | None
    chart: dict[str, str] | None
    metadata: dict[str, Any]
    query: dict[str, Any]


def execute(
    query: Query | Mapping[str, Any],
    df: pd.DataFrame | Market,
    sessions: Sessions | None = None,
    *,
    others: Mapping[str, pd.DataFrame | Market] | None = None,
) -> QueryResult:
    """Run a query on a market, or on a DataFrame of bars with its sessions.

    `others` holds the bars of the symbols that `of` names.
    """
    request = query if isinstance(query, Query) else Query.parse(query)
    market = as_market(df, sessions)
    return result_of(request, run_query(request, market, others=others_among(others, market)))


def result_of(query: Query, outcome: QueryOutcome) -> QueryResult:
    view = outcome.scope.view
    warnings = texts(outcome.scope.notes)

    def capped(table: RowSet, cap: int, what: str) -> list[Row]:
        if len(table) > cap:
            warnings.append(f"Only the first {cap:,} of {len(table):,} {what} are listed.")
        return table[:cap].records(outcome.shown_columns(table))

    table = None if outcome.single_row else capped(outcome.table, MAX_TABLE_ROWS, "rows")
    source = capped(outcome.source, MAX_SOURCE_ROWS, "source rows") if outcome.step.select else None
    keys, figures = outcome.keys, list(outcome.figures)
    return QueryResult(
        summary=_aggregates_summary(outcome) if outcome.single_row else _table_summary(outcome),
        table=table,
        source_rows=source,
        source_row_count=None if source is None else len(outcome.source),
        chart={"category": keys[0], "value": figures[0]} if keys else None,
        metadata={
            "rows": len(outcome.source),
            "session": view.session,
            "from": str(view.rows.size),
            "warnings": warnings,
        },
        query=query.model_dump(by_alias=True, exclude_defaults=True),
    )


def _aggregates_summary(outcome: QueryOutcome) -> dict[str, Any]:
    row = outcome.table.record(0)
    values = {name: row.pop(name) for name in outcome.figures}
    summary: dict[str, Any] = {"type": "dict", "values": values}
    if len(values) == 1:
        summary = {"type": "scalar", "value": values[outcome.lead.name]}
    summary["rows_scanned"] = len(outcome.source)
    if shares := [name for name in values if f"{name}_of" in row and f"{name}_count" in row]:
        summary["pct"] = {n: {"count": row[f"{n}_count"], "of": row[f"{n}_of"]} for n in shares}
    return summary


def _table_summary(outcome: QueryOutcome) -> dict[str, Any]:
    table = outcome.table
    measured = list(outcome.figures or table.scope.names)
    stats = {name: table.stats(name) for name in [*measured, *outcome.sorted_by]}
    summary: dict[str, Any] = {
        "type": "grouped" if outcome.keys else "table",
        "rows": len(table),
        "columns": outcome.shown_columns(table),
        "stats": {name: found for name, found in stats.items() if found},
    }
    if len(table) > 0:
        summary["first"] = table.record(0)
    if len(table) > 1:
        summary["last"] = table.record(-1)
    if outcome.keys:
        summary["by"] = outcome.keys[0] if len(outcome.keys) == 1 else outcome.keys
        values = table.column(measured[0]).array
        for name, find in (("min_row", np.nanargmin), ("max_row", np.nanargmax)):
            summary[name] = None if np.isnan(values).all() else table.record(int(find(values)))
    return summary
