"""Puts incoming bars in order: sorted, each time once, and each bar consistent with itself."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog, too_many
from barb.data.saving import RawSeries
from barb.data.stitching import join_contracts, split_contracts
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags
from barb.market.frames import nanos, stamp_text
from barb.market.timeframes import Timeframe
from barb.notes import counted

_SAME = 2e-7  # relative; covers prices that went through single precision
_ROUNDING = 1e-3  # relative; more than rounding would take from a price


def clean_series(
    size: Timeframe, bars: pd.DataFrame, sources: tuple[str, ...], log: ImportLog
) -> RawSeries:
    """A series of contracts is not stitched yet: its `bars` are all of its `contracts`."""
    bars = _consistent(bars, log)
    if "contract" not in bars:
        return RawSeries(size, _each_time_once(bars, log), sources)
    parts = {name: _each_time_once(part, log) for name, part in split_contracts(bars).items()}
    contracts = join_contracts(parts)
    return RawSeries(size, contracts, sources, contracts=contracts)


def differing(ours: pd.DataFrame, theirs: pd.DataFrame) -> Flags:
    """Which bars differ by more than rounding. An unknown volume differs from nothing."""
    differs = _unequal(ours, theirs)
    ours, theirs = ours[differs], theirs[differs]
    differs[differs] = ~(_is_rounded(ours, theirs) | _is_rounded(theirs, ours))
    return differs


def _unequal(ours: pd.DataFrame, theirs: pd.DataFrame, names: Sequence[str] = COLUMNS) -> Flags:
    unequal = np.zeros(len(ours), dtype=bool)
    for name in names:
        left, right = ours[name].to_numpy(), theirs[name].to_numpy()
        unequal |= np.abs(left - right) > _SAME * np.abs(left)
    return unequal


def _is_rounded(short: pd.DataFrame, full: pd.DataFrame) -> Flags:
    """Which bars are the full ones with fewer digits: 1500.12 for 1500.1234, or 329.35K."""
    rounded = np.ones(len(short), dtype=bool)
    for names, fewest_places in ((list(PRICES), 0), (["volume"], -6)):
        same = ~_unequal(short, full, names)
        ours, theirs = short[names].to_numpy(), full[names].to_numpy()
        error = np.abs(ours - theirs)
        slight = error <= _ROUNDING * np.abs(theirs)
        for places in range(fewest_places, 9):
            fits = (ours.round(places) == ours) & (error <= 0.5001 * 10.0**-places)
            same |= (fits & (slight | (names == ["volume"] and places >= 0))).all(axis=1)
        rounded &= same
    return rounded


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
    dropped, kept = bars.iloc[rows], bars.iloc[rows + 1]
    conflicts, unequal = differing(dropped, kept), _unequal(dropped, kept)
    if too_many(int(conflicts.sum()), len(bars)):
        raise BarbError(
            f"A time is repeated with other values in {counted(int(conflicts.sum()), 'row')} "
            f"(first: {_first(dropped, conflicts)}). The rows may be of several instruments or "
            "contracts with no column to tell them apart, or the times may have lost their last "
            "digits."
        )
    log.duplicates.add("dropped as exact repeats", (~unequal).sum())
    log.duplicates.add("dropped as repeats with fewer digits", (unequal & ~conflicts).sum())
    if conflicts.any():
        reason = "with other values for the same time; the one with most volume kept"
        log.duplicates.add(reason, conflicts.sum(), _first(dropped, conflicts))
    fuller = rows[unequal & _is_rounded(kept, dropped) & ~superseded[rows + 1]]
    superseded[fuller], superseded[fuller + 1] = False, True
    return bars[~superseded]


def _first(bars: pd.DataFrame, which: Flags) -> str:
    return stamp_text(bars.index[int(which.argmax())])
