"""Small synthetic markets whose edge, or lack of one, is known."""

import numpy as np
import pandas as pd

from barb.market import Market
from barb.market.bars import PRICES
from barb.market.market import History
from barb.market.rolls import roll_at
from benchmarks.markets import as_market, bars_of

DAILY_MOVE = 0.01
PLANTED_TRADES = 100

Rng = np.random.Generator


def bridged(
    rng: Rng, index: pd.DatetimeIndex, returns: np.ndarray, volatility: np.ndarray | float
) -> pd.DataFrame:
    """Each high and low is drawn as a Brownian bridge's, which favours no kind of order."""
    reach = np.sqrt(returns**2 - 2 * volatility**2 * np.log(rng.random((2, len(returns)))))
    return bars_of(index, returns, (reach - np.abs(returns)) / 2)


def daily_bars(rng: Rng, returns: np.ndarray, volatility: np.ndarray | float) -> pd.DataFrame:
    return bridged(rng, pd.date_range("2000-01-01", periods=len(returns)), returns, volatility)


def plain(rng: Rng, days: int, drift: float = 0) -> pd.DataFrame:
    return daily_bars(rng, rng.normal(drift, DAILY_MOVE, days), DAILY_MOVE)


def clustered_volatility(rng: Rng, days: int) -> pd.DataFrame:
    """GARCH(1, 1) returns."""
    returns, volatility, variance = np.empty(days), np.empty(days), DAILY_MOVE**2
    for day, shock in enumerate(rng.normal(size=days)):
        volatility[day] = np.sqrt(variance)
        returns[day] = shock * volatility[day]
        variance = 0.03 * DAILY_MOVE**2 + 0.12 * returns[day] ** 2 + 0.85 * variance
    return daily_bars(rng, returns, volatility)


def planted(rng: Rng, days: int) -> pd.DataFrame:
    """The day after a volume spike gains a quarter of a standard deviation."""
    spikes = rng.choice(days - 1, PLANTED_TRADES, replace=False)
    returns = rng.normal(0, DAILY_MOVE, days)
    returns[spikes + 1] += DAILY_MOVE / 4
    return daily_bars(rng, returns, DAILY_MOVE).assign(volume=np.isin(range(days), spikes) * 1.0)


def good_mondays(rng: Rng, days: int) -> pd.DataFrame:
    """Mondays gain half a standard deviation."""
    index = pd.bdate_range("2000-01-03", periods=days)
    returns = rng.normal((index.day_of_week == 0) * DAILY_MOVE / 2, DAILY_MOVE)
    return bridged(rng, index, returns, DAILY_MOVE)


def intraday(
    rng: Rng,
    days: int,
    minutes: int,
    *,
    drift: float = 0,
    moods: float = 0.25,
    reversal: float = 0,
    trend: float = 0,
) -> pd.DataFrame:
    """Bars from 09:30 to 16:00, liveliest at both ends. Their volume is a coin toss, 0 or 1.

    `drift` is a day's, and `moods` is the spread of the days' log volatility. Each bar takes back
    `reversal` of the one before, and leans its day's way by about `trend` standard deviations.
    """
    count = 390 // minutes
    shape = 0.8 + 0.6 * np.linspace(-1, 1, count) ** 2
    volatility = DAILY_MOVE / count**0.5 * shape * rng.lognormal(-(moods**2), moods, (days, 1))
    shocks = rng.normal(size=(days, count)) + trend * rng.normal(size=(days, 1))
    shocks[:, 1:] -= reversal * shocks[:, :-1]
    opens = pd.bdate_range("2000-01-03", periods=days).to_numpy()[:, None]
    index = pd.DatetimeIndex((opens + (570 + minutes * np.arange(count)).astype("m8[m]")).ravel())
    bars = bridged(rng, index, (shocks * volatility).ravel() + drift / count, volatility.ravel())
    return bars.assign(volume=rng.integers(2, size=len(bars)) * 1.0)


def with_rolls_and_dividends(rng: Rng, days: int) -> Market:
    """A driftless walk, on which a dearer contract takes over on the 15th of each month and the
    price drops by a dividend on the 1st. Each is three times a day's move."""
    bars = plain(rng, days)
    size = 3 * DAILY_MOVE * bars.close.min()
    rolls, paid = (np.flatnonzero(bars.index.day == day)[1:] for day in (15, 1))
    steps = np.zeros(days)
    steps[rolls], steps[paid] = size, -size
    bars[list(PRICES)] = bars[list(PRICES)].add(steps.cumsum(), axis=0)
    market = as_market(bars)
    raw, instrument = market.histories[0].bars, market.instrument
    found = [roll_at(raw, bar, size) for bar in rolls]
    history = History.adjusted(raw, instrument, found, found)
    paying = as_market(history.bars.to_frame().assign(dividend=np.where(steps < 0, size, 0)))
    return paying.holding([history])
