"""A session's bars, as stretches of the stored ones. This spares copies, and changes no result."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barb.market.bars import ARRAYS, Bars, Flags, Floats, Ints, run_starts
from barb.market.sessions import Window
from barb.market.timeframes import DAILY, Timeframe


class Stretches:
    """The runs in which some flags are true."""

    def __init__(self, inside: Flags) -> None:
        edges = run_starts(inside)[int(not inside[0]) :]
        self.starts, self.ends = edges[:-1:2], edges[1::2]
        self._counts = np.cumsum(self.ends - self.starts)

    def places(self, ascending: Ints) -> Ints:
        """As `np.flatnonzero(inside)[ascending]`."""
        in_each = np.diff(ascending.searchsorted(self._counts), prepend=0)
        skipped: Ints = (self.ends - self._counts).repeat(in_each)
        return ascending + skipped

    def take(self, whole: Bars) -> Bars:
        """As `whole.take(inside)`. A column is copied once it is read: daily work reads few."""
        run = np.minimum(self.ends.searchsorted(whole.day_starts), len(self.ends) - 1)
        to_come = self.ends[run] - whole.day_starts.clip(self.starts[run], self.ends[run])
        in_each_day = np.diff(self._counts[run] - to_come)
        part = object.__new__(_LazyBars)
        vars(part).update(
            {name: getattr(whole, name) for name in ("size", "zone", "frame", "weekdays")},
            whole=whole,
            stretches=self,
            day=whole.days.repeat(in_each_day),
            day_starts=np.append(0, in_each_day[in_each_day > 0].cumsum()),
        )
        part.day.flags.writeable = False
        return part


class _LazyBars(Bars):
    whole: Bars | None = None  # None in a changed copy, which has all its own columns
    stretches: Stretches

    def __getattr__(self, name: str) -> Any:
        if name not in ARRAYS:
            raise AttributeError(name)
        stored = getattr(self.whole, name)
        spans = map(slice, self.stretches.starts.tolist(), self.stretches.ends.tolist())
        column = vars(self)[name] = np.concatenate([stored[span] for span in spans])
        column.flags.writeable = False
        return column

    def resample(self, size: Timeframe, session: Window, offset: int = 0) -> tuple[Bars, Ints]:
        whole = self.whole
        if whole is None or size != DAILY or size == self.size:
            return super().resample(size, session, offset)
        # A table with a row for each day's bars is quicker to reduce than the hours between them.
        starts, ends = self.stretches.starts, self.stretches.ends
        width = int((ends - starts).max())
        one_a_day = np.array_equal(ends - starts, np.diff(self.day_starts))
        if not one_a_day or width * len(starts) > len(whole):
            return super().resample(size, session, offset)
        rows = np.minimum(starts, len(whole) - width)
        cuts = np.stack([starts, ends]) - rows + width * np.arange(len(rows))
        cuts = cuts.T[width * len(rows) > cuts.T]

        def each_day(how: np.ufunc, column: Floats) -> Floats:
            return how.reduceat(sliding_window_view(column, width)[rows].ravel(), cuts)[::2].copy()

        days = replace(
            whole.take(starts),
            size=size,
            high=each_day(np.maximum, whole.high),
            low=each_day(np.minimum, whole.low),
            close=whole.close[ends - 1],
            volume=each_day(np.add, whole.volume),
        )
        return days, self.day_starts
