"""Checks a DataFrame that a program hands to the library, and turns it into bars."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Bars, chunks, day_date
from barb.market.dividends import ACTION_COLUMNS, CorporateActions, find_actions
from barb.market.instruments import Instrument
from barb.market.splits import on_latest_shares
from barb.market.timeframes import MINUTE, SAMPLED_STAMPS, infer_bar_size

_FEWEST_TO_LOOK_DAILY = 5  # fewer stamps, each with a time of day, are taken for minutes


def bars_from_frame(frame: pd.DataFrame, day_start: int) -> tuple[Bars, list[str]]:
    """Bars that no later change to the frame reaches, and notes on any repair."""
    clean = _as_numbers(frame)
    clean, notes = (clean, []) if _is_sound(clean) else _repaired(clean)
    first = clean.index[:SAMPLED_STAMPS]
    wall_time = pd.DatetimeIndex(first).tz_localize(None).as_unit("ns").to_numpy()
    size = infer_bar_size(wall_time.view(np.int64))
    if len(clean) < _FEWEST_TO_LOOK_DAILY and (wall_time != wall_time.astype("M8[D]")).all():
        size = size if size.intraday else MINUTE
    bars = replace(Bars.from_frame(clean, size, day_start), frame=clean)
    if not size.intraday and (repeated := bars.day[1:][np.diff(bars.day) == 0]).size:
        raise BarbError(f"These are {size} bars, but two belong to {day_date(repeated[0])}.")
    return bars, notes


def with_actions(
    bars: Bars, frame: pd.DataFrame, instrument: Instrument
) -> tuple[Bars, CorporateActions]:
    """The dividends and splits in the frame that made these bars, and the bars after the splits."""
    assert bars.frame is not None
    days = pd.DatetimeIndex(bars.day.astype("datetime64[D]"))
    given = (
        frame.dropna(subset="close").filter(ACTION_COLUMNS).apply(pd.to_numeric, errors="coerce")
    )
    actions = find_actions(bars.frame.join(given).set_axis(days), bars.size)
    if not actions.splits:
        return bars, actions
    adjusted = on_latest_shares(bars.frame, bars.day, actions.splits, instrument)
    columns: dict[str, Any] = {name: adjusted[name].to_numpy() for name in COLUMNS}
    return replace(bars, frame=adjusted, **columns), actions


def _as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(frame.index, pd.DatetimeIndex) or frame.index.hasnans:
        raise BarbError("Bars need a DatetimeIndex in exchange time, with a time for every row.")
    if missing := [name for name in PRICES if name not in frame.columns]:
        raise BarbError(f"Bars need lower-case columns; missing: {', '.join(missing)}.")
    try:
        return frame.reindex(columns=COLUMNS).astype(np.float64).copy(deep=False)
    except (TypeError, ValueError) as error:
        raise BarbError(f"Prices and volume must be numbers: {error}.") from None


def _is_sound(frame: pd.DataFrame) -> bool:
    """Whether there are bars, all in order, and each has a finite range that holds its prices."""
    stamps, prices = pd.DatetimeIndex(frame.index).asi8, [frame[n].to_numpy() for n in PRICES]
    for part in chunks(len(frame)):
        opened, high, low, closed = (column[part] for column in prices)
        holds = (low <= opened) & (opened <= high) & (low <= closed) & (closed <= high)
        if not (holds.all() and np.isfinite([low.min(), high.max()]).all()):
            return False
    return len(frame) > 0 and bool((stamps[1:] > stamps[:-1]).all())


def _repaired(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """In order, without empty rows, and with highs and lows that hold their bars' prices."""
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
    note = f"Widened {widened:,} bars whose high and low left out their open or close."
    return frame.assign(high=high, low=low), [note] if widened else []
