"""The DEMO market: synthetic one-minute bars with the hours, tick and temper of an index future.

The price is a random walk without drift, so no strategy has a true edge on it. The bars are the
same everywhere: chance comes from PCG64's raw bits, which numpy never changes, looked up in
rounded tables, and all further arithmetic is of the kind that IEEE 754 defines exactly.
"""

import math
from collections.abc import Callable
from datetime import date, datetime, time
from functools import cache
from statistics import NormalDist
from zoneinfo import ZoneInfo

import numpy as np

from barb.market.bars import Bars, Floats, day_date, day_number
from barb.market.calendar import Calendar
from barb.market.instruments import BUILT_IN, DEMO
from barb.market.market import History, Market
from barb.market.timeframes import MINUTE, NANOS

DEMO_REVISION = "demo-1"
FIRST_DAY, LAST_DAY = date(2022, 1, 3), date(2024, 12, 31)
DEMO_BARS = 1_037_790  # so that listing it needn't make it

_SEED = 22
_FIRST_PRICE = 16_300
_TICK = 0.25
_FULL_DAY = 23 * 60  # minutes from 18:00 to 17:00
_HALF_DAY = 19 * 60 + 15  # to 13:15
_BLOCK = 15  # minutes that share a burst of activity
_LEVELS = 4096

# New York time: a minute's typical move in basis points, and its typical volume.
_SHAPE = {
    "18:00": (3.5, 250),
    "18:10": (1.6, 50),
    "20:00": (1.5, 55),
    "23:30": (1.1, 35),
    "01:30": (1.4, 50),
    "02:59": (1.7, 70),
    "03:00": (2.5, 150),
    "06:00": (1.8, 95),
    "08:29": (2.3, 190),
    "08:30": (9.0, 1100),
    "08:36": (3.2, 350),
    "09:29": (2.8, 600),
    "09:30": (9.0, 4200),
    "09:36": (6.5, 2400),
    "10:15": (5.6, 1650),
    "11:15": (4.2, 1050),
    "12:45": (3.3, 700),
    "14:15": (3.8, 730),
    "15:45": (3.7, 950),
    "15:59": (5.5, 3500),
    "16:00": (4.0, 900),
    "16:15": (2.0, 180),
    "16:59": (1.4, 70),
}


@cache
def demo_market() -> Market:
    return Market(BUILT_IN[DEMO], [History(_bars())], DEMO_REVISION)


def _bars() -> Bars:
    instrument = BUILT_IN[DEMO]
    calendar, zone = Calendar(instrument), ZoneInfo(instrument.timezone)
    days = calendar.regular_days(day_number(FIRST_DAY), day_number(LAST_DAY))
    evenings = [datetime.combine(day_date(day - 1), time(18), zone) for day in days]
    opens_at = np.array([int(evening.timestamp()) for evening in evenings], dtype=np.int64)
    lengths = np.where(calendar.is_half_day(days), _HALF_DAY, _FULL_DAY)
    traded = np.arange(_FULL_DAY) < lengths[:, None]
    clock = np.broadcast_to(np.arange(_FULL_DAY, dtype=np.int32) * 60, traded.shape)[traded]

    dice = _Dice()
    activity = _activity(dice, len(days))
    typical_move, typical_volume = _daily_shape()
    volatility = (activity * typical_move * 1e-4)[traded]
    volume = (activity * typical_volume)[traded] * dice.factors(len(clock), 0.3)

    # Between bars the price barely moves, except over the daily halt and over days off.
    pause = volatility * 0.1
    days_off = np.diff(opens_at, prepend=opens_at[0]) > 36 * 3600
    pause[clock == 0] *= np.where(days_off, 60, 15)
    stamps = (np.repeat(opens_at, lengths) + clock) * NANOS
    prices = _prices(dice, volatility, pause)
    return Bars(MINUTE, zone, stamps, days.repeat(lengths), clock, *prices, np.ceil(volume))


def _daily_shape() -> tuple[Floats, Floats]:
    minutes = [BUILT_IN[DEMO].hours.clock(text) // 60 for text in _SHAPE]
    moves, volumes = (
        np.interp(np.arange(_FULL_DAY), minutes, values).round(7)
        for values in zip(*_SHAPE.values(), strict=True)
    )
    return moves, volumes


class _Dice:
    """Draws from a distribution by picking one of its evenly spaced quantiles."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(_SEED)

    def normals(self, count: int) -> Floats:
        return self._draw(count, NormalDist().inv_cdf)

    def exponentials(self, count: int) -> Floats:
        return self._draw(count, lambda share: -math.log(share))

    def factors(self, count: int, spread: float) -> Floats:
        """Log-normal, with a mean square of 1."""
        logarithm = NormalDist(-spread * spread, spread)
        return self._draw(count, lambda share: math.exp(logarithm.inv_cdf(share)))

    def _draw(self, count: int, quantile: Callable[[float], float]) -> Floats:
        table = np.array([round(quantile((n + 0.5) / _LEVELS), 6) for n in range(_LEVELS)])
        picks = self._bits.random_raw(count).view(np.int64) & (_LEVELS - 1)
        return table.take(picks)


def _activity(dice: _Dice, days: int) -> Floats:
    """How lively each minute of each day is: moods of weeks, of a day, and of minutes."""
    mood, moods = 0.0, []
    for shock in dice.normals(days).tolist():
        mood = 0.96 * mood + 0.07 * shock
        moods.append(round(math.exp(mood), 6))
    daily: Floats = np.array(moods) * dice.factors(days, 0.18)
    bursts = dice.factors(days * _FULL_DAY // _BLOCK, 0.25).repeat(_BLOCK)
    minutes = bursts * dice.factors(days * _FULL_DAY, 0.25)
    return daily[:, None] * minutes.reshape(days, _FULL_DAY)


def _prices(
    dice: _Dice, volatility: Floats, pause: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    count = len(volatility)
    move = volatility * dice.normals(count)
    close = np.cumprod((1 + pause * dice.normals(count)) * (1 + move)) * (_FIRST_PRICE / _TICK)
    open_ = close / (1 + move)

    def reach() -> Floats:
        # The extreme of a continuous walk from open to close. Wicks drawn any other way would
        # hand an edge to stop orders or to limit orders.
        return np.sqrt(move * move + 2 * volatility * volatility * dice.exponentials(count))

    high = np.floor(open_ * (1 + (move + reach()) / 2))
    low = np.ceil(open_ * (1 + (move - reach()) / 2))
    open_, close = np.rint(open_), np.rint(close)
    high = np.maximum(high, np.maximum(open_, close))
    low = np.minimum(low, np.minimum(open_, close))
    return open_ * _TICK, high * _TICK, low * _TICK, close * _TICK
