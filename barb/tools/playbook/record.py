"""A strategy's forward record. Opening one writes nothing; saving gives it a start."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from barb.backtest.engine import Backtest
from barb.backtest.state import EndState
from barb.errors import BarbError, FieldError, in_field
from barb.expressions.scope import Others
from barb.ledger.metrics import TOO_FEW_TO_TRUST, BacktestMetrics, measure
from barb.market.bars import Ints, day_date, day_number
from barb.market.market import View
from barb.market.periods import days_in_period
from barb.notes import Note, finding
from barb.studies.cone import MIN_TRADES, Cone, cone
from barb.tools.base import ToolContext
from barb.tools.cards.sensitivity import Sensitivity
from barb.tools.cards.statement import Statement
from barb.tools.cards.units import PnlUnit
from barb.tools.playbook import files
from barb.tools.playbook.listed_events import dates_read_by
from barb.tools.playbook.portfolios import PortfolioRecord
from barb.tools.playbook.strategy_file import (
    FORMAT_VERSION,
    HistoryTotals,
    RulesVersion,
    StrategyFile,
)
from barb.tools.strategies import BacktestRequest, PortfolioRequest, backtest
from barb.tools.variants import all_tried

MAX_CONE_POINTS = 300


@dataclass(frozen=True, eq=False)
class ForwardRecord:
    """Its rules run three ways on the same bars: as tested, since they were saved, and whole."""

    name: str
    saved: StrategyFile
    context: ToolContext  # on the strategy's own symbol

    @cached_property
    def version(self) -> RulesVersion | None:
        """None for rules that were never saved, which have seen every stored bar."""
        return self.saved.own_version(self.context.market_of)

    @property
    def saved_through(self) -> date:
        return day_date(self.last_seen)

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
        if self.version:
            return day_number(self.version.saved_through)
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
            if self.version is None:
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
    def tested(self) -> HistoryTotals:
        ledger = self.history.ledger if self.history else None
        return HistoryTotals(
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
    def _sensitivities(self) -> list[Sensitivity | None]:
        """Of the later days, and of its history."""
        return [
            Sensitivity.of(Statement(run.ledger, self.unit), self.context.check) if run else None
            for run in (self.forward, self.history)
        ]

    @property
    def undecided(self) -> str | None:
        since = self._sensitivities[0]
        return since.undecided if since else None

    @property
    def history_lost(self) -> bool:
        """Whether it made no profit, however the bars are read."""
        history = self._sensitivities[1]
        return history is not None and history.total <= 0 and not history.undecided

    @cached_property
    def backtest_notes(self) -> list[Note]:
        """What a backtest of the later days would say, and the warnings of one of its history."""
        since, before = (each.notes() if each else [] for each in self._sensitivities)
        since = [note for note in since if note != TOO_FEW_TO_TRUST]  # as the headline says
        warned = {_wording(note) for note in since if note.warns}
        # One cause is one warning: the history's figures for it are only a finding.
        earlier = [
            finding(note.text) if _wording(note) in warned else note
            for note in before
            if note.warns and note not in since
        ]
        return [
            *(n.about("Since saved") if n.warns and n not in before else n for n in since),
            *(note.about("In its history") for note in earlier),
        ]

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
        if self.version is None:
            return "not started"
        if self.undecided:
            return "can't tell"
        return "too early" if self.trades < MIN_TRADES else self.place or "no range"


def _wording(note: Note) -> str:
    return "".join(filter(str.isalpha, note.text))


Record = ForwardRecord | PortfolioRecord


def _record(name: str, saved: StrategyFile, context: ToolContext) -> Record:
    return (PortfolioRecord if saved.is_portfolio else ForwardRecord)(name, saved, context)


def open_record(name: str, markets: Others) -> Record:
    name = files.find(name)
    saved = files.read(name)
    return _record(name, saved, ToolContext(markets(saved.symbol), others=markets))


def save(
    name: str,
    request: Mapping[str, Any],
    context: ToolContext,
    *,
    origin: StrategyFile | None = None,
    replace: bool = False,
) -> str:
    """Returns what became of it, in a sentence. `origin` is the one that it was made from."""
    (PortfolioRequest if "weight" in request else BacktestRequest).parse(request)
    symbol = context.market.instrument.symbol
    with files.locked():
        name = files.free_name(name, replace=replace)
        old = files.read(name) if files.stored_as(name) else None
        earlier = old.versions if old else []
        new = StrategyFile(
            version=FORMAT_VERSION, symbol=symbol, request=dict(request), versions=earlier
        )
        record = _record(name, new, context)
        known, stamped = record.version, _stamped(record, origin)
        versions = [stamped if v is known else v for v in new.versions]
        files.write(
            name, new.model_copy(update={"versions": versions if known else [*versions, stamped]})
        )
    day = record.saved_through
    if known is None:
        starts = "The rules changed, so its record starts again" if earlier else "Its record starts"
        kept = " The earlier rules keep theirs." if earlier else ""
        return f"Saved '{name}' on {symbol}. {starts} after {day}.{kept}"
    if old and old.same_as(new, context.market_of):
        return f"Saved '{name}'. The rules are the same, so its record goes on."
    return f"Saved '{name}'. It had these rules before, so their record after {day} is back."


def start(name: str, markets: Others) -> str:
    """Saves the rules that its file has now."""
    record = open_record(name, markets)
    return save(record.name, record.saved.request, record.context, replace=True)


def _stamped(record: Record, origin: StrategyFile | None) -> RulesVersion:
    """Its version, with what its history and its event lists give today."""
    day, saved, context = record.saved_through, record.saved, record.context
    tested = record.tested if isinstance(record, ForwardRecord) else None
    if isinstance(record, ForwardRecord) and record.history is None:
        raise FieldError({"period": f"No bars of this period came by {day}."})
    tried = [saved.variants_tried + 1, len(all_tried(context, frozenset()))]
    if origin:
        changed = not any(each.is_of(saved, context.market_of) for each in origin.versions)
        tried.append(origin.variants_tried + changed)
    version = record.version or RulesVersion(saved_through=day, variants_tried=max(tried))
    today = {"tested": tested, "events": dates_read_by(record.request, day)}
    return version.holding(saved).model_copy(update=today)
