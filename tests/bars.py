"""Small synthetic bars for tests."""

import numpy as np
import pandas as pd

from barb.market import Instrument, Market

SESSIONS = {"RTH": ("09:30", "16:00"), "ETH": ("18:00", "17:00"), "overnight": ("18:00", "09:30")}
OHLC = ["open", "high", "low", "close"]


def candles(text, start="2024-01-01", freq="B"):
    """Bars written as "open/high/low/close ...", or as one price for a flat bar."""
    rows = [[float(price) for price in word.split("/")] for word in text.split()]
    rows = [row if len(row) == 4 else row * 4 for row in rows]
    index = pd.date_range(start, periods=len(rows), freq=freq)
    return pd.DataFrame(rows, columns=OHLC, index=index).assign(volume=100.0)


def minutes(*days):
    """A run of minute candles from 09:30 on each business day from Tuesday 2024-01-02."""
    dates = pd.bdate_range("2024-01-02 09:30", periods=len(days), normalize=False)
    return pd.concat([candles(text, day, "min") for day, text in zip(dates, days, strict=True)])


def tick_walk(index, seed, steps=8, tick=0.25, start=5000):
    """Bars cut from one driftless walk of single ticks, so each bar opens a tick from the last."""
    rng = np.random.default_rng(seed)
    moves = rng.integers(0, 2, len(index) * steps) * 2 - 1
    path = (start + tick * moves.cumsum()).reshape(-1, steps)
    prices = zip(OHLC, (path[:, 0], path.max(1), path.min(1), path[:, -1]), strict=True)
    return pd.DataFrame(dict(prices), index=index).assign(volume=rng.integers(1, 99, len(index)))


def jumpy_walk(index, seed, start=1000):
    """Bars with gaps and wicks, in whole quarter points."""
    rng = np.random.default_rng(seed)
    gap, body = rng.integers(-3, 4, len(index)) / 4, rng.integers(-8, 9, len(index)) / 4
    up, down = rng.integers(0, 6, (2, len(index))) / 4
    close = start + (gap + body).cumsum()
    opened = close - body
    high, low = np.maximum(opened, close) + up, np.minimum(opened, close) - down
    prices = zip(OHLC, (opened, high, low, close), strict=True)
    return pd.DataFrame(dict(prices), index=index).assign(volume=rng.integers(1, 99, len(index)))


def futures_hours(days, freq="30min"):
    """Stamps from 18:00 to 17:00 for that many trading days from Monday 2024-01-08."""
    opens = pd.bdate_range("2024-01-08", periods=days) - pd.Timedelta(hours=6)
    offsets = pd.timedelta_range("0h", "23h", freq=freq, closed="left")
    return pd.DatetimeIndex((opens.values[:, None] + offsets.values).ravel())


def market_of(frame, **instrument):
    return Market.from_frame(frame, Instrument("TEST", **{"sessions": SESSIONS, **instrument}))


def rth_days(frame):
    """Daily regular-hours bars by plain pandas, to check Barb's against."""
    hours = frame.between_time("09:30", "15:59")
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    return hours.groupby(hours.index.date).agg(how).rename(index=pd.Timestamp)
