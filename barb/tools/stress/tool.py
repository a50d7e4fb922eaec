"""stress_backtest: is a backtest an edge or luck?"""

from dataclasses import asdict, replace

from barb.backtest.engine import Backtest
from barb.contract.cards import Block, MetricsGrid
from barb.ledger.breakdowns import by_year
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, texts
from barb.studies.chance import MIN_TRADES, TOO_FEW, ChanceTest, chance_test
from barb.tools.base import KEEP, Tool, ToolContext, ToolResult
from barb.tools.cards.statement import metrics_json
from barb.tools.cards.trades import group_bars, groups_line, tally_bars, trade_rows
from barb.tools.review.request import Reviewed, TradesRequest, tried_on_trades
from barb.tools.strategies import BacktestRequest, backtest
from barb.tools.stress.card import Chosen, Stressed
from barb.tools.variants import all_tried, chosen_until, tried_item, tried_note

_STEPS = 3


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    context.report(0, _STEPS)
    result = backtest(request, context)
    context.report(1, _STEPS)
    chance, chosen = _against_chance(result, context)
    context.report(2, _STEPS)
    stressed = Stressed(result.ledger, chance, chosen, context.check)
    ran = frozenset([result.fingerprint])
    return _result(request.subject, stressed, ran, all_tried(context, ran), result)


def run_on_trades(request: TradesRequest, context: ToolContext) -> ToolResult:
    reviewed = Reviewed.of(request, context)
    trading, ledger = reviewed.trading, reviewed.evidence()
    testable = ~trading.copies & trading.trades["on_bars"].to_numpy()
    count = f"{testable.sum():,} of the {counted(len(ledger), 'trade')}"
    if reviewed.selection.at_entry.hindsight:
        chance = ChanceTest(None, "they were chosen with hindsight", "can't test")
    elif reviewed.unsettled:
        chance = ChanceTest(None, "the bars can't tell if its stops were hit", "unsettled")
    elif testable.sum() < MIN_TRADES <= len(ledger):
        chance = ChanceTest(None, f"it takes bars, and they fit {count}", "can't test")
    else:
        chance = chance_test(trading.only(testable).ledger if testable.any() else ledger)
    if chance.p_value is not None and testable.sum() < len(ledger):
        partly = finding(f"The p-value is of {count}: those with bars.")
        ledger = replace(ledger, notes=[partly, *ledger.notes])
    ran, tried = frozenset([request.variant]), tried_on_trades(context, request.variant)
    return _result(reviewed.subject, Stressed(ledger, chance, None, context.check), ran, tried)


def _result(
    subject: str,
    stressed: Stressed,
    ran: frozenset[str],
    tried: frozenset[str],
    run: Backtest | None = None,
) -> ToolResult:
    """`tried` has the conversation's variants too."""
    ledger, statement, sensitivity = stressed.ledger, stressed.statement, stressed.sensitivity
    unit, years, verdict = stressed.unit, by_year(ledger), stressed.headline(len(tried))
    blocks: list[Block] = [MetricsGrid(items=[*stressed.figures(), tried_item(tried)])]
    lines = [f"Stress test: {statement.main_figures()}", f"Verdict: {verdict}"]
    if ledger:
        lines.append(statement.years_line())
        statement.add_scenarios(ToolResult("", blocks, lines=lines))
    if len(years) > 1:
        blocks.append(tally_bars(years, unit, "By year", lambda year: " closed"))
    if run and run.groups:
        heading = ", ".join(run.spec.group_keys)
        blocks.append(group_bars(run.groups, unit, heading))
        lines.append(groups_line(run.groups, unit, heading))
    notes = [*stressed.notes(), Note(ledger.description), tried_note(tried), *sensitivity.notes()]
    rules = run.rules() if run else None
    card = ToolResult(
        subject, blocks, [*notes], extent="edge or luck?", headline=verdict, rules=rules
    )
    return replace(
        card,
        lines=lines,
        details=lambda: {
            "p_value": stressed.chance.p_value,
            "chosen_until": stressed.chosen and str(day_date(stressed.chosen.until)),
            "unit": "money" if unit.in_money else "points",
            "bootstrap": stressed.estimate and asdict(stressed.estimate),
            **asdict(stressed.fragile),
            "years": [asdict(year) for year in years],
            "readings": sensitivity.scenarios_json(),
            "variants_tried": len(tried),
            "metrics": metrics_json(statement.metrics),
            "notes": texts(notes),
        },
        all_rows=lambda: trade_rows(ledger),
        tried=ran,
    )


def _against_chance(result: Backtest, context: ToolContext) -> tuple[ChanceTest, Chosen | None]:
    """On the unseen days alone, if a sweep in the conversation chose these rules."""
    view = result.view
    last_seen = chosen_until(context, result.spec, view)
    if last_seen is None:
        return chance_test(result.ledger, check=context.check), None
    if last_seen >= view.last_day:
        return ChanceTest(None, f"{TOO_FEW}, with no unseen days"), Chosen(last_seen, None)
    later = replace(view, first_day=last_seen + 1)
    unseen = backtest(result.spec.but(group_by=None), context, later).ledger
    return chance_test(unseen, check=context.check), Chosen(last_seen, unseen.equity.total)


TOOL = Tool(
    name="stress_backtest",
    command="stress",
    actions=(KEEP,),
    guidance=(
        "Gives a p-value for the timing, before costs and with the "
        "market's drift taken out; bootstrap ranges for expectancy and drawdown; and how fragile "
        "the result is. Beating chance is not the same as making money: lead with the verdict."
    ),
    request=BacktestRequest,
    run=run,
    of_trades=(TradesRequest, run_on_trades),
    examples={
        "Is buying after three red days a real edge?": {
            "title": "Three red days",
            "strategy": {"entry": "streak(red) >= 3", "direction": "long", "exit_bars": 2},
        }
    },
)
