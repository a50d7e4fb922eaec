"""Windows include the current bar, and are unknown while any value in them is."""

import numpy as np
import pandas as pd

from barb.expressions.registry import Condition, Length, Number, Ordered, Reads, function

window = function("Windows")
since_start = function("Windows", reads=Reads.HISTORY)


@window
def rolling_mean(x: Number, n: Length) -> Number:
    """The mean of the last n bars, this one included."""
    return pd.Series(x).rolling(n).mean().to_numpy()


@window
def rolling_sum(x: Number, n: Length) -> Number:
    """The sum of the last n bars."""
    return pd.Series(x).rolling(n).sum().to_numpy()


@window
def rolling_max(x: Ordered, n: Length) -> Ordered:
    """The highest of the last n bars. For a level to break, use prev(rolling_max(high, n))."""
    return pd.Series(x).rolling(n).max().to_numpy()


@window
def rolling_min(x: Ordered, n: Length) -> Ordered:
    """The lowest of the last n bars."""
    return pd.Series(x).rolling(n).min().to_numpy()


@window
def rolling_std(x: Number, n: Length) -> Number:
    """The sample standard deviation of the last n bars."""
    return pd.Series(x).rolling(n).std().to_numpy()


@window
def rolling_count(x: Condition, n: Length) -> Number:
    """On how many of the last n bars the condition x held."""
    return rolling_sum(x, n)


@since_start
def cumsum(x: Number) -> Number:
    """The sum since the start of the data."""
    return np.where(np.isnan(x), np.nan, np.nancumsum(x))


@since_start
def cummax(x: Ordered) -> Ordered:
    """The highest since the start of the data."""
    return pd.Series(x).cummax().to_numpy()


@since_start
def cummin(x: Ordered) -> Ordered:
    """The lowest since the start of the data."""
    return pd.Series(x).cummin().to_numpy()
