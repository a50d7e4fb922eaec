"""Turns strategies into the orders that the fill loop works."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barb.backtest import fills
from barb.backtest.signals import Signals
from barb.backtest.strategy import MAX_AMOUNT, Strategy, field_path
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.kinds import Kind, Known
from barb.expressions.nodes import Constant, Node
from barb.expressions.registry import CONDITION, NUMBER
from barb.market.bars import Flags, Floats, Ints
from barb.market.market import View, misalignment
from barb.market.sessions import DAY, Window

_DISTANCES = {
    "stop": "stop_loss",
    "target": "take_profit",
    "trail": "trailing_stop",
    "breakeven": "breakeven_after",
}
_WITH_UNIT = re.compile(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*([%Rr])\s*")
_TIMINGS = {
    "open": "Entries are at the signal bar's open",
    "next_open": "Entries are at the next bar's open",
    "close": "Entries are at the signal bar's close",
}


@dataclass(frozen=True)
class Plan:
    book: fills.Book
    timings: list[str]  # for each leg: open, next_open or close
    signals: int  # those in the period, and one that would enter on the bar after it
    unknown_levels: int  # signals that got no order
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
        exit_due=np.stack([leg.exit_due for leg in legs]),
        flat_bar=np.stack([leg.flat_bar for leg in legs]),
    )
    notes = list(dict.fromkeys(note for leg in legs for note in leg.notes))
    fired, unknown = sum(leg.fired for leg in legs), sum(leg.unknown_levels for leg in legs)
    return Plan(book, [leg.timing for leg in legs], fired, unknown, notes)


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
        self.sign = 1.0 if strategy.direction == "long" else -1.0
        self.notes: list[str] = []
        with in_field("entry"):
            entry = signals.checked(strategy.entry, CONDITION)
        self.timing = self._timing(entry)
        self.record = self._record()
        self.exit_due = self._exit_due()
        with in_field("flat_at"):
            self.flat_bar = self._flat_bar()
        self.fired, signal_rows = self._signal_rows(entry)
        self.orders = self._orders(signal_rows, place)
        self.unknown_levels = len(signal_rows) - len(self.orders)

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
        rests = self.strategy.resting_price is not None
        what = (
            _TIMINGS[timing].replace("Entries are at", "Orders rest from")
            if rests
            else _TIMINGS[timing]
        )
        self.notes.append(what + why)
        return timing

    def _record(self) -> fills.Records:
        strategy, point_value = self.strategy, self.view.instrument.point_value or 1
        record = np.zeros(1, dtype=fills.LEG)
        record["style"] = fills.AT_CLOSE if self.timing == "close" else fills.MARKET
        if strategy.resting_price is not None:
            record["style"] = fills.LIMIT_ORDER if strategy.entry_stop is None else fills.STOP_ORDER
        record["sign"] = self.sign
        record["exit_bars"] = strategy.exit_bars or fills.NEVER
        record["max_per_day"] = strategy.max_trades_per_day or fills.NEVER
        record["slippage"] = strategy.slippage
        record["commission"] = strategy.commission / point_value
        record["contracts"] = strategy.contracts or 1
        record["risk"] = (strategy.risk_per_trade or 0) / point_value
        return record

    def _exit_conditions(self) -> dict[str, Node]:
        """exit_when, and exit_target if that is a condition."""
        conditions = {}
        if self.strategy.exit_when is not None:
            with in_field("exit_when"):
                conditions["exit_when"] = self.signals.checked(self.strategy.exit_when, CONDITION)
        if isinstance(self.strategy.exit_target, str):
            with in_field("exit_target"):
                node = self.signals.checked(self.strategy.exit_target, None)
            conditions |= {"exit_target": node} if node.kind is Kind.CONDITION else {}
        return conditions

    def _exit_due(self) -> Flags:
        due = np.zeros(len(self.view.rows) + 1, dtype=bool)
        for node in self._exit_conditions().values():
            due[self.signals.rows_where(node) + (node.known == Known.CLOSE)] = True
        return due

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
        first_row, last_row = view.starts.searchsorted([period.start, period.stop - 1], "right") - 1
        delay = self.timing == "next_open"
        fired = self.signals.rows_where(entry)
        start, stop, end = fired.searchsorted(
            [first_row - delay, last_row - delay + 1, last_row + 1]
        )
        return int(end - start), fired[start:stop]

    def _orders(self, fired: Ints, place: int) -> fills.Records:
        """An order for each signal whose levels are known."""
        strategy, delay = self.strategy, self.timing == "next_open"
        orders = np.empty(len(fired), dtype=fills.ORDER)
        orders["signal_row"], orders["row"], orders["leg"] = fired, fired + delay, place
        resting = "entry_limit" if strategy.entry_stop is None else "entry_stop"
        target = None if "exit_target" in self._exit_conditions() else strategy.exit_target
        levels = {
            "price": self._price(resting, strategy.resting_price, fired, unset=0),
            "stop_price": self._price("stop_price", strategy.stop_price, fired, unset=-math.inf),
            "target_price": self._price("exit_target", target, fired, unset=math.inf),
            **{name: self._distance(name, field, fired) for name, field in _DISTANCES.items()},
        }
        unknown = np.zeros(len(fired), dtype=bool)
        for name, level in levels.items():
            orders[name] = level
            unknown |= np.isnan(level)
        return orders[~unknown] if unknown.any() else orders

    def _price(
        self, field: str, given: float | str | None, rows: Ints, unset: float
    ) -> Floats | float:
        if given is None:
            return unset
        with in_field(field):
            return self.sign * self._level(self.signals.checked(str(given), NUMBER), rows)

    def _distance(self, name: str, field: str, rows: Ints) -> Floats | float:
        given = getattr(self.strategy, field)
        if given is None:
            return math.inf
        with in_field(field):
            if with_unit := _WITH_UNIT.fullmatch(str(given)):
                in_risks = with_unit[2] != "%"
                if in_risks and not (name in ("target", "breakeven") and self.strategy.has_stop):
                    raise BarbError("R is for take_profit and breakeven_after, and needs a stop.")
                self.record[f"{name}_unit"] = fills.RISKS if in_risks else fills.PERCENT
                given = float(with_unit[1])
            node = self.signals.checked(str(given), NUMBER)
            if isinstance(node, Constant) and not 0 < node.value <= MAX_AMOUNT:
                raise BarbError(f"A distance is above 0 in either direction, up to {MAX_AMOUNT:g}.")
            if node.kind is Kind.PRICE:
                raise BarbError(
                    f"'{node.text}' is a price, and this is a distance from the fill. "
                    "Prices go in stop_price and exit_target."
                )
            return self._level(node, rows)

    def _level(self, node: Node, rows: Ints) -> Floats | float:
        if isinstance(node, Constant):
            return node.value
        before_close = self.timing == "open"
        if before_close and node.known == Known.CLOSE:
            self.notes.append(
                "Levels that need the signal bar's close are read from the bar before."
            )
        return self.signals.at(node, rows, before_close=before_close).array
