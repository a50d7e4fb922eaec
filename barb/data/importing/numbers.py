"""Numbers as vendors and spreadsheets write them: `1,234.5`, `1.234,5`, `$12`, `329.35K`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from barb.data.import_log import quoted
from barb.data.importing.options import DecimalMark
from barb.errors import BarbError
from barb.market.bars import Flags, Floats, Ints

_BLANKS = {"", "-", "--", "—", "–", ".", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n/d"}
_DECORATION = re.compile(r"^['=]|(?:US|R)?[$€£¥₽₹₩\"]|\b(?:USD|EUR|GBP)\b")
_MULTIPLES = {"": 0, "K": 3, "M": 6, "B": 9}


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{2,3}})*[{group}\s'’]\d{{3}}|\d*"
    return re.compile(
        rf"([-+]?)\s*(?=[{decimal}]?\d)({whole})(?:[{decimal}](\d*))?"
        r"(?:[eE]([-+]?\d{1,3}))?\s*([KMBkmb]?)"
    )


_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": _pattern(".", ","),
    "comma": _pattern(",", "."),
}


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    return any(parse_number(text, mark) is not None for mark in _PATTERNS)


def parse_number(text: str, mark: DecimalMark) -> float | None:
    text = _DECORATION.sub("", normalize("NFKC", text).strip()).replace("−", "-").strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    match = _PATTERNS[mark].fullmatch(text) if len(text) < 60 else None
    if not match:
        return None
    sign, whole, fraction, exponent, multiple = match.groups("")
    power = int(exponent or 0) + _MULTIPLES[multiple.upper()]
    digits = whole if whole.isdigit() else "".join(filter(str.isdigit, whole))
    return float(f"{sign}{digits or 0}.{fraction}e{power}")


def refuse_fractions(cells: list[str]) -> None:
    """Bonds are quoted in 32nds and grains in eighths, and `110'165` is not 110,165."""
    marked = [cell for cell in cells if re.search(r"\d['’^]\d", cell)]
    if marked and all(re.fullmatch(r"\s*\d+['’^](\d|[0-3]\d[\d+]?)\s*", cell) for cell in marked):
        raise BarbError(
            f"Its prices are in fractions, like {quoted(marked[0])}. Export them as decimals."
        )


def find_decimal_mark(prices: list[str], volumes: list[str], separator: str) -> DecimalMark:
    """The mark under which these cells make sense. `1,234` alone could be either."""
    refuse_fractions(prices)
    point, comma = _only_as("point", prices), _only_as("comma", prices)
    if point == comma:
        point, comma = _only_as("point", volumes), _only_as("comma", volumes)
    if point != comma:
        return "point" if point > comma else "comma"
    usual: DecimalMark = "comma" if separator == ";" else "point"
    unusual_mark = "." if usual == "comma" else ","
    doubtful = next((cell for cell in prices if unusual_mark in cell and is_number(cell)), None)
    if doubtful is not None:
        raise BarbError(
            f"Can't tell whether the mark in {quoted(doubtful)} sets off decimals or thousands. "
            "Pass --decimal point or --decimal comma to name the decimal mark."
        )
    return usual


def parse_numbers(column: pa.ChunkedArray, mark: DecimalMark) -> tuple[Floats, Flags]:
    """The values, NaN where there is none, and which cells held something other than a number."""
    values = _cast(column, mark)
    if values is not None:
        unreadable = np.isinf(values)
    else:
        texts, codes = distinct(column)
        values = np.array([parse_number(text, mark) for text in texts], dtype=np.float64)
        blank = np.array([is_blank(text) for text in texts])
        values, unreadable = values[codes], (~np.isfinite(values) & ~blank)[codes]
    return (np.where(unreadable, np.nan, values) if unreadable.any() else values), unreadable


def distinct(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The different texts of a column in order of appearance, and which one each row holds."""
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string()).fill_null("").dictionary_encode()
    encoded = column.combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def spread_sample(column: pa.ChunkedArray, size: int = 500) -> list[str]:
    """Filled cells from all over a column, as text."""
    cells = (column[row] for row in range(0, len(column), max(1, len(column) // size)))
    return list(filter(None, ((cell.cast(pa.string()).as_py() or "").strip() for cell in cells)))


def _cast(column: pa.ChunkedArray, mark: DecimalMark) -> Floats | None:
    """The quick way, for a column that holds only plain numbers."""
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string())  # 1.1 must not become 1.10000002
    elif mark == "comma" and pa.types.is_string(column.type):
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        parts = [part.cast(pa.float64(), safe=False) for part in column.chunks]
        return np.concatenate([part.to_numpy(zero_copy_only=False) for part in parts])
    return None


def _only_as(mark: DecimalMark, cells: Iterable[str]) -> int:
    other: DecimalMark = "comma" if mark == "point" else "point"
    return sum(
        parse_number(cell, mark) is not None and parse_number(cell, other) is None for cell in cells
    )
