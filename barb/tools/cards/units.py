"""How a ledger's figures are written: in points a contract, or in money."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from barb.amounts import in_currency
from barb.contract.cards import Measure, Metric
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Equity, Ledger
from barb.ledger.metrics import FIGURES, BacktestMetrics

Rank = Literal["headline", "main", "detail"]
_TWINS = BacktestMetrics.__annotations__.keys() - FIGURES.keys()
_YEARLY = ("turnover_pct", "money_weighted_pct")


@dataclass(frozen=True)
class PnlUnit:
    currency: str | None  # None for points
    decimals: int

    @classmethod
    def fitting(cls, in_money: bool, *ledgers: Ledger) -> Self:
        """With one decimal of a point or two of money, or more where trades are too small."""
        contract = ledgers[0].contract
        sizes = np.abs(np.concatenate([(x.money if in_money else x.points).pnl for x in ledgers]))
        typical = float(sizes.mean()) if sizes.any() else 1
        needed = 1 if typical >= 1 else 2 - math.floor(math.log10(typical))
        fine = in_money or (contract.tick or 1) < 0.1
        return cls(contract.currency if in_money else None, max(needed, 2 if fine else 1))

    @classmethod
    def whole(cls, ledger: Ledger) -> Self:
        """For an account: whole money, unless it is as small as one kept in bitcoin."""
        most = ledger.worth.max()
        return cls(ledger.contract.currency, 0 if most >= 100 else 2 if most >= 10 else 4)

    @property
    def in_money(self) -> bool:
        return self.currency is not None

    @property
    def finer(self) -> Self:
        """For a mean."""
        return self if self.in_money else replace(self, decimals=self.decimals + 1)

    def equity(self, ledger: Ledger) -> Equity:
        return ledger.money if self.in_money else ledger.points

    def pnl(self, tally: Tally) -> float:
        return tally.pnl_money if self.in_money else tally.pnl

    def signed(self, value: float, separator: str = ",") -> str:
        return f"{'+' if value > 0 else ''}{self.unsigned(value, separator)}"

    def unsigned(self, value: float, separator: str = ",") -> str:
        """With no plus sign."""
        minus, size = "-" if value < 0 else "", abs(value)
        if self.currency is None:
            return f"{minus}{size:{separator}.{self.decimals}f}"
        return minus + in_currency(f"{size:,.{self.decimals}f}".removesuffix(".00"), self.currency)

    def written(self, value: float, points: str = "pts") -> str:
        """Signed and with its unit."""
        return self.named(self.signed(value), points)

    def amount(self, value: float, points: str = "pts") -> str:
        """With its unit, and no plus sign."""
        return self.named(self.unsigned(value), points)

    def bare(self, value: float) -> str:
        """Signed, for the model: points have no separators, which cost tokens."""
        return self.signed(value, "")

    def told(self, value: float) -> str:
        """Signed and with its unit, for the model."""
        return self.named(self.bare(value))

    def named(self, written: str, points: str = "pts") -> str:
        """A written figure with its unit, which money carries already."""
        return written if self.in_money else f"{written} {points}"

    def gain(
        self, label: str, value: float, rank: Rank = "detail", *, coloured: bool = True
    ) -> Metric:
        item = figure(label, self.signed(value), value, rank, None if self.in_money else "pts")
        item.color = colour_of(value) if coloured else None
        return item

    def size(self, label: str, value: float, rank: Rank = "detail") -> Metric:
        return figure(label, self.unsigned(value), value, rank, None if self.in_money else "pts")

    def measure(self, label: str, *, gain: bool = True) -> Measure:
        return Measure(label=label, unit=self.currency or "pts", gain=gain, decimals=self.decimals)

    def item(
        self, key: str, value: float, rank: Rank = "detail", label: str | None = None
    ) -> Metric:
        """One of the table's figures. Only a result is coloured: a mean or a part is not."""
        about = FIGURES[key]
        if about.unit in ("pnl", "money"):
            unit = self.finer if about.mean else self
            made = (unit.gain if about.signed else unit.size)(about.label, value, rank)
        else:
            forms = {"%": percent(value, signed=about.signed), "ratio": f"{value:.2f}"}
            made = figure(about.label, forms.get(about.unit, f"{value:.10g}"), value, rank)
        made.label, made.unit = label or made.label, "a year" if key in _YEARLY else made.unit
        made.color = colour_of(value) if key in ("total_pnl", "return_pct") else None
        made.key = f"{key}_money" if self.in_money and f"{key}_money" in _TWINS else key
        return made

    def column(self, key: str) -> Measure:
        """One of the table's figures, as a column."""
        about = FIGURES[key]
        label = about.heading or about.label
        if about.unit in ("pnl", "money"):
            return (self.finer if about.mean else self).measure(label, gain=about.signed)
        unit, decimals = {"%": ("%", 1), "ratio": (None, 2)}.get(about.unit, (None, None))
        return Measure(label=label, unit=unit, gain=about.signed, decimals=decimals)


def figure(
    label: str, written: str, value: float | None, rank: Rank = "detail", unit: str | None = None
) -> Metric:
    number = value if value is not None and math.isfinite(value) else None
    return Metric(label=label, value=written, number=number, unit=unit, rank=rank)


def count_item(label: str, count: int, rank: Rank = "detail") -> Metric:
    return figure(label, f"{count:,}", count, rank)


def colour_of(value: float) -> str | None:
    return "green" if value > 0 else "red" if value < 0 else None


def percents(label: str, *, gain: bool = True) -> Measure:
    return Measure(label=label, unit="%", gain=gain, decimals=1)


def percent(value: float, *, signed: bool = False) -> str:
    return f"{value:{'+' if signed and value else ''},.1f}%"
