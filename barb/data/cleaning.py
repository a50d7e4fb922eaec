"""Puts incoming bars in order: sorted, each time once, and each bar consistent with itself."""

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog, too_many
from barb.data.stitching import join_contracts, split_contracts
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags
from barb.market.series import Series, nanos, stamp_text
from barb.market.timeframes import Timeframe
from barb.notes import counted

_SAME = 2e-7  # relative; covers prices that went through single precision


def clean_series(
    size: Timeframe, bars: pd.DataFrame, sources: tuple[str, ...], log: ImportLog
) -> Series:
    """A series of contracts is not stitched yet: its `bars` are all of its `contracts`."""
    bars = _consistent(bars, log)
    if "contract" not in bars:
        return Series(size, _each_time_once(bars, log), sources)
    parts = {name: _each_time_once(part, log) for name, part in split_contracts(bars).items()}
    contracts = join_contracts(parts)
    return Series(size, contracts, sources, contracts=contracts)


def differing(ours: pd.DataFrame, theirs: pd.DataFrame) -> Flags:
    """Which bars differ, row by row. An unknown volume differs from nothing."""
    differs = np.zeros(len(ours), dtype=bool)
    for name in COLUMNS:
        left, right = ours[name].to_numpy(), theirs[name].to_numpy()
        differs |= np.abs(left - right) > _SAME * np.abs(left)
    return differs


def _consistent(bars: pd.DataFrame, log: ImportLog) -> pd.DataFrame:
    zeros = sum((bars[name].to_numpy() == 0).view(np.int8) for name in PRICES)
    # Vendors write 0 for a missing price. Only a market that also goes below zero trades there.
    if np.any(zeros) and not (bars["low"] < 0).any():
        missing = np.greater(zeros, 0)
        log.left_out.add("with a price of 0", missing.sum(), _first(bars, missing))
        bars = bars[~missing]
        if bars.empty:
            raise BarbError("Every row has a price of 0.")
    open_, high, low, close = (bars[name].to_numpy() for name in PRICES)
    broken = (high < open_) | (high < close) | (low > open_) | (low > close)
    if broken.any():
        reason = "with high and low widened to take in open and close"
        log.repaired.add(reason, broken.sum(), _first(bars, broken))
        prices = [open_, high, low, close]
        bars = bars.assign(high=np.maximum.reduce(prices), low=np.minimum.reduce(prices))
    return bars


def _each_time_once(bars: pd.DataFrame, log: ImportLog) -> pd.DataFrame:
    if (np.diff(nanos(bars.index)) > 0).all():
        return bars
    # Of two versions of a bar, the one with more volume is the more finished.
    bars = bars.iloc[np.lexsort((bars["volume"].fillna(-1), nanos(bars.index)))]
    superseded = bars.index.duplicated(keep="last")
    rows = np.flatnonzero(superseded)
    dropped = bars.iloc[rows]
    conflicts = differing(dropped, bars.iloc[rows + 1])
    if too_many(int(conflicts.sum()), len(bars)):
        raise BarbError(
            f"A time is repeated with other values in {counted(int(conflicts.sum()), 'row')} "
            f"(first: {_first(dropped, conflicts)}). The rows may be of several instruments or "
            "contracts without a symbol column, or the times may have lost their last digits."
        )
    log.duplicates.add("dropped as exact repeats", (~conflicts).sum())
    if conflicts.any():
        reason = "with other values for the same time; the one with most volume kept"
        log.duplicates.add(reason, conflicts.sum(), _first(dropped, conflicts))
    return bars[~superseded]


def _first(bars: pd.DataFrame, which: Flags) -> str:
    return stamp_text(bars.index[int(which.argmax())])
