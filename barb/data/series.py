"""Makes a series of incoming bars: sorted, each time once, and a future's contracts stitched.

Contracts are named like `NQH2024`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog, too_many
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags
from barb.market.frames import nanos, stamp_text, trading_days
from barb.market.instruments import Instrument
from barb.market.rolls import Roll
from barb.market.timeframes import Timeframe
from barb.notes import counted

MONTH_CODES = "FGHJKMNQUVXZ"
_SAME = 2e-7  # relative; covers prices that went through single precision
_ROUNDING = 1e-3  # relative; more than rounding would take from a price
# A Saturday with a few stray trades must not decide a roll that can never be undone.
_TOKEN_DAY = 0.01


@dataclass(frozen=True, eq=False)
class RawSeries:
    """Bars of one size as the store keeps them: ascending and unique, in UTC or by date."""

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

    @property
    def every_bar(self) -> pd.DataFrame:
        """With those of the contracts that were not in front."""
        return self.bars if self.contracts is None else self.contracts


def clean_series(
    size: Timeframe,
    bars: pd.DataFrame,
    sources: tuple[str, ...],
    instrument: Instrument,
    log: ImportLog,
) -> RawSeries:
    bars = _consistent(bars, log)
    if "contract" not in bars:
        return RawSeries(size, _each_time_once(bars, log), sources)
    parts = {name: _each_time_once(part, log) for name, part in split_contracts(bars).items()}
    return stitched(size, parts, sources, instrument)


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


def split_contracts(bars: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = bars.groupby("contract", observed=True)
    return {str(name): part[list(COLUMNS)] for name, part in groups}


def stitched(
    size: Timeframe,
    parts: Mapping[str, pd.DataFrame],
    sources: tuple[str, ...],
    instrument: Instrument,
) -> RawSeries:
    """The bars of the front contract, and the rolls from each to the next."""
    if len(roots := sorted({name[:-5] for name in parts})) > 1:
        raise BarbError(
            f"Contracts of {' and '.join(roots)} can't make one series. "
            "Import them under different symbols."
        )
    parts = {name: parts[name] for name in sorted(parts, key=_expiry)}
    if all(old.index[-1] < new.index[0] for old, new in pairwise(parts.values())):
        pieces = dict(parts)  # the vendor has already chosen
    else:
        days = {name: trading_days(part.index, instrument) for name, part in parts.items()}
        front = _front_contracts(parts, days)
        pieces = {name: parts[name][days[name].isin(front.index[front == name])] for name in parts}
        pieces = {name: piece for name, piece in pieces.items() if len(piece)}
    rolls = []
    for expiring, following in pairwise(pieces):
        start = pieces[following].index[0]
        gap = _gap(parts[expiring], parts[following], start)
        rolls.append(Roll(start.to_pydatetime(), _short(expiring), _short(following), gap))
    codes = np.repeat(np.arange(len(parts)), [len(part) for part in parts.values()])
    contract = pd.Categorical.from_codes(codes, pd.Index(list(parts)))
    contracts = pd.concat(parts.values()).assign(contract=contract)
    return RawSeries(size, pd.concat(pieces.values()), sources, tuple(rolls), contracts)


def _front_contracts(
    parts: Mapping[str, pd.DataFrame], days: Mapping[str, pd.DatetimeIndex]
) -> "pd.Series[str]":
    """For each trading day, the contract with the most volume the day before."""
    has_volume = any((part["volume"] > 0).any() for part in parts.values())
    table = pd.DataFrame(
        {
            name: part["volume"].groupby(days[name]).agg("sum" if has_volume else "size")
            for name, part in parts.items()
        }
    ).sort_index()
    volume = table.fillna(0).to_numpy()
    still_trades = table.bfill().notna().to_numpy()
    totals = volume.sum(axis=1)
    telling = totals >= _TOKEN_DAY * np.median(totals)
    before = volume[telling.argmax()]  # the first day has no day before, and speaks for itself
    current, chosen = 0, []
    for day in range(len(table)):
        # Ties go to the nearest expiry, and nothing before the current one can be chosen.
        current += int(np.where(still_trades[day], before, -1)[current:].argmax())
        chosen.append(current)
        if telling[day]:
            before = volume[day]
    return pd.Series(table.columns[chosen], table.index)


def _gap(old: pd.DataFrame, new: pd.DataFrame, roll: pd.Timestamp) -> float | None:
    shared = old.index[old.index < roll].intersection(new.index)
    if shared.empty:
        return None
    return round(float(new["close"][shared.max()] - old["close"][shared.max()]), 10)


def _expiry(name: str) -> tuple[str, int]:
    return name[-4:], MONTH_CODES.index(name[-5])


def _short(name: str) -> str:
    return name[:-4] + name[-1]
