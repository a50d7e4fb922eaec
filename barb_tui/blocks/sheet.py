"""A table's rows as the screen needs them: written exactly, sorted and filtered."""

import operator
import re
from collections.abc import Callable
from typing import Any

from pydantic import SkipValidation, field_validator

from barb.contract.cards import Row, Table
from barb.contract.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    counted,
    one_line,
    widest,
)
from barb.contract.labels import (
    column_name,
    is_thin,
    leading_first,
    measure_of,
    readable,
    table_heading,
)

MAX_COLUMNS = 200
MOST_UNFOLDED_ROWS = 12
MOST_ASKED_FOR_ROWS = 40  # of a table that asks to be unfolded
WIDEST_TEXT = 80
MOST_ZEROS = 2  # a number with more decimals than this shows none of its trailing zeros

RawRow = dict[str, Any]

_FIGURE = re.compile(r"[+-]?\$?(\d[\d,]*(\.\d+)?|inf)%?")
_PADDING = re.compile(r"\.0+$|(?<=[1-9])0+$")
_COMPARISON = re.compile(r"(<=|>=|!=|==|=|<|>)")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


class FilterError(ValueError):
    """A filter that can't be applied, worded for the user."""


class LazyTable(Table):
    """A table whose cells are checked as they are shown, since there may be millions."""

    rows: SkipValidation[list[Row]]

    @field_validator("rows")
    @classmethod
    def _objects(cls, rows: Any) -> Any:
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError("must be a list of objects")
        return rows

    @property
    def heading(self) -> str:
        return one_line(table_heading(self))

    @property
    def is_short(self) -> bool:
        return len(self.rows) <= (MOST_ASKED_FOR_ROWS if self.unfolded else MOST_UNFOLDED_ROWS)

    @property
    def has_thin_rows(self) -> bool:
        return self.thin_key is not None and any(is_thin(self, row) for row in self.rows)

    @property
    def caption(self) -> str:
        """`95 trades`, `12 rows`, or `By year · 3 rows`."""
        title = one_line(self.title or "") or "rows"
        if self.heading or not title.endswith("s"):
            return f"{title} · {counted(len(self.rows), 'rows')}"
        return counted(len(self.rows), title)


def _amount(value: object) -> float | None:
    """A number, also one that came already written, like `+1,847.0` or `47.3%`."""
    if isinstance(value, str) and _FIGURE.fullmatch(value):
        return float(re.sub("[$,%]", "", value))
    return as_number(value)


class SheetColumn:
    def __init__(self, table: Table, key: str) -> None:
        self.key, self.measure = key, measure_of(table, key)
        self.name = one_line(column_name(self.measure))
        numbers, others = set(), set()
        for row in table.rows:
            value = row.get(key)
            if (number := as_number(value)) is not None:
                numbers.add(number)
            elif value is not None:
                others.add(value if isinstance(value, str) else cell_text(value))
        self.write = NumberFormat.of(self.measure, numbers)
        text_width = min(WIDEST_TEXT, widest([self.name, NULL, *map(cell_text, others)]))
        self.width = max(text_width, self.write.width(numbers))
        figures = sum(bool(_FIGURE.fullmatch(text)) for text in others)
        self.numeric = len(numbers) + figures > len(others) - figures

    def text(self, row: RawRow) -> str:
        value = row.get(self.key)
        number = as_number(value)
        if number is None:
            return cell_text(value)
        text = self.write(number)
        if self.measure.decimals is None and self.write.decimals > MOST_ZEROS and "e" not in text:
            return _PADDING.sub(lambda zeros: " " * len(zeros[0]), text)
        return text


def _searched(column: SheetColumn, row: RawRow) -> str:
    return column.text(row).casefold().replace("_", " ")


class Sheet:
    def __init__(self, table: Table) -> None:
        self.rows: list[RawRow] = table.rows
        self.columns = [SheetColumn(table, key) for key in leading_first(table)[:MAX_COLUMNS]]
        # A filter may name a column by its key or as its heading does.
        self._named = {
            one_line(name).casefold().replace(" ", "_"): column
            for column in reversed(self.columns)
            for name in (column.measure.label, column.name, column.key)
        }

    def _terms(self, wanted: str) -> list[str]:
        wanted = re.sub(rf"\s*{_COMPARISON.pattern}\s*", r"\1", " ".join(wanted.casefold().split()))
        for name in sorted(self._named, key=len, reverse=True):
            spaced = rf"(?<!\S){re.escape(name.replace('_', ' '))}(?={_COMPARISON.pattern})"
            wanted = re.sub(spaced, lambda found: found[0].replace(" ", "_"), wanted)
        return wanted.split()

    def arrange(self, wanted: str, by: SheetColumn | None, descending: bool) -> list[RawRow]:
        """The rows that pass the filter `wanted`, in order. Empty cells always come last."""
        rows = list(self.rows)
        for term in self._terms(wanted):
            rows = self._matching(term, rows)
        if by is None:
            return rows

        def rank(row: RawRow) -> tuple[bool, float, str]:
            amount = _amount(row[by.key])
            return amount is None, amount or 0, by.text(row).casefold() if amount is None else ""

        filled = [row for row in rows if row.get(by.key) is not None]
        empty = [row for row in rows if row.get(by.key) is None]
        return sorted(filled, key=rank, reverse=descending) + empty

    def _matching(self, term: str, rows: list[RawRow]) -> list[RawRow]:
        name, *comparison = _COMPARISON.split(term, maxsplit=1)
        if not comparison:
            # Writing numbers is the slow part, and only a term that looks like one can match them.
            numeric = not term.strip("0123456789.,+-")
            columns = [column for column in self.columns if numeric or not column.numeric]
            term = readable(term).replace(",", "").replace("_", " ")
            return [
                row
                for row in rows
                if any(term in _searched(c, row).replace(",", "") for c in columns)
            ]
        compare, operand = _OPERATORS[comparison[0]], comparison[1]
        column = self._named.get(name)
        if column is None:
            raise FilterError(f"There is no column '{name}'.")
        if not operand:
            return rows
        if not column.numeric:
            # Only as much of the cell as was typed counts, so that `date = 2024-03` is a month.
            known = (row for row in rows if row.get(column.key) is not None)
            typed = readable(operand).replace("_", " ")
            return [row for row in known if compare(_searched(column, row)[: len(typed)], typed)]
        try:
            limit = float(re.sub("[$,%]", "", operand))
        except ValueError:
            raise FilterError(f"{column.name} holds numbers, and '{operand}' is not one.") from None
        amounts = ((row, _amount(row.get(column.key))) for row in rows)
        return [row for row, amount in amounts if amount is not None and compare(amount, limit)]
