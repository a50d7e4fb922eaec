"""A saved portfolio: how it has done since beside its benchmark, and the trades that are due."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import Block, Series
from barb.ledger.ledger import Ledger
from barb.ledger.returns import time_weighted
from barb.market.bars import Floats, day_date, day_number
from barb.notes import Note, counted
from barb.portfolio.engine import PortfolioRun, universe_of
from barb.portfolio.universe import Universe
from barb.tools.base import ToolContext
from barb.tools.cards.blocks import curves
from barb.tools.cards.units import PnlUnit, percent, percents
from barb.tools.playbook.now import State, place_in
from barb.tools.playbook.strategy_file import RulesVersion
from barb.tools.playbook.together import DailyPnl
from barb.tools.portfolio.tool import PortfolioCard
from barb.tools.strategies import PortfolioRequest, portfolio

MIN_DAYS = 126  # half a year, before a verdict
_SPANS_FOR_A_RANGE = 5  # its history must be this many times as long as its record


@dataclass(frozen=True, eq=False)
class PortfolioRecord:
    """The account runs on from its history, so its record is in percent."""

    request: PortfolioRequest
    version: RulesVersion | None
    context: ToolContext

    def _universe(self, period: str | None) -> Universe:
        spec = self.request.but(period=period)
        return universe_of([spec], self.context.market, self.context.others)

    @cached_property
    def whole(self) -> PortfolioRun:
        """To the last stored day: the request's period says only where it starts."""
        first = self._universe(self.request.period).view.first_day
        first = min(first, self.last_seen) if self.version else first
        return portfolio(self.request, self.context, self._universe(f"{day_date(first)}:"))

    @property
    def last_seen(self) -> int:
        return day_number(self.version.saved_through) if self.version else self.whole.view.last_day

    def _grown(self, ledger: Ledger) -> Floats:
        """One unit of money, before the account's first day and then at each of its closes."""
        latest = ledger.days.searchsorted(self.whole.ledger.days, "right")
        return np.append(1.0, time_weighted(ledger)).take(np.append(0, latest))

    @cached_property
    def _days_seen(self) -> int:
        return int(self.whole.ledger.days.searchsorted(self.last_seen, "right"))

    @property
    def days(self) -> int:
        return len(self.whole.ledger.days) - self._days_seen

    @cached_property
    def returns(self) -> pd.DataFrame:
        """In percent since it was saved, from that day on."""
        ledger, held, seen = self.whole.ledger, self.whole.benchmark, self._days_seen
        grown = pd.DataFrame({"equity": self._grown(ledger), "benchmark": self._grown(held)})
        since = grown[seen:].set_axis(np.append(self.last_seen, ledger.days[seen:]))
        return (100 * (since / since.iloc[0] - 1)).fillna(0)

    @property
    def trades(self) -> int:
        """Its rebalances since."""
        filled = self.whole.rebalanced + (self.request.trade_at != "close")
        return int((filled > self.last_seen).sum())

    @property
    def result(self) -> str:
        return percent(self.returns["equity"].iloc[-1], signed=True)

    @cached_property
    def expected(self) -> tuple[float, float] | None:
        """The range of 9 in 10 of its history's returns over as many days."""
        days, grown = self.days, self._grown(self.whole.ledger)[: self._days_seen + 1]
        if not days or len(grown) < _SPANS_FOR_A_RANGE * days or not grown.all():
            return None
        low, high = np.percentile(100 * (grown[days:] / grown[:-days] - 1), [5, 95])
        return float(low), float(high)

    @property
    def range_unit(self) -> str:
        return "%"

    @property
    def verdict(self) -> str:
        if self.days < MIN_DAYS:
            return "too early"
        result = self.returns["equity"].iloc[-1]
        return place_in(self.expected, result) if self.expected else "no range"

    def headline(self) -> str:
        told = f"{self.result} in the {counted(self.days, 'day')} since it was saved"
        if self.whole.differs:
            held = percent(self.returns["benchmark"].iloc[-1], signed=True)
            told += f", and {self.whole.benchmark_symbol} alone {held}"
        if self.verdict == "too early":
            return f"Too early to tell: {told}."
        if self.expected is None:
            return f"{told}. Its history is too short to give a range."
        span = " to ".join(percent(edge, signed=True) for edge in self.expected)
        return f"{self.verdict.capitalize()} its range of {span}: {told}."

    @cached_property
    def state(self) -> State:
        run, deposit, due = self.whole, self.request.deposit, self.whole.due
        steps = [f"{'buy' if n > 0 else 'sell'} {name} {abs(n):.1f}%" for name, n in due.items()]
        words = "No trade is due."
        if due:
            when = "Due now" if run.pending else "If the next rebalance were now"
            words = f"{when}, in percent of equity: {', '.join(steps)}."
        if due and deposit:
            moved = PnlUnit.whole(run.ledger).unsigned(abs(deposit))
            words += f" That counts {moved} {'paid in' if deposit > 0 else 'taken out'}."
        trading = bool(due) and run.pending
        return State(
            status="rebalancing" if trading else "holding",
            brief=f"{counted(len(due), 'trade')} due" if trading else "holding",
            words=words,
            as_of=str(day_date(run.view.last_day)),
            details={"due_pct": due},
        )

    def since(self) -> dict[str, Any]:
        own, held = self.returns.iloc[-1]
        return {"return_pct": own, "benchmark_return_pct": held, "rebalances": self.trades}

    def blocks(self) -> list[Block]:
        card = PortfolioCard(self.whole)
        series = [Series(key="equity", label="Since saved"), *card.benchmark_line()]
        chart = [curves(self.returns.round(2), series, percents)] if self.days else []
        return [*chart, card.weights()]

    def cautions(self) -> list[Note]:
        return list(self.whole.ledger.notes)

    def notes(self) -> list[Note | str]:
        return [
            "The record is a backtest that runs on from its history: no order was placed.",
            "The range holds 9 in 10 of its history's returns over as many days.",
        ]

    def daily(self) -> DailyPnl:
        """At its capital, or else at what it was worth when saved."""
        ledger, seen = self.whole.ledger, self._days_seen
        size = self.request.start or float(ledger.worth[max(seen - 1, 0)])
        returns = pd.Series(self._grown(ledger)).pct_change()[1:].fillna(0)
        pnl, written = (size * returns).set_axis(ledger.days), PnlUnit.whole(ledger).unsigned(size)
        return DailyPnl(ledger.contract.currency, written, pnl.iloc[seen:], pnl)
