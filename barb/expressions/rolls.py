"""How an expression depends on contract rolls and splits, and how much history it needs.

A future's bars are one back-adjusted series, but each row shows its own contract's prices: the
series less that row's shift. Most expressions are linear in the shift. `sma(close, 20)` moves
with it, a slope of 1, and `rsi(close)` doesn't, a slope of 0. They are computed once, on the whole
series. The others, such as percents, have no slope and are computed for each contract.

On bars with splits, a node's slope is the power of the row's scale that it holds: 1 for a price or
a distance, 0 for a ratio and -1 for volume. One that has none, such as `close > 100`, is computed
for each share count.

A function that no list here names is still right, but may be slow.
"""

from collections.abc import Sequence

import numpy as np

from barb.expressions.joins import Elsewhere, in_utc
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Wrapper, is_aggregate
from barb.expressions.registry import Reads
from barb.expressions.scope import Scope
from barb.market.bars import Floats
from barb.market.market import View

# Functions of the bars that give a price, and those that give a distance or ignore prices.
LEVELS = {
    *("midpoint", "typical_price", "vwma", "vwap", "anchored_vwap", "supertrend", "sar"),
    *("kc_upper", "kc_middle", "kc_lower", "donchian_upper", "donchian_lower"),
    *("vwap_upper", "vwap_lower"),
    *("pivothigh", "pivotlow", "poc", "value_area_high", "value_area_low", "total_return"),
}
_LEVEL_FREE = {
    *("gap", "range", "body", "upper_wick", "lower_wick", "green", "red", "doji", "inside_bar"),
    *("outside_bar", "stoch_k", "stoch_d", "cci", "williams_r", "tr", "atr", "adx", "plus_di"),
    *("minus_di", "supertrend_dir", "obv", "ad_line", "volume_sma", "volume_ratio"),
}
# Functions of arguments that share a slope: those that keep it, and those in which it cancels.
_KEEPS = {
    *("if", "least", "greatest", "prev", "next", "_bar_before", "valuewhen", "same_time"),
    *("follow", "at_entry"),
    *("rolling_mean", "rolling_max", "rolling_min", "cummax", "cummin", "sma", "ema", "wma"),
    *("linreg", "hma", "rma", "bbands_upper", "bbands_middle", "bbands_lower"),
    *("mean", "median", "min", "max", "first", "last", "percentile"),
}
_CANCELS = {
    *("greater", "less", "at_least", "at_most", "equal", "unequal", "crossover", "crossunder"),
    *("change", "momentum", "rolling_std", "rsi", "macd", "macd_signal", "macd_hist", "rising"),
    *("falling", "bbands_pctb", "std", "correlation", "time_of_max", "time_of_min"),
}
# The same for a split's scale.
_POWERS = {
    **dict.fromkeys(("gap", "range", "body", "upper_wick", "lower_wick", "tr", "atr"), 1),
    **dict.fromkeys(("obv", "ad_line", "volume_sma"), -1),
}
# The last is always that of one first share.
_UNSCALED = {"gap_pct", "range_pct", "body_pct", "natr", "kc_width", "mfi", "total_return"}
_KEEPS_SCALE = {
    *("add", "subtract", "negate", "abs", "change", "momentum", "rolling_std", "std"),
    *("macd", "macd_signal", "macd_hist", "sum", "rolling_sum", "cumsum"),
}
_CANCELS_SCALE = {"sign", "change_pct", "roc", "bbands_width", "rank"}
# These read no further than their length. An indicator's seed fades, and it steps over unknowns.
_WINDOWS = {
    *("prev", "next", "_bar_before", "change", "change_pct", "roc", "momentum", "gap_pct", "mfi"),
    *("rolling_mean", "rolling_sum", "rolling_max", "rolling_min", "rolling_std", "rolling_count"),
    *("crossover", "crossunder", "rising", "falling"),
}
_INDICATORS = {
    *("linreg", "cci"),
    *("sma", "ema", "wma", "hma", "rma", "rsi", "macd", "macd_signal", "macd_hist", "natr"),
    *("bbands_upper", "bbands_middle", "bbands_lower", "bbands_width", "bbands_pctb", "kc_width"),
}
_LENGTHS_TO_FADE = 40  # Wilder's average, the slowest, then keeps 4e-18 of its seed
_SEARCHES = {"streak", "bars_since", "valuewhen", "same_time"}  # back to a row that suits them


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
    elif isinstance(node, Elsewhere):
        there = node.scope or scope
        slope = (slope_of if node.form in ("on", "of") else _aggregate_slope)(node.inner, there)
        if slope and there.view.history is not scope.view.history:
            slope = None  # it follows other rolls
    elif isinstance(node, Call) and (scope.split or not covers_history(node)):
        slope = _of_call(node, [slope_of(part, scope) for part in node.parts], scope)
        slope = (slope or 0) if covers_history(node) else slope
    scope.slopes[node] = slope
    return slope


def covers_history(node: Node) -> bool:
    """Whether it sums up all the rows. No chart shows that, so it takes each row as it traded."""
    return is_aggregate(node) or node.calls("rank")


def _aggregate_slope(node: Node, scope: Scope) -> float | None:
    if not isinstance(node, Call):
        return 0
    of_part = slope_of if is_aggregate(node) else _aggregate_slope
    return _of_call(node, [of_part(part, scope) for part in node.parts], scope)


def _of_call(call: Call, of_parts: list[float | None], scope: Scope) -> float | None:
    slopes = [slope for slope in of_parts if slope is not None]
    if len(slopes) < len(of_parts):
        return None
    slope = _for_rolls(call, slopes, scope)
    return _for_splits(call, slopes, slope) if scope.split else slope


def _for_rolls(call: Call, slopes: list[float], scope: Scope) -> float | None:
    name = call.function.name
    if call.reads_bars and scope.adjusted:
        return 1 if name in LEVELS else 0 if name in _LEVEL_FREE else None
    if not any(slopes):
        return 0
    match name, call.parts:
        case "add", _:
            return slopes[0] + slopes[1]
        case "subtract", _:
            return slopes[0] - slopes[1]
        case "negate", _:
            return -slopes[0]
        case "multiply", [Constant(value=factor), _] | [_, Constant(value=factor)]:
            return sum(slopes) * factor
        case "divide", [_, Constant(value=divisor)] if divisor:
            return slopes[0] / divisor
    shared = set(slopes[1:] if name in ("if", "valuewhen") else slopes)
    if len(shared) == 1 and name in _KEEPS | _CANCELS:
        return shared.pop() if name in _KEEPS else 0
    return None


def _for_splits(call: Call, of_parts: list[float], as_for_rolls: float | None) -> float | None:
    """Most functions keep or lose a scale as they do a roll's shift: `as_for_rolls` says how."""
    name = call.function.name
    if call.reads_bars:
        if len(set(of_parts)) > 1 or (any(of_parts) and as_for_rolls):
            return None
        return 0 if name in _UNSCALED else _POWERS.get(name, as_for_rolls)
    if name == "multiply":
        return sum(of_parts)
    if name == "divide":
        return of_parts[0] - of_parts[1]
    if name in _KEEPS_SCALE | _CANCELS_SCALE:
        return None if len(set(of_parts)) > 1 else of_parts[0] if name in _KEEPS_SCALE else 0
    return as_for_rolls


def shifts_at_rows(view: View, scope: Scope) -> Floats:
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


def scales_at_rows(view: View, scope: Scope) -> Floats:
    """For each of the scope's rows, what the view's splits after that row divided its prices by."""
    return view.history.scale_on(scope.view.base.day[scope.read_bars])


def reach(call: Call, scope: Scope) -> tuple[int, int]:
    """How many rows it reads before and after its own. `is_warm` may find the first too few."""
    name, rows = call.function.name, _length(call)
    if name in _WINDOWS:
        return (0, rows) if name == "next" else (rows + 1, 0)
    if name in _INDICATORS or name in _SEARCHES:
        return (_LENGTHS_TO_FADE + 1) * (rows + 1), 0
    return (0, 0) if call.function.reads == Reads.ROW else (scope.size, 0)


def is_warm(call: Call, arguments: Sequence[Floats], rows: Scope, warm_up: int) -> bool:
    """Whether the first `warm_up` of these rows give the rest the values that all history would."""
    name = call.function.name
    x = arguments[0][:warm_up] if arguments else np.zeros(warm_up)
    if name in _INDICATORS:
        telling = np.abs(np.diff(x)) > 0 if name == "rsi" else ~np.isnan(x)
        return bool(telling.sum() >= _LENGTHS_TO_FADE * _length(call))
    if name == "same_time":
        clock = rows.bars.clock
        earlier = np.bincount(clock[:warm_up], minlength=clock.max() + 1)
        return bool((earlier[clock[warm_up:]] >= _length(call)).all())
    if name in _SEARCHES:
        found = (x != 1 if name == "streak" else x == 1).sum()
        skipped = call.arguments[-1]
        return bool(found > (skipped if isinstance(skipped, int) else 0))
    return True


def _length(call: Call) -> int:
    given = zip(call.function.parameters, call.arguments, strict=False)
    counts = [argument for parameter, argument in given if parameter.counts]
    return sum(count if isinstance(count, int) else 0 for count in counts)
