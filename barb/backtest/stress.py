"""How wide the doubt about a backtest is, and how fragile its result."""

from dataclasses import dataclass

import numpy as np

from barb.backtest.ledger import Equity, Swings
from barb.expressions.scope import Check, never_stop
from barb.market.bars import Floats

RESAMPLES = 2_000
SEED = 20_240_101
MIN_OF_EACH = 10  # winners, and losers
MAX_PIECES = 500  # more trades are resampled in bundles
_DRAWS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Doubt:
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


def why_no_doubt(pnl: Floats) -> str | None:
    """Resampling can't draw what it has not seen, so it needs enough trades of both kinds."""
    for kind, count in (("losers", (pnl < 0).sum()), ("winners", (pnl > 0).sum())):
        if count < MIN_OF_EACH:
            return f"it takes {MIN_OF_EACH} {kind} to judge their size and odds, and it has {count}"
    return None


def bootstrap(trades: Swings, check: Check = never_stop) -> Doubt | None:
    """None with too few winners or losers. Draws runs of trades, since losses come in runs."""
    if why_no_doubt(trades.pnl):
        return None
    size, mean = -(-len(trades.pnl) // MAX_PIECES), trades.pnl.mean()
    pieces, luck = _bundled(trades, size), _in_rows(trades.pnl - mean, size).sum(axis=1)
    run_length = round(len(luck) ** (1 / 3))
    runs = -(-len(luck) // run_length)
    at_once = min(RESAMPLES, _DRAWS_AT_ONCE // len(luck))

    def resample(batch: int) -> Floats:
        check()
        starts = np.random.default_rng([SEED, batch]).integers(len(luck), size=(at_once, runs, 1))
        places = (starts + np.arange(run_length)).reshape(at_once, -1)[:, : len(luck)]
        lucks, *drawn = (column.take(places, mode="wrap") for column in (luck, *pieces))
        return np.stack([lucks.sum(axis=1), lucks.std(axis=1), Swings(*drawn).deepest_fall()])

    batches = [resample(batch) for batch in range(0, RESAMPLES, at_once)]
    errors, spreads, depths = np.concatenate(batches, axis=1)
    # Each draw's error is scaled by its own spread, since plain percentiles are too narrow for
    # lopsided results. A draw of nothing but equal stops has no spread to scale by.
    scale = luck.std() / np.maximum(spreads, max(float(luck.std()) / 4, 1e-300))
    low, high = mean - np.percentile(errors * scale, [97.5, 2.5]) / len(trades.pnl)
    return Doubt(float(low), float(high), *np.percentile(depths, [50, 95]).tolist())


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
