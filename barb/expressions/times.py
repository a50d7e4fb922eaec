"""Quoted text as a date, a weekday, a month or a time of day.

A time in another zone is no constant, as it moves with the summer times.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np

from barb.errors import BarbError
from barb.expressions.kinds import MONTHS, WEEKDAYS, Kind
from barb.expressions.nodes import Call, Constant, Node
from barb.expressions.registry import Count, Reads, Time, Words, unlisted
from barb.expressions.scope import Scope
from barb.market.bars import day_number
from barb.market.sessions import DAY, on_exchange_clock


def read_as(node: Node, kind: Kind, scope: Scope) -> Node:
    """Reads quoted text as the kind of value that it is compared with."""
    if not (isinstance(node, Constant) and node.kind is Kind.TEXT):
        return node
    text = scope.texts[int(node.value)]
    match kind:
        case Kind.DATE:
            value = _date(text)
        case Kind.TIME if scope.hours.time(text).zones:
            return Call(node.text, kind, node.known, _IN_ZONE, ((text,), 0))
        case Kind.TIME:
            value = scope.hours.time(text).usual // 60
        case Kind.WEEKDAY:
            value = _position(text, WEEKDAYS)
        case Kind.MONTH:
            value = _position(text, MONTHS) + 1
        case _:
            return node
    return replace(node, kind=kind, value=float(value))


def _date(text: str) -> int:
    if re.fullmatch(r"\d{4}-\d{2}-\d{2}", text):
        with suppress(ValueError):
            return day_number(date.fromisoformat(text))
    raise BarbError(f"'{text}' is not a date. Write it like '2024-03-15'.")


def _position(text: str, names: tuple[str, ...]) -> int:
    for position, name in enumerate(names):
        if text.title() in (name, name[:3]):
            return position
    raise BarbError(f"'{text}' is none of {', '.join(name[:3] for name in names)}.")


def as_upper_bound(node: Node) -> Node:
    """Nothing comes before the trading day's start, so as a bound that time means its end."""
    if isinstance(node, Constant) and node.kind is Kind.TIME and node.value == 0:
        return replace(node, value=DAY / 60)
    if isinstance(node, Call) and is_zoned(node):
        return replace(node, arguments=(node.arguments[0], 1))
    return node


def is_zoned(node: Node) -> bool:
    return node.calls("_in_zone")


def _in_zone(scope: Scope, text: Words, ends: Count) -> Time:
    time, bars = scope.hours.time(text[0], ends=bool(ends)), scope.bars
    if len(days := scope.view.days):
        scope.note(on_exchange_clock(str(time), days, time))
    return np.repeat(time.on(bars.days) / 60, np.diff(bars.day_starts))


_IN_ZONE = unlisted(_in_zone, reads=Reads.CALENDAR)
