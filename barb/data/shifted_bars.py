"""Finds stored bars that are the incoming ones again, moved by a wrong zone or stamp."""

import numpy as np
import pandas as pd

from barb.market.bars import PRICES, Flags, Ints
from barb.market.series import nanos
from barb.market.timeframes import NANOS, Timeframe

_REACH = 15 * 3600  # seconds; further than a wrong zone is likely to move a bar
_ZONE_STEP = 900  # every zone is whole quarter hours from UTC
_RUN = 10  # bars in a row that must match, which real prices don't do by chance
_PROBES = 50


def misread_as_utc(stored: pd.DataFrame, new: pd.DataFrame, zone: str) -> Flags:
    """Which stored bars are the new ones, with their times in this zone taken for UTC."""

    def keys(bars: pd.DataFrame, clock: str) -> pd.MultiIndex:
        wall = pd.DatetimeIndex(bars.index).tz_convert(clock).tz_localize(None)
        return pd.MultiIndex.from_arrays([wall, *(bars[name].to_numpy() for name in PRICES)])

    day = pd.Timedelta(days=1)
    near = (stored.index >= new.index.min() - day) & (stored.index <= new.index.max() + day)
    misread = np.zeros(len(stored), dtype=bool)
    old = keys(stored[near], "UTC")
    same = old.isin(keys(new, zone))
    # Less than a whole file, or no more than match as they are, may just be flat prices.
    if same.sum() >= min(len(stored), len(new)) and same.sum() > old.isin(keys(new, "UTC")).sum():
        misread[near] = same
    return misread


def shifted_repeats(stored: pd.DataFrame, new: pd.DataFrame, size: Timeframe) -> Flags:
    """Which stored bars these are. Summer time may have moved some further than others."""
    repeats = np.zeros(len(stored), dtype=bool)
    if not size.intraday:
        return repeats
    old_times, new_times = nanos(stored.index) // NANOS, nanos(new.index) // NANOS
    old_prices, new_prices = ([bars[name].to_numpy() for name in PRICES] for bars in (stored, new))

    def twins(rows: slice, shift: int) -> tuple[Ints, Flags]:
        """For these new bars, the stored ones `shift` seconds later, and which are the same."""
        times = new_times[rows] + shift
        at = old_times.searchsorted(times).clip(max=len(stored) - 1)
        same = [old[at] == fresh[rows] for old, fresh in zip(old_prices, new_prices, strict=True)]
        return at, np.logical_and.reduce([old_times[at] == times, *same])

    shifts = set()
    for row in range(0, len(new) - _RUN + 1, max(_RUN, len(new) // _PROBES)):
        run = slice(row, row + _RUN)
        if len(set(new_prices[0][run])) < 3:  # flat bars match anywhere
            continue
        near = slice(*old_times.searchsorted(new_times[row] + np.array([-_REACH, _REACH])))
        for shift in old_times[near][old_prices[0][near] == new_prices[0][row]] - new_times[row]:
            plausible = any((shift + bars * size.seconds) % _ZONE_STEP == 0 for bars in (-1, 0, 1))
            if shift and plausible and twins(run, shift)[1].all():
                shifts.add(shift)
    for shift in shifts:
        at, same = twins(slice(None), shift)
        repeats[at[same]] = True
    if shifts:  # a bar that is also right where it is stays
        at, same = twins(slice(None), 0)
        repeats[at[same]] = False
    return repeats
