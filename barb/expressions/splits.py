"""How an expression depends on a stock's splits.

On bars with splits, a node's slope is the power of the row's scale that it holds: 1 for a price or
a distance, 0 for a ratio and -1 for volume. One that has none, such as `close > 100`, is computed
for each share count, as it is for each contract of a future; see rolls.py.
"""

from barb.expressions.nodes import Call

_OF_BARS = {
    **dict.fromkeys(("gap", "range", "body", "upper_wick", "lower_wick", "tr", "atr"), 1),
    **dict.fromkeys(("obv", "ad_line", "volume_sma"), -1),
}
_RATIOS_OF_BARS = {"gap_pct", "range_pct", "body_pct", "natr", "kc_width", "mfi"}
_UNSCALED = {*_RATIOS_OF_BARS, "total_return"}  # which is always that of one first share
# Functions of arguments that share a slope: those that keep it, and those in which it cancels.
_KEEPS = {
    *("add", "subtract", "negate", "abs", "change", "momentum", "rolling_std", "std"),
    *("macd", "macd_signal", "macd_hist", "sum", "rolling_sum", "cumsum"),
}
_CANCELS = {"sign", "change_pct", "roc", "bbands_width", "rank"}


def power_of(call: Call, of_parts: list[float], as_for_rolls: float | None) -> float | None:
    """Most functions keep or lose a scale as they do a roll's shift: `as_for_rolls` says how."""
    name = call.function.name
    if call.reads_bars:
        if len(set(of_parts)) > 1 or (any(of_parts) and as_for_rolls):
            return None
        return 0 if name in _UNSCALED else _OF_BARS.get(name, as_for_rolls)
    if name == "multiply":
        return sum(of_parts)
    if name == "divide":
        return of_parts[0] - of_parts[1]
    if name in _KEEPS | _CANCELS:
        return None if len(set(of_parts)) > 1 else of_parts[0] if name in _KEEPS else 0
    return as_for_rolls
