"""How a sweep runs its variants, which are strategies or portfolios."""

from collections.abc import Callable
from functools import lru_cache

from barb.backtest.engine import ledgers_on
from barb.backtest.spec import Spec
from barb.expressions.needs import Needs
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import Note
from barb.portfolio.engine import ledger_of, universe_of
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Universe
from barb.portfolio.weights import schedule_for
from barb.studies.grid import Variant, blamed_on
from barb.tools.base import ToolContext
from barb.tools.cards.verdicts import unlike_starts
from barb.tools.strategies import backtest, portfolio
from barb.tools.sweep.request import SweepRequest


class StrategySource:
    def __init__(self, request: SweepRequest, context: ToolContext) -> None:
        self.context = context
        self.view = request.view_for(context.market, _needs(request.variants()))

    def ledgers_on(self, days: View) -> Callable[[Spec], Ledger]:
        return ledgers_on(days, self.context.check, self.context.others)

    def in_full(self, spec: Spec, days: View) -> tuple[Ledger, list[Tally]]:
        result = backtest(spec, self.context, days)
        return result.ledger, result.groups

    def alike(self, spec: Spec) -> object:
        return tuple(spec.map.items()), [strategy.entry for strategy in spec.strategies]

    def notes(self, unseen: Ledger) -> list[Note]:
        return [Note(self.view.describe())]


def _needs(variants: list[Variant[Spec]]) -> Needs:
    """Of all of them together, so that they run on the same bars."""
    sharing: dict[object, list[Spec]] = {}
    for variant in variants:
        sharing.setdefault(tuple(variant.spec.map.items()), []).append(variant.spec)
    needs = Needs()
    for specs in sharing.values():
        needs |= specs[0].needs_of([strategy for spec in specs for strategy in spec.strategies])
    return needs


class PortfolioSource:
    def __init__(self, request: SweepRequest, context: ToolContext) -> None:
        self.context, self.variants = context, request.variants()
        self._starts: set[int] = set()  # a rebalance rule may hold some back
        self._whole = lru_cache(2)(self._universe)
        self._part = lru_cache(2)(lambda alike, *days: self._whole(alike).between(*days))
        with blamed_on(self.variants[0].params):
            self.view = self._whole(self.alike(self.variants[0].spec)).view

    def period_after_warm_up(self) -> str | None:
        """If a longer lookback would start later, the period on which no variant has a lead."""
        firsts: set[int] = set()
        warm: set[int] = set()
        for variant in sorted(self.variants, key=lambda each: str(self.alike(each.spec))):
            spec, context = variant.spec, self.context
            with blamed_on(variant.params):
                found = schedule_for(spec, self._on(spec, self.view), context.check, context.others)
            firsts.update(found.days[:1].tolist())
            warm.update(found.days[:1].tolist() if found.warmed_up else ())
        if not warm or max(warm) == min(firsts):
            return None
        end = day_date(self.view.last_day) if self.variants[0].spec.period else ""
        return f"{day_date(max(warm))}:{end}"

    def ledgers_on(self, days: View) -> Callable[[Portfolio], Ledger]:
        def run(spec: Portfolio) -> Ledger:
            ledger = ledger_of(spec, self._on(spec, days), self.context.check, self.context.others)
            if days is self.view:
                self._starts.add(int(ledger.days[0]))
            return ledger

        return run

    def in_full(self, spec: Portfolio, days: View) -> tuple[Ledger, list[Tally]]:
        return portfolio(spec.but(period=None), self.context, self._on(spec, days)).ledger, []

    def alike(self, spec: Portfolio) -> object:
        return spec.timeframe, *spec.weights("")

    def notes(self, unseen: Ledger) -> list[Note]:
        return [*unlike_starts(self._starts), Note(f"Unseen: {unseen.description}")]

    def _on(self, spec: Portfolio, days: View) -> Universe:
        self.context.check()
        universe: Universe = self._part(self.alike(spec), days.first_day, days.last_day)
        return universe

    def _universe(self, alike: object) -> Universe:
        specs = [each.spec for each in self.variants if self.alike(each.spec) == alike]
        return universe_of(specs, self.context.market, self.context.others)
