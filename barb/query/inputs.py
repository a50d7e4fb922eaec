"""Which values a column reads, and when their prices traded.

A filter and a figure that read the same prices differ from other rows by construction, even on a
random walk. Such a difference must not be shown as one that luck would seldom give.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Constant, Node
from barb.expressions.registry import Reads

CHANGES = ("change", "change_pct", "roc", "momentum")

# Time is counted in rows from the row's open. The night fills the rest of a row.
_OPEN, _CLOSE = 0.0, 0.5
_NIGHT = 0.25  # on each side
_NEVER = math.inf, -math.inf
_TRADED = {
    "open": (_OPEN, _OPEN),
    "high": (_OPEN, _CLOSE),
    "low": (_OPEN, _CLOSE),
    "close": (_CLOSE, _CLOSE),
}
_OF_BAR_FUNCTIONS = {
    name: columns
    for names, columns in {
        "gap gap_pct": [("open", 0), ("close", 1)],
        "body body_pct green red": [("open", 0), ("close", 0)],
        "range range_pct midpoint": [("high", 0), ("low", 0)],
        "tr": [("high", 0), ("low", 0), ("close", 1)],
        "inside_bar outside_bar": [("high", 0), ("low", 0), ("high", 1), ("low", 1)],
    }.items()
    for name in names.split()
}
_MOST_INPUTS = 64  # a chain of names could double them at each step


class Input(NamedTuple):
    name: str  # a column, or a call that can't be seen into, such as `rsi(close)`
    lag: int  # in rows
    traded: tuple[float, float]  # the times of its first and last price, before the lag

    @classmethod
    def of_column(cls, name: str, lag: int = 0) -> "Input":
        return cls(name, lag, _TRADED.get(name, _NEVER))


Inputs = frozenset[Input]


def union(several: Iterable[Inputs]) -> Inputs:
    return frozenset().union(*several)


def decided_by(figure: Inputs, chosen_by: Inputs) -> bool:
    """Whether the figure reads nothing but what chose its rows."""
    return bool(figure) and figure <= chosen_by


def has_head_start(figure: Inputs, chosen_by: Inputs) -> bool:
    """Whether it reads some of the same, as a gap's size sets how far it is to fill.

    Only their last price may be shared: it is where a fair move starts from.
    """
    prices = (each for each in chosen_by if each.name in ("open", "close"))
    last = max(prices, key=lambda each: _times([each]), default=None)
    return bool(figure & chosen_by - {last})


def overlap(figure: Inputs, chosen_by: Inputs) -> bool:
    """Whether they read prices of the same time, as a day's move and its RSI do."""
    (start, end), (other_start, other_end) = _times(figure), _times(chosen_by)
    return start < other_end and other_start < end


def inputs_of(node: Node, of_parts: Inputs) -> Inputs:
    """`of_parts` are those of its arguments or, for a special form, of what that holds."""
    if columns := _OF_BAR_FUNCTIONS.get(node.called):
        return frozenset(Input.of_column(*column) for column in columns)
    if len(of_parts) < _MOST_INPUTS:
        if isinstance(node, Constant) or node.pointwise or node.is_aggregate:
            return of_parts
        if isinstance(node, Call) and node.calls("prev", "next", *CHANGES):
            lag = -node.length if node.calls("next") else node.length
            moved = frozenset(each._replace(lag=each.lag + lag) for each in of_parts)
            return moved | of_parts if node.calls(*CHANGES) else moved
    name = node.text.replace(" ", "").removesuffix("()")
    if isinstance(node, SpecialForm):
        return frozenset([Input(name, 0, _times_of_form(node, of_parts))])
    if isinstance(node, Call):
        return frozenset([Input(name, 0, _times_of_call(node, of_parts))])
    return frozenset([Input.of_column(name)])


def _times(inputs: Iterable[Input]) -> tuple[float, float]:
    """When their first and their last price traded."""
    start, end = _NEVER
    for _, lag, (first, last) in inputs:
        start, end = min(start, first - lag), max(end, last - lag)
    return start, end


def _times_of_call(call: Call, of_parts: Inputs) -> tuple[float, float]:
    start, end = _times(of_parts)
    if call.reads_bars and not call.called.startswith("volume"):
        start, end = min(start, _OPEN), max(end, _CLOSE)
    if start <= end and call.reads & (Reads.OTHER_ROWS | Reads.TODAY):
        start -= (call.length or math.inf) - 1
    return start, end


def _times_of_form(node: SpecialForm, inside: Inputs) -> tuple[float, float]:
    """Another symbol's prices are not the rows' own, so they count for no time."""
    if node.form == "of" or _times(inside) == _NEVER:
        return _NEVER
    if node.form == "rest_of":
        return _OPEN + 1, math.inf
    if not (node.scope and node.window and node.span):  # all but a window of the row's own day
        return -math.inf, _OPEN if node.known == Known.OPEN else _CLOSE
    session = node.scope.hours.window(node.scope.session)

    def time(clock: int) -> float:
        in_rows = _CLOSE * (clock - session.start) / (session.end - session.start)
        return min(max(in_rows, _OPEN - _NIGHT), _CLOSE + _NIGHT)

    start, end = time(node.window.start), time(node.window.end)
    edges = {"first(open)": (start, start), "last(close)": (end, end)}
    return edges.get(node.inner.text, (start, end))
