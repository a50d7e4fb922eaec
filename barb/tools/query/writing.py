"""How a query's values are written: on a card, and for Claude."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from barb.contract.cards import Cell, Measure
from barb.expressions.kinds import Kind
from barb.market.bars import Floats
from barb.query.meanings import ColumnUnit, Meaning, clipped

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
        if self.decimals is None or (self.share and 0 < min(value, 100 - value) < 1):
            return f"{round(value, 4) if self.share else value:{sign},.12g}"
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
