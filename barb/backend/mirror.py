"""The other side of a strategy, with which a form starts the next one in a list.

Only the obvious is turned round. The rest, such as a filter on volume or time, stays as it is.
The parser's tree says what to change, and the changes are made in the text, to keep its layout.
"""

import ast
from typing import Any

from barb.backtest import Strategy
from barb.contract.fields import Field
from barb.errors import BarbError
from barb.expressions.functions import FUNCTIONS
from barb.expressions.syntax import Source
from barb.tools.schemas import input_schema

_PAIRS = {
    "long": "short",
    "high": "low",
    "green": "red",
    "max": "min",
    "upper": "lower",
    "rising": "falling",
    "crossover": "crossunder",
    "pivothigh": "pivotlow",
    "greatest": "least",
}
_OPPOSITE = _PAIRS | {other: one for one, other in _PAIRS.items()}
_OPPOSITE_SIGNS = bytes.maketrans(b"<>+-", b"><-+")

# An oscillator's mirror is this number less its value.
_SCALES = {"rsi": 100, "stoch_k": 100, "stoch_d": 100, "mfi": 100, "williams_r": -100}
_SCALES |= dict.fromkeys(["gap", "gap_pct", "body", "body_pct", "change", "change_pct"], 0)
_SCALES |= dict.fromkeys(["roc", "momentum", "cci", "macd", "macd_hist", "supertrend_dir"], 0)
_LINES = {name for name, function in FUNCTIONS.items() if function.line}
_PRICES = {"open", "high", "low", "close", "entry_price", "last_fill", "best_price", *_LINES}
_KEEP_A_PRICE = {"during", "first", "last", "max", "min", "mean", "follow", "at_entry"}
_KEEP_A_PRICE |= {"greatest", "least", "rolling_max", "rolling_min", "rolling_mean"}
_ONE_SIDED = {"green", "red", "rising", "falling", "crossover", "crossunder"}

# By a span of the text in bytes: what to write there, or None to turn round the sign in it.
Edits = dict[tuple[int, int | None], str | None]


def mirrored(given: Any) -> dict[str, Any]:
    """A strategy turned round, or the strategies in an object. Empty if it holds none."""
    if not isinstance(given, dict):
        return {}
    if "direction" in given:
        return _turned(Field("", input_schema(Strategy)), given)
    return {name: inner for name, value in given.items() if (inner := mirrored(value))}


def _turned(record: Field, given: dict[str, Any]) -> dict[str, Any]:
    turned = dict(given)
    for field in record.fields:
        value, kind = given.get(field.name), field.mark("expression")
        if field.item.fields and isinstance(value, list):
            turned[field.name] = [
                _turned(field.item, item) if isinstance(item, dict) else item for item in value
            ]
        elif field.name == "direction" and isinstance(value, str):
            turned[field.name] = _OPPOSITE.get(value.lower(), value)
        elif kind in ("condition", "price") and isinstance(value, str):
            turned[field.name] = _opposite(value, kind)
    return turned


def _opposite(expression: str, kind: str) -> str:
    try:
        source = Source(expression)
    except BarbError:
        return expression
    edits = _condition(source.tree) if kind == "condition" else _price(source.tree) or {}
    text = bytearray(source.text.encode())
    for (start, end), new in sorted(edits.items(), reverse=True):
        text[start:end] = new.encode() if new else text[start:end].translate(_OPPOSITE_SIGNS)
    return text.decode()


def _condition(node: ast.expr) -> Edits:
    match node:
        case ast.BoolOp(values=parts):
            return {span: new for part in parts for span, new in _condition(part).items()}
        case ast.UnaryOp(ast.Not(), inner) | ast.Call(ast.Name("prev"), [inner, *_]):
            return _condition(inner)
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            if level := _level(left, right):
                return level | _sign(left, right)
            first, second = _price(left), _price(right)
            return {} if first is None or second is None else first | second | _sign(left, right)
        case ast.Call(ast.Name("crossover" | "crossunder"), [left, right]) if _level(left, right):
            return _names(node) | _level(left, right)
    if _name(node) not in _ONE_SIDED:
        return {}
    series = _series(node)
    return _names(node) if all(map(_is_price, series)) or _name(series[0]) in _SCALES else {}


def _level(oscillator: ast.expr, level: ast.expr) -> Edits:
    """`30` becomes `70` beside an RSI. Empty unless these are an oscillator and a number."""
    match level:
        case ast.Constant(int(value) | float(value)):
            pass
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            value = -value
        case _:
            return {}
    scale = _SCALES.get(_name(oscillator))
    if scale is None or abs(value) > 1e15:
        return {}
    return {(level.col_offset, level.end_col_offset): f"{scale - value:.12g}"}


def _price(node: ast.expr) -> Edits | None:
    """`prev(high) + 2` becomes `prev(low) - 2`. None unless it is a price and distances from it."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), distance) if not _is_price(distance):
            edits = _price(left)
            return None if edits is None else edits | _sign(left, distance)
        case ast.Call(ast.Name("follow" | "at_entry" | "greatest" | "least") as name, prices):
            inner = list(map(_price, prices))
            turned = {span: new for edits in inner for span, new in (edits or {}).items()}
            return None if None in inner else turned | _names(name)
    return _names(node) if _is_price(node) else None


def _is_price(node: ast.expr) -> bool:
    name, series = _name(node), _series(node)
    is_one = name in _PRICES or (name in _KEEP_A_PRICE and bool(series))
    return is_one and all(map(_is_price, series))


def _name(node: ast.expr) -> str:
    """The function or column that it reads, through any `prev`."""
    match node:
        case ast.Call(ast.Name("prev"), [inner, *_]):
            return _name(inner)
        case ast.Name(name) | ast.Call(ast.Name(name)):
            return name
    return ""


def _series(node: ast.expr) -> list[ast.expr]:
    """A call's arguments, but for constants and a sweep's `{placeholders}`."""
    arguments = node.args if isinstance(node, ast.Call) else []
    return [each for each in arguments if not isinstance(each, ast.Constant | ast.Set)]


def _names(node: ast.expr) -> Edits:
    holes = {name for each in ast.walk(node) if isinstance(each, ast.Set) for name in each.elts}
    return {
        (name.col_offset, name.end_col_offset): opposite
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and name not in holes
        if (opposite := "_".join(_OPPOSITE.get(w, w) for w in name.id.split("_"))) != name.id
    }


def _sign(left: ast.expr, right: ast.expr) -> Edits:
    return {(left.end_col_offset or 0, right.col_offset): None}
