"""How text and numbers from a card are written, in the app and in the shell."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from rich.cells import cell_len, set_cell_size

from barb.contract.cards import Measure
from barb.contract.labels import is_currency_sign, is_sign, readable, with_unit
from barb.contract.text import printable

MAX_TEXT = 1_000  # characters shown of one title, label, cell or note
MAX_DECIMALS = 10
LARGEST_PLAIN = 1e15  # past this a float has no exact units, so it is written with an exponent
NULL = "–"


def one_line(value: object) -> str:
    """Printable text on one line, without joiners, whose width terminals disagree on."""
    return " ".join(printable(str(value)[:MAX_TEXT]).replace("\u200d", "").split())


def clip(text: str, width: int) -> str:
    """`text` within `width` cells. A number is never cut in two: it goes as a whole."""
    if cell_len(text) <= width:
        return text
    if width < 1:
        return ""
    kept = set_cell_size(text, width - 1).rstrip()
    if re.match(r"([.,]|e[+-])?\d", text[len(kept) :]):
        kept = kept.rstrip("0123456789.,+-")
    return f"{kept}…"


def pad(text: str, width: int, *, right: bool = False) -> str:
    text = clip(text, width)
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)


def counted(count: int, noun: str) -> str:
    """`1 trade`, `1,200 trades`, from the plural."""
    return f"{count:,} {noun.removesuffix('s') if count == 1 else noun}"


def in_a_sentence(label: str) -> str:
    """`Weekday` loses its capital, and `ATR` keeps its own."""
    return label[0].lower() + label[1:] if label[1:2].islower() else label


def as_number(value: object) -> float | None:
    """The value if it is a finite number."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None


def _decimals_of(values: Iterable[float]) -> int:
    """The fewest decimals that lose nothing but floating-point noise."""
    decimals = 0
    for value in values:
        while decimals < MAX_DECIMALS and abs(round(value, decimals) - value) > abs(value) * 1e-13:
            decimals += 1
    return decimals


@dataclass(frozen=True)
class NumberFormat:
    """One way of writing a set of numbers, so that their decimal points line up."""

    decimals: int = 0
    signed: bool = False
    grouped: bool = True
    unit: str = ""

    @classmethod
    def exact(cls, values: Iterable[float], *, signed: bool = False) -> Self:
        distinct = set(values)
        decimals = _decimals_of(distinct)
        years = not (signed or decimals) and all(1900 <= value <= 2100 for value in distinct)
        return cls(decimals, signed, grouped=not years)

    @classmethod
    def brief(cls, values: Iterable[float], *, signed: bool = False) -> Self:
        """For labels on a picture: three digits of the largest value, and at least one decimal."""
        distinct = set(values)
        largest = max(map(abs, distinct), default=0) or 1
        wanted = max(1, 2 - math.floor(math.log10(largest)))
        return cls(min(wanted, _decimals_of(distinct)), signed)

    @classmethod
    def of(cls, measure: Measure | None, values: Iterable[float]) -> Self:
        """The measure's format, with exact decimals where it names none."""
        write = cls.exact(values, signed=bool(measure and measure.gain))
        if measure is None:
            return write
        write = replace(write, unit=one_line(measure.unit or ""))
        if measure.decimals is None:
            return write
        return replace(write, decimals=min(max(measure.decimals, 0), MAX_DECIMALS))

    @classmethod
    def rounded(cls, measure: Measure, values: Iterable[float]) -> Self:
        """For labels on a picture: no more decimals than `brief` or the measure would give."""
        distinct = set(values)
        write, largest = cls.of(measure, distinct), max(map(abs, distinct), default=0)
        decimals = min(write.decimals, cls.brief(distinct).decimals)
        if measure.decimals is not None and largest >= 1000:
            decimals = 0
        elif decimals == 1 and is_currency_sign(write.unit):  # money has two decimals, or none
            decimals = 0 if largest >= 100 else 2
        return cls(decimals, write.signed or min(distinct, default=0) < 0, unit=write.unit)

    def width(self, values: set[float]) -> int:
        """The width of the widest value, found without formatting them all."""
        least = 10**-self.decimals
        plain = {value for value in values if not value or least <= abs(value) < LARGEST_PLAIN}
        ends = {min(plain), max(plain)} if plain else set()
        return widest(map(self, ends | (values - plain)))

    def __call__(self, value: float) -> str:
        """The number, with its unit only if that is a sign such as $ or %."""
        return self.in_full(value) if is_sign(self.unit) else self._digits(value)

    def in_full(self, value: float) -> str:
        return with_unit(self._digits(value), self.unit)

    def _digits(self, value: float) -> str:
        sign = "+" if self.signed and value else ""
        if abs(value) >= LARGEST_PLAIN:
            return f"{value:{sign}.6g}"
        if value and not round(value, self.decimals):  # it must not read as zero
            return f"{value:{sign}.2g}"
        return f"{value + 0.0:{sign}{',' if self.grouped else ''}.{self.decimals}f}"


def cell_text(value: object) -> str:
    """A lone value, such as a category."""
    if value is None:
        return NULL
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    return one_line(readable(str(value)))
