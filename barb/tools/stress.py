"""stress_backtest: is a backtest an edge or luck?"""

from dataclasses import asdict, replace

from barb.backtest.breakdowns import by_year
from barb.backtest.chance import TOO_FEW, ChanceTest, chance_test
from barb.backtest.engine import Run, plan_for, simulate
from barb.backtest.signals import Signals
from barb.backtest.stress import bootstrap, fragility
from barb.contract.cards import Block, MetricsGrid
from barb.market.bars import day_date
from barb.tools.assumptions import Priced
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.fingerprints import all_tried, chosen_until, fingerprint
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
from barb.tools.stress_card import Chosen, Stressed
from barb.tools.trade_rows import trade_rows
from barb.tools.verdicts import tried_item, tried_note

_STEPS = 4


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    context.report(0, _STEPS)
    result = request.simulate(context)
    unit, years = unit_of(result), by_year(result.ledger)
    ran = frozenset([fingerprint(request.strategies, request, result.view)])
    tried = all_tried(context, ran)
    context.report(1, _STEPS)
    chance, chosen = _against_chance(result, request, context)
    context.report(2, _STEPS)
    doubt = bootstrap(result.equity.swings, context.check)
    context.report(3, _STEPS)
    priced, fragile = Priced.of(result, unit, request, context), fragility(result.equity)
    stressed = Stressed(priced, chance, chosen, doubt, fragile, len(tried))
    verdict = stressed.headline()

    blocks: list[Block] = [MetricsGrid(items=[*stressed.figures(), tried_item(tried)])]
    lines = [f"Stress test: {main_figures(result, unit)}", f"Verdict: {verdict}"]
    if len(result.ledger):
        blocks += priced.bars()
        lines += [years_line(result, unit), *priced.line()]
    if len(years) > 1:
        blocks.append(tally_bars(years, unit, "By year"))
    if result.groups:
        blocks.append(group_bars(result.groups, unit, heading_of(request.group_by)))
        lines.append(groups_line(result.groups, unit, heading_of(request.group_by)))
    notes = [*stressed.notes(), bars_note(result), tried_note(tried), *priced.notes()]
    subject = request.title or describe(request.strategies)
    return ToolResult(
        card=make_card(
            subject,
            blocks,
            notes,
            extent="edge or luck?",
            headline=verdict,
            rules=rules(result.plan, request.map),
        ),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "chosen_until": chosen and str(day_date(chosen.until)),
            "shifts": 0,  # released scripts may read it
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


def _against_chance(
    result: Run, request: BacktestRequest, context: ToolContext
) -> tuple[ChanceTest, Chosen | None]:
    """On the unseen days alone, if a sweep in the conversation chose these rules."""
    view = result.view
    last_seen = chosen_until(context, request.strategies, request, view)
    if last_seen is None:
        return chance_test(result), None
    if last_seen >= view.last_day:
        return ChanceTest(None, f"{TOO_FEW}, with no unseen days"), Chosen(last_seen, None)
    later = replace(view, first_day=last_seen + 1)
    signals = Signals(later, context.check, request.map, context.others)
    unseen = simulate(plan_for(signals, request.strategies, request))
    return chance_test(unseen), Chosen(last_seen, unseen.equity.total)


TOOL = Tool(
    name="stress_backtest",
    command="stress",
    summary="Test whether a backtest is an edge or luck.",
    guidance=(
        "Takes run_backtest's input. Gives a p-value for the timing, before costs and with the "
        "market's drift taken out; bootstrap ranges for expectancy and drawdown; and how fragile "
        "the result is. Beating chance is not the same as making money: lead with the verdict."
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
