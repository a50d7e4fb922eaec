"""`barb data import`: files in, one atomic change to the store, and a report out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from barb.data.import_log import ImportLog, Progress, quoted
from barb.data.importing import files, symbols
from barb.data.importing.columns import plain_name
from barb.data.importing.files import blaming
from barb.data.importing.options import ImportOptions
from barb.data.importing.rows import check_price_columns, parse_rows, with_volume_by_bar
from barb.data.importing.tables import RawTable, read_table
from barb.data.importing.timing import Timing, find_bar_size
from barb.data.importing.zones import parse_zone
from barb.data.merging import Merger
from barb.data.saving import Destination
from barb.data.series import RawSeries, clean_series
from barb.errors import BarbError
from barb.market.bars import COLUMNS, Ints
from barb.market.calendar import Calendar
from barb.market.dividends import CorporateActions, find_actions
from barb.market.frames import trading_days
from barb.market.instruments import PROFILES, Instrument
from barb.market.sessions import DAY
from barb.market.store import Store
from barb.market.timeframes import DAILY, NANOS, Timeframe
from barb.settings import InstrumentSettings

# Where an import stands, in percent, once its files are read and once its bars are in order.
_READ, _ORDERED = 75, 85
_US_CITIES = {
    f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Phoenix", "Los_Angeles")
}


class FileBars(NamedTuple):
    name: str
    bars: pd.DataFrame  # in the file's order, with a `contract` column if the file names any
    actions: CorporateActions


def import_files(
    store: Store,
    names: Sequence[str],
    symbol: str | None,
    options: ImportOptions,
    progress: Progress,
    source: str | None = None,
    log: ImportLog | None = None,
) -> str:
    """`source` names the service that the files were fetched from, and `log` what it said."""
    log = log or ImportLog()
    paths = files.expanded_paths(names)
    symbol = symbol or _plain_symbol(paths, store, log)
    zone = parse_zone(options.tz).key if options.tz else None
    destination = Destination.find(store, symbol, options.profile, zone)
    by_size: dict[Timeframe, list[FileBars]] = defaultdict(list)
    stored_sizes = destination.sizes
    may_move = destination.profile == "stock" and not any(size.intraday for size in stored_sizes)
    for name, table in _tables(paths, destination.symbol, progress):
        with blaming(name):
            rows, volume_heading = parse_rows(table, destination.symbol, options, log)
            table.cells.clear()  # which for a large file take more room than the bars
            if zone and may_move and not by_size and _is_listed_in(zone, rows["wall"].to_numpy()):
                destination = replace(destination, timezone=zone)  # the first file decides
            rows = symbols.keep_instrument(rows, destination.symbol, log)
            check_price_columns(rows, headed=bool(table.columns.header))
            size = find_bar_size(rows["wall"].to_numpy(), {*stored_sizes, *by_size}, log)
            rows = with_volume_by_bar(rows, volume_heading, log) if size.intraday else rows
            timing = Timing(table.columns, size, destination.instrument, options, log)
            by_size[size].append(_file_bars(name, timing.timed(rows), timing))
        del rows  # so that each series can be freed once it is in order
    if options.profile is None and _is_us_stock(destination, by_size):
        destination = replace(destination, profile="stock")
        log.notes.append(
            f"{destination.symbol} is taken for a US stock or fund, going by its holidays and "
            "prices. If it is not one, import again with --profile."
        )
    actions = [(size, file.actions) for size in by_size for file in by_size[size]]
    instrument = destination.instrument
    incoming = [_combine(size, by_size.pop(size), instrument, log) for size in sorted(by_size)]
    if source:
        incoming = [replace(series, sources=(source,)) for series in incoming]
    progress(_ORDERED, 100)
    merger = Merger(destination, log, options.replace)
    return merger.add(incoming, actions, "Fetched" if source else "Imported")


def _file_bars(name: str, rows: pd.DataFrame, timing: Timing) -> FileBars:
    columns, size, instrument = timing.columns, timing.size, timing.instrument
    times = (rows["time"].to_numpy() * NANOS).view("datetime64[ns]")
    index = pd.DatetimeIndex(times, name="time", copy=False)
    rows = rows.set_axis(index.tz_localize("UTC" if size.intraday else None))
    bars, actions = rows[list(COLUMNS)], CorporateActions()
    if columns.actions and instrument.has_shares:
        yahoo = any("stocksplits" in plain_name(heading) for heading in columns.header)
        by_day = rows[[*COLUMNS, *columns.actions]].set_axis(trading_days(rows.index, instrument))
        actions = find_actions(by_day, size, yahoo=yahoo)
    if (contracts := symbols.name_contracts(rows, name, instrument.symbol)) is not None:
        bars["contract"] = contracts
    elif not index.is_monotonic_increasing:
        timing.log.notes.append("The rows were out of order, and have been sorted.")
    return FileBars(name, bars, actions)


def _plain_symbol(paths: list[Path], store: Store, log: ImportLog) -> str:
    """The one symbol that every file names, in its column or else in its own name."""
    found: dict[str, str] = {}
    for name, table in _tables(paths, "", lambda done, total: None):
        in_column = symbols.symbols_in_column(table)
        named = in_column or symbols.symbols_in_name(name, store.symbols())
        with blaming(name):
            if not named:
                raise BarbError("It doesn't say what its bars are of. Pass --symbol, such as NQ.")
            if len(named) > 1:
                several = quoted(", ".join(sorted(named)))
                raise BarbError(f"These may be bars of {several}. Pass one of them as --symbol.")
        found |= dict.fromkeys(named, "symbol column" if in_column else "name")
    if len(found) > 1:
        several = quoted(", ".join(sorted(found)))
        raise BarbError(f"These files hold {several}. Import one symbol's files at a time.")
    [(symbol, place)] = found.items()
    log.notes.append(f"The symbol {symbol} is from the file's {place}. --symbol gives another.")
    return symbol


def _is_listed_in(zone: str, wall: Ints) -> bool:
    """Whether --tz is a stock's exchange's zone, and not just the clock of a US stock's file."""
    if "/" not in zone or zone.startswith(("Etc/", "US/")) or zone in _US_CITIES:
        return False
    days, hours = np.unique(wall // DAY), wall % DAY / 3600
    if len(days) < 0.9 * len(wall):
        in_office_hours = hours.min() <= 10 and ((hours >= 7) & (hours <= 18)).mean() > 0.95
        return bool(in_office_hours) and not zone.startswith("America/")
    return not _keeps_us_holidays(days)


def _keeps_us_holidays(days: Ints) -> bool:
    span = np.arange(days.min(), days.max() + 1)
    holidays = span[Calendar(PROFILES["stock"]).is_holiday(span)]
    return len(holidays) >= 3 and not np.isin(holidays, days).any()


def _is_us_stock(destination: Destination, by_size: dict[Timeframe, list[FileBars]]) -> bool:
    """Whether an undescribed symbol's daily bars have volume, keep the US holidays, and either
    pay dividends or end in whole cents."""
    own = {name.upper(): each for name, each in destination.store.settings.instruments.items()}
    described = own.get(destination.symbol, InstrumentSettings())
    if described.point_value or described.profile or destination.timezone:
        return False
    if destination.profile != "plain" or {*by_size, *destination.sizes} != {DAILY}:
        return False
    daily = by_size[DAILY]
    first_actions = any(file.actions.covers for file in daily) and not destination.actions.covers
    if destination.sizes and not first_actions:  # nothing is new, and plain may have been chosen
        return False
    bars = pd.concat([file.bars for file in daily]).sort_index()
    cents = 100 * bars["close"].tail(20)
    pays = any(file.actions.dividends for file in daily)
    if not (bars["volume"] > 0).any() or not (pays or (cents - cents.round()).abs().max() < 0.01):
        return False
    return _keeps_us_holidays(bars.index.to_numpy().astype("datetime64[D]").astype(np.int64))


def _tables(paths: list[Path], symbol: str, progress: Progress) -> Iterator[tuple[str, RawTable]]:
    """Each table in these files, with the name of the file or archive member that holds it."""
    sizes = []
    for path in paths:
        with blaming(str(path)):
            sizes.append(files.file_size(path) + 1)
    done = 0
    for path, size in zip(paths, sizes, strict=True):

        def advance(share_of_file: float, before: int = done, size: int = size) -> None:
            progress(int(_READ * (before + size * share_of_file) / sum(sizes)), 100)

        advance(0)
        with blaming(path.name):
            for name, content in files.contents(path):
                with blaming(name if name != path.name else ""):
                    table = read_table(content, symbol, lambda share: advance(share / 2))
                content.close()
                yield name, table
                pa.default_memory_pool().release_unused()
        advance(1)
        done += size


def _combine(
    size: Timeframe, found: list[FileBars], instrument: Instrument, log: ImportLog
) -> RawSeries:
    frames = [file.bars for file in found]
    named = [frame for frame in frames if "contract" in frame]
    if len(named) < len(frames):
        if len({contract for frame in named for contract in frame["contract"].unique()}) > 1:
            raise BarbError(
                "Some of these files name their contracts and some don't, so they can't make one "
                "series. Import them under different symbols."
            )
        frames = [frame.drop(columns="contract", errors="ignore") for frame in frames]
    names = tuple(dict.fromkeys(file.name for file in found))
    with blaming(names[0] if len(names) == 1 else ""):
        bars = pd.concat(frames) if len(frames) > 1 else frames[0]
        return clean_series(size, bars, names, instrument, log)
