"""Requests that were stored when every level was fixed at the entry, even a line's."""

import ast
from collections.abc import Iterator
from typing import Any

from barb.errors import BarbError
from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import Kind
from barb.expressions.syntax import IF_STAND_IN, parsed

Json = dict[str, Any]
_LEVELS = ("stop_price", "exit_target")
_HOLDERS = ("strategies", "strategy", "scale_out")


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
