"""The words and figures of a stress test's card."""

from collections.abc import Iterator
from typing import NamedTuple

from barb.contract.cards import Metric
from barb.expressions.scope import Check
from barb.ledger.ledger import Ledger
from barb.notes import Note, counted, finding
from barb.studies.chance import MIN_TRADES, ChanceTest
from barb.studies.stress import bootstrap, fragility, why_no_interval
from barb.tools.cards.statement import Statement
from barb.tools.cards.units import count_item, figure
from barb.tools.cards.verdicts import (
    SIGNIFICANT,
    UNDECIDED,
    beats_chance,
    chance_items,
    chance_sentence,
)
from barb.tools.variants import chosen_warning

_SURVIVES = 0.5  # of the total, under every other assumption


class Chosen(NamedTuple):
    """By a sweep, on days that the stress test covers."""

    until: int
    unseen_pnl: float | None  # None if the period has no later day


class Stressed:
    def __init__(self, ledger: Ledger, chance: ChanceTest, chosen: Chosen | None, check: Check):
        """`chance` is of the unseen days, if it was chosen."""
        self.ledger, self.chosen, self.statement = ledger, chosen, Statement(ledger, check=check)
        self.unit, self.equity = self.statement.unit, self.statement.equity
        self.estimate, self.fragile = bootstrap(self.equity.swings, check), fragility(self.equity)
        self.sensitivity = self.statement
        self.chance = UNDECIDED if self.sensitivity.undecided else chance
        self.before_costs = self.equity.figure(self.equity.total + self.equity.costs)

    def headline(self, tried: int) -> str:
        """The first reason not to trade it, if there is one."""
        ledger, total = self.ledger, self.unit.written(self.equity.total)
        if not ledger:
            return f"No trades: {ledger.why_empty}"
        if self.sensitivity.undecided or ledger.wiped_out_on:
            return self.sensitivity.headline()
        if len(ledger) < MIN_TRADES:
            return f"Too few to tell: {total} from {counted(len(ledger), 'trade')} may be luck."
        if self.chance.obstacle == "unsettled":
            return f"Don't trust its {total}: {self.chance.why_none}."
        if self.equity.total <= 0:
            return self._of_a_loss()
        if self.chosen and not (beats_chance(self.chance) and (self.chosen.unseen_pnl or 0) > 0):
            return self._of_a_sweeps_winner(self.chosen.unseen_pnl)
        if self.chance.obstacle == "no timing":
            return f"No timing to test: its {total} is what the market did in those hours."
        if self.chance.p_value is None:
            return f"Can't test its {total}: {self.chance.why_none}."
        if not beats_chance(self.chance):
            why = "the market's drift or luck" if self._rode_the_market else "luck"
            return f"No evidence of an edge: {total} could be {why}."
        return self._of_a_gain_that_beats_chance(self.chance.p_value, tried)

    def _of_a_loss(self) -> str:
        total = self.unit.written(self.equity.total)
        lead = "The timing beats chance, but" if beats_chance(self.chance) else "No edge shown:"
        if (gross := self.before_costs) > 0:
            return f"{lead} costs turn {self.unit.signed(gross)} into {total}."
        even = ", and lost even before costs" if self.fragile.cost_charged and gross else ""
        lost = self.unit.named(self.unit.unsigned(-self.equity.total))
        return f"{lead} it {f'lost {lost}' if self.equity.total else 'broke even'}{even}."

    def _of_a_sweeps_winner(self, unseen_pnl: float | None) -> str:
        if unseen_pnl is None or self.chance.p_value is None:
            total = self.unit.written(self.equity.total)
            return f"Its {total} is no evidence: a sweep chose it on these days."
        luck, made = (
            ", which could be luck" if unseen_pnl > 0 else "",
            self.unit.written(unseen_pnl),
        )
        return f"No evidence of an edge: on unseen days it made {made}{luck}."

    def _of_a_gain_that_beats_chance(self, p_value: float, tried: int) -> str:
        sensitivity, total = self.sensitivity, self.unit.written(self.equity.total)
        worst = min(sensitivity.scenarios, key=sensitivity.total_under, default=None)
        if worst and sensitivity.total_under(worst) < _SURVIVES * sensitivity.total:
            other = self.unit.signed(sensitivity.total_under(worst))
            return f"It beats chance, but {total} becomes {other} {worst.scenario.otherwise}."
        if not self.chosen and p_value * tried >= SIGNIFICANT:
            return f"Its {total} beats chance, but so may the best of {tried:,} tries."
        if self.estimate is None or self.estimate.expectancy_low <= 0:
            why = (
                "its 95% range includes zero" if self.estimate else why_no_interval(self.equity.pnl)
            )
            return f"The timing beats chance, but don't count on its {total}: {why}."
        costs = "after costs" if self.fragile.cost_charged else "before costs"
        return f"Evidence of an edge: it beats chance, and made {total} {costs}."

    @property
    def _rode_the_market(self) -> bool:
        """Whether three trades in four were on the side to which the market went."""
        ledger = self.ledger
        with_it = (
            p.sign * (p.prices.bars.close[p.prices.last] - p.prices.bars.open[p.prices.first]) > 0
            for p in ledger.positions
        )
        return bool(sum(each.sum() for each in with_it) > 0.75 * len(ledger))

    def figures(self) -> list[Metric]:
        unit, equity = self.unit, self.equity
        trades, fine = len(equity.pnl), unit.finer
        items = chance_items(self.chance, "Unseen p-value" if self.chosen else "p-value")
        items.append(count_item("Trades", trades, "main"))
        if not trades:
            return items
        items.append(unit.item("total_pnl", equity.total, "headline"))
        if self.chosen and self.chosen.unseen_pnl is not None:
            items.append(unit.gain("Unseen P&L", self.chosen.unseen_pnl, "main"))
        if self.fragile.cost_charged:
            items.append(unit.gain("Before Costs", self.before_costs, "main"))
        items += [
            unit.gain("Without Best 3", self.fragile.pnl_without_best_three, "main"),
            unit.item("expectancy", equity.total / trades),
            unit.item("marked_drawdown", equity.marked_drawdown),
        ]
        if estimate := self.estimate:
            span = " to ".join(
                map(fine.signed, (estimate.expectancy_low, estimate.expectancy_high))
            )
            items += [
                figure("95% Range", span, None, unit=None if unit.in_money else "pts"),
                unit.size("Typical DD", estimate.drawdown_typical),
                unit.size("1-in-20 DD", estimate.drawdown_bad),
            ]
        if self.fragile.breakeven_cost > 0:
            items.append(fine.size("Breakeven Cost", self.fragile.breakeven_cost))
        return items

    def notes(self) -> Iterator[Note]:
        yield finding(chance_sentence(self.chance))
        if len(self.ledger):
            yield finding(self._interval_sentence())
            yield finding(self._fragility_sentence())
        failed = self.chance.p_value is not None and not beats_chance(self.chance)
        if self.chosen:
            advice = "Go by the later, unseen days: the p-value is of those alone."
            if self.chosen.unseen_pnl is None:
                advice = "Only later days can test them."
            yield chosen_warning(self.chosen.until, advice)
        elif failed and self.estimate and self.estimate.expectancy_low > 0:
            yield finding(
                "The range looks better than the p-value, which leaves out the market's drift "
                "and the moves inside each fill's bar."
            )

    def _interval_sentence(self) -> str:
        estimate, unit = self.estimate, self.unit
        if estimate is None:
            return f"No 95% range: {why_no_interval(self.equity.pnl)}."
        low, high = estimate.expectancy_low, estimate.expectancy_high
        side = (
            "all above zero" if low > 0 else "all below zero" if high < 0 else "which includes zero"
        )
        return (
            f"Expectancy lies between {unit.finer.signed(low)} and "
            f"{unit.finer.written(high)} a trade (95%), {side}. Over as many trades, "
            f"expect a drawdown of {unit.named(unit.unsigned(estimate.drawdown_typical))}, and "
            f"{unit.unsigned(estimate.drawdown_bad)} one time in 20."
        )

    def _fragility_sentence(self) -> str:
        fragile, unit = self.fragile, self.unit
        rest = f"Without its best 3 trades it makes {unit.written(fragile.pnl_without_best_three)}."
        if fragile.breakeven_cost <= 0:
            return f"{rest} It makes nothing even before costs."
        cost, charged = map(unit.finer.unsigned, (fragile.breakeven_cost, fragile.cost_charged))
        even = f"It breaks even at a cost of {unit.named(cost)} a trade"
        return f"{rest} {even}; {charged} was charged."
