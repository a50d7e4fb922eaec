"""Bars that are kept as the source wrote them, but that a reader of results should know about."""

import numpy as np

from barb.market.bars import Bars, Flags, Ints, day_date
from barb.market.instruments import Instrument
from barb.market.sessions import DAY
from barb.market.timeframes import DAILY
from barb.notes import counted

_WILD_FACTOR = 1.9  # two-for-one is the smallest split that is common


def is_closed(wall: Ints, instrument: Instrument) -> Flags:
    """Which of these wall-clock seconds fall in the daily halt or on a weekend."""
    hours = instrument.hours
    day, clock = np.divmod(wall + -hours.day_start % DAY, DAY)
    closed = is_day_off(day, instrument)
    if "eth" in map(str.casefold, instrument.sessions):
        window = hours.window("ETH")
        closed |= (clock < window.start) | (clock >= window.end)
    return closed


def is_day_off(days: Ints, instrument: Instrument) -> Flags:
    weekend: Flags = (days + 3) % 7 >= 5  # 1970-01-01 was a Thursday
    return weekend & (instrument.profile not in ("crypto", "plain"))


def quality_notes(bars: Bars, instrument: Instrument) -> list[str]:
    return [*_days_off(bars, instrument), *_wild_moves(bars)]


def _days_off(bars: Bars, instrument: Instrument) -> list[str]:
    days = bars.days[is_day_off(bars.days.astype(np.int64), instrument)]
    if bars.size > DAILY or len(days) == 0:
        return []
    return [
        f"The data has bars on {counted(len(days), 'weekend day')} (first: {day_date(days[0])}), "
        "and each counts as a trading day. Importing afresh with --skip-closed leaves them out."
    ]


def _wild_moves(bars: Bars) -> list[str]:
    close, open_ = bars.close[:-1], bars.open[1:]
    wild = (open_ > close * _WILD_FACTOR) | (close > open_ * _WILD_FACTOR)
    if not wild.any() or bars.low.min() <= 0:
        return []
    at = int(wild.argmax())
    return [
        f"The price halves or doubles at {counted(int(wild.sum()), 'open')} (first: "
        f"{close[at]:.10g} to {open_[at]:.10g} on {day_date(bars.day[at + 1])}). "
        "If that is a split or a bad row, the gap is false."
    ]
