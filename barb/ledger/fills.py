"""What a source tells the ledger: fills, cash rows, and the prices at which to mark them."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from barb.market import Instrument
from barb.market.bars import Bars, Days, Floats, Ints, tidied
from barb.records import record

OPEN, WITHIN, CLOSE = range(3)  # where in its bar a fill lies
EXIT_REASONS = (
    *("stop", "target", "expression", "timeout", "end"),
    *("trailing_stop", "breakeven", "daily_loss", "wiped_out", "reverse", "closed"),
)
STOP, TARGET, EXPRESSION, TIMEOUT, END, TRAILING_STOP, BREAKEVEN, DAILY_LOSS = range(8)
WIPED_OUT, REVERSE, CLOSED = range(8, 11)
ENTRY = -1


def _no_bars() -> Ints:
    return np.empty(0, dtype=np.int64)


@record
class Fill:
    """Amounts are in points times contracts, which is money over the point value."""

    bar: int
    price: float  # slippage included
    quantity: float  # below 0 for a sale
    commission: float
    slippage: float
    worst: float  # the trade's P&L before commission, at its worst and best in this bar,
    best: float  # from a source that gives holdings
    phase: int
    reason: int  # ENTRY, or a place in EXIT_REASONS


@record
class Holding:
    """What a trade went through, for a source that watched it. A short's prices are negated."""

    order: int  # the source's own number for what opened it
    bars_held: int
    stop: float  # the first one; infinitely far if there was none
    target: float
    lowest: float
    highest: float
    trough: float  # its P&L, counted as a fill's worst is: the least at any price,
    crest: float  # the most at any price,
    peak: float  # the most at a close,
    giveback: float  # and the deepest fall from such a close


class CashRow(NamedTuple):
    """Money that no fill moved, booked at a day's close. A deposit is not profit."""

    day: int
    kind: Literal["fee", "dividend", "interest", "deposit"]
    amount: float  # below 0 when it leaves the account
    equity_before: float | None = None  # for a deposit that came before the close


@dataclass(frozen=True, eq=False)
class Prices:
    """One instrument's bars, and the period among them."""

    instrument: Instrument
    bars: Bars
    first: int
    last: int
    roll_bars: Ints = field(default_factory=_no_bars)  # where a new contract starts
    # What back-adjusting added to the prices before each of those, followed by 0.
    shifts: Floats = field(default_factory=partial(np.zeros, 1))
    ex_bars: Ints = field(default_factory=_no_bars)  # the first bar of each ex-date
    dividends: Floats = field(default_factory=partial(np.empty, 0))  # a share, on each of those
    session_days: Days | None = None  # if the bars also cover holidays that had no session
    split_bars: Ints = field(default_factory=_no_bars)  # where a new share count starts
    # What splits divided the prices before each of those by, followed by 1. Quantities are
    # multiplied by it, so that all fills are in the bars' own shares.
    scales: Floats = field(default_factory=partial(np.ones, 1))

    @cached_property
    def _among_days(self) -> slice:
        first, last = self.bars.day_starts.searchsorted([self.first, self.last], "right")
        return slice(first - 1, last)

    @cached_property
    def day_ends(self) -> Ints:
        """The last bar of each trading day of the period."""
        starts = self.bars.day_starts
        if len(starts) > len(self.bars):  # a bar a day
            return starts[self._among_days]
        return np.append(starts[self._among_days][1:] - 1, self.last)

    @property
    def days(self) -> Days:
        return self.bars.days[self._among_days]

    def shift_at(self, bars: Ints | int) -> Floats:
        """A bar's prices less this are those that traded."""
        return np.asarray(self.shifts[self.roll_bars.searchsorted(bars, "right")])

    def scale_at(self, bars: Ints | int) -> Floats:
        """How many of the bars' shares one share of these bars became."""
        return np.asarray(self.scales[self.split_bars.searchsorted(bars, "right")])

    def traded(self, prices: Floats, bars: Ints) -> Floats:
        """Prices of these bars, in the contract or the share count of their day."""
        if len(self.split_bars):
            return tidied(prices * self.scale_at(bars))
        return prices - self.shift_at(bars)

    def paid_by(self, bars: Ints) -> Floats:
        """All the dividends a share up to each of these bars. Added to prices, they pay a holder
        and charge a short."""
        if len(self.dividends) == 0:
            return np.zeros(len(bars))
        return self._paid[self.ex_bars.searchsorted(bars, "right")]

    @cached_property
    def _paid(self) -> Floats:
        return np.append(0, self.dividends.cumsum())

    def reinvested(self, bars: Ints) -> Floats:
        """What one share from the period's start has grown to, buying at the close before each
        ex-date less the dividend."""
        before = self.bars.close[self.ex_bars - 1]
        growth = np.where(self.ex_bars > self.first, before / (before - self.dividends), 1)
        return np.append(1, growth.cumprod())[self.ex_bars.searchsorted(bars, "right")]
