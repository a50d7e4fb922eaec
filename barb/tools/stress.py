"""stress_backtest: is a backtest an edge or luck?"""

from dataclasses import asdict

from barb.backtest.breakdowns import by_year
from barb.backtest.chance import ChanceTest, chance_test
from barb.backtest.engine import Run
from barb.backtest.stress import Doubt, Fragility, bootstrap, fragility
from barb.contract.cards import Block, Metric, MetricsGrid
from barb.notes import finding
from barb.tools.assumptions import Priced
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.fingerprints import all_tried, fingerprint
from barb.tools.rules import rules
from barb.tools.runs import (
    bars_note,
    group_bars,
    groups_line,
    heading_of,
    main_figures,
    metrics_json,
    tally_bars,
    unit_of,
    years_line,
)
from barb.tools.strategies import BacktestRequest, describe
from barb.tools.trade_rows import trade_rows
from barb.tools.units import Unit, figure
from barb.tools.verdicts import chance_items, chance_sentence, tried_item, tried_note


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    result = request.simulate(context)
    trades, unit = len(result.ledger), unit_of(result)
    chance = chance_test(result, context.report)
    doubt = bootstrap(result.equity.swings, lambda done, total: context.check())
    fragile, years = fragility(result.equity), by_year(result.ledger)
    priced = Priced.of(result, unit, request, context)
    ran = frozenset([fingerprint(request.strategies, request, result.view)])
    tried = all_tried(context, ran)

    findings = [chance_sentence(chance)]
    findings += [_doubt_sentence(doubt, unit)] if doubt else []
    findings += [_fragility_sentence(fragile, unit) if trades else f"No trades: {result.why_empty}"]
    blocks: list[Block] = [
        MetricsGrid(items=[*_items(result, chance, doubt, fragile), tried_item(tried)])
    ]
    lines = [f"Stress test: {main_figures(result, unit)}"]
    if trades:
        blocks += [tally_bars(years, unit, "By year"), *priced.bars()]
        lines += [years_line(result, unit), *priced.line()]
    if result.groups:
        blocks.append(group_bars(result.groups, unit, heading_of(request.group_by)))
        lines.append(groups_line(result.groups, unit, heading_of(request.group_by)))
    notes = [*map(finding, findings), tried_note(tried), bars_note(result), *priced.notes()]
    subject = request.title or describe(request.strategies)
    return ToolResult(
        card=make_card(
            subject, blocks, notes, extent="edge or luck?", rules=rules(result.plan, request.map)
        ),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "shifts": chance.shifts,
            "unit": "money" if unit.in_money else "points",
            "bootstrap": doubt and asdict(doubt),
            **asdict(fragile),
            "years": [asdict(year) for year in years],
            "readings": priced.as_json(),
            "variants_tried": len(tried),
            "metrics": metrics_json(result.metrics),
            "notes": notes,
        },
        all_rows=lambda: trade_rows(result),
        tried=ran,
    )


def _items(
    result: Run, chance: ChanceTest, doubt: Doubt | None, fragile: Fragility
) -> list[Metric]:
    unit, equity, trades = unit_of(result), result.equity, len(result.ledger)
    fine = unit.finer
    items = [*chance_items(chance), figure("Trades", f"{trades}", trades, "main")]
    if trades:
        items += [
            unit.gain("Total P&L", equity.total, "main"),
            unit.gain("Without Best 3", fragile.pnl_without_best_three, "main"),
            fine.gain("Expectancy", equity.total / trades, coloured=False),
        ]
    if doubt:
        span = f"{fine.signed(doubt.expectancy_low)} to {fine.signed(doubt.expectancy_high)}"
        items += [
            figure("95% Range", span, None, unit=None if unit.in_money else "pts"),
            unit.size("Max DD", equity.marked_drawdown),
            unit.size("Typical DD", doubt.drawdown_typical),
            unit.size("1-in-20 DD", doubt.drawdown_bad),
        ]
    if fragile.breakeven_cost > 0:
        items.append(fine.size("Breakeven Cost", fragile.breakeven_cost))
    return items


def _doubt_sentence(doubt: Doubt, unit: Unit) -> str:
    low, high = doubt.expectancy_low, doubt.expectancy_high
    side = "all above zero" if low > 0 else "all below zero" if high < 0 else "which includes zero"
    return (
        f"Expectancy lies between {unit.finer.signed(low)} and "
        f"{unit.named(unit.finer.signed(high), 'points')} (95%), {side}. Over as many trades, "
        f"expect a drawdown of {unit.unsigned(doubt.drawdown_typical)}, and "
        f"{unit.unsigned(doubt.drawdown_bad)} one time in 20."
    )


def _fragility_sentence(fragile: Fragility, unit: Unit) -> str:
    rest = f"Without its best 3 trades it makes {unit.signed(fragile.pnl_without_best_three)}."
    if fragile.breakeven_cost <= 0:
        return f"{rest} It makes nothing even before costs."
    cost, charged = map(unit.finer.unsigned, (fragile.breakeven_cost, fragile.cost_charged))
    cost = unit.named(cost, "points")
    return f"{rest} It breaks even at a cost of {cost} a trade; {charged} was charged."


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
