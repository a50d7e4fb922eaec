"""The plan: a spec turned into the book of orders that the fill loop works."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from barb.backtest import loop
from barb.backtest.legs import PlannedLeg
from barb.backtest.loop import codes, desk
from barb.backtest.loop.records import Book, Order, Tape
from barb.backtest.programs import Programs
from barb.backtest.signals import Signals
from barb.backtest.spec import Spec
from barb.backtest.strategy import field_path
from barb.backtest.timeline import Timeline
from barb.errors import FieldError, in_field
from barb.expressions.nodes import Node
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.instruments import traded_as
from barb.market.market import View
from barb.records import Records, joined


@dataclass(frozen=True, eq=False)
class Plan:
    spec: Spec
    signals: Signals
    timeline: Timeline
    contract: Instrument
    legs: list[PlannedLeg]
    book: Book
    operands: list[Node]  # what each row of the book's was worked out from

    @property
    def view(self) -> View:
        return self.timeline.view

    def simulate(self, book: Book | None = None) -> "Simulation":
        """Fills these orders, or others on the same bars."""
        book, tape, prices = book or self.book, self.timeline.tape, self.timeline.prices
        filled, strategies = loop.fill_orders(tape, book), self.spec.strategies
        exit_cost = partial(_exit_cost, tape, book, filled.holdings["order"])
        ledger = Ledger(
            [Position(self.contract, prices, filled.fills, filled.holdings, exit_cost)],
            capital=self.spec.capital,
            benchmark=prices,
            point_worth=self._point_worth(),
            compounds=any(map(_on_equity, self.legs)),
            after_costs=any(strategy.has_costs for strategy in strategies),
        )
        return Simulation(self, filled, ledger)

    def _point_worth(self) -> float | None:
        """Only where every trade has one size and there is no capital."""
        sizes = {strategy.fixed_size for strategy in self.spec.strategies}
        size = sizes.pop()
        if size is None or sizes or self.spec.capital is not None:
            return None
        return size * (self.contract.point_value or 1)


class Simulation(NamedTuple):
    """A plan that has been through the loop."""

    plan: Plan
    filled: loop.Filled
    ledger: Ledger

    @property
    def position(self) -> Position:
        return self.ledger.positions[0]

    @property
    def orders(self) -> Records[Order]:
        """The one that opened each trade."""
        return self.plan.book.orders.take(self.filled.holdings["order"])

    def leg_of(self, trade: int) -> PlannedLeg:
        return self.plan.legs[self.plan.book.orders[self.filled.holdings[trade].order].leg]


def _exit_cost(tape: Tape, book: Book, orders: Ints, trade: int, bar: int) -> float:
    leg = book.legs[book.orders[int(orders[trade])].leg]
    slippage = leg.slippage / desk.split_scale(tape, bar)
    left = leg.sign * float(tape.close[bar]) - slippage
    return slippage + desk.commission(tape, leg, left, bar)


def contract_for(spec: Spec, view: View) -> Instrument:
    with in_field("trade_as"):
        return traded_as(view.instrument, spec.trade_as)


def plan_for(
    spec: Spec,
    signals: Signals,
    contract: Instrument | None = None,
    timeline: Timeline | None = None,
) -> Plan:
    timeline = timeline or Timeline.of(signals.view, spec.orders_work)
    contract = contract or contract_for(spec, signals.view)
    spec = spec.on(contract)
    strategies = spec.strategies
    if spec.reverse and len({strategy.direction for strategy in strategies}) == 1:
        raise FieldError(
            {"reverse": "This needs a list of strategies, with a long and a short one."}
        )
    legs: list[PlannedLeg] = []
    exits, trails, starts, steps, records, programs = [], [], [], [], [], Programs(signals)
    for place, strategy in enumerate(strategies):
        with in_field(field_path(place, len(strategies))), signals.scope.sharing():
            fired = sum(before.fired for before in legs)
            leg = PlannedLeg(signals, timeline, strategy, contract, fired)
            if spec.capital is None and (fields := _on_equity(leg)):
                raise FieldError(
                    {fields[0]: "Equity, or a percent of it, needs capital, such as 100000."}
                )
            starts.append(leg.programs(programs))
            steps.append(leg.steps(programs))
            records.append(leg.record())
            legs.append(leg)
            exits.append(leg.exits())
            trails.append(leg.trails())
    width, point_value = max(len(s.parts) for s in strategies), contract.point_value or 1
    orders, levels = zip(*(leg.orders(n, width) for n, leg in enumerate(legs)), strict=True)
    most_adds = max(sum(step.times for step in s.steps) for s in strategies)
    book = Book(
        legs=joined(records),
        parts=joined([leg.parts() for leg in legs]),
        steps=joined(steps),
        programs=np.stack(starts),
        ops=programs.ops,
        operands=programs.operands,
        tolerance=signals.scope.tolerance if len(programs.ops) else 0.0,
        point_value=float(point_value),
        most_fills=2 + codes.MAX_PARTS + most_adds,
        reverse=spec.reverse,
        lasting=any(strategy.good_for for strategy in strategies),
        orders=joined(list(orders)),
        part_levels=np.concatenate(levels),
        exits=_table(exits, codes.NEVER, spare=1),
        flat_bar=np.stack([leg.flat_bar() for leg in legs]),
        trails=_table([np.empty(0) if t is None else t for t in trails], np.nan),
        ticks_per_point=round(1 / contract.tick, 9) if contract.tick else 0.0,
        capital=(spec.capital or np.inf) / point_value,
        loss_limit=(spec.daily_loss_limit or np.inf) / point_value,
    )
    if legs[1:]:
        del orders  # which may be most of the memory
        order = np.lexsort((book.orders["leg"], book.orders["row"]))
        book = book._replace(orders=book.orders.take(order), part_levels=book.part_levels[order])
    return Plan(spec, signals, timeline, contract, legs, book, programs.operand_nodes)


def _on_equity(leg: PlannedLeg) -> list[str]:
    """The fields that go by equity."""
    steps = {"": leg.strategy, **{f"add.{n}.": step for n, step in enumerate(leg.strategy.steps)}}
    names = ("risk_per_trade", "position")
    percents = [
        at + n for at, step in steps.items() for n in names if isinstance(vars(step)[n], str)
    ]
    return percents + leg.reads("equity")


def _table(rows: Sequence[Ints | Floats], filler: float, spare: int = 0) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows)) + spare), filler)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = values
    return table
