"""Computes a checked expression. Each row gets the value that a chart of its own day showed.

A future's bars are one back-adjusted series, but each row shows its own contract's prices: the
series less that row's shift. Most expressions are linear in the shift. `sma(close, 20)` moves
with it, a slope of 1, and `rsi(close)` doesn't, a slope of 0. They are computed once, on the whole
series. The others, such as percents, have no slope and are computed for each contract.

On bars with splits, a node's slope is the power of the row's scale that it holds: 1 for a price or
a distance, 0 for a ratio and -1 for volume. One that has none, such as `close > 100`, is computed
for each share count.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from threading import get_ident
from typing import Any

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.functions.windows import crossover, rows_crossing
from barb.expressions.joins import Join, SpecialForm, in_utc
from barb.expressions.kinds import Kind, Known, Values, first_known, first_where
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Variable, WarmedUp, Wrapper
from barb.expressions.registry import Dimension, Reads
from barb.expressions.scope import Scope
from barb.market.bars import Floats, Ints, day_date, run_starts
from barb.market.market import History, View

_ROWS_WORTH_A_NOTE = 5
_MOST_SHARED = 4  # indicators, each as large as a column of the bars
_FINITE = {"sma", "ema", "prev", "follow"}  # of a column, so a search for infinities is saved
_LENGTHS_TO_FADE = 40  # Wilder's average, the slowest, then keeps 4e-18 of its seed

# A result's slope for each unit of its source's. What is not here has none.
_FOR_ROLLS = {Dimension.LEVEL: 1, Dimension.REINVESTED: 1}
_FOR_ROLLS |= {Dimension.DISTANCE: 0, Dimension.VOLUME: 0, Dimension.INVARIANT: 0}
_FOR_SPLITS = {Dimension.LEVEL: 1, Dimension.DISTANCE: 1, Dimension.AMOUNT: 1, Dimension.VOLUME: -1}
_FOR_SPLITS |= {Dimension.PERCENT: 0, Dimension.RATIO: 0}
_FOR_SPLITS |= {Dimension.INVARIANT: 0, Dimension.REINVESTED: 0}

ValueOf = Callable[[Node], Floats]


def evaluate(node: Node, scope: Scope) -> Floats:
    """The value on each row."""
    return _traded(node, _as_read(node, scope))


def rows_where(condition: Node, scope: Scope) -> Ints:
    """Where it holds. A cross is rare, so its rows are found without a value for every row."""
    if not condition.calls("crossover", "crossunder") or slope_of(condition, scope) is None:
        return np.flatnonzero(evaluate(condition, scope) == 1)
    scope, parts = _as_read(condition, scope), condition.parts
    a, b = (_evaluate(part, scope) for part in parts)
    a, b = (a, b) if condition.calls("crossover") else (b, a)
    warm = max(first_row(part, scope) for part in parts)
    if (known := first_known(crossover(scope, a[: warm + 2], b[: warm + 2]))) < warm + 2:
        scope.ready[condition] = max(known, warm)
    return rows_crossing(a, b, scope.tolerance)


def adjusted(node: Node, scope: Scope, values: Floats, slope: float, rows: Ints | slice) -> Floats:
    """Turns the node's values on these rows from prices that traded into adjusted ones."""
    if not (slope and scope.adjusted):
        return values
    read = _as_read(node, scope)
    if scope.split:
        return values / read.scales[rows] ** slope
    return values + slope * read.shifts[rows]


def column_of(node: Node, scope: Scope) -> Values:
    """The node as a column that later steps can read across rolls."""
    return Values(_evaluate(node, scope), node.kind, slope_of(node, scope) or 0)


def first_row(node: Node, scope: Scope) -> int:
    """The row from which every part has had a value; the number of rows if one never has."""
    if node not in scope.ready:
        _evaluate(node, scope)
    return scope.ready[node]


def evaluate_aggregate(node: Node, scope: Scope, runs: Runs) -> Floats:
    """One value for each run.

    An aggregate takes each row's prices as they traded. Where several are joined, as in
    `last(close) - first(open)`, they are all of the run's last contract, so a roll is no move.
    A stock's are all in the run's last share count.
    """
    view, lengths = scope.view, np.diff(runs.starts)
    calls = node.aggregates() if scope.adjusted and len(runs.rows) else []
    priced = [c for c in calls if c.is_level or any(slope_of(part, scope) for part in c.parts)]
    shifts: Floats = np.zeros(len(lengths))
    scales: Floats = np.ones(len(lengths))
    if priced:
        last_bars = np.maximum.reduceat(scope.read_bars[runs.rows], runs.starts[:-1])
        shifts = view.history.shift_at(view.base.time[last_bars])
        scales = view.history.scale_on(view.base.day[last_bars])

    def value_of(part: Node) -> Floats:
        if (len(priced) > 1 or scope.split) and (slope := slope_of(part, scope)):
            column = Values(_evaluate(part, scope)[runs.rows], part.kind, slope)
            return column.traded(shifts.repeat(lengths), scales.repeat(lengths))
        return _traded(part, scope)[runs.rows]

    return _aggregate(node, scope, runs, runs.starts[1:] - 1, value_of, (shifts, scales))


def _as_read(node: Node, scope: Scope) -> Scope:
    """A row that holds a roll has the old contract at its open, and the new one at its close."""
    return (scope.at_open or scope) if node.known == Known.OPEN else scope


def _traded(node: Node, scope: Scope) -> Floats:
    return scope.traded(column_of(node, scope))


def _evaluate(node: Node, scope: Scope) -> Floats:
    """On the back-adjusted series if the node has a slope, and else on each row's contract."""
    if (values := scope.computed.get(node)) is not None:
        return values
    ready, linear = 0, slope_of(node, scope) is not None
    match node:
        case Constant():
            values = np.broadcast_to(node.value, scope.size)
        case ColumnRef():
            column = scope.column(node.name)
            assert column
            values = column.array
        case Variable():
            values = scope.computed[node] = _evaluate(node.inner, scope)
        case WarmedUp():
            values = _once_warm(node, scope)
        case SpecialForm():
            join = node.join(scope)
            values = (
                _joined(node, scope, join) if linear else _by_contract(node, scope, {node: join})
            )
            ready = _first_joined(node, scope, join)
        case Call() if node.is_aggregate:
            scope.note(f"{node.text} covers the whole history, not only the rows kept.")
            [value] = evaluate_aggregate(node, scope, Runs.of_all(np.arange(scope.size)))
            if slope := slope_of(node, scope):
                value /= scope.scales[-1] ** slope if scope.size else 1
            values = np.broadcast_to(value, scope.size)
        case Call() if linear or node.pointwise:
            as_traded = not linear or (_covers_history(node) and not scope.split)
            values = _shared(node, scope, partial(_traded if as_traded else _evaluate, scope=scope))
        case _:
            values = _by_contract(node, scope, {})
    # A branch of `if` may be unknown on purpose, to leave rows out.
    needed = node.parts[:1] if node.calls("if") else node.parts
    ahead = node.length if isinstance(node, Call) and node.calls("next") else 0
    scope.ready[node] = max(
        ready, first_known(values), *(first_row(part, scope) - ahead for part in needed)
    )
    return values


def _shared(call: Call, scope: Scope, value_of: ValueOf) -> Floats:
    """As `_apply`, but an indicator of plain columns is computed once within `scope.sharing()`."""
    kept = scope.shared.get(get_ident())
    if kept is None or call.pointwise or not _of_columns(call):
        return _apply(call, scope, value_of)
    key = call.called, *(a.name if isinstance(a, ColumnRef) else a for a in call.arguments)
    if key not in kept:
        if len(kept) == _MOST_SHARED:
            del kept[next(iter(kept))]
        kept[key] = _apply(call, scope, value_of)
    return kept[key]


def _of_columns(call: Call) -> bool:
    return all(isinstance(part, ColumnRef) for part in call.parts)


def _aggregate(
    node: Node, scope: Scope, runs: Runs, places: Ints, value_of: ValueOf, chart: tuple[Any, Any]
) -> Floats:
    """The running value at these places of the runs. `value_of` gives a part on the runs' rows,
    and the chart's shift and scale apply to a level that is read straight from the bars."""
    if isinstance(node, Constant):
        return np.full(len(places), node.value)
    assert isinstance(node, Call)
    if not node.is_aggregate:
        return _apply(node, scope, lambda p: _aggregate(p, scope, runs, places, value_of, chart))
    if len(runs.rows) == 0:
        return np.full(len(places), 0.0 if node.calls("count") else np.nan)
    values = _apply(node, scope, value_of, replace(runs, wanted=places))[places]
    return Values(values, node.kind, int(node.is_level)).traded(*chart)


def _apply(call: Call, scope: Scope, value_of: ValueOf, runs: Runs | None = None) -> Floats:
    function = call.function
    supplied: list[Any] = [
        scope.bars if name == "bars" else scope if name == "scope" else runs
        for name in function.supplied
    ]

    def compute(*arguments: Any) -> Floats:
        scope.check()
        with np.errstate(all="ignore"):
            return function.compute(*supplied, *arguments)

    # The deepest first, so that few results wait in memory for the rest.
    parts = sorted(call.parts, key=lambda part: -part.depth)
    if function.folds:
        result = value_of(parts[0])
        for part in parts[1:]:
            result = compute(result, value_of(part))
    else:
        values = {part: value_of(part) for part in parts}
        result = compute(*(values[a] if isinstance(a, Node) else a for a in call.arguments))
    if call.kind is Kind.CONDITION or (function.name in _FINITE and _of_columns(call)):
        return result
    infinite = np.isinf(result)  # as after a division by zero, which is unknown
    return np.where(infinite, np.nan, result) if infinite.any() else result


def _once_warm(node: WarmedUp, scope: Scope) -> Floats:
    values, ready = _evaluate(node.inner, scope), first_row(node.inner, scope)
    left_out = ~np.isnan(values[:ready])
    if not left_out.any():
        return values
    days = scope.bars.day
    if np.sum(left_out & (days[:ready] >= scope.view.first_day)) >= _ROWS_WORTH_A_NOTE:
        until = f"before {day_date(days[ready])}" if ready < scope.size else "on any row"
        scope.note(f"A part of '{node.text}' has no value {until}, so those rows don't count.")
    return np.concatenate([np.full(ready, np.nan), values[ready:]])


def _joined(node: SpecialForm, scope: Scope, join: Join) -> Floats:
    there, runs = node.scope or scope, join.runs
    if runs is None:
        return np.append(_evaluate(node.inner, there), np.nan)[join.places]
    values, found = np.full(scope.size, np.nan), join.places >= 0
    places = join.places[found]
    values[found] = _aggregate(
        node.inner, there, runs, places, lambda part: _evaluate(part, there)[runs.rows], (0, 1)
    )
    return values


def _first_joined(node: SpecialForm, scope: Scope, join: Join) -> int:
    """The first row that reads one on which every part has had a value."""
    there = node.scope or scope
    if join.runs is None:
        ready = first_row(node.inner, there)
        return first_where(lambda places: places >= ready, join.places)
    parts = [part for call in node.inner.aggregates() for part in call.parts]
    ready = max((first_row(part, there) for part in parts), default=0)
    rows_read = np.append(join.runs.rows, -1)
    return first_where(lambda places: rows_read[places] >= ready, join.places)


# Rolls and splits


def slope_of(node: Node, scope: Scope) -> float | None:
    """What the node gains if every price of the scope's bars gains 1; None if that varies."""
    if node in scope.slopes:
        return scope.slopes[node]
    slope: float | None = 0
    if isinstance(node, ColumnRef):
        column = scope.column(node.name)
        slope = column.slope if column else 0
    elif isinstance(node, Wrapper):
        slope = slope_of(node.inner, scope)
    elif isinstance(node, SpecialForm):
        there = node.scope or scope
        slope = (slope_of if node.form in ("on", "of") else _aggregate_slope)(node.inner, there)
        if slope and there.view.history is not scope.view.history:
            slope = None  # it follows other rolls
    elif isinstance(node, Call) and (scope.split or not _covers_history(node)):
        slope = _of_call(node, [slope_of(part, scope) for part in node.parts], scope)
        slope = (slope or 0) if _covers_history(node) else slope
    scope.slopes[node] = slope
    return slope


def _covers_history(node: Node) -> bool:
    """Whether it sums up all the rows. No chart shows that, so it takes each row as it traded."""
    return node.is_aggregate or node.calls("rank")


def _aggregate_slope(node: Node, scope: Scope) -> float | None:
    if not isinstance(node, Call):
        return 0
    of_part = slope_of if node.is_aggregate else _aggregate_slope
    return _of_call(node, [of_part(part, scope) for part in node.parts], scope)


def _of_call(call: Call, of_parts: list[float | None], scope: Scope) -> float | None:
    slopes = [slope for slope in of_parts if slope is not None]
    if len(slopes) < len(of_parts):
        return None
    factor = (_FOR_SPLITS if scope.split else _FOR_ROLLS).get(call.function.dimension)
    if scope.adjusted and call.reads_bars:
        return factor
    if not any(slopes):
        return 0
    match call.called, call.parts:
        case "multiply", _ if scope.split:
            return slopes[0] + slopes[1]
        case "divide", _ if scope.split:
            return slopes[0] - slopes[1]
        case "add" | "subtract", _ if scope.split:
            return slopes[0] if slopes[0] == slopes[1] else None
        case "add", _:
            return slopes[0] + slopes[1]
        case "subtract", _:
            return slopes[0] - slopes[1]
        case "negate", _ if not scope.split:
            return -slopes[0]
        case "multiply", [Constant(value=times), _] | [_, Constant(value=times)]:
            return sum(slopes) * times
        case "divide", [_, Constant(value=divisor)] if divisor:
            return slopes[0] / divisor
    shared = {s for s, p in zip(slopes, call.parts, strict=True) if p.kind is not Kind.CONDITION}
    return factor * shared.pop() if factor is not None and len(shared) == 1 else None


def _by_contract(node: Node, scope: Scope, joins: dict[Node, Join]) -> Floats:
    """Each stretch of rows between rolls or splits, of any bars read, from a chart of its own."""
    views = {each.view.history: each.view for each in (scope, *scope.opened.values())}
    shifts = {h: _shifts_at_rows(view, scope) for h, view in views.items() if h.closed_gaps}
    scales = {h: h.scale_on(scope.view.base.day[scope.read_bars]) for h in views if h.splits}
    marks = [*shifts.values(), *scales.values()]
    stretches: dict[tuple[float, ...], list[tuple[int, int]]] = {}  # several, if a step sorted them
    for start, stop in pairwise(run_starts(*marks).tolist()):
        stretches.setdefault(tuple(s[start] for s in marks), []).append((start, stop))
    values = np.empty(scope.size)
    linear: dict[Node, Floats] = {}
    for spans in stretches.values():
        first = spans[0][0]
        shift = {history: by_row[first] for history, by_row in shifts.items()}
        scale = {history: by_row[first] for history, by_row in scales.items()}
        shown = _Chart(shift, scale, linear, joins).computed(node, scope, first, spans[-1][1])
        for start, stop in spans:
            values[start:stop] = shown[start - first : stop - first]
    return values


def _shifts_at_rows(view: View, scope: Scope) -> Floats:
    """For each of the scope's rows, what the view's rolls after that row added to its prices."""
    own, history, bars = scope.view, view.history, scope.read_bars
    if history is own.history:
        return scope.shifts
    if history.bars.size.intraday and own.base.size.intraday:
        rolls = in_utc(history.roll_times, view)
        return history.shifts[rolls.searchsorted(in_utc(own.base.time[bars], own), "right")]
    days = np.append(history.bars.day, np.iinfo(np.int32).max)
    roll_days = days[history.bars.time.searchsorted(history.roll_times)]
    return history.shifts[roll_days.searchsorted(own.base.day[bars], "right")]


@dataclass(frozen=True)
class _Chart:
    """The bars at one contract's prices. It computes only the rows asked for and their warm-up."""

    shifts: dict[History, float]
    scales: dict[History, float]
    linear: dict[Node, Floats]  # on the whole back-adjusted series; all the charts share them
    joins: dict[Node, Join]  # likewise
    # Each node's first row, its values from there, and how far past a request to compute next.
    cache: dict[Node, tuple[int, Floats, int]] = field(default_factory=dict)

    def values(self, node: Node, scope: Scope, start: int, stop: int) -> Floats:
        if (slope := slope_of(node, scope)) is not None:
            if node not in self.linear:
                self.linear[node] = _evaluate(node, scope)
            return Values(self.linear[node][start:stop], node.kind, slope).traded(*self._own(scope))
        if node.pointwise and not isinstance(node, Variable):
            return self.computed(node, scope, start, stop)
        first, values, spare = self.cache.get(node, (start, np.empty(0), 8))
        if start < first or stop > first + len(values):
            # The margin grows, so that a shared node is computed only a few times.
            last = min(max(stop, first + len(values)) + spare, scope.size)
            first = max(min(start, first) - spare, 0)
            values = self.computed(node, scope, first, last)
            self.cache[node] = first, values, 8 * spare
        return values[start - first : stop - first]

    def computed(self, node: Node, scope: Scope, start: int, stop: int) -> Floats:
        if isinstance(node, SpecialForm):
            return self._joined(node, scope, start, stop)
        if isinstance(node, Wrapper):
            ready = first_row(node.inner, scope) if isinstance(node, WarmedUp) else 0
            values = self.values(node.inner, scope, start, stop)
            if ready <= start:
                return values
            return np.where(np.arange(start, stop) < ready, np.nan, values)
        assert isinstance(node, Call)
        if node.pointwise:
            return _apply(node, scope, partial(self.values, scope=scope, start=start, stop=stop))
        # A level is read from the back-adjusted bars, and shifted afterwards.
        own, is_level = self._own(scope), node.is_level
        back, ahead = _reach(node, scope)
        while True:
            first, last = max(start - back, 0), min(stop + ahead, scope.size)
            rows = scope.stretch(first, last, *((0, 1) if is_level else own))
            parts = {part: self.values(part, scope, first, last) for part in node.parts}
            if first == 0 or _is_warm(node, list(parts.values()), rows, start - first):
                values = _apply(node, rows, parts.__getitem__)[start - first : stop - first]
                return Values(values, node.kind, int(is_level)).traded(*own)
            back *= 8

    def _joined(self, node: SpecialForm, scope: Scope, start: int, stop: int) -> Floats:
        if node not in self.joins:
            self.joins[node] = node.join(scope)
        there, runs = node.scope or scope, self.joins[node].runs
        places = self.joins[node].places[start:stop]
        values, found = np.full(len(places), np.nan), places >= 0
        if not found.any():
            return values
        places = places[found]
        first, last = int(places.min()), int(places.max()) + 1
        if runs is None:
            values[found] = self.values(node.inner, there, first, last)[places - first]
            return values
        first = int(runs.first[first])
        rows = runs.rows[first:last]
        heads = runs.starts[(runs.starts >= first) & (runs.starts < last)]
        low, high = int(rows.min()), int(rows.max()) + 1
        values[found] = _aggregate(
            node.inner,
            there.stretch(low, high),
            Runs(rows - low, np.append(heads, last) - first, runs.backwards),
            places - first,
            lambda part: self.values(part, there, low, high)[rows - low],
            self._own(there),
        )
        return values

    def _own(self, scope: Scope) -> tuple[float, float]:
        return self.shifts.get(scope.view.history, 0), self.scales.get(scope.view.history, 1)


def _reach(call: Call, scope: Scope) -> tuple[int, int]:
    """How many rows it reads before and after its own. `_is_warm` may find the first too few."""
    if Reads.WINDOW in call.reads:
        return (0, call.length) if call.calls("next") else (call.length + 1, 0)
    if call.reads & (Reads.FADING | Reads.SEARCH):
        return (_LENGTHS_TO_FADE + 1) * (call.length + 1), 0
    return (0, 0) if call.reads == Reads.ROW else (scope.size, 0)


def _is_warm(call: Call, arguments: Sequence[Floats], rows: Scope, warm_up: int) -> bool:
    """Whether the first `warm_up` of these rows give the rest the values that all history would."""
    x = arguments[0][:warm_up] if arguments else np.zeros(warm_up)
    if Reads.FADING in call.reads:
        telling = np.abs(np.diff(x)) > 0 if call.calls("rsi") else ~np.isnan(x)
        return bool(telling.sum() >= _LENGTHS_TO_FADE * call.length)
    if call.calls("same_time"):
        clock = rows.bars.clock
        earlier = np.bincount(clock[:warm_up], minlength=clock.max() + 1)
        return bool((earlier[clock[warm_up:]] >= call.length).all())
    if Reads.SEARCH in call.reads:
        found = (x != 1 if call.calls("streak") else x == 1).sum()
        skipped = call.arguments[-1]
        return bool(found > (skipped if isinstance(skipped, int) else 0))
    return True
