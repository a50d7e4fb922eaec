"""Prints docs/functions.md from the function registry. Run by `make docs`."""

from itertools import groupby

from barb.expressions.reference import entries

INTRODUCTION = """\
# Functions

`make docs` writes this page from the function registry. [The language](language.md) has the rules.
A function whose arguments all have defaults may drop its brackets. Square brackets mark an argument
that may be left out. Where Known is empty, the function is known when its arguments are.
A function marked (line) is a line on the price chart, such as an average or a band.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        lines += [f"## {group}\n", "| Function | Known | Gives |", "|---|---|---|"]
        for entry in members:
            known = entry.known.replace("as its arguments", "")
            mark = " (line)" if entry.line else ""
            lines.append(f"| `{entry.signature}`{mark} | {known} | {entry.description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
