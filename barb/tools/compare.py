"""compare_backtests: strategies side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from barb.backtest.engine import Run
from barb.backtest.trades import tidy
from barb.contract.cards import AreaChart, Block, Card, Row, Series
from barb.errors import FieldError, in_field
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.figures import Points, records, strict, table
from barb.tools.runs import group_bars, groups_line, headline, metrics_json, years_line
from barb.tools.strategies import STRATEGY_HELP, BacktestRequest, OnBars, Strategies, fingerprint
from barb.tools.verdicts import tried_note

MAX_COMPARED = 8


class Contender(Request):
    name: str = Field(min_length=1, max_length=200, description="A short name.")
    strategy: Strategies = Field(description=STRATEGY_HELP)
    session: str | None = Field(default=None, description="In place of the shared session.")
    period: str | None = Field(default=None, description="In place of the shared period.")
    timeframe: str | None = Field(default=None, description="In place of the shared timeframe.")


class CompareRequest(OnBars):
    strategies: list[Contender] = Field(
        min_length=2, max_length=MAX_COMPARED, description="The strategies to compare."
    )


def run(request: CompareRequest, context: ToolContext) -> ToolResult:
    runs, ran = _run_each(request, context)
    points = Points.fitting(*(result.log for result in runs.values()))
    totals = [result.metrics.total_pnl for result in runs.values()]
    places = {name: 1 + sum(t > r.metrics.total_pnl for t in totals) for name, r in runs.items()}
    ranked = sorted(runs, key=places.__getitem__)
    rows = [_row(places[name], name, runs[name], points) for name in ranked]
    blocks: list[Block] = [*_equity_chart(runs), table(list(rows[0]), rows, "strategies")]
    lines = [f"Comparison of {len(runs)} strategies, by P&L:"]
    for name in ranked:
        result = runs[name]
        lines.append(f"{places[name]}. {name}: {headline(result.metrics, points)}")
        lines.append(f"   {result.why_empty or years_line(result.log, points)}")
        if request.group_by and result.groups:
            blocks.append(group_bars(result.groups, f"{request.group_by}, {name}"))
            lines.append(f"   {groups_line(result.groups, points, request.group_by)}")
    notes = [*_notes(runs), tried_note(context.tried | ran)]
    title = " vs ".join(runs) if len(runs) == 2 else f"{len(runs)} strategies compared"
    return ToolResult(
        card=Card(title=request.title or title, blocks=blocks, notes=notes),
        summary="\n".join(lines),
        details=lambda: {
            "strategies": [
                {"name": name, "place": places[name], "metrics": metrics_json(result.metrics)}
                for name, result in runs.items()
            ],
            "variants_tried": len(context.tried | ran),
            "notes": notes,
        },
        all_rows=lambda: pd.DataFrame([{"name": n, **vars(runs[n].metrics)} for n in ranked]),
        tried=ran,
    )


def _run_each(
    request: CompareRequest, context: ToolContext
) -> tuple[dict[str, Run], frozenset[str]]:
    runs, ran = {}, set()
    shared = {name: getattr(request, name) for name in OnBars.model_fields}
    for place, contender in enumerate(request.strategies):
        context.report(place, len(request.strategies))
        with in_field(f"strategies.{place}"):
            if contender.name in runs:
                raise FieldError({"name": f"Two strategies are named '{contender.name}'."})
            own = {name: value for name, value in contender if value and name != "name"}
            alone = BacktestRequest(**(shared | own))
            runs[contender.name] = result = alone.simulate(context)
        ran.add(fingerprint(alone.strategies, result.log.view))
    return runs, frozenset(ran)


def _row(place: int, name: str, result: Run, points: Points) -> Row:
    metrics = result.metrics
    row: dict[str, Any] = {
        "place": place,
        "name": name,
        "trades": metrics.total_trades,
        "total_pnl": round(metrics.total_pnl, points.decimals + 2),
        "win_rate": round(metrics.win_rate, 1),
        "pf": strict(round(metrics.profit_factor, 2)),
        "max_dd": round(metrics.max_drawdown, points.decimals + 2),
        "expectancy": round(metrics.expectancy, points.decimals + 1),
        "recovery": strict(round(metrics.recovery_factor, 2)),
    }
    if metrics.total_pnl_money is not None:
        row["pnl_money"] = round(metrics.total_pnl_money, 2)
    return row


def _equity_chart(runs: Mapping[str, Run]) -> list[AreaChart]:
    """Each strategy's running total at the end of every day on which any closed a trade."""
    days = np.unique(np.concatenate([result.log.exit_day for result in runs.values()]))
    curves, series = {"date": days.astype("datetime64[D]").astype(str)}, []
    for number, (name, result) in enumerate(runs.items(), start=1):
        log, key = result.log, f"equity_{number}"
        equity = np.append(0, tidy(np.cumsum(log.pnl)))[log.exit_day.searchsorted(days, "right")]
        in_period = (days >= log.view.first_day) & (days <= log.view.last_day)
        curves[key] = np.where(in_period, equity, np.nan)
        series.append(Series(key=key, label=name))
    chart = AreaChart(x_key="date", series=series, data=records(pd.DataFrame(curves)))
    return [chart] if len(days) else []


def _notes(runs: Mapping[str, Run]) -> list[str]:
    """Each note once, with the names it applies to unless that is all of them."""
    named: dict[str, list[str]] = {}
    for name, result in runs.items():
        for note in [result.log.view.describe(), *result.notes]:
            named.setdefault(note, []).append(name)
    shared = [note for note, names in named.items() if len(names) == len(runs)]
    return shared + [f"{', '.join(names)}: {n}" for n, names in named.items() if n not in shared]


_FADE = {"entry": "gap > 50", "direction": "short", "exit_target": "prev(close)"}

TOOL = Tool(
    name="compare_backtests",
    command="compare",
    summary=f"Put 2 to {MAX_COMPARED} strategies side by side.",
    guidance="Use it for named alternatives, or for one strategy in different periods or sessions.",
    request=CompareRequest,
    run=run,
    examples={
        "Is the gap fade better with a wide stop, or flat by noon?": {
            "title": "Gap fade exits",
            "strategies": [
                {"name": "Stop 60", "strategy": {**_FADE, "stop_loss": 60}},
                {"name": "Flat by noon", "strategy": {**_FADE, "flat_at": "12:00"}},
            ],
        }
    },
)
