"""The base bars on which a backtest's orders work, and where its signal bars lie among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from barb.backtest.loop.records import Tape
from barb.ledger.fills import Prices
from barb.market.bars import Bars, Flags, Ints
from barb.market.market import View
from barb.market.sessions import DAY
from barb.market.stretches import places_where


@dataclass(frozen=True, eq=False)
class Timeline:
    view: View
    prices: Prices  # of the session, and of the other hours in which orders work
    tape: Tape

    @classmethod
    def of(cls, view: View, orders_work: str, *, to_the_end: bool = False) -> Self:
        """`to_the_end` goes on past the session's last bar, as far as there are bars."""
        session, starts, ends = view.base, view.starts[:-1], view.starts[1:]
        bars, inside = _watched(view, orders_work)
        period = session.between(view.first_day, view.last_day)
        first, last, outside = period.start, period.stop - 1, np.empty(0, dtype=bool)
        if inside is not None:
            starts, ends, edges = places_where(inside, starts, ends - 1, np.array([first, last]))
            ends, outside = ends + 1, ~inside
            first, last = edges[0], len(bars) - 1 if to_the_end else edges[1]
        rolls = bars.time.searchsorted(view.history.roll_times), view.history.shifts
        paid = bars.day.searchsorted(view.dividends.days), view.dividends.cash
        splits = bars.day.searchsorted(view.history.split_days), view.history.scales
        span = int(first), int(last)
        prices = Prices(view.instrument, bars, *span, *rolls, *paid, session.days, *splits)
        tape = Tape(
            *(bars.open, bars.high, bars.low, bars.close, bars.day),
            starts=starts,
            ends=ends[:-1] if view.unfinished else ends,
            outside=outside,
            roll_bars=prices.roll_bars,
            shifts=prices.shifts,
            split_bars=prices.split_bars,
            scales=prices.scales,
            ex_bars=np.append(prices.ex_bars, len(bars) + 1),
            dividends=prices.dividends,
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


def _watched(view: View, orders_work: str) -> tuple[Bars, Flags | None]:
    """The bars on which stops and targets work, and which are the session's, unless all are."""
    stored, instrument = view.history.bars, view.instrument
    if orders_work == "session" or len(stored) == len(view.base):
        return view.base, None
    if orders_work == "all" or instrument.profile != "stock" or "RTH" not in instrument.sessions:
        return stored, view.in_session
    # A broker works a stock's stops in regular hours only.
    working = view.in_session | view.calendar.in_session(stored, instrument.hours.window("RTH"))
    if working.sum() == len(view.base):
        return view.base, None
    return stored.take(working), view.in_session[working]
