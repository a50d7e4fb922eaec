"""The functions that a half-typed expression could mean, for the prompt and for forms."""

import re
from collections.abc import Sequence

from barb.contract.backend import FunctionInfo
from barb_tui.widgets.prompt import Completion

_COLUMNS = [
    FunctionInfo(group="Bar", signature=name, known="", description=f"The bar's {name}.")
    for name in ("open", "high", "low", "close", "volume")
]
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_KEYWORDS = ("and", "or", "not", "in", "true", "false")


def by_name(functions: Sequence[FunctionInfo]) -> dict[str, FunctionInfo]:
    return {each.signature.partition("(")[0]: each for each in [*_COLUMNS, *functions]}


def function_completions(expression: str, functions: Sequence[FunctionInfo]) -> list[Completion]:
    """Those that the last word begins, shortest first. Or else the one whose brackets are open."""
    known, text = by_name(functions), _QUOTED.sub("''", expression)
    last_word = re.search(r"(?<![\w{.])[a-z]\w*$", text)
    in_quotes = text.count("'") % 2 or '"' in text
    word = last_word[0] if last_word and not in_quotes and last_word[0] not in _KEYWORDS else ""
    offered = []
    for name in sorted((name for name in known if word and name.startswith(word)), key=len):
        signature = known[name].signature
        opening = name if signature in (name, f"{name}()") else f"{name}("
        offered.append(Completion(signature, known[name].description, adds=opening[len(word) :]))
    calls: list[str] = []
    for name, bracket in re.findall(r"(\w*)([()])", text):
        calls = [*calls, name] if bracket == "(" else calls[:-1]
    around = [known[name] for name in calls if name in known]
    return offered or [Completion(f.signature, f.description, adds="") for f in around[-1:]]
