"""How figures are written on cards and in summaries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from barb.backtest.trades import TradeLog
from barb.contract.cards import Metric, Row, Table

MAX_CARD_ROWS = 100_000
MAX_CHARTED = 500  # bars of a bar chart
MAX_TOLD = 24  # rows or groups that the model sees in full


@dataclass(frozen=True)
class Points:
    """Writes points with one decimal, or with more where trades are too small for that."""

    decimals: int = 1

    @classmethod
    def fitting(cls, *logs: TradeLog) -> "Points":
        sizes = np.abs(np.concatenate([log.pnl for log in logs]))
        typical = float(sizes.mean()) if sizes.any() else 1
        needed = 1 if typical >= 1 else 2 - math.floor(math.log10(typical))
        fine_tick = (logs[0].view.instrument.tick or 1) < 0.1
        return cls(max(needed, 2 if fine_tick else 1))

    def signed(self, value: float, separator: str = ",") -> str:
        return f"{value:{'+' if value else ''}{separator}.{self.decimals}f}"

    def unsigned(self, value: float, separator: str = ",") -> str:
        return f"{value:{separator}.{self.decimals}f}"

    def bare(self, value: float) -> str:
        """Signed, for the model: without separators, which cost tokens."""
        return self.signed(value, "")

    @property
    def finer(self) -> "Points":
        return Points(self.decimals + 1)


def money(value: float, currency: str, *, signed: bool = True) -> str:
    sign = "-" if value < 0 else "+" if value > 0 and signed else ""
    amount = f"{abs(value):,.2f}".removesuffix(".00")
    return f"{sign}{amount} {currency}" if currency.isalpha() else f"{sign}{currency}{amount}"


def gain_or_loss(label: str, value: float, write: Callable[[float], str]) -> Metric:
    color = "green" if value > 0 else "red" if value < 0 else None
    return Metric(label=label, value=write(value), color=color)


def records(frame: pd.DataFrame) -> list[Row]:
    """Rows for JSON: null for NaN, and "inf" for infinity."""
    cells = frame.astype(object).where(frame.notna(), None)
    names = [str(name) for name in frame.columns]
    return [
        {name: strict(cell) for name, cell in zip(names, row, strict=True)}
        for row in cells.itertuples(index=False)
    ]


def strict(value: Any) -> Any:
    return "inf" if value == math.inf else value


def table(columns: Sequence[str], rows: list[Row], title: str | None = None) -> Table:
    # Checking 100,000 rows of our own making would take longer than computing them.
    return Table.model_construct(columns=list(columns), rows=rows, title=title)
