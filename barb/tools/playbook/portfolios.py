"""A saved portfolio: how it has done since beside its benchmark, and the trades that are due."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, Block, Card, CardRequest, Series
from barb.contract.playbook import Standing
from barb.ledger.ledger import Ledger
from barb.ledger.returns import time_weighted
from barb.market.bars import Floats, day_date, day_number
from barb.market.market import View
from barb.notes import Note, counted, finding, texts, warning
from barb.portfolio.engine import PortfolioRun, universe_of
from barb.portfolio.universe import Universe
from barb.tools.base import ToolContext, make_card
from barb.tools.cards.tables import records
from barb.tools.cards.units import percent
from barb.tools.playbook.listed_events import changed_dates
from barb.tools.playbook.now import BarsAge
from barb.tools.playbook.strategy_file import RulesVersion, StrategyFile
from barb.tools.portfolio.card import PortfolioCard, percents, rules
from barb.tools.strategies import PortfolioRequest, portfolio

MIN_DAYS = 126  # half a year, before a verdict
_SPANS_FOR_A_RANGE = 5  # its history must be this many times as long as its record
_SMALLEST_TRADE = 0.0005  # of equity


@dataclass(frozen=True, eq=False)
class PortfolioRecord:
    """The account runs on from its history, so its record is in percent."""

    name: str
    saved: StrategyFile
    context: ToolContext

    @cached_property
    def version(self) -> RulesVersion | None:
        return self.saved.own_version(self.context.market_of)

    @cached_property
    def request(self) -> PortfolioRequest:
        return PortfolioRequest.parse(self.saved.request)

    def _universe(self, period: str | None) -> Universe:
        spec = self.request.but(period=period)
        return universe_of([spec], self.context.market, self.context.others)

    @cached_property
    def whole(self) -> PortfolioRun:
        """To the last stored day: the request's period says only where it starts."""
        first = self._universe(self.request.period).view.first_day
        first = min(first, day_number(self.version.saved_through)) if self.version else first
        return portfolio(self.request, self.context, self._universe(f"{day_date(first)}:"))

    @property
    def view(self) -> View:
        return self.whole.view

    @property
    def saved_through(self) -> date:
        return self.version.saved_through if self.version else day_date(self.view.last_day)

    def _grown(self, ledger: Ledger) -> Floats:
        """One unit of money, before the account's first day and then at each of its closes."""
        latest = ledger.days.searchsorted(self.whole.ledger.days, "right")
        return np.append(1.0, time_weighted(ledger)).take(np.append(0, latest))

    @cached_property
    def _seen(self) -> int:
        return int(self.whole.ledger.days.searchsorted(day_number(self.saved_through), "right"))

    @cached_property
    def returns(self) -> pd.DataFrame:
        """In percent since it was saved, from that day on."""
        ledger, held = self.whole.ledger, PortfolioCard(self.whole).benchmark
        days = np.append(day_number(self.saved_through), ledger.days[self._seen :])
        grown = pd.DataFrame({"equity": self._grown(ledger), "benchmark": self._grown(held)})
        since = grown[self._seen :].set_axis(days)
        return (100 * (since / since.iloc[0] - 1)).fillna(0)

    @cached_property
    def trades(self) -> int:
        """Its rebalances since."""
        days = self.whole.schedule.days[: len(self.whole.schedule.days) - self.whole.pending]
        return int(
            (days + (self.request.trade_at != "close") > day_number(self.saved_through)).sum()
        )

    @cached_property
    def expected(self) -> tuple[float, float] | None:
        """The range of 9 in 10 of its history's returns over as many days."""
        days, grown = len(self.returns) - 1, self._grown(self.whole.ledger)[: self._seen + 1]
        if not days or len(grown) < _SPANS_FOR_A_RANGE * days or not grown.all():
            return None
        low, high = np.percentile(100 * (grown[days:] / grown[:-days] - 1), [5, 95])
        return float(low), float(high)

    @property
    def verdict(self) -> str:
        if self.version is None:
            return "not started"
        if len(self.returns) <= MIN_DAYS or self.expected is None:
            return "too early" if len(self.returns) <= MIN_DAYS else "no range"
        result, (low, high) = self.returns["equity"].iloc[-1], self.expected
        return "below" if result < low else "above" if result > high else "inside"

    @property
    def headline(self) -> str:
        if self.version is None:
            return "No record yet: these rules were written by hand, and have not been saved."
        if not (days := len(self.returns) - 1):
            return f"Too early to tell: no day after {self.saved_through} is stored yet."
        own, its = (percent(value, signed=True) for value in self.returns.iloc[-1])
        held = PortfolioCard(self.whole).held
        told = f"{own} in the {counted(days, 'day')} since it was saved, and {held} alone {its}."
        if self.verdict in ("too early", "no range"):
            return f"Too early to tell: {told}" if self.verdict == "too early" else told
        span = " to ".join(percent(edge, signed=True) for edge in self.expected or ())
        return f"{self.verdict.capitalize()} its range of {span}: {told}"

    @cached_property
    def due(self) -> dict[str, float]:
        """The trades of the next rebalance as the last bars have it, in percent of equity."""
        run = self.whole
        changes = {h.symbol: (h.target if run.pending else h.next) - h.held for h in run.holdings}
        if (
            self.request.on_change
            and not run.pending
            and all(h.next == h.target for h in run.holdings)
        ):
            return {}
        ordered = sorted(changes.items(), key=lambda pair: pair[1])
        return {name: 100 * change for name, change in ordered if abs(change) >= _SMALLEST_TRADE}

    def standing(self, cautions: list[Note]) -> Standing:
        age, due, pending = BarsAge.of(self.view), self.due, self.whole.pending
        each = (f"{'buy' if n > 0 else 'sell'} {name} {abs(n):.1f}%" for name, n in due.items())
        when = "Due now" if pending else "If the next rebalance were now"
        words = f"{when}, in percent of equity: {', '.join(each)}." if due else "No trade is due."
        brief = f"{counted(len(due), 'trade')} due" if due and pending else "holding"
        return Standing(
            trades=self.trades,
            result=percent(self.returns["equity"].iloc[-1], signed=True) if self.version else "",
            verdict=self.verdict,
            headline=self.headline,
            state=f"was: {brief}" if age.stale else brief,
            state_in_words=f"As of {day_date(self.view.last_day)}: {words}" if age.stale else words,
            age=age.brief,
            age_in_words=age.sentence,
            stale=age.stale,
            warnings=texts(note for note in self._notes(cautions) if note.warns),
        )

    def _notes(self, cautions: list[Note]) -> list[Note]:
        events, last = self.version.events if self.version else {}, day_date(self.view.last_day)
        changed = (
            changed_dates(self.request, events, self.saved_through, last) if self.version else []
        )
        return [*cautions, *changed, *self.whole.ledger.notes]

    def card(self, cautions: list[Note]) -> Card:
        told, drawn, symbol = self.standing(cautions), PortfolioCard(self.whole), self.saved.symbol
        blocks: list[Block] = [drawn.weights()]
        if len(self.returns) > 1:
            labels = {"equity": "Since saved", "benchmark": f"{drawn.held} alone"}
            series = [
                Series(key=k, label=v, quiet=k == "benchmark" or None) for k, v in labels.items()
            ]
            dates = self.returns.index.to_numpy().astype("datetime64[D]").astype(str)
            rows = records(self.returns.round(2).assign(date=dates))
            measures = {key: percents(label, gain=True) for key, label in labels.items()}
            blocks.insert(0, AreaChart(x_key="date", series=series, data=rows, measures=measures))
        notes: list[Note | str] = [
            finding(told.state_in_words),
            warning(told.age_in_words, when=told.stale),
            *self._notes(cautions),
            "The record is a backtest that runs on from its history: no order was placed.",
            "The range holds 9 in 10 of its history's returns over as many days.",
        ]
        extent = f"after {self.saved_through}" if self.version else ""
        card = make_card(
            self.name, blocks, notes, extent=extent, headline=told.headline, rules=rules(self.whole)
        )
        card.request = CardRequest(
            tool="run_portfolio",
            symbol=symbol,
            input=self.saved.request,
            data_revision=self.context.market.revision,
        )
        return card

    def as_json(self, told: Standing) -> dict[str, Any]:
        own, held = self.returns.iloc[-1]
        state = {"status": "rebalancing" if self.due and self.whole.pending else "holding"}
        return {
            "since": {"return_pct": own, "benchmark_return_pct": held, "rebalances": self.trades},
            "state": state
            | {"text": told.state_in_words, "stale": told.stale, "due_pct": self.due},
            "range": self.expected
            and {"low": self.expected[0], "high": self.expected[1], "unit": "%"},
        }

    @property
    def size(self) -> float:
        """The account's, for a sum with other strategies: its capital, or else its saved worth."""
        return self.request.start or float(self.whole.ledger.worth[max(self._seen - 1, 0)])

    @property
    def daily(self) -> pd.Series:
        """Each day's P&L, at that size."""
        grown = pd.Series(self._grown(self.whole.ledger))
        return (self.size * grown.pct_change()[1:].fillna(0)).set_axis(self.whole.ledger.days)
