"""How a query's values, listings and summary are written: on a card, and for Claude."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from barb.contract.cards import Cell, Measure, Row, Table
from barb.contract.labels import with_unit
from barb.expressions.kinds import NUMERIC, Kind
from barb.expressions.nodes import Call
from barb.market.bars import Floats
from barb.notes import counted
from barb.query.meanings import Meaning, clipped
from barb.query.pipeline import RowSet
from barb.query.statistic import Statistic
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import MAX_CARD_ROWS, MAX_TOLD, listing

MAX_CARD_CELLS = 100_000
MAX_SUMMARY_CHARACTERS = 6_000
_CELL_CHARACTERS = 60
SHORT_LIST = 12  # rows that show without being unfolded
_FINE_SHARE_ROWS = 1_000  # a share of fewer is written in whole percents


@dataclass(frozen=True)
class Style:
    """One column's label, unit, sign and precision."""

    meaning: Meaning
    gain: bool = False
    decimals: int | None = None  # None: as many as the value has
    share: bool = False

    @classmethod
    def exact(cls, meaning: Meaning, values: Floats) -> "Style":
        falls = meaning.unit in ("pts", "%") and bool((values < 0).any())
        percents = meaning.unit == "%" and bool((np.abs(values) >= 0.1).any())
        return cls(meaning, meaning.move or falls, 2 if percents else None)

    @classmethod
    def brief(cls, meaning: Meaning, values: Floats) -> "Style":
        """Three or four digits of the largest, for an estimate. A price keeps up to seven."""
        largest = float(np.abs(values[~np.isnan(values)]).max(initial=0))
        decimals = 2 - math.floor(math.log10(largest)) if largest > 1e-13 else 0
        if meaning.unit == "price":
            decimals = min(decimals + 4, max(4, decimals + 1))  # no more than `rounded` kept
        least = 1 if 0 < largest < 1_000 else 0
        return cls(meaning, cls.exact(meaning, values).gain, max(least, decimals))

    @classmethod
    def of_share(cls, meaning: Meaning, rows: int) -> "Style":
        return cls(meaning, decimals=1 if rows >= _FINE_SHARE_ROWS else 0, share=True)

    @classmethod
    def of_figure(cls, figure: Statistic, values: Floats, rows: int) -> "Style":
        node, meaning = figure.node, figure.meaning
        if isinstance(node, Call) and node.calls("round") and isinstance(node.arguments[1], int):
            return replace(cls.exact(meaning, values), decimals=max(0, node.arguments[1]))
        if figure.is_share:
            return cls.of_share(meaning, rows)
        brief = node.kind in NUMERIC and figure.is_estimate
        return cls.brief(meaning, values) if brief else cls.exact(meaning, values)

    @property
    def label(self) -> str:
        return capitalized(self.meaning.label)

    @property
    def measure(self) -> Measure:
        unit = self.meaning.sign
        return Measure(label=self.label, unit=unit, gain=self.gain, decimals=self.decimals)

    def named(self, label: str) -> "Style":
        return replace(self, meaning=replace(self.meaning, label=label))

    def number(self, value: float) -> str:
        sign = "+" if self.gain and value else ""
        # A rare or a nearly certain event must not read as never or always.
        if self.share and 0 < (rare := min(value, 100 - value)) < 1:
            return f"{round(value, -math.floor(math.log10(rare))):{sign},.12g}"
        if self.decimals is None:
            return f"{value:{sign},.12g}"
        return f"{value:{sign}z,.{self.decimals}f}"

    def write(self, value: Cell) -> str:
        if value is None or isinstance(value, bool):
            return {None: "n/a", True: "yes", False: "no"}[value]
        return value if isinstance(value, str) else with_unit(self.number(value), self.meaning.sign)

    def span(self, low: float, high: float) -> str:
        return f"{self.number(low)} to {self.write(high)}"


def share_of(part: float, whole: float) -> str:
    style = Style.of_share(Meaning(unit="%"), int(whole))
    return style.write(100 * part / whole if whole else None)


def ends_in_words(kind: Kind) -> tuple[str, str]:
    return ("latest", "earliest") if kind in (Kind.DATE, Kind.TIME) else ("highest", "lowest")


def capitalized(label: str) -> str:
    """A label that starts with a call stays as it must be typed."""
    return label if re.match(r"\w+\(", label) else label[:1].upper() + label[1:]


def told(value: Cell) -> str:
    """For Claude: every digit, and no separators, which cost tokens."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return clipped(str(value), 60)


def styles_of(rows: RowSet, names: Iterable[str]) -> dict[str, Style]:
    plain = {name: Style(Meaning(name)) for name in names}
    own = plain.keys() & rows.meanings
    return plain | {name: Style.exact(rows.meanings[name], rows.column(name).array) for name in own}


def rows_on_card(rows: RowSet, names: Iterable[str]) -> int:
    """Every row repeats the names, so a cell with a long name or text counts as several."""
    text = max(map(len, rows.scope.texts), default=0)
    cells = sum(1 + (len(name) + text) // _CELL_CHARACTERS for name in names)
    return max(1, min(MAX_CARD_ROWS, MAX_CARD_CELLS // cells))


def add_table(
    result: ToolResult, styles: Mapping[str, Style], rows: list[Row], total: int, noun: str
) -> Table:
    table = listing({name: style.measure for name, style in styles.items()}, rows, f"{noun}s")
    result.add(table)
    if len(rows) < total:
        result.notes.append(
            f"The table has the first {len(rows):,} of {total:,} {noun}s: a card holds "
            f"{MAX_CARD_ROWS:,} rows or {MAX_CARD_CELLS:,} cells. --output writes them all."
        )
    return table


def tell(result: ToolResult, lines: Sequence[str]) -> None:
    """Gives Claude the lines that fit, with room left for rows."""
    kept = _fitting(lines, MAX_SUMMARY_CHARACTERS // 2)
    if withheld := len(lines) - len(kept):
        kept.append(f"Withheld for size: {counted(withheld, 'more line')}. Ask for fewer columns.")
    result.lines += kept


def tell_rows(
    result: ToolResult, styles: Mapping[str, Style], rows: list[Row], total: int, noun: str
) -> None:
    """As many as Claude may see."""
    if not rows:
        return
    header = " | ".join(heading(name, style.meaning) for name, style in styles.items())
    body = [" | ".join(told(row[name]) for name in styles) for row in rows[:MAX_TOLD]]
    kept = _fitting([header, *body], MAX_SUMMARY_CHARACTERS - len(result.summary) - 200)
    if withheld := total - len(kept[1:]):
        kept.append(f"Withheld: {counted(withheld, noun)}. To see some, use where, sort and limit.")
    result.lines += kept


def heading(name: str, meaning: Meaning) -> str:
    return clipped(name, 60) + (f" ({meaning.sign})" if meaning.sign else "")


def _fitting(lines: Sequence[str], room: int) -> list[str]:
    ends = accumulate(len(line) + 1 for line in lines)
    return [line for line, end in zip(lines, ends, strict=True) if end <= room]
