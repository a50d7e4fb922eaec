"""Contract rolls in a series of futures prices: finding the likely ones, and closing their gaps."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from barb.market.bars import PRICES, Bars, Ints, day_date, day_number
from barb.market.instruments import Instrument
from barb.market.timeframes import DAILY, NANOS

_STANDS_OUT = 2.5  # times the jump that only one open in ten exceeds
_NEARBY_DAYS = 125
_FEWEST_TO_COMPARE = 3
_DAILY_HALT = 3 * 3600  # seconds, at most


@dataclass(frozen=True)
class LikelyRoll:
    time: int  # of the new contract's first bar, in nanoseconds
    day: int
    gap: float  # that bar's open less the close before it
    after_pause: bool = False  # the gap includes what the market did over a weekend or a hole


class _Season(NamedTuple):
    """When vendors roll a product, from well before its expiry until just after."""

    months: Sequence[int]
    first_day: int  # of the month
    days: int
    least_gap: float = 0.005  # as a share of the price; a smaller one can't be told from news
    only_up: bool = False


_QUARTERS, _MONTHS = (3, 6, 9, 12), range(1, 13)
_SEASONS = {
    symbol: season
    for symbols, season in {
        # An index's gap is interest less dividends, which is only ever large upwards.
        "NQ MNQ ES MES YM MYM RTY M2K": _Season(_QUARTERS, 6, 19, only_up=True),
        "6E M6E 6B 6J": _Season(_QUARTERS, 6, 17, least_gap=0.0025),
        "ZB ZN ZF": _Season((2, 5, 8, 11), 20, 40, least_gap=0.0025),
        "CL MCL": _Season(_MONTHS, 10, 15),
        "NG MNG": _Season(_MONTHS, 17, 15),
        "GC MGC": _Season((1, 3, 5, 7, 11), 22, 12),
        "SI SIL HG MHG": _Season((2, 4, 6, 8, 11), 20, 14),
        "ZC ZW": _Season((2, 4, 6, 8, 11), 10, 37),
        "ZS": _Season((2, 4, 6, 10, 12), 10, 37),
    }.items()
    for symbol in symbols.split()
}


def find_likely_rolls(
    bars: Bars, instrument: Instrument, known_days: Collection[int] = ()
) -> tuple[LikelyRoll, ...]:
    """Each season's one jump that stands out, if the season before or after has one like it."""
    if not can_find_rolls(instrument) or bars.size > DAILY:
        return ()
    season = _SEASONS[instrument.symbol]
    spans = list(_spans(bars, season))
    found = [_standout(bars, season, *span) for span in spans]
    signs = [np.sign(roll.gap) if roll else 0 for roll in found]
    # A season that the data only touches may have had its roll outside the data.
    whole = [bars.day[0] <= first and last <= bars.day[-1] for first, last in spans]
    rolls = []
    for i, (roll, (first, last)) in enumerate(zip(found, spans, strict=True)):
        beside = [
            signs[j] for j in (i - 1, i + 1) if 0 <= j < len(spans) and (whole[j] or signs[j])
        ]
        confirmed = not beside or signs[i] in beside
        if roll and confirmed and not any(first <= day <= last for day in known_days):
            rolls.append(roll)
    return tuple(rolls)


def can_find_rolls(instrument: Instrument) -> bool:
    return instrument.profile == "futures" and instrument.symbol in _SEASONS


def back_adjusted(bars: Bars, gaps: Sequence[tuple[int, float]]) -> Bars:
    """The bars with each gap, given in order with its time, added to all the prices before it."""
    times, points = zip(*gaps, strict=True)
    later_gaps = np.append(np.cumsum(points[::-1])[::-1], 0)
    shift = later_gaps.repeat(np.diff(bars.time.searchsorted(times), prepend=0, append=len(bars)))
    prices = {name: getattr(bars, name) + shift for name in PRICES}
    for shifted in prices.values():
        shifted.round(10, out=shifted)  # 0.1 + 0.2 must equal a level of 0.3
    return replace(bars, **prices)


def _spans(bars: Bars, season: _Season) -> Iterator[tuple[int, int]]:
    for year in range(day_date(bars.day[0]).year - 1, day_date(bars.day[-1]).year + 1):
        for month in season.months:
            first = day_number(date(year, month, season.first_day))
            if first <= bars.day[-1] and first + season.days > bars.day[0]:
                yield first, first + season.days - 1


def _standout(bars: Bars, season: _Season, first: int, last: int) -> LikelyRoll | None:
    """The jump that is largest for its kind: after a pause, prices jump more anyway."""
    inside = bars.between(first, last)
    at = np.arange(max(inside.start, 1), inside.stop)
    jumps = _jumps(bars, at)
    at = at[(jumps if season.only_up else np.abs(jumps)) >= season.least_gap]
    if len(at) == 0:
        return None
    opens = bars.day_starts[1:-1]
    opens = opens[np.abs(bars.day[opens] - first) <= _NEARBY_DAYS]
    opens = opens[~np.isin(opens, at[np.abs(_jumps(bars, at)).argmax()])]
    usual = [np.abs(_jumps(bars, opens[_paused(bars, opens) == kind])) for kind in (False, True)]
    limits = np.array(
        [np.quantile(u, 0.9) if len(u) >= _FEWEST_TO_COMPARE else np.inf for u in usual]
    )
    limits = np.maximum(_STANDS_OUT * limits, season.least_gap)
    excess = np.abs(_jumps(bars, at)) / limits[_paused(bars, at).astype(int)]
    if excess.max() < 1:
        return None
    bar = at[[excess.argmax()]]
    gap = round(float((bars.open[bar] - bars.close[bar - 1])[0]), 10)
    return LikelyRoll(
        int(bars.time[bar][0]), int(bars.day[bar][0]), gap, bool(_paused(bars, bar)[0])
    )


def _jumps(bars: Bars, at: Ints) -> np.ndarray:
    """From the close before to the open, as a share of the price."""
    before = bars.close[at - 1]
    return np.divide(bars.open[at] - before, before, out=np.zeros(len(at)), where=before > 0)


def _paused(bars: Bars, at: Ints) -> np.ndarray:
    seconds: Ints = (bars.time[at] - bars.time[at - 1]) // NANOS
    return seconds > bars.size.seconds + _DAILY_HALT
