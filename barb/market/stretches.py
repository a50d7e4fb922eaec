"""A session's bars, as stretches of the stored ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barb.market.bars import ARRAYS, Bars, Flags, Floats, Ints, run_starts
from barb.market.sessions import Window
from barb.market.timeframes import DAILY, Timeframe


def places_where(inside: Flags) -> Callable[[Ints], Ints]:
    """As `np.flatnonzero(inside).take` of ascending places, and quicker for flags in runs."""
    starts, ends = _runs(inside)
    return partial(_places, starts=starts, ends=ends)


def bars_where(whole: Bars, inside: Flags) -> Bars:
    """As `whole.take(inside)`. A column is copied only once it is read: daily work reads few."""
    starts, ends = _runs(inside)
    in_each_day = np.diff(_count_before(whole.day_starts, starts, ends))
    part = object.__new__(_Stretches)
    vars(part).update(
        {name: getattr(whole, name) for name in ("size", "zone", "frame", "weekdays")},
        whole=whole,
        starts=starts,
        ends=ends,
        day=whole.days.repeat(in_each_day),
        day_starts=np.append(0, in_each_day[in_each_day > 0].cumsum()),
    )
    part.day.flags.writeable = False
    return part


def _runs(inside: Flags) -> tuple[Ints, Ints]:
    """The starts and ends of those in which it is true."""
    edges = run_starts(inside)[int(not inside[0]) :]
    return edges[:-1:2], edges[1::2]


def _places(ascending: Ints, starts: Ints, ends: Ints) -> Ints:
    """Where these bars of the runs lie among all the bars."""
    counts = np.cumsum(ends - starts)
    skipped: Ints = (ends - counts).repeat(np.diff(ascending.searchsorted(counts), prepend=0))
    return ascending + skipped


def _count_before(places: Ints, starts: Ints, ends: Ints) -> Ints:
    """How many bars of the runs lie before each place."""
    run = np.minimum(ends.searchsorted(places), len(ends) - 1)
    to_come = ends[run] - places.clip(starts[run], ends[run])
    return np.asarray(np.cumsum(ends - starts)[run] - to_come)


class _Stretches(Bars):
    whole: Bars | None = None  # None in a changed copy, which has all its own columns
    starts: Ints
    ends: Ints

    def __getattr__(self, name: str) -> Any:
        if name not in ARRAYS:
            raise AttributeError(name)
        stored = getattr(self.whole, name)
        spans = map(slice, self.starts.tolist(), self.ends.tolist())
        column = vars(self)[name] = np.concatenate([stored[span] for span in spans])
        column.flags.writeable = False
        return column

    def resample(self, size: Timeframe, session: Window, offset: int = 0) -> tuple[Bars, Ints]:
        whole = self.whole
        if whole is None or size != DAILY or size == self.size or not self._are_days(whole):
            return super().resample(size, session, offset)
        # A table with a row for each day's bars is quicker to reduce than the hours between them.
        width = int((self.ends - self.starts).max())
        rows = np.minimum(self.starts, len(whole) - width)
        cuts = np.stack([self.starts, self.ends]) - rows + width * np.arange(len(rows))
        cuts = cuts.T[width * len(rows) > cuts.T]

        def each_day(how: np.ufunc, column: Floats) -> Floats:
            return how.reduceat(sliding_window_view(column, width)[rows].ravel(), cuts)[::2].copy()

        days = replace(
            whole.take(self.starts),
            size=size,
            high=each_day(np.maximum, whole.high),
            low=each_day(np.minimum, whole.low),
            close=whole.close[self.ends - 1],
            volume=each_day(np.add, whole.volume),
        )
        return days, self.day_starts

    def _are_days(self, whole: Bars) -> bool:
        """Whether there is one stretch a day, and their table would be no larger than a column."""
        lengths = self.ends - self.starts
        fits = lengths.max() * len(lengths) <= len(whole)
        return bool(fits) and np.array_equal(lengths, np.diff(self.day_starts))
