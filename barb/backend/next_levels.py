"""The levels for the day after a chart's, which may not have traded yet.

The bars are cut at that day's open and given one made-up bar there. What an expression is worth
on that bar, whatever the bar's price, is a level.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from barb.contract.cards import Mark
from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import Known
from barb.expressions.scope import Others, Scope
from barb.market.market import View
from barb.market.next_bar import with_next_bar


def levels_for(day: int, view: View, texts: Sequence[str], others: Others) -> list[Mark]:
    """Those of the expressions that are known by the day's open; failing that, the usual ones."""
    chosen = _values({text: text for text in texts}, day, view, others, 1)
    if chosen:
        moved = _values({text: text for text in chosen}, day, view, others, 1.01)
        chosen = {text: value for text, value in chosen.items() if moved.get(text) == value}
    levels = chosen or _values(_usual(view, day), day, view, others, 1)
    return [Mark(label=label, value=value) for label, value in levels.items()]


def _usual(view: View, day: int) -> dict[str, str]:
    usual = {name: f"on('daily', {name})" for name in ("high", "low", "close")}
    if view.session:
        profile = {"VAH": "value_area_high", "POC": "poc", "VAL": "value_area_low"}
        usual |= {name: f"during('{view.session}', {call}(), 1)" for name, call in profile.items()}
    if view.session == "RTH" and view.base.day[-1] < day:  # the night so far, before the open
        night = {"ON high": "max(high)", "ON low": "min(low)"}
        usual |= {name: f"during('overnight', {call})" for name, call in night.items()}
    return usual


def _values(
    texts: Mapping[str, str], day: int, view: View, others: Others, price_factor: float
) -> dict[str, float]:
    if not texts:
        return {}
    clock = view.window.on(day).start if view.base.size.intraday else 0
    ahead = replace(with_next_bar(view, day, clock, price_factor), first_day=day)
    scope, values = Scope.of(ahead, others=others), {}
    for label, text in texts.items():
        with suppress(BarbError):  # as for a value area without volume
            node = compile_expression(text, scope)
            if node.known == Known.OPEN and math.isfinite(value := evaluate(node, scope)[-1]):
                values[label] = float(value)
    return values
