"""Bars that come as a DataFrame: from the store, or from a program that calls the library.

A stored frame's index is ascending and unique: UTC times within a day, otherwise dates.
"""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Bars, Ints, chunks, day_date
from barb.market.dividends import ACTION_COLUMNS, CorporateActions, find_actions
from barb.market.instruments import Instrument
from barb.market.quality import Caveat
from barb.market.sessions import DAY, before_midnight
from barb.market.timeframes import MINUTE, NANOS, SAMPLED_STAMPS, Timeframe, infer_bar_size

_FEWEST_TO_LOOK_DAILY = 5  # fewer stamps, each with a time of day, are taken for minutes


def nanos(index: pd.Index) -> Ints:
    """The stamps of a DatetimeIndex as nanoseconds since 1970."""
    return pd.DatetimeIndex(index).as_unit("ns").to_numpy("datetime64[ns]").view(np.int64)


def local_times(index: pd.Index, instrument: Instrument) -> pd.DatetimeIndex:
    """Stamps in the instrument's zone. Dates stay as they are."""
    times = index if isinstance(index, pd.DatetimeIndex) else pd.DatetimeIndex(index)
    return times.tz_convert(ZoneInfo(instrument.timezone)) if times.tz else times


def trading_days(index: pd.Index, instrument: Instrument) -> pd.DatetimeIndex:
    times = local_times(index, instrument)
    if times.tz is None:
        return times
    until_midnight = pd.Timedelta(seconds=before_midnight(instrument.hours.day_start))
    return (times.tz_localize(None) + until_midnight).normalize()


def stamp_text(stamp: pd.Timestamp, instrument: Instrument | None = None) -> str:
    """A bar's stamp for a message: in the instrument's zone if it is given, otherwise in UTC."""
    if stamp.tz is None:
        return f"{stamp:%Y-%m-%d}"
    if instrument is None:
        return f"{stamp:%Y-%m-%d %H:%M} UTC"
    return f"{stamp.tz_convert(ZoneInfo(instrument.timezone)):%Y-%m-%d %H:%M}"


def to_bars(stored: pd.DataFrame, size: Timeframe, instrument: Instrument) -> Bars:
    return Bars.of(local_times(stored.index, instrument), stored, size, instrument.hours.day_start)


def checked_bars(frame: pd.DataFrame, day_start: int) -> tuple[Bars, list[Caveat]]:
    """A program's bars, which no later change to its frame reaches, and any repair to them."""
    if not isinstance(frame.index, pd.DatetimeIndex) or frame.index.hasnans:
        raise BarbError("Bars need a DatetimeIndex in exchange time, with a time for every row.")
    if missing := [name for name in PRICES if name not in frame.columns]:
        raise BarbError(f"Bars need lower-case columns; missing: {', '.join(missing)}.")
    try:
        clean = frame.reindex(columns=COLUMNS).astype(np.float64).copy(deep=False)
    except (TypeError, ValueError) as error:
        raise BarbError(f"Prices and volume must be numbers: {error}.") from None
    clean, widened = (clean, 0) if _is_sound(clean) else _repaired(clean)
    wall_time = nanos(pd.DatetimeIndex(clean.index[:SAMPLED_STAMPS]).tz_localize(None))
    size = infer_bar_size(wall_time)
    if len(clean) < _FEWEST_TO_LOOK_DAILY and (wall_time % (DAY * NANOS)).all():
        size = size if size.intraday else MINUTE
    bars = replace(Bars.of(pd.DatetimeIndex(clean.index), clean, size, day_start), frame=clean)
    if not size.intraday and (repeated := bars.day[1:][np.diff(bars.day) == 0]).size:
        raise BarbError(f"These are {size} bars, but two belong to {day_date(repeated[0])}.")
    text = f"Widened {widened:,} bars whose high and low left out their open or close."
    return bars, [Caveat(text, bars.days)] if widened else []


def actions_in(frame: pd.DataFrame, bars: Bars) -> CorporateActions:
    """The dividends and splits in the program's frame that made these bars."""
    assert bars.frame is not None
    given = frame.dropna(subset="close").filter(ACTION_COLUMNS)
    rows = bars.frame.join(given.apply(pd.to_numeric, errors="coerce"))
    return find_actions(rows.set_axis(pd.DatetimeIndex(bars.day.astype("M8[D]"))), bars.size)


def _is_sound(frame: pd.DataFrame) -> bool:
    """Whether there are bars, all in order, and each has a finite range that holds its prices."""
    stamps, prices = pd.DatetimeIndex(frame.index).asi8, [frame[n].to_numpy() for n in PRICES]
    for part in chunks(len(frame)):
        opened, high, low, closed = (column[part] for column in prices)
        holds = (low <= opened) & (opened <= high) & (low <= closed) & (closed <= high)
        if not (holds.all() and np.isfinite([low.min(), high.max()]).all()):
            return False
    return len(frame) > 0 and bool((stamps[1:] > stamps[:-1]).all())


def _repaired(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """In order and without empty rows; and how many bars were widened to hold their prices."""
    frame = frame.dropna(how="all", subset=PRICES).sort_index()
    if frame.empty:
        raise BarbError("There are no bars.")
    if frame.index.has_duplicates:
        raise BarbError(f"Two bars are stamped {frame.index[frame.index.duplicated()][0]}.")
    prices = [frame[name].to_numpy() for name in PRICES]
    if not (priced := np.isfinite(prices).all(axis=0)).all():
        raise BarbError(f"The bar at {frame.index[int(priced.argmin())]} lacks a price.")
    high, low = np.max(prices, axis=0), np.min(prices, axis=0)
    widened = int(((high > frame["high"]) | (low < frame["low"])).sum())
    return frame.assign(high=high, low=low), widened
