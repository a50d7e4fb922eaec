"""A table's cells as numbers, without the rows that hold no bar."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from barb.data.import_log import ImportLog, quoted, too_many
from barb.data.importing import numbers
from barb.data.importing.columns import plain_name
from barb.data.importing.options import DateOrder, DecimalMark, ImportOptions
from barb.data.importing.stamps import Stamps, is_stamp, parse_stamps
from barb.data.importing.tables import RawTable
from barb.data.importing.zones import NO_TIME
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags, Floats, Ints

_SPLIT = re.compile(r"\s*([1-9]\d{0,5})[ -]*(?::|/|for)[ -]*([1-9]\d{0,5})\s*")


@dataclass(frozen=True)
class ParsedRows:
    stamps: Stamps
    values: dict[str, Floats]  # by the names in COLUMNS, and any of ACTION_COLUMNS
    symbols: list[str]  # the different texts of the symbol column
    symbol_codes: Ints | None  # which of them each row holds
    volume_heading: str = ""

    def __len__(self) -> int:
        return len(self.stamps.wall)

    def take(self, which: Flags | slice) -> "ParsedRows":
        if not isinstance(which, slice) and which.all():
            return self
        values = {name: column[which] for name, column in self.values.items()}
        codes = None if self.symbol_codes is None else self.symbol_codes[which]
        return replace(self, stamps=self.stamps.take(which), values=values, symbol_codes=codes)


def parse_rows(table: RawTable, symbol: str, options: ImportOptions, log: ImportLog) -> ParsedRows:
    """The rows that have a time and four prices, oldest first if the file has any order."""
    columns = table.columns
    mark = table.decimal or options.decimal or _decimal_mark(table)
    stamps = _stamps(table, options.date_order, mark)
    with ThreadPoolExecutor() as pool:
        parsed = list(
            pool.map(lambda c: numbers.parse_numbers(table.cells[c], mark), columns.prices)
        )
    prices = [values for values, _ in parsed]
    usable = _usable(table, stamps.wall != NO_TIME, parsed, log)
    if table.header is None:
        named = ", ".join(COLUMNS if columns.volumes else PRICES)
        log.notes.append(f"With no header to go by, the columns were taken as {named}.")
    if _in_billionths(table, prices):
        prices = [values / 1e9 for values in prices]
        log.notes.append("Prices were whole numbers of billionths, and were scaled.")
    volume, heading = _volume(table, mark, usable, log)
    values = dict(zip(COLUMNS, [*prices, volume], strict=True))
    values |= {name: _action(table, name, mark, usable, log) for name in columns.actions}
    symbols = _symbols(table, symbol, stamps.wall, values["close"])
    rows = ParsedRows(stamps, values, *symbols, heading).take(usable)
    earlier, later = rows.stamps.wall[:-1], rows.stamps.wall[1:]
    newest_first = np.count_nonzero(later < earlier) > np.count_nonzero(later > earlier)
    return rows.take(slice(None, None, -1)) if newest_first else rows


def _action(table: RawTable, name: str, mark: DecimalMark, usable: Flags, log: ImportLog) -> Floats:
    """A column of adjusted closes, dividends or splits. A split may be written like `3:2`."""
    column = table.columns.actions[name]
    values, unreadable = numbers.parse_numbers(table.cells[column], mark)
    for row in np.flatnonzero(unreadable & usable) if name == "split" else ():
        if ratio := _SPLIT.fullmatch(str(table.cells[column][row])):
            values[row], unreadable[row] = int(ratio[1]) / int(ratio[2]), False
    if (bad := unreadable & usable).any():
        log.repaired.add(
            f"with an unreadable {name}, now none",
            bad.sum(),
            _cite(table, int(bad.argmax()), column),
        )
    return values


def _symbols(
    table: RawTable, symbol: str, times: Ints, closes: Floats
) -> tuple[list[str], Ints | None]:
    """The symbol column, or else the one that tells apart different bars of the same time."""
    columns = table.columns
    if columns.symbol is not None:
        return numbers.distinct(table.cells[columns.symbol])
    if not columns.labels or (times[1:] > times[:-1]).all():
        return [], None

    def clashes(codes: Ints | int) -> int:
        bars = pd.DataFrame({"time": times, "code": codes, "close": closes})[times != NO_TIME]
        return int(bars.drop_duplicates().duplicated(["time", "code"]).sum())

    if not too_many(unlabelled := clashes(0), len(times)):
        return [], None
    labels = [numbers.distinct(table.cells[column]) for column in columns.labels]
    labels.sort(key=lambda label: symbol not in map(str.upper, label[0]))
    telling = (
        (names, codes)
        for names, codes in labels
        if len(names) * 2 <= len(times) and clashes(codes) * 10 < unlabelled
    )
    return next(telling, ([], None))


def _stamps(table: RawTable, order: DateOrder | None, mark: DecimalMark) -> Stamps:
    columns = table.columns
    times = [table.cells[column] for column in (columns.time, columns.clock) if column is not None]
    if columns.zone is not None:
        texts = (cells.cast(pa.string()) for cells in (times[-1], table.cells[columns.zone]))
        times[-1] = pc.binary_join_element_wise(*texts, " ")
    return parse_stamps(times[0], times[1] if times[1:] else None, order, mark)


def _decimal_mark(table: RawTable) -> DecimalMark:
    def sample(columns: tuple[int, ...]) -> list[str]:
        texts = [table.cells[c] for c in columns if pa.types.is_string(table.cells[c].type)]
        return [cell for text in texts for cell in numbers.spread_sample(text)]

    volumes = sample(sum(table.columns.volumes, ()))
    return numbers.find_decimal_mark(sample(table.columns.prices), volumes, table.separator)


def _usable(
    table: RawTable, timed: Flags, prices: list[tuple[Floats, Flags]], log: ImportLog
) -> Flags:
    """Which rows are bars. The others are reported, unless there are too many to trust the rest."""
    priced = sum((~np.isnan(values)).view(np.int8) for values, _ in prices)
    garbled = np.logical_or.reduce([unreadable for _, unreadable in prices])
    complete = np.equal(priced, len(PRICES))
    faults = []
    if (untimed := ~timed & complete).any():
        row = int(untimed.argmax())
        columns = [c for c in (table.columns.time, table.columns.clock) if c is not None]
        faults.append(("with an unreadable time", untimed.sum(), _cite(table, row, *columns)))
    if (unpriced := timed & garbled).any():
        row = int(unpriced.argmax())
        column = next(
            c for c, (_, bad) in zip(table.columns.prices, prices, strict=True) if bad[row]
        )
        faults.append(("with an unreadable price", unpriced.sum(), _cite(table, row, column)))
    misshapen = [(line, text) for line, text in table.misshapen if _starts_like_a_bar(text, table)]
    if misshapen:
        example = f"line {misshapen[0][0]:,}, {quoted(misshapen[0][1])}"
        faults.append(("with too many or too few cells", len(misshapen), example))

    usable = timed & complete
    faulty = sum(int(count) for _, count, _ in faults)
    if faults and too_many(faulty, faulty + int(usable.sum())):
        reason, count, example = max(faults, key=lambda fault: int(fault[1]))
        raise BarbError(f"Too many rows can't be read: {count:,} {reason} (first: {example}).")
    if not usable.any():
        empty = [name for name, (v, _) in zip(PRICES, prices, strict=True) if np.isnan(v).all()]
        raise BarbError(
            f"No row has {f'a {empty[0]} price' if empty else 'a time and four prices'}."
        )
    for reason, count, example in faults:
        log.left_out.add(reason, int(count), example)
    lacking = timed & ~garbled & ~complete
    log.left_out.add("lacking a price", lacking.sum(), table.place(int(lacking.argmax())))
    return usable


def _starts_like_a_bar(line: str, table: RawTable) -> bool:
    """Whether a line is a broken row, and not a footer or a comment."""
    cells = line.replace('"', "").split(table.separator)
    return any(map(is_stamp, cells[: table.columns.time + 1])) or (
        len(re.findall(r"\d", line)) * 2 > len(line)
    )


def _cite(table: RawTable, row: int, *columns: int) -> str:
    text = " ".join(
        str(table.cells[column][row].cast("string").as_py() or "") for column in columns
    )
    return f"{table.place(row)}, {quoted(text)}"


def _in_billionths(table: RawTable, prices: list[Floats]) -> bool:
    """Databento's raw prices. No market quotes four large prices that are all so round."""
    if plain_name(table.heading(table.columns.time)) not in ("tsevent", "tsrecv"):
        return False
    sample = np.concatenate([values[:1000] for values in prices])
    sample = sample[~np.isnan(sample)]
    return bool(len(sample) and (sample % 100 == 0).all() and np.abs(sample).max() >= 1e6)


def _volume(
    table: RawTable, mark: DecimalMark, usable: Flags, log: ImportLog
) -> tuple[Floats, str]:
    """The first choice of columns that holds anything: MetaTrader's `<VOL>` is often all zeros."""
    choices = []
    for choice in table.columns.volumes:
        parts = [numbers.parse_numbers(table.cells[column], mark) for column in choice]
        volume = np.add.reduce([values for values, _ in parts]) if choice[1:] else parts[0][0]
        if (volume == -1).any():  # how brokers say that they have none
            volume = np.where(volume == -1, np.nan, volume)
        bad = usable & (
            np.logical_or.reduce([unreadable for _, unreadable in parts]) | (volume < 0)
        )
        choices.append((choice, volume, bad))
        if (volume > 0).any():
            choices = choices[-1:]
            break
    if not choices:
        return np.full(len(usable), np.nan), ""
    choice, volume, bad = choices[0]
    if bad.any():
        example = _cite(table, int(bad.argmax()), *choice)
        if too_many(int(bad.sum()), int(usable.sum())):
            raise BarbError(f"Can't read the volume of {bad.sum():,} rows (first: {example}).")
        log.repaired.add("with an unreadable volume, now unknown", bad.sum(), example)
        volume = np.where(bad, np.nan, volume)
    source = " + ".join(table.heading(column).strip() for column in choice)
    if source.casefold().strip("<>.") not in ("", "volume", "vol", "v"):
        log.notes.append(f"Volume is taken from {quoted(source)}.")
    return volume, source
