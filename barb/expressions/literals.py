"""Reads quoted text as the date, time, weekday or month that it is compared with."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date

from barb.errors import BarbError
from barb.expressions.kinds import MONTHS, WEEKDAYS, Kind
from barb.expressions.nodes import Constant, Node
from barb.expressions.scope import Scope
from barb.market.bars import day_number
from barb.market.sessions import DAY


def read_as(node: Node, kind: Kind, scope: Scope) -> Node:
    """The node as a constant of that kind if it is text that should name one; else unchanged."""
    if not (isinstance(node, Constant) and node.kind is Kind.TEXT):
        return node
    text = scope.texts[int(node.value)]
    match kind:
        case Kind.DATE:
            value = _date(text)
        case Kind.TIME:
            value = scope.hours.clock(text) // 60
        case Kind.WEEKDAY:
            value = _position(text, WEEKDAYS)
        case Kind.MONTH:
            value = _position(text, MONTHS) + 1
        case _:
            return node
    return replace(node, kind=kind, value=float(value))


def as_upper_bound(node: Node) -> Node:
    """Nothing comes before the trading day's start, so as a bound that time means its end."""
    if isinstance(node, Constant) and node.kind is Kind.TIME and node.value == 0:
        return replace(node, value=DAY / 60)
    return node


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
