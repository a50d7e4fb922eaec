"""The few lines that end an import or a download."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.data.merging import Destination, Outcome
from barb.market.bars import Bars
from barb.market.instruments import Instrument
from barb.market.quality import find_flaws
from barb.market.series import Roll, Series, local_times, stamp_text, to_bars, trading_days
from barb.market.sessions import WHOLE_DAY
from barb.market.timeframes import DAILY
from barb.notes import counted

_ROLLS_SHOWN = 4
_ALSO_STOCKS = {"CL", "ES", "HG", "MGC", "NG", "SI", "SIL", "ZS"}  # and built-in futures

Line = tuple[str, str]


def write_report(
    verb: str, destination: Destination, outcomes: Sequence[Outcome], log: ImportLog
) -> str:
    instrument = destination.instrument
    amounts = [counted(len(o.incoming.bars), f"{o.incoming.size} bar") for o in outcomes]
    lines: list[Line] = [("Instrument", _instrument(instrument))]
    for outcome in outcomes:
        size = f"{outcome.incoming.size} bars: " if len(outcomes) > 1 else ""
        lines += [(label, size + text) for label, text in _series_lines(outcome, instrument)]
    for label, texts in (
        ("Times", log.times),
        ("Duplicates", log.duplicates.lines() or ["none"]),
        ("Repaired", log.repaired.lines()),
        ("Left out", log.left_out.lines()),
        ("Note", [*log.notes, *_profile_notes(destination, outcomes)]),
        ("Warning", log.warnings),
    ):
        lines += [(label, text) for text in dict.fromkeys(texts)]
    lines.sort(key=lambda line: line[0] == "Warning")
    body = "\n".join(f"  {label:<11} {text}" for label, text in lines)
    return f"{verb} {' and '.join(amounts)} as {instrument.symbol}.\n{body}"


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


def _profile_notes(destination: Destination, outcomes: Sequence[Outcome]) -> list[str]:
    if not destination.guessed:
        return []
    symbol = destination.symbol
    if destination.profile == "plain":
        return [
            f"{symbol} is not a built-in symbol, so it has no sessions, tick or point value. "
            "--profile stock|futures|fx|crypto or the settings file gives it some."
        ]
    series, instrument = outcomes[0].incoming, destination.instrument
    at_night = series.size.intraday and local_times(series.bars.index[:2000], instrument).hour < 4
    if symbol in _ALSO_STOCKS and series.contracts is None and not np.any(at_night):
        return [f"If this {symbol} is a stock, import again with --profile stock."]
    return []


def _series_lines(outcome: Outcome, instrument: Instrument) -> list[Line]:
    series, total = outcome.incoming, len(outcome.merged.bars)
    lines = [("Range", _span(series, instrument))]
    if outcome.before:
        added = f"{total - outcome.before:,} more than before"
        change = added if total > outcome.before else "none new"
        lines.append(("Stored", f"{total:,} ({change}), {_span(outcome.merged, instrument)}"))
    if outcome.merged.contracts is not None:
        rolls = [_roll(roll, instrument) for roll in outcome.merged.rolls]
        if len(rolls) > _ROLLS_SHOWN:
            rolls = [f"{len(rolls)} in all, the last of them {rolls[-1]}"]
        lines += [("Rolls", text) for text in rolls or ["none"]]
    bars = to_bars(outcome.merged.bars, series.size, instrument)
    lines += [("Holes", text) for text in _holes(bars, instrument) or ["none"]]
    lines += [("Volume", text) for text in _volume(series)]
    return lines + [
        ("Warning", text) for flaw in find_flaws(bars, instrument) for text in flaw.notes(bars.days)
    ]


def _span(series: Series, instrument: Instrument) -> str:
    first, last = (stamp_text(series.bars.index[end], instrument) for end in (0, -1))
    return f"{first} to {last}"


def _roll(roll: Roll, instrument: Instrument) -> str:
    day = trading_days(pd.DatetimeIndex([roll.time]), instrument)[0]
    gap = "no shared bar to adjust by"
    if roll.gap is not None:
        digits = 2 if round(roll.gap, 2) == roll.gap else 7
        gap = f"gap {roll.gap:+.{digits}f}"
    return f"{roll.old} to {roll.new} for {day:%Y-%m-%d}, {gap}"


def _volume(series: Series) -> list[str]:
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


def _holes(bars: Bars, instrument: Instrument) -> list[str]:
    if bars.size > DAILY:
        return []
    holes = _missing_days(bars, every_day=instrument.profile == "crypto")
    return holes + _missing_bars(bars) if bars.size.intraday else holes


def _missing_days(bars: Bars, *, every_day: bool) -> list[str]:
    dates = bars.days.astype("datetime64[D]")
    missing = np.busday_count(
        dates[:-1] + np.timedelta64(1, "D"), dates[1:], "1111111" if every_day else "1111100"
    )
    if not missing.any():
        return []
    text = counted(int(missing.sum()), "day" if every_day else "weekday") + " without bars"
    if missing.max() > 1:
        return [f"{text}, at most {missing.max()} in a row (after {dates[missing.argmax()]})"]
    return [text if every_day else f"{text} (perhaps holidays)"]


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
