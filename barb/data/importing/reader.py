"""One table to bars of one size, stamped with their opening times."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import BinaryIO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from barb.data.import_log import ImportLog, quoted
from barb.data.importing import dbn, timing
from barb.data.importing.columns import marks_bar_end, plain_name
from barb.data.importing.files import peek
from barb.data.importing.numbers import spread_sample
from barb.data.importing.options import ImportOptions, Stamp
from barb.data.importing.rows import ParsedRows, parse_rows
from barb.data.importing.sizes import find_bar_size
from barb.data.importing.stamps import mostly
from barb.data.importing.symbols import keep_instrument, name_contracts
from barb.data.importing.tables import RawTable, read_parquet
from barb.data.importing.text import read_text
from barb.data.importing.zones import NO_TIME, Zone, find_zone_in_heading, parse_zone, wall_clock
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Ints
from barb.market.calendar import is_closed, is_day_off
from barb.market.dividends import CorporateActions, find_actions
from barb.market.frames import trading_days
from barb.market.instruments import Instrument
from barb.market.sessions import DAY
from barb.market.timeframes import DAILY, NANOS, Timeframe

_ADD_A_HEADER = (
    "Add a header line, or reword the one it has, with the words time, open, high, low, close and "
    "volume in the file's order."
)


@dataclass(frozen=True)
class FileBars:
    name: str
    size: Timeframe
    bars: pd.DataFrame  # in the file's order, with a `contract` column if the file names any
    actions: CorporateActions


def read_table(content: BinaryIO, symbol: str, progress: Callable[[float], None]) -> RawTable:
    try:
        if peek(content, 4) == b"PAR1":
            return read_parquet(content, symbol)
        if peek(content, 4) in dbn.MAGIC:
            return read_parquet(io.BytesIO(dbn.read_dbn(content).to_parquet(index=False)), symbol)
        return read_text(content, symbol, progress)
    except MemoryError:
        raise  # Arrow's is an ArrowException too, and says nothing of the file
    except (pa.ArrowException, OSError, csv.Error, UnicodeError) as error:
        raise BarbError(f"It is damaged or not a table: {quoted(error)}.") from None


def read_bars(
    name: str,
    table: RawTable,
    instrument: Instrument,
    known_sizes: Collection[Timeframe],
    options: ImportOptions,
    log: ImportLog,
) -> FileBars:
    """Empties `table.cells`, which for a large file take more room than the bars."""
    rows = parse_rows(table, instrument.symbol, options, log)
    bare_layout = _is_ninjatrader_or_histdata(table)
    table.cells.clear()
    rows = keep_instrument(rows, instrument.symbol, log)
    _check_price_columns(rows, headed=table.header is not None)
    size = find_bar_size(rows.stamps.wall, known_sizes, log)
    if size.intraday:
        rows = _with_volume_by_bar(rows, log)
        if bare_layout:
            _require_zone_and_stamp(rows, size, instrument, options)
        convention = _convention(table, rows, instrument, options, log)
        timing.check_convention(convention, rows, size, instrument, options, log)
        times = convention.opening_times(rows, size)
        rows, times = _without_skipped_times(rows, times, size, log)
    else:
        times = timing.trading_dates(rows.stamps, instrument)
        moved = (times // DAY > rows.stamps.wall // DAY).mean() > 0.1
        how = "an evening stamp counts for the next day" if moved else "so no time zone applies"
        log.times.append(f"dates, {how}")
    if options.skip_closed:
        rows, times = _without_closed_hours(rows, times, size, instrument, log)
    index = pd.DatetimeIndex((times * NANOS).view("datetime64[ns]"), name="time", copy=False)
    bars = pd.DataFrame(
        rows.values, index.tz_localize("UTC" if size.intraday else None), copy=False
    )
    actions = CorporateActions()
    if table.columns.actions and instrument.has_shares:
        yahoo = any("stocksplits" in plain_name(heading) for heading in table.header or ())
        actions = find_actions(
            bars.set_axis(trading_days(bars.index, instrument)), size, yahoo=yahoo
        )
    bars = bars[list(COLUMNS)]
    contracts = name_contracts(rows, name, instrument.symbol)
    if contracts is not None:
        bars["contract"] = contracts
    elif (times[1:] < times[:-1]).any():
        log.notes.append("The rows were out of order, and have been sorted.")
    return FileBars(name, size, bars, actions)


def _with_volume_by_bar(rows: ParsedRows, log: ImportLog) -> ParsedRows:
    """Some feeds give the day's running total, which falls at most once a day."""
    totals = pd.Series(rows.values["volume"], copy=False)
    steps = (totals if rows.symbol_codes is None else totals.groupby(rows.symbol_codes)).diff()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    if rises < max(4, 4 * falls, len(rows) / 2):
        return rows
    if falls > len(pd.unique(rows.stamps.wall // DAY)) * max(len(rows.symbols), 1):
        return rows
    if re.search(r"tot|cum|acc|day", plain_name(rows.volume_heading)):
        log.notes.append("The volume is a running total, so each bar gets its own part of it.")
        volume = steps.mask(steps < 0, totals).to_numpy()
        return replace(rows, values=rows.values | {"volume": volume})
    if rises >= 30:
        log.warnings.append(
            "The volume only grows during a day. If it is a running total, head it TotalVolume "
            "and import again with --replace."
        )
    return rows


def _is_ninjatrader_or_histdata(table: RawTable) -> bool:
    stamps = spread_sample(table.cells[table.columns.time])
    return table.header is None and mostly(re.compile(r"\d{8}\s\d{6}").fullmatch, stamps)


def _require_zone_and_stamp(
    rows: ParsedRows, size: Timeframe, instrument: Instrument, options: ImportOptions
) -> None:
    has_volume = (rows.values["volume"] > 0).any()  # HistData never has any
    stamp_known = (
        options.stamp or not has_volume or timing.shows_open_stamps(rows, size, instrument)
    )
    if not (options.tz and stamp_known):
        raise BarbError(
            "NinjaTrader and HistData both write this layout, and mean different times by it. "
            "Pass --tz UTC --stamp close for NinjaTrader, "
            "or --tz America/New_York --stamp open for HistData."
        )


def _convention(
    table: RawTable,
    rows: ParsedRows,
    instrument: Instrument,
    options: ImportOptions,
    log: ImportLog,
) -> timing.TimeConvention:
    heading = table.heading(table.columns.time)
    clock_heading = heading if table.columns.clock is None else table.heading(table.columns.clock)
    zone: Zone | None = None
    if rows.stamps.utc is not None:
        zone_words = "zone from the file" + (", not from --tz" if options.tz else "")
    elif options.tz:
        zone = parse_zone(options.tz)
        zone_words = f"{zone.name} (from --tz)"
    elif zone := find_zone_in_heading(clock_heading, parse_zone(instrument.timezone)):
        zone_words = f"{zone.name} (from the header)"
    else:
        zone = parse_zone(instrument.timezone)
        zone_words = f"{zone.name} (assumed)"
    stamp: Stamp = "open"
    source = "assumed"
    if options.stamp:
        stamp, source = options.stamp, "from --stamp"
    elif marks_bar_end(heading):
        stamp, source = "close", "from the header"
    elif {"up", "down"} <= set(map(plain_name, table.header or ())):
        stamp, source = "close", "as TradeStation does"
    log.times.append(f"{zone_words}, stamped at the {stamp} ({source})")
    return timing.TimeConvention(zone, stamp)


def _without_skipped_times(
    rows: ParsedRows, times: Ints, size: Timeframe, log: ImportLog
) -> tuple[ParsedRows, Ints]:
    skipped = times == NO_TIME
    if not skipped.any():
        return rows, times
    example = str(pd.Timestamp(rows.stamps.wall[skipped.argmax()], unit="s"))
    if skipped.all() or skipped.sum() * size.seconds >= 1800:
        raise BarbError(
            f"It has bars at {example}, an hour that this zone skipped when clocks went forward. "
            "Pass the zone that the file is in, such as --tz UTC."
        )
    log.left_out.add("in the hour that clocks skipped", skipped.sum(), example)
    return rows.take(~skipped), times[~skipped]


def _without_closed_hours(
    rows: ParsedRows, times: Ints, size: Timeframe, instrument: Instrument, log: ImportLog
) -> tuple[ParsedRows, Ints]:
    if size.intraday:
        wall = wall_clock(times, ZoneInfo(instrument.timezone))
        closed = is_closed(wall, size.seconds, instrument)
    else:
        closed = is_day_off(times // DAY, instrument) & (size == DAILY)
    if closed.all():
        raise BarbError(f"Every bar lies in hours when {instrument.symbol} is closed.")
    log.left_out.add("in closed hours (--skip-closed)", closed.sum())
    return rows.take(~closed), times[~closed]


def _check_price_columns(rows: ParsedRows, *, headed: bool) -> None:
    """Prices that break the rules of a bar throughout are in the wrong columns."""
    open_, high, low, close = (rows.values[name][:100_000] for name in PRICES)
    broken = (high < np.maximum(open_, close)) | (low > np.minimum(open_, close))
    if broken.sum() > 1 and broken.mean() > 0.25:
        advice = "Check the header." if headed else _ADD_A_HEADER
        raise BarbError(
            f"In {broken.mean():.0%} of the rows, high and low don't enclose open and close, so "
            f"the columns are not what they seem. {advice}"
        )
    if not headed and len(rows) >= 20:
        as_read, swapped = np.abs(open_[1:] - close[:-1]), np.abs(close[1:] - open_[:-1])
        if np.median(as_read) > 2 * np.median(swapped):
            raise BarbError(f"Its close seems to come before its open. {_ADD_A_HEADER}")
