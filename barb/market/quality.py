"""Flaws in stored bars: those that reading puts right, and those that it can only point out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from barb.market.bars import COLUMNS, PRICES, Bars, Days, Floats, Ints, chunks, day_date, day_number
from barb.market.calendar import closed_bars, is_day_off, usual_week
from barb.market.dividends import Split, is_nearer_to_split
from barb.market.instruments import Instrument
from barb.market.timeframes import DAILY
from barb.notes import Note, NoteKind, counted

_STRAY_SHARE = 0.01  # of the bars may lie in closed hours with nothing amiss
_WILD_FACTOR = 1.9  # two-for-one is the smallest split that is common
_SLIP_FACTOR = 5  # a price this many times its neighbours' has lost or gained a digit
_AROUND = 10  # the bars on each side that show the usual range and volume
_COPY_RUN = 20  # bars, of which half must have a copied close: real ones do so now and then


@dataclass(frozen=True, eq=False)
class Caveat:
    """A note for the cards whose period holds any of these days."""

    text: str  # a format: {cases} counts them, and {day} and any details are the first's
    days: Days  # one for each case
    noun: str = "case"
    details: Sequence[NDArray[Any]] = ()  # each has a value for each case
    kind: NoteKind = "assumption"

    def notes(self, days: Days) -> list[Note]:
        """The note, if any of these ascending days has a case."""
        if len(self.days) == 0:
            return []
        cases = np.flatnonzero(days.take(days.searchsorted(self.days), mode="clip") == self.days)
        if len(cases) == 0:
            return []
        details = (each[cases[0]] for each in self.details)
        count, first = counted(len(cases), self.noun), day_date(self.days[cases[0]])
        return [Note(self.text.format(*details, cases=count, day=first), self.kind)]


def cleaned(
    bars: Bars, instrument: Instrument, splits: Mapping[date, Split], longer: Sequence[Bars] = ()
) -> tuple[Bars, list[Caveat]]:
    """Stored bars as they are read: in open hours, on ticks, with no bad tick and no split."""
    prices: dict[str, Any] = {name: _on_ticks(getattr(bars, name), instrument) for name in PRICES}
    bars, caveats = on_latest_shares(replace(bars, **prices), splits, instrument, longer), []
    closed = closed_bars(bars, instrument)
    if 0 < len(closed) < len(bars):
        if (bars.high[closed] > bars.low[closed]).sum() > _STRAY_SHARE * len(bars):
            text = (
                f"{counted(len(closed), 'stored bar')} at the weekend or outside "
                f"{instrument.symbol}'s ETH left out. If it trades then, set its profile or "
                "sessions in the settings."
            )
            caveats.append(Caveat(text, bars.days))
        bars = _without(closed, bars, instrument)
    if len(bad := _bad_bars(bars)):
        text = (
            "{cases} with a misplaced decimal point left out "
            "(first: open {0:.10g} and close {1:.10g} on {2})."
        )
        details = bars.open[bad], bars.close[bad], bars.day[bad].astype("datetime64[D]")
        # Its own day may be gone with it, so the note goes with the next bar's.
        caveats.append(Caveat(text, bars.day[bad + 1], "bar", details))
        bars = _without(bad, bars, instrument)
    if len(wide := np.flatnonzero(bars.high > 1.25 * bars.low)):
        high, about_highs = _without_bad_ticks(bars, wide, "high")
        low, about_lows = _without_bad_ticks(bars, wide, "low")
        bars, caveats = replace(bars, high=high, low=low), [*caveats, about_highs, about_lows]
    return bars, caveats


def _without(rows: Ints, bars: Bars, instrument: Instrument) -> Bars:
    """Placed on the calendar afresh, since the usual weekdays may have changed."""
    kept = np.ones(len(bars), dtype=bool)
    kept[rows] = False
    columns = {name: getattr(bars, name)[kept] for name in COLUMNS}
    return Bars.of(bars.stamps(kept), columns, bars.size, instrument.hours.day_start)


def _on_ticks(prices: Floats, instrument: Instrument, scale: Floats | None = None) -> Floats:
    """Takes off the noise of single precision and of six decimals: 105.97000122 is 105.97.

    `scale` is what each price has been multiplied by since it was written.
    """
    tick = instrument.tick or 0.01
    if instrument.profile == "fx" and not instrument.tick:
        tick = 0.001 if prices[0] > 20 else 1e-5
    exact = prices
    for chunk in chunks(len(prices)):
        part = prices[chunk]
        ticks = (np.rint(part / tick) * tick).round(10)
        if (ticks != part).any():
            size = np.abs(part)
            digit = 5e-7 if scale is None else 5e-7 * scale[chunk]
            noise = np.minimum(6e-8 * size + np.minimum(digit, 1e-6 * size), tick / 20)
            exact = prices.copy() if exact is prices else exact
            exact[chunk] = np.where(np.abs(ticks - part) <= noise, ticks, part)
    return exact


def on_latest_shares(
    bars: Bars, splits: Mapping[date, Split], instrument: Instrument, longer: Sequence[Bars] = ()
) -> Bars:
    """The bars on the latest share count, so that a split is no move.

    A split whose jump the bars lack is in them already. For one after their end, `longer` bars
    tell, which are on the latest share count.
    """
    if not splits:
        return bars
    scale, applied = np.ones(len(bars)), np.ones(len(bars))
    for day, split in sorted(splits.items(), reverse=True):
        at, shown = bars.between(day_number(day), day_number(day)).start, False
        if at == len(bars):
            close, latest = bars.close[-1] / applied[-1], _close_on(int(bars.day[-1]), longer)
            shown = not latest or is_nearer_to_split(close / latest, split.ratio)
        elif at > 0 and bars.open[at] > 0:
            shown = is_nearer_to_split(bars.close[at - 1] * split.gap / bars.open[at], split.ratio)
        scale[:at] *= split.ratio
        applied[:at] *= split.ratio if shown else 1
    # A vendor's rounding of adjusted prices comes off where they are on ticks again.
    back = scale / applied
    prices: dict[str, Any] = {
        name: _on_ticks(getattr(bars, name) * back, instrument, back) / scale for name in PRICES
    }
    return replace(bars, **prices, volume=bars.volume * applied)


def _close_on(day: int, longer: Sequence[Bars]) -> float | None:
    for bars in longer:
        if bars.day[0] <= day < bars.day[-1]:
            return float(bars.close[bars.between(day, day).stop - 1])
    return None


def _bad_bars(bars: Bars) -> Ints:
    """Bars whose open or close is many times that of the bars on both sides, which agree."""
    leaps = bars.high[1:-1] > _SLIP_FACTOR * bars.low[:-2]
    leaps |= bars.high[:-2] > _SLIP_FACTOR * bars.low[1:-1]
    at = np.flatnonzero(leaps) + 1
    if len(at) == 0:
        return at
    sides = np.sort([bars.close[at - 1], bars.open[at + 1]], axis=0)
    body = np.sort([bars.open[at], bars.close[at]], axis=0)
    far = (body[1] > _SLIP_FACTOR * sides[1]) | (body[0] * _SLIP_FACTOR < sides[0])
    bad: Ints = at[far & (sides[1] < 1.25 * sides[0]) & (sides[0] > 4 * _usual_range(bars, at))]
    return bad


def _without_bad_ticks(bars: Bars, at: Ints, side: Literal["high", "low"]) -> tuple[Floats, Caveat]:
    """The highs or lows, cut back to the body where one is far beyond it on ordinary volume."""
    extremes: Floats = getattr(bars, side)
    body = (np.maximum if side == "high" else np.minimum)(bars.open[at], bars.close[at])
    upper, lower = (extremes[at], body) if side == "high" else (body, extremes[at])
    quiet = bars.volume[at] <= 3 * np.median(bars.volume[_around(bars, at)], axis=1)
    bad = (upper > _SLIP_FACTOR * lower) | (quiet & (bars.volume[at] > 0) & (upper > 1.25 * lower))
    bad &= (body > 0) & (upper - lower > 20 * _usual_range(bars, at))
    at, mended = at[bad], extremes.copy()
    mended[at] = body[bad]
    text = "{cases} cut back to the bar's body (first: {0:.10g} on {day})."
    return mended, Caveat(text, bars.day[at], f"bad {side}", [extremes[at]])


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
    days = bars.days[is_day_off(bars.days, instrument, usual_week(bars, instrument))]
    text = (
        "Bars open on {cases} (first: {day}), and each counts as a trading day. Import finer bars."
    )
    return Caveat(text, days, "weekend day", kind="warning")


def _wild_moves(bars: Bars) -> Caveat:
    close, open_ = bars.close[:-1], bars.open[1:]
    wild = (open_ > close * _WILD_FACTOR) | (close > open_ * _WILD_FACTOR)
    at = np.flatnonzero(wild & (bars.low.min() > 0))
    text = (
        "The price halves or doubles at {cases} (first: {0:.10g} to {1:.10g} on {day}). "
        "If that is a split, the gap is false: import a file that marks it."
    )
    return Caveat(text, bars.day[at + 1], "open", (close[at], open_[at]), "warning")


def _copied_closes(bars: Bars) -> Caveat:
    """Yahoo's daily currencies have the day's high and low, with a close taken at the open."""
    copied = np.abs(bars.close - bars.open) < 0.02 * (bars.high - bars.low)
    run, so_far = min(_COPY_RUN, len(bars)), np.append(0, copied.cumsum())
    crowded = so_far[run:] - so_far[:-run] >= max(run / 2, 5)
    days = bars.day[copied & (crowded.any() and np.convolve(crowded, np.ones(run)) > 0)]
    text = (
        "On {cases} the close merely copies the open (first: {day}), though high and low span the "
        "whole bar. Rules that read them show a false edge: use intraday bars, or another source."
    )
    return Caveat(text, days, "bar", kind="warning")
