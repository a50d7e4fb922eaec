"""`barb data rolls`: lists a future's contract rolls, and stores the user's corrections."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

import pandas as pd

from barb.data.import_log import labelled, quoted
from barb.data.report import roll_text
from barb.data.saving import Destination, writing
from barb.data.series import RawSeries
from barb.errors import BarbError
from barb.market.bars import Bars, day_date, day_number
from barb.market.frames import to_bars
from barb.market.instruments import Instrument
from barb.market.quality import cleaned
from barb.market.rolls import Roll, RollGap, can_find_rolls, find_rolls, roll_at
from barb.market.store import Store
from barb.market.timeframes import Timeframe
from barb.notes import counted


def rolls_report(
    store: Store, symbol: str, *, interval: str | None, accept: bool, at: Sequence[str], clear: bool
) -> str:
    given, instrument = dict(map(_day_and_gap, at)), store.describe(symbol).instrument
    symbol = instrument.symbol
    if instrument.synthetic:
        return f"{symbol} is synthetic, and has no rolls."
    if not (accept or given or clear):
        every = _read(store, symbol, interval)
        return "\n".join(_listing(series, instrument, store) for series in every)
    with writing(store, symbol):
        every = [series for series in _read(store, symbol, interval) if series.contracts is None]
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
        Destination.find(store, symbol).save(every)
    return "\n".join(_listing(series, instrument, store) for series in every)


def _day_and_gap(text: str) -> tuple[int, float | None]:
    day, equals, points = text.partition("=")
    with suppress(ValueError):
        gap = float(points) if equals else None
        if math.isfinite(gap or 0):
            return day_number(date.fromisoformat(day.strip())), gap
    raise BarbError(f"Can't read --at {quoted(text)}. Write 2024-03-12, or 2024-03-12=253.75.")


def _read(store: Store, symbol: str, interval: str | None) -> list[RawSeries]:
    destination = Destination.find(store, symbol)
    if not (sizes := destination.sizes):  # another Barb has just removed it
        raise store.unknown(symbol)
    wanted = [Timeframe.named(interval)] if interval else sizes
    if wanted[0] not in sizes:
        stored = " and ".join(map(str, sizes))
        raise BarbError(f"{symbol} has {stored} bars, but no {interval} bars.")
    return [series for size in wanted if (series := destination.stored(size))]


def _with_rolls(
    series: RawSeries, instrument: Instrument, given: dict[int, float | None], *, accept: bool
) -> RawSeries:
    """Each new roll takes the place of any other on its day."""
    bars, _ = cleaned(to_bars(series.bars, series.size, instrument), instrument, {})
    places = bars.time.searchsorted([pd.Timestamp(roll.time).value for roll in series.rolls])
    rolls = dict(zip(bars.day.take(places, mode="clip").tolist(), series.rolls, strict=True))

    def store(roll: RollGap) -> None:
        time = pd.Timestamp(roll.time, tz="UTC" if bars.zone else None)
        rolls[roll.day] = Roll(time.to_pydatetime(), "", "", roll.gap)

    for day, gap in given.items():
        store(roll_at(bars, _first_new_bar(bars, day, instrument), gap))
    if accept:
        series = replace(series, ignore_likely_rolls=False)
        for roll in find_rolls(bars, instrument, list(rolls.values())):
            if roll.likely:
                store(roll)
    return replace(series, rolls=tuple(rolls[day] for day in sorted(rolls)))


def _first_new_bar(bars: Bars, day: int, instrument: Instrument) -> int:
    """The day's first bar, unless the prices show that the vendor rolled later in the day."""
    of_day = bars.between(day, day)
    if of_day.start in (0, of_day.stop):
        raise BarbError(
            f"No roll can be put on {day_date(day)}. It needs a day with bars, after "
            f"{day_date(bars.day[0])} and up to {day_date(bars.day[-1])}."
        )
    times = [roll.time for roll in find_rolls(bars, instrument) if roll.day == day]
    return int(bars.time.searchsorted(times[0]) if times else of_day.start)


def _listing(series: RawSeries, instrument: Instrument, store: Store) -> str:
    bars, _ = cleaned(to_bars(series.bars, series.size, instrument), instrument, {})
    rolls = find_rolls(bars, instrument, series.rolls, named=series.contracts is not None)
    lines = [("Likely" if r.likely else "Stored", roll_text(r, instrument)) for r in rolls]
    likely = sum(roll.likely for roll in rolls)
    stored = counted(len(rolls) - likely, "stored roll")
    heading = f"{instrument.symbol}, {series.size} bars: {stored}, {likely} likely."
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
    return f"{labelled(heading, lines)}\n{advice}".rstrip()
