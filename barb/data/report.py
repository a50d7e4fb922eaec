"""The report of an import or a download."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from barb.data.import_log import ImportLog, labelled
from barb.data.merging import Destination, MergeResult
from barb.market.bars import Bars, day_date
from barb.market.calendar import Calendar, closed_bars
from barb.market.coverage import find_holes, session_notes
from barb.market.instruments import Instrument
from barb.market.quality import find_flaws
from barb.market.rolls import RollGap
from barb.market.series import RawSeries, cleaned, local_times, roll_gaps, stamp_text, to_bars
from barb.market.sessions import WHOLE_DAY
from barb.notes import counted

_ROLLS_SHOWN = 4
_ALSO_STOCKS = {"CL", "ES", "HG", "MGC", "NG", "SI", "SIL", "ZS"}  # and built-in futures

Line = tuple[str, str]


def write_report(
    verb: str, destination: Destination, results: Sequence[MergeResult], log: ImportLog
) -> str:
    instrument = destination.instrument
    amounts = [counted(len(r.incoming.bars), f"{r.incoming.size} bar") for r in results]
    lines: list[Line] = [("Instrument", _instrument(instrument))]
    for result in results:
        size = f"{result.incoming.size} bars: " if len(results) > 1 else ""
        lines += [(label, size + text) for label, text in _series_lines(result, destination)]
    for label, texts in (
        *_action_lines(destination),
        ("Times", log.times),
        ("Duplicates", log.duplicates.lines() or ["none"]),
        ("Repaired", log.repaired.lines()),
        ("Left out", log.left_out.lines()),
        ("Note", [*log.notes, *_profile_notes(destination, results)]),
        ("Cost", log.cost),
        ("Warning", log.warnings),
    ):
        lines += [(label, text) for text in dict.fromkeys(texts)]
    lines.sort(key=lambda line: line[0] == "Warning")
    return labelled(f"{verb} {' and '.join(amounts)} as {instrument.symbol}.", lines)


def _instrument(instrument: Instrument) -> str:
    session = instrument.hours.default_session
    spans = {name.upper(): "-".join(span) for name, span in instrument.sessions.items()}
    parts = [
        instrument.name,
        f"{instrument.profile} profile",
        instrument.timezone,
        "whole day" if session == WHOLE_DAY else f"{session} {spans[session]}",
    ]
    return ", ".join(filter(None, parts))


def _action_lines(destination: Destination) -> list[tuple[str, list[str]]]:
    actions = destination.actions
    dividends = [f"none from {first} to {last}" for first, last in actions.covers]
    if actions.dividends:
        day, last = max(actions.dividends.items(), key=lambda item: item[0])
        dividends = [f"{len(actions.dividends):,} on record, the last {last.cash:.4g} on {day}"]
    elif not dividends and destination.instrument.profile == "stock":
        dividends = [f"none on record; `barb data fetch {destination.symbol}` adds them"]
    splits = [f"{split.ratio:.6g} for 1 on {day}" for day, split in actions.splits.items()]
    return [("Dividends", dividends), ("Splits", splits[-_ROLLS_SHOWN:])]


def _profile_notes(destination: Destination, results: Sequence[MergeResult]) -> list[str]:
    if not destination.guessed:
        return []
    symbol = destination.symbol
    if destination.profile == "plain":
        return [
            f"{symbol} is not a built-in symbol, so it has no sessions, tick or point value. "
            "--profile stock|futures|fx|crypto or the settings file gives it some."
        ]
    series, instrument = results[0].incoming, destination.instrument
    at_night = series.size.intraday and local_times(series.bars.index[:2000], instrument).hour < 4
    if symbol in _ALSO_STOCKS and series.contracts is None and not np.any(at_night):
        return [f"If this {symbol} is a stock, import again with --profile stock."]
    return []


def _series_lines(result: MergeResult, destination: Destination) -> list[Line]:
    instrument = destination.instrument
    series, total = result.incoming, len(result.merged.bars)
    first, last = _price(series.bars["open"].iloc[0]), _price(series.bars["close"].iloc[-1])
    lines = [("Range", _span(series, instrument)), ("Prices", f"first {first}, last {last}")]
    if result.before:
        added = f"{total - result.before:,} more than before"
        change = added if total > result.before else "none new"
        lines.append(("Stored", f"{total:,} ({change}), {_span(result.merged, instrument)}"))
    merged, bars, repairs = cleaned(result.merged, instrument, destination.actions.splits)
    if len(closed := closed_bars(to_bars(result.merged.bars, series.size, instrument), instrument)):
        first = stamp_text(result.merged.bars.index[closed[0]], instrument)
        said = f"{counted(len(closed), 'bar')} in closed hours, kept but not used (first: {first})"
        lines += [("Closed", said)] if len(closed) < total else []
    lines += [("On reading", note.text) for repair in repairs for note in repair.notes(bars.days)]
    rolls = [
        f"likely on {text}" if r.likely else text
        for r, text in roll_lines(merged, bars, instrument)
    ]
    if len(rolls) > _ROLLS_SHOWN:
        rolls = [f"{len(rolls)} in all, the last of them {rolls[-1]}"]
    if rolls or merged.contracts is not None:
        lines += [("Rolls", text) for text in rolls or ["none"]]
    calendar = Calendar.of(instrument, [bars])
    holes = _missing_days(bars, calendar) + (_missing_bars(bars) if bars.size.intraday else [])
    lines += [("Holes", text) for text in holes or ["none"]]
    lines += [("Volume", text) for text in _volume(series)]
    warnings = [note for flaw in find_flaws(bars, instrument) for note in flaw.notes(bars.days)]
    if bars.size.intraday:
        warnings += session_notes(bars, instrument.hours.window(None), calendar)
    return lines + [("Warning", note.text) for note in warnings]


def _price(price: float) -> str:
    """In single precision, so that Yahoo's 89.839996 is 89.84."""
    return f"{Decimal(np.format_float_positional(np.float32(price), trim='-')):,f}"


def _span(series: RawSeries, instrument: Instrument) -> str:
    first, last = (stamp_text(series.bars.index[end], instrument) for end in (0, -1))
    return f"{first} to {last}"


def roll_lines(series: RawSeries, bars: Bars, instrument: Instrument) -> list[tuple[RollGap, str]]:
    """Each stored or likely roll, in words."""
    lines, stored = [], iter(series.rolls)
    for roll in roll_gaps(series, bars, instrument, named=series.contracts is not None):
        decimals = 2 if round(roll.gap, 2) == round(roll.gap, 7) else 7
        text = f"{day_date(roll.day)}, gap {roll.gap:+,.{decimals}f}"
        if not roll.likely and (named := next(stored)).old:
            text = f"{named.old} to {named.new} for {text}"
            text += ", estimated, as they share no bar" if roll.estimated else ""
        if roll.after_pause and abs(roll.gap - roll.jump) > (instrument.tick or 0) / 2:
            text += f" (a nearby roll's, as this jump of {roll.jump:+,.6g} spans a weekend or hole)"
        elif roll.after_pause:
            text += " (with the market's own move over a weekend or a hole)"
        lines.append((roll, text))
    return lines


def _volume(series: RawSeries) -> list[str]:
    bars = series.bars
    unknown, zero = bars["volume"].isna(), bars["volume"] == 0
    if unknown.all():
        return ["none given, so unknown"]
    if zero.all():
        return ["0 on every bar, so of no use"]
    texts = [f"unknown for {counted(int(unknown.sum()), 'bar')}"] if unknown.any() else []
    if (flat := int((zero & (bars["high"] == bars["low"])).sum())) > 0.05 * len(bars):
        texts.append(f"0 on {counted(flat, 'flat bar')}, which may only fill closed hours")
    return texts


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
