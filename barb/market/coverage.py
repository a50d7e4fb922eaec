"""How well the bars cover a period: which series serves it best, and what that leaves out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from barb.errors import BarbError
from barb.market.bars import Bars, Days, chunks, day_date, merged
from barb.market.calendar import LONGEST_FESTIVAL, Calendar
from barb.market.periods import days_in_period, period_bounds
from barb.market.sessions import DAY, WHOLE_DAY, Window, before_midnight, format_clock
from barb.market.stretches import Stretches
from barb.market.timeframes import DAILY
from barb.notes import Note, counted, warning

# Sources disagree about holidays, so bars that lack this share of the days still cover a period.
_DAYS_THAT_MAY_LACK = 0.02
# Finer bars are worth the loss of a few days to warming up.
_DAYS_THAT_MAY_WARM_UP = 0.1
_LONGEST_PAUSE = 4  # trading days
_USUAL_DAYS = 20  # the days beside the first or last that show the usual hours
_FEWEST_DAYS_FOR_A_HABIT = 5
_FEW_ROWS = 5  # among so few, an unfinished one bends the answer


def choose_series(
    series: Sequence[Bars], period: str | None, warm_up_days: float
) -> tuple[int, list[Note]]:
    """The finest of these that cover the period and its warm-up, or else most of them."""
    if len(series) == 1:
        return 0, []
    wanted = days_in_period(period, merged([bars.days for bars in series]))
    covered = np.array([_coverage(bars, wanted, 0) for bars in series])
    warm = np.array([_coverage(bars, wanted, warm_up_days) for bars in series])
    eligible = np.where(warm >= warm.max() - _DAYS_THAT_MAY_WARM_UP, covered, -1)
    best, but_for_warm_up = _first_of_the_best(eligible), _first_of_the_best(covered)
    size, notes = series[best].size, []
    if but_for_warm_up < best:
        notes.append(
            Note(
                f"The {series[but_for_warm_up].size} bars start too late to warm this up, "
                f"so the {size} bars were used."
            )
        )
    if covered[best] < 1 - 2 * _DAYS_THAT_MAY_LACK:
        notes.append(
            warning(
                f"No one bar size covers this period; the {size} bars cover {covered[best]:.0%}. "
                "Import the rest, or narrow the period."
            )
        )
    return best, notes


def _first_of_the_best(shares: np.ndarray) -> int:
    return int((shares >= shares.max() - _DAYS_THAT_MAY_LACK).argmax())


def _coverage(bars: Bars, wanted: Days, warm_up_days: float) -> float:
    """The share of the wanted days that these bars hold, with so many trading days before."""
    if bars.size.seconds <= DAY:
        return float(np.isin(wanted, bars.days[math.ceil(warm_up_days) :]).mean())
    first = bars.day[0] + warm_up_days * 7 / 5
    return float(((wanted >= first) & (wanted <= bars.day[-1])).mean())


class Hole(NamedTuple):
    after: int  # the last day with bars
    until: int  # the next one
    missing: int  # trading days


def find_holes(bars: Bars, calendar: Calendar) -> list[Hole]:
    if bars.size > DAILY:
        return []
    days = bars.days
    regular = replace(calendar, exceptions=()).regular_days(days[0], days[-1])
    traded = np.zeros(days[-1] - days[0] + 1, dtype=bool)
    traded[days - days[0]] = True
    next_bars = days.searchsorted(regular[~traded.take(regular - days[0])])
    holes = Counter(next_bars.tolist()).items()
    return [Hole(int(days[at - 1]), int(days[at]), missing) for at, missing in holes]


class Coverage:
    """The stored bars that lie in a session, and what of it they miss."""

    def __init__(self, calendar: Calendar, stored: Bars, window: Window) -> None:
        self.calendar, self.stored, self.window = calendar, stored, window
        self.inside = calendar.in_session(stored, window)
        if not self.inside.any():
            holiday = " but on a holiday" if stored.inside(window).any() else ""
            raise BarbError(
                f"No stored bar opens in the session {window.name}{holiday}. Try '{WHOLE_DAY}'."
            )
        self._stretches = None if self.inside.all() else Stretches(self.inside)
        self.bars = self._stretches.take(stored) if self._stretches else stored
        self.warnings = session_notes(stored, window, calendar)
        self._holes = [h for h in find_holes(self.bars, calendar) if h.missing > _LONGEST_PAUSE]
        self._end = int(stored.clock[-1]) + stored.size.seconds

    def hole_notes(self, period: str | None) -> list[Note]:
        first, last = period_bounds(period, self.bars.days)
        holes = [hole for hole in self._holes if hole.until >= first and hole.after < last]
        if not holes:
            return []
        worst = max(holes, key=lambda hole: hole.missing)
        sure = self.calendar.known or self.calendar.every_day or worst.missing > LONGEST_FESTIVAL
        others = f", the longest of {len(holes)}" if holes[1:] else ""
        text = (
            f"The data has a hole of {counted(worst.missing, 'trading day')} between "
            f"{day_date(worst.after)} and {day_date(worst.until)}{others}. Gaps, indicators and "
            "open trades step across it as if it were one night: import the missing days."
        )
        return [warning(text, when=sure)]

    @cached_property
    def starts_late(self) -> bool:
        """Whether the data starts after the session's open on its first day."""
        stored, day = self.stored, int(self.bars.day[0])
        if not stored.size.intraday or stored.day[0] < day:
            return False
        usual, opens = self.window.on(day).start, self._daily_edges[0]
        if not self.window.moving:
            if not opens and not self.calendar.is_regular(self.window):
                return False
            usual = opens[len(opens) * 3 // 4] if opens else usual
        return bool(stored.clock[0] > usual)

    @cached_property
    def ends_early(self) -> bool:
        """Whether the data ends before the session's close on its last day."""
        stored, day = self.stored, self.bars.day[-1:]
        if not stored.size.intraday or stored.day[-1] > day[0]:
            return False
        usual, ends = self.window.on(int(day[0])).end, self._daily_edges[1]
        if not ends and not self.calendar.is_regular(self.window):
            return False
        if ends:
            usual = min(usual, ends[len(ends) // 4])
        if self.calendar.is_half_day(day)[0] or self.calendar.is_holiday(day)[0]:
            usual = min(usual, self.calendar.early_close)
        return self._end < usual

    @cached_property
    def _daily_edges(self) -> tuple[list[int], list[int]]:
        """When the days after the first open, and those before the last end, each sorted.

        Hours differ by vendor and by year, so these say what the first and the last should hold.
        """
        # A moving window's bars end at other times on other days.
        bars = self.stored if self.window.moving else self.bars
        starts = bars.day_starts[1:-1]
        first, last = starts[:_USUAL_DAYS], starts[-_USUAL_DAYS:] - 1
        if self._stretches and bars is self.bars:  # so that their clocks need no copy
            first, last = self._stretches.places(first), self._stretches.places(last)
        clock = self.stored.clock
        return sorted(clock[first].tolist()), sorted((clock[last] + bars.size.seconds).tolist())

    def first_is_incomplete(self, rows: Bars) -> bool:
        """Of the rows that the session's bars make."""
        size = rows.size
        if size == self.bars.size or self.bars.size > DAILY:
            return False
        if size.intraday:
            return self.starts_late and bool(self.stored.clock[0] > rows.clock[0])
        if self.starts_late or size == DAILY:
            return self.starts_late
        earlier, first = rows.periods(size, self._earlier_and_first_day)
        return bool(earlier == first)

    def last_is_unfinished(self, rows: Bars) -> bool:
        size = rows.size
        if size == self.bars.size or self.bars.size > DAILY:
            return False
        if size.intraday:
            return self.ends_early and bool(self._end < rows.clock[-1] + size.seconds)
        if self.ends_early or size == DAILY:
            return self.ends_early
        last, following = rows.periods(size, self._last_and_next_day)
        return bool(last == following)

    @cached_property
    def _earlier_and_first_day(self) -> Days:
        """Where the holidays are unknown, the day just before the first may have been one."""
        first = int(self.bars.day[0])
        back = 1 if self.calendar.known or self.calendar.every_day else 2
        earlier = self.calendar.regular_days(first - 30, first - 1)[-back]
        return np.array([earlier, first], dtype=np.int32)

    @cached_property
    def _last_and_next_day(self) -> Days:
        last = int(self.bars.day[-1])
        return np.array([last, self.calendar.day_after(last)], dtype=np.int32)

    def edge_notes(self, rows: Bars, first_row: int, last_row: int) -> list[Note]:
        """Notes on an incomplete first or last row, if the period's rows include it."""
        texts, size, days = [], rows.size, self.bars.day
        if first_row == 0 and self.first_is_incomplete(rows):
            start = self._moment(days[0], self.bars.clock[0] if self.starts_late else None)
            texts.append(f"The first {size} bar is incomplete: the data starts on {start}.")
        if last_row == len(rows) - 1 and self.last_is_unfinished(rows):
            end = self._moment(days[-1], self._end if self.ends_early else None)
            texts.append(f"The last {size} bar is unfinished: the data ends on {end}.")
        if last_row - first_row < _FEW_ROWS and not size.intraday:
            return [warning(f"{text} Don't compare it with whole ones.") for text in texts]
        return list(map(Note, texts))

    def _moment(self, day: int, clock: int | None) -> str:
        """A trading day, or the date and time of day of a moment in it."""
        if clock is None:
            return f"{day_date(day):%A %Y-%m-%d}"
        evening = before_midnight(self.calendar.instrument.hours.day_start)
        shift, seconds = divmod(int(clock) - evening, DAY)
        return f"{day_date(day + shift)} at {format_clock(seconds)}"


def misalignment(bars: Bars, window: Window) -> list[Note]:
    """A warning if the window starts or ends in the middle of these bars, saying what it holds."""
    size = bars.size.seconds
    if size <= 60 or not bars.size.intraday:
        return []
    # The last bar before a break in trading is often short, so it proves nothing.
    clock = bars.clock[:-1][np.diff(bars.clock) == size]
    moved = []
    for verb, edge in (("opens", window.start), ("closes", window.end)):
        if len(across := clock[(clock < edge) & (clock + size > edge)]):
            moved.append(f"{verb} at {_time_of_day(bars, int(across[-1]) + size)}")
    if not moved:
        return []
    asked = "-".join(_time_of_day(bars, edge) for edge in (window.start, window.end))
    return [
        warning(
            f"{window.name} {' and '.join(moved)} on these bars: {bars.size} bars don't line up "
            f"with {asked}, so its prices are those of other times. Import finer bars."
        )
    ]


def session_notes(stored: Bars, window: Window, calendar: Calendar) -> list[Note]:
    """What the session's open and close really are, where the bars miss them."""
    if notes := misalignment(stored, window):
        return notes
    few_days = len(stored.days) < _FEWEST_DAYS_FOR_A_HABIT
    if window.moving or few_days or not calendar.is_regular(window):
        return []
    first = DAY
    for part in chunks(len(stored)):
        clock = stored.clock[part]
        first = int(clock[clock >= window.start].min(initial=first))
        if first < window.start + 60:
            return []
    if first >= window.end:
        return []
    return [
        warning(
            f"{window.name} opens at {_time_of_day(stored, first)} on these bars, which have none "
            f"from {_time_of_day(stored, window.start)}. Import the whole session."
        )
    ]


def _time_of_day(bars: Bars, clock: int) -> str:
    first = bars.stamps(slice(1))[0]
    seconds = first.hour * 3600 + first.minute * 60 + first.second
    return format_clock(seconds - bars.clock[0] + clock)
