"""The expression language, as Claude and the help screen learn it from the registry."""

from dataclasses import asdict
from itertools import groupby

from barb.contract.backend import FunctionInfo
from barb.expressions.reference import entries

_RULES = """\
Expressions are Python-like: numbers, 'text', true, false, + - * / // % **, comparisons (chained
too), and, or, not, in [...], not in [...], and calls with positional or named arguments. Columns
are open, high, low, close, volume and the names made in map, which keep their timing and also
work inside on and of. A function that needs no argument may drop its brackets. Lengths and
offsets are whole constants. A condition is not a number: use pct(c), count(c) or if(c, 1, 0).
Times compare in trading-day order: a future's night is time() >= '20:00' and time() < '02:00'.

Everything row-wise is computed on the session's whole history before period and where drop rows,
so prev(close) is always the bar before and indicators are warm. A comparison with a missing
value, or a division by zero, is unknown: it passes no filter, opens no trade, and aggregates
leave it out. Values named _pct, and pct(), are in percent.

`of` takes any expression: correlation(change_pct(close), of('ES', change_pct(close))) in a query,
or of('VIX', prev(close)) < 20 as a filter known at the open.

A mark says when a function, or all of a group, is known. With none, it is when its arguments are."""


def reference() -> list[FunctionInfo]:
    return [FunctionInfo(**asdict(entry)) for entry in entries()]


def language_guide() -> str:
    lines = [_RULES]
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        marks = {f"{entry.signature}: {entry.description}": _mark(entry.known) for entry in members}
        if len(shared := set(marks.values())) == 1:
            lines += [f"\n{group}{shared.pop()}", *marks]
        else:
            lines += [f"\n{group}", *(line + mark for line, mark in marks.items())]
    return "\n".join(lines)


def _mark(known: str) -> str:
    return "" if known == "as its arguments" else f" [{known}]"
