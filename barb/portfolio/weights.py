"""When a portfolio rebalances, and to which weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from barb.errors import FieldError, in_field
from barb.expressions.compiler import compile_rule, define
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import ALWAYS, known_at
from barb.expressions.kinds import NUMERIC, Kind, Known, Values
from barb.expressions.nodes import Call, ColumnRef, Constant, Node
from barb.expressions.pitfalls import note_pitfalls
from barb.expressions.registry import CONDITION, NUMBER, Accepts
from barb.expressions.scope import Check, Others, Scope
from barb.market.bars import COLUMNS, Flags, Floats, Ints, day_date
from barb.market.timeframes import DAILY
from barb.notes import Note
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import A_WEEK, Universe

MAX_LEVERAGE = 10  # times the equity, long and short together


@dataclass(frozen=True)
class Schedule:
    """A row for each rebalance, and a column for each symbol."""

    days: Ints  # the last of each one's row
    weights: Floats
    unknown: Flags  # the weights that are 0 for lack of a value
    due: Ints  # the instant from which each symbol may trade
    rate_days: Ints
    rates: Floats  # of cash, in percent a year, after each of those days
    latest: Floats | None  # the weights by the period's last bars, if no rebalance took them
    reads_close: bool
    warmed_up: bool  # it starts after the period's first row, on which no weight was known
    notes: list[Note]


class _Evaluator:
    """Works expressions out on each symbol's own rows."""

    def __init__(
        self, universe: Universe, names: Mapping[str, str], check: Check, others: Others
    ) -> None:
        self.universe = universe
        self.ranks: dict[str, Floats] = {}
        self.read: list[tuple[int, Node]] = []  # all that a trade depends on
        self.portable: dict[tuple[str, Accepts], Node] = {}  # compiled once for all the symbols
        self.scopes = [
            Scope.of(asset.view, check, others, places=partial(self._place, n), of_portfolio=True)
            for n, asset in enumerate(universe.assets)
        ]
        for name, text in names.items():
            for scope in self.scopes:
                with in_field(f"map.{name}"):
                    define(name, text, scope)

    def values(self, column: int, rule: float | str, wanted: Accepts = NUMBER) -> Floats:
        scope = self.scopes[column]
        if not isinstance(rule, str):
            return np.full(scope.size, rule)
        if node := self.portable.get((rule, wanted)):
            note_pitfalls(node, scope)
        else:
            node = compile_rule(rule, scope, wanted)
            if all(map(_is_portable, node.walk())):
                self.portable[rule, wanted] = node
        self.read.append((column, node))
        return evaluate(node, scope)

    def of_lead(self, rule: float | str, wanted: Accepts) -> Floats:
        values, lead = np.full(len(self.universe.rows), np.nan), self.universe.lead
        values[self.universe.places[lead]] = self.values(lead, rule, wanted)
        return values

    def weights(self, spec: Portfolio) -> Floats:
        """A column for each symbol."""
        assets, columns = self.universe.assets, []
        with in_field("weight"):
            if isinstance(spec.weight, str) and (table := self._by_place(spec.weight)) is not None:
                return self._where_known(table)
        given = spec.weights(assets[0].symbol)
        for column, asset in enumerate(assets):
            with in_field(f"weight.{asset.symbol}" if isinstance(spec.weight, dict) else "weight"):
                columns.append(self.values(column, given[asset.symbol]))
        return self._where_known(self.universe.table(columns, np.nan))

    def _by_place(self, rule: str) -> Floats | None:
        """A rule that reads one place and nothing else is worked out for all symbols at once."""
        scope = self.scopes[0]
        node = compile_rule(rule, scope, NUMBER)
        read = {part.text for part in node.walk() if not _is_arithmetic(part)}
        if len(scope.names) != 1 or read != scope.names.keys():
            return None
        [name], [places] = read, self.ranks.values()
        together = scope.of_groups({name: Values(places.ravel(), Kind.NUMBER)}, places.size)
        return evaluate(node, together).reshape(places.shape)

    def _where_known(self, table: Floats) -> Floats:
        return np.where(self.universe.last_days < 0, np.nan, table)

    def _place(self, column: int, text: str) -> Floats:
        if text not in self.ranks:
            columns = [self.values(n, text) for n in range(len(self.scopes))]
            values = self._where_known(self.universe.table(columns, np.nan))
            places = 1.0 + np.argsort(-values, axis=1, kind="stable").argsort(axis=1)
            self.ranks[text] = np.where(np.isnan(values), np.nan, places)
        return self.ranks[text][:, column].take(self.universe.places[column])

    def known(self) -> Ints:
        """For each row, when the last price that any rule reads had traded, on any exchange."""
        known, assets = np.full(len(self.universe.rows), ALWAYS), self.universe.assets
        for column, node in self.read:
            places = self.universe.places[column]
            own_close = node.known == Known.CLOSE and not node.other_symbols
            at = assets[column].row_ends if own_close else known_at(node, self.scopes[column])
            known[places] = np.maximum(known[places], at)
        return known


def _is_portable(node: Node) -> bool:
    """Whether it holds nothing of the symbol for which it was compiled, as `on` or a name does."""
    if isinstance(node, ColumnRef):
        return node.name in COLUMNS
    return isinstance(node, Call | Constant) and node.kind in (*NUMERIC, Kind.CONDITION)


def _is_arithmetic(node: Node) -> bool:
    """Whether it does the same to any symbol's values."""
    if isinstance(node, Call):
        return node.pointwise and (node.is_operator or not node.function.supplied)
    return isinstance(node, Constant)


def schedule_for(spec: Portfolio, universe: Universe, check: Check, others: Others) -> Schedule:
    evaluator = _Evaluator(universe, spec.map, check, others)
    assets, view = universe.assets, universe.view
    table, row_days = evaluator.weights(spec), universe.last_days.max(axis=1)
    weights, wanted = np.nan_to_num(table), np.ones(len(table), dtype=bool)
    if spec.rebalance and not spec.on_change:
        with in_field("rebalance"):
            wanted = evaluator.of_lead(spec.rebalance, CONDITION) == 1
    # Before cash_yield is read, since no trade waits for that.
    known = evaluator.known()
    reads_close = any(node.known == Known.CLOSE for _, node in evaluator.read)
    with in_field("cash_yield"):
        rates = pd.Series(evaluator.of_lead(spec.cash_yield or 0.0, NUMBER)).ffill().fillna(0)

    usable, first_day = _can_trade(universe), view.first_day
    in_time = usable & (spec.earliest_fill(row_days) <= first_day)
    if universe.under_way and in_time.any():
        first_day = row_days[in_time].max()
    in_period = np.flatnonzero((row_days >= first_day) & (row_days <= view.last_day))
    rows = in_period[usable[in_period]]
    waited = int(np.argmax(~np.isnan(table[rows]).all(axis=1))) if len(rows) else 0
    rows = rows[waited:]
    # What is asked for on a row that can't trade waits for the next that can.
    chosen = np.diff(wanted.cumsum()[rows], prepend=-1) > 0
    if spec.on_change:
        chosen = (np.diff(weights[rows], axis=0, prepend=np.nan) != 0).any(axis=1)
    rows = rows[chosen]
    if (gross := np.abs(weights[rows]).sum(axis=1)).max(initial=0) > MAX_LEVERAGE:
        day, most = day_date(row_days[rows[gross.argmax()]]), f"the most is {MAX_LEVERAGE}"
        problem = f"On {day} these add up to {gross.max():,.4g} times the equity; {most}."
        raise FieldError({"weight": f"{problem} For 60%, write 0.6 or 60%."})
    ends = universe.table([asset.row_ends for asset in assets], ALWAYS)[rows]
    ends = np.where(universe.last_days[rows] < 0, ends.max(axis=1, keepdims=True), ends)
    untaken = len(rows) and in_period[-1] > rows[-1]
    return Schedule(
        days=row_days[rows],
        weights=weights[rows],
        unknown=np.isnan(table[rows]),
        due=np.maximum(ends, known[rows, None]),
        rate_days=np.maximum.accumulate(row_days),
        rates=rates.to_numpy(),
        latest=weights[in_period[-1]] if untaken else None,
        reads_close=reads_close,
        warmed_up=waited > 0,
        notes=[note for scope in evaluator.scopes for note in scope.notes],
    )


def _can_trade(universe: Universe) -> Flags:
    """The rows that are finished, and on which no symbol is shut for a holiday."""
    days, assets = universe.last_days, universe.assets
    usable = np.ones(len(days), dtype=bool)
    for asset, places in zip(assets, universe.places, strict=True):
        usable[places[-1]] &= asset.ended or not asset.view.unfinished
    if universe.view.rows.size == DAILY:
        today = universe.rows[:, None]
        lives = today <= [a.view.base.day[-1] if a.ended else a.view.last_day for a in assets]
        shut = (days < 0) & lives & (today - np.maximum.accumulate(days) < A_WEEK)
        usable &= ~shut.any(axis=1)
    return usable
