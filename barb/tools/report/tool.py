"""run_report: a stored query, fitted to the instrument's hours. Its card is the query's own."""

import tomllib
from dataclasses import replace
from importlib.resources import files
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from barb.contract.backend import RowAction
from barb.contract.cards import Row
from barb.contract.text import map_strings
from barb.errors import BarbError, FieldError, did_you_mean
from barb.market import Market
from barb.market.bars import day_date
from barb.market.timeframes import DAILY
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import listing
from barb.tools.query import tool as query_tool

REPORTS = tomllib.loads((files(__package__) / "reports.toml").read_text(encoding="utf-8"))
QUESTIONS = {name: report["question"] for name, report in REPORTS.items()}

_LONG_DAY = 12 * 3600


class ReportRequest(Request):
    report: Annotated[str | None, Field(json_schema_extra={"enum": [*REPORTS]})] = Field(
        default=None, description="Default: list them."
    )
    period: str | None = Field(default=None, description="The days, such as 2024 or last_100.")


def run(request: ReportRequest, context: ToolContext) -> ToolResult:
    context.check()
    if request.report is None:
        return _listing()
    given = written_out(request.report, context.market)
    if period := request.period or _finished_days(context.market):
        given["query"].get("steps", [given["query"]])[0]["period"] = period
    try:
        result = query_tool.run(query_tool.QueryRequest.parse(given), context)
    except FieldError as error:  # the fields are not the trader's own, so they would only puzzle
        raise BarbError(" ".join(error.fields.values())) from None
    return replace(result, stands_for=(query_tool.TOOL.name, given))


def _finished_days(market: Market) -> str | None:
    """A day under way would count as one on which nothing more broke."""
    view = market.view(DAILY)
    return f":{day_date(view.last_day - 1)}" if view.day_unfinished else None


def written_out(name: str, market: Market) -> dict[str, Any]:
    """The report as the input of a query on this market."""
    if name not in REPORTS:
        advice = did_you_mean(name, REPORTS) or f" There are {', '.join(REPORTS)}."
        raise BarbError(f"There is no report '{name[:40]}'.{advice}")
    report, hours, symbol = REPORTS[name], market.instrument.hours, market.instrument.symbol
    day, text = hours.window(None), str(report["query"])
    if "during(" in text and not market.histories[0].bars.size.intraday:
        raise BarbError(
            f"This report reads inside the day, and {symbol} has no intraday bars. "
            "Import some, or fetch with --interval 5m."
        )
    if "{night}" in text and hours.night is None:
        raise BarbError(f"{symbol} has no overnight or premarket session.")
    if report.get("needs_a_close") and market.calendar.every_day:
        raise BarbError(f"{symbol} never closes, so it has no gaps.")
    words = {
        "day": day.name,
        "night": hours.night and hours.night.name,
        "first_half_hour": hours.span(day.start, day.start + 1800),
        "first_hour": hours.span(day.start, day.start + 3600),
        "bin": 60 if day.end - day.start > _LONG_DAY else 30,
    }
    query = map_strings(lambda each: each.format(**words), report["query"])
    return {"title": report["title"], "query": query}


def _listing() -> ToolResult:
    rows: list[Row] = [{"report": name, "question": asks} for name, asks in QUESTIONS.items()]
    return ToolResult(
        "Reports",
        [listing({"report": "Report", "question": "Question"}, rows, "reports")],
        headline="Run one by its name, as in `barb report gap-fill`.",
        lines=[f"{name}: {question}" for name, question in QUESTIONS.items()],
        details=lambda: {"reports": rows},
        all_rows=lambda: pd.DataFrame(rows),
    )


TOOL = Tool(
    name="run_report",
    command="report",
    guidance="For other sizes, windows or filters, write a query.",
    request=ReportRequest,
    run=run,
    examples={"Do gaps fill? 2024.": {"report": "gap-fill", "period": "2024"}},
    runs_bare=True,
    choices=QUESTIONS,
    row_action=RowAction(label="run", tool="run_report", columns=["report"]),
    row_input=lambda given, row: {**given, "report": row["report"]},
)
