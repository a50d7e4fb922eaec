"""One instrument's bars, and the views of them that tools work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.errors import BarbError, in_field
from barb.market.bars import Bars, Ints, day_date
from barb.market.frames import bars_from_frame
from barb.market.instruments import Instrument
from barb.market.periods import days_in_period
from barb.market.sessions import DAY, WHOLE_DAY, Sessions, Window
from barb.market.timeframes import Timeframe, parse_timeframe

# Sources disagree about holidays, so bars that lack this share of the days still cover a period.
_DAYS_THAT_MAY_LACK = 0.02


@dataclass(frozen=True, eq=False)
class History:
    """All the stored bars of one size."""

    bars: Bars
    roll_days: tuple[int, ...] | None = None  # None: the source doesn't say when contracts rolled
    adjusted: bool = False  # whether earlier prices were shifted to close the gaps at rolls
    notes: tuple[str, ...] = ()  # for every card made from these bars
    # Each roll's time, with the points that closing its gap added to all the earlier prices.
    closed_gaps: tuple[tuple[int, float], ...] = ()


@dataclass(frozen=True, eq=False)
class View:
    """One session's whole history at one timeframe, and the period asked for within it."""

    instrument: Instrument
    history: History
    window: Window
    base: Bars  # the session's base bars
    rows: Bars  # the same, at the timeframe
    starts: Ints  # each row's first base bar, followed by the number of base bars
    first_day: int
    last_day: int
    notes: tuple[str, ...]

    @property
    def session(self) -> str | None:
        """The session's name; None for daily data, which has no sessions."""
        return self.window.name if self.base.size.intraday else None

    def rows_holding(self, first_bar: int, last_bar: int) -> tuple[int, int]:
        """The rows in which these two base bars lie."""
        first, last = self.starts.searchsorted([first_bar, last_bar], "right") - 1
        return int(first), int(last)

    def describe(self) -> str:
        """Which bars these are, as a sentence for a card."""
        session = {None: "", WHOLE_DAY: "whole day, "}.get(self.session, f"{self.session}, ")
        source = "" if self.rows is self.base else f" from {self.base.size}"
        return (
            f"{self.instrument.label}, {session}{self.rows.size} bars{source}, "
            f"{day_date(self.first_day)} to {day_date(self.last_day)}."
        ).removeprefix(", ")


class Market:
    """One instrument's bars. It never changes, so threads may share it and its caches."""

    def __init__(
        self, instrument: Instrument, histories: Sequence[History], revision: str = ""
    ) -> None:
        self.instrument = instrument
        self.histories = tuple(sorted(histories, key=lambda history: history.bars.size))
        self.revision = revision
        # The caches hold no reference to the market, so dropping it frees the bars at once.
        self._session = lru_cache(maxsize=4)(_session_bars)
        self._resample = lru_cache(maxsize=8)(Bars.resample)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, instrument: Instrument) -> "Market":
        """A market from lower-case OHLCV columns and a DatetimeIndex in exchange time."""
        bars, notes = bars_from_frame(frame, instrument.hours.day_start)
        return cls(instrument, [History(bars, notes=tuple(notes))])

    def view(
        self,
        timeframe: Timeframe,
        session: str | None = None,
        period: str | None = None,
        *,
        needs_clock: bool = False,
    ) -> View:
        """The bars for a request. `needs_clock` prefers intraday bars to longer daily ones."""
        history, notes = self._choose(timeframe, period, needs_clock)
        notes += history.notes
        base = history.bars
        with in_field("session"):
            if base.size.intraday:
                window = self.instrument.hours.window(session)
                base, session_notes = self._session(base, window)
                notes += session_notes
            else:
                window = self.instrument.hours.window(WHOLE_DAY)
                if session:
                    notes.append(f"The {base.size} bars have no sessions: '{session}' was ignored.")
        rows, starts = self._resample(base, timeframe, window.start)
        with in_field("period"):
            days = days_in_period(period, base.days)
        span = int(days[0]), int(days[-1])
        return View(self.instrument, history, window, base, rows, starts, *span, tuple(notes))

    def timeframe(self, name: str) -> Timeframe:
        """The named timeframe, if the stored bars can make it."""
        timeframe = parse_timeframe(name)
        if not any(history.bars.size.builds(timeframe) for history in self.histories):
            stored = " and ".join(str(history.bars.size) for history in self.histories)
            raise BarbError(f"Can't make {timeframe} bars: only {stored} bars are stored.")
        return timeframe

    def _choose(
        self, timeframe: Timeframe, period: str | None, needs_clock: bool
    ) -> tuple[History, list[str]]:
        """The finest bars that cover the period, or else those that cover most of it."""
        usable = [history for history in self.histories if history.bars.size.builds(timeframe)]
        if needs_clock:
            usable = [history for history in usable if history.bars.size.intraday] or usable
        if len(usable) == 1:
            return usable[0], []
        with in_field("period"):
            wanted = days_in_period(
                period, np.unique(np.concatenate([h.bars.days for h in usable]))
            )
        lacking = [1 - _coverage(history.bars, wanted) for history in usable]
        best = next(
            i for i, lack in enumerate(lacking) if lack <= min(lacking) + _DAYS_THAT_MAY_LACK
        )
        if lacking[best] <= 2 * _DAYS_THAT_MAY_LACK:
            return usable[best], []
        size, share = usable[best].bars.size, 1 - lacking[best]
        return usable[best], [
            f"No one bar size covers this period; the {size} bars cover {share:.0%}."
        ]


def as_market(data: pd.DataFrame | Market, sessions: Sessions | None) -> Market:
    """What the library functions accept: a market, or a DataFrame and its sessions."""
    if not isinstance(data, Market):
        return Market.from_frame(data, Instrument("", sessions=sessions or {}))
    if sessions is None or sessions == data.instrument.sessions:
        return data
    instrument = replace(data.instrument, sessions=sessions)
    if instrument.hours.day_start != data.instrument.hours.day_start:
        raise BarbError("These sessions start the trading day at another time than the market's.")
    return Market(instrument, data.histories, data.revision)


def misalignment(bars: Bars, window: Window) -> list[str]:
    """A warning if the window starts or ends in the middle of these bars."""
    size = bars.size.seconds
    if size <= 60:
        return []
    # The last bar before a break in trading is often short, so it proves nothing.
    clock = bars.clock[:-1][np.diff(bars.clock) == size]
    if any(((clock < edge) & (clock + size > edge)).any() for edge in (window.start, window.end)):
        return [
            f"The stored {bars.size} bars don't line up with {window.name}, "
            "so it holds the bars that open inside it."
        ]
    return []


def _session_bars(bars: Bars, window: Window) -> tuple[Bars, list[str]]:
    session = bars.within(window)
    if len(session) == 0:
        raise BarbError(f"No stored bar opens in the session {window.name}. Try '{WHOLE_DAY}'.")
    return session, misalignment(bars, window)


def _coverage(bars: Bars, wanted_days: NDArray[np.int32]) -> float:
    if bars.size.seconds > DAY:
        return float(((wanted_days >= bars.day[0]) & (wanted_days <= bars.day[-1])).mean())
    return float(np.isin(wanted_days, bars.days).mean())
