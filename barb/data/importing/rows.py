"""A table's cells as numbers, without the rows that hold no bar."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from barb.data.import_log import ImportLog, quoted, too_many
from barb.data.importing.columns import plain_name
from barb.data.importing.numbers import distinct, find_decimal_mark, parse_numbers, spread_sample
from barb.data.importing.options import DecimalMark, ImportOptions
from barb.data.importing.stamps import parse_stamps
from barb.data.importing.tables import RawTable
from barb.data.importing.zones import NO_TIME
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags, Floats, Ints
from barb.market.sessions import DAY

_SPLIT = re.compile(r"\s*([1-9]\d{0,5})[ -]*(?::|/|for)[ -]*([1-9]\d{0,5})\s*")
_ADD_A_HEADER = (
    "Add a header line, or reword the one it has, with the words time, open, high, low, close and "
    "volume in the file's order."
)


def parse_rows(
    table: RawTable, symbol: str, options: ImportOptions, log: ImportLog
) -> tuple[pd.DataFrame, str]:
    """The rows that have a time and four prices, and the heading of their volume.

    They are oldest first, if the file has any order. They have `wall` and any `utc`, as Stamps do;
    COLUMNS; and any `symbol` and ACTION_COLUMNS.
    """
    mark = table.decimal or options.decimal or _decimal_mark(table)
    times = [table.cells[column] for column in table.columns.times]
    if table.columns.zone is not None:
        texts = (cells.cast(pa.string()) for cells in (times[-1], table.cells[table.columns.zone]))
        times[-1] = pc.binary_join_element_wise(*texts, " ")
    wall, utc = parse_stamps(times[0], times[1] if times[1:] else None, options.date_order, mark)
    prices, usable = _prices(table, mark, wall != NO_TIME, log)
    volume, heading = _volume(table, mark, usable, log)
    found = {
        **dict(zip(COLUMNS, [*prices, volume], strict=True)),
        **{name: _action(table, name, mark, usable, log) for name in table.columns.actions},
        "wall": wall,
        "utc": utc,
        "symbol": _symbols(table, symbol, wall, prices[-1]),
    }
    rows = pd.DataFrame({name: v for name, v in found.items() if v is not None}, copy=False)[usable]
    wall = rows["wall"].to_numpy()
    newest_first = np.count_nonzero(wall[1:] < wall[:-1]) > np.count_nonzero(wall[1:] > wall[:-1])
    return rows[::-1] if newest_first else rows, heading


def _decimal_mark(table: RawTable) -> DecimalMark:
    def sample(columns: tuple[int, ...]) -> list[str]:
        texts = [table.cells[c] for c in columns if pa.types.is_string(table.cells[c].type)]
        return [cell for text in texts for cell in spread_sample(text)]

    volumes = sample(sum(table.columns.volumes, ()))
    return find_decimal_mark(sample(table.columns.prices), volumes, table.separator)


def _prices(
    table: RawTable, mark: DecimalMark, timed: Flags, log: ImportLog
) -> tuple[list[Floats], Flags]:
    """The four prices, and which rows are bars. The others are reported, or if many refused."""
    columns = table.columns
    with ThreadPoolExecutor() as pool:
        parsed = list(pool.map(lambda c: parse_numbers(table.cells[c], mark), columns.prices))
    prices, unreadable = [values for values, _ in parsed], np.array([bad for _, bad in parsed])
    missing = np.array([np.isnan(values) for values in prices])
    complete, garbled = ~missing.any(axis=0), timed & unreadable.any(axis=0)
    usable, untimed = timed & complete, ~timed & complete
    first_garbled = columns.prices[unreadable[:, garbled.argmax()].argmax()]
    faults = [
        ("with an unreadable time", int(untimed.sum()), table.cite(untimed, *columns.times)),
        ("with an unreadable price", int(garbled.sum()), table.cite(garbled, first_garbled)),
        ("with too many or too few cells", len(table.misshapen), "".join(table.misshapen[:1])),
    ]
    faulty = sum(count for _, count, _ in faults)
    if too_many(faulty, faulty + int(usable.sum())):
        reason, count, example = max(faults, key=lambda fault: fault[1])
        raise BarbError(f"Too many rows can't be read: {count:,} {reason} (first: {example}).")
    if not usable.any():
        empty = [f"a {name} price" for name in np.array(PRICES)[missing.all(axis=1)]]
        raise BarbError(f"No row has {empty[0] if empty else 'a time and four prices'}.")
    lacking = timed & ~garbled & ~complete
    for fault in (*faults, ("lacking a price", int(lacking.sum()), table.cite(lacking))):
        log.left_out.add(*fault)
    if not columns.header:
        named = ", ".join(COLUMNS if columns.volumes else PRICES)
        log.notes.append(f"With no header to go by, the columns were taken as {named}.")
    if plain_name(columns.heading(columns.time)) in ("tsevent", "tsrecv") and _is_raw(prices):
        log.notes.append("Prices were whole numbers of billionths, and were scaled.")
        prices = [values / 1e9 for values in prices]
    return prices, usable


def _is_raw(prices: list[Floats]) -> bool:
    """Databento's billionths. No market quotes four large prices that are all so round."""
    sample = np.concatenate([values[:1000] for values in prices])
    sample = sample[~np.isnan(sample)]
    return bool(len(sample) and (sample % 100 == 0).all() and np.abs(sample).max() >= 1e6)


def _volume(
    table: RawTable, mark: DecimalMark, usable: Flags, log: ImportLog
) -> tuple[Floats, str]:
    """The first choice of columns that holds anything: MetaTrader's `<VOL>` is often all zeros."""
    if not table.columns.volumes:
        return np.full(len(usable), np.nan), ""
    for choice in (*table.columns.volumes, table.columns.volumes[0]):  # or else the first
        parts = [parse_numbers(table.cells[column], mark) for column in choice]
        volume = np.add.reduce([values for values, _ in parts]) if choice[1:] else parts[0][0]
        if (volume > 0).any():
            break
    # -1 is how brokers say that they have none.
    bad = usable & (np.any([flags for _, flags in parts], axis=0) | ((volume < 0) & (volume != -1)))
    example = table.cite(bad, *choice)
    if too_many(int(bad.sum()), int(usable.sum())):
        raise BarbError(f"Can't read the volume of {bad.sum():,} rows (first: {example}).")
    log.repaired.add("with an unreadable volume, now unknown", bad.sum(), example)
    volume[volume < 0] = np.nan
    source = " + ".join(table.columns.heading(column).strip() for column in choice)
    if source.casefold().strip("<>.") not in ("", "volume", "vol", "v"):
        log.notes.append(f"Volume is taken from {quoted(source)}.")
    return volume, source


def _action(table: RawTable, name: str, mark: DecimalMark, usable: Flags, log: ImportLog) -> Floats:
    """A column of adjusted closes, dividends or splits. A split may be written like `3:2`."""
    column = table.columns.actions[name]
    values, unreadable = parse_numbers(table.cells[column], mark)
    bad = unreadable & usable
    for row in np.flatnonzero(bad) if name == "split" else ():
        if ratio := _SPLIT.fullmatch(str(table.cells[column][row])):
            values[row], bad[row] = int(ratio[1]) / int(ratio[2]), False
    log.repaired.add(f"with an unreadable {name}, now none", bad.sum(), table.cite(bad, column))
    return values


def _symbols(table: RawTable, symbol: str, times: Ints, closes: Floats) -> pd.Series | None:
    """The symbol column, or else the one that tells apart different bars of the same time."""

    def categories(column: int) -> pd.Series:
        names, codes = distinct(table.cells[column])
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)))

    def clashes(label: pd.Series | None) -> int:
        bars = pd.DataFrame({"time": times, "label": label, "close": closes})[times != NO_TIME]
        return int(bars.drop_duplicates().duplicated(["time", "label"]).sum())

    if table.columns.symbol is not None:
        return categories(table.columns.symbol)
    if not table.columns.labels or (times[1:] > times[:-1]).all():
        return None
    if not too_many(unlabelled := clashes(None), len(times)):
        return None
    labels = [categories(column) for column in table.columns.labels]
    labels.sort(key=lambda label: symbol not in label.cat.categories.str.upper())
    few = (label for label in labels if label.nunique() * 2 <= len(times))
    return next((label for label in few if clashes(label) * 10 < unlabelled), None)


def check_price_columns(rows: pd.DataFrame, *, headed: bool) -> None:
    """Prices that break the rules of a bar throughout are in the wrong columns."""
    open_, high, low, close = (rows[name].to_numpy()[:100_000] for name in PRICES)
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


def with_volume_by_bar(rows: pd.DataFrame, heading: str, log: ImportLog) -> pd.DataFrame:
    """Some feeds give the day's running total, which falls at most once a day."""
    steps = (rows.groupby("symbol") if "symbol" in rows else rows)["volume"].diff()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    if rises < max(4, 4 * falls, len(rows) / 2):
        return rows
    symbols = rows["symbol"].nunique() if "symbol" in rows else 1
    if falls > (rows["wall"] // DAY).nunique() * symbols:
        return rows
    if re.search(r"tot|cum|acc|day", plain_name(heading)):
        log.notes.append("The volume is a running total, so each bar gets its own part of it.")
        return rows.assign(volume=steps.mask(steps < 0, rows["volume"]))
    if rises >= 30:
        log.warnings.append(
            "The volume only grows during a day. If it is a running total, head it TotalVolume "
            "and import again with --replace."
        )
    return rows
