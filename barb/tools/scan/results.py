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
from barb.expressions.scope import Check
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import BacktestMetrics
from barb.market import Instrument
from barb.market.market import View
from barb.notes import Note
from barb.tools.cards.statement import Statement
from barb.tools.cards.verdicts import days_of
from barb.tools.strategies import BacktestRequest

_INDEXES = {"VIX", "VXN", "VVIX", "SPX", "GSPC", "NDX", "IXIC", "DJI", "RUT", "TNX", "DXY"}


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
        if request.capital is not None and all(s.sized_in_money for s in strategies):
            return ON_CAPITAL
        return IN_R if all(s.has_stop and s.position is None for s in strategies) else OF_PRICE

    def result(self, ledger: Ledger, metrics: BacktestMetrics) -> float:
        if self is ON_CAPITAL:
            return metrics.return_pct or 0.0
        if self is IN_R:
            return float(ledger.r.sum())
        if (ledger.entry_price <= 0).any():
            raise BarbError("A price at or below 0 has no percent. With a stop, R ranks instead.")
        [position] = ledger.positions
        stakes = position.quantity / abs(position.traded_quantity[position.entries])  # with adds
        return float(100 * (stakes * ledger.points.pnl / ledger.entry_price).sum())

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
    notes: list[Note]
    why_empty: str | None
    undecided: bool  # the bars can't tell if it gained or lost
    wiped_out: bool
    after_costs: bool
    fingerprint: str

    @classmethod
    def of(cls, run: Backtest, ranked_by: RankingMetric, check: Check) -> Self:
        sensitivity = Statement(run.ledger, check=check)
        view, notes, metrics = run.view, sensitivity.notes(), sensitivity.metrics
        prices = run.ledger.positions[0].prices
        closes = prices.traded(prices.bars.close[prices.day_ends], prices.day_ends)
        return cls(
            instrument=view.instrument,
            result=round(ranked_by.result(run.ledger, metrics), 9),
            metrics=metrics,
            days=days_of(view),
            prices=(float(closes.min()), float(closes.max())),
            notes=notes,
            why_empty=run.ledger.why_empty,
            undecided=bool(sensitivity.undecided),
            wiped_out=run.ledger.wiped_out_on is not None,
            after_costs=run.ledger.after_costs,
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
        return sum(one.result > 0 and not one.undecided for one in self.traded)

    @property
    def doubtful(self) -> int:
        return sum(one.undecided for one in self.traded)

    @property
    def undecided(self) -> bool:
        """Whether the doubtful symbols decide if most made money."""
        most = self.winners + self.doubtful
        return self.doubtful > 0 and self.winners <= len(self.traded) / 2 <= most

    @property
    def median(self) -> float:
        return float(np.median([one.result for one in self.traded]))

    @cached_property
    def held(self) -> list[tuple[float, float]]:
        """Each return beside that of buying and holding, where the two are on one scale."""
        pairs = ((one.result, one.metrics.benchmark_return_pct) for one in self.traded)
        return [(r, held) for r, held in pairs if held is not None and self.ranked_by is ON_CAPITAL]


def check_tradable(view: View, *, named: bool) -> None:
    """An index is quoted, not traded. Of the many that Barb doesn't know, it lacks volume."""
    if view.instrument.profile not in ("stock", "plain"):
        return
    if view.instrument.symbol in _INDEXES:
        raise BarbError("It is an index, which can't be traded.")
    volume = view.rows.volume[view.rows.between(view.first_day, view.last_day)]
    if not (named or (volume > 0).any()):
        raise BarbError("It has no volume, so it may be an index: name it to scan it.")


def first_sentence(reason: str) -> str:
    """The advice that follows it would not fit a row."""
    return re.split(r"(?<=[.?]) (?=[A-Z])(?!Did you)", reason)[0]
