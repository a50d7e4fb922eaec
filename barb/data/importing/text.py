"""Reads a text file: finds the table among its first lines, and has Arrow parse the rows."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from barb.data.import_log import quoted
from barb.data.importing.columns import (
    Columns,
    as_symbol,
    find_columns,
    heads_ticks,
    is_header,
    named_prices,
    plain_name,
)
from barb.data.importing.numbers import is_blank, is_number, refuse_fractions
from barb.data.importing.stamps import is_serial_day, is_stamp
from barb.data.importing.tables import HEAD_LINES, RawTable, check_rows
from barb.data.importing.trade_layouts import PLAIN, find_layout
from barb.errors import BarbError
from barb.market.bars import PRICES, Ints

MAX_COLUMNS = 1_000

_SEPARATORS = ",;\t| "
# For files with no byte order mark. A table of digits misleads any guess by statistics.
_ENCODINGS = ["utf-8", "windows-1252"]
MAX_LINE_BYTES = 1024**2
_BLOCK = 1024**2
_THREADS = 4
_LINE_END = re.compile(r"\r\n?|\n")
_PLAIN_NUMBER = re.compile(r"(-?\d+(\.\d+)?)?")
_ISO_STAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?"

# The rows that have the table's columns, and the others by their place among all rows.
_Block = tuple[pa.Table, dict[int, str]]

logging.getLogger("bs4.dammit").disabled = True  # it would write over the app's screen


@dataclass(frozen=True)
class _TextLayout:
    separator: str
    width: int
    header: list[str] | None
    header_lines: int  # up to and including the header
    columns: Columns
    sample: list[list[str]]  # the first rows of data


def _find_layout(lines: list[str], symbol: str) -> _TextLayout:
    _refuse_trades(lines)
    separator = max(_SEPARATORS, key=lambda mark: _count_data(lines, mark))
    rows = [split_line(line, separator) for line in lines]
    holds_data = [_is_data(row) for row in rows]
    if not any(holds_data):
        refuse_fractions([cell for line in lines for cell in re.split(r'[,;\t"]', line[:1000])])
        raise _no_table(lines)
    above = rows[: holds_data.index(True)]
    sample = [row for row, data in zip(rows, holds_data, strict=True) if data]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    headed = next((n for n in reversed(range(len(above))) if is_header(above[n])), None)
    if headed is None and any(map(heads_ticks, above[-1:])):
        raise _no_table(lines)
    header = None
    if headed is not None:
        header = _aligned(above[headed], sample[0])
        width = max(width, _filled_width(header))
        header = _for_symbol(_fitted(header, width), above, symbol)
    if width > MAX_COLUMNS:
        raise BarbError(f"It has more than {MAX_COLUMNS:,} columns, the limit for one file.")
    sample = [_fitted(row, width) for row in sample]
    columns = find_columns(header, sample, symbol)
    return _TextLayout(
        separator, width, header, 0 if headed is None else headed + 1, columns, sample
    )


def _refuse_trades(lines: list[str]) -> None:
    for header in (split_line(line, mark) for line in lines[:20] for mark in ",;\t"):
        found = len(header) > 3 and find_layout(header)
        # Ticks have a time, a symbol, a quantity and a price too.
        if found and (found[0] is not PLAIN or found[1].keys() & {"fee", "account", "side"}):
            raise BarbError("These are trades, not bars. Bring them in with `barb trades import`.")


def split_line(line: str, separator: str) -> list[str]:
    line = line[:100_000].strip(" " if separator == " " else "")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _is_data(row: list[str]) -> bool:
    """Whether a row has a date and at least four numbers besides."""
    if len(row := row[:60]) < 5:
        return False
    stamp = next((cell for cell in row if is_stamp(cell) or is_serial_day(cell)), None)
    return stamp is not None and sum(map(is_number, row)) - is_number(stamp) >= 4


def _fitted(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _count_data(lines: list[str], separator: str) -> int:
    some = lines[:: len(lines) // 30 + 1] + lines[-3:]
    return sum(_is_data(split_line(line, separator)) for line in some)


def _filled_width(row: list[str]) -> int:
    return max(n for n, cell in enumerate(row, 1) if cell.strip())


def _aligned(header: list[str], row: list[str]) -> list[str]:
    """R and pandas may write no heading, not even an empty one, over the dates."""
    unnamed = _filled_width(row) - len(header)
    prices = named_prices([plain_name(heading) for heading in header]).values()
    if unnamed > 0 and prices and re.search(r"\d[-/:]\d", row[min(prices)]):
        return [""] * unnamed + header
    if unnamed >= len(PRICES):
        raise BarbError(
            f"Its rows have {unnamed} more cells than its header, as when the separator also "
            "stands inside numbers. Save it with another separator, or name every column."
        )
    return header


def _for_symbol(header: list[str], above: list[list[str]], symbol: str) -> list[str]:
    """yfinance repeats the headings for each ticker, and names the tickers in a row apart."""
    tickers = next((r for r in above if r and plain_name(r[0]) in ("ticker", "symbols")), None)
    if tickers is None or [plain_name(heading) for heading in header].count("open") < 2:
        return header
    ours = [as_symbol(cell) == symbol for cell in _fitted(tickers, len(header))]
    if not any(ours):
        names = ", ".join(dict.fromkeys(map(as_symbol, filter(None, tickers[1:]))))
        raise BarbError(f"It has prices for {quoted(names)}. Pass one of them as --symbol.")
    return [heading if mine else "" for heading, mine in zip(header, ours, strict=True)]


def _no_table(head: list[str]) -> BarbError:
    lines = [line for line in head if line.strip()]
    if not lines:
        return BarbError("It is empty.")
    if any("\0" in line for line in lines):
        return BarbError("It is neither Parquet nor text that Barb can read. Save it as UTF-8 CSV.")
    if lines[0].lstrip().lower().startswith(("<!", "<html", "<?xml", "{", "[")):
        return BarbError("It is a web page, XML or JSON. Barb reads CSV and Parquet.")
    if len(lines) == 1 and is_header(re.split(r"[,;\t|]", lines[0][:1000])):
        return BarbError("It has a header, but no rows.")
    example = next((line for line in lines[1:] if re.search(r"\d", line)), lines[-1])
    return BarbError(
        "Found no row with a date and four prices (open, high, low and close): Barb reads bars, "
        f"not ticks or closes alone. Its lines look like {quoted(example)}."
    )


def decoded(content: bytes) -> str:
    return UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""


def read_text(content: BinaryIO, symbol: str, progress: Callable[[float], None]) -> RawTable:
    text = decoded(content.read())
    head = _LINE_END.split(text[: _block_end(text, 0)])
    layout = _find_layout(head[:HEAD_LINES], symbol)
    if types := _plain_types(layout):
        with suppress(pa.ArrowInvalid):  # a later cell is not so plain
            return _read_body(text, layout, types, progress)
    return _read_body(text, layout, {}, progress)


def _plain_types(layout: _TextLayout) -> dict[int, pa.DataType]:
    """The columns that Arrow can convert as it reads, which is much the quickest way."""
    columns, cells = layout.columns, list(zip(*layout.sample, strict=True))
    prices = [cell for column in columns.prices for cell in cells[column]]
    # 18.045 may have a thousands point, but 18.5 can't.
    surely_point = any(re.search(r"\.(?!\d{3}$)", cell) for cell in prices)
    if not (surely_point and all(map(_PLAIN_NUMBER.fullmatch, prices))):
        return {}
    numeric = (*columns.prices, *sum(columns.volumes, ()))
    types = {c: pa.float64() for c in numeric if all(map(_PLAIN_NUMBER.fullmatch, cells[c]))}
    one_column = columns.clock is None and columns.zone is None
    if one_column and (time_type := _time_type(cells[columns.time])):
        types[columns.time] = time_type
    return types


def _time_type(stamps: tuple[str, ...]) -> pa.DataType | None:
    if all(re.fullmatch(_ISO_STAMP, stamp) for stamp in stamps):
        return pa.timestamp("s")
    if all(re.fullmatch(r"[1-9]\d{9,18}", stamp) for stamp in stamps):
        return pa.int64()
    # Arrow drops the offset, which only a daily bar needs: its date is the one written.
    intraday = len(set(stamps)) > 2 * len({stamp[:10] for stamp in stamps})
    zoned = all(re.fullmatch(rf"{_ISO_STAMP}(\.0+)?(Z|[-+]\d\d:\d\d)", stamp) for stamp in stamps)
    return pa.timestamp("ns", "UTC") if intraday and zoned else None


def _read_body(
    text: str, layout: _TextLayout, types: dict[int, pa.DataType], progress: Callable[[float], None]
) -> RawTable:
    schema = pa.schema({str(c): types.get(c, pa.string()) for c in layout.columns.used})
    start = 0
    for _ in range(layout.header_lines):
        start = _line_end(text, start)
    parts, lines, misshapen, done = [], [], [], layout.header_lines
    for end, (part, odd) in _blocks(text, start, layout, schema):
        count = len(part) + len(odd)
        numbers = np.delete(np.arange(count), list(odd)) + done + 1
        odd = {done + 1 + row: line for row, line in odd.items()}
        done += count
        mended = _mended(odd, layout, cut_off=0 if text[end - 1] in "\r\n" else done)
        misshapen += [(n, line) for n, line in odd.items() if n not in mended and line.strip()]
        if mended:
            part, numbers = _inserted(part, numbers, mended)
        parts.append(part)
        lines.append(numbers)
        check_rows(done)
        progress(end / len(text))
    if not any(map(len, parts)):
        raise BarbError("Its rows don't have the columns that its header names.")
    cells = dict(zip(layout.columns.used, pa.concat_tables(parts).columns, strict=True))
    return RawTable(
        layout.header,
        layout.columns,
        cells,
        np.concatenate(lines, dtype=np.int32),
        layout.separator,
        decimal="point" if types else None,
        misshapen=tuple(misshapen),
    )


def _blocks(
    text: str, start: int, layout: _TextLayout, schema: pa.Schema
) -> Iterator[tuple[int, _Block]]:
    """Whole lines, about a megabyte at a time, each with the place where it ends."""
    edges = [start]
    while edges[-1] < len(text):
        edges.append(_block_end(text, edges[-1]))
    with ThreadPoolExecutor(_THREADS) as pool:
        blocks = pool.map(lambda a, b: _read_block(text[a:b], layout, schema), edges, edges[1:])
        with closing(cast("Generator[_Block]", blocks)):  # which cancels those not yet begun
            yield from zip(edges[1:], blocks, strict=True)


def _block_end(text: str, start: int) -> int:
    middle = start + _BLOCK
    if len(text) > middle + MAX_LINE_BYTES and not _LINE_END.search(
        text, middle, middle + MAX_LINE_BYTES
    ):
        raise BarbError(
            f"It has a line of more than {MAX_LINE_BYTES / 1024**2:g} MB, the limit for one line. "
            "Barb reads tables with a bar on each line, not JSON or XML."
        )
    return _line_end(text, middle)


def _line_end(text: str, start: int) -> int:
    found = _LINE_END.search(text, start)
    return found.end() if found else len(text)


def _read_block(block: str, layout: _TextLayout, schema: pa.Schema) -> _Block:
    odd = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    if "\r" in block:
        block = block.replace("\r\n", "\n").replace("\r", "\n")
    if layout.separator == " ":
        block = re.sub(r"(?m)^ +| +$|(?<= ) +", "", block) or "\n"
    content = block.encode()
    table = pa.csv.read_csv(
        pa.BufferReader(content),
        pa.csv.ReadOptions(
            column_names=[str(column) for column in range(layout.width)],
            use_threads=False,
            block_size=len(content) + 1,
        ),
        pa.csv.ParseOptions(
            delimiter=layout.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pa.csv.ConvertOptions(
            include_columns=schema.names,
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    if '"' in block and len(table) + len(odd) < block.count("\n"):
        _refuse_swallowed_rows(block, layout.separator)
    return table, odd


def _refuse_swallowed_rows(block: str, separator: str) -> None:
    """A cell may hold a line break, but a stray quote would take the rows after it for text."""
    quoted_since = None
    for line in block.split("\n"):
        if quoted_since is not None and _is_data(split_line(line.replace('"', ""), separator)):
            raise BarbError(f"A quote is never closed in the line {quoted(quoted_since)}.")
        if line.count('"') % 2:
            quoted_since = line if quoted_since is None else None


def _mended(odd: dict[int, str], layout: _TextLayout, cut_off: int) -> dict[int, list[str | None]]:
    """Rows that only lack, or only add, empty cells at their end. The last may be cut short."""
    mended: dict[int, list[str | None]] = {}
    for number, line in odd.items():
        row = split_line(line.replace("\n", " "), layout.separator)
        short = number == cut_off and len(row) < layout.width
        if not short and all(map(is_blank, row[layout.width :])) and _is_data(row):
            row = _fitted(row, layout.width)
            mended[number] = [row[column] or None for column in layout.columns.used]
    return mended


def _inserted(
    table: pa.Table, numbers: Ints, rows: dict[int, list[str | None]]
) -> tuple[pa.Table, Ints]:
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows.values(), strict=True)]
    extra = pa.table(columns, table.schema.names).cast(table.schema)
    numbers = np.concatenate([numbers, list(rows)])
    order = numbers.argsort(kind="stable")
    return pa.concat_tables([table, extra]).take(order), numbers[order]
