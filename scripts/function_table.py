"""Prints docs/functions.md from the function registry. Run by `make docs`."""

from itertools import groupby

from barb.expressions.functions import entries
from barb.expressions.registry import ReferenceEntry

INTRODUCTION = """\
# Functions

Every function of [the language](language.md), as `make docs` lists them. F1 in the app searches
them too. You may drop empty brackets: `gap` is `gap()`.

*Open*, *close* or *future* says [when the value is known](language.md#when-a-value-is-known).
Without one, it is known when its arguments are.
A stop or target at a *line* [follows it](backtests.md#levels-that-move).
"""


def item(entry: ReferenceEntry) -> str:
    marks = [] if entry.known == "as its arguments" else [entry.known]
    if entry.line:
        marks.append("line")
    text = f"- `{entry.signature}`: {entry.description}"
    return f"{text} *({', '.join(marks)})*" if marks else text


def page() -> str:
    lines = [INTRODUCTION]
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        lines += [f"## {group}\n", *map(item, members), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
