"""Runs a portfolio: its weights become fills and cash rows, and the ledger does the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from barb.errors import BarbError, in_field
from barb.expressions.needs import Needs, needs_of
from barb.expressions.scope import Check, Others, never_stop, no_others
from barb.ledger.ledger import Ledger, Scenario
from barb.market import Market
from barb.market.bars import Ints, day_date
from barb.market.instruments import normalize_symbol
from barb.market.market import View
from barb.notes import Note
from barb.portfolio.notes import notes_on, rules_in_words, unpaid
from barb.portfolio.spec import Portfolio
from barb.portfolio.trading import Outcome, trade
from barb.portfolio.universe import A_WEEK, Asset, Universe
from barb.portfolio.weights import Schedule, schedule_for

_USUAL_COMMISSION = 0.1  # percent
_SMALLEST_TRADE = 0.05  # percent of equity
_MOST_NAMED = 8  # symbols


class Allocation(NamedTuple):
    """One symbol at the last close. Weights are shares of equity."""

    symbol: str
    held: float
    target: float  # of the latest rebalance
    next: float  # of the coming one, as the latest bars have it


@dataclass(frozen=True, eq=False)
class PortfolioRun:
    spec: Portfolio
    view: View  # of the symbol that conditions read, over the whole period
    ledger: Ledger
    benchmark: Ledger  # the same money, in one symbol
    schedule: Schedule
    holdings: list[Allocation]
    cash: Allocation
    pending: bool  # the latest rebalance has yet to be filled
    ran_out: int | None  # the day on which the money did

    @property
    def fingerprint(self) -> str:
        return self.spec.fingerprint(self.view)

    @property
    def benchmark_symbol(self) -> str:
        return self.benchmark.contract.symbol

    @cached_property
    def differs(self) -> bool:
        """Whether it does anything but hold its benchmark."""
        own, held = self.ledger.worth, self.benchmark.worth
        return own.shape != held.shape or not np.allclose(own, held, rtol=1e-9)

    @property
    def rebalanced(self) -> Ints:
        """The days whose weights were traded."""
        days = self.schedule.days[:-1] if self.pending else self.schedule.days
        return days if self.ran_out is None else days[self.spec.earliest_fill(days) <= self.ran_out]

    @cached_property
    def due(self) -> dict[str, float]:
        """The next rebalance's trades as the last bars have them, with its deposit, in percent of
        today's equity. Sales come first."""
        unchanged = self.spec.on_change and all(h.next == h.target for h in self.holdings)
        if self.ran_out is not None or (unchanged and not self.pending):
            return {}
        after = max(1 + self.spec.deposit / self.ledger.worth[-1], 0)
        trades = {}
        for each in self.holdings:
            wanted = each.target if self.pending else each.next
            trades[each.symbol] = float(100 * (after * wanted - each.held))
        ordered = sorted(trades.items(), key=lambda pair: pair[1])
        return {symbol: size for symbol, size in ordered if abs(size) >= _SMALLEST_TRADE}

    def rules(self) -> list[str]:
        return list(rules_in_words(self.spec, self.view))


def universe_of(specs: Sequence[Portfolio], market: Market, others: Others) -> Universe:
    """For specs that share their symbols, timeframe and period."""
    needs, spec, own = Needs(), specs[0], market.instrument.symbol
    for each in specs:
        needs |= needs_of(each.expressions, each.map)
    with in_field("symbols" if spec.symbols else "weight"):
        markets = [market if s == own else others(normalize_symbol(s)) for s in spec.weights(own)]
    return Universe.of(markets, needs, spec.timeframe, spec.period)


def run(
    spec: Portfolio,
    market: Market,
    check: Check = never_stop,
    others: Others = no_others,
    universe: Universe | None = None,
) -> PortfolioRun:
    """`market` is the chat's. A universe stands in for the spec's own period."""
    universe = universe or universe_of([spec], market, others)
    schedule = schedule_for(spec, universe, check, others)
    outcome = trade(spec, universe, schedule)
    ledger, ran_out, view, assets = outcome.ledger, outcome.ran_out, universe.view, universe.assets
    benchmark, about_benchmark = _benchmark(spec, universe, schedule, outcome, market, others)

    def changed(**changes: object) -> Callable[[], Ledger]:
        return lambda: trade(spec.but(**changes), universe, schedule).ledger

    scenarios = []
    if spec.trade_at == "close" and schedule.reads_close and len(ledger.days) > 1:
        told = "The weights read the very close at which they fill: at the next open, {change}."
        later = changed(trade_at="next_open")
        scenarios.append(Scenario("timing", "At the next open", "at the next open", told, later))
    if not spec.commission:
        cost, dearer = f"{_USUAL_COMMISSION}% a fill", changed(commission=_USUAL_COMMISSION)
        told = f"No commission is set: with {cost}, {{change}}, so set yours."
        scenarios.append(Scenario("costs", f"With {cost}", f"with {cost}", told, dearer))
    symbols = ", ".join(asset.view.instrument.label for asset in assets)
    symbols = symbols if len(assets) <= _MOST_NAMED else f"{len(assets)} symbols"
    first, last = map(day_date, ledger.days[[0, -1]])
    ledger = replace(
        ledger,
        benchmark=benchmark,
        description=f"{symbols}, {view.rows.size} rows, {first} to {last}.",
        notes=[*notes_on(spec, universe, schedule, ran_out), *about_benchmark],
        why_empty=None if len(ledger) else "every weight was 0 or unknown.",
        scenarios=scenarios if len(ledger) else [],
    )
    holdings, cash = _allocations(assets, schedule, outcome)
    pending = len(outcome.starts) < len(schedule.days) and ran_out is None
    return PortfolioRun(spec, view, ledger, benchmark, schedule, holdings, cash, pending, ran_out)


def _allocations(
    assets: Sequence[Asset], schedule: Schedule, outcome: Outcome
) -> tuple[list[Allocation], Allocation]:
    """Of each symbol, and of the cash."""
    coming = schedule.weights[-1] if schedule.latest is None else schedule.latest
    shares = np.stack([outcome.held, schedule.weights[-1], coming], axis=1) + 0.0
    shares[[asset.ended or outcome.ran_out is not None for asset in assets]] = 0
    holdings = [Allocation(a.symbol, *s) for a, s in zip(assets, shares.tolist(), strict=True)]
    bought = [asset.uses_cash for asset in assets]
    name = "Cash" if all(bought) else "Cash (futures take none)"
    return holdings, Allocation(name, *(1 - shares[bought].sum(axis=0)).tolist())


def _benchmark(
    spec: Portfolio,
    universe: Universe,
    schedule: Schedule,
    outcome: Outcome,
    market: Market,
    others: Others,
) -> tuple[Ledger, list[Note]]:
    """An account that holds one symbol, from the same first fill and with the same deposits."""
    (first, last), lead, notes = outcome.ledger.days[[0, -1]], universe.view.market, []
    with in_field("benchmark"):
        named = normalize_symbol(spec.benchmark or market.instrument.symbol)
        market = market if named == market.instrument.symbol else others(named)
        stored = np.concatenate([history.bars.day[[0, -1]] for history in market.histories])
        unfit = None
        if stored.min() > first + A_WEEK or stored.max() < last - A_WEEK:
            unfit = f"has bars only from {day_date(stored.min())} to {day_date(stored.max())}"
        elif market.instrument.currency != lead.instrument.currency:
            unfit = f"trades in {market.instrument.currency}"
        elif not spec.benchmark and market.instrument.synthetic and not lead.instrument.synthetic:
            unfit = "is synthetic"
        if unfit and spec.benchmark:
            raise BarbError(f"{named} {unfit}. Choose another, or another period.")
        if unfit:
            market = lead
            notes.append(Note(f"{named} {unfit}, so the benchmark is {lead.instrument.symbol}."))
        alone = Universe.of([market], Needs(), "daily", f"{day_date(first)}:{day_date(last)}")
    due = outcome.starts[:, None]
    always = replace(
        schedule, days=due[:, 0], weights=np.ones(due.shape), due=due, rates=0 * schedule.rates
    )
    held = trade(spec.but(commission=0), alone, always).ledger
    others_too = [a for a in alone.assets if a.symbol not in spec.weights(named)]
    return held, [*notes, *unpaid([*universe.assets, *others_too])]
