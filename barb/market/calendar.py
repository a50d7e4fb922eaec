"""The days on which a market trades, and the bars that a session holds on them."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barb.market.bars import (
    EVERY_DAY,
    MONDAY_TO_FRIDAY,
    Bars,
    Days,
    Flags,
    Ints,
    day_date,
    day_number,
    merged,
    weekday,
)
from barb.market.instruments import NEW_YORK, Instrument
from barb.market.sessions import DAY, Window, before_midnight
from barb.market.timeframes import DAILY

LONGEST_FESTIVAL = 7  # weekdays for which an exchange of unknown holidays may just be shut
_LONGEST_BREAK = 15  # days without a regular session
_US_ZONES = {NEW_YORK, "America/Chicago", "US/Eastern", "US/Central"}
_STOCK_HOURS = {("09:30", "16:00"), ("08:30", "15:00")}


@dataclass(frozen=True)
class Calendar:
    """US futures and stocks keep the NYSE's holidays. Other markets' are read from their bars."""

    instrument: Instrument
    weekdays: tuple[int, ...] = MONDAY_TO_FRIDAY
    exceptions: tuple[int, ...] = ()  # days on which the bars depart from `weekdays`

    @classmethod
    def of(cls, instrument: Instrument, series: Iterable[Bars]) -> "Calendar":
        if instrument.profile == "crypto":
            return cls(instrument, EVERY_DAY)
        series = [bars for bars in series if bars.size <= DAILY]
        weeks = (usual_week(bars, instrument) for bars in series)
        calendar = cls(instrument, max(weeks, key=len, default=MONDAY_TO_FRIDAY))
        if calendar.known or calendar.every_day or not series:
            return calendar
        traded = merged([bars.days for bars in series])
        usual = calendar.regular_days(traded[0], traded[-1])
        missing = usual[~np.isin(usual, traded)]
        holes = traded.searchsorted(missing)
        holidays = missing[np.bincount(holes)[holes] <= LONGEST_FESTIVAL]
        extra = traded[~is_weekend(traded) & ~np.isin(traded, usual)]
        return replace(calendar, exceptions=(*holidays.tolist(), *extra.tolist()))

    @property
    def every_day(self) -> bool:
        return self.weekdays == EVERY_DAY

    @property
    def known(self) -> bool:
        """Whether the holidays are known, also those to come."""
        instrument = self.instrument
        in_us = instrument.timezone in _US_ZONES and self.weekdays == MONDAY_TO_FRIDAY
        return in_us and instrument.profile in ("futures", "stock")

    @property
    def drops_holidays(self) -> bool:
        """Whether RTH leaves out the bars that trade on a holiday."""
        futures = self.instrument.profile == "futures" and self._rth is not None
        return futures and self.known

    @property
    def early_close(self) -> int:
        """When trading may stop on a half day or a holiday, in seconds into the trading day."""
        eastern = self.instrument.timezone in (NEW_YORK, "US/Eastern")
        return self.instrument.hours.clock("13:00" if eastern else "12:00")

    def is_holiday(self, days: NDArray[Any]) -> Flags:
        return self._is_listed(days, "public")

    def is_half_day(self, days: NDArray[Any]) -> Flags:
        return self._is_listed(days, "half_day")

    def regular_days(self, first: int, last: int) -> Days:
        """The days with a regular session, past or future, both ends included."""
        days = np.arange(first, last + 1, dtype=np.int32)
        usual = _falls_on(self.weekdays, days)
        usual[self._listed(first, last, "public") - first] = False
        if self.exceptions:
            usual ^= np.isin(days, self.exceptions)
        return days.compress(usual)

    def day_after(self, day: int) -> int:
        """The next with a regular session."""
        return int(self.regular_days(day + 1, day + _LONGEST_BREAK)[0])

    def in_session(self, bars: Bars, window: Window) -> Flags:
        """Which bars open in the window. One that lies inside RTH has none on a holiday."""
        inside = bars.inside(window)
        if self.instrument.profile == "stock" and bars.size.intraday and self._rth:
            # On a half day, the hours from the early close to the usual one are after hours.
            regular = self.is_regular(window)
            if regular or window.start == self._rth.end:
                for place in np.flatnonzero(self.is_half_day(bars.days)):
                    of_day = slice(bars.day_starts[place], bars.day_starts[place + 1])
                    clock = bars.clock[of_day]
                    after_hours = (clock >= self.early_close) & (clock < self._rth.end)
                    inside[of_day][after_hours] = not regular
        if self.drops_holidays and self.is_regular(window):
            for place in np.flatnonzero(self.is_holiday(bars.days)):
                inside[bars.day_starts[place] : bars.day_starts[place + 1]] = False
        return inside

    def days_to_count(self, bars: Bars, window: Window) -> Days:
        """The days over which "n days back" counts: for a window inside RTH, those with an RTH."""
        if self._rth is None or not self.is_regular(window):
            return bars.days
        has_rth = np.logical_or.reduceat(self.in_session(bars, self._rth), bars.day_starts[:-1])
        days: Days = bars.days[has_rth]
        return days

    def is_regular(self, window: Window) -> bool:
        """Whether the window is RTH, or a part of it."""
        rth = self._rth
        return rth is not None and rth.start <= window.start and window.end <= rth.end

    @cached_property
    def _rth(self) -> Window | None:
        hours = self.instrument.hours
        return hours.window("RTH") if hours.default_session == "RTH" else None

    def _is_listed(self, days: NDArray[Any], category: str) -> Flags:
        if len(days) == 0:
            return np.zeros(0, dtype=bool)
        first, last = days.min(), days.max()
        table = np.zeros(last - first + 1, dtype=bool)
        table[self._listed(first, last, category) - first] = True
        return np.asarray(table.take(days - first))

    def _listed(self, first: int, last: int, category: str) -> Days:
        """The NYSE's days of this category, both ends included."""
        if not self.known:
            return np.empty(0, dtype=np.int32)
        # Oil, gold and bonds trade on when a funeral or a storm shuts the stock market.
        follows_stocks = any(span in _STOCK_HOURS for span in self.instrument.sessions.values())
        years = range(day_date(first).year, day_date(last).year + 1)
        listed = _nyse(years, category, follows_stocks)
        return listed[(listed >= first) & (listed <= last)]


def _falls_on(weekdays: Container[int], days: NDArray[Any]) -> Flags:
    return np.array([day in weekdays for day in range(7)]).take(weekday(days))


def is_weekend(days: NDArray[Any]) -> Flags:
    weekend: Flags = weekday(days) >= 5
    return weekend


def usual_week(bars: Bars, instrument: Instrument) -> tuple[int, ...]:
    """Only its bars tell a plain symbol's week, or that a stock rests on Fridays."""
    rests_on_fridays = instrument.profile == "stock" and 4 not in bars.weekdays
    return bars.weekdays if instrument.profile == "plain" or rests_on_fridays else MONDAY_TO_FRIDAY


def is_day_off(
    days: NDArray[Any], instrument: Instrument, weekdays: Iterable[int] = MONDAY_TO_FRIDAY
) -> Flags:
    """Weekends, for the kinds of market that are sure to be shut on them."""
    if instrument.profile in ("crypto", "plain"):
        return np.zeros(len(days), dtype=bool)
    return _falls_on({5, 6}.difference(weekdays), days)


def is_closed(
    wall: Ints, size: int, instrument: Instrument, weekdays: Iterable[int] = MONDAY_TO_FRIDAY
) -> Flags:
    """Which bars, by their wall-clock opening seconds, lie wholly in the halt or the weekend."""
    hours = instrument.hours
    ends = np.stack([wall, wall + size - 1])
    day, clock = np.divmod(ends + before_midnight(hours.day_start), DAY)
    closed = is_day_off(day.ravel(), instrument, weekdays).reshape(day.shape)
    if hours.day_start and hours.default_session == "RTH" and instrument.timezone not in _US_ZONES:
        closed &= (weekday(day) != 5) | (clock >= hours.window("RTH").start)  # Friday night
    if window := hours.extended:
        closed |= (clock < window.start) | (clock >= window.end)
    return np.asarray(closed.all(axis=0))


def closed_bars(bars: Bars, instrument: Instrument) -> Ints:
    """The bars that are stamped while the market is shut."""
    week = usual_week(bars, instrument)
    if bars.size > DAILY:
        return np.empty(0, dtype=np.int64)
    if bars.size == DAILY:
        return np.flatnonzero(is_day_off(bars.day, instrument, week))
    maybe = is_day_off(bars.days, instrument, week).repeat(np.diff(bars.day_starts))
    if window := instrument.hours.extended:
        maybe |= ~bars.inside(window)
    at = np.flatnonzero(maybe)
    opens = bars.day[at].astype(np.int64) * DAY - before_midnight(instrument.hours.day_start)
    return at[is_closed(opens + bars.clock[at], bars.size.seconds, instrument, week)]


@lru_cache(maxsize=64)
def _nyse(years: range, category: str, with_unscheduled: bool) -> Days:
    from holidays import financial_holidays  # here, since most DataFrames never need it

    def named_days(of_years: Iterable[int]) -> dict[Any, str]:
        return financial_holidays("NYSE", years=of_years, categories=(category,))

    yearly = tuple(named_days([2024]).values())  # a year that had each of them, and no other
    named = named_days(years).items()
    days = [day_number(d) for d, name in named if with_unscheduled or name.startswith(yearly)]
    return np.array(sorted(days), dtype=np.int32)
