"""Finds the table in a text or Parquet file, and reads the columns that matter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from barb.errors import BarbError
from barb.market.bars import Ints
from barb.market.importing.columns import Columns, find_columns, is_header, plain_name
from barb.market.importing.numbers import is_blank, is_number
from barb.market.importing.stamps import is_serial_day, is_stamp
from barb.market.remarks import quoted

MAX_ROWS = 40_000_000
MAX_COLUMNS = 1_000
HEAD_LINES = 200  # the table must start within these

_SEPARATORS = ",;\t| "
# Digits say little about an encoding, so the choice is kept to those that exports come in.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "gb18030"]


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    columns: Columns
    cells: dict[int, pa.ChunkedArray]  # by column, for those in use
    lines: Ints  # where in the file each row is
    separator: str = ""  # none in Parquet
    misshapen: tuple[tuple[int, str], ...] = ()  # lines that don't have the table's columns

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]:,}"

    def heading(self, column: int) -> str:
        return self.header[column] if self.header else ""


def read_table(content: bytes, symbol: str, progress: Callable[[float], None]) -> Table:
    try:
        if content.startswith(b"PAR1"):
            return _read_parquet(content, symbol)
        text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
        if text is None:
            raise BarbError("It is neither text nor Parquet.")
        content = text.output()
        del text
        return _read_text(content, symbol, progress)
    except (pa.ArrowException, OSError, csv.Error, UnicodeError) as error:
        raise BarbError(f"It is damaged or not a table: {quoted(error)}.") from None


def _read_parquet(content: bytes, symbol: str) -> Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    _check_rows(file.metadata.num_rows)
    head = next(file.iter_batches(HEAD_LINES), None)
    if not head:
        raise BarbError("It holds no rows.")
    names = head.schema.names
    rows = zip(*(_as_text(column) for column in head.columns), strict=True)
    # pandas writes the two-level headings of yfinance as "('Close', 'ES=F')".
    header = [re.sub(r"[(',)]", "", name) if name.startswith("(") else name for name in names]
    columns = find_columns(header, [list(row) for row in rows], symbol)
    table = file.read([names[column] for column in columns.used])
    cells = {column: _plain_type(table[names[column]]) for column in columns.used}
    return Table(header, columns, cells, np.arange(1, len(table) + 1))


def _as_text(column: pa.Array) -> list[str]:
    try:
        return [cell or "" for cell in column.cast(pa.string()).to_pylist()]
    except pa.ArrowException:  # lists and the like, which hold nothing of ours
        return [""] * len(column)


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = (pa.types.is_timestamp, pa.types.is_integer, pa.types.is_floating)
    return column if any(test(column.type) for test in kept) else column.cast(pa.string())


def _read_text(content: bytes, symbol: str, progress: Callable[[float], None]) -> Table:
    head = _head(content)
    separator = max(_SEPARATORS, key=lambda mark: sum(map(_is_data, _split(head[:80], mark))))
    rows = _split(head, separator)
    first = next((number for number, row in enumerate(rows) if _is_data(row)), None)
    above = rows[:first]
    headed = next((n for n in reversed(range(len(above))) if is_header(above[n])), None)
    if first is None:
        raise _no_table(head)
    sample = [row for row in rows[first:] if _is_data(row)]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    header = None if headed is None else _header(above, headed, width, symbol)
    width = max(width, len(header or ()))
    if width > MAX_COLUMNS:
        raise BarbError(f"It has more than {MAX_COLUMNS:,} columns, the limit for one file.")
    columns = find_columns(header, [_fitted(row, width) for row in sample], symbol)
    if separator == " ":
        content = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)|(?<= ) +", b"", content)
    skipped = first if headed is None else headed + 1
    body = _Body(separator, width, columns.used, skipped)
    cells, lines = body.read(content, progress)
    return Table(header, columns, cells, lines, separator, tuple(body.misshapen))


def _head(content: bytes) -> list[str]:
    text = io.StringIO(content[: 1024**2].decode(errors="ignore"), newline=None)
    return [line.rstrip("\n") for line in islice(text, HEAD_LINES)]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    return [
        next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
        for line in lines
    ]


def _is_data(row: list[str]) -> bool:
    row = row[:40]
    stamps = [cell for cell in row if is_stamp(cell) or is_serial_day(cell)]
    return bool(stamps) and sum(map(is_number, row)) - is_number(stamps[0]) >= 4


def _no_table(head: list[str]) -> BarbError:
    lines = [line for line in head if line.strip()]
    if not lines:
        return BarbError("It is empty.")
    if lines[0].lstrip().startswith(("<!", "<html", "<?xml", "{", "[")):
        return BarbError("It is a web page, XML or JSON. Barb reads CSV and Parquet.")
    example = next((line for line in lines if re.search(r"\d{4}", line)), lines[0])
    return BarbError(
        f"Found no rows with a date and four prices (open, high, low, close) in {quoted(example)}"
        " or near it."
    )


def _header(above: list[list[str]], headed: int, width: int, symbol: str) -> list[str]:
    header = list(above[headed])
    while header and not header[-1].strip():
        header.pop()
    header = _fitted(header, max(width, len(header)))
    # yfinance names the tickers in a row of their own.
    for row in above:
        tickers = [cell.strip() for cell in row[1:] if cell.strip()]
        if len(set(tickers)) > 1 and plain_name(row[0]) in ("ticker", "symbols"):
            ours = [cell.upper().partition("=")[0] == symbol for cell in _fitted(row, len(header))]
            if not any(ours):
                names = ", ".join(dict.fromkeys(tickers))
                raise BarbError(f"It has prices for {quoted(names)}. Pass one as --symbol.")
            return [heading if mine else "" for heading, mine in zip(header, ours, strict=True)]
    return header


def _fitted(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BarbError(
            f"It has more than {MAX_ROWS:,} rows, the limit for one file. "
            "Split it, and import the parts."
        )


class _Body:
    """Reads the lines below the header. Arrow takes the regular ones, and hands over the rest."""

    def __init__(self, separator: str, width: int, used: list[int], skipped: int) -> None:
        self._separator, self._width, self._used, self._skipped = separator, width, used, skipped
        self._odd: dict[int, str] = {}
        self.misshapen: list[tuple[int, str]] = []

    def read(
        self, content: bytes, progress: Callable[[float], None]
    ) -> tuple[dict[int, pa.ChunkedArray], Ints]:
        names = [str(column) for column in range(self._width)]
        wanted = [names[column] for column in self._used]
        start = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n)){%d}" % self._skipped, content)
        body = pa.py_buffer(content)[start.end() if start else 0 :]
        block = 4 * 1024**2
        reader = pa.csv.open_csv(
            pa.BufferReader(body),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            pa.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=b'"' in content,
                ignore_empty_lines=False,
                invalid_row_handler=self._set_aside,
            ),
            pa.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        batches, count = [], 0
        for batch in reader:
            batches.append(batch)
            count += len(batch)
            _check_rows(count + len(self._odd))
            progress(min(1, len(batches) * block / len(body)))
        table = pa.Table.from_batches(batches, reader.schema)
        numbers = np.delete(np.arange(count + len(self._odd)), [n - 1 for n in self._odd]) + 1
        table, numbers = self._with_odd_rows(table, numbers, content.endswith((b"\n", b"\r")))
        return dict(zip(self._used, table.columns, strict=True)), numbers + self._skipped

    def _set_aside(self, row: pa.csv.InvalidRow) -> str:
        self._odd[row.number] = row.text
        return "skip"

    def _with_odd_rows(self, table: pa.Table, numbers: Ints, ended: bool) -> tuple[pa.Table, Ints]:
        """Take back the rows that only lack, or only add, empty cells at their end."""
        last = len(numbers) + len(self._odd)
        mended = {}
        for number, text in self._odd.items():
            if text.count("\n") > 1 and '"' in text:
                raise BarbError(f"A quote on line {number + self._skipped:,} is never closed.")
            row = _split([" ".join(text.splitlines())], self._separator)[0]
            cut_off = number == last and not ended and len(row) < self._width
            if _is_data(row) and all(map(is_blank, row[self._width :])) and not cut_off:
                mended[number] = [
                    _fitted(row, self._width)[column] or None for column in self._used
                ]
            elif re.search(r"\w", text):
                self.misshapen.append((number + self._skipped, text))
        if not mended:
            return table, numbers
        extra = pa.table(list(zip(*mended.values(), strict=True)), schema=table.schema)
        numbers = np.concatenate([numbers, list(mended)])
        order = numbers.argsort(kind="stable")
        return pa.concat_tables([table, extra]).take(order), numbers[order]
