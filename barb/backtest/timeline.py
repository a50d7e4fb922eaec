"""The base bars on which a backtest's orders work, and where its signal bars lie among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from barb.backtest.loop.tape import Tape
from barb.ledger.fills import Prices
from barb.market.bars import Bars, Flags, Ints
from barb.market.market import View
from barb.market.sessions import DAY
from barb.market.stretches import Stretches


@dataclass(frozen=True, eq=False)
class Timeline:
    view: View
    prices: Prices  # of the session, and of the other hours in which orders work
    tape: Tape
    place: Callable[[Ints], Ints]  # where ascending base bars of the session lie on the tape

    @classmethod
    def of(cls, view: View, orders_work: str, *, to_the_end: bool = False) -> Self:
        """`to_the_end` goes on past the session's last bar, as far as there are bars."""
        session, (bars, outside, place) = view.base, _watched(view, orders_work)
        starts, ends = view.starts[:-1], view.starts[1:]
        if len(outside):
            starts, ends = place(starts), place(ends - 1) + 1
        period = session.between(view.first_day, view.last_day)
        first, last = place(np.array([period.start, period.stop - 1]))
        last = len(bars) - 1 if to_the_end and len(outside) else last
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
        return cls(view, prices, tape, place)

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


class _Watched(NamedTuple):
    """The bars on which stops and targets work."""

    bars: Bars
    outside: Flags  # those that are not the session's; empty if all are
    place: Callable[[Ints], Ints]


# Finding these reads every stored bar, so they last as long as a market keeps the session's bars.
_BEYOND_SESSION: WeakKeyDictionary[Bars, dict[bool, _Watched | None]] = WeakKeyDictionary()


def _watched(view: View, orders_work: str) -> _Watched:
    instrument, in_session = view.instrument, _Watched(view.base, np.empty(0, bool), np.asarray)
    if orders_work == "session" or len(view.history.bars) == len(view.base):
        return in_session
    # A broker works a stock's stops in regular hours only.
    is_stock = instrument.profile == "stock" and "RTH" in instrument.sessions
    regular, known = is_stock and orders_work != "all", _BEYOND_SESSION.setdefault(view.base, {})
    if regular not in known:
        known[regular] = _beyond_session(view, regular)
    return known[regular] or in_session


def _beyond_session(view: View, only_regular_hours: bool) -> _Watched | None:
    bars, inside = view.history.bars, view.in_session
    if only_regular_hours:
        working = inside | view.calendar.in_session(bars, view.instrument.hours.window("RTH"))
        if working.sum() == len(view.base):
            return None
        bars, inside = bars.take(working), inside[working]
    return _Watched(bars, ~inside, Stretches(inside).places)
