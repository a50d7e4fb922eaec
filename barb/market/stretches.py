"""A session's bars, as stretches of the stored ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from barb.market.bars import ARRAYS, Bars, Flags, Ints, run_starts
from barb.market.sessions import Window
from barb.market.timeframes import DAILY, Timeframe


def bars_where(whole: Bars, inside: Flags) -> Bars:
    """As `whole.take(inside)`. A column is copied only once it is read: daily work reads few."""
    edges = run_starts(inside)[int(not inside[0]) :]
    starts, ends = edges[:-1:2], edges[1::2]
    part = object.__new__(_Stretches)
    vars(part).update(
        {name: getattr(whole, name) for name in ("size", "zone", "frame", "weekdays")}
    )
    vars(part).update(whole=whole, starts=starts, ends=ends)
    return part


class _Stretches(Bars):
    whole: Bars | None = None  # None in a changed copy, which has all its own columns
    starts: Ints
    ends: Ints

    def __getattr__(self, name: str) -> Any:
        if name not in ARRAYS:
            raise AttributeError(name)
        stored, spans = (
            getattr(self.whole, name),
            map(slice, self.starts.tolist(), self.ends.tolist()),
        )
        column = vars(self)[name] = np.concatenate([stored[span] for span in spans])
        column.flags.writeable = False
        return column

    def resample(self, size: Timeframe, session: Window, offset: int = 0) -> tuple[Bars, Ints]:
        whole = self.whole
        if whole is None or size != DAILY or size == self.size or not self._one_a_day():
            return super().resample(size, session, offset)
        cuts = np.column_stack([self.starts, self.ends]).ravel()
        cuts = cuts[cuts < len(whole)]
        days = replace(
            whole.take(self.starts),
            size=size,
            high=np.maximum.reduceat(whole.high, cuts)[::2].copy(),
            low=np.minimum.reduceat(whole.low, cuts)[::2].copy(),
            close=whole.close[self.ends - 1],
            volume=np.add.reduceat(whole.volume, cuts)[::2].copy(),
        )
        return days, self.day_starts

    def _one_a_day(self) -> bool:
        return np.array_equal(self.ends - self.starts, np.diff(self.day_starts))
