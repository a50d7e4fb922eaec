"""Prints docs/functions.md from the function registry. Run by `make docs`."""

from itertools import groupby

from barb.expressions.reference import entries

INTRODUCTION = """\
# Functions

`make docs` writes this page from the function registry. [The language](language.md) has the rules.
A function whose arguments all have defaults may drop its brackets. Square brackets mark an argument
that may be left out.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        lines += [f"## {group}\n", "| Function | Known | Gives |", "|---|---|---|"]
        lines += [f"| `{e.signature}` | {e.known} | {e.description} |" for e in members]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
