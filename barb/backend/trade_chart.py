"""Why a trade happened, for its chart: the backtest is run again and the trade looked up."""

import json
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from barb.backend.chart_lines import MAX_LINES, Shown, is_price, listed
from barb.backtest.engine import Backtest, run
from barb.contract.backend import ChartedTrade, Clause, Exit, Line, Why
from barb.errors import BarbError
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import Kind, Values
from barb.expressions.nodes import ColumnRef, Constant, Node, as_at_open
from barb.expressions.output import cells
from barb.expressions.scope import Others, Scope
from barb.ledger.fills import ENTRY, EXIT_REASONS, Fill
from barb.market import Market
from barb.market.bars import Floats, day_date
from barb.records import Records
from barb.tools.strategies import BacktestRequest

MAX_CLAUSES = 8
_PRICE_FIELDS = ("entry_stop", "entry_limit", "stop_price", "exit_target")


class FoundTrade:
    def __init__(self, market: Market, backtest: Backtest, index: int) -> None:
        self.market = market  # of only the stored bars that the backtest chose
        self._run, self._index, self._signal = backtest, index, backtest.signal_of(index)
        position = backtest.ledger.positions[0]
        self._fills = position.fills[position.entries[index] : position.exits[index] + 1]
        self._times, self._entry_bar = position.prices.bars.time, position.entry_bar[index]
        self.entry_time = int(self._times[self._entry_bar])

    def lines(self, shown: Shown) -> list[Line]:
        """The prices at which its orders rest, and those that its conditions compare with."""
        signal, scope = self._signal, self._signal.scope
        named = {node.plain: node for node in scope.named.values()}
        levels = [
            named.get(line, line)
            for field, node in signal.levels.items()
            if field.endswith(_PRICE_FIELDS) and not isinstance(node, Constant | ColumnRef)
            for line in node.market_parts()
            if line.is_line or not node.reads_own
        ]
        nodes = [as_at_open(node) if signal.at_open else node for node in levels]
        for condition in (signal.entry, *signal.exit_conditions):
            nodes += _prices_in(condition, scope)
        distinct = {node.text: node for node in nodes}
        return [shown.line(node, scope) for node in list(distinct.values())[:MAX_LINES]]

    def why(self, shown: Shown) -> Why:
        view, fills, signal, row = self._run.view, self._fills, self._signal, self._signal.row
        known_at = view.starts[row] if signal.at_open else view.starts[row + 1] - 1
        opened, day = view.rows.stamps(slice(row, row + 1))[0], day_date(view.rows.day[row])
        bought = fills["reason"] == ENTRY
        stops, targets = self._run.level_paths(self._index)
        return Why(
            signal_time=(opened if view.rows.size.intraday else day).isoformat(),
            signal_candle=shown.candle_at(view.base.time[known_at]),
            clauses=_clauses(signal.entry, signal.scope, row),
            stops=self._by_candle(stops, shown),
            exits=self._marks(fills[~bought], shown),
            targets=self._by_candle(targets, shown) if len(np.unique(targets)) > 1 else [],
            entries=self._marks(fills[bought], shown) if bought.sum() > 1 else [],
        )

    def _marks(self, fills: Records[Fill], shown: Shown) -> list[Exit]:
        places = map(shown.candle_at, self._times[fills["bar"]])
        prices = self._run.ledger.points.tidy(shown.traded(fills["price"]))
        sizes = np.abs(fills["quantity"]) / shown.scale
        reasons = [
            EXIT_REASONS[reason] if reason != ENTRY else "add" if n else "entry"
            for n, reason in enumerate(fills["reason"])
        ]
        return [
            Exit(candle=place, price=price, quantity=size, reason=reason)
            for place, price, size, reason in zip(places, prices, sizes, reasons, strict=True)
            if place is not None
        ]

    def _by_candle(self, path: Floats, shown: Shown) -> list[float | None]:
        since_entry = self._times.searchsorted(shown.end_times, "right") - 1 - self._entry_bar
        closed_before = np.append(False, since_entry[:-1] >= len(path) - 1)
        levels = shown.traded(path[np.clip(since_entry, 0, len(path) - 1)])
        held = (since_entry >= 0) & ~closed_before
        return listed(np.where(held, self._run.ledger.points.tidy(levels), np.nan))


def find_trade(market: Market, trade: ChartedTrade, others: Others) -> FoundTrade | None:
    """None if the backtest no longer makes it, as may be after the bars have changed."""
    try:
        own, backtest = _rerun(market, json.dumps(trade.input), others)
        entered = pd.Timestamp(trade.entry_time).as_unit("ns").value
    except (BarbError, ValueError):
        return None
    [position] = backtest.ledger.positions
    same = position.prices.bars.time[position.entry_bar] == entered
    found = np.flatnonzero(same & np.isclose(position.entry_price, trade.entry_price, 1e-9, 0))
    return FoundTrade(own, backtest, int(found[0])) if len(found) else None


@lru_cache(maxsize=1)  # a trader steps through one backtest's trades
def _rerun(market: Market, tool_input: str, others: Others) -> tuple[Market, Backtest]:
    backtest = run(BacktestRequest.parse(json.loads(tool_input)), market, others=others)
    return market.holding([backtest.view.history]) if market.histories[1:] else market, backtest


def _prices_in(condition: Node, scope: Scope) -> Iterator[Node]:
    """Its largest parts that are prices, but for those that the candles themselves show."""

    @cache
    def priced(node: Node) -> bool:
        own = node.kind is not Kind.CONDITION and not (node.calendar_only or node.other_symbols)
        return own and not node.reads_own and is_price(node, evaluate(node, scope), scope)

    def on_the_candles(node: Node) -> bool:
        if node.calls("prev") and scope.view.rows.size.intraday:
            return on_the_candles(node.parts[0].plain)
        return isinstance(node, ColumnRef)

    for node in condition.walk(into=lambda part: not priced(part)):
        if priced(node) and not on_the_candles(node.plain):
            yield node


def _clauses(entry: Node, scope: Scope, row: int) -> list[Clause]:
    def joins(node: Node) -> bool:
        return node.plain.calls("and", "or")

    # The links of a chain of comparisons share its text.
    links: dict[str, list[Node]] = {}
    for node in entry.walk(into=joins):
        if not joins(node) and not isinstance(node.plain, Constant):
            links.setdefault(node.plain.text, []).append(node.plain)
    # Only the loop had the account's values. A clause that the entry needed must have held.
    needed = {node.plain.text for node in entry.walk(into=lambda part: part.plain.calls("and"))}
    clauses = []
    for text, nodes in list(links.items())[:MAX_CLAUSES]:
        if any(node.reads_own for node in nodes):
            clauses.append(Clause(text=text, holds=text in needed or None))
            continue
        value = np.min([evaluate(node, scope)[row] for node in nodes])
        sides = {part.text: part for node in nodes for part in node.parts if _varies(part)}
        values = [_written(side, scope, row) for side in sides.values()]
        holds = None if np.isnan(value) else bool(value)
        clauses.append(Clause(text=text, holds=holds, values=values))
    return clauses


def _varies(node: Node) -> bool:
    return node.kind is not Kind.CONDITION and not isinstance(node, Constant)


def _written(node: Node, scope: Scope, row: int) -> str:
    values = evaluate(node, scope)
    cell = cells(Values(values[row : row + 1], node.kind), scope, as_labels=True)[0]
    if not isinstance(cell, float):
        return "unknown" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell
    digits = 7 if abs(cell) >= 1000 or is_price(node, values, scope) else 4
    return f"{values[row]:,.{digits}g}" if abs(cell) < 1e6 else f"{cell:,.0f}"
