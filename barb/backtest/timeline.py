"""The base bars on which a backtest's orders work, and where its signal bars lie among them."""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from barb.backtest.loop.tape import Tape
from barb.ledger.fills import Prices
from barb.market.bars import Bars, Flags, Ints
from barb.market.coverage import Coverage
from barb.market.market import View
from barb.market.stretches import Stretches


class _Watched(NamedTuple):
    """The bars on which stops and targets work."""

    bars: Bars
    outside: Flags = np.empty(0, dtype=bool)  # those that are not the session's, if any
    place: Callable[[Ints], Ints] = np.asarray  # where ascending bars of the session lie among them


# Finding these reads every stored bar, so they last as long as a market keeps the session.
_KNOWN: WeakKeyDictionary[Coverage, dict[str, _Watched]] = WeakKeyDictionary()


class Timeline:
    def __init__(self, view: View, orders_work: str, *, to_the_end: bool = False) -> None:
        """`to_the_end` goes on past the session's last bar, as far as there are bars."""
        known = _KNOWN.setdefault(view.coverage, {})
        if orders_work not in known:
            known[orders_work] = _watched(view, orders_work)
        bars, outside, place = known[orders_work]
        starts, ends = view.starts[:-1], view.starts[1:]
        if len(outside):
            starts, ends = place(starts), place(ends - 1) + 1
        period = view.base.between(view.first_day, view.last_day)
        first, last = place(np.array([period.start, period.stop - 1])).tolist()
        last = len(bars) - 1 if to_the_end and len(outside) else last
        self.view, self.place = view, place
        # The first and last signal bar of the period.
        self.first_row, self.last_row = (starts.searchsorted([first, last], "right") - 1).tolist()
        rolls = bars.time.searchsorted(view.history.roll_times), view.history.shifts
        ex_bars, cash = bars.day.searchsorted(view.dividends.days), view.dividends.cash
        splits = bars.day.searchsorted(view.history.split_days), view.history.scales
        self.prices = Prices(
            view.instrument, bars, first, last, *rolls, ex_bars, cash, view.base.days, *splits
        )
        self.tape = Tape(
            *(bars.open, bars.high, bars.low, bars.close, bars.day, *rolls, *splits),
            starts=starts,
            ends=ends[:-1] if view.unfinished else ends,
            outside=outside,
            ex_bars=np.append(ex_bars, len(bars) + 1),
            dividends=cash,
            first=first,
            last=last,
            noise=1e-12 * abs(float(bars.close[first])),
        )


def _watched(view: View, orders_work: str) -> _Watched:
    bars, inside, instrument = view.history.bars, view.in_session, view.instrument
    if orders_work == "session" or len(bars) == len(view.base):
        return _Watched(view.base)
    # A broker works a stock's stops in regular hours only.
    if orders_work != "all" and instrument.profile == "stock" and "RTH" in instrument.sessions:
        working = inside | view.calendar.in_session(bars, instrument.hours.window("RTH"))
        if working.sum() == len(view.base):
            return _Watched(view.base)
        bars, inside = bars.take(working), inside[working]
    return _Watched(bars, ~inside, Stretches(inside).places)
