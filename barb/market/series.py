"""Raw bars of one size as the store keeps them, and how they are adjusted on reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.market.bars import PRICES, Bars, Floats, Ints
from barb.market.calendar import closed_bars
from barb.market.dividends import Split
from barb.market.instruments import Instrument
from barb.market.market import History
from barb.market.quality import Caveat, bad_bars, find_flaws, on_ticks, without_bad_ticks
from barb.market.rolls import RollGap, find_rolls
from barb.market.splits import on_latest_shares
from barb.market.timeframes import Timeframe
from barb.notes import Note, counted

_STRAY_SHARE = 0.01  # of the bars may lie in closed hours with nothing amiss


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


def cleaned(
    series: RawSeries,
    instrument: Instrument,
    splits: dict[date, Split],
    longer: Sequence[Bars] = (),
) -> tuple[RawSeries, Bars, list[Caveat]]:
    """Stored bars as they are read: in open hours, on ticks, with no bad tick and no split."""
    frame = series.bars
    frame = frame.assign(
        **{name: _column(on_ticks(frame[name].to_numpy(), instrument), frame) for name in PRICES}
    )
    if splits:
        days = to_bars(frame, series.size, instrument).day
        frame = on_latest_shares(frame, days, splits, instrument, longer)
    bars = to_bars(frame, series.size, instrument)
    closed, caveats = closed_bars(bars, instrument), []
    if 0 < len(closed) < len(bars):
        if (bars.high[closed] > bars.low[closed]).sum() > _STRAY_SHARE * len(bars):
            caveats.append(_left_out_while_closed(bars, len(closed), instrument))
        frame, bars = _without(closed, frame, bars)
    bad, about_bars = bad_bars(bars)
    if len(bad):
        frame, bars = _without(bad, frame, bars)
    high, about_highs = without_bad_ticks(bars, "high")
    low, about_lows = without_bad_ticks(bars, "low")
    frame = frame.assign(high=_column(high, frame), low=_column(low, frame))
    rolls = tuple(roll for roll in series.rolls if frame.index[0] < roll.time <= frame.index[-1])
    caveats += [caveat for caveat in (about_bars, about_highs, about_lows) if len(caveat.days)]
    if len(frame) < len(series.bars):  # so their usual weekdays may have changed
        bars = to_bars(frame, series.size, instrument)
    return replace(series, bars=frame, rolls=rolls), replace(bars, high=high, low=low), caveats


def _column(values: Floats, frame: pd.DataFrame) -> pd.Series:
    return pd.Series(values, frame.index, copy=False)  # pandas would copy a bare array


def _without(rows: Ints, frame: pd.DataFrame, bars: Bars) -> tuple[pd.DataFrame, Bars]:
    kept = np.ones(len(bars), dtype=bool)
    kept[rows] = False
    return frame[kept], bars.take(kept)


def _left_out_while_closed(bars: Bars, count: int, instrument: Instrument) -> Caveat:
    text = (
        f"{counted(count, 'stored bar')} at the weekend or outside {instrument.symbol}'s ETH "
        "left out. If it trades then, set its profile or sessions in the settings."
    )
    return Caveat(bars.days, lambda count, first: Note(text))


def roll_gaps(
    series: RawSeries, raw: Bars, instrument: Instrument, *, named: bool
) -> list[RollGap]:
    """The series' stored and likely rolls. `raw` are its bars."""
    starts = raw.time.searchsorted(nanos(pd.DatetimeIndex([roll.time for roll in series.rolls])))
    stored = {int(bar): roll.gap for bar, roll in zip(starts, series.rolls, strict=True)}
    return find_rolls(raw, instrument, stored, named=named)


def to_history(
    series: RawSeries,
    raw: Bars,
    instrument: Instrument,
    *,
    adjust: bool,
    estimate: bool,
    stitched: bool,
) -> History:
    """The bars as the tools see them. Without `estimate`, only the stored gaps are closed."""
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
