"""Stitches the contracts of a future into one series. Contracts are named like `NQH2024`."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from barb.data.saving import RawSeries
from barb.errors import BarbError
from barb.market.bars import COLUMNS
from barb.market.frames import trading_days
from barb.market.instruments import Instrument
from barb.market.rolls import Roll

MONTH_CODES = "FGHJKMNQUVXZ"

# A Saturday with a few stray trades must not decide a roll that can never be undone.
_TOKEN_DAY = 0.01


def split_contracts(bars: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = bars.groupby("contract", observed=True)
    return {str(name): part[list(COLUMNS)] for name, part in groups}


def join_contracts(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One frame with a `contract` column, in order of expiry and then of time."""
    names = sorted(parts, key=_expiry)
    if len(roots := sorted({name[:-5] for name in names})) > 1:
        raise BarbError(
            f"Contracts of {' and '.join(roots)} can't make one series. "
            "Import them under different symbols."
        )
    codes = np.repeat(np.arange(len(names)), [len(parts[name]) for name in names])
    contract = pd.Categorical.from_codes(codes, pd.Index(names))
    return pd.concat([parts[name] for name in names]).assign(contract=contract)


def stitched(new: RawSeries, parts: dict[str, pd.DataFrame], instrument: Instrument) -> RawSeries:
    """With the bars of the front contract, and the rolls from each to the next."""
    contracts = join_contracts(parts)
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
    return RawSeries(new.size, pd.concat(pieces.values()), new.sources, tuple(rolls), contracts)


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
