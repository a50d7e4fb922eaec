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

Every expression is known at the bar's open, at its close, or in the future: the latest of its
parts. Constants and open are known at the open; high, low, close and volume at the close. prev(x)
is known at the open unless x is future. Queries may look ahead; strategies may not.

`of` takes any expression: correlation(change_pct(close), of('ES', change_pct(close))) in a query,
or of('VIX', prev(close)) < 20 as a filter known at the open.

Each function below ends with when it is known. With no mark, it is known when its arguments are."""


def reference() -> list[FunctionInfo]:
    return [FunctionInfo(**asdict(entry)) for entry in entries()]


def language_guide() -> str:
    lines = [_RULES]
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        lines.append(f"\n{group}")
        for entry in members:
            mark = "" if entry.known == "as its arguments" else f" [{entry.known}]"
            lines.append(f"{entry.signature}: {entry.description}{mark}")
    return "\n".join(lines)
