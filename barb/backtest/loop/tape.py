"""The bars as the loop reads them, and the arithmetic of their prices.

Prices in the loop are signed: a short's are negated, so that every trade wants them to rise.
Amounts are in points times contracts, which is money over the point value.
"""

from typing import NamedTuple

import numpy as np

from barb.backtest.loop.extensions import called, inlined, method, prefetch
from barb.backtest.loop.records import Leg
from barb.market.bars import Days, Flags, Floats, Ints

AHEAD = 48  # bars that are fetched before they are needed


class Tape(NamedTuple):
    """The base bars on which exits work, and the part of them in which to trade."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    day: Days
    roll_bars: Ints  # where a new contract starts, in a back-adjusted series
    shifts: Floats  # what was added to the prices before each of those, followed by 0
    split_bars: Ints  # where a new share count starts; prices and sizes here are in the latest
    scales: Floats  # what the prices before each of those were divided by, followed by 1
    starts: Ints  # each signal bar's first base bar
    ends: Ints  # and the one after its last, for those that have finished
    outside: Flags  # the bars on which nothing enters; empty if there are none
    ex_bars: Ints  # the first bar of each ex-date, followed by one that never comes
    dividends: Floats
    first: int
    last: int
    noise: float  # prices this close are equal

    @method
    def is_outside(self, bar: int) -> bool:
        return len(self.outside) > 0 and bool(self.outside[bar])

    @method
    def row_end(self, row: int) -> int:
        return int(self.ends[row]) if row < len(self.ends) else self.last + 1

    @method
    def expect(self, bar: int) -> None:
        prefetch(self.open, bar)
        prefetch(self.high, bar)
        prefetch(self.low, bar)
        prefetch(self.close, bar)
        prefetch(self.day, bar)

    @method
    def shift(self, bar: int) -> float:
        """What later rolls added to this bar's prices."""
        if len(self.roll_bars) == 0:
            return 0.0
        return float(self.shifts[count_through(self.roll_bars, bar)])

    @method
    def scale(self, bar: int) -> float:
        """How many of the tape's shares one share of this bar became."""
        return _scale_after(self, bar) if len(self.split_bars) > 0 else 1.0

    @method
    def traded(self, leg: Leg, price: float, bar: int) -> float:
        """What a signed price really was, before later rolls shifted it."""
        return abs(leg.sign * price - self.shift(bar))

    @method
    def signed(self, leg: Leg, price: float, bar: int) -> float:
        """A price of this bar's contract, as the loop holds it."""
        return leg.sign * (price / self.scale(bar) + self.shift(bar))

    @method
    def commission(self, leg: Leg, price: float, bar: int) -> float:
        """In points a contract, for a fill at this signed price."""
        if leg.commission_rate == 0:
            return leg.commission / self.scale(bar)
        return leg.commission_rate * self.traded(leg, price, bar)


@called
def _scale_after(tape: Tape, bar: int) -> float:
    return float(tape.scales[count_through(tape.split_bars, bar)])


@called
def ticks_at(tape: Tape, ticks_per_point: float, bar: int) -> float:
    """Ticks a point; 0 where a price is so few ticks that an unrecorded split must be in it."""
    ticks = ticks_per_point * tape.scale(bar)
    opened = abs(float(tape.open[bar])) * ticks
    if opened >= 1_000:
        return ticks
    before = abs(float(tape.close[max(bar - 1, 0)])) * ticks
    on_ticks = max(abs(opened - np.rint(opened)), abs(before - np.rint(before))) < 1e-3
    return ticks if on_ticks and opened >= 20 else 0.0


@inlined
def count_through(ascending: Ints, last: int) -> int:
    """How many are at most `last`. Code that has np.searchsorted imports SciPy when it loads."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] <= last else (low, middle)
    return low


@inlined
def round_down(price: float, ticks_per_point: float) -> float:
    if ticks_per_point == 0:
        return price
    return float(np.floor(price * ticks_per_point + 1e-6) / ticks_per_point)


@inlined
def round_up(price: float, ticks_per_point: float) -> float:
    return -round_down(-price, ticks_per_point)
