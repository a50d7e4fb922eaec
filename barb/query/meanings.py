"""What a column holds, read from its expression: a label, a unit, and how to picture it.

A unit is given only where it is certain. `20 * range` may be dollars, so it has none.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import NUMERIC, Kind
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Variable, Warm


class ColumnUnit(Enum):
    NONE = auto()
    PRICE = auto()
    POINTS = auto()
    RATIO = auto()
    PERCENT = auto()
    MINUTES = auto()
    DAYS = auto()


_SIGNS = {
    ColumnUnit.POINTS: "pts",
    ColumnUnit.PERCENT: "%",
    ColumnUnit.MINUTES: "min",
    ColumnUnit.DAYS: "days",
}
_FIXED_UNITS = {
    name: unit
    for unit, names in {
        ColumnUnit.POINTS: "gap range body upper_wick lower_wick tr atr",
        ColumnUnit.PERCENT: "gap_pct range_pct body_pct change_pct roc natr pct",
        ColumnUnit.PRICE: "midpoint typical_price vwap vwma anchored_vwap supertrend sar "
        "vwap_upper vwap_lower kc_upper kc_middle kc_lower donchian_upper donchian_lower "
        "total_return",
        ColumnUnit.DAYS: "days_to days_since trading_days_left",
    }.items()
    for name in names.split()
}
_MOVES = {"gap", "body", "gap_pct", "body_pct", "change_pct", "roc", "change", "momentum"}
_SPREADS = {"change", "momentum", "std", "rolling_std", "macd", "macd_signal", "macd_hist"}
_KEEP_THE_UNIT = {
    *("abs", "negate", "round", "bin", "if", "least", "greatest", "prev", "next", "valuewhen"),
    *("sum", "mean", "median", "min", "max", "first", "last", "percentile", "same_time"),
    *("rolling_mean", "rolling_sum", "rolling_max", "rolling_min", "cumsum", "cummax", "cummin"),
    *("sma", "ema", "wma", "hma", "rma", "linreg", "bbands_upper", "bbands_middle", "bbands_lower"),
}
_OWN_WORDS = {
    **{"dayofweek": "weekday", "dow": "weekday", "pct": "%", "tr": "true range"},
    **{"sum": "total", "min": "lowest", "max": "highest", "std": "deviation of"},
}
_INITIALS = re.compile(
    r"\b(n?atr|rsi|[se]ma|vwap|adx|cci|mfi|macd|poc|va[hl]|ib|rth|eth|fvg|vix|"
    r"fomc|cpi|nfp|ppi|gdp|opex|nq|es)\b"
)
_NAMED_BY_ARGUMENT = {"mean", "median", "sum", "min", "max", "std", "first", "last"}
_BAR_INPUTS = {
    name: inputs
    for names, inputs in {
        "gap gap_pct": [("open", 0), ("close", 1)],
        "body body_pct green red": [("open", 0), ("close", 0)],
        "range range_pct midpoint": [("high", 0), ("low", 0)],
        "tr": [("high", 0), ("low", 0), ("close", 1)],
        "inside_bar outside_bar": [("high", 0), ("low", 0), ("high", 1), ("low", 1)],
    }.items()
    for name in names.split()
}
_LAGGED = {"prev", "next", "change", "change_pct", "roc", "momentum"}
_MOST_INPUTS = 64  # a chain of names could double them at each step
MAX_LABEL = 60

Inputs = frozenset[tuple[str, int]]  # the values that decide a column, each with its lag in rows


@dataclass(frozen=True)
class Meaning:
    """A column's label and unit, and what its figures and charts must allow for."""

    label: str = ""
    unit: ColumnUnit = ColumnUnit.NONE
    move: bool = False  # a rise or a fall, so it takes a sign
    ahead: int = 0  # how many later rows it reads
    clock: bool = False  # it follows the row's time of day
    bins: Call | None = None  # the call of `bin` that made it
    inputs: Inputs = frozenset()

    def follows_from(self, *others: "Meaning") -> bool:
        """Whether those read all that it does, so that choosing rows by them chooses it too."""
        return bool(self.inputs) and self.inputs <= frozenset().union(*(o.inputs for o in others))

    def has_head_start(self, *others: "Meaning") -> bool:
        """Whether those read part of what it does, so that even random prices would link them.

        A gap's size sets how far it is to fill. Only their last price may be shared: it is where
        a fair move starts from.
        """
        read = frozenset().union(*(other.inputs for other in others))
        prices = (each for each in read if each[0] in ("open", "close"))
        last = min(prices, key=lambda each: (each[1], each[0] == "open"), default=None)
        return bool(self.inputs & read - {last})

    @property
    def sign(self) -> str | None:
        """What follows a figure: pts, %."""
        return _SIGNS.get(self.unit)


def meaning_of(
    node: Node, names: Mapping[str, Meaning], name: str | None = None, noun: str = "row"
) -> Meaning:
    """`names` are the columns that it may use, `name` is its own, and `noun` what it counts."""
    meaning = _measured(node, names)
    label = in_words(name) if name else _label(node, names)
    if not name and is_count(node):
        label = f"{noun}s where {label}" if node.parts else f"{noun}s"
    if meaning.unit is ColumnUnit.PERCENT:
        label = label.removesuffix(" %")
    return replace(meaning, label=clipped(label, MAX_LABEL))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def in_words(name: str) -> str:
    words = " ".join(_OWN_WORDS.get(word, word) for word in name.split("_") if word)
    return _INITIALS.sub(lambda found: found[0].upper(), words) or name


def statistic(node: Node) -> Call | None:
    """The one aggregate that a figure is, rounded or not. None for arithmetic on aggregates."""
    if not isinstance(node, Call):
        return None
    if node.function.name == "round":
        return statistic(node.parts[0])
    return node if node.function.role == "aggregate" else None


def is_count(node: Node) -> bool:
    return isinstance(node, Call) and node.function.name == "count"


def counts_rows(node: Node) -> bool:
    return is_count(node) and not node.parts


def _label(node: Node, names: Mapping[str, Meaning]) -> str:
    if isinstance(node, Warm):
        return _label(node.inner, names)
    if isinstance(node, ColumnRef | Variable):
        return names[node.text].label if node.text in names else node.text
    if not isinstance(node, Call):
        return node.text
    name = node.function.name
    if name in ("bin", "round", "count") and node.parts:
        return _label(node.parts[0], names)
    if name in _NAMED_BY_ARGUMENT:
        return f"{in_words(name)} {_label(node.parts[0], names)}"
    if node.arguments and isinstance(events := node.arguments[0], tuple):
        return f"{'' if name == 'event' else in_words(name)} {' or '.join(events)}".strip()
    if node.text in ("change(close)", "change_pct(close)"):
        return "change"
    if name == "pct":
        return f"how often {_label(node.parts[0], names)}"
    return in_words(name) if node.text in (name, f"{name}()") else node.text


def _measured(node: Node, names: Mapping[str, Meaning]) -> Meaning:
    if isinstance(node, ColumnRef | Variable) and node.text in names:
        return names[node.text]
    if isinstance(node, Warm):
        return _measured(node.inner, names)
    if isinstance(node, Elsewhere):
        inner = _measured(node.inner, names)
        return replace(inner, ahead=0, clock=False, bins=None, inputs=_inputs(node, []))
    parts = [_measured(part, names) for part in node.parts]
    ahead = max((part.ahead for part in parts), default=0)
    if not isinstance(node, Call):
        unit = ColumnUnit.PRICE if node.kind is Kind.PRICE else ColumnUnit.NONE
        return Meaning(unit=unit, ahead=ahead, inputs=_inputs(node, parts))
    name = node.function.name
    if name == "next" and isinstance(rows := node.arguments[1], int):
        ahead += rows
    values = [
        meaning
        for part, meaning in zip(node.parts, parts, strict=True)
        if part.kind is not Kind.CONDITION and not isinstance(part, Constant)
    ]
    unit = _unit(node, values) if node.kind in NUMERIC else ColumnUnit.NONE
    passed_on = name in _KEEP_THE_UNIT and name != "abs" and any(value.move for value in values)
    move = unit in (ColumnUnit.POINTS, ColumnUnit.PERCENT) and (name in _MOVES or passed_on)
    clock = any(part.clock for part in parts) if parts else name in ("time", "hour")
    return Meaning(
        "", unit, move, ahead, clock, node if name == "bin" else None, _inputs(node, parts)
    )


def _inputs(node: Node, parts: list[Meaning]) -> Inputs:
    """A call that this can't see into, such as `rsi(close)`, is an input itself."""
    name = node.function.name if isinstance(node, Call) else node.text
    own = frozenset().union(*(part.inputs for part in parts))
    if name in _BAR_INPUTS:
        return frozenset(_BAR_INPUTS[name])
    if isinstance(node, Constant) or (
        len(own) < _MOST_INPUTS and (node.pointwise or node.is_aggregate)
    ):
        return own
    if isinstance(node, Call) and name in _LAGGED and len(own) < _MOST_INPUTS:
        rows = node.arguments[1]
        assert isinstance(rows, int)
        moved = frozenset((x, back + (-rows if name == "next" else rows)) for x, back in own)
        return moved if name in ("prev", "next") else moved | own
    return frozenset([(node.text.replace(" ", "").removesuffix("()"), 0)])


def _unit(call: Call, values: list[Meaning]) -> ColumnUnit:
    name, units = call.function.name, [value.unit for value in values]
    shared = units[0] if len(set(units)) == 1 else ColumnUnit.NONE
    if name in _FIXED_UNITS:
        return _FIXED_UNITS[name]
    if call.kind is Kind.PRICE:
        return ColumnUnit.PRICE
    if name in _SPREADS:
        return ColumnUnit.POINTS if shared is ColumnUnit.PRICE else shared
    if name in _KEEP_THE_UNIT:
        return shared
    return _of_arithmetic(call, units, shared) if call.is_operator else ColumnUnit.NONE


def _of_arithmetic(call: Call, units: list[ColumnUnit], shared: ColumnUnit) -> ColumnUnit:
    match call.function.name, units:
        case "subtract", _ if call.parts[0].kind in (Kind.TIME, Kind.DATE):
            return ColumnUnit.MINUTES if call.parts[0].kind is Kind.TIME else ColumnUnit.DAYS
        case "subtract", [ColumnUnit.PRICE, ColumnUnit.PRICE]:
            return ColumnUnit.POINTS
        case "add" | "subtract", [ColumnUnit.PRICE, ColumnUnit.POINTS]:
            return ColumnUnit.PRICE
        case "add" | "subtract", _:
            return shared
        case "divide", [_, under] if under in (ColumnUnit.PRICE, ColumnUnit.POINTS) or is_count(
            call.parts[1]
        ):
            return ColumnUnit.PERCENT if _times_100(call.parts[0]) else ColumnUnit.RATIO
        case "multiply", [ColumnUnit.RATIO] if _times_100(call):
            return ColumnUnit.PERCENT
    return ColumnUnit.NONE


def _times_100(node: Node) -> bool:
    product = isinstance(node, Call) and node.function.name == "multiply"
    return product and any(isinstance(part, Constant) and part.value == 100 for part in node.parts)
