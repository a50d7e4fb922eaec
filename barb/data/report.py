"""The report of an import or a download."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from barb.data.import_log import ImportLog, labelled
from barb.data.saving import Destination
from barb.data.series import RawSeries
from barb.market.bars import Bars, day_date
from barb.market.calendar import Calendar, closed_bars
from barb.market.coverage import find_holes, session_notes
from barb.market.frames import local_times, stamp_text, to_bars
from barb.market.instruments import Instrument
from barb.market.quality import cleaned, find_flaws
from barb.market.rolls import RollGap, find_rolls
from barb.notes import counted, texts

_MOST_LISTED = 4  # rolls, or splits
_ALSO_STOCKS = {"CL", "ES", "HG", "MGC", "NG", "SI", "SIL", "ZS"}  # and built-in futures

Lines = Iterator[tuple[str, Sequence[str]]]  # each label, with its texts


class Merged(NamedTuple):
    incoming: RawSeries
    whole: RawSeries
    before: int  # bars of this size that were stored


def write_report(
    verb: str, destination: Destination, results: Sequence[Merged], log: ImportLog
) -> str:
    lines = [("Instrument", _instrument(destination.instrument))]
    for result in results:
        size = f"{result.incoming.size} bars: " if len(results) > 1 else ""
        for label, said in _of_series(result, destination):
            lines += [(label, size + text) for text in said]
    for label, said in _of_symbol(destination, results[0].incoming, log):
        lines += [(label, text) for text in dict.fromkeys(said)]
    lines.sort(key=lambda line: line[0] == "Warning")
    amounts = [counted(len(r.incoming.bars), f"{r.incoming.size} bar") for r in results]
    return labelled(f"{verb} {' and '.join(amounts)} as {destination.symbol}.", lines)


def _instrument(instrument: Instrument) -> str:
    spans = {name.upper(): "-".join(span) for name, span in instrument.sessions.items()}
    hours = f"RTH {spans['RTH']}" if "RTH" in spans else "whole day"
    parts = instrument.name, f"{instrument.profile} profile", instrument.timezone, hours
    return ", ".join(filter(None, parts))


def _of_symbol(destination: Destination, series: RawSeries, log: ImportLog) -> Lines:
    actions = destination.actions
    dividends = [f"none from {first} to {last}" for first, last in actions.covers]
    if actions.dividends:
        day = max(actions.dividends)
        cash = actions.dividends[day].cash
        dividends = [f"{len(actions.dividends):,} on record, the last {cash:.4g} on {day}"]
    elif not dividends and destination.instrument.profile == "stock":
        dividends = [f"none on record; `barb data fetch {destination.symbol}` adds them"]
    yield "Dividends", dividends
    splits = [f"{split.ratio:.6g} for 1 on {day}" for day, split in actions.splits.items()]
    yield "Splits", splits[-_MOST_LISTED:]
    yield "Times", log.times
    yield "Duplicates", log.duplicates.lines() or ["none"]
    yield "Repaired", log.repaired.lines()
    yield "Left out", log.left_out.lines()
    yield "Note", log.notes + (_guessed_profile(destination, series) if destination.guessed else [])
    yield "Cost", log.cost
    yield "Warning", log.warnings


def _guessed_profile(destination: Destination, series: RawSeries) -> list[str]:
    symbol, instrument = destination.symbol, destination.instrument
    if destination.profile == "plain":
        return [
            f"{symbol} is not a built-in symbol, so it has no sessions, tick or point value. "
            "--profile stock|futures|fx|crypto or the settings file gives it some."
        ]
    at_night = series.size.intraday and local_times(series.bars.index[:2000], instrument).hour < 4
    if symbol in _ALSO_STOCKS and series.contracts is None and not np.any(at_night):
        return [f"If this {symbol} is a stock, import again with --profile stock."]
    return []


def _of_series(result: Merged, destination: Destination) -> Lines:
    (new, whole, before), instrument = result, destination.instrument
    first, last = _price(new.bars["open"].iloc[0]), _price(new.bars["close"].iloc[-1])
    yield "Range", [_span(new, instrument)]
    yield "Prices", [f"first {first}, last {last}"]
    bars = to_bars(whole.bars, whole.size, instrument)
    if before:
        change = f"{len(bars) - before:,} more than before" if len(bars) > before else "none new"
        yield "Stored", [f"{len(bars):,} ({change}), {_span(whole, instrument)}"]
    closed = closed_bars(bars, instrument)
    if 0 < len(closed) < len(bars):
        count = counted(len(closed), "bar")
        first = stamp_text(whole.bars.index[closed[0]], instrument)
        yield "Closed", [f"{count} in closed hours, kept but not used (first: {first})"]
    bars, repairs = cleaned(bars, instrument, destination.actions.splits)
    yield "On reading", texts(note for repair in repairs for note in repair.notes(bars.days))
    named = whole.contracts is not None
    rolls = [
        f"likely on {roll_text(roll, instrument)}" if roll.likely else roll_text(roll, instrument)
        for roll in find_rolls(bars, instrument, whole.rolls, named=named)
    ]
    if len(rolls) > _MOST_LISTED:
        rolls = [f"{len(rolls)} in all, the last of them {rolls[-1]}"]
    yield "Rolls", ["none"] if named and not rolls else rolls
    calendar = Calendar.of(instrument, [bars])
    holes = _missing_days(bars, calendar) + (_missing_bars(bars) if bars.size.intraday else [])
    yield "Holes", holes or ["none"]
    yield "Volume", _volume(new)
    warnings = [note for flaw in find_flaws(bars, instrument) for note in flaw.notes(bars.days)]
    if bars.size.intraday:
        warnings += session_notes(bars, instrument.hours.window(None), calendar)
    yield "Warning", texts(warnings)


def _price(price: float) -> str:
    """In single precision, so that Yahoo's 89.839996 is 89.84."""
    return f"{Decimal(np.format_float_positional(np.float32(price), trim='-')):,f}"


def _span(series: RawSeries, instrument: Instrument) -> str:
    first, last = (stamp_text(series.bars.index[end], instrument) for end in (0, -1))
    return f"{first} to {last}"


def roll_text(roll: RollGap, instrument: Instrument) -> str:
    decimals = 2 if round(roll.gap, 2) == round(roll.gap, 7) else 7
    text = f"{day_date(roll.day)}, gap {roll.gap:+,.{decimals}f}"
    if roll.contracts:
        text = f"{roll.contracts} for {text}"
        text += ", estimated, as they share no bar" if roll.estimated else ""
    if roll.after_pause and abs(roll.gap - roll.jump) > (instrument.tick or 0) / 2:
        text += f" (an earlier roll's: this jump of {roll.jump:+,.6g} spans a weekend or hole)"
    elif roll.after_pause:
        text += " (with the market's own move over a weekend or a hole)"
    return text


def _volume(series: RawSeries) -> list[str]:
    bars = series.bars
    unknown, zero = bars["volume"].isna(), bars["volume"] == 0
    if unknown.all():
        return ["none given, so unknown"]
    if zero.all():
        return ["0 on every bar, so of no use"]
    said = [f"unknown for {counted(int(unknown.sum()), 'bar')}"] if unknown.any() else []
    if (flat := int((zero & (bars["high"] == bars["low"])).sum())) > 0.05 * len(bars):
        said.append(f"0 on {counted(flat, 'flat bar')}, which may only fill closed hours")
    return said


def _missing_days(bars: Bars, calendar: Calendar) -> list[str]:
    if not (holes := find_holes(bars, calendar)):
        return []
    noun = "trading day" if calendar.known else "day" if calendar.every_day else "weekday"
    text = f"{counted(sum(hole.missing for hole in holes), noun)} without bars"
    worst = max(holes, key=lambda hole: hole.missing)
    if worst.missing > 1:
        return [f"{text}, at most {worst.missing} in a row (after {day_date(worst.after)})"]
    where = "perhaps holidays" if noun == "weekday" else f"first: after {day_date(worst.after)}"
    return [f"{text} ({where})"]


def _missing_bars(bars: Bars) -> list[str]:
    """Gaps inside a day, counting only the times of day at which this market usually has bars."""
    slot = bars.clock // bars.size.seconds
    sizes = np.diff(bars.day_starts)
    real_day = sizes > 0.02 * sizes.max()  # not a Saturday with a stray bar or two
    usual = np.bincount(slot) >= (real_day.sum() / 2 if real_day.sum() >= 5 else 0)
    usual_before = np.concatenate([[0], usual.cumsum()])
    skips = (bars.day[1:] == bars.day[:-1]) & (slot[1:] > slot[:-1] + 1)
    gaps = np.flatnonzero(skips & real_day.repeat(sizes)[1:])
    missing = usual_before[slot[gaps + 1]] - usual_before[slot[gaps] + 1]
    if not missing.any():
        return []
    longest = f", at most {missing.max():,} in a row" if missing.max() > 1 else ""
    start = bars.stamps(gaps[[missing.argmax()]])[0]
    count = counted(int(missing.sum()), "bar")
    return [f"{count} missing inside days{longest} (after {start:%Y-%m-%d %H:%M})"]
