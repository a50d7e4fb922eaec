"""How a sweep runs its variants, which are strategies or portfolios."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from barb.backtest.engine import ledgers_on
from barb.backtest.spec import Spec
from barb.expressions.needs import Needs
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Ledger
from barb.market.market import View
from barb.notes import Note
from barb.portfolio.engine import universe_of
from barb.portfolio.spec import Portfolio
from barb.portfolio.trading import trade
from barb.portfolio.universe import Universe
from barb.portfolio.weights import Schedule, schedule_for
from barb.studies.grid import blamed_on
from barb.tools.base import ToolContext
from barb.tools.cards.verdicts import common_start, unlike_starts
from barb.tools.strategies import backtest, period_from, portfolio
from barb.tools.sweep.request import SweepRequest


class StrategySource:
    def __init__(self, request: SweepRequest, context: ToolContext) -> None:
        self.request, self.context = request, context
        sharing: dict[object, list[Spec]] = {}
        for variant in request.variants():
            sharing.setdefault(tuple(variant.spec.map.items()), []).append(variant.spec)
        needs = Needs()  # of all of them together, so that they run on the same bars
        for specs in sharing.values():
            needs |= specs[0].needs_of([strategy for spec in specs for strategy in spec.strategies])
        self.view = request.view_for(context.market, needs)

    def ledgers_on(self, days: View) -> Callable[[Spec], Ledger]:
        return ledgers_on(days, self.context.check, self.context.others)

    def in_full(self, spec: Spec, days: View) -> tuple[Ledger, list[Tally]]:
        result = backtest(spec, self.context, days)
        return result.ledger, result.groups

    def alike(self, spec: Spec) -> object:
        return tuple(spec.map.items()), [strategy.entry for strategy in spec.strategies]

    def notes(self, unseen: Ledger) -> list[Note]:
        return [Note(self.view.describe())]


class PortfolioSource:
    """A longer lookback or timeframe starts later, so it notes each variant's start as it runs."""

    delayed: dict[str, Any] | None = None  # its input, if that is not the one that was given

    def __init__(self, request: SweepRequest, context: ToolContext) -> None:
        self.request, self.context, self.variants = request, context, request.variants()
        self._starts: set[int] = set()  # the days of the first weights
        self._warm_ups: set[int] = set()  # those of them that waited for a lookback
        self._whole, self._part = lru_cache(2)(self._universe), lru_cache(2)(self._between)
        with blamed_on(self.variants[0].params):
            self.view = self._whole(self.alike(self.variants[0].spec)).view

    def try_the_ends(self) -> None:
        """Of each timeframe and set of symbols. The longest lookback is nearly always at one."""
        for order in (self.variants, reversed(self.variants)):
            for variant in {self.alike(each.spec): each for each in order}.values():
                with blamed_on(variant.params):
                    self._schedule(variant.spec, self.view)

    def with_common_start(self) -> "PortfolioSource | None":
        """If one of those seen so far starts later: the same sweep, with no variant ahead."""
        # Weeks and months end on different days, so only a lookback delays it a second time.
        latest = max(self._warm_ups if self.delayed else self._starts, default=0)
        if latest <= min(self._starts, default=latest):
            return None
        period = period_from(latest, self.variants[0].spec.period, self.view.last_day)
        given = self.request.input_for(period)
        later = PortfolioSource(SweepRequest.parse(given), self.context)
        later.delayed = given
        return later

    def _schedule(self, spec: Portfolio, days: View) -> Schedule:
        found = schedule_for(spec, self._on(spec, days), self.context.check, self.context.others)
        if days is self.view:
            self._starts.update(found.days[:1].tolist())
            self._warm_ups.update(found.days[:1].tolist() if found.warmed_up else ())
        return found

    def ledgers_on(self, days: View) -> Callable[[Portfolio], Ledger]:
        return lambda spec: trade(spec, self._on(spec, days), self._schedule(spec, days)).ledger

    def in_full(self, spec: Portfolio, days: View) -> tuple[Ledger, list[Tally]]:
        return portfolio(spec.but(period=None), self.context, self._on(spec, days)).ledger, []

    def alike(self, spec: Portfolio) -> object:
        return spec.timeframe, *spec.weights("")

    def notes(self, unseen: Ledger) -> list[Note]:
        notes = [*unlike_starts(self._starts), Note(f"Unseen: {unseen.description}")]
        return [*notes, common_start(self.view.first_day)] if self.delayed else notes

    def _on(self, spec: Portfolio, days: View) -> Universe:
        self.context.check()
        return self._part(self.alike(spec), days.first_day, days.last_day)

    def _universe(self, alike: object) -> Universe:
        specs = [each.spec for each in self.variants if self.alike(each.spec) == alike]
        return universe_of(specs, self.context.market, self.context.others)

    def _between(self, alike: object, first: int, last: int) -> Universe:
        """Unseen days begin inside a month or a year, and must not wait in cash for its end."""
        return self._whole(alike).between(first, last, under_way=first > self.view.first_day)
