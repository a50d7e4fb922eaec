"""stress_backtest: is a backtest, or the trader's own trading, an edge or luck?"""

from collections.abc import Iterator
from dataclasses import asdict, replace

from barb.contract.cards import Metric, MetricsGrid
from barb.ledger.breakdowns import by_year
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, texts
from barb.studies.chance import MIN_TRADES, TOO_FEW, ChanceTest, chance_test
from barb.studies.stress import bootstrap, fragility, why_no_interval
from barb.tools.base import KEEP, Tool, ToolContext, ToolResult
from barb.tools.cards import verdicts
from barb.tools.cards.statement import Statement, metrics_json
from barb.tools.cards.trades import add_groups, tally_bars, trade_rows
from barb.tools.cards.units import count_item, figure
from barb.tools.review.request import Reviewed, TradesRequest, tried_on_trades
from barb.tools.strategies import BacktestRequest, all_tried, backtest, chosen_until

_STEPS = 3
_SURVIVES = 0.5  # of the total, under every other assumption


def run(request: BacktestRequest, context: ToolContext) -> ToolResult:
    """If a sweep in the conversation chose these rules, only the unseen days test them."""
    context.report(0, _STEPS)
    tested = backtest(request, context)
    context.report(1, _STEPS)
    chosen, unseen_pnl = chosen_until(context, request, tested.view), None
    if chosen is None:
        chance = chance_test(tested.ledger, check=context.check)
    elif chosen >= tested.view.last_day:
        chance = ChanceTest(None, f"{TOO_FEW}, with no unseen days")
    else:
        later = replace(tested.view, first_day=chosen + 1)
        unseen = backtest(request.but(group_by=None), context, later).ledger
        chance, unseen_pnl = chance_test(unseen, check=context.check), unseen.equity.total
    context.report(2, _STEPS)
    statement, ran = Statement(tested.ledger, check=context.check), frozenset([tested.fingerprint])
    stress = StressTest(statement, chance, all_tried(context, ran), chosen, unseen_pnl)
    result = stress.result(request.subject)
    add_groups(result, tested.groups, statement.unit, ", ".join(request.group_keys))
    return replace(result, rules=tested.rules(), tried=ran)


def run_on_trades(request: TradesRequest, context: ToolContext) -> ToolResult:
    reviewed = Reviewed(request, context)
    trading, ledger = reviewed.trading, reviewed.evidence()
    testable = ~trading.copies & trading.trades["on_bars"].to_numpy()
    count = f"{testable.sum():,} of the {counted(len(ledger), 'trade')}"
    if reviewed.at_entry.hindsight:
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
    statement = Statement(ledger, check=context.check)
    stress = StressTest(statement, chance, tried_on_trades(context, request.variant))
    return replace(stress.result(reviewed.subject), tried=frozenset([request.variant]))


class StressTest:
    """What the test against chance, the bootstrap and the other assumptions say of a ledger."""

    def __init__(
        self,
        statement: Statement,
        chance: ChanceTest,
        tried: frozenset[str],
        chosen: int | None = None,  # the last day on which a sweep chose it
        unseen_pnl: float | None = None,  # of the days after that, which `chance` is of too
    ) -> None:
        self.statement, self.ledger, self.unit = statement, statement.ledger, statement.unit
        self.tried, self.chosen, self.unseen_pnl = tried, chosen, unseen_pnl
        self.chance = verdicts.UNDECIDED if statement.undecided else chance
        self.beats_chance = verdicts.beats_chance(self.chance)
        equity = statement.equity
        self.estimate, self.fragile = bootstrap(equity.swings, statement.check), fragility(equity)
        self.before_costs = equity.figure(equity.total + equity.costs)

    def result(self, subject: str) -> ToolResult:
        statement, ledger, years = self.statement, self.ledger, by_year(self.ledger)
        notes = [*self._notes(), *statement.notes()]
        result = ToolResult(subject, [], [*notes], extent="edge or luck?", headline=self._verdict())
        result.lines = [f"Stress test: {statement.main_figures()}", f"Verdict: {result.headline}"]
        result.add(MetricsGrid(items=[*self._figures(), verdicts.tried_item(self.tried)]))
        if ledger:
            result.add(line=statement.years_line())
            statement.add_scenarios(result)
        if len(years) > 1:
            result.add(tally_bars(years, self.unit, "By year", lambda year: " closed"))
        result.all_rows = lambda: trade_rows(ledger)
        result.details = lambda: {
            "p_value": self.chance.p_value,
            "chosen_until": None if self.chosen is None else str(day_date(self.chosen)),
            "unit": "money" if self.unit.in_money else "points",
            "bootstrap": self.estimate and asdict(self.estimate),
            **asdict(self.fragile),
            "years": [asdict(year) for year in years],
            "readings": statement.scenarios_json(),
            "variants_tried": len(self.tried),
            "metrics": metrics_json(statement.metrics),
            "notes": texts(notes),
        }
        return result

    def _verdict(self) -> str:
        """The first reason not to trade it, if there is one."""
        statement, ledger, unit, chance = self.statement, self.ledger, self.unit, self.chance
        total, unseen = unit.written(statement.total), self.unseen_pnl
        if not ledger:
            return f"No trades: {ledger.why_empty}"
        if statement.undecided or ledger.wiped_out_on:
            return statement.headline()
        if len(ledger) < MIN_TRADES:
            return f"Too few to tell: {total} from {counted(len(ledger), 'trade')} may be luck."
        if chance.obstacle == "unsettled":
            return f"Don't trust its {total}: {chance.why_none}."
        if statement.total <= 0:
            return self._verdict_on_a_loss()
        if self.chosen is not None:
            if unseen is None or chance.p_value is None:
                return f"Its {total} is no evidence: a sweep chose it on these days."
            if unseen <= 0 or not self.beats_chance:
                luck = ", which could be luck" if unseen > 0 else ""
                made = unit.written(unseen)
                return f"No evidence of an edge: on unseen days it made {made}{luck}."
        if chance.obstacle == "no timing":
            return f"No timing to test: its {total} is what the market did in those hours."
        if chance.p_value is None:
            return f"Can't test its {total}: {chance.why_none}."
        if not self.beats_chance:
            why = "the market's drift or luck" if self._rode_the_market() else "luck"
            return f"No evidence of an edge: {total} could be {why}."
        return self._verdict_on_beating_chance(chance.p_value, total)

    def _verdict_on_beating_chance(self, p_value: float, total: str) -> str:
        statement, unit = self.statement, self.unit
        worst = min(statement.scenarios, key=statement.total_under, default=None)
        if worst and statement.total_under(worst) < _SURVIVES * statement.total:
            other = unit.signed(statement.total_under(worst))
            return f"It beats chance, but {total} becomes {other} {worst.scenario.otherwise}."
        if self.chosen is None and p_value * len(self.tried) >= verdicts.SIGNIFICANT:
            return f"Its {total} beats chance, but so may the best of {len(self.tried):,} tries."
        if self.estimate is None or self.estimate.expectancy_low <= 0:
            why = why_no_interval(statement.equity.pnl) or "its 95% range includes zero"
            return f"The timing beats chance, but don't count on its {total}: {why}."
        costs = "after costs" if self.fragile.cost_charged else "before costs"
        return f"Evidence of an edge: it beats chance, and made {total} {costs}."

    def _verdict_on_a_loss(self) -> str:
        unit, total, gross = self.unit, self.statement.total, self.before_costs
        lead = "The timing beats chance, but" if self.beats_chance else "No edge shown:"
        if gross > 0:
            return f"{lead} costs turn {unit.signed(gross)} into {unit.written(total)}."
        lost = f"lost {unit.amount(-total)}" if total else "broke even"
        even = ", and lost even before costs" if self.fragile.cost_charged and gross else ""
        return f"{lead} it {lost}{even}."

    def _rode_the_market(self) -> bool:
        """Whether three trades in four were on the side to which the market went."""
        with_it = (
            p.sign * (p.prices.bars.close[p.prices.last] - p.prices.bars.open[p.prices.first]) > 0
            for p in self.ledger.positions
        )
        return bool(sum(each.sum() for each in with_it) > 0.75 * len(self.ledger))

    def _figures(self) -> Iterator[Metric]:
        unit, equity, trades = self.unit, self.statement.equity, len(self.ledger)
        p_label = "p-value" if self.chosen is None else "Unseen p-value"
        yield from verdicts.chance_items(self.chance, p_label)
        yield count_item("Trades", trades, "main")
        if not trades:
            return
        yield unit.item("total_pnl", equity.total, "headline")
        if self.unseen_pnl is not None:
            yield unit.gain("Unseen P&L", self.unseen_pnl, "main")
        if self.fragile.cost_charged:
            yield unit.gain("Before Costs", self.before_costs, "main")
        yield unit.gain("Without Best 3", self.fragile.pnl_without_best_three, "main")
        yield unit.item("expectancy", equity.total / trades)
        yield unit.item("marked_drawdown", equity.marked_drawdown)
        if estimate := self.estimate:
            low, high = map(unit.finer.signed, (estimate.expectancy_low, estimate.expectancy_high))
            points = None if unit.in_money else "pts"
            yield figure("95% Range", f"{low} to {high}", None, unit=points)
            yield unit.size("Typical DD", estimate.drawdown_typical)
            yield unit.size("1-in-20 DD", estimate.drawdown_bad)
        if self.fragile.breakeven_cost > 0:
            yield unit.finer.size("Breakeven Cost", self.fragile.breakeven_cost)

    def _notes(self) -> Iterator[Note]:
        yield finding(verdicts.chance_sentence(self.chance))
        if self.ledger:
            yield finding(self._interval_sentence())
            yield finding(self._fragility_sentence())
        failed = self.chance.p_value is not None and not self.beats_chance
        if self.chosen is not None:
            advice = "Go by the later, unseen days: the p-value is of those alone."
            if self.unseen_pnl is None:
                advice = "Only later days can test them."
            yield verdicts.chosen_warning(self.chosen, advice)
        elif failed and self.estimate and self.estimate.expectancy_low > 0:
            yield finding(
                "The range looks better than the p-value, which leaves out the market's drift "
                "and the moves inside each fill's bar."
            )
        yield Note(self.ledger.description)
        yield verdicts.tried_note(self.tried)

    def _interval_sentence(self) -> str:
        estimate, unit = self.estimate, self.unit
        if estimate is None:
            return f"No 95% range: {why_no_interval(self.statement.equity.pnl)}."
        low, high = estimate.expectancy_low, estimate.expectancy_high
        side = "which includes zero"
        if low > 0 or high < 0:
            side = "all above zero" if low > 0 else "all below zero"
        return (
            f"Expectancy lies between {unit.finer.signed(low)} and "
            f"{unit.finer.written(high)} a trade (95%), {side}. Over as many trades, "
            f"expect a drawdown of {unit.amount(estimate.drawdown_typical)}, and "
            f"{unit.unsigned(estimate.drawdown_bad)} one time in 20."
        )

    def _fragility_sentence(self) -> str:
        fragile, unit = self.fragile, self.unit
        rest = f"Without its best 3 trades it makes {unit.written(fragile.pnl_without_best_three)}."
        if fragile.breakeven_cost <= 0:
            return f"{rest} It makes nothing even before costs."
        even = f"It breaks even at a cost of {unit.finer.amount(fragile.breakeven_cost)} a trade"
        return f"{rest} {even}; {unit.finer.unsigned(fragile.cost_charged)} was charged."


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
