"""A table's rows as the screen needs them: written exactly, sorted and filtered."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from barb_tui.blocks.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    is_gain_or_loss,
    one_line,
    widest,
)

MAX_COLUMNS = 200
WIDEST_TEXT = 80

RawRow = dict[str, Any]

_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::00)?(?:Z|[+-]\d\d:\d\d)?")
_FIGURE = re.compile(r"[+-]?\$?(\d[\d,]*(\.\d+)?|inf)%?")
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


def _text(value: object) -> str:
    """A time is shown on the exchange's clock, without its offset."""
    stamp = _STAMP.fullmatch(value) if isinstance(value, str) else None
    return f"{stamp[1]} {stamp[2]}" if stamp else cell_text(value)


def _amount(value: object) -> float | None:
    """A number, also one that came already written, like `+1,847.0` or `47.3%`."""
    if isinstance(value, str) and _FIGURE.fullmatch(value):
        return float(re.sub("[$,%]", "", value))
    return as_number(value)


@dataclass(frozen=True)
class Column:
    key: str
    name: str
    width: int
    numeric: bool
    write: NumberFormat

    @classmethod
    def measure(cls, key: str, rows: Sequence[RawRow]) -> Self:
        numbers, others = set(), set()
        for row in rows:
            value = row.get(key)
            if (number := as_number(value)) is not None:
                numbers.add(number)
            elif value is not None:
                others.add(value if isinstance(value, str) else cell_text(value))
        write = NumberFormat.exact(numbers, signed=is_gain_or_loss(key))
        name = one_line(key)
        text_width = min(WIDEST_TEXT, widest([name, NULL, *map(_text, others)]))
        figures = sum(bool(_FIGURE.fullmatch(text)) for text in others)
        numeric = len(numbers) + figures > len(others) - figures
        return cls(key, name, max(text_width, write.width(numbers)), numeric, write)

    def text(self, row: RawRow) -> str:
        value = row.get(self.key)
        number = as_number(value)
        return _text(value) if number is None else self.write(number)


class Sheet:
    def __init__(self, columns: Sequence[str], rows: Sequence[RawRow]) -> None:
        self.rows = rows
        self.columns = [Column.measure(key, rows) for key in columns[:MAX_COLUMNS]]

    def arrange(self, wanted: str, by: Column | None, descending: bool) -> list[RawRow]:
        """The rows that pass the filter `wanted`, in order. Empty cells always come last."""
        rows = list(self.rows)
        for term in re.sub(rf"\s*{_COMPARISON.pattern}\s*", r"\1", wanted.casefold()).split():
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
            term = term.replace(",", "")
            return [
                row
                for row in rows
                if any(term in c.text(row).replace(",", "").casefold() for c in columns)
            ]
        compare, operand = _OPERATORS[comparison[0]], comparison[1]
        column = next(
            (c for c in self.columns if c.name.casefold().replace(" ", "_") == name), None
        )
        if column is None:
            raise FilterError(f"There is no column '{name}'.")
        if not operand:
            return rows
        if not column.numeric:
            # Only as much of the cell as was typed counts, so that `date = 2024-03` is a month.
            known = (row for row in rows if row.get(column.key) is not None)
            return [r for r in known if compare(column.text(r).casefold()[: len(operand)], operand)]
        try:
            limit = float(operand.replace(",", "").removesuffix("%"))
        except ValueError:
            raise FilterError(f"{column.name} holds numbers, and '{operand}' is not one.") from None
        amounts = ((row, _amount(row.get(column.key))) for row in rows)
        return [row for row, amount in amounts if amount is not None and compare(amount, limit)]
