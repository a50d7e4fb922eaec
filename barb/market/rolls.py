"""Contract rolls in a series of futures prices: finding the likely ones, and sizing their gaps.

A likely roll is an opening jump in the weeks around an expiry (a season). It must be at least the
season's `least_gap`, stand out among the opens nearby, and have a like jump in the season before
or after. So small rolls are missed. Its gap is the jump, unless that spans a weekend or a hole and
so holds the market's own move too: then it is sized by the rolls before it.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.market.bars import Bars, Ints, day_date, day_number
from barb.market.instruments import Instrument
from barb.market.timeframes import DAILY, NANOS

_STANDS_OUT = 2.5  # times the jump that only one open in ten exceeds
_NEARBY_DAYS = 125
_FEWEST_TO_COMPARE = 3
_NEIGHBOUR_DAYS = 380  # a year, and the weeks by which a roll may move
_DAILY_HALT = 3 * 3600  # seconds, at most


@dataclass(frozen=True)
class Roll:
    """A roll as it is stored."""

    time: datetime  # the first bar of the new contract
    old: str  # the contracts' names, which are empty for a roll that the user gave
    new: str
    gap: float | None  # the new close less the old; None if the two never shared a bar


@dataclass(frozen=True)
class RollGap:
    """A roll as it lies in the bars."""

    time: int  # of the new contract's first bar, in nanoseconds
    day: int
    jump: float  # that bar's open less the close before it
    gap: float  # the new contract's price less the old one's
    likely: bool = False  # only the jump shows it
    estimated: bool = False  # its gap isn't stored
    after_pause: bool = False  # nor is it the jump, which spans a weekend or a hole
    contracts: str = ""  # such as "NQH4 to NQM4"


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


def find_rolls(
    bars: Bars, instrument: Instrument, stored: Sequence[Roll] = (), *, named: bool = False
) -> list[RollGap]:
    """The stored rolls and, unless the contracts are `named`, the likely ones, each with a gap."""
    rolls = []
    for roll in stored:
        bar = int(bars.time.searchsorted(pd.Timestamp(roll.time).value))
        if 0 < bar < len(bars):
            contracts = f"{roll.old} to {roll.new}" if roll.old else ""
            rolls.append(replace(roll_at(bars, bar, roll.gap), contracts=contracts))
    if not named:
        rolls += _likely_rolls(bars, instrument, [roll.day for roll in rolls])
    rolls.sort(key=lambda roll: roll.time)

    def sized(roll: RollGap) -> RollGap:
        gap = _earlier_gap(roll, rolls) if roll.after_pause else roll.gap
        if tick := instrument.tick:  # or every earlier price would be shifted off its tick
            gap = round(round(gap / tick) * tick, 10)
        return replace(roll, gap=gap)

    return [sized(roll) if roll.estimated else roll for roll in rolls]


def roll_at(bars: Bars, bar: int, gap: float | None, *, likely: bool = False) -> RollGap:
    jump = round(float(bars.open[bar] - bars.close[bar - 1]), 10)
    time, day = int(bars.time[bar]), int(bars.day[bar])
    if gap is not None:
        return RollGap(time, day, jump, gap)
    paused = bool(_paused(bars, np.array([bar]))[0])
    return RollGap(time, day, jump, jump, likely, estimated=True, after_pause=paused)


def _earlier_gap(roll: RollGap, rolls: Sequence[RollGap]) -> float:
    """Later rolls have no say, or they would rewrite the past. So the first keeps its own jump."""
    so_far = [
        other
        for other in rolls
        if 0 <= roll.day - other.day <= _NEIGHBOUR_DAYS
        and not (roll.likely and other.gap * roll.gap <= 0)
    ]
    if exact := [other.gap for other in so_far if not other.after_pause]:
        return exact[-1]
    # All span a pause. Likely ones were found by being large, so the smallest is the truest.
    jumps = sorted((other.jump for other in so_far), key=abs)
    return jumps[0 if roll.likely else (len(jumps) - 1) // 2]


def _likely_rolls(bars: Bars, instrument: Instrument, known_days: Collection[int]) -> list[RollGap]:
    """Each season's one jump that stands out, if the season before or after has one like it."""
    if not can_find_rolls(instrument) or bars.size > DAILY:
        return []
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
    return rolls


def can_find_rolls(instrument: Instrument) -> bool:
    return instrument.profile == "futures" and instrument.symbol in _SEASONS


def _spans(bars: Bars, season: _Season) -> Iterator[tuple[int, int]]:
    for year in range(day_date(bars.day[0]).year - 1, day_date(bars.day[-1]).year + 1):
        for month in season.months:
            first = day_number(date(year, month, season.first_day))
            if first <= bars.day[-1] and first + season.days > bars.day[0]:
                yield first, first + season.days - 1


def _standout(bars: Bars, season: _Season, first: int, last: int) -> RollGap | None:
    """The jump that is largest for its kind: after a pause, prices jump more anyway."""
    inside = bars.between(first, last)
    at = np.arange(max(inside.start, 1), inside.stop)
    jumps = _jumps(bars, at)
    at = at[(jumps if season.only_up else np.abs(jumps)) >= season.least_gap]
    if len(at) == 0:
        return None
    opens = bars.day_starts[1:-1]
    # The days up to the season's end, so that later bars don't change the answer.
    until = max(last, int(bars.day[0]) + _NEARBY_DAYS)
    opens = opens[(bars.day[opens] > until - 2 * _NEARBY_DAYS) & (bars.day[opens] <= until)]
    opens = opens[~np.isin(opens, at[np.abs(_jumps(bars, at)).argmax()])]
    usual = [np.abs(_jumps(bars, opens[_paused(bars, opens) == kind])) for kind in (False, True)]
    limits = np.array(
        [np.quantile(u, 0.9) if len(u) >= _FEWEST_TO_COMPARE else np.inf for u in usual]
    )
    limits = np.maximum(_STANDS_OUT * limits, season.least_gap)
    excess = np.abs(_jumps(bars, at)) / limits[_paused(bars, at).astype(int)]
    return roll_at(bars, at[excess.argmax()], None, likely=True) if excess.max() >= 1 else None


def _jumps(bars: Bars, at: Ints) -> np.ndarray:
    """From the close before to the open, as a share of the price."""
    before = bars.close[at - 1]
    return np.divide(bars.open[at] - before, before, out=np.zeros(len(at)), where=before > 0)


def _paused(bars: Bars, at: Ints) -> np.ndarray:
    seconds: Ints = (bars.time[at] - bars.time[at - 1]) // NANOS
    return seconds > bars.size.seconds + _DAILY_HALT
