"""stress_backtest: is a backtest an edge or luck?"""

from dataclasses import asdict

from barb.backtest.breakdowns import by_year
from barb.backtest.chance import ChanceTest, chance_test
from barb.backtest.engine import Run
from barb.backtest.stress import Doubt, Fragility, bootstrap, fragility
from barb.contract.cards import Block, Card, Metric, MetricsGrid
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.figures import Points, gain_or_loss
from barb.tools.runs import (
    group_bars,
    groups_line,
    headline,
    metrics_json,
    tally_bars,
    trade_frame,
    years_line,
)
from barb.tools.strategies import BacktestRequest, describe, fingerprint
from barb.tools.verdicts import chance_items, chance_sentence, tried_item, tried_note


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    result = request.simulate(context)
    log, points = result.log, Points.fitting(result.log)
    chance = chance_test(result, context.report)
    doubt = bootstrap(log.pnl, lambda done, total: context.check())
    fragile = fragility(result)
    ran = frozenset([fingerprint(request.strategies, log.view)])
    tried = context.tried | ran

    findings = [chance_sentence(chance)]
    findings += [_doubt_sentence(doubt, points)] if doubt else []
    findings += (
        [_fragility_sentence(fragile, points)] if len(log) else [f"No trades: {result.why_empty}"]
    )
    blocks: list[Block] = [
        MetricsGrid(items=[*_items(result, chance, doubt, fragile), tried_item(tried)])
    ]
    lines = [f"Stress test: {headline(result.metrics, points)}"]
    if len(log):
        blocks.append(tally_bars(by_year(log), "By year"))
        lines.append(years_line(log, points))
    if request.group_by and len(log):
        blocks.append(group_bars(result.groups, request.group_by))
        lines.append(groups_line(result.groups, points, request.group_by))
    notes = [*findings, tried_note(tried), log.view.describe(), *result.notes]
    title = f"{request.title or describe(request.strategies)} · edge or luck?"
    return ToolResult(
        card=Card(title=title, blocks=blocks, notes=notes),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "shifts": chance.shifts,
            "bootstrap": doubt and asdict(doubt),
            **asdict(fragile),
            "years": [asdict(year) for year in by_year(log)],
            "variants_tried": len(tried),
            "metrics": metrics_json(result.metrics),
            "notes": notes,
        },
        all_rows=lambda: trade_frame(log),
        tried=ran,
    )


def _items(
    result: Run, chance: ChanceTest, doubt: Doubt | None, fragile: Fragility
) -> list[Metric]:
    points, metrics = Points.fitting(result.log), result.metrics
    fine = points.finer
    items = [*chance_items(chance), Metric(label="Trades", value=f"{metrics.total_trades}")]
    if metrics.total_trades:
        items += [
            gain_or_loss("Total P&L", metrics.total_pnl, points.signed),
            gain_or_loss("Without Best 3", fragile.pnl_without_best_three, points.signed),
            Metric(label="Expectancy", value=fine.signed(metrics.expectancy)),
        ]
    if doubt:
        span = f"{fine.signed(doubt.expectancy_low)} to {fine.signed(doubt.expectancy_high)}"
        items += [
            Metric(label="95% Range", value=span),
            Metric(label="Max DD", value=points.unsigned(metrics.max_drawdown)),
            Metric(label="Typical DD", value=points.unsigned(doubt.drawdown_typical)),
            Metric(label="1-in-20 DD", value=points.unsigned(doubt.drawdown_bad)),
        ]
    if fragile.breakeven_cost > 0:
        items.append(Metric(label="Breakeven Cost", value=fine.unsigned(fragile.breakeven_cost)))
    return items


def _doubt_sentence(doubt: Doubt, points: Points) -> str:
    low, high = doubt.expectancy_low, doubt.expectancy_high
    side = "all above zero" if low > 0 else "all below zero" if high < 0 else "which includes zero"
    return (
        f"Expectancy lies between {points.finer.signed(low)} and {points.finer.signed(high)} "
        f"points (95%), {side}. Over as many trades, expect a drawdown of "
        f"{points.unsigned(doubt.drawdown_typical)}, and {points.unsigned(doubt.drawdown_bad)} "
        "one time in 20."
    )


def _fragility_sentence(fragile: Fragility, points: Points) -> str:
    rest = f"Without its best 3 trades it makes {points.signed(fragile.pnl_without_best_three)}."
    if fragile.breakeven_cost <= 0:
        return f"{rest} It makes nothing even before costs."
    cost, charged = map(points.finer.unsigned, (fragile.breakeven_cost, fragile.cost_charged))
    return f"{rest} It breaks even at a cost of {cost} points a trade; {charged} was charged."


TOOL = Tool(
    name="stress_backtest",
    command="stress",
    summary="Test whether a backtest is an edge or luck.",
    guidance=(
        "Takes run_backtest's input. Gives a p-value for the entry against copies of itself "
        "shifted by whole days, bootstrap ranges for expectancy and drawdown, and how fragile the "
        "result is. Beating chance is not the same as making money after costs: weigh both."
    ),
    request=BacktestRequest,
    run=run,
    examples={
        "Is buying after three red days a real edge?": {
            "title": "Three red days",
            "strategy": {"entry": "streak(red) >= 3", "direction": "long", "exit_bars": 2},
        }
    },
)
