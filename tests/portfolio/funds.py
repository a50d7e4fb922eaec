"""Synthetic funds, and portfolios of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from barb.market import Market
from barb.market.bars import day_number
from barb.market.calendar import Calendar
from barb.market.instruments import PROFILES
from barb.portfolio import engine
from barb.portfolio.spec import Portfolio
from barb.tools import ToolContext


def sessions(first, last):
    days = (day_number(pd.Timestamp(day).date()) for day in (first, last))
    return pd.DatetimeIndex(Calendar(PROFILES["stock"]).regular_days(*days).astype("M8[D]"))


def fund(days, seed):
    """A random walk with gaps, which pays a dividend each quarter."""
    moves = np.random.default_rng(seed).normal(0.0002, 0.008, 2 * len(days))
    opened, closed = (100 * np.exp(moves.cumsum())).round(2).reshape(-1, 2).T
    paid = np.where((np.arange(len(days)) + 7 * seed) % 63 == 62, (0.005 * opened).round(2), 0)
    bars = {"open": opened, "high": np.maximum(opened, closed), "low": np.minimum(opened, closed)}
    return pd.DataFrame(bars | {"close": closed, "volume": 1.0, "dividend": paid}, index=days)


def adjusted(frame):
    """The adjusted close, as vendors work it out."""
    return frame.close / (1 - frame.dividend / frame.close.shift()).fillna(1).cumprod()


def stock(symbol, frame, profile="stock", **changes):
    frame = frame if "dividend" in frame else frame.assign(dividend=0.0)
    return Market.from_frame(frame, replace(PROFILES[profile], symbol=symbol, **changes))


def context_of(bars):
    """From frames or markets by symbol. The first is the chat's."""
    markets = {s: b if isinstance(b, Market) else stock(s, b) for s, b in bars.items()}
    return ToolContext(next(iter(markets.values())), others=markets.__getitem__)


def portfolio(bars, **request):
    context = context_of(bars)
    return engine.run(Portfolio.parse(request), context.market, others=context.others)
