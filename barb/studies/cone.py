"""The range in which a strategy's next trades should end up, going by its earlier ones."""

from typing import NamedTuple

import numpy as np

from barb.ledger.ledger import Ledger
from barb.market.bars import Floats, Ints
from barb.studies.bootstrap import block_length, block_starts

MIN_TRADES = 20  # fewer give no range, and fewer new ones no verdict
PERCENTILES = (5, 95)
_PATHS, _FEWEST_PATHS, _MOST_DRAWS = 2_000, 200, 2_000_000
_SEED = 20_240_701


class Cone(NamedTuple):
    """The running total after each of some numbers of trades, in the unit that leads."""

    low: Floats
    high: Floats


def cone(history: Ledger, counts: Ints) -> Cone:
    """Where trades are sized by equity they compound, so it is their returns that are drawn."""
    equity, capital = history.equity, history.capital
    if capital and history.compounds:
        growth = np.diff(np.log(np.maximum(1 + equity.closed / capital, 1e-9)))
        return Cone(*(capital * np.expm1(totals(growth, counts))))
    return Cone(*totals(at_the_last_price(equity.pnl, history.entry_price), counts))


def at_the_last_price(pnl: Floats, prices: Floats) -> Floats:
    """A 1% stop has cost more points as the market rose, and a 20-point stop has not.

    The trades themselves say how far their size follows the price.
    """
    moved = pnl != 0
    if prices.min() <= 0 or len(np.unique(prices[moved])) < 2:
        return pnl
    slope = np.polyfit(np.log(prices[moved] / prices[-1]), np.log(np.abs(pnl[moved])), 1)[0]
    return np.asarray(pnl * (prices[-1] / prices) ** np.clip(slope, 0, 1))


def totals(pnl: Floats, counts: Ints) -> Floats:
    """Percentiles of the sum of so many trades, by the block bootstrap."""
    length, mean = block_length(len(pnl)), pnl.mean()
    runs, rest = np.divmod(counts, length)
    most = int(runs.max()) + 1
    paths = int(np.clip(_MOST_DRAWS // most, _FEWEST_PATHS, _PATHS))
    # Drawn a run at a time, so that a longer cone starts as a shorter one does.
    starts = block_starts(len(pnl), (most, paths), _SEED)
    luck = np.cumsum(np.concatenate([[0], pnl - mean, pnl[:length] - mean]))
    whole = luck[starts + length] - luck[starts]
    before = whole.cumsum(axis=0) - whole
    drawn = before[runs] + luck[starts[runs] + rest[:, None]] - luck[starts[runs]]
    # The mean is itself only an estimate, which matters more the further the cone reaches.
    widening = np.sqrt((len(pnl) + counts) / (len(pnl) - length))
    return np.asarray(mean * counts + np.percentile(drawn, PERCENTILES, axis=1) * widening)
