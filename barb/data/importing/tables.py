"""The columns that matter in a file, as its reader found them."""

from dataclasses import dataclass

import pyarrow as pa

from barb.data.importing.columns import Columns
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
