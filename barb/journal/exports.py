"""An export's table: its layout, and the text of each row under the layout's roles."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from barb.data.import_log import quoted
from barb.data.importing.columns import named_prices, plain_name
from barb.data.importing.files import decoded
from barb.data.importing.numbers import parse_numbers
from barb.data.importing.options import DecimalMark
from barb.data.importing.trade_layouts import (
    STATEMENT,
    ZONE_IN_HEADING,
    Layout,
    Places,
    find_layout,
)
from barb.errors import BarbError
from barb.market.bars import Flags

MAX_ROWS = 1_000_000
_HEAD = 200  # lines, among which a header stands
_TOTAL_OR_COMMENT = re.compile(r"(?i)totals?\b|#(?!#+$|N/A$|\S+[!?]$)")  # but not #DIV/0!


@dataclass(frozen=True)
class Export:
    layout: Layout
    cells: pd.DataFrame  # by line number; a column for each role, and `fee 0`, `fee 1` and so on
    separator: str
    zone: str | None  # as a heading or the layout has it

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def text(self, role: str) -> pd.Series:
        return self.cells[role] if role in self else pd.Series("", self.cells.index, dtype="str")

    def numbers(self, role: str, mark: DecimalMark) -> pd.Series:
        """NaN where a cell is empty."""
        values, unreadable = parse_numbers(as_column(self.text(role)), mark)
        self.refuse(unreadable, role, "is not a number")
        return pd.Series(values, self.cells.index)

    def refuse(self, rows: Flags | pd.Series, role: str, problem: str) -> None:
        name = "P&L" if role == "pnl" else role.rstrip(" 0123456789").replace("_", " ")
        refuse(self.text(role), rows, name, problem)


def as_column(cells: pd.Series) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(cells, "str")])


def refuse(cells: pd.Series, rows: Flags | pd.Series, name: str, problem: str) -> None:
    """No row is skipped: without one fill, every later trade would be wrong."""
    for line, cell in cells[np.asarray(rows)].items():
        raise BarbError(f"Line {line:,}: the {name} {quoted(cell)} {problem}.")


def read_export(content: bytes) -> Export:
    text = decoded(content)
    if not text.strip():
        raise BarbError("It is empty.")
    searched = None if "Trades" in text else _HEAD  # a statement's trades may be far down
    try:
        for separator in ",;\t|":
            if any(map(_header, islice(_rows(text, separator), searched))):
                return _table(text, separator)
    except csv.Error as error:
        raise BarbError(f"It is damaged or not a table: {error}.") from None
    head = [re.split(r"[,;\t|]", line[:1000]) for line in text[:20_000].splitlines()]
    if any(len(named_prices(list(map(plain_name, line)))) == 4 for line in head):
        raise BarbError("These are price bars, not trades. Bring them in with `barb data import`.")
    raise BarbError(
        "Its headings match no export that Barb knows. A plain CSV of fills needs the headings "
        "time, symbol, side, quantity and price. For price bars, use `barb data import`."
    )


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _header(row: list[str]) -> tuple[Layout, Places] | None:
    return None if len(row) < 4 or re.search(r"\d[.,:]\d", " ".join(row)) else find_layout(row)


def _table(text: str, separator: str) -> Export:
    """A file may have several sections, each with its own header."""
    layout, zone, width = None, None, 0
    sections: list[tuple[dict[str, int], dict[int, list[str]]]] = []
    for line, written in enumerate(_rows(text, separator), 1):
        row = [normalize("NFKC", cell) for cell in written]  # a full-width label is that label
        if line > MAX_ROWS:
            raise BarbError(f"It has more than {MAX_ROWS:,} lines, the limit for one file.")
        if (found := _header(row)) and (layout is None or found[0] is layout):
            layout, places = found
            fees = {f"fee {n}": place for n, place in enumerate(places.pop("fee", []))}
            columns = {role: each[0] for role, each in places.items()} | fees
            sections.append((columns, {}))
            stated = ZONE_IN_HEADING.search(row[columns.get("time", 0)].strip())
            zone, width = stated[1] if stated else layout.zone, len(row)
        elif found and layout is not STATEMENT:
            raise BarbError(f"Line {line:,} starts another kind of export. Give it its own file.")
        elif layout and _is_record(row, layout):
            columns, rows = sections[-1]
            if len(row) <= max(columns[role] for role in layout.needs) or any(row[width:]):
                raise BarbError(f"Line {line:,} has {len(row)} cells, and its header {width}.")
            if "\n" in row[-1] and row[-1].count(separator) >= len(layout.needs):
                raise BarbError(f"A quote is never closed in line {line:,}.")
            rows[line] = row + [""] * (width - len(row))
    assert layout
    frames = [
        pd.DataFrame({r: [row[n] for row in rows.values()] for r, n in columns.items()}, list(rows))
        for columns, rows in sections
        if rows
    ]
    if not frames:
        raise BarbError("It has a header, but no rows.")
    cells = pd.concat(frames).fillna("").apply(lambda column: column.str.strip())
    return Export(layout, cells, separator, zone)


def _is_record(row: list[str], layout: Layout) -> bool:
    """Not a title, a total or another part of a statement."""
    if layout is STATEMENT:
        return [plain_name(cell) for cell in row[:2]] == ["trades", "data"]
    filled = list(filter(None, row))
    has_figures = bool(re.search(r"\d", "".join(filled)))
    return len(filled) > 2 and has_figures and not _TOTAL_OR_COMMENT.match(filled[0])
