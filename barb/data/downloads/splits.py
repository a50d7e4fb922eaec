"""Puts bars from before a split on the share count that Yahoo quotes today."""

import math

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.market.bars import PRICES


def adjust_for_splits(
    bars: pd.DataFrame, days: pd.DataFrame, zone: str, log: ImportLog
) -> pd.DataFrame:
    """Bars that are already adjusted are left alone, so no split is applied twice."""
    index = pd.DatetimeIndex(bars.index)
    dates = index.tz_convert(zone).tz_localize(None).normalize() if index.tz else index
    splits = days["split"][days["split"] > 0]
    for day, ratio in zip(splits.index[::-1], splits.to_numpy()[::-1], strict=True):
        before = np.asarray(dates < day)
        known = np.flatnonzero(before & dates.isin(days["close"].dropna().index))
        if len(known) == 0:
            continue
        excess = bars["close"].iloc[known[-1]] / days["close"][dates[known[-1]]]
        if excess > 0 and abs(math.log(excess / ratio)) < abs(math.log(excess)):
            factor = np.where(before, ratio, 1)
            prices = {name: bars[name] / factor for name in PRICES}
            bars = bars.assign(**prices, volume=bars["volume"] * factor)
            log.notes.append(f"Earlier bars adjusted for the {ratio:g}:1 split of {day:%Y-%m-%d}.")
    return bars
