"""The days on which a market trades, and the bars that a session holds on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barb.market.bars import Bars, Days, Flags, Ints, day_date, day_number
from barb.market.instruments import NEW_YORK, Instrument
from barb.market.sessions import DAY, Window
from barb.market.timeframes import DAILY

_US_ZONES = {NEW_YORK, "America/Chicago", "US/Eastern", "US/Central"}
_STOCK_HOURS = {("09:30", "16:00"), ("08:30", "15:00")}


@dataclass(frozen=True)
class Calendar:
    """US futures and stocks keep the NYSE's holidays. Those of other markets are not known."""

    instrument: Instrument
    every_day: bool = False  # weekends are trading days

    @classmethod
    def of(cls, instrument: Instrument, series: Iterable[Bars]) -> "Calendar":
        """Of a plain symbol, only its bars tell whether it trades at weekends."""
        every_day = instrument.profile == "crypto"
        if instrument.profile == "plain":
            samples = (bars.day[:: len(bars) // 1000 + 1] for bars in series if bars.size <= DAILY)
            every_day = any(is_weekend(days).mean() > 0.2 for days in samples)
        return cls(instrument, every_day)

    @property
    def known(self) -> bool:
        instrument = self.instrument
        return instrument.profile in ("futures", "stock") and instrument.timezone in _US_ZONES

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
        return days if self.every_day else days[~is_weekend(days) & ~self.is_holiday(days)]

    def in_session(self, bars: Bars, window: Window) -> Flags:
        """Which bars open in the window. One that lies inside RTH has none on a holiday."""
        inside = bars.inside(window)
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
        if not self.known or len(days) == 0:
            return np.zeros(len(days), dtype=bool)
        # Oil, gold and bonds trade on when a funeral or a storm shuts the stock market.
        follows_stocks = any(span in _STOCK_HOURS for span in self.instrument.sessions.values())
        years = range(day_date(days.min()).year, day_date(days.max()).year + 1)
        listed = _nyse(years, category, follows_stocks)
        found: Flags = listed[listed.searchsorted(days)] == days
        return found


def is_weekend(days: NDArray[Any]) -> Flags:
    weekend: Flags = (days + 3) % 7 >= 5  # 1970-01-01 was a Thursday
    return weekend


def is_day_off(days: NDArray[Any], instrument: Instrument) -> Flags:
    """Weekends, for the kinds of market that are sure to be shut on them."""
    return is_weekend(days) & (instrument.profile not in ("crypto", "plain"))


def is_closed(wall: Ints, instrument: Instrument) -> Flags:
    """Which of these wall-clock seconds fall in the daily halt or on a weekend."""
    hours = instrument.hours
    day, clock = np.divmod(wall + -hours.day_start % DAY, DAY)
    closed = is_day_off(day, instrument)
    if "eth" in map(str.casefold, instrument.sessions):
        window = hours.window("ETH")
        closed |= (clock < window.start) | (clock >= window.end)
    return closed


@lru_cache(maxsize=64)
def _nyse(years: range, category: str, with_unscheduled: bool) -> Days:
    """The days in order, followed by one that is later than any other."""
    from holidays import financial_holidays  # here, since most DataFrames never need it

    def named_days(of_years: Iterable[int]) -> dict[Any, str]:
        return financial_holidays("NYSE", years=of_years, categories=(category,))

    yearly = tuple(named_days([2024]).values())  # a year that had each of them, and no other
    named = named_days(years).items()
    days = [day_number(d) for d, name in named if with_unscheduled or name.startswith(yearly)]
    return np.array([*sorted(days), np.iinfo(np.int32).max], dtype=np.int32)
