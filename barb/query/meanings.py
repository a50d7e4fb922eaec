"""What a column holds, read from its expression: a label, a unit, and how to picture it.

A unit is given only where it is certain. `20 * range` may be dollars, so it has none.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import NUMERIC, Kind
from barb.expressions.nodes import Call, ColumnRef, Constant, Node, Variable, WarmedUp
from barb.expressions.registry import Dimension
from barb.market.bars import PRICES
from barb.market.timeframes import DAILY, Timeframe
from barb.query.inputs import CHANGES, Inputs, inputs_of, union

MAX_LABEL = 60

ColumnUnit = Literal["", "price", "volume", "count", "ratio", "pts", "%", "min", "days"]

_KEEP_THE_UNIT = (Dimension.LEVEL, Dimension.REINVESTED, Dimension.AMOUNT, Dimension.ROUNDED)
_OF_COLUMNS: dict[str, ColumnUnit] = {"volume": "volume", **dict.fromkeys(PRICES, "price")}
_OWN_UNITS: dict[str | Dimension, ColumnUnit] = {
    Dimension.PERCENT: "%",
    Dimension.VOLUME: "volume",
    **dict.fromkeys(["days_to", "days_since", "trading_days_left"], "days"),
    **dict.fromkeys(["count", "rolling_count"], "count"),
}
_MOVES = ("gap", "gap_pct", "body", "body_pct", *CHANGES)
_OWN_WORDS = {
    **{"dayofweek": "weekday", "dow": "weekday", "pct": "%", "tr": "true range"},
    **{"sum": "total", "min": "lowest", "max": "highest", "std": "deviation of"},
}
_INITIALS = re.compile(
    r"\b(n?atr|rsi|[se]ma|vwap|adx|cci|mfi|macd|poc|va[hl]|ib|rth|eth|fvg|vix|"
    r"fomc|cpi|nfp|ppi|gdp|opex|nq|es)\b"
)


@dataclass(frozen=True)
class Meaning:
    """A column's label and unit, and what its figures and charts must allow for."""

    label: str = ""
    unit: ColumnUnit = ""
    hundredfold: ColumnUnit = ""  # it is 100 times a value of this unit, as a percent starts
    move: bool = False  # a rise or a fall, so it takes a sign
    ahead: int = 0  # how many later rows it reads
    until: Timeframe = DAILY  # it may read on to the end of the row's day, week or month
    clock: bool = False  # it follows the row's time of day
    bins: Call | None = None  # the call of `bin` that made it
    inputs: Inputs = frozenset()

    @property
    def sign(self) -> str | None:
        """What follows a figure: pts, %."""
        return self.unit if self.unit in ("pts", "%", "min", "days") else None

    @property
    def bin_width(self) -> float | None:
        width = self.bins.arguments[1] if self.bins else None
        return width if isinstance(width, float) else None


def meaning_of(
    node: Node, names: Mapping[str, Meaning], name: str | None = None, noun: str = "row"
) -> Meaning:
    """`names` are the columns that it may use, `name` is its own, and `noun` what it counts."""
    meaning = _measured(node, names)
    label = _in_words(name) if name else _label(node, names)
    if not name and node.calls("count"):
        label = f"{noun}s where {label}" if node.parts else f"{noun}s"
    if meaning.unit == "%":
        label = label.removesuffix(" %")
    return replace(meaning, label=clipped(label, MAX_LABEL))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _in_words(name: str) -> str:
    words = " ".join(_OWN_WORDS.get(word, word) for word in name.split("_") if word)
    return _INITIALS.sub(lambda found: found[0].upper(), words) or name


def _label(node: Node, names: Mapping[str, Meaning]) -> str:
    name = node.called
    if isinstance(node, WarmedUp) or (name in ("bin", "round", "count") and node.parts):
        return _label(node.parts[0], names)
    if not isinstance(node, Call):
        return names[node.text].label if _is_named(node, names) else node.text
    if name in ("mean", "median", "sum", "min", "max", "std", "first", "last"):
        return f"{_in_words(name)} {_label(node.parts[0], names)}"
    if name == "pct":
        return f"how often {_label(node.parts[0], names)}"
    if node.arguments and isinstance(events := node.arguments[0], tuple):
        return f"{'' if name == 'event' else _in_words(name)} {' or '.join(events)}".strip()
    if node.text in ("change(close)", "change_pct(close)"):
        return "change"
    return _in_words(name) if node.text in (name, f"{name}()") else node.text


def _is_named(node: Node, names: Mapping[str, Meaning]) -> bool:
    return isinstance(node, ColumnRef | Variable) and node.text in names


def _measured(node: Node, names: Mapping[str, Meaning]) -> Meaning:
    if _is_named(node, names):
        return names[node.text]
    if isinstance(node, WarmedUp):
        return _measured(node.inner, names)
    if isinstance(node, SpecialForm):
        inner = _measured(node.inner, names)
        return Meaning(
            unit=inner.unit,
            move=inner.move,
            ahead=0 if node.form == "during" else inner.ahead,  # there the rows are base bars
            until=node.span if node.span and node.form == "rest_of" else inner.until,
            inputs=inputs_of(node, inner.inputs),
        )
    parts = [_measured(part, names) for part in node.parts]
    inputs = inputs_of(node, union(part.inputs for part in parts))
    if not isinstance(node, Call):
        return Meaning(unit=_OF_COLUMNS.get(node.text, ""), inputs=inputs)
    values = [
        meaning
        for part, meaning in zip(node.parts, parts, strict=True)
        if part.kind is not Kind.CONDITION and not isinstance(part, Constant)
    ]
    unit = _unit(node, values) if node.kind in NUMERIC else ""
    ahead = max((part.ahead for part in parts), default=0)
    keeps = node.function.dimension in _KEEP_THE_UNIT and not node.calls("abs")
    moves = node.calls(*_MOVES) or (keeps and any(value.move for value in values))
    return Meaning(
        unit=unit,
        hundredfold=values[0].unit if values and _times_100(node) else "",
        move=moves and unit in ("pts", "%"),
        ahead=ahead + node.length if node.calls("next") else ahead,
        until=max((part.until for part in parts), default=DAILY),
        clock=any(part.clock for part in parts) if parts else node.calls("time", "hour"),
        bins=node if node.calls("bin") else None,
        inputs=inputs,
    )


def _unit(call: Call, values: list[Meaning]) -> ColumnUnit:
    """From its arguments, constants and conditions aside."""
    if call.calls("add", "subtract", "multiply", "divide"):
        return _unit_of_arithmetic(call, values)
    dimension = call.function.dimension
    if own := _OWN_UNITS.get(call.called) or _OWN_UNITS.get(dimension):
        return own
    source = "price" if call.reads_bars or call.kind is Kind.PRICE else _shared_unit(values)
    if dimension is Dimension.DISTANCE:
        return "pts" if source == "price" else source
    return source if dimension in _KEEP_THE_UNIT else ""


def _unit_of_arithmetic(call: Call, values: list[Meaning]) -> ColumnUnit:
    match call.called, [value.unit for value in values]:
        case "subtract", _ if call.parts[0].kind in (Kind.TIME, Kind.DATE):
            return "min" if call.parts[0].kind is Kind.TIME else "days"
        case "subtract", ["price", "price"]:
            return "pts"
        case "add" | "subtract", ["price", "pts"]:
            return "price"
        case "add" | "subtract", _:
            return _shared_unit(values)
        case "multiply", ["ratio"] if _times_100(call):
            return "%"
        case "divide", [over, under] if _cancel(over, under):
            return "ratio"
        case "divide", [_, under] if _cancel(values[0].hundredfold, under):
            return "%"
        case "divide", [_, "count"]:
            return values[0].unit
    return ""


def _shared_unit(values: list[Meaning]) -> ColumnUnit:
    return values[0].unit if len({value.unit for value in values}) == 1 else ""


def _cancel(over: ColumnUnit, under: ColumnUnit) -> bool:
    """Whether one over the other has no unit."""
    return bool(over) and (over == under or {over, under} == {"price", "pts"})


def _times_100(node: Node) -> bool:
    hundred = any(isinstance(part, Constant) and part.value == 100 for part in node.parts)
    return hundred and node.calls("multiply")
