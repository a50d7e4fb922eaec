"""Raw bars of one size as the store keeps them, and how they are adjusted on reading."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.market.bars import COLUMNS, PRICES, Bars, Ints
from barb.market.instruments import Instrument
from barb.market.market import History
from barb.market.quality import quality_notes
from barb.market.timeframes import Timeframe


@dataclass(frozen=True)
class Roll:
    time: datetime  # the first bar of the new contract
    old: str
    new: str
    gap: float | None  # the new close less the old; None if the two never shared a bar


@dataclass(frozen=True, eq=False)
class Series:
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
    local = frame.set_axis(local_times(frame.index, instrument))
    return Bars.from_frame(local, size, instrument.hours.day_start if size.intraday else 0)


def to_history(series: Series, instrument: Instrument, *, adjust: bool, stitched: bool) -> History:
    """The bars as the tools see them."""
    starts = series.bars.index.searchsorted([roll.time for roll in series.rolls])
    gaps = [roll.gap or 0.0 for roll in series.rolls]
    columns = {name: series.bars[name].to_numpy() for name in COLUMNS}
    adjusted = adjust and any(gaps)
    if adjusted:
        later_gaps = np.append(np.cumsum(gaps[::-1])[::-1], 0)
        shift = later_gaps.repeat(np.diff(starts, prepend=0, append=len(series.bars)))
        for name in PRICES:
            shifted = columns[name] + shift
            columns[name] = shifted.round(10, out=shifted)  # 0.1 + 0.2 must equal a level of 0.3
    bars = to_bars(pd.DataFrame(columns, series.bars.index, copy=False), series.size, instrument)
    roll_days = tuple(int(bars.day[start]) for start in starts) if stitched else None
    notes = (*_roll_notes(series.rolls, adjusted), *quality_notes(bars, instrument))
    closed = tuple(zip(bars.time[starts].tolist(), gaps, strict=True)) if adjusted else ()
    return History(bars, roll_days, adjusted, notes, closed)


def _roll_notes(rolls: tuple[Roll, ...], adjusted: bool) -> tuple[str, ...]:
    notes = []
    if adjusted:
        notes.append(
            "Prices are back-adjusted at contract rolls: moves in points are true, "
            "but earlier levels and percentages are bent."
        )
    if left := sum(roll.gap is None or (roll.gap != 0 and not adjusted) for roll in rolls):
        notes.append(
            f"Prices are not adjusted at {left} contract roll{'s' * (left > 1)}, "
            "so the gap on such a day is false; is_roll() marks those days."
        )
    return tuple(notes)


def stamp_text(stamp: pd.Timestamp, instrument: Instrument | None = None) -> str:
    """A bar's stamp for a message: in the instrument's zone if it is given, otherwise in UTC."""
    if stamp.tz is None:
        return f"{stamp:%Y-%m-%d}"
    if instrument is None:
        return f"{stamp:%Y-%m-%d %H:%M} UTC"
    return f"{stamp.tz_convert(ZoneInfo(instrument.timezone)):%Y-%m-%d %H:%M}"
