"""scan_backtest: one request on many symbols, each alone, ranked on a scale that holds across them.

Its card leads with the typical symbol, since the best is partly luck.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from barb.amounts import money_in
from barb.backtest.engine import Backtest
from barb.contract.backend import RowAction
from barb.contract.cards import BarChart, Measure, Metric, MetricsGrid, Row, Table
from barb.errors import BarbError, FieldError
from barb.expressions.scope import Check
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.market.instruments import DEMO, normalize_symbol
from barb.market.market import View
from barb.notes import Note, counted, finding, some_of, texts, warning
from barb.requests import COMMON, Symbols
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import histogram, listing, measured
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.units import PnlUnit, colour_of, count_item, figure
from barb.tools.cards.verdicts import days_of, makers_of, tried_item, tried_note, unlike_days
from barb.tools.strategies import BacktestRequest, all_tried, backtest

MAX_SCANNED = 500
_INDEXES = {"VIX", "VXN", "VVIX", "SPX", "GSPC", "NDX", "IXIC", "DJI", "RUT", "TNX", "DXY"}
_SHORT_LIST = 12  # symbols; more get a histogram, and their table folds
_ANY = PnlUnit(None, 1)  # for columns that are not P&L
_MOST_BINS = 16
_MOST_TOLD = 30
_MOST_OWN_WARNINGS = 3
_UNLIKE_PRICES = 2  # times


class ScanRequest(BacktestRequest):
    symbols: Annotated[Symbols, COMMON] = Field(
        default=[], max_length=MAX_SCANNED, description="Such as SPY, QQQ. Default: all stored."
    )


class RankingMetric(NamedTuple):
    name: str
    label: str
    unit: str
    meaning: str

    def written(self, value: float) -> str:
        return f"{value:{'+' if value else ''},.1f}{self.unit}"

    def measure(self, label: str = "", decimals: int = 1) -> Measure:
        return Measure(label=label or self.label, unit=self.unit, gain=True, decimals=decimals)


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


class Scanned:
    """What is kept of one symbol, so that its bars can leave memory."""

    def __init__(self, tested: Backtest, ranked_by: RankingMetric, check: Check) -> None:
        ledger, statement = tested.ledger, Statement(tested.ledger, check=check)
        self.instrument, self.fingerprint = tested.view.instrument, tested.fingerprint
        self.symbol, self.days = self.instrument.symbol, days_of(tested.view)
        self.trades = len(ledger)
        self.metrics, self.notes = statement.metrics, statement.notes()
        self.why_empty, self.after_costs = ledger.why_empty, ledger.after_costs
        self.undecided, self.wiped_out = bool(statement.undecided), ledger.wiped_out_on is not None
        self.leverage = statement.leverage
        self.result = round(_result(statement, ranked_by), 9)
        first, last = map(str, self.days)
        self.row: Row = {"symbol": self.symbol, "result": self.result, "from": first, "to": last}
        prices = ledger.positions[0].prices
        closes = prices.traded(prices.bars.close[prices.day_ends], prices.day_ends)
        self.lowest_close, self.highest_close = float(closes.min()), float(closes.max())


def _result(statement: Statement, ranked_by: RankingMetric) -> float:
    ledger = statement.ledger
    if ranked_by is ON_CAPITAL:
        return statement.metrics.return_pct or 0.0
    if ranked_by is IN_R:
        return float(ledger.r.sum())
    if (ledger.entry_price <= 0).any():
        raise BarbError("A price at or below 0 has no percent. With a stop, R ranks instead.")
    [position] = ledger.positions
    stakes = position.quantity / abs(position.traded_quantity[position.entries])  # with adds
    return float(100 * (stakes * ledger.points.pnl / ledger.entry_price).sum())


def run(request: ScanRequest, context: ToolContext) -> ToolResult:
    scan = Scan(request, context)
    ran, figures = frozenset(one.fingerprint for one in scan.ranked), list(scan.figures())
    tried, extent = all_tried(context, ran), counted(len(scan.ranked), "symbol")
    result = ToolResult(request.subject, extent=extent, headline=scan.headline(), tried=ran)
    result.notes = [*scan.notes(), tried_note(tried)]
    result.add(MetricsGrid(items=[*figures, tried_item(tried)]))
    if len(scan.traded) > _SHORT_LIST:
        result.add(scan.histogram())
    result.add(scan.ranking())
    if len(scan.failed) > 1:  # a warning gives the first
        rows: list[Row] = [{"left_out": s, "reason": _cause(why)} for s, why in scan.failed.items()]
        result.add(listing({"left_out": "Symbol", "reason": "Reason"}, rows, "left out"))
    lines = [f"{place}. {scan.line(one)}" for place, one in enumerate(scan.ranked, start=1)]
    if len(lines) > _MOST_TOLD:
        lines[10:-10] = [f"({len(lines) - 20} symbols are withheld here; the card lists them.)"]
    result.lines = [f"Scan: {result.headline}", figures_line(figures), *lines]
    result.all_rows = lambda: pd.DataFrame([one.row | vars(one.metrics) for one in scan.ranked])
    result.details = lambda: {
        "ranked_by": scan.ranked_by.name,
        "symbols": [
            one.row | {"metrics": metrics_json(one.metrics), "notes": texts(one.notes)}
            for one in scan.ranked
        ],
        "failed": [{"symbol": name, "reason": why} for name, why in scan.failed.items()],
        "variants_tried": len(tried),
        "notes": result.card.notes,
    }
    return result


class Scan:
    """The symbols that ran, the best first and those with no trade last; and those that failed."""

    def __init__(self, request: ScanRequest, context: ToolContext) -> None:
        self.request, strategies = request, request.strategies
        risks_alike = all(each.has_stop and each.position is None for each in strategies)
        self.ranked_by = IN_R if risks_alike else OF_PRICE
        # The return on one share or contract would be points by another name.
        if request.capital is not None and all(each.sized_in_money for each in strategies):
            self.ranked_by = ON_CAPITAL
        self.failed: dict[str, str] = {}  # by symbol, the reason
        self.in_points: list[str] = []  # the request's fields that depend on the size of prices
        self.ranked = sorted(self._run(context), key=lambda one: (not one.trades, -one.result))
        self.traded = traded = [one for one in self.ranked if one.trades]
        self.median = float(np.median([one.result for one in traded] or [0]))
        self.winners = sum(one.result > 0 and not one.undecided for one in traded)
        self.doubtful = sum(one.undecided for one in traded)
        # Whether the doubtful symbols decide if most made money.
        self.undecided = self.doubtful > 0 and 0 <= len(traded) / 2 - self.winners <= self.doubtful

    def _run(self, context: ToolContext) -> list[Scanned]:
        """Only one symbol's bars are in memory at a time."""
        request, symbols = self.request, _symbols(self.request, context)
        needs, spec = request.needs, request.but(group_by=None)
        reader = replace(context, others=context.store.load) if context.store else context
        done, errors = list[Scanned](), dict[str, BarbError]()
        for place, symbol in enumerate(symbols):
            context.report(place, len(symbols))
            try:
                view = request.view_for(reader.market_of(normalize_symbol(symbol)), needs)
                _check_tradable(view, named=symbol in request.symbols)
                tested = backtest(spec, context, view)
                if not done:
                    self.in_points = tested.fields_in_points()
                done.append(Scanned(tested, self.ranked_by, context.check))
            except BarbError as error:
                errors[symbol[:24]] = error
        self.failed = {symbol: str(error) for symbol, error in errors.items()}
        if done:
            return done
        symbol, first = next(iter(errors.items()))
        if len(set(self.failed.values())) == 1:  # the request's fault, so a form can point to it
            raise first
        raise BarbError(f"None of the {len(errors)} symbols ran. {symbol}: {first}")

    def headline(self) -> str:
        if not self.traded:
            return f"No symbol traded. {self.ranked[0].symbol}: {self.ranked[0].why_empty}"
        among = counted(len(self.traded), "symbol")
        among += " that traded" if self.traded != self.ranked else ""
        costs = "after" if all(one.after_costs for one in self.traded) else "before"
        if self.doubtful == len(self.traded):
            return f"The bars can't tell gain from loss on {among}."
        told = f"{self.winners} of {among} made money, {costs} costs"
        if self.doubtful:
            told += f", and for {self.doubtful} the bars can't tell"
        if ruined := sum(one.wiped_out for one in self.traded):
            return f"{told}; {ruined} wiped the account out."
        median = "" if self.undecided else f"; the median is {self.ranked_by.written(self.median)}"
        return f"{told}{median}."

    def figures(self) -> Iterator[Metric]:
        traded, label, written = self.traded, self.ranked_by.label, self.ranked_by.written
        if traded:
            yield figure("Made Money", f"{self.winners} of {len(traded)}", None, "headline")
            median = figure(f"Median {label}", written(self.median), self.median, "main")
            median.color = None if self.undecided else colour_of(self.median)
            yield median
        holds = {one: one.metrics.benchmark_return_pct for one in traded}
        held = {one: hold for one, hold in holds.items() if hold is not None}
        if held and self.ranked_by is ON_CAPITAL:  # so that the two are on one scale
            usual = float(np.median(list(held.values())))
            ahead = sum(one.result > hold for one, hold in held.items())
            yield figure("Median Buy & Hold", written(usual), usual, "main")
            yield figure("Beat Buy & Hold", f"{ahead} of {len(held)}", None, "main")
        if len(traded) > _SHORT_LIST:
            low, high = np.percentile([one.result for one in traded], [25, 75])
            yield figure("Middle Half", f"{written(low)} to {written(high)}", None, "main")
        trades = sum(one.trades for one in traded)
        yield count_item("Trades", trades, "detail" if trades else "main")

    def line(self, one: Scanned) -> str:
        """For the model."""
        if one.why_empty:
            return f"{one.symbol}: 0 trades — {one.why_empty}"
        won = figures_line([_ANY.item("win_rate", one.metrics.win_rate)])
        told = [self.ranked_by.written(one.result), counted(one.trades, "trade"), won]
        told.append(f"{one.days[0]} to {one.days[1]}")
        if one.undecided:
            told.append("the bars can't tell gain from loss")
        for key in ("max_drawdown_pct", "benchmark_return_pct"):
            if self.ranked_by is ON_CAPITAL and (value := getattr(one.metrics, key)) is not None:
                told.append(figures_line([_ANY.item(key, value)]))
        return f"{one.symbol}: {' | '.join(told)}"

    def histogram(self) -> BarChart:
        """Without the far-off results, beside which all the others would be one bar."""
        results = np.array([one.result for one in self.traded])
        low, high = np.percentile(results, [25, 75])
        reach = 3 * (high - low)
        results = results[(results >= low - reach) & (results <= high + reach)]
        far = len(self.traded) - len(results)
        least = float(np.ptp(results)) / _MOST_BINS or 1
        power = 10.0 ** math.floor(math.log10(least))
        width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
        measures = measured({"result": self.ranked_by.measure(), "symbols": "Symbols"})
        title = "Symbols by result" + (f"; {far} more beyond this range" if far else "")
        return histogram(results, width, round(self.median, 1), measures, title)

    def ranking(self) -> Table:
        measures = measured({"symbol": "Symbol", "result": self.ranked_by.measure()})
        if self.ranked_by is ON_CAPITAL:
            measures |= {n: _ANY.column(n) for n in ("benchmark_return_pct", "max_drawdown_pct")}
        else:
            measures["a_trade"] = self.ranked_by.measure("A trade", 2)
        measures |= {name: _ANY.column(name) for name in ("total_trades", "win_rate")}
        measures |= measured({"from": "From", "to": "To"})
        rows: list[Row] = []
        for one in self.ranked:
            row = one.row | {"result": None, "total_trades": 0}
            if one.trades:
                figures = vars(one.metrics) | {"result": one.result}
                figures["a_trade"] = one.result / one.trades
                row |= {n: round(v, 3) for n in measures if (v := figures.get(n)) is not None}
            rows.append(dict.fromkeys(measures) | row | {"thin": 0 < one.trades < FEW_TRADES})
        unfolded = True if len(rows) <= _SHORT_LIST else None
        return listing(measures, rows, "symbols", thin_key="thin", unfolded=unfolded)

    def notes(self) -> Iterator[Note | str]:
        """What would mislead in a ranking of symbols."""
        if self.failed:
            symbol, why = next(iter(self.failed.items()))
            which = f"{symbol}: " if len(self.failed) > 1 else ""
            yield warning(f"Left out: {some_of(self.failed)}. {which}{_cause(why)}")
        instruments = (one.instrument for one in self.ranked)
        if made_up := some_of(each.label for each in instruments if each.synthetic):
            yield warning(f"{made_up} says nothing of real markets.")
        yield from self._about_points()
        leveraged = [one for one in self.traded if one.leverage]
        if leveraged and self.ranked_by is ON_CAPITAL:
            most = max(leveraged, key=lambda one: one.metrics.max_leverage or 0).leverage
            names = some_of(one.symbol for one in leveraged)
            yield warning(f"{names} used up to {most} leverage. Buy and hold uses none.")
        yield from self._own_notes()
        yield from unlike_days({one.symbol: one.days for one in self.traded})
        if thin := some_of(one.symbol for one in self.traded if one.trades < FEW_TRADES):
            yield warning(f"{thin}: fewer than {FEW_TRADES} trades, too few to trust.")
        if self.traded and (idle := [one for one in self.ranked if not one.trades]):
            names = some_of(one.symbol for one in idle)
            yield finding(f"No trades on {names}. {idle[0].symbol}: {idle[0].why_empty}")
        yield f"A symbol's result is {self.ranked_by.meaning}."
        if self.ranked_by is not ON_CAPITAL:
            yield "Give capital and a position or risk_per_trade to see buy and hold beside it."
        if len(self.ranked) > 1:
            yield (
                "Symbols that move together are not separate evidence, and a list of today's "
                "stocks leaves out those that failed."
            )
        if self.request.group_by:
            yield "A scan leaves group_by out. Open a symbol's own backtest to see its groups."

    def _about_points(self) -> Iterator[Note]:
        low = min(one.lowest_close for one in self.ranked)
        high = max(one.highest_close for one in self.ranked)
        if self.in_points and len(self.ranked) > 1 and high > _UNLIKE_PRICES * low:
            verb = "are" if len(self.in_points) > 1 else "is"
            span = f"{low:,.5g} to {high:,.0f}"
            yield warning(
                f"{some_of(self.in_points)} {verb} in points, but prices here run from {span}. "
                "Use percents or atr(), and a commission such as 0.05% for costs."
            )
        kinds = {one.instrument.profile for one in self.ranked}
        if len(kinds) > 1 and any(money_in(s.commission) for s in self.request.strategies):
            yield warning(
                "commission is charged on each share, contract or coin alike. Give a percent, such "
                "as 0.05%, or scan each kind of market apart."
            )

    def _own_notes(self) -> Iterator[Note]:
        """What holds for all, and the most common of the warnings that only some have."""
        named = makers_of({one.symbol: one.notes for one in self.traded})
        named.pop(TOO_FEW_TO_TRUST, None)
        yield from (note for note, names in named.items() if len(names) == len(self.traded))
        own = [t for t, n in named.items() if t.warns and len(n) < len(self.traded)]
        own.sort(key=lambda note: -len(named[note]))
        yield from (note.about(some_of(named[note])) for note in own[:_MOST_OWN_WARNINGS])
        if rest := own[_MOST_OWN_WARNINGS:]:
            names = some_of(name for note in rest for name in named[note])
            more = counted(len(rest), "more warning")
            yield warning(f"{more}, on {names}: open their backtests.")


def _symbols(request: ScanRequest, context: ToolContext) -> list[str]:
    stored = context.store.symbols() if context.store else [context.market.instrument.symbol]
    means_all = request.symbols == ["ALL"] and "ALL" not in stored  # it is also a ticker
    if request.symbols and not means_all:
        return request.symbols
    real = [symbol for symbol in stored if symbol != DEMO]
    if len(real) > MAX_SCANNED:
        raise FieldError({"symbols": f"{len(real):,} are stored. Name up to {MAX_SCANNED}."})
    return real or [DEMO]


def _check_tradable(view: View, *, named: bool) -> None:
    """An index is quoted, not traded. Of the many that Barb doesn't know, it lacks volume."""
    if view.instrument.profile not in ("stock", "plain"):
        return
    if view.instrument.symbol in _INDEXES:
        raise BarbError("It is an index, which can't be traded.")
    volume = view.rows.volume[view.rows.between(view.first_day, view.last_day)]
    if not (named or (volume > 0).any()):
        raise BarbError("It has no volume, so it may be an index: name it to scan it.")


def _cause(reason: str) -> str:
    """Its first sentence: the advice that follows would not fit a row."""
    return re.split(r"(?<=[.?]) (?=[A-Z])(?!Did you)", reason)[0]


TOOL = Tool(
    name="scan_backtest",
    command="scan",
    row_action=RowAction(label="backtest it", tool="run_backtest", columns=["symbol"]),
    row_input=lambda given, row: {name: given[name] for name in given if name != "symbols"} | row,
    guidance=(
        "Write levels and filters in percent or ATR, never points. Lead with how many made "
        "money and the median, not with the best."
    ),
    request=ScanRequest,
    run=run,
    takes_symbol=False,
    examples={
        "Does buying three red days work on all my markets?": {
            "title": "Red days, all markets",
            "strategy": {"entry": "streak(red) >= 3", "direction": "long", "exit_bars": 2},
        }
    },
)
