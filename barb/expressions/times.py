"""A quoted time of day. In another zone it is no constant, as it moves with the summer times."""

from dataclasses import replace

import numpy as np

from barb.expressions.kinds import Kind
from barb.expressions.nodes import Call, Constant, Node
from barb.expressions.registry import Reads, Time, Words, describe
from barb.expressions.scope import Scope
from barb.market.sessions import DAY, on_exchange_clock


def as_time(quoted: Constant, text: str, scope: Scope) -> Node:
    time = scope.hours.time(text)
    if not time.zones:
        return replace(quoted, kind=Kind.TIME, value=float(time.usual // 60))
    return Call(quoted.text, Kind.TIME, quoted.known, _IN_ZONE, ((text,),))


def as_upper_bound(node: Node) -> Node:
    """Nothing comes before the trading day's start, so as a bound that time means its end."""
    if isinstance(node, Constant) and node.kind is Kind.TIME and node.value == 0:
        return replace(node, value=DAY / 60)
    if isinstance(node, Call) and is_zoned(node):
        return replace(node, function=_UNTIL_IN_ZONE)
    return node


def is_zoned(node: Node) -> bool:
    return isinstance(node, Call) and node.function in (_IN_ZONE, _UNTIL_IN_ZONE)


def _in_zone(scope: Scope, text: Words) -> Time:
    return _on_each_row(scope, text[0], ends=False)


def _until_in_zone(scope: Scope, text: Words) -> Time:
    return _on_each_row(scope, text[0], ends=True)


def _on_each_row(scope: Scope, text: str, *, ends: bool) -> Time:
    time, bars = scope.hours.time(text, ends=ends), scope.bars
    if len(days := scope.view.days):
        scope.note(on_exchange_clock(str(time), days, time))
    return np.repeat(time.on(bars.days) / 60, np.diff(bars.day_starts))


_IN_ZONE, _UNTIL_IN_ZONE = (
    describe(compute, role="rowwise", reads=Reads.CALENDAR)
    for compute in (_in_zone, _until_in_zone)
)
