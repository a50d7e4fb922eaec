"""The cells of the columns that Barb uses in a file, and how they are read from Parquet."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from barb.data.importing.columns import Columns, find_columns
from barb.data.importing.options import DecimalMark
from barb.errors import BarbError
from barb.market.bars import Ints

MAX_ROWS = 40_000_000
HEAD_LINES = 200  # a table must start within these, and its columns are named from them


@dataclass(frozen=True)
class RawTable:
    header: list[str] | None
    columns: Columns
    cells: dict[int, pa.ChunkedArray]  # by column, for those in use
    lines: Ints  # where in the file each row is
    separator: str = ""  # none in Parquet
    decimal: DecimalMark | None = None  # where reading the cells has already settled it
    misshapen: tuple[tuple[int, str], ...] = ()  # lines that don't have the table's columns

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]:,}"

    def heading(self, column: int) -> str:
        return self.header[column] if self.header else ""


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BarbError(
            f"It has more than {MAX_ROWS:,} rows, the limit for one file. "
            "Split it, and import the parts."
        )


def read_parquet(content: BinaryIO, symbol: str) -> RawTable:
    file = pq.ParquetFile(pa.BufferReader(content.read()))
    check_rows(file.metadata.num_rows)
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
    return RawTable(header, columns, cells, np.arange(1, len(table) + 1))


def _as_text(column: pa.Array) -> list[str]:
    try:
        return [cell or "" for cell in column.cast(pa.string()).to_pylist()]
    except pa.ArrowException:  # lists and the like, which hold nothing of ours
        return [""] * len(column)


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = (pa.types.is_timestamp, pa.types.is_integer, pa.types.is_floating)
    return column if any(test(column.type) for test in kept) else column.cast(pa.string())
