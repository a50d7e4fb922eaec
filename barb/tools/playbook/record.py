"""A saved strategy run three ways on the same bars: as tested, since it was saved, and whole."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barb.backtest.engine import Backtest
from barb.backtest.state import EndState
from barb.errors import BarbError, in_field
from barb.ledger.metrics import BacktestMetrics, measure
from barb.market.bars import Ints, day_date, day_number
from barb.market.market import View
from barb.market.periods import days_in_period
from barb.studies.cone import MIN_TRADES, Cone, cone
from barb.tools.base import ToolContext
from barb.tools.cards.units import PnlUnit
from barb.tools.playbook.files import Saved, Tested
from barb.tools.strategies import BacktestRequest, backtest

MAX_CONE_POINTS = 300


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    saved: Saved
    context: ToolContext  # on the strategy's own symbol
    problem: str | None = None  # with writing its file

    @cached_property
    def request(self) -> BacktestRequest:
        return self.saved.backtest

    @cached_property
    def view(self) -> View:
        """Every stored day: the request's period says only what was tested."""
        request = self.request.but(period=None)
        view = request.view(self.context.market)
        if self.request.period is None or len(view.market.histories) == 1:
            return view
        # Among several bar sizes, the days before the period must have no say.
        try:
            first = day_date(self._days_tested(view, self._last_seen(view))[0])
        except BarbError:
            return view
        return request.but(period=f"{first}:").view(self.context.market)

    @property
    def last_seen(self) -> int:
        return self._last_seen(self.view)

    def _last_seen(self, view: View) -> int:
        """A day that has begun is seen, and so is one that only another bar size has."""
        if self.saved.saved_through:
            return day_number(self.saved.saved_through)
        others = (each.bars.day[-1] for each in view.market.histories if each is not view.history)
        return int(max([view.base.day[-1], *others]))

    def _days_tested(self, view: View, last_seen: int) -> np.ndarray:
        seen = view.base.days[view.base.days <= last_seen]
        with in_field("period"):
            return days_in_period(self.request.period, seen) if len(seen) else seen

    def _run(self, days: np.ndarray) -> Backtest | None:
        if len(days) == 0:
            return None
        view = replace(self.view, first_day=int(days[0]), last_day=int(days[-1]))
        return backtest(self.request.but(group_by=None), self.context, view)

    @cached_property
    def history(self) -> Backtest | None:
        """None if the bars on which it was tested have gone."""
        try:
            days = self._days_tested(self.view, self.last_seen)
        except BarbError:
            if self.saved.saved_through is None:
                raise
            return None
        return self._run(days)

    @cached_property
    def forward(self) -> Backtest | None:
        """Starts flat and with the first capital. None until a later day is stored."""
        return self._run(self.view.base.days[self.view.base.days > self.last_seen])

    @cached_property
    def whole(self) -> Backtest:
        days = self.view.base.days
        if self.history and self.history.view.last_day == days[-1]:
            return self.history
        run = self._run(days[days >= (self.history.view.first_day if self.history else days[0])])
        assert run
        return run

    @cached_property
    def state(self) -> EndState:
        return self.whole.outlook()

    @property
    def tested(self) -> Tested:
        ledger = self.history.ledger if self.history else None
        return Tested(
            trades=len(ledger or ()), points=round(ledger.points.total if ledger else 0, 6)
        )

    @property
    def since(self) -> BacktestMetrics:
        return measure(self.forward.ledger if self.forward else self.whole.ledger.idle())

    @property
    def trades(self) -> int:
        return len(self.forward.ledger) if self.forward else 0

    @property
    def total(self) -> float:
        return self.forward.ledger.equity.total if self.forward else 0.0

    @cached_property
    def unit(self) -> PnlUnit:
        return PnlUnit.fitting(self.whole.ledger.money_leads, self.whole.ledger)

    @cached_property
    def counts(self) -> Ints:
        """The numbers of trades at which the cone is drawn: so far, or up to a verdict."""
        spaced = np.linspace(0, max(self.trades, MIN_TRADES), MAX_CONE_POINTS)
        return np.unique(spaced.round().astype(np.int64))

    @cached_property
    def cone(self) -> Cone | None:
        if self.history is None or len(self.history.ledger) < MIN_TRADES:
            return None
        return cone(self.history.ledger, self.counts)

    @property
    def expected(self) -> tuple[float, float] | None:
        """The range for as many trades as it has made since."""
        if self.cone is None:
            return None
        place = self.counts.searchsorted(self.trades)
        return float(self.cone.low[place]), float(self.cone.high[place])

    @property
    def place(self) -> str | None:
        """below, inside or above that range."""
        if self.expected is None or self.trades == 0:
            return None
        low, high = (round(edge, self.unit.decimals + 2) for edge in self.expected)
        total = round(self.total, self.unit.decimals + 2)
        return "below" if total < low else "above" if total > high else "inside"

    @property
    def verdict(self) -> str:
        """`place`, once there are enough trades to go by."""
        return "too early" if self.trades < MIN_TRADES else self.place or "no range"
