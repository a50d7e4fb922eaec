"""Bars as read-only arrays, placed on the trading-day calendar."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.market.sessions import DAY, Window, before_midnight
from barb.market.timeframes import DAILY, NANOS, WEEKLY, Timeframe

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Days = NDArray[np.int32]  # trading days, counted from 1970
_Table = pd.DataFrame | Mapping[str, Any]  # with COLUMNS

PRICES = ("open", "high", "low", "close")
COLUMNS = (*PRICES, "volume")
MONDAY_TO_FRIDAY, EVERY_DAY = (0, 1, 2, 3, 4), (0, 1, 2, 3, 4, 5, 6)
ARRAYS = ("time", "day", "clock", *COLUMNS)
_CHUNK = 65_536
_EPOCH = date(1970, 1, 1).toordinal()
_NANOS_IN = {"s": NANOS, "ms": 10**6, "us": 10**3, "ns": 1}


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def day_date(number: int) -> date:
    return date.fromordinal(_EPOCH + int(number))


def weekday(days: NDArray[Any]) -> NDArray[Any]:
    """Monday is 0."""
    since_monday = days + 3  # 1970-01-01 was a Thursday
    return np.asarray(since_monday - since_monday // 7 * 7)  # several times quicker than %


def month_numbers(days: NDArray[np.int32]) -> Ints:
    """Months since January 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def stamps_in(zone: tzinfo | None, times: Ints) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(times.view("datetime64[ns]"), name="time")
    return index.tz_localize("UTC").tz_convert(zone) if zone else index


def tidied(values: Floats) -> Floats:
    """To 14 digits, which drops the noise of dividing by a split's ratio and multiplying again."""
    with np.errstate(all="ignore"):
        unit = 10.0 ** np.clip(13 - np.floor(np.log10(np.abs(values))), 0, 22)
    return np.asarray(np.rint(values * unit) / unit)


def merged(ascending: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The union of ascending days or times. Symbols of one exchange mostly have the same."""
    union = ascending[0]
    for each in ascending[1:]:
        if not np.array_equal(each, union[len(union) - len(each) :]):
            union = np.sort(np.concatenate([union, each]), kind="stable")
            union = union[run_starts(union)[:-1]]
    return union


def chunks(count: int) -> Iterator[slice]:
    """So many places, in pieces whose arithmetic stays in the processor's cache."""
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def run_starts(*keys: NDArray[Any]) -> Ints:
    """Where each run of equal keys starts, followed by the end of the last run."""
    edges = np.empty(len(keys[0]) + 1, dtype=bool)
    edges[0] = edges[-1] = True
    np.not_equal(keys[0][1:], keys[0][:-1], out=edges[1:-1])
    for key in keys[1:]:
        edges[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(edges)


@dataclass(frozen=True, eq=False)
class Bars:
    """Bars of one size, oldest first, each stamped with its opening time."""

    size: Timeframe
    zone: tzinfo | None  # None for dates, and for stamps given without a zone
    time: Ints  # nanoseconds since 1970, in UTC when there is a zone
    day: NDArray[np.int32]  # the trading day, in days since 1970
    clock: NDArray[np.int32]  # seconds since the trading day started
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats  # NaN where unknown
    # While a DataFrame that shares these prices lives, pandas copies them before any write.
    frame: pd.DataFrame | None = None
    weekdays: tuple[int, ...] = MONDAY_TO_FRIDAY  # on which the market usually trades

    def __post_init__(self) -> None:
        for name in ARRAYS:
            getattr(self, name).flags.writeable = False

    def __len__(self) -> int:
        return len(self.day)

    @classmethod
    def of(cls, index: pd.DatetimeIndex, given: _Table, size: Timeframe, day_start: int) -> "Bars":
        """Wraps clean, ascending bars, stamped in exchange time. Their columns are not copied."""
        nanos_in_unit = _NANOS_IN[index.unit]
        if nanos_in_unit > 1:
            index[:: max(len(index) - 1, 1)].as_unit("ns")  # raises if an end is out of its range
        wall_time = (index.tz_localize(None) if index.tz else index).asi8
        a_second = NANOS // nanos_in_unit
        columns: dict[str, Any] = {n: np.ascontiguousarray(given[n], np.float64) for n in COLUMNS}
        if not size.intraday:
            dates = (wall_time // a_second + before_midnight(day_start)) // DAY
            day, midnight = dates.astype(np.int32), dates * (DAY * NANOS)
            week = _usual_weekdays(day) if size == DAILY else MONDAY_TO_FRIDAY
            return cls(size, None, midnight, day, np.zeros_like(day), **columns, weekdays=week)
        day, clock, starts = _on_calendar(wall_time, a_second, day_start)
        time = index.asi8 if nanos_in_unit == 1 else index.asi8 * nanos_in_unit
        if day_start:
            _move_friday_nights(day, clock, starts)
        days = day[starts[:-1]]
        week = _usual_weekdays(days[run_starts(days)[:-1]])
        return cls(size, index.tz, time, day, clock, **columns, weekdays=week)

    @property
    def days_a_year(self) -> int:
        """Trading days, by which daily returns are annualised."""
        return 365 if self.weekdays == EVERY_DAY else round(252 * len(self.weekdays) / 5)

    def periods(self, size: Timeframe, days: Days | None = None) -> NDArray[Any]:
        """A number for the day, week, month, quarter or year of each bar, or of these days."""
        days = self.day if days is None else days
        if size == DAILY:
            return days
        if size == WEEKLY:
            # Where Sunday follows the weekend, as in Riyadh, it starts the week.
            starts_early = 6 in self.weekdays and self.weekdays != EVERY_DAY
            return (days + (5 if starts_early else 3)) // 7
        return month_numbers(days) // (size.seconds // (30 * DAY))

    @cached_property
    def day_starts(self) -> Ints:
        """The first bar of each trading day, followed by the number of bars."""
        return run_starts(self.day)

    @cached_property
    def highest(self) -> float:
        return float(self.high.max(initial=0))

    @cached_property
    def days(self) -> Days:
        return self.day[self.day_starts[:-1]]

    def take(self, which: slice | Flags | Ints) -> "Bars":
        return replace(self, **{name: getattr(self, name)[which] for name in ARRAYS})

    def less(self, points: Floats | float) -> "Bars":
        """These bars with lower prices."""
        if not np.count_nonzero(points):
            return self
        prices = {name: getattr(self, name) - points for name in PRICES}
        for shifted in prices.values():
            shifted.round(10, out=shifted)  # 0.1 + 0.2 must equal a level of 0.3
        return replace(self, **prices)

    def times(self, scale: float) -> "Bars":
        """These bars in shares that are each this many of their own."""
        if scale == 1:
            return self
        prices: dict[str, Any] = {name: tidied(getattr(self, name) * scale) for name in PRICES}
        return replace(self, **prices, volume=tidied(self.volume / scale))

    def followed_by(self, day: int, clock: int, day_start: int, price: float) -> "Bars":
        """These bars plus a flat one, for evaluating rules at the next open."""
        since_midnight = pd.Timedelta(seconds=clock - before_midnight(day_start))
        opens = pd.DatetimeIndex([day_date(day)]) + since_midnight
        opens = opens.tz_localize(
            self.zone, nonexistent="shift_forward", ambiguous=np.array([True])
        )
        flat = dict.fromkeys(PRICES, price) | {"volume": 0.0}
        made_up = Bars.of(opens, flat, self.size, day_start)
        both: dict[str, Any] = {n: np.append(getattr(self, n), vars(made_up)[n]) for n in ARRAYS}
        return replace(made_up, **both, weekdays=self.weekdays)

    def between(self, first_day: int, last_day: int) -> slice:
        """The bars of these trading days, both included."""
        edges = self.day.searchsorted(np.array([first_day, last_day + 1], dtype=np.int32))
        return slice(int(edges[0]), int(edges[1]))

    def inside(self, window: Window) -> Flags:
        start, end = self._edges(window)
        inside = self.clock >= start
        inside &= self.clock < end
        return inside

    def _edges(self, window: Window) -> tuple[Ints | int, Ints | int]:
        """The window's start and end on each bar's day."""
        if not window.moving:
            return window.start, window.end
        (starts, ends), bars = window.edges(self.days), np.diff(self.day_starts)
        return starts.repeat(bars), ends.repeat(bars)

    def stamps(self, which: slice | Flags | Ints = slice(None)) -> pd.DatetimeIndex:
        """Opening times in the exchange's zone."""
        return stamps_in(self.zone, self.time[which])

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: getattr(self, name) for name in COLUMNS}, index=self.stamps())

    def resample(self, size: Timeframe, session: Window, offset: int = 0) -> tuple["Bars", Ints]:
        """Coarser bars, and the first of these bars in each, followed by the number of bars.

        Intraday ones count from `offset` seconds after the session's open.
        """
        if size == self.size:
            return self, np.arange(len(self) + 1)
        since_open = self.clock
        if size.intraday:
            since_open = self.clock - np.asarray(self._edges(session)[0] + offset, np.int32)
            starts = run_starts(self.day, since_open // size.seconds)
        else:
            starts = self.day_starts[self._period_starts(size)]
        first = starts[:-1]
        # A bar whose first minutes are missing still opens on the grid.
        late = since_open[first] % size.seconds if size.intraday else np.zeros(1, np.int32)
        coarse = replace(
            self,
            size=size,
            time=self.time[first] - late.astype(np.int64) * NANOS,
            day=self.day[first],
            clock=self.clock[first] - late,
            open=self.open[first],
            high=np.maximum.reduceat(self.high, first),
            low=np.minimum.reduceat(self.low, first),
            close=self.close[starts[1:] - 1],
            volume=np.add.reduceat(self.volume, first),
        )
        return coarse, starts

    def _period_starts(self, size: Timeframe) -> Ints:
        """The first of `days` in each day, week, month, quarter or year; then their number."""
        days = self.days
        if size > WEEKLY:  # finding each month's first day is quicker than each day's month
            first, last = month_numbers(days[[0, -1]])
            firsts = np.arange(first, last + 1).astype("datetime64[M]").astype("datetime64[D]")
            tried = np.append(days.searchsorted(firsts.astype(np.int32)), len(days))
            return tried[run_starts(self.periods(size, days[tried[:-1]]))]
        return run_starts(self.periods(size, days))


def _on_calendar(wall_time: Ints, a_second: int, day_start: int) -> tuple[Days, Days, Ints]:
    """Each stamp's trading day and clock, and where the days start."""
    early = before_midnight(day_start)
    first, last = (wall_time[[0, -1]] // a_second + early) // DAY if len(wall_time) else (0, 0)
    days = np.arange(first, last + 1)
    opens = days * DAY - early
    starts = np.concatenate([[0], wall_time.searchsorted(opens[1:] * a_second), [len(wall_time)]])
    clock = (-opens).astype(np.int32).repeat(np.diff(starts))
    for part in chunks(len(clock)):
        clock[part] += (wall_time[part] // a_second).astype(np.int32)  # both wrap round alike
    return days.astype(np.int32).repeat(np.diff(starts)), clock, starts[run_starts(starts)[:-1]]


def _usual_weekdays(days: Days) -> tuple[int, ...]:
    counts = np.bincount(weekday(days), minlength=7)
    if len(days) < 10:  # too few to show which days are missing
        return EVERY_DAY if counts[5:].sum() > 0.2 * len(days) else MONDAY_TO_FRIDAY
    usual = counts > counts.max() / 2
    return tuple(np.flatnonzero(usual).tolist()) if usual[5:].any() else MONDAY_TO_FRIDAY


def _move_friday_nights(day: Days, clock: Days, starts: Ints) -> None:
    """Where Mondays have no night session of their own, as in Shanghai, Friday's is theirs."""
    days, opens, ends = day[starts[:-1]], clock[starts[:-1]], clock[starts[1:] - 1]
    weekdays = weekday(days)
    if not np.isin((0, 5), weekdays).all() or (weekdays == 6).any():
        return
    monday_opens = opens[weekdays == 0].min()
    if not (opens[(weekdays > 0) & (weekdays < 5)] < monday_opens).any():
        return
    for at in np.flatnonzero((weekdays == 5) & (ends < monday_opens)):
        # After a holiday on the Monday, the next day may have no night of its own either.
        joins = at + 1 < len(days) and days[at + 1] - days[at] <= 3 and opens[at + 1] > ends[at]
        day[starts[at] : starts[at + 1]] = days[at + 1] if joins else days[at] + 2
