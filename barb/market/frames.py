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
    sound = _is_sound(clean)
    clean = clean if sound else _priced_in_order(clean)
    widened = 0 if sound else _widen(clean)
    notes = [f"Widened {widened:,} bars whose high and low left out their open or close."]
    first = clean.index[:SAMPLED_STAMPS]
    wall_time = pd.DatetimeIndex(first).tz_localize(None).as_unit("ns").to_numpy()
    size = infer_bar_size(wall_time.view(np.int64))
    if len(clean) < _FEWEST_TO_LOOK_DAILY and (wall_time != wall_time.astype("M8[D]")).all():
        size = size if size.intraday else MINUTE
    bars = replace(Bars.from_frame(clean, size, day_start), frame=clean)
    if not size.intraday and (repeated := bars.day[1:][np.diff(bars.day) == 0]).size:
        raise BarbError(f"These are {size} bars, but two belong to {day_date(repeated[0])}.")
    return bars, notes if widened else []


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


def _priced_in_order(frame: pd.DataFrame) -> pd.DataFrame:
    all_priced = all(np.isfinite(frame[name].to_numpy()).all() for name in PRICES)
    if not all_priced:
        frame = frame.dropna(how="all", subset=PRICES)
    if frame.empty:
        raise BarbError("There are no bars.")
    stamps = pd.DatetimeIndex(frame.index).asi8
    if not (stamps[1:] > stamps[:-1]).all():
        frame = frame.sort_index()
        if frame.index.has_duplicates:
            raise BarbError(f"Two bars are stamped {frame.index[frame.index.duplicated()][0]}.")
    if not all_priced and len(unpriced := np.argwhere(~np.isfinite(frame[list(PRICES)]))):
        raise BarbError(f"The bar at {frame.index[unpriced[0, 0]]} lacks a price.")
    return frame


def _widen(frame: pd.DataFrame) -> int:
    """Make each bar's high and low hold all its prices. Returns how many didn't."""
    opened, high, low, closed = (frame[name].to_numpy() for name in PRICES)
    narrow = (high < opened) | (high < closed) | (low > opened) | (low > closed)
    if narrow.any():
        prices = frame[list(PRICES)]
        frame["high"], frame["low"] = prices.max(axis=1), prices.min(axis=1)
    return int(narrow.sum())
