"""Turns strategies into the orders that the fill loop works."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barb.backtest import fills
from barb.backtest.levels import Levels, is_exit_condition
from barb.backtest.signals import Signals
from barb.backtest.strategy import Strategy, field_path
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Known
from barb.expressions.nodes import Node
from barb.expressions.registry import CONDITION
from barb.market.bars import Ints
from barb.market.market import View, misalignment
from barb.market.sessions import DAY, Window

_MOMENTS = {
    "open": "the signal bar's open",
    "next_open": "the next bar's open",
    "close": "the signal bar's close",
}


@dataclass(frozen=True)
class Plan:
    book: fills.Book
    timings: list[str]  # for each leg: open, next_open or close
    signals: int  # those in the period, and one that would enter on the bar after it
    unknown_levels: int  # signals that got no order
    unknown_fields: list[str]
    notes: list[str]


def plan_orders(signals: Signals, strategies: Sequence[Strategy]) -> Plan:
    legs = []
    for place, strategy in enumerate(strategies):
        with in_field(field_path(place, len(strategies))):
            legs.append(_Leg(signals, strategy, place))
    orders = np.concatenate([leg.orders for leg in legs]) if legs[1:] else legs[0].orders
    book = fills.Book(
        legs=np.concatenate([leg.record for leg in legs]),
        orders=in_fill_order(orders) if legs[1:] else orders,
        exit_opens=_padded([leg.exit_opens for leg in legs]),
        flat_bar=np.stack([leg.flat_bar for leg in legs]),
    )
    notes = [note for leg in legs for note in leg.notes + leg.levels.notes]
    if older := dict.fromkeys(part for leg in legs for part in leg.levels.read_early):
        notes.append(f"Read from the bar before, not being known at the entry: {', '.join(older)}.")
    return Plan(
        book,
        timings=[leg.timing for leg in legs],
        signals=sum(leg.fired for leg in legs),
        unknown_levels=sum(int(leg.levels.unknown.sum()) for leg in legs),
        unknown_fields=sorted({field for leg in legs for field in leg.levels.unknown_fields}),
        notes=list(dict.fromkeys(notes)),
    )


def _padded(lists: Sequence[Ints]) -> Ints:
    table = np.full((len(lists), max(map(len, lists)) + 1), fills.NEVER)
    for row, values in zip(table, lists, strict=True):
        row[: len(values)] = values
    return table


def in_fill_order(orders: fills.Records) -> fills.Records:
    return orders.take(np.lexsort((orders["leg"], orders["row"])))


def tape_of(view: View) -> fills.Tape:
    base, tick = view.base, view.instrument.tick
    period = base.between(view.first_day, view.last_day)
    return fills.Tape(
        *(base.open, base.high, base.low, base.close, base.day, view.starts),
        first=period.start,
        last=period.stop - 1,
        ticks_per_point=round(1 / tick, 9) if tick else 0.0,
        noise=1e-12 * abs(float(base.close[period.start])),
    )


class _Leg:
    """One strategy's part of the book."""

    def __init__(self, signals: Signals, strategy: Strategy, place: int) -> None:
        self.signals, self.view, self.strategy = signals, signals.view, strategy
        self.notes: list[str] = []
        with in_field("entry"):
            entry = signals.checked(strategy.entry, CONDITION)
        self.timing = self._timing(entry)
        self.fired, signal_rows = self._signal_rows(entry)
        self.levels = Levels(signals, strategy, signal_rows, at_open=self.timing == "open")
        self.orders = self._orders(signal_rows, place)
        self.record = self._record()
        self.exit_opens = self._exit_opens()
        with in_field("flat_at"):
            self.flat_bar = self._flat_bar()

    def _timing(self, entry: Node) -> str:
        asked, late = self.strategy.entry_at, entry.known == Known.CLOSE
        culprit = f"'{entry.latest_part().text}' is known only at the close"
        if asked == "open" and late:
            raise FieldError(
                {"entry_at": f"Can't enter at the open: {culprit}. Use auto, or prev()."}
            )
        timing = asked if asked != "auto" else "next_open" if late else "open"
        why = {
            "auto": f": {culprit}." if late else ", where the condition is known.",
            "close": ", which is optimistic: an order takes time.",
        }.get(asked, ", as asked.")
        what = "Entries are at" if self.strategy.resting_price is None else "Orders rest from"
        self.notes.append(f"{what} {_MOMENTS[timing]}{why}")
        return timing

    def _record(self) -> fills.Records:
        strategy, point_value = self.strategy, self.view.instrument.point_value or 1
        record = np.zeros(1, dtype=fills.LEG)
        record["style"] = fills.AT_CLOSE if self.timing == "close" else fills.MARKET
        if strategy.resting_price is not None:
            record["style"] = fills.LIMIT_ORDER if strategy.entry_stop is None else fills.STOP_ORDER
        record["sign"] = strategy.sign
        record["exit_bars"] = strategy.exit_bars or fills.NEVER
        record["max_per_day"] = strategy.max_trades_per_day or fills.NEVER
        record["slippage"] = strategy.slippage
        record["commission"] = strategy.commission / point_value
        record["contracts"] = strategy.contracts or 1
        record["risk"] = (strategy.risk_per_trade or 0) / point_value
        for name, unit in self.levels.units.items():
            record[f"{name}_unit"] = unit
        return record

    def _exit_opens(self) -> Ints:
        conditions = {"exit_when": self.strategy.exit_when}
        if is_exit_condition(self.strategy, self.signals):
            conditions["exit_target"] = str(self.strategy.exit_target)
        rows = np.empty(0, dtype=np.int64)
        for field, text in conditions.items():
            if text is not None:
                with in_field(field):
                    node = self.signals.checked(text, CONDITION)
                rows = np.append(rows, self.signals.rows_where(node) + (node.known == Known.CLOSE))
        return self.view.starts[np.sort(rows, kind="stable")]

    def _flat_bar(self) -> Ints:
        base, flat_at = self.view.base, self.strategy.flat_at
        by_day = np.full(base.day[-1] - base.day[0] + 1, fills.NEVER)
        if flat_at is None:
            return by_day
        starts, ends = base.day_starts[:-1], base.day_starts[1:]
        if flat_at.strip().lower() != "close":
            if not base.size.intraday:
                raise BarbError(
                    f"A time needs intraday bars, and these are {base.size}. Use close."
                )
            clock = self.view.instrument.hours.clock(flat_at) or DAY
            if clock <= self.view.window.start:
                raise BarbError(f"{flat_at} is not after the open of {self.view.session}.")
            self.notes += misalignment(base, Window(f"the time before {flat_at}", 0, clock))
            ends = starts + np.add.reduceat(base.clock < clock, starts, dtype=np.int64)
        by_day[base.days - base.day[0]] = ends - 1
        return by_day

    def _signal_rows(self, entry: Node) -> tuple[int, Ints]:
        """How often the entry fired, and the signal bars whose entry falls in the period."""
        view = self.view
        period = view.base.between(view.first_day, view.last_day)
        first_row, last_row = view.rows_holding(period.start, period.stop - 1)
        delay = self.timing == "next_open"
        fired = self.signals.rows_where(entry, "close" if self.timing == "close" else None)
        start, stop, end = fired.searchsorted(
            [first_row - delay, last_row - delay + 1, last_row + 1]
        )
        return int(end - start), fired[start:stop]

    def _orders(self, fired: Ints, place: int) -> fills.Records:
        """An order for each signal whose levels are known."""
        orders = np.empty(len(fired), dtype=fills.ORDER)
        orders["signal_row"], orders["leg"] = fired, place
        orders["row"] = fired + (self.timing == "next_open")
        for name, level in self.levels.values.items():
            orders[name] = level
        return orders[~self.levels.unknown] if self.levels.unknown_fields else orders
