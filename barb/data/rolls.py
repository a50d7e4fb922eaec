"""`barb data rolls`: lists a future's contract rolls, and stores the user's corrections."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from barb.data import saving
from barb.data.downloads.download import interval_size
from barb.data.import_log import labelled, quoted
from barb.data.report import roll_lines
from barb.errors import BarbError
from barb.market.bars import Bars, day_date, day_number
from barb.market.instruments import Instrument, normalize_symbol
from barb.market.rolls import RollGap, can_find_rolls, find_rolls
from barb.market.series import RawSeries, Roll, cleaned, roll_gaps
from barb.market.store import Store
from barb.notes import counted


def rolls_report(
    store: Store, symbol: str, *, interval: str | None, accept: bool, at: Sequence[str], clear: bool
) -> str:
    symbol, given = normalize_symbol(symbol), dict(map(_day_and_gap, at))
    instrument = store.describe(symbol).instrument
    if instrument.synthetic:
        return f"{symbol} is synthetic, and has no rolls."
    if not (accept or given or clear):
        every = _series(store, symbol, interval)
        return "\n".join(_listing(series, instrument, store) for series in every)
    with saving.writing(store, symbol):
        every = [series for series in _series(store, symbol, interval) if series.contracts is None]
        if not every:
            raise BarbError(
                f"{symbol}'s files name their contracts, and its rolls follow from them."
            )
        if given and len(every) > 1:
            raise BarbError(
                f"{symbol} has {' and '.join(str(series.size) for series in every)} bars, which "
                "may roll on different days. Pass --interval to say which --at is for."
            )
        if clear:
            every = [replace(series, rolls=(), ignore_likely_rolls=True) for series in every]
        every = [_with_rolls(series, instrument, given, accept=accept) for series in every]
        manifest = store.manifest(symbol)
        assert manifest
        saving.save(store, symbol, every, manifest.profile, manifest.timezone)
    return "\n".join(_listing(series, instrument, store) for series in every)


def _day_and_gap(text: str) -> tuple[int, float | None]:
    day, equals, points = text.partition("=")
    with suppress(ValueError):
        gap = float(points) if equals else None
        if math.isfinite(gap or 0):
            return day_number(date.fromisoformat(day.strip())), gap
    raise BarbError(f"Can't read --at {quoted(text)}. Write 2024-03-12, or 2024-03-12=253.75.")


def _series(store: Store, symbol: str, interval: str | None) -> list[RawSeries]:
    sizes = [extent.size for extent in store.describe(symbol).extents]
    wanted = [interval_size(interval)] if interval else sizes
    if wanted[0] not in sizes:
        stored = " and ".join(map(str, sizes))
        raise BarbError(f"{symbol} has {stored} bars, but no {interval} bars.")
    return [series for size in wanted if (series := store.series(symbol, size))]


def _with_rolls(
    series: RawSeries, instrument: Instrument, given: dict[int, float | None], *, accept: bool
) -> RawSeries:
    read, bars, _ = cleaned(series, instrument, {})
    likely = find_rolls(bars, instrument, {})

    def storing(series: RawSeries, gaps: dict[int, float | None]) -> RawSeries:
        """With a roll on each of these bars, in place of any other on its day."""
        known = roll_gaps(series, bars, instrument, named=True)
        rolls = {found.day: roll for found, roll in zip(known, series.rolls, strict=True)}
        for bar, gap in gaps.items():
            jump = round(float(bars.open[bar] - bars.close[bar - 1]), 10)
            time = read.bars.index[bar].to_pydatetime()
            rolls[int(bars.day[bar])] = Roll(time, "", "", jump if gap is None else gap)
        return replace(series, rolls=tuple(rolls[day] for day in sorted(rolls)))

    series = storing(series, {_first_new_bar(bars, day, likely): gap for day, gap in given.items()})
    if not accept:
        return series
    found = roll_gaps(series, bars, instrument, named=False)
    gaps: dict[int, float | None] = {
        int(bars.time.searchsorted(r.time)): r.gap for r in found if r.likely
    }
    return replace(storing(series, gaps), ignore_likely_rolls=False)


def _first_new_bar(bars: Bars, day: int, likely: Sequence[RollGap]) -> int:
    """The day's first bar, unless the prices show that the vendor rolled later in the day."""
    of_day = bars.between(day, day)
    if of_day.start in (0, of_day.stop):
        raise BarbError(
            f"No roll can be put on {day_date(day)}. It needs a day with bars, after "
            f"{day_date(bars.day[0])} and up to {day_date(bars.day[-1])}."
        )
    return next((int(bars.time.searchsorted(r.time)) for r in likely if r.day == day), of_day.start)


def _listing(series: RawSeries, instrument: Instrument, store: Store) -> str:
    series, bars, _ = cleaned(series, instrument, {})
    symbol = instrument.symbol
    lines = roll_lines(series, bars, instrument)
    stored = counted(len(series.rolls), "stored roll")
    heading = f"{symbol}, {series.size} bars: {stored}, {len(lines) - len(series.rolls)} likely."
    advice = ""
    if not lines:
        looked = can_find_rolls(instrument)
        why = "No jump looks like a roll" if looked else "Barb looks only in built-in futures"
        advice = f"{why}. --at DATE gives a roll by hand."
    elif not store.settings.adjust_rolls:
        advice = "With adjust_rolls = false, these gaps count as moves."
    elif series.ignore_likely_rolls:
        advice = "After --clear, likely gaps count as moves. --accept takes them out again."
    elif series.contracts is None:
        advice = "These gaps are taken out. --at DATE=GAP corrects one; --clear leaves them in."
    listed = labelled(heading, (("Likely" if r.likely else "Stored", text) for r, text in lines))
    return f"{listed}\n{advice}".rstrip()
