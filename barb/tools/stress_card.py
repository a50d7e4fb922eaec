"""The words and figures of a stress test's card."""

from dataclasses import dataclass
from typing import NamedTuple

from barb.backtest.chance import MIN_TRADES, ChanceTest
from barb.backtest.readings import Assumption
from barb.backtest.stress import Doubt, Fragility, why_no_doubt
from barb.contract.cards import Metric
from barb.notes import counted, finding
from barb.tools.assumptions import Priced
from barb.tools.units import figure
from barb.tools.verdicts import (
    SIGNIFICANT,
    beats_chance,
    chance_items,
    chance_sentence,
    chosen_warning,
)

_SURVIVES = 0.5  # of the total, under every other assumption
_OTHERWISE: dict[Assumption, str] = {
    "path": "if bars ran the other way",
    "overnight": "with stops live at all hours",
    "rolls": "without the rolls",
    "timing": "if filled a bar later",
    "touch": "if a touch doesn't fill",
    "costs": "with a tick of slippage",
}


class Chosen(NamedTuple):
    """By a sweep, on days that the stress test covers."""

    until: int
    unseen_pnl: float | None  # None if the period has no later day


@dataclass(frozen=True)
class Stressed:
    priced: Priced
    chance: ChanceTest  # of the unseen days, if it was chosen
    chosen: Chosen | None
    doubt: Doubt | None
    fragile: Fragility
    variants_tried: int

    def headline(self) -> str:
        """The first reason not to trade it, if there is one."""
        run, total = self.priced.run, self._written(self.priced.total)
        if not len(run.ledger):
            return f"No trades: {run.why_empty}"
        if len(run.ledger) < MIN_TRADES:
            return f"Too few to tell: {total} from {counted(len(run.ledger), 'trade')} may be luck."
        if self.chance.obstacle == "unsettled":
            return f"Don't trust its {total}: {self.chance.why_none}."
        if self.priced.total <= 0:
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
        return self._of_a_gain_that_beats_chance(self.chance.p_value)

    def _of_a_loss(self) -> str:
        total = self._written(self.priced.total)
        lead = "The timing beats chance, but" if beats_chance(self.chance) else "No edge shown:"
        if (gross := self._before_costs) > 0:
            return f"{lead} costs turn {self.priced.unit.signed(gross)} into {total}."
        even = ", and loses even before costs" if self.fragile.cost_charged and gross else ""
        return f"{lead} it made {total}{even}."

    def _of_a_sweeps_winner(self, unseen_pnl: float | None) -> str:
        if unseen_pnl is None or self.chance.p_value is None:
            total = self._written(self.priced.total)
            return f"Its {total} is no evidence: a sweep chose it on these days."
        luck = ", which could be luck" * (unseen_pnl > 0)
        return f"No evidence of an edge: on unseen days it made {self._written(unseen_pnl)}{luck}."

    def _of_a_gain_that_beats_chance(self, p_value: float) -> str:
        priced, total = self.priced, self._written(self.priced.total)
        worst = min(priced.readings, key=priced.total_under, default=None)
        if worst and priced.total_under(worst) < _SURVIVES * priced.total:
            other = priced.unit.signed(priced.total_under(worst))
            return f"It beats chance, but {total} becomes {other} {_OTHERWISE[worst.assumption]}."
        if not self.chosen and p_value * self.variants_tried >= SIGNIFICANT:
            return (
                f"Its {total} beats chance, but so may the best of {self.variants_tried:,} tries."
            )
        if self.doubt is None or self.doubt.expectancy_low <= 0:
            return f"The timing beats chance, but its {total} is too unsure to count on."
        costs = "after costs" if self.fragile.cost_charged else "before costs"
        return f"Evidence of an edge: it beats chance, and made {total} {costs}."

    @property
    def _rode_the_market(self) -> bool:
        """Whether three trades in four were on the side to which the market went."""
        ledger = self.priced.run.ledger
        moved = ledger.bars.close[ledger.last] - ledger.bars.open[ledger.first]
        return bool((ledger.sign * moved > 0).mean() > 0.75)

    @property
    def _before_costs(self) -> float:
        equity = self.priced.run.equity
        return equity.figure(equity.total + equity.costs)

    def _written(self, pnl: float) -> str:
        return self.priced.unit.named(self.priced.unit.signed(pnl))

    def figures(self) -> list[Metric]:
        unit, equity = self.priced.unit, self.priced.run.equity
        trades, fine = len(equity.pnl), unit.finer
        items = chance_items(self.chance, "Unseen p-value" if self.chosen else "p-value")
        items.append(figure("Trades", f"{trades:,}", trades, "main"))
        if not trades:
            return items
        items.append(unit.gain("Total P&L", equity.total, "headline"))
        if self.chosen and self.chosen.unseen_pnl is not None:
            items.append(unit.gain("Unseen P&L", self.chosen.unseen_pnl, "main"))
        if self.fragile.cost_charged:
            items.append(unit.gain("Before Costs", self._before_costs, "main"))
        items += [
            unit.gain("Without Best 3", self.fragile.pnl_without_best_three, "main"),
            fine.gain("Expectancy", equity.total / trades, coloured=False),
            unit.size("Max DD", equity.marked_drawdown),
        ]
        if doubt := self.doubt:
            span = f"{fine.signed(doubt.expectancy_low)} to {fine.signed(doubt.expectancy_high)}"
            items += [
                figure("95% Range", span, None, unit=None if unit.in_money else "pts"),
                unit.size("Typical DD", doubt.drawdown_typical),
                unit.size("1-in-20 DD", doubt.drawdown_bad),
            ]
        if self.fragile.breakeven_cost > 0:
            items.append(fine.size("Breakeven Cost", self.fragile.breakeven_cost))
        return items

    def notes(self) -> list[str]:
        notes = [finding(chance_sentence(self.chance))]
        if len(self.priced.run.ledger):
            notes += [finding(self._doubt_sentence()), finding(self._fragility_sentence())]
        if self._range_flatters:
            notes.append(
                finding(
                    "The range looks better than the p-value, which leaves out the market's drift "
                    "and the moves inside each fill's bar."
                )
            )
        if self.chosen:
            advice = "Go by the later, unseen days: the p-value is of those alone."
            if self.chosen.unseen_pnl is None:
                advice = "Only later days can test them."
            notes.append(chosen_warning(self.chosen.until, advice))
        return notes

    @property
    def _range_flatters(self) -> bool:
        failed = self.chance.p_value is not None and not beats_chance(self.chance)
        return failed and not self.chosen and bool(self.doubt and self.doubt.expectancy_low > 0)

    def _doubt_sentence(self) -> str:
        doubt, unit = self.doubt, self.priced.unit
        if doubt is None:
            return f"No 95% range: {why_no_doubt(self.priced.run.equity.pnl)}."
        low, high = doubt.expectancy_low, doubt.expectancy_high
        side = (
            "all above zero" if low > 0 else "all below zero" if high < 0 else "which includes zero"
        )
        return (
            f"Expectancy lies between {unit.finer.signed(low)} and "
            f"{unit.named(unit.finer.signed(high))} a trade (95%), {side}. Over as many trades, "
            f"expect a drawdown of {unit.named(unit.unsigned(doubt.drawdown_typical))}, and "
            f"{unit.unsigned(doubt.drawdown_bad)} one time in 20."
        )

    def _fragility_sentence(self) -> str:
        fragile, unit = self.fragile, self.priced.unit
        rest = (
            f"Without its best 3 trades it makes {self._written(fragile.pnl_without_best_three)}."
        )
        if fragile.breakeven_cost <= 0:
            return f"{rest} It makes nothing even before costs."
        cost, charged = map(unit.finer.unsigned, (fragile.breakeven_cost, fragile.cost_charged))
        return (
            f"{rest} It breaks even at a cost of {unit.named(cost)} a trade; {charged} was charged."
        )
