"""Bars that are kept as the source wrote them, but that a reader of results should know about."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from barb.market.bars import Bars, Days, day_date
from barb.market.calendar import is_day_off
from barb.market.instruments import Instrument
from barb.market.timeframes import DAILY
from barb.notes import Note, counted, warning

_WILD_FACTOR = 1.9  # two-for-one is the smallest split that is common
_COPY_RUN = 20  # bars, of which half must have a copied close: real ones do so now and then


@dataclass(frozen=True, eq=False)
class Caveat:
    """A note for the cards whose period holds any of these days."""

    days: Days  # one for each case
    describe: Callable[[int, int], Note]  # given how many cases, and which is the first

    def notes(self, days: Days) -> list[Note]:
        """The note, if any of these ascending days has a case."""
        cases = np.flatnonzero(
            days[days.searchsorted(self.days).clip(max=len(days) - 1)] == self.days
        )
        return [self.describe(len(cases), int(cases[0]))] if len(cases) else []


def find_flaws(bars: Bars, instrument: Instrument) -> list[Caveat]:
    found = [_wild_moves(bars)]
    if bars.size <= DAILY:
        found.append(_days_off(bars, instrument))
    if not bars.size.intraday:
        found.append(_copied_closes(bars))
    return [caveat for caveat in found if len(caveat.days)]


def _days_off(bars: Bars, instrument: Instrument) -> Caveat:
    days = bars.days[is_day_off(bars.days, instrument)]
    return Caveat(
        days,
        lambda count, first: warning(
            f"The data has bars on {counted(count, 'weekend day')} (first: "
            f"{day_date(days[first])}), and each counts as a trading day. Removing the symbol "
            "and importing with --skip-closed leaves them out."
        ),
    )


def _wild_moves(bars: Bars) -> Caveat:
    close, open_ = bars.close[:-1], bars.open[1:]
    wild = (open_ > close * _WILD_FACTOR) | (close > open_ * _WILD_FACTOR)
    at = np.flatnonzero(wild & (bars.low.min() > 0))
    days, before, after = bars.day[at + 1], close[at], open_[at]
    return Caveat(
        days,
        lambda count, first: warning(
            f"The price halves or doubles at {counted(count, 'open')} (first: "
            f"{before[first]:.10g} to {after[first]:.10g} on {day_date(days[first])}). "
            "If that is a split or a bad row, the gap is false: import adjusted bars."
        ),
    )


def _copied_closes(bars: Bars) -> Caveat:
    """Yahoo's daily currencies have the day's high and low, with a close taken at the open."""
    copied = np.abs(bars.close - bars.open) < 0.02 * (bars.high - bars.low)
    run, so_far = min(_COPY_RUN, len(bars)), np.append(0, copied.cumsum())
    crowded = so_far[run:] - so_far[:-run] >= max(run / 2, 5)
    days = bars.day[copied & (crowded.any() and np.convolve(crowded, np.ones(run)) > 0)]
    return Caveat(
        days,
        lambda count, first: warning(
            f"On {counted(count, 'bar')} the close merely copies the open (first: "
            f"{day_date(days[first])}), though high and low span the whole bar. Rules that read "
            "them show a false edge: use intraday bars, or another source."
        ),
    )
