"""`barb data rolls`: lists a future's contract rolls, and stores those that the user confirms."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from barb.data import saving
from barb.data.downloads.download import interval_size
from barb.data.import_log import quoted
from barb.data.report import gap_text, roll_text
from barb.errors import BarbError
from barb.market.bars import Bars, day_date, day_number
from barb.market.instruments import Instrument, normalize_symbol
from barb.market.rolls import LikelyRoll, can_find_rolls, find_likely_rolls
from barb.market.series import RawSeries, Roll, roll_starts, to_bars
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
        every = [replace(series, rolls=()) if clear else series for series in every]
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
    if interval and interval_size(interval) not in sizes:
        stored = " and ".join(map(str, sizes))
        raise BarbError(f"{symbol} has {stored} bars, but no {interval} bars.")
    found = (
        store.series(symbol, size) for size in ([interval_size(interval)] if interval else sizes)
    )
    return [series for series in found if series]


def _with_rolls(
    series: RawSeries, instrument: Instrument, given: dict[int, float | None], *, accept: bool
) -> RawSeries:
    bars = to_bars(series.bars, series.size, instrument)
    rolls = dict(zip(bars.day[roll_starts(series)].tolist(), series.rolls, strict=True))

    def roll_at(bar: int, gap: float | None) -> Roll:
        gap = round(float(bars.open[bar] - bars.close[bar - 1]), 10) if gap is None else gap
        return Roll(series.bars.index[bar].to_pydatetime(), "", "", gap)

    likely = find_likely_rolls(bars, instrument)
    rolls |= {day: roll_at(_first_new_bar(bars, day, likely), gap) for day, gap in given.items()}
    if accept:
        for roll in find_likely_rolls(bars, instrument, rolls):
            rolls[roll.day] = roll_at(int(bars.time.searchsorted(roll.time)), roll.gap)
    return replace(series, rolls=tuple(rolls[day] for day in sorted(rolls)))


def _first_new_bar(bars: Bars, day: int, likely: Sequence[LikelyRoll]) -> int:
    """The day's first bar, unless the prices show that the vendor rolled later in the day."""
    of_day = bars.between(day, day)
    if of_day.start in (0, of_day.stop):
        raise BarbError(
            f"No roll can be put on {day_date(day)}. It needs a day with bars, after "
            f"{day_date(bars.day[0])} and up to {day_date(bars.day[-1])}."
        )
    return next((int(bars.time.searchsorted(r.time)) for r in likely if r.day == day), of_day.start)


def _listing(series: RawSeries, instrument: Instrument, store: Store) -> str:
    bars, symbol = to_bars(series.bars, series.size, instrument), instrument.symbol
    days = bars.day[roll_starts(series)].tolist()
    likely = find_likely_rolls(bars, instrument, days) if series.contracts is None else ()
    lines = [
        (day, "Stored", roll_text(r, instrument)) for day, r in zip(days, series.rolls, strict=True)
    ]
    for roll in likely:
        doubt = ", with the market's own move over a weekend or a hole" if roll.after_pause else ""
        lines.append((roll.day, "Likely", f"{day_date(roll.day)}, {gap_text(roll.gap)}{doubt}"))
    stored = counted(len(series.rolls), "stored roll")
    texts = [f"{symbol}, {series.size} bars: {stored}, {len(likely)} likely."]
    texts += [f"  {label:<11} {text}" for _, label, text in sorted(lines)]
    if series.rolls and series.contracts is None:
        state = "are" if store.settings.adjust_rolls else "would be, but for adjust_rolls = false,"
        texts.append(f"Earlier prices {state} shifted by the stored gaps; --clear undoes that.")
    if likely:
        texts.append("Likely gaps count as moves until --accept, or --at DATE=GAP, stores them.")
    elif not lines:
        why = (
            "No jump stands out"
            if can_find_rolls(instrument)
            else "Barb looks only in built-in futures"
        )
        texts.append(f"{why}. --at DATE gives a roll by hand.")
    return "\n".join(texts)
