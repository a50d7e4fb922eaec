"""A table's rows as the screen needs them: written exactly, sorted and filtered."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from barb.contract.cards import BaseBlock, Measure
from barb.contract.labels import column_name, measure_of
from barb_tui.blocks.formats import NULL, NumberFormat, as_number, cell_text, one_line, widest

MAX_COLUMNS = 200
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


def _amount(value: object) -> float | None:
    """A number, also one that came already written, like `+1,847.0` or `47.3%`."""
    if isinstance(value, str) and _FIGURE.fullmatch(value):
        return float(re.sub("[$,%]", "", value))
    return as_number(value)


@dataclass(frozen=True)
class SheetColumn:
    key: str
    measure: Measure
    name: str
    width: int
    numeric: bool
    write: NumberFormat

    @classmethod
    def of(cls, key: str, measure: Measure, rows: Sequence[RawRow]) -> Self:
        numbers, others = set(), set()
        for row in rows:
            value = row.get(key)
            if (number := as_number(value)) is not None:
                numbers.add(number)
            elif value is not None:
                others.add(value if isinstance(value, str) else cell_text(value))
        write, name = NumberFormat.of(measure, numbers), one_line(column_name(measure))
        text_width = min(WIDEST_TEXT, widest([name, NULL, *map(cell_text, others)]))
        figures = sum(bool(_FIGURE.fullmatch(text)) for text in others)
        numeric = len(numbers) + figures > len(others) - figures
        return cls(key, measure, name, max(text_width, write.width(numbers)), numeric, write)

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
    def __init__(
        self, columns: Sequence[str], rows: Sequence[RawRow], block: BaseBlock | None = None
    ) -> None:
        self.rows = rows
        self.columns = [
            SheetColumn.of(key, measure_of(block or BaseBlock(), key), rows)
            for key in columns[:MAX_COLUMNS]
        ]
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
            term = term.replace(",", "").replace("_", " ")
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
            typed = operand.replace("_", " ")
            return [row for row in known if compare(_searched(column, row)[: len(typed)], typed)]
        try:
            limit = float(re.sub("[$,%]", "", operand))
        except ValueError:
            raise FilterError(f"{column.name} holds numbers, and '{operand}' is not one.") from None
        amounts = ((row, _amount(row.get(column.key))) for row in rows)
        return [row for row, amount in amounts if amount is not None and compare(amount, limit)]
