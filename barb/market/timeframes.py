"""Bar sizes: those that can be asked for, and those found in data."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from barb.errors import BarbError, did_you_mean
from barb.market.sessions import DAY

NANOS = 1_000_000_000
SAMPLED_STAMPS = 200_000  # the first ones, which tell the size of the bars

_DAYS_IN = {"daily": 1, "weekly": 7, "monthly": 30, "quarterly": 91, "yearly": 365}
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True, order=True)
class Timeframe:
    seconds: int  # nominal for weeks and longer

    @classmethod
    def named(cls, name: str) -> "Timeframe":
        """Any size by its name: '3m', '1h', 'daily' or '1d'."""
        name = "daily" if name == "1d" else name
        if name in _DAYS_IN:
            return cls(_DAYS_IN[name] * DAY)
        if match := re.fullmatch(r"([1-9][0-9]{0,4})([hms])", name):
            return cls(int(match[1]) * _SECONDS_IN[match[2]])
        raise BarbError(f"'{name}' is not a bar size.")

    @property
    def intraday(self) -> bool:
        return self.seconds < DAY

    def builds(self, coarser: "Timeframe") -> bool:
        """Whether whole bars of this size add up to bars of the other."""
        if coarser.intraday:
            return coarser.seconds % self.seconds == 0
        return self == coarser or (self < coarser and self != WEEKLY)

    def __str__(self) -> str:
        for name, days in _DAYS_IN.items():
            if self.seconds == days * DAY:
                return name
        unit = next(unit for unit, size in _SECONDS_IN.items() if self.seconds % size == 0)
        return f"{self.seconds // _SECONDS_IN[unit]}{unit}"


# The usual ones, between which a chart zooms.
TIMEFRAMES = {
    name: Timeframe.named(name) for name in ("1m", "5m", "15m", "30m", "1h", "2h", "4h", *_DAYS_IN)
}
MINUTE, DAILY, WEEKLY = TIMEFRAMES["1m"], TIMEFRAMES["daily"], TIMEFRAMES["weekly"]


def parse_timeframe(name: str) -> Timeframe:
    """A timeframe that a request may name: whole minutes or hours under a day, or a longer one."""
    # '1M' is a month on most charting platforms, so it must not pass for a minute.
    word = re.sub(r"(?<=[0-9]) ?min$", "m", name.strip().lower())
    word = {"1d": "daily", "1w": "weekly"}.get(word, word)
    if word in _DAYS_IN:
        return TIMEFRAMES[word]
    is_size = re.fullmatch(r"[1-9][0-9]{0,3}[mh]", word) and not name.strip().endswith("M")
    if is_size and Timeframe.named(word).intraday:
        return Timeframe.named(word)
    raise BarbError(
        f"Unknown timeframe '{name}'.{did_you_mean(name, _DAYS_IN)} Use minutes or hours under a "
        f"day, such as 3m or 4h, or one of {', '.join(_DAYS_IN)}."
    )


def infer_bar_size(wall_time: NDArray[np.int64]) -> Timeframe:
    """The size of bars with these ascending wall-clock stamps, in nanoseconds."""
    steps = np.diff(wall_time[:SAMPLED_STAMPS]) // NANOS
    steps = steps[steps > 0]
    if len(steps) == 0:
        return DAILY if wall_time[0] % (DAY * NANOS) == 0 else MINUTE
    within_a_day = steps[steps < DAY - 3600]  # a daily stamp moves an hour when clocks change
    # Daily bars have a few odd stamps too: a half day's close, or a last row that is still live.
    if np.mean(steps <= DAY // 2) > 0.1 or len(within_a_day) >= 0.4 * len(steps):
        sizes, counts = np.unique(within_a_day, return_counts=True)
        return Timeframe(int(sizes[counts.argmax()]))
    typical_days = max(np.quantile(steps, 0.25) / DAY, 1)
    name = [name for name, days in _DAYS_IN.items() if typical_days >= 0.85 * days][-1]
    return TIMEFRAMES[name]
