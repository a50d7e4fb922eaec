"""Synthetic markets for the benchmarks."""

import numpy as np
import pandas as pd

from barb.market import Instrument, Market

SESSIONS = {"RTH": ("09:30", "16:00"), "ETH": ("18:00", "17:00")}


def futures_minutes(count: int) -> pd.DatetimeIndex:
    """That many minutes of weekdays from 18:00 to 17:00.

    They have no zone, which would slow vectorbt about a hundredfold and flatter Barb.
    """
    opens = pd.bdate_range("1995-01-03", periods=count // 1380 + 1) - pd.Timedelta(hours=6)
    minutes = opens.to_numpy()[:, None] + np.arange(1380).astype("timedelta64[m]")
    return pd.DatetimeIndex(minutes.ravel()[:count])


def bars_of(
    index: pd.DatetimeIndex, returns: np.ndarray, wicks: np.ndarray, start: float = 10_000
) -> pd.DataFrame:
    """Bars that each open at the last close. `wicks` is two rows: above and below the body."""
    close = start * np.exp(returns.cumsum())
    opened = np.append(start, close[:-1])
    high = np.maximum(opened, close) * (1 + wicks[0])
    low = np.minimum(opened, close) * (1 - wicks[1])
    prices = {"open": opened, "high": high, "low": low, "close": close, "volume": 100.0}
    return pd.DataFrame(prices, index=index)


def random_minutes(count: int, seed: int = 1) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    returns, wicks = rng.normal(0, 3e-4, count), np.abs(rng.normal(0, 1e-4, (2, count)))
    return bars_of(futures_minutes(count), returns, wicks)


def as_market(bars: pd.DataFrame) -> Market:
    return Market.from_frame(bars, Instrument("SYNTHETIC", sessions=SESSIONS, synthetic=True))


def with_rolls(bars: pd.DataFrame) -> pd.DataFrame:
    """Prices on a 0.25 tick that jump by 200 on a Tuesday evening in each quarter's last month."""
    times = bars.index
    in_week = (times.month % 3 == 0) & (times.day >= 8) & (times.day < 15)
    rolls = in_week & (times.dayofweek == 1) & (times.hour == 18) & (times.minute == 0)
    prices = (bars.drop(columns="volume") * 4).round() / 4
    return prices.add(200 * rolls.cumsum(), axis=0).assign(volume=bars.volume)
