"""Flaws in stored bars: those that reading puts right, and those that it can only point out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from barb.market.bars import Bars, Days, Floats, Ints, chunks, day_date
from barb.market.calendar import Calendar, is_day_off
from barb.market.instruments import Instrument
from barb.market.timeframes import DAILY
from barb.notes import Note, counted, warning

_WILD_FACTOR = 1.9  # two-for-one is the smallest split that is common
_SLIP_FACTOR = 5  # a price this many times its neighbours' has lost or gained a digit
_AROUND = 10  # the bars on each side that show the usual range and volume
_COPY_RUN = 20  # bars, of which half must have a copied close: real ones do so now and then


@dataclass(frozen=True, eq=False)
class Caveat:
    """A note for the cards whose period holds any of these days."""

    days: Days  # one for each case
    describe: Callable[[int, int], Note]  # given how many cases, and which is the first

    def notes(self, days: Days) -> list[Note]:
        """The note, if any of these ascending days has a case."""
        if len(self.days) == 0:
            return []
        nearest = days[days.searchsorted(self.days).clip(max=len(days) - 1)]
        cases = np.flatnonzero(nearest == self.days)
        return [self.describe(len(cases), int(cases[0]))] if len(cases) else []


def on_ticks(prices: Floats, instrument: Instrument, scale: Floats | None = None) -> Floats:
    """Takes off the noise of single precision and of six decimals: 105.97000122 is 105.97.

    `scale` is what each price has been multiplied by since it was written.
    """
    tick = instrument.tick or 0.01
    if instrument.profile == "fx" and not instrument.tick:
        tick = 0.001 if prices[0] > 20 else 1e-5
    cleaned = prices
    for chunk in chunks(len(prices)):
        part = prices[chunk]
        ticks = (np.rint(part / tick) * tick).round(10)
        if (ticks != part).any():
            size = np.abs(part)
            digit = 5e-7 if scale is None else 5e-7 * scale[chunk]
            noise = np.minimum(6e-8 * size + np.minimum(digit, 1e-6 * size), tick / 20)
            cleaned = prices.copy() if cleaned is prices else cleaned
            cleaned[chunk] = np.where(np.abs(ticks - part) <= noise, ticks, part)
    return cleaned


def bad_bars(bars: Bars) -> tuple[Ints, Caveat]:
    """Bars whose open or close is many times that of the bars on both sides, which agree."""
    at = np.flatnonzero(bars.high[1:-1] > _SLIP_FACTOR * bars.low[:-2]) + 1
    at = np.union1d(at, np.flatnonzero(bars.high[:-2] > _SLIP_FACTOR * bars.low[1:-1]) + 1)
    sides = np.sort([bars.close[at - 1], bars.open[at + 1]], axis=0)
    body = np.sort([bars.open[at], bars.close[at]], axis=0)
    far = (body[1] > _SLIP_FACTOR * sides[1]) | (body[0] * _SLIP_FACTOR < sides[0])
    at = at[far & (sides[1] < 1.25 * sides[0]) & (sides[0] > 4 * _usual_range(bars, at))]
    return at, Caveat(
        bars.day[at + 1],
        lambda count, first: Note(
            f"{counted(count, 'bar')} with a misplaced decimal point left out (first: open "
            f"{bars.open[at[first]]:.10g} and close {bars.close[at[first]]:.10g} on "
            f"{day_date(bars.day[at[first]])})."
        ),
    )


def without_bad_ticks(bars: Bars, side: Literal["high", "low"]) -> tuple[Floats, Caveat]:
    """The highs or lows, cut back to the body where one is far beyond it on ordinary volume."""
    extremes: Floats = getattr(bars, side)
    at = np.flatnonzero(bars.high > 1.25 * bars.low)
    body = (np.maximum if side == "high" else np.minimum)(bars.open[at], bars.close[at])
    upper, lower = (extremes[at], body) if side == "high" else (body, extremes[at])
    quiet = bars.volume[at] <= 3 * np.median(bars.volume[_around(bars, at)], axis=1)
    bad = (upper > _SLIP_FACTOR * lower) | (quiet & (bars.volume[at] > 0) & (upper > 1.25 * lower))
    bad &= (body > 0) & (upper - lower > 20 * _usual_range(bars, at))
    at, mended = at[bad], extremes
    if len(at):
        mended = extremes.copy()
        mended[at] = body[bad]
    return mended, Caveat(
        bars.day[at],
        lambda count, first: Note(
            f"{counted(count, 'bad ' + side)} cut back to the bar's body (first: "
            f"{extremes[at[first]]:.10g} on {day_date(bars.day[at[first]])})."
        ),
    )


def _around(bars: Bars, at: Ints) -> Ints:
    """For each of these bars, a row of its neighbours."""
    steps = np.delete(np.arange(-_AROUND, _AROUND + 1), _AROUND)
    around = at[:, None] + steps
    mirrored = np.where((around < 0) | (around >= len(bars)), at[:, None] - steps, around)
    return mirrored.clip(0, len(bars) - 1)


def _usual_range(bars: Bars, at: Ints) -> Floats:
    around = _around(bars, at)
    return np.asarray(np.quantile(bars.high[around] - bars.low[around], 0.75, axis=1))


def find_flaws(bars: Bars, instrument: Instrument) -> list[Caveat]:
    found = [_wild_moves(bars)]
    if bars.size <= DAILY:
        found.append(_days_off(bars, instrument))
    if not bars.size.intraday:
        found.append(_copied_closes(bars))
    return [caveat for caveat in found if len(caveat.days)]


def _days_off(bars: Bars, instrument: Instrument) -> Caveat:
    """Bars that open on a weekend and run into the week, as 4h bars may."""
    days = bars.days[is_day_off(bars.days, instrument, Calendar.of(instrument, [bars]).weekdays)]
    return Caveat(
        days,
        lambda count, first: warning(
            f"Bars open on {counted(count, 'weekend day')} (first: {day_date(days[first])}), "
            "and each counts as a trading day. Import finer bars."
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
            "If that is a split, the gap is false: import a file that marks it."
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
