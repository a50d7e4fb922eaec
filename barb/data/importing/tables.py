"""The table in a file of bars: the cells of the columns that Barb uses, from Parquet or text."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from barb.data.import_log import quoted
from barb.data.importing import dbn
from barb.data.importing.columns import (
    Columns,
    as_symbol,
    find_columns,
    heads_ticks,
    is_header,
    named_prices,
    plain_name,
)
from barb.data.importing.files import decoded, peek
from barb.data.importing.numbers import is_blank, is_number, refuse_fractions
from barb.data.importing.options import DecimalMark
from barb.data.importing.stamps import is_serial_day, is_stamp
from barb.data.importing.trade_layouts import PLAIN, find_layout
from barb.errors import BarbError
from barb.market.bars import PRICES, Flags

MAX_ROWS = 40_000_000
MAX_COLUMNS = 1_000
_HEAD_LINES = 200  # a table must start within these, and its columns are named from them
_MB = 1024**2
_BLOCK = re.compile(rf"(?s).{{1,{_MB}}}[^\r\n]*\r?\n?")  # a megabyte, and the rest of its line
_THREADS = 4
_PLAIN_NUMBER = re.compile(r"(-?\d+(\.\d+)?)?")
_ISO_STAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?"


@dataclass(frozen=True)
class RawTable:
    columns: Columns
    cells: dict[int, pa.ChunkedArray]  # by column, for those in use
    separator: str = ""  # none in Parquet
    first_line: int = 1
    decimal: DecimalMark | None = None  # where reading the cells has already settled it
    # The bars that have too many or too few cells, each cited. Their rows are empty.
    misshapen: list[str] = field(default_factory=list)

    def cite(self, rows: Flags, *columns: int) -> str:
        """Where the first of these rows is, and what it holds in these columns."""
        row = int(rows.argmax())
        place = f"{'line' if self.separator else 'row'} {self.first_line + row:,}"
        text = " ".join(self.cells[c][row].cast("string").as_py() or "" for c in columns)
        return f"{place}, {quoted(text)}" if columns else place


def read_table(content: BinaryIO, symbol: str, progress: Callable[[float], None]) -> RawTable:
    try:
        if peek(content, 4) == b"PAR1":
            return _read_parquet(content.read(), symbol)
        if peek(content, 4) in dbn.MAGIC:
            return _read_parquet(dbn.read_dbn(content).to_parquet(index=False), symbol)
        return _read_text(_BLOCK.findall(decoded(content.read())), symbol, progress)
    except MemoryError:
        raise  # Arrow's is an ArrowException too, and says nothing of the file
    except (pa.ArrowException, OSError, csv.Error, UnicodeError) as error:
        raise BarbError(f"It is damaged or not a table: {quoted(error)}.") from None


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BarbError(
            f"It has more than {MAX_ROWS:,} rows, the limit for one file. "
            "Split it, and import the parts."
        )


def _read_parquet(content: bytes, symbol: str) -> RawTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    _check_rows(file.metadata.num_rows)
    head = next(file.iter_batches(_HEAD_LINES), None)
    if not head:
        raise BarbError("It holds no rows.")
    names = head.schema.names
    rows = zip(*(_as_text(column) for column in head.columns), strict=True)
    # pandas writes the two-level headings of yfinance as "('Close', 'ES=F')".
    header = [re.sub(r"[(',)]", "", name) if name.startswith("(") else name for name in names]
    columns = find_columns(header, [list(row) for row in rows], symbol)
    table = file.read([names[column] for column in columns.used])
    return RawTable(columns, {column: _plain_type(table[names[column]]) for column in columns.used})


def _as_text(column: pa.Array) -> list[str]:
    try:
        return [cell or "" for cell in column.cast(pa.string()).to_pylist()]
    except pa.ArrowException:  # lists and the like, which hold nothing of ours
        return [""] * len(column)


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = (pa.types.is_timestamp, pa.types.is_integer, pa.types.is_floating)
    return column if any(test(column.type) for test in kept) else column.cast(pa.string())


def _read_text(blocks: list[str], symbol: str, progress: Callable[[float], None]) -> RawTable:
    if any(len(block) > 2 * _MB for block in blocks):
        raise BarbError(
            "It has a line of more than 1 MB, the limit for one line. "
            "Barb reads tables with a bar on each line, not JSON or XML."
        )
    lines = re.split(r"\r\n?|\n", blocks[0] if blocks else "")
    reader = _TextReader(lines[:_HEAD_LINES], symbol)
    blocks[0] = "\n".join(lines[reader.header_lines :])
    if types := reader.plain_types():
        with suppress(pa.ArrowInvalid):  # a later cell is not so plain
            return reader.read(blocks, types, progress)
    return reader.read(blocks, {}, progress)


class _TextReader:
    """Finds the table among a file's first lines, and has Arrow parse its rows."""

    def __init__(self, head: list[str], symbol: str) -> None:
        _refuse_trades(head)
        some = head[:: len(head) // 30 + 1] + head[-3:]
        self.separator = max(
            ",;\t| ", key=lambda mark: sum(_is_data(split_line(line, mark)) for line in some)
        )
        rows = [split_line(line, self.separator) for line in head]
        sample = list(filter(_is_data, rows))
        if not sample:
            refuse_fractions([cell for line in head for cell in re.split(r'[,;\t"]', line[:1000])])
            raise _no_table(head)
        above = rows[: rows.index(sample[0])]
        self.header_lines = max((n for n, row in enumerate(above, 1) if is_header(row)), default=0)
        self.width, header = Counter(map(len, sample)).most_common(1)[0][0], []
        if self.header_lines:
            header = _aligned(above[self.header_lines - 1], sample[0])
            self.width = max(self.width, _filled_width(header))
            header = _for_symbol(_fitted(header, self.width), above, symbol)
        elif above and heads_ticks(above[-1]):
            raise _no_table(head)
        if self.width > MAX_COLUMNS:
            raise BarbError(f"It has more than {MAX_COLUMNS:,} columns, the limit for one file.")
        self.sample = [_fitted(row, self.width) for row in sample]
        self.columns = find_columns(header, self.sample, symbol)

    def plain_types(self) -> dict[int, pa.DataType]:
        """The columns that Arrow can convert as it reads, which is much the quickest way."""
        columns, cells = self.columns, list(zip(*self.sample, strict=True))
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

    def read(
        self, blocks: list[str], types: dict[int, pa.DataType], progress: Callable[[float], None]
    ) -> RawTable:
        schema = pa.schema({str(c): types.get(c, pa.string()) for c in self.columns.used})
        parts, misshapen, line = list[pa.Table](), [], self.header_lines + 1
        with ThreadPoolExecutor(_THREADS) as pool:
            for part, broken in pool.map(lambda block: self._read_block(block, schema), blocks):
                misshapen += [f"line {line + n:,}, {quoted(text)}" for n, text in broken.items()]
                parts.append(part)
                line += len(part)
                _check_rows(line - 1)
                progress(len(parts) / len(blocks))
        cells = dict(zip(self.columns.used, pa.concat_tables(parts).columns, strict=True))
        if all(column.null_count == len(column) for column in cells.values()):
            raise BarbError("Its rows don't have the columns that its header names.")
        decimal: DecimalMark | None = "point" if types else None
        return RawTable(
            self.columns, cells, self.separator, self.header_lines + 1, decimal, misshapen
        )

    def _read_block(self, block: str, schema: pa.Schema) -> tuple[pa.Table, dict[int, str]]:
        """A row for each line, and the text of the broken bars by their rows."""
        odd: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r", "\n")
        if self.separator == " ":
            block = re.sub(r"(?m)^ +| +$|(?<= ) +", "", block) or "\n"
        content, names = block.encode(), list(map(str, range(self.width)))
        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pa.csv.ParseOptions(
                delimiter=self.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pa.csv.ConvertOptions(
                include_columns=schema.names,
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        count = len(table) + len(odd)
        if '"' in block and count < block.count("\n"):
            _refuse_swallowed_rows(block, self.separator)
        if not odd:
            return table, {}
        cut_off = None if block.endswith("\n") else count - 1
        mended = {n: self._mended(line, may_be_cut=n == cut_off) for n, line in odd.items()}
        order = np.argsort(np.append(np.delete(np.arange(count), list(odd)), list(odd)))
        extra = pa.Table.from_pylist(
            list(mended.values()), pa.schema(dict.fromkeys(schema.names, pa.string()))
        )
        broken = {n: line for n, line in odd.items() if not mended[n] and self._is_broken_bar(line)}
        return pa.concat_tables([table, extra.cast(schema)]).take(order), broken

    def _mended(self, line: str, *, may_be_cut: bool) -> dict[str, str]:
        """The cells of a row that only lacks, or only adds, empty ones at its end."""
        row = split_line(line.replace("\n", " "), self.separator)
        fits = all(map(is_blank, row[self.width :])) and not (may_be_cut and len(row) < self.width)
        if not (fits and _is_data(row)):
            return {}
        return {str(n): cell for n, cell in enumerate(row) if cell}

    def _is_broken_bar(self, line: str) -> bool:
        """As opposed to a footer or a comment."""
        cells = line.replace('"', "").split(self.separator)
        mostly_digits = len(re.findall(r"\d", line)) * 2 > len(line)
        return mostly_digits or any(map(is_stamp, cells[: self.columns.time + 1]))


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


def _time_type(stamps: tuple[str, ...]) -> pa.DataType | None:
    if all(re.fullmatch(_ISO_STAMP, stamp) for stamp in stamps):
        return pa.timestamp("s")
    if all(re.fullmatch(r"[1-9]\d{9,18}", stamp) for stamp in stamps):
        return pa.int64()
    # Arrow drops the offset, which only a daily bar needs: its date is the one written.
    intraday = len(set(stamps)) > 2 * len({stamp[:10] for stamp in stamps})
    zoned = all(re.fullmatch(rf"{_ISO_STAMP}(\.0+)?(Z|[-+]\d\d:\d\d)", stamp) for stamp in stamps)
    return pa.timestamp("ns", "UTC") if intraday and zoned else None


def _refuse_swallowed_rows(block: str, separator: str) -> None:
    """A cell may hold a line break, but a stray quote would take the rows after it for text."""
    quoted_since = None
    for line in block.split("\n"):
        if quoted_since is not None and _is_data(split_line(line.replace('"', ""), separator)):
            raise BarbError(f"A quote is never closed in the line {quoted(quoted_since)}.")
        if line.count('"') % 2:
            quoted_since = line if quoted_since is None else None
