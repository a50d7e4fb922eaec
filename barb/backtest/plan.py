"""The plan: a spec turned into the book of orders that the fill loop works."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from barb.backtest import loop
from barb.backtest.legs import PlannedLeg
from barb.backtest.loop import codes
from barb.backtest.loop.desk import Desk
from barb.backtest.loop.records import Book, Leg, Order, Slot, Step
from barb.backtest.programs import Programs
from barb.backtest.signals import Signals
from barb.backtest.spec import Spec
from barb.backtest.strategy import field_path
from barb.backtest.timeline import Timeline
from barb.errors import FieldError, in_field
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.records import Records, blank, joined


class Plan:
    def __init__(
        self,
        spec: Spec,
        signals: Signals,
        contract: Instrument | None = None,
        timeline: Timeline | None = None,
    ) -> None:
        self.signals, self.view, self.programs = signals, signals.view, Programs(signals)
        self.timeline = timeline or Timeline(self.view, spec.orders_work)
        self.contract = contract or spec.contract(self.view)
        self.spec = spec.on(self.contract)
        if spec.reverse and len({strategy.direction for strategy in spec.strategies}) == 1:
            why = "This needs a list of strategies, with a long and a short one."
            raise FieldError({"reverse": why})
        self.legs: list[PlannedLeg] = []
        self.book = book = self._write_book()
        if self.legs[1:]:
            self.book = book.only(np.lexsort((book.orders["leg"], book.orders["row"])))

    def _write_book(self) -> Book:
        spec, contract, programs, legs = self.spec, self.contract, self.programs, self.legs
        strategies, count = spec.strategies, len(spec.strategies)
        parts, adds = max(len(s.parts) for s in strategies), max(len(s.steps) for s in strategies)
        records, slots = blank(Leg, count), blank(Slot, count, codes.PARTS + parts)
        steps, exits, trails, flat_bars = blank(Step, count, 1 + adds), [], [], []
        for place, strategy in enumerate(strategies):
            with in_field(field_path(place, count)), self.signals.scope.sharing():
                fired = sum(before.fired for before in legs)
                leg = PlannedLeg(self.signals, self.timeline, strategy, contract, fired)
                if spec.capital is None and leg.on_equity:
                    why = "Equity, or a percent of it, needs capital, such as 100000."
                    raise FieldError({leg.on_equity[0]: why})
                legs.append(leg)
                flat_bars.append(leg.flat_bars())
                leg.write(records[place], slots[place, :], steps[place, :], programs)
                exits.append(leg.exit_moments())
                trails.append(leg.trails())
        orders, levels = zip(*(leg.orders(n, parts) for n, leg in enumerate(legs)), strict=True)
        point_value, ops = contract.point_value or 1, programs.ops
        return Book(
            legs=records,
            slots=slots,
            steps=steps,
            orders=joined(list(orders)),
            levels=np.concatenate(levels) if count > 1 else levels[0],
            ops=ops,
            operands=programs.operands,
            tolerance=self.signals.scope.tolerance if len(ops) else 0.0,
            exits=_table(exits, codes.NEVER, spare=1),
            flat_bar=np.stack(flat_bars),
            trails=_table(trails, np.nan),
            most_fills=1 + parts + int(steps["times"].sum(axis=1).max()),
            reverse=spec.reverse,
            lasting=any(strategy.good_for for strategy in strategies),
            point_value=float(point_value),
            ticks_per_point=round(1 / contract.tick, 9) if contract.tick else 0.0,
            capital=(spec.capital or np.inf) / point_value,
            loss_limit=(spec.daily_loss_limit or np.inf) / point_value,
        )

    def simulate(self, book: Book | None = None) -> "Simulation":
        """Fills these orders, or others on the same bars."""
        desk, prices = loop.fill_orders(self.timeline.tape, book or self.book), self.timeline.prices
        strategies, capital = self.spec.strategies, self.spec.capital
        size, *other_sizes = {strategy.fixed_size for strategy in strategies}
        in_points = not other_sizes and capital is None
        ledger = Ledger(
            [Position(self.contract, prices, desk.fills, desk.holdings, partial(_exit_cost, desk))],
            capital=capital,
            benchmark=prices,
            point_worth=size * (self.contract.point_value or 1) if size and in_points else None,
            compounds=any(leg.on_equity for leg in self.legs),
            after_costs=any(s.slippage or s.commission not in (None, 0, "0%") for s in strategies),
        )
        return Simulation(self, desk, ledger)


class Simulation(NamedTuple):
    """A plan that has been through the loop."""

    plan: Plan
    desk: Desk
    ledger: Ledger

    @property
    def position(self) -> Position:
        return self.ledger.positions[0]

    @property
    def orders(self) -> Records[Order]:
        """The one that opened each trade."""
        return self.desk.book.orders.take(self.desk.holdings["order"])


def _exit_cost(desk: Desk, trade: int, bar: int) -> float:
    tape, leg = desk.tape, desk.book.legs[desk.book.orders[desk.holdings[trade].order].leg]
    slippage = leg.slippage / tape.scale(bar)
    return slippage + tape.commission(leg, leg.sign * float(tape.close[bar]) - slippage, bar)


def _table(rows: Sequence[Ints | Floats], filler: float, spare: int = 0) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows)) + spare), filler)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = values
    return table
