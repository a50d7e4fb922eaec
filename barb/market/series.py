"""Raw bars of one size as the store keeps them, and how they are adjusted on reading."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.market.bars import Bars, Days, Ints
from barb.market.instruments import Instrument
from barb.market.market import History
from barb.market.quality import Caveat, find_flaws
from barb.market.rolls import back_adjusted
from barb.market.timeframes import Timeframe
from barb.notes import Note, counted


@dataclass(frozen=True)
class Roll:
    time: datetime  # the first bar of the new contract
    old: str  # the contracts' names, which are empty for a roll that the user gave
    new: str
    gap: float | None  # the new close less the old; None if the two never shared a bar


@dataclass(frozen=True, eq=False)
class RawSeries:
    """The index of `bars` is ascending and unique: UTC times within a day, otherwise dates."""

    size: Timeframe
    bars: pd.DataFrame
    sources: tuple[str, ...] = ()
    rolls: tuple[Roll, ...] = ()
    # Every contract's bars, with a `contract` column, so that a later import can stitch afresh.
    contracts: pd.DataFrame | None = None

    @property
    def stitched(self) -> bool:
        return self.contracts is not None and self.contracts["contract"].nunique() > 1


def nanos(index: pd.Index) -> Ints:
    """The stamps of a DatetimeIndex as nanoseconds since 1970."""
    return pd.DatetimeIndex(index).as_unit("ns").to_numpy("datetime64[ns]").view(np.int64)


def local_times(index: pd.Index, instrument: Instrument) -> pd.DatetimeIndex:
    """Stamps in the instrument's zone. Dates stay as they are."""
    times = pd.DatetimeIndex(index)
    return times.tz_convert(ZoneInfo(instrument.timezone)) if times.tz else times


def trading_days(index: pd.Index, instrument: Instrument) -> pd.DatetimeIndex:
    times = local_times(index, instrument)
    if times.tz is None:
        return times
    until_midnight = pd.Timedelta(seconds=-instrument.hours.day_start % 86_400)
    return (times.tz_localize(None) + until_midnight).normalize()


def to_bars(frame: pd.DataFrame, size: Timeframe, instrument: Instrument) -> Bars:
    local = frame.set_axis(local_times(frame.index, instrument)) if size.intraday else frame
    return Bars.from_frame(local, size, instrument.hours.day_start if size.intraday else 0)


def roll_starts(series: RawSeries) -> Ints:
    """The first bar of the new contract at each roll."""
    return np.asarray(series.bars.index.searchsorted([roll.time for roll in series.rolls]))


def to_history(
    series: RawSeries, instrument: Instrument, *, adjust: bool, stitched: bool
) -> History:
    """The bars as the tools see them."""
    raw = to_bars(series.bars, series.size, instrument)
    starts = roll_starts(series)
    days, gaps = raw.day[starts], [roll.gap or 0.0 for roll in series.rolls]
    adjusted = adjust and any(gaps)
    closed = tuple(zip(raw.time[starts].tolist(), gaps, strict=True)) if adjusted else ()
    bars = back_adjusted(raw, closed) if adjusted else raw
    left_open = [roll.gap is None or (roll.gap != 0 and not adjusted) for roll in series.rolls]
    caveats = [_open_gaps(days[np.array(left_open, dtype=bool)]), *find_flaws(bars, instrument)]
    if adjusted:
        caveats.append(_shifted_prices(raw.days[raw.days < days[np.flatnonzero(gaps)[-1]]]))
    history = History(bars, tuple(days.tolist()), adjusted, (), closed, caveats=tuple(caveats))
    return history if stitched else history.with_likely_rolls(raw, instrument)


def _shifted_prices(days: Days) -> Caveat:
    text = (
        "Prices are back-adjusted at contract rolls: moves in points are true, "
        "but earlier levels and percentages are bent."
    )
    return Caveat(days, lambda count, first: Note(text))


def _open_gaps(days: Days) -> Caveat:
    return Caveat(
        days,
        lambda count, first: Note(
            f"Prices are not adjusted at {counted(count, 'contract roll')}, "
            "so the gap on such a day is false; is_roll() marks those days."
        ),
    )


def stamp_text(stamp: pd.Timestamp, instrument: Instrument | None = None) -> str:
    """A bar's stamp for a message: in the instrument's zone if it is given, otherwise in UTC."""
    if stamp.tz is None:
        return f"{stamp:%Y-%m-%d}"
    if instrument is None:
        return f"{stamp:%Y-%m-%d %H:%M} UTC"
    return f"{stamp.tz_convert(ZoneInfo(instrument.timezone)):%Y-%m-%d %H:%M}"
