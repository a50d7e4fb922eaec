"""Confidence intervals for a ledger's expectancy and drawdown, and how fragile its total is."""

from dataclasses import dataclass

import numpy as np

from barb.expressions.scope import Check, never_stop
from barb.ledger.ledger import Equity
from barb.ledger.position import Swings
from barb.market.bars import Floats
from barb.studies.bootstrap import block_length, resample

RESAMPLES = 2_000
SEED = 20_240_101
MIN_OF_EACH = 10  # winners, and losers
MAX_PIECES = 500  # more trades are resampled in bundles
_DRAWS_AT_ONCE = 30_000


@dataclass(frozen=True)
class BootstrapEstimate:
    """From resampling the trades, in their own unit."""

    expectancy_low: float  # the middle 95%
    expectancy_high: float
    drawdown_typical: float  # the median
    drawdown_bad: float  # passed 1 time in 20


@dataclass(frozen=True)
class Fragility:
    pnl_without_best_three: float
    cost_charged: float  # a trade, on average
    breakeven_cost: float  # the cost a trade, all told, at which the total is zero


def why_no_interval(pnl: Floats) -> str | None:
    """Resampling can't draw what it has not seen, so it needs enough trades of both kinds."""
    for kind, count in (("losers", (pnl < 0).sum()), ("winners", (pnl > 0).sum())):
        if count < MIN_OF_EACH:
            return f"it takes {MIN_OF_EACH} {kind} to judge their size and odds, and it has {count}"
    return None


def bootstrap(trades: Swings, check: Check = never_stop) -> BootstrapEstimate | None:
    """None with too few winners or losers."""
    if why_no_interval(trades.pnl):
        return None
    size, mean = -(-len(trades.pnl) // MAX_PIECES), trades.pnl.mean()
    pieces, luck = _bundled(trades, size), _in_rows(trades.pnl - mean, size).sum(axis=1)
    blocks = -(-len(luck) // block_length(len(luck)))
    at_once = min(RESAMPLES, _DRAWS_AT_ONCE // len(luck))

    def draw(batch: int) -> Floats:
        check()
        places = resample(len(luck), at_once, blocks, [SEED, batch])[:, : len(luck)]
        lucks, *drawn = (column.take(places) for column in (luck, *pieces))
        return np.stack([lucks.sum(axis=1), lucks.std(axis=1), Swings(*drawn).deepest_fall()])

    batches = [draw(batch) for batch in range(0, RESAMPLES, at_once)]
    errors, spreads, depths = np.concatenate(batches, axis=1)
    # Each draw's error is scaled by its own spread, since plain percentiles are too narrow for
    # lopsided results. A draw of nothing but equal stops has no spread to scale by.
    scale = luck.std() / np.maximum(spreads, max(float(luck.std()) / 4, 1e-300))
    low, high = mean - np.percentile(errors * scale, [97.5, 2.5]) / len(trades.pnl)
    return BootstrapEstimate(float(low), float(high), *np.percentile(depths, [50, 95]).tolist())


def _bundled(trades: Swings, size: int) -> Swings:
    """Each `size` trades in a row as one, with the same total and the same drawdowns."""
    rows = Swings(*(_in_rows(column, size) for column in trades))
    before = rows.pnl.cumsum(axis=1) - rows.pnl
    low, high = (before + rows.low).min(axis=1), (before + rows.high).max(axis=1)
    return Swings(rows.pnl.sum(axis=1), low, high, rows.deepest_fall())


def _in_rows(values: Floats, size: int) -> Floats:
    return np.pad(values, (0, -len(values) % size)).reshape(-1, size)


def fragility(equity: Equity) -> Fragility:
    count = max(len(equity.pnl), 1)
    charged = equity.costs / count
    without_best = equity.figure(np.sort(equity.pnl)[:-3].sum())
    return Fragility(without_best, charged, charged + equity.total / count)
