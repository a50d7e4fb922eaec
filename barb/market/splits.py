"""A stock's splits in its bars.

Bars are held on the latest share count, so that a split is no move. A bar's `scale` is how many of
those shares one share of its own day became: its prices times that are those that traded.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from barb.market.bars import PRICES, Bars, Days, Floats, day_number
from barb.market.dividends import Split, is_nearer_to_split
from barb.market.instruments import Instrument
from barb.market.quality import on_ticks

Splits = tuple[tuple[int, float], ...]  # each one's trading day and ratio, ascending


def splits_after(first_day: int, listed: dict[date, Split]) -> Splits:
    splits = sorted((day_number(day), split.ratio) for day, split in listed.items())
    return tuple(split for split in splits if split[0] > first_day)


def scales_of(splits: Splits) -> Floats:
    """The scale before each split, followed by 1."""
    scales = np.cumprod([1.0, *(ratio for _, ratio in splits[::-1])])[::-1]
    return scales.copy()  # for a reversed view, the fill loop would be compiled a second time


def on_latest_shares(
    frame: pd.DataFrame,
    days: Days,
    listed: dict[date, Split],
    instrument: Instrument,
    longer: Sequence[Bars] = (),
) -> pd.DataFrame:
    """A split whose jump the bars lack is in them already. For one after their end, `longer`
    bars tell, which are on the latest share count."""
    opens, closes = frame["open"].to_numpy(), frame["close"].to_numpy()
    scale, applied = np.ones(len(frame)), np.ones(len(frame))
    for day, split in sorted(listed.items(), reverse=True):
        at = int(days.searchsorted(day_number(day)))
        if at == len(frame):
            latest = _close_on(int(days[-1]), longer)
            shown = not latest or is_nearer_to_split(closes[-1] / applied[-1] / latest, split.ratio)
        elif at > 0 and opens[at] > 0:
            shown = is_nearer_to_split(closes[at - 1] * split.gap / opens[at], split.ratio)
        else:
            shown = False
        scale[:at] *= split.ratio
        applied[:at] *= split.ratio if shown else 1
    # A vendor's rounding of adjusted prices comes off where they are on ticks again.
    prices = {
        name: on_ticks(frame[name].to_numpy() * (scale / applied), instrument, scale / applied)
        / scale
        for name in PRICES
    }
    return frame.assign(**prices, volume=frame["volume"] * applied)


def _close_on(day: int, longer: Sequence[Bars]) -> float | None:
    for bars in longer:
        if bars.day[0] <= day < bars.day[-1]:
            return float(bars.close[bars.day.searchsorted(day, "right") - 1])
    return None
