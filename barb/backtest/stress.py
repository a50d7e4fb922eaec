"""How wide the doubt about a backtest is, and how fragile its result."""

from dataclasses import dataclass

import numpy as np

from barb.backtest.batches import Report, in_batches
from barb.backtest.chance import MIN_TRADES, SEED
from barb.backtest.ledger import Equity, Swings
from barb.market.bars import Floats

RESAMPLES = 2_000
_DRAWS_AT_ONCE = 200_000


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


def bootstrap(trades: Swings, report: Report) -> Doubt | None:
    """None if there are too few trades. Draws runs of trades, since losses come in runs."""
    pnl = trades.pnl
    if len(pnl) < MIN_TRADES:
        return None
    run_length = round(len(pnl) ** (1 / 3))
    runs = -(-len(pnl) // run_length)
    at_once = max(1, min(RESAMPLES, _DRAWS_AT_ONCE // len(pnl)))

    def resample(batch: int) -> Floats:
        starts = np.random.default_rng([SEED, batch]).integers(len(pnl), size=(at_once, runs, 1))
        places = (starts + np.arange(run_length)).reshape(at_once, -1)[:, : len(pnl)]
        drawn = Swings(*(column.take(places, mode="wrap") for column in trades))
        return np.stack([drawn.pnl.mean(axis=1), drawn.pnl.std(axis=1), drawn.deepest_fall()])

    batches = in_batches(resample, range(0, RESAMPLES, at_once), report)
    means, spreads, depths = np.concatenate(batches, axis=1)
    # Each draw's error is scaled by its own spread, since plain percentiles are too narrow for
    # lopsided results. A draw of nothing but equal stops has no spread to scale by.
    scale = pnl.std() / np.maximum(spreads, max(float(pnl.std()) / 4, 1e-300))
    low, high = pnl.mean() - np.percentile((means - pnl.mean()) * scale, [97.5, 2.5])
    return Doubt(float(low), float(high), *np.percentile(depths, [50, 95]).tolist())


def fragility(equity: Equity) -> Fragility:
    count = max(len(equity.pnl), 1)
    charged = equity.costs / count
    without_best = equity.figure(np.sort(equity.pnl)[:-3].sum())
    return Fragility(without_best, charged, charged + equity.total / count)
