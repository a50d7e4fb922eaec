"""The base bars on which a backtest's orders work, and where its signal bars lie among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from barb.backtest.records import Tape
from barb.ledger.fills import Prices
from barb.market.bars import Bars, Ints
from barb.market.market import View
from barb.market.sessions import DAY


@dataclass(frozen=True, eq=False)
class Timeline:
    view: View
    prices: Prices  # the session's bars, or all the stored ones
    tape: Tape

    @classmethod
    def of(cls, view: View, all_hours: bool = False) -> Self:
        session, starts, ends = view.base, view.starts[:-1], view.starts[1:]
        bars = view.history.bars if all_hours else session
        period = session.between(view.first_day, view.last_day)
        first, last, outside = period.start, period.stop - 1, np.empty(0, dtype=bool)
        if len(bars) > len(session):
            places = bars.time.searchsorted(session.time)
            starts, ends = places[starts], places[ends - 1] + 1
            first, last, outside = places[first], places[last], np.ones(len(bars), dtype=bool)
            outside[places] = False
        rolls = bars.time.searchsorted(view.history.roll_times), view.history.shifts
        prices = Prices(view.instrument, bars, int(first), int(last), *rolls)
        tape = Tape(
            *(bars.open, bars.high, bars.low, bars.close, bars.day),
            starts=starts,
            ends=ends[:-1] if view.unfinished else ends,
            outside=outside,
            roll_bars=prices.roll_bars,
            shifts=prices.shifts,
            first=prices.first,
            last=prices.last,
            noise=1e-12 * abs(float(bars.close[first])),
        )
        return cls(view, prices, tape)

    @property
    def bars(self) -> Bars:
        return self.prices.bars

    @cached_property
    def period_rows(self) -> tuple[int, int]:
        """The first and last signal bar of the period."""
        first, last = self.tape.starts.searchsorted([self.tape.first, self.tape.last], "right") - 1
        return int(first), int(last)

    @property
    def pauses(self) -> bool:
        """Whether the session's intraday bars ever stop, overnight or for a weekend."""
        view, days = self.view, self.view.base.days
        shuts = view.window.end - view.window.start < DAY or len(days) <= days[-1] - days[0]
        return bool(view.base.size.intraday and shuts)

    def place(self, session_bars: Ints) -> Ints:
        """Where these base bars of the session lie on the tape."""
        if len(self.tape.outside) == 0:
            return session_bars
        return self.bars.time.searchsorted(self.view.base.time[session_bars])
