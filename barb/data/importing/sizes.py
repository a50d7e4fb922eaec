"""The size of a file's bars, from the times at which they are stamped."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.errors import BarbError
from barb.market.bars import Ints, run_starts
from barb.market.sessions import DAY
from barb.market.timeframes import DAILY, MINUTE, NANOS, Timeframe, infer_bar_size

_SAMPLE = 400_000  # the latest rows
_FEW = 12  # so few rows show a size only if they are evenly spaced


def find_bar_size(wall: Ints, known: Collection[Timeframe], log: ImportLog) -> Timeframe:
    """`known` are the sizes that the symbol already has, which a single row is taken to join."""
    _refuse_mixed_sizes(sorted_distinct(wall))
    times = sorted_distinct(wall[-_SAMPLE:])
    days = sorted_distinct(times // DAY)
    dated = len(times) > 1 and len(days) > 0.9 * len(times)
    if dated:
        times = days * DAY
    size = infer_bar_size(times * NANOS)
    steps = np.diff(times)
    if len(times) <= _FEW and not (times % 60).any() and not _shows(size, steps):
        guess = _guess(times, size, known)
        if guess != size or (len(times) == 1 and size.intraday):
            log.notes.append(f"So few rows don't show their bar size, and {guess} is a guess.")
        return guess
    near = steps[steps < 3 * size.seconds]
    if size > MINUTE and (steps == 60).sum() > 0.1 * len(near) and not (times % 60).any():
        return MINUTE  # of a thinly traded market, where most minutes have no bar
    if size.intraday and len(near) and (near % size.seconds != 0).mean() > 0.4:
        raise BarbError(
            "Its rows are not evenly spaced in time. Barb reads time bars of one size, "
            "not ticks or range, volume or Renko bars."
        )
    return size


def _refuse_mixed_sizes(times: Ints) -> None:
    """Each size shows as a run of equal steps, longer than missing bars make by chance."""
    steps, midnight = np.diff(times), times % DAY == 0
    dated = midnight[:-1] & midnight[1:]
    at = np.flatnonzero(dated | (np.diff(times // DAY) == 0))
    steps = np.where(dated & (steps < 6 * DAY), DAY, steps)[at]
    edges = run_starts(steps)
    sizes, lengths = steps[edges[:-1]], np.diff(edges)
    runs = np.flatnonzero((lengths >= _FEW) & (7 * DAY % sizes == 0))
    if len(runs) == 0:
        return
    finest = sizes[runs].min()
    coarser = runs[
        (sizes[runs] > 2 * finest) | ((sizes[runs] > finest) & (lengths[runs] >= 2 * _FEW))
    ]
    if len(coarser):
        fine, coarse = Timeframe(int(finest)), Timeframe(int(sizes[coarser[0]]))
        start = pd.Timestamp(times[at[edges[coarser[0]]]], unit="s")
        raise BarbError(
            f"It holds {fine} bars, and {coarse} bars from "
            f"{start:%Y-%m-%d %H:%M}. Save each size in a file of its own, and import both."
        )


def sorted_distinct(values: Ints) -> Ints:
    values = np.sort(values, kind="stable")  # which is quick for what is already in order
    return values[np.diff(values, prepend=values[0] - 1) > 0]


def _shows(size: Timeframe, steps: Ints) -> bool:
    """Whether three rows in a row are this far apart. Holidays move weeks and months a little."""
    slack = 0 if size.intraday else 0.15 * size.seconds
    fits = np.abs(steps - size.seconds) <= slack
    return bool((fits[1:] & fits[:-1]).any())


def _guess(times: Ints, size: Timeframe, known: Collection[Timeframe]) -> Timeframe:
    if len(times) == 1:
        return min((other for other in known if other.intraday == size.intraday), default=size)
    if not size.intraday:
        return size if size in known else DAILY
    # The longest round size that goes into every step within a day.
    within_a_day = np.diff(times)[np.diff(times // DAY) == 0]
    return Timeframe(math.gcd(DAY // 2, size.seconds, *within_a_day.tolist()))
