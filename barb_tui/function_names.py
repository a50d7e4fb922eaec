"""The functions that a half-typed expression could mean."""

import re
from collections.abc import Sequence

from barb.contract.backend import FunctionInfo

COLUMNS = [
    FunctionInfo(group="Bar", signature=name, known="", description=f"The bar's {name}.")
    for name in ("open", "high", "low", "close", "volume")
]
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_KEYWORDS = ("and", "or", "not", "in", "true", "false")


def name_of(function: FunctionInfo) -> str:
    return function.signature.partition("(")[0]


def opening_of(function: FunctionInfo) -> str:
    """What to type for it: with a bracket, if it has arguments."""
    name, _, arguments = function.signature.partition("(")
    return f"{name}(" if arguments.strip(")") else name


def begun(expression: str) -> str:
    """The name that the text ends in; empty inside quotes or a placeholder."""
    text = _QUOTED.sub("''", expression)
    found = re.search(r"(?<![\w{.])[a-z]\w*$", text)
    return found[0] if found and not (text.count("'") % 2 or '"' in text) else ""


def starting_with(word: str, functions: Sequence[FunctionInfo]) -> list[FunctionInfo]:
    """The shortest first, so a whole name leads those that only begin with it."""
    if not word or word in _KEYWORDS:
        return []
    found = [each for each in [*COLUMNS, *functions] if name_of(each).startswith(word)]
    return sorted(found, key=lambda each: len(name_of(each)))


def enclosing(expression: str, functions: Sequence[FunctionInfo]) -> FunctionInfo | None:
    """The function whose brackets are open where the text ends."""
    calls: list[str] = []
    for name, bracket in re.findall(r"(\w*)([()])", _QUOTED.sub("", expression)):
        calls = [*calls, name] if bracket == "(" else calls[:-1]
    by_name = {name_of(each): each for each in functions}
    return next((by_name[name] for name in reversed(calls) if name in by_name), None)
