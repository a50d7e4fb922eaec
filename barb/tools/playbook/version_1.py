"""What it takes to open requests that were stored in format 1, in the playbook or in a chat.

Every level was then fixed at the entry, even a line's, and a playbook file knew its saved rules
only by a hash. That hash is frozen, with the fields and defaults of its day.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from pydantic import Field, TypeAdapter

from barb.amounts import Money, MoneyOrPercent, Share
from barb.errors import BarbError
from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import Kind
from barb.expressions.syntax import IF_STAND_IN, parsed
from barb.requests import Request

Json = dict[str, Any]
_LEVELS = ("stop_price", "exit_target")
_HOLDERS = ("strategies", "strategy", "scale_out")
_NOT_RULES = ("title", "period", "group_by", "strategy")
_DEFAULTS = {
    **{"timeframe": "daily", "map": {}, "orders_work": "session", "entry_at": "auto"},
    **{"slippage": 0, "commission": 0, "exit_at": "open", "trailing_mode": "fixed"},
}
_WORDS = ("direction", "entry_at", "exit_at", "trailing_mode", "orders_work")
_NUMBERS: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("capital", "daily_loss_limit"), TypeAdapter(Money)),
    **dict.fromkeys(("commission", "risk_per_trade", "position"), TypeAdapter(MoneyOrPercent)),
    **dict.fromkeys(("exit_bars", "max_trades_per_day", "contracts"), TypeAdapter(int)),
    "slippage": TypeAdapter(float),
    "percent": TypeAdapter(Share),
}


class Version1File(Request):
    version: int
    symbol: str
    request: Json
    saved_through: date | None = None
    variants_tried: int = Field(default=1, ge=1)
    restarted_from: date | None = None
    tested: Json | None = None
    rules_hash: str | None = None


def rules_hash(symbol: str, request: Json) -> str | None:
    """None for a request that format 1 could not have held."""
    try:
        terms = _as_hashed({name: request[name] for name in request if name not in _NOT_RULES})
        given = request["strategy"]
        rules = [_as_hashed(each) for each in (given if isinstance(given, list) else [given])]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    text = json.dumps([symbol, terms, rules], sort_keys=True)
    plain = re.sub(r'[\s"]|\\[nt]|\.0\b', "", text)
    return hashlib.blake2b(plain.encode(), digest_size=8).hexdigest()


def _as_hashed(fields: Json) -> Json:
    read = {name: _read(name, value) for name, value in fields.items() if value is not None}
    return {name: value for name, value in read.items() if value != _DEFAULTS.get(name)}


def _read(name: str, value: Any) -> Any:
    if name in _NUMBERS:
        return _NUMBERS[name].validate_python(value)
    if name in _WORDS:
        return value.strip().lower()
    if name == "trade_as":
        return str(value).strip().upper().removeprefix("/")
    return [_as_hashed(part) for part in value] if name == "scale_out" else value


def with_fixed_levels(request: Json) -> Json:
    """With at_entry() round each level that would now move. What is malformed stays as it is."""
    fixed: Json = _fixed(request, {})
    return fixed


def _fixed(given: Any, names: dict[str, list[Any]]) -> Any:
    if isinstance(given, list):
        return [_fixed(each, names) for each in given]
    if not isinstance(given, dict):
        return given
    for field, key in (("map", "{}"), ("params", "{{{}}}")):  # a sweep's are written `{name}`
        for name, value in given[field].items() if isinstance(given.get(field), dict) else ():
            names = names | {key.format(name): value if isinstance(value, list) else [value]}
    changed = {field: _fixed(given[field], names) for field in _HOLDERS if field in given}
    moving = [field for field in _LEVELS if _moves(given.get(field), names)]
    return given | changed | {field: f"at_entry({given[field].strip()})" for field in moving}


def _moves(level: Any, names: dict[str, list[Any]]) -> bool:
    """A condition in exit_target was always read afresh."""
    if any(map(_is_condition, _reached(level, names, as_result=True))):
        return False
    parts = _reached(level, names, as_result=False)
    return any(_name(part) in FUNCTIONS and FUNCTIONS[_name(part)].line for part in parts)


def _reached(text: Any, names: dict[str, list[Any]], *, as_result: bool) -> Iterator[ast.AST]:
    """The parts that it reads row by row, or only those that may be its result."""
    waiting, seen = _tree(text), set()
    while waiting:
        node = waiting.pop()
        name = ast.unparse(node) if isinstance(node, ast.Name | ast.Set) else ""
        if name in names and name not in seen:
            seen.add(name)
            waiting += [tree for each in names[name] for tree in _tree(each)]
        elif name not in names:
            yield node
            waiting += _inside(node, as_result=as_result)


def _inside(node: ast.AST, *, as_result: bool) -> list[ast.AST]:
    if not isinstance(node, ast.Call):
        return [] if as_result else list(ast.iter_child_nodes(node))
    name, arguments = _name(node), [*node.args, *(each.value for each in node.keywords)]
    if name in ("on", "of") or (name == "if" and as_result):
        return [*arguments[1:]]
    by_row = name in FUNCTIONS and FUNCTIONS[name].role == "pointwise" and name != "at_entry"
    return [*arguments] if by_row and not as_result else []


def _tree(text: Any) -> list[ast.AST]:
    try:
        return [parsed(text).tree] if isinstance(text, str) else []
    except BarbError:
        return []


def _name(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.Call(ast.Name(name)):
            return "if" if name == IF_STAND_IN else name
    return ""


def _is_condition(node: ast.AST) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
            return True
    return _name(node) in FUNCTIONS and FUNCTIONS[_name(node)].result is Kind.CONDITION
