"""Turns strategies into the book of orders that the fill loop works."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barb.backtest import fills
from barb.backtest.account import Account
from barb.backtest.ledger import Ledger
from barb.backtest.legs import PlannedLeg
from barb.backtest.records import Book, Order, Records, joined
from barb.backtest.signals import Signals
from barb.backtest.strategy import Strategy, field_path
from barb.backtest.timeline import Timeline
from barb.errors import FieldError, in_field
from barb.market import Instrument
from barb.market.bars import Floats, Ints
from barb.market.market import View


@dataclass(frozen=True, eq=False)
class Plan:
    signals: Signals
    timeline: Timeline
    account: Account
    contract: Instrument
    legs: list[PlannedLeg]
    book: Book

    @property
    def view(self) -> View:
        return self.timeline.view

    @property
    def strategies(self) -> list[Strategy]:
        return [leg.strategy for leg in self.legs]

    @cached_property
    def money_a_point(self) -> float | None:
        """What a point is worth, where every trade has one size and there is no capital."""
        sizes = {None if s.size is not None else s.contracts or 1 for s in self.strategies}
        size = sizes.pop()
        if size is None or sizes or self.account.capital is not None:
            return None
        return size * (self.contract.point_value or 1)

    @property
    def money_leads(self) -> bool:
        return self.money_a_point is None

    @property
    def knows_money(self) -> bool:
        return self.money_leads or self.contract.point_value is not None

    def ledger(self, filled: fills.Filled) -> Ledger:
        bars, tape = self.timeline.bars, self.timeline.tape
        account = self.contract, self.account.capital
        return Ledger(bars, tape.first, tape.last, *account, filled.fills, filled.holdings)

    def work(self, book: Book | None = None) -> Ledger:
        """The ledger of these orders, or of others on the same bars."""
        return self.ledger(fills.fill_orders(self.timeline.tape, book or self.book))


def money_ranks(money_a_point: Iterable[float | None]) -> bool:
    """Whether backtests must be compared in money: points serve only if all are worth the same."""
    worth = set(money_a_point)
    return None in worth or len(worth) > 1


def plan_orders(
    signals: Signals,
    timeline: Timeline,
    strategies: Sequence[Strategy],
    account: Account,
    contract: Instrument,
) -> Plan:
    legs: list[PlannedLeg] = []
    exits, trails = [], []
    for place, strategy in enumerate(strategies):
        with in_field(field_path(place, len(strategies))):
            if isinstance(strategy.size, str) and account.capital is None:
                field = "risk_per_trade" if strategy.position is None else "position"
                raise FieldError({field: "A percent of equity needs capital, such as 100000."})
            leg = PlannedLeg(signals, timeline, strategy, sum(before.fired for before in legs))
            legs.append(leg)
            exits.append(leg.exits())
            trails.append(leg.trails())
    width, point_value = max(len(s.parts) for s in strategies), contract.point_value or 1
    orders, levels = zip(*(leg.orders(n, width) for n, leg in enumerate(legs)), strict=True)
    book = Book(
        legs=joined([leg.record(contract) for leg in legs]),
        parts=joined([leg.parts() for leg in legs]),
        orders=joined(list(orders)),
        part_levels=np.concatenate(levels),
        exits=_table(exits, fills.NEVER, spare=1),
        flat_bar=np.stack([leg.flat_bar() for leg in legs]),
        trails=_table([np.empty(0) if t is None else t for t in trails], np.nan),
        ticks_per_point=round(1 / contract.tick, 9) if contract.tick else 0.0,
        capital=(account.capital or np.inf) / point_value,
        loss_limit=(account.daily_loss_limit or np.inf) / point_value,
    )
    if legs[1:]:
        del orders  # which may be most of the memory
        book = with_orders(book, book.orders, book.part_levels)
    return Plan(signals, timeline, account, contract, legs, book)


def with_orders(book: Book, orders: Records[Order], part_levels: Floats) -> Book:
    """The book with these orders in place of its own, put in the order of filling."""
    order = np.lexsort((orders["leg"], orders["row"]))
    return book._replace(orders=orders.take(order), part_levels=part_levels[order])


def _table(rows: Sequence[Ints | Floats], filler: float, spare: int = 0) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows)) + spare), filler)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = values
    return table
