"""run_query: a question about the bars."""

from pydantic import Field

from barb.errors import in_field
from barb.expressions.english import English, bar_name
from barb.query import Query
from barb.query.meanings import clipped
from barb.query.pipeline import QueryOutcome, run_query
from barb.query.result import result_of
from barb.tools.base import Titled, Tool, ToolContext, ToolResult
from barb.tools.query.groups import GroupedAnswer
from barb.tools.query.rows import add_rows
from barb.tools.query.styles import capitalized
from barb.tools.query.totals import add_totals


class QueryRequest(Titled):
    query: Query = Field(description="The question, as fields applied in the order listed.")


def run(request: QueryRequest, context: ToolContext) -> ToolResult:
    with in_field("query"):
        outcome = run_query(request.query, context.market, context.check, context.others)
        rows = outcome.source if outcome.single_row else outcome.table
        result = ToolResult(
            request.title or _title(outcome),
            rules=_rules(request.query, outcome) or None,
            details=lambda: dict(result_of(request.query, outcome)),
            all_rows=lambda: rows.frame(outcome.shown_columns(rows)),
        )
        if outcome.keys:
            GroupedAnswer(outcome).add_to(result)
        else:
            (add_totals if outcome.figures else add_rows)(result, outcome)
    # The scope's notes lead, but working out the answer may have added to them.
    result.notes[:0] = [outcome.scope.view.describe(), *outcome.scope.notes]
    return result


def _title(outcome: QueryOutcome) -> str:
    labels = {name: meaning.label for name, meaning in outcome.table.meanings.items()}
    figures, keys = ([labels[name] for name in names] for names in (outcome.figures, outcome.keys))
    mapped = list(labels.values())[-1:]
    words = [", ".join(figures) or " with ".join([f"{outcome.noun}s", *mapped])]
    words += [f"by {' and '.join(keys)}"] if keys else []
    words += [f"where {outcome.step.where}"] if outcome.step.where else []
    return clipped(capitalized(" ".join(words)), 200)


def _rules(query: Query, outcome: QueryOutcome) -> list[str]:
    """What a title and a label leave out: how the rows were chosen, and what each name means."""
    rules: list[str] = []
    names: set[str] = set()
    english = English(bar_name(outcome.scope.view.rows.size), names)
    for step in query.steps or [query]:
        for name, text in step.map.items():
            rules.append(english.definition(name, text))
            names.add(name)
        rules += [f"Only where {english.condition(step.where)}."] if step.where else []
        if isinstance(step.select, dict):
            rules += [english.definition(n, text) for n, text in step.select.items() if n != text]
            names |= set(step.select)
        ignored = step is outcome.step and outcome.single_row and not outcome.sorted_by
        if step.limit and not ignored:
            rules += [f"The first {step.limit:,}{f' by {step.sort}' if step.sort else ''}."]
    return rules


TOOL = Tool(
    name="run_query",
    command="query",
    guidance=(
        "Without select it lists rows, and draws the last map column over time; with select it "
        "gives figures; with group_by it charts the first figure: two keys as a heatmap, "
        "bin(x, width) as a histogram. For odds use pct(condition). Under where, a pct or mean "
        "comes with its 95% range and the same figure on all rows, so don't ask for those apart. "
        "With select and no group_by, sort and limit choose the rows to aggregate."
    ),
    request=QueryRequest,
    bars_in=("query", "steps"),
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
