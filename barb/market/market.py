"""One instrument's bars, and the views of them that tools work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from barb.errors import BarbError, in_field
from barb.market.bars import PRICES, Bars, Days, Flags, Floats, Ints, day_date, day_number
from barb.market.calendar import Calendar
from barb.market.coverage import Coverage, choose_series
from barb.market.dividends import ACTION_COLUMNS, CorporateActions, Dividends, Split
from barb.market.frames import actions_in, checked_bars
from barb.market.instruments import Instrument
from barb.market.periods import days_in_period
from barb.market.quality import Caveat, on_latest_shares
from barb.market.rolls import RollGap, find_rolls
from barb.market.sessions import DAY, WHOLE_DAY, Sessions, Window
from barb.market.timeframes import DAILY, Timeframe, parse_timeframe
from barb.notes import Note, counted


@dataclass(frozen=True, eq=False)
class History:
    """All the stored bars of one size. A future's are back-adjusted to its last contract, and a
    stock's are on its latest share count."""

    bars: Bars
    roll_days: tuple[int, ...] | None = None  # None: the source doesn't say when contracts rolled
    # Each roll's time, with the points that closing its gap added to all the earlier prices.
    closed_gaps: tuple[tuple[int, float], ...] = ()
    rolls_unknown: bool = False  # a real future, and nothing says or shows when it rolled
    caveats: tuple[Caveat, ...] = ()
    splits: tuple[tuple[int, float], ...] = ()  # each one's trading day and ratio, ascending

    @classmethod
    def adjusted(
        cls,
        raw: Bars,
        instrument: Instrument,
        rolls: Sequence[RollGap],
        closed: Sequence[RollGap],
        splits: Mapping[date, Split] = {},
        caveats: Sequence[Caveat] = (),
        *,
        named: bool = False,
        in_place: bool = False,
    ) -> "History":
        """The bars with the gaps of some of their rolls closed.

        `named` contracts hide no roll. `in_place` spares a copy of prices that nobody else holds.
        """
        days = tuple(roll.day for roll in rolls) if rolls or named else None
        real_future = instrument.profile == "futures" and not instrument.synthetic
        ratios = sorted((day_number(day), split.ratio) for day, split in splits.items())
        history = cls(
            raw,
            roll_days=days,
            closed_gaps=tuple((roll.time, roll.gap) for roll in closed if roll.gap),
            rolls_unknown=days is None and real_future,
            caveats=(*_roll_caveats(instrument.symbol, rolls, closed), *caveats),
            splits=tuple((day, ratio) for day, ratio in ratios if day > raw.day[0]),
        )
        if not history.closed_gaps:
            return history
        prices = {n: getattr(raw, n) if in_place else getattr(raw, n).copy() for n in PRICES}
        for column in prices.values():
            column.flags.writeable = True
            contracts = np.split(column, raw.time.searchsorted(history.roll_times))
            for contract, shift in zip(contracts, history.shifts, strict=True):
                contract += shift
            column.round(10, out=column)  # 0.1 + 0.2 must equal a level of 0.3
        return replace(history, bars=replace(raw, **prices))

    @cached_property
    def roll_times(self) -> Ints:
        return np.array([time for time, _ in self.closed_gaps], dtype=np.int64)

    @cached_property
    def shifts(self) -> Floats:
        """What was added to the prices before each closed gap, followed by 0."""
        return np.cumsum([0.0, *(gap for _, gap in self.closed_gaps[::-1])])[::-1].round(10)

    def shift_at(self, times: Ints) -> Floats:
        """What later rolls added to the prices of the bars that open at these times."""
        return self.shifts[self.roll_times.searchsorted(times, "right")]

    @cached_property
    def split_days(self) -> Days:
        return np.array([day for day, _ in self.splits], dtype=np.int32)

    @cached_property
    def scales(self) -> Floats:
        """What the prices before each split were divided by, followed by 1."""
        scales = np.cumprod([1.0, *(ratio for _, ratio in self.splits[::-1])])[::-1]
        return scales.copy()  # for a reversed view, the fill loop would be compiled a second time

    def scale_on(self, days: Days) -> Floats:
        """What later splits divided the prices of these days by."""
        return self.scales[self.split_days.searchsorted(days, "right")]


def _roll_caveats(symbol: str, rolls: Sequence[RollGap], closed: Sequence[RollGap]) -> list[Caveat]:
    estimated = (
        "The jump at {cases} is estimated from the prices, and is no gain or loss. "
        f"`barb data rolls {symbol}` lists them."
    )
    left_open = (
        "Prices are not adjusted at {cases}, so the gap on such a day is false; "
        "is_roll() marks those days."
    )
    days = {
        estimated: [roll.day for roll in closed if roll.estimated],
        left_open: [roll.day for roll in rolls if roll.gap and roll not in closed],
    }
    return [Caveat(text, np.array(on, np.int32), "contract roll") for text, on in days.items()]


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
    notes: tuple[Note, ...]
    market: "Market"
    coverage: Coverage

    @property
    def calendar(self) -> Calendar:
        return self.market.calendar

    @property
    def days(self) -> Days:
        """The period's trading days."""
        days = self.base.days
        return days[(days >= self.first_day) & (days <= self.last_day)]

    @cached_property
    def dividends(self) -> Dividends:
        return self.market.dividends(self.history)

    @property
    def dividend_notes(self) -> list[Note]:
        """For a stock whose dividends are not on record through the period."""
        return self.missing_dividends() if self.instrument.profile == "stock" else []

    def missing_dividends(self) -> list[Note]:
        first, last = day_date(self.first_day), day_date(self.last_day)
        symbol = self.instrument.symbol
        since = self.market.actions.first_uncovered(first, last)
        if since is None:
            return []
        when = f" for all of this period (first: {since})" if self.market.actions.covers else ""
        text = (
            f"{symbol} has no dividends on record{when}. `barb data fetch {symbol}` adds them, "
            "as does a file with an adjusted close or a dividend column."
        )
        return [Note(text if symbol else f"The bars have no `dividend` column{when}.")]

    @cached_property
    def unfinished(self) -> bool:
        """Whether the last of the rows was still forming when the data ended."""
        return self.coverage.last_is_unfinished(self.rows)

    @property
    def day_unfinished(self) -> bool:
        """Whether the data ends before the session's close on its last day."""
        return self.coverage.ends_early

    @property
    def rolls_inside_a_row(self) -> bool:
        """Whether some row opens in one contract and closes in another."""
        if not self.history.closed_gaps:
            return False
        bars = self.base.time.searchsorted(self.history.roll_times)
        return bool((self.starts[self.starts.searchsorted(bars)] != bars).any())

    def row_shifts(self, *, at_open: bool = False) -> Floats:
        """What later rolls added to each row's prices, at its close or else at its open."""
        bars = self.base.time.searchsorted(self.history.roll_times)
        holding = self.starts.searchsorted(bars, "right") - 1
        rows = self.starts.searchsorted(bars) if at_open else holding
        return self.history.shifts.repeat(np.diff(rows, prepend=0, append=len(self.rows)))

    @property
    def in_session(self) -> Flags:
        """Which of the stored bars are the session's."""
        return self.coverage.inside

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
        self,
        instrument: Instrument,
        histories: Sequence[History],
        revision: str = "",
        actions: CorporateActions | None = None,
    ) -> None:
        self.instrument = instrument
        self.histories = tuple(sorted(histories, key=lambda history: history.bars.size))
        self.revision = revision
        self.actions = actions or CorporateActions()
        self.calendar = Calendar.of(instrument, [h.bars for h in histories])
        # The caches hold no reference to the market, so dropping it frees the bars at once.
        self._coverage = lru_cache(maxsize=4)(partial(Coverage, self.calendar))
        self._dividends: dict[History, Dividends] = {}
        self._resample = lru_cache(maxsize=8)(lambda bars, *how: bars.resample(*how))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, instrument: Instrument) -> "Market":
        """A market from lower-case OHLCV columns and a DatetimeIndex in exchange time.

        A stock's may also have `dividend`, `split` or `adj_close`.
        """
        bars, repairs = checked_bars(frame, instrument.hours.day_start)
        instrument, actions = replace(instrument, frame_zone=bars.zone), CorporateActions()
        if instrument.has_shares and frame.columns.isin(ACTION_COLUMNS).any():
            actions = actions_in(frame, bars)
        bars = on_latest_shares(bars, actions.splits, instrument)
        rolls = find_rolls(bars, instrument)
        history = History.adjusted(bars, instrument, rolls, rolls, actions.splits, repairs)
        return cls(instrument, [history], actions=actions)

    def view(
        self,
        timeframe: Timeframe,
        session: str | None = None,
        period: str | None = None,
        *,
        needs_clock: bool = False,
        warm_up: int = 0,
    ) -> View:
        """The bars for a request.

        `needs_clock` prefers intraday bars to longer daily ones. `warm_up` is how many rows of
        the timeframe the request reads before the first that it reports on.
        """
        history, notes = self._choose(timeframe, session, period, needs_clock, warm_up)
        size = history.bars.size
        if session and not size.intraday:
            notes.append(Note(f"The {size} bars have no sessions: '{session}' was ignored."))
        with in_field("session"):
            window = self.instrument.hours.window(session if size.intraday else WHOLE_DAY)
            coverage = self._coverage(history.bars, window)
        base = coverage.bars
        rows, starts = self._resample(base, timeframe, window)
        with in_field("period"):
            days = days_in_period(period, base.days)
        span = int(days[0]), int(days[-1])
        chosen = base.between(*span)
        first_row, last_row = starts.searchsorted([chosen.start, chosen.stop - 1], "right") - 1
        notes += [
            *(note for caveat in history.caveats for note in caveat.notes(days)),
            *map(Note, window.notes(days)),
            *coverage.warnings,
            *coverage.hole_notes(period),
            *coverage.edge_notes(rows, first_row, last_row),
        ]
        if size <= DAILY and (count := int(self.calendar.is_holiday(days).sum())):
            held = counted(count, "exchange holiday")
            text = f"These bars include {held}, with thin trading or none; is_holiday() marks them."
            notes.append(Note(text))
        return View(
            self.instrument,
            history,
            window,
            base,
            rows,
            starts,
            *span,
            tuple(notes),
            self,
            coverage,
        )

    def holding(
        self, histories: Sequence[History], instrument: Instrument | None = None
    ) -> "Market":
        """This market's calendar and revision, on other bars."""
        return Market(instrument or self.instrument, histories, self.revision, self.actions)

    def dividends(self, history: History) -> Dividends:
        """The ex-dates within these bars, and the cash a share in the units of their prices."""
        if known := self._dividends.get(history):
            return known
        bars = history.bars
        if self.actions.dividends and bars.size.intraday:
            regular = self.calendar.in_session(bars, self.instrument.hours.window(None))
            bars = bars.take(regular) if regular.any() else bars
        found = Dividends.on(bars, self.actions, history.scale_on)
        return self._dividends.setdefault(history, found)

    def timeframe(self, name: str) -> Timeframe:
        """The named timeframe, if the stored bars can make it."""
        timeframe = parse_timeframe(name)
        if not any(history.bars.size.builds(timeframe) for history in self.histories):
            stored = " and ".join(str(history.bars.size) for history in self.histories)
            raise BarbError(f"Can't make {timeframe} bars: only {stored} bars are stored.")
        return timeframe

    def _choose(
        self,
        timeframe: Timeframe,
        session: str | None,
        period: str | None,
        needs_clock: bool,
        warm_up: int,
    ) -> tuple[History, list[Note]]:
        usable = [history for history in self.histories if history.bars.size.builds(timeframe)]
        if needs_clock:
            usable = [history for history in usable if history.bars.size.intraday] or usable
        if timeframe.intraday:
            with in_field("session"):
                window = self.instrument.hours.window(session)
            days_a_row = min(timeframe.seconds / (window.end - window.start), 1)
        else:
            days_a_row = max(timeframe.seconds / DAY * (1 if self.calendar.every_day else 5 / 7), 1)
        with in_field("period"):
            best, notes = choose_series([h.bars for h in usable], period, warm_up * days_a_row)
        return usable[best], notes


def as_market(data: pd.DataFrame | Market, sessions: Sessions | None) -> Market:
    """What the library functions accept: a market, or a DataFrame and its sessions."""
    if not isinstance(data, Market):
        return Market.from_frame(data, Instrument("", sessions=sessions or {}))
    if sessions is None or sessions == data.instrument.sessions:
        return data
    instrument = replace(data.instrument, sessions=sessions)
    if instrument.hours.day_start != data.instrument.hours.day_start:
        raise BarbError("These sessions start the trading day at another time than the market's.")
    return data.holding(data.histories, instrument)
