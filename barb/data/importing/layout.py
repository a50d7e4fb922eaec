"""Finds the table among the first lines of a text file: its separator, header and columns."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from barb.data.import_log import quoted
from barb.data.importing.columns import (
    Columns,
    as_symbol,
    find_columns,
    is_header,
    named_prices,
    plain_name,
)
from barb.data.importing.numbers import is_number, refuse_fractions
from barb.data.importing.stamps import is_serial_day, is_stamp
from barb.errors import BarbError
from barb.market.bars import PRICES

MAX_COLUMNS = 1_000

_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    header_lines: int  # up to and including the header
    columns: Columns
    sample: list[list[str]]  # the first rows of data


def find_layout(lines: list[str], symbol: str) -> Layout:
    separator = max(_SEPARATORS, key=lambda mark: _count_data(lines, mark))
    rows = [split_line(line, separator) for line in lines]
    holds_data = [is_data(row) for row in rows]
    if not any(holds_data):
        refuse_fractions([cell for line in lines for cell in re.split(r'[,;\t"]', line[:1000])])
        raise _no_table(lines)
    above = rows[: holds_data.index(True)]
    sample = [row for row, data in zip(rows, holds_data, strict=True) if data]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    headed = next((n for n in reversed(range(len(above))) if is_header(above[n])), None)
    header = None
    if headed is not None:
        header = _aligned(above[headed], sample[0])
        width = max(width, _filled_width(header))
        header = _for_symbol(fitted(header, width), above, symbol)
    if width > MAX_COLUMNS:
        raise BarbError(f"It has more than {MAX_COLUMNS:,} columns, the limit for one file.")
    sample = [fitted(row, width) for row in sample]
    columns = find_columns(header, sample, symbol)
    return Layout(separator, width, header, 0 if headed is None else headed + 1, columns, sample)


def split_line(line: str, separator: str) -> list[str]:
    line = line[:100_000].strip(" " if separator == " " else "")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def is_data(row: list[str]) -> bool:
    """Whether a row has a date and at least four numbers besides."""
    row = row[:60]
    stamp = next((cell for cell in row if is_stamp(cell) or is_serial_day(cell)), None)
    return stamp is not None and sum(map(is_number, row)) - is_number(stamp) >= 4


def fitted(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _count_data(lines: list[str], separator: str) -> int:
    some = lines[:: len(lines) // 30 + 1] + lines[-3:]
    return sum(is_data(split_line(line, separator)) for line in some)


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
    ours = [as_symbol(cell) == symbol for cell in fitted(tickers, len(header))]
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
