"""What a scan keeps of each symbol, on a scale that holds across markets."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np

from barb.backtest.engine import Backtest
from barb.contract.cards import Measure, Row
from barb.errors import BarbError
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import BacktestMetrics, measure
from barb.market import Instrument
from barb.notes import Note
from barb.tools.cards.verdicts import (
    days_of,
)
from barb.tools.strategies import BacktestRequest


@dataclass(frozen=True)
class RankingMetric:
    name: Literal["return_pct", "total_r", "total_pct"]
    label: str
    unit: str
    meaning: str

    @staticmethod
    def of(request: BacktestRequest) -> "RankingMetric":
        """The return on one share or contract would be points by another name."""
        strategies = request.strategies
        if request.capital is not None and all(s.size is not None for s in strategies):
            return ON_CAPITAL
        return IN_R if all(s.has_stop and s.position is None for s in strategies) else OF_PRICE

    def result(self, ledger: Ledger, metrics: BacktestMetrics) -> float:
        if self is ON_CAPITAL:
            return metrics.return_pct or 0.0
        if self is IN_R:
            return float(ledger.r.sum())
        if (ledger.entry_price <= 0).any():
            raise BarbError("A price at or below 0 has no percent. With a stop, R ranks instead.")
        return float(100 * (ledger.points.pnl / ledger.entry_price).sum())

    def written(self, value: float) -> str:
        return f"{value:{'+' if value else ''},.1f}{self.unit}"

    def measure(self, label: str, decimals: int = 1) -> Measure:
        return Measure(label=label, unit=self.unit, gain=True, decimals=decimals)


ON_CAPITAL = RankingMetric(
    "return_pct", "Return", "%", "the return on the capital, which each symbol has to itself"
)
IN_R = RankingMetric(
    "total_r", "Total", "R", "the sum of its trades in R, as if each risked the same"
)
OF_PRICE = RankingMetric(
    "total_pct",
    "Total",
    "%",
    "the sum of its trades in percent of their entry prices, as if each staked the same",
)


@dataclass(frozen=True)
class Scanned:
    instrument: Instrument
    result: float
    metrics: BacktestMetrics
    days: tuple[date, date]  # the first and last of its period
    prices: tuple[float, float]  # its lowest and highest close
    has_volume: bool
    notes: list[Note]
    why_empty: str | None
    fingerprint: str

    @classmethod
    def of(cls, run: Backtest, ranked_by: RankingMetric) -> Self:
        view, notes, metrics = run.view, list(run.ledger.notes), measure(run.ledger)
        period = view.rows.between(view.first_day, view.last_day)
        prices = run.ledger.positions[0].prices
        closes = prices.bars.close[prices.day_ends] - prices.shift_at(prices.day_ends)
        return cls(
            instrument=view.instrument,
            result=round(ranked_by.result(run.ledger, metrics), 9),
            metrics=metrics,
            days=days_of(view),
            prices=(float(closes.min()), float(closes.max())),
            has_volume=bool((view.rows.volume[period] > 0).any()),
            notes=notes,
            why_empty=run.ledger.why_empty,
            fingerprint=run.fingerprint,
        )

    @property
    def symbol(self) -> str:
        return self.instrument.symbol

    @property
    def row(self) -> Row:
        first, last = map(str, self.days)
        return {"symbol": self.symbol, "result": self.result, "from": first, "to": last}

    @property
    def trades(self) -> int:
        return self.metrics.total_trades


@dataclass(frozen=True)
class Scan:
    ranked_by: RankingMetric
    ranked: list[Scanned]  # the best first, and those with no trade last
    failed: dict[str, str]  # by symbol, the reason
    in_points: list[str]  # the request's fields that depend on the size of prices

    @cached_property
    def traded(self) -> list[Scanned]:
        return [one for one in self.ranked if one.trades]

    @property
    def winners(self) -> int:
        return sum(one.result > 0 for one in self.traded)

    @property
    def median(self) -> float:
        return float(np.median([one.result for one in self.traded]))

    @cached_property
    def held(self) -> list[tuple[float, float]]:
        """Each return beside that of buying and holding, where the two are on one scale."""
        pairs = ((one.result, one.metrics.benchmark_return_pct) for one in self.traded)
        return [(r, held) for r, held in pairs if held is not None and self.ranked_by is ON_CAPITAL]


def first_sentence(reason: str) -> str:
    """The advice that follows it would not fit a row."""
    return re.split(r"(?<=[.?]) (?=[A-Z])(?!Did you)", reason)[0]
