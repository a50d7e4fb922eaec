"""stress_backtest: is a backtest an edge or luck?"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from barb.backtest.engine import Backtest
from barb.contract.cards import Block, MetricsGrid
from barb.ledger.breakdowns import Tally, by_year
from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, texts
from barb.studies.chance import MIN_TRADES, TOO_FEW, ChanceTest, chance_test
from barb.studies.stress import bootstrap, fragility
from barb.tools.actions import KEEP
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.cards.sensitivity import Sensitivity
from barb.tools.cards.statement import Statement, group_bars, groups_line, metrics_json, tally_bars
from barb.tools.cards.trades import trade_rows
from barb.tools.cards.verdicts import UNDECIDED
from barb.tools.review.request import Reviewed, TradesRequest, tried_on_trades
from barb.tools.strategies import BacktestRequest, backtest
from barb.tools.stress.card import Chosen, Stressed
from barb.tools.variants import all_tried, chosen_until, tried_item, tried_note

_STEPS = 4


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    context.report(0, _STEPS)
    result = backtest(request, context)
    context.report(1, _STEPS)
    ran, groups = frozenset([result.fingerprint]), (result.groups, ", ".join(request.group_keys))
    tested = _Tested(request.subject, result.ledger, ran, all_tried(context, ran), result.rules())
    return _stressed(tested, *_against_chance(result, context), context, *groups)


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
    return _stressed(_Tested(reviewed.subject, ledger, ran, tried), chance, None, context)


class _Tested(NamedTuple):
    subject: str
    ledger: Ledger
    ran: frozenset[str]
    tried: frozenset[str]  # with the conversation's
    rules: list[str] | None = None


def _stressed(
    tested: _Tested,
    chance: ChanceTest,
    chosen: Chosen | None,
    context: ToolContext,
    groups: Sequence[Tally] = (),
    heading: str = "",
) -> ToolResult:
    subject, ledger, ran, tried, rules = tested
    statement, years = Statement.of(ledger), by_year(ledger)
    unit = statement.unit
    context.report(2, _STEPS)
    estimate = bootstrap(statement.equity.swings, context.check)
    context.report(3, _STEPS)
    sensitivity, fragile = Sensitivity.of(statement, context.check), fragility(statement.equity)
    if sensitivity.undecided:
        chance = UNDECIDED
    stressed = Stressed(sensitivity, chance, chosen, estimate, fragile, len(tried))
    verdict = stressed.headline()

    blocks: list[Block] = [MetricsGrid(items=[*stressed.figures(), tried_item(tried)])]
    lines = [f"Stress test: {statement.main_figures()}", f"Verdict: {verdict}"]
    if ledger:
        blocks += sensitivity.bars()
        lines += [statement.years_line(), *sensitivity.line()]
    if len(years) > 1:
        blocks.append(tally_bars(years, unit, "By year", lambda year: " closed"))
    if groups:
        blocks.append(group_bars(groups, unit, heading))
        lines.append(groups_line(groups, unit, heading))
    notes = [*stressed.notes(), Note(ledger.description), tried_note(tried), *sensitivity.notes()]
    return ToolResult(
        card=make_card(
            subject, blocks, notes, extent="edge or luck?", headline=verdict, rules=rules
        ),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "chosen_until": chosen and str(day_date(chosen.until)),
            "unit": "money" if unit.in_money else "points",
            "bootstrap": estimate and asdict(estimate),
            **asdict(fragile),
            "years": [asdict(year) for year in years],
            "readings": sensitivity.as_json(),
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
