"""run_query: a question about the bars."""

from typing import Any

import pandas as pd
from pydantic import Field

from barb.contract.cards import BarChart, Block, Card, Cell, Metric, MetricsGrid, Row
from barb.errors import in_field
from barb.query import Query, QueryResult
from barb.query.pipeline import Outcome, run_query, shown_columns
from barb.query.result import result_of
from barb.tools.base import Titled, Tool, ToolContext, ToolResult
from barb.tools.figures import MAX_CHARTED, MAX_TOLD, table


class QueryRequest(Titled):
    query: Query = Field(description="The question, as fields applied in the order listed.")


def run(request: QueryRequest, context: ToolContext) -> ToolResult:
    with in_field("query"):
        outcome = run_query(request.query, context.market, context.check)
        result = result_of(request.query, outcome)
    notes = [outcome.source.scope.view.describe(), *result["metadata"]["warnings"]]
    for name, tally in result["summary"].get("pct", {}).items():
        notes.append(f"{name} counts {tally['count']:,} of {tally['of']:,} rows.")
    rows = outcome.source if outcome.single_row else outcome.table
    names = shown_columns(outcome, rows)
    return ToolResult(
        card=Card(
            title=request.title or _title(outcome),
            blocks=_blocks(outcome, result, names),
            notes=notes,
        ),
        summary=_summary(result),
        details=lambda: dict(result),
        all_rows=lambda: pd.DataFrame({name: rows.cells(name) for name in names}),
    )


def _title(outcome: Outcome) -> str:
    words = [", ".join(outcome.aggregates) or "Rows"]
    words += [f"by {', '.join(outcome.keys)}"] if outcome.keys else []
    words += [f"where {outcome.step.where}"] if outcome.step.where else []
    return " ".join(words)[:200]


def _blocks(outcome: Outcome, result: QueryResult, names: list[str]) -> list[Block]:
    summary = result["summary"]
    if outcome.single_row:
        values = summary.get("values") or {outcome.aggregates[0]: summary["value"]}
        shares = summary.get("pct", {})
        items = [Metric(label=name, value=_figure(v, name in shares)) for name, v in values.items()]
        return [MetricsGrid(items=items), table(names, result["source_rows"] or [])]
    listing = table(names, result["table"] or [], "groups" if outcome.keys else None)
    chart = _chart(outcome)
    return [chart, listing] if chart else [listing]


def _chart(outcome: Outcome) -> BarChart | None:
    """The first aggregate by group, if it is a number and the bars can be told apart."""
    if not outcome.keys or len(outcome.table) > MAX_CHARTED:
        return None
    category, value = outcome.keys[0], outcome.aggregates[0]
    rows = outcome.table.records(outcome.table.names)
    if any(isinstance(row[value], str | bool) for row in rows):
        return None
    if outcome.keys[1:]:
        rows = [{**row, category: " · ".join(_text(row[k]) for k in outcome.keys)} for row in rows]
    return BarChart(category_key=category, value_key=value, rows=rows)


def _figure(value: Cell, is_share: bool) -> str:
    if value is None or isinstance(value, str | bool):
        return "n/a" if value is None else _text(value)
    if is_share:  # a rare or a nearly certain event must not read as never or always
        return f"{value:.1f}%" if 1 <= value <= 99 else f"{value}%"
    return f"{value:,}"


def _summary(result: QueryResult) -> str:
    summary = result["summary"]
    if summary["type"] == "scalar":
        return f"Result: {_text(summary['value'])} (from {summary['rows_scanned']} rows)"
    if summary["type"] == "dict":
        return f"Result: {_pairs(summary['values'])}"
    if summary["type"] == "grouped":
        by = summary["by"] if isinstance(summary["by"], str) else ", ".join(summary["by"])
        lines = [f"Result: {summary['rows']} groups by {by}"]
        parts: dict[str, Any] = {"min": summary["min_row"], "max": summary["max_row"]}
        lines += [f"  {name}: {_pairs(row)}" for name, row in parts.items() if row]
    else:
        lines = [f"Result: {summary['rows']} rows"]
        ends = [(end, summary[end]) for end in ("first", "last") if end in summary]
        lines += [f"  {name}: {_pairs(row)}" for name, row in [*summary["stats"].items(), *ends]]
    if 0 < summary["rows"] <= MAX_TOLD:
        lines += ["  all:", *(f"    {_pairs(row)}" for row in result["table"] or [])]
    return "\n".join(lines)


def _pairs(row: Row) -> str:
    return ", ".join(f"{name}={_text(value)}" for name, value in row.items())


def _text(value: Cell) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


TOOL = Tool(
    name="run_query",
    command="query",
    summary="Filter, group and aggregate the bars.",
    guidance=(
        "Without select it lists rows; with select it gives figures; with group_by it charts the "
        "first figure by group. The user sees every row and you get a summary. For odds use "
        "pct(condition), which reports its count and denominator. sort and limit act on the "
        "result, so to aggregate the top rows use steps."
    ),
    request=QueryRequest,
    run=run,
    examples={
        "What is the average range by weekday in 2024?": {
            "title": "Range by weekday, 2024",
            "query": {
                "period": "2024",
                "map": {"dow": "dayofweek()"},
                "group_by": "dow",
                "select": {"mean_range": "mean(range)", "days": "count()"},
            },
        },
        "How often does a gap up of more than 20 points fill the same day?": {
            "title": "Gap fill odds",
            "query": {"where": "gap > 20", "select": {"filled": "pct(low <= prev(close))"}},
        },
        "Show the ten worst days, and what the next day did.": {
            "title": "Ten worst days",
            "query": {
                "map": {"move": "change_pct(close)", "next_day": "next(move)"},
                "sort": "move asc",
                "limit": 10,
            },
        },
        "In which hour is the day's high set?": {
            "title": "Hour of the high",
            "query": {
                "map": {"high_hour": "hour(during('RTH', time_of_max(high)))"},
                "group_by": "high_hour",
            },
        },
        "How big is the first hour's range, and how often does its high break?": {
            "title": "Initial balance",
            "query": {
                "map": {
                    "ib_high": "during('09:30-10:30', max(high))",
                    "ib_low": "during('09:30-10:30', min(low))",
                },
                "select": {"size": "mean(ib_high - ib_low)", "broke_up": "pct(high > ib_high)"},
            },
        },
        "What is the average volume on the 20 widest days?": {
            "title": "Volume on the widest days",
            "query": {
                "steps": [
                    {"map": {"width": "range"}, "sort": "width desc", "limit": 20},
                    {"select": "mean(volume)"},
                ]
            },
        },
    },
)
