"""Which of a symbol's series of bars serves a request best."""

import math
from collections.abc import Sequence

import numpy as np

from barb.market.bars import Bars, Days
from barb.market.periods import days_in_period
from barb.market.sessions import DAY
from barb.notes import Note, warning

# Sources disagree about holidays, so bars that lack this share of the days still cover a period.
_DAYS_THAT_MAY_LACK = 0.02
# Finer bars are worth the loss of a few days to warming up.
_DAYS_THAT_MAY_WARM_UP = 0.1


def choose_series(
    series: Sequence[Bars], period: str | None, warm_up_days: float
) -> tuple[int, list[Note]]:
    """The finest of these that cover the period and its warm-up, or else most of them."""
    if len(series) == 1:
        return 0, []
    wanted = days_in_period(period, np.unique(np.concatenate([bars.days for bars in series])))
    covered = np.array([_coverage(bars, wanted, 0) for bars in series])
    warm = np.array([_coverage(bars, wanted, warm_up_days) for bars in series])
    eligible = np.where(warm >= warm.max() - _DAYS_THAT_MAY_WARM_UP, covered, -1)
    best, but_for_warm_up = _first_of_the_best(eligible), _first_of_the_best(covered)
    size, notes = series[best].size, []
    if but_for_warm_up < best:
        notes.append(
            Note(
                f"The {series[but_for_warm_up].size} bars start too late to warm this up, "
                f"so the {size} bars were used."
            )
        )
    if covered[best] < 1 - 2 * _DAYS_THAT_MAY_LACK:
        notes.append(
            warning(
                f"No one bar size covers this period; the {size} bars cover {covered[best]:.0%}. "
                "Import the rest, or narrow the period."
            )
        )
    return best, notes


def _first_of_the_best(shares: np.ndarray) -> int:
    return int((shares >= shares.max() - _DAYS_THAT_MAY_LACK).argmax())


def _coverage(bars: Bars, wanted: Days, warm_up_days: float) -> float:
    """The share of the wanted days that these bars hold, with so many trading days before."""
    if bars.size.seconds <= DAY:
        return float(np.isin(wanted, bars.days[math.ceil(warm_up_days) :]).mean())
    first = bars.day[0] + warm_up_days * 7 / 5
    return float(((wanted >= first) & (wanted <= bars.day[-1])).mean())
