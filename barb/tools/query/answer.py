"""How a query's values, listings and summary are written: on a card, and for Claude."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from barb.contract.cards import Block, Cell, Measure, Row, Table
from barb.expressions.kinds import Kind
from barb.market.bars import Floats
from barb.notes import Note, counted
from barb.query.meanings import ColumnUnit, Meaning, clipped
from barb.query.outcome import RowSet
from barb.tools.cards.blocks import MAX_CARD_ROWS, MAX_TOLD, table

MAX_CARD_CELLS = 100_000
MAX_SUMMARY_CHARACTERS = 6_000
_CELL_CHARACTERS = 60
SHORT_LIST = 12  # rows that show without being unfolded
_FINE_SHARE_ROWS = 1_000  # a share of fewer is written in whole percents


@dataclass(frozen=True)
class QueryAnswer:
    headline: str
    blocks: list[Block]
    summary: str
    notes: Sequence[Note | str] = field(default_factory=list)


@dataclass(frozen=True)
class Style:
    """One column's label, unit, sign and precision."""

    meaning: Meaning
    gain: bool = False
    decimals: int | None = None  # None: as many as the value has
    share: bool = False

    @classmethod
    def exact(cls, meaning: Meaning, values: Floats) -> "Style":
        falls = meaning.unit in (ColumnUnit.POINTS, ColumnUnit.PERCENT) and bool((values < 0).any())
        percents = meaning.unit is ColumnUnit.PERCENT and bool((np.abs(values) >= 0.1).any())
        return cls(meaning, meaning.move or falls, 2 if percents else None)

    @classmethod
    def brief(cls, meaning: Meaning, values: Floats) -> "Style":
        """Three or four digits of the largest, for an estimate. A price keeps up to seven."""
        largest = float(np.abs(values[~np.isnan(values)]).max(initial=0))
        decimals = 2 - math.floor(math.log10(largest)) if largest > 1e-13 else 0
        if meaning.unit is ColumnUnit.PRICE:
            decimals = min(decimals + 4, max(4, decimals + 1))  # no more than `rounded` kept
        least = 1 if 0 < largest < 1_000 else 0
        return cls(meaning, cls.exact(meaning, values).gain, max(least, decimals))

    @classmethod
    def of_share(cls, meaning: Meaning, rows: int) -> "Style":
        return cls(meaning, decimals=int(rows >= _FINE_SHARE_ROWS), share=True)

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
        return value if isinstance(value, str) else with_unit(self.number(value), self.meaning)

    def span(self, low: float, high: float) -> str:
        return f"{self.number(low)} to {self.write(high)}"


def share_of(part: float, whole: float) -> str:
    style = Style.of_share(Meaning(unit=ColumnUnit.PERCENT), int(whole))
    return style.write(100 * part / whole if whole else None)


def ends_in_words(kind: Kind) -> tuple[str, str]:
    return ("latest", "earliest") if kind in (Kind.DATE, Kind.TIME) else ("highest", "lowest")


def with_unit(text: str, meaning: Meaning) -> str:
    return text + {None: "", "%": "%"}.get(meaning.sign, f" {meaning.sign}")


def capitalized(label: str) -> str:
    """A label that starts with a call stays as it must be typed."""
    return label if re.match(r"\w+\(", label) else label[:1].upper() + label[1:]


def told(value: Cell) -> str:
    """For Claude: every digit, and no separators, which cost tokens."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return clipped(str(value), 60)


def styles_of(
    rows: RowSet, names: Iterable[str], meanings: Mapping[str, Meaning]
) -> dict[str, Style]:
    return {
        name: Style.exact(meanings[name], rows.column(name).array)
        if name in meanings
        else Style(Meaning(name))
        for name in names
    }


def rows_on_card(rows: RowSet, names: Iterable[str]) -> int:
    """Every row repeats the names, so a cell with a long name or text counts as several."""
    text = max(map(len, rows.scope.texts), default=0)
    cells = sum(1 + (len(name) + text) // _CELL_CHARACTERS for name in names)
    return max(1, min(MAX_CARD_ROWS, MAX_CARD_CELLS // cells))


def listing(styles: Mapping[str, Style], rows: list[Row], noun: str) -> Table:
    block = table(list(styles), rows, f"{noun}s")
    block.measures = {name: style.measure for name, style in styles.items()}
    return block


def cut_short(block: Table, total: int) -> list[str]:
    if len(block.rows) == total:
        return []
    return [
        f"The table has the first {len(block.rows):,} of {total:,} {block.title}: a card holds "
        f"{MAX_CARD_ROWS:,} rows or {MAX_CARD_CELLS:,} cells. --output writes them all."
    ]


def summary(lines: Sequence[str]) -> str:
    """The lines that fit, with room left for a listing."""
    kept = _fitting(lines, MAX_SUMMARY_CHARACTERS // 2)
    if withheld := len(lines) - len(kept):
        kept.append(f"Withheld for size: {counted(withheld, 'more line')}. Ask for fewer columns.")
    return "\n".join(kept)


def summary_with_listing(
    lines: Sequence[str], styles: Mapping[str, Style], rows: list[Row], total: int, noun: str
) -> str:
    """The lines, then as many of the rows as Claude may see."""
    head = summary(lines)
    if not rows:
        return head
    header = " | ".join(heading(name, style) for name, style in styles.items())
    body = [" | ".join(told(row[name]) for name in styles) for row in rows[:MAX_TOLD]]
    kept = _fitting([header, *body], MAX_SUMMARY_CHARACTERS - len(head) - 200)
    if withheld := total - len(kept[1:]):
        kept.append(f"Withheld: {counted(withheld, noun)}. To see some, use where, sort and limit.")
    return "\n".join([head, *kept])


def heading(name: str, style: Style) -> str:
    unit = style.meaning.sign
    return clipped(name, 60) + (f" ({unit})" if unit else "")


def _fitting(lines: Sequence[str], room: int) -> list[str]:
    ends = accumulate(len(line) + 1 for line in lines)
    return [line for line, end in zip(lines, ends, strict=True) if end <= room]
