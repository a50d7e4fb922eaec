"""Raw bars of one size as the store keeps them, and how they are adjusted on reading."""

from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.market.bars import Bars, Ints
from barb.market.instruments import Instrument
from barb.market.market import History
from barb.market.quality import find_flaws
from barb.market.rolls import RollGap, find_rolls
from barb.market.timeframes import Timeframe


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
    ignore_likely_rolls: bool = False  # after `barb data rolls --clear`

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


def roll_gaps(
    series: RawSeries, raw: Bars, instrument: Instrument, *, named: bool
) -> list[RollGap]:
    """The series' stored and likely rolls. `raw` are its bars."""
    starts = raw.time.searchsorted(nanos(pd.DatetimeIndex([roll.time for roll in series.rolls])))
    stored = {int(bar): roll.gap for bar, roll in zip(starts, series.rolls, strict=True)}
    return find_rolls(raw, instrument, stored, named=named)


def to_history(
    series: RawSeries, instrument: Instrument, *, adjust: bool, estimate: bool, stitched: bool
) -> History:
    """The bars as the tools see them. Without `estimate`, only the stored gaps are closed."""
    raw = to_bars(series.bars, series.size, instrument)
    rolls = roll_gaps(series, raw, instrument, named=stitched)
    estimate = estimate and (stitched or not series.ignore_likely_rolls)
    closed = [roll for roll in rolls if adjust and (estimate or not roll.estimated)]
    history = History.adjusted(raw, instrument, rolls, closed, named=stitched)
    return replace(history, caveats=(*history.caveats, *find_flaws(raw, instrument)))


def stamp_text(stamp: pd.Timestamp, instrument: Instrument | None = None) -> str:
    """A bar's stamp for a message: in the instrument's zone if it is given, otherwise in UTC."""
    if stamp.tz is None:
        return f"{stamp:%Y-%m-%d}"
    if instrument is None:
        return f"{stamp:%Y-%m-%d %H:%M} UTC"
    return f"{stamp.tz_convert(ZoneInfo(instrument.timezone)):%Y-%m-%d %H:%M}"
