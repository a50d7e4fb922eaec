"""How saved rules have done on the days since, beside the range that their history gives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from barb.backtest.engine import Backtest
from barb.backtest.state import EndState
from barb.contract.cards import AreaChart, Block, MetricsGrid, Series
from barb.errors import BarbError, in_field
from barb.ledger.fills import END
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import TOO_FEW_TO_TRUST
from barb.ledger.returns import time_weighted
from barb.market.bars import Days, Floats, Ints, day_date, day_number
from barb.market.market import View
from barb.market.periods import days_in_period
from barb.notes import Note, counted, finding, warning
from barb.portfolio.engine import universe_of
from barb.studies.cone import MIN_TRADES, Cone, cone
from barb.tools.base import ToolContext
from barb.tools.cards.blocks import MAX_CARD_ROWS, curves, records
from barb.tools.cards.statement import Statement, metrics_json
from barb.tools.cards.trades import trades_table
from barb.tools.cards.units import PnlUnit, count_item, percent, percents
from barb.tools.playbook.listed_events import dates_read_by
from barb.tools.playbook.now import State
from barb.tools.playbook.strategy_file import HistoryTotals, RulesVersion, StrategyFile
from barb.tools.portfolio.tool import CARD_DECIMALS, PortfolioCard
from barb.tools.strategies import BacktestRequest, PortfolioRequest, backtest, portfolio

MAX_CONE_POINTS = 300
_Z = 1.645  # of the cone's lower edge
_NOTABLE_CHANGE = 0.1
MIN_DAYS = 126  # half a year, before a verdict on a portfolio
_SPANS_FOR_A_RANGE = 5  # its history must be this many times as long as its record


class DailyPnl(NamedTuple):
    """One strategy's days, at its saved size."""

    currency: str | None  # None if a point's worth is unknown
    size: str
    since: pd.Series  # each day's P&L in money
    whole: pd.Series


@dataclass(frozen=True, eq=False)
class StrategyRecord:
    """Its rules run three ways on the same bars: as tested, since they were saved, and whole."""

    request: BacktestRequest
    version: RulesVersion | None  # None if never saved: they have seen every stored bar
    context: ToolContext  # on the strategy's own symbol

    @cached_property
    def _view(self) -> View:
        """Every stored day: the request's period says only what was tested."""
        view = self.request.but(period=None).view(self.context.market)
        if self.request.period is None or len(view.market.histories) == 1:
            return view
        # Among several bar sizes, the days before the period must have no say.
        try:
            first = day_date(self._days_tested(view)[0])
        except BarbError:
            return view
        return self.request.but(period=f"{first}:").view(self.context.market)

    @property
    def last_seen(self) -> int:
        return self._last_seen(self._view)

    def _last_seen(self, view: View) -> int:
        """A day that has begun is seen, and so is one that only another bar size has."""
        if self.version:
            return day_number(self.version.saved_through)
        others = (each.bars.day[-1] for each in view.market.histories if each is not view.history)
        return int(max([view.base.day[-1], *others]))

    def _days_tested(self, view: View) -> Days:
        seen = view.base.days[view.base.days <= self._last_seen(view)]
        with in_field("period"):
            return days_in_period(self.request.period, seen) if len(seen) else seen

    def _run(self, days: Days) -> Backtest:
        view = replace(self._view, first_day=int(days[0]), last_day=int(days[-1]))
        return backtest(self.request.but(group_by=None), self.context, view)

    @cached_property
    def history(self) -> Backtest | None:
        """None if the bars on which it was tested have gone."""
        try:
            days = self._days_tested(self._view)
        except BarbError:
            if self.version is None:
                raise
            return None
        return self._run(days) if len(days) else None

    @cached_property
    def forward(self) -> Backtest | None:
        """Starts flat and with the first capital. None until a later day is stored."""
        days = self._view.base.days[self._view.base.days > self.last_seen]
        return self._run(days) if len(days) else None

    @cached_property
    def whole(self) -> Backtest:
        days, history = self._view.base.days, self.history
        if history and history.view.last_day == days[-1]:
            return history
        return self._run(days[days >= history.view.first_day] if history else days)

    @cached_property
    def outlook(self) -> EndState:
        return self.whole.outlook()

    @property
    def state(self) -> State:
        return State.of(self.outlook)

    @cached_property
    def _before(self) -> Ledger:
        return self.history.ledger if self.history else self.whole.ledger.idle()

    @property
    def tested(self) -> HistoryTotals:
        return HistoryTotals(trades=len(self._before), points=round(self._before.points.total, 6))

    @cached_property
    def _since(self) -> Ledger:
        return self.forward.ledger if self.forward else self.whole.ledger.idle()

    def since(self) -> dict[str, Any]:
        return metrics_json(self._later.metrics)

    @property
    def days(self) -> int:
        return len(self._since.days) if self.forward else 0

    @property
    def trades(self) -> int:
        return len(self._since)

    @cached_property
    def _unit(self) -> PnlUnit:
        return PnlUnit.fitting(self.whole.ledger.money_leads, self.whole.ledger)

    @property
    def result(self) -> str:
        return self._unit.written(self._since.equity.total)

    @cached_property
    def _later(self) -> Statement:
        return Statement(self._since, self._unit, self.context.check)

    @cached_property
    def _counts(self) -> Ints:
        """The numbers of trades at which the cone is drawn: so far, or up to a verdict."""
        spaced = np.linspace(0, max(self.trades, MIN_TRADES), MAX_CONE_POINTS)
        return np.unique(spaced.round().astype(np.int64))

    @cached_property
    def _cone(self) -> Cone | None:
        return cone(self._before, self._counts) if len(self._before) >= MIN_TRADES else None

    @property
    def expected(self) -> tuple[float, float] | None:
        """The range for as many trades as it has made since."""
        if self._cone is None:
            return None
        place = self._counts.searchsorted(self.trades)
        return float(self._cone.low[place]), float(self._cone.high[place])

    @property
    def range_unit(self) -> str:
        return "money" if self._unit.in_money else "points"

    @property
    def _place(self) -> str | None:
        if self.expected is None or self.trades == 0:
            return None
        low, high, total = np.round([*self.expected, self._later.total], self._unit.decimals + 2)
        return _place_in((low, high), total)

    @property
    def verdict(self) -> str:
        if self._later.undecided:
            return "can't tell"
        return "too early" if self.trades < MIN_TRADES else self._place or "no range"

    def headline(self) -> str:
        unit, since, days = self._unit, self._since, counted(self.days, "day")
        if self.trades == 0:
            return f"Too early to tell: no trade in the {days} since it was saved."
        if self._later.undecided:
            return self._later.undecided
        still_open = " (1 still open)" if since.reason[-1] == END else ""
        costs = "" if since.after_costs else " before costs"
        result = (
            f"{unit.written(since.equity.total, 'points')}{costs} in "
            f"{counted(self.trades, 'trade')}{still_open} since it was saved"
        )
        if self.expected is None:
            return f"{result}. Its history has too few trades to give a range."
        edges = (round(x) if unit.in_money and abs(x) >= 100 else x for x in self.expected)
        span = " to ".join(map(unit.signed, edges))
        if self.trades < MIN_TRADES:
            so_far = "so far" if self._place == "inside" else "already"
            return f"Too early to tell: {result}, {so_far} {self._place} its range of {span}."
        return f"{self.verdict.capitalize()} its range: {result}, where its history gave {span}."

    def blocks(self) -> list[Block]:
        items = self._later.items() if self.trades else [count_item("Trades", 0, "main")]
        if tested := self._before:
            mean = tested.equity.total / len(tested)
            items.append(self._unit.finer.gain("Tested Expectancy", mean, "main", coloured=False))
            items.append(count_item("Tested Trades", len(tested)))
        blocks: list[Block] = [MetricsGrid(items=items)]
        blocks += [self._cone_chart()] if self._cone or self.trades else []
        return [*blocks, trades_table(self._since, MAX_CARD_ROWS)] if self.trades else blocks

    def _cone_chart(self) -> AreaChart:
        counts, unit = self._counts, self._unit
        lines = pd.DataFrame({"after": [f"trade {count:,}" for count in counts], "trade": counts})
        lines["equity"] = pd.Series(self._since.equity.closed).reindex(counts).to_numpy()
        series = [Series(key="equity", label="Since saved")]
        if self._cone:
            lines = lines.assign(**self._cone._asdict())
            series.append(Series(key="high", low_key="low", label="Its range", style="area"))
        measures = {line.key: unit.measure(line.label) for line in series}
        data = records(lines.round(unit.decimals + 2))
        return AreaChart(x_key="after", series=series, data=data, measures=measures)

    def notes(self) -> Iterator[Note | str]:
        """On its range, its start and its bars."""
        if self.history is None or self.expected is None:
            has = len(self._before)
            yield finding(f"A range takes {MIN_TRADES} trades of history, and it has {has}.")
        else:
            view, pnl = self.history.view, self.history.ledger.equity.pnl
            yield (
                f"The range comes from redrawing its {len(pnl):,} trades of "
                f"{day_date(view.first_day)} to {day_date(view.last_day)}. It holds 9 results in "
                "10 if the market stays as it was and the rules weren't fitted to it."
            )
            if self._place == "inside" and self.expected[0] <= 0 < pnl.mean():
                needed = math.ceil((_Z * pnl.std() / pnl.mean()) ** 2)
                about = f"{float(f'{needed:.2g}'):,.0f}" if needed > self.trades else "more"
                yield finding(
                    "Inside the range is no proof: breaking even would be too. An edge of its "
                    f"history's size takes about {about} trades to show."
                )
        if self.version:
            tried = counted(self.version.variants_tried, "variant")
            yield (
                f"Saved through {self.version.saved_through}, after {tried}. "
                "The record starts flat on the next day, and is a backtest: no order was placed."
            )
        yield (self.forward or self.whole).ledger.description

    def cautions(self) -> Iterator[Note]:
        """What makes the record or the state other than it seems."""
        earlier = Statement(self._before, self._unit, self.context.check)
        yield from self._changed_history()
        if self._cone and earlier.total <= 0 and not earlier.undecided:
            yield warning("Its history made no profit, so matching it is no good news.")
        if self.whole.ledger.wiped_out_on:
            yield warning("The account was lost, so it enters nothing more.")
        yield from self._other_trade()
        for symbol in sorted(self.request.needs.symbols):
            end = max(each.bars.day[-1] for each in self.context.others(symbol).histories)
            if end < self._view.base.day[-1]:
                told = f"It reads {symbol}, whose bars end on {day_date(end)}"
                yield warning(f"{told}, so it may miss a signal.")
        yield from _backtest_notes(self._later.notes(), earlier.notes())

    def _changed_history(self) -> Iterator[Note]:
        version, today = self.version, self.tested
        if version is None or (then := version.tested) is None or then == today:
            return
        pairs = (then.trades, today.trades), (then.points, today.points)
        notable = any(abs(new - old) > _NOTABLE_CHANGE * abs(old) for old, new in pairs)
        sized = any(each.sized_in_money for each in self.request.strategies)
        unit = "points at a size of 1" if sized else "points"  # the account's sign may differ
        was, became = (
            f"{counted(t.trades, 'trade')} for {t.points:+,.6g} {unit}" for t in (then, today)
        )
        day, noted = version.saved_through, version.events or {}
        lists = dates_read_by(self.request, day)
        cause = f"bars up to {day}, its period or Barb's method"
        if grown := [n for n in lists if n in noted and noted[n].earlier != lists[n].earlier]:
            cause = f"the {' and '.join(grown)} dates up to {day}"
        elif lists:
            cause = f"event dates, {cause}"
        yield (warning if notable else finding)(
            f"Its history was {was} when saved, and is now {became}: {cause} have changed. "
            "The range follows them."
        )

    def _other_trade(self) -> Iterator[Note]:
        """A trade that was open on the saved day is in the state, but not in the record."""
        whole = self.whole.ledger
        held, recorded = (x.entered[x.reason == END].tolist() for x in (whole, self._since))
        if self.outlook.open_trade and whole.entry_day[-1] <= self.last_seen:
            yield finding("The open trade began before it was saved, so it is not in the record.")
        elif self.days and held != recorded:
            yield finding(
                "The state follows the strategy from its first day. The record started flat, "
                "and is not yet in step with it."
            )

    def daily(self) -> DailyPnl:
        ledger, contract = self.whole.ledger, self.whole.ledger.contract
        size = f"{self.request.strategies[0].fixed_size or 1:,} {contract.symbol}"
        if ledger.money_leads:
            size = f"{contract.symbol} as its rules size it"
        since, whole = (pd.Series(x.money.daily, x.days) for x in (self._since, ledger))
        currency = contract.currency if ledger.knows_money else None
        return DailyPnl(currency, size, since.iloc[: self.days], whole)


def _backtest_notes(since: list[Note], before: list[Note]) -> Iterator[Note]:
    """What a backtest of the later days would say, and the warnings of one of its history."""
    since = [note for note in since if note != TOO_FEW_TO_TRUST]  # as the headline says
    for note in since:
        yield note.about("Since saved") if note.warns and note not in before else note
    warned = {_wording(note) for note in since if note.warns}
    for note in before:
        if note.warns and note not in since:
            # One cause is one warning: the history's figures for it are only a finding.
            yield (finding(note.text) if _wording(note) in warned else note).about("In its history")


def _wording(note: Note) -> str:
    return "".join(filter(str.isalpha, note.text))


class PortfolioRecord:
    """The account runs on from its history, so its record is in percent."""

    range_unit = "%"

    def __init__(
        self, request: PortfolioRequest, version: RulesVersion | None, context: ToolContext
    ) -> None:
        self.request, self.version, self.context = request, version, context
        # To the last stored day: the request's period says only where it starts.
        first = universe_of([request], context.market, context.others).view.first_day
        first = min(first, day_number(version.saved_through)) if version else first
        to_the_end = request.but(period=f"{day_date(first)}:")
        universe = universe_of([to_the_end], context.market, context.others)
        self.whole = run = portfolio(request, context, universe)
        self.last_seen = day_number(version.saved_through) if version else run.view.last_day
        self._seen = seen = int(run.ledger.days.searchsorted(self.last_seen, "right"))
        self.days = len(run.ledger.days) - seen
        filled = request.earliest_fill(run.rebalanced)
        self.trades = int((filled > self.last_seen).sum())  # its rebalances since
        self._grown = self._growth_of(run.ledger)
        grown = pd.DataFrame({"equity": self._grown, "benchmark": self._growth_of(run.benchmark)})
        since = grown[seen:].set_axis(np.append(self.last_seen, run.ledger.days[seen:]))
        self._returns = (100 * (since / since.iloc[0] - 1)).fillna(0)  # from the saved day on
        self._own, self._held = self._returns.iloc[-1]
        self.result = percent(self._own, signed=True)

    def _growth_of(self, ledger: Ledger) -> Floats:
        """One unit of money, before the account's first day and then at each of its closes."""
        latest = ledger.days.searchsorted(self.whole.ledger.days, "right")
        return np.append(1.0, time_weighted(ledger)).take(np.append(0, latest))

    @cached_property
    def expected(self) -> tuple[float, float] | None:
        """The range of 9 in 10 of its history's returns over as many days."""
        days, grown = self.days, self._grown[: self._seen + 1]
        if not days or len(grown) < _SPANS_FOR_A_RANGE * days or not grown.all():
            return None
        low, high = np.percentile(100 * (grown[days:] / grown[:-days] - 1), [5, 95])
        return float(low), float(high)

    @property
    def verdict(self) -> str:
        if self.days < MIN_DAYS:
            return "too early"
        return _place_in(self.expected, self._own) if self.expected else "no range"

    def headline(self) -> str:
        told = f"{self.result} in the {counted(self.days, 'day')} since it was saved"
        if self.whole.differs:
            told += f", and {self.whole.benchmark_symbol} alone {percent(self._held, signed=True)}"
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
        status = "rebalancing" if trading else "holding"
        brief = f"{counted(len(due), 'trade')} due" if trading else status
        return State(status, brief, words, str(day_date(run.view.last_day)), {"due_pct": due})

    def since(self) -> dict[str, Any]:
        own, held = self._own, self._held
        return {"return_pct": own, "benchmark_return_pct": held, "rebalances": self.trades}

    def blocks(self) -> list[Block]:
        card = PortfolioCard(self.whole)
        series = [Series(key="equity", label="Since saved"), *card.benchmark_line()]
        chart = [curves(self._returns.round(CARD_DECIMALS), series, percents)] if self.days else []
        return [*chart, card.weights()]

    def cautions(self) -> list[Note]:
        ledger = self.whole.ledger
        return Statement(ledger, PnlUnit.whole(ledger), self.context.check).notes()

    def notes(self) -> list[Note | str]:
        return [
            "The record is a backtest that runs on from its history: no order was placed.",
            "The range holds 9 in 10 of its history's returns over as many days.",
        ]

    def daily(self) -> DailyPnl:
        """At its capital, or else at what it was worth when saved."""
        ledger, seen = self.whole.ledger, self._seen
        size = self.request.start or float(ledger.worth[max(seen - 1, 0)])
        returns = pd.Series(self._grown).pct_change()[1:].fillna(0)
        pnl, written = (size * returns).set_axis(ledger.days), PnlUnit.whole(ledger).unsigned(size)
        return DailyPnl(ledger.contract.currency, written, pnl.iloc[seen:], pnl)


Record = StrategyRecord | PortfolioRecord


def record_of(saved: StrategyFile, context: ToolContext) -> Record:
    """The context is on its own symbol."""
    spec, version = saved.spec, saved.own_version(context.market_of)
    if isinstance(spec, PortfolioRequest):
        return PortfolioRecord(spec, version, context)
    return StrategyRecord(spec, version, context)


def _place_in(expected: tuple[float, float], result: float) -> str:
    return "below" if result < expected[0] else "above" if result > expected[1] else "inside"
