"""Does a group of trades differ from the rest by more than noise? See docs/review.md."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from barb.market.bars import Days, Floats, Ints

MIN_DAYS = 5  # in the group, and in the rest


class Contrast(NamedTuple):
    """A group's mean trade less that of the rest, with its 95% confidence interval."""

    label: str
    difference: float
    low: float
    high: float

    @property
    def stands_out(self) -> bool:
        return self.low > 0 or self.high < 0


def clearest_contrast(
    pnl: Floats, days: Days, groups: Mapping[str, Ints], splits_tried: int = 1
) -> Contrast | None:
    """Of the group that stands out most; None if none has enough days. The interval is widened
    for all the groups and splits among which it was picked (Bonferroni)."""
    everyone = np.concatenate([np.empty(0, np.int64), *groups.values()])
    pnl, day = pnl[everyone], np.unique(days[everyone], return_inverse=True)[1]
    owner = np.repeat(np.arange(len(groups)), [len(trades) for trades in groups.values()])
    tail = 0.025 / splits_tried / (len(groups) if len(groups) > 2 else 1)
    found = []
    for place, label in enumerate(groups):
        inside = owner == place
        fewest = min(np.count_nonzero(np.bincount(day[side])) for side in (inside, ~inside))
        if fewest < MIN_DAYS:
            continue
        weight = np.where(inside, 1 / inside.sum(), -1 / (~inside).sum())
        noise = pnl - np.where(inside, pnl[inside].mean(), pnl[~inside].mean())
        # A day's trades move together; and a small group may be calm only by luck.
        by_day = (np.bincount(day, weight * noise) ** 2).sum()
        variance = max(by_day, noise.var() * (weight**2).sum()) * fewest / (fewest - 1)
        difference = float(weight @ pnl)
        margin = _student(tail, int(fewest) - 1) * math.sqrt(variance)
        contrast = Contrast(label, difference, difference - margin, difference + margin)
        found.append((round(abs(difference) / max(margin, 1e-9), 9), label == "true", contrast))
    return max(found)[-1] if found else None


def _student(tail: float, freedom: int) -> float:
    """Student's t with this much above it, by the Cornish-Fisher expansion."""
    z = -NormalDist().inv_cdf(tail)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def mean_interval(values: Floats, tried: int = 1) -> tuple[float, float] | None:
    """The 95% confidence interval of a mean of days, widened for all that were tried. A day of 0
    says nothing of how far the others spread."""
    if (changed := int(np.count_nonzero(values))) < MIN_DAYS:
        return None
    margin = _student(0.025 / tried, changed - 1) * values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)
